//! Programs as text for people.

use super::*;
use itertools::Itertools;
use std::fmt::{self, Display, Formatter};

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Signature { name, workgroup, params, .. } = &self.signature;
        writeln!(f, "kernel {name:?}, workgroup {workgroup:?}{} {{", if self.ftz { ", ftz" } else { "" })?;
        for param in params {
            writeln!(f, "    {param}")?;
        }
        for (index, array) in self.arrays.iter().enumerate() {
            writeln!(f, "    {}: {}[{}]", self.memory_name(Memory::Array(index)), array.ty, array.len)?;
        }
        self.print_block(f, &self.body, 1)?;
        writeln!(f, "}}")
    }
}

impl Program {
    /// Whatever the two are named, and wherever they were written.
    pub fn has_same_code(&self, other: &Self) -> bool {
        let code = |program: &Self| {
            let text = program.to_string();
            (program.ftz, text.lines().skip(1).filter_map(|line| line.split(" // ").next()).join("\n"))
        };
        code(self) == code(other)
    }

    fn print_block(&self, f: &mut Formatter<'_>, block: &Block, depth: usize) -> fmt::Result {
        let indent = "    ".repeat(depth);
        for stmt in block {
            let line = format!("{indent}{}", self.describe(&stmt.action));
            writeln!(f, "{line:<56} // {}", self.location(stmt.span))?;
            match &stmt.action {
                Action::If { then, otherwise, .. } => {
                    self.print_block(f, then, depth + 1)?;
                    if !otherwise.is_empty() {
                        writeln!(f, "{indent}}} else {{")?;
                        self.print_block(f, otherwise, depth + 1)?;
                    }
                }
                Action::Loop(body) => self.print_block(f, body, depth + 1)?,
                _ => continue,
            }
            writeln!(f, "{indent}}}")?;
        }
        Ok(())
    }

    /// A statement's first line.
    fn describe(&self, action: &Action) -> String {
        let tile = |tile: &Tile| format!("tile({}, {})", self.element(&tile.start), tile.stride);
        match action {
            Action::Let(value, expr) => format!("let {value}: {} = {}", value.ty, self.expression(expr)),
            Action::Set(value, operand) => format!("{value} = {operand}"),
            Action::Store(element, operand) => format!("{} = {operand}", self.element(element)),
            Action::If { condition, .. } => format!("if {condition} {{"),
            Action::Loop(_) => "loop {".into(),
            Action::Break => "break".into(),
            Action::Barrier => "barrier()".into(),
            Action::GridBarrier => "grid_barrier()".into(),
            Action::Assert(condition, why) => format!("assert({condition}, {why:?})"),
            Action::Mma { sum, a, b } => format!("mma({}, {}, {})", tile(sum), tile(a), tile(b)),
        }
    }

    fn expression(&self, expr: &Expr) -> String {
        let list = |operands: &[Operand]| operands.iter().map(Operand::to_string).join(", ");
        match expr {
            Expr::Copy(operand) => operand.to_string(),
            Expr::Param(index) => self.signature.params[*index].name.clone(),
            Expr::Position(position, axis) => format!("{position}({axis})"),
            Expr::LaneId => "lane_id()".into(),
            Expr::Op(op, operands) => format!("{op}({})", list(operands)),
            Expr::Select(operands) => format!("select({})", list(operands)),
            Expr::Cast(operand, _) => format!("cast({operand})"),
            Expr::Bitcast(operand, _) => format!("bitcast({operand})"),
            Expr::Load(element) => self.element(element),
            Expr::Atomic(op, element, operands) if operands.is_empty() => format!("{op}({})", self.element(element)),
            Expr::Atomic(op, element, operands) => format!("{op}({}, {})", self.element(element), list(operands)),
            Expr::Warp(op, operands) => format!("{op}({})", list(operands)),
        }
    }

    fn element(&self, element: &Element) -> String {
        format!("{}[{}]", self.memory_name(element.memory), element.index)
    }
}
