//! The video instructions, which work on parts of words.
//!
//! Not covered: `vmad`, and the kinds of scalar form for which an H100 does not give what the ISA describes.

use super::{Semantics, compare::Relation, ternary};
use crate::ptx::{
    emulator::{
        code::low_bits,
        modifiers::{Decoded, Modifiers, Refusal},
        numeric::Int,
    },
    isa::{
        Modifier as M,
        Opcode::{self, *},
    },
    module::Selector,
};

type Combine = Box<dyn Fn(i128, i128) -> i128 + Send + Sync>;

fn combine(opcode: Opcode, form: &mut Modifiers) -> Decoded<Combine> {
    Ok(match opcode {
        Vadd | Vadd2 | Vadd4 => Box::new(|a, b| a + b),
        Vsub | Vsub2 | Vsub4 => Box::new(|a, b| a - b),
        Vavrg2 | Vavrg4 => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        Vabsdiff | Vabsdiff2 | Vabsdiff4 => Box::new(|a, b| (a - b).abs()),
        Vmin | Vmin2 | Vmin4 => Box::new(i128::min),
        Vmax | Vmax2 | Vmax4 => Box::new(i128::max),
        Vshl | Vshr => {
            let clamps = form.one_of(&[M::Clamp, M::Wrap]) == Some(M::Clamp);
            Box::new(move |a, by| match if clamps { by.clamp(0, 32) } else { by & 31 } {
                by if opcode == Vshl => a << by,
                by => a >> by,
            })
        }
        Vset | Vset2 | Vset4 => {
            let relation = form.claim(Relation::named).ok_or(Refusal::Form)?;
            Box::new(move |a, b| relation.holds(a, b).into())
        }
        _ => return Err(Refusal::Form),
    })
}

pub fn semantics(opcode: Opcode, modifiers: &[M], selectors: &[Option<Selector>; 3]) -> Decoded<Semantics> {
    let lanes: u32 = match opcode {
        Vadd2 | Vsub2 | Vavrg2 | Vabsdiff2 | Vmin2 | Vmax2 | Vset2 => 2,
        Vadd4 | Vsub4 | Vavrg4 | Vabsdiff4 | Vmin4 | Vmax4 | Vset4 => 4,
        _ => 1,
    };
    let form = &mut Modifiers::new(modifiers);
    let (combine, is_signed) =
        (combine(opcode, form)?, !matches!(opcode, Vset | Vset2 | Vset4) && form.ty()?.is_signed());
    let (signs, saturates, accumulates) =
        ([form.ty()?.is_signed(), form.ty()?.is_signed()], form.has(M::Sat), form.has(M::Add));
    form.finish()?;

    // With no selector, an operand means `lanes` parts from number `first` on.
    let selector = |operand: usize, first: u32| {
        selectors[operand]
            .clone()
            .unwrap_or_else(|| Selector { bits: 32 / lanes, parts: (first..first + lanes).collect() })
    };
    let (written, sources) = (selector(0, 0), [selector(1, 0), selector(2, lanes)]);
    let is_readable =
        |it: &Selector| it.parts.len() == lanes as usize && it.parts.iter().all(|part| part * it.bits < 64);
    let is_writable = |part: &u32| part * written.bits < 32 && (lanes == 1 || *part < lanes);
    let is_plainly_signed = is_signed && signs == [true; 2] && !accumulates && opcode != Vshl;
    let is_as_documented = lanes > 1 || written.bits == 32 && (!saturates || is_plainly_signed);
    if !(sources.iter().all(is_readable) && written.parts.iter().all(is_writable) && is_as_documented) {
        return Err(Refusal::Operands);
    }

    let result = Int::new(written.bits, is_signed);
    Ok(ternary(move |a, b, c| {
        let both = a & low_bits(32) | b << 32;
        written.parts.iter().fold(c, |d, &part| {
            let [a, b] = [0, 1].map(|side| {
                let Selector { bits, parts } = &sources[side];
                let start = if lanes == 1 && *bits < 32 { side as u32 * 32 } else { 0 };
                Int::new(*bits, signs[side]).value(both >> ((start + parts[part as usize] * bits) % 64))
            });
            let value = if saturates { result.value(result.saturate(combine(a, b))) } else { combine(a, b) };
            let shift = part * result.bits;
            match accumulates {
                true => d.wrapping_add(value as u64),
                false => d & !(result.mask << shift) | (value as u64 & result.mask) << shift,
            }
        })
    }))
}
