//! Runs a grid's workgroups in turns over checked memory, for either engine.

use super::{
    Buffer, Deadline, Fault, Group, Memory, Region, Site,
    spread::{MIN_WORK_FOR_A_CORE, Spread},
};
use crate::{
    base::Cores,
    finding::{Cause, Kind},
    ir::Signature,
    lanes::Geometry,
};
use std::time::Instant;

#[derive(Clone, Debug)]
pub enum Arg {
    /// An index into the run's buffers.
    Buffer(usize),
    /// The bytes of a value.
    Value(Vec<u8>),
}

/// One parameter as a compiled kernel takes it: a number, a pointer, or a struct that may hold pointers.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Argument {
    /// With zeros in the place of each pointer.
    pub bytes: Vec<u8>,
    /// Each pointer's offset among the bytes, and the index of its buffer.
    pub pointers: Vec<(usize, usize)>,
}

impl Argument {
    /// The bytes, with the addresses that an engine has given the buffers.
    pub fn with_addresses<E>(&self, address: impl Fn(usize) -> Result<u64, E>) -> Result<Vec<u8>, E> {
        let mut bytes = self.bytes.clone();
        for &(offset, buffer) in &self.pointers {
            bytes[offset..offset + 8].copy_from_slice(&address(buffer)?.to_le_bytes());
        }
        Ok(bytes)
    }
}

/// A row of the table of allocations. The table outlives a launch, and a buffer's address follows from its row alone,
/// so a kernel can reach a buffer through a pointer that an earlier one stored.
#[derive(Clone, Debug)]
pub struct Allocation {
    pub name: String,
    /// The size of an element.
    pub element: usize,
    pub is_writable: bool,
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Any,
    Forwards,
    Backwards,
}

pub struct Launch<'a> {
    pub signature: &'a Signature,
    pub grid: [u32; 3],
    /// One for each parameter of the signature.
    pub args: &'a [Arg],
    /// One for each buffer.
    pub allocations: &'a [Allocation],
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
    /// `variables` are further regions of the engine's own, numbered after them; what they hold at
    /// the end is given back. `has_partial_sync` says that the kernel synchronizes by more than full barriers.
    pub fn run<W: Workgroup>(
        &self,
        buffers: &mut [Buffer],
        variables: Vec<Region>,
        has_partial_sync: bool,
        printed: &mut String,
        spawn: impl Fn() -> W + Sync,
    ) -> Result<Vec<Buffer>, Vec<Fault>> {
        let regions = buffers.iter_mut().enumerate().map(|(index, buffer)| self.region(index, std::mem::take(buffer)));
        let start: Vec<Region> = regions.chain(variables).collect();
        let attempt = |order: Order| {
            let mut memory = Memory::new(self.geometry(), start.iter().map(Region::copy).collect(), has_partial_sync);
            let outcome = self.take_turns(&mut memory, &start, &spawn, order);
            (memory, outcome)
        };
        let (mut memory, mut outcome) = attempt(Order::Any);
        if matches!(outcome, Ok(false)) {
            drop(memory);
            (memory, outcome) = attempt(Order::Forwards);
        }
        *printed += memory.printed.as_str();
        faults(&mut memory, outcome)?;
        let order_mattered = memory.clock.order_mattered;
        let mut results = memory.globals.into_iter().map(|region| region.buffer);
        for (buffer, result) in buffers.iter_mut().zip(&mut results) {
            *buffer = result;
        }
        let kept = results.collect();
        // A race that the first order happened to hide shows in the opposite one.
        if order_mattered {
            let (mut memory, outcome) = attempt(Order::Backwards);
            faults(&mut memory, outcome)?;
        }
        Ok(kept)
    }

    /// Makes `workgroup` the one that comes at `place` among those that run.
    pub(super) fn start(&self, workgroup: &mut impl Workgroup, memory: &mut Memory, place: usize, deadline: Deadline) {
        memory.start(workgroup.group(), self.sample.map_or(place as u32, |sample| sample[place]), deadline);
        workgroup.restart();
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
            None => {
                let Allocation { name, element, is_writable } = &self.allocations[index];
                Region::global(name, *element, buffer, *is_writable)
            }
        }
    }

    /// False if the grid was spread over cores in vain.
    fn take_turns<W: Workgroup>(
        &self,
        memory: &mut Memory,
        start: &[Region],
        spawn: &(impl Fn() -> W + Sync),
        order: Order,
    ) -> Result<bool, Fault> {
        let count = self.sample.map_or(self.geometry().groups() as usize, <[u32]>::len);
        let (mut spare, mut waiting) = (None, Vec::new());
        let (mut began, mut next_estimate) = (Instant::now(), 2);
        for done in 0..count {
            // The first workgroup pays for warming up, so it says little of the others.
            if done == 1 {
                began = Instant::now();
            }
            if done == next_estimate && order == Order::Any && waiting.is_empty() && !memory.depends_on_order() {
                next_estimate += done.min(1024);
                let (elapsed, group_time) = (began.elapsed(), began.elapsed() / (done - 1) as u32);
                let worth = (group_time.as_nanos() * (count - done) as u128 / MIN_WORK_FOR_A_CORE.as_nanos())
                    .min((count - done) as u128);
                let cores =
                    Cores::idle(if elapsed > MIN_WORK_FOR_A_CORE / 2 { (worth as usize).saturating_sub(1) } else { 0 });
                if cores.count() > 0 {
                    return Ok(
                        Spread { launch: self, start, places: done..count, group_time }.run(memory, &cores, spawn)
                    );
                }
            }
            let mut workgroup = spare.take().unwrap_or_else(spawn);
            self.start(
                &mut workgroup,
                memory,
                if order == Order::Backwards { count - 1 - done } else { done },
                self.deadline,
            );
            match memory.turn(&mut workgroup)? {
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
                    return Err(Fault::new(Cause::GridBarrier { arrived, all: count }, site));
                }
                memory.clock.pass_grid_barrier();
                waiting.iter_mut().for_each(|(_, pause)| *pause = Pause::Spinning);
            }
            for (workgroup, pause) in waiting.iter_mut().filter(|(_, pause)| *pause == Pause::Spinning) {
                *pause = memory.turn(workgroup)?;
            }
            waiting.retain(|(_, pause)| *pause != Pause::Finished);
            // A chain of waits then unwinds within two rounds, whichever way it points.
            waiting.reverse();
        }
        Ok(true)
    }
}

/// What a run has to report, likeliest cause first.
fn faults(memory: &mut Memory, outcome: Result<bool, Fault>) -> Result<(), Vec<Fault>> {
    let explained = |region: &Option<_>| region.is_some() && *region == memory.raced_in;
    let undefined = memory.undefined_use.take().filter(|(region, _)| !explained(region));
    let mut faults: Vec<Fault> = undefined.map(|(_, fault)| fault).into_iter().chain(outcome.err()).collect();
    faults.sort_by_key(|fault| !matches!(fault.cause.kind(), Kind::Race | Kind::BarrierDivergence));
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}
