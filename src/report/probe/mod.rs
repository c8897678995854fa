//! The results of the probing commands, as text and as JSON events.

mod coverage;
mod missing_tests;
mod mutate;
mod sweep;

pub use coverage::CoverageReport;
pub use mutate::MutationReport;
pub use sweep::SweepReport;

use super::{Reporter, progress::progress_bar, words::count};
use crate::{
    base::Location,
    probe::shrink::{Request, ShrinkResult},
    runner::{Event, Summary, TestResult},
    script::Verdict,
};
use indicatif::ProgressBar;
use serde_json::{Value, json};
use std::{io, time::Instant};

/// A longer script is only written to its file.
const MAX_SCRIPT_LINES_SHOWN: usize = 40;

/// What the commands share: a progress bar, a clock, the counts of the tests that ran, and the form of the summary.
pub struct ProbeReporter {
    reporter: Reporter,
    /// It draws only on a terminal.
    bar: ProgressBar,
    started: Instant,
    tests: Summary,
}

impl ProbeReporter {
    pub fn new(reporter: Reporter) -> Self {
        Self { reporter, bar: ProgressBar::hidden(), started: Instant::now(), tests: Summary::default() }
    }

    /// Starts a bar of so many steps, or with `None` a counter.
    pub fn start_bar(&mut self, steps: Option<u64>) -> ProgressBar {
        self.bar = progress_bar(steps);
        self.bar.clone()
    }

    pub fn report(&mut self, event: &Event) -> io::Result<()> {
        self.bar.suspend(|| self.reporter.report(event))
    }

    /// Ends the bar, and shows the tests that failed in full.
    pub fn print_failures(&mut self) -> io::Result<()> {
        self.bar.finish_and_clear();
        self.reporter.print_failures()
    }

    fn say(&mut self, text: &str) -> io::Result<()> {
        self.bar.suspend(|| writeln!(self.reporter.out, "{text}"))
    }

    fn event(&mut self, event: &Value) -> io::Result<()> {
        self.reporter.write_json(event)
    }

    /// Counts a test, and shows it unless it passed.
    pub fn test(&mut self, result: TestResult) -> io::Result<()> {
        let (has_passed, event) = (matches!(result.verdict, Verdict::Passed), Event::Test(result));
        self.bar.inc(1);
        self.tests.add(&event);
        if has_passed { Ok(()) } else { self.report(&event) }
    }

    /// `fields` are those of the event that only this command has.
    fn summary<const N: usize>(&mut self, fields: Value, text: String, remarks: [Option<String>; N]) -> io::Result<()> {
        let Summary { passed, failed, skipped, lanes, .. } = self.tests;
        let counts =
            json!({ "event": "summary", "passed": passed, "failed": failed, "skipped": skipped, "lanes": lanes });
        self.event(&joined([counts, fields, json!({ "seconds": self.started.elapsed().as_secs_f64() })]))?;
        [text].into_iter().chain(remarks.into_iter().flatten()).try_for_each(|line| self.say(&line))
    }

    pub fn shrunk(mut self, shrunk: &ShrinkResult, Request { out, cuda, .. }: &Request) -> io::Result<()> {
        let (ShrinkResult { before, after, trials, was_cut_short, script, data, result }, time) =
            (shrunk, self.started.elapsed());
        self.bar.finish_and_clear();
        let (lines, kind) = (script.lines().count(), result.findings().first().map(|finding| finding.kind()));
        self.event(&json!({
            "event": "shrunk", "name": result.name, "out": out.to_string_lossy(), "cuda": cuda.map(|path| path.to_string_lossy()),
            "data": data.as_ref().map(|path| path.to_string_lossy()),
            "kind": kind, "before": before, "after": after, "lines": lines, "trials": trials, "cut_short": was_cut_short,
            "seconds": time.as_secs_f64(),
        }))?;
        if lines <= MAX_SCRIPT_LINES_SHOWN {
            self.say(script)?;
        }
        let mut sizes = format!("{} to {}", count(before.lanes, "lane"), after.lanes);
        if before.statements > 0 {
            sizes += &format!(", and {} to {}", count(before.statements, "statement"), after.statements);
        }
        self.say(&format!("Shrank {sizes}, in {} ({time:.1?}).", count(trials, "trial")))?;
        if *was_cut_short {
            self.say("The time ran out; a larger `--budget` may make it smaller.")?;
        }
        [*out]
            .into_iter()
            .chain(data.as_deref())
            .chain(*cuda)
            .try_for_each(|path| self.say(&format!("Wrote {}.", path.display())))
    }
}

impl Reporter {
    /// Each fuzzed program has been reported as a test. `compared` of them had a lane to compare.
    pub fn finish_fuzz(&mut self, mut summary: Summary, seed: u64, programs: u64, compared: u64) -> io::Result<()> {
        self.write_json(&json!({ "event": "fuzz", "seed": seed, "programs": programs, "compared": compared }))?;
        summary.remarks.push(format!("{compared} of {programs} programs were compared."));
        self.report(&Event::Summary(summary))
    }
}

/// One object with the fields of all, in their order.
fn joined<const N: usize>(objects: [Value; N]) -> Value {
    Value::Object(objects.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect())
}

/// The fields that give an event its place.
fn place(at: &Location) -> Value {
    json!({ "file": at.source.path.to_string_lossy(), "line": at.line })
}

/// The place, and its line with a mark under the column.
fn excerpt(at: &Location) -> String {
    let line = at.source.text.lines().nth((at.line as usize).saturating_sub(1)).filter(|line| line.len() <= 400);
    let Some(line) = line else { return format!("  {at}\n") };
    let indent = line.chars().take_while(|c| c.is_whitespace()).count();
    let mark = (at.column as usize)
        .checked_sub(indent + 1)
        .map(|column| format!("  │ {}^\n", " ".repeat(column.min(line.len()))));
    format!("  {at}\n  │ {}\n{}", line.trim().replace(char::is_control, " "), mark.unwrap_or_default())
}
