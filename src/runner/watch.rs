//! Runs the suites again as their files change.
//!
//! The system's notices only wake us. What has changed is read from the files themselves, so it
//! does not matter how an editor saves, or whether a notice is lost.

use super::{Event, Plan, RunError, discover, run, schedule::FileResult};
use notify::{RecursiveMode, Watcher};
use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    io,
    path::{Path, PathBuf},
    sync::mpsc,
    time::Duration,
};

/// One save is several notices.
const QUIET: Duration = Duration::from_millis(8);
const MOST_QUIET_WAITS: usize = 25;
/// For file systems that send no notices.
const POLL: Duration = Duration::from_millis(500);

pub fn watch(
    plan: &Plan,
    roots: &[PathBuf],
    report: &mut dyn FnMut(&Event) -> io::Result<()>,
) -> Result<Infallible, RunError> {
    let (sender, notices) = mpsc::sync_channel(1);
    let mut watcher = notify::recommended_watcher(move |notice: notify::Result<notify::Event>| {
        // A full channel already holds a wake-up.
        if !notice.is_ok_and(|notice| notice.kind.is_access()) {
            let _ = sender.try_send(());
        }
    })?;
    let mut suites = discover(roots)?;
    for root in roots.iter().filter(|root| root.is_dir()) {
        watcher.watch(root, RecursiveMode::Recursive)?;
    }
    let roots_and_below = |folder: &Path| roots.iter().any(|root| root.is_dir() && folder.starts_with(root));

    let (mut results, mut watched) = (BTreeMap::<PathBuf, FileResult>::new(), BTreeSet::new());
    let mut is_first = true;
    loop {
        let known = results.len();
        results.retain(|file, _| suites.contains(file));
        let has_lost_a_suite = results.len() < known;
        results.retain(|_, result| !result.dependencies.have_changed());
        let touched: Vec<PathBuf> = suites.iter().filter(|file| !results.contains_key(*file)).cloned().collect();
        if std::mem::take(&mut is_first) || has_lost_a_suite || !touched.is_empty() {
            report(&Event::Round(touched.clone()))?;
            let (mut summary, fresh) = run(plan, &touched, report)?;
            summary.still_failing =
                results.values().filter(|result| result.counts.failed + result.counts.not_loaded > 0).count();
            results.extend(touched.into_iter().zip(fresh));
            let folders =
                results.values().flat_map(|result| result.dependencies.paths()).filter_map(|file| file.parent());
            for folder in folders.filter(|folder| !roots_and_below(folder)).map(|folder| Path::new(".").join(folder)) {
                // Polling covers a folder that does not exist yet.
                if !watched.contains(&folder) && watcher.watch(&folder, RecursiveMode::NonRecursive).is_ok() {
                    watched.insert(folder);
                }
            }
            report(&Event::Summary(summary))?;
        }

        if notices.recv_timeout(POLL).is_ok() {
            (0..MOST_QUIET_WAITS).take_while(|_| notices.recv_timeout(QUIET).is_ok()).for_each(drop);
        }
        let present: Vec<PathBuf> = roots.iter().filter(|root| root.exists()).cloned().collect();
        // A folder that changes under the search is searched again at the next wake-up.
        suites = discover(&present).unwrap_or(suites);
    }
}
