//! Times `vyre-script` beside vyre and native Rust, on the same work, and prints a table.
//!
//! Arguments: the `vyre-script` binary, and then the groups of rows to run, if not all.

mod cpu;
mod gpu;
mod native;
mod programs;
mod stage;
mod tensors;
mod watch;

use anyhow::{Context, Result};
use stage::Stage;

type Group = fn(&Stage) -> Result<()>;

const GROUPS: [(&str, Group); 10] = [
    ("engines", cpu::engines),
    ("threads", cpu::threads),
    ("memory", cpu::memory),
    ("scale", cpu::scale),
    ("tensors", tensors::beside_numpy),
    ("watch", watch::on_the_cpu),
    ("exec", programs::under_exec),
    ("gpu-matrix", gpu::matrix),
    ("gpu-kernels", gpu::kernels),
    ("gpu-watch", watch::on_the_gpu),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (binary, chosen) = arguments.split_first().context("name the vyre-script binary")?;
    let stage = Stage::new(binary)?;
    let has_gpu = stage.has_gpu()?;
    println!("| work | vyre-script | beside | ratio | limit |\n|---|--:|--:|--:|--:|");
    for (name, group) in
        GROUPS.into_iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|choice| choice == name))
    {
        if name.starts_with("gpu") && !has_gpu {
            row(name, ["skipped: no GPU".into(), String::new()], 0.0, "")
        } else {
            group(&stage)?
        }
    }
    Ok(())
}

fn row(work: &str, [ours, beside]: [String; 2], ratio: f64, limit: &str) {
    println!("| {work} | {ours} | {beside} | {ratio:.1}× | {limit} |");
}

fn time(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        0.01.. => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{:.2} ms", seconds * 1e3),
    }
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}
