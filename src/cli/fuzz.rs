//! `fuzz`: each random program is a test.

use super::{
    error::{CliResult, usage},
    options::{Execution, PathOptions, ReportFiles, seconds},
    reports,
};
use crate::{
    base::{RunContext, Source},
    check::Path,
    probe::{
        ProbeError,
        fuzz::{Avoided, Fuzz, Repertoire},
    },
    report::words::quote,
    runner::{self, Event, Stop, Summary},
    script::{Settings, Verdict},
};
use itertools::Itertools;
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

#[derive(clap::Args)]
pub(super) struct Options {
    /// How many programs
    #[arg(long, value_name = "N", default_value_t = 1000)]
    count: u64,
    /// The number of the first program
    #[arg(long, value_name = "N", default_value_t = 0)]
    first: u64,
    #[command(flatten)]
    paths: PathOptions,
    /// Operations and types to leave out, such as round, f16 or div:i32
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    avoid: Vec<Avoided>,
    /// Where each program that fails is written, shrunk
    #[arg(long, value_name = "FOLDER", default_value = "fuzz-failures")]
    out: PathBuf,
    /// How many of them are shrunk
    #[arg(long, value_name = "N", default_value_t = 8)]
    shrink: usize,
    /// The time allowed for shrinking each
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    budget: Duration,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    files: ReportFiles,
}

pub(super) fn fuzz(options: &Options) -> CliResult {
    let &Options { count, first, budget, ref execution, .. } = options;
    let (started, mut reporter) = (Instant::now(), reports::reporter(execution.json.as_ref(), &options.files)?);
    let (settings, jobs, seed) = (execution.settings(), execution.jobs(), execution.seed);
    let devices = settings.devices.clone();
    options.paths.require_backend(&settings)?;
    options.paths.require(&devices)?;
    let context = &mut settings.check_context();
    let theirs = options
        .paths
        .paths
        .is_none()
        .then(|| context.backend_paths())
        .transpose()
        .map_err(ProbeError::from)?
        .unwrap_or_default();
    let paths = options
        .paths
        .paths
        .clone()
        .unwrap_or_else(|| PathOptions::on_gpu(&devices).chain([Path::Emulator]).chain(theirs).collect());
    let backend = context.backend().map_err(ProbeError::from)?.filter(|_| paths.iter().any(|path| path.is_backend()));
    let flags = [
        execution
            .backend
            .as_ref()
            .filter(|_| backend.is_some())
            .map(|it| format!(" --backend {}", quote(&it.to_string_lossy()))),
        (!options.avoid.is_empty()).then(|| format!(" --avoid {}", options.avoid.iter().join(","))),
    ];
    let (repertoire, flags) =
        (Repertoire { backend, avoided: options.avoid.clone() }, flags.into_iter().flatten().collect());
    if paths.iter().all(|&path| path == Path::Reference) {
        return usage("the reference alone has nothing to be compared with", "add a path, such as `emulator`");
    }
    runner::heed_interrupts()?;

    reporter.report(&Event::Began { suites: 1, shard: None })?;
    reporter.report(&Event::Loaded { source: Source::new("fuzz", ""), tests: count as usize })?;
    let settings = Settings { paths: Some(paths), ..settings };
    let (mut summary, mut compared) = (Summary::default(), 0);
    let outcome = Fuzz {
        settings,
        jobs,
        first,
        count,
        repertoire,
        options: flags,
        most_shrunk: options.shrink,
        folder: &options.out,
        budget,
    }
    .run(|result| {
        compared += u64::from(result.tally.lanes > 0 && !matches!(result.verdict, Verdict::Skipped(_)));
        let event = Event::Test(result);
        summary.add(&event);
        reporter.report(&event)
    });
    if RunContext::is_cancelled() {
        summary.stopped = Some(Stop::Interrupted);
    } else {
        outcome?;
    }
    summary.gpu =
        summary.paths.iter().any(|path| path.is_on_gpu()).then(|| Some(devices.gpu().ok()?.name.clone())).flatten();
    if options.paths.paths.is_none() {
        summary.lacking = Path::Compiled.require(&devices).err().map(|error| error.to_string());
    }
    summary.time = started.elapsed();
    let exit = summary.exit();
    reporter.finish_fuzz(summary, seed, count, compared)?;
    Ok(exit)
}
