//! The 128 bytes of a tensor map, and the elements that a copy through one reaches.
//!
//! A GPU's own format is opaque, so this one is the emulator's.

use crate::{
    data::descriptor::{MapAxis, MapType, TensorMap, Traversal},
    finding::Direction,
    lanes::transfer::little_endian,
    sanitize::Span,
};
use std::ops::Range;

/// Some have one for each axis, from the innermost on. The strides start at the second.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Address,
    Stride,
    Extent,
    BoxExtent,
    Step,
    /// The number of the last axis.
    Rank,
    Element,
    Interleave,
    Swizzle,
    SwizzleAtomicity,
    Fill,
    /// It is 0 for a tiled map.
    Pixels,
    Lower,
    Upper,
}

impl Field {
    pub fn bytes(self, axis: usize) -> Range<usize> {
        let (first, size) = match self {
            Self::Address => (0, 8),
            Self::Stride => (8, 8),
            Self::Extent => (48, 4),
            Self::BoxExtent => (68, 4),
            Self::Step => (88, 1),
            Self::Pixels => (104, 2),
            Self::Lower => (106, 2),
            Self::Upper => (112, 2),
            single => (93 + single as usize - Self::Rank as usize, 1),
        };
        first + axis * size..first + (axis + 1) * size
    }
}

/// The map has no flaw.
pub fn encode(map: &TensorMap, address: u64) -> Vec<u8> {
    let mut bytes = vec![0; TensorMap::BYTES];
    let mut set = |field: Field, axis, value: u64| {
        bytes[field.bytes(axis)].iter_mut().zip(value.to_le_bytes()).for_each(|(to, from)| *to = from)
    };
    set(Field::Address, 0, address);
    set(Field::Rank, 0, map.axes.len() as u64 - 1);
    set(Field::Element, 0, map.element as u64);
    set(Field::Swizzle, 0, TensorMap::SWIZZLES.iter().position(|&it| it == map.swizzle).unwrap_or(0) as u64);
    set(Field::Fill, 0, map.fills_nan.into());
    for (index, axis) in map.axes.iter().enumerate() {
        set(Field::Extent, index, axis.extent);
        set(Field::BoxExtent, index, axis.box_extent.into());
        set(Field::Step, index, axis.step.into());
        index.checked_sub(1).into_iter().for_each(|outer| set(Field::Stride, outer, axis.stride));
    }
    if let Traversal::Im2col { pixels, corners } = &map.traversal {
        set(Field::Pixels, 0, (*pixels).into());
        for (index, &[lower, upper]) in corners.iter().enumerate() {
            set(Field::Lower, index, lower as u64);
            set(Field::Upper, index, upper as u64);
        }
    }
    bytes
}

pub enum Rejection {
    Invalid(String),
    Interleaved,
}

/// With the tensor's address.
pub fn decode(bytes: &[u8]) -> Result<(TensorMap, u64), Rejection> {
    let get = |field: Field, axis| little_endian(&bytes[field.bytes(axis)]);
    let invalid = |why: &str| Rejection::Invalid(why.into());
    let element =
        MapType::from_repr(get(Field::Element, 0) as usize).ok_or_else(|| invalid("an H100 lacks its type"))?;
    let swizzle =
        TensorMap::SWIZZLES.get(get(Field::Swizzle, 0) as usize).filter(|_| get(Field::SwizzleAtomicity, 0) == 0);
    let (rank, address) = (get(Field::Rank, 0) as usize + 1, get(Field::Address, 0));
    if address == 0 || address % 16 != 0 || rank > TensorMap::MAX_AXES {
        return Err(invalid("it needs an address that is a multiple of 16, and at most 5 axes"));
    } else if get(Field::Interleave, 0) != 0 {
        return Err(Rejection::Interleaved);
    }
    let axis = |index: usize| MapAxis {
        extent: u64::from((get(Field::Extent, index) as u32).wrapping_sub(1)) + 1,
        stride: index.checked_sub(1).map_or(element.size() as u64, |outer| get(Field::Stride, outer)),
        box_extent: get(Field::BoxExtent, index) as u32,
        step: get(Field::Step, index) as u32,
    };
    let corners =
        (0..rank.saturating_sub(2)).map(|index| [Field::Lower, Field::Upper].map(|it| (get(it, index) as i16).into()));
    let map = TensorMap {
        element,
        axes: (0..rank).map(axis).collect(),
        traversal: match get(Field::Pixels, 0) as u32 {
            0 => Traversal::Tiled,
            pixels => Traversal::Im2col { pixels, corners: corners.collect() },
        },
        swizzle: *swizzle.ok_or_else(|| invalid("an H100 lacks its swizzle"))?,
        fills_nan: get(Field::Fill, 0) != 0,
    };
    map.flaw().map_or(Ok((map, address)), |flaw| Err(Rejection::Invalid(flaw)))
}

/// How many runs along the innermost axis a copy has.
pub fn rows(map: &TensorMap) -> usize {
    match map.traversal {
        Traversal::Tiled => map.axes[1..].iter().map(|axis| axis.box_extent.div_ceil(axis.step) as usize).product(),
        Traversal::Im2col { pixels, .. } => pixels as usize,
    }
}

/// The parts of a box that lie within the tensor, by their offsets from its start. `offsets` are those of im2col.
pub fn spans_within(map: &TensorMap, start: &[i64], offsets: &[i64], direction: Direction) -> Vec<Span> {
    let (inner, size, mut at) = (map.axes[0], map.element.size(), start.to_vec());
    // A store goes on to the end of the 16 bytes in which a row ends.
    let row_end = inner.extent.next_multiple_of(if direction == Direction::Write { 16 / size as u64 } else { 1 });
    let columns = start[0].max(0)..(start[0] + i64::from(inner.box_extent)).min(row_end as i64);
    // Where each axis starts again once it has passed its end.
    let range = |axis: usize| match &map.traversal {
        Traversal::Tiled => start[axis]..start[axis] + i64::from(map.axes[axis].box_extent),
        Traversal::Im2col { corners, .. } => corners
            .get(axis - 1)
            .map_or(0..i64::MAX, |&[lower, upper]| lower.into()..map.axes[axis].extent as i64 + i64::from(upper)),
    };
    let mut spans = Vec::new();
    for row in (0..rows(map)).filter(|_| !columns.is_empty()) {
        let offset = (1..at.len()).try_fold(columns.start as u64 * size as u64, |offset, axis| {
            let index = u64::try_from(at[axis] + offsets.get(axis - 1).unwrap_or(&0)).ok()?;
            (index < map.axes[axis].extent).then(|| offset.wrapping_add(index.wrapping_mul(map.axes[axis].stride)))
        });
        let (skipped, len) =
            ((columns.start - start[0]) as usize * size, (columns.end - columns.start) as usize * size);
        spans.extend(offset.map(|offset| Span { offset, start: row * map.row_bytes() + skipped, len }));
        for (axis, index) in at.iter_mut().enumerate().skip(1) {
            *index += i64::from(map.axes[axis].step);
            if *index < range(axis).end {
                break;
            }
            *index = range(axis).start;
        }
    }
    spans
}
