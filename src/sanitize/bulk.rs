//! The accesses of an asynchronous operation that one thread begins for a whole tile.

use super::{
    Access, Fault, Loaded, Memory,
    access::CheckedAccess,
    buffer::PAGE,
    shadow::{Class, Layout},
};
use crate::{
    finding::Direction,
    lanes::{Active, WARP},
};
use std::ops::Range;

/// Neighbouring bytes of a region, and their place in the operation's own data. Its offset and its length are multiples of
/// the access's size.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub offset: u64,
    pub start: usize,
    pub len: usize,
}

impl Span {
    fn bytes(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.len
    }

    fn own(&self) -> Range<usize> {
        self.start..self.start + self.len
    }
}

impl Memory {
    /// Fills the spans' parts of `data`, unless their addresses are wrong. With no `data`, the read is only checked.
    pub fn read_spans(
        &mut self,
        access: &Access,
        lane: usize,
        spans: &[Span],
        data: &mut [u8],
    ) -> Result<Loaded, Fault> {
        let mut loaded = Loaded::Defined;
        self.right_spans(access, lane, spans, Direction::Read, |checked, spans| {
            let (region, offsets) = (&*checked.region, || spans.iter().flat_map(|it| it.bytes().step_by(access.size)));
            region.note_loads(offsets(), access.size);
            if !data.is_empty() {
                for span in spans {
                    region.buffer.read_into(span.offset as usize, &mut data[span.own()]);
                    if region.buffer.first_undefined(span.bytes()).is_some() {
                        loaded = Loaded::PartlyUndefined;
                    }
                }
            }
            if checked.tracked {
                offsets().for_each(|offset| checked.note_read(lane, offset..offset + access.size));
            }
        })?;
        Ok(loaded)
    }

    /// `write` is given some bytes, with their place in the operation's data. For a strong access they have its size.
    pub fn write_spans(
        &mut self,
        access: &Access,
        lane: usize,
        spans: &[Span],
        mut write: impl FnMut(&mut [u8], usize),
    ) -> Result<(), Fault> {
        self.pass.changes += 1;
        self.right_spans(access, lane, spans, Direction::Write, |checked, spans| {
            // A weak write ends a release sequence.
            if !access.strength.is_strong() && !checked.region.releases.is_empty() {
                spans.iter().flat_map(Span::bytes).for_each(|offset| _ = checked.region.releases.remove(&offset));
            }
            if !checked.tracked && !access.strength.is_strong() {
                let mut writer = checked.region.buffer.writer();
                return spans.iter().for_each(|span| write(writer.claim(span.bytes()), span.start));
            }
            for (offset, start) in spans.iter().flat_map(|span| span.bytes().zip(span.own()).step_by(access.size)) {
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

    /// Gives `work` the spans whose addresses are right: all at once if there is nothing to report between them.
    fn right_spans(
        &mut self,
        access: &Access,
        lane: usize,
        spans: &[Span],
        direction: Direction,
        mut work: impl FnMut(&mut CheckedAccess, &[Span]),
    ) -> Result<(), Fault> {
        let Some(first) = spans.first() else { return Ok(()) };
        self.note_shared_use(access, &Active::of_lane(lane), |_| first.offset);
        if self.pass.overlap.is_some() {
            self.note_overlap(access, direction, spans.iter().map(|span| (lane, span.offset, span.len)));
        }
        self.with_history((access, direction), &[], |checked| {
            let (len, is_forbidden) =
                (checked.region.len as u64, direction == Direction::Write && !checked.region.writable);
            let is_within = |span: &Span| span.offset.checked_add(span.len as u64).is_some_and(|end| end <= len);
            let is_right =
                |span: &Span| is_within(span) && !is_forbidden && span.offset & (access.size as u64 - 1) == 0;
            let may_lack_fence = checked.tracked && checked.note_spans(lane, spans, is_right, direction);
            if !may_lack_fence && !checked.region.is_private() && spans.iter().all(is_right) {
                return work(checked, spans);
            }
            for span @ &Span { offset, .. } in spans {
                if !is_right(span) {
                    let is_within = is_within(span);
                    let wrong = if is_within || offset >= len { offset } else { len };
                    checked.bad_address(lane, wrong, len, direction);
                    continue;
                }
                let bytes = span.bytes();
                checked.region.fetch(bytes.clone().step_by(PAGE).chain([bytes.end - 1]), direction);
                if may_lack_fence {
                    checked.require_fenced(lane, bytes, direction);
                }
                work(checked, std::slice::from_ref(span));
            }
        })?;
        if access.strength.is_strong() {
            self.pass.note_strong(access)?;
        }
        self.pass.count_work((spans.iter().map(|span| span.len).sum::<usize>() / access.size) as u64)
    }
}

impl CheckedAccess<'_> {
    /// Takes the spans that are right as a whole, where it can. False if none of their bytes can have a generic write.
    fn note_spans(
        &mut self,
        lane: usize,
        spans: &[Span],
        is_right: impl Fn(&Span) -> bool,
        direction: Direction,
    ) -> bool {
        if direction == Direction::Read && self.class == Class::Weak && self.region.skips_reads(spans.len() * WARP) {
            self.tracked = false;
            let (now, is_traced) = (self.epoch(lane), self.region.is_traced);
            for &Span { offset, len, .. } in spans.iter().filter(|span| is_traced && is_right(span)) {
                self.region.history.touch(offset as usize..offset as usize + len, now);
            }
            return false;
        } else if !self.region.has_journal() {
            return true;
        }
        let (mut start, mut end, mut total, width) = (usize::MAX, 0, 0, spans[0].len);
        let mut offsets = Vec::with_capacity(spans.len());
        for &Span { offset, len, .. } in spans.iter().filter(|span| is_right(span)) {
            (start, end, total) = (start.min(offset as usize), end.max(offset as usize + len), total + len);
            offsets.extend((len == width).then_some(offset));
        }
        if total == 0 {
            return false;
        }
        let is_deferrable = offsets.len() == spans.len()
            && self.class == Class::Weak
            && self.access.by.is_some()
            // The spans of one write never meet.
            && (direction == Direction::Read || total == end - start);
        let layout = is_deferrable.then_some(Layout::Parts { width, offsets: &offsets });
        self.tell_journal(start..end, &Active::of_lane(lane), direction, layout);
        self.region.history.journal.has_generic_write(&(start..end))
    }
}
