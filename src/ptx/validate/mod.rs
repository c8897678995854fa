//! The validator: refuses the PTX that `ptxas` refuses, and resolves the rest into a typed [`Module`].
//!
//! It runs nothing, and does not know what the emulator supports. Where `ptxas` is laxer than the ISA's text,
//! so is the validator: a valid kernel must never be refused. The lint is the validator with some warnings.

mod call;
mod declaration;
mod function;
mod instruction;
mod operand;
mod operand_type;
mod report;
mod scope;
mod suggest;
mod target;
mod warnings;

pub use report::Lint;

use super::{
    Module,
    module::Role,
    syntax::{self, Origin},
};
use crate::{base::Location, finding::Finding, ptx::invalid};
use report::Report;
use scope::Scope;
use target::Target;

/// Gives the user's own line for an instruction, from its line in the PTX and its `.loc` chain.
pub type Locate<'a> = &'a dyn Fn(u32, &[Origin]) -> Option<Location>;

pub fn validate(syntax: &syntax::Module, locate: Locate) -> Result<Module, Vec<Finding>> {
    let mut report = Report::new(&syntax.source);
    require_kernel(syntax, &mut report);
    finish(resolve(syntax, locate, &mut report), report)
}

/// For one module of a program, which may have only variables.
pub fn validate_part(syntax: &syntax::Module, locate: Locate) -> Result<Module, Vec<Finding>> {
    let mut report = Report::new(&syntax.source);
    finish(resolve(syntax, locate, &mut report), report)
}

fn finish(module: Module, report: Report) -> Result<Module, Vec<Finding>> {
    Some(report.finish().errors).filter(|errors| !errors.is_empty()).map_or(Ok(module), Err)
}

pub fn lint(syntax: &syntax::Module, locate: Locate) -> Lint {
    let mut report = Report::new(&syntax.source);
    require_kernel(syntax, &mut report);
    warnings::check(&resolve(syntax, locate, &mut report), &mut report);
    report.finish()
}

/// The module lacks whatever `report` refuses.
fn resolve(syntax: &syntax::Module, locate: Locate, report: &mut Report) -> Module {
    let mut scope = Scope::new(syntax, Target::of(&syntax.header, report));

    // A name is known only from its declaration on, so variables and functions are taken in the file's order.
    let (mut variables, mut functions) = (syntax.variables.iter().peekable(), syntax.functions.iter().peekable());
    loop {
        let next_function = functions.peek().map_or(u32::MAX, |function| function.line);
        if let Some(variable) = variables.next_if(|variable| variable.line <= next_function) {
            scope.add(variable, Role::Module, report);
        } else if let Some(function) = functions.next() {
            function::resolve(function, locate, &mut scope, report);
        } else {
            break;
        }
    }
    declaration::check_constant_bank(&scope.module, report);
    syntax.aliases.iter().for_each(|alias| report.check(alias.line, call::check_alias(alias, syntax)));
    for (line, _) in (1..).zip(syntax.source.text.lines()).filter(|(_, text)| !text.is_ascii()) {
        report.refuse(line, invalid("PTX must be ASCII, even in comments", "Remove the other characters."));
    }
    scope.module
}

fn require_kernel(syntax: &syntax::Module, report: &mut Report) {
    if !syntax.functions.iter().any(|function| function.is_entry && function.body.is_some()) {
        report.refuse(syntax.header.version_line, invalid("the module has no kernel", "Define one with `.entry`."));
    }
}
