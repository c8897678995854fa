//! What the bindings of one loaded suite share.

use super::{files::Files, manual::Chapter, recording::Recording, suite::DeclaredTest};
use crate::{
    check::{Checker, Failure, Kernel},
    data::Rng,
    finding::Finding,
};
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

pub(super) struct Host {
    pub files: Files,
    pub tests: RefCell<Vec<DeclaredTest>>,
    /// Tests can be declared only while this holds.
    pub is_loading: Cell<bool>,
    /// The user lets scripts run their Python.
    pub allows_exec: bool,
    pub checker: RefCell<Checker>,
    pub state: RefCell<TestState>,
    /// The kernel whose closure is running.
    pub recording: RefCell<Option<Recording>>,
    pub kernels_begun: Cell<u64>,
    /// How each of our functions is called, by name.
    pub usages: RefCell<BTreeMap<String, String>>,
    pub chapters: RefCell<Vec<Chapter>>,
}

/// What has happened in the running test, or in the file's top level.
pub(super) struct TestState {
    pub rng: Rng,
    /// Kept here as well as thrown, so that `try` cannot swallow one.
    pub failures: Vec<Failure>,
    /// The mistakes that have ended a check or an assertion before its verdict.
    pub checks_not_run: Vec<Finding>,
    pub skipped: Option<String>,
    pub expected_failure: Option<String>,
    pub launched: Vec<Rc<Kernel>>,
}

impl TestState {
    pub fn new(rng: Rng) -> Self {
        Self {
            rng,
            failures: Vec::new(),
            checks_not_run: Vec::new(),
            skipped: None,
            expected_failure: None,
            launched: Vec::new(),
        }
    }
}
