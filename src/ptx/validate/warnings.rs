//! Warnings: code that assembles, and is probably not what its author meant.
//!
//! They come from reading the instructions in order, so they can be wrong. The emulator gives the verdict.

use super::report::Report;
use crate::{
    finding::Finding,
    ptx::{
        Instruction, Module, Operand, Symbol, invalid,
        isa::{Effect, Modifier, Opcode, Special, StateSpace::Shared},
        module::{Body, Reference},
    },
};
use rustc_hash::FxHashMap;

pub fn check(module: &Module, report: &mut Report) {
    for function in &module.functions {
        let Some(body) = &function.body else { continue };
        // A function's caller may hold the barrier.
        let exchange = function.is_entry.then(|| exchange_without_barrier(&body.instructions)).flatten();
        for (instruction, problem) in raw_shared_address(&body.instructions, module).into_iter().chain(exchange) {
            report.warn(instruction.line, Finding { at: instruction.origin.clone(), ..problem });
        }
        loops_that_cannot_repeat(body, report);
    }
}

fn address(instruction: &Instruction) -> Option<(&Reference, i64)> {
    instruction.operands.iter().find_map(|operand| match operand {
        Operand::Address { base: Some(base), offset } => Some((base, *offset)),
        _ => None,
    })
}

fn exchange_without_barrier(instructions: &[Instruction]) -> Option<(&Instruction, Finding)> {
    let may_order = |it: &Instruction| {
        matches!(it.effect, Effect::Barrier | Effect::Mbarrier)
            || it.opcode == Opcode::Call
            || it.has(Modifier::Acquire)
    };
    if instructions.iter().any(may_order) {
        return None;
    }
    let (mut stores, mut last_store) = (FxHashMap::default(), None);
    for access in instructions.iter().filter(|it| it.is_in(Shared)) {
        let Some(address) = address(access).map(|(base, offset)| (base.symbol, offset)) else { continue };
        match (access.opcode, last_store) {
            (Opcode::St, _) => last_store = Some(*stores.entry(address).or_insert(access.line)),
            // A thread that reads back the very address it wrote exchanges nothing.
            (Opcode::Ld | Opcode::Ldmatrix, Some(line)) if !stores.contains_key(&address) => {
                let message =
                    format!("shared memory is written on line {line} and read here, and the kernel has no barrier");
                let fix = "If one thread reads what another wrote, put `bar.sync 0;` between the two.";
                return Some((access, invalid(message, fix)));
            }
            _ => {}
        }
    }
    None
}

/// What a register was computed from. Mixing two gives the later one in this list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    Number,
    SharedAddress,
    Unknown,
}

fn raw_shared_address<'m>(instructions: &'m [Instruction], module: &Module) -> Option<(&'m Instruction, Finding)> {
    let mut holds: FxHashMap<Symbol, Holds> = FxHashMap::default();
    for instruction in instructions {
        if matches!(instruction.effect, Effect::Load | Effect::Store | Effect::Atomic)
            && let Some((base, _)) = address(instruction)
            && let Some(problem) = misused(instruction, module.name(base), holds.get(&base.symbol).copied())
        {
            return Some((instruction, problem));
        }
        let [Operand::Name(result), sources @ ..] = instruction.operands.as_slice() else { continue };
        let source = |operand: &Operand| match operand {
            Operand::Number(_) => Holds::Number,
            Operand::Name(name) | Operand::Offset(name, _) => match name.symbol {
                Symbol::Special(special) if special.is_vector() || special == Special::Laneid => Holds::Number,
                symbol if module.variable_in(Shared, symbol).is_some() => Holds::SharedAddress,
                symbol => holds.get(&symbol).copied().unwrap_or(Holds::Unknown),
            },
            _ => Holds::Unknown,
        };
        let value = match instruction.opcode {
            Opcode::Cvta => Holds::Unknown,
            // Nobody multiplies or divides an address, so whatever went in, an index comes out.
            Opcode::Mul | Opcode::Div | Opcode::Rem => Holds::Number,
            Opcode::Mad => sources.last().map_or(Holds::Unknown, source),
            opcode => match sources.iter().map(source).max() {
                Some(Holds::SharedAddress) if opcode == Opcode::Sub => Holds::Unknown,
                mixed => mixed.unwrap_or(Holds::Unknown),
            },
        };
        let held = holds.entry(result.symbol).or_insert(value);
        *held = if *held == value { value } else { Holds::Unknown };
    }
    None
}

fn misused(access: &Instruction, base: &str, holds: Option<Holds>) -> Option<Finding> {
    match (holds?, access.is_in(Shared)) {
        (Holds::Number, true) => Some(invalid(
            format!("`{base}` is a raw shared address: it does not come from a shared variable"),
            "Add the variable's address, taken with `mov`. On sm_90 shared memory starts at 1024, not at 0.",
        )),
        (Holds::SharedAddress, false) => Some(invalid(
            format!("`{base}` is a raw shared address, and this access is not to `.shared`"),
            format!("Write `{}.shared`, or convert the address with `cvta.shared`.", access.opcode),
        )),
        _ => None,
    }
}

/// Only its name can tell that a label with no way back to it was meant to start a loop.
fn is_named_as_loop(label: &str) -> bool {
    let label = label.to_ascii_lowercase();
    label.contains("loop")
        && !["end", "exit", "done", "after", "skip", "body", "next", "cont"].iter().any(|it| label.contains(it))
}

fn loops_that_cannot_repeat(body: &Body, report: &mut Report) {
    // For each label that a later branch names, whether any such branch can run.
    let (is_reachable, mut repeats) = (body.cfg.reachability(), vec![None; body.labels.len()]);
    for branch in 0..body.instructions.len() {
        for label in body.branch_targets(branch).filter(|&label| body.labels[label].position <= branch) {
            repeats[label] = repeats[label].max(Some(is_reachable(branch)));
        }
    }
    for (label, repeats) in body.labels.iter().zip(repeats).filter(|(label, _)| is_reachable(label.position)) {
        if !repeats.unwrap_or_else(|| !is_named_as_loop(&label.name)) {
            let message = format!("the loop at `{}` cannot repeat: no branch that can run goes back to it", label.name);
            let fix = format!("End its body with `bra {};`, and guard the way out.", label.name);
            report.warn(label.line, invalid(message, fix));
        }
    }
}
