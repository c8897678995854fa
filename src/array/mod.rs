//! Arithmetic on whole tensors, from which scripts work out their expected values. It does as NumPy does.
//!
//! Shares no arithmetic and no rounding with the reference or the emulator, or a fault there would agree with itself.
//! An operation of the table keeps the table's rules for edge values, so that `a / b` means the same in a kernel.

mod axes;
mod cast;
mod double_double;
mod elementary;
mod elementwise;
mod floats;
mod integers;
mod lanes;
mod layout;
mod product;
mod sort;

pub use axes::{Extreme, arg_extreme, cumsum, extreme, fold_rows, mean, sum, total};
pub use cast::cast;
pub use elementary::normal;
pub use elementwise::{operate, pow, select};
pub use layout::{broadcast, common_shape, concat, narrow, pad, permute, take, take_along};
pub use product::{Order, matmul};
pub use sort::{argsort, sorted};

use crate::data::DataError;

type Result<T = crate::data::Tensor> = std::result::Result<T, DataError>;
