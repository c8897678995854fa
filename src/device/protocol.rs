//! What a worker is asked, and what it answers.

use super::{GpuInfo, Toolkit};
use crate::sanitize::{Argument, Pointer};
use serde::{Deserialize, Serialize};
use std::{ops::Range, path::PathBuf, sync::Arc};

/// Fills new buffers and their guard bands. As any number type it is far from a likely result.
pub const POISON: u8 = 0xcd;

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Probe,
    /// Makes a context on the GPU of this number.
    Open(u32),
    LoadNvrtc(Toolkit),
    Architectures(Toolkit),
    Compile(Toolkit, CompileJob),
    Assemble(CompileJob),
    Execute(Vec<Command>),
    /// These two are for a worker that has the stand-ins in place of a GPU.
    LoadLauncher(LauncherCode),
    CallLauncher(Vec<Vec<u8>>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Ready,
    Gpus(Vec<GpuInfo>),
    Architectures(Vec<u32>),
    Compiled(Compiled),
    Bytes(Vec<Bytes>),
}

/// Bytes that are shared, not copied, until they are sent.
#[derive(Clone, Debug, derive_more::Deref, derive_more::From)]
#[from(forward)]
pub struct Bytes(pub Arc<Vec<u8>>);

impl Serialize for Bytes {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_bytes::deserialize::<Vec<u8>, _>(deserializer).map(Self::from)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Output {
    #[default]
    Ptx,
    Cubin,
    /// A shared library with host code too, which only nvcc makes.
    Library,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LauncherCode {
    pub library: Bytes,
    /// The CUDA runtime that it was linked with, unless the loader finds that by itself.
    pub runtime: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CompileJob {
    pub file_name: String,
    pub source: String,
    /// The kernel as C++ names it, such as `scale<float, 4>`.
    pub entry: String,
    pub options: Vec<String>,
    /// Texts that take the place of files, each under the name that includes it.
    pub headers: Vec<(String, String)>,
    pub output: Output,
    /// Our own code needs none of what `-minimal` leaves out.
    pub is_generated: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Compiled {
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// The kernel as the image names it.
    pub entry: String,
}

/// Buffers and modules go by numbers that the caller chooses.
#[derive(Clone, Serialize, Deserialize)]
pub enum Command {
    /// Poisoned, and between guard bands.
    Allocate { buffer: usize, bytes: usize },
    /// Copies from the host.
    Write { buffer: usize, offset: usize, data: Bytes },
    /// Repeats an element over the whole buffer.
    Fill { buffer: usize, element: Vec<u8> },
    /// Writes what refers to another buffer.
    WritePointer { buffer: usize, pointer: Pointer },
    /// Answers with each range's bytes.
    Read { buffer: usize, ranges: Vec<Range<usize>> },
    /// Fails unless the buffer still has this digest.
    Verify { buffer: usize, digest: [u8; 32] },
    /// Its number may then be used again.
    Free { buffer: usize },
    /// Takes the buffer to the host, and back into a new allocation.
    Reupload { buffer: usize },
    /// The image is PTX or a cubin. With `keep_as`, it stays loaded under that digest, and later jobs send no image.
    Load { module: usize, entry: String, keep_as: Option<[u8; 32]>, image: Option<Bytes> },
    /// Unloads the modules that were kept.
    ForgetModules,
    /// Fills a `__device__` or `__constant__` variable.
    SetVariable { module: usize, name: String, data: Bytes },
    /// Also waits for the kernel to end, unless it has a dependent.
    Launch(KernelLaunch),
    /// Waits for all that it launches. `reachable` is as for a kernel.
    CallLauncher { code: LauncherCode, arguments: Vec<Argument>, reachable: Vec<usize> },
    /// Frees every buffer, and every module that is not kept.
    Reset,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct KernelLaunch {
    pub module: usize,
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub shared_bytes: u32,
    pub cooperative: bool,
    pub cluster: Option<[u32; 3]>,
    /// It may start before the launch before it has ended, and the same for the one after it.
    pub is_dependent: bool,
    pub has_dependent: bool,
    pub arguments: Vec<Argument>,
    /// The buffers whose guard bands are checked afterwards.
    pub reachable: Vec<usize>,
}
