//! `shrink`: from a failing test to a small one.

use super::{
    CliError,
    arguments::{Choice, seconds},
    console::Console,
    execution::PathChoice,
    reports::require_distinct,
};
use crate::{
    probe::shrink::{self, MARKS, Request, Shrunk},
    report::words::count,
    runner::Exit,
};
use serde_json::json;
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    paths: PathChoice,
    /// Where to write the small test
    #[arg(long, value_name = "NEW.rhai")]
    out: PathBuf,
    /// Also write it as a program that nvcc builds
    #[arg(long, value_name = "NEW.cu")]
    cuda: Option<PathBuf>,
    /// Stop searching after this long, and write the best so far
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    budget: Duration,
}

pub(super) fn shrink(Options { choice, paths, out, cuda, budget }: &Options) -> Result<Exit, CliError> {
    require_distinct(choice.roots.iter().chain([out]).chain(cuda).chain(&choice.execution.json))?;
    for path in [out].into_iter().chain(cuda) {
        let is_ours = |text: Vec<u8>| text.is_empty() || MARKS.iter().any(|mark| text.starts_with(mark.as_bytes()));
        if path.exists() && !(path.is_file() && std::fs::read(path).is_ok_and(is_ours)) {
            return Err(CliError::Usage(format!(
                "{} exists, and `shrink` did not write it\nFix: choose another name, or delete it",
                path.display()
            )));
        }
    }
    let (started, mut console) = (Instant::now(), Console::new(choice.execution.json.as_ref())?);
    let survey = console.survey(choice, paths.paths.clone())?;
    paths.require(&survey.settings.devices)?;
    console.begin(None);
    let bar = console.bar.clone().with_message("trials");
    let request = Request { out, cuda: cuda.as_deref(), budget: *budget, tick: &|| bar.inc(1) };
    let Shrunk { before, after, trials, was_cut_short, script, result } =
        shrink::shrink(&survey, choice.filter.as_deref(), &request)?;
    bar.finish_and_clear();

    let (lines, kind) = (script.lines().count(), result.findings().first().map(|finding| finding.kind()));
    console.event(&json!({
        "event": "shrunk", "name": result.name, "out": out.to_string_lossy(), "cuda": cuda.as_ref().map(|path| path.to_string_lossy()),
        "kind": kind, "before": before, "after": after, "lines": lines, "trials": trials, "cut_short": was_cut_short,
        "seconds": started.elapsed().as_secs_f64(),
    }))?;
    if lines <= 40 {
        console.say(&script)?;
    }
    let statements = if before.statements > 0 {
        format!(", and {} to {}", count(before.statements, "statement"), after.statements)
    } else {
        String::new()
    };
    console.say(&format!(
        "Shrank {} to {}{statements}, in {} ({:.1?}).",
        count(before.lanes, "lane"),
        after.lanes,
        count(trials, "trial"),
        started.elapsed()
    ))?;
    if was_cut_short {
        console.say("The time ran out; a larger `--budget` may make it smaller.")?;
    }
    [out].into_iter().chain(cuda).try_for_each(|path| console.say(&format!("Wrote {}.", path.display())))?;
    Ok(Exit::Passed)
}
