//! The reference and the emulator on scripted kernels, and on many cores.

use crate::{
    kernels, native, row, share_of_native,
    stage::{Build, Stage},
    time,
};
use anyhow::{Result, ensure};
use vyre_script_benchmark::{fastest, load, save};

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
    let seconds = stage
        .printed_seconds(Build::Current, &["run", "engine.rhai", "--paths", "emulator", "--jobs", &jobs.to_string()])?;
    ensure!(load(stage.path("ours.npy"))? == answer, "the {path} is wrong on {name}");
    Ok(seconds)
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
                &share_of_native(ours, limit),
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
    let best = cores as f64 * sums(1)?.0 / sums(cores)?.0;
    let show = |work: &str, one: f64, all: f64| {
        let limit = format!("Rust {best:.1}×: {:.0}%", 100.0 * one / all / best);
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
    kernels::compile(stage)?;
    let sgemm = kernels::sgemm(512);
    let native = sgemm.prepare(stage)?;
    let [one, all] = [1, cores].map(|jobs| sgemm.emulate(stage, Build::Current, jobs, &native));
    show("emulator, 512³ SGEMM", one?.0, all?.0);
    show("20,000 small tests", small_tests(stage, 20_000, 1)?, small_tests(stage, 20_000, cores)?);
    Ok(())
}

fn small_tests(stage: &Stage, count: usize, jobs: usize) -> Result<f64> {
    stage.write("distinct.rhai", &crate::stage::distinct_kernels(count))?;
    let mut best = f64::MAX;
    for _ in 0..2 {
        let (seconds, events) =
            stage.run_ours(&["run", "distinct.rhai", "--paths", "emulator", "--jobs", &jobs.to_string()])?;
        ensure!(events[events.len() - 1]["passed"] == count, "some tests did not pass");
        best = best.min(seconds);
    }
    Ok(best)
}
