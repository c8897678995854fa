//! Whole runs on one core at ten times their usual size, beside that size. Neither should cost more than ten times as much.

use crate::{row, stage::Stage, time};
use anyhow::{Result, ensure};
use std::{process::Stdio, time::Instant};
use wait4::Wait4;

type Script = fn(usize) -> String;

const SUITES: [(&str, usize, Script); 5] = [
    ("cases of a matrix, each a new kernel", 10_000, crate::stage::distinct_kernels),
    ("cases that capture one table of as many rows", 10_000, |count| {
        format!(
            "let rows = []; for id in 0..{count} {{ rows.push(#{{ id: id }}); }}
             matrix(\"row\", #{{ id: 0..{count} }}, |c| assert_eq(rows[c.id].id, c.id));"
        )
    }),
    // A suite may have 65,535 lines.
    ("one-line tests in a file", 6000, |count| {
        (0..count).map(|id| format!("test(\"{id}\", || assert_eq({id} + 1, {}));\n", id + 1)).collect()
    }),
    ("checks in one test", 30_000, |count| {
        format!("test(\"many\", || {{ for round in 0..{count} {{ check(elementwise(\"neg\", [iota(I32, 64)])); }} }});")
    }),
    ("workgroups that take locks", 40_000, |count| {
        format!("const GRID = {count};\n{}", include_str!("../../../../tests/trust/locks.rhai"))
    }),
];

pub fn growth(stage: &Stage) -> Result<()> {
    for (work, usual, script) in SUITES {
        let (few, many) = (cost(stage, &script(usual), 1)?, cost(stage, &script(10 * usual), 1)?);
        let show = |(seconds, megabytes): (f64, f64)| format!("{}, {megabytes:.0} MB", time(seconds));
        row(&format!("{} {work}", 10 * usual), [show(many), format!("a tenth {}", show(few))], many.0 / few.0, "10×");
    }
    Ok(())
}

pub fn memory(stage: &Stage) -> Result<()> {
    let lanes = 1 << 24;
    let input = format!("random(F32, {lanes}, -1.0, 1.0)");
    let script = format!("test(\"large\", || check(elementwise(\"add\", [{input}, {input}])));");
    let (_, peak) = cost(stage, &script, std::thread::available_parallelism()?.get())?;
    let buffers = (3 * 4 * lanes) as f64 / 1e6;
    let sizes = [format!("{peak:.0} MB"), format!("buffers {buffers:.0} MB")];
    row("peak memory: f32 add, 2^24 lanes, reference and emulator", sizes, peak / buffers, "1×");
    Ok(())
}

/// The seconds of a run, and the peak megabytes of its largest process.
fn cost(stage: &Stage, script: &str, jobs: usize) -> Result<(f64, f64)> {
    let jobs = jobs.to_string();
    stage.write("large.rhai", script)?;
    let mut command = stage.ours(&["run", "large.rhai", "--paths", "emulator", "--timeout", "600", "--jobs", &jobs]);
    let started = Instant::now();
    let ended = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.wait4()?;
    ensure!(ended.status.success(), "this suite failed: {script:.200}");
    Ok((started.elapsed().as_secs_f64(), ended.rusage.maxrss as f64 / 1e6))
}
