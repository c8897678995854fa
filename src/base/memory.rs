//! How much memory this process may have, and how much it and its descendants hold.

use super::process_tree::descendants;
use rustix::process::{Pid, Resource, getpid, getrlimit};
use std::{fs, path::Path, sync::LazyLock};

/// A third of the machine's memory or of its cgroup's, or a part of what `ulimit` allows, whichever is least. A script
/// that doubles a value can pass the limit by twice as much before it is stopped.
pub(super) fn default_limit() -> u64 {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| {
        let machine = rustix::system::sysinfo();
        let total = (machine.totalram as u64).saturating_mul(machine.mem_unit.into());
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let total = total.min(cgroup_limit(&groups, "/sys/fs/cgroup".as_ref()).unwrap_or(u64::MAX));
        let part = |resource, parts: u64| getrlimit(resource).current.map_or(u64::MAX, |bytes| bytes / parts);
        // The sanitizer reserves far more addresses than it touches.
        (total / 3).min(part(Resource::Data, 2)).min(part(Resource::As, 4))
    });
    *LIMIT
}

/// The lower of `ulimit -d` and `ulimit -v`, if either is set. Both count what is only reserved, such as a stack.
pub fn ulimit() -> Option<u64> {
    [Resource::Data, Resource::As].into_iter().filter_map(|resource| getrlimit(resource).current).min()
}

/// The least limit of the process's cgroups and of all above them, in either version of cgroups.
fn cgroup_limit(groups: &str, root: &Path) -> Option<u64> {
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let file = match controllers {
            "" => "memory.max",
            _ if controllers.split(',').any(|it| it == "memory") => "memory.limit_in_bytes",
            _ => return None,
        };
        let read = |group| fs::read_to_string(root.join(controllers).join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit).min()
}

pub fn of_this_process() -> u64 {
    private_bytes(getpid())
}

/// Compilers, Python, back ends and the like. Finding them takes a read for each of their threads.
pub fn of_descendants() -> u64 {
    descendants(getpid()).into_iter().map(private_bytes).sum()
}

/// Without the pages of files, so that a library which many workers load does not count for each.
fn private_bytes(process: Pid) -> u64 {
    let counts = fs::read_to_string(format!("/proc/{}/statm", process.as_raw_nonzero())).unwrap_or_default();
    let pages = |field| counts.split(' ').nth(field).and_then(|count| count.parse::<u64>().ok()).unwrap_or(0);
    pages(1).saturating_sub(pages(2)) * rustix::param::page_size() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_on_the_way_to_the_root_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("slurm/memory.max", "9000\n"),
            ("slurm/job/memory.max", "5000\n"),
            ("slurm/job/step/memory.max", "max\n"),
            ("other/memory.max", "7\n"),
            ("memory/memory.limit_in_bytes", "8000\n"),
            ("memory/slurm/memory.limit_in_bytes", "3000\n"),
        ] {
            crate::base::write_whole(&root.path().join(file), text.as_bytes()).unwrap();
        }
        let groups = ["0::/slurm/job/step", "0::/", "5:cpu:/other\n4:memory:/slurm/job", "4:memory:/docker/1f"];
        assert_eq!(groups.map(|it| cgroup_limit(it, root.path())), [Some(5000), None, Some(3000), Some(8000)]);
    }
}
