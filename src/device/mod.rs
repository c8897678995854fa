//! The GPUs, the compilers and Python. Each runs in other processes, so that a fault or a hang costs one test.
//!
//! After a kernel faults, the CUDA driver refuses every later call of its process, and a kernel that hangs can be stopped
//! only by ending that process. So this one never opens a GPU. It starts copies of its own binary as workers, and sends
//! each one requests over a socket (`protocol`). A worker holds one CUDA context or one compiler (`worker`). When it
//! fails or passes its deadline it is killed, and another is started for the next request (`process`).
//!
//! [`Devices`] finds what the machine has, and queues work on pools of workers (`pool`): for the GPUs, for NVRTC and for
//! the assembler. Queued work gives a [`Promise`] at once, so a script goes on while the GPU is busy. A kernel is first
//! compiled (`compilation`) or found on disk (`cache`). The commands that allocate, launch and read back are then sent
//! as one [`Job`]. A test that keeps buffers on the device has a worker to itself instead, as a [`Session`].
//!
//! Nothing here knows the IR: it takes source text and bytes.

mod cache;
mod code;
mod compilation;
mod devices;
mod error;
mod job;
mod locate;
mod pool;
mod process;
mod promise;
mod protocol;
pub mod python;
mod session;
mod worker;

pub use cache::{Cache, Keep};
pub use code::{Code, PendingCode};
pub use devices::{Devices, LEAST_COMPILE_LIMIT};
pub use error::DeviceError;
pub use job::{DeviceTime, Job};
pub use locate::{GpuInfo, INSTALL_NVCC, INSTALL_NVRTC, INSTALL_OLDER_NVRTC, Nvcc, Toolkit};
pub use process::{Executed, LauncherProcess, run_compiler};
pub use promise::Promise;
pub use protocol::{Bytes, Command, CompileJob, Compiled, KernelLaunch, LauncherCode, Output, POISON};
pub use session::Session;
pub use worker::serve;
