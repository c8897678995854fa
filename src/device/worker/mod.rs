//! What runs in a worker process: its main loop, the driver and NVRTC.

pub(super) mod driver;
mod launcher;
mod nvrtc;

use super::{
    Compiled, DeviceError, Toolkit,
    protocol::{Reply, Request},
};
use crate::base::wire;
use driver::{Gpu, module};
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
                Reply::Compiled(Compiled { image: module::assemble(job.source)?, entry: job.entry })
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
