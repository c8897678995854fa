//! `cp.async`. A copy may complete at any time from its issue to its wait, so it counts as a write at
//! both ends, and its destination is undefined in between.

use super::{Machine, undefined::Taint};
use crate::{
    finding::{Usage, Violation},
    lanes::{Active, Mask},
    ptx::emulator::{
        code::{Address, Async, Reg, Transfer},
        semantics::Semantics,
    },
    sanitize::{Access, Fault, RegionId},
};

const WORD: usize = 4;

/// What one instruction is copying into one region.
struct InFlight {
    access: Access,
    lanes: Mask,
    /// By lane: the destination, and how many groups the lane had committed before.
    offsets: Vec<u64>,
    groups: Vec<u64>,
    words: Vec<Word>,
}

struct Word {
    values: Vec<u64>,
    taints: Vec<(usize, Taint)>,
}

#[derive(Default)]
pub struct Copies {
    in_flight: Vec<InFlight>,
    /// By lane.
    committed: Vec<u64>,
}

impl Copies {
    pub fn covers(&self, region: RegionId, offset: u64) -> bool {
        self.in_flight.iter().filter(|copy| copy.access.region == region).any(|copy| {
            copy.lanes.iter().any(|lane| offset.wrapping_sub(copy.offsets[lane]) < (copy.words.len() * WORD) as u64)
        })
    }
}

impl Machine<'_> {
    pub(super) fn asynchronous(&mut self, action: &Async, active: &Active) -> Result<(), Fault> {
        self.copies.committed.resize(self.addresses.len(), 0);
        match *action {
            Async::Copy { to, from, size, filled } => {
                self.fetch(from, size, filled, active)?;
                self.issue(to, size, active)?;
            }
            Async::Commit => active.lanes().for_each(|lane| self.copies.committed[lane] += 1),
            Async::Wait(spared) => {
                let mut in_flight = std::mem::take(&mut self.copies.in_flight);
                for copy in &mut in_flight {
                    let is_due = |&lane: &usize| {
                        spared.is_none_or(|spared| self.copies.committed[lane] - copy.groups[lane] > spared)
                    };
                    let due: Mask = (copy.lanes & active.mask).iter().filter(is_due).collect();
                    copy.lanes = copy.lanes - due;
                    self.complete_copy(copy, due)?;
                }
                in_flight.retain(|copy| !copy.lanes.is_empty());
                self.copies.in_flight = in_flight;
            }
        }
        Ok(())
    }

    /// Reads the first `filled` bytes of the source into the staging rows, with zeros after them.
    fn fetch(&mut self, from: Address, size: usize, filled: Reg, active: &Active) -> Result<(), Fault> {
        self.require_defined(filled, active, Usage::CopySize);
        let (rows, byte) = ([0, 1, 2, 3].map(Reg::staging), Reg::staging(4));
        for (count, lanes) in self.registers.by_value(Reg { bits: 32, ..filled }, active) {
            let (count, active) = (count as usize, Active::new(lanes));
            if count > size {
                return Err(self.fault(active.span.start, Violation::CopyTooLong(count, size)));
            }
            rows[count / WORD..size / WORD].iter().for_each(|&row| self.registers.fill(row, &active, |_| 0));
            if count == 0 {
                continue;
            }
            self.compute_addresses(&from, &active);
            for mut part in self.by_region(&Transfer::plain(from, WORD), size / WORD, &active)? {
                for &row in &rows[..count / WORD] {
                    self.load_part(&part, row, false)?;
                    self.next_element(&mut part);
                }
                part.access.size = 1;
                for place in 0..count % WORD {
                    self.load_part(&part, byte, false)?;
                    let (row, insert) = (rows[count / WORD], Semantics::insert(place as u32 * 8, 8));
                    self.registers.compute(row, &[row, byte], &insert, &part.active);
                    self.next_element(&mut part);
                }
            }
        }
        Ok(())
    }

    fn issue(&mut self, to: Address, size: usize, active: &Active) -> Result<(), Fault> {
        self.compute_addresses(&to, active);
        for part in self.by_region(&Transfer::plain(to, WORD), size / WORD, active)? {
            let word = |row| Word {
                values: self.registers.values(row).to_vec(),
                taints: self.registers.taints(row, &part.active),
            };
            let copy = InFlight {
                access: part.access,
                lanes: part.active.mask,
                offsets: self.addresses.clone(),
                groups: self.copies.committed.clone(),
                words: (0..(size / WORD) as u32).map(Reg::staging).map(word).collect(),
            };
            self.complete_copy(&copy, copy.lanes)?;
            if let RegionId::Group(region) = copy.access.region {
                for (lane, offset) in copy.lanes.iter().map(|lane| (lane, copy.offsets[lane])) {
                    self.memory.regions[region].forget(lane, offset, size);
                    self.stored_taints.clear_shared(region, offset..offset + size as u64);
                }
            }
            self.copies.in_flight.push(copy);
        }
        Ok(())
    }

    fn complete_copy(&mut self, copy: &InFlight, lanes: Mask) -> Result<(), Fault> {
        let (mut access, active, mut offsets) = (copy.access, Active::new(lanes), copy.offsets.clone());
        for word in copy.words.iter().filter(|_| !active.is_empty()) {
            self.memory.store(&access, &active, &offsets, &word.values)?;
            for &(lane, taint) in word.taints.iter().filter(|(lane, _)| lanes.contains(*lane)) {
                self.taint_memory(&access, lane, offsets[lane], taint);
            }
            offsets.iter_mut().for_each(|offset| *offset = offset.wrapping_add(WORD as u64));
            access.align = WORD;
        }
        Ok(())
    }
}
