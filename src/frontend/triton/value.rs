//! A value on its way to or from Python.

use crate::data::{
    Type,
    descriptor::{MapAxis, TensorMap},
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    /// Python's `None`.
    None,
    /// A `bool`.
    Bool(bool),
    /// An `int`.
    Int(i64),
    /// One that is too large for `Int`.
    Unsigned(u64),
    /// A `str`.
    Text(String),
    /// A `tuple`.
    Tuple(Vec<Value>),
    /// As text, since JSON has no infinities.
    Float { float: String },
    /// A `TensorDescriptor`. Its lists count elements, outermost first.
    Descriptor { dtype: String, shape: Vec<u64>, strides: Vec<u64>, block: Vec<u64>, fills_nan: bool },
    /// Only its type and its length matter to the compiler.
    Tensor { dtype: String, length: usize },
    /// A `tl.dtype`.
    Dtype { dtype: String },
}

impl Value {
    pub fn float(float: f64) -> Self {
        Self::Float { float: format!("{float:?}") }
    }

    pub fn tensor(ty: Type, length: usize) -> Self {
        Self::Tensor { dtype: ty.python_name(), length }
    }

    pub fn descriptor(ty: Type, map: &TensorMap) -> Self {
        let list = |field: &dyn Fn(&MapAxis) -> u64| map.axes.iter().rev().map(field).collect();
        let (shape, block) = (list(&|it| it.extent), list(&|it| it.box_extent.into()));
        let strides = list(&|it| it.stride / map.element.size() as u64);
        Self::Descriptor { dtype: ty.python_name(), shape, strides, block, fills_nan: map.fills_nan }
    }

    pub fn dtype(ty: Type) -> Self {
        Self::Dtype { dtype: ty.python_name() }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float { float } = self { float.parse().ok() } else { None }
    }

    pub fn as_type(&self) -> Option<Type> {
        Type::ALL.iter().copied().find(|&ty| Self::dtype(ty) == *self)
    }
}
