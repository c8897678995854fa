//! Copies and fills, of one row or of a box of them.

use super::{
    Class, Gpu,
    timeline::{Access, Position, first_in_both},
};
use crate::{
    base::Limit,
    device::POISON,
    finding::{Direction, Finding, Misuse},
    sanitize::extend_runs,
    standin::{
        backtrace::Caller,
        error::{Error, Result, Status, require},
        process::HOST_ADDRESSES,
    },
};
use itertools::{Itertools, iproduct};
use std::ops::Range;

/// One side of a transfer.
#[derive(Clone, Copy)]
pub struct Rows {
    pub address: u64,
    /// The bytes from one row to the next, and from one plane to the next.
    pub pitches: [u64; 2],
    /// The call has said that it is on the device.
    pub is_on_device: bool,
}

#[derive(Clone)]
pub enum Source {
    Memory(Rows),
    /// Bytes that repeat.
    Pattern(Vec<u8>),
}

#[derive(Clone)]
pub struct Transfer {
    pub from: Source,
    pub to: Rows,
    /// The bytes of a row, the rows, and the planes.
    pub extent: [u64; 3],
}

/// The rows of one side, each counted from `base`.
struct Located {
    /// That of an allocation, unless it is the program's pageable memory.
    base: u64,
    is_pageable: bool,
    runs: Vec<Range<usize>>,
}

/// The rows one after another.
struct Packed {
    bytes: Vec<u8>,
    undefined: Vec<Range<usize>>,
}

impl Packed {
    /// No kernel writes the padding of a struct. Its gaps are short, and each struct of an array has them.
    fn lacks_only_padding(&self) -> bool {
        const LARGEST_STRUCT: usize = 64;
        let gaps = &self.undefined;
        let is_spread = gaps.len() * LARGEST_STRUCT >= self.bytes.len() && gaps.first().is_some_and(|it| it.start > 0);
        gaps.is_empty() || is_spread && gaps.iter().all(|gap| gap.len() < size_of::<u64>())
    }
}

impl Gpu<'_> {
    pub(super) fn transfer(&mut self, transfer: &Transfer, caller: &Caller, position: &Position) -> Result {
        if transfer.extent.contains(&0) || self.fault.is_some() {
            return Ok(());
        }
        let to = self.locate(transfer.to, transfer.extent, Direction::Write, caller)?;
        let (from, packed) = match &transfer.from {
            Source::Memory(rows) => {
                let from = self.locate(*rows, transfer.extent, Direction::Read, caller)?;
                let packed = self.gather(&from)?;
                (Some(from), packed)
            }
            Source::Pattern(pattern) => {
                let bytes = pattern.repeat(to.runs.iter().map(Range::len).sum::<usize>() / pattern.len());
                (None, Packed { bytes, undefined: Vec::new() })
            }
        };
        let mut findings = Vec::new();
        if let Some(from) = from.as_ref().filter(|_| !packed.lacks_only_padding())
            && (to.is_pageable || self.memory[&to.base].is_on_host())
        {
            let source = &self.memory[&from.base];
            let first = from.runs.iter().find_map(|run| source.buffer.first_undefined(run.clone())).unwrap_or_default();
            let (call, count) = (caller.name.to_string(), packed.undefined.iter().map(Range::len).sum());
            findings.push(Finding::from(Misuse::CopiesUnwritten { call, first: source.element(first as u64), count }));
        }
        if let Some(from) = from.as_ref().filter(|it| it.base == to.base && !it.is_pageable && it.runs != to.runs)
            && let Some(offset) = first_in_both(&from.runs, &to.runs)
        {
            let element = self.memory[&to.base].element(offset as u64);
            findings.push(Misuse::CopyOverlaps { call: caller.name.to_string(), element }.into());
        }
        self.scatter(&to, &packed)?;
        let by = self.work(&caller.name, caller, position);
        let is_staged = caller.looks_synchronous() && from.as_ref().is_some_and(|it| it.is_pageable);
        let sides = from.map(|from| (from, Direction::Read)).into_iter().chain([(to, Direction::Write)]);
        let accesses = sides.filter(|(side, _)| !side.is_pageable).map(|(side, direction)| {
            (side.base, Access { by: by.clone(), at: None, direction, is_atomic: false, is_staged, bytes: side.runs })
        });
        findings.extend(self.note_accesses(accesses.collect(), position));
        if !findings.is_empty() {
            self.report_call(findings);
        }
        Ok(())
    }

    fn locate(
        &mut self,
        rows: Rows,
        [width, height, depth]: [u64; 3],
        direction: Direction,
        caller: &Caller,
    ) -> Result<Located> {
        let (Rows { address, pitches: [row, plane], is_on_device }, call) = (rows, caller.name.to_string());
        require(
            (height == 1 || row >= width) && (depth == 1 || plane / height >= row.max(width)),
            Status::InvalidPitch,
        )?;
        let len = width.saturating_add(row.saturating_mul(height - 1)).saturating_add(plane.saturating_mul(depth - 1));
        let (base, is_pageable) = match self.memory.around(address) {
            Some(allocation) => {
                let offset = address.wrapping_sub(allocation.start);
                if offset.saturating_add(len) > allocation.buffer.len() as u64 {
                    let first = allocation.element(offset);
                    return Err(Error::found(Status::InvalidValue, Misuse::PastTheEnd { call, direction, first, len }));
                } else if direction == Direction::Write && allocation.class == Class::Script && !allocation.is_writable
                {
                    return Err(Error::found(
                        Status::InvalidValue,
                        Misuse::WritesInput { call, first: allocation.element(offset) },
                    ));
                }
                (allocation.start, false)
            }
            None if !is_on_device && HOST_ADDRESSES.contains(&address) && Limit::Memory.allows(len as usize) => {
                (address, true)
            }
            None => {
                let misuse = Misuse::WrongPointer { call, direction, address, wants_device: is_on_device };
                return Err(Error::found(Status::InvalidValue, misuse));
            }
        };
        let (first, mut runs) = ((address - base) as usize, Vec::new());
        for (z, y) in iproduct!(0..depth, 0..height) {
            let start = first + (z * plane + y * row) as usize;
            extend_runs(&mut runs, start..start + width as usize);
        }
        if !is_pageable {
            self.take_host_changes([(base, first..first + len as usize)])?;
        }
        Ok(Located { base, is_pageable, runs })
    }

    fn gather(&mut self, from: &Located) -> Result<Packed> {
        if from.is_pageable {
            let parts = Vec::from_iter(from.runs.iter().map(|run| (from.base + run.start as u64, run.len())));
            return Ok(Packed {
                bytes: Itertools::concat(self.process.read_each(&parts)?.into_iter()),
                undefined: Vec::new(),
            });
        }
        let (buffer, mut undefined, mut done) = (&self.memory[&from.base].buffer, Vec::new(), 0);
        for run in &from.runs {
            let shifted = |it: Range<usize>| it.start - run.start + done..it.end - run.start + done;
            undefined.extend(buffer.undefined_runs(run.clone()).into_iter().map(shifted));
            done += run.len();
        }
        Ok(Packed { bytes: from.runs.iter().map(|run| buffer.bytes(run.clone(), POISON)).concat(), undefined })
    }

    /// On the device, what was undefined stays so. The host gets a value that is unlikely to pass its checks.
    fn scatter(&mut self, to: &Located, packed: &Packed) -> Result {
        let mut done = 0;
        for run in &to.runs {
            let (part, bytes) = (done..done + run.len(), &packed.bytes[done..][..run.len()]);
            done = part.end;
            if to.is_pageable {
                self.process.write(to.base + run.start as u64, bytes)?;
                continue;
            }
            let allocation = self.memory.at(to.base);
            allocation.change().overwrite(run.start, bytes);
            let undefined = if allocation.is_on_host() { &[] } else { &packed.undefined[..] };
            let within = undefined[undefined.partition_point(|it| it.end <= part.start)..].iter();
            for hole in within.take_while(|it| it.start < part.end) {
                let [start, end] =
                    [hole.start, hole.end].map(|it| it.clamp(part.start, part.end) - part.start + run.start);
                allocation.change().mark(start..end, false);
            }
        }
        if !to.is_pageable {
            self.memory.at(to.base).change().compact();
        }
        Ok(())
    }
}
