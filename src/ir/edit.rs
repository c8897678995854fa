//! Writes a program from Rust, afresh or as a changed copy of another. Nothing is checked until the end.

use super::*;
use crate::{
    data::{Scalar, Type},
    finding::Finding,
};

pub struct Editor {
    /// Its body is the block that is being written.
    pub program: Program,
    /// The script position that new statements get.
    pub span: Span,
    /// How many statements [`Self::copy`] has visited.
    copied: usize,
}

impl Operand {
    pub const fn of(ty: Type, bits: u64) -> Self {
        Self::Const(Scalar::from_bits(ty, bits))
    }

    pub const fn word(number: usize) -> Self {
        Self::of(Type::U32, number as u64)
    }
}

impl Editor {
    pub fn new(signature: Signature) -> Self {
        Self::like(&Program::new(signature))
    }

    /// Has all of `original` but its statements.
    pub fn like(original: &Program) -> Self {
        let mut program = Program { body: Vec::new(), ..original.clone() };
        if program.locations.is_empty() {
            program.locations.push(program.signature.at.clone());
        }
        Self { program, span: Span(0), copied: 0 }
    }

    /// Gives `edit` each statement to push, change or leave out, after it has had those inside it.
    /// They are numbered in the order of [`Program::walk`].
    pub fn copy(&mut self, block: &Block, edit: &mut dyn FnMut(&mut Self, usize, Action)) {
        for stmt in block {
            let number = self.copied;
            self.copied += 1;
            let action = match &stmt.action {
                Action::If { condition, then, otherwise } => Action::If {
                    condition: *condition,
                    then: self.nested(|editor| editor.copy(then, edit)),
                    otherwise: self.nested(|editor| editor.copy(otherwise, edit)),
                },
                Action::Loop(body) => Action::Loop(self.nested(|editor| editor.copy(body, edit))),
                plain => plain.clone(),
            };
            self.span = stmt.span;
            edit(self, number, action);
        }
    }

    pub fn push(&mut self, action: Action) {
        self.program.body.push(Stmt { action, span: self.span });
    }

    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        let (outer, span) = (std::mem::take(&mut self.program.body), self.span);
        write(self);
        self.span = span;
        std::mem::replace(&mut self.program.body, outer)
    }

    pub fn when(&mut self, condition: Operand, write: impl FnOnce(&mut Self)) {
        let then = self.nested(write);
        self.push(Action::If { condition, then, otherwise: Vec::new() });
    }

    pub fn variable(&mut self, expr: Expr) -> Value {
        // An ill-typed expression is refused by `finish`.
        let value = self.program.new_value(self.program.type_of(&expr).unwrap_or(Type::Bool));
        self.push(Action::Let(value, expr));
        value
    }

    pub fn define(&mut self, expr: Expr) -> Operand {
        Operand::Value(self.variable(expr))
    }

    pub fn op<const N: usize>(&mut self, op: Op, operands: [Operand; N]) -> Operand {
        self.define(Expr::Op(op, operands.into()))
    }

    pub fn cast(&mut self, operand: Operand, to: Type) -> Operand {
        if operand.ty() == to { operand } else { self.define(Expr::Cast(operand, to)) }
    }

    /// The bits of a number as an unsigned one. All NaNs give the same, as no path promises a payload.
    pub fn portable_bits(&mut self, operand: Operand) -> Operand {
        let (ty, unsigned) = (operand.ty(), operand.ty().unsigned());
        let Some(format) = ty.format() else { return self.cast(operand, unsigned) };
        let (is_nan, bits) = (self.op(Op::IsNan, [operand]), self.define(Expr::Bitcast(operand, unsigned)));
        self.define(Expr::Select([is_nan, Operand::of(unsigned, format.quiet_nan()), bits]))
    }

    /// The linear index of `position` within `extents`, with x counting fastest.
    pub fn flat(&mut self, position: Position, extents: [u32; 3]) -> Operand {
        let (mut flat, mut stride) = (self.define(Expr::Position(position, 0)), extents[0] as usize);
        for axis in [1, 2].into_iter().filter(|&axis| extents[axis] > 1) {
            let along = self.define(Expr::Position(position, axis));
            let part = self.op(Op::Mul, [along, Operand::word(stride)]);
            flat = self.op(Op::Add, [flat, part]);
            stride *= extents[axis] as usize;
        }
        flat
    }

    /// Each thread's linear index in a launch of `grid`.
    pub fn thread(&mut self, grid: [u32; 3]) -> Operand {
        let workgroup = self.program.signature.workgroup;
        self.flat(Position::Gid, [0, 1, 2].map(|axis| grid[axis].saturating_mul(workgroup[axis])))
    }

    /// Adds a parameter, and gives its index.
    pub fn declare(&mut self, name: impl Into<String>, role: Role, ty: Type, len: usize) -> usize {
        let Signature { params, at, .. } = &mut self.program.signature;
        params.push(Param { name: name.into(), role, ty, len, shape: None, at: at.clone() });
        params.len() - 1
    }

    pub fn finish(self) -> Result<Validated, Finding> {
        Validated::new(self.program)
    }
}

impl Program {
    /// A copy, made by [`Editor::copy`].
    pub fn edited(&self, mut edit: impl FnMut(&mut Editor, usize, Action)) -> Program {
        let mut editor = Editor::like(self);
        editor.copy(&self.body, &mut edit);
        editor.program
    }

    /// In the order of [`Self::walk`].
    pub fn statements(&self) -> Vec<&Stmt> {
        let mut statements = Vec::new();
        self.walk(|stmt| statements.push(stmt));
        statements
    }

    /// How many times each value is read, by its id.
    pub fn reads(&self) -> Vec<usize> {
        let mut reads = vec![0; self.value_count as usize];
        self.walk(|stmt| {
            for operand in stmt.action.operands() {
                if let Operand::Value(value) = operand {
                    reads[value.id as usize] += 1;
                }
            }
        });
        reads
    }
}

impl Action {
    /// The elements that the statement itself reads or writes.
    pub fn elements_mut(&mut self) -> Vec<&mut Element> {
        match self {
            Self::Let(_, Expr::Load(element) | Expr::Atomic(_, element, _)) | Self::Store(element, _) => vec![element],
            Self::Mma { sum, a, b } => vec![&mut sum.start, &mut a.start, &mut b.start],
            _ => Vec::new(),
        }
    }

    pub fn elements(&self) -> Vec<Element> {
        match self {
            Self::If { .. } | Self::Loop(_) => Vec::new(),
            plain => plain.clone().elements_mut().into_iter().map(|element| *element).collect(),
        }
    }
}
