//! One round: starts its threads, passes on their events, and stops them when it must.

use super::{
    Event, FileResult, MemoryGauge, Mode, Plan, RunError, Stop, Summary,
    board::{Board, Job},
    shard::{self, Deal},
    worker::Worker,
};
use crate::{
    base::{Alarm, Cores},
    check::Path as RunPath,
};
use std::{
    io,
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

/// Rhai recurses on the native stack. Only what is used takes memory.
pub const STACK_BYTES: usize = 256 << 20;
/// Waking a thread that waits for an event costs the sender a system call, so they are taken in bursts.
const NAP: Duration = Duration::from_micros(500);
const BURST: usize = 1000;

pub type Report<'a> = &'a mut dyn FnMut(&Event) -> io::Result<()>;

pub fn run(plan: &Plan, files: &[PathBuf], report: Report) -> Result<(Summary, Vec<FileResult>), RunError> {
    run_while(plan, files, report, &|| true)
}

pub(super) fn run_while(
    plan: &Plan,
    files: &[PathBuf],
    report: Report,
    is_wanted: &dyn Fn() -> bool,
) -> Result<(Summary, Vec<FileResult>), RunError> {
    let started = Instant::now();
    Cores::allow(plan.jobs);
    let deal = Deal::new(plan, files)?;
    if plan.mode == Mode::Run {
        report(&Event::Began { suites: files.len(), shard: deal.dealt.clone() })?;
    }
    let mut round =
        Round { plan, board: Board::new(files, deal, plan.fail_fast), summary: Summary::default(), report, is_wanted };
    let stopped = round.run();
    Alarm::Cancelled.silence();
    let (mut summary, results) = (round.summary, round.board.into_results());
    let is_incomplete = results.iter().any(|result| !result.is_complete);
    summary.stopped =
        stopped?.filter(|&stop| stop == Stop::Interrupted || is_incomplete).or(is_incomplete.then_some(Stop::FailFast));

    let devices = &plan.settings.devices;
    if plan.mode == Mode::Run {
        summary.remarks.extend(plan.settings.golden.as_ref().map(|golden| golden.conclude()).transpose()?);
        let gpu = devices.gpu();
        summary.gpu =
            gpu.as_ref().ok().filter(|_| summary.paths.iter().any(|path| path.is_on_gpu())).map(|gpu| gpu.name.clone());
        let wants_nvrtc = plan.settings.paths.is_none() && !summary.paths.contains(&RunPath::Compiled);
        summary.lacking = gpu
            .err()
            .or_else(|| wants_nvrtc.then(|| RunPath::Compiled.require(devices).err())?)
            .map(|error| error.to_string());
    }
    if plan.shard.is_some() {
        summary.inputs = shard::inputs(&results);
    }
    summary.time = started.elapsed();
    Ok((summary, results))
}

struct Round<'a> {
    plan: &'a Plan,
    board: Board<'a>,
    summary: Summary,
    report: Report<'a>,
    is_wanted: &'a dyn Fn() -> bool,
}

impl Round<'_> {
    /// When memory runs short every test stops, and each of those is run again alone to find the one at fault.
    fn run(&mut self) -> Result<Option<Stop>, RunError> {
        loop {
            let alone = self.board.resume();
            let is_ordinary = alone.is_none();
            let ended = self.pass(alone);
            let lacked_memory = Alarm::OutOfMemory.is_ringing();
            Alarm::OutOfMemory.silence();
            match ended? {
                () if Alarm::Interrupted.is_ringing() => return Ok(Some(Stop::Interrupted)),
                () if Alarm::Cancelled.is_ringing() => return Ok(Some(Stop::Cancelled)),
                () if is_ordinary && !lacked_memory => return Ok(None),
                () => {}
            }
        }
    }

    fn pass(&mut self, alone: Option<Job>) -> Result<(), RunError> {
        let Self { plan, board, summary, report, is_wanted } = self;
        let mut gauge = MemoryGauge::new();
        thread::scope(|scope| {
            let (sender, events) = mpsc::channel();
            for _ in 0..if alone.is_some() { 1 } else { plan.jobs } {
                let (plan, board, sender, alone) = (*plan, &*board, sender.clone(), alone.clone());
                let work = move || Worker::work(plan, board, sender, alone);
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).map_err(RunError::Thread)?;
            }
            drop(sender);
            loop {
                match events.recv_timeout(MemoryGauge::TICK) {
                    Ok(first) => {
                        let burst = [Event::Burst(true), first].into_iter().chain(events.try_iter().take(BURST));
                        for event in burst.chain([Event::Burst(false)]) {
                            summary.add(&event);
                            report(&event).inspect_err(|_| Alarm::Cancelled.ring())?;
                        }
                        thread::sleep(NAP);
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
                gauge.look();
                if !is_wanted() {
                    Alarm::Cancelled.ring();
                }
            }
        })
    }
}
