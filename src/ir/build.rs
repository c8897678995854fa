//! Records a program one statement at a time, refusing a bad one as soon as it is written.

use super::*;
use crate::{
    base::{Limit, Location},
    data::Type,
    finding::Finding,
    lanes::Space,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Builder {
    program: Program,
    /// The blocks being written inside the body, outermost first.
    open: Vec<Block>,
    in_scope: Vec<bool>,
    statements: usize,
}

impl Builder {
    pub fn new(name: &str, workgroup: [u32; 3], ftz: bool, at: Location) -> Self {
        let signature = Signature { name: name.into(), workgroup, params: Vec::new(), at };
        let program = Program { ftz, ..Program::new(signature) };
        Self { program, open: Vec::new(), in_scope: Vec::new(), statements: 0 }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Adds a parameter, and gives its index.
    pub fn declare(&mut self, param: Param) -> Result<usize, Finding> {
        self.program.signature.params.push(param);
        self.program.signature.validate()?;
        Ok(self.program.signature.params.len() - 1)
    }

    pub fn array(&mut self, space: Space, name: Option<String>, ty: Type, len: usize, at: &Location) -> Memory {
        let span = self.span(at);
        self.program.arrays.push(Array { space, name, ty, len, span });
        Memory::Array(self.program.arrays.len() - 1)
    }

    pub fn define(&mut self, expr: Expr, at: &Location) -> Result<Value, Finding> {
        let value = self.program.new_value(self.program.type_of(&expr)?);
        self.in_scope.push(false);
        self.push(Action::Let(value, expr), at)?;
        Ok(value)
    }

    pub fn push(&mut self, action: Action, at: &Location) -> Result<(), Finding> {
        if !action.operands().into_iter().all(|operand| self.is_in_scope(operand)) {
            return Err(super::validate::out_of_scope());
        }
        self.program.check_action(&action)?;
        self.statements += 1;
        if !Limit::Statements.allows(self.statements) {
            let message = format!("the kernel's statements are past {}", Limit::Statements.describe());
            let fix = Limit::Statements.fix("loop with `each`, as Rhai's own `for` copies its body every time round");
            return Err(Finding::mistake(message, fix));
        }
        if let Action::Let(value, _) = action {
            self.in_scope[value.id as usize] = true;
        }
        let stmt = Stmt { action, span: self.span(at) };
        self.open.last_mut().unwrap_or(&mut self.program.body).push(stmt);
        Ok(())
    }

    /// Changes several variables at once: each source is read before any variable changes.
    pub fn assign(&mut self, moves: &[(Value, Operand)], at: &Location) -> Result<(), Finding> {
        let mut moves: Vec<_> =
            moves.iter().copied().filter(|&(variable, source)| source != Operand::Value(variable)).collect();
        let changing: FxHashSet<Operand> = moves.iter().map(|&(variable, _)| Operand::Value(variable)).collect();
        for (_, source) in moves.iter_mut().filter(|(_, source)| changing.contains(source)) {
            *source = Operand::Value(self.define(Expr::Copy(*source), at)?);
        }
        moves.into_iter().try_for_each(|(variable, source)| self.push(Action::Set(variable, source), at))
    }

    /// Goes on with `block`, which takes the statements until [`Self::close`].
    pub fn open(&mut self, block: Block) -> Result<(), Finding> {
        if !Limit::Nesting.allows(self.open.len() + 1) {
            let fix = Limit::Nesting.fix("flatten the conditions with `&` or `select`");
            return Err(Finding::mistake(format!("bodies are nested past {}", Limit::Nesting.describe()), fix));
        }
        defined_in(&block).for_each(|value| self.in_scope[value.id as usize] = true);
        self.open.push(block);
        Ok(())
    }

    pub fn close(&mut self) -> Block {
        let block = self.open.pop().unwrap_or_default();
        defined_in(&block).for_each(|value| self.in_scope[value.id as usize] = false);
        block
    }

    pub fn is_in_scope(&self, operand: Operand) -> bool {
        match operand {
            Operand::Value(value) => self.in_scope[value.id as usize],
            Operand::Const(_) => true,
        }
    }

    fn span(&mut self, at: &Location) -> Span {
        let locations = &mut self.program.locations;
        let same_place = |last: &Location| {
            (last.line, last.column) == (at.line, at.column) && std::sync::Arc::ptr_eq(&last.source, &at.source)
        };
        if !locations.last().is_some_and(same_place) {
            locations.push(at.clone());
        }
        Span(locations.len() as u32 - 1)
    }

    pub fn finish(mut self) -> Result<Validated, Finding> {
        self.program.propagate_copies();
        Validated::new(self.program)
    }
}

impl Program {
    /// Removes each copy of which neither side is ever assigned to, and reads the original in its place. Recording a
    /// loop leaves many of them, as it makes a variable of everything that the body might change.
    pub fn propagate_copies(&mut self) {
        let variables = assigned_in(&self.body);
        remove_copies(&mut self.body, &variables, &mut FxHashMap::default());
    }
}

fn remove_copies(block: &mut Block, variables: &FxHashSet<Operand>, originals: &mut FxHashMap<Operand, Operand>) {
    block.retain_mut(|stmt| {
        for operand in stmt.action.operands_mut() {
            *operand = *originals.get(operand).unwrap_or(operand);
        }
        match &mut stmt.action {
            Action::Let(copy, Expr::Copy(original))
                if !variables.contains(&Operand::Value(*copy)) && !variables.contains(original) =>
            {
                originals.insert(Operand::Value(*copy), *original);
                return false;
            }
            Action::If { then, otherwise, .. } => {
                remove_copies(then, variables, originals);
                remove_copies(otherwise, variables, originals);
            }
            Action::Loop(body) => remove_copies(body, variables, originals),
            _ => {}
        }
        true
    });
}
