//! JUnit XML: a `testsuite` for each file, and a `testcase` for each test.

use super::{
    record::{Finding, Status, Test},
    results::Results,
    words,
};
use crate::{finding::Kind, runner::Summary};
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite};
use std::{io, time::Duration};

pub(super) const MARK: &str = r#"<testsuites name="vyre-script""#;

pub(super) fn document(results: &Results, totals: &Summary) -> io::Result<String> {
    let mut report = Report::new("vyre-script");
    report.set_time(totals.time);
    for (file, suite) in &results.suites {
        let mut element = TestSuite::new(text(file));
        element.set_time(duration(suite.tests.values().map(|test| test.seconds).sum()));
        element.add_properties(totals.gpu.iter().map(|gpu| ("gpu", gpu.as_str())));
        element.add_properties(totals.lacking.iter().map(|lacking| ("lacking", lacking.as_str())));
        element.add_properties(totals.remarks.iter().map(|remark| Property::new("remark", text(remark))));
        element.add_test_cases(suite.tests.values().map(case));
        if !suite.errors.is_empty() {
            element.add_test_case(named("the file loads", file, failure(&suite.errors, None)));
        }
        if element.tests > 0 {
            report.add_test_suite(element);
        }
    }
    // A service that reads this file alone must not take a run that proves nothing for a pass.
    if totals.failed + totals.not_loaded == 0 && totals.exit() != crate::runner::Exit::Passed {
        let (mut element, mut status) =
            (TestSuite::new("vyre-script"), TestCaseStatus::non_success(NonSuccessKind::Error));
        status.set_message(text(&words::remarks(totals).join(" ")));
        element.add_test_case(named("the run is complete", "vyre-script", status));
        report.add_test_suite(element);
    }
    report.to_string().map_err(io::Error::other)
}

fn case(test: &Test) -> TestCase {
    let mut status = match test.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Skipped => TestCaseStatus::skipped(),
        Status::Failed => failure(&test.findings, test.repeat.as_deref()),
    };
    if let Some(reason) = &test.reason {
        status.set_message(text(reason));
    }
    let mut case = named(&test.name, &test.file, status);
    case.set_time(duration(test.seconds));
    case.add_properties([("paths", words::list(&test.paths).as_str()), ("lanes", test.lanes.to_string().as_str())]);
    let output: String = test.notes.iter().map(|note| format!("{note}\n")).chain([test.output.clone()]).collect();
    case.add_properties(
        test.warnings.iter().map(|it| Property::new("warning", text(&format!("{}: {}", it.kind, it.headline())))),
    );
    if test.open_warnings().next().is_some() {
        case.set_system_err(text(&String::from_iter(test.open_warnings().map(|warning| warning.rendered.plain()))));
    }
    if !output.is_empty() {
        case.set_system_out(text(&output));
    }
    case
}

fn named(name: &str, file: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(text(name), status);
    // Jenkins takes what follows the last dot for the class, and the rest for its package.
    let parts = file.trim_end_matches(".rhai").split('/').filter(|part| !["", ".", ".."].contains(part));
    case.set_classname(text(&parts.map(|part| part.replace('.', "_")).join(".")));
    case.extra.insert("file".into(), text(file).into());
    case
}

/// A failed test is a `failure`, whatever its kind, so that the counts are those of the summary.
fn failure(findings: &[Finding], repeat: Option<&str>) -> TestCaseStatus {
    let mut status =
        TestCaseStatus::non_success(if repeat.is_some() { NonSuccessKind::Failure } else { NonSuccessKind::Error });
    let first = findings.first();
    status.set_type(first.map_or(Kind::Script, |first| first.kind).to_string());
    status.set_message(text(first.map(Finding::headline).unwrap_or_default()));
    let details = findings.iter().map(|finding| finding.rendered.plain());
    let description: String = details.chain(repeat.map(|repeat| format!("  Repeat: {repeat}\n"))).collect();
    status.set_description(text(&description));
    status
}

/// Spells out what XML cannot hold. Dropping it could give two tests one name.
fn text(text: &str) -> String {
    let is_forbidden = |c: char| c.is_control() && c != '\n' || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|c| if is_forbidden(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
