//! Typed, immutable arrays that are cheap to copy. Their lanes lie in row-major order, and are numbered flat.

use super::{DataError, Extents, Scalar, Type};
use crate::base::{Cores, Limit};
use itertools::Itertools;
use std::{fmt, ops::Range, sync::Arc};

#[derive(Clone, Debug)]
pub struct Tensor {
    ty: Type,
    /// Little-endian elements.
    bytes: Arc<Vec<u8>>,
    /// `None` for a flat tensor.
    shape: Option<Extents>,
}

/// The shapes are not compared.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        (self.ty, &self.bytes) == (other.ty, &other.bytes)
    }
}

impl Tensor {
    /// The bytes that `len` elements take, if a tensor may be that large.
    pub fn byte_len(ty: Type, len: usize) -> Result<usize, DataError> {
        let bytes = len.saturating_mul(ty.size());
        let broken = [Limit::Tensor, Limit::Memory].into_iter().find(|limit| bytes > 1 << 10 && !limit.allows(bytes));
        broken.map_or(Ok(bytes), |limit| Err(DataError::TooLarge { ty, len, limit }))
    }

    /// Element `i` has the low bits of `bits(i)`.
    pub fn try_tabulate<E: From<DataError>>(
        ty: Type,
        len: usize,
        mut bits: impl FnMut(usize) -> Result<u64, E>,
    ) -> Result<Self, E> {
        let mut bytes = vec![0; Self::byte_len(ty, len)?];
        fill(&mut bytes, ty, 0, &mut bits)?;
        Ok(Self { ty, bytes: bytes.into(), shape: None })
    }

    /// The same for a function that cannot fail, and that may run on several cores.
    pub fn tabulate(ty: Type, len: usize, bits: impl Fn(usize) -> u64 + Sync) -> Result<Self, DataError> {
        const PART: usize = 1 << 18;
        let mut bytes = vec![0; Self::byte_len(ty, len)?];
        Cores::idle(len / PART).share(bytes.chunks_mut(PART * ty.size()).enumerate(), |(index, part)| {
            let Ok(()) = fill(part, ty, index * PART, &mut |index| Ok::<_, std::convert::Infallible>(bits(index)));
        });
        Ok(Self { ty, bytes: bytes.into(), shape: None })
    }

    pub fn from_bits(ty: Type, patterns: &[u64]) -> Result<Self, DataError> {
        Self::tabulate(ty, patterns.len(), |index| patterns[index])
    }

    pub fn from_bytes(ty: Type, bytes: impl Into<Arc<Vec<u8>>>) -> Result<Self, DataError> {
        let bytes = bytes.into();
        if !bytes.len().is_multiple_of(ty.size()) {
            return Err(DataError::Ragged { bytes: bytes.len(), ty });
        }
        Ok(Self { ty, bytes, shape: None })
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.ty.size()
    }

    pub fn shape(&self) -> Extents {
        self.shape.clone().unwrap_or_else(|| self.len().into())
    }

    pub fn is_flat(&self) -> bool {
        self.shape.is_none()
    }

    /// The same lanes in another shape.
    pub fn shaped(self, shape: &Extents) -> Result<Self, DataError> {
        if shape.lanes() != self.len() {
            let message = format!("the shape {shape} has {} lanes, but the tensor has {}", shape.lanes(), self.len());
            return Err(DataError::malformed(message, "give extents whose product is the tensor's length"));
        }
        Ok(Self { shape: shape.unless_flat(), ..self })
    }

    pub fn bytes(&self) -> &Arc<Vec<u8>> {
        &self.bytes
    }

    /// Panics past the end, as a slice does.
    #[inline]
    pub fn at(&self, index: usize) -> Scalar {
        let bits = match self.ty.size() {
            1 => self.bytes[index].into(),
            2 => u16::from_le_bytes(self.bytes.as_chunks().0[index]).into(),
            4 => u32::from_le_bytes(self.bytes.as_chunks().0[index]).into(),
            _ => u64::from_le_bytes(self.bytes.as_chunks().0[index]),
        };
        Scalar { ty: self.ty, bits }
    }

    pub fn iter(&self) -> impl Iterator<Item = Scalar> + Clone {
        (0..self.len()).map(|index| self.at(index))
    }

    /// The same bytes as elements of another type. The last axis takes up a change of size, if it can.
    pub fn view(&self, ty: Type) -> Result<Self, DataError> {
        let (viewed, shape) = (Self::from_bytes(ty, self.bytes.clone())?, self.shape());
        let last = shape.len() - 1;
        let shape = shape.with(last, shape[last].saturating_mul(self.ty.size()) / ty.size());
        Ok(viewed.clone().shaped(&shape).unwrap_or(viewed))
    }

    /// A tensor of bools as C++ and PyTorch keep them, one to a byte.
    pub fn bools_as_bytes(&self) -> Result<Self, DataError> {
        Self::tabulate(Type::U8, self.len(), |index| u64::from(self.at(index).bits != 0))?.shaped(&self.shape())
    }

    /// Panics past the end, as a slice does.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let size = self.ty.size();
        Self { ty: self.ty, bytes: self.bytes[range.start * size..range.end * size].to_vec().into(), shape: None }
    }
}

/// Makes `bytes` the elements from number `first` on.
fn fill<E>(bytes: &mut [u8], ty: Type, first: usize, bits: &mut impl FnMut(usize) -> Result<u64, E>) -> Result<(), E> {
    fn sized<const SIZE: usize, E>(
        bytes: &mut [u8],
        first: usize,
        bits: &mut impl FnMut(usize) -> Result<u64, E>,
    ) -> Result<(), E> {
        for (element, index) in bytes.as_chunks_mut::<SIZE>().0.iter_mut().zip(first..) {
            element.copy_from_slice(&bits(index)?.to_le_bytes()[..SIZE]);
        }
        Ok(())
    }
    match ty.size() {
        1 => sized::<1, E>(bytes, first, bits),
        2 => sized::<2, E>(bytes, first, bits),
        4 => sized::<4, E>(bytes, first, bits),
        _ => sized::<8, E>(bytes, first, bits),
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 12;
        let more = if self.len() > SHOWN { ", …" } else { "" };
        write!(f, "{}{} [{}{more}]", self.ty, self.shape(), self.iter().take(SHOWN).format(", "))
    }
}
