//! Comparison and selection.

use super::{Propagation, Semantics, binary, float::single, ternary};
use crate::{
    data::Format,
    ptx::{
        emulator::{
            modifiers::{Decoded, Modifiers, Refusal},
            numeric::{Int, flush},
        },
        isa::{Modifier as M, Opcode, Type},
    },
};

/// What a comparison gives for each way that two values can stand.
#[derive(Clone, Copy)]
pub struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    pub fn named(word: M) -> Option<Self> {
        let (less, equal, greater) = match word {
            M::Eq | M::Equ => (false, true, false),
            M::Ne | M::Neu => (true, false, true),
            M::Lt | M::Ltu | M::Lo => (true, false, false),
            M::Le | M::Leu | M::Ls => (true, true, false),
            M::Gt | M::Gtu | M::Hi => (false, false, true),
            M::Ge | M::Geu | M::Hs => (false, true, true),
            M::Num => (true, true, true),
            M::Nan => (false, false, false),
            _ => return None,
        };
        let unordered = matches!(word, M::Equ | M::Neu | M::Ltu | M::Leu | M::Gtu | M::Geu | M::Nan);
        Some(Self { less, equal, greater, unordered })
    }

    #[inline]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> u64 {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let unordered = !(less | equal | greater);
        u64::from(less & self.less | equal & self.equal | greater & self.greater | unordered & self.unordered)
    }
}

/// `setp` with one result. Of packed values it compares the low halves.
pub fn comparison(form: &mut Modifiers) -> Decoded<Semantics> {
    let (relation, ftz, ty) = (form.claim(Relation::named).ok_or(Refusal::Form)?, form.has(M::Ftz), form.ty()?);
    let int = Int::from(ty);
    Ok(match ty.format() {
        Some(Format::F32) if !ftz => binary(move |a, b| relation.holds(single(a), single(b))),
        Some(format) => {
            let value =
                move |bits: u64| format.decode(if ftz { flush(format, bits & int.mask) } else { bits & int.mask });
            let propagation = if ty.is_packed() { Propagation::LowHalf } else { Propagation::Whole };
            binary(move |a, b| relation.holds(value(a), value(b))).with(propagation)
        }
        None => {
            let propagation =
                if relation.less == relation.greater { Propagation::Equality } else { Propagation::Whole };
            binary(move |a, b| relation.holds(int.key(a), int.key(b))).with(propagation)
        }
    })
}

/// `selp` and `slct`.
pub fn selection(opcode: Opcode, form: &mut Modifiers) -> Decoded<Semantics> {
    form.ty()?;
    let semantics = match opcode {
        Opcode::Selp => ternary(|a, b, p| if p & 1 == 1 { a } else { b }),
        _ if form.ty()? == Type::S32 => ternary(|a, b, c| if c as i32 >= 0 { a } else { b }),
        _ if form.has(M::Ftz) => ternary(|a, b, c| if single(flush(Format::F32, c)) >= 0.0 { a } else { b }),
        _ => ternary(|a, b, c| if single(c) >= 0.0 { a } else { b }),
    };
    Ok(semantics.moving(2))
}
