//! From the report options to a reporter, and `merge`, which does nothing but report.

use super::{
    CliError,
    arguments::{MergeOptions, ReportFiles},
};
use crate::{
    base::tidy_path,
    report::{Destination, Format, Json, Merged, Reporter},
    runner::Exit,
};
use std::{
    io::{self, Write},
    path::PathBuf,
};

/// Where the text goes, and the JSON. JSON on standard output sends the text to standard error.
pub(super) fn outputs(json: Option<&PathBuf>) -> Result<(Box<dyn Write>, Option<Json>), CliError> {
    Ok(match json {
        None => (Box::new(anstream::stdout()), None),
        Some(path) if path.as_os_str() == "-" => {
            (Box::new(anstream::stderr()), Some(Json::new(Box::new(io::stdout()))))
        }
        Some(path) => {
            (Box::new(anstream::stdout()), Some(Json::new(Box::new(Destination::new(Format::Json, path)?.create()?))))
        }
    })
}

pub(super) fn reporter(json: Option<&PathBuf>, files: &ReportFiles, verbose: bool) -> Result<Reporter, CliError> {
    let [junit, html] = destinations(files)?;
    let (text, json) = outputs(json)?;
    let mut reporter = Reporter::new(text, verbose);
    (reporter.json, reporter.junit, reporter.html) = (json, junit, html);
    Ok(reporter)
}

fn destinations(files: &ReportFiles) -> Result<[Option<Destination>; 2], CliError> {
    let choose = |format, path: &Option<PathBuf>| path.as_ref().map(|path| Destination::new(format, path)).transpose();
    let (junit, html) = (choose(Format::Junit, &files.junit)?, choose(Format::Html, &files.html)?);
    Ok([junit.map(Destination::clear).transpose()?, html.map(Destination::clear).transpose()?])
}

pub(super) fn require_distinct<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<(), CliError> {
    let mut seen = std::collections::HashSet::new();
    match paths.filter(|path| !path.starts_with("/dev")).find(|path| !seen.insert(tidy_path(path))) {
        Some(twice) => {
            Err(CliError::Usage(format!("{} is named twice\nFix: give each option a file of its own", twice.display())))
        }
        None => Ok(()),
    }
}

pub(super) fn merge(MergeOptions { results, json, files, verbose }: &MergeOptions) -> Result<Exit, CliError> {
    // A merge that fails leaves no earlier report behind. It does leave `--json`'s file, which may be a shard's.
    destinations(files)?;
    let merged = Merged::read(results)?;
    require_distinct(results.iter().chain(json).chain(&files.junit).chain(&files.html))?;
    let exit = merged.summary.exit();
    reporter(json.as_ref(), files, *verbose)?.replay(merged)?;
    Ok(exit)
}
