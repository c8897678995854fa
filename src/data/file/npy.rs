//! NumPy's `.npy` files.

use crate::data::{Class, DataError, Extents, Tensor, Type};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use std::io::{self, Read};

/// NumPy has none of these. We store them as their bits, and ml_dtypes as raw bytes.
pub(super) const NOT_IN_NUMPY: [Type; 3] = [Type::BF16, Type::F8E4M3, Type::F8E5M2];
/// How ml_dtypes names E5M2, which is no type of NumPy's, and a name of the same length that `npyz` takes.
const E5M2: [&[u8]; 2] = [b"'<f1'", b"'|V1'"];
const HEAD_BYTES: u64 = 64;

/// `wanted` decides only what the file leaves open.
pub(super) fn read(mut file: impl Read, wanted: Option<Type>) -> Result<Tensor, DataError> {
    let mut head = Vec::new();
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let e5m2 = head.windows(E5M2[0].len()).position(|word| word == E5M2[0]);
    e5m2.into_iter().for_each(|at| head[at..][..E5M2[1].len()].copy_from_slice(E5M2[1]));
    let mut file = head.chain(file);
    let header = NpyHeader::from_reader(&mut file)?;
    let unsupported = || DataError::ElementType(header.dtype().descr());
    let DType::Plain(element) = header.dtype() else { return Err(unsupported()) };
    let size = element.size_field() as usize;
    let as_bits = wanted.filter(|ty| NOT_IN_NUMPY.contains(ty) && ty.size() == size);
    let ty = match (element.type_char(), size, as_bits) {
        (TypeChar::RawData, 1, _) if e5m2.is_some() => Type::F8E5M2,
        (TypeChar::RawData | TypeChar::Uint, _, Some(ty)) => ty,
        (TypeChar::RawData, 2, _) => Type::BF16,
        (TypeChar::RawData, 1, _) => {
            let message = "its elements are raw bytes, which ml_dtypes writes for many types of 8 bits or fewer";
            let fix = "for `float8_e4m3fn`, write `load(path, #{ type: F8E4M3 })`; save any other type as float32";
            return Err(DataError::malformed(message, fix));
        }
        (kind, ..) => *Type::SCRIPTED.iter().find(|&&ty| stored_as(ty) == (kind, size)).ok_or_else(unsupported)?,
    };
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

pub(super) fn encode(tensor: &Tensor) -> Result<Vec<u8>, DataError> {
    let ty = if NOT_IN_NUMPY.contains(&tensor.ty()) { tensor.ty().unsigned() } else { tensor.ty() };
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
