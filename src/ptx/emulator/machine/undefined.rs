//! Undefined bits: where they came from, how they pass through memory, and when they matter.
//!
//! Compilers read padding and lanes that they later mask off, so reading undefined data is no
//! finding. It becomes one when it reaches global memory, an address or a branch.

use super::Machine;
use crate::{
    finding::{Sizing, Undefined, Usage, Violation},
    lanes::{Active, Mask, Space},
    ptx::emulator::code::Reg,
    sanitize::{Access, RegionId, Site},
};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub struct Taint {
    pub bits: u64,
    pub origin: Origin,
    /// Something was computed from the undefined bits, so they cannot be the padding of a struct that is being copied.
    pub is_computed: bool,
}

#[derive(Clone, Copy)]
pub enum Origin {
    Unwritten,
    Read {
        site: Site,
        region: RegionId,
        offset: u64,
        size: u8,
        lane: u16,
    },
    Shuffle {
        site: Site,
        lane: u16,
        from: u8,
    },
    /// The value is defined, but its load races. It is followed to see whether it is used.
    Race(Site),
}

impl Taint {
    pub const UNWRITTEN: Self = Self::whole(Origin::Unwritten);

    pub const fn whole(origin: Origin) -> Self {
        Self { bits: u64::MAX, origin, is_computed: !matches!(origin, Origin::Unwritten) }
    }

    pub fn only(self, mask: u64) -> Option<Self> {
        (self.bits & mask != 0).then_some(Self { bits: self.bits & mask, ..self })
    }

    pub fn spread(self) -> Self {
        Self { bits: u64::MAX, is_computed: true, ..self }
    }
}

/// For each shared or local region, the undefined bytes that stores have put there, by owner and offset.
#[derive(Default)]
pub struct StoredTaints(FxHashMap<RegionId, FxHashMap<(usize, u64), Taint>>);

impl StoredTaints {
    /// The lanes' own copies of a local region start afresh.
    pub fn clear_lanes(&mut self, region: RegionId, lanes: Mask) {
        if let Some(bytes) = self.0.get_mut(&region).filter(|bytes| !bytes.is_empty()) {
            bytes.retain(|&(lane, _), _| !lanes.contains(lane));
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
        let (origin, lane) = match taint.origin {
            Origin::Race(site) => return self.memory.note_used_read(site),
            Origin::Unwritten => (None, user),
            Origin::Shuffle { site, lane, .. } | Origin::Read { site, lane, .. } => (Some(site), lane.into()),
        };
        if self.memory.has_undefined_use(origin) {
            return;
        }
        let (undefined, region) = match taint.origin {
            Origin::Shuffle { from, .. } => (Undefined::Shuffle(from.into()), None),
            Origin::Read { region, offset, size, .. } => {
                (Undefined::Memory(self.memory.region(region).element(offset, size.into())), Some(region))
            }
            _ => (Undefined::Register, None),
        };
        let fault = self.memory.fault(lane, Violation::Undefined(undefined, Some(usage)), origin.unwrap_or(self.site));
        let used_at = Some(self.site).filter(|&site| site != fault.site);
        self.memory.note_undefined_use(origin, region, fault.related(used_at));
    }

    /// The undefined bits of what a lane reads at an offset that lies within the region.
    pub(super) fn taint_in_memory(&mut self, access: &Access, lane: usize, offset: u64) -> Option<Taint> {
        let region = self.memory.region(access.region);
        let undefined = Some(region.undefined_bytes(lane, offset, access.size)).filter(|&bytes| bytes != 0)?;
        let owner = if region.space == Space::Local { lane } else { 0 };
        let stored = self.stored_taints.0.get(&access.region);
        let (mut bits, mut origin, mut is_computed) = (0, None, false);
        for byte in (0..8).filter(|byte| undefined >> byte & 1 == 1) {
            let earlier = stored.and_then(|bytes| bytes.get(&(owner, offset + byte)));
            bits |= earlier.map_or(0xff, |taint| taint.bits) << (byte * 8);
            origin = origin.or(earlier.map(|taint| taint.origin));
            is_computed |= earlier.is_some_and(|taint| taint.is_computed);
        }
        let origin = origin.unwrap_or(Origin::Read {
            site: access.site,
            region: access.region,
            offset,
            size: access.shown_size() as u8,
            lane: lane as u16,
        });
        Some(Taint { bits, origin, is_computed })
    }

    /// A lane has just written undefined bits.
    pub(super) fn taint_memory(&mut self, access: &Access, lane: usize, offset: u64, taint: Taint) {
        let mut bytes = (0..access.size as u64).filter_map(|byte| {
            Some((offset.wrapping_add(byte), Taint { bits: taint.bits >> (byte * 8), ..taint }.only(0xff)?))
        });
        if let RegionId::Global(index) = access.region {
            // No check compares a module's variables or the heap, so padding may rest there.
            let sizing = self.memory.region(access.region).sizing;
            let is_variable = index >= self.run.buffers || sizing == Sizing::Declared;
            // A program's allocation may hold structs. Their padding follows a member, so it starts no word of 8 bytes.
            let is_padding = sizing == Sizing::Allocated && !taint.is_computed && bytes.clone().all(|it| it.0 % 8 != 0);
            if is_padding || is_variable && !matches!(taint.origin, Origin::Race(_)) {
                bytes.for_each(|(offset, _)| self.memory.region(access.region).forget(lane, offset, 1));
            } else if bytes.next().is_some() {
                self.report_use(lane, taint, Usage::GlobalMemory);
            }
            return;
        }
        let (region, stored) =
            (self.memory.region(access.region), self.stored_taints.0.entry(access.region).or_default());
        let owner = if region.space == Space::Local { lane } else { 0 };
        for (offset, taint) in bytes {
            region.forget(lane, offset, 1);
            stored.insert((owner, offset), taint);
        }
    }
}
