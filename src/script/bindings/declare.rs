//! `test`, `matrix`, `cases` and `skip`.

use crate::{
    data::Type,
    script::{
        call::{Api, Call, Options, Outcome, mistake, value},
        convert::{FromScript, describe},
        deep_copy::deep_copy,
        suite::{Case, DeclaredTest, SavedContext},
    },
};
use itertools::iproduct;
use rhai::{Dynamic, FnPtr, INT, Map};
use std::{ops::Range, rc::Rc};

const MAX_TESTS: usize = 1_000_000;

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Declares a test, at the top level of a file. It gets its own copy of what the closure captures, and fails \
         if it compares and asserts nothing.",
    );
    api.function("test(name, #{ tags: [names] }?, || …)", |call| {
        declare(call, &call.options_before_closure(1, &["tags"])?, vec![(call.arg(0)?, None)])
    });
    api.about(
        "Declares a test for each combination of the axes, named as in `name[n=127,op=add]`. `c` has a field for \
         each axis. An axis is an array or a range. Options: `tags`, and `only`, a closure that says which combinations \
         to keep.",
    );
    api.function("matrix(name, #{ axis: [values] }, options?, |c| …)", |call| {
        declare_family(call, combinations(&call.arg::<String>(0)?, call.arg(1)?)?)
    });
    api.about("Declares a test for each map, named by its fields as a matrix's is. The options are those of `matrix`.");
    api.function("cases(name, [maps], options?, |c| …)", |call| {
        let (name, maps): (String, Vec<Map>) =
            (call.arg(0)?, call.convert(&deep_copy(&call.args[1])?, || "argument 2 of `cases`".into())?);
        if maps.is_empty() {
            return mistake("there is no case, so this would test nothing", "give at least one map, such as #{ n: 1 }");
        }
        let case = |(index, map): (usize, Map)| {
            let labels = Vec::from_iter(map.iter().map(|(key, value)| field_label(key, index, value)));
            (format!("{name}[{}]", labels.join(",")), Some(Case::Listed(map.into())))
        };
        declare_family(call, maps.into_iter().enumerate().map(case).collect())
    });
    api.about("Ends the test as skipped. At the top level it skips the whole file, and in `for_all` one case.");
    api.function("skip(why)", |call| {
        call.state().skipped = Some(call.arg(0)?);
        Err(call.terminate())
    });
    api.about("Marks a known fault: the test is skipped if it fails after this call, and fails if it passes.");
    api.function("expect_failure(why)", |call| {
        if call.host.is_loading.get() {
            return mistake("only a test can be expected to fail", "call `expect_failure` inside the test");
        }
        // A check that has already failed is not what is expected.
        call.checker().settle()?;
        let mut state = call.state();
        state.expected_failure = Some(call.arg(0)?).filter(|_| state.failures.is_empty());
        Ok(Dynamic::UNIT)
    });
    api.about("Whether this machine has a GPU that can be used.");
    api.function("has_gpu() -> bool", |call| value(call.check_context().devices.gpu().is_ok()));
    api.about("Whether NVRTC was found, which a .cu file needs.");
    api.function("has_nvrtc() -> bool", |call| value(call.check_context().devices.toolkit().is_ok()));
    api.about("How many lanes this test has compared so far, counted once for each path beside the reference.");
    api.function("lanes_checked() -> int", |call| {
        call.checker().settle()?;
        value(call.check_context().tally.lanes as INT)
    });
}

/// A test's name, and what its closure is given.
type Named = (String, Option<Case>);

/// Declares the cases that the option `only` keeps.
fn declare_family(call: &Call, all: Vec<Named>) -> Outcome {
    let (options, mut kept) = (call.options_before_closure(2, &["tags", "only"])?, Vec::new());
    let Some(only) = options.get::<FnPtr>("only")? else { return declare(call, &options, all) };
    for (name, case) in all {
        let answer = call.invoke(&only, [case.as_ref().map_or(Ok(Dynamic::UNIT), Case::map)?])?;
        kept.extend(call.convert::<bool>(&answer, || "what `only` gives".into())?.then_some((name, case)));
    }
    if kept.is_empty() {
        return mistake("`only` keeps no case, so this would test nothing", "have it give true for at least one");
    }
    declare(call, &options, kept)
}

/// The closure is the last argument.
fn declare(call: &Call, options: &Options, cases: Vec<Named>) -> Outcome {
    if !call.host.is_loading.get() {
        return mistake("a test cannot be declared inside another", "declare it at the top level of the file");
    }
    if call.host.tests.borrow().len() + cases.len() > MAX_TESTS {
        return too_many();
    }
    let tags: Rc<[String]> = options.get::<Vec<String>>("tags")?.unwrap_or_default().into();
    let closure = Rc::new(call.host.copy_closure(&call.last_arg()?)?);
    let (at, saved_context) = (call.at(), Rc::new(SavedContext::of(call.context)));
    let tests = cases.into_iter().map(|(name, case)| DeclaredTest {
        name,
        tags: tags.clone(),
        at: at.clone(),
        closure: closure.clone(),
        case,
        saved_context: saved_context.clone(),
    });
    call.host.tests.borrow_mut().extend(tests);
    Ok(Dynamic::UNIT)
}

fn too_many<T>() -> Outcome<T> {
    mistake(
        format!("a file may declare at most {MAX_TESTS} tests"),
        "put many values in one tensor, not each in a test",
    )
}

/// Every combination, with the last axis changing fastest.
fn combinations(name: &str, axes: Map) -> Outcome<Vec<Named>> {
    if axes.is_empty() {
        return mistake("this matrix has no axis", "give it one, such as #{ n: [1, 127] }, or use `test`");
    }
    let (mut names, mut lists) = (vec![format!("{name}[")], Vec::new());
    for (key, axis) in &axes {
        let numbers = || Some(Range::<INT>::from_script(axis)?.take(MAX_TESTS + 1).map(Dynamic::from).collect());
        let Some(values) = Vec::<Dynamic>::from_script(&deep_copy(axis)?).or_else(numbers) else {
            let fix = format!("write `{key}: [value]`");
            return mistake(format!("the axis `{key}` must be an array or a range, not {}", describe(axis)), fix);
        };
        if values.is_empty() {
            let fix = "give it a value, or remove it";
            return mistake(format!("the axis `{key}` is empty, so the matrix would test nothing"), fix);
        }
        if names.len().saturating_mul(values.len()) > MAX_TESTS {
            return too_many();
        }
        let labels: Vec<String> =
            values.iter().enumerate().map(|(index, value)| field_label(key, index, value)).collect();
        let end = if lists.len() + 1 == axes.len() { "]" } else { "," };
        names = iproduct!(&names, &labels).map(|(start, label)| [start, label, end].concat()).collect();
        lists.push((key.clone(), values));
    }
    let axes = Rc::<[_]>::from(lists);
    Ok(names
        .into_iter()
        .enumerate()
        .map(|(number, name)| (name, Some(Case::Combination(axes.clone(), number))))
        .collect())
}

fn field_label(key: &str, index: usize, value: &Dynamic) -> String {
    format!("{key}={}", label(value).unwrap_or_else(|| format!("#{index}")))
}

/// A value as a test's name shows it; `None` for one that goes by its place on the axis.
fn label(value: &Dynamic) -> Option<String> {
    if let Ok(number) = value.as_int() {
        return Some(number.to_string());
    }
    if let Some(ty) = Type::from_script(value) {
        return Some(ty.constant_name());
    }
    if let Some(items) = Vec::<Dynamic>::from_script(value) {
        let labels = items.iter().map(label).collect::<Option<Vec<_>>>().filter(|labels| labels.len() <= 8)?;
        return Some(format!("[{}]", labels.join(",")));
    }
    if let Some(map) = Map::from_script(value) {
        return label(map.get("name")?);
    }
    if let Some(function) = FnPtr::from_script(value) {
        return (!function.is_anonymous()).then(|| function.fn_name().into());
    }
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    (!value.is_variant()).then(|| value.to_string().chars().map(escape).collect())
}
