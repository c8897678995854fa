//! Moves lanes about without changing them.

use super::{
    Result,
    cast::cast,
    lanes::{build, read},
};
use crate::data::{DataError, Extents, Tensor, Type};
use itertools::{EitherOrBoth, Itertools};
use ndarray::{ArrayViewD, ArrayViewMutD, Axis, IxDyn, ShapeError};
use std::ops::Range;

/// Evaluates `$body` with `$N` as the bytes of a lane, so that one is moved as a whole.
macro_rules! with_size {
    ($ty:expr, |$N:ident| $body:expr) => { with_size!(@ $ty, $N, $body, 1 => 1, 2 => 2, 4 => 4, _ => 8) };
    (@ $ty:expr, $N:ident, $body:expr, $($pattern:pat => $size:literal),*) => {
        match $ty.size() { $($pattern => { const $N: usize = $size; $body })* }
    };
}

impl From<ShapeError> for DataError {
    fn from(error: ShapeError) -> Self {
        Self::malformed(error.to_string(), "use fewer lanes")
    }
}

fn view<const N: usize>(tensor: &Tensor) -> Result<ArrayViewD<'_, [u8; N]>> {
    Ok(ArrayViewD::from_shape(&tensor.shape()[..], tensor.bytes().as_chunks().0)?)
}

/// A tensor whose lanes, zeros at first, `fill` sets.
fn filled<const N: usize>(
    ty: Type,
    shape: &Extents,
    fill: impl FnOnce(ArrayViewMutD<[u8; N]>) -> Result<()>,
) -> Result {
    let mut bytes = vec![0; Tensor::byte_len(ty, shape.lanes())?];
    fill(ArrayViewMutD::from_shape(&shape[..], bytes.as_chunks_mut().0)?)?;
    Tensor::from_bytes(ty, bytes)?.shaped(shape)
}

/// Row by row, since `ndarray` is slow over a number of axes that it does not know.
fn copy<const N: usize>(mut to: ArrayViewMutD<[u8; N]>, from: ArrayViewD<[u8; N]>) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    } else if to.ndim() > 2 {
        return to.outer_iter_mut().zip(from.outer_iter()).try_for_each(|(to, from)| copy(to, from));
    } else if to.ndim() == 1 {
        return copy(to.insert_axis(Axis(0)), from.insert_axis(Axis(0)));
    }
    let (mut to, from) = (to.into_dimensionality::<ndarray::Ix2>()?, from.into_dimensionality::<ndarray::Ix2>()?);
    // Narrow strips keep a transposition's reads in the cache.
    let width = if from.strides()[1] > 1 { 16 } else { from.ncols() };
    for (mut to, from) in to.axis_chunks_iter_mut(Axis(1), width).zip(from.axis_chunks_iter(Axis(1), width)) {
        for (mut to, from) in to.outer_iter_mut().zip(from.outer_iter()) {
            if from.strides() == [0] { to.fill(from[0]) } else { to.assign(&from) }
        }
    }
    Ok(())
}

/// The shape to which all of these broadcast.
pub fn common_shape(mut shapes: impl Iterator<Item = Extents>) -> Result<Extents> {
    let first = shapes.next().unwrap_or(1.into());
    shapes.try_fold(first, |a, b| {
        let join = |pair| match pair {
            EitherOrBoth::Both(&x, &y) if x != 1 && y != 1 && x != y => Err(no_broadcast(&a, &b)),
            pair => Ok(*pair.reduce(|x: &usize, y| if *x == 1 { y } else { x })),
        };
        let joined = a.iter().rev().zip_longest(b.iter().rev()).map(join).collect::<Result<Vec<_>>>()?;
        Extents::new(joined.into_iter().rev())
    })
}

fn no_broadcast(a: &Extents, b: &Extents) -> DataError {
    let fix = "from the last axis back, each pair of extents must be equal, or one of them 1; `t.reshape(shape)` changes them";
    DataError::malformed(format!("the shapes {a} and {b} do not broadcast"), fix)
}

pub fn broadcast(tensor: &Tensor, shape: &Extents) -> Result {
    let own = tensor.shape();
    if common_shape([own.clone(), shape.clone()].into_iter())? != *shape {
        return Err(no_broadcast(&own, shape));
    } else if tensor.len() == shape.lanes() {
        return tensor.clone().shaped(shape);
    }
    with_size!(tensor.ty(), |N| filled::<N>(tensor.ty(), shape, |to| {
        copy(to, view(tensor)?.broadcast(&shape[..]).ok_or_else(|| no_broadcast(&own, shape))?)
    }))
}

/// Axis `i` of the result is the tensor's `axes[i]`.
pub fn permute(tensor: &Tensor, axes: &[usize]) -> Result {
    let own = tensor.shape();
    if !axes.iter().copied().sorted().eq(0..own.len()) {
        let message = format!("{axes:?} is no order of the axes of the shape {own}");
        return Err(DataError::malformed(message, "name each axis once, as in [1, 0]"));
    }
    let shape = Extents::new(axes.iter().map(|&axis| own[axis]))?;
    if axes.iter().filter(|&&axis| own[axis] != 1).is_sorted() {
        return tensor.clone().shaped(&shape);
    }
    with_size!(tensor.ty(), |N| filled::<N>(tensor.ty(), &shape, |to| copy(
        to,
        view(tensor)?.permuted_axes(IxDyn(axes))
    )))
}

/// Applies a function that works along the last axis to another.
pub(super) fn along_last(tensor: &Tensor, axis: usize, work: impl FnOnce(&Tensor) -> Result) -> Result {
    let mut axes = Vec::from_iter(0..tensor.shape().len());
    axes.swap(axis, tensor.shape().len() - 1);
    permute(&work(&permute(tensor, &axes)?)?, &axes)
}

/// `range` lies within the axis.
pub fn narrow(tensor: &Tensor, axis: usize, range: Range<usize>) -> Result {
    with_size!(tensor.ty(), |N| filled::<N>(tensor.ty(), &tensor.shape().with(axis, range.len()), |to| {
        copy(to, view(tensor)?.slice_axis(Axis(axis), range.into()))
    }))
}

/// The tensors have one type, and there is at least one.
pub fn concat(tensors: &[Tensor], axis: usize) -> Result {
    let (ty, first) = (tensors[0].ty(), tensors[0].shape());
    let is_alike = |shape: &Extents| shape.len() == first.len() && shape.with(axis, 0) == first.with(axis, 0);
    if let Some(other) = tensors.iter().map(Tensor::shape).find(|shape| !is_alike(shape)) {
        let message = format!("the shapes {first} and {other} cannot be joined along axis {axis}");
        return Err(DataError::malformed(message, "give tensors that agree in every other axis"));
    }
    let shape = Extents::new(first.with(axis, tensors.iter().map(|tensor| tensor.shape()[axis]).sum()).to_vec())?;
    with_size!(ty, |N| filled::<N>(ty, &shape, |mut room| {
        for tensor in tensors {
            let (part, rest) = room.split_at(Axis(axis), tensor.shape()[axis]);
            copy(part, view(tensor)?)?;
            room = rest;
        }
        Ok(())
    }))
}

/// Adds this many lanes before and after along `axis`. They hold `value`, a tensor of one lane.
pub fn pad(tensor: &Tensor, axis: usize, widths: [usize; 2], value: &Tensor) -> Result {
    let [before, after] =
        widths.map(|width| broadcast(value, &Extents::new(tensor.shape().with(axis, width).to_vec())?));
    concat(&[before?, tensor.clone(), after?], axis)
}

/// As places along an axis of `len`. One below zero counts from the end.
fn places(indices: &Tensor, len: usize) -> Result<Vec<usize>> {
    let lowest = if indices.ty().is_signed() { -(len as i64) } else { 0 };
    let wide = cast(indices, Type::I64)?;
    if !indices.ty().is_int() || !read::<i64>(wide.bytes()).all(|index| (lowest..len as i64).contains(&index)) {
        let message = format!("not all of {indices} are indices of an axis of {len}");
        return Err(DataError::malformed(message, format!("use integers within 0..{len}")));
    }
    Ok(read::<i64>(wide.bytes()).map(|index| if index < 0 { index + len as i64 } else { index } as usize).collect())
}

/// NumPy's `take`: the indices' axes stand in the place of `axis`.
pub fn take(tensor: &Tensor, indices: &Tensor, axis: usize) -> Result {
    let (own, ty) = (tensor.shape(), tensor.ty());
    let shape = Extents::new([&own[..axis], &indices.shape(), &own[axis + 1..]].concat())?;
    let (places, row) = (places(indices, own[axis])?, own[axis + 1..].iter().product::<usize>() * ty.size());
    build(ty, &shape, |out| {
        for (out, rows) in out.chunks_mut(places.len() * row).zip(tensor.bytes().chunks(own[axis] * row)) {
            if row == ty.size() {
                with_size!(ty, |N| pick::<N>(out, rows, &places));
            } else {
                out.chunks_mut(row)
                    .zip(&places)
                    .for_each(|(out, place)| out.copy_from_slice(&rows[place * row..][..row]));
            }
        }
    })
}

fn pick<const N: usize>(out: &mut [u8], row: &[u8], places: &[usize]) {
    let row = row.as_chunks::<N>().0;
    out.as_chunks_mut().0.iter_mut().zip(places).for_each(|(out, &place)| *out = row[place]);
}

/// NumPy's `take_along_axis`: each row along `axis` has its own row of indices.
pub fn take_along(tensor: &Tensor, indices: &Tensor, axis: usize) -> Result {
    let (own, asked, ty) = (tensor.shape(), indices.shape(), tensor.ty());
    if own.len() != asked.len() {
        let message = format!("indices of the shape {asked} do not have the axes of a tensor of {own}");
        return Err(DataError::malformed(message, "reshape them, with an extent of 1 where they do not vary"));
    }
    let rows = common_shape([own.with(axis, 1), asked.with(axis, 1)].into_iter())?;
    let tensor = broadcast(tensor, &rows.with(axis, own[axis]))?;
    let mut axes = Vec::from_iter(0..own.len());
    axes.swap(axis, own.len() - 1);
    let indices = permute(&broadcast(indices, &rows.with(axis, asked[axis]))?, &axes)?;
    let places = places(&indices, own[axis])?;
    along_last(&tensor, axis, |tensor| {
        build(ty, &indices.shape(), |out| {
            let rows = out.chunks_mut(asked[axis] * ty.size()).zip(tensor.bytes().chunks(own[axis] * ty.size()));
            for ((out, row), places) in rows.zip(places.chunks(asked[axis])) {
                with_size!(ty, |N| pick::<N>(out, row, places));
            }
        })
    })
}
