//! Rhai's errors as findings that say what to do.

use super::{call::Stop, convert::script_type_names, files::is_in_standard_library, host::Host, recording::Lane};
use crate::{
    base::{Location, regex, similar_names},
    check::Failure,
    finding::{Finding, Kind},
};
use regex_lite::Captures;
use rhai::{EvalAltResult as Error, LexError, ParseErrorType, Position};

/// The name of a kernel's value among Rhai's types.
pub(super) const LANE: &str = "a lane's value";

/// Those of Rhai's reserved words that a kernel's author is likely to use as a name.
const RESERVED: [&str; 13] =
    ["case", "default", "go", "match", "shared", "static", "sync", "thread", "var", "with", "new", "use", "module"];

/// Some of Rhai's errors give the Rust name of a type.
fn is_lane(type_name: &str) -> bool {
    [LANE, std::any::type_name::<Lane>()].contains(&type_name)
}

fn did_you_mean<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let others = names.into_iter().filter(|name| *name != wrong);
    similar_names(wrong, others, wrong.len().div_ceil(3)).first().map(|name| format!("did you mean `{name}`?"))
}

pub(super) fn no_such_parameter<'a>(kernel: &str, wrong: &str, names: impl Iterator<Item = &'a str>) -> Failure {
    Failure::mistake(format!("`{kernel}` has no parameter `{wrong}`"), choices(wrong, names))
}

/// A fix for a name that is not among `names`.
pub(super) fn choices<'a>(wrong: &str, names: impl Iterator<Item = &'a str>) -> String {
    let all: Vec<&str> = names.collect();
    did_you_mean(wrong, all.iter().copied()).unwrap_or_else(|| {
        if all.is_empty() { "leave it out".into() } else { format!("use one of: {}", all.join(", ")) }
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

pub(super) fn syntax_error(error: &ParseErrorType, at: Location) -> Failure {
    let text = &at.source.text;
    let line = text.lines().nth(at.line as usize - 1).unwrap_or_default();
    let rest: String = line.chars().skip((at.column as usize).saturating_sub(1)).collect();
    let word = words(&rest).next().unwrap_or_default();
    let finding = match error {
        _ if RESERVED.contains(&word) => Failure::mistake(
            format!("`{word}` is a reserved word in Rhai"),
            format!("choose another name; as a map key, write it in quotes: \"{word}\""),
        ),
        ParseErrorType::VariableExpected if rest.starts_with(['[', '(', '#', '{']) => Failure::mistake(
            "Rhai cannot take an array or a map apart in a `let` or a `for`",
            "name the whole, and then its parts, as in `let pair = …; let a = pair[0]; let b = pair[1];`",
        ),
        ParseErrorType::MissingToken(..)
            if regex!(r"\blet\s+\w+\s*$").is_match(&line[..line.len() - rest.len()]) && rest.starts_with(',') =>
        {
            Failure::mistake(
                "a `let` names one variable",
                "write a `let` for each, as in `let a = pair[0]; let b = pair[1];`",
            )
        }
        ParseErrorType::VariableExpected if word == "_" => {
            Failure::mistake("`_` alone is no name in Rhai", "give it one, such as `_i`")
        }
        ParseErrorType::VariableUndefined(name) => {
            let types: Vec<String> = super::convert::constants().map(|(name, _)| name).collect();
            let fix = match text.contains(&format!("const {name} ")) {
                true => {
                    format!("a `fn` sees only its parameters: write `global::{name}`, or define it above this line")
                }
                false => did_you_mean(name, words(text).chain(types.iter().map(String::as_str)))
                    .unwrap_or_else(|| "define it with `let` above this line, or pass it as a parameter".into()),
            };
            Failure::mistake(format!("`{name}` is not defined here"), fix)
        }
        ParseErrorType::ModuleUndefined(name) => Failure::mistake(
            format!("no module is imported as `{name}`"),
            did_you_mean(name, ["corpus"]).unwrap_or(format!("add `import \"std/{name}\" as {name};`")),
        ),
        ParseErrorType::AssignmentToInvalidLHS(_) => {
            Failure::mistake("this cannot be assigned to", "name it first, as in `let out = output(…); out[i] = v;`")
        }
        ParseErrorType::LoopBreak => Failure::mistake(
            "`break` and `continue` belong to Rhai's own loops",
            "inside `each` or `repeat_while`, write `break_if(condition)`",
        ),
        ParseErrorType::BadInput(LexError::ImproperSymbol(_, message)) if message.contains("parentheses") => {
            Failure::mistake(message.clone(), "add parentheses")
        }
        other => Failure::mistake(
            format!("syntax error: {other}"),
            "look for a missing bracket, comma or `;` here or just before",
        ),
    };
    finding.at(&at)
}

impl Host {
    pub fn failure(&self, stop: Stop) -> Failure {
        match stop {
            Stop::Ours(failure) => failure,
            Stop::Rhai(error) => self.explain(&error),
        }
    }

    pub fn explain(&self, mut error: &Error) -> Failure {
        let mut callers: Vec<Position> = Vec::new();
        while let Error::ErrorInFunctionCall(.., inner, position) | Error::ErrorInModule(_, inner, position) = error {
            callers.push(*position);
            error = inner;
        }
        let innermost_first = callers.into_iter().chain([error.position()]).rev();
        let mut places = innermost_first.filter(|it| !it.is_none()).map(|it| self.files.locate(it));
        let at = places.next().unwrap_or_else(|| self.files.suite.at(1, 0));
        let mut failure = self.explain_cause(error, &at).at(&at);
        // A mistake that shows in the standard library was made by its caller.
        if let Some(caller) =
            places.find(|place| !is_in_standard_library(place)).filter(|_| is_in_standard_library(&at))
        {
            for finding in failure.findings.iter_mut().filter(|finding| finding.kind() == Kind::Script) {
                finding.related.extend(finding.at.replace(caller.clone()).map(|inner| ("noticed here".into(), inner)));
            }
        }
        failure
    }

    fn explain_cause(&self, error: &Error, at: &Location) -> Failure {
        match error {
            Error::ErrorRuntime(thrown, _) => match thrown.read_lock::<Failure>() {
                Some(failure) => failure.clone(),
                None => Failure::mistake(thrown.to_string(), "correct what this message names"),
            },
            Error::ErrorTerminated(..) => {
                let limit = self.checker.borrow().context.deadline.limit;
                let message = format!("the script was still running here when its {limit:?} ran out");
                Finding::new(Kind::Timeout, message).fix(Finding::TIMEOUT_FIX).into()
            }
            Error::ErrorMismatchDataType(wanted, given, _) if is_lane(given) && wanted == "bool" => Failure::mistake(
                "Rhai's `if`, `while`, `&&` and `||` run once, while the kernel is built, \
                 so they cannot test a lane's value",
                "use `when(c, || …)`, `repeat_while` or `select(c, a, b)`, and join conditions with `&` and `|`",
            ),
            Error::ErrorMismatchDataType(_, given, _) if is_lane(given) => Failure::mistake(
                "a Rhai array exists only while the kernel is built, so a lane's value cannot index it",
                "use `local_array`, or pass the table as an `input`; for a typed constant, write `i.to_int()`",
            ),
            Error::ErrorFor(_) => {
                Failure::mistake("`for` cannot go over this", "for a loop inside a kernel, write `each(a..b, |i| …)`")
            }
            Error::ErrorFunctionNotFound(call, _) => self.explain_call(&script_type_names(call), at),
            Error::ErrorPropertyNotFound(name, _) => Failure::mistake(
                format!("this map has no `{name}`"),
                did_you_mean(name, words(&at.source.text)).unwrap_or("check the name".into()),
            ),
            Error::ErrorDataRace(..) => Failure::mistake(
                "a closure or variable is used inside a call on itself",
                "in `a.map(|x| …)` the closure cannot use `a`: copy what it needs to a variable first. \
                 For recursion, write a `fn`",
            ),
            Error::ErrorStackOverflow(_) => {
                Failure::mistake("calls are nested too deeply", "look for a function that calls itself without end")
            }
            Error::ErrorArithmetic(message, _) => Failure::mistake(
                message,
                "plain integers have 64 bits and must not overflow: use `wrapping_mul` and its kin, \
                 and check any divisor",
            ),
            other => {
                let text = script_type_names(&other.to_string());
                Failure::mistake(
                    text.strip_suffix(&format!(" ({})", other.position())).unwrap_or(&text),
                    "correct this line",
                )
            }
        }
    }

    /// `call` is written `name (types)`.
    fn explain_call(&self, call: &str, at: &Location) -> Failure {
        let (name, types) =
            call.split_once(" (").map_or((call, ""), |(name, types)| (name, types.strip_suffix(')').unwrap_or(types)));
        let usages = self.usages.borrow();
        // A variable that is given a closure, or a parameter of a closure or a function.
        let closures = regex!(r"\b(?:let|const)\s+(\w+)\s*=\s*(?:\||Fn\()").captures_iter(&at.source.text);
        let variables = regex!(r"\b(?:let|const|for)\s+(\w+)|\|([\w\s,]+)\||\bfn\s+\w+\(([\w\s,]+)\)")
            .captures_iter(&at.source.text);
        let names =
            |found: Captures| found.iter().skip(1).flatten().any(|names| words(names.as_str()).any(|it| it == name));
        let is_function = usages.contains_key(name) || at.source.text.contains(&format!("fn {name}("));
        if closures.into_iter().any(names) || !is_function && variables.into_iter().any(names) {
            let message = format!("`{name}` is a variable, and Rhai looks for a function of that name");
            return Failure::mistake(message, format!("call a closure with `.call`, as in `{name}.call(…)`"));
        }
        match usages.get(name) {
            Some(usage) => {
                Failure::mistake(format!("`{name}` cannot be called with ({types})"), format!("write `{usage}`"))
            }
            None if name.starts_with("anon$") => Failure::mistake(
                "a closure has the wrong number of parameters",
                "`test`, `kernel` and `when` take `|| …`; `matrix`, `each` and `tabulate` take one; \
                 `elementwise` one for each tensor",
            ),
            None if !name.starts_with(char::is_alphabetic) => Failure::mistake(
                format!("`{name}` is not defined for ({types})"),
                "give it numbers, or elements such as `x[i]`",
            ),
            None => {
                let own = at.source.text.split("fn ").skip(1).filter_map(|rest| words(rest).next());
                let fix = did_you_mean(name, usages.keys().map(String::as_str).chain(own));
                let fix = fix.unwrap_or("check its name and its arguments".into());
                Failure::mistake(format!("there is no function `{name}` that takes ({types})"), fix)
            }
        }
    }
}
