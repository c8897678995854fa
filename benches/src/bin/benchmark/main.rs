//! Times `vyre-script` beside vyre and native Rust, on the same work, and prints a table.
//!
//! Arguments: a built checkout of `vyre-script` and one of its last release, and then the groups of rows to run, if not all.

mod cpu;
mod gpu;
mod kernels;
mod native;
mod programs;
mod scale;
mod stage;
mod tensors;
mod watch;

use anyhow::{Context, Result};
use stage::Stage;

type Group = fn(&Stage) -> Result<()>;

const GROUPS: [(&str, Group); 13] = [
    ("kernels", kernels::beside_the_release),
    ("oclgrind", kernels::beside_oclgrind),
    ("engines", cpu::engines),
    ("threads", cpu::threads),
    ("memory", scale::memory),
    ("scale", scale::growth),
    ("tensors", tensors::beside_numpy),
    ("watch", watch::on_the_cpu),
    ("exec", programs::under_exec),
    ("gpu-matrix", gpu::matrix),
    ("gpu-kernels", gpu::kernels),
    ("gpu-suites", gpu::suites),
    ("gpu-watch", watch::on_the_gpu),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let ([current, release], chosen) = arguments.split_first_chunk().context("name the two checkouts")?;
    let stage = Stage::new(current, release)?;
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

fn share_of_native(ours: f64, native: f64) -> String {
    format!("Rust {}: {:.1}%", time(native), 100.0 * native / ours)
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
