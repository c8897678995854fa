//! The supervisor of one round: assigns its jobs to the test process, and turns what that answers into events.
//!
//! When the process crashes or runs out of memory, any job that was running may be to blame. Each of those is run again
//! alone, and one that does the same alone fails. So does a job that cannot be stopped at its time limit. The other jobs
//! then go on in a new process.

use super::{
    Event, Mode, Plan, RunError, Stop, Summary, TestResult,
    process::Ending,
    protocol::{Assignment, Job, JobId, Message, Outcome, Task},
    shard::{self, Deal},
};
use crate::{
    base::{Cancellation, Dependencies, Limit, Location, RunContext, memory, shorten},
    check::{Failure, Path as RunPath, Recording, Tally},
    finding::{Finding, Kind, Waiver},
    script::Verdict,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

/// What a round keeps of all that its tests print. Past that, each test still has the least.
const MAX_PRINTED_BYTES: usize = 64 << 20;
const LEAST_PRINTED_BYTES: usize = 1 << 10;

pub type Report<'a> = &'a mut dyn FnMut(&Event) -> io::Result<()>;
/// Carries out an assignment, and hands over its messages.
type Execute<'a> =
    &'a mut dyn FnMut(Assignment, &mut dyn FnMut(Vec<Message>) -> io::Result<()>) -> Result<Ending, RunError>;

/// How one file fared.
#[derive(Default)]
pub struct FileResult {
    pub counts: Summary,
    pub dependencies: Dependencies,
    /// It was loaded, and every chosen test of it has run.
    pub is_complete: bool,
    declares_no_test: bool,
}

pub fn run(plan: &Plan, files: &[PathBuf], report: Report) -> Result<(Summary, Vec<FileResult>), RunError> {
    run_while(plan, files, report, &|| true)
}

/// The file and the name of each chosen test, by file. `report` gets the other events.
pub fn list(plan: &Plan, files: &[PathBuf], report: Report) -> Result<(Summary, Vec<(PathBuf, String)>), RunError> {
    let mut tests = Vec::new();
    let (summary, _) = run(&Plan { mode: Mode::List, ..plan.clone() }, files, &mut |event| {
        let Event::Listed { file, name } = event else { return report(event) };
        tests.push((file.clone(), name.clone()));
        Ok(())
    })?;
    tests.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok((summary, tests))
}

pub(super) fn run_while(
    plan: &Plan,
    files: &[PathBuf],
    report: Report,
    is_wanted: &dyn Fn() -> bool,
) -> Result<(Summary, Vec<FileResult>), RunError> {
    let (started, deal) = (Instant::now(), Deal::new(plan, files)?);
    if plan.mode == Mode::Run {
        report(&Event::Began { suites: files.len(), shard: deal.dealt.clone() })?;
    }
    let cancellation = || RunContext::current().cancellation().or((!is_wanted()).then_some(Cancellation::Superseded));
    let mut round = Round::new(plan, files, &deal, report);
    let cancelled = round.supervise(&mut |assignment, receive| {
        plan.process.borrow_mut().run(assignment, &plan.settings, &cancellation, receive)
    })?;
    let Round { mut summary, results, recording, pending, unused_waivers, with_own_paths, .. } = round;
    summary.stopped = match RunContext::current().cancellation().or(cancelled) {
        Some(Cancellation::Interrupted) => Some(Stop::Interrupted),
        _ if pending.is_empty() => None,
        Some(_) => Some(Stop::Cancelled),
        None => Some(Stop::FailFast),
    };
    if plan.mode == Mode::Run {
        // A file that another imports is a library.
        let is_imported = |file: &PathBuf| {
            files
                .iter()
                .zip(&results)
                .any(|(other, it)| other != file && it.dependencies.paths().any(|path| path == file))
        };
        let empty = files.iter().zip(&results).filter(|(file, result)| result.declares_no_test && !is_imported(file));
        summary.remarks.extend(empty.map(|(file, _)| format!("{} declares no test.", file.display())));
        if with_own_paths > 0 {
            summary.remarks.push(format!("Tests whose own `paths` option overrules `--paths`: {with_own_paths}."));
        }
        // A test that did not run, or did not get far, might have needed it.
        let is_whole = plan.chooses_all() && summary.stopped.is_none() && summary.failed + summary.not_loaded == 0;
        let is_due = |waiver: &&Waiver| {
            is_whole && results.iter().flat_map(|it| it.dependencies.paths()).any(|it| waiver.names(it))
        };
        for warning in unused_waivers.iter().filter(is_due).map(Waiver::unused) {
            summary.remarks.push(format!("A warning about the project's settings: {}: {warning}.", warning.kind()));
            summary.warnings += 1;
        }
        summary.remarks.extend(plan.settings.golden.as_ref().map(|golden| golden.conclude(recording)).transpose()?);
        let (gpu, used_gpu) = (plan.require(RunPath::Direct), summary.paths.iter().any(|path| path.is_on_gpu()));
        summary.gpu = gpu.clone().ok().flatten().filter(|_| used_gpu).map(|gpu| gpu.name);
        let wants_nvrtc = plan.settings.paths.is_none() && !summary.paths.contains(&RunPath::Compiled);
        let lacking = gpu.err().or_else(|| wants_nvrtc.then(|| plan.require(RunPath::Compiled).err())?);
        summary.lacking = lacking.map(|error| error.to_string());
    }
    if plan.shard.is_some() {
        summary.inputs = shard::inputs(&results);
    }
    summary.time = started.elapsed();
    Ok((summary, results))
}

struct Round<'a> {
    plan: &'a Plan,
    files: &'a [PathBuf],
    report: Report<'a>,
    /// The jobs that have not finished, and those of them that have started.
    pending: BTreeMap<JobId, Task>,
    running: BTreeSet<JobId>,
    /// Where a cancellation last stopped a job.
    stopped_at: Option<Location>,
    summary: Summary,
    results: Vec<FileResult>,
    recording: Recording,
    /// Those of the project.
    unused_waivers: Vec<Waiver>,
    /// How many tests have left out some of `--paths`.
    with_own_paths: usize,
    printed_bytes: usize,
}

impl<'a> Round<'a> {
    fn new(plan: &'a Plan, files: &'a [PathBuf], deal: &Deal, report: Report<'a>) -> Self {
        let (mut pending, mut results) = (BTreeMap::new(), Vec::new());
        for (file, path) in files.iter().enumerate() {
            pending.insert(JobId { file, test: None }, Task::Load(path.into(), plan.selection(path, deal).into()));
            results.push(FileResult::default());
            results[file].dependencies.will_read(path);
        }
        let (running, stopped_at, summary, recording, with_own_paths) = Default::default();
        let unused_waivers = plan.settings.sanitizer.waivers.to_vec();
        Self {
            plan,
            files,
            report,
            pending,
            running,
            stopped_at,
            summary,
            results,
            recording,
            unused_waivers,
            with_own_paths,
            printed_bytes: 0,
        }
    }

    fn supervise(&mut self, execute: Execute) -> Result<Option<Cancellation>, RunError> {
        let mut suspects = BTreeSet::new();
        while !(self.pending.is_empty() || self.plan.fail_fast && self.summary.failed + self.summary.not_loaded > 0) {
            let mut alone = suspects.pop_first();
            let failure = match execute(self.assignment(alone), &mut |batch| self.receive(batch))? {
                Ending::Finished => continue,
                Ending::Cancelled(Cancellation::OutOfMemory) => out_of_memory(),
                Ending::Cancelled(why) => return Ok(Some(why)),
                Ending::Crashed { status, output } => crash(&status, &output),
                Ending::Overdue(id) => {
                    (self.running, alone) = (BTreeSet::new(), Some(id));
                    overdue(self.plan.settings.timeout)
                }
            };
            let (running, stopped_at) = (std::mem::take(&mut self.running), self.stopped_at.take());
            match alone {
                Some(id) => self.fail(id, failure, stopped_at)?,
                // A process can crash before it has told what it started. Taking some job alone ensures progress.
                None if running.is_empty() => {
                    suspects.extend(self.pending.keys().next());
                }
                None => suspects = running,
            }
        }
        Ok(None)
    }

    fn assignment(&self, alone: Option<JobId>) -> Assignment {
        let &Plan { mode, jobs: threads, fail_fast, wants_listings, .. } = self.plan;
        let jobs = alone.map_or_else(|| self.pending.range(..), |id| self.pending.range(id..=id));
        Assignment {
            jobs: jobs.map(|(&id, task)| Job { id, task: task.clone() }).collect(),
            threads: if alone.is_some() { 1 } else { threads },
            runs_new_tests: alone.is_none() && mode != Mode::List,
            mode,
            fail_fast,
            wants_listings,
        }
    }

    fn receive(&mut self, batch: Vec<Message>) -> io::Result<()> {
        (self.report)(&Event::Burst(true))?;
        for message in batch {
            match message {
                Message::Started(id) => _ = self.running.insert(id),
                Message::Read(file, dependencies) => self.results[file].dependencies.merge(dependencies),
                Message::Finished(id, outcome) => self.finish(id, *outcome)?,
                Message::Stopped(at) => self.stopped_at = Some(at),
                Message::Overdue(_) | Message::Cancelling(_) | Message::Ended(_) => {}
            }
        }
        (self.report)(&Event::Burst(false))
    }

    fn fail(&mut self, id: JobId, failure: Failure, at: Option<Location>) -> io::Result<()> {
        let declared = if let Some(Task::Test { at, .. }) = self.pending.get(&id) { Some(at.clone()) } else { None };
        let failure = at.or(declared).iter().fold(Failure { ends_process: true, ..failure }, Failure::at);
        self.finish(id, Outcome::of(Verdict::Failed(failure), Tally::default()))
    }

    fn finish(&mut self, id: JobId, outcome: Outcome) -> io::Result<()> {
        let Outcome { verdict, mut tally, time, listings, loaded, declares_no_test } = outcome;
        self.results[id.file].declares_no_test |= declares_no_test;
        self.running.remove(&id);
        shorten(&mut tally.printed, MAX_PRINTED_BYTES.saturating_sub(self.printed_bytes).max(LEAST_PRINTED_BYTES));
        self.printed_bytes += tally.printed.len();
        self.unused_waivers.retain(|waiver| tally.waived.iter().all(|(_, by)| by != waiver));
        self.with_own_paths += usize::from(tally.overrules_paths);
        self.recording.merge(tally.golden.take().unwrap_or_default());
        let file = self.files[id.file].clone();
        let events = match self.pending.remove(&id) {
            Some(Task::Test { index, name, at, .. }) => {
                vec![Event::Test(TestResult {
                    name,
                    file,
                    is_scripted: true,
                    index,
                    at: Some(at),
                    verdict,
                    tally,
                    time,
                    listings,
                })]
            }
            Some(Task::Load(..)) => {
                let remark =
                    |it: &Finding| format!("A warning at the top level of {}: {}: {it}", file.display(), it.kind());
                self.summary.remarks.extend(tally.warnings.iter().map(remark));
                self.summary.warnings += tally.warnings.len();
                self.loaded(file, verdict, tally.printed, loaded)
            }
            None => return Ok(()),
        };
        let result = &mut self.results[id.file];
        for event in &events {
            result.counts.add(event);
            self.summary.add(event);
            (self.report)(event)?;
        }
        result.is_complete =
            self.pending.range(JobId { test: None, ..id }..).next().is_none_or(|(next, _)| next.file != id.file);
        if result.is_complete && result.counts.passed + result.counts.failed + result.counts.skipped > 0 {
            (self.report)(&Event::SuiteDone { file: self.files[id.file].clone(), counts: result.counts.clone() })?;
        }
        Ok(())
    }

    fn loaded(
        &mut self,
        file: PathBuf,
        verdict: Verdict,
        printed: String,
        loaded: Option<(Location, Vec<Job>)>,
    ) -> Vec<Event> {
        let mut events = Vec::from_iter((!printed.is_empty()).then_some(Event::Printed(printed)));
        match (verdict, loaded) {
            (Verdict::Failed(failure), _) => events.push(Event::NotLoaded { file, failure }),
            (_, Some((_, tests))) if self.plan.mode == Mode::List => {
                for job in tests {
                    if let Task::Test { name, .. } = job.task {
                        events.push(Event::Listed { file: file.clone(), name });
                    }
                }
            }
            (Verdict::Passed, Some((start, tests))) => {
                events.push(Event::Loaded { source: start.source, tests: tests.len() });
                self.pending.extend(tests.into_iter().map(|job| (job.id, job.task)));
            }
            // A `skip` at the top level stands for the whole file.
            (verdict, _) => {
                let (name, (at, tally, time, listings)) = (file.display().to_string(), Default::default());
                events.push(Event::Test(TestResult {
                    name,
                    file,
                    is_scripted: true,
                    index: 0,
                    at,
                    verdict,
                    tally,
                    time,
                    listings,
                }));
            }
        }
        events
    }
}

fn out_of_memory() -> Failure {
    let message = format!("this took more than {} on memory, with any compiler that it ran", Limit::Memory.describe());
    Failure::mistake(message, Limit::Memory.fix("use less data"))
}

fn overdue(limit: Duration) -> Failure {
    let message = format!("one long call was still running when the time limit of {limit:?} had passed");
    Finding::new(Kind::Timeout, message).fix("use less data, or allow more time with `--timeout SECONDS`").into()
}

/// Rust's runtime says in its last words why it aborts.
fn crash(status: &str, output: &str) -> Failure {
    if output.contains("has overflowed its stack") {
        Failure::mistake("this overflowed the stack", "nest closures, arrays and maps less deeply")
    } else if let Some(line) = output.lines().rfind(|line| line.starts_with("memory allocation of")) {
        let fix = match memory::ulimit() {
            Some(bytes) => format!("use less data, or raise the `ulimit` of {}", bytesize::ByteSize(bytes)),
            None => "use less data".into(),
        };
        Failure::mistake(format!("this ran out of memory: {line}"), fix)
    } else if status.contains("SIGKILL") {
        Failure::mistake(
            "this was killed, as the system does when its memory runs out",
            "use less data, or a lower `--limit memory=N`",
        )
    } else {
        Failure::internal(format!("the test process ended ({status}) {}", output.lines().last().unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::Source, device::Devices, script::Settings};
    use std::sync::Arc;

    /// Runs the tests `a` to `d` on a stand-in process that starts two at a time, and crashes when `crashes` says so of
    /// the two. Gives each test's verdict in the order of the reports, as in `a+ b-`.
    fn verdicts(fail_fast: bool, tells_what_it_starts: bool, crashes: impl Fn(&str) -> bool) -> String {
        let plan = Plan { fail_fast, ..Plan::new(Settings::new(Arc::new(Devices::new(1))), Mode::Run, 2) };
        let (source, files, mut seen) = (Source::new("s.rhai", ""), ["s.rhai".into()], Vec::new());
        let name = |job: &Job| char::from(b'a' + job.id.test.unwrap() as u8).to_string();
        let mut report = |event: &Event| {
            if let Event::Test(test) = event {
                seen.push(format!("{}{}", test.name, if test.findings().is_empty() { '+' } else { '-' }));
            }
            Ok(())
        };
        let mut round = Round::new(&plan, &files, &Deal::default(), &mut report);
        let test = |index: usize| {
            let (name, at) = (char::from(b'a' + index as u8).into(), source.at(1, 0));
            (JobId { file: 0, test: Some(index) }, Task::Test { source: source.clone(), index, name, at })
        };
        round.pending = (0..4).map(test).collect();
        let ended = round.supervise(&mut |assignment, receive| {
            for jobs in assignment.jobs.chunks(assignment.threads) {
                receive(jobs.iter().filter(|_| tells_what_it_starts).map(|job| Message::Started(job.id)).collect())?;
                if crashes(&String::from_iter(jobs.iter().map(name))) {
                    return Ok(Ending::Crashed { status: "SIGABRT".into(), output: String::new() });
                }
                let passed = || Outcome::of(Verdict::Passed, Tally::default()).into();
                receive(jobs.iter().map(|job| Message::Finished(job.id, passed())).collect())?;
            }
            Ok(Ending::Finished)
        });
        assert_eq!((ended.unwrap(), round.results[0].is_complete), (None, !fail_fast));
        seen.join(" ")
    }

    #[test]
    fn a_crash_fails_only_the_test_that_crashes_alone() {
        for tells_what_it_starts in [true, false] {
            assert_eq!(verdicts(false, tells_what_it_starts, |running| running.contains('b')), "a+ b- c+ d+");
            assert_eq!(verdicts(false, tells_what_it_starts, |running| running == "cd"), "a+ b+ c+ d+");
            assert_eq!(verdicts(false, tells_what_it_starts, |_| true), "a- b- c- d-");
        }
    }

    #[test]
    fn a_crash_counts_for_fail_fast() {
        assert_eq!(verdicts(true, true, |running| running.contains('a')), "a-");
    }

    #[test]
    fn only_a_crash_that_no_script_explains_is_our_bug() {
        let outputs = ["thread 'x' has overflowed its stack", "memory allocation of 9 bytes failed", ""];
        let kinds = outputs.map(|output| crash("signal: 6 (SIGABRT)", output).kind().to_string());
        assert_eq!(kinds, ["script", "script", "internal"]);
    }
}
