//! Whole-tensor arithmetic beside NumPy, each on one core.

use crate::{row, stage::Stage, time};
use anyhow::{Result, bail};

pub fn beside_numpy(stage: &Stage) -> Result<()> {
    stage.write("tensors.rhai", include_str!("../../../scripts/tensors.rhai"))?;
    stage.write("numpy_times.py", include_str!("../../../scripts/numpy_times.py"))?;
    let (_, events) = stage.run_ours(&["run", "tensors.rhai", "--allow-exec", "--jobs", "1", "--timeout", "600"])?;
    for line in events.iter().filter_map(|event| event["output"].as_str()).flat_map(str::lines) {
        let [work, ours, numpy] = line.split('|').collect::<Vec<_>>()[..] else { bail!("no timing: {line}") };
        let (ours, numpy): (f64, f64) = (ours.parse()?, numpy.parse()?);
        row(&format!("`{work}`"), [time(ours), format!("NumPy, {}", time(numpy))], ours / numpy, "at most 3×");
    }
    Ok(())
}
