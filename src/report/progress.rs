//! The progress bar. It draws only on a terminal.

use crate::runner::{Event, Summary};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::{collections::HashMap, path::PathBuf, time::Duration};

/// A file's tests are not known until it loads, so every file has the same part of the bar.
const STEPS_FOR_A_SUITE: u64 = 1 << 20;
const TICK: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Progress {
    bar: Option<ProgressBar>,
    steps_for_a_test: HashMap<PathBuf, u64>,
    counts: Summary,
}

impl Progress {
    pub fn follow(&mut self, event: &Event) {
        let steps = match event {
            // A command's own output has the screen.
            Event::Began { suites: 0, .. } => return,
            Event::Began { suites, .. } => return *self = Self { bar: bar(*suites), ..Self::default() },
            Event::Summary(_) | Event::Cancelled => return *self = Self::default(),
            Event::Loaded { tests: 0, .. } | Event::NotLoaded { .. } => STEPS_FOR_A_SUITE,
            Event::Loaded { source, tests } => {
                self.steps_for_a_test.insert(source.path.clone(), STEPS_FOR_A_SUITE / *tests as u64);
                0
            }
            Event::Test(result) => {
                self.counts.add(event);
                self.steps_for_a_test.get(&result.file).copied().unwrap_or(0)
            }
            _ => return,
        };
        if let Some(bar) = &self.bar {
            bar.set_message(super::words::verdicts(&self.counts));
            bar.inc(steps);
        }
    }

    /// Takes the bar off the screen meanwhile.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

fn bar(suites: usize) -> Option<ProgressBar> {
    (!ProgressDrawTarget::stderr().is_hidden()).then(|| progress_bar(Some(suites as u64 * STEPS_FOR_A_SUITE)))
}

/// A bar of so many steps, or with `None` a counter.
pub(super) fn progress_bar(steps: Option<u64>) -> ProgressBar {
    let template = if steps.is_some() { "{elapsed:>4} [{bar:30}] {wide_msg}" } else { "{elapsed:>4} {pos} {wide_msg}" };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(steps.unwrap_or(0))
        .with_style(style.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(TICK);
    bar
}
