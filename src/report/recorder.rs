//! Turns the runner's events into records.

use super::{
    Severity,
    record::{self, Coloured, FORMAT, Place, Record, Start, Status, Test},
    render,
    words::quote,
};
use crate::{
    base::Location,
    finding::{Finding, Waiver},
    runner::{Event, Listing, TestResult},
    script::Verdict,
};
use std::{collections::HashSet, path::Path};

/// Generated code is many times the size of all else. Passed tests stop early, to leave room for failed ones.
const MAX_CODE_BYTES: usize = 6 << 20;
const MAX_CODE_BYTES_FOR_A_PASS: usize = 2 << 20;

#[derive(Default)]
pub struct Recorder {
    /// What a command needs, beside the file and the name, to repeat a test of this run.
    options: String,
    /// The flags that a command needs to repeat a failure, but in which shards may differ.
    pub limits: String,
    /// What repeats any of the tests, if that is not `run`.
    pub command: Option<String>,
    run_id: Option<String>,
    code_ids: HashSet<String>,
    code_bytes: usize,
}

impl Recorder {
    pub fn new(options: String, run_id: Option<String>) -> Self {
        Self { options, run_id, ..Self::default() }
    }

    pub(super) fn records(&mut self, event: &Event) -> Vec<Record> {
        vec![match event {
            Event::Printed(_) | Event::Hint(_) | Event::Burst(_) | Event::SuiteDone { .. } => return Vec::new(),
            Event::Cancelled => Record::Cancelled,
            Event::Began { shard, .. } => {
                (self.code_ids, self.code_bytes) = Default::default();
                Record::Start(Start {
                    format: FORMAT,
                    version: env!("CARGO_PKG_VERSION").into(),
                    run_id: self.run_id.clone(),
                    options: self.options.trim().into(),
                    shard: shard.clone(),
                })
            }
            Event::Round(files) => Record::Round { files: files.iter().map(|file| text(file)).collect() },
            Event::Loaded { source, .. } => Record::Source { file: text(&source.path), text: source.text.clone() },
            Event::Listed { file, name } => Record::Listed { name: name.clone(), file: text(file) },
            Event::NotLoaded { file, failure } => {
                Record::Error { file: text(file), findings: findings(&failure.findings) }
            }
            Event::Test(result) => return self.test(result),
            Event::Summary(summary) => Record::Summary(summary.clone()),
        }]
    }

    fn test(&mut self, result: &TestResult) -> Vec<Record> {
        let TestResult { name, file, tally, .. } = result;
        let (status, reason, evidence) = match &result.verdict {
            Verdict::Passed => (Status::Passed, None, Vec::new()),
            Verdict::Failed(failure) => (Status::Failed, None, failure.evidence.clone()),
            Verdict::Skipped(why) => (Status::Skipped, Some(why.clone()), Vec::new()),
        };
        let mut records = Vec::new();
        let code: Vec<_> =
            result.listings.iter().filter_map(|listing| self.code(listing, status, &mut records)).collect();
        let joiner = if name.starts_with('-') { '=' } else { ' ' };
        let (options, limits) = (&self.options, &self.limits);
        let run = || format!("vyre-script run {} --filter{joiner}{}", quote(&text(file)), quote(name));
        let repeat = || result.is_scripted.then(|| format!("{} --exact{options}{limits}", run()));
        records.push(Record::Test(Test {
            name: name.clone(),
            file: text(file),
            status,
            paths: tally.paths.clone(),
            lanes: tally.lanes,
            seconds: result.time.as_secs_f64(),
            findings: findings(result.findings()),
            warnings: described(&tally.warnings, Severity::Warning),
            reason,
            waived: tally.waived.iter().flat_map(waived).collect(),
            idioms: tally.idioms.clone(),
            notes: tally.notes.iter().cloned().chain(tally.waived.iter().map(waiver_note)).collect(),
            output: tally.printed.clone(),
            index: result.index,
            line: result.at.as_ref().filter(|at| at.source.path == *file).map(|at| at.line),
            evidence,
            is_code_left_out: code.len() < result.listings.len(),
            code,
            repeat: (status == Status::Failed).then(|| self.command.clone().or_else(repeat)).flatten(),
        }));
        records
    }

    /// Gives the listing's id, unless there is no room for it.
    fn code(&mut self, listing: &Listing, status: Status, records: &mut Vec<Record>) -> Option<String> {
        let id = format!("{:.16}", blake3::hash(listing.ptx.as_bytes()).to_hex());
        if !self.code_ids.contains(&id) {
            let bytes = self.code_bytes + listing.ir.len() + listing.ptx.len() + listing.cuda.len();
            if bytes > if status == Status::Failed { MAX_CODE_BYTES } else { MAX_CODE_BYTES_FOR_A_PASS } {
                return None;
            }
            self.code_bytes = bytes;
            self.code_ids.insert(id.clone());
            records.push(Record::Code { id: id.clone(), listing: listing.clone() });
        }
        Some(id)
    }
}

pub(super) fn text(path: &Path) -> String {
    path.display().to_string()
}

pub(super) fn findings(findings: &[Finding]) -> Vec<record::Finding> {
    described(findings, Severity::Error)
}

fn waived((finding, waiver): &(Finding, Waiver)) -> Option<record::Waived> {
    let finding = described(std::slice::from_ref(finding), Severity::Warning).pop()?;
    Some(record::Waived { finding, why: waiver.why.clone() })
}

fn waiver_note((finding, waiver): &(Finding, Waiver)) -> String {
    format!("waived {waiver} ({}): {}", waiver.why, finding.headline())
}

fn described(findings: &[Finding], severity: Severity) -> Vec<record::Finding> {
    let place =
        |(label, at): &(String, Location)| Place { label: label.clone(), file: text(&at.source.path), line: at.line };
    let finding = |finding: &Finding| record::Finding {
        kind: finding.kind(),
        message: finding.with_advice(),
        file: finding.at.as_ref().map(|at| text(&at.source.path)),
        line: finding.at.as_ref().map(|at| at.line),
        related: finding.related.iter().map(place).collect(),
        rendered: Coloured(render(finding, severity)),
    };
    findings.iter().map(finding).collect()
}
