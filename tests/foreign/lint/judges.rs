//! Asks `ptxas` and the lint about one module.

use crate::common;
use std::process::Command;
use tempfile::NamedTempFile;

/// Each error's line, or 0 where none is given, and its text.
pub type Refusals = Vec<(usize, String)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug)]
pub struct Remark {
    pub severity: Severity,
    pub line: usize,
    /// The message and its fix.
    pub text: String,
}

fn saved(text: &str) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(".ptx").unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

pub fn ptxas(text: &str) -> Refusals {
    // CUDA 13 assembles for sm_75 and later, and holds an older file to the `.target` that it names.
    let architectures = ["sm_90a", "sm_90", "sm_89", "sm_86", "sm_80"];
    let architecture = architectures.into_iter().find(|name| text.contains(name)).unwrap_or("sm_75");
    let (input, cubin) = (saved(text), NamedTempFile::new().unwrap());
    let mut command = Command::new(common::ptxas());
    let output = command.args(["-arch", architecture]).arg(input.path()).arg("-o").arg(cubin.path()).output().unwrap();
    if output.status.success() {
        return Vec::new();
    }
    let log = String::from_utf8_lossy(&output.stderr);
    let located = log.lines().filter_map(|entry| {
        let (line, why) = entry.split_once(", line ")?.1.split_once("; ")?;
        (why.starts_with("error") || why.starts_with("fatal")).then(|| (line.parse().unwrap(), why.to_owned()))
    });
    let refusals: Refusals = located.collect();
    if refusals.is_empty() { vec![(0, format!("{}: {log}", output.status))] } else { refusals }
}

pub fn lint(text: &str) -> Refusals {
    let errors = remarks(text).into_iter().filter(|remark| remark.severity == Severity::Error);
    errors.map(|remark| (remark.line, remark.text)).collect()
}

pub fn remarks(text: &str) -> Vec<Remark> {
    let file = saved(text);
    let report = common::Report::of(common::vyre_script().arg("lint").arg(file.path()));
    let verdict = report.all("lint")[0];
    assert_eq!(report.code, i32::from(verdict["valid"] == false), "{}", report.text);
    let listed = |key: &str, severity| {
        verdict[key].as_array().unwrap().iter().map(move |finding| Remark {
            severity,
            line: finding["line"].as_u64().unwrap() as usize,
            text: finding["message"].as_str().unwrap().into(),
        })
    };
    listed("findings", Severity::Error).chain(listed("warnings", Severity::Warning)).collect()
}
