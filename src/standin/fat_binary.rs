//! Takes the PTX out of a fat binary, in which nvcc keeps a file's code for several GPUs.
//!
//! NVIDIA does not document the format. It is a header and then entries, each a header of its own and a payload.

use crate::base::Limit;
use bytemuck::{Pod, Zeroable};
use std::io::Read;

pub const MAGIC: u32 = 0xba55_ed50;
const PTX: u16 = 1;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// An H100 runs the PTX for its own architecture and for any before it.
const NEWEST_ARCHITECTURE: u32 = 90;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    magic: u32,
    version: u16,
    pub len: u16,
    pub entries_len: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    kind: u16,
    version: u16,
    len: u32,
    payload_len: u64,
    compressed_len: u32,
    _options_and_code_version: [u32; 2],
    architecture: u32,
    _name: [u32; 2],
    flags: u64,
    _reserved: u64,
    plain_len: u64,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NoPtx {
    #[error("it holds only machine code")]
    Absent,
    #[error("its PTX is for compute_{0}, which is newer than an H100")]
    TooNew(u32),
    #[error("its fat binary cannot be read, or holds PTX that is past the limit on memory")]
    Unreadable,
}

/// The newest that an H100 runs, from the bytes after the [`Header`].
pub fn ptx(mut entries: &[u8]) -> Result<String, NoPtx> {
    let mut all = Vec::new();
    while let Some(header) = entries.get(..size_of::<Entry>()) {
        let entry: Entry = bytemuck::pod_read_unaligned(header);
        let rest = entries.get((entry.len as usize).max(header.len())..).ok_or(NoPtx::Unreadable)?;
        let (payload, rest) = rest.split_at_checked(entry.payload_len as usize).ok_or(NoPtx::Unreadable)?;
        all.extend((entry.kind == PTX).then_some((entry, payload)));
        entries = rest;
    }
    let runnable = all.iter().filter(|(entry, _)| entry.architecture <= NEWEST_ARCHITECTURE);
    // Of two for one architecture, the one with its special features has more flags.
    let Some((entry, payload)) = runnable.max_by_key(|(entry, _)| (entry.architecture, entry.flags)) else {
        return Err(all.first().map_or(NoPtx::Absent, |(entry, _)| NoPtx::TooNew(entry.architecture)));
    };
    let bytes = decompress(entry, payload).ok_or(NoPtx::Unreadable)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
}

fn decompress(entry: &Entry, payload: &[u8]) -> Option<Vec<u8>> {
    if entry.flags & (LZ4 | ZSTD) == 0 {
        return Some(payload.into());
    }
    let compressed =
        payload.get(..entry.compressed_len as usize).filter(|_| Limit::Memory.allows(entry.plain_len as usize))?;
    if entry.flags & LZ4 != 0 {
        return lz4_flex::block::decompress(compressed, entry.plain_len as usize).ok();
    }
    let mut bytes = Vec::new();
    ruzstd::decoding::StreamingDecoder::new(compressed).ok()?.take(entry.plain_len).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(kind: u16, architecture: u32, text: &str, flags: u64) -> Vec<u8> {
        let payload = if flags == LZ4 { lz4_flex::block::compress(text.as_bytes()) } else { text.into() };
        let (payload_len, compressed_len, plain_len) = (payload.len() as u64, payload.len() as u32, text.len() as u64);
        let entry =
            Entry { kind, len: 64, payload_len, compressed_len, architecture, flags, plain_len, ..Entry::zeroed() };
        [bytemuck::bytes_of(&entry), &payload].concat()
    }

    #[test]
    fn the_newest_ptx_that_an_h100_runs_is_taken() {
        let [old, cubin, best, new] = [
            entry(PTX, 75, "old", 0),
            entry(2, 90, "elf", 0),
            entry(PTX, 80, "best\0\0", LZ4),
            entry(PTX, 100, "new", 0),
        ];
        assert_eq!(ptx(&[&old[..], &cubin, &best, &new].concat()), Ok("best".into()));
        assert_eq!([ptx(&cubin), ptx(&new)], [Err(NoPtx::Absent), Err(NoPtx::TooNew(100))]);
    }

    #[test]
    fn a_damaged_one_is_refused_and_never_a_panic() {
        let whole = entry(PTX, 80, "some text, some text, some text", LZ4);
        assert_eq!(ptx(&whole[..whole.len() - 1]), Err(NoPtx::Unreadable));
        assert_eq!(ptx(&entry(PTX, 80, "not zstd", ZSTD)), Err(NoPtx::Unreadable));
        for (place, byte) in itertools::iproduct!(0..whole.len(), [0, 0x80, 0xff]) {
            let mut damaged = whole.clone();
            damaged[place] = byte;
            assert!(ptx(&damaged).is_ok_and(|text| text.len() < 1000) || ptx(&damaged).is_err());
        }
    }
}
