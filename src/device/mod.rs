//! The GPU and NVRTC, each behind worker processes, so that a fault or a hang costs one test.
//!
//! Knows nothing of the IR: it takes source text, images and bytes.

mod cache;
mod driver;
mod locate;
mod nvrtc;
mod pool;
mod protocol;
mod worker;

pub use locate::{INSTALL_NVRTC, Toolkit};
pub use pool::Lease;
pub use protocol::{Argument, Command, CompileJob, Compiled, DeviceError, GpuInfo, KernelLaunch, Output};
pub use worker::{WORKER_COMMAND, serve};

use crate::sanitize::Deadline;
use cache::Cache;
use pool::Pool;
use protocol::{Reply, Request};
use std::{sync::OnceLock, time::Duration};

/// Each has a context of its own, which takes a quarter of a second to make.
const GPU_WORKERS: usize = 2;
const STARTUP_LIMIT: Duration = Duration::from_secs(60);

/// What this machine has. Nothing is looked for until it is needed.
pub struct Devices {
    gpu: OnceLock<Result<GpuInfo, DeviceError>>,
    toolkit: OnceLock<Result<Toolkit, DeviceError>>,
    gpu_workers: Pool,
    /// NVRTC does not scale over threads, so it gets a process for each job.
    compilers: Pool,
    cache: Cache,
}

impl Devices {
    pub fn new(jobs: usize) -> Self {
        Self {
            gpu: OnceLock::new(),
            toolkit: OnceLock::new(),
            gpu_workers: Pool::new(GPU_WORKERS),
            compilers: Pool::new(jobs),
            cache: Cache::open(),
        }
    }

    pub fn gpu(&self) -> Result<&GpuInfo, DeviceError> {
        let probe = || {
            if !driver::is_installed() {
                return Err(DeviceError::NoGpu("the CUDA driver is not installed".into()));
            }
            let mut deadline = Deadline::after(STARTUP_LIMIT);
            match self.gpu_workers.lease(&mut deadline).ask(&Request::Probe, &deadline) {
                Ok(Reply::Gpu(info)) => Ok(info),
                Ok(_) => Err(DeviceError::Confused),
                Err(error) => Err(DeviceError::NoGpu(error.to_string())),
            }
        };
        self.gpu.get_or_init(probe).as_ref().map_err(Clone::clone)
    }

    pub fn toolkit(&self) -> Result<&Toolkit, DeviceError> {
        self.toolkit.get_or_init(Toolkit::locate).as_ref().map_err(Clone::clone)
    }

    /// `headers` holds the text of every file that the source includes, or `None` if that is not
    /// known, in which case nothing is cached.
    pub fn compile(
        &self,
        job: CompileJob,
        headers: Option<&[&str]>,
        deadline: &mut Deadline,
    ) -> Result<Compiled, DeviceError> {
        let toolkit = self.toolkit()?;
        let gpu = if job.output == Output::Cubin { Some(self.gpu()?) } else { None };
        let key = headers.and_then(|headers| Cache::key(&(&job, headers, toolkit, gpu)));
        self.cache.get_or_make(key, || {
            match self.compilers.lease(deadline).ask(&Request::Compile(toolkit.clone(), job), deadline)? {
                Reply::Compiled(compiled) => Ok(compiled),
                _ => Err(DeviceError::Confused),
            }
        })
    }

    /// PTX to a cubin, by the driver's own assembler.
    pub fn assemble(&self, ptx: &str, entry: &str, deadline: &mut Deadline) -> Result<Compiled, DeviceError> {
        self.cache.get_or_make(Cache::key(&(ptx, entry, self.gpu()?)), || {
            match self.gpu_workers.lease(deadline).ask(&Request::Assemble(ptx.into()), deadline)? {
                Reply::Bytes(mut images) => {
                    Ok(Compiled { image: images.pop().ok_or(DeviceError::Confused)?.into_vec(), entry: entry.into() })
                }
                _ => Err(DeviceError::Confused),
            }
        })
    }

    /// A GPU worker for one batch of commands.
    pub fn lease_gpu(&self, deadline: &mut Deadline) -> Result<Lease, DeviceError> {
        self.gpu().map(|_| self.gpu_workers.lease(deadline))
    }

    /// A GPU worker to keep for long, which therefore makes nobody wait.
    pub fn reserve_gpu(&self) -> Result<Lease, DeviceError> {
        self.gpu().map(|_| self.gpu_workers.reserve())
    }
}
