//! What `mutate` shows: each fault that no test notices.

use super::{ProbeReporter, excerpt, joined, place};
use crate::{
    probe::{
        TestList,
        mutate::{Mutant, MutantStatus, MutationEvent},
    },
    report::words::count,
    runner::{Exit, Summary},
};
use serde_json::json;
use std::io;

pub struct MutationReport {
    reporter: ProbeReporter,
    is_verbose: bool,
    killed: usize,
    /// Those of `killed` that only the unmutated reference's answer has caught.
    by_reference: usize,
    survived: usize,
    equivalent: usize,
    accepted: usize,
    remarks: Vec<String>,
}

impl MutationReport {
    pub fn new(mut reporter: ProbeReporter, list: &TestList, is_verbose: bool) -> Self {
        reporter.start_bar(Some(list.tests.len() as u64));
        Self {
            reporter,
            is_verbose,
            killed: 0,
            by_reference: 0,
            survived: 0,
            equivalent: 0,
            accepted: 0,
            remarks: Vec::new(),
        }
    }

    pub fn add(&mut self, event: MutationEvent) -> io::Result<()> {
        let (Mutant { at, what }, status) = match event {
            MutationEvent::Test(result) => return self.reporter.test(*result),
            MutationEvent::Mutant(mutant, status) => (mutant, status),
            MutationEvent::Remark(remark) => {
                self.remarks.push(remark);
                return Ok(());
            }
        };
        let (status, details, explanation) = match status {
            MutantStatus::Killed { test, kind, by_reference } => {
                self.killed += 1;
                self.by_reference += usize::from(by_reference);
                self.reporter.bar.set_message(format!("{} killed", self.killed));
                ("killed", json!({ "test": test, "kind": kind, "by_reference": by_reference }), None)
            }
            MutantStatus::Survived { test, outputs_changed } => {
                self.survived += 1;
                let (why, fix) = match outputs_changed {
                    true => (
                        format!("The outputs change, and `{test}` still passes."),
                        "tighten its tolerance, or state what every output should hold",
                    ),
                    false => (
                        format!("No output changes, in `{test}` or any other test."),
                        "add inputs or sizes on which this makes a difference; if none can, `[[accept]]` it in vyre-script.toml",
                    ),
                };
                let details = json!({ "test": test, "outputs_changed": outputs_changed });
                ("survived", details, Some(format!("{why}\n  Fix: {fix}")))
            }
            MutantStatus::Accepted(why) => {
                self.accepted += 1;
                ("accepted", json!({ "reason": why }), self.is_verbose.then(|| format!("Why: {why}")))
            }
            MutantStatus::Equivalent(reason) => {
                self.equivalent += 1;
                ("equivalent", json!({ "reason": reason }), self.is_verbose.then(|| format!("Proof: {reason}.")))
            }
        };
        if let Some(why) = explanation {
            self.reporter.say(&format!("{status}: {what}\n{}  {why}\n", excerpt(&at)))?;
        }
        let mutation = json!({ "column": at.column, "mutation": what });
        self.reporter.event(&joined([json!({ "event": "mutant", "status": status }), place(&at), mutation, details]))
    }

    pub fn finish(self) -> io::Result<Exit> {
        let Self { mut reporter, killed, by_reference, survived, equivalent, accepted, remarks: others, .. } = self;
        reporter.print_failures()?;
        let (Summary { passed, failed, .. }, time) = (reporter.tests.clone(), reporter.started.elapsed());
        // Rounded down, so that a survivor never shows as 100%.
        let score = |kills: usize| {
            (1000 * kills)
                .checked_div(killed + survived)
                .map(|it| format!(" ({}.{}%)", it / 10, it % 10))
                .unwrap_or_default()
        };
        let (all, tests) = (count(killed + survived + equivalent + accepted, "mutant"), count(passed, "test"));
        let (stated, are_accepted) = (killed - by_reference, (accepted > 0).then(|| format!(", {accepted} accepted")));
        let by_standing_in =
            (by_reference > 0).then(|| format!(" by stated answers, {by_reference} more by the reference"));
        let text = format!(
            "{all} in {tests} ({time:.1?}): {stated} killed{}{}, {survived} survived, {equivalent} equivalent{}",
            score(stated),
            by_standing_in.unwrap_or_default(),
            are_accepted.unwrap_or_default(),
        );
        let remarks = [
            (by_reference > 0).then(|| format!("With those, {killed} are killed{}. They fell to checks that state no answer, which would pass if the script itself had the fault; see `--stated-only`.", score(killed))),
            (failed > 0).then(|| format!("{} failed with no fault injected, and judged no mutant.", count(failed, "test"))),
            (killed + survived == 0).then(|| "No mutant was tried. Fix: choose tests that pass, and that launch a kernel of your own; or add `--std`.".into()),
            (!others.is_empty()).then(|| others.join("\n")),
        ];
        let counts = json!({
            "killed": killed, "killed_by_stated": stated, "survived": survived, "equivalent": equivalent,
            "accepted": accepted, "remarks": others,
        });
        reporter.summary(counts, text, remarks)?;
        Ok(match reporter.tests.exit() {
            Exit::Passed if survived > 0 => Exit::Failed,
            Exit::Passed if killed == 0 => Exit::NothingToTrust,
            exit => exit,
        })
    }
}
