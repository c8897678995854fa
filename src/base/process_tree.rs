//! Finds the processes that a process has started, and their states, through `/proc`.

use parking_lot::RwLock;
use rustix::process::{Pid, Signal, getpid, kill_process};
use std::fs;

/// Read while a process is being started. Written for good by a process that is ending, so that none escapes it.
pub(super) static MAY_START: RwLock<()> = RwLock::new(());

fn numbered(folder: &str) -> impl Iterator<Item = Pid> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| pid(entry.file_name().to_str()?))
}

fn pid(number: &str) -> Option<Pid> {
    Pid::from_raw(number.parse().ok()?)
}

pub(super) fn descendants(process: Pid) -> Vec<Pid> {
    let (mut found, mut parents) = (Vec::new(), vec![process]);
    while let Some(parent) = parents.pop() {
        let threads = format!("/proc/{}/task", parent.as_raw_nonzero());
        for thread in numbered(&threads) {
            let children = fs::read_to_string(format!("{threads}/{}/children", thread.as_raw_nonzero()));
            let children = Vec::from_iter(children.unwrap_or_default().split_whitespace().filter_map(pid));
            parents.extend(&children);
            found.extend(children);
        }
    }
    found
}

/// Of a process or a thread. `index` counts from the field after its name.
fn stat_field(task: Pid, index: usize) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{0}/task/{0}/stat", task.as_raw_nonzero())).ok()?;
    status.rsplit_once(") ")?.1.split(' ').nth(index).map(String::from)
}

/// Whether it does anything but sleep.
pub(super) fn is_computing(thread: Pid) -> bool {
    stat_field(thread, 0).is_some_and(|state| state != "S")
}

/// `None` if it has ended, or if its session began outside this container.
pub(super) fn session_of(process: Pid) -> Option<Pid> {
    pid(&stat_field(process, 3)?)
}

/// Kills the other processes of the session that `leader` has begun. They are found even after it has died.
pub(super) fn kill_session(leader: Pid) {
    for process in numbered("/proc").filter(|&it| it != getpid() && session_of(it) == Some(leader)) {
        // It may have ended by itself.
        let _ = kill_process(process, Signal::KILL);
    }
}
