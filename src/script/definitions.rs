//! The manual as Rhai definition files, which editors read for completion and help.

use super::manual::{Chapter, Entry, parameters};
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
        return vec![format!("{comment}const {name}: ?;\n")];
    }
    let optional: Vec<usize> = (0..all.len()).filter(|&index| all[index].ends_with('?')).collect();
    let declaration = |name: &str, given: usize| {
        let kept = all.iter().enumerate().filter(|(index, _)| !optional[given..].contains(index));
        let parameters: Vec<String> = kept.map(|(index, parameter)| declare(index, parameter)).collect();
        format!("{comment}fn {name}({}) -> ?;\n", parameters.join(", "))
    };
    let aliases = entry.aliases.iter().map(String::as_str).filter(|alias| alias.starts_with(char::is_alphabetic));
    let names = [name].into_iter().chain(aliases);
    names.flat_map(|name| (0..=optional.len()).map(move |given| declaration(name, given))).collect()
}

fn declare(index: usize, parameter: &str) -> String {
    let (word, number) = (parameter.trim_matches(['[', ']', '?']).to_lowercase(), index + 1);
    match parameter.chars().next() {
        Some('|') => format!("closure{number}: FnPtr"),
        Some('#') => format!("map{number}: Map"),
        first => {
            let is_name = rhai::is_valid_identifier(&word) && rhai::is_valid_function_name(&word);
            let name = if is_name { word } else { format!("argument{number}") };
            format!("{name}: {}", if first == Some('[') { "Array" } else { "?" })
        }
    }
}
