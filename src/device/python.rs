//! The user's Python: where its packages are, and long-lived workers that run a program of ours in it.

use super::{DeviceError, child};
use crate::sanitize::Deadline;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::PathBuf,
    process::Command,
    sync::LazyLock,
};

pub fn interpreter() -> OsString {
    env::var_os("VYRE_SCRIPT_PYTHON").filter(|chosen| !chosen.is_empty()).unwrap_or("python3".into())
}

/// Folders of installed packages. Each list is empty if Python or the package is missing.
#[derive(Default, Deserialize)]
pub struct Packages {
    pub nvidia: Vec<PathBuf>,
    pub torch: Vec<PathBuf>,
    pub pybind11: Vec<PathBuf>,
    /// Where `Python.h` is.
    pub headers: Vec<PathBuf>,
}

/// It imports none of the packages, so it runs no code of theirs.
const FIND_PACKAGES: &str = "
import importlib.util, json, sysconfig
specs = {name: importlib.util.find_spec(name) for name in ('nvidia', 'torch', 'pybind11')}
found = {name: list(spec and spec.submodule_search_locations or []) for name, spec in specs.items()}
print(json.dumps({**found, 'headers': [sysconfig.get_path('include')]}))
";

pub fn packages() -> &'static Packages {
    static PACKAGES: LazyLock<Packages> = LazyLock::new(|| {
        // Python imports from its working folder, which must not be the project under test.
        let answer = command().args(["-c", FIND_PACKAGES]).current_dir("/").output();
        answer.ok().and_then(|answer| serde_json::from_slice(&answer.stdout).ok()).unwrap_or_default()
    });
    &PACKAGES
}

fn command() -> Command {
    let interpreter = PathBuf::from(interpreter());
    let is_path = interpreter.components().count() > 1;
    Command::new(std::path::absolute(&interpreter).ok().filter(|_| is_path).unwrap_or(interpreter))
}

/// Answers each line of JSON with one, over the socket that is its standard input.
pub struct Worker {
    child: child::Group,
    socket: BufReader<UnixStream>,
    /// What it writes to its standard output and error.
    output: File,
}

impl Worker {
    pub fn start(program: &str) -> Result<Self, DeviceError> {
        let start = || {
            let (socket, theirs) = UnixStream::pair()?;
            socket.set_read_timeout(Some(child::POLL))?;
            let (child, output) =
                child::Group::start(command().args(["-B", "-c", program]).stdin(OwnedFd::from(theirs)))?;
            Ok(Self { child, socket: BufReader::new(socket), output })
        };
        start().map_err(|error: io::Error| {
            DeviceError::NoPython(format!("{} cannot be started: {error}", interpreter().display()))
        })
    }

    /// After an error the worker is of no further use.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        deadline: &Deadline,
    ) -> Result<T, DeviceError> {
        let request = serde_json::to_string(request).map_err(|error| DeviceError::Lost(error.to_string()))?;
        let mut line = Vec::new();
        let mut outcome = writeln!(self.socket.get_ref(), "{request}");
        while outcome.is_ok() && !line.ends_with(b"\n") {
            outcome = match self.socket.read_until(b'\n', &mut line) {
                Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
                Err(_) if deadline.has_passed() => return Err(DeviceError::CompilerTimeout(deadline.limit)),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(()),
                other => other.map(drop),
            };
        }
        let printed = child::take_text(&mut self.output);
        if outcome.is_err() {
            let last = printed.trim_end().rsplit('\n').next().unwrap_or_default();
            return Err(DeviceError::PythonEnded(format!("{} {last}", self.child.end()).trim_end().into()));
        }
        serde_json::from_slice(&line).map_err(|_| DeviceError::Confused)
    }
}
