//! A user's Triton kernel, compiled by the Triton that their Python has. This runs their module's top level.
//!
//! `worker.py` is the other half. Triton keeps its own cache of compiled kernels, so there is none here.

mod value;

pub use value::Value;

use super::{Architecture, Compiled, Context, Error, Ownership, Result, python::Program, symbols};
use crate::{base::Source, sanitize::Deadline};
use serde::{Deserialize, de::DeserializeOwned};
use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

const COMPILER: Program = Program { name: "Triton", text: include_str!("worker.py") };
/// Importing PyTorch and compiling a large kernel can take minutes.
const MIN_TIMEOUT: Duration = Duration::from_secs(300);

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
    /// For a tensor descriptor that has become a tensor map.
    pub copy: Option<BoxCopy>,
}

#[derive(Deserialize)]
pub struct BoxCopy {
    /// Outermost first.
    pub extents: Vec<u32>,
    pub swizzle: u32,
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
        let architecture =
            self.architecture.map_or_else(|| super::common_architecture(context.devices), |it| it.number);
        let request = serde_json::json!({
            "task": task, "name": self.name, "architecture": architecture,
            "values": values, "options": serde_json::Value::from_iter(self.options.numbers()),
        });
        let (idle, deadline) = (&context.devices.triton_workers, Deadline::after(context.limit.max(MIN_TIMEOUT)));
        let mut worker = idle.lock().pop();
        let (answer, _) = COMPILER.ask(&mut worker, &self.source, request, &deadline, context);
        idle.lock().extend(worker);
        answer
    }
}
