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
        Self { usage: usage.into(), aliases: Vec::new(), text }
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
        let remark = if *ty == Type::Bool { ", and true when any is set" } else { "" };
        Entry::new(ty.constant_name(), format!("{} bits in a buffer{remark}.", ty.width()))
    };
    let entries = Type::ALL.iter().map(constant).collect();
    let types = Chapter { name: "types".into(), text: "The element types.".into(), entries };
    let files = STDLIB.files().filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)));
    let modules = files.sorted().map(|(name, text)| module(name, text));
    suite.chapters().into_iter().chain([types]).chain(modules).collect()
}

fn module(name: &str, source: &str) -> Chapter {
    let unmarked = |comment: &str, mark| comment.lines().filter_map(|line| line.strip_prefix(mark)).join(" ");
    let items = regex!(r"(?m)((?:^/// .*\n)*)^(?:fn (.*?) *\{|export const (\w+) = (.*?);*$)").captures_iter(source);
    let entries = items.map(|item| {
        let value = item.get(4).filter(|_| item[1].is_empty()).map(|value| format!("`{}`", value.as_str()));
        let usage = item.get(2).or(item.get(3)).map_or("", |usage| usage.as_str());
        Entry::new(format!("{name}::{usage}"), value.unwrap_or_else(|| unmarked(&item[1], "/// ")))
    });
    let text = format!("{} Write `import \"std/{name}\" as {name};`.", unmarked(source, "//! "));
    Chapter { name: format!("std/{name}"), text, entries: entries.collect() }
}
