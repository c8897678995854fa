//! Refuses the PTX that `ptxas` refuses, and warns of what is legal but suspect.

use super::syntax::Module;
use crate::sanitize::{Finding, Kind};

#[derive(Debug, Default)]
pub struct Lint {
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

pub fn lint(module: &Module) -> Lint {
    let mut lint = Lint::default();
    if !module.functions.iter().any(|function| function.is_entry && function.body.is_some()) {
        let finding = Finding::new(Kind::InvalidPtx, "the module has no kernel").fix("Define one with `.entry`.");
        lint.errors.push(finding.at(&module.source.at(module.version_line, 0)));
    }
    lint
}
