//! What `sweep` shows: each function's largest error, and a histogram of all.

use super::ProbeReporter;
use crate::{
    check::Path,
    data::Scalar,
    probe::sweep::{ErrorStats, Example, SweepResult},
    report::words::{count, list},
    runner::{Exit, Summary},
};
use serde_json::json;
use std::{
    io,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

const BAR_WIDTH: f64 = 40.0;

pub struct SweepReport(ProbeReporter);

impl SweepReport {
    pub fn new(reporter: ProbeReporter) -> Self {
        Self(ProbeReporter { started: Instant::now(), ..reporter })
    }

    /// Gives a function that takes how many inputs are done, and of how many.
    pub fn start(&mut self, name: &str) -> impl Fn(u64, u64) {
        let bar = self.0.start_bar(Some(1)).with_message(name.to_owned());
        move |done, all| {
            bar.set_length(all);
            bar.set_position(done);
        }
    }

    pub fn add(&mut self, name: &str, swept: &SweepResult, time: Duration) -> io::Result<()> {
        let (reporter, inputs) = (&mut self.0, &swept.inputs);
        reporter.bar.finish_and_clear();
        let extent = match inputs.is_exhaustive() {
            true => format!("all {} inputs", inputs.count),
            false => format!("a sample of {} of the {} inputs", inputs.count, inputs.all()),
        };
        reporter.say(&format!("{name}: {extent} ({time:.1?})"))?;
        let example = |example: &Example| {
            let number = |value: &Scalar| json!({ "value": value.to_string(), "bits": value.hex() });
            let operands = Vec::from_iter(inputs.operands(example.number).iter().map(number));
            json!({ "operands": operands, "got": number(&example.got), "want": number(&example.want) })
        };
        let bar = |(errors, count): (RangeInclusive<u64>, u64)| json!({ "from": errors.start(), "to": errors.end(), "count": count });
        for (path, errors) in &swept.errors {
            reporter.say(&text(*path, errors, swept))?;
            reporter.event(&json!({
                "event": "sweep", "name": name, "path": path, "status": if errors.refused == 0 { "passed" } else { "failed" },
                "inputs": errors.compared, "exhaustive": inputs.is_exhaustive(), "tolerance": swept.tolerance.to_string(),
                "largest": errors.largest.map_or(0, |(error, _)| error), "largest_at": errors.largest.map(|(_, at)| example(&at)),
                "lone_nans": errors.lone_nans, "refused": errors.refused, "first_refused": errors.first_refused.as_ref().map(example),
                "histogram": Vec::from_iter(errors.histogram().into_iter().map(bar)), "seconds": time.as_secs_f64(),
            }))?;
            reporter.tests.lanes += errors.compared;
        }
        match swept.errors.iter().any(|(_, errors)| errors.refused > 0) {
            true => reporter.tests.failed += 1,
            false => reporter.tests.passed += 1,
        }
        Ok(())
    }

    /// For what a back end lacks.
    pub fn skip(&mut self, name: &str, why: &str) -> io::Result<()> {
        self.0.bar.finish_and_clear();
        self.0.tests.skipped += 1;
        self.0.say(&format!("{name}: skipped, as {why}"))?;
        self.0.event(&json!({ "event": "sweep", "name": name, "status": "skipped", "reason": why }))
    }

    pub fn finish(mut self, paths: &[Path]) -> io::Result<Exit> {
        let (Summary { passed, failed, skipped, lanes, .. }, time) = (self.0.tests.clone(), self.0.started.elapsed());
        let (lanes, names) = (count(lanes, "lane"), list(paths));
        let skips = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
        let text = format!("{passed} passed, {failed} failed{skips}; {lanes} compared on {names} ({time:.1?})");
        self.0.summary(json!({ "paths": paths }), text, [])?;
        Ok(self.0.tests.exit())
    }
}

fn text(path: Path, errors: &ErrorStats, SweepResult { inputs, tolerance, .. }: &SweepResult) -> String {
    let example = |Example { number, got, want }: &Example| {
        let operands = list(inputs.operands(*number).iter().map(|value| format!("{value} ({})", value.hex())));
        format!("at {operands}, it gives {got} for {want}")
    };
    let mut lines = vec![match &errors.largest {
        Some((error, at)) => {
            let unit = if at.got.ty.is_float() { " ULP" } else { "" };
            format!("  {path}: the largest error is {error}{unit}; {}", example(at))
        }
        None if errors.lone_nans > 0 => format!("  {path}: no error between two numbers"),
        None => format!("  {path}: no error"),
    }];
    let histogram = errors.histogram();
    for (range, count) in histogram.iter().filter(|_| errors.largest.is_some()) {
        let label =
            if range.start() == range.end() { range.start().to_string() } else { format!("≥ {}", range.start()) };
        let bar = "█".repeat((BAR_WIDTH * *count as f64 / errors.compared as f64).round() as usize);
        lines.push(format!("    {label:>12} {count:>11} {bar}").trim_end().into());
    }
    if errors.lone_nans > 0 {
        lines.push(format!("    {:>12} {:>11}", "one side NaN", errors.lone_nans));
    }
    if let Some(first) = &errors.first_refused {
        lines.push(format!("    FAILED: {} not {tolerance}; {}", count(errors.refused, "result"), example(first)));
    }
    lines.join("\n")
}
