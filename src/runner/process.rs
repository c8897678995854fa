//! The test process, as the supervisor sees it. It lasts from round to round, and is replaced when it dies.

use super::{
    RunError,
    host_functions::Server,
    protocol::{Assignment, JobId, Message, Request, Setup},
};
use crate::{
    base::{Cancellation, RunContext, Subprocess, wire},
    check::Path,
    device::{DeviceError, GpuInfo},
    script::Settings,
};
use std::{
    io,
    time::{Duration, Instant},
};

/// What follows the worker command to make it a test process.
pub const TESTS_ROLE: &str = "tests";
/// A test that is deep in native code does not notice a cancellation, so after this long its process is killed.
const GRACE: Duration = Duration::from_millis(500);
/// A small test frees hundreds of blocks of one size at once, and by default glibc keeps only seven for the next.
const MALLOC_TUNABLES: &str = "glibc.malloc.tcache_count=256";

/// How an assignment ended.
pub(super) enum Ending {
    Finished,
    Cancelled(Cancellation),
    /// The process was killed, since this job did not stop at its time limit.
    Overdue(JobId),
    Crashed {
        status: String,
        output: String,
    },
}

#[derive(Default)]
pub struct TestProcess {
    process: Option<Subprocess>,
    has_golden: bool,
    host_functions: Option<Server>,
}

impl TestProcess {
    /// Starts a process if none is alive.
    fn send(&mut self, request: &Request, settings: &Settings) -> io::Result<&mut Subprocess> {
        let process = match self.process.take().and_then(|mut it| it.is_alive().then_some(it)) {
            Some(process) => process,
            None => self.start(settings)?,
        };
        let process = self.process.insert(process);
        if let Some(golden) = settings.golden.clone().filter(|_| !std::mem::replace(&mut self.has_golden, true)) {
            wire::send(process.socket.get_ref(), &Request::Golden(golden))?;
        }
        wire::send(process.socket.get_ref(), request).map(|()| process)
    }

    fn start(&mut self, settings: &Settings) -> io::Result<Subprocess> {
        (self.has_golden, self.host_functions) = (false, Server::start()?);
        let Settings { devices, paths, seed, timeout, writable, allows_exec, is_strict, sanitizer, .. } =
            settings.clone();
        let (limits, gpus) = (RunContext::current().limits(), devices.chosen_gpus().to_vec());
        let writable = writable.into_iter().map(Into::into).collect();
        let host_functions = self.host_functions.as_ref().map(Server::directory);
        let backend = settings.backend.as_ref().map(|backend| backend.program.clone().into());
        let setup = Setup {
            limits,
            gpus,
            backend,
            writable,
            host_functions,
            paths,
            seed,
            timeout,
            allows_exec,
            is_strict,
            sanitizer,
        };
        let mut command = Subprocess::worker_command()?;
        let own = std::env::var("GLIBC_TUNABLES").unwrap_or_default();
        command.arg(TESTS_ROLE).env("GLIBC_TUNABLES", format!("{MALLOC_TUNABLES}:{own}").trim_end_matches(':'));
        let process = Subprocess::start_session(command)?;
        wire::send(process.socket.get_ref(), &Request::Setup(setup.into())).map(|()| process)
    }

    /// Starts the driver and NVRTC, so that they are ready when the scripts have loaded.
    pub fn warm_up(&mut self, settings: &Settings) -> Result<(), RunError> {
        self.send(&Request::WarmUp, settings).map(drop).map_err(RunError::Process)
    }

    /// Fails if the machine lacks what `path` needs. For a path on the GPU, gives that GPU.
    pub fn require(&mut self, path: Path, settings: &Settings) -> Result<Option<GpuInfo>, DeviceError> {
        let answer =
            self.send(&Request::Require(path), settings).and_then(|process| wire::receive(&mut process.socket));
        answer.map_err(|error| DeviceError::Lost(error.to_string()))?
    }

    /// Gives `receive` the messages in batches, until the assignment ends. It is cancelled once `cancellation` says so.
    pub(super) fn run(
        &mut self,
        assignment: Assignment,
        settings: &Settings,
        cancellation: &dyn Fn() -> Option<Cancellation>,
        receive: &mut dyn FnMut(Vec<Message>) -> io::Result<()>,
    ) -> Result<Ending, RunError> {
        let process = self.send(&Request::Run(assignment), settings).map_err(RunError::Process)?;
        let mut cancelled: Option<(Cancellation, Instant)> = None;
        loop {
            if let Some(why) = cancellation().filter(|_| cancelled.is_none()) {
                // If the process has died, the next read shows it.
                let _ = wire::send(process.socket.get_ref(), &Request::Cancel(why));
                cancelled = Some((why, Instant::now()));
            }
            let batch = process.await_data(|| true).and_then(|()| wire::receive::<Vec<Message>>(&mut process.socket));
            let batch = match (batch, cancelled) {
                (Ok(batch), _) => batch,
                (Err(error), _)
                    if error.kind() == io::ErrorKind::TimedOut
                        && cancelled.is_none_or(|(_, since)| since.elapsed() < GRACE) =>
                {
                    continue;
                }
                (Err(_), _) => {
                    let (status, output) = (process.end(), process.take_output());
                    return Ok(cancelled.map_or(Ending::Crashed { status, output }, |(why, _)| Ending::Cancelled(why)));
                }
            };
            let ending = match batch.last() {
                Some(&Message::Ended(why)) => Some(why.map_or(Ending::Finished, Ending::Cancelled)),
                Some(&Message::Overdue(id)) if cancelled.is_none() => Some(Ending::Overdue(id)),
                Some(&Message::Cancelling(why)) => {
                    cancelled.get_or_insert((why, Instant::now()));
                    None
                }
                _ => None,
            };
            receive(batch).inspect_err(|_| drop(process.end()))?;
            if let Some(ending) = ending {
                // A new process holds none of this one's memory, and has no idle compilers that hold more.
                if matches!(ending, Ending::Overdue(_) | Ending::Cancelled(Cancellation::OutOfMemory)) {
                    process.end();
                }
                return Ok(ending);
            }
        }
    }
}
