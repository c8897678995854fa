//! `init`: a starter project, from the files in `starter/`.

use super::error::{CliResult, would_overwrite, write};
use crate::{report::words::quote, runner::Exit};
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
pub(super) fn init(folder: &Path) -> CliResult {
    let files = FILES.map(|(name, text)| (folder.join(name), text));
    let (present, missing): (Vec<_>, Vec<_>) = files.iter().partition(|(path, _)| path.symlink_metadata().is_ok());
    if let Some((path, _)) =
        present.iter().find(|(path, text)| !std::fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes()))
    {
        return would_overwrite(path, "name a new folder, and copy what you want from there");
    }
    for (path, text) in missing {
        write(path, text)?;
        writeln!(io::stdout(), "wrote {}", path.display())?;
    }
    let enter =
        if folder == Path::new(".") { String::new() } else { format!("cd {} && ", quote(&folder.to_string_lossy())) };
    writeln!(io::stdout(), "\nNext: {enter}vyre-script run")?;
    Ok(Exit::Passed)
}
