//! One thread of a round: loads files, runs tests, and gives each its verdict once the GPU has answered.

use super::{
    Event, Listing, Mode, Plan, TestResult,
    board::{Board, Job, Test},
};
use crate::{
    base::{Alarm, Cores, Dependencies, Limit, Source},
    check::{Checked, Failure, Kernel, MAX_WAITING_BYTES, Tally},
    codegen,
    script::{Settled, Suite, Unsettled, Verdict, guarded},
};
use std::{
    collections::VecDeque,
    sync::mpsc::Sender,
    time::{Duration, Instant},
};

const LISTINGS_FOR_A_REPORT: usize = 8;

/// A test whose script has run.
struct Started {
    job: Job,
    name: String,
    unsettled: Checked<Unsettled>,
    time: Duration,
    bytes: usize,
}

pub(super) struct Worker<'a> {
    plan: &'a Plan,
    board: &'a Board<'a>,
    /// `None` once nobody listens.
    events: Option<Sender<Event>>,
    /// Nothing else is running, so a lack of memory is this job's fault.
    is_alone: bool,
    suite: Option<(usize, Suite)>,
    started: VecDeque<Started>,
}

impl<'a> Worker<'a> {
    /// Does the one job that it is given, or else all that it can get.
    pub fn work(plan: &'a Plan, board: &'a Board<'a>, events: Sender<Event>, only: Option<Job>) {
        let mut worker =
            Self { plan, board, events: Some(events), is_alone: only.is_some(), suite: None, started: VecDeque::new() };
        let mut next = only.or_else(|| board.next_job(None));
        while let Some(job) = next {
            let core = Cores::one();
            match job.test.clone() {
                Some(test) => worker.start(job, test),
                None => worker.load(job),
            }
            if let Some((file, suite)) = &worker.suite {
                board.depend(*file, suite.take_dependencies());
            }
            while worker.oldest_is_due()
                && let Some(oldest) = worker.started.pop_front()
            {
                worker.settle(oldest);
            }
            drop(core);
            let goes_on = !worker.is_alone && worker.events.is_some() && !Alarm::any();
            next = goes_on.then(|| board.next_job(worker.suite.as_ref().map(|(file, _)| *file))).flatten();
        }
        std::mem::take(&mut worker.started).into_iter().for_each(|started| worker.settle(started));
    }

    fn oldest_is_due(&self) -> bool {
        let is_ready =
            |oldest: &Started| oldest.unsettled.as_ref().map_or(true, |unsettled| unsettled.bench.is_ready());
        self.started.front().is_some_and(is_ready)
            || self.started.iter().map(|started| started.bytes).sum::<usize>() > MAX_WAITING_BYTES
    }

    fn load(&mut self, job: Job) {
        let (plan, file) = (self.plan, self.board.paths[job.file].clone());
        let mut own = Dependencies::default();
        own.will_read(&file);
        self.board.depend(job.file, own);
        self.suite = None;
        let source = Source::read(&file).map_err(|error| Failure::unreadable(&file, &error));
        let (verdict, tally, mut tests) = match source
            .clone()
            .and_then(|source| Ok((guarded(|| Suite::load(source.clone(), &plan.settings))?, source)))
        {
            Ok(((suite, Settled { verdict, tally, .. }), source)) => {
                let chosen =
                    suite.tests().into_iter().enumerate().filter(|(_, (name, tags))| {
                        plan.chooses(&file, name, tags) && self.board.deal.holds(&file, name)
                    });
                let tests: Vec<Test> =
                    chosen.map(|(index, (name, _))| Test { source: source.clone(), index, name }).collect();
                self.suite = Some((job.file, suite));
                (verdict, tally, tests)
            }
            Err(failure) => (Verdict::Failed(failure), Tally::default(), Vec::new()),
        };
        let Some(verdict) = self.unless_cut_short(&job, verdict) else { return };
        let mut news: Vec<Event> =
            (!tally.printed.is_empty()).then_some(Event::Printed(tally.printed)).into_iter().collect();
        let mut waiting = VecDeque::new();
        match verdict {
            Verdict::Failed(failure) => news.push(Event::NotLoaded { file, failure }),
            _ if plan.mode == Mode::List => {
                news.extend(tests.into_iter().map(|test| Event::Listed { file: file.clone(), name: test.name }))
            }
            Verdict::Passed => {
                tests.sort_by_cached_key(|test| !plan.first.contains(&file, &test.name));
                news.extend(source.map(|source| Event::Loaded { source, tests: tests.len() }));
                waiting = tests.into();
            }
            // A `skip` at the top level stands for the whole file.
            Verdict::Skipped(_) => {
                let (name, tally, time, listings) =
                    (file.display().to_string(), Tally::default(), Duration::ZERO, Vec::new());
                news.push(Event::Test(TestResult { name, file, index: 0, at: None, verdict, tally, time, listings }));
            }
        }
        self.finish(&job, news, waiting);
    }

    fn start(&mut self, job: Job, Test { source, index, name }: Test) {
        let mut began = Instant::now();
        // After a panic the suite is dropped, as there is no knowing what state it is in.
        let loaded = self.suite.take().filter(|(loaded, _)| *loaded == job.file);
        let unsettled = guarded(|| {
            let suite = loaded.map_or_else(|| Suite::load(source, &self.plan.settings).0, |(_, suite)| suite);
            began = Instant::now();
            let unsettled = suite.run(index, &name);
            self.suite = Some((job.file, suite));
            unsettled
        });
        let bytes = unsettled.as_ref().map_or(0, |unsettled| unsettled.bench.waiting_bytes());
        let started = Started { job, name, unsettled, time: began.elapsed(), bytes };
        if bytes == 0 { self.settle(started) } else { self.started.push_back(started) }
    }

    fn settle(&mut self, Started { job, name, unsettled, time, .. }: Started) {
        let index = job.test.as_ref().map_or(0, |test| test.index);
        let at = unsettled.as_ref().ok().and_then(|unsettled| unsettled.test.clone());
        let outcome = unsettled.and_then(|unsettled| guarded(|| unsettled.settle()));
        let Settled { verdict, tally, launched } = outcome.unwrap_or_else(|failure| Settled {
            verdict: Verdict::Failed(failure),
            tally: Tally::default(),
            launched: Vec::new(),
        });
        let Some(verdict) = self.unless_cut_short(&job, verdict) else { return };
        let wanted = match self.plan.mode {
            Mode::Emit => usize::MAX,
            _ if self.plan.wants_listings || matches!(verdict, Verdict::Failed(_)) => LISTINGS_FOR_A_REPORT,
            _ => 0,
        };
        // A test that fails does so in the last kernels that it launched.
        let listings =
            launched[launched.len().saturating_sub(wanted)..].iter().filter_map(|kernel| listing(kernel)).collect();
        let (file, time) = (self.board.paths[job.file].clone(), time + tally.device_time);
        self.finish(
            &job,
            vec![Event::Test(TestResult { name, file, index, at, verdict, tally, time, listings })],
            VecDeque::new(),
        );
    }

    /// An alarm looks to a test like the end of its time, so no verdict reached under one is kept.
    fn unless_cut_short(&self, job: &Job, verdict: Verdict) -> Option<Verdict> {
        if self.is_alone && Alarm::OutOfMemory.is_ringing() {
            let message = format!("this took more than {} on memory", Limit::Memory.describe());
            let mut failure = Failure::mistake(message, Limit::Memory.fix("use less data"));
            if let Verdict::Failed(stopped) = verdict {
                failure.findings[0].at = stopped.findings[0].at.clone();
            }
            return Some(Verdict::Failed(failure));
        }
        if Alarm::any() {
            self.board.cut_short(job.clone());
            return None;
        }
        Some(verdict)
    }

    fn finish(&mut self, job: &Job, news: Vec<Event>, tests: VecDeque<Test>) {
        match &self.events {
            Some(events) if self.board.finish(job, news, tests, events) => {}
            Some(_) => self.events = None,
            None => self.board.cut_short(job.clone()),
        }
    }
}

fn listing(kernel: &Kernel) -> Option<Listing> {
    let program = kernel.program()?;
    Some(Listing {
        ir: program.to_string(),
        ptx: codegen::ptx::generate(program).text,
        cuda: codegen::cuda::generate(program).text,
    })
}
