//! One kernel or function: its signature, its limits, and the walk through its body.

use super::{
    Locate, call, declaration, instruction,
    report::{Checked, Report, require},
    scope::{Binding, Scope},
    target::Target,
};
use crate::{
    finding::Finding,
    ptx::{
        self, Symbol,
        cfg::Cfg,
        invalid,
        isa::{Directive::*, Gate, StateSpace},
        module::{Body, Label, Role, VariableId},
        syntax::{Function, Statement, Variable},
    },
};
use rustc_hash::FxHashSet;

pub fn resolve<'a>(function: &'a Function, locate: Locate, scope: &mut Scope<'a>, report: &mut Report) {
    let (&Function { is_entry, line, .. }, number) = (function, scope.function_number(&function.name));
    report.check(line, check_signature(function, scope));
    report.check(line, check_directives(function, scope.target));
    let binding = Binding { symbol: Symbol::Function(number), line, signature: Some(function) };
    report.check(line, scope.declare(&function.name, binding));
    let (name, directives) = (function.name.clone(), function.directives.clone());
    let mut resolved = ptx::Function { name, is_entry, line, directives, ..ptx::Function::default() };
    if let Some(statements) = &function.body {
        scope.enter();
        let mut declare = |all: &'a [Variable], role| all.iter().map(|it| scope.add(it, role, report)).collect();
        resolved.returns = declare(&function.returns, Role::Output);
        resolved.params = declare(&function.params, if is_entry { Role::KernelInput } else { Role::Input });
        let mut walk = Walk { body: Body::default(), locate, scope, report };
        walk.block(statements);
        resolved.body = Some(Body { cfg: Cfg::new(&walk.body).into(), ..walk.body });
        scope.leave();
    }
    if is_entry {
        check_sizes(&resolved, scope, report);
    }
    if scope.module.functions[number].body.is_none() {
        scope.module.functions[number] = resolved;
    }
}

fn check_signature(function: &Function, scope: &Scope) -> Checked {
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
            *is_extern || call::is_defined(name, scope.syntax),
            "`{name}` is never defined",
            "Give it a body, or remove it."
        )?;
    }
    let Some(Binding { symbol: Symbol::Function(_), signature: Some(earlier), .. }) = scope.find(name) else {
        return Ok(());
    };
    let shape = |function: &Function| {
        [&function.returns, &function.params].map(|list| list.iter().map(|it| it.bytes()).collect::<Vec<_>>())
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
        let (for_kernels, most, gate) = match name {
            Noreturn => (false, 0, Gate::Since((6, 4), 30)),
            AbiPreserve | AbiPreserveControl => (false, 1, Gate::Since((9, 0), 80)),
            LocalMaxnreg => continue,
            Maxntid | Reqntid => (true, 3, Gate::Open),
            Reqnctapercluster => (true, 3, Gate::Since((7, 8), 90)),
            Explicitcluster | Maxclusterrank => (true, 1, Gate::Since((7, 8), 90)),
            Blocksareclusters => (true, 0, Gate::Since((9, 0), 90)),
            Maxnreg | Minnctapersm | Maxnctapersm => (true, 1, Gate::Open),
        };
        let owner = if for_kernels { ".entry" } else { ".func" };
        require!(for_kernels == function.is_entry, "`.{name}` belongs on `{owner}` only", "Remove it.")?;
        require!(numbers.len() <= most, "`.{name}` has too many numbers", "Give at most {most}.")?;
        require!(!for_kernels || !numbers.contains(&0), "`.{name}` cannot be 0", "Give a positive number.")?;
        gate.admit(target, || format!("`.{name}`"))?;
    }
    let has = |wanted| function.directives.iter().any(|(name, _)| *name == wanted);
    require!(!(has(Maxntid) && has(Reqntid)), "`.maxntid` and `.reqntid` exclude each other", "Keep one.")
}

fn check_sizes(kernel: &ptx::Function, Scope { module, target, .. }: &Scope, report: &mut Report) {
    let limit = if target.version >= (8, 1) { 32764 } else { 4352 };
    if let Some((line, end)) = declaration::first_beyond(limit, kernel.params.iter().map(|&id| &module[id])) {
        let message = format!("the parameters reach {end} bytes here, and the limit is {limit}");
        report.refuse(line, invalid(message, "Pass large data through a pointer."));
    }
    let Some(body) = &kernel.body else { return };
    // The module's arrays count only against the kernels that name them.
    let named = FxHashSet::from_iter(body.instructions.iter().flat_map(ptx::Instruction::symbols));
    let outer = (0..module.variables.len()).map(VariableId).filter(|&id| module[id].role == Role::Module);
    let all = outer.filter(|&id| named.contains(&Symbol::Variable(id, 0))).chain(body.variables.iter().copied());
    let shared = all.map(|id| &module[id]).filter(|it| it.space == StateSpace::Shared && !it.is_extern);
    let limit = if target.is_specific { 228 * 1024 } else { 48 * 1024 };
    if let Some((line, end)) = declaration::first_beyond(limit, shared) {
        let message = format!("static shared memory reaches {end} bytes here, and the limit is {limit}");
        report.refuse(line, invalid(message, "Use less, or make it dynamic with `.extern .shared`."));
    }
}

struct Walk<'a, 'w, 'r> {
    body: Body,
    locate: Locate<'w>,
    scope: &'w mut Scope<'a>,
    report: &'w mut Report<'r>,
}

impl<'a> Walk<'a, '_, '_> {
    fn declare(&mut self, name: &'a str, symbol: Symbol, line: u32, signature: Option<&'a Function>) {
        self.report.check(line, self.scope.declare(name, Binding { symbol, line, signature }));
    }

    fn block(&mut self, statements: &'a [Statement]) {
        // Labels alone may be used before they appear.
        for statement in statements {
            if let Statement::Label { name, line } = statement {
                self.declare(name, Symbol::Label(self.body.labels.len()), *line, None);
                self.body.labels.push(Label { name: name.clone(), line: *line, position: 0 });
            }
        }
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Label { name, .. } => {
                if let Some(Binding { symbol: Symbol::Label(label), .. }) = self.scope.find(name) {
                    self.body.labels[label].position = self.body.instructions.len();
                }
            }
            Statement::Declare(variable) => self.body.variables.push(self.scope.add(variable, Role::Body, self.report)),
            Statement::Targets { name, targets, line } => {
                let targets = targets.iter().map(|target| self.scope.binding(target)).collect::<Checked<Vec<_>>>();
                let targets = targets.map_err(|problem| self.report.refuse(*line, problem)).unwrap_or_default();
                let symbol = Symbol::Targets(self.body.branch_tables.len());
                self.declare(name, symbol, *line, targets.first().and_then(|it| it.signature));
                let label =
                    |target: &Binding| if let Symbol::Label(label) = target.symbol { Some(label) } else { None };
                self.body.branch_tables.push(targets.iter().map_while(label).collect());
            }
            Statement::Prototype(prototype) => {
                self.report.check(prototype.line, check_directives(prototype, self.scope.target));
                self.declare(&prototype.name, Symbol::Prototype, prototype.line, Some(prototype));
            }
            Statement::Scope(inner) => {
                self.scope.enter();
                self.block(inner);
                self.scope.leave();
            }
            Statement::Instruction(written) => {
                let origin = (self.locate)(written.line, &written.origins);
                match instruction::resolve(written, self.scope) {
                    Ok((instruction, warning)) => {
                        warning.into_iter().for_each(|problem| {
                            self.report.warn(written.line, Finding { at: origin.clone(), ..problem })
                        });
                        self.body.instructions.push(ptx::Instruction { origin, ..instruction });
                    }
                    Err(problem) => self.report.refuse(written.line, Finding { at: origin.clone(), ..problem }),
                }
            }
        }
    }
}
