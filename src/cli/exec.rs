//! `exec`: runs a command with the stand-ins for CUDA, and reports each of its launches as a test.

use super::{
    error::{CliError, CliResult, usage},
    options::{self, ReportFiles},
    reports,
};
use crate::{
    base::{Cores, Limit, Limits, RunContext, Subprocess},
    check::{CheckContext, Path, SanitizerSettings},
    device::Devices,
    finding::{Cause, Kind, Waiver},
    probe::record::Recording,
    report::{Recorder, Reporter, words},
    runner::{self, CommandEnd, Event, Stop, Summary, TestResult},
    sanitize::Schedule,
    script::Verdict,
    standin::{Report, Server, Session, Settings, TimeLimit},
};
use bytesize::ByteSize;
use itertools::Itertools;
use std::{
    ffi::OsString,
    io,
    net::Shutdown,
    os::unix::{net::UnixStream, process::ExitStatusExt},
    path::PathBuf,
    process::{Child, Command, ExitStatus},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

/// A process that launches faster than the reports are written waits, once this many are in hand.
const REPORTS_WAITING: usize = 64;
/// A launch that takes longer is said to be still running.
const PATIENCE: Duration = Duration::from_secs(5);
const STACK_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub(super) struct Options {
    /// Fail each launch that has a warning
    #[arg(long)]
    strict: bool,
    /// Write a suite that repeats the launches into this folder, which must be new or empty
    #[arg(long, value_name = "FOLDER")]
    record: Option<PathBuf>,
    /// The most that the recording may hold
    #[arg(long, value_name = "BYTES", default_value = "64MiB", requires = "record")]
    record_size: ByteSize,
    /// The time allowed for each launch
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = options::seconds)]
    timeout: Duration,
    /// Decides the orders of `--schedules`
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many orders of workgroups and warps a kernel is run in if it acts on an atomic's result
    #[arg(long, value_name = "N", default_value_t = SanitizerSettings::DEFAULT_SCHEDULES, value_parser = clap::value_parser!(u32).range(1..=1000))]
    schedules: u32,
    /// Threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Changes a limit, such as memory=16GiB: memory or threads
    #[arg(long, value_name = "NAME=N", value_parser = options::limit)]
    limit: Vec<(Limit, u64)>,
    #[arg(long, hide = true, value_parser = |json: &str| serde_json::from_str::<Waiver>(json))]
    allow: Vec<Waiver>,
    /// Show every launch, and every failure in full
    #[arg(long, short)]
    verbose: bool,
    /// Write events here, one JSON object a line; - is standard output, and sends the command's to standard error
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    files: ReportFiles,
    /// The program, and its arguments
    #[arg(value_name = "COMMAND", required = true, last = true)]
    command: Vec<OsString>,
}

pub(super) fn exec(options: &Options) -> CliResult {
    let (started, jobs) = (Instant::now(), options::jobs(options.jobs));
    RunContext::new(Limits::new(jobs, &options.limit)).make_current();
    let mut results = Results::new(options, jobs)?;
    let server = Server::start().map_err(|error| CliError::Usage(error.to_string(), error.fix().into()))?;
    runner::heed_interrupts()?;
    results.reporter.report(&Event::Began { suites: 0, shard: None })?;
    let child = options.start(&server, &results.context.devices)?;
    let settings = Settings {
        time: TimeLimit::EachLaunch(options.timeout),
        schedule: Schedule { number: 0, seed: options.seed },
        schedules: options.schedules,
        records: options.record.is_some(),
    };
    let status = supervise(child, &server, settings, |report| results.follow(report))?;
    results.finish(status, started.elapsed())
}

impl Options {
    fn start(&self, server: &Server, devices: &Devices) -> CliResult<Child> {
        let mut command = Command::new(&self.command[0]);
        server.attach(command.args(&self.command[1..]));
        server.attach_to_builds(&mut command, devices.nvcc().ok());
        if self.json.as_ref().is_some_and(|path| path.as_os_str() == "-") {
            command.stdout(io::stderr());
        }
        command.spawn().or_else(|error| {
            let message = format!("cannot start {}: {error}", self.command[0].display());
            usage(message, "check its name and its permissions; a program in this folder is written ./NAME")
        })
    }
}

/// Serves each process of the command on a thread of its own, until the command has ended and they all have.
/// `receive` gets `None` now and then while nothing is reported.
fn supervise(
    mut child: Child,
    server: &Server,
    settings: Settings,
    mut receive: impl FnMut(Option<Report>) -> CliResult<()>,
) -> CliResult<ExitStatus> {
    let (sender, reports) = mpsc::sync_channel(REPORTS_WAITING);
    let (id, connections) =
        (rustix::process::Pid::from_child(&child), parking_lot::Mutex::new(Vec::<std::sync::Weak<UnixStream>>::new()));
    thread::scope(|scope| {
        let connections = &connections;
        let accept = move || -> io::Result<()> {
            while let Some(socket) = server.accept() {
                let (sender, kept) = (sender.clone(), Arc::new(socket.try_clone()?));
                connections.lock().push(Arc::downgrade(&kept));
                let serve = move || {
                    let _held = (Cores::one(), kept);
                    // The reports go unread only when the run is ending.
                    Session::new(socket, settings, &mut |report| _ = sender.send(report))
                        .iter_mut()
                        .for_each(Session::serve);
                };
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, RunContext::inherited(serve))?;
            }
            Ok(())
        };
        let accepting = thread::Builder::new().spawn_scoped(scope, RunContext::inherited(accept))?;
        let waiting = thread::Builder::new().spawn_scoped(scope, move || (child.wait(), server.stop_accepting()).0)?;
        let outcome = loop {
            match reports.recv_timeout(Subprocess::POLL) {
                _ if RunContext::is_cancelled() => break Ok(()),
                Err(mpsc::RecvTimeoutError::Disconnected) => break Ok(()),
                report => {
                    if let Err(error) = receive(report.ok()) {
                        break Err(error);
                    }
                }
            }
        };
        drop(reports);
        // These fail only for what has ended already. A process that loses its connection ends at its next call.
        if !waiting.is_finished() && (outcome.is_err() || RunContext::is_cancelled()) {
            let _ = rustix::process::kill_process(id, rustix::process::Signal::KILL);
        }
        connections.lock().iter().filter_map(|it| it.upgrade()).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        let joined = |error| std::panic::resume_unwind(error);
        let status = waiting.join().unwrap_or_else(joined)?;
        accepting.join().unwrap_or_else(|error| std::panic::resume_unwind(error))?;
        outcome.map(|()| status)
    })
}

/// What becomes of the reports.
struct Results<'a> {
    options: &'a Options,
    reporter: Reporter,
    context: CheckContext,
    recording: Option<Recording>,
    summary: Summary,
    launches: usize,
    /// The kernel that was begun last, until it ends or is said to be slow.
    running: Option<(String, Instant)>,
}

impl<'a> Results<'a> {
    fn new(options: &'a Options, jobs: usize) -> CliResult<Self> {
        reports::require_distinct([&options.json, &options.files.junit, &options.files.html].into_iter().flatten())?;
        let recording = options.record.as_ref().map(|folder| {
            Recording::new(folder, options.record_size.0).or_else(|error| {
                usage(format!("cannot record into {}: {error}", folder.display()), "name a new or an empty folder")
            })
        });
        let recording = recording.transpose()?;
        let mut reporter = reports::reporter(options.json.as_ref(), &options.files)?.with_verbose(options.verbose);
        // The standard output is the command's.
        reporter.out = Box::new(anstream::stderr());
        let flags = format!(
            "--seed {} --schedules {}{}",
            options.seed,
            options.schedules,
            if options.strict { " --strict" } else { "" }
        );
        let words = options.command.iter().map(|word| words::quote(&word.to_string_lossy())).join(" ");
        reporter.recorder = Recorder::new(flags.clone(), None);
        reporter.recorder.command = Some(format!("vyre-script exec {flags} -- {words}"));
        let mut context = CheckContext::new(Arc::new(Devices::new(jobs)), Some(vec![Path::Emulator]), options.timeout);
        context.sanitizer = SanitizerSettings {
            schedules: options.schedules,
            seed: options.seed,
            waivers: options.allow[..].into(),
            ..Default::default()
        };
        Ok(Self { options, reporter, context, recording, summary: Summary::default(), launches: 0, running: None })
    }

    fn follow(&mut self, report: Option<Report>) -> CliResult<()> {
        match report {
            Some(report) if report.outcomes.is_empty() => self.running = Some((report.name, Instant::now())),
            Some(report) => {
                self.running = None;
                self.add(report)?;
            }
            None => {
                if let Some((name, _)) = self.running.take_if(|(_, since)| since.elapsed() > PATIENCE) {
                    let limit = self.options.timeout;
                    self.reporter.report(&Event::Hint(format!(
                        "`{name}` is still running, and may take {limit:?}. The emulator is far slower than a GPU, so choose small sizes."
                    )))?;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, Report { name, has_run_kernel, outcomes, time, recorded }: Report) -> CliResult<()> {
        let failure = self.context.accept_each(outcomes).err();
        if let (Some(recording), Some(launch)) = (&mut self.recording, &recorded) {
            // A race with other work, and a launch that was cut short, are not for a test of this launch to repeat.
            let own = failure.iter().flat_map(|it| &it.findings).find(|it| !matches!(*it.cause, Cause::Misuse(_)));
            if own.is_none_or(|finding| finding.kind() != Kind::Timeout) {
                recording
                    .add(launch, own.map(|it| it.kind()), &self.context)
                    .map_err(|source| unwritable(recording, source))?;
            }
        }
        let mut tally = std::mem::take(&mut self.context.tally);
        tally.paths.insert(Path::Emulator);
        let verdict = failure.map_or(Verdict::Passed, Verdict::Failed);
        let verdict = if self.options.strict { verdict.counting(&tally.warnings) } else { verdict };
        let (file, index) = (self.options.command[0].clone().into(), self.summary.passed + self.summary.failed);
        let event = Event::Test(TestResult {
            name,
            file,
            is_scripted: false,
            index,
            at: None,
            verdict,
            tally,
            time,
            listings: Vec::new(),
        });
        self.launches += usize::from(has_run_kernel);
        self.summary.add(&event);
        Ok(self.reporter.report(&event)?)
    }

    fn finish(mut self, status: ExitStatus, time: Duration) -> CliResult {
        if let Some(recording) = self.recording.as_ref().filter(|it| it.written + it.skipped > 0) {
            recording.finish().map_err(|source| unwritable(recording, source))?;
            let counts = [
                (recording.skipped, "more could not be recorded, and are skipped there"),
                (recording.left_out, "more are left out"),
            ];
            let others =
                String::from_iter(counts.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("; {count} {what}")));
            self.summary.remarks.push(format!(
                "Recorded {} in {}{others}.",
                words::count(recording.written, "test"),
                recording.suite().display()
            ));
        }
        let remark = match (status.success(), &self.summary) {
            (false, Summary { passed: 0, failed: 0, .. }) if !RunContext::is_cancelled() => Some(
                "If a build failed, run `vyre-script doctor` to check nvcc. nvcc 13 refuses GPUs before sm_75: change such an `-arch`, `-gencode` or CMAKE_CUDA_ARCHITECTURES to 90.",
            ),
            (true, Summary { failed: 0, warnings: 1.., .. }) => {
                Some("Read the warnings, as they often show a fault. `--strict` makes them fail the run.")
            }
            (true, Summary { failed: 0, passed: 1.., .. }) => {
                Some("No values were compared: only the program's own checks and exit code say whether they are right.")
            }
            _ => None,
        };
        self.summary.remarks.extend(remark.map(String::from));
        let command = Some(CommandEnd { code: status.code(), signal: status.signal(), launches: self.launches });
        let summary =
            Summary { time, command, stopped: RunContext::is_cancelled().then_some(Stop::Interrupted), ..self.summary };
        let exit = summary.exit();
        self.reporter.report(&Event::Summary(summary))?;
        Ok(exit)
    }
}

fn unwritable(recording: &Recording, source: io::Error) -> CliError {
    CliError::File { verb: "write", path: recording.suite(), source }
}
