//! A call against the signature of what it calls.

use super::{
    declaration::bytes,
    report::{Checked, Problem, require},
    scope::{Role, Scope, Symbol, Value},
    types::Type,
};
use crate::ptx::syntax::{Alias, Function, Instruction, Module, Operand, Variable};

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

pub fn check(call: &Instruction, module: &Module, scope: &Scope) -> Checked {
    let malformed = || Problem::new("this call is malformed", "Write `call (result), function, (arguments);`.");
    let (results, [Operand::Name(name), rest @ ..]) = leading_list(&call.operands) else { return Err(malformed()) };
    let (arguments, rest) = leading_list(rest);
    let callee = match (scope.symbol(name)?, rest) {
        (Symbol::Function(callee), []) => {
            require!(!callee.is_entry, "`{name}` is a kernel, and cannot be called", "Make it a `.func`.")?;
            let is_linked = !callee.is_extern || is_provided(name) || is_defined(name, module);
            require!(is_linked, "`{name}` is not defined in this module", "Add its definition to the file.")?;
            callee
        }
        (Symbol::Variable(..), []) => {
            let fix = "Declare a `.callprototype`, and give its label as the last operand.";
            return Err(Problem::new(format!("the call through `{name}` has no signature"), fix));
        }
        (_, [Operand::Name(signature)]) => match indirect_signature(signature, scope)? {
            Some(callee) => callee,
            None => return Ok(()),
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
    Ok(())
}

/// `None` for a table of functions in memory, whose contents are not followed.
fn indirect_signature<'a>(name: &str, scope: &Scope<'a>) -> Checked<Option<&'a Function>> {
    let symbol = match scope.symbol(name)? {
        Symbol::Targets([first, ..]) => scope.symbol(first)?,
        symbol => symbol,
    };
    match symbol {
        Symbol::Prototype(function) | Symbol::Function(function) => Ok(Some(function)),
        Symbol::Variable(table, _) if table.initializer.is_some() => Ok(None),
        _ => Err(Problem::new(format!("`{name}` is no signature"), "Name a `.callprototype` or `.calltargets`.")),
    }
}

fn check_argument(operand: &Operand, formal: &Variable, scope: &Scope) -> Checked {
    let name = match operand {
        Operand::Name(name) if name != "_" => name,
        _ => return Ok(()),
    };
    let wanted = Type::named(&formal.ty);
    let agrees = |ty: Type| wanted.is_none_or(|wanted| wanted.accepts(ty, false));
    let matches = match scope.value(name)? {
        Value::Register { ty, .. } => formal.dimensions.is_empty() && agrees(ty),
        Value::Memory(variable, role) => {
            require!(
                variable.space == "param" && role == Role::Body,
                "`{name}` cannot be passed in a call",
                "Pass a register, or a `.param` declared for this call."
            )?;
            let is_same_size = bytes(variable) == bytes(formal) || formal.dimensions == [None];
            is_same_size && variable.dimensions.is_empty() == formal.dimensions.is_empty()
        }
        _ => true,
    };
    let (ty, size, line) = (&formal.ty, bytes(formal), formal.line);
    require!(
        matches,
        "`{name}` does not match the parameter on line {line}",
        "Pass {size} bytes, declared `.{ty}` as the parameter is."
    )
}
