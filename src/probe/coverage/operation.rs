//! The operations that coverage counts, each in one type.

use crate::{
    data::{Edge, Type},
    ir::*,
};
use strum::VariantArray;

#[derive(Clone, Copy, PartialEq, Eq, Hash, derive_more::Display)]
pub enum Form {
    Table(Op),
    #[display("select")]
    Select,
    /// To this type.
    #[display("cast to {_0}")]
    Cast(Type),
    #[display("bitcast to {_0}")]
    Bitcast(Type),
    Atomic(AtomicOp),
    Warp(WarpOp),
    #[display("mma")]
    Mma,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operation {
    pub form: Form,
    /// That of its operands.
    pub ty: Type,
}

impl Operation {
    /// Every one that a kernel can hold.
    pub fn all() -> Vec<Self> {
        let mut forms = Vec::from_iter(Op::ALL.iter().copied().map(Form::Table).chain([Form::Select]));
        forms.extend([Form::Cast, Form::Bitcast].into_iter().flat_map(|form| Type::SCRIPTED.iter().copied().map(form)));
        forms.extend(AtomicOp::VARIANTS.iter().copied().map(Form::Atomic));
        for (_, op) in WarpOp::ALL {
            // Some have two names.
            if !forms.contains(&Form::Warp(op)) {
                forms.push(Form::Warp(op));
            }
        }
        forms.push(Form::Mma);
        let typed = Type::SCRIPTED.iter().flat_map(|&ty| forms.iter().map(move |&form| Self { form, ty }));
        typed.filter(|operation| operation.exists()).collect()
    }

    fn exists(self) -> bool {
        let ty = self.ty;
        match self.form {
            Form::Table(op) | Form::Warp(WarpOp::Reduce(op)) => op.info().domain.contains(ty),
            Form::Cast(to) => to != ty,
            Form::Bitcast(to) => to != ty && to.size() == ty.size() && to != Type::Bool && ty != Type::Bool,
            Form::Atomic(op) => op.accepts(ty),
            Form::Warp(WarpOp::Ballot) => ty == Type::Bool,
            Form::Select | Form::Warp(WarpOp::Shuffle(_)) => true,
            Form::Mma => ty == Type::F16,
        }
    }

    pub(super) fn of(action: &Action, program: &Program) -> Option<Self> {
        let (form, ty) = match action {
            Action::Let(_, Expr::Op(op, operands)) => (Form::Table(*op), operands[0].ty()),
            Action::Let(value, Expr::Select(_)) => (Form::Select, value.ty),
            Action::Let(_, Expr::Cast(from, to)) => (Form::Cast(*to), from.ty()),
            Action::Let(_, Expr::Bitcast(from, to)) => (Form::Bitcast(*to), from.ty()),
            Action::Let(value, Expr::Atomic(op, ..)) => (Form::Atomic(*op), value.ty),
            Action::Let(_, Expr::Warp(op, operands)) => (Form::Warp(*op), operands[0].ty()),
            Action::Mma { a, .. } => (Form::Mma, program.memory(a.start.memory).ty),
            _ => return None,
        };
        Some(Self { form, ty }).filter(|operation| operation.exists())
    }

    /// The classes of operand that count: none where values are only moved, or come from other threads too.
    pub fn edges(self) -> impl Iterator<Item = Edge> {
        Edge::all(self.ty).filter(move |_| matches!(self.form, Form::Table(_) | Form::Cast(_)))
    }
}
