//! Updates that are made one lane at a time: `atom`, `red` and `mbarrier`.

use super::{Machine, access::RegionAccess, undefined::Taint};
use crate::{
    finding::{Usage, Violation},
    lanes::{Active, Mask, Space},
    ptx::emulator::{
        code::{Atomic, Mbarrier, MbarrierAction, Reg, Transfer, low_bits},
        semantics::Operator,
    },
    sanitize::{Fault, Scope, Strength},
};

const PHASE: u64 = 1 << 63;
const COUNT_BITS: u32 = Mbarrier::COUNT_BITS;

/// An mbarrier after `count` arrivals, unless that is more than are pending. Above the pending
/// count lies the count that each phase starts with.
fn after_arrival(state: u64, count: u64, drop: bool) -> Option<u64> {
    let expected = (state >> COUNT_BITS & low_bits(COUNT_BITS)).checked_sub(if drop { count } else { 0 })?;
    Some(match Mbarrier::pending_in(state).checked_sub(count)? {
        0 if count > 0 => !state & PHASE | expected << COUNT_BITS | expected,
        pending => state & PHASE | expected << COUNT_BITS | pending,
    })
}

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
            part.access.reaches_condition = atomic.reaches_condition;
            for (index, &(target, operands)) in atomic.elements.iter().enumerate() {
                if index > 0 {
                    self.next_element(&mut part);
                }
                self.update(atomic, &part, target, operands)?;
            }
        }
        Ok(())
    }

    fn update(&mut self, atomic: &Atomic, part: &RegionAccess, target: Reg, operands: [Reg; 2]) -> Result<(), Fault> {
        let RegionAccess { access, active, space } = part;
        let overwrites = atomic.update.operator == Operator::Exchange;
        let found = self.undefined_before(part, overwrites);
        let in_operands = operands.map(|operand| self.registers.taints(operand, active)).concat();
        let ([b, c], mut olds) = (operands.map(|operand| self.registers.values(operand)), vec![0; active.span.end]);
        self.memory.update(access, active, &self.addresses, &mut |lane, old| {
            olds[lane] = old;
            atomic.update.apply(*space, old, b[lane], c[lane])
        })?;
        for &(lane, taint) in in_operands.iter().chain(found.iter().filter(|_| !overwrites)) {
            self.taint_memory(access, lane, self.addresses[lane], taint.spread());
        }
        if atomic.observed {
            self.spin.poll(self.site, *space == Space::Global, active, &self.addresses, &olds);
            self.registers.fill(target, active, |lane| olds[lane]);
            self.registers.set_taints(target, found);
        }
        Ok(())
    }

    /// The lanes that will find undefined bits. Those that are out of bounds are left to the update.
    fn undefined_before(&mut self, part: &RegionAccess, overwrites: bool) -> Vec<(usize, Taint)> {
        let (size, len) = (part.access.size as u64, self.memory.region(part.access.region).len as u64);
        let mut found: Vec<(usize, Taint)> = Vec::new();
        for lane in part.active.lanes() {
            let offset = self.addresses[lane];
            let is_replaced = overwrites && found.iter().any(|&(earlier, _)| self.addresses[earlier] == offset);
            if offset.is_multiple_of(size) && offset < len && offset + size <= len && !is_replaced {
                found.extend(self.taint_in_memory(&part.access, lane, offset).map(|taint| (lane, taint)));
            }
        }
        found
    }

    pub(super) fn mbarrier(&mut self, mbarrier: &Mbarrier, active: &Active) -> Result<(), Fault> {
        self.require_defined(mbarrier.operand, active, Usage::Mbarrier);
        self.compute_addresses(&mbarrier.address, active);
        let operands = self.registers.values(mbarrier.operand).to_vec();
        let plain = Transfer::plain(mbarrier.address, 8);
        let strong = Transfer { strength: Strength::Atomic(Scope::Workgroup), release: !mbarrier.relaxed, ..plain };
        let sets_up = matches!(mbarrier.action, MbarrierAction::Init | MbarrierAction::Invalidate);
        // libcu++ lets one lane end a barrier's life with only a vote between that and the others' last use.
        let transfer = if mbarrier.action == MbarrierAction::Init { &plain } else { &strong };
        for part in self.by_region(transfer, 1, active)? {
            if part.space != Space::Shared {
                return Err(self.fault(part.active.span.start, Violation::MbarrierNotShared));
            }
            if !sets_up && let Some(&(lane, taint)) = self.undefined_before(&part, false).first() {
                self.report_use(lane, taint, Usage::Mbarrier);
                return Err(self.fault(lane, Violation::MbarrierNotInitialized));
            }
            match mbarrier.action {
                MbarrierAction::Arrive { drop } => self.arrive_on(&part, &operands, drop, mbarrier.target)?,
                MbarrierAction::Test { .. } => self.test_phase(part, &operands, mbarrier)?,
                action => {
                    let states: Vec<u64> =
                        operands.iter().map(|&count| Mbarrier::pending_in(count) * (1 << COUNT_BITS | 1)).collect();
                    self.memory.store(&part.access, &part.active, &self.addresses, &states)?;
                    for lane in part.active.lanes().filter(|_| action == MbarrierAction::Invalidate) {
                        self.memory.region(part.access.region).forget(lane, self.addresses[lane], 8);
                    }
                }
            }
        }
        Ok(())
    }

    fn arrive_on(&mut self, part: &RegionAccess, counts: &[u64], drop: bool, target: Reg) -> Result<(), Fault> {
        let (mut states, mut surplus) = (vec![0; counts.len()], None);
        self.memory.update(&part.access, &part.active, &self.addresses, &mut |lane, state| {
            states[lane] = state;
            let next = after_arrival(state, counts[lane] & low_bits(32), drop);
            surplus = surplus.or(next.is_none().then_some(lane));
            next
        })?;
        self.registers.fill(target, &part.active, |lane| states[lane]);
        surplus.map_or(Ok(()), |lane| Err(self.fault(lane, Violation::TooManyArrivals)))
    }

    fn test_phase(&mut self, mut part: RegionAccess, phases: &[u64], mbarrier: &Mbarrier) -> Result<(), Fault> {
        let parity = mbarrier.action == MbarrierAction::Test { parity: true };
        let state = Reg::staging(0);
        self.load_part(&part, state, false)?;
        let states = self.registers.values(state);
        let is_over =
            |&lane: &usize| states[lane] & PHASE != if parity { phases[lane] << 63 } else { phases[lane] & PHASE };
        let over: Mask = part.active.lanes().filter(is_over).collect();
        self.registers.fill(mbarrier.target, &part.active, |lane| over.contains(lane).into());
        // Only a thread that finds the phase complete learns what the others did before they arrived.
        (part.access.acquire, part.active) = (!mbarrier.relaxed, Active::new(over));
        self.memory.load(&part.access, &part.active, &self.addresses, &mut vec![0; phases.len()]).map(drop)
    }
}
