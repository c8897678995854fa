//! `docs`: the manual as help in the terminal, as the reference page, or as definition files.

use super::error::{CliResult, usage, would_overwrite, write};
use crate::{
    base::{Source, similar_names},
    report::words::list,
    runner::Exit,
    script::{Chapter, DEFINITIONS_MARK, Entry, definitions, manual},
};
use anstyle::Style;
use std::{
    io::Write,
    path::{Path, PathBuf},
};

const BOLD: Style = Style::new().bold();
const WIDTH: usize = 100;
const SUGGESTIONS: usize = 5;

#[derive(clap::Args)]
#[group(multiple = false)]
pub(super) struct Options {
    /// Such as check, fma, corpus::edges or std/ml [default: list the names]
    name: Option<String>,
    /// Print the whole reference as Markdown
    #[arg(long)]
    markdown: bool,
    /// Write Rhai definition files here, for an editor
    #[arg(long, value_name = "FOLDER")]
    definitions: Option<PathBuf>,
}

pub(super) fn docs(options: &Options) -> CliResult {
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
        let names: Vec<&str> = chapter.entries.iter().map(Entry::unqualified_name).collect();
        format!("{BOLD}{}{BOLD:#}\n{}\n", chapter.name, indented(&names.join(" ")))
    };
    manual.iter().map(chapter).chain(["\n`vyre-script docs NAME` explains any of these.\n".into()]).collect()
}

fn help(manual: &[Chapter], asked: &str) -> CliResult<String> {
    let entries = || manual.iter().flat_map(|chapter| &chapter.entries);
    let name = asked.trim_start_matches("std/").trim_end_matches("()");
    let chapters =
        manual.iter().filter(|chapter| chapter.name == asked || chapter.name.strip_prefix("std/") == Some(asked));
    let whole = |chapter: &Chapter| {
        let entries: String = chapter.entries.iter().map(explain).collect();
        format!("{}\n\n{entries}", textwrap::fill(&chapter.text, WIDTH))
    };
    let found = entries().filter(|entry| entry.is_named(name) || entry.unqualified_name() == name);
    let text: String = found.map(explain).chain(chapters.map(whole)).collect();
    if !text.is_empty() {
        return Ok(text);
    }
    let is_near = |known: &str| {
        let max_edits = known.len().max(name.len()) * 2 / 5;
        known.contains(name) || !similar_names(name, [known].into_iter(), max_edits).is_empty()
    };
    let near = entries().filter(|entry| is_near(entry.name()) || is_near(entry.unqualified_name()));
    let near = list(near.map(Entry::name).take(SUGGESTIONS));
    let fix = if near.is_empty() {
        "`vyre-script docs` lists the names; Rhai's own functions are in the Rhai Book".into()
    } else {
        format!("try {near}")
    };
    usage(format!("there is no help for `{asked}`"), fix)
}

fn explain(entry: &Entry) -> String {
    format!("{BOLD}{}{BOLD:#}\n{}\n", entry.usage, indented(&text_of(entry)))
}

fn text_of(Entry { text, aliases, .. }: &Entry) -> String {
    let also = list(aliases.iter().map(|alias| format!("`{alias}`")));
    if also.is_empty() { text.clone() } else { format!("{text} Also {also}.") }
}

fn indented(text: &str) -> String {
    textwrap::fill(text, textwrap::Options::new(WIDTH).initial_indent("    ").subsequent_indent("    "))
}

fn page(manual: &[Chapter]) -> String {
    let chapter = |Chapter { name, text, entries }: &Chapter| {
        let row = |entry: &Entry| {
            format!("| `{}` | {} |\n", entry.usage.replace('|', "\\|"), text_of(entry).replace('|', "\\|"))
        };
        let rows: String = entries.iter().map(row).collect();
        format!("\n## {name}\n\n{text}\n\n| call | meaning |\n|---|---|\n{rows}")
    };
    let head = "# Reference\n\n\
        `vyre-script docs --markdown` writes this page, and `vyre-script docs NAME` prints a part of it. A `?` marks an\n\
        argument that may be left out. `f(x, y)` can also be written `x.f(y)`. Rhai's own functions are not listed.\n";
    [head.into()].into_iter().chain(manual.iter().map(chapter)).collect()
}

/// Gives the names of the files.
fn write_definitions(manual: &[Chapter], folder: &Path) -> CliResult<String> {
    let files: Vec<_> = definitions(manual).into_iter().map(|(name, text)| (folder.join(name), text)).collect();
    let is_ours = |path: &Path| Source::read(path).is_ok_and(|source| source.text.starts_with(DEFINITIONS_MARK));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists() && !is_ours(path)) {
        return would_overwrite(path, "name another folder");
    }
    files.iter().map(|(path, text)| write(path, text).map(|()| format!("{}\n", path.display()))).collect()
}
