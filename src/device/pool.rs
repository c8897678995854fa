//! Starts worker processes, lends them out, and kills those that can no longer be trusted.

use super::{
    Command, DeviceError, WORKER_COMMAND,
    protocol::{self, Reply, Request},
};
use crate::sanitize::Deadline;
use std::{
    io::{self, ErrorKind},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{self, Child},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

struct Worker {
    process: Child,
    socket: UnixStream,
}

impl Worker {
    /// The socket is the worker's standard input. Its standard output, where a kernel's `printf`
    /// lands, joins our standard error, so that it can spoil neither replies nor JSON.
    fn start() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        // On Linux this still names the running binary after a rebuild has replaced its file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let process = process::Command::new(program)
            .arg(WORKER_COMMAND)
            .stdin(OwnedFd::from(theirs))
            .stdout(io::stderr())
            .spawn()?;
        Ok(Self { process, socket })
    }

    fn ask(&self, request: &Request, deadline: &Deadline) -> io::Result<Result<Reply, DeviceError>> {
        self.socket.set_read_timeout(Some(deadline.left().max(Duration::from_millis(1))))?;
        protocol::send(&self.socket, request)?;
        protocol::receive(&self.socket)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Either fails only if the process has gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[derive(Default)]
struct Stock {
    idle: Vec<Worker>,
    lent: usize,
}

#[derive(Default)]
struct Shared {
    stock: Mutex<Stock>,
    returned: Condvar,
}

impl Shared {
    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Pool {
    shared: Arc<Shared>,
    size: usize,
}

impl Pool {
    pub fn new(size: usize) -> Self {
        Self { shared: Arc::default(), size }
    }

    /// Waits for a turn, which is not counted against `deadline`.
    pub fn lease(&self, deadline: &mut Deadline) -> Lease {
        let asked = Instant::now();
        let turn = self.shared.returned.wait_while(self.shared.stock(), |stock| stock.lent >= self.size);
        let mut stock = turn.unwrap_or_else(PoisonError::into_inner);
        deadline.extend(asked.elapsed());
        stock.lent += 1;
        Lease { worker: stock.idle.pop(), pool: self.shared.clone(), counted: true, holds_buffers: false }
    }

    pub fn reserve(&self) -> Lease {
        Lease {
            worker: self.shared.stock().idle.pop(),
            pool: self.shared.clone(),
            counted: false,
            holds_buffers: false,
        }
    }
}

pub struct Lease {
    worker: Option<Worker>,
    pool: Arc<Shared>,
    counted: bool,
    holds_buffers: bool,
}

impl Lease {
    /// Gives the bytes that the commands read, in order.
    pub fn execute(&mut self, commands: Vec<Command>, deadline: &Deadline) -> Result<Vec<Vec<u8>>, DeviceError> {
        self.holds_buffers = !matches!(commands.last(), Some(Command::Reset));
        match self.ask(&Request::Execute(commands), deadline) {
            Ok(Reply::Bytes(pieces)) => Ok(pieces.into_iter().map(|piece| piece.into_vec()).collect()),
            Ok(_) => Err(DeviceError::Confused),
            Err(error) => {
                self.holds_buffers = true;
                Err(error)
            }
        }
    }

    pub(super) fn ask(&mut self, request: &Request, deadline: &Deadline) -> Result<Reply, DeviceError> {
        let lost = |error: io::Error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => DeviceError::Timeout,
            _ => DeviceError::Lost(error.to_string()),
        };
        let worker = self.worker.take().map_or_else(Worker::start, Ok).map_err(lost)?;
        let answer = worker.ask(request, deadline).map_err(lost)?;
        // Many of the driver's errors are sticky: the process can never use CUDA again.
        if !matches!(answer, Err(DeviceError::Driver(_) | DeviceError::Assertion | DeviceError::NoGpu(_))) {
            self.worker = Some(worker);
        }
        answer
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.holds_buffers && self.worker.is_some() {
            // A worker that fails at this is not kept.
            let _ = self.execute(vec![Command::Reset], &Deadline::after(Duration::from_secs(10)));
        }
        let mut stock = self.pool.stock();
        stock.idle.extend(self.worker.take());
        stock.lent -= usize::from(self.counted);
        self.pool.returned.notify_one();
    }
}
