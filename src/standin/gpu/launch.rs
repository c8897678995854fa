//! Runs a program's launch on the emulator.
//!
//! The emulator is given only the allocations that the arguments point to and the variables that the kernel names, so a
//! launch costs nothing for the others. If it reaches for another, it is run again with all of them.

use super::{
    Function, Gpu,
    timeline::{Access, Position},
};
use crate::{
    finding::{Cause, Direction, Finding, Kind, Violation},
    ir::Signature,
    lanes::Geometry,
    ptx::emulator::{DeviceState, Placement, Setup},
    sanitize::{self, Argument, Buffer, Deadline, End, Footprint, Options, Outcome, Overlap, Schedule, Touch},
    standin::{
        Recorded, RecordedMemory, Report, TimeLimit,
        error::{Error, Result, Status},
        process::HOST_ADDRESSES,
    },
};
use std::{collections::BTreeSet, rc::Rc, sync::Arc, time::Instant};

#[derive(Clone)]
pub struct Launch {
    pub function: Rc<Function>,
    pub geometry: Geometry,
    pub is_explicit_cluster: bool,
    pub shared_bytes: usize,
    pub is_cooperative: bool,
    /// It may start before the launch before it has ended.
    pub is_dependent: bool,
    pub arguments: Vec<Vec<u8>>,
}

impl Launch {
    /// Those of its arguments that could be pointers or handles.
    fn words(&self) -> impl Iterator<Item = u64> {
        self.arguments.iter().flat_map(|bytes| bytes.as_chunks().0).map(|&word| u64::from_le_bytes(word))
    }
}

/// What one schedule has made of the allocations that it was given.
struct Run {
    outcome: Outcome,
    buffers: Vec<Buffer>,
    device: DeviceState,
}

impl Gpu<'_> {
    /// `earlier` is what it may overlap. Gives the same for the launch after it.
    pub(super) fn launch(
        &mut self,
        launch: &Launch,
        position: &Position,
        earlier: Option<Arc<Footprint>>,
    ) -> Result<Option<Footprint>> {
        if self.fault.is_some() {
            return Ok(None);
        }
        let (function, started) = (&launch.function, Instant::now());
        let overlap = Overlap { earlier, has_dependent: function.unit.has_dependents };
        let (given, Run { mut outcome, buffers, device }) = self.run_on_what_it_reaches(launch, &overlap)?;
        let mut others = Vec::new();
        let is_worth_it = outcome.depends_on_schedule && matches!(outcome.end, End::Finished);
        for number in (1..self.settings.schedules).filter(|_| is_worth_it) {
            let schedule = Schedule { number, ..self.settings.schedule };
            others.push((schedule, self.run(launch, &given, &overlap, schedule)?));
        }
        // With other values, threads may go to allocations that the first schedule did not need.
        others.retain(|(_, run)| self.missed(&run.outcome, &given).is_none());
        let recorded = self.settings.records.then(|| self.record(launch, &given, (&buffers, &outcome), &others));

        self.device = device;
        for (&start, mut buffer) in given.iter().zip(buffers) {
            buffer.compact();
            self.memory.at(start).buffer = buffer;
        }
        let races = self.note_touches(launch, &given, std::mem::take(&mut outcome.touches), position)?;
        outcome.findings.extend(races);
        self.printed += &std::mem::take(&mut outcome.printed);
        self.fault = status_of(&outcome);
        let footprint = outcome.footprint.take();
        let all = [(self.settings.schedule, outcome)]
            .into_iter()
            .chain(others.into_iter().map(|(it, run)| (it, run.outcome)));
        let outcomes = all.map(|(schedule, outcome)| (schedule, self.explain_all(outcome, launch))).collect();
        (self.report)(Report {
            name: function.name.clone(),
            has_run_kernel: true,
            outcomes,
            time: started.elapsed(),
            recorded,
        });
        Ok(footprint)
    }

    fn run_on_what_it_reaches(&mut self, launch: &Launch, overlap: &Overlap) -> Result<(Vec<u64>, Run)> {
        let pointers = launch.words().map(|word| self.device.images.get(&word).map_or(word, |image| image.start));
        let variables = launch.function.kernel.variables().iter().map(|(_, start)| *start);
        let mut reached =
            BTreeSet::from_iter(pointers.chain(variables).filter_map(|it| Some(self.memory.around(it)?.start)));
        loop {
            if launch.function.follows_pointers.get() {
                reached.extend(self.memory.values().filter(|it| it.is_live()).map(|it| it.start));
            }
            let given = Vec::from_iter(reached.iter().copied());
            let wholes = Vec::from_iter(given.iter().map(|&start| (start, 0..self.memory[&start].buffer.len())));
            self.take_host_changes(wholes)?;
            let run = self.run(launch, &given, overlap, self.settings.schedule)?;
            let Some(missed) = self.missed(&run.outcome, &given) else { return Ok((given, run)) };
            reached.insert(missed);
            launch.function.follows_pointers.set(true);
        }
    }

    /// The allocation that the run stopped at because it was not given it.
    fn missed(&self, outcome: &Outcome, given: &[u64]) -> Option<u64> {
        let End::Stopped(finding) = &outcome.end else { return None };
        let Cause::Violation(_, Violation::InvalidAddress(address, _)) = *finding.cause else { return None };
        Some(self.memory.around(address)?.start).filter(|start| given.binary_search(start).is_err())
    }

    fn run(&self, launch: &Launch, given: &[u64], overlap: &Overlap, schedule: Schedule) -> Result<Run> {
        let Launch { function, geometry: Geometry { grid, workgroup, cluster }, .. } = launch;
        let allocations = || given.iter().map(|start| &self.memory[start]);
        let mut setup = Setup {
            arguments: launch
                .arguments
                .iter()
                .map(|bytes| Argument { bytes: bytes.clone(), pointers: Vec::new() })
                .collect(),
            shared_bytes: launch.shared_bytes,
            is_explicit_cluster: launch.is_explicit_cluster,
            placements: Some(allocations().map(|it| Placement { start: it.start, zone: it.zone.clone() }).collect()),
            lacks_grid_barrier: !launch.is_cooperative,
            ..Setup::default()
        };
        let checked = sanitize::Launch {
            signature: &Signature {
                name: function.name.clone(),
                workgroup: *workgroup,
                params: Vec::new(),
                at: function.place(),
            },
            grid: *grid,
            cluster: *cluster,
            overlap: overlap.clone(),
            args: &[],
            allocations: &Vec::from_iter(allocations().map(|it| it.for_sanitizer())),
            sample: None,
            deadline: match self.settings.time {
                TimeLimit::EachLaunch(limit) => Deadline::after(limit),
                TimeLimit::All(deadline) => deadline,
            },
            // The program goes on with the results, so a launch runs to its end whatever it has found.
            options: Options {
                schedule,
                work_after_error: None,
                wants_touches: schedule == self.settings.schedule,
                ..Options::default()
            },
        };
        let (mut buffers, mut device) =
            (Vec::from_iter(allocations().map(|it| it.buffer.clone())), self.device.clone());
        let outcome = function.kernel.run(&checked, &mut buffers, &mut setup, &mut device);
        Ok(Run { outcome: outcome.map_err(|finding| Error::found(Status::InvalidValue, finding))?, buffers, device })
    }

    /// Gives the launch's races with other work.
    fn note_touches(
        &mut self,
        launch: &Launch,
        given: &[u64],
        touches: Vec<Touch<crate::base::Location>>,
        position: &Position,
    ) -> Result<Vec<Finding>> {
        let by = self.work(&launch.function.name, &Default::default(), position);
        let accesses = touches.into_iter().map(|Touch { buffer, direction, is_strong, at, bytes }| {
            (given[buffer], Access { by: by.clone(), at: Some(at), direction, is_strong, bytes })
        });
        let mut accesses = Vec::from_iter(accesses);
        // The host may be watching that memory, and need not wait for the launch.
        if launch.function.signals_host
            && accesses.iter().any(|(start, it)| it.is_strong && self.memory[start].is_on_host())
        {
            let shared = Vec::from_iter(accesses.extract_if(.., |(start, _)| self.memory[start].is_on_host()));
            for (start, access) in shared.iter().filter(|(_, it)| it.direction == Direction::Write) {
                self.publish(*start, &access.bytes)?;
            }
        }
        Ok(self.note_accesses(accesses, position))
    }

    fn explain_all(&mut self, outcome: Outcome, launch: &Launch) -> Outcome {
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
                finding.fix = Some("test this kernel on a GPU; docs/emulator.md lists what the emulator covers".into());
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

    fn record(
        &self,
        launch: &Launch,
        given: &[u64],
        first: (&[Buffer], &Outcome),
        others: &[(Schedule, Run)],
    ) -> Recorded {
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
            after: [first.0]
                .into_iter()
                .chain(others.iter().map(|(_, run)| &run.buffers[..]))
                .map(|it| it[index].clone())
                .collect(),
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
            touches: first.1.touches.clone(),
            has_images: launch.words().any(|word| self.device.images.contains_key(&word)),
        }
    }
}

/// The error that the program gets. A GPU lets a race or a small overrun pass, and so does this.
fn status_of(outcome: &Outcome) -> Option<Status> {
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
