//! A compiler's log as findings at the user's lines.

use super::{Compiler, NAME_FILE};
use crate::{
    base::regex,
    device::INSTALL_NVCC,
    finding::{Finding, Kind},
    frontend::{Error, Ownership},
};
use std::path::Path;

const MAX_ERRORS_SHOWN: usize = 10;
const LONGEST_MESSAGE: usize = 400;

/// How the names of headers begin, and the extra of the `cuda-toolkit` wheel that has them.
const TOOLKIT_HEADERS: [(&str, &str); 10] = [
    ("cuda/ cub/ thrust/ nv/", "cccl"),
    ("cublas", "cublas"),
    ("curand", "curand"),
    ("cusparse", "cusparse"),
    ("cusolver", "cusolver"),
    ("cufft", "cufft"),
    ("nvtx3/", "nvtx"),
    ("nvml.h", "nvml"),
    ("cuda_profiler_api.h", "profiler"),
    ("crt/ cuda_fp cuda_bf16 cuda_runtime cuda_pipeline cooperative_groups mma.h", "cudart,crt,cccl"),
];
const OTHER_HEADERS: [(&str, &str); 6] = [
    ("torch/ ATen/ c10/", "run `pip install torch`, or activate the environment that has it"),
    ("pybind11/", "run `pip install pybind11`"),
    ("Python.h", "install Python's headers, as `apt install python3-dev` does"),
    ("cudnn.h", "run `pip install nvidia-cudnn-cu13`"),
    ("nccl.h", "run `pip install nvidia-nccl-cu13`"),
    ("mpi.h", "install MPI's headers, as `apt install libopenmpi-dev` does, and name their folder in `include`"),
];

/// One error of a log.
struct Diagnostic<'a> {
    file: &'a str,
    line: u32,
    text: &'a str,
    /// The lines that follow it, which tell where a template was instantiated.
    notes: Vec<&'a str>,
}

/// NVIDIA's front end writes `file(line): error: text`, and the host's preprocessor `file:line:column: error: text`.
fn parse(line: &str) -> Option<Diagnostic<'_>> {
    let pattern = regex!(r"^(.*?)[(:](\d+)(?:\)|:\d+): [^:]{0,15}?error[^:]{0,11}: (.*)");
    let (_, [file, number, text]) = pattern.captures(line)?.extract();
    Some(Diagnostic { file, line: number.parse().ok()?, text, notes: Vec::new() })
}

fn diagnostics(log: &str) -> Vec<Diagnostic<'_>> {
    let mut all: Vec<Diagnostic> = Vec::new();
    for line in log.lines() {
        match (parse(line), all.last_mut()) {
            (Some(diagnostic), _) => all.push(diagnostic),
            (None, Some(last)) => last.notes.push(line),
            (None, None) => {}
        }
    }
    all
}

impl Diagnostic<'_> {
    fn missing_header(&self) -> Option<&str> {
        let quoted = || self.text.split_once("open source file \"")?.1.split('"').next();
        self.text.strip_suffix(": No such file or directory").or_else(quoted)
    }

    fn is_about_host_code(&self) -> bool {
        let is_hosts = |header: &str| !header.contains(['.', '/']) || Path::new("/usr/include").join(header).exists();
        ["host function", "host variable"].iter().any(|words| self.text.contains(words))
            || self.missing_header().is_some_and(|it| is_hosts(it) || begins_with(it, OTHER_HEADERS[0].0))
    }
}

fn begins_with(header: &str, starts: &str) -> bool {
    starts.split(' ').any(|start| header.starts_with(start))
}

/// Why the kernel's name was refused, if nothing else was.
pub(super) fn name_error(log: &str) -> Option<&str> {
    diagnostics(log).first().filter(|first| first.file.ends_with(NAME_FILE)).map(|first| first.text)
}

/// Whether the cause may be gone at the next attempt, though none of the user's files has changed.
pub(super) fn is_about_the_machine(log: &str) -> bool {
    diagnostics(log).first().is_none_or(|first| first.missing_header().is_some())
}

/// `release` is that of the toolkit whose wheels would fit, such as `13.0`.
pub(super) fn explain(log: &str, compiler: Compiler, release: &str, ownership: &Ownership) -> Error {
    let all = diagnostics(log);
    let finding = |diagnostic: &Diagnostic, fix: &str| {
        let Diagnostic { file, line, text, notes } = diagnostic;
        let text = textwrap::wrap(text, LONGEST_MESSAGE).first().map(ToString::to_string).unwrap_or_default();
        let place = |file: &str, line| Some(ownership.source(Path::new(file))?.at(line, 0));
        let instantiated = notes.iter().find_map(|note| {
            let (line, file) = note.rsplit_once(" at line ")?.1.split_once(" of ")?;
            place(file.trim(), line.parse().ok()?)
        });
        let (at, elsewhere) =
            place(file, *line).map_or((instantiated, format!("\nin {file}:{line}")), |at| (Some(at), String::new()));
        Finding { at, ..Finding::mistake(format!("{compiler}: {text}{elsewhere}"), fix) }
    };
    let missing = |finding: Finding| Error::Missing(finding.into_kind(Kind::Unsupported));

    if let Some(host) = all.iter().find(|it| compiler == Compiler::Nvrtc && it.is_about_host_code()) {
        let fix = format!("host code needs nvcc, as NVRTC takes device code alone: {INSTALL_NVCC}");
        return missing(finding(host, &fix));
    }
    if let Some(mixed) = all.iter().find(|it| it.text.contains("CUDA toolkit headers are incompatible")) {
        let fix = format!(
            "the wheels are of different CUDA releases, as after PyTorch was installed: run `pip install 'cuda-toolkit[nvrtc,nvcc,cudart,cccl]=={release}.*'`"
        );
        return missing(finding(mixed, &fix));
    }
    if let Some((diagnostic, header)) = all.iter().find_map(|it| Some((it, it.missing_header()?))) {
        let extra = TOOLKIT_HEADERS.iter().find(|(starts, _)| begins_with(header, starts));
        let extra = extra.map(|(_, extra)| format!("run `pip install 'cuda-toolkit[{extra}]=={release}.*'`"));
        let other = || OTHER_HEADERS.iter().find(|(starts, _)| begins_with(header, starts)).map(|it| it.1.into());
        let otherwise = "name the header's folder in `include`, or the build's `compile_commands`";
        return match extra.or_else(other) {
            Some(fix) => missing(finding(diagnostic, &fix)),
            None => Error::Rejected(vec![finding(diagnostic, otherwise)]),
        };
    }
    if all.is_empty() {
        let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).take(MAX_ERRORS_SHOWN).collect();
        let whole = Finding::new(Kind::Script, format!("{compiler}: {}", lines.join("\n")));
        return match ["host compiler", "cc1plus", "gcc: No such file"].iter().any(|words| log.contains(words)) {
            true => missing(whole.fix("nvcc needs the host's C++ compiler: install it, as `apt install g++` does")),
            false if log.contains("not supported on .target 'sm_90'") => Error::Rejected(vec![
                whole.fix("give `cuda` the option `arch: \"sm_90a\"`, which Hopper's own instructions need"),
            ]),
            false => Error::Rejected(vec![whole.fix("correct the source, the `flags` or the `arch`")]),
        };
    }
    let fix = "correct the CUDA source, whose host code must compile too; if it is for another CUDA version, name that toolkit in VYRE_SCRIPT_NVRTC";
    Error::Rejected(all.iter().take(MAX_ERRORS_SHOWN).map(|it| finding(it, fix)).collect())
}
