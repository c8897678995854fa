//! What lasts from one launch to the next, beside the buffers and each module's variables.

use super::{address, tensor_map};
use crate::{
    data::{Descriptor, descriptor::Image},
    sanitize::{Buffer, Pointer},
};

/// Far from zero, and from any address.
const FIRST_HANDLE: u64 = 0x7e00_0000;

#[derive(Clone, Default)]
pub struct DeviceState {
    /// What `malloc` has given. A block that was freed is empty.
    pub(super) heap: Vec<Buffer>,
    /// Each texture and surface, with its buffer.
    images: Vec<(usize, Image)>,
}

impl DeviceState {
    /// The bytes by which a kernel refers to the buffer.
    pub fn encode(&mut self, &Pointer { buffer, ref descriptor, .. }: &Pointer) -> Vec<u8> {
        let word = match descriptor {
            Descriptor::Address => address::of_buffer(buffer),
            Descriptor::TensorMap(map) => return tensor_map::encode(map, address::of_buffer(buffer)),
            Descriptor::Image(image) => {
                self.images.push((buffer, (**image).clone()));
                FIRST_HANDLE + self.images.len() as u64 - 1
            }
        };
        word.to_le_bytes().into()
    }

    /// With the address of its first texel.
    pub(super) fn image(&self, handle: u64) -> Option<(u64, &Image)> {
        let (buffer, image) = self.images.get(handle.checked_sub(FIRST_HANDLE)? as usize)?;
        Some((address::of_buffer(*buffer), image))
    }
}
