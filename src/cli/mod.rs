//! The commands: each turns its arguments into a plan, reporters and an exit code.

mod arguments;
mod config;
mod doctor;
mod emit;
mod init;
mod lint;
mod reports;

use crate::{
    check::{Failure, Path},
    device::{self, DeviceError, Devices},
    report::{DestinationError, MergeError, Recorder, Reporter},
    runner::{self, Event, Exit, Mode, Plan, RunError, TestSet},
    script::Settings,
};
use arguments::{Arguments, Choice, Command, ReportFiles, RunOptions};
use clap::{CommandFactory, FromArgMatches, Parser};
use config::Config;
use reports::outputs;
use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

#[derive(Debug, thiserror::Error)]
enum CliError {
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("{0}\nFix: {fix}", fix = Failure::from(.0.clone()).findings[0].fix.as_deref().unwrap_or_default())]
    Unavailable(#[from] DeviceError),
    #[error("cannot {verb} {}: {source}\nFix: check the path and its permissions", path.display())]
    File { verb: &'static str, path: PathBuf, source: io::Error },
    #[error(transparent)]
    Destination(#[from] DestinationError),
    #[error(transparent)]
    Merge(#[from] MergeError),
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// Runs the `vyre-script` command with this process's arguments.
pub fn main() -> ExitCode {
    let exit = command().and_then(execute).unwrap_or_else(|error| {
        // As in `vyre-script list | head`, where the reader has seen enough.
        if let CliError::Output(cause) | CliError::Run(RunError::Report(cause)) = &error
            && cause.kind() == io::ErrorKind::BrokenPipe
        {
            return Exit::NothingToTrust;
        }
        // There is nowhere left to say that standard error failed.
        let _ = writeln!(io::stderr(), "error: {error}");
        if matches!(error, CliError::Unavailable(_)) { Exit::Unavailable } else { Exit::NothingToTrust }
    });
    ExitCode::from(exit as u8)
}

/// The command line, with the project's defaults.
fn command() -> Result<Command, CliError> {
    let matches = Arguments::command().get_matches();
    let Arguments { command, no_config } = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if no_config
        || matches!(command, Command::Worker | Command::Doctor | Command::Init { .. } | Command::Completions { .. })
    {
        return Ok(command);
    }
    let with_defaults =
        |config: Config| Arguments::parse_from(config.apply(std::env::args_os().collect(), &matches)).command;
    Ok(Config::find()?.map_or(command, with_defaults))
}

fn execute(command: Command) -> Result<Exit, CliError> {
    match command {
        Command::Run(options) => {
            let mut reporter = options.reporter()?;
            run_once(&options.plan()?, &options.choice, &mut reporter)
        }
        Command::Watch(options) => {
            let mut reporter = options.reporter()?;
            Ok(runner::watch(&options.plan()?, &options.choice.roots, &mut |event| reporter.report(event))?)
        }
        Command::List(choice) => {
            let mut reporter = reports::reporter(choice.json.as_ref(), &ReportFiles::default(), false)?;
            run_once(&choice.plan(Mode::List, None), &choice, &mut reporter)
        }
        Command::Merge(options) => reports::merge(&options),
        Command::Init { folder } => init::init(&folder),
        Command::Doctor => doctor::doctor(),
        Command::Completions { shell } => {
            // It panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "vyre-script", &mut script);
            Ok(io::stdout().write_all(&script).map(|()| Exit::Passed)?)
        }
        Command::Emit(options) => emit::emit(&options),
        Command::Lint(options) => lint::lint(&options),
        Command::Worker => Ok(device::serve().map(|()| Exit::Passed)?),
    }
}

fn run_once(plan: &Plan, choice: &Choice, reporter: &mut Reporter) -> Result<Exit, CliError> {
    let mut files = Vec::from_iter(runner::discover(&choice.roots)?);
    files.retain(|file| plan.only.as_ref().is_none_or(|only| only.touches(file)));
    let mut failed = plan.first.clone();
    let (summary, _) = runner::run(plan, &files, &mut |event| {
        failed.follow(event);
        reporter.report(event)
    })?;
    failed.remember_as_failed();
    let exit = summary.exit();
    reporter.report(&Event::Summary(summary))?;
    Ok(exit)
}

impl Choice {
    fn plan(&self, mode: Mode, paths: Option<Vec<Path>>) -> Plan {
        let jobs = self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
        self.limit.iter().for_each(|&(limit, amount)| limit.set(amount));
        let devices = Arc::new(Devices::new(jobs).with_gpus(self.gpus.clone()));
        let writable = self.roots.iter().cloned().chain(self.out_dir.clone()).collect();
        let settings = Settings { devices, paths, seed: self.seed, timeout: self.timeout, writable };
        let first = TestSet::last_failed();
        Plan {
            filter: self.filter.clone(),
            tags: self.tag.clone(),
            skipped_tags: self.skip_tag.clone(),
            only: self.failed.then(|| first.clone()),
            first,
            shard: self.shard,
            ..Plan::new(settings, mode, jobs)
        }
    }
}

impl RunOptions {
    fn plan(&self) -> Result<Plan, CliError> {
        let plan = Plan {
            fail_fast: self.fail_fast,
            wants_listings: self.files.html.is_some(),
            ..self.choice.plan(Mode::Run, self.paths.clone())
        };
        runner::heed_interrupts()?;
        if self.paths.as_ref().is_none_or(|paths| paths.iter().any(|path| path.is_on_gpu())) {
            plan.settings.devices.warm_up();
        }
        if self.require_gpu || !self.choice.gpus.is_empty() {
            plan.settings.devices.gpu()?;
        }
        self.paths.iter().flatten().try_for_each(|path| path.require(&plan.settings.devices))?;
        Ok(plan)
    }

    fn reporter(&self) -> Result<Reporter, CliError> {
        let mut options = format!(" --seed {}", self.choice.seed);
        options.extend(
            self.paths
                .iter()
                .map(|paths| format!(" --paths {}", paths.iter().map(Path::to_string).collect::<Vec<_>>().join(","))),
        );
        let mut reporter = reports::reporter(self.choice.json.as_ref(), &self.files, self.verbose)?;
        reporter.recorder = Recorder::new(options, self.run_id.clone());
        Ok(reporter)
    }
}
