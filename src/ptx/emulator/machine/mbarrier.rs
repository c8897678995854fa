//! `mbarrier`. The object is a word of shared memory, and the sanitizer keeps what each of its phases orders.

use super::{
    Machine,
    access::{Place, RegionAccess},
};
use crate::{
    finding::{Awaited, Usage, Violation},
    lanes::{Active, Mask, Space},
    ptx::emulator::{
        code::{Mbarrier, MbarrierAction, Reg, Transfer, low_bits},
        numeric::Int,
    },
    sanitize::{Access, Address, AsyncOp, Fault, Memory, Scope, Strength, Wait},
};
use itertools::Itertools;

/// From its low bits on, the word holds the pending arrivals, those that each phase starts with, the pending bytes with a
/// sign, and the phase's parity.
const COUNT_BITS: u32 = Mbarrier::COUNT_BITS;
const BYTES_SHIFT: u32 = 2 * COUNT_BITS;
const BYTES_BITS: u32 = COUNT_BITS + 1;
const PHASE: u64 = 1 << 63;
/// Operations on the object never race with each other, whichever workgroup makes them.
const STRONG: Strength = Strength::Atomic(Scope::Device);

#[derive(Clone, Copy, Default)]
struct Change {
    arrivals: u64,
    /// Later phases expect as many fewer.
    drops: bool,
    /// Expected, or below zero complete.
    bytes: i64,
}

fn pending_bytes(state: u64) -> i64 {
    Int::new(BYTES_BITS, true).extend(state >> BYTES_SHIFT) as i64
}

impl Change {
    fn apply(self, state: u64) -> Result<u64, Box<Violation>> {
        let fewer = |count: u64, by| {
            Mbarrier::pending_in(count).checked_sub(by).ok_or_else(|| Box::new(Violation::TooManyArrivals))
        };
        let (pending, expected) =
            (fewer(state, self.arrivals)?, fewer(state >> COUNT_BITS, if self.drops { self.arrivals } else { 0 })?);
        let bytes = pending_bytes(state) + self.bytes;
        if bytes.unsigned_abs() > low_bits(COUNT_BITS) {
            return Err(Violation::TransactionOverflow.into());
        }
        let rest = (bytes as u64 & low_bits(BYTES_BITS)) << BYTES_SHIFT | expected << COUNT_BITS;
        Ok(rest | if (pending, bytes) == (0, 0) { !state & PHASE | expected } else { state & PHASE | pending })
    }
}

impl Machine<'_> {
    pub(super) fn mbarrier(&mut self, mbarrier: &Mbarrier, active: &Active) -> Result<(), Fault> {
        use MbarrierAction::*;
        self.require_defined(mbarrier.operand, active, Usage::Mbarrier);
        self.compute_addresses(&mbarrier.address, active);
        let (operands, action, site) = (self.registers.values(mbarrier.operand).to_vec(), mbarrier.action, self.site);
        // libcu++ lets one lane end a barrier's life with only a vote between that and the others' last use.
        let strength = if action == Init { Strength::Plain } else { STRONG };
        for mut part in self.by_region(&Transfer { strength, ..Transfer::plain(mbarrier.address, 8) }, 1, active)? {
            part.access.is_mbarrier = true;
            if part.space != Space::Shared {
                return Err(self.fault(part.active.span.start, Violation::MbarrierNotShared));
            } else if matches!(action, Init | Invalidate | Test { .. })
                && self.memory.owner(part.access.region) != Some(self.rank)
            {
                return Err(self.fault(part.active.span.start, Violation::RemoteAddress));
            }
            let change = |lane: usize| match (action, operands[lane] & low_bits(32)) {
                (Arrive { drop, expects_bytes: true }, bytes) => {
                    Change { arrivals: 1, drops: drop, bytes: bytes as i64 }
                }
                (ExpectBytes, bytes) => Change { bytes: bytes as i64, ..Change::default() },
                (CompleteBytes, bytes) => Change { bytes: -(bytes as i64), ..Change::default() },
                (_, arrivals) => Change { arrivals, drops: matches!(action, Arrive { drop: true, .. }), bytes: 0 },
            };
            match action {
                Init | Invalidate => self.set_up(&part, &operands, action)?,
                Test { parity } => self.test_phase(&part, &operands, parity, mbarrier)?,
                _ => {
                    let states = self.change(&part, change, |memory, address, lanes| {
                        if action == ArriveAfterCopies {
                            memory.track_copies(address, lanes);
                        }
                        memory.arrive_on(address, lanes, mbarrier.scope, site);
                    })?;
                    self.registers.fill(mbarrier.target, &part.active, |lane| states[lane]);
                }
            }
        }
        Ok(())
    }

    /// An asynchronous operation that the lane began has written so many bytes at `destination`.
    pub(super) fn complete_bytes(
        &mut self,
        [mbarrier, destination]: [Place; 2],
        lane: usize,
        op: AsyncOp,
        bytes: usize,
    ) -> Result<(), Fault> {
        if mbarrier.space != Space::Shared {
            return Err(self.fault(lane, Violation::MbarrierNotShared));
        } else if self.memory.owner(mbarrier.region) != self.memory.owner(destination.region) {
            return Err(self.fault(lane, Violation::MbarrierElsewhere));
        }
        let access = Access {
            strength: STRONG,
            is_mbarrier: true,
            by: Some(op),
            ..Access::plain(mbarrier.region, 8, self.site)
        };
        self.addresses[lane] = mbarrier.offset;
        let part = RegionAccess { access, space: Space::Shared, active: Active::of_lane(lane) };
        let change = |_| Change { bytes: -(bytes as i64), ..Change::default() };
        self.change(&part, change, |memory, address, _| memory.track_async_op(address, op)).map(drop)
    }

    fn set_up(&mut self, part: &RegionAccess, counts: &[u64], action: MbarrierAction) -> Result<(), Fault> {
        let count = |lane: usize| counts[lane] & low_bits(32);
        let is_invalid = |&lane: &usize| !(1..=low_bits(COUNT_BITS)).contains(&count(lane));
        if let Some(lane) = part.active.lanes().find(is_invalid).filter(|_| action == MbarrierAction::Init) {
            return Err(self.fault(lane, Violation::MbarrierCount(count(lane) as i32)));
        }
        let states = counts.iter().map(|&count| Mbarrier::pending_in(count) * (1 << COUNT_BITS | 1)).collect_vec();
        self.memory.store(&part.access, &part.active, &self.addresses, &states)?;
        for lane in part.active.lanes() {
            self.memory.reset_mbarrier((part.access.region, self.addresses[lane] as usize));
            if action == MbarrierAction::Invalidate {
                self.memory.region(part.access.region).forget(lane, self.addresses[lane], 8);
            }
        }
        Ok(())
    }

    fn require_initialized(&mut self, part: &RegionAccess) -> Result<(), Fault> {
        let Some(&(lane, taint)) = self.undefined_before(part, false).first() else { return Ok(()) };
        self.report_use(lane, taint, Usage::Mbarrier);
        Err(self.fault(lane, Violation::MbarrierNotInitialized))
    }

    /// Gives the state that each lane has found. `join_phase` is told which lanes have changed one phase of one mbarrier.
    fn change(
        &mut self,
        part: &RegionAccess,
        change: impl Fn(usize) -> Change,
        join_phase: impl Fn(&mut Memory, Address, Mask),
    ) -> Result<Vec<u64>, Fault> {
        self.require_initialized(part)?;
        let (mut states, mut changes, mut refusal) = (vec![0; part.active.span.end], Vec::new(), None);
        self.memory.update(&part.access, &part.active, &self.addresses, &mut |lane, state| {
            let next = change(lane).apply(state).map_err(|why| _ = refusal.get_or_insert((lane, why))).ok();
            states[lane] = state;
            changes.push((lane, next.is_some_and(|next| (next ^ state) & PHASE != 0)));
            next
        })?;
        for phase in changes.chunk_by(|&(a, is_last), &(b, _)| !is_last && self.addresses[a] == self.addresses[b]) {
            let address = (part.access.region, self.addresses[phase[0].0] as usize);
            join_phase(&mut self.memory, address, phase.iter().map(|&(lane, _)| lane).collect());
            if phase.last().is_some_and(|&(_, is_last)| is_last) {
                self.memory.complete_phase(address);
            }
        }
        refusal.map_or(Ok(states), |(lane, why)| Err(self.fault(lane, *why)))
    }

    fn test_phase(
        &mut self,
        part: &RegionAccess,
        phases: &[u64],
        by_parity: bool,
        mbarrier: &Mbarrier,
    ) -> Result<(), Fault> {
        self.require_initialized(part)?;
        let (state, region) = (Reg::staging(0), part.access.region);
        self.load_part(part, state, false)?;
        let states = self.registers.values(state);
        let is_over =
            |&lane: &usize| states[lane] & PHASE != if by_parity { phases[lane] << 63 } else { phases[lane] & PHASE };
        let mut over: Mask = part.active.lanes().filter(is_over).collect();
        if let Some(lane) = (part.active.mask - over).lowest().filter(|_| self.memory.is_idle()) {
            let element = self.memory.region(region).element(self.addresses[lane], 8);
            let awaited = match Mbarrier::pending_in(states[lane]) {
                0 => Awaited::Bytes(element, pending_bytes(states[lane])),
                pending => Awaited::Phase(element, pending),
            };
            self.memory.note_wait(lane, awaited, self.site);
        }
        let (complete, wait) = (over, Wait { acquire: mbarrier.scope.is_some(), by_parity });
        for (offset, lanes) in &complete.iter().chunk_by(|&lane| self.addresses[lane] as usize) {
            let (address, lanes) = ((region, offset), lanes.collect());
            let too_soon = self.memory.test_too_soon(address, lanes);
            self.memory.pass_mbarrier(address, lanes - too_soon, wait);
            over = over - too_soon;
        }
        self.registers.fill(mbarrier.target, &part.active, |lane| over.contains(lane).into());
        Ok(())
    }
}
