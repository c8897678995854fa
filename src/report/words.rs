//! Phrases that the reports share.

use crate::runner::{CommandEnd, Stop, Summary};
use itertools::Itertools;

pub fn count(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub fn list(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).join(", ")
}

/// As one word of a shell command.
pub fn quote(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), String::from)
}

pub(super) fn verdicts(summary: &Summary) -> String {
    let warnings =
        if summary.warnings > 0 { format!(", {}", count(summary.warnings, "warning")) } else { String::new() };
    let waived = if summary.waived > 0 { format!(", {} waived", summary.waived) } else { String::new() };
    format!("{} passed, {} failed, {} skipped{warnings}{waived}", summary.passed, summary.failed, summary.skipped)
}

pub fn what_was_compared(summary: &Summary) -> String {
    if let Some(CommandEnd { launches, .. }) = summary.command {
        return format!("{launches} {} on the emulator", if launches == 1 { "launch" } else { "launches" });
    }
    let paths = if summary.paths.is_empty() { "no path".into() } else { list(&summary.paths) };
    let gpu = summary.gpu.as_ref().map(|gpu| format!(" ({gpu})")).unwrap_or_default();
    format!("{} compared on {paths}{gpu}", count(summary.lanes, "lane"))
}

/// What a reader must know beside the counts.
pub fn remarks(summary: &Summary) -> Vec<String> {
    let remarks = [
        summary.lacking.as_ref().map(|lacking| format!("Ran with {lacking}.")),
        summary.stopped.map(|stop| match stop {
            Stop::FailFast => "Stopped at the first failure: some tests did not run.".into(),
            Stop::Interrupted | Stop::Cancelled => "Interrupted: some tests may not have run.".into(),
        }),
        (summary.not_loaded > 0).then(|| format!("{} did not load.", count(summary.not_loaded, "file"))),
        (summary.still_failing > 0)
            .then(|| format!("Still failing from earlier rounds: {}.", count(summary.still_failing, "suite"))),
        summary.command.as_ref().and_then(|command| match *command {
            CommandEnd { signal: Some(signal), .. } => {
                let name = signal_hook::low_level::signal_name(signal).map_or(signal.to_string(), String::from);
                Some(format!("The command failed: the signal {name} ended it."))
            }
            CommandEnd { code: Some(code @ 1..), .. } => {
                Some(format!("The command failed, with the exit code {code}."))
            }
            CommandEnd { launches: 0, .. } if summary.failed == 0 => Some(
                "No kernel ran. Fix: if this only built the program, now run that under `exec`; else give a command that launches one, and that passes its environment on to it."
                    .into(),
            ),
            _ => None,
        }),
        (summary.passed + summary.failed + summary.not_loaded == 0
            && summary.stopped.is_none()
            && summary.command.is_none())
        .then(|| match summary.skipped {
            0 => "No test ran. Fix: check the paths and `--filter`; `vyre-script list` shows the tests.".into(),
            _ => "No test ran, as all were skipped. Fix: provide what their reasons ask for, or choose others.".into(),
        }),
    ];
    remarks.into_iter().flatten().chain(summary.remarks.clone()).collect()
}
