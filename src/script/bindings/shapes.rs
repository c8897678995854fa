//! Tensors in other shapes: reshaping, reordering, cutting and joining.

use super::tensors::within;
use crate::{
    array,
    data::{Extents, Tensor, Type},
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::FromScript,
    },
};
use rhai::{Array, Dynamic, INT};

pub(super) fn bind(api: &mut Api) {
    api.about("The length of each of its axes.");
    for usage in ["shape(tensor) -> Array", "get$shape(tensor)"] {
        api.tensor_method(usage, |_, tensor| {
            value(Array::from_iter(tensor.shape().iter().map(|&it| (it as INT).into())))
        });
    }
    api.about("The same lanes in another shape. One extent may be -1, and is then worked out.");
    api.tensor_method("reshape(tensor, shape) -> Tensor", reshape);
    api.about("The tensor with its axes in this order.");
    api.tensor_method("permute(tensor, [axes]) -> Tensor", |call, tensor| {
        let axes: Vec<usize> =
            call.arg::<Vec<INT>>(1)?.into_iter().map(|axis| tensor.shape().axis(axis)).collect::<Result<_, _>>()?;
        value(array::permute(&tensor, &axes)?)
    });
    api.about("The tensor with its last two axes swapped. With `row_len`, the transpose of a flat row-major matrix.");
    api.tensor_method("transpose(tensor, row_len?) -> Tensor", |call, tensor| match call.optional(1)? {
        Some(row_len) => value(flat(transposed(&as_rows(tensor, row_len)?)?)?),
        None => value(transposed(&tensor)?),
    });
    api.about("The part of the tensor that lies in the range along one axis.");
    api.tensor_method("narrow(tensor, axis, a..b) -> Tensor", |call, tensor| {
        let axis = tensor.shape().axis(call.arg(1)?)?;
        value(array::narrow(&tensor, axis, within(call.arg(2)?, tensor.shape()[axis], "an axis")?)?)
    });
    api.about("The tensor with lanes added at both ends of one axis. They hold `value`, or 0.");
    api.tensor_method("pad(tensor, axis, [widths], value?) -> Tensor", |call, tensor| {
        let (axis, filler) = (tensor.shape().axis(call.arg(1)?)?, call.optional(3)?.unwrap_or(Dynamic::ZERO));
        let Ok(widths) = call.arg::<Vec<usize>>(2)?.try_into() else {
            return mistake("`pad` takes two widths", "write `[before, after]`");
        };
        value(array::pad(&tensor, axis, widths, &call.tensor(tensor.ty(), &[filler])?)?)
    });
    api.about("The tensor repeated to a shape, as an operation would repeat it.");
    api.tensor_method("broadcast(tensor, shape) -> Tensor", |call, tensor| {
        value(array::broadcast(&tensor, &call.arg(1)?)?)
    });
    api.about("Tensors of one type, joined along an axis: by default the first, or end to end if any is flat.");
    api.function("concat([tensors], #{ axis }?) -> Tensor", concat);
    api.about(
        "What lies at these indices along an axis, as NumPy's `take` gives it: the indices' axes stand in the place of \
         that one. With no axis, the indices count the lanes flat.",
    );
    api.tensor_method("take(tensor, indices, #{ axis }?) -> Tensor", |call, tensor| {
        let (indices, axis) = (call.tensor_like(Type::I64, &call.args[1])?, axis(call, 2, &tensor)?);
        let Some(axis) = axis else { return value(array::take(&flat(tensor)?, &indices, 0)?) };
        let taken = array::take(&tensor, &indices, axis)?;
        let others = [&tensor.shape()[..axis], &tensor.shape()[axis + 1..]].concat();
        value(if call.args[1].is_int() { taken.shaped(&Extents::new(others)?)? } else { taken })
    });
    api.about("For each row along an axis, by default the last, the lanes that its own row of indices names.");
    api.tensor_method("take_along(tensor, indices, #{ axis }?) -> Tensor", |call, tensor| {
        value(array::take_along(
            &tensor,
            &call.tensor_like(Type::I64, &call.args[1])?,
            axis_or_last(call, 2, &tensor)?,
        )?)
    });
    api.about("The lanes that an integer tensor names, counted flat and from 0.");
    api.tensor_method("gather(tensor, indices) -> Tensor", |call, tensor| {
        let indices: Tensor = call.arg(1)?;
        if indices.ty().is_signed() && indices.iter().any(|index| index.int() < 0) {
            return mistake(
                format!("{indices} has indices below 0"),
                format!("use integers within 0..{}", tensor.len()),
            );
        }
        value(array::take(&flat(tensor)?, &indices, 0)?)
    });
}

/// The option `axis`, in the map that is argument `index`.
pub(super) fn axis(call: &Call, index: usize, tensor: &Tensor) -> Outcome<Option<usize>> {
    Ok(call.options(index, &["axis"])?.get("axis")?.map(|axis| tensor.shape().axis(axis)).transpose()?)
}

pub(super) fn axis_or_last(call: &Call, index: usize, tensor: &Tensor) -> Outcome<usize> {
    Ok(axis(call, index, tensor)?.unwrap_or(tensor.shape().len() - 1))
}

pub(super) fn flat(tensor: Tensor) -> Outcome<Tensor> {
    let len = tensor.len();
    Ok(tensor.shaped(&len.into())?)
}

pub(super) fn as_rows(tensor: Tensor, row_len: usize) -> Outcome<Tensor> {
    let len = tensor.len();
    if row_len == 0 || !len.is_multiple_of(row_len) {
        let message = format!("a tensor of {len} is not made of rows of {row_len}");
        return mistake(message, "give a length that divides the tensor's");
    }
    Ok(tensor.shaped(&Extents::new([len / row_len, row_len])?)?)
}

fn transposed(tensor: &Tensor) -> Outcome<Tensor> {
    let (mut axes, before_last) = (Vec::from_iter(0..tensor.shape().len()), tensor.shape().axis(-2)?);
    axes.swap(before_last, before_last + 1);
    Ok(array::permute(tensor, &axes)?)
}

fn reshape(call: &Call, tensor: Tensor) -> Outcome {
    let asked: Vec<INT> = INT::from_script(&call.args[1]).map_or_else(|| call.arg(1), |len| Ok(vec![len]))?;
    let known = Extents::new(asked.iter().filter_map(|&extent| usize::try_from(extent).ok()))?.lanes();
    let rest = match Vec::from_iter(asked.iter().filter(|&&extent| extent < 0))[..] {
        [] => 0,
        [-1] if known > 0 && tensor.len().is_multiple_of(known) => tensor.len() / known,
        _ => {
            let fix = "give extents whose product is the tensor's length; one of them may be -1";
            return mistake(format!("{} lanes cannot take the shape {asked:?}", tensor.len()), fix);
        }
    };
    value(tensor.shaped(&Extents::new(asked.iter().map(|&extent| extent.try_into().unwrap_or(rest)))?)?)
}

fn concat(call: &Call) -> Outcome {
    let mut tensors: Vec<Tensor> = call.arg(0)?;
    let Some(first) = tensors.first().filter(|first| tensors.iter().all(|tensor| tensor.ty() == first.ty())) else {
        let fix = "convert them with `t.cast(TYPE)` or `t.view(TYPE)`";
        return mistake("`concat` joins one or more tensors of one type", fix);
    };
    let axis = axis(call, 1, first)?;
    if axis.is_none() && tensors.iter().any(Tensor::is_flat) {
        tensors = tensors.into_iter().map(flat).collect::<Outcome<_>>()?;
    }
    value(array::concat(&tensors, axis.unwrap_or(0))?)
}
