//! Other people's programs, such as nvcc, which start further programs and may never end.

use super::DeviceError;
use crate::sanitize::Deadline;
use rustix::process::{Pid, Signal, kill_process_group};
use std::{
    fs::File,
    io::{self, Read},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

/// How soon a wait notices an alarm, or that the program has ended.
pub(super) const POLL: Duration = Duration::from_millis(10);
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

/// A process and all that it starts. They end when this is dropped.
pub(super) struct Group(Child);

impl Group {
    /// The file reads what the processes write to their standard output and error.
    pub fn start(command: &mut Command) -> io::Result<(Self, File)> {
        let output = tempfile::NamedTempFile::new()?;
        command.stdout(output.as_file().try_clone()?).stderr(output.as_file().try_clone()?);
        // In a group of its own it does not hear Ctrl-C, so its death is never taken for a test's failure.
        Ok((Self(command.process_group(0).spawn()?), output.reopen()?))
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    /// Says how it ended.
    pub fn end(&mut self) -> String {
        // Once the leader has been waited for, its number may be another's.
        if self.is_alive() {
            // This fails only if the processes have gone already.
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        }
        self.0.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}

/// What has been written since this was last called.
pub(super) fn take_text(output: &mut File) -> String {
    let mut bytes = Vec::new();
    // A file of our own that cannot be read back counts as empty.
    let _ = output.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).and_then(|_| io::copy(output, &mut io::sink()));
    String::from_utf8_lossy(&bytes).into()
}

/// Runs a compiler to its end. Gives its status, and all that it printed.
pub fn run(command: &mut Command, deadline: &Deadline) -> Result<(ExitStatus, String), DeviceError> {
    let name = command.get_program().display().to_string();
    let lost = |error: io::Error| DeviceError::NoNvcc(format!("{name} cannot be run: {error}"));
    let (mut group, mut output) = Group::start(command.stdin(Stdio::null())).map_err(lost)?;
    loop {
        match group.0.try_wait().map_err(lost)? {
            Some(status) => return Ok((status, take_text(&mut output))),
            None if deadline.has_passed() => return Err(DeviceError::CompilerTimeout(deadline.limit)),
            None => std::thread::sleep(POLL),
        }
    }
}
