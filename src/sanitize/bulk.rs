//! The accesses of an asynchronous operation that one thread begins for a whole tile.

use super::{Access, Fault, Loaded, Memory, access::CheckedAccess, buffer::PAGE};
use crate::{finding::Direction, lanes::Active};
use std::ops::Range;

/// Neighbouring bytes of a region, and their place in the operation's own data. Its offset and its length are multiples of
/// the access's size.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub offset: u64,
    pub start: usize,
    pub len: usize,
}

impl Memory {
    /// Fills the spans' parts of `data`, unless their addresses are wrong.
    pub fn read_spans(
        &mut self,
        access: &Access,
        lane: usize,
        spans: &[Span],
        data: &mut [u8],
    ) -> Result<Loaded, Fault> {
        let mut loaded = Loaded::Defined;
        self.each_span(access, lane, spans, Direction::Read, |checked, bytes, own| {
            let region = &*checked.region;
            region.note_loads(bytes.clone().step_by(access.size), access.size);
            region.buffer.read_into(bytes.start, &mut data[own]);
            if region.buffer.first_undefined(bytes.clone()).is_some() {
                loaded = Loaded::PartlyUndefined;
            }
            if checked.tracked {
                bytes.step_by(access.size).for_each(|offset| checked.note_read(lane, offset..offset + access.size));
            }
        })?;
        Ok(loaded)
    }

    /// `write` is given each part of the access's size, with its place in the operation's data.
    pub fn write_spans(
        &mut self,
        access: &Access,
        lane: usize,
        spans: &[Span],
        mut write: impl FnMut(&mut [u8], usize),
    ) -> Result<(), Fault> {
        self.pass.changes += 1;
        self.each_span(access, lane, spans, Direction::Write, |checked, bytes, own| {
            // A weak write ends a release sequence.
            if !access.strength.is_strong() && !checked.region.releases.is_empty() {
                bytes.clone().for_each(|offset| _ = checked.region.releases.remove(&offset));
            }
            for (offset, start) in bytes.step_by(access.size).zip(own.step_by(access.size)) {
                let (bytes, mut old, mut writer) =
                    (offset..offset + access.size, [0; 16], checked.region.buffer.writer());
                let part = writer.claim(bytes.clone());
                old[..part.len()].copy_from_slice(part);
                write(part, start);
                let unchanged = !access.strength.is_strong() && *part == old[..part.len()];
                if checked.tracked {
                    checked.note_write(lane, bytes, unchanged);
                }
            }
        })
    }

    /// Gives `work` the bytes of each span whose address is right, in the region and in the operation's data.
    fn each_span(
        &mut self,
        access: &Access,
        lane: usize,
        spans: &[Span],
        direction: Direction,
        mut work: impl FnMut(&mut CheckedAccess, Range<usize>, Range<usize>),
    ) -> Result<(), Fault> {
        let Some(first) = spans.first() else { return Ok(()) };
        self.note_shared_use(access, &Active::of_lane(lane), |_| first.offset);
        if self.pass.overlap.is_some() {
            self.note_overlap(access, direction, spans.iter().map(|span| (lane, span.offset, span.len)));
        }
        self.with_history(access, &[], |checked| {
            let (len, is_forbidden) =
                (checked.region.len as u64, direction == Direction::Write && !checked.region.writable);
            for &Span { offset, start, len: count } in spans {
                let is_within = offset.checked_add(count as u64).is_some_and(|end| end <= len);
                if !is_within || is_forbidden || !offset.is_multiple_of(access.size as u64) {
                    let wrong = if is_within || offset >= len { offset } else { len };
                    checked.bad_address(lane, wrong, len, direction);
                    continue;
                }
                let bytes = offset as usize..offset as usize + count;
                checked.region.fetch(bytes.clone().step_by(PAGE).chain([bytes.end - 1]));
                if checked.tracked {
                    checked.require_fenced(lane, bytes.clone(), direction);
                }
                work(checked, bytes, start..start + count);
            }
        })?;
        if access.strength.is_strong() {
            self.pass.note_strong(access)?;
        }
        self.pass.count_work(spans.iter().map(|span| (span.len / access.size) as u64).sum())
    }
}
