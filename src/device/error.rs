//! What can go wrong with a GPU, a compiler or a worker.

use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum DeviceError {
    #[error("no GPU: {0}")]
    NoGpu(String),
    #[error("another process holds the GPU, which is in exclusive-process mode or otherwise unavailable")]
    GpuBusy,
    #[error("the launch needs {wanted} bytes of shared memory, and this GPU gives a workgroup at most {most}")]
    TooLittleSharedMemory { wanted: u64, most: u32 },
    #[error("the kernel's code is for sm_{needed}, and this GPU is sm_{actual}")]
    GpuTooOld { needed: u32, actual: u32 },
    #[error("no NVRTC: {0}")]
    NoNvrtc(String),
    #[error("NVRTC is too new for this machine: {0}")]
    NvrtcTooNew(String),
    #[error("no nvcc: {0}")]
    NoNvcc(String),
    #[error("no Python: {0}")]
    NoPython(String),
    #[error("Python ended without an answer: {0}")]
    PythonEnded(String),
    #[error("the compiler was still running after {0:?}")]
    CompilerTimeout(Duration),
    /// NVRTC's log.
    #[error("{0}")]
    Compile(String),
    #[error("the driver refused the code: {0}")]
    Refused(String),
    #[error("{0}")]
    Driver(String),
    #[error("the GPU has too little free memory")]
    OutOfMemory,
    #[error("the kernel needs all {wanted} workgroups on the GPU at once, but only {fit} fit")]
    NotResident { wanted: u64, fit: u64 },
    #[error("the kernel wrote outside a buffer")]
    GuardBandWritten { buffer: usize },
    #[error("the kernel changed an input")]
    InputChanged { buffer: usize },
    #[error("a device-side assertion failed")]
    Assertion,
    #[error("the launcher's library cannot be loaded: {0}")]
    LauncherNotLoaded(String),
    #[error("the launcher ends with {0}")]
    LauncherFailed(String),
    #[error("the worker gave no answer in time")]
    Timeout,
    #[error("the worker process was lost: {0}")]
    Lost(String),
    #[error("a worker and its parent did not understand each other")]
    Protocol,
}
