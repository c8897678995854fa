//! The video instructions, which work on parts of words.
//!
//! Not covered: `vmad`, and the kinds of scalar form for which an H100 does not give what the ISA describes.

use super::{
    Decoded, Decoder,
    compare::Relation,
    form::{Form, Refusal, Ty},
};
use crate::{
    lanes::ternary,
    ptx::{
        emulator::{
            code::{Flow, Reg, low_bits},
            numeric::Int,
        },
        syntax::Operand,
    },
};

/// What follows a register in `%r1.b0` or `%r1.h32`: the width of the parts, and their numbers, last first.
struct Selector {
    bits: u32,
    parts: Vec<u32>,
}

fn split_selector(operand: &Operand) -> Option<(&str, Selector)> {
    let Operand::Name(name) = operand else { return None };
    let (register, suffix) = name.rsplit_once('.')?;
    let bits = if suffix.starts_with('b') { 8 } else { 16 };
    let parts = suffix.strip_prefix(['b', 'h'])?.chars().rev().map(|digit| digit.to_digit(64 / bits));
    Some((register, Selector { bits, parts: parts.collect::<Option<_>>()? }))
}

type Operation = Box<dyn Fn(i128, i128) -> i128 + Send + Sync>;

fn operation(form: &mut Form, stem: &str) -> Decoded<Operation> {
    Ok(match stem {
        "vadd" => Box::new(|a, b| a + b),
        "vsub" => Box::new(|a, b| a - b),
        "vavrg" => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        "vabsdiff" => Box::new(|a, b| (a - b).abs()),
        "vmin" => Box::new(i128::min),
        "vmax" => Box::new(i128::max),
        "vshl" | "vshr" => {
            let (left, clamps) = (stem == "vshl", form.one_of(&["clamp", "wrap"]) == Some("clamp"));
            Box::new(move |a, by| match if clamps { by.clamp(0, 32) } else { by & 31 } {
                by if left => a << by,
                by => a >> by,
            })
        }
        "vset" => {
            let relation = form.claim(Relation::named).ok_or(Refusal::Form)?;
            Box::new(move |a, b| relation.holds(a, b).into())
        }
        _ => return Err(Refusal::Form),
    })
}

/// Where in `b << 32 | a` one lane finds an operand, and how it reads it.
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    int: Int,
}

impl<'m> Decoder<'m> {
    pub(super) fn video(&mut self, form: &mut Form<'m>) -> Decoded {
        let stem = form.opcode.trim_end_matches(['2', '4']);
        let lanes: u32 = form.opcode[stem.len()..].parse().ok().filter(|&lanes| lanes <= 4).unwrap_or(1);
        let operation = operation(form, stem)?;
        let is_signed = stem != "vset" && form.ty()?.is_signed();
        let (signs, saturates) = ([form.ty()?.is_signed(), form.ty()?.is_signed()], form.has("sat"));
        let accumulates = form.has("add");

        let mut sources = vec![self.constant(0); 3];
        let mut fields = [Vec::new(), Vec::new()];
        for side in 0..2 {
            let (register, selector) = self.selected(form.operand(side + 1)?, lanes, side as u32 * lanes)?;
            let start = if lanes == 1 && selector.bits < 32 { side as u32 * 32 } else { 0 };
            let int = Int::new(selector.bits, signs[side]);
            fields[side] =
                selector.parts.iter().map(|part| Field { shift: (start + part * int.bits) % 64, int }).collect();
            sources[side] = register;
        }
        if let Some(third) = form.operands.get(3) {
            sources[2] = self.source(third, Ty::U32)?;
        }
        let (target, written) = self.selected(form.operand(0)?, lanes, 0)?;
        let fits = fields.iter().all(|side| side.len() == lanes as usize) && !target.fixed;
        if !fits || written.parts.iter().any(|part| part * written.bits >= 32 || lanes > 1 && *part >= lanes) {
            return Err(Refusal::Operands);
        }

        let is_plainly_signed = is_signed && signs == [true; 2] && !accumulates && stem != "vshl";
        if lanes == 1 && (written.bits < 32 || saturates && !is_plainly_signed) {
            return Err(Refusal::Operands);
        }

        let result = Int::new(written.bits, is_signed);
        let function = ternary(move |a, b, c| {
            let both = a & low_bits(32) | b << 32;
            written.parts.iter().fold(c, |d, &part| {
                let lane = if lanes == 1 { 0 } else { part as usize };
                let [a, b] = [0, 1].map(|side| fields[side][lane]).map(|field| field.int.value(both >> field.shift));
                let value = if saturates { result.value(result.saturate(operation(a, b))) } else { operation(a, b) };
                let shift = part * result.bits;
                match accumulates {
                    true => d.wrapping_add(value as u64),
                    false => d & !(result.mask << shift) | (value as u64 & result.mask) << shift,
                }
            })
        });
        self.compute(target, &sources, function, Flow::Whole);
        Ok(())
    }

    /// With no selector, an operand means `lanes` parts from number `first` on.
    fn selected(&mut self, operand: &'m Operand, lanes: u32, first: u32) -> Decoded<(Reg, Selector)> {
        match split_selector(operand) {
            Some((register, selector)) => Ok((self.read_register(register)?, selector)),
            None => {
                let selector = Selector { bits: 32 / lanes, parts: (first..first + lanes).collect() };
                Ok((self.source(operand, Ty::U32)?, selector))
            }
        }
    }
}
