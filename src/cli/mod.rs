//! The commands: each turns its arguments into a plan, reporters and an exit code.

mod arguments;
mod emit;
mod lint;

use crate::{
    check::{Failure, Path},
    device::{self, DeviceError, Devices},
    report::{Json, Terminal},
    runner::{self, Event, Exit, Mode, Plan, Report, RunError, TestSet},
    script::Settings,
};
use arguments::{Arguments, Choice, Command, RunOptions};
use clap::Parser;
use std::{
    fs::File,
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
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// Runs the `vyre-script` command with this process's arguments.
pub fn main() -> ExitCode {
    let exit = execute(Arguments::parse().command).unwrap_or_else(|error| {
        // There is nowhere left to say that standard error failed.
        let _ = writeln!(io::stderr(), "error: {error}");
        if matches!(error, CliError::Unavailable(_)) { Exit::Unavailable } else { Exit::NothingToTrust }
    });
    ExitCode::from(exit as u8)
}

fn execute(command: Command) -> Result<Exit, CliError> {
    match command {
        Command::Run(options) => run_once(&options.plan()?, &options.choice, &mut options.reporter()?),
        Command::Watch(options) => {
            Ok(runner::watch(&options.plan()?, &options.choice.roots, &mut options.reporter()?)?)
        }
        Command::List(choice) => {
            run_once(&choice.plan(Mode::List, None), &choice, &mut reporter(&choice, String::new(), false)?)
        }
        Command::Emit(options) => emit::emit(&options),
        Command::Lint(options) => lint::lint(&options),
        Command::Worker => Ok(device::serve().map(|()| Exit::Passed)?),
    }
}

fn run_once(plan: &Plan, choice: &Choice, report: Report) -> Result<Exit, CliError> {
    let mut files = Vec::from_iter(runner::discover(&choice.roots)?);
    files.retain(|file| plan.only.as_ref().is_none_or(|only| only.touches(file)));
    let mut failed = plan.first.clone();
    let (summary, _) = runner::run(plan, &files, &mut |event| {
        failed.follow(event);
        report(event)
    })?;
    failed.remember_as_failed();
    let exit = summary.exit();
    report(&Event::Summary(summary))?;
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
        let plan = Plan { fail_fast: self.fail_fast, ..self.choice.plan(Mode::Run, self.paths.clone()) };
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

    fn reporter(&self) -> Result<impl FnMut(&Event) -> io::Result<()>, CliError> {
        let paths = self
            .paths
            .as_ref()
            .map(|paths| format!(" --paths {}", paths.iter().map(Path::to_string).collect::<Vec<_>>().join(",")));
        reporter(&self.choice, format!(" --seed {}{}", self.choice.seed, paths.unwrap_or_default()), self.verbose)
    }
}

fn reporter(
    choice: &Choice,
    repeat_flags: String,
    verbose: bool,
) -> Result<impl FnMut(&Event) -> io::Result<()> + use<>, CliError> {
    let (text, mut json) = outputs(choice.json.as_ref())?;
    let mut terminal = Terminal::new(text, repeat_flags, verbose);
    Ok(move |event: &Event| {
        json.as_mut().map_or(Ok(()), |json| json.report(event)).and_then(|()| terminal.report(event))
    })
}

/// Where the text goes, and the JSON. JSON on standard output sends the text to standard error.
fn outputs(json: Option<&PathBuf>) -> Result<(Box<dyn Write>, Option<Json>), CliError> {
    let Some(path) = json else { return Ok((Box::new(anstream::stdout()), None)) };
    if path.as_os_str() == "-" {
        return Ok((Box::new(anstream::stderr()), Some(Json(Box::new(io::stdout())))));
    }
    // `--json scripts/a.rhai` is a forgotten file name, not a wish to lose that suite.
    if path.extension().is_some_and(|extension| ["rhai", "cu", "ptx"].iter().any(|source| extension == *source)) {
        return Err(CliError::Usage(format!(
            "`--json` would overwrite {}\nFix: give it a file of its own, or - for standard output",
            path.display()
        )));
    }
    let create = || std::fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| File::create(path));
    let file = create().map_err(|source| CliError::File { verb: "write", path: path.clone(), source })?;
    Ok((Box::new(anstream::stdout()), Some(Json(Box::new(file)))))
}
