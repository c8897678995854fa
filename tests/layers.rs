//! A folder of `src/` may use only those above it in the table of `docs/internals/architecture.md`.

use crate::common::ROOT;
use std::{collections::BTreeSet, fs, path::Path};

fn folders_in_order() -> Vec<&'static str> {
    let lines = include_str!("../docs/internals/architecture.md").lines();
    let rows = lines.skip_while(|line| !line.starts_with("| folder in `src/`")).skip(2);
    rows.take_while(|row| row.starts_with('|')).map(|row| row.split('`').nth(1).unwrap()).collect()
}

/// The first name of each path that starts with `prefix`, including those of a `use` list such as `{a::b, c}`.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let first_word = |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next();
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        names.extend(first_word(rest));
        let mut depth = 0;
        for (offset, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => names.extend(first_word(&rest[offset + 1..])),
                _ => {}
            }
        }
    }
    names
}

/// The folders that a file uses though they come after its own. `file` is relative to `src/`.
fn forbidden_uses(file: &Path, text: &str) -> Vec<&'static str> {
    let code = Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n");
    let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
    let used = [names_after("crate::", &code), names_after(&"super::".repeat(depth), &code)].concat();
    let later = folders_in_order().into_iter().skip_while(|folder| !file.starts_with(folder)).skip(1);
    later.filter(|folder| used.contains(folder)).collect()
}

#[test]
fn each_folder_uses_only_those_above_it() {
    let (src, mut folders, mut violations) = (Path::new(ROOT).join("src"), BTreeSet::new(), Vec::new());
    for entry in walkdir::WalkDir::new(&src).min_depth(2).into_iter().map(Result::unwrap) {
        let file = entry.path().strip_prefix(&src).unwrap();
        if file.extension().is_some_and(|extension| extension == "rs") {
            folders.insert(file.iter().next().unwrap().to_str().unwrap().to_owned());
            let uses = forbidden_uses(file, &fs::read_to_string(entry.path()).unwrap());
            violations.extend(uses.iter().map(|folder| format!("src/{} uses `{folder}`", file.display())));
        }
    }
    let listed = BTreeSet::from_iter(folders_in_order().into_iter().map(String::from));
    assert_eq!(folders, listed, "the table must have a row for each folder");
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn a_use_of_a_later_folder_is_found_however_it_is_written() {
    let uses = |file: &str, text| forbidden_uses(Path::new(file), text);
    for text in [
        "use crate::cli::Harness;",
        "use crate::{\n    base::{Limit, Source},\n    cli,\n};",
        "fn f() { crate::cli::main(); }",
        "use super::super::cli;",
    ] {
        assert_eq!(uses("ir/op.rs", text), ["cli"], "{text}");
    }
    assert_eq!(uses("ir/mod.rs", "use super::{check, data};"), ["check"]);
    for text in ["use crate::{data::{Type, cli}, ir::Op};", "// crate::cli", "use super::cli;"] {
        assert_eq!(uses("ir/op.rs", text), [""; 0], "{text}");
    }
}
