//! A scratch folder with the scripts in it, and the programs that run there.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};
use tempfile::TempDir;

#[derive(Clone, Copy)]
pub enum Build {
    Current,
    Release,
}

/// A suite of so many small tests, each with a kernel of its own.
pub fn distinct_kernels(count: usize) -> String {
    let test = "check(elementwise(|a| a * (2 * c.k + 3) + c.k, [iota(U32, 512)]))";
    format!("matrix(\"distinct\", #{{ k: 0..{count} }}, |c| {test});")
}

pub struct Stage {
    /// One for each `Build`.
    checkouts: [PathBuf; 2],
    folder: TempDir,
}

impl Stage {
    pub fn new(current: &str, release: &str) -> Result<Self> {
        let stage =
            Self { checkouts: [fs::canonicalize(current)?, fs::canonicalize(release)?], folder: TempDir::new()? };
        stage.write("workloads.rhai", include_str!("../../../scripts/workloads.rhai"))?;
        stage.write("engine.rhai", include_str!("../../../scripts/engine.rhai"))?;
        stage.write("corpora.rhai", include_str!("../../../scripts/corpora.rhai"))?;
        stage.write("f32_matrix.rhai", include_str!("../../../../scripts/f32_matrix.rhai"))?;
        Ok(stage)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.path(name), text)?)
    }

    /// Ours, vyre's and the driver's all lie in one folder.
    pub fn empty_caches(&self) -> Result<()> {
        fs::create_dir_all(self.path("caches"))?;
        Ok(fs::remove_dir_all(self.path("caches"))?)
    }

    fn command(&self, program: PathBuf, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.folder).stdin(Stdio::null()).env_remove("VYRE_SCRIPT_CACHE");
        command.env("XDG_CACHE_HOME", self.path("caches")).env("CUDA_CACHE_PATH", self.path("caches/driver"));
        command.env("OPENBLAS_NUM_THREADS", "1");
        command
    }

    pub fn checkout(&self, build: Build) -> &Path {
        &self.checkouts[build as usize]
    }

    fn vyre_script(&self, build: Build, arguments: &[&str]) -> Command {
        self.command(self.binary(build), &[arguments, &["--json", "-"]].concat())
    }

    fn binary(&self, build: Build) -> PathBuf {
        self.checkout(build).join("target/release/vyre-script")
    }

    pub fn ours(&self, arguments: &[&str]) -> Command {
        self.vyre_script(Build::Current, arguments)
    }

    /// The whole process's seconds, and its events.
    pub fn run_build(&self, build: Build, arguments: &[&str]) -> Result<(f64, Vec<Value>)> {
        let (seconds, text) = timed(self.vyre_script(build, arguments))?;
        Ok((seconds, text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?))
    }

    pub fn run_ours(&self, arguments: &[&str]) -> Result<(f64, Vec<Value>)> {
        self.run_build(Build::Current, arguments)
    }

    /// The seconds that a script which times itself prints.
    pub fn printed_seconds(&self, build: Build, arguments: &[&str]) -> Result<f64> {
        let (_, events) = self.run_build(build, arguments)?;
        Ok(events.iter().find_map(|event| event["output"].as_str()).context("no time was printed")?.trim().parse()?)
    }

    /// The whole process's seconds, and the number that it prints.
    pub fn run_peer(&self, arguments: &[&str]) -> Result<(f64, f64)> {
        let (seconds, text) = timed(self.command(Self::peer()?, arguments))?;
        Ok((seconds, text.trim().parse().context("the peer printed no number")?))
    }

    pub fn peer() -> Result<PathBuf> {
        Ok(std::env::current_exe()?.with_file_name("peer"))
    }

    /// The seconds of a whole `exec`, and its summary.
    pub fn run_exec(&self, command: &[&str]) -> Result<(f64, Value)> {
        let (seconds, text) =
            timed(self.command(self.binary(Build::Current), &[&["exec", "--json", "-", "--"], command].concat()))?;
        Ok((seconds, serde_json::from_str(text.lines().last().unwrap_or_default())?))
    }

    /// The seconds of a command by itself, and what it prints.
    pub fn run_plain(&self, command: &[&str]) -> Result<(f64, String)> {
        timed(self.command(command[0].into(), &command[1..]))
    }

    pub fn has_gpu(&self) -> Result<bool> {
        Ok(self.ours(&["run", "corpora.rhai", "--require-gpu"]).output()?.status.success())
    }
}

fn timed(mut command: Command) -> Result<(f64, String)> {
    let started = Instant::now();
    let output = command.output().with_context(|| format!("{:?} cannot be run", command.get_program()))?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok((seconds, String::from_utf8(output.stdout)?))
}
