//! What runs in a worker process: its main loop, the driver, its assembler and NVRTC.

/// Calls the library's function of that name, whose parameters the caller states as its header has them.
/// Gives whether it succeeded. The caller's `missing` makes the error for a function that is not there.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $ty:ty),*) => {
        // SAFETY: the signature is that of the header, and each pointer is to data that outlives the call.
        unsafe { $library.get::<unsafe extern "C" fn($($ty),*) -> c_int>($name).map_err(missing)?($($argument),*) == 0 }
    };
}

mod assembler;
pub(super) mod driver;
mod launcher;
mod nvrtc;

use super::{
    Compiled, DeviceError, Toolkit,
    protocol::{Reply, Request},
};
use crate::base::wire;
use assembler::Assembler;
use driver::Gpu;
use nvrtc::Nvrtc;
use std::io;

pub fn serve() -> io::Result<()> {
    let (socket, requests) = wire::requests(Some)?;
    let mut worker = Worker::default();
    requests.into_iter().try_for_each(|request| wire::send(&socket, &worker.answer(request)))
}

#[derive(Default)]
struct Worker {
    gpu: Option<Gpu>,
    assembler: Option<Assembler>,
    nvrtc: Option<Nvrtc>,
    launcher: Option<launcher::Launcher>,
}

impl Worker {
    fn answer(&mut self, request: Request) -> Result<Reply, DeviceError> {
        Ok(match request {
            Request::Probe => Reply::Gpus(driver::probe()?),
            Request::Open(number) => {
                self.gpu = Some(Gpu::open(number)?);
                Reply::Ready
            }
            Request::LoadNvrtc(toolkit) => self.nvrtc(&toolkit).map(|_| Reply::Ready)?,
            Request::Architectures(toolkit) => Reply::Architectures(self.nvrtc(&toolkit)?.architectures()?),
            Request::Assemble(job) => {
                let (assembler, entry) = (self.assembler.get_or_insert_with(Assembler::load), job.entry.clone());
                Reply::Compiled(Compiled { image: assembler.assemble(job)?, entry })
            }
            Request::Execute(commands) => {
                Reply::Bytes(self.gpu.as_mut().ok_or(DeviceError::Protocol)?.execute(commands)?)
            }
            Request::LoadLauncher(code) => {
                self.launcher = Some(launcher::Launcher::load(&code)?);
                Reply::Ready
            }
            Request::CallLauncher(arguments) => {
                self.launcher.as_ref().ok_or(DeviceError::Protocol)?.call(&arguments).map(|()| Reply::Ready)?
            }
            Request::Compile(toolkit, job) => Reply::Compiled(self.nvrtc(&toolkit)?.compile(&toolkit, job)?),
        })
    }

    fn nvrtc(&mut self, toolkit: &Toolkit) -> Result<&Nvrtc, DeviceError> {
        let nvrtc = self.nvrtc.take().map_or_else(|| Nvrtc::load(toolkit), Ok)?;
        Ok(self.nvrtc.insert(nvrtc))
    }
}
