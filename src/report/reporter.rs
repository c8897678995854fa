//! Passes each event on to every report that was asked for.

use super::{
    Destination, Json, Merged, Recorder, html, junit, progress::Progress, record::Record, results::Results,
    terminal::Terminal,
};
use crate::runner::{Event, Summary};
use std::io::{self, Write};

pub struct Reporter {
    pub recorder: Recorder,
    pub json: Option<Json>,
    pub junit: Option<Destination>,
    pub html: Option<Destination>,
    pub out: Box<dyn Write>,
    terminal: Terminal,
    progress: Progress,
    results: Results,
}

impl Reporter {
    /// One that writes text alone.
    pub fn new(out: Box<dyn Write>) -> Self {
        let (recorder, json, junit, html, terminal, progress, results) = Default::default();
        Self { recorder, json, junit, html, out, terminal, progress, results }
    }

    pub fn with_verbose(mut self, verbose: bool) -> Self {
        self.terminal.verbose = verbose;
        self
    }

    pub fn report(&mut self, event: &Event) -> io::Result<()> {
        if let (&Event::Burst(is_burst), Some(json)) = (event, &mut self.json) {
            return json.set_buffering(is_burst);
        }
        self.progress.follow(event);
        self.print(&Terminal::unrecorded(event))?;
        self.recorder.records(event).into_iter().try_for_each(|record| self.write_record(record))
    }

    pub fn replay(&mut self, merged: Merged) -> io::Result<()> {
        merged.records.into_iter().try_for_each(|record| self.write_record(record))?;
        self.print(&Terminal::suites(&self.results))?;
        self.write_record(Record::Summary(merged.summary))
    }

    /// Failures are printed before the summary, so a command that gives none must ask for them.
    pub fn print_failures(&mut self) -> io::Result<()> {
        self.print(&self.terminal.failures(&self.results))
    }

    fn write_record(&mut self, record: Record) -> io::Result<()> {
        // The files come first: whoever waits for the summary can then read them.
        let written = if let Record::Summary(summary) = &record { self.write_files(summary) } else { Ok(()) };
        // Only `merge` has a use for the bulky records.
        let is_shard = self.results.start.as_ref().is_some_and(|start| start.shard.is_some());
        let is_wanted = is_shard || !matches!(record, Record::Source { .. } | Record::Code { .. });
        if is_wanted {
            self.write_json(&record)?;
        }
        let text = self.terminal.text(&record, &self.results);
        self.results.add(record);
        written.and(self.print(&text))
    }

    pub(super) fn write_json(&mut self, event: &impl serde::Serialize) -> io::Result<()> {
        self.json.as_mut().map_or(Ok(()), |json| json.line(event))
    }

    fn write_files(&self, summary: &Summary) -> io::Result<()> {
        let totals = self.results.totals(summary);
        self.junit.iter().try_for_each(|file| file.write(&junit::document(&self.results, &totals)?))?;
        self.html.iter().try_for_each(|file| file.write(&html::page(&self.results, &totals)))
    }

    fn print(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.progress.suspend(|| self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush()))
    }
}
