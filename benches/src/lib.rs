//! What the benchmark and its peer share: arrays of 32-bit words in files, and a way to time.

use anyhow::Result;
use std::{fs::File, io::BufReader, path::Path, time::Instant};

pub fn load(path: impl AsRef<Path>) -> Result<Vec<u32>> {
    Ok(npyz::NpyFile::new(BufReader::new(File::open(path)?))?.into_vec()?)
}

pub fn save(path: impl AsRef<Path>, words: &[u32]) -> Result<()> {
    Ok(npyz::to_file_1d(path, words.iter().copied())?)
}

/// The seconds of the fastest of some runs, and the last run's result.
pub fn fastest<T>(runs: usize, mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let mut best = f64::MAX;
    for run in 1.. {
        let started = Instant::now();
        let result = std::hint::black_box(work()?);
        best = best.min(started.elapsed().as_secs_f64());
        if run >= runs {
            return Ok((best, result));
        }
    }
    unreachable!("the range has no end")
}
