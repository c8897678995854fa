//! `lint`: whether each file would assemble, and what in it looks wrong.

use super::{CliError, arguments::LintOptions, outputs};
use crate::{
    base::Source,
    check::{self, Checker},
    device::Devices,
    ptx::Lint,
    report::{Severity, render},
    runner::Exit,
};
use std::{io::Write, sync::Arc, time::Duration};

const COMPILE_LIMIT: Duration = Duration::from_secs(600);

pub(super) fn lint(options: &LintOptions) -> Result<Exit, CliError> {
    let (mut text, mut json) = outputs(options.json.as_ref())?;
    let (devices, mut exit) = (Arc::new(Devices::new(1)), Exit::Passed);
    for path in &options.files {
        let source =
            Source::read(path).map_err(|source| CliError::File { verb: "read", path: path.clone(), source })?;
        let Lint { errors, warnings } = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "ptx" => check::lint_ptx(&source),
            Some(extension) if extension == "cu" || extension == "cuh" => {
                let (file, mut checker) = (
                    options.compiler.file(source).map_err(CliError::Unusable)?,
                    Checker::new(devices.clone(), None, COMPILE_LIMIT),
                );
                match check::lint_cuda(&file, &Default::default(), &mut checker) {
                    Err(failure) if failure.unavailable => return Err(CliError::Unusable(failure)),
                    lint => lint.unwrap_or_else(|failure| Lint { errors: failure.findings, warnings: Vec::new() }),
                }
            }
            _ => {
                return Err(CliError::Usage(format!(
                    "{} is neither PTX nor CUDA\nFix: name a .ptx or a .cu file",
                    path.display()
                )));
            }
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
