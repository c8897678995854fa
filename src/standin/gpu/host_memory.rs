//! Memory that both the host and kernels reach: pinned, registered and managed.
//!
//! Kernels work on the server's copy. Before they do, it takes in what the host has changed. What they write goes back
//! only when the host waits for them. A change to bytes that unfinished work has accessed is a race.

use super::{
    Gpu,
    timeline::{Access, Clock},
};
use crate::{
    device::POISON,
    finding::{Direction, Finding, Kind, Misuse},
    sanitize::extend_runs,
    standin::{TimeLimit, error::Result},
};
use std::{collections::BTreeMap, ops::Range, time::Instant};

/// Bytes are compared one by one only within a block of this many that differs.
const BLOCK: usize = 256;

impl Gpu<'_> {
    /// Each part is an allocation and some of its bytes. Those that the host cannot reach are passed over.
    pub(super) fn take_host_changes(&mut self, parts: impl IntoIterator<Item = (u64, Range<usize>)>) -> Result {
        let parts = Vec::from_iter(parts.into_iter().filter(|(start, _)| self.memory[start].is_on_host()));
        let wanted = Vec::from_iter(parts.iter().map(|(start, bytes)| (start + bytes.start as u64, bytes.len())));
        for ((start, bytes), now) in parts.into_iter().zip(self.process.read_each(&wanted)?) {
            let allocation = self.memory.at(start);
            if allocation.host_copy[bytes.clone()] == now {
                continue;
            } else if !self.timeline.has_pending(start) {
                allocation.change().overwrite(bytes.start, &now);
                allocation.host_copy[bytes].copy_from_slice(&now);
                continue;
            }
            let changed = differences(&allocation.host_copy[bytes.clone()], &now, bytes.start);
            for run in &changed {
                allocation.change().overwrite(run.start, &now[run.start - bytes.start..][..run.len()]);
            }
            allocation.host_copy[bytes].copy_from_slice(&now);
            self.report_host_race("writes", start, &changed);
        }
        Ok(())
    }

    /// The host `does` something to these bytes that no unfinished work may overlap.
    pub fn report_host_race(&mut self, does: &str, start: u64, bytes: &[Range<usize>]) {
        let (nothing, maker) = (Clock::default(), &self.memory[&start].made_by.name);
        let mut conflicts = self.timeline.conflicts(start, &nothing, (Direction::Write, false), bytes);
        // The call that has made it in a stream does not use it.
        let conflict = conflicts.find(|(_, it)| it.at.is_some() || it.by.1.name != *maker);
        drop(conflicts);
        let Some((offset, other)) = conflict else { return };
        let (work, element) = ((other.by.0.clone(), other.direction), self.memory[&start].element(offset as u64));
        let at = other.at.clone().or_else(|| self.lines.of(&other.by.1, None, &mut self.process));
        self.report_call(vec![Finding { at, ..Misuse::HostRace { does: does.into(), work, element }.into() }]);
    }

    /// Lets the host see these bytes of an allocation that it can reach.
    pub(super) fn publish(&mut self, start: u64, runs: &[Range<usize>]) -> Result {
        let allocation = self.memory.at(start);
        runs.iter().try_for_each(|run| {
            let bytes = allocation.buffer.bytes(run.clone(), POISON);
            allocation.host_copy[run.clone()].copy_from_slice(&bytes);
            self.process.write(start + run.start as u64, &bytes)
        })
    }

    pub fn synchronize_all(&mut self) -> Result {
        self.wait_for(None)
    }

    /// The wait that freeing memory brings with it. The host may have read the results before, so they stay unawaited.
    pub fn synchronize_to_free(&mut self, start: u64) -> Result {
        self.note_unawaited();
        let unawaited = std::mem::take(&mut self.unawaited);
        let outcome = self.synchronize_all();
        self.unawaited = unawaited;
        if let Some(access) = self.unawaited.remove(&start) {
            // One such warning tells of the missing wait.
            self.unawaited.clear();
            let finding = self.never_awaited(start, access, "frees it");
            self.report_call(vec![finding]);
        }
        outcome
    }

    /// For when the process has ended.
    pub fn report_unawaited(&mut self) {
        self.note_unawaited();
        if let Some((start, access)) = self.unawaited.pop_first() {
            let (name, finding) = (access.by.0.name.clone(), self.never_awaited(start, access, "exits"));
            self.report_as(name, vec![finding]);
        }
    }

    fn note_unawaited(&mut self) {
        let is_result = |it: &Access| it.direction == Direction::Write && !it.is_atomic && !it.bytes.is_empty();
        let results =
            self.timeline.over_by(None).filter(|(start, it)| self.memory[start].is_on_host() && is_result(it));
        self.unawaited.extend(results.map(|(start, access)| (start, access.clone())));
    }

    fn never_awaited(&mut self, start: u64, access: Access, does: &str) -> Finding {
        let (work, element) = (access.by.0.clone(), self.memory[&start].element(access.bytes[0].start as u64));
        let at = access.at.or_else(|| self.lines.of(&access.by.1, None, &mut self.process));
        Finding { at, ..Misuse::NeverAwaited { work, element, does: does.into() }.into() }
    }

    /// The host waits for the work that is over by `clock`, or for all.
    pub(super) fn wait_for(&mut self, clock: Option<&Clock>) -> Result {
        self.unawaited.clear();
        let outcome = self.show_results(clock);
        self.timeline.retire(clock, |_| true);
        for (&handle, stream) in &mut self.streams {
            stream.last_launch.take_if(|last| clock.is_none_or(|clock| clock.covers((handle, 0), last.time)));
        }
        outcome
    }

    /// A host function may tell another thread that the memory it sees is ready. It orders nothing on the device.
    pub(super) fn call_host_function(&mut self, function: u64, arguments: [u64; 3], after: &Clock) -> Result {
        self.show_results(Some(after))?;
        self.timeline.retire(Some(after), |start| self.memory[&start].is_on_host());
        let TimeLimit::EachLaunch(limit) = self.settings.time else {
            return self.process.invoke(function, arguments, None).map(drop);
        };
        let started = Instant::now();
        let outcome = self.process.invoke(function, arguments, Some(limit));
        if outcome.is_err() && started.elapsed() >= limit {
            let message = "a host function has not returned in time; the stand-ins run it on the thread that queued it";
            let finding =
                Finding::new(Kind::Timeout, message).fix("do not let it wait for that thread, or test this on a GPU");
            self.report_as(self.call.to_string(), vec![finding]);
            self.process.kill();
        }
        outcome.map(drop)
    }

    /// Gives the host what that work has written and printed, and its error.
    fn show_results(&mut self, clock: Option<&Clock>) -> Result {
        let (mut reached, mut written) = (BTreeMap::<u64, Range<usize>>::new(), Vec::new());
        for (start, access) in self.timeline.over_by(clock).filter(|(start, _)| self.memory[start].is_on_host()) {
            let (Some(first), Some(last)) = (access.bytes.first(), access.bytes.last()) else { continue };
            let span = reached.entry(start).or_insert(first.start..last.end);
            *span = span.start.min(first.start)..span.end.max(last.end);
            written.extend((access.direction == Direction::Write).then(|| (start, access.bytes.clone())));
        }
        self.take_host_changes(reached)?;
        written.iter().try_for_each(|(start, runs)| self.publish(*start, runs))?;
        if !self.printed.is_empty() {
            self.process.print(&std::mem::take(&mut self.printed))?;
        }
        self.sticky_error = self.fault;
        self.fault.map_or(Ok(()), |status| Err(status.into()))
    }
}

/// The runs in which two slices of one length differ, counted from `first`.
fn differences(old: &[u8], new: &[u8], first: usize) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let blocks = (first..).step_by(BLOCK).zip(old.chunks(BLOCK).zip(new.chunks(BLOCK)));
    for (start, (old, new)) in blocks.filter(|(_, (old, new))| old != new) {
        let changed = (start..).zip(old.iter().zip(new)).filter(|(_, (old, new))| old != new);
        changed.for_each(|(byte, _)| extend_runs(&mut runs, byte..byte + 1));
    }
    runs
}
