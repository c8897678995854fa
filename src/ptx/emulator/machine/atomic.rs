//! Updates that are made one lane at a time: `atom` and `red`.

use super::{Machine, access::RegionAccess, undefined::Taint};
use crate::{
    finding::Violation,
    lanes::{Active, Space},
    ptx::emulator::{
        code::{Atomic, Reg},
        semantics::Operator,
    },
    sanitize::{Fault, RegionId},
};

impl Machine<'_> {
    /// Whether the atomic is on the counter that the workgroup has just polled, and so probably enters the next grid barrier.
    /// Other workgroups must leave the last one first, or they would acquire this release too, and races would be missed.
    pub(super) fn reenters_grid_barrier(&mut self, atomic: &Atomic, active: &Active) -> bool {
        self.spin.passed_counter().is_some_and(|counter| {
            self.compute_addresses_unchecked(&atomic.access.address, active);
            self.addresses[active.span.start] == counter
        })
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic, active: &Active) -> Result<(), Fault> {
        self.compute_addresses(&atomic.access.address, active);
        if atomic.observed {
            self.note_polled_address(&atomic.access.address, active);
        }
        for mut part in self.by_region(&atomic.access, atomic.elements.len(), active)? {
            if part.space == Space::Local {
                return Err(self.fault(part.active.span.start, Violation::LocalAtomic));
            }
            part.access.is_swap = atomic.update.operator == Operator::CompareAndSwap;
            if !part.access.is_swap || atomic.elements.len() == 1 {
                self.update_elements(atomic, part, true)?;
                continue;
            }
            // The two halves of a `.b128` are swapped together or not at all.
            for lane in part.active.lanes() {
                let region = self.memory.region(part.access.region);
                let is_equal = atomic.elements.iter().zip([0, 8]).all(|(&(_, [expected, _]), half)| {
                    region.value(self.addresses[lane].wrapping_add(half), 8) == self.registers.values(expected)[lane]
                });
                self.update_elements(atomic, RegionAccess { active: Active::of_lane(lane), ..part }, is_equal)?;
            }
        }
        Ok(())
    }

    fn update_elements(&mut self, atomic: &Atomic, mut part: RegionAccess, may_write: bool) -> Result<(), Fault> {
        for (index, &element) in atomic.elements.iter().enumerate() {
            if index > 0 {
                self.next_element(&mut part);
            }
            self.update(atomic, &part, element, may_write)?;
        }
        Ok(())
    }

    fn update(
        &mut self,
        atomic: &Atomic,
        part: &RegionAccess,
        (target, operands): (Reg, [Reg; 2]),
        may_write: bool,
    ) -> Result<(), Fault> {
        let RegionAccess { access, active, space } = part;
        let overwrites = atomic.update.operator == Operator::Exchange;
        let found = self.undefined_before(part, overwrites);
        let in_operands = operands.map(|operand| self.registers.taints(operand, active)).concat();
        let ([b, c], mut olds) = (operands.map(|operand| self.registers.values(operand)), vec![0; active.span.end]);
        self.memory.update(access, active, &self.addresses, &mut |lane, old| {
            olds[lane] = old;
            atomic.update.apply(*space, old, b[lane], c[lane]).filter(|_| may_write)
        })?;
        for &(lane, taint) in in_operands.iter().chain(found.iter().filter(|_| !overwrites)) {
            self.taint_memory(access, lane, self.addresses[lane], taint.spread());
        }
        if atomic.observed {
            self.spin.poll(
                access,
                self.memory.warp_order.is_some(),
                !matches!(access.region, RegionId::Group(_)),
                active,
                &self.addresses,
                &olds,
            );
            self.registers.fill(target, active, |lane| olds[lane]);
            self.registers.set_taints(target, found);
        }
        Ok(())
    }

    /// The lanes that will find undefined bits.
    pub(super) fn undefined_before(&mut self, part: &RegionAccess, overwrites: bool) -> Vec<(usize, Taint)> {
        let mut found: Vec<(usize, Taint)> = Vec::new();
        if self.memory.region(part.access.region).are_defined(&part.active, &self.addresses, part.access.size) {
            return found;
        }
        for lane in part.active.lanes() {
            let offset = self.addresses[lane];
            let is_replaced = overwrites && found.iter().any(|&(earlier, _)| self.addresses[earlier] == offset);
            if !is_replaced {
                found.extend(self.taint_in_memory(&part.access, lane, offset).map(|taint| (lane, taint)));
            }
        }
        found
    }
}
