//! Applies an operation to every lane of operands that broadcast.

use super::{
    Result,
    cast::{cast, converter},
    floats, integers,
    lanes::{BLOCK, BlockFn, build, ternary, with_bits},
    layout::{broadcast, common_shape},
};
use crate::{
    base::Cores,
    data::{DataError, Tensor, Type},
    ir::Op,
};

/// Lanes that are worth a thread of their own.
const PART: usize = 1 << 20;

/// The operands have one type.
pub fn operate(op: Op, operands: &[Tensor]) -> Result {
    let (ty, domain) = (operands[0].ty(), op.info().domain);
    // A kernel has no `erf` in f64, but an expected value should.
    if !domain.contains(ty) && (op, ty) != (Op::Erf, Type::F64) {
        let fix = "convert the tensor with `t.cast(TYPE)`";
        return Err(DataError::malformed(format!("`{op}` takes {domain}, not {ty}"), fix));
    }
    let operands = operands.iter().map(|operand| cast(operand, ty)).collect::<Result<Vec<_>>>()?;
    apply(&operation(op, ty), op.result(ty), &Vec::from_iter(&operands))
}

pub(super) fn operation(op: Op, ty: Type) -> BlockFn {
    match ty {
        Type::F32 => floats::single(op),
        Type::F64 => floats::double(op),
        _ if ty.is_float() => in_f64(floats::for_short(op), ty, op.result(ty)),
        _ => integers::operation(op, ty),
    }
}

pub fn pow(base: &Tensor, exponent: &Tensor) -> Result {
    let ty = base.ty();
    if ty == Type::Bool || ty.is_signed() && exponent.iter().any(|lane| lane.int() < 0) {
        let message = "`pow` takes floats, or integers with no exponent below zero";
        return Err(DataError::malformed(message, "convert the tensors with `t.cast(F64)`"));
    }
    let function = match ty {
        _ if exponent.is_flat() && exponent.len() == 1 && exponent.at(0).number().to_f64() == 2.0 => {
            return operate(Op::Mul, &[base.clone(), base.clone()]);
        }
        Type::F32 => floats::single_pow(),
        Type::F64 => floats::double_pow(),
        _ if ty.is_float() => in_f64(floats::double_pow(), ty, ty),
        _ => integers::pow(ty),
    };
    apply(&function, ty, &[base, exponent])
}

/// `condition` is of bools, and the two others have one type.
pub fn select(condition: &Tensor, then: &Tensor, otherwise: &Tensor) -> Result {
    let choose = with_bits!(then.ty(), |T| ternary(|holds: u32, a: T, b: T| if holds != 0 { a } else { b }));
    apply(&choose, then.ty(), &[condition, then, otherwise])
}

/// Gives a function of f64 lanes operands of `ty`, and rounds its results once.
fn in_f64(function: BlockFn, ty: Type, result: Type) -> BlockFn {
    let (widen, narrow) = (converter(ty, Type::F64), converter(Type::F64, result));
    Box::new(move |out, blocks| {
        let (bytes, mut wide) = (out.len() / result.size() * 8, [[0; BLOCK * 8]; 4]);
        let [results, operands @ ..] = &mut wide;
        operands.iter_mut().zip(blocks).for_each(|(operand, block)| widen(&mut operand[..bytes], &[block]));
        let operands = operands.each_ref().map(|operand| &operand[..bytes]);
        if result == Type::Bool {
            return function(out, &operands[..blocks.len()]);
        }
        function(&mut results[..bytes], &operands[..blocks.len()]);
        narrow(out, &[&results[..bytes]]);
    })
}

/// There are at most three operands.
pub(super) fn apply(function: &BlockFn, result: Type, operands: &[&Tensor]) -> Result {
    let shape = common_shape(operands.iter().map(|operand| operand.shape()))?;
    Tensor::byte_len(result, shape.lanes())?;
    // A single number needs no more than one block of itself.
    let spread = |operand: &&Tensor| match operand.len() {
        1 => broadcast(&operand.slice(0..1), &BLOCK.min(shape.lanes()).into()),
        _ => broadcast(operand, &shape),
    };
    let operands = operands.iter().map(spread).collect::<Result<Vec<_>>>()?;
    let fill = |(part, out): (usize, &mut [u8])| {
        for (out, first) in out.chunks_mut(BLOCK * result.size()).zip((part * PART..).step_by(BLOCK)) {
            let mut blocks: [&[u8]; 3] = [&[]; 3];
            for (block, operand) in blocks.iter_mut().zip(&operands) {
                let size = operand.ty().size();
                *block = &operand.bytes()[first % operand.len() * size..][..out.len() / result.size() * size];
            }
            function(out, &blocks[..operands.len()]);
        }
    };
    build(result, &shape, |out| {
        Cores::idle((shape.lanes() - 1) / PART).share(out.chunks_mut(PART * result.size()).enumerate(), fill)
    })
}
