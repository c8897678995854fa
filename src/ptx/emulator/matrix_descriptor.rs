//! Where the elements of a `wgmma` operand lie in shared memory (PTX ISA, "Shared Memory Matrix Layout").

use super::shared_layout::{DESCRIPTOR_WINDOW, swizzled};

pub const CHUNK: usize = 16;

pub struct MatrixDescriptor {
    pub start: u64,
    /// The ISA's leading and stride byte offsets.
    leading: u64,
    stride: u64,
    /// The bytes of a swizzled row, or 0.
    swizzle: u64,
    base_offset: u64,
}

impl MatrixDescriptor {
    pub fn new(bits: u64) -> Self {
        let [start, leading, stride] = [0, 16, 32].map(|shift| (bits >> shift << 4) % DESCRIPTOR_WINDOW);
        Self { start, leading, stride, swizzle: [0, 128, 64, 32][bits as usize >> 62], base_offset: bits >> 49 & 7 }
    }

    /// The address of a chunk that runs along K, in a row of A or a column of B.
    pub fn along_k(&self, line: usize, chunk: usize) -> u64 {
        let (line, byte, width) = (line as u64, (chunk * CHUNK) as u64, self.swizzle.max(CHUNK as u64));
        self.address(
            line / 8 * self.stride + line % 8 * width + (byte >> width.ilog2()) * self.leading + (byte & (width - 1)),
        )
    }

    /// The address of a chunk that runs along M or N, in a transposed operand.
    pub fn across_k(&self, k: usize, chunk: usize) -> u64 {
        let (k, byte, width) = (k as u64, (chunk * CHUNK) as u64, self.swizzle.max(CHUNK as u64));
        let (across, along) = if self.swizzle == 0 { (self.stride, self.leading) } else { (self.leading, self.stride) };
        self.address(k / 8 * along + k % 8 * width + (byte >> width.ilog2()) * across + (byte & (width - 1)))
    }

    fn address(&self, offset: u64) -> u64 {
        swizzled((self.start + offset) % DESCRIPTOR_WINDOW, self.swizzle as u32, self.base_offset)
    }
}
