//! Matrix products. Floats are summed in f64 and rounded once; integers wrap in their own type.

use super::{
    cast::cast,
    lanes::{read, write},
    layout::{broadcast, common_shape},
};
use crate::data::{DataError, Extents, Tensor, Type};
use bytemuck::Pod;
use ndarray::{ArrayView2, ArrayViewMut2, LinalgScalar, linalg::general_mat_mul};
use std::num::Wrapping;

/// Multiplications between two looks at the clock.
const WORK_AT_ONCE: usize = 1 << 30;

#[derive(Clone, Copy)]
pub enum Order {
    /// In blocks, and fused where the processor can.
    Fastest,
    /// From the first product to the last, as a plain loop in f64 would.
    Sequential,
}

/// As NumPy's: the last two axes are matrices, the others broadcast, and a flat tensor is a row on the left and a column on
/// the right. The tensors have one type. `go_on` is asked now and then, and can end a long product.
pub fn matmul<E: From<DataError>>(
    a: &Tensor,
    b: &Tensor,
    order: Order,
    go_on: impl Fn() -> Result<(), E>,
) -> Result<Tensor, E> {
    let (left, right) = (a.shape(), b.shape());
    let (left_batch, rows, inner) = match &left[..] {
        [batch @ .., rows, inner] => (batch, Some(*rows), *inner),
        _ => (&[][..], None, a.len()),
    };
    let (right_batch, depth, columns) = match &right[..] {
        [batch @ .., depth, columns] => (batch, *depth, Some(*columns)),
        _ => (&[][..], b.len(), None),
    };
    if inner != depth {
        let fix = "give shapes such as [m, k] and [k, n]; `t.transpose()` swaps the last two axes";
        return Err(DataError::malformed(format!("the shapes {left} and {right} have no matrix product"), fix).into());
    }
    let batch = common_shape([Extents::new(left_batch.to_vec())?, Extents::new(right_batch.to_vec())?].into_iter())?;
    let batch = &batch[..left_batch.len().max(right_batch.len())];
    let shape = Extents::new(batch.iter().copied().chain(rows).chain(columns))?;
    let (rows, columns, wide) =
        (rows.unwrap_or(1), columns.unwrap_or(1), if a.ty().is_float() { Type::F64 } else { Type::I64 });
    let spread = |tensor: &Tensor, own_batch: &[usize], matrix: [usize; 2]| {
        let matrices = cast(tensor, wide)?.shaped(&Extents::new([own_batch, &matrix].concat())?)?;
        broadcast(&matrices, &Extents::new([batch, &matrix].concat())?)
    };
    // With one matrix on the right, all of the batch on the left is one tall matrix.
    let (rows, right) = match right_batch {
        [] => (rows * batch.iter().product::<usize>(), cast(b, wide)?),
        _ => (rows, spread(b, right_batch, [inner, columns])?),
    };
    let left = if right_batch.is_empty() { cast(a, wide)? } else { spread(a, left_batch, [rows, inner])? };
    let (mut sums, sizes) = (vec![0; Tensor::byte_len(wide, shape.lanes())?], [rows, inner, columns]);
    match (wide, order) {
        _ if sums.is_empty() || inner == 0 => {}
        (Type::F64, Order::Fastest) => {
            multiply(&mut sums, &left, &right, sizes, go_on, |a, b, sums| general_mat_mul(1f64, a, b, 0.0, sums))?
        }
        (Type::F64, Order::Sequential) => multiply::<f64, E>(&mut sums, &left, &right, sizes, go_on, in_order)?,
        _ => multiply::<Wrapping<i64>, E>(&mut sums, &left, &right, sizes, go_on, in_order)?,
    }
    Ok(cast(&Tensor::from_bytes(wide, sums)?.shaped(&shape)?, a.ty())?)
}

fn multiply<T: Pod, E: From<DataError>>(
    out: &mut [u8],
    left: &Tensor,
    right: &Tensor,
    [rows, inner, columns]: [usize; 3],
    go_on: impl Fn() -> Result<(), E>,
    product: impl Fn(&ArrayView2<T>, &ArrayView2<T>, &mut ArrayViewMut2<T>),
) -> Result<(), E> {
    let (size, band) = (size_of::<T>(), (WORK_AT_ONCE / (inner * columns)).max(1));
    let matrices = left.bytes().chunks(rows * inner * size).zip(right.bytes().chunks(inner * columns * size));
    for (out, (left, right)) in out.chunks_mut(rows * columns * size).zip(matrices) {
        let right = Vec::from_iter(read(right));
        for (out, left) in out.chunks_mut(band * columns * size).zip(left.chunks(band * inner * size)) {
            go_on()?;
            let (left, mut sums) = (Vec::from_iter(read(left)), vec![T::zeroed(); out.len() / size]);
            product(
                &ArrayView2::from_shape((left.len() / inner, inner), &left).map_err(DataError::from)?,
                &ArrayView2::from_shape((inner, columns), &right).map_err(DataError::from)?,
                &mut ArrayViewMut2::from_shape((left.len() / inner, columns), &mut sums).map_err(DataError::from)?,
            );
            write(out, sums.into_iter());
        }
    }
    Ok(())
}

fn in_order<T: LinalgScalar>(a: &ArrayView2<T>, b: &ArrayView2<T>, sums: &mut ArrayViewMut2<T>) {
    for (factors, mut sums) in a.rows().into_iter().zip(sums.rows_mut()) {
        factors.iter().zip(b.rows()).for_each(|(&factor, row)| sums.scaled_add(factor, &row));
    }
}
