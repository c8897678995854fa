//! The right results for a block of inputs.

use super::{inputs::Inputs, subject::Function};
use crate::{
    check::{CheckContext, Checked, Path},
    data::{Tensor, Type},
    ir::*,
    lanes::{LaneFn, transfer::narrow},
    reference::{self, Subnormals},
};
use std::ops::Range;

/// Few enough to stay in the nearest cache.
const STRIP: usize = 1024;

pub(super) enum Answer {
    /// The reference's own loop for one operation, which spares billions of checked loads and stores. With it come
    /// which of the sweep's operands it takes, and the type that it gives.
    Operation(LaneFn, Vec<usize>, Type),
    Kernel(Function),
}

impl Answer {
    pub fn new(function: Function) -> Self {
        Self::operation(&function).unwrap_or(Self::Kernel(function))
    }

    /// If the kernel is `out[i] = op(a[i], …)` for every `i`.
    fn operation(function: &Function) -> Option<Self> {
        let program = function.launch.kernel.program()?;
        let actions = Vec::from_iter(program.statements().into_iter().map(|stmt| &stmt.action));
        let [
            Action::Let(index, Expr::Position(Position::Gid, 0)),
            Action::Let(is_inside, Expr::Op(Op::Lt, bound)),
            Action::If { condition, then, .. },
            loads @ ..,
            Action::Let(result, Expr::Op(op, operands)),
            Action::Store(target, stored),
        ] = &actions[..]
        else {
            return None;
        };
        let index = Operand::Value(*index);
        let loaded = |operand: &Operand| {
            loads.iter().find_map(|load| match load {
                Action::Let(value, Expr::Load(Element { memory, index: at }))
                    if (Operand::Value(*value), *at) == (*operand, index) =>
                {
                    let name = program.memory_name(*memory);
                    function.inputs.iter().find(|(input, _)| *input == name).map(|&(_, operand)| operand)
                }
                _ => None,
            })
        };
        let is_plain = *bound == [index, Operand::word(function.result.len)]
            && (*condition, then.len()) == (Operand::Value(*is_inside), loads.len() + 2)
            && (target.index, *stored) == (index, Operand::Value(*result))
            && loads.iter().all(|load| matches!(load, Action::Let(_, Expr::Load(_))));
        let sources = operands.iter().map(loaded).collect::<Option<_>>().filter(|_| is_plain)?;
        Some(Self::Operation(reference::operation(*op, operands[0].ty(), Subnormals::of(program)), sources, result.ty))
    }

    pub fn of(&self, inputs: &Inputs, numbers: Range<u64>, context: &mut CheckContext) -> Checked<Tensor> {
        let (function, sources, ty) = match self {
            Self::Operation(function, sources, ty) => (function, sources, *ty),
            Self::Kernel(function) => return function.apply(&inputs.tensors(numbers)?, Path::Reference, context),
        };
        let (mut rows, mut results) = (vec![[0; STRIP]; sources.len()], [0; STRIP]);
        let mut bytes = vec![0; (numbers.end - numbers.start) as usize * ty.size()];
        for (part, first) in bytes.chunks_mut(STRIP * ty.size()).zip(numbers.step_by(STRIP)) {
            rows.iter_mut().zip(sources).for_each(|(row, &operand)| inputs.fill(row, operand, first));
            function(&mut results, &Vec::from_iter(rows.iter().map(|row| &row[..])));
            match ty.size() {
                1 => narrow::<1>(part, &results),
                2 => narrow::<2>(part, &results),
                4 => narrow::<4>(part, &results),
                _ => narrow::<8>(part, &results),
            }
        }
        Ok(Tensor::from_bytes(ty, bytes)?)
    }
}
