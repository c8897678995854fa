//! Whole-tensor arithmetic, so that an expected value needs no Rhai loop over lanes.

use crate::{
    data::{Number, Scalar, Tensor, Type},
    ir::Op,
    reference::{self, Subnormals},
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::{FromScript, describe, plain},
    },
};
use rhai::INT;

const LANES_AT_ONCE: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Fold {
    Reduce,
    Scan,
}

pub(super) fn bind(api: &mut Api) {
    api.about("The sum of its lanes, as a plain number.");
    api.tensor_method("sum(tensor)", |_, tensor| {
        if tensor.ty().is_float() {
            return value(floats(&tensor).sum::<f64>());
        }
        let fix = "use `reduce_rows`, which wraps in the tensor's type";
        let sum = INT::try_from(tensor.iter().map(Scalar::int).sum::<i128>());
        sum.map_or_else(|_| mistake("the sum does not fit a plain number", fix), value)
    });
    for op in [Op::Min, Op::Max] {
        api.about(format!("The `{op}` of all its lanes, as a plain number. It is NaN if any lane is."));
        api.tensor_method(&format!("{op}(tensor)"), move |_, tensor| {
            // The operation drops NaNs, and `max(abs(got - wanted)) < bound` must not hold for one.
            if tensor.ty().is_float() && floats(&tensor).any(f64::is_nan) {
                return value(f64::NAN);
            }
            match fold(op, &tensor, tensor.len().max(1), Fold::Reduce)?.iter().next() {
                Some(extreme) => Ok(plain(extreme)),
                None => mistake(format!("an empty tensor has no `{op}`"), "check its length first"),
            }
        });
    }
    for (name, kind, gives) in
        [("reduce_rows", Fold::Reduce, "a lane for each row"), ("scan_rows", Fold::Scan, "every step")]
    {
        api.about(format!("Folds each row from the left by an operation such as \"add\", and gives {gives}."));
        api.tensor_method(&format!("{name}(tensor, op, row_len)"), move |call, tensor| {
            let name: String = call.arg(1)?;
            let Some(op) = Op::named(&name, 2).filter(|op| op.result(tensor.ty()) == tensor.ty()) else {
                let fix = "use an operation of two operands, such as \"add\" or \"max\"";
                return mistake(format!("`{name}` cannot fold a row"), fix);
            };
            value(fold(op, &tensor, row_len(&tensor, call.arg(2)?)?, kind)?)
        });
    }
    api.about("The lanes that an integer tensor names.");
    api.tensor_method("gather(tensor, indices)", |call, tensor| {
        let (indices, len) = (call.arg::<Tensor>(1)?, tensor.len());
        if !indices.ty().is_int() || indices.iter().any(|index| !(0..len as i128).contains(&index.int())) {
            let message = format!("not all of {indices} are indices of a tensor of {len}");
            return mistake(message, format!("use integers within 0..{len}"));
        }
        value(Tensor::tabulate(tensor.ty(), indices.len(), |index| tensor.at(indices.at(index).bits as usize).bits)?)
    });
    api.about("The transpose of a row-major matrix.");
    api.tensor_method("transpose(tensor, row_len)", |call, tensor| {
        let columns = row_len(&tensor, call.arg(1)?)?;
        let rows = tensor.len() / columns;
        value(Tensor::tabulate(tensor.ty(), tensor.len(), |index| {
            tensor.at(index % rows * columns + index / rows).bits
        })?)
    });
    api.about("The product of two row-major float matrices, summed in f64 and rounded once.");
    api.tensor_method("matmul(a, b, inner_len)", matmul);
}

/// An operation of the table on every lane. A plain number stands for a tensor that is full of it.
pub(super) fn operate(call: &Call, op: Op, like: &Tensor) -> Outcome {
    require_domain(op, like.ty())?;
    let operand = |given: &rhai::Dynamic| match Tensor::from_script(given) {
        Some(tensor) if (tensor.ty(), tensor.len()) == (like.ty(), like.len()) => Ok(tensor),
        Some(_) => mistake(
            format!("`{op}` cannot join {} and {}", describe(&rhai::Dynamic::from(like.clone())), describe(given)),
            "give tensors of one length and type; `t.cast(TYPE)` converts one",
        ),
        None => call.tensor(like.ty(), std::slice::from_ref(given)),
    };
    let operands: Vec<Tensor> = call.args.iter().map(operand).collect::<Outcome<_>>()?;
    let (function, mut results) = (reference::operation(op, like.ty(), Subnormals::Keep), Vec::new());
    let result = |index: usize| -> Outcome<u64> {
        if index.is_multiple_of(LANES_AT_ONCE) {
            let lanes = index..like.len().min(index + LANES_AT_ONCE);
            let row = |operand: &Tensor| match operand.len() {
                1 => vec![lane_bits(operand.at(0)); lanes.len()],
                _ => lanes.clone().map(|lane| lane_bits(operand.at(lane))).collect(),
            };
            let rows: Vec<Vec<u64>> = operands.iter().map(row).collect();
            results.resize(lanes.len(), 0);
            function(&mut results, &Vec::from_iter(rows.iter().map(Vec::as_slice)));
        }
        Ok(results[index % LANES_AT_ONCE])
    };
    value(Tensor::try_tabulate(op.result(like.ty()), like.len(), result)?)
}

/// Any word but 0 is true, and the operations take only 0 and 1.
pub(super) fn lane_bits(scalar: Scalar) -> u64 {
    if scalar.ty == Type::Bool { (scalar.bits != 0).into() } else { scalar.bits }
}

fn require_domain(op: Op, ty: Type) -> Outcome<()> {
    match op.info().domain {
        domain if domain.contains(ty) => Ok(()),
        domain => mistake(format!("`{op}` takes {domain}, not {ty}"), "convert the tensor with `t.cast(TYPE)`"),
    }
}

fn row_len(tensor: &Tensor, len: usize) -> Outcome<usize> {
    if len > 0 && tensor.len().is_multiple_of(len) {
        return Ok(len);
    }
    mistake(
        format!("a tensor of {} is not made of rows of {len}", tensor.len()),
        "give a length that divides the tensor's",
    )
}

/// From left to right along each row, in the tensor's own type.
fn fold(op: Op, tensor: &Tensor, row_len: usize, kind: Fold) -> Outcome<Tensor> {
    require_domain(op, tensor.ty())?;
    let (function, mut total) = (reference::operation(op, tensor.ty(), Subnormals::Keep), 0);
    let totals = tensor.iter().map(lane_bits).enumerate().filter_map(|(index, bits)| {
        total = if index % row_len == 0 { bits } else { reference::evaluate(&function, &[total, bits]) };
        (kind == Fold::Scan || index % row_len == row_len - 1).then_some(total)
    });
    Ok(Tensor::from_bits(tensor.ty(), &totals.collect::<Vec<_>>())?)
}

fn floats(tensor: &Tensor) -> impl Iterator<Item = f64> {
    tensor.iter().map(|element| element.number().to_f64())
}

/// Sums in f64, and rounds once.
fn matmul(call: &Call, a: Tensor) -> Outcome {
    let b: Tensor = call.arg(1)?;
    let inner = row_len(&a, row_len(&b, call.arg(2)?)?)?;
    if a.ty() != b.ty() || !a.ty().is_float() {
        let fix = "convert them with `t.cast(TYPE)`";
        return mistake(format!("`matmul` takes floats of one type, not {} and {}", a.ty(), b.ty()), fix);
    }
    let (rows, columns) = (a.len() / inner, b.len() / inner);
    let (left, right): (Vec<f64>, Vec<f64>) = (floats(&a).collect(), floats(&b).collect());
    let mut sums = vec![0.0; columns];
    let element = |index: usize| -> Outcome<u64> {
        if index.is_multiple_of(columns) {
            call.require_time()?;
            sums.fill(0.0);
            for (x, row) in left[index / columns * inner..][..inner].iter().zip(right.chunks(columns)) {
                sums.iter_mut().zip(row).for_each(|(sum, y)| *sum += x * y);
            }
        }
        Ok(Scalar::new(a.ty(), Number::Float(sums[index % columns]))?.bits)
    };
    value(Tensor::try_tabulate(a.ty(), rows.saturating_mul(columns), element)?)
}
