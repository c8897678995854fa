//! One JSON object a line, flushed as it happens.

use super::recorder::{findings, text};
use crate::finding::Finding;
use serde_json::json;
use std::{
    io::{self, Write},
    path::Path,
};

pub(super) const MARK: &str = r#"{"event":"#;

pub struct Json {
    out: Box<dyn Write>,
    /// While events come in a burst, their lines are collected here and written at once.
    buffer: Option<Vec<u8>>,
}

impl Json {
    pub fn new(out: Box<dyn Write>) -> Self {
        Self { out, buffer: None }
    }

    pub(super) fn set_buffering(&mut self, is_on: bool) -> io::Result<()> {
        std::mem::replace(&mut self.buffer, is_on.then(Vec::new)).map_or(Ok(()), |lines| self.write(&lines))
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        match &mut self.buffer {
            Some(buffer) => buffer.write_all(lines),
            None => self.out.write_all(lines).and_then(|()| self.out.flush()),
        }
    }

    pub fn lint(&mut self, file: &Path, errors: &[Finding], warnings: &[Finding]) -> io::Result<()> {
        self.line(&json!({
            "event": "lint", "file": text(file), "valid": errors.is_empty(),
            "findings": findings(errors), "warnings": findings(warnings),
        }))
    }

    pub fn line(&mut self, object: &impl serde::Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(object)?;
        line.push(b'\n');
        self.write(&line)
    }
}
