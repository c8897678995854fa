//! What the bindings of one loaded suite share.

use super::{
    call::Outcome, deep_copy::copy_but_for, files::Files, frozen::Frozen, manual::Chapter, recording::Recording,
    suite::DeclaredTest,
};
use crate::{
    check::{Checker, Failure, Kernel},
    data::Rng,
    finding::Finding,
};
use rhai::FnPtr;
use rustc_hash::FxHashSet;
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    collections::VecDeque,
    rc::Rc,
};

pub(super) struct Host {
    pub files: Files,
    pub tests: RefCell<Vec<DeclaredTest>>,
    pub frozen: RefCell<Frozen>,
    /// Tests can be declared only while this holds.
    pub is_loading: Cell<bool>,
    /// The user lets scripts run their Python.
    pub allows_exec: bool,
    pub checker: RefCell<Checker>,
    pub state: RefCell<TestState>,
    /// The kernel whose closure is running.
    pub recording: RefCell<Option<Recording>>,
    pub kernels_begun: Cell<u64>,
    /// For [`Launched::add`].
    pub kernels_listed: Cell<usize>,
    /// How each of our functions is called, by name.
    pub usages: RefCell<BTreeMap<String, String>>,
    pub chapters: RefCell<Vec<Chapter>>,
}

impl Host {
    /// For a test, which shares with others nothing that could change.
    pub fn copy_closure(&self, closure: &FnPtr) -> Outcome<FnPtr> {
        let frozen = self.frozen.borrow_mut().of(closure);
        Ok(copy_but_for(&closure.clone().into(), frozen)?.cast())
    }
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
    pub launched: Launched,
}

/// The last few kernels that a test has launched, each once. All of them would keep their code in memory.
#[derive(Default)]
pub(super) struct Launched {
    pub kernels: VecDeque<Rc<Kernel>>,
    addresses: FxHashSet<*const Kernel>,
}

impl Launched {
    pub fn add(&mut self, kernel: &Rc<Kernel>, most: usize) {
        if self.addresses.insert(Rc::as_ptr(kernel)) {
            self.kernels.push_back(kernel.clone());
        }
        if let Some(oldest) = (self.kernels.len() > most).then(|| self.kernels.pop_front()).flatten() {
            self.addresses.remove(&Rc::as_ptr(&oldest));
        }
    }
}

impl TestState {
    pub fn new(rng: Rng) -> Self {
        Self {
            rng,
            failures: Vec::new(),
            checks_not_run: Vec::new(),
            skipped: None,
            expected_failure: None,
            launched: Launched::default(),
        }
    }
}
