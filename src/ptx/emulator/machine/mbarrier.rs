//! `mbarrier`. The object is a word of shared memory, and the sanitizer keeps what each of its phases orders.

use super::{Machine, access::RegionAccess};
use crate::{
    finding::{Awaited, Usage, Violation},
    lanes::{Active, Mask, Space},
    ptx::emulator::code::{Mbarrier, MbarrierAction, Reg, Transfer, low_bits},
    sanitize::{Fault, Scope, Strength},
};
use itertools::Itertools;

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
    pub(super) fn mbarrier(&mut self, mbarrier: &Mbarrier, active: &Active) -> Result<(), Fault> {
        self.require_defined(mbarrier.operand, active, Usage::Mbarrier);
        self.compute_addresses(&mbarrier.address, active);
        let operands = self.registers.values(mbarrier.operand).to_vec();
        let plain = Transfer::plain(mbarrier.address, 8);
        let strong = Transfer { strength: Strength::Atomic(Scope::Workgroup), ..plain };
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
                MbarrierAction::Arrive { .. } | MbarrierAction::ArriveAfterCopies => {
                    self.arrive_on(&part, &operands, mbarrier)?
                }
                MbarrierAction::Test { parity } => self.test_phase(&part, &operands, parity, mbarrier)?,
                action => {
                    let states: Vec<u64> =
                        operands.iter().map(|&count| Mbarrier::pending_in(count) * (1 << COUNT_BITS | 1)).collect();
                    self.memory.store(&part.access, &part.active, &self.addresses, &states)?;
                    for lane in part.active.lanes() {
                        self.memory.reset_mbarrier((part.access.region, self.addresses[lane] as usize));
                        if action == MbarrierAction::Invalidate {
                            self.memory.region(part.access.region).forget(lane, self.addresses[lane], 8);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn arrive_on(&mut self, part: &RegionAccess, counts: &[u64], mbarrier: &Mbarrier) -> Result<(), Fault> {
        let drop = mbarrier.action == MbarrierAction::Arrive { drop: true };
        let (mut states, mut arrivals, mut surplus) = (vec![0; counts.len()], Vec::new(), None);
        self.memory.update(&part.access, &part.active, &self.addresses, &mut |lane, state| {
            let next = after_arrival(state, counts[lane] & low_bits(32), drop);
            (states[lane], surplus) = (state, surplus.or(next.is_none().then_some(lane)));
            arrivals.push((lane, next.is_some_and(|next| (next ^ state) & PHASE != 0)));
            next
        })?;
        for phase in arrivals.chunk_by(|&(a, is_last), &(b, _)| !is_last && self.addresses[a] == self.addresses[b]) {
            let address = (part.access.region, self.addresses[phase[0].0] as usize);
            let lanes = phase.iter().map(|&(lane, _)| lane).collect();
            if mbarrier.action == MbarrierAction::ArriveAfterCopies {
                self.memory.track_copies(address, lanes);
            }
            self.memory.arrive_on(address, lanes, !mbarrier.relaxed);
            if phase.last().is_some_and(|&(_, is_last)| is_last) {
                self.memory.complete_phase(address);
            }
        }
        self.registers.fill(mbarrier.target, &part.active, |lane| states[lane]);
        surplus.map_or(Ok(()), |lane| Err(self.fault(lane, Violation::TooManyArrivals)))
    }

    fn test_phase(
        &mut self,
        part: &RegionAccess,
        phases: &[u64],
        parity: bool,
        mbarrier: &Mbarrier,
    ) -> Result<(), Fault> {
        let (state, region) = (Reg::staging(0), part.access.region);
        self.load_part(part, state, false)?;
        let states = self.registers.values(state);
        let is_over =
            |&lane: &usize| states[lane] & PHASE != if parity { phases[lane] << 63 } else { phases[lane] & PHASE };
        let over: Mask = part.active.lanes().filter(is_over).collect();
        if let Some(lane) = (part.active.mask - over).lowest().filter(|_| self.memory.is_idle()) {
            let element = self.memory.region(region).element(self.addresses[lane], 8);
            self.memory.note_wait(lane, Awaited::Phase(element, Mbarrier::pending_in(states[lane])), self.site);
        }
        self.registers.fill(mbarrier.target, &part.active, |lane| over.contains(lane).into());
        for (offset, lanes) in &over.iter().chunk_by(|&lane| self.addresses[lane] as usize) {
            self.memory.pass_mbarrier((region, offset), lanes.collect(), !mbarrier.relaxed);
        }
        Ok(())
    }
}
