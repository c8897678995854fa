//! Barriers, fences and the collectives of a warp.

use super::{Decoded, Decoder, Modifiers, Refusal, memory::scope};
use crate::ptx::{
    Instruction,
    emulator::{
        code::{Barrier, Collective, CollectiveKind, Mbarrier, MbarrierAction, Op, Reduction, Shuffle, Vote},
        numeric::Int,
        semantics::{Operation, Update},
    },
    isa::{Modifier as M, Opcode, Type},
};

impl Decoder<'_> {
    pub(super) fn barrier(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let action = form.one_of(&[M::Sync, M::Arrive, M::Red]);
        if form.has(M::Warp) {
            let (members, sources) = (Some(self.source(instruction.operand(0)?, Type::B32)?), Vec::new());
            self.ordering.other = true;
            self.emit(Op::Collective(Collective {
                kind: CollectiveKind::Sync,
                members,
                sources,
                targets: [None; 2],
                passes_on_signal: false,
            }));
            return Ok(());
        }
        form.has(M::Cta);
        let aligned = form.has(M::Aligned) || instruction.opcode == Opcode::Bar;
        let (numbers, reduction) = match &instruction.operands[..] {
            [target, numbers @ .., predicate] if action == Some(M::Red) => {
                form.ty()?;
                let kind = form.choose(&[(M::Popc, Vote::Count), (M::And, Vote::All), (M::Or, Vote::Any)])?;
                let (target, predicate) = (self.target(target)?, self.source(predicate, Type::Pred)?);
                (numbers, Some(Reduction { kind, target, predicate }))
            }
            numbers => (numbers, None),
        };
        let id = self.source(numbers.first().ok_or(Refusal::Form)?, Type::U32)?;
        let threads = numbers.get(1).map(|threads| self.source(threads, Type::U32)).transpose()?;
        let waits = action != Some(M::Arrive);
        self.ordering.other |= threads.is_some() || !waits;
        self.program.has_barriers = true;
        self.emit(Op::Barrier(Barrier { id, threads, aligned, waits, reduction }));
        Ok(())
    }

    pub(super) fn fence(&mut self, form: &mut Modifiers) -> Decoded {
        // A proxy fence orders accesses only against instructions that are not run here, and `griddepcontrol` has
        // nothing to wait for, as a launch begins only when the one before it has ended.
        if form.has(M::Proxy) {
            form.space();
            return form.one_of(&[M::Alias, M::Async]).map(drop).ok_or(Refusal::Form);
        } else if form.one_of(&[M::Wait, M::LaunchDependents]).is_some() {
            return Ok(());
        }
        let order = form.one_of(&[M::Sc, M::AcqRel, M::Acquire, M::Release]);
        let (acquire, release) = (order != Some(M::Release), order != Some(M::Acquire));
        self.emit(Op::Fence(crate::sanitize::Fence { scope: scope(form)?, acquire, release }));
        self.ordering.other = true;
        Ok(())
    }

    pub(super) fn collective(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let kind = match instruction.opcode {
            Opcode::Activemask => CollectiveKind::ActiveMask,
            _ if !form.has(M::Sync) => return Err(Refusal::Form),
            Opcode::Elect => CollectiveKind::Elect,
            Opcode::Shfl => CollectiveKind::Shuffle(form.choose(&[
                (M::Up, Shuffle::Up),
                (M::Down, Shuffle::Down),
                (M::Bfly, Shuffle::Bfly),
                (M::Idx, Shuffle::Idx),
            ])?),
            Opcode::Vote => CollectiveKind::Vote(form.choose(&[
                (M::All, Vote::All),
                (M::Any, Vote::Any),
                (M::Uni, Vote::Uniform),
                (M::Ballot, Vote::Ballot),
            ])?),
            Opcode::Match => {
                CollectiveKind::Match { all: form.choose(&[(M::All, true), (M::Any, false)])?, bits: form.ty()?.bits() }
            }
            Opcode::Redux if instruction.ty().is_some_and(Type::is_integral) => {
                CollectiveKind::Reduce(Update::new(form)?)
            }
            _ => return Err(Refusal::Form),
        };
        form.one_of(&[M::B32, M::Pred]);
        let (mut sources, (value, predicate)) = (self.inputs(instruction)?, self.target_pair(instruction.operand(0)?)?);
        let members = sources.pop();
        self.emit(Op::Collective(Collective {
            kind,
            members,
            sources,
            targets: [Some(value), predicate],
            passes_on_signal: false,
        }));
        Ok(())
    }

    /// The forms that stay within a workgroup and count no transactions.
    pub(super) fn mbarrier(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        form.require(M::B64)?;
        if form.has(M::PendingCount) {
            let (sources, target) = (self.inputs(instruction)?, self.target(instruction.operand(0)?)?);
            return self.compute(
                target,
                &sources,
                Operation::Extract { shift: 0, int: Int::new(Mbarrier::COUNT_BITS, false) },
            );
        }
        let test = MbarrierAction::Test { parity: form.has(M::Parity) };
        // With the place of the address among the operands.
        let (action, first) = form.choose(&[
            (M::Init, (MbarrierAction::Init, 0)),
            (M::Inval, (MbarrierAction::Invalidate, 0)),
            (M::Arrive, (MbarrierAction::Arrive { drop: false }, 1)),
            (M::ArriveDrop, (MbarrierAction::Arrive { drop: true }, 1)),
            (M::TestWait, (test, 1)),
            (M::TryWait, (test, 1)),
        ])?;
        while form.one_of(&[M::NoComplete, M::Cta]).is_some() {}
        let relaxed = form.one_of(&[M::Release, M::Acquire, M::Relaxed]) == Some(M::Relaxed);
        let address = self.address(instruction.operand(first)?, form.space())?;
        let operand = match instruction.operands.get(first + 1) {
            Some(operand) => self.source(operand, Type::B64)?,
            None => self.constant(1),
        };
        let target = if first == 1 { self.target(instruction.operand(0)?)? } else { self.temporary(64) };
        self.ordering.other = true;
        self.emit(Op::Mbarrier(Mbarrier { address, action, operand, target, relaxed }));
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`.
    pub(super) fn arrive_after_copies(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        form.require(M::Arrive).and(form.require(M::B64))?;
        let (address, target) = (self.address(instruction.operand(0)?, form.space())?, self.temporary(64));
        // Without `.noinc`, the arrival only makes up for the count that it adds.
        let (operand, action) = (self.constant(form.has(M::Noinc).into()), MbarrierAction::ArriveAfterCopies);
        self.ordering.other = true;
        self.emit(Op::Mbarrier(Mbarrier { address, action, operand, target, relaxed: false }));
        Ok(())
    }
}
