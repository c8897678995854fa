//! Loads and stores: from each lane's address to a region of checked memory.

use super::{
    Machine,
    undefined::{Origin, Taint},
};
use crate::{
    finding::{Direction, Usage, Violation},
    lanes::{Active, Mask, Space, add_to_each, map1},
    ptx::emulator::{
        address::{Target, Zone, space_of},
        code::{Address, Reg, Transfer},
        numeric::Int,
    },
    sanitize::{Access, AsyncOp, Fault, Loaded, RegionId, Site, Strength},
};

/// The lanes of an access that fall in one region. Their offsets are in `Machine::addresses`.
pub struct RegionAccess {
    pub access: Access,
    pub space: Space,
    pub active: Active,
}

/// Where one address lies.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: u64,
    pub region: RegionId,
    pub offset: u64,
    pub space: Space,
}

/// Which threads can read what a store wrote.
#[derive(PartialEq, Eq)]
pub enum Visibility {
    Own,
    Others,
}

impl Transfer {
    /// For `elements` values in a row.
    #[inline]
    fn access(&self, (space, region): (Space, RegionId), elements: usize, site: Site, by: Option<AsyncOp>) -> Access {
        let Self { size, acquire, release, purpose, .. } = *self;
        let strength = if space == Space::Local { Strength::Plain } else { self.strength };
        Access { align: size * elements, strength, acquire, release, purpose, by, ..Access::plain(region, size, site) }
    }
}

impl Machine<'_> {
    /// Puts each lane's address in `self.addresses`.
    pub(super) fn compute_addresses(&mut self, address: &Address, active: &Active) {
        self.require_defined(address.base, active, Usage::Address);
        self.compute_addresses_unchecked(address, active);
    }

    pub(super) fn compute_addresses_unchecked(&mut self, address: &Address, active: &Active) {
        let (span, mask, offset) = (active.span.clone(), address.base.mask(), address.offset as u64);
        // Shared and local addresses have 32 bits. A sign keeps those just below zero near the first variable.
        let width = Int::new(if matches!(address.space, Some(Space::Shared | Space::Local)) { 32 } else { 64 }, true);
        let sum = move |base: u64| width.extend((base & mask).wrapping_add(offset));
        map1(&mut self.addresses[span.clone()], &self.registers.values(address.base)[span], &sum);
    }

    /// Turns `self.addresses` into offsets, for an access of `elements` values in a row.
    pub(super) fn by_region(
        &mut self,
        transfer: &Transfer,
        elements: usize,
        active: &Active,
    ) -> Result<Vec<RegionAccess>, Fault> {
        let (site, by) = (self.site, self.agent);
        let part = |near: Zone, region, active| {
            let access = transfer.access((near.space(), region), elements, site, by);
            RegionAccess { access, space: near.space(), active }
        };
        if active.dense && !active.is_empty() {
            let (near, region) =
                self.resolve(&transfer.address, self.addresses[active.span.start], active.span.start)?;
            let addresses = &mut self.addresses[active.span.clone()];
            if near.contains_all(addresses) {
                add_to_each(addresses, near.offset(0));
                return Ok(vec![part(near, region, active.clone())]);
            }
        }
        let (mut parts, mut left) = (Vec::new(), active.mask);
        while let Some(first) = left.lowest() {
            let ((near, region), mut here) =
                (self.resolve(&transfer.address, self.addresses[first], first)?, Mask::NONE);
            for lane in left.iter() {
                if near.contains(self.addresses[lane]) {
                    self.addresses[lane] = near.offset(self.addresses[lane]);
                    here.insert(lane);
                }
            }
            left = left - here;
            parts.push(part(near, region, Active::new(here)));
        }
        Ok(parts)
    }

    /// Gives `whole` the offsets from the region of the first lane, which the others may well not lie in. If that
    /// declines, `self.addresses` are as they were.
    #[inline]
    fn as_whole(
        &mut self,
        (transfer, elements): (&Transfer, usize),
        active: &Active,
        whole: impl FnOnce(&mut Self, &Access) -> Option<()>,
    ) -> Option<()> {
        let (near, region) =
            self.resolve(&transfer.address, self.addresses[active.span.start], active.span.start).ok()?;
        let access = transfer.access((near.space(), region), elements, self.site, self.agent);
        if access.strength.is_strong() || near.space() == Space::Local {
            return None;
        }
        add_to_each(&mut self.addresses[active.span.clone()], near.offset(0));
        whole(self, &access).or_else(|| {
            add_to_each(&mut self.addresses[active.span.clone()], near.offset(0).wrapping_neg());
            None
        })
    }

    /// The region that a lane means by the address `at`.
    #[inline]
    fn resolve(&self, address: &Address, at: u64, lane: usize) -> Result<(Zone, RegionId), Fault> {
        let invalid = || self.fault(lane, Violation::InvalidAddress(at, address.space));
        let zone = Zone::of(at, address.space, &self.run.shared, self.run.placements).ok_or_else(invalid)?;
        let buffers = self.run.buffers;
        let global = |index: usize, end: usize| (index < end).then_some(RegionId::Global(index));
        let region = match zone.target {
            Target::Buffer(index) => global(index, buffers),
            Target::Own(index) => global(buffers + index, self.run.first_heap_block()),
            Target::HeapBlock(block) => global(self.run.first_heap_block() + block, self.memory.global_regions().len()),
            Target::Local(index) => {
                self.memory.regions.get(index).filter(|it| it.space == Space::Local).map(|_| RegionId::Group(index))
            }
            Target::Shared { rank, index } if rank == self.rank => Some(self.memory.shared_region(rank, index)),
            Target::Shared { rank, index } => match self.run.geometry.cluster_size() {
                size if rank >= size as usize => return Err(self.fault(lane, Violation::NoSuchRank(rank as u32, size))),
                _ if address.space.is_some() && !address.is_cluster_wide => {
                    return Err(self.fault(lane, Violation::RemoteAddress));
                }
                _ => Some(self.memory.shared_region(rank, index)),
            },
        };
        Ok((zone, region.ok_or_else(invalid)?))
    }

    /// One lane's address, which must be a multiple of `align`.
    pub(super) fn place(
        &mut self,
        address: &Address,
        lane: usize,
        align: usize,
        direction: Direction,
    ) -> Result<Place, Fault> {
        self.compute_addresses(address, &Active::of_lane(lane));
        self.place_at(address, self.addresses[lane], lane, align, direction)
    }

    /// The same for another address of its kind.
    pub(super) fn place_at(
        &mut self,
        like: &Address,
        address: u64,
        lane: usize,
        align: usize,
        direction: Direction,
    ) -> Result<Place, Fault> {
        let (zone, region) = self.resolve(like, address, lane)?;
        let offset = zone.offset(address);
        if let Target::Shared { index, .. } = zone.target
            && offset.is_multiple_of(align as u64)
            && !self.run.shared.is_aligned(index, offset, align)
        {
            let name = self.run.program.shared[index].label.clone();
            return Err(self.fault(lane, Violation::MisalignedVariable(name, align)));
        } else if !address.is_multiple_of(align as u64) {
            let element = self.memory.region(region).element(offset, align.min(16));
            return Err(self.fault(lane, Violation::Misaligned { direction, element, align }));
        }
        Ok(Place { address, region, offset, space: zone.space() })
    }

    /// Moves on to the next element of a vector.
    pub(super) fn next_element(&mut self, part: &mut RegionAccess) {
        let size = part.access.size as u64;
        part.access.align = part.access.size;
        match part.active.dense {
            true => add_to_each(&mut self.addresses[part.active.span.clone()], size),
            false => {
                part.active.lanes().for_each(|lane| self.addresses[lane] = self.addresses[lane].wrapping_add(size))
            }
        }
    }

    pub(super) fn load(&mut self, transfer: &Transfer, targets: &[Reg], active: &Active) -> Result<(), Fault> {
        self.compute_addresses(&transfer.address, active);
        if transfer.strength.is_strong() {
            self.note_polled_address(&transfer.address, active);
        }
        self.load_at_addresses(transfer, targets, active)
    }

    /// The lanes poll the addresses that they have just computed.
    pub(super) fn note_polled_address(&mut self, address: &Address, active: &Active) {
        let first = self.addresses[active.span.start];
        if address.space.unwrap_or_else(|| space_of(first)) == Space::Global {
            self.spin.note_polled_address(first);
        }
    }

    pub(super) fn load_at_addresses(
        &mut self,
        transfer: &Transfer,
        targets: &[Reg],
        active: &Active,
    ) -> Result<(), Fault> {
        if self.load_whole(transfer, targets, active).is_some() {
            return Ok(());
        }
        for part in &mut self.by_region(transfer, targets.len(), active)? {
            for (index, &target) in targets.iter().enumerate() {
                if index > 0 {
                    self.next_element(part);
                }
                self.load_part(part, target, transfer.signed)?;
            }
        }
        Ok(())
    }

    /// `None` if the elements must be loaded one by one.
    pub(super) fn load_whole(&mut self, transfer: &Transfer, targets: &[Reg], active: &Active) -> Option<()> {
        self.as_whole((transfer, targets.len()), active, |machine, access| {
            let whole = machine.memory.load_whole(access, active, &machine.addresses)?;
            if !transfer.signed {
                if let Some(rows) = machine.registers.overwrite_all::<4>(targets, active) {
                    whole.read_all(rows);
                    return Some(());
                } else if let Some(rows) = machine.registers.overwrite_all::<2>(targets, active) {
                    whole.read_all(rows);
                    return Some(());
                }
            }
            for (element, &target) in targets.iter().enumerate() {
                machine.registers.overwrite(target, active, |values| {
                    whole.read(element, values);
                    if transfer.signed {
                        let int = Int::new(access.size as u32 * 8, true);
                        values[active.span.clone()].iter_mut().for_each(|value| *value = int.extend(*value));
                    }
                });
            }
            Some(())
        })
    }

    pub(super) fn load_part(&mut self, part: &RegionAccess, target: Reg, signed: bool) -> Result<(), Fault> {
        let RegionAccess { access, active, .. } = part;
        let int = Int::new(access.size as u32 * 8, signed);
        let loaded = self.registers.produce(target, active, |values| {
            let loaded = self.memory.load_element(access, active, &self.addresses, values);
            if signed {
                values[active.span.clone()].iter_mut().for_each(|value| *value = int.extend(*value));
            }
            loaded
        })?;
        if loaded == Loaded::PartlyUndefined {
            for lane in active.lanes() {
                let taint = self.taint_in_memory(access, lane, self.addresses[lane]);
                let extended = taint.map(|taint| (lane, Taint { bits: int.extend(taint.bits), ..taint }));
                self.registers.set_taints(target, extended);
            }
        }
        if let Some(lanes) = self.memory.racing_lanes(access, active, &self.addresses) {
            let taint = Taint::whole(Origin::Race(access.site));
            self.registers.set_taints(target, lanes.iter().map(|lane| (lane, taint)));
        }
        if access.strength.is_strong() {
            self.spin.poll(
                access,
                self.memory.warp_order.is_some(),
                !matches!(access.region, RegionId::Group(_)),
                active,
                &self.addresses,
                self.registers.values(target),
            );
        }
        Ok(())
    }

    pub(super) fn store(&mut self, transfer: &Transfer, values: &[Reg], active: &Active) -> Result<Visibility, Fault> {
        self.compute_addresses(&transfer.address, active);
        self.store_at_addresses(transfer, values, active)
    }

    pub(super) fn store_at_addresses(
        &mut self,
        transfer: &Transfer,
        values: &[Reg],
        active: &Active,
    ) -> Result<Visibility, Fault> {
        let whole = |machine: &mut Self, access: &Access| {
            let mut whole = machine.memory.store_whole(access, active, &machine.addresses)?;
            values.iter().enumerate().for_each(|(element, &it)| whole.write(element, machine.registers.values(it)));
            Some(())
        };
        let is_defined = values.iter().all(|&value| self.registers.is_defined(value, active));
        if is_defined && self.as_whole((transfer, values.len()), active, whole).is_some() {
            return Ok(Visibility::Others);
        }
        let mut visible = Visibility::Own;
        for part in &mut self.by_region(transfer, values.len(), active)? {
            if part.space != Space::Local {
                visible = Visibility::Others;
            }
            for (index, &value) in values.iter().enumerate() {
                if index > 0 {
                    self.next_element(part);
                }
                self.memory.store_element(&part.access, &part.active, &self.addresses, self.registers.values(value))?;
                for (lane, taint) in self.registers.taints(value, &part.active) {
                    self.taint_memory(&part.access, lane, self.addresses[lane], taint);
                }
            }
        }
        Ok(visible)
    }
}
