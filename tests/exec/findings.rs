//! What `exec` finds across launches.

use super::{built, exec_in, usual};
use crate::common::{Project, Report, assert_finding, holds};

/// Each with its kind, the comment on its line, and words of its message.
#[rustfmt::skip]
const CASES: [(&str, &str, &str, &str); 40] = [
    ("overrun", "out-of-bounds", "fill", "`allocation 1[32]`, but `allocation 1` has 128 bytes"),
    ("overrun-managed", "out-of-bounds", "fill", "`allocation 4` is 128 bytes from `cudaMallocManaged`"),
    ("host-pointer", "out-of-bounds", "fill", "it cannot reach the host's own"),
    ("use-after-free", "out-of-bounds", "fill", "`allocation 1` is 128 bytes from `cudaMalloc`, and `cudaFree` has freed it"),
    ("stored-pointer-after-free", "out-of-bounds", "through", "`allocation 1[0]`, but it has been freed"),
    ("copy-after-free", "out-of-bounds", "copy after free", "reads 4 bytes from byte 0 of `allocation 2` on, but it has been freed"),
    ("copy-past-end", "out-of-bounds", "copy past end", "writes 128 bytes from byte 4 of `allocation 1` on"),
    ("rows-past-end", "out-of-bounds", "rows past end", "writes 144 bytes"),
    ("unwritten", "uninitialized", "copy", "`allocation 1[8]`, which nothing has written"),
    ("unwritten-through-copy", "uninitialized", "copy", "`allocation 2[30]`"),
    ("copies-unwritten", "unwritten", "copies unwritten", "copies 4 bytes that nothing has written, from byte 124"),
    ("padding", "uninitialized", "add one", "`allocation 2[1]`, which nothing has written"),
    ("copy-overlaps", "race", "copy overlaps", "`cudaMemcpy` both reads and writes byte 60 of `allocation 2`"),
    ("host-function", "race", "copy", "`fill` in stream 1 writes it"),
    ("volatile", "race", "signal", "`signal` in stream 1 writes it"),
    ("pageable-source", "race", "copy", "`cudaMemcpy` may return before its bytes have reached the device"),
    ("free-does-not-wait", "race", "fill", "the host frees byte 0 of `allocation 5` while `fill` in stream 1"),
    ("reads-then-frees", "race", "fill", "never waits for `fill` in the default stream, which writes byte 0 of `allocation 4`, before it frees it"),
    ("reads-then-exits", "race", "fill", "before it exits"),
    ("double-free", "out-of-bounds", "double free", "already freed"),
    ("two-streams", "race", "copy", "`copy` in stream 2 reads byte 0 of `allocation 1` and `fill` in stream 1 writes it"),
    ("event-too-early", "race", "copy", "`fill` in stream 1 writes it"),
    ("read-then-write", "race", "fill", "`copy` in stream 1 reads it"),
    ("halves", "race", "fill", "writes byte 64 of `allocation 1`"),
    ("large-grid", "race", "fill", "writes byte 4189280 of `allocation 5`"),
    ("default-stream", "race", "default stream", "`cudaMemcpy` in the default stream reads"),
    ("memset-does-not-wait", "race", "copy", "`cudaMemset` in the default stream writes it"),
    ("atomics", "race", "copy", "`count` in stream 1 writes it"),
    ("constant", "race", "set constant", "writes byte 0 of `scale` and `scaled` in stream 1 reads it"),
    ("free-in-another-stream", "race", "free async", "`cudaFreeAsync` in stream 2"),
    ("graph", "race", "copy", "`copy` in a branch of a graph in stream 1 reads"),
    ("host-reuses-source", "race", "staged copy", "the host writes byte 20 of `allocation 3` while `cudaMemcpyAsync`"),
    ("host-polls", "unsupported", "await", "a kernel that waits for the host"),
    ("ignored-launch", "device-fault", "ignored launch", "`fill` is not launched, as its grid is [0, 1, 1]"),
    ("not-cooperative", "device-fault", "meet", "cudaLaunchCooperativeKernel"),
    ("reads-before-wait", "race", "early", "while the launch before it may still be running"),
    ("never-waits", "race", "copy", "`fill` in stream 1 writes it"),
    ("another-order", "out-of-bounds", "first wins", "found in schedule"),
    ("repeated", "race", "copy", "`copy` in stream 2 writes byte 0 of `allocation 4`"),
    ("lacking", "unsupported", "lacking", "`cudaIpcGetMemHandle`"),
];

fn line(comment: &str) -> u64 {
    let ending = format!("// {comment}");
    include_str!("findings.cu").lines().position(|line| line.ends_with(&ending)).unwrap() as u64 + 1
}

fn run(project: &Project, options: &[&str], case: &str, is_guilty: bool) -> Report {
    exec_in(project, options, &usual("tests/exec/findings.cu"), &[case, if is_guilty { "1" } else { "0" }])
}

#[test]
fn each_fault_is_found_at_its_line_and_its_twin_is_clean() {
    let project = Project::new(&[]);
    for (case, kind, comment, words) in CASES {
        run(&project, &["--strict", "--jobs", "4"], case, false).exits(0);
        let report = run(&project, &["--strict", "--jobs", "4"], case, true).exits(1);
        assert_finding(report.finding(), kind, ("findings.cu", line(comment)), &[words]);
        assert_eq!(report.summary()["failed"], 1, "{}", report.text);
    }
}

#[test]
fn a_finding_names_the_lines_of_the_launch_the_allocation_the_free_and_the_other_access() {
    let related = |case| {
        let report = run(&Project::new(&[]), &[], case, true);
        let places = report.finding()["related"].as_array().unwrap().iter();
        Vec::from_iter(places.map(|it| (it["label"].as_str().unwrap().to_owned(), it["line"].as_u64().unwrap())))
    };
    let place = |label: &str, comment| (label.to_owned(), line(comment));
    assert_eq!(related("overrun"), [place("launched here", "launch overrun"), place("allocated here", "allocate a")]);
    assert!(related("use-after-free").contains(&place("freed here", "free a")));
    assert!(related("two-streams").contains(&place("the access by `fill`", "fill")));
}

#[test]
fn a_host_that_does_not_wait_sees_the_old_values() {
    let project = Project::new(&[]);
    run(&project, &[], "host-reads-early", false).exits(0);
    holds(&run(&project, &[], "host-reads-early", true).exits(1).text, &["The command failed, with the exit code 1."]);
}

#[test]
fn a_host_that_uses_freed_memory_crashes() {
    let project = Project::new(&[]);
    run(&project, &[], "host-uses-freed", false).exits(0);
    holds(&run(&project, &[], "host-uses-freed", true).exits(1).text, &["The command failed"]);
}

#[test]
fn a_host_function_that_waits_for_its_caller_is_ended() {
    let project = Project::new(&[]);
    run(&project, &[], "host-function-waits", false).exits(0);
    let report = run(&project, &["--timeout", "2"], "host-function-waits", true).exits(1);
    holds(report.finding()["message"].as_str().unwrap(), &["a host function has not returned"]);
}

#[test]
fn a_warning_fails_only_under_strict_and_the_project_can_waive_a_finding() {
    let waiver = format!("[[allow]]\nkind = 'race'\nat = 'findings.cu:{}'\nwhy = 'known'\n", line("copy"));
    let project = Project::new(&[("vyre-script.toml", &waiver)]);
    assert_eq!(run(&project, &[], "copies-unwritten", true).exits(0).summary()["warnings"], 1);
    assert_eq!(run(&Project::new(&[]), &[], "pageable-source", true).exits(0).summary()["warnings"], 1);
    assert_eq!(run(&project, &[], "two-streams", true).exits(0).summary()["waived"], 1);
    run(&project, &[], "halves", true).exits(1);
    project.write("vyre-script.toml", "strict = true\npaths = ['direct']");
    run(&project, &[], "copies-unwritten", true).exits(1);
}

#[test]
#[ignore = "slow"]
fn slow_thrust_sorts_scans_and_reduces_with_no_finding() {
    for (architecture, arguments) in [("-arch=compute_75", &["merge"][..]), ("-arch=compute_90", &[])] {
        let program = built("tests/exec/thrust.cu", &[architecture, "-lineinfo"]);
        let names = exec_in(&Project::new(&[]), &["--strict"], &program, arguments).exits(0).names("passed").concat();
        holds(&names, &["RadixSortOnesweepKernel", "DeviceScanKernel", "DeviceReduceKernel"]);
        assert_eq!(names.contains("MergeSortMergeKernel"), !arguments.is_empty());
    }
}

#[test]
fn a_run_with_warnings_alone_says_how_to_make_them_fail() {
    let says_so =
        |is_guilty| run(&Project::new(&[]), &[], "copies-unwritten", is_guilty).exits(0).text.contains("`--strict`");
    assert_eq!([says_so(true), says_so(false)], [true, false]);
}
