//! `docs`: the manual as help in the terminal, as the reference page, or as definition files.

use super::{CliError, arguments::DocsOptions};
use crate::{
    base::{Source, write_whole},
    report::words::list,
    runner::Exit,
    script::{Chapter, DEFINITIONS_MARK, Entry, definitions, manual},
};
use anstyle::Style;
use std::{io::Write, path::Path};

const BOLD: Style = Style::new().bold();
const WIDTH: usize = 100;
const SUGGESTIONS: usize = 5;

pub(super) fn docs(options: &DocsOptions) -> Result<Exit, CliError> {
    let manual = manual();
    let text = match (&options.name, &options.definitions) {
        (Some(name), _) => help(&manual, name)?,
        (_, Some(folder)) => write_definitions(&manual, folder)?,
        _ if options.markdown => page(&manual),
        _ => index(&manual),
    };
    anstream::stdout().write_all(text.as_bytes())?;
    Ok(Exit::Passed)
}

fn index(manual: &[Chapter]) -> String {
    let chapter = |chapter: &Chapter| {
        let names: Vec<&str> = chapter.entries.iter().map(unqualified).collect();
        format!("{BOLD}{}{BOLD:#}\n{}\n", chapter.name, indented(&names.join(" ")))
    };
    manual.iter().map(chapter).chain(["\n`vyre-script docs NAME` explains any of these.\n".into()]).collect()
}

fn help(manual: &[Chapter], asked: &str) -> Result<String, CliError> {
    let entries = || manual.iter().flat_map(|chapter| &chapter.entries);
    let name = asked.trim_start_matches("std/").trim_end_matches("()");
    let chapters =
        manual.iter().filter(|chapter| chapter.name == asked || chapter.name.strip_prefix("std/") == Some(asked));
    let whole = |chapter: &Chapter| {
        format!(
            "{}\n\n{}",
            textwrap::fill(&chapter.text, WIDTH),
            chapter.entries.iter().map(explain).collect::<String>()
        )
    };
    let found = entries().filter(|entry| entry.answers_to(name) || unqualified(entry) == name);
    let text: String = found.map(explain).chain(chapters.map(whole)).collect();
    if !text.is_empty() {
        return Ok(text);
    }
    let is_near = |known: &str| known.contains(name) || strsim::normalized_damerau_levenshtein(known, name) >= 0.6;
    let near = list(
        entries()
            .filter(|entry| is_near(entry.name()) || is_near(unqualified(entry)))
            .map(Entry::name)
            .take(SUGGESTIONS),
    );
    let fix = if near.is_empty() {
        "`vyre-script docs` lists the names; Rhai's own functions are in the Rhai Book".into()
    } else {
        format!("try {near}")
    };
    Err(CliError::Usage(format!("there is no help for `{asked}`\nFix: {fix}")))
}

fn unqualified(entry: &Entry) -> &str {
    entry.name().rsplit("::").next().unwrap_or_default()
}

fn explain(entry: &Entry) -> String {
    format!("{BOLD}{}{BOLD:#}\n{}\n", entry.usage, indented(&text_of(entry)))
}

fn text_of(Entry { text, aliases, .. }: &Entry) -> String {
    if aliases.is_empty() {
        text.clone()
    } else {
        format!("{text} Also {}.", list(aliases.iter().map(|alias| format!("`{alias}`"))))
    }
}

fn indented(text: &str) -> String {
    textwrap::fill(text, textwrap::Options::new(WIDTH).initial_indent("    ").subsequent_indent("    "))
}

fn page(manual: &[Chapter]) -> String {
    let chapter = |Chapter { name, text, entries }: &Chapter| {
        let row = |entry: &Entry| {
            format!("| `{}` | {} |\n", entry.usage.replace('|', "\\|"), text_of(entry).replace('|', "\\|"))
        };
        format!(
            "\n## {name}\n\n{text}\n\n| call | meaning |\n|---|---|\n{}",
            entries.iter().map(row).collect::<String>()
        )
    };
    let head = "# Reference\n\n\
        `vyre-script docs --markdown` writes this page, and `vyre-script docs NAME` prints a part of it. A `?` marks an\n\
        argument that may be left out. `f(x, y)` can also be written `x.f(y)`. Rhai's own functions are not listed.\n";
    [head.into()].into_iter().chain(manual.iter().map(chapter)).collect()
}

/// Gives the names of the files.
fn write_definitions(manual: &[Chapter], folder: &Path) -> Result<String, CliError> {
    let files: Vec<_> = definitions(manual).into_iter().map(|(name, text)| (folder.join(name), text)).collect();
    let is_ours = |path: &Path| Source::read(path).is_ok_and(|source| source.text.starts_with(DEFINITIONS_MARK));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists() && !is_ours(path)) {
        return Err(CliError::Usage(format!(
            "{} exists, so nothing was written\nFix: name another folder",
            path.display()
        )));
    }
    let write = |(path, text): (std::path::PathBuf, String)| match write_whole(&path, text.as_bytes()) {
        Ok(()) => Ok(format!("{}\n", path.display())),
        Err(source) => Err(CliError::File { verb: "write", path, source }),
    };
    files.into_iter().map(write).collect()
}
