//! The user's Python: where its packages are, and long-lived workers that run a program of ours in it.

use super::DeviceError;
use crate::{base::Subprocess, sanitize::Deadline};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    env,
    ffi::OsString,
    io::{BufRead, ErrorKind, Write},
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
pub struct Worker(Subprocess);

impl Worker {
    pub fn start(program: &str) -> Result<Self, DeviceError> {
        let mut command = command();
        command.args(["-B", "-c", program]);
        let missing = |error| DeviceError::NoPython(format!("{} cannot be started: {error}", interpreter().display()));
        Subprocess::start(command).map(Self).map_err(missing)
    }

    /// After an error the worker is of no further use.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        deadline: &Deadline,
        printed: &mut String,
    ) -> Result<T, DeviceError> {
        let request = serde_json::to_string(request).map_err(|error| DeviceError::Lost(error.to_string()))?;
        let (process, mut line) = (&mut self.0, Vec::new());
        let outcome = writeln!(process.socket.get_ref(), "{request}")
            .and_then(|()| process.await_data(|| deadline.has_passed()))
            .and_then(|()| process.socket.read_until(b'\n', &mut line));
        *printed = process.take_output();
        if outcome.is_err_and(|error| error.kind() == ErrorKind::TimedOut) {
            return Err(DeviceError::CompilerTimeout(deadline.limit));
        } else if !line.ends_with(b"\n") {
            let last = printed.trim_end().rsplit('\n').next().unwrap_or_default();
            return Err(DeviceError::PythonEnded(format!("{} {last}", process.end()).trim_end().into()));
        }
        serde_json::from_slice(&line).map_err(|_| DeviceError::Protocol)
    }
}
