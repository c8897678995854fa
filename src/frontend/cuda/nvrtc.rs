//! Compiles a user's file with NVRTC, which is quick but takes device code alone.

use super::{
    Attempt, Job,
    flags::Macro,
    inputs::{self, FilesRead},
    standard,
};
use crate::{
    base::Source,
    device::{CompileJob, DeviceError, Devices, LEAST_COMPILE_LIMIT},
    sanitize::Deadline,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

/// Makes the front end print each file that it includes. NVRTC has no `-M`.
const TRACE_INCLUDES: &str = "-Xcudafe=--trace_includes";

pub(super) fn compile(job: &Job, devices: &Devices, limit: Duration) -> Result<Attempt, DeviceError> {
    let flags = &job.flags;
    let search = |folder: &PathBuf| format!("--include-path={}", folder.display());
    let mut options = flags.others.clone();
    options.extend(flags.macros.iter().map(Macro::flag));
    options.extend(job.folders().iter().chain(&flags.system_includes).chain(standard::folder()).map(search));
    options.extend(flags.pre_includes.iter().map(|file| format!("--pre-include={}", file.display())));
    options.extend([job.architecture_flag(), TRACE_INCLUDES.into()]);
    // nvcc has both unasked, and NVRTC 11 begins at C++03.
    options.extend((!flags.has(&["device-int128"])).then(|| "--device-int128".into()));
    options.extend((!flags.has(&["std"])).then(|| "-std=c++17".into()));
    let (file_name, source) = (job.path.display().to_string(), job.text.into());
    let mut request =
        CompileJob { file_name, source, entry: job.instance.into(), options, output: job.output, ..Default::default() };

    let mut read = BTreeSet::new();
    let mut attempt = |request: &CompileJob| {
        let (outcome, trace) =
            devices.compile_file(request.clone(), &Deadline::after(limit.max(LEAST_COMPILE_LIMIT)))?;
        read.extend(trace.lines().map(PathBuf::from).filter(|path| path.is_file()));
        match outcome {
            Ok(compiled) => Ok((Ok(compiled), read.clone())),
            Err(DeviceError::Compile(log)) => Ok((Err(log), read.clone())),
            Err(DeviceError::Timeout) => Err(DeviceError::CompilerTimeout(limit.max(LEAST_COMPILE_LIMIT))),
            Err(other) => Err(other),
        }
    };
    let (mut outcome, mut files) = attempt(&request)?;
    if outcome.is_err() && files.iter().any(|path| has_byte_order_mark(path)) {
        replace_marked_headers(&mut request, job, &files);
        (outcome, files) = attempt(&request)?;
    }
    // nvcc declares `INFINITY` and `uint32_t` unasked. Here that is a last resort, as a file may have its own.
    if outcome.as_ref().is_err_and(|log| log.contains("is undefined")) {
        request.options.push(format!("--pre-include={}", standard::IMPLICIT));
        let (second, all) = attempt(&request)?;
        let is_our_fault = |log: &String| standard::folder().is_none_or(|it| log.contains(&*it.to_string_lossy()));
        (outcome, files) = (if second.as_ref().is_err_and(is_our_fault) { outcome } else { second }, all);
    }
    let files_read = if outcome.is_ok() { FilesRead::Whole } else { FilesRead::Partial }(Vec::from_iter(files));
    Ok(Attempt { files_read, outcome })
}

fn has_byte_order_mark(path: &Path) -> bool {
    let mut start = [0; 3];
    let outcome = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
    outcome.is_ok() && encoding_rs::Encoding::for_bom(&start).is_some()
}

/// NVRTC cannot read a header that begins with a byte-order mark, so it is given the decoded text. It knows such a text
/// by the name in the `#include` alone, so a name that can mean two files is left as it is.
fn replace_marked_headers(request: &mut CompileJob, job: &Job, read: &BTreeSet<PathBuf>) {
    let (folders, mut meanings) = (job.folders(), BTreeMap::<String, BTreeSet<PathBuf>>::new());
    for source in read.iter().chain([&job.path]).filter_map(|path| Source::read(path).ok()) {
        for (name, path) in inputs::candidates(&source, &folders) {
            meanings.entry(name.into()).or_default().extend(path.canonicalize());
        }
    }
    for (name, paths) in meanings.into_iter().filter(|(_, paths)| paths.len() == 1) {
        for header in paths.iter().filter(|path| has_byte_order_mark(path)).filter_map(|path| Source::read(path).ok()) {
            let spelt = crate::codegen::cuda::quoted(&header.path.to_string_lossy());
            // One file under two names is two texts, which `#pragma once` would not keep apart.
            let guard = format!("VYRE_ONCE_{}", blake3::hash(spelt.as_bytes()).to_hex());
            let once = if header.text.contains("#pragma once") { format!("#define {guard}\n") } else { String::new() };
            let text = format!("#ifndef {guard}\n{once}#line 1 {spelt}\n{}\n#endif\n", header.text);
            request.headers.push((name.clone(), text));
            request.options.push(format!("--include-path={}", header.path.with_file_name("").display()));
        }
    }
}
