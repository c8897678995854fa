//! Flat, typed, immutable arrays that are cheap to copy.

use super::{DataError, Scalar, Type};
use crate::base::{Cores, Limit};
use itertools::Itertools;
use std::{fmt, ops::Range, sync::Arc};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    ty: Type,
    /// Little-endian elements.
    bytes: Arc<Vec<u8>>,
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
        Ok(Self { ty, bytes: bytes.into() })
    }

    /// The same for a function that cannot fail, and that may run on several cores.
    pub fn tabulate(ty: Type, len: usize, bits: impl Fn(usize) -> u64 + Sync) -> Result<Self, DataError> {
        const PART: usize = 1 << 18;
        let mut bytes = vec![0; Self::byte_len(ty, len)?];
        Cores::idle(len / PART).share(bytes.chunks_mut(PART * ty.size()).enumerate(), |(index, part)| {
            let Ok(()) = fill(part, ty, index * PART, &mut |index| Ok::<_, std::convert::Infallible>(bits(index)));
        });
        Ok(Self { ty, bytes: bytes.into() })
    }

    pub fn from_bits(ty: Type, patterns: &[u64]) -> Result<Self, DataError> {
        Self::tabulate(ty, patterns.len(), |index| patterns[index])
    }

    pub fn from_bytes(ty: Type, bytes: impl Into<Arc<Vec<u8>>>) -> Result<Self, DataError> {
        let bytes = bytes.into();
        if !bytes.len().is_multiple_of(ty.size()) {
            return Err(DataError::Ragged { bytes: bytes.len(), ty });
        }
        Ok(Self { ty, bytes })
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.ty.size()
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

    pub fn iter(&self) -> impl Iterator<Item = Scalar> {
        (0..self.len()).map(|index| self.at(index))
    }

    /// The same bytes as elements of another type.
    pub fn view(&self, ty: Type) -> Result<Self, DataError> {
        Self::from_bytes(ty, self.bytes.clone())
    }

    /// A tensor of bools as C++ and PyTorch keep them, one to a byte.
    pub fn bools_as_bytes(&self) -> Result<Self, DataError> {
        Self::tabulate(Type::U8, self.len(), |index| u64::from(self.at(index).bits != 0))
    }

    /// Panics past the end, as a slice does.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let size = self.ty.size();
        Self { ty: self.ty, bytes: self.bytes[range.start * size..range.end * size].to_vec().into() }
    }

    /// The elements in ascending order, with NaNs last.
    pub fn sorted(&self) -> Result<Self, DataError> {
        let mut elements: Vec<Scalar> = self.iter().collect();
        elements.sort_by_key(|&element| super::compare::rank(element));
        Self::tabulate(self.ty, elements.len(), |index| elements[index].bits)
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
        write!(f, "{}[{}] [{}{more}]", self.ty, self.len(), self.iter().take(SHOWN).format(", "))
    }
}
