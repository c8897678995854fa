//! A worker process's main loop.

use super::{
    Compiled, DeviceError, Toolkit,
    driver::{self, Gpu, module},
    nvrtc::Nvrtc,
    protocol::{Reply, Request},
};
use crate::base::wire;
use std::{
    io,
    os::{fd::AsFd, unix::net::UnixStream},
    sync::mpsc,
};

/// The hidden subcommand that makes the binary a worker.
pub const WORKER_COMMAND: &str = "__worker";

pub fn serve() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (sender, requests) = mpsc::channel();
    let incoming = socket.try_clone()?;
    // A thread of its own reads, so that the worker ends with its parent even during an endless kernel.
    std::thread::spawn(move || {
        while wire::receive::<Request>(&incoming).is_ok_and(|request| sender.send(request).is_ok()) {}
        // An orderly exit would wait for the driver, which waits for that kernel.
        signal_hook::low_level::exit(0);
    });
    let mut worker = Worker::default();
    requests.into_iter().try_for_each(|request| wire::send(&socket, &worker.answer(request)))
}

#[derive(Default)]
struct Worker {
    gpu: Option<Gpu>,
    nvrtc: Option<Nvrtc>,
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
                Reply::Bytes(self.gpu.as_mut().ok_or(DeviceError::Confused)?.execute(commands)?)
            }
            Request::Compile { toolkit, job, is_generated } => {
                Reply::Compiled(self.nvrtc(&toolkit)?.compile(&toolkit, job, is_generated)?)
            }
        })
    }

    fn nvrtc(&mut self, toolkit: &Toolkit) -> Result<&Nvrtc, DeviceError> {
        let nvrtc = self.nvrtc.take().map_or_else(|| Nvrtc::load(toolkit), Ok)?;
        Ok(self.nvrtc.insert(nvrtc))
    }
}
