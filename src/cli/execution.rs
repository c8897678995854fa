//! The options that every command which runs kernels shares.

use super::{
    CliError,
    arguments::{limit, seconds},
};
use crate::{
    base::{Limit, Limits, RunContext},
    check::Path,
    device::{DeviceError, Devices},
    script::Settings,
};
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use std::{path::PathBuf, sync::Arc, time::Duration};
use strum::VariantNames;

#[derive(Args, Clone, Default)]
pub(super) struct Execution {
    /// Decides all that is random
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// The time allowed for each test, file's top level, fuzzed program or batch of a sweep
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub timeout: Duration,
    /// Changes a limit, such as memory=16GiB: tensor, memory, threads, statements, nesting, file or cache
    #[arg(long, value_name = "NAME=N", value_parser = limit)]
    pub limit: Vec<(Limit, u64)>,
    /// The GPUs to use, by number [default: all that are like the first]
    #[arg(long, value_name = "I,J", value_delimiter = ',')]
    pub gpus: Vec<u32>,
    /// Let scripts run your Python, as `triton` does
    #[arg(long)]
    pub allow_exec: bool,
    /// Write events here, one JSON object a line; - is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

impl Execution {
    pub fn jobs(&self) -> usize {
        self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
    }

    /// Also starts a run, whose context becomes the current one.
    pub fn settings(&self) -> Settings {
        RunContext::new(Limits::new(self.jobs(), &self.limit)).make_current();
        let devices = Arc::new(Devices::new(self.jobs()).with_gpus(self.gpus.clone()));
        Settings { seed: self.seed, timeout: self.timeout, allows_exec: self.allow_exec, ..Settings::new(devices) }
    }

    /// The flags that give the limits and the permission again.
    pub fn limit_flags(&self) -> String {
        let timeout =
            (self.timeout != Settings::DEFAULT_TIMEOUT).then(|| format!(" --timeout {}", self.timeout.as_secs_f64()));
        let limits = self.limit.iter().map(|(limit, amount)| format!(" --limit {limit}={amount}"));
        timeout.into_iter().chain(limits).chain(self.allow_exec.then(|| " --allow-exec".into())).collect()
    }
}

#[derive(Args)]
pub(super) struct PathChoice {
    /// The paths to run on [default: the GPU's, or `emulator` with no GPU]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = PossibleValuesParser::new(Path::VARIANTS).try_map(|name| name.parse::<Path>()))]
    pub paths: Option<Vec<Path>>,
    /// Exit with 3 if there is no GPU
    #[arg(long)]
    require_gpu: bool,
}

impl PathChoice {
    pub fn require(&self, devices: &Devices) -> Result<(), CliError> {
        self.require_by(|path| path.require(devices))
    }

    pub fn require_by<T>(&self, require: impl Fn(Path) -> Result<T, DeviceError>) -> Result<(), CliError> {
        let mut paths =
            self.require_gpu.then_some(Path::Direct).into_iter().chain(self.paths.iter().flatten().copied());
        Ok(paths.try_for_each(|path| require(path).map(drop))?)
    }

    /// The GPU's paths that this machine can run.
    pub fn on_gpu(devices: &Devices) -> impl Iterator<Item = Path> {
        [Path::Direct, Path::Compiled].into_iter().filter(|path| path.require(devices).is_ok())
    }
}
