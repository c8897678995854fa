//! Whole-tensor arithmetic, so that an expected value needs no Rhai loop over lanes.

use super::shapes::{as_rows, axis, axis_or_last, flat};
use crate::{
    array::{self, Extreme, Order},
    data::{DataError, Number, Tensor, Type},
    ir::Op,
    script::{
        call::{ANY, Api, Call, Outcome, mistake, value},
        convert::{FromScript, describe, plain},
        recording::Lane,
    },
};
use rhai::{Dynamic, INT, Map};
use std::any::TypeId;

type Along = fn(&Tensor, usize) -> Result<Tensor, DataError>;

pub(super) fn bind(api: &mut Api) {
    const ALONG: &str = "With `axis`, it is a tensor in which that axis has length 1.";
    api.about(format!(
        "The sum of its lanes, as a plain number. {ALONG} Floats are summed in f64, and integers in 64 bits."
    ));
    api.tensor_method("sum(tensor, #{ axis }?) -> ?", |call, tensor| match axis(call, 1, &tensor)? {
        Some(axis) => value(array::sum(&tensor, axis)?),
        None => match array::total(&tensor)? {
            Number::Int(sum) => INT::try_from(sum).map_or_else(
                |_| {
                    mistake(
                        "the sum does not fit a plain number",
                        "use `reduce_rows`, which wraps in the tensor's type",
                    )
                },
                value,
            ),
            sum => value(sum.to_f64()),
        },
    });
    api.about(format!("The mean of its lanes, as a plain number. {ALONG}"));
    api.tensor_method("mean(tensor, #{ axis }?) -> ?", |call, tensor| match axis(call, 1, &tensor)? {
        Some(axis) => value(array::mean(&tensor, axis)?),
        None => value(array::total(&tensor)?.to_f64() / tensor.len() as f64),
    });
    for which in [Extreme::Min, Extreme::Max] {
        let extreme = move |call: &Call| reduce(call, |tensor, axis| array::extreme(which, tensor, axis));
        api.about(format!("The `{which}` of its lanes, as a plain number. It is NaN if any lane is. {ALONG}"));
        // Any other second argument makes it the operation of this name.
        api.describe(&format!("{which}(tensor, #{{ axis }}?) -> ?"));
        let signatures = [vec![TypeId::of::<Tensor>()], vec![TypeId::of::<Tensor>(), TypeId::of::<Map>()]];
        api.overloads(&which.to_string(), &format!("{which}(tensor, #{{ axis }})"), signatures, extreme);
        api.about(format!("The first place of the `{which}`, or of a NaN, counted flat. {ALONG} It is then of I64."));
        api.method::<Tensor>(&format!("arg{which}(tensor, #{{ axis }}?) -> ?"), move |call| {
            reduce(call, |tensor, axis| array::arg_extreme(which, tensor, axis))
        });
    }
    for (name, which) in [("all", Extreme::Min), ("any", Extreme::Max)] {
        api.about(format!("Whether {name} of the lanes of a tensor of bools hold, as in `assert({name}(x > 0.0))`."));
        api.tensor_method(&format!("{name}(tensor) -> bool"), move |_, tensor| {
            require_bools(&tensor, name)?;
            value(if tensor.len() == 0 {
                which == Extreme::Min
            } else {
                array::extreme(which, &flat(tensor)?, 0)?.at(0).bits != 0
            })
        });
    }
    api.about("The running sums along an axis, or with none over all its lanes, flat.");
    api.tensor_method("cumsum(tensor, #{ axis }?) -> Tensor", |call, tensor| match axis(call, 1, &tensor)? {
        Some(axis) => value(array::cumsum(&tensor, axis)?),
        None => value(array::cumsum(&flat(tensor)?, 0)?),
    });
    let sorts: [(_, Along, _); 2] = [
        ("sorted", array::sorted, "Its lanes in ascending order along an axis, by default the last. NaNs come last."),
        (
            "argsort",
            array::argsort,
            "The places, as I64, from which `sorted` takes its lanes. Equal lanes keep their order.",
        ),
    ];
    for (name, sort, about) in sorts {
        api.about(about);
        api.tensor_method(&format!("{name}(tensor, #{{ axis }}?) -> Tensor"), move |call, tensor| {
            value(sort(&tensor, axis_or_last(call, 1, &tensor)?)?)
        });
    }
    api.about("Folds each row from the left by an operation such as \"add\", and gives a lane for each row.");
    api.tensor_method("reduce_rows(tensor, op, row_len) -> Tensor", |call, tensor| {
        let steps = scan_rows(call, tensor)?;
        let row_len = steps.shape()[1];
        value(flat(array::narrow(&steps, 1, row_len - 1..row_len)?)?)
    });
    api.about("Folds each row from the left by an operation such as \"add\", and gives every step.");
    api.tensor_method("scan_rows(tensor, op, row_len) -> Tensor", |call, tensor| {
        value(scan_rows(call, tensor.clone())?.shaped(&tensor.shape())?)
    });
    api.about(
        "The matrix product over the last two axes; the others broadcast. Floats are summed in f64 and rounded once. With \
         `inner_len`, the two are flat row-major matrices.",
    );
    api.tensor_method("matmul(a, b, inner_len?) -> Tensor", matmul);
    api.about("`a` to the power of `b`, for tensors and plain numbers. `a ** b` is the same.");
    api.function("pow(a, b) -> ?", pow);
    let operands = [TypeId::of::<Tensor>(), TypeId::of::<Lane>()].map(|ty| [vec![ty, ANY], vec![ANY, ty]]);
    api.overloads("**", "", operands.concat(), pow);
}

/// With no axis, one plain number for all the lanes.
fn reduce(call: &Call, along: impl Fn(&Tensor, usize) -> Result<Tensor, DataError>) -> Outcome {
    let tensor: Tensor = call.arg(0)?;
    match axis(call, 1, &tensor)? {
        Some(axis) => value(along(&tensor, axis)?),
        None => Ok(plain(along(&flat(tensor)?, 0)?.at(0))),
    }
}

/// The operands as tensors of one type, if any is a tensor and this is host code. A plain number takes that type.
pub(super) fn tensor_operands(call: &Call, name: &str, operands: &[Dynamic]) -> Outcome<Option<Vec<Tensor>>> {
    let Some(first) = operands.iter().find(|given| given.is::<Tensor>()).filter(|_| !call.is_recording()) else {
        return Ok(None);
    };
    let ty = first.clone_cast::<Tensor>().ty();
    let operand = |given: &Dynamic| match call.tensor_like(ty, given)? {
        tensor if tensor.ty() == ty => Ok(tensor),
        _ => mistake(
            format!("`{name}` cannot join {} and {}", describe(first), describe(given)),
            "give tensors of one type; `t.cast(TYPE)` converts one",
        ),
    };
    operands.iter().map(operand).collect::<Outcome<_>>().map(Some)
}

/// Between two plain numbers, the lanes are of I64 or F64.
pub(super) fn select_lanes(call: &Call, condition: &Tensor) -> Outcome {
    require_bools(condition, "select")?;
    let sides = &call.args[1..];
    let ty = if sides.iter().any(Dynamic::is_float) { Type::F64 } else { Type::I64 };
    let plain = || sides.iter().map(|side| call.tensor_like(ty, side)).collect();
    let sides: Vec<Tensor> = tensor_operands(call, "select", sides)?.map_or_else(plain, Ok)?;
    value(array::select(condition, &sides[0], &sides[1])?)
}

fn require_bools(tensor: &Tensor, name: &str) -> Outcome<()> {
    match tensor.ty() {
        Type::Bool => Ok(()),
        ty => {
            mistake(format!("`{name}` takes a tensor of bools, not of {ty}"), "compare it, as in `x > 0` or `eq(a, b)`")
        }
    }
}

fn pow(call: &Call) -> Outcome {
    if call.args.iter().any(Dynamic::is::<Lane>) {
        return mistake(
            format!("a kernel has no `{}`", call.name()),
            "multiply, as in `x * x`, or write `exp(y * log(x))`",
        );
    } else if let Some(tensors) = tensor_operands(call, call.name(), &call.args)? {
        return value(array::pow(&tensors[0], &tensors[1])?);
    }
    let whole = INT::from_script(&call.args[0]).zip(u32::from_script(&call.args[1]));
    match whole.and_then(|(base, exponent)| base.checked_pow(exponent)) {
        Some(power) => value(power),
        None => value(call.arg::<f64>(0)?.powf(call.arg(1)?)),
    }
}

/// As a matrix of rows.
fn scan_rows(call: &Call, tensor: Tensor) -> Outcome<Tensor> {
    let (name, row_len): (String, _) = (call.arg(1)?, call.arg(2)?);
    let Some(op) = Op::named(&name, 2).filter(|op| op.info().arity == 2 && op.result(tensor.ty()) == tensor.ty())
    else {
        let fix = "use an operation of two operands, such as \"add\" or \"max\"";
        return mistake(format!("`{name}` cannot fold a row"), fix);
    };
    Ok(array::fold_rows(op, &as_rows(tensor, row_len)?, row_len)?)
}

fn matmul(call: &Call, a: Tensor) -> Outcome {
    let (b, go_on): (Tensor, _) = (call.arg(1)?, || call.require_time());
    if a.ty() != b.ty() || a.ty() == Type::Bool {
        let fix = "convert them with `t.cast(TYPE)`";
        return mistake(format!("`matmul` takes numbers of one type, not {} and {}", a.ty(), b.ty()), fix);
    }
    let Some(inner) = call.optional(2)? else { return value(array::matmul(&a, &b, Order::Fastest, go_on)?) };
    let columns = as_rows(b.clone(), inner)?.shape()[0];
    let b = b.shaped(&crate::data::Extents::new([inner, columns])?)?;
    value(flat(array::matmul(&as_rows(a, inner)?, &b, Order::Sequential, go_on)?)?)
}
