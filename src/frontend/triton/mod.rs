//! A user's Triton kernel, compiled by the Triton that their Python has. This runs their module's top level.
//!
//! `worker.py` is the other half. Triton keeps its own cache of compiled kernels, so there is none here.

mod value;

pub use value::Value;

use super::{Architecture, Compiled, Context, Error, Ownership, Result, symbols};
use crate::{
    base::{Source, tidy_path},
    device::python::Worker,
    finding::{Finding, Kind},
    sanitize::Deadline,
};
use serde::{Deserialize, de::DeserializeOwned};
use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

const WORKER: &str = include_str!("worker.py");
/// Importing PyTorch and compiling a large kernel can take minutes.
const MIN_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_LINES_SHOWN: usize = 6;

/// What a script can choose about a kernel's compilation. A tuned configuration is one of these.
#[derive(Clone, Default, Deserialize)]
pub struct Options {
    pub constants: BTreeMap<String, Value>,
    pub num_warps: Option<u32>,
    pub num_stages: Option<u32>,
    pub num_ctas: Option<u32>,
    pub maxnreg: Option<u32>,
}

impl Options {
    /// Those that are set, by their names in a script.
    pub fn numbers(&self) -> impl Iterator<Item = (&'static str, u32)> {
        let Self { num_warps, num_stages, num_ctas, maxnreg, .. } = *self;
        let all = [("num_warps", num_warps), ("num_stages", num_stages), ("num_ctas", num_ctas), ("maxnreg", maxnreg)];
        all.into_iter().filter_map(|(name, number)| Some((name, number?)))
    }
}

#[derive(Clone)]
pub struct TritonKernel {
    pub source: Arc<Source>,
    pub name: String,
    pub options: Options,
    pub architecture: Option<Architecture>,
}

/// A kernel as its `def` has it.
#[derive(Deserialize)]
pub struct Description {
    pub params: Vec<Parameter>,
}

#[derive(Deserialize)]
pub struct Parameter {
    pub name: String,
    pub is_constexpr: bool,
    /// It is annotated with `tl.const`.
    pub is_const: bool,
    /// It has a default, or a heuristic computes it.
    pub is_optional: bool,
    /// An autotune configuration sets it.
    pub is_tuned: bool,
    /// How the body uses it. This is a guess, which serves only to write a first test.
    pub usage: Usage,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Usage {
    Pointer,
    /// A condition by itself.
    Flag,
    Dtype,
    Number,
}

/// A kernel that is compiled for certain arguments.
#[derive(Deserialize)]
pub struct Specialization {
    ptx: String,
    entry: String,
    /// Triton's own folder.
    library: PathBuf,
    /// Those that were not compiled in as constants. The entry takes them in this order, and then pointers to scratch.
    pub arguments: Vec<Argument>,
    pub shared_bytes: usize,
    pub threads: u32,
    pub ctas: u32,
    /// For each program of the grid.
    pub scratch_bytes: usize,
    pub is_cooperative: bool,
}

#[derive(Deserialize)]
pub struct Argument {
    pub name: String,
    /// In Triton's words: `i32`, `fp32`, `*fp16`.
    pub kind: String,
    /// What a number was given as, or else its default or its heuristic's result.
    pub value: Value,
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

impl TritonKernel {
    /// The `@triton.jit` functions that the file defines.
    pub fn kernels(&self, context: &Context) -> Result<Vec<String>> {
        self.ask("list", &BTreeMap::new(), context)
    }

    pub fn describe(&self, context: &Context) -> Result<Description> {
        self.ask_about_kernel("describe", &BTreeMap::new(), context)
    }

    pub fn configurations(&self, context: &Context) -> Result<Vec<Options>> {
        self.ask_about_kernel("configurations", &BTreeMap::new(), context)
    }

    /// `values` has the arguments of a launch, and the constants.
    pub fn specialize(&self, values: &BTreeMap<String, Value>, context: &Context) -> Result<Specialization> {
        self.ask_about_kernel("compile", values, context)
    }

    pub fn compiled(&self, specialization: &Specialization) -> Compiled {
        let Specialization { ptx, entry, library, .. } = specialization;
        // The driver takes only ASCII, and Triton writes the source's path into comments.
        let text = if ptx.is_ascii() { ptx.clone() } else { ptx.replace(|c: char| !c.is_ascii(), "?") };
        let ownership = Ownership { main: self.source.clone(), installed: vec![library.clone()] };
        Compiled { ptx: Source::new("triton.ptx", text), entry: entry.clone(), ownership }
    }

    fn ask_about_kernel<T: DeserializeOwned>(
        &self,
        task: &str,
        values: &BTreeMap<String, Value>,
        context: &Context,
    ) -> Result<T> {
        if let Some(answer) = self.ask(task, values, context)? {
            return Ok(answer);
        }
        let (name, names) = (&self.name, self.kernels(context)?);
        let fix = if names.is_empty() { "name a file that has one".into() } else { symbols::hint(name, names) };
        Err(Error::mistake(format!("`{name}` names no `@triton.jit` function in {}", self.source.path.display()), fix))
    }

    fn ask<T: DeserializeOwned>(&self, task: &str, values: &BTreeMap<String, Value>, context: &Context) -> Result<T> {
        let Context { devices, limit, dependencies } = context;
        let architecture = self.architecture.map_or_else(|| super::common_architecture(devices), |it| it.number);
        let path = std::path::absolute(&self.source.path).unwrap_or_else(|_| self.source.path.clone());
        let request = serde_json::json!({
            "task": task, "path": path.to_string_lossy(), "name": self.name, "architecture": architecture,
            "values": values, "options": serde_json::Value::from_iter(self.options.numbers()),
        });
        let idle = || devices.triton_workers.lock();
        let ask = |mut worker: Worker| -> Result<Answer<T>> {
            let answer: Answer<T> = worker.ask(&request, &Deadline::after((*limit).max(MIN_TIMEOUT)))?;
            // A worker that failed to import a package is dropped, so that a later attempt sees it once it is installed.
            idle().extend(answer.outcome.as_ref().err().is_none_or(|error| error.missing.is_none()).then_some(worker));
            Ok(answer)
        };
        let used = idle().pop();
        let Answer { outcome, files } = match used.map(&ask) {
            Some(Err(Error::Device(crate::device::DeviceError::PythonEnded(_)))) | None => ask(Worker::start(WORKER)?)?,
            Some(answer) => answer?,
        };
        let mut dependencies = dependencies.lock();
        files.iter().for_each(|path| dependencies.will_read(&tidy_path(path)));
        outcome.map_err(|error| self.explain(error))
    }

    fn explain(&self, PythonError { message, fix, missing, place }: PythonError) -> Error {
        let ownership = Ownership { main: self.source.clone(), installed: Vec::new() };
        let at = place.and_then(|(path, line)| Some(ownership.source(&path)?.at(line, 0)));
        let lines: Vec<&str> = message.lines().take(MAX_LINES_SHOWN).collect();
        let finding = Finding { at, ..Finding::new(Kind::Script, format!("Triton: {}", lines.join("\n"))) };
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
