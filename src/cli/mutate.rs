//! `mutate`: shows each fault that no test notices.

use super::{CliError, arguments::Choice, console::Console};
use crate::{
    check::Path,
    probe::mutate::{self, Fate, Mutant, News},
    report::words::count,
    runner::{Event, Exit, Summary},
    script::Verdict,
};
use serde_json::json;
use std::time::Instant;

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    choice: Choice,
    /// Where a check states no answer, do not let the unmutated reference give one
    #[arg(long)]
    stated_only: bool,
    /// Show the equivalent mutants too, each with its proof
    #[arg(long, short)]
    verbose: bool,
}

pub(super) fn mutate(Options { choice, stated_only, verbose }: &Options) -> Result<Exit, CliError> {
    let (started, mut console) = (Instant::now(), Console::new(choice.execution.json.as_ref())?);
    let survey = console.survey(choice, Some(vec![Path::Emulator]))?;
    console.begin(Some(survey.tests.len() as u64));
    let (mut tests, mut killed, mut by_reference, mut survived, mut equivalent) = (Summary::default(), 0usize, 0, 0, 0);
    mutate::mutate(&survey, *stated_only, |news| match news {
        News::Test(result) => {
            console.bar.inc(1);
            let event = Event::Test(result);
            tests.add(&event);
            match event {
                Event::Test(result) if !matches!(result.verdict, Verdict::Passed) => console.test(result),
                _ => Ok(()),
            }
        }
        News::Mutant(mutant, fate) => {
            let (status, details) = match &fate {
                Fate::Killed { test, kind, by_reference: is_unstated } => {
                    (killed, by_reference) = (killed + 1, by_reference + usize::from(*is_unstated));
                    console.bar.set_message(format!("{killed} killed"));
                    ("killed", json!({ "test": test, "kind": kind, "by_reference": is_unstated }))
                }
                Fate::Survived { test, was_wrong } => {
                    survived += 1;
                    let why = match was_wrong {
                        true => format!(
                            "The outputs change, and `{test}` still passes.\n  Fix: tighten its tolerance, or state what every output should hold"
                        ),
                        false => format!(
                            "No output changes, in `{test}` or any other test.\n  Fix: add inputs or sizes on which this makes a difference"
                        ),
                    };
                    console.say(&shown("survived", &mutant, &why))?;
                    ("survived", json!({ "test": test, "outputs_changed": was_wrong }))
                }
                Fate::Equivalent(reason) => {
                    equivalent += 1;
                    if *verbose {
                        console.say(&shown("equivalent", &mutant, &format!("Proof: {reason}.")))?;
                    }
                    ("equivalent", json!({ "reason": reason }))
                }
            };
            let Mutant { at, what } = mutant;
            let mut event = json!({
                "event": "mutant", "status": status, "file": at.source.path.to_string_lossy(), "line": at.line, "column": at.column, "mutation": what,
            });
            event
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.extend(details.as_object().cloned().unwrap_or_default()));
            console.event(&event)
        }
    })?;
    console.print_failures()?;

    console.event(&json!({
        "event": "summary", "passed": tests.passed, "failed": tests.failed, "skipped": tests.skipped, "lanes": tests.lanes,
        "killed": killed, "survived": survived, "equivalent": equivalent, "seconds": started.elapsed().as_secs_f64(),
    }))?;
    // Rounded down, so that a survivor never shows as 100%.
    let share = (1000 * killed)
        .checked_div(killed + survived)
        .map(|share| format!(" ({}.{}%)", share / 10, share % 10))
        .unwrap_or_default();
    let (all, time) = (count(killed + survived + equivalent, "mutant"), started.elapsed());
    console.say(&format!(
        "{all} in {} ({time:.1?}): {killed} killed{share}, {survived} survived, {equivalent} equivalent",
        count(tests.passed, "test")
    ))?;
    let remarks = [
        (by_reference > 0).then(|| format!("{by_reference} fell to checks that state no answer, which would pass if the script itself had the fault; see `--stated-only`.")),
        (tests.failed > 0).then(|| format!("{} failed with no fault planted, and judged no mutant.", count(tests.failed, "test"))),
        (killed + survived == 0).then(|| "No mutant was tried. Fix: choose tests that pass, and that launch a kernel.".into()),
    ];
    remarks.iter().flatten().try_for_each(|remark| console.say(remark))?;
    Ok(match tests.exit() {
        Exit::Passed if survived > 0 => Exit::Failed,
        Exit::Passed if killed == 0 => Exit::NothingToTrust,
        exit => exit,
    })
}

fn shown(status: &str, Mutant { at, what }: &Mutant, why: &str) -> String {
    format!("{status}: {what}\n{}  {why}\n", super::console::excerpt(at))
}
