//! Runs programs of ours that import a user's Python file.
//!
//! `vyre_script_server.py` is the other half. `call` has the program behind a script's `python`.

mod call;

pub use call::{Value, call};

use super::{Context, Error, Ownership, Result};
use crate::{
    base::{Source, tidy_path},
    device::{DeviceError, python::Worker},
    finding::{Finding, Kind},
    sanitize::Deadline,
};
use serde::{Deserialize, de::DeserializeOwned};
use std::{path::PathBuf, sync::Arc};

const MAX_LINES_SHOWN: usize = 6;

pub(super) struct Program {
    /// What its errors begin with.
    pub name: &'static str,
    pub text: &'static str,
}

#[derive(Deserialize)]
struct Answer<T> {
    outcome: std::result::Result<T, PythonError>,
    /// The user's files that the module has read.
    files: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct PythonError {
    message: String,
    fix: Option<String>,
    /// The module that could not be imported.
    missing: Option<String>,
    place: Option<(PathBuf, u32)>,
}

impl Program {
    /// Asks about `file`, and also gives what Python has printed. `worker` is started if there is none, and is left there
    /// if it can be used again.
    pub fn ask<T: DeserializeOwned>(
        &self,
        worker: &mut Option<Worker>,
        file: &Arc<Source>,
        mut request: serde_json::Value,
        deadline: &Deadline,
        context: &Context,
    ) -> (Result<T>, String) {
        request["path"] =
            std::path::absolute(&file.path).unwrap_or_else(|_| file.path.clone()).to_string_lossy().into();
        let (used, mut printed) = (worker.take(), String::new());
        let mut ask = |mut asked: Worker| {
            let answer: Answer<T> = asked.ask(&request, deadline, &mut printed)?;
            // A worker that failed to import a package is dropped, so that a later attempt sees it once it is installed.
            *worker = answer.outcome.as_ref().err().is_none_or(|error| error.missing.is_none()).then_some(asked);
            Ok(answer)
        };
        let answer = match used.map(&mut ask) {
            Some(Err(DeviceError::PythonEnded(_))) | None => self.start().and_then(ask),
            Some(answer) => answer,
        };
        let outcome = answer.map_err(Error::from).and_then(|Answer { outcome, files }| {
            for path in files {
                let mut dependencies = context.dependencies.lock();
                dependencies.will_follow(&path);
                dependencies.will_read(&tidy_path(&path));
            }
            outcome.map_err(|error| self.explain(error, file))
        });
        (outcome, printed)
    }

    /// There is no file to import the server from, so it is made a module first. A JSON string is a Python one too.
    fn start(&self) -> std::result::Result<Worker, DeviceError> {
        let server = serde_json::Value::from(include_str!("vyre_script_server.py"));
        let module = "sys.modules.setdefault('vyre_script_server', type(sys)('vyre_script_server'))";
        Worker::start(&format!("import sys\nexec({server}, vars({module}))\n{}", self.text))
    }

    fn explain(&self, PythonError { message, fix, missing, place }: PythonError, file: &Arc<Source>) -> Error {
        let ownership = Ownership { main: file.clone(), installed: Vec::new() };
        let at = place.and_then(|(path, line)| Some(ownership.source(&path)?.at(line, 0)));
        let lines: Vec<&str> = message.lines().take(MAX_LINES_SHOWN).collect();
        let finding = Finding { at, ..Finding::new(Kind::Script, format!("{}: {}", self.name, lines.join("\n"))) };
        let fix = match missing.as_deref().and_then(|module| module.split('.').next()) {
            Some(package @ ("triton" | "torch" | "numpy")) => {
                let fix = format!("run `pip install {package}`, or activate the environment that has it");
                return Error::Missing(finding.into_kind(Kind::Unsupported).fix(fix));
            }
            Some(package) => {
                format!("install the package that has `{package}` with `pip install`, or add its folder to PYTHONPATH")
            }
            None => fix.unwrap_or("correct the Python source, or what the script gives it".into()),
        };
        Error::Rejected(vec![finding.fix(fix)])
    }
}
