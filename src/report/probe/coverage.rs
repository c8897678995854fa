//! What `coverage` shows: what the tests do not reach, and tests that would.

use super::{ProbeReporter, excerpt, joined, missing_tests, place};
use crate::{
    data::Edge,
    probe::{
        TestList,
        coverage::{Branch, Coverage, CoverageEvent, Fork, Operation},
    },
    report::words::{count, list},
    runner::{Exit, Summary},
};
use serde_json::json;
use std::io;

pub struct CoverageReport {
    reporter: ProbeReporter,
    /// Suggest tests for the operations that no kernel uses too.
    wants_all: bool,
    /// Launches outside a `check`.
    unchecked: usize,
    unmeasured: usize,
}

impl CoverageReport {
    pub fn new(mut reporter: ProbeReporter, list: &TestList, wants_all: bool) -> Self {
        reporter.start_bar(Some(list.tests.len() as u64));
        Self { reporter, wants_all, unchecked: 0, unmeasured: 0 }
    }

    pub fn add(&mut self, event: CoverageEvent) -> io::Result<()> {
        match event {
            CoverageEvent::Test { result, unchecked_launches } => {
                self.unchecked += unchecked_launches;
                self.reporter.test(*result)
            }
            CoverageEvent::Unmeasured(at, failure) => {
                self.unmeasured += 1;
                let why = failure.findings[0].to_string();
                self.reporter.say(&format!("not measured: {why}\n{}", excerpt(&at)))?;
                self.reporter.event(&joined([json!({ "event": "unmeasured", "message": why }), place(&at)]))
            }
        }
    }

    pub fn finish(self, coverage: &Coverage) -> io::Result<Exit> {
        let Self { mut reporter, wants_all, unchecked, unmeasured } = self;
        reporter.print_failures()?;
        let ways = kernels(coverage, &mut reporter)?;
        let [operations, edges] = operations(coverage, wants_all, &mut reporter)?;
        let (Summary { passed, failed, .. }, time) = (reporter.tests.clone(), reporter.started.elapsed());
        let text = format!(
            "{} ({time:.1?}) reached {ways} ways through branches, {operations} typed operations, and {edges} edge values of those.",
            count(passed, "test"),
        );
        let remarks = [
            (!wants_all && operations.reached < operations.of)
                .then(|| "`--all` gives matrices for the other operations.".into()),
            (failed > 0).then(|| format!("Not counted: {} that failed.", count(failed, "test"))),
            (unchecked > 0).then(|| format!("Not counted: {} outside `check`.", count(unchecked, "run"))),
            (unmeasured > 0)
                .then(|| format!("Not counted: {} that could not be measured.", count(unmeasured, "check"))),
        ];
        let fields = json!({ "operations": operations, "edges": edges, "ways": ways, "unmeasured": unmeasured });
        reporter.summary(fields, text, remarks)?;
        Ok(match reporter.tests.exit() {
            Exit::Passed if unmeasured > 0 => Exit::NothingToTrust,
            exit => exit,
        })
    }
}

#[derive(Clone, Copy, Default, serde::Serialize)]
struct Ratio {
    reached: usize,
    of: usize,
}

impl Ratio {
    fn add(&mut self, missed: usize, of: usize) {
        (self.reached, self.of) = (self.reached + of - missed, self.of + of);
    }
}

impl std::fmt::Display for Ratio {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{} of {}", self.reached, self.of))
    }
}

fn names(edges: &[Edge]) -> Vec<String> {
    edges.iter().map(Edge::to_string).collect()
}

fn describe_gap(branch: &Branch, way: bool) -> String {
    match (&branch.fork, way) {
        (Fork::When, true) => "the condition never holds".into(),
        (Fork::When, false) => "the condition never fails".into(),
        (Fork::LoopExit, true) => "no thread leaves the loop here".into(),
        (Fork::LoopExit, false) => "no thread stays in the loop here".into(),
        (Fork::Guard { spelling, .. }, true) => format!("a guarded `{spelling}` never runs"),
        (Fork::Guard { spelling, .. }, false) => format!("a guarded `{spelling}` is never passed over"),
    }
}

fn kernels(coverage: &Coverage, reporter: &mut ProbeReporter) -> io::Result<Ratio> {
    let mut all = Ratio::default();
    for (kernel, found) in coverage.kernels() {
        let mut ways = Ratio::default();
        [&mut ways, &mut all].into_iter().for_each(|ratio| ratio.add(found.missed.len(), found.ways));
        let missed = found
            .missed
            .iter()
            .map(|(branch, way)| joined([json!({ "message": describe_gap(branch, *way) }), place(&branch.at)]));
        let inputs = found
            .inputs
            .iter()
            .map(|(name, ty, unmet)| json!({ "name": name, "type": ty.to_string(), "unmet": names(unmet) }));
        let event = json!({ "event": "kernel", "name": kernel.name, "ways": ways, "missed": Vec::from_iter(missed), "inputs": Vec::from_iter(inputs) });
        reporter.event(&joined([event, place(&kernel.at)]))?;

        let mut text = String::new();
        for here in found.missed.chunk_by(|(a, _), (b, _)| a.at == b.at) {
            let gaps =
                std::collections::BTreeSet::from_iter(here.iter().map(|(branch, way)| describe_gap(branch, *way)));
            text.extend([excerpt(&here[0].0.at), format!("    {}\n", Vec::from_iter(gaps).join("; "))]);
        }
        // Integers are mostly indices and counts, which no test should take to their type's limits.
        for (name, ty, unmet) in found.inputs.iter().filter(|(_, ty, unmet)| ty.is_float() && !unmet.is_empty()) {
            text.push_str(&format!("  `{name}` ({ty}) is never: {}\n", list(unmet)));
        }
        if !text.is_empty() {
            let ways = if ways.of > 0 { format!(": {ways} ways") } else { String::new() };
            reporter.say(&format!("kernel `{}` at {}{ways}\n{text}", kernel.name, kernel.at))?;
        }
    }
    Ok(all)
}

/// Gives the ratio of the operations that ran, and of the edge values of those.
fn operations(coverage: &Coverage, wants_all: bool, reporter: &mut ProbeReporter) -> io::Result<[Ratio; 2]> {
    let (mut totals, mut rows, mut gaps) = ([Ratio::default(); 2], String::new(), Vec::new());
    for of_type in Operation::all().chunk_by(|a, b| a.ty == b.ty) {
        let (ty, mut ratios) = (of_type[0].ty, [Ratio::default(); 2]);
        for &operation in of_type {
            let (has_run, unmet) = (coverage.has_run(operation), coverage.unmet(operation));
            for [operations, edges] in [&mut totals, &mut ratios] {
                operations.add(usize::from(!has_run), 1);
                if has_run {
                    edges.add(unmet.len(), operation.edges().count());
                }
            }
            gaps.extend((if has_run { !unmet.is_empty() } else { wants_all }).then_some(operation));
            reporter.event(&json!({
                "event": "operation", "name": operation.form.to_string(), "type": ty.to_string(), "reached": has_run, "unmet": names(&unmet),
            }))?;
        }
        if ratios[0].reached > 0 {
            rows.push_str(&format!("{:<6}{:>12}{:>14}\n", ty.to_string(), ratios[0], ratios[1]));
        }
    }
    if !gaps.is_empty() {
        let script = missing_tests::script(&gaps);
        reporter.event(&json!({ "event": "matrix", "script": script }))?;
        reporter.say(&format!("// These reach what is missing of {}.\n{script}", count(gaps.len(), "operation")))?;
    }
    if !rows.is_empty() {
        reporter.say(&format!("{:<6}{:>12}{:>14}\n{rows}", "type", "operations", "edge values"))?;
    }
    Ok(totals)
}
