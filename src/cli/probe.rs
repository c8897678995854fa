//! The commands that probe a project's tests: `mutate`, `coverage` and `shrink`.

use super::{
    error::{CliResult, usage},
    options::{PathOptions, TestSelection, seconds},
    reports::{probe_reporter, require_distinct},
};
use crate::{
    check::Path,
    probe::{
        TestList, coverage,
        mutate::{self, Acceptance, Scope},
        shrink::{self, MARKS, Request},
    },
    report::probe::{CoverageReport, MutationReport, ProbeReporter},
    runner::{self, Exit, Mode},
};
use std::{path::PathBuf, time::Duration};

pub(super) fn list_tests(
    selection: &TestSelection,
    paths: Option<Vec<Path>>,
    reporter: &mut ProbeReporter,
) -> CliResult<TestList> {
    let files = Vec::from_iter(runner::discover(&selection.roots)?);
    let list = TestList::new(selection.plan(Mode::List, paths), &files, &mut |event| reporter.report(event));
    reporter.print_failures()?;
    let mut list = list?;
    std::mem::take(&mut list.fatal).into_iter().try_for_each(|result| reporter.test(result))?;
    Ok(list)
}

#[derive(clap::Args)]
pub(super) struct MutateOptions {
    #[command(flatten)]
    selection: TestSelection,
    /// Where a check states no answer, do not let the unmutated reference give one
    #[arg(long)]
    stated_only: bool,
    /// Plant faults in the standard library's kernels too
    #[arg(long)]
    std: bool,
    /// The project's accepted mutants, as its settings hand them over
    #[arg(long, hide = true, value_parser = |json: &str| Acceptance::from_json(json).map_err(|it| it.to_string()))]
    accept: Vec<Acceptance>,
    /// Show the equivalent and the accepted mutants too, each with its reason
    #[arg(long, short)]
    verbose: bool,
}

pub(super) fn mutate(MutateOptions { selection, stated_only, std, accept, verbose }: &MutateOptions) -> CliResult {
    let mut reporter = probe_reporter(&selection.execution)?;
    let list = list_tests(selection, Some(vec![Path::Emulator]), &mut reporter)?;
    let mut report = MutationReport::new(reporter, &list, *verbose);
    mutate::mutate(&list, Scope::new(accept.clone(), *std), *stated_only, |event| report.add(event))?;
    Ok(report.finish()?)
}

#[derive(clap::Args)]
pub(super) struct CoverageOptions {
    #[command(flatten)]
    selection: TestSelection,
    /// Give matrices for the operations that no kernel uses too
    #[arg(long)]
    all: bool,
}

pub(super) fn coverage(CoverageOptions { selection, all }: &CoverageOptions) -> CliResult {
    let mut reporter = probe_reporter(&selection.execution)?;
    let list = list_tests(selection, Some(vec![Path::Emulator]), &mut reporter)?;
    let mut report = CoverageReport::new(reporter, &list, *all);
    let coverage = coverage::measure(&list, |event| report.add(event))?;
    Ok(report.finish(&coverage)?)
}

#[derive(clap::Args)]
pub(super) struct ShrinkOptions {
    #[command(flatten)]
    selection: TestSelection,
    #[command(flatten)]
    paths: PathOptions,
    /// Where to write the small test
    #[arg(long, value_name = "NEW.rhai")]
    out: PathBuf,
    /// Also write it as a program that nvcc builds
    #[arg(long, value_name = "NEW.cu")]
    cuda: Option<PathBuf>,
    /// Stop searching after this long, and write the best so far
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    budget: Duration,
}

pub(super) fn shrink(ShrinkOptions { selection, paths, out, cuda, budget }: &ShrinkOptions) -> CliResult {
    require_distinct(selection.roots.iter().chain([out]).chain(cuda).chain(&selection.execution.json))?;
    for path in [out].into_iter().chain(cuda) {
        let is_ours = |text: Vec<u8>| text.is_empty() || MARKS.iter().any(|mark| text.starts_with(mark.as_bytes()));
        if path.exists() && !(path.is_file() && std::fs::read(path).is_ok_and(is_ours)) {
            let what = format!("{} exists, and `shrink` did not write it", path.display());
            return usage(what, "choose another name, or delete it");
        }
    }
    let mut reporter = probe_reporter(&selection.execution)?;
    let list = list_tests(selection, paths.paths.clone(), &mut reporter)?;
    paths.require_backend(&list.settings)?;
    paths.require(&list.settings.devices)?;
    let bar = reporter.start_bar(None).with_message("trials");
    let request = Request { out, cuda: cuda.as_deref(), budget: *budget, on_trial: &|| bar.inc(1) };
    reporter.shrunk(&shrink::shrink(&list, selection.filter.as_deref(), &request)?, &request)?;
    Ok(Exit::Passed)
}
