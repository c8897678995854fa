//! One kernel or function: its signature, its limits, and the walk through its body.

use super::{
    call, declaration,
    instruction::{self, Coverage},
    report::{Checked, Problem, Report, require},
    scope::{Role, Scope, Symbol},
    suspect,
    target::{Gate, Target},
};
use crate::ptx::syntax::{Function, Module, Operand, Statement, Variable};

pub fn check<'a>(function: &'a Function, module: &'a Module, scope: &mut Scope<'a>, report: &mut Report) {
    report.check(function.line, check_signature(function, module, scope));
    report.check(function.line, check_directives(function, scope.target));
    report.check(function.line, scope.declare(&function.name, Symbol::Function(function), function.line));
    let Some(body) = &function.body else { return };

    scope.enter();
    let input = if function.is_entry { Role::KernelInput } else { Role::Input };
    for (variables, role) in [(&function.returns, Role::Output), (&function.params, input)] {
        variables.iter().for_each(|variable| declare(variable, role, scope, report));
    }
    Walk { function, module, scope, report }.block(body);
    scope.leave();

    let statements: Vec<_> = function.statements().collect();
    if function.is_entry {
        check_parameter_size(function, scope.target, report);
        check_shared_size(&statements, module, scope.target, report);
    }
    suspect::check(function, &statements, module, report);
}

fn declare<'a>(variable: &'a Variable, role: Role, scope: &mut Scope<'a>, report: &mut Report) {
    let outcome = declaration::check(variable, role, scope);
    report.check(variable.line, outcome.and(scope.declare_variable(variable, role)));
}

fn check_signature(function: &Function, module: &Module, scope: &Scope) -> Checked {
    let Function { name, is_entry, is_extern, .. } = function;
    require!(
        !is_entry || function.returns.is_empty(),
        "the kernel `{name}` returns a value",
        "Store results through a pointer."
    )?;
    if function.body.is_some() {
        require!(!is_extern, "`{name}` is `.extern`, but has a body", "Remove `.extern`.")?;
    } else {
        require!(
            *is_extern || call::is_defined(name, module),
            "`{name}` is never defined",
            "Give it a body, or remove it."
        )?;
    }
    let Some(Symbol::Function(earlier)) = scope.find(name) else { return Ok(()) };
    let shape = |function: &Function| {
        [&function.returns, &function.params].map(|list| list.iter().map(declaration::bytes).collect::<Vec<_>>())
    };
    let line = earlier.line;
    require!(
        shape(earlier) == shape(function) && earlier.is_entry == *is_entry,
        "`{name}` has another signature on line {line}",
        "Make the two agree."
    )
}

fn check_directives(function: &Function, target: Target) -> Checked {
    for (name, numbers) in &function.directives {
        let (for_kernels, most, gate) = match name.as_str() {
            "noreturn" => (false, 0, Gate::Since((6, 4), 30)),
            "abi_preserve" | "abi_preserve_control" => (false, 1, Gate::Since((9, 0), 80)),
            "local_maxnreg" => continue,
            "maxntid" | "reqntid" => (true, 3, Gate::OPEN),
            "reqnctapercluster" => (true, 3, Gate::Since((7, 8), 90)),
            "explicitcluster" | "maxclusterrank" => (true, 1, Gate::Since((7, 8), 90)),
            "blocksareclusters" => (true, 0, Gate::Since((9, 0), 90)),
            _ => (true, 1, Gate::OPEN),
        };
        let owner = if for_kernels { ".entry" } else { ".func" };
        require!(for_kernels == function.is_entry, "`.{name}` belongs on `{owner}` only", "Remove it.")?;
        require!(numbers.len() <= most, "`.{name}` has too many numbers", "Give at most {most}.")?;
        require!(!for_kernels || !numbers.contains(&0), "`.{name}` cannot be 0", "Give a positive number.")?;
        gate.admit(target, || format!("`.{name}`"))?;
    }
    let has = |wanted: &str| function.directives.iter().any(|(name, _)| name == wanted);
    require!(!(has("maxntid") && has("reqntid")), "`.maxntid` and `.reqntid` exclude each other", "Keep one.")
}

fn check_parameter_size(kernel: &Function, target: Target, report: &mut Report) {
    let limit = if target.version >= (8, 1) { 32764 } else { 4352 };
    if let Some((variable, end)) = declaration::first_beyond(limit, kernel.params.iter()) {
        let message = format!("the parameters reach {end} bytes here, and the limit is {limit}");
        report.refuse(variable.line, Problem::new(message, "Pass large data through a pointer."));
    }
}

fn check_shared_size(statements: &[&Statement], module: &Module, target: Target, report: &mut Report) {
    let limit = if target.is_specific { 228 * 1024 } else { 48 * 1024 };
    let is_static = |variable: &&Variable| variable.space == "shared" && !variable.is_extern;
    let own = statements.iter().filter_map(|statement| match statement {
        Statement::Declare(variable) => Some(variable),
        _ => None,
    });
    // The module's arrays count only against the kernels that name them.
    let is_named = |variable: &&Variable| {
        let names = |operand: &Operand| {
            matches!(operand, Operand::Name(name) | Operand::Offset(name, _) | Operand::Address { base: Some(name), .. }
                if *name == variable.name)
        };
        statements
            .iter()
            .any(|statement| matches!(statement, Statement::Instruction(it) if it.operands.iter().any(names)))
    };
    let arrays = module.variables.iter().filter(is_static).filter(is_named).chain(own.filter(is_static));
    if let Some((variable, end)) = declaration::first_beyond(limit, arrays) {
        let message = format!("static shared memory reaches {end} bytes here, and the limit is {limit}");
        report.refuse(variable.line, Problem::new(message, "Use less, or make it dynamic with `.extern .shared`."));
    }
}

struct Walk<'a, 'w, 'r> {
    function: &'a Function,
    module: &'a Module,
    scope: &'w mut Scope<'a>,
    report: &'w mut Report<'r>,
}

impl<'a> Walk<'a, '_, '_> {
    fn block(&mut self, statements: &'a [Statement]) {
        // Labels alone may be used before they appear.
        for statement in statements {
            if let Statement::Label { name, line } = statement {
                self.report.check(*line, self.scope.declare(name, Symbol::Label, *line));
            }
        }
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Label { .. } => {}
            Statement::Declare(variable) => declare(variable, Role::Body, self.scope, self.report),
            Statement::Targets { name, targets, line } => {
                let declared = targets.iter().try_for_each(|target| self.scope.symbol(target).map(drop));
                self.report.check(*line, declared.and(self.scope.declare(name, Symbol::Targets(targets), *line)));
            }
            Statement::Prototype { name, line } => {
                let mut prototypes = self.function.prototypes.iter();
                if let Some(prototype) = prototypes.find(|it| it.line == *line && it.name == *name) {
                    self.report.check(*line, check_directives(prototype, self.scope.target));
                    self.report.check(*line, self.scope.declare(name, Symbol::Prototype(prototype), *line));
                }
            }
            Statement::Scope(inner) => {
                self.scope.enter();
                self.block(inner);
                self.scope.leave();
            }
            Statement::Instruction(instruction) => match instruction::check(instruction, self.scope) {
                Ok(Coverage::Partial(problem)) => self.report.warn(instruction.line, problem),
                Ok(Coverage::Full) if instruction.opcode == "call" => {
                    self.report.check(instruction.line, call::check(instruction, self.module, self.scope));
                }
                outcome => self.report.check(instruction.line, outcome.map(drop)),
            },
        }
    }
}
