//! One worker process, as its parent sees it.

use super::{
    Code, Command, Compiled, DeviceError,
    protocol::{self, Reply, Request},
    worker::driver,
};
use crate::{
    base::{Subprocess, wire},
    sanitize::Deadline,
};
use parking_lot::Mutex;
use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

/// For starting the driver or NVRTC, which no test is charged for.
const STARTUP_LIMIT: Duration = Duration::from_secs(120);
const MAX_PRINTED_BYTES: usize = 64 << 10;
const MAX_MODULES_KEPT: usize = 128;

pub(super) struct Process {
    child: Subprocess,
    /// The digests of the modules that it keeps loaded.
    kept: Vec<[u8; 32]>,
}

/// What some commands gave.
#[derive(Clone, Debug)]
pub struct Executed {
    /// The bytes that they read, in order.
    pub pieces: Result<Vec<protocol::Bytes>, DeviceError>,
    /// By a kernel's `printf`, or by the driver.
    pub printed: String,
    pub time: Duration,
}

impl Executed {
    pub(super) fn failed(error: DeviceError) -> Self {
        Self { pieces: Err(error), printed: String::new(), time: Duration::ZERO }
    }
}

impl Process {
    pub fn start() -> Result<Self, DeviceError> {
        Self::start_with(|_| {})
    }

    pub fn start_with(prepare: impl FnOnce(&mut std::process::Command)) -> Result<Self, DeviceError> {
        let start = || {
            let mut command = Subprocess::worker_command()?;
            command.envs(driver::search_path_without_stubs().map(|folders| ("LD_LIBRARY_PATH", folders)));
            // A worker uses one stream, and a context with one channel is made sooner. Its own cache is ours.
            command.env("CUDA_DEVICE_MAX_CONNECTIONS", "1").env("CUDA_CACHE_DISABLE", "1");
            prepare(&mut command);
            Ok(Self { child: Subprocess::start(command)?, kept: Vec::new() })
        };
        start().map_err(|error: io::Error| DeviceError::Lost(error.to_string()))
    }

    /// Asks for something that is slow only the first time.
    pub fn prepare(&mut self, request: &Request) -> Result<Reply, DeviceError> {
        self.ask(request, &Deadline::for_setup(STARTUP_LIMIT))
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.is_alive()
    }

    /// After any error but a compiler's refusal, the process is dead.
    pub fn ask(&mut self, request: &Request, deadline: &Deadline) -> Result<Reply, DeviceError> {
        let answer = match self.exchange(request, deadline) {
            Ok(answer) => answer,
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(DeviceError::Timeout),
            Err(_) => Err(DeviceError::Lost(self.child.end())),
        };
        // Many of the driver's errors are sticky, and a kernel that wrote out of bounds may have damaged anything.
        if answer.as_ref().is_err_and(|error| !matches!(error, DeviceError::Compile(_) | DeviceError::Refused(_))) {
            self.child.end();
        }
        answer
    }

    pub fn compile(&mut self, request: &Request, deadline: &Deadline) -> Result<Compiled, DeviceError> {
        if let Reply::Compiled(compiled) = self.ask(request, deadline)? {
            Ok(compiled)
        } else {
            Err(DeviceError::Protocol)
        }
    }

    fn exchange(&mut self, request: &Request, deadline: &Deadline) -> io::Result<Result<Reply, DeviceError>> {
        self.child.socket.get_ref().set_write_timeout(Some(STARTUP_LIMIT))?;
        wire::send(self.child.socket.get_ref(), request)?;
        self.child.await_data(|| deadline.has_passed())?;
        wire::receive(&mut self.child.socket)
    }

    /// Loads `modules`, each under the number beside it, and then carries out `commands`.
    pub fn execute(&mut self, modules: &[(usize, Code)], commands: Vec<Command>, deadline: &Deadline) -> Executed {
        let (started, mut all) = (Instant::now(), Vec::new());
        if self.kept.len() > MAX_MODULES_KEPT {
            self.kept.clear();
            all.push(Command::ForgetModules);
        }
        for (module, Code { bundle, entry, is_reusable }) in modules {
            let keep_as = is_reusable.then_some(bundle.digest);
            let is_kept = keep_as.is_some_and(|digest| self.kept.contains(&digest));
            self.kept.extend(keep_as.filter(|_| !is_kept));
            let image = (!is_kept).then(|| bundle.image.clone());
            all.push(Command::Load { module: *module, entry: entry.clone(), keep_as, image });
        }
        all.extend(commands);
        let pieces = match self.ask(&Request::Execute(all), deadline) {
            Ok(Reply::Bytes(pieces)) => Ok(pieces),
            other => {
                self.child.end();
                Err(other.err().unwrap_or(DeviceError::Protocol))
            }
        };
        let mut printed = self.take_output();
        printed.truncate(printed.floor_char_boundary(MAX_PRINTED_BYTES));
        Executed { pieces, time: started.elapsed(), printed }
    }

    pub fn take_output(&mut self) -> String {
        self.child.take_output()
    }
}

/// A worker for one call of a launcher, with the stand-ins in place of a GPU.
pub struct LauncherProcess(Process);

impl LauncherProcess {
    /// `attach` gives the worker's command the stand-ins.
    pub fn start(attach: impl FnOnce(&mut std::process::Command)) -> Result<Self, DeviceError> {
        Process::start_with(attach).map(Self)
    }

    /// It then has made its first call of CUDA.
    pub fn load(&mut self, library: protocol::Bytes, deadline: &Deadline) -> Result<(), DeviceError> {
        self.0.ask(&Request::LoadLauncher(protocol::LauncherCode { library, runtime: None }), deadline).map(drop)
    }

    pub fn call(&mut self, arguments: Vec<Vec<u8>>, deadline: &Deadline) -> Result<(), DeviceError> {
        self.0.ask(&Request::CallLauncher(arguments), deadline).map(drop)
    }

    /// Ends it, and gives what it has printed.
    pub fn finish(mut self) -> String {
        self.0.take_output()
    }
}

/// Workers that have been used before, and wait for their next user.
#[derive(Default)]
pub(super) struct IdleProcesses(Mutex<Vec<Process>>);

impl IdleProcesses {
    pub fn take(&self) -> Option<Process> {
        self.0.lock().pop().and_then(|mut process| process.is_alive().then_some(process))
    }

    pub fn give_back(&self, process: Process) {
        self.0.lock().push(process);
    }
}

/// Runs a compiler to its end. Gives its status, and all that it printed.
pub fn run_compiler(
    command: std::process::Command,
    deadline: &Deadline,
) -> Result<(std::process::ExitStatus, String), DeviceError> {
    let name = command.get_program().display().to_string();
    let lost = |error: std::io::Error| DeviceError::NoNvcc(format!("{name} cannot be run: {error}"));
    let mut compiler = Subprocess::start(command).map_err(lost)?;
    compiler.socket.get_ref().shutdown(std::net::Shutdown::Both).map_err(lost)?;
    loop {
        match compiler.status().map_err(lost)? {
            Some(status) => return Ok((status, compiler.take_output())),
            None if deadline.has_passed() => return Err(DeviceError::CompilerTimeout(deadline.limit)),
            None => std::thread::sleep(Subprocess::POLL),
        }
    }
}
