//! `coverage`: shows what the tests do not reach, and tests that would.

mod matrix;

use super::{
    CliError,
    arguments::Choice,
    console::{Console, excerpt},
};
use crate::{
    base::Location,
    check::Path,
    data::{Edge, Type},
    probe::coverage::{self, Branch, Coverage, Fork, News, Operation},
    report::words::{count, list},
    runner::{Event, Exit, Summary},
    script::Verdict,
};
use serde_json::json;
use std::{io, time::Instant};

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    choice: Choice,
    /// Give matrices for the operations that no kernel uses too
    #[arg(long)]
    all: bool,
}

pub(super) fn coverage(Options { choice, all }: &Options) -> Result<Exit, CliError> {
    let (started, mut console) = (Instant::now(), Console::new(choice.execution.json.as_ref())?);
    let survey = console.survey(choice, Some(vec![Path::Emulator]))?;
    console.begin(Some(survey.tests.len() as u64));
    let (mut tests, mut by_hand, mut unmeasured) = (Summary::default(), 0, 0);
    let coverage = coverage::measure(&survey, |news| match news {
        News::Test(result, launches) => {
            console.bar.inc(1);
            by_hand += launches;
            let event = Event::Test(*result);
            tests.add(&event);
            match event {
                Event::Test(result) if !matches!(result.verdict, Verdict::Passed) => console.test(result),
                _ => Ok(()),
            }
        }
        News::Unmeasured(at, failure) => {
            unmeasured += 1;
            let why = failure.findings[0].to_string();
            console.say(&format!("not measured: {why}\n{}", excerpt(&at)))?;
            console.event(&placed(&at, json!({ "event": "unmeasured", "message": why })))
        }
    })?;
    console.print_failures()?;

    let ways = kernels(&coverage, &mut console)?;
    let [operations, edges] = operations(&coverage, *all, &mut console)?;
    console.event(&json!({
        "event": "summary", "passed": tests.passed, "failed": tests.failed, "skipped": tests.skipped, "lanes": tests.lanes,
        "operations": operations, "edges": edges, "ways": ways, "unmeasured": unmeasured, "seconds": started.elapsed().as_secs_f64(),
    }))?;
    console.say(&format!(
        "{} ({:.1?}) reached {ways} ways through branches, {operations} typed operations, and {edges} edge values of those.",
        count(tests.passed, "test"),
        started.elapsed()
    ))?;
    let remarks = [
        (!all && operations.reached < operations.of).then(|| "`--all` gives matrices for the other operations.".into()),
        (tests.failed > 0).then(|| format!("Not counted: {} that failed.", count(tests.failed, "test"))),
        (by_hand > 0).then(|| format!("Not counted: {} outside `check`.", count(by_hand, "run"))),
        (unmeasured > 0).then(|| format!("Not counted: {} that could not be measured.", count(unmeasured, "check"))),
    ];
    remarks.iter().flatten().try_for_each(|remark| console.say(remark))?;
    Ok(match tests.exit() {
        Exit::Passed if unmeasured > 0 => Exit::NothingToTrust,
        exit => exit,
    })
}

#[derive(Clone, Copy, Default, serde::Serialize)]
struct Share {
    reached: usize,
    of: usize,
}

impl Share {
    fn add(&mut self, missed: usize, of: usize) {
        (self.reached, self.of) = (self.reached + of - missed, self.of + of);
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{} of {}", self.reached, self.of))
    }
}

fn placed(at: &Location, mut event: serde_json::Value) -> serde_json::Value {
    (event["file"], event["line"]) = (json!(at.source.path.to_string_lossy()), json!(at.line));
    event
}

fn names(edges: &[Edge]) -> Vec<String> {
    edges.iter().map(Edge::to_string).collect()
}

fn never(branch: &Branch, way: bool) -> String {
    match (&branch.fork, way) {
        (Fork::When, true) => "the condition never holds".into(),
        (Fork::When, false) => "the condition never fails".into(),
        (Fork::LoopExit, true) => "no thread leaves the loop here".into(),
        (Fork::LoopExit, false) => "no thread stays in the loop here".into(),
        (Fork::Guard { spelling, .. }, true) => format!("a guarded `{spelling}` never runs"),
        (Fork::Guard { spelling, .. }, false) => format!("a guarded `{spelling}` is never passed over"),
    }
}

fn kernels(coverage: &Coverage, console: &mut Console) -> io::Result<Share> {
    let mut all = Share::default();
    for (kernel, found) in coverage.kernels() {
        let mut ways = Share::default();
        [&mut ways, &mut all].into_iter().for_each(|share| share.add(found.missed.len(), found.ways));
        let missed =
            found.missed.iter().map(|(branch, way)| placed(&branch.at, json!({ "message": never(branch, *way) })));
        let inputs = found
            .inputs
            .iter()
            .map(|(name, ty, unmet)| json!({ "name": name, "type": ty.to_string(), "unmet": names(unmet) }));
        let event = json!({ "event": "kernel", "name": kernel.name, "ways": ways, "missed": Vec::from_iter(missed), "inputs": Vec::from_iter(inputs) });
        console.event(&placed(&kernel.at, event))?;

        let mut text = String::new();
        for here in found.missed.chunk_by(|(a, _), (b, _)| a.at == b.at) {
            let mut sayings: Vec<String> = here.iter().map(|(branch, way)| never(branch, *way)).collect();
            sayings.sort();
            sayings.dedup();
            text.extend([excerpt(&here[0].0.at), format!("    {}\n", sayings.join("; "))]);
        }
        // Integers are mostly indices and counts, which have no business at their type's limits.
        for (name, ty, unmet) in found.inputs.iter().filter(|(_, ty, unmet)| ty.is_float() && !unmet.is_empty()) {
            text.push_str(&format!("  `{name}` ({ty}) is never: {}\n", list(unmet)));
        }
        if !text.is_empty() {
            let ways = if ways.of > 0 { format!(": {ways} ways") } else { String::new() };
            console.say(&format!("kernel `{}` at {}{ways}\n{text}", kernel.name, kernel.at))?;
        }
    }
    Ok(all)
}

/// Gives the share of the operations that ran, and of the edge values of those.
fn operations(coverage: &Coverage, wants_all: bool, console: &mut Console) -> io::Result<[Share; 2]> {
    let (mut totals, mut rows, mut gaps) = ([Share::default(); 2], String::new(), Vec::new());
    for of_type in Operation::all().chunk_by(|a, b| a.ty == b.ty) {
        let (ty, mut shares): (Type, _) = (of_type[0].ty, [Share::default(); 2]);
        for &operation in of_type {
            let (has_run, unmet) = (coverage.has_run(operation), coverage.unmet(operation));
            for [operations, edges] in [&mut totals, &mut shares] {
                operations.add(usize::from(!has_run), 1);
                if has_run {
                    edges.add(unmet.len(), operation.edges().count());
                }
            }
            gaps.extend((if has_run { !unmet.is_empty() } else { wants_all }).then_some(operation));
            console.event(&json!({
                "event": "operation", "name": operation.form.to_string(), "type": ty.to_string(), "reached": has_run, "unmet": names(&unmet),
            }))?;
        }
        if shares[0].reached > 0 {
            rows.push_str(&format!("{:<6}{:>12}{:>14}\n", ty.to_string(), shares[0], shares[1]));
        }
    }
    if !gaps.is_empty() {
        let script = matrix::reaching(&gaps);
        console.event(&json!({ "event": "matrix", "script": script }))?;
        console.say(&format!("// These reach what is missing of {}.\n{script}", count(gaps.len(), "operation")))?;
    }
    if !rows.is_empty() {
        console.say(&format!("{:<6}{:>12}{:>14}\n{rows}", "type", "operations", "edge values"))?;
    }
    Ok(totals)
}
