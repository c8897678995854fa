//! Warnings: code that assembles, and is probably not what its author meant.
//!
//! These look at the text in order and follow no branches. The emulator gives the verdict.

use super::report::{Problem, Report};
use crate::ptx::syntax::{Function, Instruction, Module, Operand, Statement};
use rustc_hash::FxHashMap;

pub fn check(function: &Function, statements: &[&Statement], module: &Module, report: &mut Report) {
    let instructions: &[&Instruction] = &Vec::from_iter(statements.iter().filter_map(|statement| match statement {
        Statement::Instruction(instruction) => Some(instruction),
        _ => None,
    }));
    let declared = statements.iter().filter_map(|statement| match statement {
        Statement::Declare(variable) => Some(variable),
        _ => None,
    });
    let shared = module.variables.iter().chain(declared).filter(|variable| variable.space == "shared");
    let shared: FxHashMap<&str, Holds> =
        shared.map(|variable| (variable.name.as_str(), Holds::SharedAddress)).collect();
    if !shared.is_empty() || instructions.iter().any(|it| is_shared(it)) {
        raw_shared_address(instructions, shared, report);
        // A function's caller may hold the barrier.
        if function.is_entry {
            exchange_without_barrier(instructions, report);
        }
    }
    loops_that_cannot_repeat(statements, report);
}

fn has(instruction: &Instruction, modifier: &str) -> bool {
    instruction.modifiers.iter().any(|word| word.split(':').next() == Some(modifier))
}

fn is_shared(instruction: &Instruction) -> bool {
    has(instruction, "shared")
}

fn address(instruction: &Instruction) -> Option<(&str, i64)> {
    instruction.operands.iter().find_map(|operand| match operand {
        Operand::Address { base: Some(base), offset } => Some((base.as_str(), *offset)),
        _ => None,
    })
}

fn exchange_without_barrier(instructions: &[&Instruction], report: &mut Report) {
    let may_order =
        |it: &&Instruction| matches!(it.opcode.as_str(), "bar" | "barrier" | "mbarrier" | "call") || has(it, "acquire");
    if instructions.iter().any(may_order) {
        return;
    }
    let mut stores = FxHashMap::default();
    let mut last_store = None;
    for access in instructions.iter().filter(|it| is_shared(it)) {
        let Some(address) = address(access) else { continue };
        match (access.opcode.as_str(), last_store) {
            ("st", _) => last_store = Some(*stores.entry(address).or_insert(access.line)),
            // A thread that reads back the very address it wrote exchanges nothing.
            ("ld" | "ldmatrix", Some(line)) if !stores.contains_key(&address) => {
                let message =
                    format!("shared memory is written on line {line} and read here, and the kernel has no barrier");
                let fix = "If one thread reads what another wrote, put `bar.sync 0;` between the two.";
                return report.warn(access.line, Problem::new(message, fix));
            }
            _ => {}
        }
    }
}

/// What a register was computed from. Mixing two gives the later one in this list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    Number,
    SharedAddress,
    Unknown,
}

fn raw_shared_address<'a>(instructions: &[&'a Instruction], mut holds: FxHashMap<&'a str, Holds>, report: &mut Report) {
    let variables = holds.clone();
    for instruction in instructions {
        let opcode = instruction.opcode.as_str();
        if matches!(opcode, "ld" | "st" | "atom" | "red")
            && let Some((base, _)) = address(instruction).filter(|(base, _)| !variables.contains_key(base))
            && let Some(problem) = misused(instruction, base, holds.get(base).copied())
        {
            return report.warn(instruction.line, problem);
        }
        let [Operand::Name(result), sources @ ..] = instruction.operands.as_slice() else { continue };
        let source = |operand: &Operand| match operand {
            Operand::Number(_) => Holds::Number,
            Operand::Name(name) if name.contains("tid.") || name.contains("ctaid.") || name == "%laneid" => {
                Holds::Number
            }
            Operand::Name(name) | Operand::Offset(name, _) => {
                holds.get(name.as_str()).copied().unwrap_or(Holds::Unknown)
            }
            _ => Holds::Unknown,
        };
        let value = match opcode {
            "cvta" => Holds::Unknown,
            // Nobody multiplies or divides an address, so whatever went in, an index comes out.
            "mul" | "div" | "rem" => Holds::Number,
            "mad" => sources.last().map_or(Holds::Unknown, source),
            _ => match sources.iter().map(source).max() {
                Some(Holds::SharedAddress) if opcode == "sub" => Holds::Unknown,
                mixed => mixed.unwrap_or(Holds::Unknown),
            },
        };
        let held = holds.entry(result).or_insert(value);
        *held = if *held == value { value } else { Holds::Unknown };
    }
}

fn misused(access: &Instruction, base: &str, holds: Option<Holds>) -> Option<Problem> {
    match (holds?, is_shared(access)) {
        (Holds::Number, true) => Some(Problem::new(
            format!("`{base}` is a raw shared address: it does not come from a shared variable"),
            "Add the variable's address, taken with `mov`. On sm_90 shared memory starts at 1024, not at 0.",
        )),
        (Holds::SharedAddress, false) => Some(Problem::new(
            format!("`{base}` is a raw shared address, and this access is not to `.shared`"),
            format!("Write `{}.shared`, or convert the address with `cvta.shared`.", access.opcode),
        )),
        _ => None,
    }
}

fn branch_target(instruction: &Instruction) -> Option<&str> {
    match instruction.operands.as_slice() {
        [Operand::Name(label)] if instruction.opcode == "bra" => Some(label),
        _ => None,
    }
}

/// Only its name can tell that a label with no way back to it was meant to start a loop.
fn is_named_as_loop(label: &str) -> bool {
    let label = label.to_ascii_lowercase();
    label.contains("loop")
        && !["end", "exit", "done", "after", "skip", "body", "next", "cont"].iter().any(|it| label.contains(it))
}

fn loops_that_cannot_repeat(statements: &[&Statement], report: &mut Report) {
    #[derive(Default)]
    struct Head {
        line: u32,
        repeats: bool,
        has_dead_branch: bool,
    }
    let mut heads: FxHashMap<&str, Head> = FxHashMap::default();
    let mut is_reachable = true;
    for statement in statements {
        if let Statement::Label { name, line } = statement {
            heads.insert(name, Head { line: *line, ..Head::default() });
            is_reachable = true;
        } else if let Statement::Instruction(instruction) = statement {
            if let Some(head) = branch_target(instruction).and_then(|label| heads.get_mut(label)) {
                head.repeats |= is_reachable;
                head.has_dead_branch |= !is_reachable;
            }
            is_reachable &=
                instruction.guard.is_some() || !matches!(instruction.opcode.as_str(), "bra" | "ret" | "exit");
        }
    }
    for (label, head) in
        heads.iter().filter(|(label, head)| !head.repeats && (head.has_dead_branch || is_named_as_loop(label)))
    {
        let message = format!("the loop at `{label}` cannot repeat: no branch that can run goes back to it");
        report.warn(
            head.line,
            Problem::new(message, format!("End its body with `bra {label};`, and guard the way out.")),
        );
    }
}
