//! One JSON object a line, flushed as it happens.

use super::recorder::{findings, text};
use crate::sanitize::Finding;
use serde_json::json;
use std::{
    io::{self, Write},
    path::Path,
};

pub(super) const MARK: &str = r#"{"event":"#;

pub struct Json(pub Box<dyn Write>);

impl Json {
    pub fn lint(&mut self, file: &Path, errors: &[Finding], warnings: &[Finding]) -> io::Result<()> {
        self.line(&json!({
            "event": "lint", "file": text(file), "valid": errors.is_empty(),
            "findings": findings(errors), "warnings": findings(warnings),
        }))
    }

    pub fn line(&mut self, object: &impl serde::Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(object)?;
        line.push(b'\n');
        self.0.write_all(&line)?;
        self.0.flush()
    }
}
