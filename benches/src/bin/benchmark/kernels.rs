//! Kernels in CUDA and Triton on the emulator, beside the release, native Rust and Oclgrind. They need nvcc on the `PATH`,
//! and Triton.

use crate::{
    native, row, share_of_native,
    stage::{Build, Stage},
    time,
};
use anyhow::{Result, ensure};
use half::f16;
use ndarray::{Array2, ArrayView2, Axis};
use vyre_script_benchmark::{fastest, load, save};

const HEAD: usize = 64;

#[derive(Clone, Copy)]
pub struct Kernel {
    name: &'static str,
    title: &'static str,
    /// The kernel's parameter of that name, and the length of each input.
    n: usize,
    len: usize,
}

const fn gemm(name: &'static str, title: &'static str, n: usize) -> Kernel {
    Kernel { name, title, n, len: n * n }
}

pub const fn sgemm(n: usize) -> Kernel {
    gemm("sgemm", "register-tiled SGEMM, CUDA", n)
}

const TRITON_GEMM: Kernel = gemm("matmul", "`mma` HGEMM, Triton", 1024);
const HOPPER_GEMM: Kernel = gemm("matmul_tma", "`wgmma` HGEMM with TMA, Triton", 1024);
const KERNELS: [Kernel; 6] = [
    sgemm(1024),
    gemm("hgemm", "`mma` HGEMM, CUDA", 1024),
    TRITON_GEMM,
    Kernel { name: "attention", title: "flash attention, Triton", n: 1024, len: 2 * 1024 * HEAD },
    Kernel { name: "softmax", title: "f16 softmax of 1,024 rows, CUDA", n: 4096, len: 1024 * 4096 },
    Kernel { name: "histogram", title: "shared-memory histogram, CUDA", n: 1 << 22, len: 1 << 22 },
];

pub fn compile(stage: &Stage) -> Result<()> {
    stage.write("kernels.cu", include_str!("../../../scripts/kernels/kernels.cu"))?;
    stage.write("kernels.py", include_str!("../../../scripts/kernels/kernels.py"))?;
    stage.write("timed.rhai", include_str!("../../../scripts/kernels/timed.rhai"))?;
    stage.run_plain(&["nvcc", "-ptx", "-arch=sm_80", "kernels.cu"])?;
    stage.run_plain(&["python3", "kernels.py"]).map(drop)
}

pub fn beside_the_release(stage: &Stage) -> Result<()> {
    compile(stage)?;
    for kernel in KERNELS {
        let native = kernel.prepare(stage)?;
        let (released, expected) = kernel.emulate(stage, Build::Release, 1, &native)?;
        let (ours, answer) = kernel.emulate(stage, Build::Current, 1, &native)?;
        ensure!(answer == expected, "{} has other bits than in the release", kernel.name);
        kernel.show(ours, ("64f29a1", released), &native);
    }
    let native = TRITON_GEMM.prepare(stage)?;
    let mma = TRITON_GEMM.emulate(stage, Build::Current, 1, &native)?.0;
    HOPPER_GEMM.show(HOPPER_GEMM.emulate(stage, Build::Current, 1, &native)?.0, ("with `mma`", mma), &native);
    Ok(())
}

/// Oclgrind's time is its whole process's, which compiles the kernel too. Its inputs are all ones.
pub fn beside_oclgrind(stage: &Stage) -> Result<()> {
    compile(stage)?;
    let (kernel @ Kernel { n, len, .. }, tiles) = (sgemm(256), 256 / 128);
    let buffer = |filling: &str| format!("<size={} float {filling}>", 4 * len);
    let buffers = ["fill=1", "fill=1", "fill=0 dump"].map(buffer).join("\n");
    stage.write("sgemm.cl", include_str!("../../../scripts/kernels/sgemm.cl"))?;
    stage.write(
        "sgemm.sim",
        &format!("sgemm.cl\nsgemm\n{} {tiles} 1\n256 1 1\n{buffers}\n<size=4> {n}\n", 256 * tiles),
    )?;
    let (peer, dump) = stage.run_plain(&["oclgrind-kernel", "--data-races", "--num-threads", "1", "sgemm.sim"])?;
    ensure!(dump.matches(&format!("= {n}\n")).count() == len, "Oclgrind's product is wrong");
    let native = kernel.prepare(stage)?;
    kernel.show(kernel.emulate(stage, Build::Current, 1, &native)?.0, ("Oclgrind", peer), &native);
    Ok(())
}

pub struct Native {
    seconds: f64,
    answer: Vec<f32>,
}

impl Kernel {
    /// Saves the inputs, which lie in [-1, 1) and which f16 holds exactly, and runs native Rust on them.
    pub fn prepare(&self, stage: &Stage) -> Result<Native> {
        let value = |word: u32| ((f32::from_bits(word) - 1.5) * 2048.0).floor() / 1024.0;
        let [a, b] =
            [0x1357, 0xf00d_0000].map(|salt| Vec::from_iter(native::input(self.len, salt).into_iter().map(value)));
        for (file, values) in [("a.npy", &a), ("b.npy", &b)] {
            save(stage.path(file), &Vec::from_iter(values.iter().map(|value| value.to_bits())))?;
        }
        let (seconds, answer) = fastest(5, || self.run_natively(&a, &b))?;
        Ok(Native { seconds, answer })
    }

    fn run_natively(&self, a: &[f32], b: &[f32]) -> Result<Vec<f32>> {
        let rows = |values, width| ArrayView2::from_shape((<[f32]>::len(values) / width, width), values);
        let flat = |matrix: Array2<f32>| matrix.into_raw_vec_and_offset().0;
        Ok(match self.name {
            "attention" => {
                let (keys, values) = b.split_at(self.n * HEAD);
                let scores = rows(&a[..keys.len()], HEAD)?.dot(&rows(keys, HEAD)?.t()) / (HEAD as f32).sqrt();
                flat(softmax(scores).dot(&rows(values, HEAD)?))
            }
            "softmax" => flat(softmax(rows(a, self.n)?.to_owned()).mapv_into(|value| f16::from_f32(value).into())),
            "histogram" => {
                let mut bins = [0u32; 256];
                a.iter().for_each(|value| bins[(value * 128.0 + 128.0) as u8 as usize] += 1);
                bins.map(|count| count as f32).into()
            }
            _ => flat(rows(a, self.n)?.dot(&rows(b, self.n)?)),
        })
    }

    /// The seconds of the fastest run, and the bits of the answer, which must be near native Rust's.
    pub fn emulate(&self, stage: &Stage, build: Build, jobs: usize, native: &Native) -> Result<(f64, Vec<u32>)> {
        let (Self { name, n, .. }, jobs) = (self, jobs.to_string());
        let choice = format!("export const WORKLOAD = {name:?}; export const N = {n}; export const RUNS = 3;");
        stage.write("choice.rhai", &choice)?;
        let mut arguments = vec!["run", "timed.rhai", "--paths", "emulator", "--timeout", "600", "--jobs", &jobs];
        // The release lacks this flag, which only a Triton source needs.
        arguments.extend((*name == HOPPER_GEMM.name).then_some("--allow-exec"));
        let seconds = stage.printed_seconds(build, &arguments)?;
        let answer = load(stage.path("ours.npy"))?;
        let largest = native.answer.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let is_near = |(&word, expected): (&u32, &f32)| (f32::from_bits(word) - expected).abs() <= largest / 512.0;
        ensure!(
            answer.len() == native.answer.len() && answer.iter().zip(&native.answer).all(is_near),
            "{name} is wrong"
        );
        Ok((seconds, answer))
    }

    fn show(&self, ours: f64, (peer, seconds): (&str, f64), native: &Native) {
        let (work, beside) = (format!("{}, n = {}", self.title, self.n), format!("{peer} {}", time(seconds)));
        row(&work, [time(ours), beside], seconds / ours, &share_of_native(ours, native.seconds));
    }
}

fn softmax(mut scores: Array2<f32>) -> Array2<f32> {
    for mut row in scores.axis_iter_mut(Axis(0)) {
        let top = row.fold(f32::MIN, |top, &score| score.max(top));
        row.mapv_inplace(|score| (score - top).exp());
        row /= row.sum();
    }
    scores
}
