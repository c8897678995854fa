//! Vector loops between a row and memory.

use super::vector::for_each_processor;

#[inline(always)]
pub fn widened<const SIZE: usize>(element: &[u8]) -> u64 {
    let mut bytes = [0; 8];
    bytes[..SIZE].copy_from_slice(element);
    u64::from_le_bytes(bytes)
}

/// Up to eight bytes, the lowest first.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Swizzled tiles move in pieces of 16 bytes, for which a call of `memcpy` costs more than the copy.
#[inline(always)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    match (<&mut [u8; 16]>::try_from(&mut *to), <&[u8; 16]>::try_from(from)) {
        (Ok(to), Ok(from)) => *to = *from,
        _ => to.copy_from_slice(from),
    }
}

/// A row for each element. The offsets are multiples of a vector's size.
#[inline(never)]
pub fn gather_vectors<const SIZE: usize, const COUNT: usize>(rows: [&mut [u64]; COUNT], offsets: &[u64], bytes: &[u8]) {
    let (vectors, rows) =
        (bytes.as_chunks::<SIZE>().0.as_chunks::<COUNT>().0, &mut rows.map(|it| &mut it[..offsets.len()]));
    for (lane, &offset) in offsets.iter().enumerate() {
        let vector = vectors[offset as usize / (SIZE * COUNT)];
        (0..COUNT).for_each(|element| rows[element][lane] = widened::<SIZE>(&vector[element]));
    }
}

for_each_processor! {
    /// Whether each offset is `step` more than the one before.
    pub fn have_step(offsets: &[u64], step: u64) -> bool {
        let (mut due, mut gaps) = (offsets[0], 0);
        for offset in offsets { (due, gaps) = (due.wrapping_add(step), gaps | (offset ^ due)); }
        gaps == 0
    }

    /// The least, the greatest, and all of their bits together.
    pub fn bounds(offsets: &[u64]) -> (u64, u64, u64) {
        let (mut least, mut most, mut bits) = (u64::MAX, 0, 0);
        for &offset in offsets { (least, most, bits) = (least.min(offset), most.max(offset), bits | offset); }
        (least, most, bits)
    }

    pub fn widen<const SIZE: usize>(row: &mut [u64], bytes: &[u8]) {
        for (value, element) in row.iter_mut().zip(bytes.as_chunks::<SIZE>().0) { *value = widened::<SIZE>(element); }
    }

    pub fn narrow<const SIZE: usize>(bytes: &mut [u8], row: &[u64]) {
        for (element, value) in bytes.as_chunks_mut::<SIZE>().0.iter_mut().zip(row) {
            element.copy_from_slice(&value.to_le_bytes()[..SIZE]);
        }
    }

    /// The offsets are multiples of `SIZE`.
    pub fn gather<const SIZE: usize>(row: &mut [u64], offsets: &[u64], bytes: &[u8]) {
        let elements = bytes.as_chunks::<SIZE>().0;
        for (value, &offset) in row.iter_mut().zip(offsets) { *value = widened::<SIZE>(&elements[offset as usize / SIZE]); }
    }
}
