//! A worker process's main loop.

use super::{
    DeviceError,
    driver::Gpu,
    nvrtc::Nvrtc,
    protocol::{self, Reply, Request},
};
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
        while protocol::receive::<Request>(&incoming).is_ok_and(|request| sender.send(request).is_ok()) {}
        // An orderly exit would wait for the driver, which waits for that kernel.
        signal_hook::low_level::exit(0);
    });
    let mut worker = Worker::default();
    requests.into_iter().try_for_each(|request| protocol::send(&socket, &worker.answer(request)))
}

#[derive(Default)]
struct Worker {
    gpu: Option<Gpu>,
    nvrtc: Option<Nvrtc>,
}

impl Worker {
    fn answer(&mut self, request: Request) -> Result<Reply, DeviceError> {
        Ok(match request {
            Request::Probe => Reply::Gpu(self.gpu()?.info()?),
            Request::Assemble(ptx) => Reply::Bytes(vec![self.gpu()?.assemble(ptx)?.into()]),
            Request::Execute(commands) => Reply::Bytes(self.gpu()?.execute(commands)?),
            Request::Compile(toolkit, job) => {
                let nvrtc = self.nvrtc.take().map_or_else(|| Nvrtc::load(&toolkit), Ok)?;
                Reply::Compiled(self.nvrtc.insert(nvrtc).compile(&toolkit, &job)?)
            }
        })
    }

    fn gpu(&mut self) -> Result<&mut Gpu, DeviceError> {
        let gpu = self.gpu.take().map_or_else(Gpu::open, Ok)?;
        Ok(self.gpu.insert(gpu))
    }
}
