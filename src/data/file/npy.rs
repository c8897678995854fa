//! NumPy's `.npy` files.

use crate::data::{Class, DataError, Extents, Tensor, Type};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

pub(super) fn load(path: &Path) -> Result<Tensor, DataError> {
    let mut file = BufReader::new(File::open(path)?);
    let header = NpyHeader::from_reader(&mut file)?;
    let unsupported = || DataError::ElementType(header.dtype().descr());
    let DType::Plain(element) = header.dtype() else { return Err(unsupported()) };
    let size = element.size_field() as usize;
    let ty =
        *Type::SCRIPTED.iter().find(|&&ty| stored_as(ty) == (element.type_char(), size)).ok_or_else(unsupported)?;
    let shape = Extents::new(header.shape().iter().map(|&extent| extent as usize))?;
    let len = shape.lanes();
    Tensor::byte_len(ty, len)?;

    let mut bytes = Vec::new();
    file.take((len * size) as u64).read_to_end(&mut bytes)?;
    if bytes.len() < len * size {
        let message = format!("the file ends after {} of its {len} elements", bytes.len() / size);
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message).into());
    }
    if element.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
    }
    let stored = match ty {
        Type::Bool => Tensor::tabulate(ty, len, |index| (bytes[index] != 0).into())?,
        _ => Tensor::from_bytes(ty, bytes)?,
    };
    match header.order() {
        Order::C => stored.shaped(&shape),
        Order::Fortran => {
            Tensor::tabulate(ty, len, |index| stored.at(fortran_index(index, &shape)).bits)?.shaped(&shape)
        }
    }
}

/// NumPy has no bf16 and no fp8, so those are stored as their bits.
pub(super) fn encode(tensor: &Tensor) -> Result<Vec<u8>, DataError> {
    let ty = if matches!(tensor.ty(), Type::BF16 | Type::F8E4M3 | Type::F8E5M2) {
        tensor.ty().unsigned()
    } else {
        tensor.ty()
    };
    let (kind, size) = stored_as(ty);
    let name = format!("{}{}{size}", if size == 1 { '|' } else { '<' }, kind.to_str());
    let element = name.parse().map_err(|_| DataError::ElementType(name))?;
    let mut file = Vec::new();
    npyz::WriteOptions::new_header_only()
        .dtype(DType::Plain(element))
        .shape(&Vec::from_iter(tensor.shape().iter().map(|&extent| extent as u64)))
        .writer(&mut file)
        .write_header_only()?;
    match ty {
        Type::Bool => file.extend(tensor.iter().map(|element| u8::from(element.bits != 0))),
        _ => file.extend_from_slice(tensor.bytes()),
    }
    Ok(file)
}

fn stored_as(ty: Type) -> (TypeChar, usize) {
    match ty.class() {
        Class::Bool => (TypeChar::Bool, 1),
        Class::Unsigned => (TypeChar::Uint, ty.size()),
        Class::Signed => (TypeChar::Int, ty.size()),
        Class::Float => (TypeChar::Float, ty.size()),
    }
}

/// Where the element that comes `index`th in C order is stored in Fortran order.
fn fortran_index(mut index: usize, shape: &[usize]) -> usize {
    shape.iter().rev().fold(0, |stored, &extent| {
        let coordinate = index % extent;
        index /= extent;
        stored * extent + coordinate
    })
}
