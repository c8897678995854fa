//! A scripted program in the protocol's words.

use super::{
    BackendError,
    protocol::{self, Scripted, Source, Statement},
};
use crate::{data::Type, ir::*};

pub fn encode(program: &Program) -> Result<Scripted, BackendError> {
    let array = |it: &Array| protocol::Array { space: it.space.to_string(), ty: it.ty.to_string(), len: it.len };
    let (name, arrays) = (program.signature.name.clone(), program.arrays.iter().map(array).collect());
    Ok(Scripted { name, ftz: program.ftz, arrays, body: block(&program.body)? })
}

/// With neither a buffer nor a value yet.
pub fn encode_param(param: &Param) -> protocol::Param {
    let role = match param.role {
        Role::Input => protocol::Role::Input,
        Role::Output => protocol::Role::Output,
        Role::Inout => protocol::Role::Inout,
        Role::Scalar => protocol::Role::Scalar,
    };
    let (name, ty) = (param.name.clone(), param.ty.to_string());
    protocol::Param { name, role, ty, len: Some(param.len), buffer: None, value: None }
}

/// A statement's name, and the types that a back end needs it for.
pub fn operation(action: &Action) -> (String, Vec<Type>) {
    let (name, types) = match action {
        Action::Let(result, expr) => match expr {
            Expr::Op(op, operands) => (op.name(), vec![operands[0].ty()]),
            Expr::Warp(op, operands) => return (op.to_string(), vec![operands[0].ty()]),
            Expr::Atomic(op, ..) => return (op.to_string(), vec![result.ty]),
            Expr::Position(position, _) => return (position.to_string(), vec![result.ty]),
            Expr::Cast(from, to) => ("cast", vec![from.ty(), *to]),
            Expr::Bitcast(from, to) => ("bitcast", vec![from.ty(), *to]),
            Expr::Copy(_) => ("copy", vec![result.ty]),
            Expr::Param(_) => ("param", vec![result.ty]),
            Expr::LaneId => ("lane_id", vec![result.ty]),
            Expr::Select(_) => ("select", vec![result.ty]),
            Expr::Load(_) => ("load", vec![result.ty]),
        },
        Action::Set(variable, _) => ("set", vec![variable.ty]),
        Action::Store(_, value) => ("store", vec![value.ty()]),
        Action::If { .. } => ("if", Vec::new()),
        Action::Loop(_) => ("loop", Vec::new()),
        Action::Break => ("break", Vec::new()),
        Action::Barrier => ("barrier", Vec::new()),
        Action::GridBarrier => ("grid_barrier", Vec::new()),
        Action::Assert(..) => ("assert", Vec::new()),
        Action::Mma { .. } => ("mma", Vec::new()),
    };
    (name.into(), types)
}

fn block(block: &Block) -> Result<Vec<Statement>, BackendError> {
    block.iter().map(|stmt| statement(&stmt.action)).collect()
}

fn statement(action: &Action) -> Result<Statement, BackendError> {
    let args = action.operands().into_iter().map(operand).collect();
    let mut statement = Statement { op: operation(action).0, args, ..Statement::default() };
    match action.elements().first().map(|element| element.memory) {
        Some(Memory::Buffer(index)) => statement.param = Some(index),
        Some(Memory::Array(index)) => statement.array = Some(index),
        None => {}
    }
    match action {
        Action::Let(result, expr) => {
            statement.result = Some(operand(Operand::Value(*result)));
            match *expr {
                Expr::Param(index) => statement.param = Some(index),
                Expr::Position(_, axis) => statement.axis = Some(axis as u8),
                _ => {}
            }
        }
        Action::Set(variable, _) => statement.args.insert(0, operand(Operand::Value(*variable))),
        Action::If { then, otherwise, .. } => statement.blocks = vec![block(then)?, block(otherwise)?],
        Action::Loop(body) => statement.blocks = vec![block(body)?],
        Action::Mma { .. } => return Err(BackendError::Lacks("`mma`, which the protocol does not carry".into())),
        Action::Store(..) | Action::Break | Action::Barrier | Action::GridBarrier | Action::Assert(..) => {}
    }
    Ok(statement)
}

fn operand(operand: Operand) -> protocol::Operand {
    let source = match operand {
        Operand::Value(value) => Source::Value(value.id),
        Operand::Const(scalar) => Source::Bits(scalar.bits),
    };
    protocol::Operand { ty: operand.ty().to_string(), source }
}
