//! The commands: each turns its arguments into a plan, reporters and an exit code.

mod arguments;
mod config;
mod console;
mod coverage;
mod docs;
mod doctor;
mod emit;
mod execution;
mod fuzz;
mod harness;
mod init;
mod lint;
mod mutate;
mod new;
mod reports;
mod shrink;
mod sweep;

pub use harness::Harness;

use crate::{
    check::{Failure, Golden, Origin, Path},
    device::{self, DeviceError},
    probe::ProbeError,
    report::{DestinationError, MergeError, Recorder, Reporter, Severity, render, words::quote},
    runner::{self, Event, Exit, Mode, Plan, RunError, TestSet},
    script::Settings,
};
use arguments::{Arguments, Choice, Command, ReportFiles, RunOptions};
use clap::{CommandFactory, FromArgMatches, Parser};
use config::Config;
use reports::outputs;
use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

#[derive(Debug, thiserror::Error)]
enum CliError {
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("{}", Failure::from(.0.clone()).findings[0].with_advice())]
    Unavailable(#[from] DeviceError),
    #[error("cannot {verb} {}: {source}\nFix: check the path and its permissions", path.display())]
    File { verb: &'static str, path: PathBuf, source: io::Error },
    #[error(transparent)]
    Destination(#[from] DestinationError),
    #[error(transparent)]
    Merge(#[from] MergeError),
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error("{}", .0.findings.iter().map(|it| render(it, Severity::Error)).fold("the file cannot be used\n".to_owned(), |all, it| all + it.as_str()).trim_end())]
    Unusable(Failure),
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// Runs the `vyre-script` command with this process's arguments.
pub fn main() -> ExitCode {
    conclude(command(std::env::args_os().collect()).and_then(execute))
}

fn conclude(result: Result<Exit, CliError>) -> ExitCode {
    let exit = result.unwrap_or_else(|error| {
        // As in `vyre-script list | head`, where the reader has seen enough.
        if let CliError::Output(cause)
        | CliError::Run(RunError::Report(cause))
        | CliError::Probe(ProbeError::Run(RunError::Report(cause))) = &error
            && cause.kind() == io::ErrorKind::BrokenPipe
        {
            return Exit::NothingToTrust;
        }
        // There is nowhere left to say that standard error failed.
        let _ = writeln!(anstream::stderr(), "error: {error}");
        match error {
            CliError::Unavailable(_)
            | CliError::Unusable(Failure { unavailable: true, .. })
            | CliError::Probe(ProbeError::Refused(Failure { unavailable: true, .. })) => Exit::Unavailable,
            _ => Exit::NothingToTrust,
        }
    });
    ExitCode::from(exit as u8)
}

/// The command line, with the project's defaults.
fn command(line: Vec<OsString>) -> Result<Command, CliError> {
    let matches = Arguments::command().get_matches_from(&line);
    let Arguments { command, no_config } = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if no_config
        || matches!(
            command,
            Command::Worker { .. }
                | Command::Doctor
                | Command::Docs(_)
                | Command::Init { .. }
                | Command::Completions { .. }
        )
    {
        return Ok(command);
    }
    let with_defaults = |config: Config| Arguments::parse_from(config.apply(line, &matches)).command;
    Ok(Config::find()?.map_or(command, with_defaults))
}

fn execute(command: Command) -> Result<Exit, CliError> {
    match command {
        Command::Run(options) => {
            let mut reporter = options.reporter()?;
            run_once(&options.plan()?, &options.choice, &mut reporter)
        }
        Command::Watch(RunOptions { record_golden: Some(_), .. }) => {
            Err(CliError::Usage("`watch` would record every change as right\nFix: record with `run`".into()))
        }
        Command::Watch(options) => {
            let mut reporter = options.reporter()?;
            Ok(runner::watch(&options.plan()?, &options.choice.roots, &mut |event| reporter.report(event))?)
        }
        Command::List(choice) => {
            let mut reporter = reports::reporter(choice.execution.json.as_ref(), &ReportFiles::default(), false)?;
            run_once(&choice.plan(Mode::List, None), &choice, &mut reporter)
        }
        Command::Merge(options) => reports::merge(&options),
        Command::Init { folder } => init::init(&folder),
        Command::New(options) => new::new(&options),
        Command::Docs(options) => docs::docs(&options),
        Command::Doctor => doctor::doctor(),
        Command::Completions { shell } => {
            // It panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "vyre-script", &mut script);
            // For bash it spells a name with a hyphen in two ways, and so completes nothing after a command.
            let script = String::from_utf8_lossy(&script).replace("vyre__subcmd__script", "vyre__script");
            Ok(io::stdout().write_all(script.as_bytes()).map(|()| Exit::Passed)?)
        }
        Command::Emit(options) => emit::emit(&options),
        Command::Lint(options) => lint::lint(&options),
        Command::Shrink(options) => shrink::shrink(&options),
        Command::Mutate(options) => mutate::mutate(&options),
        Command::Fuzz(options) => fuzz::fuzz(&options),
        Command::Sweep(options) => sweep::sweep(&options),
        Command::Coverage(options) => coverage::coverage(&options),
        Command::Worker { role: None } => Ok(device::serve().map(|()| Exit::Passed)?),
        Command::Worker { role: Some(_) } => Ok(runner::serve().map(|()| Exit::Passed)?),
    }
}

fn files(plan: &Plan, choice: &Choice) -> Result<Vec<PathBuf>, CliError> {
    let is_chosen = |file: &PathBuf| plan.only.as_ref().is_none_or(|only| only.touches(file));
    Ok(runner::discover(&choice.roots)?.into_iter().filter(is_chosen).collect())
}

fn run_once(plan: &Plan, choice: &Choice, reporter: &mut Reporter) -> Result<Exit, CliError> {
    let mut failed = plan.first.clone();
    let (summary, _) = runner::run(plan, &files(plan, choice)?, &mut |event| {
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
        let writable = self.roots.iter().cloned().chain(self.out_dir.clone()).collect();
        let settings = Settings { paths, writable, ..self.execution.settings() };
        let first = TestSet::last_failed();
        Plan {
            filter: self.filter.clone(),
            tags: self.tag.clone(),
            skipped_tags: self.skip_tag.clone(),
            only: self.failed.then(|| first.clone()),
            first,
            shard: self.shard,
            ..Plan::new(settings, mode, self.execution.jobs())
        }
    }
}

impl RunOptions {
    fn plan(&self) -> Result<Plan, CliError> {
        let mut plan = Plan {
            fail_fast: self.fail_fast,
            wants_listings: self.files.html.is_some(),
            ..self.choice.plan(Mode::Run, self.paths.paths.clone())
        };
        runner::heed_interrupts()?;
        if self.paths.paths.as_ref().is_none_or(|paths| paths.iter().any(|path| path.is_on_gpu())) {
            plan.process.borrow_mut().warm_up(&plan.settings)?;
        }
        if !self.choice.execution.gpus.is_empty() {
            plan.require(Path::Direct)?;
        }
        self.paths.require_by(|path| plan.require(path))?;
        plan.settings.golden = self.golden(&plan)?.map(Arc::new);
        Ok(plan)
    }

    fn golden(&self, plan: &Plan) -> Result<Option<Golden>, CliError> {
        let golden = match (&self.golden, &self.record_golden) {
            (_, Some(file)) => {
                // Only a user who has chosen the CPU's paths gets a recording without the GPU's.
                let wants_gpu = self.paths.paths.as_ref().is_none_or(|paths| paths.iter().any(|path| path.is_on_gpu()));
                let gpu = wants_gpu
                    .then(|| plan.require(Path::Direct))
                    .transpose()?
                    .flatten()
                    .map(|gpu| format!("{} with CUDA {}", gpu.name, gpu.driver));
                Golden::to_record(file, Origin { gpu, seed: self.choice.execution.seed }, self.golden_lanes)
            }
            (Some(file), _) => Golden::to_compare(file, self.choice.execution.seed),
            _ => return Ok(None),
        };
        Ok(Some(golden.map_err(RunError::from)?))
    }

    fn reporter(&self) -> Result<Reporter, CliError> {
        let mut options = format!(" --seed {}", self.choice.execution.seed);
        options.extend(
            self.paths
                .paths
                .iter()
                .map(|paths| format!(" --paths {}", paths.iter().map(Path::to_string).collect::<Vec<_>>().join(","))),
        );
        options.extend(self.golden.iter().map(|file| format!(" --golden {}", quote(&file.to_string_lossy()))));
        let written = [&self.choice.execution.json, &self.files.junit, &self.files.html, &self.record_golden];
        reports::require_distinct(written.into_iter().flatten())?;
        let mut reporter = reports::reporter(self.choice.execution.json.as_ref(), &self.files, self.verbose)?;
        reporter.recorder = Recorder::new(options, self.run_id.clone());
        reporter.recorder.limits = self.choice.execution.limit_flags();
        Ok(reporter)
    }
}
