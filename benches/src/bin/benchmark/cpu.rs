//! The rows that need no GPU.

use crate::{native, row, stage::Stage, time};
use anyhow::{Context, Result, ensure};
use std::process::Stdio;
use vyre_script_benchmark::{fastest, load, save};
use wait4::Wait4;

const LARGE: usize = 1 << 24;

/// Saves the inputs, and gives native Rust's seconds and answer.
fn prepare(stage: &Stage, name: &str, len: usize) -> Result<(f64, Vec<u32>)> {
    let (a, b) = (native::input(len, 0x1357), native::input(len, 0xf00d_0000));
    save(stage.path("a.npy"), &a)?;
    save(stage.path("b.npy"), &b)?;
    fastest(10, || Ok(native::run(name, &a, &b)))
}

fn engine(stage: &Stage, name: &str, path: &str, jobs: usize, answer: &[u32]) -> Result<f64> {
    // Short runs are repeated for about as long as the peer's take, so that both meet the machine's quiet moments.
    let runs = if answer.len() == LARGE { 2 } else { 100 };
    stage.write(
        "choice.rhai",
        &format!("export const WORKLOAD = {name:?}; export const PATH = {path:?}; export const RUNS = {runs};"),
    )?;
    let (_, events) = stage.run_ours(&["run", "engine.rhai", "--paths", "emulator", "--jobs", &jobs.to_string()])?;
    ensure!(load(stage.path("ours.npy"))? == answer, "the {path} is wrong on {name}");
    Ok(events.iter().find_map(|event| event["output"].as_str()).context("no time was printed")?.trim().parse()?)
}

pub fn engines(stage: &Stage) -> Result<()> {
    for (name, len, title) in native::WORKLOADS {
        let (limit, answer) = prepare(stage, name, len)?;
        let (_, peer) = stage.run_peer(&["reference", name])?;
        ensure!(load(stage.path("peer.npy"))? == answer, "vyre is wrong on {name}");
        for path in ["reference", "emulator"] {
            let ours = engine(stage, name, path, 1, &answer)?;
            row(
                &format!("{path}: {title}"),
                [time(ours), format!("vyre {}", time(peer))],
                peer / ours,
                &format!("Rust {}", time(limit)),
            );
        }
    }
    Ok(())
}

pub fn threads(stage: &Stage) -> Result<()> {
    let cores = std::thread::available_parallelism()?.get();
    // What the machine itself gives: the same sums, on each core at once.
    let input = native::input(1 << 20, 1);
    let sums = |threads| {
        fastest(3, || {
            std::thread::scope(|scope| {
                (0..threads).for_each(|_| _ = scope.spawn(|| std::hint::black_box(native::run("loop", &input, &input))))
            });
            Ok(())
        })
    };
    let limit = format!("Rust {:.1}×", cores as f64 * sums(1)?.0 / sums(cores)?.0);
    let show = |work: &str, one: f64, all: f64| {
        row(&format!("{cores} cores: {work}"), [time(all), format!("one core {}", time(one))], one / all, &limit)
    };

    let (_, answer) = prepare(stage, "loop", LARGE)?;
    for path in ["reference", "emulator"] {
        show(
            &format!("{path}, divergent loop, 2^24 lanes"),
            engine(stage, "loop", path, 1, &answer)?,
            engine(stage, "loop", path, cores, &answer)?,
        );
    }
    show("20,000 small tests", small_tests(stage, 20_000, 1)?, small_tests(stage, 20_000, cores)?);
    Ok(())
}

fn small_tests(stage: &Stage, count: usize, jobs: usize) -> Result<f64> {
    stage.write_distinct(count)?;
    let mut best = f64::MAX;
    for _ in 0..2 {
        let (seconds, events) =
            stage.run_ours(&["run", "distinct.rhai", "--paths", "emulator", "--jobs", &jobs.to_string()])?;
        ensure!(events[events.len() - 1]["passed"] == count, "some tests did not pass");
        best = best.min(seconds);
    }
    Ok(best)
}

pub fn scale(stage: &Stage) -> Result<()> {
    let (few, many) = (small_tests(stage, 1000, 1)?, small_tests(stage, 10_000, 1)?);
    row("a matrix of 10,000 cases, one core", [time(many), format!("1,000 cases {}", time(few))], many / few, "10×");
    Ok(())
}

pub fn memory(stage: &Stage) -> Result<()> {
    let input = format!("random(F32, {LARGE}, -1.0, 1.0)");
    stage.write("large.rhai", &format!("test(\"large\", || check(elementwise(\"add\", [{input}, {input}])));"))?;
    let ended = stage
        .ours(&["run", "large.rhai", "--paths", "emulator"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?
        .wait4()?;
    ensure!(ended.status.success(), "the large test failed");
    let (peak, buffers) = (ended.rusage.maxrss as f64 / 1e6, (3 * 4 * LARGE) as f64 / 1e6);
    row(
        "peak memory: f32 add, 2^24 lanes, reference and emulator",
        [format!("{peak:.0} MB"), format!("buffers {buffers:.0} MB")],
        peak / buffers,
        "1×",
    );
    Ok(())
}
