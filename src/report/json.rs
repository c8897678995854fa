//! One JSON object a line, flushed as it happens.

use crate::{data::Location, runner::Event, sanitize::Finding, script::Verdict};
use serde_json::{Value, json};
use std::{
    io::{self, Write},
    path::Path,
};

pub struct Json(pub Box<dyn Write>);

impl Json {
    pub fn report(&mut self, event: &Event) -> io::Result<()> {
        let object = match event {
            Event::Printed(_) | Event::Hint(_) | Event::SuiteDone { .. } => return Ok(()),
            Event::Cancelled => json!({ "event": "cancelled" }),
            Event::Round(files) => {
                json!({ "event": "round", "files": files.iter().map(|file| text(file)).collect::<Value>() })
            }
            Event::Listed { file, name } => json!({ "event": "listed", "name": name, "file": text(file) }),
            Event::NotLoaded { file, failure } => {
                json!({ "event": "error", "file": text(file), "findings": findings(&failure.findings) })
            }
            Event::Test(result) => {
                let (status, reason) = match &result.verdict {
                    Verdict::Passed => ("passed", None),
                    Verdict::Failed(_) => ("failed", None),
                    Verdict::Skipped(why) => ("skipped", Some(why)),
                };
                json!({
                    "event": "test", "name": result.name, "file": text(&result.file), "status": status,
                    "paths": result.tally.paths, "lanes": result.tally.lanes, "seconds": result.time.as_secs_f64(),
                    "findings": findings(result.findings()), "reason": reason, "notes": result.tally.notes, "output": result.tally.printed,
                })
            }
            Event::Summary(summary) => json!({
                "event": "summary", "passed": summary.passed, "failed": summary.failed, "skipped": summary.skipped, "lanes": summary.lanes,
                "errors": summary.not_loaded, "still_failing": summary.still_failing, "paths": summary.paths, "gpu": summary.gpu,
                "lacking": summary.lacking, "stopped": summary.stopped, "seconds": summary.time.as_secs_f64(),
            }),
        };
        self.line(&object)
    }

    pub fn lint(&mut self, file: &Path, errors: &[Finding], warnings: &[Finding]) -> io::Result<()> {
        self.line(&json!({ "event": "lint", "file": text(file), "valid": errors.is_empty(), "findings": findings(errors), "warnings": findings(warnings) }))
    }

    fn line(&mut self, object: &Value) -> io::Result<()> {
        self.0.write_all(format!("{object}\n").as_bytes())?;
        self.0.flush()
    }
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

fn findings(findings: &[Finding]) -> Value {
    let related =
        |(label, at): &(String, Location)| json!({ "label": label, "file": text(&at.source.path), "line": at.line });
    let finding = |finding: &Finding| {
        let message = finding
            .fix
            .as_ref()
            .map_or_else(|| finding.message.clone(), |fix| format!("{}\nFix: {fix}", finding.message));
        json!({
            "kind": finding.kind, "message": message, "file": finding.at.as_ref().map(|at| text(&at.source.path)),
            "line": finding.at.as_ref().map(|at| at.line), "related": finding.related.iter().map(related).collect::<Value>(),
        })
    };
    findings.iter().map(finding).collect()
}
