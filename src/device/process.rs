//! One worker process, as its parent sees it.

use super::{
    Code, Command, DeviceError, WORKER_COMMAND,
    protocol::{self, Reply, Request},
};
use crate::sanitize::Deadline;
use std::{
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{self, Child},
    time::{Duration, Instant},
};

/// For starting the driver or NVRTC, which no test is charged for.
const STARTUP_LIMIT: Duration = Duration::from_secs(120);
/// How soon a wait notices an alarm.
const POLL: Duration = Duration::from_millis(20);
const MAX_PRINTED_BYTES: u64 = 64 << 10;
const MAX_MODULES_KEPT: usize = 128;

pub(super) struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
    /// Reads what the worker writes to its standard output and error.
    output: File,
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

impl Process {
    pub fn start() -> Result<Self, DeviceError> {
        let start = || {
            let ((socket, theirs), output) = (UnixStream::pair()?, tempfile::NamedTempFile::new()?);
            // On Linux this still names the running binary after a rebuild has replaced its file.
            let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
            let mut command = process::Command::new(program);
            command
                .arg(WORKER_COMMAND)
                .stdin(OwnedFd::from(theirs))
                .stdout(output.as_file().try_clone()?)
                .stderr(output.as_file().try_clone()?);
            // A worker uses one stream, and a context with one channel is made sooner. Its own cache is ours.
            command.env("CUDA_DEVICE_MAX_CONNECTIONS", "1").env("CUDA_CACHE_DISABLE", "1");
            // In a group of its own it does not hear Ctrl-C, so its death is never taken for a kernel's fault.
            Ok(Self {
                output: output.reopen()?,
                child: command.process_group(0).spawn()?,
                socket: BufReader::new(socket),
                kept: Vec::new(),
            })
        };
        start().map_err(|error: io::Error| DeviceError::Lost(error.to_string()))
    }

    /// Asks for something that is slow only the first time.
    pub fn prepare(&mut self, request: &Request) -> Result<Reply, DeviceError> {
        self.ask(request, &Deadline::for_setup(STARTUP_LIMIT))
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// After any error but a compiler's refusal, the process is dead.
    pub fn ask(&mut self, request: &Request, deadline: &Deadline) -> Result<Reply, DeviceError> {
        let answer = match self.exchange(request, deadline) {
            Ok(answer) => answer,
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(DeviceError::Timeout),
            Err(_) => Err(DeviceError::Lost(self.end())),
        };
        // Many of the driver's errors are sticky, and a kernel that strayed may have spoilt anything.
        if answer.as_ref().is_err_and(|error| !matches!(error, DeviceError::Compile(_) | DeviceError::Refused(_))) {
            self.end();
        }
        answer
    }

    fn exchange(&mut self, request: &Request, deadline: &Deadline) -> io::Result<Result<Reply, DeviceError>> {
        self.socket.get_ref().set_write_timeout(Some(STARTUP_LIMIT))?;
        protocol::send(self.socket.get_ref(), request)?;
        self.socket.get_ref().set_read_timeout(Some(POLL))?;
        while let Err(error) = self.socket.fill_buf() {
            if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) {
                return Err(error);
            }
            if deadline.has_passed() {
                return Err(ErrorKind::TimedOut.into());
            }
        }
        self.socket.get_ref().set_read_timeout(Some(STARTUP_LIMIT))?;
        protocol::receive(&mut self.socket)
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
            all.push(Command::Load {
                module: *module,
                entry: entry.clone(),
                keep_as,
                image: (!is_kept).then(|| bundle.image.clone()),
            });
        }
        all.extend(commands);
        let pieces = match self.ask(&Request::Execute(all), deadline) {
            Ok(Reply::Bytes(pieces)) => Ok(pieces),
            other => {
                self.end();
                Err(other.err().unwrap_or(DeviceError::Confused))
            }
        };
        Executed { pieces, time: started.elapsed(), printed: self.take_output() }
    }

    fn take_output(&mut self) -> String {
        let mut bytes = Vec::new();
        // The text is a courtesy: no verdict rests on it.
        let _ = (&self.output)
            .take(MAX_PRINTED_BYTES)
            .read_to_end(&mut bytes)
            .and_then(|_| io::copy(&mut self.output, &mut io::sink()));
        String::from_utf8_lossy(&bytes).into()
    }

    /// Says how it ended.
    fn end(&mut self) -> String {
        // This fails only if the process has gone already.
        let _ = self.child.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
