//! Values and the files they come from: types, tensors, corpora and comparison.
//!
//! Knows nothing of kernels or of how they run.

mod compare;
pub mod corpus;
pub mod descriptor;
mod edge;
mod extents;
pub mod file;
mod float;
mod random;
mod scalar;
pub mod shrink;
mod tensor;
mod types;

pub use compare::{Bound, Tolerance, rank, ulp_distance};
pub use descriptor::Descriptor;
pub use edge::Edge;
pub use extents::Extents;
pub use float::{Exact, Format, Rounding};
pub use random::Rng;
pub use scalar::{Number, Scalar};
pub use tensor::Tensor;
pub use types::{Class, Type};

use crate::base::Limit;

/// A value or file that cannot become the data that was asked for.
#[derive(Debug, thiserror::Error)]
pub enum DataError {
    #[error("{value} does not fit {ty}")]
    DoesNotFit { value: Number, ty: Type },
    #[error("{len} elements of {ty} are past {} on {limit} size", limit.describe())]
    TooLarge { ty: Type, len: usize, limit: Limit },
    #[error("{bytes} bytes are not a whole number of {ty} elements")]
    Ragged { bytes: usize, ty: Type },
    #[error("the array's element type `{0}` is not supported")]
    ElementType(String),
    #[error("{message}")]
    Malformed { message: String, fix: String },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl DataError {
    pub fn malformed(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Malformed { message: message.into(), fix: fix.into() }
    }

    pub fn fix(&self) -> String {
        match self {
            Self::DoesNotFit { ty, .. } => match ty.int_range() {
                Some((min, max)) => format!("use a whole number from {min} to {max}, or another type"),
                None => "use a number within its range, or a wider type".into(),
            },
            Self::TooLarge { limit, .. } => limit.fix("use fewer elements"),
            Self::Ragged { ty, .. } => format!("slice or pad the tensor to a multiple of {} bytes", ty.size()),
            Self::ElementType(_) => "save the array as booleans, integers or floats of at most 64 bits".into(),
            Self::Malformed { fix, .. } => fix.clone(),
            Self::Io(error) if error.kind() == std::io::ErrorKind::FileTooLarge => Limit::File.fix("use a .npy file"),
            Self::Io(_) => {
                "check the path, which is relative to the script's file, and that the file is what its name says".into()
            }
        }
    }
}
