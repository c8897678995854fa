//! Another process, which may start further ones, crash, or never end.

use super::process_tree::{MAY_START, kill_session};
use rustix::process::{Pid, Signal, kill_process_group};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Read, Seek},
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
    grouping: Grouping,
}

/// How the processes that it starts are found. Either way it does not hear Ctrl-C, so its death is never taken for a
/// test's failure.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Grouping {
    ProcessGroup,
    /// It begins one itself, since its children have groups of their own.
    Session,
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
        Self::spawn(command, Grouping::ProcessGroup, |_, output| Ok(output.try_clone()?.into()))
    }

    /// For a worker that has subprocesses of its own. It must call `setsid` first.
    pub fn start_session(command: Command) -> io::Result<Self> {
        Self::spawn(command, Grouping::Session, |_, output| Ok(output.try_clone()?.into()))
    }

    /// For a program that answers on its standard output, which is then the socket too.
    pub fn start_filter(command: Command) -> io::Result<Self> {
        Self::spawn(command, Grouping::ProcessGroup, |socket, _| Ok(socket.try_clone()?.into()))
    }

    fn spawn(
        mut command: Command,
        grouping: Grouping,
        stdout: fn(&UnixStream, &File) -> io::Result<OwnedFd>,
    ) -> io::Result<Self> {
        let ((socket, theirs), output) = (UnixStream::pair()?, tempfile::Builder::new().append(true).tempfile()?);
        command
            .stdout(stdout(&theirs, output.as_file())?)
            .stdin(OwnedFd::from(theirs))
            .stderr(output.as_file().try_clone()?);
        if grouping == Grouping::ProcessGroup {
            command.process_group(0);
        }
        let _starting = MAY_START.read();
        Ok(Self { output: output.reopen()?, child: command.spawn()?, socket: BufReader::new(socket), grouping })
    }

    /// Waits until the socket has data or is closed. Fails with `TimedOut` as soon as `gives_up`.
    pub fn await_data(&mut self, mut gives_up: impl FnMut() -> bool) -> io::Result<()> {
        self.socket.get_ref().set_read_timeout(Some(Self::POLL))?;
        while let Err(error) = self.socket.fill_buf() {
            self.drop_excess_output()?;
            if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) {
                return Err(error);
            } else if gives_up() {
                return Err(ErrorKind::TimedOut.into());
            }
        }
        self.socket.get_ref().set_read_timeout(None)
    }

    /// Keeps a process that prints without end from filling the disk.
    fn drop_excess_output(&mut self) -> io::Result<()> {
        let most = self.output.stream_position()? + MAX_OUTPUT_BYTES;
        if self.output.metadata()?.len() > most { self.output.set_len(most) } else { Ok(()) }
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.drop_excess_output()?;
        self.child.try_wait()
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Kills it if need be, and says how it ended.
    pub fn end(&mut self) -> String {
        // Once the leader has been waited for, its number may be another's.
        if self.is_alive() {
            // This fails only if the processes have gone already.
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.kill();
        }
        if std::mem::replace(&mut self.grouping, Grouping::ProcessGroup) == Grouping::Session {
            kill_session(Pid::from_child(&self.child));
        }
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    /// What it has written since this was last called.
    pub fn take_output(&mut self) -> String {
        let (mut bytes, mut file) = (Vec::new(), &self.output);
        // A file of our own that cannot be read back counts as empty.
        if file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).is_ok_and(|len| len as u64 == MAX_OUTPUT_BYTES) {
            let _ = file.set_len(0).and_then(|()| file.rewind());
        }
        String::from_utf8_lossy(&bytes).into()
    }
}

impl Drop for Subprocess {
    fn drop(&mut self) {
        self.end();
    }
}
