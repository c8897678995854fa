//! Which parts of a run's buffers are compared.

use super::Run;
use crate::{
    check::{Checked, Failure},
    data::{Tensor, Type},
    sanitize::Buffer,
};
use itertools::Itertools;
use std::ops::Range;

/// One tensor for each range of a [`Part`].
pub type Pieces = Vec<Tensor>;

#[derive(Clone)]
pub struct Part {
    pub buffer: usize,
    /// In bytes. They may overlap.
    pub ranges: Vec<Range<usize>>,
}

#[derive(Clone)]
pub struct Selection {
    pub parts: Vec<Part>,
    /// How many workgroups the CPU runs; `None` for all.
    pub sample: Option<usize>,
}

impl Selection {
    pub fn everything(run: &Run) -> Self {
        Self::of(run, run.written().map(|(index, _)| index))
    }

    /// The whole of each of these buffers.
    pub fn of(run: &Run, buffers: impl IntoIterator<Item = usize>) -> Self {
        let whole = |buffer: usize| Part { buffer, ranges: std::iter::once(0..run.buffers[buffer].bytes()).collect() };
        Self { parts: buffers.into_iter().map(whole).collect(), sample: None }
    }

    pub fn bytes_of(&self, buffer: usize) -> usize {
        self.parts.iter().filter(|part| part.buffer == buffer).flat_map(|part| &part.ranges).map(Range::len).sum()
    }

    /// Keeps only the elements of `buffer` for which `keep` holds, by their byte offset.
    pub fn narrow(&mut self, buffer: usize, size: usize, keep: impl Fn(usize) -> bool) {
        for part in self.parts.iter_mut().filter(|part| part.buffer == buffer) {
            let kept = part.ranges.iter().flat_map(|range| range.clone().step_by(size)).filter(|&offset| keep(offset));
            let join =
                |a: Range<usize>, b: Range<usize>| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) };
            part.ranges = kept.map(|offset| offset..offset + size).coalesce(join).collect();
        }
    }

    pub fn cut_buffers(&self, run: &Run, buffers: &[Buffer]) -> Checked<Vec<Pieces>> {
        let cut = |part: &Part| {
            Ok(part.cut(&Tensor::from_bytes(run.buffers[part.buffer].ty, buffers[part.buffer].data().clone())?))
        };
        self.parts.iter().map(cut).collect()
    }
}

impl Part {
    pub fn cut(&self, whole: &Tensor) -> Pieces {
        let size = whole.ty().size();
        let piece = |range: &Range<usize>| match range.len() == whole.bytes().len() {
            true => whole.clone(),
            false => whole.slice(range.start / size..range.end / size),
        };
        self.ranges.iter().map(piece).collect()
    }
}

/// Refuses byte ranges that are not whole elements of a buffer.
pub fn require_within(name: &str, ty: Type, len: usize, ranges: &[Range<usize>]) -> Checked<()> {
    let (size, bytes) = (ty.size(), len * ty.size());
    for range in ranges {
        let what = format!("the range of {} bytes at byte {}", range.len(), range.start);
        if range.end > bytes {
            let fix = "write each range as [byte_offset, byte_len]";
            return Err(Failure::mistake(format!("{what} goes past the end of {name}, which has {bytes}"), fix));
        }
        if !range.start.is_multiple_of(size) || !range.end.is_multiple_of(size) {
            let fix = format!("use multiples of {size} bytes");
            return Err(Failure::mistake(format!("{what} splits an element of {name}"), fix));
        }
    }
    Ok(())
}
