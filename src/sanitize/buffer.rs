//! Bytes that know which of them have been written.

use std::{ops::Range, sync::Arc};

#[derive(Debug, Default)]
pub struct Buffer {
    data: Arc<Vec<u8>>,
    /// One bit for each byte; `None` while all are defined.
    defined: Option<Vec<u8>>,
    /// Nothing has been written yet.
    blank: bool,
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        // Fresh zeroed pages cost nothing, whereas shared ones are copied at the first store.
        if self.blank {
            return Self::undefined(self.len());
        }
        Self { data: self.data.clone(), defined: self.defined.clone(), blank: false }
    }
}

impl Buffer {
    pub fn defined(data: Arc<Vec<u8>>) -> Self {
        Self { data, defined: None, blank: false }
    }

    pub fn undefined(len: usize) -> Self {
        Self { data: vec![0; len].into(), defined: Some(vec![0; len.div_ceil(8)]), blank: true }
    }

    pub fn len(&self) -> usize {
        self.data.len()
    }

    pub fn data(&self) -> &Arc<Vec<u8>> {
        &self.data
    }

    /// One bit for each undefined byte of an aligned access of up to eight.
    #[inline]
    pub fn undefined_bytes(&self, offset: usize, size: usize) -> u8 {
        self.defined.as_ref().map_or(0, |bits| !bits[offset / 8] >> (offset % 8) & byte_mask(size))
    }

    pub(super) fn is_all_defined(&self) -> bool {
        self.defined.is_none()
    }

    pub fn first_undefined(&self, range: Range<usize>) -> Option<usize> {
        let bits = self.defined.as_ref()?;
        let suspect = (range.start / 8..range.end.div_ceil(8)).filter(|&chunk| bits[chunk] != 0xff);
        suspect
            .flat_map(|chunk| chunk * 8..chunk * 8 + 8)
            .find(|byte| range.contains(byte) && bits[byte / 8] >> (byte % 8) & 1 == 0)
    }

    /// Makes the bytes defined or undefined, whatever they hold.
    pub fn mark(&mut self, range: Range<usize>, defined: bool) {
        if defined && self.defined.is_none() {
            return;
        }
        let len = self.len();
        let bits = self.defined.get_or_insert_with(|| vec![0xff; len.div_ceil(8)]);
        let whole = range.start.next_multiple_of(8).min(range.end)..(range.end / 8 * 8).max(range.start);
        if !whole.is_empty() {
            bits[whole.start / 8..whole.end / 8].fill(if defined { 0xff } else { 0 });
        }
        for byte in (range.start..whole.start).chain(whole.end..range.end) {
            bits[byte / 8] = bits[byte / 8] & !(1 << (byte % 8)) | u8::from(defined) << (byte % 8);
        }
        self.blank &= !defined;
    }

    pub fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        let range = offset..offset + bytes.len();
        self.writer().data[range.clone()].copy_from_slice(bytes);
        self.mark(range, true);
    }

    pub(super) fn writer(&mut self) -> Writer<'_> {
        self.blank = false;
        Writer { data: Arc::make_mut(&mut self.data).as_mut_slice(), defined: self.defined.as_deref_mut() }
    }
}

fn byte_mask(size: usize) -> u8 {
    u8::MAX >> (8 - size)
}

#[inline]
pub(super) fn read<const SIZE: usize>(data: &[u8], offset: usize) -> u64 {
    let mut bytes = [0; 8];
    bytes[..SIZE].copy_from_slice(&data[offset..offset + SIZE]);
    u64::from_le_bytes(bytes)
}

/// A buffer made ready for a run of stores.
pub(super) struct Writer<'b> {
    pub data: &'b mut [u8],
    defined: Option<&'b mut [u8]>,
}

impl Writer<'_> {
    #[inline]
    pub fn write<const SIZE: usize>(&mut self, offset: usize, value: u64) {
        self.data[offset..offset + SIZE].copy_from_slice(&value.to_le_bytes()[..SIZE]);
        if let Some(bits) = &mut self.defined {
            bits[offset / 8] |= byte_mask(SIZE) << (offset % 8);
        }
    }
}
