//! What the probing commands share: their text, events and progress bar.

use super::{
    CliError,
    arguments::{Choice, ReportFiles},
    reports,
};
use crate::{
    check::Path,
    probe::Survey,
    report::{Reporter, progress_bar},
    runner::{self, Event, Mode, TestResult},
};
use indicatif::ProgressBar;
use std::{
    io::{self, Write},
    path::PathBuf,
};

pub(super) struct Console {
    /// It draws only on a terminal.
    pub bar: ProgressBar,
    reporter: Reporter,
    text: Box<dyn Write>,
}

impl Console {
    pub fn new(json: Option<&PathBuf>) -> Result<Self, CliError> {
        let reporter = reports::reporter(json, &ReportFiles::default(), false)?;
        let (text, _) = reports::outputs(json.filter(|path| path.as_os_str() == "-"))?;
        Ok(Self { bar: ProgressBar::hidden(), reporter, text })
    }

    pub fn survey(&mut self, choice: &Choice, paths: Option<Vec<Path>>) -> Result<Survey, CliError> {
        let files = Vec::from_iter(runner::discover(&choice.roots)?);
        let survey = Survey::new(choice.plan(Mode::List, paths), &files, &mut |event| self.reporter.report(event));
        self.print_failures()?;
        Ok(survey?)
    }

    /// Starts a bar of so many steps, or with `None` a counter.
    pub fn begin(&mut self, steps: Option<u64>) {
        self.bar = progress_bar(steps);
    }

    pub fn say(&mut self, text: &str) -> io::Result<()> {
        self.bar.suspend(|| writeln!(self.text, "{text}"))
    }

    pub fn event(&mut self, event: &serde_json::Value) -> io::Result<()> {
        self.reporter.json.as_mut().map_or(Ok(()), |json| json.line(event))
    }

    pub fn test(&mut self, result: TestResult) -> io::Result<()> {
        self.bar.suspend(|| self.reporter.report(&Event::Test(result)))
    }

    /// Ends the bar, and shows the tests that failed in full.
    pub fn print_failures(&mut self) -> io::Result<()> {
        self.bar.finish_and_clear();
        self.reporter.print_failures()
    }
}

/// The place, and its line with a mark under the column.
pub(super) fn excerpt(at: &crate::base::Location) -> String {
    let line = at.source.text.lines().nth((at.line as usize).saturating_sub(1)).filter(|line| line.len() <= 400);
    let Some(line) = line else { return format!("  {at}\n") };
    let indent = line.chars().take_while(|c| c.is_whitespace()).count();
    let mark = (at.column as usize)
        .checked_sub(indent + 1)
        .map(|column| format!("  │ {}^\n", " ".repeat(column.min(line.len()))));
    format!("  {at}\n  │ {}\n{}", line.trim().replace(char::is_control, " "), mark.unwrap_or_default())
}
