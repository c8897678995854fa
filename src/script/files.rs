//! A suite's source files: compiling them, importing them, and knowing where a position lies.

use super::{
    call::{ANY, Call},
    diagnose, guards,
    host::Host,
    syntax::SyntaxChecker,
};
use crate::{
    base::{Location, Source, tidy_path},
    check::{Checked, Failure, SharedDependencies},
};
use include_dir::{Dir, include_dir};
use rhai::{
    AST, Dynamic, Engine, EvalAltResult, FuncRegistration, GlobalRuntimeState, Module, ModuleResolver,
    NativeCallContext, Position, RhaiFunc, Scope,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    cell::{OnceCell, RefCell},
    path::{Component, Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

pub(super) static STDLIB: Dir = include_dir!("$CARGO_MANIFEST_DIR/stdlib");
/// What stands for the built-in library's folder in a report.
const STDLIB_FOLDER: &str = "<std>";
/// It takes no closures and imports nothing, so it needs nothing of the suite.
const ORACLES: &str = "std/oracle";

pub fn is_in_standard_library(location: &Location) -> bool {
    location.source.path.starts_with(STDLIB_FOLDER)
}

pub(super) struct Files {
    pub suite: Arc<Source>,
    /// Rhai's positions name no file, so each file is compiled behind enough blank lines to get line numbers of its
    /// own. Here is each file, with the number of lines before it.
    placed: RefCell<Vec<(usize, Arc<Source>)>>,
    /// Every file whose change could change a verdict.
    pub dependencies: SharedDependencies,
    pub syntax: Rc<SyntaxChecker>,
    /// The closures that hold a `return`.
    pub returning: RefCell<FxHashSet<String>>,
    hex_literals: RefCell<OnceCell<FxHashSet<u64>>>,
    writable: Vec<PathBuf>,
}

impl Files {
    pub fn new(suite: Arc<Source>, writable: Vec<PathBuf>) -> Self {
        let (placed, dependencies, syntax, returning, hex_literals) = Default::default();
        Self { suite, placed, dependencies, syntax, returning, hex_literals, writable }
    }

    pub fn locate(&self, position: Position) -> Location {
        let (line, placed) = (position.line().unwrap_or(1), self.placed.borrow());
        let file = placed.iter().rfind(|(before, _)| *before < line);
        let (before, source) = file.map_or((0, &self.suite), |(before, source)| (*before, source));
        source.at((line - before) as u32, position.position().unwrap_or(0) as u32)
    }

    pub fn compile(&self, engine: &Engine, source: &Arc<Source>) -> Checked<AST> {
        let lines = |source: &Source| source.text.matches('\n').count() + 1;
        let before = self.placed.borrow().last().map_or(0, |(before, last)| before + lines(last));
        if before + lines(source) > usize::from(u16::MAX) {
            let fix = "split the suite, or move its data to .npy files";
            return Err(
                Failure::mistake("a suite and its imports may have 65535 lines in all", fix).at(&source.at(1, 0))
            );
        }
        self.placed.borrow_mut().push((before, source.clone()));
        self.hex_literals.take();

        // Carriage returns go, or a string of several lines would depend on how its file was saved.
        let text = "\n".repeat(before) + source.without_shebang().text.replace("\r\n", "\n").as_str();
        let mut constants = Scope::new();
        super::convert::constants().for_each(|(name, value)| _ = constants.push_constant_dynamic(name, value));
        let parse = |text: &str| {
            self.syntax.reset();
            let parsed = engine.compile_with_scope(&constants, text);
            parsed.map_err(|error| diagnose::syntax_error(&error.0, self.locate(error.1)))
        };
        let mut ast = parse(&text)?;
        // A stray bracket at the end is an error, unless a comment swallows it.
        let is_closed = || {
            Engine::new_raw()
                .set_max_expr_depths(engine.max_expr_depth(), engine.max_function_expr_depth())
                .compile(format!("{text}\n}}"))
                .is_err()
        };
        if let Some(opening) = self.syntax.unclosed_comment(&text, is_closed) {
            let fix = "close it with `*/`; comments nest, so a `/*` inside one, as in a path, needs its own";
            return Err(Failure::mistake("syntax error: this comment is never closed", fix).at(&self.locate(opening)));
        }
        if let Some(guarded) = self.syntax.with_guards(&text) {
            ast = parse(&guarded)?;
        }
        self.returning.borrow_mut().extend(guards::closures_that_return(&ast));
        Ok(ast)
    }

    /// Whether some file writes this 64-bit number in hexadecimal.
    pub fn has_hex_literal(&self, number: u64) -> bool {
        let scan = || {
            let placed = self.placed.borrow();
            let words = placed
                .iter()
                .flat_map(|(_, source)| source.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
            words.filter_map(|word| u64::from_str_radix(&word.strip_prefix("0x")?.replace('_', ""), 16).ok()).collect()
        };
        self.hex_literals.borrow().get_or_init(scan).contains(&number)
    }

    /// A path that a script wrote at `at`.
    fn resolve(&self, path: &str, at: &Location) -> PathBuf {
        let beside = if is_in_standard_library(at) { &self.suite } else { &at.source };
        let path = beside.path.parent().unwrap_or(Path::new("")).join(path);
        self.dependencies.borrow_mut().will_follow(&path);
        tidy_path(&path)
    }

    pub fn read(&self, path: &Path) -> Checked<Arc<Source>> {
        self.dependencies.borrow_mut().will_read(path);
        Source::read(path).map_err(|error| Failure::unreadable(path, &error))
    }

    /// Refuses a path outside the project, which is the working folder and the folders that the user named.
    pub fn require_writable(&self, path: &Path) -> Checked<()> {
        let real = |path: &Path| std::path::absolute(path.canonicalize().unwrap_or_else(|_| tidy_path(path))).ok();
        let folder_of = |named: &PathBuf| if named.is_file() { named.with_file_name(".") } else { named.clone() };
        let mut folders = self.writable.iter().map(folder_of).chain([".".into()]).filter_map(|folder| real(&folder));
        // Links are resolved, so a `..` is left only after a folder that does not exist.
        let target = real(path).filter(|target| target.components().all(|part| part != Component::ParentDir));
        if target.is_some_and(|target| folders.any(|folder| target.starts_with(folder))) {
            return Ok(());
        }
        let message = format!("{} is outside the project, so a script may not write it", path.display());
        Err(Failure::mistake(message, "save below the working folder, or allow another with `--out-dir FOLDER`"))
    }

    fn find_import(&self, name: &str, at: &Location) -> Checked<Arc<Source>> {
        let file = |name: &str| format!("{}.rhai", name.trim_end_matches(".rhai"));
        let Some(name) = name.strip_prefix("std/") else { return self.read(&self.resolve(&file(name), at)) };
        match STDLIB.get_file(file(name)).and_then(|file| file.contents_utf8()) {
            Some(text) => Ok(Source::new(Path::new(STDLIB_FOLDER).join(file(name)), text)),
            None => {
                let names = STDLIB.files().filter_map(|file| file.path().file_stem()?.to_str());
                let fix = diagnose::choices(name, names);
                Err(Failure::mistake(format!("the standard library has no module `{name}`"), fix))
            }
        }
    }
}

impl Call<'_> {
    pub fn path(&self, written: &str) -> PathBuf {
        self.host.files.resolve(written, &self.at())
    }
}

pub(super) struct Importer {
    host: Rc<Host>,
    /// `None` while a module's top level is running.
    modules: RefCell<FxHashMap<PathBuf, Option<Rc<Module>>>>,
    /// Every module's closures, which can be called wherever they end up.
    closures: RefCell<Vec<Rc<Module>>>,
}

impl Importer {
    pub fn new(host: Rc<Host>) -> Self {
        Self { host, modules: RefCell::default(), closures: RefCell::default() }
    }

    fn import(
        &self,
        engine: &Engine,
        global: &mut GlobalRuntimeState,
        name: &str,
        position: Position,
    ) -> Result<Rc<Module>, Box<EvalAltResult>> {
        let (files, at) = (&self.host.files, self.host.files.locate(position));
        let raise = |failure: Failure| Box::new(EvalAltResult::ErrorRuntime(Dynamic::from(failure.at(&at)), position));
        let source = files.find_import(name, &at).map_err(raise)?;
        let cycle = || {
            let message = format!("{} imports itself, by way of this line", source.path.display());
            raise(Failure::mistake(message, "move what the files share into a third one"))
        };
        if source.path == files.suite.path {
            return Err(cycle());
        }
        if let Some(known) = self.modules.borrow().get(&source.path) {
            return known.clone().ok_or_else(cycle);
        }

        let ast = files.compile(engine, &source).map_err(raise)?;
        self.modules.borrow_mut().insert(source.path.clone(), None);
        let evaluated = Module::eval_ast_as_new_raw(engine, &mut Scope::new(), global, &ast);
        self.modules.borrow_mut().remove(&source.path);
        let module = Rc::new(evaluated.map_err(|error| EvalAltResult::ErrorInModule(name.into(), error, position))?);
        let closures = guards::functions_named(&AST::new_from_module(module.clone()), |name| name.starts_with("anon$"));
        self.closures.borrow_mut().push(closures.shared_lib().clone());
        let module = if name == ORACLES { Rc::new(isolated(ast)) } else { module };
        self.modules.borrow_mut().insert(source.path.clone(), Some(module.clone()));
        Ok(module)
    }
}

/// A module whose functions run apart from the suite that calls them. Rhai would otherwise look for what they call among
/// the suite's functions first, and a suite's own `fn matmul(a, b)` would work out the expected values too.
fn isolated(ast: AST) -> Module {
    let (mut module, ast) = (Module::new(), Rc::new(ast));
    for function in ast.iter_functions().filter(|it| it.access.is_public() && !it.name.starts_with("anon$")) {
        let (name, ast) = (function.name.to_owned(), ast.clone());
        let func = Rc::new(move |context: Option<NativeCallContext>, args: &mut [&mut Dynamic]| {
            let (context, args) = (
                context.ok_or("a call without a context")?,
                Vec::from_iter(args.iter().map(|arg| arg.flatten_clone())),
            );
            let result = context.engine().call_fn(&mut Scope::new(), &ast, &name, args);
            result.map_err(|error| {
                EvalAltResult::ErrorInFunctionCall(name.clone(), String::new(), error, context.call_position()).into()
            })
        });
        let body = RhaiFunc::Pure { func, has_context: true, is_pure: true, is_volatile: true };
        FuncRegistration::new(function.name).set_into_module_raw(&mut module, vec![ANY; function.params.len()], body);
    }
    module.build_index();
    module
}

impl ModuleResolver for Importer {
    fn resolve(
        &self,
        engine: &Engine,
        _: Option<&str>,
        name: &str,
        position: Position,
    ) -> Result<Rc<Module>, Box<EvalAltResult>> {
        self.import(engine, &mut engine.new_global_runtime_state(), name, position)
    }

    fn resolve_raw(
        &self,
        engine: &Engine,
        global: &mut GlobalRuntimeState,
        _: &mut Scope,
        name: &str,
        position: Position,
    ) -> Result<Rc<Module>, Box<EvalAltResult>> {
        let module = self.import(engine, global, name, position)?;
        for closures in self.closures.borrow().iter() {
            if !global.lib.iter().any(|known| Rc::ptr_eq(known, closures)) {
                global.lib.push(closures.clone());
            }
        }
        Ok(module)
    }
}
