//! Writes a check back out as a script that needs no other.

mod descriptor;
mod foreign;
mod kernel;
mod starter;
mod values;

use crate::{
    base::tidy_path,
    check::{Binding, Case, Code, Expectations, Form, Given, Invocation, Kernel, Oracle, UnitSource},
    data::{Bound, Tensor, Tolerance, file},
    finding::Waiver,
    ir::{Param, Role},
};
use kernel::Names;
pub use starter::{Guess, Starter};
use std::{
    path::{Path, PathBuf},
    rc::Rc,
};
pub use values::is_long;
pub(super) use values::tensor;
use values::{extents, key, quoted};

/// Longer lines are broken where they can be.
const WIDTH: usize = 116;
const INDENT: &str = "    ";

/// Whether a test compares its results, or only runs under the sanitizer.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    Check,
    Sanitize,
}

/// Gives the path, from the script's folder, of a `.npy` file that holds the tensor. `None` has it written out.
pub type Store<'a> = &'a dyn Fn(&Tensor) -> Option<String>;

/// A suite of one test, for a file in `folder`.
pub fn write_stored_test(
    case: &Case,
    purpose: Purpose,
    (name, comment): (&str, &str),
    folder: &Path,
    store: Store,
) -> String {
    let mut writer = Writer { folder, store, kernels: Vec::new(), names: Names::default(), lines: Vec::new() };
    let run = writer.run(&case.invocations, case.is_sequence, "k");
    let options = last_options(writer.options(&case.expectations));
    if run.len() + options.len() < WIDTH - 12 {
        writer.lines.push(format!("{purpose}({run}{options});"));
    } else {
        let variable = writer.names.claim("run");
        writer.lines.extend([format!("let {variable} = {run};"), format!("{purpose}({variable}{options});")]);
    }
    test_of(&writer.lines, name, comment)
}

pub fn write_skipped_test(name: &str, why: &str) -> String {
    test_of(&[format!("skip({});", quoted(why))], name, "")
}

fn test_of(lines: &[String], name: &str, comment: &str) -> String {
    let comment: String = comment.lines().map(|line| format!("// {line}\n")).collect();
    let body: String = lines.iter().flat_map(|text| text.lines()).map(|line| format!("{INDENT}{line}\n")).collect();
    format!("{comment}test({}, || {{\n{body}}});\n", quoted(name))
}

struct Writer<'a> {
    folder: &'a Path,
    store: Store<'a>,
    kernels: Vec<(Rc<Kernel>, String)>,
    names: Names,
    lines: Vec<String>,
}

impl Writer<'_> {
    fn run(&mut self, invocations: &[Invocation], is_sequence: bool, stem: &str) -> String {
        let launches: Vec<String> = invocations.iter().map(|invocation| self.launch(invocation, stem)).collect();
        if is_sequence { format!("sequence({})", list("[", launches, "]")) } else { launches.concat() }
    }

    fn launch(&mut self, invocation: &Invocation, stem: &str) -> String {
        let Invocation { kernel, options, .. } = invocation;
        let (signature, foreign) = (kernel.signature(), kernel.foreign());
        let values = match foreign.map(|foreign| &foreign.layout.form) {
            Some(Form::Inferred(given)) => {
                given.iter().map(|(name, it)| entry(name, given_text(invocation, it, self.store))).collect()
            }
            _ => signature
                .params
                .iter()
                .filter_map(|it| Some(entry(&it.name, binding_text(invocation, it, self.store)?)))
                .collect(),
        };
        let is_triton = foreign.is_some_and(|foreign| matches!(foreign.unit.source, UnitSource::Triton(..)));
        // A kernel from a file always gets its grid, as the default one could give a warning.
        let grid = options
            .grid
            .filter(|&grid| kernel.launcher().is_none() && (foreign.is_some() || grid != signature.covering_grid()));
        let of_program = options.cluster.filter(|_| is_triton).map_or(1, |[workgroups, ..]| workgroups);
        let globals = options.globals.iter().map(|(name, data)| entry(name, stored(data, self.store)));
        let options = [
            grid.map(|[x, y, z]| entry("grid", extents([x / of_program, y, z]))),
            options.cluster.filter(|_| !is_triton).map(|cluster| entry("cluster", extents(cluster))),
            options.dependent.then(|| entry("dependent", true)),
            (options.shared_bytes > 0 && !is_triton).then(|| entry("shared_bytes", options.shared_bytes)),
            options.cooperative.then(|| entry("cooperative", true)),
            named("globals", globals.collect()),
        ];
        let options = last_options(options.into_iter().flatten().collect());
        format!("launch({}, {}{options})", self.kernel(kernel, stem), map(values))
    }

    /// The variable that holds it.
    fn kernel(&mut self, kernel: &Rc<Kernel>, stem: &str) -> String {
        // Where the source tells the parameters, each launch has a signature of its own.
        let is_inferred = kernel.foreign().is_some_and(|foreign| matches!(foreign.layout.form, Form::Inferred(_)));
        let is_alike = |known: &Kernel| {
            known.shares_code_with(kernel) && known.signature().workgroup == kernel.signature().workgroup
        };
        if let Some((_, variable)) =
            self.kernels.iter().find(|(known, _)| Rc::ptr_eq(known, kernel) || is_inferred && is_alike(known))
        {
            return variable.clone();
        }
        let (signature, variable) = (kernel.signature(), self.names.claim(stem));
        let (opening, body) = match &kernel.code {
            Code::Scripted(program) => {
                let options = [entry("workgroup", extents(signature.workgroup))].into_iter();
                let options = options.chain(program.ftz.then(|| entry("ftz", true))).collect();
                (format!("kernel({}, {}", quoted(&signature.name), map(options)), Some(kernel::body(program)))
            }
            Code::Backend(own) => (foreign::backend_opening(own, self.folder), None),
            Code::Foreign(foreign) => {
                let call =
                    foreign::opening(&foreign.unit.source, &foreign.unit.name, Some(signature.workgroup), self.folder);
                (call, foreign::declarations(foreign))
            }
        };
        match body {
            Some(body) => {
                self.lines.push(format!("let {variable} = {opening}, || {{"));
                self.lines.extend(body.into_iter().map(|line| format!("{INDENT}{line}")).chain(["});".into()]));
            }
            None => self.lines.push(format!("let {variable} = {opening});")),
        }
        self.kernels.push((kernel.clone(), variable.clone()));
        variable
    }

    fn options(&mut self, expectations: &Expectations) -> Vec<String> {
        let store = self.store;
        let expect = expectations.expect.iter().map(|(name, data)| entry(name, stored(data, store)));
        let oracle = expectations.oracle.as_ref().map(|oracle| match oracle {
            Oracle::Kernel(kernel) => self.kernel(kernel, "oracle"),
            Oracle::Run(run) => self.run(&run.invocations, run.is_sequence, "oracle"),
        });
        let ranges = expectations.ranges.iter().map(|(name, ranges)| {
            let ranges = ranges.iter().map(|range| format!("[{}, {}]", range.start, range.len()));
            entry(name, list("[", ranges.collect(), "]"))
        });
        let texts = |texts: Vec<String>| list("[", texts.iter().map(|text| quoted(text)).collect(), "]");
        let groups = expectations.unordered.iter().map(|group| match &group[..] {
            [only] => quoted(only),
            _ => texts(group.clone()),
        });
        let options = [
            named("expect", expect.collect()),
            (!expectations.allow.is_empty())
                .then(|| entry("allow", list("[", expectations.allow.iter().map(waiver).collect(), "]"))),
            oracle.map(|oracle| entry("oracle", oracle)),
            (expectations.tolerance != Tolerance::EXACT).then(|| tolerance(&expectations.tolerance.into(), store)),
            named(
                "tolerance",
                expectations.bounds.iter().map(|(name, it)| entry(name, map(vec![tolerance(it, store)]))).collect(),
            ),
            named("ranges", ranges.collect()),
            (!expectations.unordered.is_empty()).then(|| entry("unordered", list("[", groups.collect(), "]"))),
            (!expectations.scratch.is_empty()).then(|| entry("scratch", texts(expectations.scratch.clone()))),
            expectations.sample.map(|count| entry("sample", count)),
            expectations.paths.as_ref().map(|it| entry("paths", texts(it.iter().map(ToString::to_string).collect()))),
        ];
        options.into_iter().flatten().collect()
    }
}

fn tolerance(bound: &Bound, store: Store) -> String {
    match (bound.tolerance, &bound.abs_by_lane) {
        (Tolerance::Ulp(most), _) => entry("ulp", most),
        (Tolerance::Near { rel, .. }, Some(abs)) => format!("abs: {}, rel: {rel:?}", stored(abs, store)),
        (Tolerance::Near { abs, rel }, None) => format!("abs: {abs:?}, rel: {rel:?}"),
    }
}

/// `None` for a parameter that is left unbound.
fn binding_text(invocation: &Invocation, param: &Param, store: Store) -> Option<String> {
    Some(match invocation.bindings.get(&param.name)? {
        Binding::Empty => empty_text(param),
        Binding::Constant(it) => format!(
            "constant({}, {}, {})",
            it.value.ty.constant_name(),
            it.len,
            values::literal(it.value).unwrap_or_else(|| values::constant(it.value))
        ),
        Binding::Named(name) => quoted(name),
        Binding::Alias(name) => format!("alias({})", quoted(name)),
        Binding::Null | Binding::Table => "()".into(),
        Binding::Data(data) if param.role == Role::Scalar && data.len() == 1 => {
            values::literal(data.at(0)).unwrap_or_else(|| tensor(data))
        }
        Binding::Data(data) => stored(data, store),
    })
}

fn stored(data: &Tensor, store: Store) -> String {
    let options = (!file::npy_tells(data.ty())).then(|| entry("type", data.ty().constant_name()));
    let load = |file: String| format!("load({}{})", quoted(&file), last_options(Vec::from_iter(options)));
    store(data).map_or_else(|| tensor(data), load)
}

fn empty_text(param: &Param) -> String {
    format!("empty({}, {})", param.ty.constant_name(), param.len)
}

fn given_text(invocation: &Invocation, given: &Given, store: Store) -> String {
    match given {
        Given::Param(index) => {
            let param = &invocation.kernel.signature().params[*index];
            let text = binding_text(invocation, param, store).unwrap_or_else(|| empty_text(param));
            let field = invocation.kernel.foreign().map(|foreign| &foreign.layout.fields[*index]);
            field
                .into_iter()
                .fold(text, |text, it| descriptor::around(text, it.given_as.as_ref().unwrap_or(&it.descriptor)))
        }
        Given::Fields(fields) => {
            map(fields.iter().map(|(name, it)| entry(name, given_text(invocation, it, store))).collect())
        }
        Given::Items(items) => list("[", items.iter().map(|item| given_text(invocation, item, store)).collect(), "]"),
    }
}

/// From the script's `folder` if both lie in the working folder, so that the project can move.
fn path(path: &Path, folder: &Path) -> String {
    let (target, script) = (tidy_path(path), tidy_path(&folder.join("script")));
    let is_portable = script.is_relative() && (target.is_relative() || path.is_relative());
    let [target, script] = [target, script].map(|it| std::path::absolute(&it).unwrap_or(it));
    let path: PathBuf = if is_portable {
        let folder = script.parent().unwrap_or(&script);
        let common = folder.iter().zip(&target).take_while(|(a, b)| a == b).count();
        folder.iter().skip(common).map(|_| "..".as_ref()).chain(target.iter().skip(common)).collect()
    } else {
        target
    };
    quoted(&path.to_string_lossy())
}

fn entry(name: &str, value: impl std::fmt::Display) -> String {
    format!("{}: {value}", key(name))
}

/// The options as a call's last argument, with its comma, or nothing.
fn last_options(options: Vec<String>) -> String {
    if options.is_empty() { String::new() } else { format!(", {}", map(options)) }
}

fn named(option: &str, entries: Vec<String>) -> Option<String> {
    (!entries.is_empty()).then(|| entry(option, map(entries)))
}

fn map(entries: Vec<String>) -> String {
    if entries.is_empty() { "#{}".into() } else { list("#{ ", entries, " }") }
}

/// On one line if the items fit, and otherwise as many to a line as do.
fn list(open: &str, items: Vec<String>, close: &str) -> String {
    let line = items.join(", ");
    if line.len() <= WIDTH - 24 && !line.contains('\n') {
        return format!("{open}{line}{close}");
    }
    let lines = kernel::packed(items.into_iter().map(|item| item + ","));
    let lines: String = lines.iter().flat_map(|text| text.lines()).map(|line| format!("{INDENT}{line}\n")).collect();
    format!("{}\n{lines}{}", open.trim_end(), close.trim_start())
}

fn waiver(Waiver { kind, file, line, why }: &Waiver) -> String {
    let values = [kind.to_string(), format!("{file}:{line}"), why.clone()];
    map(Waiver::KEYS.into_iter().zip(values).map(|(key, text)| entry(key, quoted(&text))).collect())
}
