//! `lint`: whether each file would assemble, and what in it looks wrong.

use super::{
    error::{CliError, CliResult, read, usage},
    options::CompilerOptions,
    reports::outputs,
};
use crate::{
    check::{self, CheckContext},
    device::Devices,
    ptx::Lint,
    report::{Severity, render},
    runner::Exit,
};
use std::{io::Write, path::PathBuf, sync::Arc, time::Duration};

const COMPILE_LIMIT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub(super) struct Options {
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    compiler: CompilerOptions,
    /// Write an event for each file here; - is standard output
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub(super) fn lint(options: &Options) -> CliResult {
    let (mut text, mut json) = outputs(options.json.as_ref())?;
    let (devices, mut exit) = (Arc::new(Devices::new(1)), Exit::Passed);
    for path in &options.files {
        let source = read(path)?;
        let Lint { errors, warnings } = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "ptx" => check::lint_ptx(&source),
            Some(extension) if extension == "cu" || extension == "cuh" => {
                let file = options.compiler.file(source).map_err(CliError::Unusable)?;
                let mut context = CheckContext::new(devices.clone(), None, COMPILE_LIMIT);
                match check::lint_cuda(&file, &Default::default(), &mut context) {
                    Err(failure) if failure.unavailable => return Err(CliError::Unusable(failure)),
                    lint => lint.unwrap_or_else(|failure| Lint { errors: failure.findings, warnings: Vec::new() }),
                }
            }
            _ => return usage(format!("{} is neither PTX nor CUDA", path.display()), "name a .ptx or a .cu file"),
        };
        for (findings, severity) in [(&errors, Severity::Error), (&warnings, Severity::Warning)] {
            findings.iter().try_for_each(|finding| write!(text, "{}", render(finding, severity)))?;
        }
        writeln!(text, "{}: {}", path.display(), if errors.is_empty() { "valid" } else { "invalid" })?;
        json.as_mut().map_or(Ok(()), |json| json.lint(path, &errors, &warnings))?;
        if !errors.is_empty() {
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}
