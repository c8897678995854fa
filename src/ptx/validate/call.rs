//! A call against the signature of what it calls.

use super::{
    operand_type::OperandType,
    report::{Checked, require},
    scope::{Binding, Scope, Value},
};
use crate::ptx::{
    Operand, Symbol, invalid,
    isa::{Effect, StateSpace},
    module::Role,
    syntax::{Alias, Declaration, Function, Module},
};

pub fn is_defined(name: &str, module: &Module) -> bool {
    module.functions.iter().any(|function| function.name == name && function.body.is_some())
        || module.aliases.iter().any(|alias| alias.name == name)
}

pub fn check_alias(Alias { name, target, .. }: &Alias, module: &Module) -> Checked {
    let is_target = |function: &Function| function.name == *target && function.body.is_some() && !function.is_entry;
    require!(
        module.functions.iter().any(is_target),
        "`{name}` is an alias of `{target}`, which is no `.func` with a body",
        "Name a function that this module defines."
    )
}

/// The functions that the driver links in.
fn is_provided(name: &str) -> bool {
    matches!(name, "vprintf" | "vfprintf" | "malloc" | "free" | "__assertfail" | "__profile")
        || ["cuda", "__cuda", "cnp"].iter().any(|prefix| name.starts_with(prefix))
}

fn leading_list(operands: &[Operand]) -> (&[Operand], &[Operand]) {
    match operands {
        [Operand::List(list), rest @ ..] => (list, rest),
        _ => (&[], operands),
    }
}

/// Gives the call's effect, as a failed assertion never returns.
pub fn check(operands: &[Operand], scope: &Scope) -> Checked<Effect> {
    let malformed = || invalid("this call is malformed", "Write `call (result), function, (arguments);`.");
    let (results, [Operand::Name(target), rest @ ..]) = leading_list(operands) else { return Err(malformed()) };
    let (name, (arguments, rest)) = (scope.module.name(target), leading_list(rest));
    let callee = match (scope.binding(name)?, rest) {
        (Binding { symbol: Symbol::Function(_), signature: Some(callee), .. }, []) => {
            require!(!callee.is_entry, "`{name}` is a kernel, and cannot be called", "Make it a `.func`.")?;
            let is_linked = !callee.is_extern || is_provided(name) || is_defined(name, scope.syntax);
            require!(is_linked, "`{name}` is not defined in this module", "Add its definition to the file.")?;
            callee
        }
        (Binding { symbol: Symbol::Variable(..), .. }, []) => {
            let fix = "Declare a `.callprototype`, and give its label as the last operand.";
            return Err(invalid(format!("the call through `{name}` has no signature"), fix));
        }
        (_, [Operand::Name(last)]) => match scope.binding(scope.module.name(last))? {
            Binding { signature: Some(callee), .. } => callee,
            // The contents of a table of functions in memory are not followed.
            Binding { symbol: Symbol::Variable(table, _), .. } if !scope.module[table].initial.is_empty() => {
                return Ok(Effect::Call);
            }
            _ => {
                let message = format!("`{}` is no signature", scope.module.name(last));
                return Err(invalid(message, "Name a `.callprototype` or `.calltargets`."));
            }
        },
        _ => return Err(malformed()),
    };
    for (what, given, formals) in [("results", results, &callee.returns), ("arguments", arguments, &callee.params)] {
        let (has, wants) = (given.len(), formals.len());
        // A last parameter with no size holds optional arguments.
        let is_variadic = formals.last().is_some_and(|last| last.dimensions == [None]);
        require!(
            has == wants || is_variadic && has + 1 == wants,
            "the call has {has} {what}, and `{name}` has {wants}",
            "Make the call agree with the declaration."
        )?;
        given.iter().zip(formals).try_for_each(|(operand, formal)| check_argument(operand, formal, scope))?;
    }
    Ok(if name == "__assertfail" && callee.is_extern { Effect::Trap } else { Effect::Call })
}

fn check_argument(operand: &Operand, formal: &Declaration, scope: &Scope) -> Checked {
    let Some(reference) = operand.name() else { return Ok(()) };
    let name = scope.module.name(reference);
    let matches = match scope.value(reference) {
        Value::Register { ty, .. } => formal.dimensions.is_empty() && OperandType::from(formal.ty).accepts(ty, false),
        Value::Memory(variable) => {
            require!(
                variable.space == StateSpace::Param && variable.role == Role::Body,
                "`{name}` cannot be passed in a call",
                "Pass a register, or a `.param` declared for this call."
            )?;
            let is_same_size = variable.bytes() == formal.bytes() || formal.dimensions == [None];
            is_same_size && variable.dimensions.is_empty() == formal.dimensions.is_empty()
        }
        _ => true,
    };
    let (ty, size, line) = (&formal.ty, formal.bytes(), formal.line);
    require!(
        matches,
        "`{name}` does not match the parameter on line {line}",
        "Pass {size} bytes, declared `.{ty}` as the parameter is."
    )
}
