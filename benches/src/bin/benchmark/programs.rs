//! Whole programs under `exec`, beside the same on a GPU if there is one. They need nvcc on the `PATH`.

use crate::{median, row, stage::Stage, time};
use anyhow::{Result, ensure};

pub fn under_exec(stage: &Stage) -> Result<()> {
    stage.write("launches.cu", include_str!("../../../scripts/launches.cu"))?;
    stage.run_exec(&["sh", "-c", "nvcc -arch=sm_90 launches.cu -o launches && ./launches 1"])?;
    stage.run_ours(&["run", "corpora.rhai"])?;
    let (peer, has_gpu) = (Stage::peer()?, stage.has_gpu()?);
    let launches = stage.path("launches").display().to_string();
    let programs = [
        ("a program of one launch", [&*launches, "1"], 1),
        ("10,000 small launches", [&*launches, "10000"], 10_000),
        ("vyre's 22-case f32 matrix on its two GPU paths", [&peer.to_string_lossy(), "matrix"], 44),
    ];
    for (work, command, launches) in programs {
        let emulated = || {
            let (seconds, summary) = stage.run_exec(&command)?;
            ensure!(summary["command"]["launches"] == launches, "{work} made other launches");
            Ok(seconds)
        };
        let ours = median((0..5).map(|_| emulated()).collect::<Result<_>>()?);
        let gpu = has_gpu
            .then(|| (0..5).map(|_| Ok(stage.run_plain(&command)?.0)).collect::<Result<_>>().map(median))
            .transpose()?;
        let beside = gpu.map_or("no GPU".into(), |seconds| format!("on the GPU {}", time(seconds)));
        row(&format!("exec: {work}"), [time(ours), beside], gpu.unwrap_or(0.0) / ours, "");
    }
    Ok(())
}
