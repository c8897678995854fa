//! The latest result of every test. Under `watch` they come from several rounds.

use super::record::{Finding, Record, Start, Status, Test};
use crate::{
    finding::Kind,
    runner::{Listing, Summary},
};
use itertools::Itertools;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

#[derive(Default)]
pub(super) struct SuiteResults {
    pub text: Option<String>,
    /// Why it does not load.
    pub errors: Vec<Finding>,
    /// In the order of their declaration.
    pub tests: BTreeMap<usize, Test>,
    /// From an earlier round.
    is_old: bool,
}

#[derive(Default)]
pub(super) struct Results {
    pub start: Option<Start>,
    pub suites: BTreeMap<String, SuiteResults>,
    pub code: HashMap<String, Listing>,
}

impl Results {
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Start(start) => self.start = Some(start),
            Record::Round { files } => self.begin_round(&files),
            Record::Source { file, text } => self.suite(file).text = Some(text),
            Record::Code { id, listing } => _ = self.code.insert(id, listing),
            Record::Test(test) => _ = self.suite(test.file.clone()).tests.insert(test.index, test),
            Record::Error { file, findings } => self.suite(file).errors = findings,
            Record::Cancelled | Record::Listed { .. } | Record::Summary(_) | Record::Unknown => {}
        }
    }

    fn suite(&mut self, file: String) -> &mut SuiteResults {
        self.suites.entry(file).or_default()
    }

    fn begin_round(&mut self, files: &[String]) {
        self.suites.retain(|file, _| !files.contains(file) && Path::new(file).exists());
        self.suites.values_mut().for_each(|suite| suite.is_old = true);
        let used: HashSet<String> = self.tests().flat_map(|test| test.code.clone()).collect();
        self.code.retain(|id, _| used.contains(id));
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.suites.values().flat_map(|suite| suite.tests.values())
    }

    pub fn of_this_round(&self) -> impl Iterator<Item = (&String, &SuiteResults)> {
        self.suites.iter().filter(|(_, suite)| !suite.is_old)
    }

    /// The last round's summary, with the counts of every suite.
    pub fn totals(&self, last: &Summary) -> Summary {
        let not_loaded = self.suites.values().filter(|suite| !suite.errors.is_empty()).count();
        let Summary { passed, failed, skipped, warnings, waived, lanes, paths, .. } = counts(self.tests());
        Summary {
            passed,
            failed,
            skipped,
            warnings,
            waived,
            lanes,
            paths,
            not_loaded,
            still_failing: 0,
            ..last.clone()
        }
    }
}

pub(super) fn counts<'a>(tests: impl IntoIterator<Item = &'a Test>) -> Summary {
    let mut summary = Summary::default();
    for test in tests {
        match test.status {
            Status::Passed => summary.passed += 1,
            Status::Failed => summary.failed += 1,
            Status::Skipped => summary.skipped += 1,
        }
        summary.warnings += test.warnings.len();
        summary.waived += test.waived.len();
        summary.lanes = summary.lanes.saturating_add(test.lanes);
        summary.paths.extend(&test.paths);
    }
    summary
}

/// A key that is the same for failures which one change is likely to fix.
pub(super) fn cause(test: &Test) -> String {
    let Some(first) = test.findings.first() else { return String::new() };
    // Of these kinds, one line can go wrong in ways that have nothing in common.
    let includes_message =
        first.kind.is_mistake() || matches!(first.kind, Kind::Unsupported | Kind::InvalidPtx | Kind::DeviceFault);
    let words: String = first.headline().chars().filter(|c| includes_message && c.is_alphabetic()).collect();
    let kinds = test.findings.iter().map(|finding| finding.kind).unique().join(" ");
    format!("{kinds} {:?} {:?} {words}", first.file, first.line)
}

/// The failed tests, grouped by cause. No group is empty.
pub(super) fn by_cause<'a>(tests: impl IntoIterator<Item = &'a Test>) -> Vec<Vec<&'a Test>> {
    group(tests.into_iter().filter(|test| test.status == Status::Failed), |test| cause(test))
}

/// The warnings that have not become findings, each with its test, grouped by cause. No group is empty.
pub(super) fn warnings_by_cause<'a>(tests: impl Iterator<Item = &'a Test>) -> Vec<Vec<(&'a Test, &'a Finding)>> {
    let words = |warning: &Finding| String::from_iter(warning.headline().chars().filter(|c| c.is_alphabetic()));
    let warnings = tests.flat_map(|test| test.open_warnings().map(move |warning| (test, warning)));
    group(warnings, |(_, warning)| (warning.file.clone(), warning.line, words(warning)))
}

/// Groups in the order of their first members.
pub(super) fn group<T, K: std::hash::Hash + Eq>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}
