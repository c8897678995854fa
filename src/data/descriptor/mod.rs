//! The ways in which a kernel's parameter can refer to a buffer.

mod image;
mod tensor_map;

pub use image::{Addressing, Image, Sampler, Usage as ImageUsage};
pub use tensor_map::{MapAxis, MapType, TensorMap, Traversal};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Descriptor {
    #[default]
    Address,
    /// The address of the element of this index, and its size.
    Element {
        index: usize,
        size: usize,
    },
    TensorMap(Box<TensorMap>),
    /// The handle of a texture or a surface.
    Image(Box<Image>),
}

impl Descriptor {
    pub fn bytes(&self) -> usize {
        if let Self::TensorMap(_) = self { TensorMap::BYTES } else { 8 }
    }

    pub fn alignment(&self) -> usize {
        self.bytes().min(TensorMap::ALIGNMENT)
    }
}
