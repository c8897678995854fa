//! Parses the command line, calls the command, and turns its result into an exit code.

use super::{
    config::Config,
    docs, doctor, emit,
    error::{CliError, CliResult},
    exec, fuzz, init, lint, new,
    options::{RunOptions, TestSelection},
    probe, reports, run, sweep,
};
use crate::{
    base::WORKER_COMMAND,
    check::Failure,
    device,
    probe::ProbeError,
    runner::{self, Exit, RunError},
};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

#[derive(Parser)]
#[command(name = "vyre-script", version, about)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Take no defaults from vyre-script.toml
    #[arg(long, global = true)]
    pub no_config: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run the tests once
    Run(RunOptions),
    /// Run the tests, and again those that a change touches
    Watch(RunOptions),
    /// Run a CUDA program with its kernels on the emulator
    Exec(exec::Options),
    /// Print the tests' names
    List(TestSelection),
    /// Print the IR, PTX and CUDA C++ of the kernels that the tests launch
    Emit(emit::Options),
    /// Check .ptx and .cu files without running them
    Lint(lint::Options),
    /// Cut a failing test down to a small one that fails in the same way
    Shrink(probe::ShrinkOptions),
    /// Inject faults into the kernels, and show those that no test notices
    Mutate(probe::MutateOptions),
    /// Compare the paths on random programs
    Fuzz(fuzz::Options),
    /// Measure a function's error on every input, or on a sample
    Sweep(sweep::Options),
    /// Show which operations, edge values and branches the tests reach
    Coverage(probe::CoverageOptions),
    /// Join the results of a run's shards, and fail if any is missing
    Merge(reports::MergeOptions),
    /// Write a starter project
    Init {
        #[arg(value_name = "FOLDER", default_value = ".")]
        folder: PathBuf,
    },
    /// Write a first suite for a kernel of a CUDA or Triton file, or list its kernels
    New(new::Options),
    /// Say what this machine has, and try each path
    Doctor,
    /// Explain a script function, an operation, a corpus or a part of the standard library
    Docs(docs::Options),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    #[command(name = WORKER_COMMAND, hide = true)]
    Worker {
        #[arg(value_parser = [crate::runner::TESTS_ROLE])]
        role: Option<String>,
    },
}

/// Runs the `vyre-script` command with this process's arguments.
pub fn main() -> ExitCode {
    exit_code(parse(std::env::args_os().collect()).and_then(execute))
}

pub(super) fn exit_code(result: CliResult) -> ExitCode {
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
pub(super) fn parse(line: Vec<OsString>) -> CliResult<Command> {
    let matches = Arguments::command().get_matches_from(&line);
    let Arguments { command, no_config } = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    use Command::{Completions, Docs, Doctor, Init, Worker};
    if no_config || matches!(command, Worker { .. } | Doctor | Docs(_) | Init { .. } | Completions { .. }) {
        return Ok(command);
    }
    let with_defaults =
        |config: Config| Arguments::parse_from(config.apply(line, &Arguments::command(), &matches)).command;
    let config = Config::find().inspect_err(|_| Config::remove_reports(&Arguments::command(), &matches))?;
    Ok(config.map_or(command, with_defaults))
}

pub(super) fn execute(command: Command) -> CliResult {
    match command {
        Command::Run(options) => run::run(&options),
        Command::Watch(options) => run::watch(&options),
        Command::Exec(options) => exec::exec(&options),
        Command::List(selection) => run::list(&selection),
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
        Command::Shrink(options) => probe::shrink(&options),
        Command::Mutate(options) => probe::mutate(&options),
        Command::Fuzz(options) => fuzz::fuzz(&options),
        Command::Sweep(options) => sweep::sweep(&options),
        Command::Coverage(options) => probe::coverage(&options),
        Command::Worker { role: None } => Ok(device::serve().map(|()| Exit::Passed)?),
        Command::Worker { role: Some(_) } => Ok(runner::serve().map(|()| Exit::Passed)?),
    }
}
