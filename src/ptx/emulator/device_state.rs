//! What lasts from one launch to the next, beside the buffers and each module's variables.

use super::{address, tensor_map};
use crate::{
    data::{Descriptor, descriptor::Image},
    sanitize::{Buffer, Pointer},
};
use std::collections::BTreeMap;

/// Far from zero, and from any address.
const FIRST_HANDLE: u64 = 0x7e00_0000;

#[derive(Clone)]
pub struct DeviceState {
    /// What `malloc` has given. A block that was freed is empty.
    pub(super) heap: Vec<Buffer>,
    /// The most that the heap holds.
    pub heap_bytes: usize,
    /// Each texture and surface, by its handle.
    pub images: BTreeMap<u64, BoundImage>,
    next_handle: u64,
}

#[derive(Clone)]
pub struct BoundImage {
    pub image: Image,
    /// The address of its first texel, and the bytes from one row to the next.
    pub start: u64,
    pub pitch: u64,
}

impl Default for DeviceState {
    fn default() -> Self {
        Self { heap: Vec::new(), heap_bytes: 8 << 20, images: BTreeMap::new(), next_handle: FIRST_HANDLE }
    }
}

impl DeviceState {
    /// The bytes by which a kernel refers to the buffer.
    pub fn encode(&mut self, pointer: &Pointer) -> Vec<u8> {
        self.encode_at(address::of_buffer(pointer.buffer), &pointer.descriptor)
    }

    /// The same for a buffer at any address.
    pub fn encode_at(&mut self, start: u64, descriptor: &Descriptor) -> Vec<u8> {
        let word = match descriptor {
            Descriptor::Address => start,
            Descriptor::Element { index, size } => start + (index * size) as u64,
            Descriptor::TensorMap(map) => return tensor_map::encode(map, start),
            Descriptor::Image(image) => {
                self.bind(BoundImage { image: (**image).clone(), start, pitch: image.row_bytes() as u64 })
            }
        };
        word.to_le_bytes().into()
    }

    /// Whether any kernel has called `malloc`.
    pub fn has_heap(&self) -> bool {
        !self.heap.is_empty()
    }

    /// Gives its handle.
    pub fn bind(&mut self, image: BoundImage) -> u64 {
        self.images.insert(self.next_handle, image);
        self.next_handle += 1;
        self.next_handle - 1
    }
}
