//! From saving an edit to its verdict.

use crate::{median, row, stage::Stage, time};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant, SystemTime},
};

const EDITS: usize = 21;

fn latency(stage: &Stage, paths: &str) -> Result<f64> {
    let edit = |k: usize| {
        stage.write(
            "edited.rhai",
            &format!("test(\"edit {k}\", || check(elementwise(|a| a * 3 + {k}, [iota(U32, 512)])));"),
        )
    };
    stage.empty_caches()?;
    edit(0)?;
    let mut watch =
        stage.ours(&["watch", "edited.rhai", "--paths", paths]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut events = BufReader::new(watch.stdout.take().context("no pipe")?).lines();
    let mut verdict = |k: usize| loop {
        let event: Value = serde_json::from_str(&events.next().context("watch has ended")??)?;
        if event["name"] == format!("edit {k}") {
            ensure!(event["status"] == "passed", "the edited test failed");
            return Ok(());
        }
    };
    let one_edit = |k| {
        std::thread::sleep(Duration::from_millis(100));
        let saved = Instant::now();
        (k > 0).then(|| edit(k)).transpose()?;
        verdict(k).map(|()| saved.elapsed().as_secs_f64())
    };
    let seconds: Result<Vec<f64>> = (0..=EDITS).map(one_edit).collect();
    watch.kill()?;
    watch.wait()?;
    Ok(median(seconds?.split_off(1)))
}

/// What cargo takes to build the peer again, unoptimized, after its kernels' file is touched.
fn rebuild() -> Result<f64> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let once = |_| {
        File::open(root.join("src/bin/peer/programs.rs"))?.set_modified(SystemTime::now())?;
        let started = Instant::now();
        ensure!(
            Command::new("cargo").args(["build", "--quiet", "--bin", "peer"]).current_dir(root).status()?.success(),
            "the peer does not build"
        );
        Ok(started.elapsed().as_secs_f64())
    };
    Ok(median((0..5).map(once).collect::<Result<_>>()?))
}

pub fn on_the_cpu(stage: &Stage) -> Result<()> {
    let (ours, peer) = (latency(stage, "emulator")?, rebuild()?);
    row("watch, save to verdict, emulator", [time(ours), format!("vyre's rebuild {}", time(peer))], peer / ours, "");
    Ok(())
}

pub fn on_the_gpu(stage: &Stage) -> Result<()> {
    let (ours, (peer, _)) = (latency(stage, "direct,compiled")?, stage.run_peer(&["kernels", "1"])?);
    row(
        "watch, save to verdict, both GPU paths",
        [time(ours), format!("vyre, not rebuilt {}", time(peer))],
        peer / ours,
        "",
    );
    Ok(())
}
