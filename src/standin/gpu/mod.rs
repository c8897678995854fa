//! The GPU that one process sees.
//!
//! Work runs at once, in the order of the calls, and that is one of the orders that its streams allow. To notice the
//! others, the `timeline` keeps what each operation has read and written until the host has waited for it. An operation
//! that conflicts with one of those and does not come after it is a race. What work writes to memory that the host can
//! read reaches the host only when it waits, so a missing wait shows as it would on a GPU (`host_memory`).

mod allocations;
mod capture;
mod graph;
mod host_memory;
mod launch;
mod launch_report;
mod module;
mod streams;
mod timeline;
mod transfer;

pub use allocations::{Allocation, Allocations, Class};
pub use capture::{Capture, CaptureMode};
pub use graph::{Graph, Node};
pub use launch::Launch;
pub use module::{Function, Module};
pub use streams::{Event, EventState, LEGACY_STREAM, Operation, Stream, Task};
pub use transfer::{Rows, Source, Transfer};

use super::{
    Report, Settings,
    backtrace::{Caller, Lines},
    error::{Error, Result, Status},
    process::Process,
};
use crate::{finding::Finding, ptx::emulator::DeviceState};
use std::{collections::BTreeMap, rc::Rc, time::Duration};
use timeline::{Access, Clock, Timeline};

/// What a program knows a stream, an event, a graph or the like by. No two things ever have the same.
pub type Handle = u64;

const FIRST_HANDLE: Handle = 0x5000_0000;

pub struct Gpu<'a> {
    pub process: Process,
    /// The name of the call in hand.
    pub call: Rc<str>,
    pub memory: Allocations,
    pub device: DeviceState,
    pub streams: BTreeMap<Handle, Stream>,
    pub events: BTreeMap<Handle, Event>,
    pub captures: BTreeMap<Handle, Capture>,
    pub graphs: BTreeMap<Handle, Graph>,
    /// The kernel's fault that has ruined the context, once the host has waited for it.
    pub sticky_error: Option<Status>,
    /// The same before that.
    fault: Option<Status>,
    settings: Settings,
    timeline: Timeline,
    /// By allocation, a write that the host can read, and has waited for only by freeing memory.
    unawaited: BTreeMap<u64, Access>,
    /// All work so far in the streams that the legacy stream waits for.
    blocking_work: Clock,
    /// What kernels have printed since the host last waited.
    printed: String,
    lines: Lines,
    handles: u64,
    functions: usize,
    report: &'a mut dyn FnMut(Report),
}

impl<'a> Gpu<'a> {
    pub fn new(process: Process, settings: Settings, report: &'a mut dyn FnMut(Report)) -> Self {
        let (call, memory, device, events, captures, graphs, sticky_error, fault) = Default::default();
        let (timeline, unawaited, blocking_work, printed, lines, handles, functions) = Default::default();
        let streams = [(LEGACY_STREAM, Stream::legacy())].into();
        Self {
            process,
            call,
            memory,
            device,
            streams,
            events,
            captures,
            graphs,
            sticky_error,
            fault,
            settings,
            timeline,
            unawaited,
            blocking_work,
            printed,
            lines,
            handles,
            functions,
            report,
        }
    }

    pub fn new_handle(&mut self) -> Handle {
        self.handles += 1;
        FIRST_HANDLE + self.handles * 16
    }

    /// Destroys all that the process has made. A fault stays, as it does on a GPU.
    pub fn reset(&mut self) -> Result {
        self.finish_work()?;
        self.free_all(|allocation| allocation.class != Class::Script)?;
        (self.events, self.captures, self.device) = Default::default();
        self.streams = [(LEGACY_STREAM, Stream::legacy())].into();
        Ok(())
    }

    /// Waits for all work, for a call that goes on whether or not a kernel has had a fault.
    pub fn finish_work(&mut self) -> Result {
        self.synchronize_all().or_else(|error| if let Error::Status(_) = error { Ok(()) } else { Err(error) })
    }

    /// Of the call in hand.
    pub fn caller(&mut self) -> Result<Caller> {
        Ok(Caller { name: self.call.clone(), frames: self.process.backtrace()?.into() })
    }

    /// Places a finding at the call in hand, unless it has a place, and says where its allocation came from.
    pub fn explain(&mut self, mut finding: Finding, kernel: Option<&str>) -> Finding {
        let caller = self.caller().unwrap_or_default();
        match self.lines.of(&caller, kernel, &mut self.process) {
            Some(at) if finding.at.is_none() => finding.at = Some(at),
            Some(at) if kernel.is_some() => finding.related.push(("launched here".into(), at)),
            _ => {}
        }
        let named = finding.element().and_then(|element| self.memory.named(&element.region));
        if let Some(Allocation { name, len, made_by, freed_by, .. }) = named.filter(|it| it.is_from_call()) {
            let freed = freed_by.as_ref().map(|it| format!(", and `{}` has freed it", it.name)).unwrap_or_default();
            finding.notes.push(format!("`{name}` is {len} bytes from `{}`{freed}", made_by.name));
            for (label, caller) in [("allocated here", Some(made_by)), ("freed here", freed_by.as_ref())] {
                let at = caller.and_then(|caller| self.lines.of(caller, None, &mut self.process));
                finding.related.extend(at.map(|at| (label.into(), at)));
            }
        }
        finding
    }

    /// Tells of findings that are no launch's, under the name of the call in hand.
    pub fn report_call(&mut self, findings: Vec<Finding>) {
        let findings = findings.into_iter().map(|finding| self.explain(finding, None)).collect();
        self.report_as(self.call.to_string(), findings);
    }

    pub fn report_as(&mut self, name: String, findings: Vec<Finding>) {
        let outcomes = vec![(Default::default(), findings.into())];
        (self.report)(Report { name, has_run_kernel: false, outcomes, time: Duration::ZERO, recorded: None });
    }
}
