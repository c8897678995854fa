//! The faults that can be planted in PTX, be it a user's own or what NVRTC made of their CUDA.

use super::scripted::changed;
use crate::{
    data::{Scalar, Type},
    ptx::{
        rewrite::Written,
        syntax::{Literal, Operand},
    },
};

const OPCODES: [(&str, &str); 10] = [
    ("add", "sub"),
    ("sub", "add"),
    ("mul", "add"),
    ("div", "mul"),
    ("rem", "div"),
    ("min", "max"),
    ("max", "min"),
    ("and", "or"),
    ("or", "and"),
    ("xor", "or"),
];
const RELATIONS: [(&str, &str); 8] = [
    ("lt", "le"),
    ("gt", "ge"),
    ("eq", "ne"),
    ("lo", "ls"),
    ("hi", "hs"),
    ("ltu", "leu"),
    ("gtu", "geu"),
    ("equ", "neu"),
];
const UNARY: [&str; 14] =
    ["neg", "abs", "not", "sqrt", "rsqrt", "rcp", "ex2", "lg2", "sin", "cos", "tanh", "popc", "clz", "brev"];
const WITH_CONSTANTS: [&str; 19] = [
    "add", "sub", "mul", "mad", "fma", "div", "rem", "min", "max", "and", "or", "xor", "shl", "shr", "mov", "selp",
    "setp", "atom", "red",
];

/// What each fault is, and the text that takes the instruction's place. Some may not be valid PTX.
pub(super) fn faults(written: &Written) -> Vec<(String, String)> {
    let Written { instruction, operands, .. } = written;
    let (opcode, modifiers, spelling) = (instruction.opcode.as_str(), &instruction.modifiers, instruction.spelling());
    let ty = modifiers.last().map_or("", String::as_str);
    let has = |modifier: &str| modifiers.iter().any(|own| own == modifier);
    let respelt = |other: String| (format!("`{spelling}` becomes `{other}`"), written.with(&other, operands));
    let dropped = |text: String| (format!("`{spelling}` is dropped"), text);
    let bits = ty.replacen(['s', 'u', 'f'], "b", 1);
    let is_ordering = opcode == "setp" && !ty.contains('f') && !has("eq") && !has("ne");

    let mut faults = Vec::new();
    match (opcode, &operands[..]) {
        _ if has("param") => return faults,
        ("setp", [.., bound]) => {
            let swaps = || RELATIONS.into_iter().chain(RELATIONS.map(|(from, to)| (to, from)));
            faults.extend(
                swaps()
                    .find(|(from, _)| has(from))
                    .map(|(from, to)| respelt(spelling.replacen(&format!(".{from}."), &format!(".{to}."), 1))),
            );
            if is_ordering && operands.len() == 3 {
                let (way, by) =
                    if ["lt", "ge", "lo", "hs"].into_iter().any(has) { ("less", "sub") } else { ("more", "add") };
                let compared =
                    written.with(&spelling, &[operands[0].clone(), operands[1].clone(), "%moved_bound".into()]);
                let text = format!("{{ .reg .{ty} %moved_bound; {by}.{ty} %moved_bound, {bound}, 1; {compared} }}");
                faults.push((format!("the right side of `{spelling}` is one {way}"), text));
            }
        }
        ("shl", _) => faults.push(respelt(format!("shr.{ty}"))),
        ("shr", _) => faults.push(respelt(format!("shl.{bits}"))),
        ("fma" | "mad", [product @ .., _]) => faults.push((
            format!("`{spelling}` loses its addend"),
            written.with(&spelling.replacen(opcode, "mul", 1), product),
        )),
        ("selp", [to, a, b, condition]) => faults.push((
            format!("the sides of `{spelling}` are swapped"),
            written.with(&spelling, &[to, b, a, condition].map(String::clone)),
        )),
        ("bar" | "barrier", _) if !has("red") => faults.push(dropped(String::new())),
        ("st" | "red", _) => faults.push(dropped(String::new())),
        ("atom", [to, ..]) => faults.push(dropped(written.with(&format!("mov.{bits}"), &[to.clone(), "0".into()]))),
        ("shfl", [to, from, ..]) => {
            let (to, is_valid) = to.split_once('|').map_or((to.as_str(), None), |(to, is_valid)| (to, Some(is_valid)));
            let is_valid = is_valid.map(|is_valid| written.with("mov.pred", &[is_valid.into(), "1".into()]));
            faults.push(dropped(
                written.with("mov.b32", &[to.into(), from.clone()]) + is_valid.unwrap_or_default().as_str(),
            ));
        }
        (_, [_, _]) if UNARY.contains(&opcode) => {
            faults.push(dropped(written.with(&format!("mov.{}", if ty == "pred" { ty } else { &bits }), operands)))
        }
        _ => faults.extend(OPCODES.iter().find(|(from, _)| *from == opcode).map(|(_, other)| {
            let kept =
                modifiers.iter().map(String::as_str).filter(|modifier| !["lo", "approx", "full"].contains(modifier));
            respelt([*other].into_iter().chain(kept).collect::<Vec<_>>().join("."))
        })),
    }

    for (place, operand) in instruction.operands.iter().enumerate().take(operands.len()) {
        let constant = match operand {
            _ if !WITH_CONSTANTS.contains(&opcode) || is_ordering || ty == "pred" => continue,
            Operand::Number(Literal::Int(int)) => Scalar::from_bits(Type::I64, *int as u64),
            Operand::Number(Literal::Single(bits)) => Scalar::from_bits(Type::F32, (*bits).into()),
            Operand::Number(Literal::Double(bits)) => Scalar::from_bits(Type::F64, *bits),
            _ => continue,
        };
        let Some((how, other)) = changed(constant) else { continue };
        let mut mutated = operands.clone();
        mutated[place] = match other.ty {
            Type::F32 => format!("0f{:08X}", other.bits),
            Type::F64 => format!("0d{:016X}", other.bits),
            _ => other.to_string(),
        };
        faults.push((
            format!("the constant in operand {place} of `{spelling}` is {how}"),
            written.with(&spelling, &mutated),
        ));
    }
    faults
}
