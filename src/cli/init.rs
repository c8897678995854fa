//! `init`: a starter project, from the files in `starter/`.

use super::CliError;
use crate::{base::write_whole, report::words::quote, runner::Exit};
use std::{
    io::{self, Write},
    path::Path,
};

/// Where each goes, and what it holds.
const FILES: [(&str, &str); 5] = [
    ("scripts/first.rhai", include_str!("../../starter/scripts/first.rhai")),
    ("scripts/cuda.rhai", include_str!("../../starter/scripts/cuda.rhai")),
    ("kernels/scale.cu", include_str!("../../starter/kernels/scale.cu")),
    (super::config::FILE_NAME, include_str!("../../starter/vyre-script.toml")),
    (".github/workflows/kernels.yml", include_str!("../../recipes/github-actions.yml")),
];

/// Writes all of the files that are missing, or none if one of the user's is in the way.
pub(super) fn init(folder: &Path) -> Result<Exit, CliError> {
    let files = FILES.map(|(name, text)| (folder.join(name), text));
    let (present, missing): (Vec<_>, Vec<_>) = files.iter().partition(|(path, _)| path.symlink_metadata().is_ok());
    if let Some((path, _)) =
        present.iter().find(|(path, text)| !std::fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes()))
    {
        return Err(CliError::Usage(format!(
            "{} exists, so nothing was written\nFix: name a new folder, and copy what you want from there",
            path.display()
        )));
    }
    for (path, text) in missing {
        write_whole(path, text.as_bytes()).map_err(|source| CliError::File {
            verb: "write",
            path: path.clone(),
            source,
        })?;
        writeln!(io::stdout(), "wrote {}", path.display())?;
    }
    let enter =
        if folder == Path::new(".") { String::new() } else { format!("cd {} && ", quote(&folder.to_string_lossy())) };
    writeln!(io::stdout(), "\nNext: {enter}vyre-script run")?;
    Ok(Exit::Passed)
}
