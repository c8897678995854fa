//! Flat, typed, immutable arrays that are cheap to copy.

use super::{DataError, Scalar, Type};
use std::{fmt, ops::Range, sync::Arc};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    ty: Type,
    /// Little-endian elements.
    bytes: Arc<Vec<u8>>,
}

impl Tensor {
    pub const MAX_BYTES: usize = 4 << 30;

    /// The bytes that `len` elements take, if a tensor may be that large.
    pub fn byte_len(ty: Type, len: usize) -> Result<usize, DataError> {
        len.checked_mul(ty.size()).filter(|&bytes| bytes <= Self::MAX_BYTES).ok_or(DataError::TooLarge { ty, len })
    }

    /// Element `i` has the low bits of `bits(i)`.
    pub fn try_tabulate<E: From<DataError>>(
        ty: Type,
        len: usize,
        mut bits: impl FnMut(usize) -> Result<u64, E>,
    ) -> Result<Self, E> {
        fn fill<const SIZE: usize, E>(
            bytes: &mut [u8],
            bits: &mut impl FnMut(usize) -> Result<u64, E>,
        ) -> Result<(), E> {
            for (index, element) in bytes.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
                element.copy_from_slice(&bits(index)?.to_le_bytes()[..SIZE]);
            }
            Ok(())
        }
        let mut bytes = vec![0; Self::byte_len(ty, len)?];
        match ty.size() {
            1 => fill::<1, E>(&mut bytes, &mut bits),
            2 => fill::<2, E>(&mut bytes, &mut bits),
            4 => fill::<4, E>(&mut bytes, &mut bits),
            _ => fill::<8, E>(&mut bytes, &mut bits),
        }?;
        Ok(Self { ty, bytes: bytes.into() })
    }

    pub fn tabulate(ty: Type, len: usize, mut bits: impl FnMut(usize) -> u64) -> Result<Self, DataError> {
        Self::try_tabulate(ty, len, |index| Ok(bits(index)))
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

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 12;
        let head: Vec<String> = self.iter().take(SHOWN).map(|element| element.to_string()).collect();
        let more = if self.len() > SHOWN { ", …" } else { "" };
        write!(f, "{}[{}] [{}{more}]", self.ty, self.len(), head.join(", "))
    }
}
