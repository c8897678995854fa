//! Calls a function of the user's, such as a reference in NumPy or PyTorch. `call.py` is the other half.

use super::Program;
use crate::{
    array,
    base::Source,
    data::{DataError, Extents, Tensor, Type},
    device::DeviceError,
    finding::{Finding, Kind},
    frontend::{Context, Error, Result},
    sanitize::Deadline,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc, time::Instant};

const CALLER: Program = Program { name: "Python", text: include_str!("call.py") };

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Value {
    /// `None`, a bool, a whole number or a string.
    Plain(serde_json::Value),
    /// As text, since JSON has no infinities.
    Float(String),
    Tensor(Array),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

#[derive(Serialize, Deserialize)]
pub struct Array {
    dtype: String,
    shape: Vec<usize>,
    /// In base64.
    bytes: String,
}

impl TryFrom<Tensor> for Array {
    type Error = DataError;

    /// The floats that NumPy lacks go as f32, which holds each of their values.
    fn try_from(tensor: Tensor) -> std::result::Result<Self, DataError> {
        let (ty, lanes) = match tensor.ty() {
            Type::Bool => (Type::Bool, tensor.bools_as_bytes()?),
            Type::BF16 | Type::F8E4M3 | Type::F8E5M2 => (Type::F32, array::cast(&tensor, Type::F32)?),
            ty => (ty, tensor),
        };
        Ok(Self {
            dtype: ty.python_name(),
            shape: lanes.shape().to_vec(),
            bytes: BASE64_STANDARD.encode(&**lanes.bytes()),
        })
    }
}

impl TryFrom<Array> for Tensor {
    type Error = DataError;

    fn try_from(Array { dtype, shape, bytes }: Array) -> std::result::Result<Self, DataError> {
        let ty = *Type::ALL.iter().find(|ty| ty.python_name() == dtype).ok_or(DataError::ElementType(dtype))?;
        let (shape, bytes) = (Extents::new(shape)?, BASE64_STANDARD.decode(bytes).map_err(std::io::Error::other)?);
        Tensor::byte_len(ty, shape.lanes())?;
        array::cast(&Tensor::from_bytes(if ty == Type::Bool { Type::U8 } else { ty }, bytes)?, ty)?.shaped(&shape)
    }
}

/// Also gives what the function has printed. One worker serves all tests in turn, so PyTorch is imported once.
pub fn call(
    (file, function): (&Arc<Source>, &str),
    arguments: BTreeMap<String, Value>,
    deadline: &mut Deadline,
    context: &Context,
) -> (Result<Value>, String) {
    let (asked, mut worker) = (Instant::now(), context.devices.python_worker.lock());
    deadline.extend(asked.elapsed());
    let request = serde_json::json!({ "name": function, "arguments": arguments });
    match CALLER.ask(&mut worker, file, request, deadline, context) {
        (Err(Error::Device(DeviceError::CompilerTimeout(limit))), printed) => {
            let message = format!("Python's `{function}` was still running when the test's {limit:?} ran out");
            (Err(Error::Rejected(vec![Finding::new(Kind::Timeout, message).fix(Finding::TIMEOUT_FIX)])), printed)
        }
        answer => answer,
    }
}
