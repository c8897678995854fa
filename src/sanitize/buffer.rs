//! Bytes that know which of them have been written.

use crate::lanes::transfer;
use std::{ops::Range, sync::Arc};

/// How many bytes a private copy fetches at a time.
pub(super) const PAGE: usize = 4096;

#[derive(Debug, Default)]
pub struct Buffer {
    data: Arc<Vec<u8>>,
    /// One bit for each byte; `None` while all are defined.
    defined: Option<Vec<u8>>,
    /// Nothing has been written yet.
    is_blank: bool,
    /// For a constant buffer, whose data is one word that repeats: its length.
    repeated_len: Option<usize>,
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        // Fresh zeroed pages cost nothing, whereas shared ones are copied at the first store.
        if self.is_blank {
            return Self::undefined(self.len());
        }
        Self { data: self.data.clone(), defined: self.defined.clone(), ..*self }
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        let are_blank = self.is_blank && other.is_blank;
        self.len() == other.len() && (are_blank || self.defined == other.defined && self.data == other.data)
    }
}

impl Buffer {
    pub fn defined(data: Arc<Vec<u8>>) -> Self {
        Self { data, ..Self::default() }
    }

    /// `element` again and again, in no memory. It is for reading only.
    pub fn constant(element: &[u8], len: usize) -> Self {
        Self { repeated_len: Some(len), ..Self::defined(element.repeat(8 / element.len()).into()) }
    }

    pub(super) fn repeats(&self) -> bool {
        self.repeated_len.is_some()
    }

    pub fn undefined(len: usize) -> Self {
        Self { data: vec![0; len].into(), defined: Some(vec![0; len.div_ceil(8)]), is_blank: true, repeated_len: None }
    }

    pub fn len(&self) -> usize {
        self.repeated_len.unwrap_or(self.data.len())
    }

    pub fn data(&self) -> &Arc<Vec<u8>> {
        &self.data
    }

    #[inline]
    pub(super) fn read_into(&self, offset: usize, bytes: &mut [u8]) {
        match self.repeats() {
            true => {
                bytes.iter_mut().zip(offset..).for_each(|(byte, offset)| *byte = self.data[offset % self.data.len()])
            }
            false => transfer::copy(bytes, &self.data[offset..offset + bytes.len()]),
        }
    }

    /// One bit for each undefined byte of an aligned access of up to eight.
    #[inline]
    pub fn undefined_bytes(&self, offset: usize, size: usize) -> u8 {
        self.defined.as_ref().map_or(0, |bits| !bits[offset / 8] >> (offset % 8) & byte_mask(size))
    }

    pub(super) fn is_all_defined(&self) -> bool {
        self.defined.is_none()
    }

    /// Of the words of eight bytes that the range meets.
    #[inline]
    pub(super) fn is_defined(&self, range: Range<usize>) -> bool {
        let are_set = |bits: &[u8]| bits.iter().fold(0xff, |all, bits| all & bits) == 0xff;
        self.defined.as_ref().is_none_or(|bits| are_set(&bits[range.start / 8..range.end.div_ceil(8)]))
    }

    /// Of `width` bytes at each of these multiples of it.
    #[inline]
    pub(super) fn are_defined(&self, mut offsets: impl Iterator<Item = usize>, width: usize) -> bool {
        self.defined.as_ref().is_none_or(|bits| match width {
            ..=8 => offsets.all(|offset| !bits[offset / 8] >> (offset % 8) & byte_mask(width) == 0),
            _ => offsets.all(|offset| bits[offset / 8..][..width / 8].iter().all(|&bits| bits == 0xff)),
        })
    }

    #[inline]
    pub fn first_undefined(&self, range: Range<usize>) -> Option<usize> {
        let bits = self.defined.as_ref().filter(|_| !self.is_defined(range.clone()))?;
        let suspect = (range.start / 8..range.end.div_ceil(8)).filter(|&chunk| bits[chunk] != 0xff);
        suspect
            .flat_map(|chunk| chunk * 8..chunk * 8 + 8)
            .find(|byte| range.contains(byte) && bits[byte / 8] >> (byte % 8) & 1 == 0)
    }

    /// In order, and each as long as it can be.
    pub fn undefined_runs(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut runs, Some(bits)) = (Vec::new(), &self.defined) else { return Vec::new() };
        let mut byte = range.start;
        while byte < range.end {
            let (rest, left) = (bits[byte / 8] >> (byte % 8), 8 - byte % 8);
            let alike = if rest & 1 == 0 { rest.trailing_zeros() } else { rest.trailing_ones() };
            let end = range.end.min(byte + left.min(alike as usize));
            if rest & 1 == 0 {
                super::touch::extend_runs(&mut runs, byte..end);
            }
            byte = end;
        }
        runs
    }

    /// With `poison` in the place of each byte that is undefined.
    pub fn bytes(&self, range: Range<usize>, poison: u8) -> Vec<u8> {
        let mut bytes = vec![0; range.len()];
        self.read_into(range.start, &mut bytes);
        for run in self.undefined_runs(range.clone()) {
            bytes[run.start - range.start..run.end - range.start].fill(poison);
        }
        bytes
    }

    /// Once every byte is defined, reads need not ask.
    pub fn compact(&mut self) {
        self.defined.take_if(|bits| {
            let (whole, rest) = bits.split_at(self.data.len() / 8);
            whole.iter().all(|&it| it == 0xff)
                && rest.iter().all(|it| it.trailing_ones() as usize >= self.data.len() % 8)
        });
    }

    /// Makes the bytes defined or undefined, whatever they hold.
    pub fn mark(&mut self, range: Range<usize>, defined: bool) {
        if defined && self.defined.is_none() {
            return;
        }
        let len = self.len();
        let bits = self.defined.get_or_insert_with(|| vec![0xff; len.div_ceil(8)]);
        mark(bits, range, defined);
        self.is_blank &= !defined;
    }

    pub fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        self.writer().overwrite(offset, bytes);
    }

    /// Takes a page from a buffer of the same length, into one that has never had it.
    pub(super) fn fetch(&mut self, page: usize, from: &Buffer) {
        if from.is_blank {
            return;
        }
        let bytes = page * PAGE..self.len().min((page + 1) * PAGE);
        let (bits, mut writer) = (bytes.start / 8..bytes.end.div_ceil(8), self.writer());
        writer.overwrite(bytes.start, &from.data[bytes]);
        if let (Some(own), Some(theirs)) = (writer.defined, &from.defined) {
            own[bits.clone()].copy_from_slice(&theirs[bits]);
        }
    }

    #[inline]
    pub(super) fn writer(&mut self) -> Writer<'_> {
        self.is_blank = false;
        Writer { data: Arc::make_mut(&mut self.data).as_mut_slice(), defined: self.defined.as_deref_mut() }
    }
}

#[inline]
fn mark(bits: &mut [u8], range: Range<usize>, defined: bool) {
    let whole = range.start.next_multiple_of(8).min(range.end)..(range.end / 8 * 8).max(range.start);
    if !whole.is_empty() {
        bits[whole.start / 8..whole.end / 8].fill(if defined { 0xff } else { 0 });
    }
    for byte in (range.start..whole.start).chain(whole.end..range.end) {
        bits[byte / 8] = bits[byte / 8] & !(1 << (byte % 8)) | u8::from(defined) << (byte % 8);
    }
}

fn byte_mask(size: usize) -> u8 {
    u8::MAX >> (8 - size)
}

#[inline]
pub(super) fn read<const SIZE: usize>(data: &[u8], offset: usize) -> u64 {
    transfer::widened::<SIZE>(&data[offset..offset + SIZE])
}

/// A buffer made ready for a run of stores.
pub(super) struct Writer<'b> {
    pub data: &'b mut [u8],
    defined: Option<&'b mut [u8]>,
}

impl<'b> Writer<'b> {
    /// Bytes that the caller will fill.
    #[inline]
    pub fn claim(&mut self, range: Range<usize>) -> &mut [u8] {
        if let Some(bits) = &mut self.defined {
            mark(bits, range.clone(), true);
        }
        &mut self.data[range]
    }

    /// The same for `width` bytes at each of these multiples of it.
    #[inline]
    pub fn claim_each(&mut self, offsets: impl Iterator<Item = usize>, width: usize) {
        let Some(bits) = &mut self.defined else { return };
        match width {
            ..=8 => offsets.for_each(|offset| bits[offset / 8] |= byte_mask(width) << (offset % 8)),
            16 => offsets.for_each(|offset| bits[offset / 8..][..2].fill(0xff)),
            _ => offsets.for_each(|offset| bits[offset / 8..][..width / 8].fill(0xff)),
        }
    }

    pub fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        self.claim(offset..offset + bytes.len()).copy_from_slice(bytes);
    }

    /// Writers of `size` bytes, a multiple of 8, each with the offset that it starts at.
    pub fn parts(self, size: usize) -> impl Iterator<Item = (usize, Writer<'b>)> + Send {
        let mut bits = self.defined.map(|bits| bits.chunks_mut(size / 8));
        self.data
            .chunks_mut(size)
            .enumerate()
            .map(move |(index, data)| (index * size, Writer { data, defined: bits.as_mut().and_then(Iterator::next) }))
    }

    #[inline]
    pub fn write<const SIZE: usize>(&mut self, offset: usize, value: u64) {
        self.data[offset..offset + SIZE].copy_from_slice(&value.to_le_bytes()[..SIZE]);
        if let Some(bits) = &mut self.defined {
            bits[offset / 8] |= byte_mask(SIZE) << (offset % 8);
        }
    }
}
