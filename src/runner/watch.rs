//! Runs the suites again as their files change.
//!
//! The system's notices only wake us. What has changed is read from the files themselves, so it
//! does not matter how an editor saves, or whether a notice is lost.

use super::{
    Event, Exit, FileResult, Plan, Report, RunError, Stop,
    discover::{discover, search},
    keys::{self, Key, Keyboard},
    round::run_while,
};
use crate::base::RunContext;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    time::Duration,
};

/// One save is several notices.
const QUIET: Duration = Duration::from_millis(4);
const MOST_QUIET_WAITS: usize = 50;
/// For file systems that send no notices, and systems that have run out of watches.
const POLL: Duration = Duration::from_millis(250);
/// No test can write one of these, so a change to one is a person's, and is worth ending a round for.
const SOURCES: [&str; 7] = ["rhai", "cu", "cuh", "h", "hpp", "ptx", "py"];

/// Ends at Ctrl-C, or at `q` with what the suites then stand at.
pub fn watch(plan: &Plan, roots: &[PathBuf], report: Report) -> Result<Exit, RunError> {
    let ((wake, wakings), (press, keys)) = (mpsc::sync_channel(1), mpsc::channel());
    let is_outdated = Arc::new(AtomicBool::new(false));
    let outdated = is_outdated.clone();
    let wake = move |outdates: bool| {
        outdated.fetch_or(outdates, Relaxed);
        // A full channel already holds a wake-up.
        let _ = wake.try_send(());
    };
    let noticed = wake.clone();
    let watcher = notify::recommended_watcher(move |notice: notify::Result<notify::Event>| match notice {
        Ok(notice) if notice.kind.is_access() => {}
        notice => noticed(notice.is_ok_and(|notice| notice.paths.iter().any(|path| is_source(path)))),
    })
    .ok();
    let keyboard = Keyboard::listen(move |key| wake(press.send(key).is_ok()));

    let mut suites = discover(roots)?;
    let (hint, (watched, results)) = (keyboard.as_ref().map(|_| Event::Hint(keys::HINT.into())), Default::default());
    let mut watch = Watch { plan: plan.clone(), roots, watcher, watched, results, hint, is_due: true };
    for root in roots.iter().filter(|root| root.is_dir()) {
        watch.ask_for_notices(root, RecursiveMode::Recursive);
    }
    while !RunContext::is_cancelled() {
        for key in keys.try_iter() {
            match key {
                Key::Quit => return Ok(watch.exit()),
                Key::Failed => watch.results.retain(|_, result| !has_failed(result)),
                Key::All => watch.results.clear(),
                Key::Filter(text) => {
                    watch.plan.filter.part_of_name = Some(text).filter(|text| !text.is_empty());
                    watch.plan.filter.is_exact = false;
                    watch.results.clear();
                }
            }
        }
        watch.round(&suites, report, &|| !is_outdated.load(Relaxed))?;
        if !RunContext::is_cancelled() && wakings.recv_timeout(POLL).is_ok() {
            (0..MOST_QUIET_WAITS).take_while(|_| wakings.recv_timeout(QUIET).is_ok()).for_each(drop);
        }
        is_outdated.store(false, Relaxed);
        let present: Vec<PathBuf> = roots.iter().filter(|root| root.exists()).cloned().collect();
        // A folder that changes under the search is searched again at the next wake-up.
        let (mut found, error) = search(&present);
        found.extend(suites.into_iter().filter(|suite| error.is_some() && suite.exists()));
        suites = found;
    }
    Ok(Exit::Interrupted)
}

fn is_source(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && path.extension().is_some_and(|extension| SOURCES.iter().any(|source| extension == *source))
}

fn has_failed(result: &FileResult) -> bool {
    result.counts.failed + result.counts.not_loaded > 0
}

struct Watch<'a> {
    plan: Plan,
    roots: &'a [PathBuf],
    watcher: Option<RecommendedWatcher>,
    /// Folders outside the roots that hold something which a suite reads.
    watched: BTreeSet<PathBuf>,
    results: BTreeMap<PathBuf, FileResult>,
    /// Follows each summary, if there is a keyboard.
    hint: Option<Event>,
    /// A summary is owed even if no suite has changed.
    is_due: bool,
}

impl Watch<'_> {
    /// Runs what has changed.
    fn round(
        &mut self,
        suites: &BTreeSet<PathBuf>,
        report: Report,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<(), RunError> {
        let known: BTreeSet<PathBuf> = self.results.keys().cloned().collect();
        self.is_due |= !known.is_subset(suites);
        self.results.retain(|file, result| suites.contains(file) && !result.dependencies.have_changed());
        if !self.is_due && suites.iter().all(|file| self.results.contains_key(file)) {
            return Ok(());
        }
        let is_due = |file: &&PathBuf| self.results.get(*file).is_none_or(|result| !result.is_complete);
        let mut touched = Vec::from_iter(suites.iter().filter(is_due).cloned());
        // What failed comes first, then what has just changed, then what an earlier round left undone.
        touched.sort_by_key(|file| (!self.plan.first.touches(file), self.results.contains_key(file)));
        self.results.retain(|_, result| result.is_complete);
        report(&Event::Round(touched.clone()))?;

        let mut failed = self.plan.first.clone();
        let mut follow = |event: &Event| {
            failed.follow(event);
            report(event)
        };
        let (mut summary, fresh) = run_while(&self.plan, &touched, &mut follow, is_wanted)?;
        failed.remember_as_failed();
        self.plan.first = failed;
        summary.still_failing = self.results.values().filter(|result| has_failed(result)).count();
        self.results.extend(touched.into_iter().zip(fresh));
        self.watch_dependencies();
        self.is_due = summary.stopped == Some(Stop::Cancelled);
        report(&if self.is_due { Event::Cancelled } else { Event::Summary(summary) })?;
        Ok(self.hint.iter().filter(|_| !self.is_due).try_for_each(report)?)
    }

    fn watch_dependencies(&mut self) {
        let is_covered = |folder: &Path| self.roots.iter().any(|root| root.is_dir() && folder.starts_with(root));
        let folders =
            self.results.values().flat_map(|result| result.dependencies.paths()).filter_map(|file| file.parent());
        let folders = folders.filter(|folder| !is_covered(folder)).map(|folder| Path::new(".").join(folder));
        for folder in folders.collect::<BTreeSet<_>>() {
            if !self.watched.contains(&folder) && self.ask_for_notices(&folder, RecursiveMode::NonRecursive) {
                self.watched.insert(folder);
            }
        }
    }

    /// Polling covers a folder for which this fails, such as one that does not exist yet.
    fn ask_for_notices(&mut self, folder: &Path, mode: RecursiveMode) -> bool {
        self.watcher.as_mut().is_some_and(|watcher| watcher.watch(folder, mode).is_ok())
    }

    fn exit(&self) -> Exit {
        match self.results.values() {
            all if all.clone().any(has_failed) => Exit::Failed,
            all if all.clone().any(|result| !result.is_complete) => Exit::Interrupted,
            all if all.clone().any(|result| result.counts.passed > 0) => Exit::Passed,
            _ => Exit::NothingToTrust,
        }
    }
}
