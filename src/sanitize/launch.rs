//! Runs a grid's workgroups in turns over checked memory, for either engine.

use super::{Buffer, Fault, Group, Kind, Memory, Region, Site};
use crate::{ir::Signature, lanes::Geometry};
use std::time::{Duration, Instant};

/// When a test's time is up.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    started: Instant,
    pub limit: Duration,
}

impl Deadline {
    pub const FIX: &str = "look for a loop that never ends, or allow more time with `--timeout SECONDS`";

    pub fn after(limit: Duration) -> Self {
        Self { started: Instant::now(), limit }
    }

    pub fn left(&self) -> Duration {
        self.limit.saturating_sub(self.started.elapsed())
    }

    pub fn has_passed(&self) -> bool {
        self.left().is_zero()
    }

    /// Gives back time that was spent waiting for other tests.
    pub fn extend(&mut self, by: Duration) {
        self.started += by;
    }

    pub fn check(&self, site: Site) -> Result<(), Fault> {
        if !self.has_passed() {
            return Ok(());
        }
        Err(Fault::new(
            Kind::Timeout,
            site,
            format!("the kernel was still running here when the test's {:?} ran out", self.limit),
            Self::FIX,
        ))
    }
}

#[derive(Clone, Debug)]
pub enum Arg {
    /// An index into the run's buffers.
    Buffer(usize),
    /// The bytes of a value.
    Value(Vec<u8>),
}

/// Why a workgroup's turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    Finished,
    /// It waits for another workgroup to change something.
    Spinning,
    AtGridBarrier(Site),
}

/// An engine's state for one workgroup, which is used again for later ones.
pub trait Workgroup {
    fn group(&mut self) -> &mut Group;

    /// Goes back to the start of the kernel, as the workgroup that [`Self::group`] now names.
    fn restart(&mut self);

    fn resume(&mut self, memory: &mut Memory) -> Result<Pause, Fault>;
}

pub struct Launch<'a> {
    pub signature: &'a Signature,
    pub grid: [u32; 3],
    pub args: &'a [Arg],
    /// Run only these workgroups.
    pub sample: Option<&'a [u32]>,
    pub deadline: Deadline,
}

impl Launch<'_> {
    pub fn geometry(&self) -> Geometry {
        Geometry { grid: self.grid, workgroup: self.signature.workgroup }
    }

    /// Runs the grid over `buffers`, which become the global regions of the same indices.
    ///
    /// `variables` are further regions of the engine's own, numbered after them. `fine` says that
    /// the kernel synchronizes by more than full barriers.
    pub fn run<W: Workgroup>(
        &self,
        buffers: &mut [Buffer],
        variables: impl Fn() -> Vec<Region>,
        fine: bool,
        spawn: impl Fn() -> W,
    ) -> Result<(), Vec<Fault>> {
        self.run_keeping_variables(buffers, variables, fine, spawn).map(drop)
    }

    /// Also gives what the `variables` hold at the end.
    pub fn run_keeping_variables<W: Workgroup>(
        &self,
        buffers: &mut [Buffer],
        variables: impl Fn() -> Vec<Region>,
        fine: bool,
        spawn: impl Fn() -> W,
    ) -> Result<Vec<Buffer>, Vec<Fault>> {
        let attempt = |buffers: Vec<Buffer>, backwards: bool| {
            let regions =
                buffers.into_iter().enumerate().map(|(index, buffer)| self.region(index, buffer)).chain(variables());
            let mut memory = Memory::new(self.geometry(), regions.collect(), fine);
            let outcome = self.take_turns(&mut memory, &spawn, backwards);
            faults(&mut memory, outcome).map(|()| memory)
        };
        let before = buffers.to_vec();
        let memory = attempt(buffers.iter_mut().map(std::mem::take).collect(), false)?;
        let order_mattered = memory.clock.order_mattered;
        let mut results = memory.globals.into_iter().map(|region| region.buffer);
        for (buffer, result) in buffers.iter_mut().zip(&mut results) {
            *buffer = result;
        }
        let kept = results.collect();
        // A race that the first order happened to hide shows in the opposite one.
        if order_mattered {
            attempt(before, true)?;
        }
        Ok(kept)
    }

    fn region(&self, index: usize, buffer: Buffer) -> Region {
        let bound = self
            .signature
            .params
            .iter()
            .zip(self.args)
            .filter(|(_, arg)| matches!(arg, Arg::Buffer(bound) if *bound == index));
        match bound.map(|(param, _)| param).max_by_key(|param| param.role.is_writable()) {
            Some(param) => Region::global(&param.name, param.ty.size(), buffer, param.role.is_writable()),
            None => Region::global("a buffer of another step", 0, buffer, false),
        }
    }

    fn take_turns<W: Workgroup>(
        &self,
        memory: &mut Memory,
        spawn: impl Fn() -> W,
        backwards: bool,
    ) -> Result<(), Fault> {
        let turn = |workgroup: &mut W, memory: &mut Memory| {
            memory.begin_turn(workgroup.group());
            workgroup.resume(memory)
        };
        let count = self.sample.map_or(self.geometry().groups() as usize, <[u32]>::len);
        let (mut spare, mut waiting) = (None, Vec::new());
        for place in 0..count {
            let place = if backwards { count - 1 - place } else { place };
            let mut workgroup = spare.take().unwrap_or_else(&spawn);
            memory.start(workgroup.group(), self.sample.map_or(place as u32, |sample| sample[place]));
            workgroup.restart();
            match turn(&mut workgroup, memory)? {
                Pause::Finished => spare = Some(workgroup),
                pause => waiting.push((workgroup, pause)),
            }
        }
        while let Some(&(_, first)) = waiting.first() {
            if let Pause::AtGridBarrier(site) = first
                && waiting.iter().all(|(_, pause)| *pause != Pause::Spinning)
            {
                let arrived = waiting.iter().filter(|(_, pause)| *pause == first).count();
                if arrived < count {
                    let message = format!("only {arrived} of the {count} workgroups reach this grid barrier");
                    return Err(Fault::new(
                        Kind::BarrierDivergence,
                        site,
                        message,
                        "move the barrier out of the condition, so that every thread meets it",
                    ));
                }
                memory.clock.pass_grid_barrier();
                waiting.iter_mut().for_each(|(_, pause)| *pause = Pause::Spinning);
            }
            for (workgroup, pause) in waiting.iter_mut().filter(|(_, pause)| *pause == Pause::Spinning) {
                *pause = turn(workgroup, memory)?;
            }
            waiting.retain(|(_, pause)| *pause != Pause::Finished);
            // A chain of waits then unwinds within two rounds, whichever way it points.
            waiting.reverse();
        }
        Ok(())
    }
}

/// What a run has to report, likeliest cause first.
fn faults(memory: &mut Memory, outcome: Result<(), Fault>) -> Result<(), Vec<Fault>> {
    let explained = |region: &Option<_>| region.is_some() && *region == memory.raced_in;
    let undefined = memory.undefined_use.take().filter(|(region, _)| !explained(region));
    let mut faults: Vec<Fault> = undefined.map(|(_, fault)| fault).into_iter().chain(outcome.err()).collect();
    faults.sort_by_key(|fault| !matches!(fault.kind, Kind::Race | Kind::BarrierDivergence));
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}
