//! A run as a person follows it: failures in full, a line for each suite, and a summary.

use super::{Severity, render};
use crate::{
    runner::{Event, Exit, Stop, Summary, TestResult},
    sanitize::Finding,
    script::Verdict,
};
use anstyle::{AnsiColor, Style};
use std::io::{self, Write};

/// Later failures get a line each, since one cause often fails a whole matrix.
const FAILURES_IN_FULL: usize = 10;
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();
const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();

pub struct Terminal {
    out: Box<dyn Write>,
    /// The flags that a command needs to repeat a test of this run.
    repeat_flags: String,
    verbose: bool,
    failures: usize,
}

impl Terminal {
    pub fn new(out: Box<dyn Write>, repeat_flags: String, verbose: bool) -> Self {
        Self { out, repeat_flags, verbose, failures: 0 }
    }

    pub fn report(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Round(files) => {
                self.failures = 0;
                writeln!(self.out, "\n── running {}", count(files.len() as u64, "suite"))
            }
            Event::Cancelled => writeln!(self.out, "── cancelled"),
            Event::Hint(text) => writeln!(self.out, "{text}"),
            Event::Printed(text) => write!(self.out, "{text}"),
            Event::Listed { name, .. } => writeln!(self.out, "{name}"),
            Event::NotLoaded { file, failure } => {
                writeln!(self.out, "{BAD}ERROR{BAD:#} {} does not load", file.display())?;
                self.findings(&failure.findings)
            }
            Event::Test(result) => self.test(result),
            Event::SuiteDone { file, counts } => {
                let (style, word) = if counts.failed > 0 {
                    (BAD, "FAIL")
                } else if counts.passed > 0 {
                    (GOOD, "  ok")
                } else {
                    (NOTABLE, "skip")
                };
                writeln!(self.out, "{style}{word}{style:#}  {}: {}", file.display(), counts_of(counts))
            }
            Event::Summary(summary) => self.summary(summary),
        }
    }

    fn test(&mut self, result: &TestResult) -> io::Result<()> {
        let TestResult { name, tally, .. } = result;
        match &result.verdict {
            Verdict::Passed if !self.verbose && tally.notes.is_empty() && tally.printed.is_empty() => return Ok(()),
            Verdict::Passed => {
                writeln!(self.out, "{GOOD}pass{GOOD:#}  {name} ({}, {:.1?})", count(tally.lanes, "lane"), result.time)?
            }
            Verdict::Skipped(why) => writeln!(self.out, "{NOTABLE}skip{NOTABLE:#}  {name}: {why}")?,
            Verdict::Failed(failure) if self.failures >= FAILURES_IN_FULL && !self.verbose => {
                let first = &failure.findings[0];
                return writeln!(
                    self.out,
                    "{BAD}FAIL{BAD:#}  {name}: {}: {}",
                    first.kind,
                    first.message.lines().next().unwrap_or_default()
                );
            }
            Verdict::Failed(_) => writeln!(self.out, "{BAD}FAIL{BAD:#}  {name}")?,
        }
        for line in tally.notes.iter().map(String::as_str).chain(tally.printed.lines()) {
            writeln!(self.out, "      {line}")?;
        }
        if let Verdict::Failed(failure) = &result.verdict {
            self.failures += 1;
            self.findings(&failure.findings)?;
            let quote = |text: &str| shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), String::from);
            let joiner = if name.starts_with('-') { '=' } else { ' ' };
            writeln!(
                self.out,
                "  Repeat: vyre-script run {} --filter{joiner}{}{}\n",
                quote(&result.file.to_string_lossy()),
                quote(name),
                self.repeat_flags
            )?;
        }
        Ok(())
    }

    fn findings(&mut self, findings: &[Finding]) -> io::Result<()> {
        findings.iter().try_for_each(|finding| write!(self.out, "{}", render(finding, Severity::Error)))
    }

    fn summary(&mut self, summary: &Summary) -> io::Result<()> {
        if summary.listed > 0 {
            return Ok(());
        }
        let style = if summary.exit() == Exit::Passed && summary.still_failing == 0 { GOOD } else { BAD };
        let paths: Vec<String> = summary.paths.iter().map(ToString::to_string).collect();
        let paths = if paths.is_empty() { "no path".into() } else { paths.join(", ") };
        let gpu = summary.gpu.as_ref().map(|gpu| format!(" ({gpu})")).unwrap_or_default();
        writeln!(
            self.out,
            "\n{style}{}{style:#} in {:.2?}; {} compared on {paths}{gpu}",
            counts_of(summary),
            summary.time,
            count(summary.lanes, "lane")
        )?;
        let remarks = [
            summary.lacking.as_ref().map(|lacking| format!("Ran with {lacking}.")),
            summary.stopped.map(|stop| match stop {
                Stop::FailFast => "Stopped at the first failure: some tests did not run.".into(),
                Stop::Interrupted | Stop::Cancelled => "Interrupted: some tests may not have run.".into(),
            }),
            (summary.not_loaded > 0).then(|| format!("{} did not load.", count(summary.not_loaded as u64, "file"))),
            (summary.still_failing > 0).then(|| {
                format!("Still failing from earlier rounds: {}.", count(summary.still_failing as u64, "suite"))
            }),
            (summary.passed + summary.failed + summary.not_loaded == 0 && summary.stopped.is_none()).then(|| {
                "No test ran. Fix: check the paths and `--filter`; `vyre-script list` shows the tests.".into()
            }),
        ];
        remarks.into_iter().flatten().try_for_each(|remark| writeln!(self.out, "{NOTABLE}{remark}{NOTABLE:#}"))
    }
}

fn counts_of(summary: &Summary) -> String {
    format!("{} passed, {} failed, {} skipped", summary.passed, summary.failed, summary.skipped)
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
