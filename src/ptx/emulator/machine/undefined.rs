//! Undefined bits: where they came from, how they pass through memory, and when they matter.
//!
//! Compilers read padding and lanes that they later mask off, so reading undefined data is no
//! finding. It becomes one when it reaches global memory, an address or a branch.

use super::Machine;
use crate::{
    finding::{Undefined, Usage, Violation},
    lanes::{Active, Mask, Space},
    ptx::emulator::code::Reg,
    sanitize::{Access, RegionId, Site},
};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub struct Taint {
    pub bits: u64,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub enum Origin {
    Unwritten,
    Read { site: Site, region: RegionId, offset: u64, size: u8, lane: u16, in_flight: bool },
    Shuffle { site: Site, lane: u16, from: u8 },
}

impl Taint {
    pub const UNWRITTEN: Self = Self { bits: u64::MAX, origin: Origin::Unwritten };

    pub fn only(self, mask: u64) -> Option<Self> {
        (self.bits & mask != 0).then_some(Self { bits: self.bits & mask, ..self })
    }

    pub fn spread(self) -> Self {
        Self { bits: u64::MAX, ..self }
    }
}

/// For each shared or local region, the undefined bytes that stores have put there, by owner and offset.
#[derive(Default)]
pub struct StoredTaints(Vec<FxHashMap<(usize, u64), Taint>>);

impl StoredTaints {
    /// The lanes' own copies of a local region start afresh.
    pub fn clear_lanes(&mut self, region: usize, lanes: Mask) {
        if let Some(bytes) = self.0.get_mut(region).filter(|bytes| !bytes.is_empty()) {
            bytes.retain(|&(lane, _), _| !lanes.contains(lane));
        }
    }

    pub fn clear_shared(&mut self, region: usize, offsets: std::ops::Range<u64>) {
        if let Some(bytes) = self.0.get_mut(region).filter(|bytes| !bytes.is_empty()) {
            offsets.for_each(|offset| _ = bytes.remove(&(0, offset)));
        }
    }
}

impl Machine<'_> {
    #[inline]
    pub(super) fn require_defined(&mut self, reg: Reg, active: &Active, usage: Usage) {
        if !self.registers.is_defined(reg, active)
            && let Some(&(lane, taint)) = self.registers.taints(reg, active).first()
        {
            self.report_use(lane, taint, usage);
        }
    }

    #[cold]
    pub(super) fn report_use(&mut self, user: usize, taint: Taint, usage: Usage) {
        if self.memory.has_undefined_use() {
            return;
        }
        let (site, lane, origin, region) = match taint.origin {
            Origin::Unwritten => (self.site, user, Undefined::Register, None),
            Origin::Shuffle { site, lane, from } => (site, lane.into(), Undefined::Shuffle(from.into()), None),
            Origin::Read { site, region, offset, size, lane, in_flight } => {
                let element = self.memory.region(region).element(offset, size.into());
                match in_flight {
                    true => (site, lane.into(), Undefined::PendingCopy(element), None),
                    false => (site, lane.into(), Undefined::Memory(element), Some(region)),
                }
            }
        };
        let fault = self.memory.fault(lane, Violation::Undefined(origin, Some(usage)), site);
        self.memory.note_undefined_use(region, if site == self.site { fault } else { fault.related(self.site) });
    }

    /// The undefined bits of what a lane reads at an offset that lies within the region.
    pub(super) fn taint_in_memory(&mut self, access: &Access, lane: usize, offset: u64) -> Option<Taint> {
        let region = self.memory.region(access.region);
        let undefined = Some(region.undefined_bytes(lane, offset, access.size)).filter(|&bytes| bytes != 0)?;
        let owner = if region.space == Space::Local { lane } else { 0 };
        let stored = match access.region {
            RegionId::Group(index) => self.stored_taints.0.get(index),
            RegionId::Global(_) => None,
        };
        let (mut bits, mut origin) = (0, None);
        for byte in (0..8).filter(|byte| undefined >> byte & 1 == 1) {
            let earlier = stored.and_then(|bytes| bytes.get(&(owner, offset + byte)));
            bits |= earlier.map_or(0xff, |taint| taint.bits) << (byte * 8);
            origin = origin.or(earlier.map(|taint| taint.origin));
        }
        let origin = origin.unwrap_or_else(|| Origin::Read {
            site: access.site,
            region: access.region,
            offset,
            size: access.size as u8,
            lane: lane as u16,
            in_flight: self.copies.covers(access.region, offset),
        });
        Some(Taint { bits, origin })
    }

    /// A lane has just written undefined bits.
    pub(super) fn taint_memory(&mut self, access: &Access, lane: usize, offset: u64, taint: Taint) {
        let mut bytes = (0..access.size as u64)
            .filter_map(|byte| Some((offset + byte, Taint { bits: taint.bits >> (byte * 8), ..taint }.only(0xff)?)));
        let RegionId::Group(index) = access.region else {
            // No check compares a module's variables, so padding may rest there.
            if matches!(access.region, RegionId::Global(index) if index >= self.run.buffers) {
                bytes.for_each(|(offset, _)| self.memory.region(access.region).forget(lane, offset, 1));
            } else if bytes.next().is_some() {
                self.report_use(lane, taint, Usage::GlobalMemory);
            }
            return;
        };
        self.stored_taints.0.resize_with(self.stored_taints.0.len().max(index + 1), FxHashMap::default);
        let region = &mut self.memory.regions[index];
        let owner = if region.space == Space::Local { lane } else { 0 };
        for (offset, taint) in bytes {
            region.forget(lane, offset, 1);
            self.stored_taints.0[index].insert((owner, offset), taint);
        }
    }
}
