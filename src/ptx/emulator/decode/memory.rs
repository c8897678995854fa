//! Loads, stores, atomics and asynchronous copies.

use super::{Decoded, Decoder, Modifiers, Refusal, storage::Storage};
use crate::{
    lanes::Space,
    ptx::{
        Instruction, Operand, Symbol,
        emulator::{
            code::{Async, Atomic, Op, Transfer},
            semantics::{Operator, Update},
        },
        isa::{Effect, Modifier as M, Opcode, Type},
        syntax::Literal,
    },
    sanitize::{Scope, Strength},
};
use itertools::izip;

/// The modifiers that only steer caches.
#[rustfmt::skip]
const CACHE_HINTS: [M; 19] = [
    M::Ca, M::Cg, M::Cs, M::Lu, M::Cv, M::Wb, M::Wt, M::L264B, M::L2128B, M::L2256B, M::L2CacheHint,
    M::L1EvictNormal, M::L1EvictUnchanged, M::L1EvictFirst, M::L1EvictLast, M::L1NoAllocate,
    M::L2EvictNormal, M::L2EvictFirst, M::L2EvictLast,
];

pub fn scope(form: &mut Modifiers) -> Decoded<Scope> {
    form.choose(&[
        (M::Cta, Scope::Workgroup),
        (M::Cluster, Scope::Cluster),
        (M::Gpu, Scope::Device),
        (M::Gl, Scope::Device),
        (M::Sys, Scope::Device),
    ])
}

/// Claims the cache hints, and gives the operands without the policy that one of them adds.
pub fn without_hints<'i>(instruction: &'i Instruction, form: &mut Modifiers) -> &'i [Operand] {
    while form.one_of(&CACHE_HINTS).is_some() {}
    &instruction.operands[..instruction.operands.len().saturating_sub(instruction.has(M::L2CacheHint).into())]
}

impl Decoder<'_> {
    pub(super) fn load_or_store(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let (effect, count, is_wide) = (instruction.effect, form.vector_len(), form.has(M::B128));
        let ty = if is_wide { Type::B64 } else { form.ty()? };
        let (place, registers) = match (effect, without_hints(instruction, form)) {
            (Effect::Store, [place, data]) | (Effect::Load, [data, place]) if is_wide => (place, self.halves(data)?),
            (Effect::Store, [place, data]) => (place, self.sources(data, ty, count)?),
            (Effect::Load, [data, place]) => (place, self.targets(data, count)?),
            _ => return Err(Refusal::Form),
        };
        let is_param = form.one_of(&[M::Param, M::ParamEntry, M::ParamFunc]).is_some();
        if let (&Operand::Address { offset, .. }, Some(param @ (Storage::KernelParam { .. } | Storage::CallParam(_)))) =
            (place, self.storage_of(place)?)
        {
            let offsets = (0..).map(|index| offset.saturating_add(index * ty.size() as i64));
            return registers
                .into_iter()
                .zip(offsets)
                .try_for_each(|(it, offset)| self.access_parameter(effect, param, offset, ty, it));
        }
        let space = match is_param {
            true if !self.frame.is_entry => Some(Space::Local),
            _ if is_param || form.has(M::Const) => Some(Space::Global),
            _ => form.space(),
        };
        let mut access = Transfer::plain(self.address(place, space)?, ty.size());
        if is_param && self.frame.is_entry {
            access.address.base =
                self.intermediate(64, &[access.address.base], super::movement::WIDEN_PARAM_ADDRESS)?;
        }
        match form.one_of(&[M::Weak, M::Volatile, M::Relaxed, M::Release, M::Acquire]) {
            None if form.has(M::Nc) || instruction.opcode == Opcode::Ldu => access.strength = Strength::NonCoherent,
            None | Some(M::Weak) => {}
            Some(M::Volatile) => access.strength = Strength::Volatile,
            Some(order) => {
                access.strength = Strength::Atomic(scope(form)?);
                (access.acquire, access.release) = (order == M::Acquire, order == M::Release);
            }
        }
        self.ordering.acquires |= access.acquire;
        self.ordering.releases |= access.release;
        self.emit(match effect {
            Effect::Store => Op::Store(access, registers),
            _ => Op::Load(Transfer { signed: ty.is_signed(), ..access }, registers),
        });
        Ok(())
    }

    /// `atom` and `red`.
    pub(super) fn atomic(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let is_wide = form.has(M::B128);
        let update = if is_wide { Update::of(Operator::new(form)?, Type::B64) } else { Update::new(form)? };
        let (count, space, operands) =
            (if is_wide { 2 } else { form.vector_len() }, form.space(), without_hints(instruction, form));
        let read =
            |decoder: &mut Self, it| if is_wide { decoder.halves(it) } else { decoder.sources(it, update.ty, count) };
        form.has(M::Noftz);
        let (result, operands) = operands.split_at(usize::from(instruction.opcode == Opcode::Atom).min(operands.len()));
        let (place, value, swapped) = match (operands, update.operator == Operator::CompareAndSwap) {
            ([place, value], false) => (place, value, vec![self.constant(0); count]),
            ([place, value, swapped], true) => (place, value, read(self, swapped)?),
            _ => return Err(Refusal::Operands),
        };
        let strength = Strength::Atomic(scope(form).unwrap_or(Scope::Device));
        let order = form.one_of(&[M::Relaxed, M::Acquire, M::Release, M::AcqRel]);
        let [acquire, release] = [M::Acquire, M::Release].map(|half| order == Some(half) || order == Some(M::AcqRel));
        let access =
            Transfer { strength, acquire, release, ..Transfer::plain(self.address(place, space)?, update.ty.size()) };
        let values = read(self, value)?;
        let olds = match result {
            [result] if result.name().is_none_or(|name| name.symbol != Symbol::Sink) => {
                if is_wide {
                    self.halves(result)?
                } else {
                    self.targets(result, count)?
                }
            }
            _ => vec![self.new_register(64); count],
        };
        let elements = izip!(olds, values, swapped).map(|(old, value, swapped)| (old, [value, swapped])).collect();
        self.ordering.releases |= release;
        self.emit(Op::Atomic(Atomic { access, elements, update, observed: false }));
        Ok(())
    }

    /// No hint can fault, so its modifiers do not matter.
    pub(super) fn hint(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        form.rest();
        match instruction.opcode {
            Opcode::Nanosleep => self.emit(Op::Sleep),
            Opcode::Createpolicy => {
                let (target, policy) = (self.target(instruction.operand(0)?)?, self.constant(0));
                self.copy(target, policy)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// `cp.async`, without the bulk forms.
    pub(super) fn async_copy(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        form.require(M::Async)?;
        let action = form.one_of(&[M::CommitGroup, M::WaitGroup, M::WaitAll, M::Mbarrier]);
        let action = match (action, without_hints(instruction, form)) {
            (Some(M::CommitGroup), _) => Async::Commit,
            (Some(M::WaitAll), _) => {
                self.emit(Op::Async(Async::Commit));
                Async::Wait(0)
            }
            (Some(M::WaitGroup), &[Operand::Number(Literal::Int(spared @ 0..))]) => Async::Wait(spared as u64),
            (Some(M::Mbarrier), _) => return self.arrive_after_copies(instruction, form),
            (None, [to, from, Operand::Number(Literal::Int(size)), filled @ ..]) => {
                let (to, from) = (self.address(to, form.space())?, self.address(from, form.space())?);
                let whole = self.constant(*size as u64);
                let filled = match filled.first().map_or(Ok(whole), |filled| self.source(filled, Type::U32))? {
                    is_ignored if is_ignored.bits == 1 => self.select(32, is_ignored, [0, *size as u64])?,
                    filled => filled,
                };
                Async::Copy { to, from, size: *size as usize, filled }
            }
            _ => return Err(Refusal::Operands),
        };
        self.emit(Op::Async(action));
        Ok(())
    }
}
