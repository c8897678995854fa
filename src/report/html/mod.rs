//! One self-contained page: the verdicts on the left, and on the right whichever was last chosen.
//!
//! It has no script. The choice is the address's fragment, so the browser's Back and links to a test both work.

mod evidence;
mod matrix;

use super::{
    record::{Finding, Status, Test},
    results::{Results, SuiteResults, by_cause, counts, group, warnings_by_cause},
    words::{self, count},
};
use crate::runner::{Exit, Summary};
use matrix::{Case, Grid};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use std::collections::{BTreeMap, HashMap};

pub(super) const MARK: &str = r#"<meta name="generator" content="vyre-script">"#;
/// Past this, a test's panel keeps only its headline, so that a run of 10,000 failures still opens at once.
const MAX_DETAIL_BYTES: usize = 8 << 20;
const MAX_OUTPUT_CHARS: usize = 16 << 10;
const TESTS_LINKED_FOR_A_CAUSE: usize = 6;

struct Page<'a> {
    results: &'a Results,
    /// Each file's number, from which the anchors are made.
    suites: HashMap<&'a str, usize>,
}

pub(super) fn page(results: &Results, totals: &Summary) -> String {
    let page = Page { results, suites: results.suites.keys().map(String::as_str).zip(0..).collect() };
    let causes = by_cause(results.tests());
    let verdict = if totals.exit() == Exit::Passed { Status::Passed } else { Status::Failed };
    let (passing, failing): (Vec<_>, Vec<_>) = results
        .suites
        .iter()
        .partition(|(_, suite)| suite.errors.is_empty() && counts(suite.tests.values()).failed == 0);
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                (PreEscaped(MARK))
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width";
                title { (words::verdicts(totals)) " · vyre-script" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                nav {
                    h1.(verdict) { (words::verdicts(totals)) }
                    p { (words::what_was_compared(totals)) ", in " (format!("{:.2?}", totals.time)) }
                    @for remark in words::remarks(totals) { p.remark { (remark) } }
                    @if let Some(start) = &results.start { p.faint { "vyre-script " (start.version) " " code { (start.options) } } }
                    @if verdict == Status::Failed {
                        input #only-failed type="checkbox";
                        label for="only-failed" { " Hide what has no failure" }
                    }
                    @for tests in &causes { (page.cause(tests[0].findings.first(), tests)) }
                    @for warned in warnings_by_cause(results.tests()) {
                        div.warning { (page.cause(Some(warned[0].1), &Vec::from_iter(warned.iter().map(|(test, _)| *test)))) }
                    }
                    @for (file, suite) in failing.into_iter().chain(passing) { (page.suite(file, suite)) }
                }
                main {
                    (page.test_panels(&causes))
                    @for (file, suite) in &results.suites { (page.script_panel(file, suite)) }
                    (page.code_panels())
                    @if causes.is_empty() { section.first { p.faint { "Choose a test or a file." } } }
                }
            }
        }
    };
    markup.into_string()
}

impl Page<'_> {
    fn id(&self, test: &Test) -> String {
        format!("t{}-{}", self.suites[test.file.as_str()], test.index)
    }

    /// `file:line`, as a link if the page holds that file.
    fn place(&self, file: &str, line: Option<u32>) -> Markup {
        let text = line.map_or_else(|| file.into(), |line| format!("{file}:{line}"));
        html! {
            @match self.results.suites.get(file).and_then(|suite| suite.text.as_ref()) {
                Some(_) => a href={ "#s" (self.suites[file]) @if let Some(line) = line { "-" (line) } } { (text) },
                None => (text),
            }
        }
    }

    fn cause(&self, finding: Option<&Finding>, tests: &[&Test]) -> Markup {
        html! {
            div.cause {
                @if let Some(finding) = finding {
                    b { @if tests[0].status != Status::Failed { "warning: " } (finding.kind) } " in " (count(tests.len(), "test"))
                    @if let Some(file) = &finding.file { ", at " (self.place(file, finding.line)) }
                    p.faint { (finding.headline()) }
                }
                @for test in tests.iter().take(TESTS_LINKED_FOR_A_CAUSE) { a href={ "#" (self.id(test)) } { (test.name) } " " }
                @if tests.len() > TESTS_LINKED_FOR_A_CAUSE { "…" }
            }
        }
    }

    fn suite(&self, file: &str, suite: &SuiteResults) -> Markup {
        let counts = counts(suite.tests.values());
        let (alone, in_matrices): (Vec<_>, Vec<_>) = suite.tests.values().map(Case::new).partition(Case::is_alone);
        html! {
            @if !suite.errors.is_empty() {
                h2 { (file) " " small.failed { "does not load" } }
                (findings(&suite.errors))
            } @else if !suite.tests.is_empty() {
                div.sound[counts.failed == 0] {
                    h2 { (self.place(file, None)) " " small { (words::verdicts(&counts)) } }
                    @for cases in group(in_matrices.into_iter(), Case::family) {
                        div.matrix.sound[cases.iter().all(|case| case.test.status != Status::Failed)] { (self.grid(&Grid::new(&cases))) }
                    }
                    @for Case { test, .. } in alone {
                        div.row.sound[test.status != Status::Failed] { (self.cell(test)) a href={ "#" (self.id(test)) } { (test.name) } }
                    }
                }
            }
        }
    }

    fn grid(&self, Grid { title, columns, rows }: &Grid) -> Markup {
        html! {
            h3 { (title) }
            @if columns.len() == 1 && rows.len() > 1 {
                // One long axis, which wraps.
                div.strip { @for test in rows.iter().filter_map(|(_, tests)| tests[0]) { (self.cell(test)) } }
            } @else {
                table {
                    tr { td {} @for column in columns { th scope="col" { span { (column) } } } }
                    @for (label, tests) in rows {
                        tr { th scope="row" { (label) } @for test in tests { td { @if let Some(test) = test { (self.cell(test)) } } } }
                    }
                }
            }
        }
    }

    fn cell(&self, test: &Test) -> Markup {
        // Not by colour alone.
        let sign = match test.status {
            Status::Passed if !test.warnings.is_empty() => "!",
            Status::Passed => "",
            Status::Failed => "×",
            Status::Skipped => "–",
        };
        html! { a.cell.(test.status).warned[sign == "!"] href={ "#" (self.id(test)) } title={ (test.name) ": " (test.status) } { (sign) } }
    }

    /// Failures are interleaved by cause, so that no one cause uses up `MAX_DETAIL_BYTES`.
    fn test_panels(&self, causes: &[Vec<&Test>]) -> Markup {
        let mut failed: Vec<(usize, &&Test)> = causes.iter().flat_map(|tests| tests.iter().enumerate()).collect();
        failed.sort_by_key(|&(turn, _)| turn);
        let others = self.results.tests().filter(|test| test.status != Status::Failed);
        let mut room = MAX_DETAIL_BYTES;
        let mut details = |test: &Test| {
            let details = (room > 0).then(|| self.details(test))?;
            room = room.saturating_sub(details.0.len());
            Some(details)
        };
        html! {
            @for (index, test) in failed.into_iter().map(|(_, test)| *test).chain(others).enumerate() {
                section.first[index == 0 && !causes.is_empty()] id=(self.id(test)) {
                    h2.(test.status) { (test.name) }
                    p {
                        (test.status) " in " (format!("{:.1} ms", test.seconds * 1e3)) ": " (count(test.lanes, "lane"))
                        @if !test.paths.is_empty() { " on " (words::list(&test.paths)) }
                        " · " (self.place(&test.file, test.line))
                    }
                    @for note in test.reason.iter().chain(&test.notes) { p.remark { (note) } }
                    @match details(test) {
                        Some(details) => (details),
                        None => p { (test.findings.first().map(Finding::headline).unwrap_or_default()) " (The page has no room for more.)" },
                    }
                    @if let Some(repeat) = &test.repeat { pre { (repeat) } }
                }
            }
        }
    }

    fn details(&self, test: &Test) -> Markup {
        let output: String = test.output.chars().take(MAX_OUTPUT_CHARS).collect();
        html! {
            @for id in test.code.iter().filter(|id| self.results.code.contains_key(*id)) {
                a.button href={ "#k" (id) } { "Generated code" } " "
            }
            @for evidence in &test.evidence { (evidence::draw(evidence)) }
            (findings(test.findings.iter().chain(test.open_warnings())))
            @if !output.is_empty() { h3 { "Printed" } pre { (output) @if output.len() < test.output.len() { "…" } } }
        }
    }

    fn script_panel(&self, file: &str, suite: &SuiteResults) -> Markup {
        let number = self.suites[file];
        html! {
            @if let Some(text) = &suite.text {
                section id={ "s" (number) } {
                    h2 { (file) }
                    pre.script { @for (line, at) in text.lines().zip(1..) { span id={ "s" (number) "-" (at) } { (line) "\n" } } }
                }
            }
        }
    }

    fn code_panels(&self) -> Markup {
        html! {
            @for (id, listing) in BTreeMap::from_iter(&self.results.code) {
                section id={ "k" (id) } {
                    @for (title, text) in [("IR", &listing.ir), ("PTX", &listing.ptx), ("CUDA C++", &listing.cuda)] {
                        details open { summary { (title) } pre { (text) } }
                    }
                }
            }
        }
    }
}

fn findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Markup {
    // An excerpt must keep its columns, but a sentence is wrapped, so that the fix is never out of sight.
    let is_sentence = |line: &str| ["×", "⚠", "Fix:"].iter().any(|start| line.trim_start().starts_with(start));
    html! {
        @for finding in findings {
            pre {
                @for line in finding.rendered.plain().split_inclusive('\n') {
                    @if is_sentence(line) { span.sentence { (line) } } @else { (line) }
                }
            }
        }
    }
}
