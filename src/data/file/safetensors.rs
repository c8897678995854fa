//! `.safetensors` files. Only the wanted tensor is read, as a model's file can be huge.

use super::choose_tensor;
use crate::{
    base::Limit,
    data::{DataError, Extents, Tensor, Type},
};
use safetensors::{
    Dtype,
    tensor::{Metadata, TensorView},
};
use std::{
    fs::File,
    io::{Read, Seek},
    path::Path,
};

pub(super) fn load(path: &Path, name: Option<&str>) -> Result<Tensor, DataError> {
    let damaged = |why: String| {
        DataError::malformed(format!("it is not a sound .safetensors file: {why}"), "save or fetch it again")
    };
    let (mut file, mut len) = (File::open(path)?, [0; 8]);
    file.read_exact(&mut len)?;
    let header = read(&mut file, u64::from_le_bytes(len).min(Limit::File.get()) as usize)?;
    let header: Metadata = serde_json::from_slice(&header).map_err(|error| damaged(error.to_string()))?;

    let names = header.offset_keys();
    let name = choose_tensor(name, &Vec::from_iter(names.iter().map(String::as_str)))?;
    let info = header.info(name).ok_or_else(|| damaged(format!("`{name}` has no place in it")))?;
    let ty = Type::ALL
        .iter()
        .copied()
        .find(|&ty| stored_as(ty) == info.dtype)
        .ok_or_else(|| DataError::ElementType(info.dtype.to_string()))?;
    let (start, end) = info.data_offsets;
    let shape = Extents::new(info.shape.iter().copied())?;
    Tensor::byte_len(ty, shape.lanes())?;
    file.seek_relative(start as i64)?;
    let bytes = read(&mut file, end - start)?;
    match ty {
        _ if bytes.len() < end - start => Err(damaged("it ends too soon".into())),
        Type::Bool => Tensor::tabulate(ty, bytes.len(), |index| (bytes[index] != 0).into())?.shaped(&shape),
        _ => Tensor::from_bytes(ty, bytes)?.shaped(&shape),
    }
}

fn read(file: &mut File, most: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(most as u64).read_to_end(&mut bytes).map(|_| bytes)
}

pub(super) fn encode(tensor: &Tensor) -> Result<Vec<u8>, DataError> {
    let stored = if tensor.ty() == Type::Bool { tensor.bools_as_bytes()? } else { tensor.clone() };
    let view = TensorView::new(stored_as(tensor.ty()), tensor.shape().to_vec(), stored.bytes());
    Ok(view.and_then(|view| safetensors::serialize([("tensor", view)], None)).map_err(std::io::Error::other)?)
}

fn stored_as(ty: Type) -> Dtype {
    match ty {
        Type::Bool => Dtype::BOOL,
        Type::U8 => Dtype::U8,
        Type::I8 => Dtype::I8,
        Type::U16 => Dtype::U16,
        Type::I16 => Dtype::I16,
        Type::U32 => Dtype::U32,
        Type::I32 => Dtype::I32,
        Type::U64 => Dtype::U64,
        Type::I64 => Dtype::I64,
        Type::F16 => Dtype::F16,
        Type::BF16 => Dtype::BF16,
        Type::F32 => Dtype::F32,
        Type::F64 => Dtype::F64,
        Type::F8E4M3 => Dtype::F8_E4M3,
        Type::F8E5M2 => Dtype::F8_E5M2,
    }
}
