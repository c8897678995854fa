//! A run as a person follows it: a line for each suite, and at the end the slowest tests, each cause of failure once,
//! and a summary.
//!
//! The text is in colour, which the stream that it is written to strips where none is wanted.

use super::{
    record::{Finding, Record, Status, Test},
    results::{Results, by_cause, cause, counts, warnings_by_cause},
    words::{self, count},
};
use crate::runner::{Event, Exit, Summary};
use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use std::collections::HashSet;

/// Later causes get their headline alone.
const CAUSES_IN_FULL: usize = 10;
/// Of one test's findings that have the same kind and the same `Fix:`, later ones are only listed, one for a line.
const ALIKE_IN_FULL: usize = 2;
const TESTS_NAMED_FOR_A_CAUSE: usize = 8;
const SLOWEST_SHOWN: usize = 5;
const SLOW_SECONDS: f64 = 0.5;
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();
const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();

#[derive(Default)]
pub(super) struct Terminal {
    pub verbose: bool,
    /// The first failure of each cause is announced at once, so that a long run does not hide it until the end.
    causes_announced: HashSet<String>,
}

impl Terminal {
    /// For the events that leave no record.
    pub fn unrecorded(event: &Event) -> String {
        match event {
            Event::Printed(text) => text.clone(),
            Event::Hint(text) => format!("{text}\n"),
            Event::SuiteDone { file, counts } => suite(&file.to_string_lossy(), counts),
            _ => String::new(),
        }
    }

    pub fn suites(results: &Results) -> String {
        let ran = results.suites.iter().filter(|(_, results)| !results.tests.is_empty());
        ran.map(|(file, results)| suite(file, &counts(results.tests.values()))).collect()
    }

    pub fn text(&mut self, record: &Record, results: &Results) -> String {
        match record {
            Record::Round { files } => {
                self.causes_announced.clear();
                format!("\n── running {}\n", count(files.len(), "suite"))
            }
            Record::Cancelled => "── cancelled\n".into(),
            Record::Listed { name, .. } => format!("{name}\n"),
            Record::Test(test) => self.test_line(test),
            Record::Summary(summary) if summary.listed > 0 => self.failures(results),
            Record::Summary(summary) => {
                [self.slowest(results), self.warnings(results), self.failures(results), summary_lines(summary)].concat()
            }
            _ => String::new(),
        }
    }

    fn test_line(&mut self, test: &Test) -> String {
        let Test { name, seconds, .. } = test;
        match test.status {
            Status::Passed if !self.verbose && test.notes.is_empty() && test.output.is_empty() => String::new(),
            Status::Passed => {
                let lanes = count(test.lanes, "lane");
                let idioms = test.idioms.iter().filter(|_| self.verbose);
                let idioms =
                    String::from_iter(idioms.map(|(idiom, count)| format!("      harmless: {idiom} ({count})\n")));
                format!("{GOOD}pass{GOOD:#}  {name} ({lanes}, {:.1} ms)\n{idioms}{}", seconds * 1e3, printed(test))
            }
            Status::Skipped => {
                let reason = test.reason.as_deref().unwrap_or_default();
                format!("{NOTABLE}skip{NOTABLE:#}  {name}: {reason}\n{}", printed(test))
            }
            Status::Failed
                if self.verbose
                    || self.causes_announced.len() < CAUSES_IN_FULL && self.causes_announced.insert(cause(test)) =>
            {
                format!("{BAD}fail{BAD:#}  {name}\n")
            }
            Status::Failed => String::new(),
        }
    }

    fn slowest(&self, results: &Results) -> String {
        let tests = results.of_this_round().flat_map(|(_, suite)| suite.tests.values());
        let mut slow: Vec<&Test> = tests.filter(|test| self.verbose || test.seconds >= SLOW_SECONDS).collect();
        slow.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let line = |test: &&Test| format!("{:>9.3} s  {} ({})\n", test.seconds, test.name, test.file);
        let lines: String = slow.iter().take(SLOWEST_SHOWN).map(line).collect();
        if lines.is_empty() { lines } else { format!("\nSlowest:\n{lines}") }
    }

    fn warnings(&self, results: &Results) -> String {
        let causes = warnings_by_cause(results.of_this_round().flat_map(|(_, suite)| suite.tests.values()));
        let cause = |(index, warned): (usize, &Vec<(&Test, &Finding)>)| {
            let (test, warning) = warned[0];
            let others = if warned.len() > 1 { format!(" (and {} more)", warned.len() - 1) } else { String::new() };
            match self.verbose || index < CAUSES_IN_FULL {
                true => format!("\n{NOTABLE}WARN{NOTABLE:#}  {}{others}\n{}", test.name, warning.rendered.0),
                false => format!(
                    "{NOTABLE}WARN{NOTABLE:#}  {}{others}: {}: {}\n",
                    test.name,
                    warning.kind,
                    warning.headline()
                ),
            }
        };
        causes.iter().enumerate().map(cause).collect()
    }

    pub fn failures(&self, results: &Results) -> String {
        let causes = by_cause(results.of_this_round().flat_map(|(_, suite)| suite.tests.values()));
        let cause = |(index, tests): (usize, &Vec<&Test>)| match index {
            _ if self.verbose => tests.iter().map(|test| in_full(test, &[], usize::MAX)).collect(),
            ..CAUSES_IN_FULL => in_full(tests[0], &tests[1..], ALIKE_IN_FULL),
            _ => {
                let others = if tests.len() > 1 { format!(" (and {} more)", tests.len() - 1) } else { String::new() };
                let gap = if index == CAUSES_IN_FULL { "\n" } else { "" };
                format!("{gap}{BAD}FAIL{BAD:#}  {}{others}\n", in_brief(tests[0]))
            }
        };
        let not_loaded = results
            .of_this_round()
            .filter(|(_, suite)| !suite.errors.is_empty())
            .map(|(file, suite)| format!("\n{BAD}ERROR{BAD:#} {file} does not load\n{}", rendered(&suite.errors)));
        causes.iter().enumerate().map(cause).chain(not_loaded).collect()
    }
}

fn suite(file: &str, counts: &Summary) -> String {
    let (style, word) = match counts {
        Summary { failed: 1.., .. } => (BAD, "FAIL"),
        Summary { passed: 1.., .. } => (GOOD, "  ok"),
        _ => (NOTABLE, "skip"),
    };
    format!("{style}{word}{style:#}  {file}: {}\n", words::verdicts(counts))
}

fn in_full(test: &Test, others: &[&Test], most_alike: usize) -> String {
    let mut lines = vec![format!("\n{BAD}FAIL{BAD:#}  {}\n", test.name), printed(test)];
    let advice = |finding: &Finding| (finding.kind, finding.message.rsplit_once("\nFix: ").map(|it| it.1.to_owned()));
    let mut brief = Vec::new();
    for (index, finding) in test.findings.iter().enumerate() {
        let alike = test.findings[..index].iter().filter(|earlier| advice(earlier) == advice(finding)).count();
        match finding.line.filter(|_| alike >= most_alike && !finding.kind.is_mistake()) {
            Some(line) => brief.push(((&finding.file, line, finding.kind), finding.headline())),
            None => lines.push(finding.rendered.0.clone()),
        }
    }
    lines.extend((!brief.is_empty()).then(|| "  More like those, which `--verbose` shows in full:\n".into()));
    let brief = brief.into_iter().unique_by(|(place, _)| *place);
    lines.extend(brief.map(|((_, line, kind), headline)| format!("    line {line}: {kind}: {headline}\n")));
    lines.extend(test.repeat.iter().map(|repeat| format!("  Repeat: {repeat}\n")));
    if !others.is_empty() {
        lines.push(format!("  {BAD}The same cause fails {}:{BAD:#}\n", count(others.len(), "more test")));
    }
    lines.extend(others.iter().take(TESTS_NAMED_FOR_A_CAUSE).map(|other| format!("    {}\n", in_brief(other))));
    if others.len() > TESTS_NAMED_FOR_A_CAUSE {
        lines.push("    … `--verbose` shows them all\n".into());
    }
    lines.concat()
}

fn in_brief(test: &Test) -> String {
    let first = test.findings.first().map(|first| format!(": {}: {}", first.kind, first.headline()));
    format!("{}{}", test.name, first.unwrap_or_default())
}

fn printed(test: &Test) -> String {
    test.notes.iter().map(String::as_str).chain(test.output.lines()).map(|line| format!("      {line}\n")).collect()
}

fn rendered(findings: &[Finding]) -> String {
    findings.iter().map(|finding| finding.rendered.0.as_str()).collect()
}

fn summary_lines(summary: &Summary) -> String {
    let style = if summary.exit() == Exit::Passed && summary.still_failing == 0 { GOOD } else { BAD };
    let (verdicts, compared) = (words::verdicts(summary), words::what_was_compared(summary));
    let remarks: String =
        words::remarks(summary).iter().map(|remark| format!("{NOTABLE}{remark}{NOTABLE:#}\n")).collect();
    format!("\n{style}{verdicts}{style:#} in {:.2?}; {compared}\n{remarks}", summary.time)
}
