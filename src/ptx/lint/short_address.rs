//! Global and generic accesses through a 32-bit register.
//!
//! `ptxas` refuses one only if it survives optimization. So it is an error when the address is computed and the
//! access has an effect, and a warning otherwise.

use super::{
    form::is_space,
    report::{Problem, Report},
    scope::{Scope, Value},
};
use crate::ptx::syntax::{Instruction, Operand};

/// The register, if this is such an access.
pub fn base<'a>(access: &'a Instruction, scope: &Scope) -> Option<&'a str> {
    let name = match (access.opcode.as_str(), access.operands.as_slice()) {
        ("st" | "red", [Operand::Address { base, .. }, ..])
        | ("ld" | "atom", [_, Operand::Address { base, .. }, ..]) => base.as_ref()?,
        _ => return None,
    };
    let is_windowed = access.modifiers.iter().any(|word| word == "async" || is_space(word) && word != "global");
    (!is_windowed && matches!(scope.value(name), Ok(Value::Register { ty, .. }) if ty.bits == 32)).then_some(name)
}

pub fn check(access: &Instruction, base: &str, instructions: &[&Instruction], report: &mut Report) {
    let is_computed = instructions.iter().any(|it| match it.operands.as_slice() {
        [Operand::Name(result), source, ..] => {
            result == base && !matches!(source, Operand::Number(_)) && !std::ptr::eq(*it, access)
        }
        _ => false,
    });
    let results = access.operands.first().map_or(&[][..], elements);
    let later = instructions.iter().filter(|it| it.line > access.line);
    let mut sources = later.flat_map(|it| it.operands.iter().skip(1)).flat_map(elements);
    let has_effect = access.opcode != "ld" || sources.any(|source| results.contains(source));
    let problem = Problem::new(
        format!("the address in `{base}` has 32 bits, and global and generic addresses have 64"),
        "Use a 64-bit register, or name the state space, such as `.shared`.",
    );
    if is_computed && has_effect { report.refuse(access.line, problem) } else { report.warn(access.line, problem) }
}

fn elements(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::Vector(items) => items,
        _ => std::slice::from_ref(operand),
    }
}
