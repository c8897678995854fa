//! Device buffers: poisoned, and between guard bands.

use crate::device::{DeviceError, POISON};
use cudarc::driver::{result, sys};
use itertools::Itertools;
use std::ops::Range;

/// A multiple of 256, so that buffers keep the driver's alignment.
const GUARD_BYTES: usize = 1024;
/// Ranges this close are read in one copy: a copy costs more than moving this many bytes.
const FUSE_GAP: usize = 4096;

pub(super) struct Allocation {
    base: sys::CUdeviceptr,
    pub bytes: usize,
}

impl Allocation {
    pub fn new(bytes: usize) -> Result<Self, DeviceError> {
        // SAFETY: the fill covers exactly the new allocation.
        unsafe {
            let base = result::malloc_sync(bytes + 2 * GUARD_BYTES)?;
            result::memset_d8_sync(base, POISON, bytes + 2 * GUARD_BYTES)?;
            Ok(Self { base, bytes })
        }
    }

    pub fn start(&self) -> sys::CUdeviceptr {
        self.base + GUARD_BYTES as u64
    }

    pub fn address(&self, range: &Range<usize>) -> Result<sys::CUdeviceptr, DeviceError> {
        if range.end > self.bytes {
            return Err(DeviceError::Protocol);
        }
        Ok(self.start() + range.start as u64)
    }

    pub fn read(&self, range: Range<usize>) -> Result<Vec<u8>, DeviceError> {
        download(self.address(&range)?, range.len())
    }

    /// The buffer's length is a multiple of the element's.
    pub fn fill(&self, element: &[u8]) -> Result<(), DeviceError> {
        let mut filled = element.len().min(self.bytes);
        upload(self.start(), &element[..filled])?;
        while filled < self.bytes {
            let len = filled.min(self.bytes - filled);
            // SAFETY: both ranges lie in the buffer, and the source ends before the target begins.
            unsafe { result::memcpy_dtod_sync(self.start() + filled as u64, self.start(), len) }?;
            filled += len;
        }
        Ok(())
    }

    pub fn guards_are_intact(&self) -> Result<bool, DeviceError> {
        let bands = [0, GUARD_BYTES + self.bytes].map(|start| start..start + GUARD_BYTES);
        let bands = read_fused(&bands, |span| download(self.base + span.start as u64, span.len()))?;
        Ok(bands.iter().flatten().all(|&byte| byte == POISON))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: allocated in `new`, and no kernel is running. An error is sticky, so the next call reports it.
        let _ = unsafe { result::free_sync(self.base) };
    }
}

fn download(from: sys::CUdeviceptr, len: usize) -> Result<Vec<u8>, DeviceError> {
    let mut bytes = vec![0u8; len];
    if len > 0 {
        // SAFETY: callers pass a range inside an allocation, and `bytes` is as long.
        unsafe { result::memcpy_dtoh_sync(&mut bytes, from) }?;
    }
    Ok(bytes)
}

pub(super) fn upload(to: sys::CUdeviceptr, bytes: &[u8]) -> Result<(), DeviceError> {
    if !bytes.is_empty() {
        // SAFETY: callers have checked that the destination is at least as long.
        unsafe { result::memcpy_htod_sync(to, bytes) }?;
    }
    Ok(())
}

/// Each range's bytes, in the order given, from as few copies as is worthwhile.
pub(super) fn read_fused(
    ranges: &[Range<usize>],
    mut copy: impl FnMut(Range<usize>) -> Result<Vec<u8>, DeviceError>,
) -> Result<Vec<Vec<u8>>, DeviceError> {
    if let [only] = ranges {
        return Ok(vec![copy(only.clone())?]);
    }
    let fuse = |a: Range<usize>, b: Range<usize>| match b.start <= a.end + FUSE_GAP {
        true => Ok(a.start..a.end.max(b.end)),
        false => Err((a, b)),
    };
    let spans = ranges.iter().cloned().sorted_by_key(|span| span.start).coalesce(fuse).collect_vec();
    let copies = spans.iter().cloned().map(&mut copy).collect::<Result<Vec<_>, _>>()?;
    let cut = |range: &Range<usize>| {
        let index = spans.partition_point(|span| span.start <= range.start) - 1;
        copies[index][range.start - spans[index].start..][..range.len()].to_vec()
    };
    Ok(ranges.iter().map(cut).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_and_overlapping_ranges_share_a_copy() {
        let bytes = |range: Range<usize>| range.map(|index| index as u8).collect::<Vec<u8>>();
        let ranges = [90_000..90_004, 8..24, 0..16, 2040..2048, 4..4];
        let mut copies = Vec::new();
        let pieces = read_fused(&ranges, |span| {
            copies.push(span.clone());
            Ok(bytes(span))
        });
        assert_eq!(pieces.unwrap(), ranges.map(bytes));
        assert_eq!(copies, [0..2048, 90_000..90_004]);
    }
}
