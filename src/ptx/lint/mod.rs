//! Refuses the PTX that `ptxas` refuses, and warns of what is legal but suspect.
//!
//! It runs nothing, and does not know what the emulator supports. Where `ptxas` is laxer than the ISA's text,
//! so is the lint: a valid kernel must never be refused.

mod call;
mod declaration;
mod form;
mod function;
mod instruction;
mod operand;
mod report;
mod rule;
mod scope;

mod special;
mod suggest;
mod suspect;
mod target;
mod types;

pub use declaration::bytes;

use super::syntax::Module;
use crate::finding::Finding;
use report::{Problem, Report, require};
use scope::{Role, Scope};
use target::Target;

/// Both lists are in the file's order.
#[derive(Debug, Default)]
pub struct Lint {
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

pub fn lint(module: &Module) -> Lint {
    let mut report = Report::new(&module.source);
    let target = Target::of(module, &mut report);
    let mut scope = Scope::new(target);

    // A name is known only from its declaration on, so variables and functions are taken in the file's order.
    let mut variables = module.variables.iter().peekable();
    let mut functions = module.functions.iter().peekable();
    loop {
        let next_function = functions.peek().map_or(u32::MAX, |function| function.line);
        if let Some(variable) = variables.next_if(|variable| variable.line <= next_function) {
            report.check(variable.line, declaration::check(variable, Role::Module, &scope));
            report.check(variable.line, scope.declare_variable(variable, Role::Module));
        } else if let Some(function) = functions.next() {
            function::check(function, module, &mut scope, &mut report);
        } else {
            break;
        }
    }
    declaration::check_constant_bank(module, &mut report);
    module.aliases.iter().for_each(|alias| report.check(alias.line, call::check_alias(alias, module)));
    check_text(module, &mut report);
    if !module.functions.iter().any(|function| function.is_entry && function.body.is_some()) {
        report.refuse(module.version_line, Problem::new("the module has no kernel", "Define one with `.entry`."));
    }
    report.finish()
}

fn check_text(module: &Module, report: &mut Report) {
    if module.source.text.is_ascii() {
        return;
    }
    for (line, text) in (1..).zip(module.source.text.lines()) {
        let outcome = require!(text.is_ascii(), "PTX must be ASCII, even in comments", "Remove the other characters.");
        report.check(line, outcome);
    }
}
