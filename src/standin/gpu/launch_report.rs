//! What is told of a launch: its findings in a program's terms, its error, and its data.

use super::{Gpu, Launch, launch::Run};
use crate::{
    finding::{Cause, Finding, Kind, Violation},
    sanitize::{End, Outcome},
    standin::{Recorded, RecordedMemory, error::Status, process::HOST_ADDRESSES},
};

impl Gpu<'_> {
    pub(super) fn explain_all(&mut self, outcome: Outcome, launch: &Launch) -> Outcome {
        let function = &launch.function;
        let mut explain = |mut finding: Finding| {
            let is_on_host =
                finding.element().and_then(|it| self.memory.named(&it.region)).is_some_and(|it| it.is_on_host());
            match *finding.cause {
                Cause::Deadlock(_) if is_on_host => {
                    *finding.cause = Cause::NotEmulated("a kernel that waits for the host to write to memory".into())
                }
                Cause::Violation(_, Violation::InvalidAddress(address, _)) if HOST_ADDRESSES.contains(&address) => {
                    finding.fix = Some("give the kernel memory from `cudaMalloc`, `cudaMallocManaged` or `cudaMallocHost`: it cannot reach the host's own".into())
                }
                Cause::Violation(_, Violation::Trap) if function.needs_grid_barrier && !launch.is_cooperative => {
                    finding.fix = Some("a kernel that synchronizes its grid must be started with `cudaLaunchCooperativeKernel`".into())
                }
                _ => {}
            }
            if finding.kind() == Kind::Unsupported {
                finding.fix =
                    Some("test this kernel on a GPU; docs/reference/emulator.md lists what the emulator covers".into());
            }
            if !function.unit.has_lines {
                finding
                    .notes
                    .push("build with `-lineinfo`, and keep the source where it was, to see its lines here".into());
            }
            self.explain(finding, Some(function.symbol()))
        };
        let findings = outcome.findings.into_iter().map(&mut explain).collect();
        let end = if let End::Stopped(finding) = outcome.end { End::Stopped(explain(finding)) } else { outcome.end };
        Outcome { findings, end, ..outcome }
    }

    /// Before its results are kept. There is a run for each schedule.
    pub(super) fn record(&self, launch: &Launch, given: &[u64], runs: &[Run]) -> Recorded {
        let Launch { function, geometry, is_explicit_cluster, shared_bytes, is_cooperative, arguments, .. } =
            launch.clone();
        let is_changed = |start| self.memory[&start].initial.as_ref() != Some(self.memory[&start].buffer.data());
        let memory = given.iter().enumerate().map(|(index, &start)| RecordedMemory {
            start,
            variable: function
                .kernel
                .variables()
                .iter()
                .find(|it| it.1 == start && is_changed(start))
                .map(|it| it.0.clone()),
            before: self.memory[&start].buffer.clone(),
            after: runs.iter().map(|run| run.buffers[index].clone()).collect(),
        });
        Recorded {
            ptx: function.unit.ptx.source.clone(),
            symbol: function.symbol().into(),
            definition: function.definition(),
            geometry,
            is_explicit_cluster,
            shared_bytes,
            is_cooperative,
            arguments,
            memory: memory.collect(),
            touches: runs[0].outcome.touches.clone(),
            has_images: launch.words().any(|word| self.device.images.contains_key(&word)),
        }
    }
}

/// The error that the program gets. A GPU lets a race or a small overrun pass, and so does this.
pub(super) fn status_of(outcome: &Outcome) -> Option<Status> {
    let End::Stopped(finding) = &outcome.end else {
        return outcome.findings.iter().any(|it| it.kind() == Kind::Misaligned).then_some(Status::MisalignedAddress);
    };
    Some(match finding.kind() {
        Kind::OutOfBounds => Status::IllegalAddress,
        Kind::Misaligned => Status::MisalignedAddress,
        Kind::Assertion => Status::Assertion,
        Kind::Timeout | Kind::Deadlock => Status::LaunchTimeout,
        Kind::Unsupported => Status::NotSupported,
        _ => Status::LaunchFailure,
    })
}
