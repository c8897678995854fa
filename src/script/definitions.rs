//! The manual as Rhai definition files, which editors read for completion and help.

use super::manual::{Chapter, Entry, parameters};
use itertools::iproduct;
use std::collections::BTreeMap;

/// Each file's name and text.
pub fn definitions(manual: &[Chapter]) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for chapter in manual {
        let (stem, module) = match chapter.name.as_str() {
            "corpus" => ("corpus".into(), "corpus".into()),
            path if path.contains('/') => (path.replace('/', "-"), format!("{path:?}")),
            _ => (String::from("vyre-script"), String::from("static")),
        };
        let file =
            files.entry(format!("{stem}.d.rhai")).or_insert_with(|| format!("{DEFINITIONS_MARK}\nmodule {module};\n"));
        file.extend(chapter.entries.iter().flat_map(declarations));
    }
    files
}

/// The first line of each file.
pub const DEFINITIONS_MARK: &str = "// Written by `vyre-script docs --definitions`.";

/// One for each of its names, and each number of arguments that it takes.
fn declarations(entry: &Entry) -> Vec<String> {
    let (name, all) = (entry.unqualified_name(), parameters(&entry.usage));
    let comment = format!("\n/// `{}`\n///\n/// {}\n", entry.usage, entry.text);
    if !entry.usage.contains('(') {
        return vec![format!("{comment}const {name}: {};\n", entry.returns)];
    }
    let optional: Vec<usize> = (0..all.len()).filter(|&index| all[index].ends_with('?')).collect();
    let declaration = |name: &str, given: usize, operand: &str| {
        let kept = all.iter().enumerate().filter(|(index, _)| !optional[given..].contains(index));
        let parameters: Vec<String> = kept.map(|(index, parameter)| declare(index, parameter, operand)).collect();
        let returns = if operand == "?" { &entry.returns } else { operand };
        format!("{comment}fn {name}({}) -> {returns};\n", parameters.join(", "))
    };
    let aliases = entry.aliases.iter().map(String::as_str).filter(|alias| alias.starts_with(char::is_alphabetic));
    let operands = if entry.returns == "T" { &["Value", "Tensor"][..] } else { &["?"] };
    iproduct!([name].into_iter().chain(aliases), 0..=optional.len(), operands)
        .map(|(name, given, operand)| declaration(name, given, operand))
        .collect()
}

/// `operand` is the type of a parameter whose name does not tell it.
fn declare(index: usize, parameter: &str, operand: &str) -> String {
    let (word, number) = (parameter.trim_matches(['[', ']', '?']).to_lowercase(), index + 1);
    let ty = match (parameter.chars().next(), word.as_str()) {
        (Some('|'), _) => return format!("closure{number}: FnPtr"),
        (Some('#'), _) => return format!("map{number}: Map"),
        (Some('['), _) => "Array",
        (_, "type") => "Type",
        (_, "tensor") => "Tensor",
        (_, "options") => "Map",
        (_, "name" | "path" | "why" | "text") => "String",
        _ => operand,
    };
    let is_name = rhai::is_valid_identifier(&word) && rhai::is_valid_function_name(&word);
    format!("{}: {ty}", if is_name { word } else { format!("argument{number}") })
}
