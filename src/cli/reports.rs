//! From the report options to a reporter, and `merge`, which does nothing but report.

use super::{
    error::{CliResult, usage},
    options::{Execution, ReportFiles},
};
use crate::{
    base::tidy_path,
    report::{Destination, Format, Json, Merged, Reporter, probe::ProbeReporter},
};
use std::{
    io::{self, Write},
    path::PathBuf,
};

/// Where the text goes, and the JSON. JSON on standard output sends the text to standard error.
pub(super) fn outputs(json: Option<&PathBuf>) -> CliResult<(Box<dyn Write>, Option<Json>)> {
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

pub(super) fn reporter(json: Option<&PathBuf>, files: &ReportFiles) -> CliResult<Reporter> {
    let [junit, html] = destinations(files)?;
    let (text, json) = outputs(json)?;
    let mut reporter = Reporter::new(text);
    (reporter.json, reporter.junit, reporter.html) = (json, junit, html);
    Ok(reporter)
}

pub(super) fn probe_reporter(execution: &Execution) -> CliResult<ProbeReporter> {
    reporter(execution.json.as_ref(), &ReportFiles::default()).map(ProbeReporter::new)
}

/// Also removes the earlier reports.
fn destinations(files: &ReportFiles) -> CliResult<[Option<Destination>; 2]> {
    let choose = |format, path: &Option<PathBuf>| path.as_ref().map(|path| Destination::new(format, path)).transpose();
    let (junit, html) = (choose(Format::Junit, &files.junit)?, choose(Format::Html, &files.html)?);
    Ok([junit.map(Destination::clear).transpose()?, html.map(Destination::clear).transpose()?])
}

pub(super) fn require_distinct<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> CliResult<()> {
    let mut seen = std::collections::HashSet::new();
    match paths.filter(|path| !path.starts_with("/dev")).find(|path| !seen.insert(tidy_path(path))) {
        Some(twice) => usage(format!("{} is named twice", twice.display()), "give each option a file of its own"),
        None => Ok(()),
    }
}

#[derive(clap::Args)]
pub(super) struct MergeOptions {
    /// What each shard wrote with `--json`
    #[arg(value_name = "FILE", required = true)]
    results: Vec<PathBuf>,
    /// Write the joined events here; - is standard output
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    files: ReportFiles,
    /// Show every test, and every failure in full
    #[arg(long, short)]
    verbose: bool,
}

pub(super) fn merge(MergeOptions { results, json, files, verbose }: &MergeOptions) -> CliResult {
    // A merge that fails leaves no earlier report behind. It does leave `--json`'s file, which may be a shard's.
    destinations(files)?;
    let merged = Merged::read(results)?;
    require_distinct(results.iter().chain(json).chain(&files.junit).chain(&files.html))?;
    let exit = merged.summary.exit();
    reporter(json.as_ref(), files)?.with_verbose(*verbose).replay(merged)?;
    Ok(exit)
}
