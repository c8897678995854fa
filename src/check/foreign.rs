//! Users' own CUDA and PTX: compiling it, and holding it to what the script declared.

use super::{
    Bench, Checked, Failure,
    includes::{Includes, standard},
    kernel::Linked,
};
use crate::{
    data::{Dependencies, Location, Source, tidy_path},
    device::{CompileJob, Compiled, DeviceError, Output},
    ir::{Role, Signature},
    ptx::{
        self, Lint,
        syntax::{Function, Instruction, Module, Variable},
    },
    sanitize::{Finding, Kind},
};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone)]
pub struct CudaFile {
    pub source: Arc<Source>,
    /// The flags, and then an `--include-path` for the file's own folder and for each other.
    pub options: Vec<String>,
    pub(super) includes: Includes,
}

impl CudaFile {
    pub fn new(
        source: Arc<Source>,
        include_folders: &[PathBuf],
        mut options: Vec<String>,
        dependencies: &mut Dependencies,
    ) -> Self {
        let folders: Vec<PathBuf> = source
            .path
            .parent()
            .map(|folder| Path::new(".").join(folder))
            .into_iter()
            .chain(include_folders.iter().cloned())
            .collect();
        let mut includes = Includes::of(&source, &folders, dependencies);
        // These flags bring in files that were not followed.
        includes.is_open |= options
            .iter()
            .any(|option| ["-I", "-include", "--include", "--pre-include"].iter().any(|flag| option.starts_with(flag)));
        // The PTX names its files by whole paths, so a copy of the project must not find it in the cache.
        let whole = folders.into_iter().map(|folder| std::path::absolute(&folder).unwrap_or(folder));
        options.extend(whole.map(|folder| format!("--include-path={}", folder.display())));
        Self { source, options, includes }
    }

    /// A file's kernels share one compilation. Only a template, or a kernel that NVRTC would leave
    /// out, needs one of its own.
    pub(super) fn compile(
        &self,
        entry: &str,
        architecture: String,
        output: Output,
        bench: &mut Bench,
    ) -> Checked<Compiled> {
        if !entry.contains('<') {
            let whole = self.build("", &architecture.replace("sm_", "compute_"), Output::Ptx, bench)?;
            let text = String::from_utf8_lossy(&whole.image);
            let symbols: Vec<&str> =
                text.lines().filter_map(|line| line.split_once(".entry ")?.1.split('(').next()).collect();
            if let Ok(index) = find_symbol("kernel", entry, &symbols) {
                let entry = symbols[index].to_owned();
                let code = if output == Output::Ptx { whole } else { self.build("", &architecture, output, bench)? };
                return Ok(Compiled { entry, ..code });
            }
        }
        self.build(entry, &architecture, output, bench)
    }

    fn build(&self, entry: &str, architecture: &str, output: Output, bench: &mut Bench) -> Checked<Compiled> {
        let has = |flags: &[&str]| self.options.iter().any(|option| flags.iter().any(|flag| option.starts_with(flag)));
        let mut options = self.options.clone();
        if !has(&["-G", "--device-debug", "-lineinfo", "--generate-line-info"]) {
            options.push("-lineinfo".into());
        }
        // The user's choice of architecture is for the PTX; a cubin must be for the GPU at hand.
        if output == Output::Cubin || !has(&ARCHITECTURE_FLAGS) {
            options.retain(|option| !ARCHITECTURE_FLAGS.iter().any(|flag| option.starts_with(flag)));
            options.push(architecture.into());
        }
        let headers: Vec<&str> = self.includes.headers.iter().map(|header| header.text.as_str()).collect();
        let mut attempt = |more: &[String]| {
            let job = CompileJob {
                file_name: self.source.path.display().to_string(),
                source: self.source.text.clone(),
                entry: entry.into(),
                options: [&options, more].concat(),
                output,
            };
            bench.devices.compile(job, (!self.includes.is_open).then_some(&headers), &mut bench.deadline)
        };
        let standard = || standard::folder().map(|folder| format!("--include-path={}", folder.display()));
        let mut outcome = attempt(self.includes.wants_standard.then(standard).flatten().as_slice());
        // nvcc declares `INFINITY` and `uint32_t` unasked. Here that is a last resort, as a file may have its own.
        if matches!(&outcome, Err(DeviceError::Compile(log)) if log.contains("is undefined"))
            && let Some(folder) = standard()
        {
            outcome = match attempt(&[folder, format!("--pre-include={}", standard::IMPLICIT)]) {
                Err(DeviceError::Compile(log)) if log.contains("include-") => outcome,
                second => second,
            };
        }
        outcome.map_err(|error| match error {
            DeviceError::Compile(log) => self.compile_errors(&log, entry).into(),
            other => other.into(),
        })
    }

    /// NVRTC writes each as `file(line): error: text`.
    fn compile_errors(&self, log: &str, entry: &str) -> Vec<Finding> {
        let parse = |line: &str| {
            let (place, text) = line
                .split_once("): ")
                .filter(|(_, text)| text.split(':').next().is_some_and(|level| level.contains("error")))?;
            let (file, number) = place.rsplit_once('(')?;
            let text = text.split_once(": ")?.1;
            if file.ends_with("__nv_name_map") {
                let message = format!("`{entry}` names no kernel in {}: {text}", self.source.path.display());
                return Some(
                    Finding::new(Kind::Script, message)
                        .fix("give the name of a `__global__` function, with its template arguments"),
                );
            }
            let finding = Finding::new(Kind::Script, format!("NVRTC: {text}")).fix(match text {
                _ if text.contains("host function") || text.contains("host variable") => {
                    "NVRTC takes device code alone: put the rest between `#ifndef __CUDACC_RTC__` and `#endif`"
                }
                _ if text.contains("open source file") => {
                    "name the header's folder in `include`, or keep a host header out with `#ifndef __CUDACC_RTC__`"
                }
                _ => "correct the CUDA source",
            });
            Some(match self.file(file) {
                Some(source) => finding.at(&source.at(number.parse().ok()?, 0)),
                None => Finding { message: format!("NVRTC: {line}"), ..finding },
            })
        };
        let findings: Vec<Finding> = log.lines().filter_map(parse).take(10).collect();
        if findings.is_empty() {
            vec![Finding::new(Kind::Script, format!("NVRTC: {}", log.trim())).fix("correct the source or the `flags`")]
        } else {
            findings
        }
    }

    /// The innermost line of the user's own, so never one in a toolkit header.
    pub(super) fn place(&self, module: &Module, instruction: &Instruction) -> Option<Location> {
        let mut origins = instruction.origins.iter().filter(|origin| origin.line > 0);
        origins.find_map(|origin| Some(self.file(module.files.get(&origin.file)?)?.at(origin.line, origin.column)))
    }

    fn file(&self, name: &str) -> Option<&Arc<Source>> {
        let name = Path::new(name);
        let candidates = [&self.source].into_iter().chain(&self.includes.headers);
        candidates
            .filter(|source| source.path.file_name() == name.file_name())
            .find(|source| source.path == name || tidy_path(&source.path) == tidy_path(name))
    }
}

const ARCHITECTURE_FLAGS: [&str; 2] = ["-arch", "--gpu-architecture"];

pub fn lint_ptx(source: &Arc<Source>) -> Lint {
    ptx::parse(source)
        .map_or_else(|error| Lint { errors: vec![error], warnings: Vec::new() }, |module| ptx::lint(&module))
}

/// Fails only if NVRTC is missing.
pub fn lint_cuda(file: &CudaFile, bench: &mut Bench) -> Checked<Lint> {
    let compiled = match file.build("", "-arch=compute_90", Output::Ptx, bench) {
        Err(Failure { findings, unavailable: false, .. }) => {
            return Ok(Lint { errors: findings, warnings: Vec::new() });
        }
        other => other?,
    };
    let module = ptx::parse(&Source::new("nvrtc.ptx", String::from_utf8_lossy(&compiled.image)))?;
    let Lint { errors, warnings } = ptx::lint(&module);
    let place = |module: &Module, instruction: &Instruction| {
        file.place(module, instruction).unwrap_or_else(|| file.source.at(1, 0))
    };
    Ok(Lint { errors: relocate(errors, &module, place), warnings: relocate(warnings, &module, place) })
}

/// Moves findings from their instruction to the line that the user wrote.
fn relocate(
    mut findings: Vec<Finding>,
    module: &Module,
    place: impl Fn(&Module, &Instruction) -> Location,
) -> Vec<Finding> {
    for at in findings.iter_mut().filter_map(|finding| finding.at.as_mut()) {
        if let Some(instruction) = module.all_instructions().into_iter().find(|instruction| instruction.line == at.line)
        {
            *at = place(module, instruction);
        }
    }
    findings
}

pub(super) fn link(
    source: &Arc<Source>,
    entry: &str,
    signature: &Signature,
    place: impl Fn(&Module, &Instruction) -> Location,
) -> Checked<Linked> {
    let module = ptx::parse(source)?;
    let errors = ptx::lint(&module).errors;
    if !errors.is_empty() {
        return Err(relocate(errors, &module, place).into());
    }
    let entries: Vec<&Function> =
        module.functions.iter().filter(|function| function.is_entry && function.body.is_some()).collect();
    let names: Vec<&str> = entries.iter().map(|function| function.name.as_str()).collect();
    let function = entries[find_symbol("kernel", entry, &names).map_err(|failure| failure.at(&signature.at))?];
    require_agreement(function, signature)?;
    Ok(Linked { entry: function.name.clone(), module })
}

/// The index of the one symbol that is `wanted`, by its own name or by its name in C++.
fn find_symbol(what: &str, wanted: &str, symbols: &[&str]) -> Checked<usize> {
    if let Some(index) = symbols.iter().position(|&symbol| symbol == wanted) {
        return Ok(index);
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let demangle = |symbol: &&str| {
        cpp_demangle::Symbol::new(symbol)
            .ok()
            .filter(|_| symbol.starts_with("_Z"))?
            .demangle_with_options(&options)
            .ok()
    };
    let readable: Vec<String> =
        symbols.iter().map(|symbol| demangle(symbol).unwrap_or_else(|| symbol.to_string())).collect();
    let matching: Vec<usize> =
        (0..symbols.len()).filter(|&index| readable[index].replace(' ', "") == wanted.replace(' ', "")).collect();
    match matching[..] {
        [index] => Ok(index),
        [] if symbols.is_empty() => {
            Err(Failure::mistake(format!("the file has no {what} at all"), "check the file's name"))
        }
        [] => Err(Failure::mistake(
            format!("the file has no {what} named `{wanted}`"),
            format!("use one of: {}", readable.join(", ")),
        )),
        _ => Err(Failure::mistake(
            format!("`{wanted}` is overloaded"),
            format!("use a mangled name: {}", symbols.join(", ")),
        )),
    }
}

fn byte_size(variable: &Variable) -> usize {
    let bits: usize = variable
        .ty
        .trim_start_matches(char::is_alphabetic)
        .split('x')
        .filter_map(|number| number.parse::<usize>().ok())
        .product();
    variable
        .dimensions
        .iter()
        .fold(bits / 8 * variable.vector as usize, |size, extent| size.saturating_mul(extent.unwrap_or(0) as usize))
}

fn require_agreement(function: &Function, signature: &Signature) -> Checked<()> {
    let agrees = |(param, variable): (&crate::ir::Param, &Variable)| {
        let (is_float, is_untyped) = (variable.ty.starts_with('f'), variable.ty.starts_with('b'));
        match param.role {
            // A C++ bool is one byte, which is the low byte of our word.
            Role::Scalar if param.ty == crate::data::Type::Bool && param.len == 1 => {
                !is_float && byte_size(variable) <= 4
            }
            Role::Scalar => {
                byte_size(variable) == param.bytes()
                    && (is_untyped || param.ty.size() == 2 || is_float == param.ty.is_float())
            }
            _ => byte_size(variable) == 8 && !is_float,
        }
    };
    let misfit = signature.params.iter().zip(&function.params).position(|pair| !agrees(pair));
    if misfit.is_some() || signature.params.len() != function.params.len() {
        let declared: Vec<String> = signature.params.iter().map(ToString::to_string).collect();
        let describe = |variable: &Variable| {
            if variable.dimensions.is_empty() {
                format!(".{}", variable.ty)
            } else {
                format!("{} bytes", byte_size(variable))
            }
        };
        let taken: Vec<String> = function.params.iter().map(describe).collect();
        let what = misfit.map_or("the number of parameters".into(), |index| format!("parameter {}", index + 1));
        let message = format!(
            "the script and `{}` disagree on {what}\nthe script declares: {}\nthe kernel takes:    {}",
            signature.name,
            declared.join(", "),
            taken.join(", ")
        );
        let at = misfit.map_or(&signature.at, |index| &signature.params[index].at);
        return Err(Failure::mistake(
            message,
            "declare every parameter, in the kernel's order; a pointer is 64 bits, and needs a buffer",
        )
        .at(at));
    }
    for (directive, extents) in &function.directives {
        let padded: Vec<u64> = extents.iter().copied().chain([1, 1, 1]).take(3).collect();
        let broken = match directive.as_str() {
            "reqntid" => padded != signature.workgroup.map(u64::from),
            "maxntid" => {
                signature.threads() as u64 > padded.iter().fold(1, |all: u64, &extent| all.saturating_mul(extent))
            }
            _ => false,
        };
        if broken {
            let message = format!(
                "the workgroup is {:?}, but `{}` was compiled with .{directive} {padded:?}",
                signature.workgroup, signature.name
            );
            return Err(
                Failure::mistake(message, "use the workgroup that the kernel was compiled for").at(&signature.at)
            );
        }
    }
    Ok(())
}

impl Linked {
    /// The PTX name of the `__constant__` or `__device__` variable that `bytes` are meant to fill.
    pub(super) fn variable(&self, name: &str, bytes: usize) -> Checked<String> {
        let variables: Vec<&Variable> = self
            .module
            .variables
            .iter()
            .filter(|variable| ["global", "const"].contains(&variable.space.as_str()))
            .collect();
        let names: Vec<&str> = variables.iter().map(|variable| variable.name.as_str()).collect();
        let variable = variables[find_symbol("variable", name, &names)?];
        if byte_size(variable) != bytes {
            return Err(Failure::mistake(
                format!("`{name}` has {} bytes, but the tensor has {bytes}", byte_size(variable)),
                "give it a tensor of its own size",
            ));
        }
        Ok(variable.name.clone())
    }

    /// Cooperative groups find the grid's barrier through a register that only a cooperative launch sets.
    pub(super) fn needs_cooperative_launch(&self) -> bool {
        self.module.source.text.contains("%envreg")
    }
}
