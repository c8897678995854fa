//! Another process, which may start further ones, crash, or never end.

use rustix::process::{Pid, Signal, kill_process_group};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Child, Command, ExitStatus},
    time::Duration,
};

/// The hidden subcommand that makes this program a worker for another copy of itself.
pub const WORKER_COMMAND: &str = "__worker";
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

/// The process and all that it starts end when this is dropped.
pub struct Subprocess {
    child: Child,
    /// The other end is its standard input.
    pub socket: BufReader<UnixStream>,
    /// Reads what it writes to its standard output and error.
    output: File,
}

impl Subprocess {
    /// How soon a wait notices a cancellation.
    pub const POLL: Duration = Duration::from_millis(10);

    pub fn worker_command() -> io::Result<Command> {
        // On Linux this still names the running binary after a rebuild has replaced its file.
        let mut command =
            Command::new(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? });
        command.arg(WORKER_COMMAND);
        Ok(command)
    }

    pub fn start(command: Command) -> io::Result<Self> {
        Self::spawn(command, |_, output| Ok(output.try_clone()?.into()))
    }

    /// For a program that answers on its standard output, which is then the socket too.
    pub fn start_filter(command: Command) -> io::Result<Self> {
        Self::spawn(command, |socket, _| Ok(socket.try_clone()?.into()))
    }

    fn spawn(mut command: Command, stdout: fn(&UnixStream, &File) -> io::Result<OwnedFd>) -> io::Result<Self> {
        let ((socket, theirs), output) = (UnixStream::pair()?, tempfile::NamedTempFile::new()?);
        command
            .stdout(stdout(&theirs, output.as_file())?)
            .stdin(OwnedFd::from(theirs))
            .stderr(output.as_file().try_clone()?);
        // In a group of its own it does not hear Ctrl-C, so its death is never taken for a test's failure.
        Ok(Self { output: output.reopen()?, child: command.process_group(0).spawn()?, socket: BufReader::new(socket) })
    }

    /// Waits until the socket has data or is closed. Fails with `TimedOut` as soon as `gives_up`.
    pub fn await_data(&mut self, mut gives_up: impl FnMut() -> bool) -> io::Result<()> {
        self.socket.get_ref().set_read_timeout(Some(Self::POLL))?;
        while let Err(error) = self.socket.fill_buf() {
            if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) {
                return Err(error);
            } else if gives_up() {
                return Err(ErrorKind::TimedOut.into());
            }
        }
        self.socket.get_ref().set_read_timeout(None)
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.status(), Ok(None))
    }

    /// Kills it if need be, and says how it ended.
    pub fn end(&mut self) -> String {
        // Once the leader has been waited for, its number may be another's.
        if self.is_alive() {
            // This fails only if the processes have gone already.
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    /// What it has written since this was last called.
    pub fn take_output(&mut self) -> String {
        let (mut bytes, mut file) = (Vec::new(), &self.output);
        // A file of our own that cannot be read back counts as empty.
        let _ = file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).and_then(|_| io::copy(&mut file, &mut io::sink()));
        String::from_utf8_lossy(&bytes).into()
    }
}

impl Drop for Subprocess {
    fn drop(&mut self) {
        self.end();
    }
}
