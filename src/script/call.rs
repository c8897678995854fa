//! How a Rust function becomes a script function: its arguments, and its way of failing.

use super::{
    convert::{FromScript, describe},
    diagnose,
    host::{Host, TestState},
    manual::{Chapter, Entry, parameters, split_signature},
};
use crate::{
    base::Location,
    check::{CheckContext, Checked, Checker, Failure},
    data::Tensor,
    finding::Kind,
    frontend,
};
use rhai::{Dynamic, EvalAltResult, FnNamespace, FnPtr, FuncRegistration, Map, Module, NativeCallContext, RhaiFunc};
use std::{any::TypeId, cell::RefMut, rc::Rc};

/// Why a script function did not return.
pub(super) enum Stop {
    Ours(Failure),
    /// From a closure that we called.
    Rhai(Box<EvalAltResult>),
}

pub(super) type Outcome<T = Dynamic> = Result<T, Stop>;

impl Stop {
    pub fn map_failure(self, change: impl FnOnce(Failure) -> Failure) -> Self {
        if let Self::Ours(failure) = self { Self::Ours(change(failure)) } else { self }
    }
}

impl<E: Into<Failure>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Ours(error.into())
    }
}

pub(super) fn mistake<T>(message: impl Into<String>, fix: impl Into<String>) -> Outcome<T> {
    Err(Failure::mistake(message, fix).into())
}

pub(super) fn value(value: impl Clone + 'static) -> Outcome {
    Ok(Dynamic::from(value))
}

pub(super) struct Call<'a> {
    pub context: &'a NativeCallContext<'a>,
    pub host: &'a Host,
    pub args: Vec<Dynamic>,
    usage: &'a str,
}

impl Call<'_> {
    pub fn at(&self) -> Location {
        self.host.files.locate(self.context.call_position())
    }

    /// The name under which the script has called the function.
    pub fn name(&self) -> &str {
        self.context.fn_name()
    }

    pub fn check_context(&self) -> RefMut<'_, CheckContext> {
        RefMut::map(self.checker(), |checker| &mut checker.context)
    }

    pub fn checker(&self) -> RefMut<'_, Checker> {
        self.host.checker.borrow_mut()
    }

    pub fn state(&self) -> RefMut<'_, TestState> {
        self.host.state.borrow_mut()
    }

    /// The suite then depends on the files that `work` has read.
    pub fn compiling<T>(&self, work: impl FnOnce(&frontend::Context) -> frontend::Result<T>) -> Checked<T> {
        self.checker().context.compiling(&self.host.files.dependencies, work)
    }

    pub fn last_arg<T: FromScript>(&self) -> Outcome<T> {
        self.arg(self.args.len() - 1)
    }

    pub fn arg<T: FromScript>(&self, index: usize) -> Outcome<T> {
        self.convert(&self.args[index], || format!("argument {} of `{}`", index + 1, self.name()))
    }

    pub fn optional<T: FromScript>(&self, index: usize) -> Outcome<Option<T>> {
        (index < self.args.len()).then(|| self.arg(index)).transpose()
    }

    pub fn convert<T: FromScript>(&self, given: &Dynamic, what: impl FnOnce() -> String) -> Outcome<T> {
        let message = || format!("{} must be {}, not {}", what(), T::expected(), describe(given));
        T::from_script(given).map_or_else(|| mistake(message(), format!("write `{}`", self.usage)), Ok)
    }

    /// The map at `index`, if there is one. A key that is not in `known` is an error.
    pub fn options(&self, index: usize, known: &[&str]) -> Outcome<Options<'_>> {
        self.known_options(self.optional(index)?.unwrap_or_default(), known)
    }

    pub fn known_options(&self, map: Map, known: &[&str]) -> Outcome<Options<'_>> {
        if let Some(key) = map.keys().find(|key| !known.contains(&key.as_str())) {
            let fix = diagnose::choices(key, known.iter().copied());
            return mistake(format!("`{}` has no option `{key}`", self.name()), fix);
        }
        Ok(Options { call: self, map })
    }

    /// The same for a function whose last argument is a closure, which may stand at `index`.
    pub fn options_before_closure(&self, index: usize, known: &[&str]) -> Outcome<Options<'_>> {
        if index + 1 < self.args.len() {
            self.options(index, known)
        } else {
            Ok(Options { call: self, map: Map::new() })
        }
    }

    /// Keeps the failure as well, so that `try` cannot swallow it. A script may catch its own mistakes, but one that has
    /// kept a check from running is noted.
    pub fn raise(&self, failure: Failure) -> Box<EvalAltResult> {
        let (failure, mut state) = (failure.at(&self.at()), self.host.state.borrow_mut());
        let is_part_of_check = matches!(self.name(), "check" | "sanitize" | "launch");
        if failure.findings.iter().any(|it| it.kind() != Kind::Script) || is_part_of_check && failure.is_compile_error {
            state.failures.push(failure.clone());
        } else if is_part_of_check || self.name().starts_with("assert") {
            state.checks_not_run.push(failure.findings[0].clone());
        }
        EvalAltResult::ErrorRuntime(Dynamic::from(failure), self.context.call_position()).into()
    }

    fn throw(&self, stop: Stop) -> Box<EvalAltResult> {
        match stop {
            Stop::Rhai(error) => error,
            Stop::Ours(failure) if failure.is_lacking => {
                self.state().skipped = Some(failure.findings[0].to_string());
                self.throw(self.terminate())
            }
            Stop::Ours(failure) => self.raise(failure),
        }
    }

    /// Rhai checks the deadline only between its own operations, so a function that takes long must call this.
    pub fn require_time(&self) -> Outcome<()> {
        if self.host.checker.borrow().context.deadline.has_passed() { Err(self.terminate()) } else { Ok(()) }
    }

    /// Ends the script in a way that `try` cannot catch.
    pub fn terminate(&self) -> Stop {
        Stop::Rhai(EvalAltResult::ErrorTerminated(Dynamic::UNIT, self.context.call_position()).into())
    }

    pub fn invoke(&self, closure: &FnPtr, args: impl AsMut<[Dynamic]>) -> Outcome {
        closure.call_raw(self.context, None, args).map(Dynamic::flatten).map_err(Stop::Rhai)
    }
}

pub(super) struct Options<'a> {
    call: &'a Call<'a>,
    map: Map,
}

impl Options<'_> {
    pub fn get<T: FromScript>(&self, key: &str) -> Outcome<Option<T>> {
        self.map.get(key).map(|given| self.call.convert(given, || format!("the option `{key}`"))).transpose()
    }

    /// An option that maps names to values.
    pub fn entries<T: FromScript>(&self, key: &str) -> Outcome<Vec<(String, T)>> {
        let entry = |(name, given): (_, Dynamic)| {
            self.call.convert(&given, || format!("`{name}` in `{key}`")).map(|value| (format!("{name}"), value))
        };
        self.get::<Map>(key)?.unwrap_or_default().into_iter().map(entry).collect()
    }
}

/// Collects script functions into a module.
pub(super) struct Api {
    pub module: Module,
    host: Rc<Host>,
    /// The help for the next function.
    about: Option<String>,
    /// Names that are not to be bound.
    pub left_out: Vec<&'static str>,
}

pub(super) const ANY: TypeId = TypeId::of::<Dynamic>();
/// The names under which Rhai looks for `a[i]` and `a[i] = v`.
pub(super) const INDEX_GET: &str = "index$get$";
pub(super) const INDEX_SET: &str = "index$set$";

impl Api {
    pub fn new(host: &Rc<Host>) -> Self {
        let left_out = super::bindings::embedded::replaced_names();
        Self { module: Module::new(), host: host.clone(), about: None, left_out }
    }

    /// Begins a part of the manual.
    pub fn chapter(&mut self, name: &str, text: &str) {
        self.host.chapters.borrow_mut().push(Chapter { name: name.into(), text: text.into(), entries: Vec::new() });
    }

    /// The help for the next function. Each name needs it once; `docs/reference/functions.md` is made from it.
    pub fn about(&mut self, text: impl Into<String>) {
        self.about = Some(text.into());
    }

    /// Lets `name` share the help of the last function.
    pub fn also(&mut self, name: &str) {
        if let Some(entry) = self.host.chapters.borrow_mut().last_mut().and_then(|chapter| chapter.entries.last_mut()) {
            entry.aliases.push(name.into());
        }
    }

    /// Enters a function in the manual that [`Self::overloads`] is about to bind.
    pub fn describe(&mut self, signature: &str) {
        let (usage, _) = split_signature(signature);
        let name = usage.split('(').next().unwrap_or_default();
        self.document(name, signature);
        self.host.usages.borrow_mut().entry(name.into()).or_insert_with(|| usage.into());
    }

    /// A new name with no help gets an empty entry, which a test refuses.
    fn document(&mut self, name: &str, usage: &str) {
        let mut chapters = self.host.chapters.borrow_mut();
        let Some(chapter) = chapters.last_mut() else { return };
        let is_covered = || {
            name.contains('$')
                || self.host.usages.borrow().contains_key(name)
                || chapter.entries.last().is_some_and(|last| last.is_named(name))
        };
        if self.about.is_some() || !is_covered() {
            chapter.entries.push(Entry::new(usage, self.about.take().unwrap_or_default()));
        }
    }

    /// `usage` is the call as the manual writes it, and gives the name and the number of
    /// arguments: `zeros(TYPE, shape) -> Tensor`. A `?` marks one that may be left out.
    pub fn function(&mut self, usage: &str, body: impl Fn(&Call) -> Outcome + 'static) {
        self.register(ANY, usage, body);
    }

    /// The same, where the first argument is a `T`.
    pub fn method<T: 'static>(&mut self, usage: &str, body: impl Fn(&Call) -> Outcome + 'static) {
        self.register(TypeId::of::<T>(), usage, body);
    }

    /// The same, for a `body` that is also given that argument.
    pub fn tensor_method(&mut self, usage: &str, body: impl Fn(&Call, Tensor) -> Outcome + 'static) {
        self.method::<Tensor>(usage, move |call| body(call, call.arg(0)?));
    }

    fn register(&mut self, first: TypeId, signature: &str, body: impl Fn(&Call) -> Outcome + 'static) {
        let (usage, _) = split_signature(signature);
        let (name, parameters) = (usage.split('(').next().unwrap_or_default(), parameters(usage));
        if self.left_out.contains(&name) {
            self.about = None;
            return;
        }
        let (least, most) = (parameters.iter().filter(|parameter| !parameter.ends_with('?')).count(), parameters.len());
        self.describe(signature);
        let signatures =
            (least..=most).map(|count| (0..count).map(|index| if index == 0 { first } else { ANY }).collect());
        self.overloads(name.trim_start_matches("corpus::"), usage, signatures, body);
    }

    /// Takes the place of one of Rhai's own methods that change a `T`. The call's first argument is not given.
    pub fn changing_method<T: Clone + 'static>(
        &mut self,
        name: &str,
        others: [TypeId; 2],
        body: fn(&Call, &mut T) -> Outcome<()>,
    ) {
        let host = self.host.clone();
        let func = Rc::new(move |context: Option<NativeCallContext>, args: &mut [&mut Dynamic]| {
            let context = context.ok_or("a call without a context")?;
            let given = [Dynamic::UNIT].into_iter().chain(args[1..].iter().map(|arg| arg.flatten_clone())).collect();
            let call = Call { context: &context, host: &host, args: given, usage: "" };
            let mut this = args[0].write_lock::<T>().ok_or("a value that is in use")?;
            body(&call, &mut this).map(Dynamic::from).map_err(|stop| call.throw(stop))
        });
        let function = RhaiFunc::Method { func, has_context: true, is_pure: false, is_volatile: true };
        let types = [TypeId::of::<T>(), others[0], others[1]];
        FuncRegistration::new(name).set_into_module_raw(&mut self.module, types, function);
    }

    pub fn overloads(
        &mut self,
        name: &str,
        usage: &str,
        signatures: impl IntoIterator<Item = Vec<TypeId>>,
        body: impl Fn(&Call) -> Outcome + 'static,
    ) {
        let (host, usage) = (self.host.clone(), usage.replace('?', ""));
        let func = Rc::new(move |context: Option<NativeCallContext>, args: &mut [&mut Dynamic]| {
            let context = context.ok_or("a call without a context")?;
            let args = args.iter().map(|arg| arg.flatten_clone()).collect();
            let call = Call { context: &context, host: &host, args, usage: &usage };
            body(&call).map_err(|stop| call.throw(stop))
        });
        for types in signatures {
            // Not a method to Rhai, or `x[i].abs()` would store the element back.
            let function = RhaiFunc::Pure { func: func.clone(), has_context: true, is_pure: true, is_volatile: true };
            let registration = FuncRegistration::new(name).with_namespace(FnNamespace::Internal);
            registration.set_into_module_raw(&mut self.module, types, function);
        }
    }
}
