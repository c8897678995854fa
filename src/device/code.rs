//! Compiled code, as a GPU loads it.

use super::{Bytes, DeviceError, Promise};
use std::sync::Arc;

/// A compiler's output, which may hold many kernels.
#[derive(Debug)]
pub struct Bundle {
    pub digest: [u8; 32],
    pub image: Bytes,
}

impl Bundle {
    pub(super) fn new(image: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { digest: blake3::hash(&image).into(), image: image.into() })
    }
}

#[derive(Clone, Debug)]
pub struct Code {
    pub bundle: Arc<Bundle>,
    /// The kernel as the image names it.
    pub entry: String,
    /// No launch leaves anything behind in the module, so it can stay loaded for other tests.
    pub is_reusable: bool,
}

pub type PendingCode = Promise<Result<Code, DeviceError>>;

impl PendingCode {
    /// A cubin, or PTX that the driver compiles as it loads it.
    pub fn of_image(image: Vec<u8>, entry: String) -> Self {
        Self::of(Ok(Code { bundle: Bundle::new(image), entry, is_reusable: false }))
    }
}
