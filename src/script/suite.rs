//! One script file, loaded: its tests, and running one of them.

use super::{
    bindings,
    call::{Outcome, Stop},
    convert::constants,
    deep_copy::deep_copy,
    files::{Files, Importer},
    frozen::Frozen,
    guards::{POWER_GUARD, SWITCH_GUARD},
    host::{Host, TestState},
    manual::Chapter,
    verdict::{Settled, Unsettled, Verdict},
};
use crate::{
    backend::Backend,
    base::{Dependencies, Location, RunContext, Source, shorten, watchdog},
    check::{CheckContext, Checked, Checker, Failure, Golden, GoldenTest, Path, SanitizerSettings},
    data::{Rng, Tensor, Type},
    device::Devices,
    finding::{Finding, Kind},
    sanitize::Deadline,
};
use rhai::{Dynamic, Engine, FnPtr, Identifier, Map, NativeCallContext, OptimizationLevel};
use std::{cell::Cell, path::PathBuf, rc::Rc, sync::Arc, time::Duration};

const MAX_CALL_DEPTH: usize = 400;
const MAX_EXPRESSION_DEPTH: usize = 1000;
const OPERATIONS_PER_DEADLINE_CHECK: u64 = 256;

#[derive(Clone)]
pub struct Settings {
    pub devices: Arc<Devices>,
    pub paths: Option<Vec<Path>>,
    pub backend: Option<Arc<Backend>>,
    pub seed: u64,
    pub timeout: Duration,
    /// The suites and folders that the user named. Beside the working folder, scripts may write only there.
    pub writable: Vec<PathBuf>,
    pub golden: Option<Arc<Golden>>,
    pub allows_exec: bool,
    /// A warning fails its test.
    pub is_strict: bool,
    pub sanitizer: SanitizerSettings,
}

impl Settings {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    pub fn new(devices: Arc<Devices>) -> Self {
        let (paths, writable, golden, allows_exec, is_strict, sanitizer) = Default::default();
        Self {
            devices,
            paths,
            backend: None,
            seed: 0,
            timeout: Self::DEFAULT_TIMEOUT,
            writable,
            golden,
            allows_exec,
            is_strict,
            sanitizer,
        }
    }

    /// For one test.
    pub fn check_context(&self) -> CheckContext {
        let mut context = CheckContext::new(self.devices.clone(), self.paths.clone(), self.timeout);
        context.backend = self.backend.clone();
        context.sanitizer = SanitizerSettings { seed: self.seed, ..self.sanitizer.clone() };
        context
    }
}

/// The imports and constants that were in force at a declaration, which its closure needs later.
#[expect(deprecated, reason = "Rhai marks this as unstable, and has no other way to keep them")]
pub(super) struct SavedContext(rhai::NativeCallContextStore);

#[expect(deprecated, reason = "see the type")]
impl SavedContext {
    pub fn of(context: &NativeCallContext) -> Self {
        Self(context.store_data())
    }

    fn context<'a>(&'a self, engine: &'a Engine) -> NativeCallContext<'a> {
        self.0.create_context(engine)
    }
}

#[derive(Clone)]
pub(super) struct DeclaredTest {
    pub name: String,
    pub tags: Rc<[String]>,
    pub at: Location,
    pub closure: Rc<FnPtr>,
    pub case: Option<Case>,
    pub saved_context: Rc<SavedContext>,
}

/// The map that a test's closure is given.
#[derive(Clone)]
pub(super) enum Case {
    Listed(Dynamic),
    /// By its number among a matrix's, with the last axis changing fastest. Every thread declares all of a file's tests
    /// and runs a few, so the map is made only then.
    Combination(Rc<[(Identifier, Vec<Dynamic>)]>, usize),
}

impl Case {
    /// A copy that the script may change.
    pub fn map(&self) -> Outcome {
        match self {
            Self::Listed(map) => deep_copy(map),
            &Self::Combination(ref axes, mut number) => {
                let fields = axes.iter().rev().map(|(key, values)| {
                    let place = number % values.len();
                    number /= values.len();
                    (key.clone(), values[place].clone())
                });
                deep_copy(&Map::from_iter(fields).into())
            }
        }
    }
}

pub struct Suite {
    engine: Engine,
    host: Rc<Host>,
    seed: u64,
    timeout: Duration,
    golden: Option<Arc<Golden>>,
    is_strict: bool,
}

impl Suite {
    /// Runs the file's top level, which declares its tests. The outcome is that top level's.
    pub fn load(source: Arc<Source>, settings: &Settings) -> (Self, Settled) {
        let Settings { seed, timeout, writable, golden, allows_exec, is_strict, .. } = settings.clone();
        let file_name = source.path.file_name().unwrap_or_default().to_string_lossy();
        let host = Rc::new(Host {
            files: Files::new(source.clone(), writable),
            tests: Default::default(),
            frozen: Default::default(),
            is_loading: Cell::new(true),
            allows_exec,
            checker: Checker::new(settings.check_context()).into(),
            state: TestState::new(Rng::named(seed, &file_name)).into(),
            recording: Default::default(),
            kernels_begun: Cell::new(0),
            kernels_listed: Cell::new(0),
            usages: Default::default(),
            chapters: Default::default(),
        });
        settings.backend.iter().for_each(|backend| host.files.dependencies.borrow_mut().will_read(&backend.file));
        let suite = Self { engine: engine(&host), host, seed, timeout, golden, is_strict };
        let run = |ast| {
            suite.host.frozen.replace(Frozen::new(&ast));
            suite.engine.run_ast(&ast).map_err(|error| suite.host.explain(&error))
        };
        let compiled = suite.host.files.compile(&suite.engine, &source);
        let result = compiled.and_then(run).and_then(|()| suite.require_distinct_names());
        suite.host.is_loading.set(false);
        let outcome = suite.conclude(result, None).settle();
        (suite, outcome)
    }

    /// Loads a suite that we have generated, and runs its first test.
    pub fn run_first_test(source: Arc<Source>, settings: &Settings) -> Checked<()> {
        let (suite, loaded) = Self::load(source, settings);
        match suite.tests().first().map_or(loaded.verdict, |(name, ..)| suite.run(0, name).settle().verdict) {
            Verdict::Failed(failure) => Err(failure),
            _ => Ok(()),
        }
    }

    /// Each test's name, tags and place.
    pub fn tests(&self) -> Vec<(String, Rc<[String]>, Location)> {
        self.host.tests.borrow().iter().map(|test| (test.name.clone(), test.tags.clone(), test.at.clone())).collect()
    }

    /// The help that the bindings have registered.
    pub(super) fn chapters(&self) -> Vec<Chapter> {
        self.host.chapters.borrow().iter().filter(|chapter| !chapter.entries.is_empty()).cloned().collect()
    }

    /// The files beside its own that the suite has read or looked for since this was last asked.
    pub fn take_dependencies(&self) -> Dependencies {
        self.host.files.dependencies.take()
    }

    /// Each test is to tell of so many of the kernels that it launched last.
    pub fn list_kernels(&self, count: usize) {
        self.host.kernels_listed.set(count);
    }

    /// For the next test that runs.
    pub fn probe(&mut self, probing: crate::check::Probing, timeout: Duration) {
        let mut checker = self.host.checker.borrow_mut();
        checker.context.wants_first_finding = probing.is_terse;
        (checker.probing, self.timeout) = (probing, timeout);
    }

    /// `name` guards against a top level that declares other tests each time that it runs.
    pub fn run(&self, index: usize, name: &str) -> Unsettled {
        let Some(test) = self.host.tests.borrow().get(index).filter(|test| test.name == name).cloned() else {
            let failure = Failure::mistake(
                "the file declared other tests when it was loaded again",
                "keep test names free of the time and of files that tests write",
            );
            return self.conclude(Err(failure.at(&self.host.files.suite.at(1, 0))), None);
        };
        self.host.state.replace(TestState::new(Rng::named(self.seed, name)));
        self.host.checker.borrow_mut().context.deadline = Deadline::after(self.timeout);
        self.host.checker.borrow_mut().golden_test =
            self.golden.clone().map(|golden| GoldenTest::new(golden, &self.host.files.suite.path, name));
        let call = || {
            let closure = self.host.copy_closure(&test.closure)?;
            let case: Vec<Dynamic> = test.case.iter().map(Case::map).collect::<Result<_, _>>()?;
            closure.call_raw(&test.saved_context.context(&self.engine), None, case).map_err(Stop::Rhai)
        };
        let result = call().map_err(|stop| self.host.failure(stop)).and_then(|value| require_not_false(&value));
        self.conclude(result.map_err(|failure| failure.at(&test.at)), Some(test.at))
    }

    fn conclude(&self, result: Checked<()>, test: Option<Location>) -> Unsettled {
        let state = self.host.state.replace(TestState::new(Rng::new(0)));
        let verdict = match (state.failures.into_iter().next(), state.skipped, result) {
            (Some(failure), ..) | (None, None, Err(failure)) => Verdict::Failed(failure),
            (None, Some(mut why), _) => {
                shorten(&mut why, Finding::MAX_MESSAGE_BYTES);
                Verdict::Skipped(why)
            }
            (None, None, Ok(())) => Verdict::Passed,
        };
        let mut checker = self.host.checker.borrow_mut().take();
        for mistake in state.checks_not_run.into_iter().filter(|_| matches!(verdict, Verdict::Passed)) {
            let warning =
                Finding::new(Kind::Uncompared, format!("`try` hides that a check may never have run: {mistake}"));
            let fix = "correct it; to test for the mistake, use `expect_finding(\"script\", || …)`";
            checker.context.warn(Finding { at: mistake.at, ..warning.fix(fix) });
        }
        Unsettled {
            verdict,
            checker,
            is_strict: self.is_strict,
            launched: state.launched.kernels.into(),
            expected_failure: state.expected_failure,
            test,
        }
    }

    fn require_distinct_names(&self) -> Checked<()> {
        let (tests, mut seen) = (self.host.tests.borrow(), rustc_hash::FxHashSet::default());
        let Some(second) = tests.iter().find(|test| !seen.insert(&test.name)) else { return Ok(()) };
        let fix = "rename one; in a loop, put the loop's value in the name";
        Err(Failure::mistake(format!("two tests are named `{}`", second.name), fix).at(&second.at))
    }
}

impl Drop for Suite {
    /// The tests hold closures, which can hold the host that holds the tests.
    fn drop(&mut self) {
        self.host.tests.take();
        self.host.frozen.take();
    }
}

/// For what a test's or a property's closure gives.
pub(super) fn require_not_false(value: &Dynamic) -> Checked<()> {
    let has_false_lane = |lanes: &Tensor| lanes.ty() == Type::Bool && lanes.iter().any(|lane| lane.bits == 0);
    if value.as_bool() == Ok(false) || value.read_lock::<Tensor>().is_some_and(|lanes| has_false_lane(&lanes)) {
        let message = "this ends in a condition that is false, and that nothing asserts";
        return Err(Failure::mistake(message, "write `assert(condition)` or `assert_eq(a, b)`"));
    }
    Ok(())
}

fn engine(host: &Rc<Host>) -> Engine {
    thread_local!(static STANDARD: Rc<rhai::Module> = rhai::packages::Package::as_shared_module(&rhai::packages::StandardPackage::new()));
    let mut engine = Engine::new_raw();
    engine.register_global_module(STANDARD.with(Rc::clone));
    // Either shortcut would evaluate an operator on a lane's value without calling our overload.
    engine.set_optimization_level(OptimizationLevel::None).set_fast_operators(false);
    engine.set_strict_variables(true).set_fail_on_invalid_map_property(true);
    engine.set_max_call_levels(MAX_CALL_DEPTH).set_max_expr_depths(MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_DEPTH);
    engine.set_module_resolver(Importer::new(host.clone())).disable_symbol("eval");
    // These fail only for a name that is taken, and ours are not. Rhai ends an expression at precedence 1, and `**` has 190.
    let _ = engine.register_custom_operator(SWITCH_GUARD, 2);
    let _ = engine.register_custom_operator(POWER_GUARD, 189);

    let constants = Vec::from_iter(constants());
    #[expect(deprecated, reason = "Rhai marks these two hooks as unstable")]
    {
        let syntax = host.files.syntax.clone();
        engine.on_parse_token(move |token, position, _| syntax.inspect(token, position));
        engine.on_var(move |name, index, context| {
            Ok(constants
                .iter()
                .find(|(known, _)| index == 0 && known == name && !context.scope().contains(name))
                .map(|(_, value)| value.clone()))
        });
    }
    let timed = host.clone();
    let operations = Cell::new(0u64);
    engine.on_progress(move |_| {
        let is_check_due = operations.replace(operations.get() + 1).is_multiple_of(OPERATIONS_PER_DEADLINE_CHECK);
        let is_out_of_time = || {
            let left = timed.checker.borrow().context.deadline.left();
            watchdog::set(left);
            left.is_zero()
        };
        (RunContext::is_cancelled() || (is_check_due || watchdog::is_postponed()) && is_out_of_time())
            .then_some(Dynamic::UNIT)
    });
    let (printing, debugging) = (host.clone(), host.clone());
    engine.on_print(move |text| printing.checker.borrow_mut().context.tally.print(&format!("{text}\n")));
    engine.on_debug(move |text, _, _| debugging.checker.borrow_mut().context.tally.print(&format!("{text}\n")));
    bindings::install(&mut engine, host);
    engine
}
