//! Barriers, fences and the collectives of a warp.

use super::{Decoded, Decoder, Modifiers, Refusal, memory::scope};
use crate::lanes::Space;
use crate::ptx::{
    Instruction,
    emulator::{
        code::{Barrier, Collective, CollectiveKind, Mbarrier, MbarrierAction, Op, Reduction, Shuffle, Vote},
        numeric::Int,
        semantics::{Operation, Update},
    },
    isa::{Modifier as M, Opcode, Type},
};
use crate::sanitize::{Proxy, Scope};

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
        if form.has(M::Cluster) {
            let release = !form.rest().contains(&M::Relaxed);
            self.ordering.other = true;
            self.emit(if action.is_some() { Op::ArriveInCluster { release } } else { Op::WaitForCluster });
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
        if form.has(M::Wait) {
            self.emit(Op::WaitForEarlierLaunches);
            return Ok(());
        } else if form.has(M::LaunchDependents) {
            self.emit(Op::LaunchDependents);
            return Ok(());
        } else if form.has(M::MbarrierInit) {
            form.rest();
            self.emit(Op::ReleaseMbarriers);
            return Ok(());
        }
        // A restricted fence is taken as a whole one.
        form.one_of(&[M::SyncRestrictSharedCta, M::SyncRestrictSharedCluster]);
        if form.has(M::Proxy) {
            return self.proxy_fence(form);
        }
        let order = form.one_of(&[M::Sc, M::AcqRel, M::Acquire, M::Release]);
        let (acquire, release) = (order != Some(M::Release), order != Some(M::Acquire));
        self.emit(Op::Fence(crate::sanitize::Fence { scope: scope(form)?, acquire, release }));
        self.ordering.other = true;
        Ok(())
    }

    fn proxy_fence(&mut self, form: &mut Modifiers) -> Decoded {
        let proxies: &[Proxy] =
            match (form.one_of(&[M::Alias, M::Async, M::AsyncGeneric, M::TensormapGeneric]), form.space()) {
                // No two addresses are aliases here.
                (Some(M::Alias), _) => &[],
                (Some(M::TensormapGeneric), _) if form.has(M::Release) => &[Proxy::TensorMapRelease],
                (Some(M::TensormapGeneric), _) => &[Proxy::TensorMap],
                (Some(M::Async), Some(Space::Global)) => &[Proxy::AsyncGlobal],
                (Some(M::Async), None) => &[Proxy::AsyncShared, Proxy::AsyncGlobal],
                (Some(_), _) => &[Proxy::AsyncShared],
                (None, _) => return Err(Refusal::Form),
            };
        form.rest();
        proxies.iter().for_each(|&proxy| self.emit(Op::ProxyFence(proxy)));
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
        let expects_bytes = form.has(M::ExpectTx);
        // With the place of the address among the operands.
        let chosen = form.choose(&[
            (M::Init, (MbarrierAction::Init, 0)),
            (M::Inval, (MbarrierAction::Invalidate, 0)),
            (M::Arrive, (MbarrierAction::Arrive { drop: false, expects_bytes }, 1)),
            (M::ArriveDrop, (MbarrierAction::Arrive { drop: true, expects_bytes }, 1)),
            (M::TestWait, (test, 1)),
            (M::TryWait, (test, 1)),
            (M::CompleteTx, (MbarrierAction::CompleteBytes, 0)),
        ]);
        let (action, first) = chosen.unwrap_or((MbarrierAction::ExpectBytes, 0));
        form.has(M::NoComplete);
        let is_relaxed = form.one_of(&[M::Release, M::Acquire, M::Relaxed]) == Some(M::Relaxed) || first == 0;
        let scope = Some(scope(form).unwrap_or(Scope::Workgroup)).filter(|_| !is_relaxed);
        let address = self.address(instruction.operand(first)?, form.space())?;
        let operand = match instruction.operands.get(first + 1) {
            Some(operand) => self.source(operand, Type::B64)?,
            None => self.constant(1),
        };
        let target = if first == 1 { self.target(instruction.operand(0)?)? } else { self.temporary(64) };
        self.ordering.other = true;
        self.emit(Op::Mbarrier(Mbarrier { address, action, operand, target, scope }));
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`.
    pub(super) fn arrive_after_copies(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        form.require(M::Arrive).and(form.require(M::B64))?;
        let (address, target) = (self.address(instruction.operand(0)?, form.space())?, self.temporary(64));
        // Without `.noinc`, the arrival only makes up for the count that it adds.
        let (operand, action) = (self.constant(form.has(M::Noinc).into()), MbarrierAction::ArriveAfterCopies);
        self.ordering.other = true;
        self.emit(Op::Mbarrier(Mbarrier { address, action, operand, target, scope: Some(Scope::Workgroup) }));
        Ok(())
    }
}
