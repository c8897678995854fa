//! Loads, stores, atomics and asynchronous copies.

use super::{
    Decoded, Decoder,
    form::{Form, Refusal, Ty},
};
use crate::{
    data::{Format, Rounding},
    lanes::{Space, unary},
    ptx::{
        emulator::{
            code::{Async, Atomic, Flow, Op, Transfer, Update},
            numeric::{self, exact},
        },
        syntax::{Literal, Operand},
    },
    sanitize::{Scope, Strength},
};

/// `None` for a generic address.
pub fn space(form: &mut Form) -> Option<Space> {
    form.claim(|word| match word {
        "global" => Some(Space::Global),
        "shared" | "shared::cta" => Some(Space::Shared),
        "local" => Some(Space::Local),
        _ => None,
    })
}

pub fn scope(form: &mut Form) -> Option<Scope> {
    form.one_of(&["cta", "gpu", "sys"]).map(|word| if word == "cta" { Scope::Workgroup } else { Scope::Device })
}

/// Claims the modifiers that only steer caches. True if one of them adds an operand.
fn cache_hints(form: &mut Form) -> bool {
    let is_hint = |word: &str| {
        let evicts = word.strip_prefix("L1::").or(word.strip_prefix("L2::")).is_some_and(|policy| {
            ["evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate"].contains(&policy)
        });
        evicts || ["ca", "cg", "cs", "lu", "cv", "wb", "wt", "L2::64B", "L2::128B", "L2::256B"].contains(&word)
    };
    while form.claim(|word| is_hint(word).then_some(())).is_some() {}
    form.has("L2::cache_hint")
}

fn integer_update(operation: &str, ty: Ty) -> Decoded<Update> {
    let int = ty.int();
    let always = |f: fn(u64, u64) -> u64| -> Update { Box::new(move |_, old, b, _| Some(f(old, b & int.mask))) };
    Ok(match operation {
        "add" => always(u64::wrapping_add),
        "and" => always(|old, b| old & b),
        "or" => always(|old, b| old | b),
        "xor" => always(|old, b| old ^ b),
        "exch" => always(|_, b| b),
        "inc" => always(|old, b| if old >= b { 0 } else { old + 1 }),
        "dec" => always(|old, b| if old == 0 || old > b { b } else { old - 1 }),
        "min" => Box::new(move |_, old, b, _| Some(if int.key(b) < int.key(old) { b } else { old })),
        "max" => Box::new(move |_, old, b, _| Some(if int.key(b) > int.key(old) { b } else { old })),
        "cas" => Box::new(move |_, old, b, c| (old == b & int.mask).then_some(c)),
        _ => return Err(Refusal::Form),
    })
}

fn float_update(operation: &str, ty: Ty, format: Format) -> Decoded<Update> {
    let greater = match operation {
        "add" => None,
        "min" | "max" => Some(operation == "max"),
        _ => return Err(Refusal::Form),
    };
    let one = move |space: Space, old: u64, b: u64| {
        let (old, b) = (old & ty.int().mask, b & ty.int().mask);
        // Only the adder in front of global memory flushes.
        let flush =
            |bits| if format == Format::F32 && space == Space::Global { numeric::flush(format, bits) } else { bits };
        match greater {
            Some(greater) => numeric::extreme(format, greater, old, b),
            // Global memory's adder leaves a signalling NaN as it is, and shared memory prefers the old one.
            None if format == Format::F64 && (format.is_nan(old) || format.is_nan(b)) => match space {
                Space::Global if format.is_nan(b) => b,
                Space::Global => old,
                _ => numeric::nan_from(format, &[old, b]),
            },
            None => flush(exact::add(format, Rounding::NearestEven, flush(old), flush(b))),
        }
    };
    Ok(match ty.is_packed() {
        true => Box::new(move |space, old, b, _| Some(one(space, old, b) | one(space, old >> 16, b >> 16) << 16)),
        false => Box::new(move |space, old, b, _| Some(one(space, old, b))),
    })
}

impl<'m> Decoder<'m> {
    fn note_ordering(&mut self, access: &Transfer) {
        let is_narrow =
            access.strength == Strength::Atomic(Scope::Workgroup) && access.address.space != Some(Space::Shared);
        self.ordering.releases |= access.release;
        self.ordering.other |= is_narrow || access.strength == Strength::Volatile;
    }

    pub(super) fn load_or_store(&mut self, form: &mut Form<'m>) -> Decoded {
        let (stores, count, ty) = (form.opcode == "st", form.vector(), form.ty()?);
        let (place, data) =
            if stores { (form.operand(0)?, form.operand(1)?) } else { (form.operand(1)?, form.operand(0)?) };
        if form.operands.len() != 2 + usize::from(cache_hints(form)) {
            return Err(Refusal::Operands);
        }
        let registers = if stores { self.sources(data, ty, count)? } else { self.targets(data, count)? };
        let is_param = form.one_of(&["param", "param::entry", "param::func"]).is_some();
        if let Some((parameter, offset)) = self.parameter(place)? {
            return registers.into_iter().enumerate().try_for_each(|(index, register)| {
                let offset = offset.saturating_add((index * ty.size()) as i64);
                match stores {
                    true => self.write_parameter(&parameter, offset, ty, register),
                    false => self.read_parameter(&parameter, offset, ty, register),
                }
            });
        }
        let space = match is_param {
            true if !self.frame.is_entry => Some(Space::Local),
            _ if is_param || form.has("const") => Some(Space::Global),
            _ => space(form),
        };
        if !stores {
            form.has("nc");
        }
        let mut access = Transfer::plain(self.address(place, space)?, ty.size());
        match form.one_of(&["weak", "volatile", "relaxed", if stores { "release" } else { "acquire" }]) {
            None | Some("weak") => {}
            Some("volatile") => access.strength = Strength::Volatile,
            Some(order) => {
                access.strength = Strength::Atomic(scope(form).ok_or(Refusal::Form)?);
                (access.acquire, access.release) = (order == "acquire", order == "release");
            }
        }
        self.ordering.acquires |= access.acquire;
        self.note_ordering(&access);
        self.emit(match stores {
            true => Op::Store { access, values: registers },
            false => Op::Load { access, targets: registers, signed: ty.is_signed() },
        });
        Ok(())
    }

    /// `atom` and `red`.
    pub(super) fn atomic(&mut self, form: &mut Form<'m>) -> Decoded {
        let operations = ["add", "and", "or", "xor", "exch", "inc", "dec", "min", "max", "cas"];
        let (operation, count, ty) = (form.one_of(&operations).ok_or(Refusal::Form)?, form.vector(), form.ty()?);
        let update = match ty.format() {
            Some(format) => {
                form.has("noftz");
                float_update(operation, ty, format)?
            }
            None => integer_update(operation, ty)?,
        };
        let first = usize::from(form.opcode == "atom");
        if form.operands.len() != first + 2 + usize::from(operation == "cas") + usize::from(cache_hints(form)) {
            return Err(Refusal::Operands);
        }
        let space = space(form);
        let access = Transfer {
            strength: Strength::Atomic(scope(form).unwrap_or(Scope::Device)),
            release: matches!(form.one_of(&["relaxed", "acquire", "release", "acq_rel"]), Some("release" | "acq_rel")),
            ..Transfer::plain(self.address(&form.operands[first], space)?, ty.size())
        };
        let values = self.sources(&form.operands[first + 1], ty, count)?;
        let swapped = if operation == "cas" { self.source(&form.operands[first + 2], ty)? } else { self.constant(0) };
        let olds = match &form.operands[0] {
            operand if first == 1 && !matches!(operand, Operand::Name(name) if name == "_") => {
                self.targets(operand, count)?
            }
            _ => vec![self.new_register(64); count],
        };
        let elements = olds.into_iter().zip(values).map(|(old, value)| (old, [value, swapped])).collect();
        self.note_ordering(&access);
        let (overwrites, compares) = (operation == "exch", operation == "cas");
        self.emit(Op::Atomic(Atomic {
            access,
            elements,
            update,
            overwrites,
            compares,
            observed: false,
            steers: false,
        }));
        Ok(())
    }

    /// Instructions that only steer caches, and cannot fault.
    pub(super) fn cache_hint(&mut self, form: &mut Form<'m>) -> Decoded {
        cache_hints(form);
        space(form);
        form.one_of(&["L1", "L2", "fractional", "range"]);
        if form.opcode == "createpolicy" {
            form.ty_among(&[Ty::B64])?;
            let (target, policy) = (self.target(form.operand(0)?)?, self.constant(0));
            self.copy(target, policy);
        }
        Ok(())
    }

    /// `cp.async`, without the bulk forms.
    pub(super) fn async_copy(&mut self, form: &mut Form<'m>) -> Decoded {
        form.require("async")?;
        let action = match form.one_of(&["commit_group", "wait_group", "wait_all", "mbarrier", "bulk"]) {
            Some("commit_group") => Async::Commit,
            Some("wait_all") => Async::Wait(None),
            Some("wait_group") => Async::Wait(Some(number(form.operand(0)?)?)),
            Some("mbarrier") => return self.arrive_after_copies(form),
            Some(_) => return Err(Refusal::Form),
            None => self.copy_to_shared(form)?,
        };
        self.emit(Op::Async(action));
        Ok(())
    }

    fn copy_to_shared(&mut self, form: &mut Form<'m>) -> Decoded<Async> {
        if (space(form), space(form)) != (Some(Space::Shared), Some(Space::Global)) {
            return Err(Refusal::Form);
        }
        let to = self.address(form.operand(0)?, Some(Space::Shared))?;
        let from = self.address(form.operand(1)?, Some(Space::Global))?;
        let size = Some(number(form.operand(2)?)?).filter(|size| [4, 8, 16].contains(size)).ok_or(Refusal::Operands)?;
        let filled = match form.operands.len() - usize::from(cache_hints(form)) {
            3 => self.constant(size),
            4 => match self.source(&form.operands[3], Ty::U32)? {
                ignored if ignored.bits == 1 => {
                    self.intermediate(32, &[ignored], unary(move |ignored| (!ignored & 1) * size), Flow::Whole)
                }
                filled => filled,
            },
            _ => return Err(Refusal::Operands),
        };
        Ok(Async::Copy { to, from, size: size as usize, filled })
    }
}

fn number(operand: &Operand) -> Decoded<u64> {
    match operand {
        Operand::Number(Literal::Int(value)) => u64::try_from(*value).map_err(|_| Refusal::Operands),
        _ => Err(Refusal::Operands),
    }
}
