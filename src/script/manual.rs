//! The help for each script function: from its binding, or from its comment in the standard library.

use super::{Settings, Suite, files::STDLIB};
use crate::{base::Source, data::Type, device::Devices};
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
    let mut modules: Vec<_> =
        STDLIB.files().filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?))).collect();
    modules.sort();
    let modules = modules.into_iter().map(|(name, text)| module(name, text));
    suite.chapters().into_iter().chain([types]).chain(modules).collect()
}

fn module(name: &str, source: &str) -> Chapter {
    let (mut about, mut comment, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for line in source.lines() {
        let mut add = |item: &str, otherwise: String| {
            let text = if comment.is_empty() { otherwise } else { comment.join(" ") };
            entries.push(Entry::new(format!("{name}::{}", item.trim()), text));
        };
        if let Some((head, _)) = line.strip_prefix("fn ").and_then(|rest| rest.split_once('{')) {
            add(head, String::new());
        } else if let Some((constant, value)) =
            line.strip_prefix("export const ").and_then(|rest| rest.split_once(" = "))
        {
            add(constant, format!("`{}`", value.trim_end_matches(';')));
        }
        about.extend(line.strip_prefix("//! "));
        match line.strip_prefix("/// ") {
            Some(text) => comment.push(text),
            None => comment.clear(),
        }
    }
    let text = format!("{} Write `import \"std/{name}\" as {name};`.", about.join(" "));
    Chapter { name: format!("std/{name}"), text, entries }
}
