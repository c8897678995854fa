//! A user's CUDA file: compiling it, and placing what is found at its lines.

use super::{
    Bench, Checked, Failure,
    includes::{Includes, standard},
    link::{find_symbol, relocate},
};
use crate::{
    base::{Dependencies, Location, Source, tidy_path},
    device::{CompileJob, Compiled, DeviceError, Output},
    ptx::{
        self, Lint,
        syntax::{Instruction, Module},
    },
    sanitize::{Finding, Kind},
};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

const ARCHITECTURE_FLAGS: [&str; 2] = ["-arch", "--gpu-architecture"];
const INCLUDE_PATH: &str = "--include-path=";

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
        options.extend(whole.map(|folder| format!("{INCLUDE_PATH}{}", folder.display())));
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
        // nvcc has the type unasked.
        if headers.iter().chain([&self.source.text.as_str()]).any(|text| text.contains("int128")) {
            options.push("--device-int128".into());
        }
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
        let standard = || standard::folder().map(|folder| format!("{INCLUDE_PATH}{}", folder.display()));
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

    pub fn flags(&self) -> Vec<String> {
        self.options.iter().filter(|option| !option.starts_with(INCLUDE_PATH)).cloned().collect()
    }

    /// Beside the file's own.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        let own = tidy_path(&self.source.path.with_file_name("file"));
        let folders = self.options.iter().filter_map(|option| option.strip_prefix(INCLUDE_PATH)).map(PathBuf::from);
        folders.filter(|folder| tidy_path(&folder.join("file")) != own).collect()
    }

    /// The text, with each of the user's headers in the place of its first `#include`.
    pub fn text_with_headers(&self) -> String {
        let (mut pending, mut headers, mut text) =
            (vec![self.source.text.lines()], Vec::from_iter(&self.includes.headers), String::new());
        while let Some(lines) = pending.last_mut() {
            let Some(line) = lines.next() else {
                pending.pop();
                continue;
            };
            let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
            let name = directive.and_then(|directive| directive.strip_prefix("include")?.split(['"', '<', '>']).nth(1));
            let is_named =
                |header: &Source| name.is_some_and(|name| header.path.ends_with(name.trim_start_matches(['.', '/'])));
            if let Some(index) = headers.iter().position(|header| is_named(header)) {
                pending.push(headers.remove(index).text.lines());
            } else if !self.includes.headers.iter().any(|header| is_named(header)) && directive != Some("pragma once") {
                text.extend([line, "\n"]);
            }
        }
        text
    }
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
