//! Whole processes on both GPU paths. A cold one starts with every cache empty.

use crate::{
    median, row,
    stage::{Build, Stage, distinct_kernels},
    time,
};
use anyhow::{Result, ensure};

const PATHS: [&str; 2] = ["--paths", "direct,compiled"];

/// Our seconds and the peer's. Both must compare `lanes`.
fn race(stage: &Stage, ours: &[&str], peer: &[&str], lanes: usize) -> Result<[f64; 2]> {
    let (our_seconds, events) = stage.run_ours(&[ours, &PATHS].concat())?;
    let (peer_seconds, peer_lanes) = stage.run_peer(peer)?;
    ensure!(
        events[events.len() - 1]["lanes"] == lanes && peer_lanes == lanes as f64,
        "the two did not do the same work"
    );
    Ok([our_seconds, peer_seconds])
}

fn show(stage: &Stage, work: &str, races: &[[f64; 2]]) -> Result<()> {
    let [ours, peer] = [0, 1].map(|side| median(races.iter().map(|race| race[side]).collect()));
    let context = median((0..3).map(|_| Ok(stage.run_peer(&["context"])?.0)).collect::<Result<_>>()?);
    row(work, [time(ours), format!("vyre {}", time(peer))], peer / ours, &format!("a context alone {}", time(context)));
    Ok(())
}

pub fn matrix(stage: &Stage) -> Result<()> {
    stage.run_ours(&["run", "corpora.rhai"])?;
    let (mut cold, mut warm) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        stage.empty_caches()?;
        for races in [&mut cold, &mut warm] {
            races.push(race(stage, &["run", "f32_matrix.rhai", "--filter", "ftz=true"], &["matrix"], 22_528)?);
        }
    }
    show(stage, "the 22-case f32 matrix, cold", &cold)?;
    show(stage, "the 22-case f32 matrix, warm", &warm)
}

pub fn kernels(stage: &Stage) -> Result<()> {
    stage.write("distinct.rhai", &distinct_kernels(1000))?;
    stage.empty_caches()?;
    show(
        stage,
        "1,000 distinct kernels, cold",
        &[race(stage, &["run", "distinct.rhai"], &["kernels", "1000"], 1_024_000)?],
    )
}

/// Both run the release's suites, and then the current build runs its own, which are more.
pub fn suites(stage: &Stage) -> Result<()> {
    let cold = |build, suites: Build| {
        stage.empty_caches()?;
        let folder = stage.checkout(suites).join("scripts");
        let (seconds, events) = stage.run_build(build, &["run", &folder.to_string_lossy(), "--require-gpu"])?;
        anyhow::Ok((seconds, events[events.len() - 1]["passed"].clone()))
    };
    let ((released, _), (ours, tests)) = (cold(Build::Release, Build::Release)?, cold(Build::Current, Build::Release)?);
    let work = format!("the release's `scripts/`, {tests} tests, cold");
    row(&work, [time(ours), format!("64f29a1 {}", time(released))], released / ours, "");
    let (all, tests) = cold(Build::Current, Build::Current)?;
    row(
        &format!("`scripts/`, {tests} tests, cold"),
        [time(all), format!("the release's {}", time(ours))],
        ours / all,
        "",
    );
    Ok(())
}
