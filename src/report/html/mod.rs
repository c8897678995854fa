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
use crate::runner::{CommandEnd, Exit, Listing, Summary};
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
    /// By file and index.
    anchors: HashMap<(&'a str, usize), String>,
}

/// Made from names alone, so that a link opens the same thing in the page of a later run.
fn anchor(kind: char, names: impl std::fmt::Debug) -> String {
    format!("{kind}{:.12}", blake3::hash(format!("{names:?}").as_bytes()).to_hex())
}

fn test_anchors(results: &Results) -> HashMap<(&str, usize), String> {
    // A program under `exec` can launch one kernel many times.
    let mut namesakes = HashMap::new();
    let anchors = results.tests().map(|Test { file, name, index, .. }| {
        let turn = *namesakes.entry((file, name)).and_modify(|turn| *turn += 1).or_insert(0);
        ((file.as_str(), *index), anchor('t', (file, name, turn)))
    });
    anchors.collect()
}

pub(super) fn page(results: &Results, totals: &Summary) -> String {
    let page = Page { results, anchors: test_anchors(results) };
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
                title { (heading(totals)) " · vyre-script" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                nav {
                    h1.(verdict) { (heading(totals)) }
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

/// The counts of the tests come after anything that makes them incomplete.
fn heading(totals: &Summary) -> String {
    let trouble = match totals {
        Summary { not_loaded: files @ 1.., .. } => format!("{} did not load; ", count(files, "file")),
        Summary { stopped: Some(_), .. } => "Stopped early; ".into(),
        Summary { failed: 0, command: Some(CommandEnd { code, .. }), .. } if *code != Some(0) => {
            "The command failed; ".into()
        }
        Summary { failed: 0, .. } if totals.exit() != Exit::Passed => "Nothing was tested; ".into(),
        _ => String::new(),
    };
    trouble + words::verdicts(totals).as_str()
}

impl<'a> Page<'a> {
    fn id(&self, test: &'a Test) -> &str {
        &self.anchors[&(test.file.as_str(), test.index)]
    }

    /// `file:line`, as a link if the page holds that file.
    fn place(&self, file: &str, line: Option<u32>) -> Markup {
        let text = line.map_or_else(|| file.into(), |line| format!("{file}:{line}"));
        html! {
            @match self.results.suites.get(file).and_then(|suite| suite.text.as_ref()) {
                Some(_) => a href={ "#" (anchor('s', file)) @if let Some(line) = line { "-" (line) } } { (text) },
                None => (text),
            }
        }
    }

    fn cause(&self, finding: Option<&Finding>, tests: &[&'a Test]) -> Markup {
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

    fn suite(&self, file: &str, suite: &'a SuiteResults) -> Markup {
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

    fn grid(&self, Grid { title, columns, rows }: &Grid<'a>) -> Markup {
        html! {
            h3 { (title) }
            @if columns.len() == 1 && rows.len() > 1 {
                // One long axis, which wraps.
                div.strip { @for (label, tests) in rows { @if let Some(test) = tests[0] { div { (self.cell(test)) small { (label) } } } } }
            } @else {
                table {
                    tr { td {} @for column in columns { th scope="col" { span { (column) } } } }
                    @for (label, tests) in rows {
                        tr { th scope="row" { (label) } @for test in tests { td { @if let Some(test) = test { (self.cell(test)) } } } }
                    }
                }
            }
            // A browser's search opens this.
            details.names {
                summary { "The cases by name" }
                @for test in rows.iter().flat_map(|(_, tests)| tests.iter().flatten()) { a.(test.status) href={ "#" (self.id(test)) } { (test.name) } }
            }
        }
    }

    fn cell(&self, test: &'a Test) -> Markup {
        // Not by colour alone.
        let sign = match test.status {
            Status::Passed if !test.warnings.is_empty() => "!",
            Status::Passed => "",
            Status::Failed => "×",
            Status::Skipped => "–",
        };
        html! { a.cell.(test.status).warned[sign == "!"] id={ "c" (self.id(test)) } href={ "#" (self.id(test)) } title={ (test.name) ": " (test.status) } { (sign) } }
    }

    /// Failures are interleaved by cause, so that no one cause uses up `MAX_DETAIL_BYTES`.
    fn test_panels(&self, causes: &[Vec<&'a Test>]) -> Markup {
        let mut failed: Vec<(usize, &&'a Test)> = causes.iter().flat_map(|tests| tests.iter().enumerate()).collect();
        failed.sort_by_key(|&(turn, _)| turn);
        let others = self.results.tests().filter(|test| test.status != Status::Failed);
        let mut room = MAX_DETAIL_BYTES;
        let mut details = |test: &'a Test| {
            let details = (room > 0).then(|| self.details(test))?;
            room = room.saturating_sub(details.0.len());
            Some(details)
        };
        html! {
            @for (index, test) in failed.into_iter().map(|(_, test)| *test).chain(others).enumerate() {
                section.first[index == 0 && !causes.is_empty()] id=(self.id(test)) tabindex="-1" {
                    a.back href={ "#c" (self.id(test)) } { "← the list" }
                    h2.(test.status) { (test.name) }
                    p {
                        (test.status) " in " (format!("{:.1} ms", test.seconds * 1e3)) ": " (count(test.lanes, "lane"))
                        @if !test.paths.is_empty() { " on " (words::list(&test.paths)) }
                        " · " (self.place(&test.file, test.line))
                    }
                    @for note in test.reason.iter().chain(&test.notes) { p.remark { (note) } }
                    @match details(test) {
                        Some(details) => (details),
                        None => p { (test.findings.first().map(Finding::headline).unwrap_or_default()) " (The page has no room for more. Run the test alone, and see its code with " code { "vyre-script emit" } ".)" },
                    }
                    @if let Some(repeat) = &test.repeat { label { "Repeat it with" textarea readonly { (repeat) } } }
                }
            }
        }
    }

    fn details(&self, test: &'a Test) -> Markup {
        let output: String = test.output.chars().take(MAX_OUTPUT_CHARS).collect();
        html! {
            @for (id, listing) in test.code.iter().filter_map(|id| Some((id, self.results.code.get(id)?))) {
                a.button href={ "#k" (id) } { (code_title(listing)) } " "
            }
            @if test.is_code_left_out { p.faint { "The page has no room for this test's code. " code { "vyre-script emit" } " prints it." } }
            @for evidence in &test.evidence { (evidence::draw(evidence)) }
            (findings(test.findings.iter().chain(test.open_warnings())))
            @if !output.is_empty() { h3 { "Printed" } pre { (output) @if output.len() < test.output.len() { "…" } } }
        }
    }

    fn script_panel(&self, file: &str, suite: &'a SuiteResults) -> Markup {
        let id = anchor('s', file);
        html! {
            @if let Some(text) = &suite.text {
                section id=(id) tabindex="-1" {
                    h2 { (file) }
                    pre.script { @for (line, at) in text.lines().zip(1..) { span id={ (id) "-" (at) } { (line) "\n" } } }
                }
            }
        }
    }

    fn code_panels(&self) -> Markup {
        html! {
            @for (id, listing) in BTreeMap::from_iter(&self.results.code) {
                section id={ "k" (id) } tabindex="-1" {
                    h2 { (code_title(listing)) }
                    @for (title, text) in [("IR", &listing.ir), ("PTX", &listing.ptx), ("CUDA C++", &listing.cuda)] {
                        @if !text.is_empty() { details open { summary { (title) } pre { (text) } } }
                    }
                }
            }
        }
    }
}

fn code_title(Listing { name, ir, .. }: &Listing) -> Markup {
    html! { @if ir.is_empty() { "PTX" } @else { "Generated code" } @if !name.is_empty() { " of " code { (name) } } }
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
