//! The help for each script function: from its binding, or from its comment in the standard library.

use super::{Settings, Suite, files::STDLIB};
use crate::{
    base::{Source, regex},
    data::Type,
    device::Devices,
};
use itertools::Itertools;
use std::sync::Arc;

#[derive(Clone)]
pub struct Entry {
    /// As a script writes it: `zeros(TYPE, len)`, `corpus::edges(TYPE)` or `graph::NONE`.
    pub usage: String,
    /// Other names and operators for the same thing.
    pub aliases: Vec<String>,
    /// As an editor shows it. `T` is the type of the operands, and `?` one that varies otherwise.
    pub returns: String,
    pub text: String,
}

#[derive(Clone)]
pub struct Chapter {
    /// One word, or the path that imports a module.
    pub name: String,
    pub text: String,
    pub entries: Vec<Entry>,
}

impl Entry {
    pub(super) fn new(usage: impl Into<String>, text: String) -> Self {
        let signature = usage.into();
        let (usage, returns) = split_signature(&signature);
        Self { usage: usage.into(), aliases: Vec::new(), returns: returns.into(), text }
    }

    pub fn name(&self) -> &str {
        self.usage.split('(').next().unwrap_or_default()
    }

    pub fn unqualified_name(&self) -> &str {
        self.name().rsplit("::").next().unwrap_or_default()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name() == name || self.aliases.iter().any(|alias| alias == name)
    }
}

/// Parts `zeros(TYPE, shape) -> Tensor` at the arrow. With none, the function gives nothing.
pub(super) fn split_signature(signature: &str) -> (&str, &str) {
    signature.split_once(" -> ").unwrap_or((signature, "()"))
}

/// The parameters in a usage. A `?` ends one that may be left out.
pub(super) fn parameters(usage: &str) -> Vec<&str> {
    let inside = usage.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')')).unwrap_or_default();
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from("[{(".contains(c)) - i32::from("]})".contains(c));
        c == ',' && depth == 0
    };
    inside.split(is_separator).map(str::trim).filter(|parameter| !parameter.is_empty()).collect()
}

pub fn manual() -> Vec<Chapter> {
    let (suite, _) = Suite::load(Source::new("", ""), &Settings::new(Arc::new(Devices::new(1))));
    let constant = |ty: &Type| {
        let remark = match ty {
            Type::Bool => ", and true when any is set",
            Type::F8E4M3 => ", up to 448 and with no infinity. A scripted kernel cannot use it",
            Type::F8E5M2 => ", up to 57344. A scripted kernel cannot use it",
            _ => "",
        };
        Entry::new(format!("{} -> Type", ty.constant_name()), format!("{} bits in a buffer{remark}.", ty.width()))
    };
    let numbers = [("INF", "Positive infinity, as a plain number."), ("NAN", "A plain number that is not a number.")];
    let entries = Type::ALL
        .iter()
        .map(constant)
        .chain(numbers.map(|(name, text)| Entry::new(format!("{name} -> float"), text.into())))
        .collect();
    let types = Chapter { name: "types".into(), text: "The element types, and two numbers.".into(), entries };
    let files = STDLIB.files().filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)));
    let modules = files.sorted().map(|(name, text)| module(name, text));
    suite.chapters().into_iter().chain([types]).chain(modules).collect()
}

/// A function's first line ends in `// -> Type`, which says what it returns.
fn module(name: &str, source: &str) -> Chapter {
    let unmarked = |comment: &str, mark| comment.lines().filter_map(|line| line.strip_prefix(mark)).join(" ");
    let items = regex!(r"(?m)((?:^/// .*\n)*)^(?:fn (.*?) *\{(?:.*// -> (\S+)$)?|export const (\w+) = (.*?);*$)")
        .captures_iter(source);
    let entries = items.map(|item| {
        let value = item.get(5).filter(|_| item[1].is_empty()).map(|value| format!("`{}`", value.as_str()));
        let usage = item.get(2).or(item.get(4)).map_or("", |usage| usage.as_str());
        let is_int = item.get(5).is_some_and(|value| {
            value.as_str().starts_with(|c: char| c.is_ascii_digit()) && !value.as_str().contains('.')
        });
        let returns = item.get(3).map_or(if is_int { "int" } else { "?" }, |returns| returns.as_str());
        Entry::new(format!("{name}::{usage} -> {returns}"), value.unwrap_or_else(|| unmarked(&item[1], "/// ")))
    });
    let text = format!("{} Write `import \"std/{name}\" as {name};`.", unmarked(source, "//! "));
    Chapter { name: format!("std/{name}"), text, entries: entries.collect() }
}
