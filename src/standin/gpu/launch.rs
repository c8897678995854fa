//! Runs a program's launch on the emulator.
//!
//! The emulator is given only the allocations that the arguments point to and the variables that the kernel names, so a
//! launch costs nothing for the others. If it reaches for another, it is run again with all of them.
//!
//! Programs often time a kernel by launching it hundreds of times. The emulator always does the same with the same
//! inputs, so a launch that has changed nothing is not run again until its inputs change.

use super::{
    Function, Gpu,
    launch_report::status_of,
    timeline::{Access, Position},
};
use crate::{
    base::Location,
    finding::{Cause, Direction, Finding, Violation},
    ir::Signature,
    lanes::Geometry,
    ptx::emulator::{DeviceState, Placement, Setup},
    sanitize::{
        self, Argument, Buffer, Deadline, End, Footprint, Options, Outcome, Overlap, Schedule, Strength, Touch,
    },
    standin::{
        Report, TimeLimit,
        error::{Error, Result, Status},
    },
};
use std::{collections::BTreeSet, rc::Rc, sync::Arc, time::Instant};

/// For each kernel.
const REPEATABLE_KEPT: usize = 16;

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
    pub(super) fn words(&self) -> impl Iterator<Item = u64> {
        self.arguments.iter().flat_map(|bytes| bytes.as_chunks().0).map(|&word| u64::from_le_bytes(word))
    }
}

/// What one schedule has made of the allocations that it was given.
pub(super) struct Run {
    schedule: Schedule,
    pub outcome: Outcome,
    pub buffers: Vec<Buffer>,
    device: DeviceState,
}

/// All that a launch's results depend on, beside its kernel.
#[derive(PartialEq)]
struct Inputs {
    configuration: (Geometry, bool, usize, bool),
    arguments: Vec<Vec<u8>>,
    /// Each allocation, with its version.
    memory: Vec<(u64, u64)>,
    images: Vec<bool>,
}

/// A launch that has found nothing and changed nothing. On the same inputs it would do so again.
pub(super) struct Repeatable {
    inputs: Inputs,
    touches: Vec<Touch<Location>>,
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
        let (name, outcomes, time) = (function.name.clone(), Vec::new(), Default::default());
        (self.report)(Report { name, has_run_kernel: false, outcomes, time, recorded: None });
        let overlap = Overlap { earlier, has_dependent: function.unit.has_dependents };
        let mut reached = self.pointed_to(launch);
        let (given, mut outcomes, recorded) = loop {
            let given = self.bring_up_to_date(function, &mut reached)?;
            let inputs = self.inputs(launch, &given);
            if let Some(known) = function.repeatable.borrow().iter().find(|known| known.inputs == inputs) {
                let outcome = Outcome { touches: known.touches.clone(), ..Vec::new().into() };
                break (given, vec![(self.settings.schedule, outcome)], None);
            }
            match self.run_each_schedule(launch, &given, &overlap)? {
                Ok(runs) => {
                    let recorded = self.settings.records.then(|| self.record(launch, &given, &runs));
                    let outcomes = self.keep_results(function, inputs, runs);
                    break (given, outcomes, recorded);
                }
                Err(missed) => {
                    reached.insert(missed);
                    function.follows_pointers.set(true);
                }
            }
        };
        let (_, first) = &mut outcomes[0];
        first.findings.extend(self.note_touches(launch, &given, std::mem::take(&mut first.touches), position)?);
        self.printed += &std::mem::take(&mut first.printed);
        self.fault = status_of(first);
        let footprint = first.footprint.take();
        let outcomes =
            outcomes.into_iter().map(|(schedule, outcome)| (schedule, self.explain_all(outcome, launch))).collect();
        (self.report)(Report {
            name: function.name.clone(),
            has_run_kernel: true,
            outcomes,
            time: started.elapsed(),
            recorded,
        });
        Ok(footprint)
    }

    fn pointed_to(&self, launch: &Launch) -> BTreeSet<u64> {
        let pointers = launch.words().map(|word| self.device.images.get(&word).map_or(word, |image| image.start));
        let variables = launch.function.kernel.variables().iter().map(|(_, start)| *start);
        pointers.chain(variables).filter_map(|address| Some(self.memory.around(address)?.start)).collect()
    }

    /// Gives the allocations that the kernel is to get, with what the host has written to them.
    fn bring_up_to_date(&mut self, function: &Function, reached: &mut BTreeSet<u64>) -> Result<Vec<u64>> {
        if function.follows_pointers.get() {
            reached.extend(self.memory.values().filter(|it| it.is_live()).map(|it| it.start));
        }
        self.take_host_changes(Vec::from_iter(
            reached.iter().map(|&start| (start, 0..self.memory[&start].buffer.len())),
        ))?;
        Ok(reached.iter().copied().collect())
    }

    fn inputs(&self, launch: &Launch, given: &[u64]) -> Inputs {
        Inputs {
            configuration: (launch.geometry, launch.is_explicit_cluster, launch.shared_bytes, launch.is_cooperative),
            arguments: launch.arguments.clone(),
            memory: given.iter().map(|&start| (start, self.memory[&start].version)).collect(),
            images: launch.words().map(|word| self.device.images.contains_key(&word)).collect(),
        }
    }

    /// The inner error is an allocation that a run has reached for, and was not given.
    fn run_each_schedule(
        &self,
        launch: &Launch,
        given: &[u64],
        overlap: &Overlap,
    ) -> Result<std::result::Result<Vec<Run>, u64>> {
        let (mut runs, first) = (Vec::<Run>::new(), self.settings.schedule);
        for number in first.number..first.number + self.settings.schedules {
            let run = self.run(launch, given, overlap, Schedule { number, ..first })?;
            if let Some(missed) = self.missed(&run.outcome, given) {
                return Ok(Err(missed));
            }
            runs.push(run);
            if !runs[0].outcome.depends_on_schedule || !matches!(runs[runs.len() - 1].outcome.end, End::Finished) {
                break;
            }
        }
        Ok(Ok(runs))
    }

    /// Those of the first schedule become the GPU's memory.
    fn keep_results(&mut self, function: &Function, inputs: Inputs, mut runs: Vec<Run>) -> Vec<(Schedule, Outcome)> {
        let is_quiet = |Run { outcome, device, .. }: &Run| {
            outcome.findings.is_empty()
                && outcome.printed.is_empty()
                && matches!(outcome.end, End::Finished)
                && !device.has_heap()
        };
        let mut is_repeatable = runs.iter().all(is_quiet) && !function.unit.has_dependents;
        std::mem::swap(&mut self.device, &mut runs[0].device);
        for (&(start, _), mut buffer) in inputs.memory.iter().zip(std::mem::take(&mut runs[0].buffers)) {
            buffer.compact();
            if buffer != self.memory[&start].buffer {
                (*self.memory.at(start).change(), is_repeatable) = (buffer, false);
            }
        }
        if is_repeatable {
            let known = &mut *function.repeatable.borrow_mut();
            known.truncate(REPEATABLE_KEPT - 1);
            known.push_front(Repeatable { inputs, touches: runs[0].outcome.touches.clone() });
        }
        runs.into_iter().map(|run| (run.schedule, run.outcome)).collect()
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
        Ok(Run {
            schedule,
            outcome: outcome.map_err(|finding| Error::found(Status::InvalidValue, finding))?,
            buffers,
            device,
        })
    }

    /// Gives the launch's races with other work.
    fn note_touches(
        &mut self,
        launch: &Launch,
        given: &[u64],
        touches: Vec<Touch<Location>>,
        position: &Position,
    ) -> Result<Vec<Finding>> {
        let by = self.work(&launch.function.name, &Default::default(), position);
        // The host may be watching that memory, and need not wait for the launch.
        let is_signal = |it: &Touch<Location>| it.strength.is_strong() && self.memory[&given[it.buffer]].is_on_host();
        let signals_host = launch.function.signals_host && touches.iter().any(is_signal);
        let accesses = touches.into_iter().map(|Touch { buffer, direction, strength, at, bytes }| {
            let is_atomic = matches!(strength, Strength::Atomic(_));
            (given[buffer], Access { by: by.clone(), at: Some(at), direction, is_atomic, is_staged: false, bytes })
        });
        let mut accesses = Vec::from_iter(accesses);
        if signals_host {
            let shared = Vec::from_iter(accesses.extract_if(.., |(start, _)| self.memory[start].is_on_host()));
            for (start, access) in shared.iter().filter(|(_, it)| it.direction == Direction::Write) {
                self.publish(*start, &access.bytes)?;
            }
        }
        Ok(self.note_accesses(accesses, position))
    }
}
