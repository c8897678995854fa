//! Embedding: suites as the tests of a `cargo test` target.

use super::{
    dispatch::{Arguments, Command, execute, exit_code, parse},
    error::{CliResult, usage},
    options::RunOptions,
    run::files,
};
use crate::{
    base::WORKER_COMMAND,
    report::{Reporter, Severity, render, words},
    runner::{self, Event, Exit, Mode, Plan, Summary, TestResult, TestSet},
    script::{HOST_FUNCTIONS, HostFunction, LATER_NAMES, Value, Verdict, manual},
};
use clap::Parser;
use libtest_mimic::{Completion, Failed, Trial};
use std::{
    collections::HashMap,
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

/// A test's file and name.
type Case = (PathBuf, String);
type TrialResult = Result<Completion, Failed>;

/// Runs suites from a test target that has `harness = false`, as one Rust test for each case.
///
/// ```no_run
/// use vyre_script::{Harness, Value};
///
/// fn main() -> std::process::ExitCode {
///     Harness::new("tests/kernels")
///         .function("total(x)", "The sum of an F32 tensor.", |args| match args {
///             [Value::F32(x)] => Ok(Value::Float(x.iter().copied().map(f64::from).sum())),
///             _ => Err("`total` takes an F32 tensor".into()),
///         })
///         .main()
/// }
/// ```
#[must_use]
pub struct Harness {
    /// What would follow `vyre-script run`.
    words: Vec<OsString>,
    functions: Vec<HostFunction>,
}

impl Harness {
    /// `suites` is a suite or a folder of them. Cargo starts a test in its package's folder.
    pub fn new(suites: impl Into<PathBuf>) -> Self {
        Self { words: vec![suites.into().into()], functions: Vec::new() }
    }

    /// Adds options of `vyre-script run`, such as `["--require-gpu", "--html", "target/kernels.html"]`.
    pub fn options(mut self, options: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.words.extend(options.into_iter().map(Into::into));
        self
    }

    /// Adds a script function. `usage` gives its name and parameters, as in `gray(x)`, and `about` is its help.
    ///
    /// An `Err` or a panic fails the test at the call. `body` runs in this process, on several threads, and
    /// `--timeout` cannot stop it.
    pub fn function(
        mut self,
        usage: &str,
        about: &str,
        body: impl Fn(&[Value]) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Self {
        self.functions.push(HostFunction { usage: usage.into(), about: about.into(), body: Box::new(body) });
        self
    }

    /// Does what the process's arguments ask. Call it once, before anything else in `main`: scripts, the GPU and NVRTC run
    /// in copies of this program, which are started with a hidden argument that this answers.
    ///
    /// The arguments are those of any test binary. If the first is `vyre-script`, the rest are that command's, which
    /// then has the added functions.
    #[must_use]
    pub fn main(self) -> ExitCode {
        let line: Vec<OsString> = std::env::args_os().collect();
        exit_code(match line.get(1) {
            Some(first) if first == WORKER_COMMAND => parse(line).and_then(execute),
            Some(first) if first == "vyre-script" => {
                register(self.functions).and_then(|()| parse(line[1..].into())).and_then(execute)
            }
            _ => register(self.functions).and_then(|()| test(&run_options(self.words)?)),
        })
    }
}

fn register(functions: Vec<HostFunction>) -> CliResult<()> {
    let (manual, mut names) = (manual(), Vec::new());
    for HostFunction { usage: call, .. } in &functions {
        let name = call.strip_suffix(')').and_then(|call| call.split_once('(')).map_or("", |(name, _)| name);
        let is_word =
            name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_taken = names.contains(&name)
            || !LATER_NAMES.contains(&name)
                && manual.iter().flat_map(|chapter| &chapter.entries).any(|entry| entry.is_named(name));
        if !is_word || is_taken {
            let fix = "write it as `name(a, b)`, with a name that no other function has";
            return usage(format!("`{call}` cannot be added"), fix);
        }
        names.push(name);
    }
    HOST_FUNCTIONS.set(functions).or_else(|_| usage("a second harness was started", "call `Harness::main` once"))
}

fn run_options(words: Vec<OsString>) -> CliResult<RunOptions> {
    match Arguments::try_parse_from(["vyre-script", "run"].map(OsString::from).into_iter().chain(words)) {
        Ok(Arguments { command: Command::Run(options), .. }) => Ok(options),
        other => {
            let why = other.err().map(|error| error.to_string()).unwrap_or_default();
            let why = why.lines().next().unwrap_or_default().trim_start_matches("error: ");
            usage(why, "give `Harness::options` what `vyre-script run` takes")
        }
    }
}

/// The chosen tests run first and together, so that their kernels are compiled in batches. The trials only report.
fn test(options: &RunOptions) -> CliResult {
    let arguments = libtest_mimic::Arguments::from_args();
    let Some(cases) = list(options)? else { return Ok(Exit::NothingToTrust) };
    let trial = |(file, name): &Case, trial_result: Option<TrialResult>| {
        let trial_result = trial_result.unwrap_or_else(|| Err("it did not run".into()));
        Trial::ignorable_test(format!("{}::{name}", file.display()), move || trial_result)
    };
    let is_chosen = |case: &&Case| {
        let trial = trial(case, None);
        !arguments.list && !arguments.is_filtered_out(&trial) && !arguments.is_ignored(&trial)
    };
    let chosen: Vec<Case> = cases.iter().filter(is_chosen).cloned().collect();
    let (mut verdicts, mut summary) = (HashMap::new(), None);
    if !chosen.is_empty() {
        let only = (chosen.len() < cases.len()).then(|| TestSet::from_iter(chosen.iter().cloned()));
        summary = Some(run(options, only, &mut verdicts)?);
    }
    let trial_result = |(file, name): &Case| {
        // A `skip` at a file's top level has the file's name.
        [name.clone(), file.display().to_string()]
            .into_iter()
            .find_map(|name| verdicts.get(&(file.clone(), name)))
            .map(trial_result)
    };
    let conclusion = libtest_mimic::run(&arguments, cases.iter().map(|case| trial(case, trial_result(case))).collect());
    let Some(summary) = summary else { return Ok(Exit::Passed) };
    writeln!(io::stderr(), "{}. {}", words::what_was_compared(&summary), words::remarks(&summary).join(" "))?;
    Ok(match summary.exit() {
        Exit::Passed | Exit::NothingToTrust if conclusion.has_failed() => Exit::Failed,
        // Asking for just a test that skips is no fault, and some runners ask for each test alone.
        Exit::NothingToTrust if summary.not_loaded == 0 && chosen.len() < cases.len() => Exit::Passed,
        exit => exit,
    })
}

/// `None`, after saying why, if a file does not load or there is no test. This holds whatever libtest's filter is.
fn list(options: &RunOptions) -> CliResult<Option<Vec<Case>>> {
    let mut reporter = Reporter::new(Box::new(anstream::stderr()));
    let files = Vec::from_iter(runner::discover(&options.selection.roots)?);
    let plan = options.selection.plan(Mode::List, options.paths.paths.clone());
    let (summary, cases) = runner::list(&plan, &files, &mut |event| reporter.report(event))?;
    if summary.exit() != Exit::Passed {
        reporter.report(&Event::Summary(summary))?;
        return Ok(None);
    }
    Ok(Some(cases))
}

fn run(
    options: &RunOptions,
    only: Option<TestSet>,
    verdicts: &mut HashMap<Case, (Verdict, String)>,
) -> CliResult<Summary> {
    let mut reporter = options.reporter()?;
    reporter.out = Box::new(io::sink());
    let plan = options.plan()?;
    // The shard's tests have been chosen already.
    let plan = if only.is_some() { Plan { only, shard: None, ..plan } } else { plan };
    let (summary, _) = runner::run(&plan, &files(&plan, &options.selection)?, &mut |event| {
        if let Event::Test(TestResult { file, name, verdict, tally, .. }) = event {
            verdicts.insert((file.clone(), name.clone()), (verdict.clone(), tally.printed.clone()));
        }
        reporter.report(event)
    })?;
    reporter.report(&Event::Summary(summary.clone()))?;
    Ok(summary)
}

fn trial_result((verdict, printed): &(Verdict, String)) -> TrialResult {
    match verdict {
        Verdict::Passed => Ok(Completion::Completed),
        Verdict::Skipped(why) => Ok(Completion::ignored_with(why)),
        Verdict::Failed(failure) => {
            let findings: String = failure.findings.iter().map(|finding| render(finding, Severity::Error)).collect();
            Err(format!("{printed}{}", anstream::adapter::strip_str(&findings)).into())
        }
    }
}
