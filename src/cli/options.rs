//! The options that several commands share.

use crate::{
    backend::Backend,
    base::{Limit, Limits, RunContext, Source},
    check::{Checked, Path, SanitizerSettings},
    device::{DeviceError, Devices},
    finding::Waiver,
    frontend::cuda::{CudaFile, Flags},
    probe::ProbeError,
    report::words::quote,
    runner::{Filter, Mode, Plan, Shard, TestSet},
    sanitize::TargetGpu,
    script::Settings,
};
use clap::{
    Arg, Args, Command,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use std::{ffi::OsStr, path::PathBuf, str::FromStr, sync::Arc, time::Duration};
use strum::VariantNames;

#[derive(Args, Default)]
pub(super) struct TestSelection {
    /// Suites, or folders of them
    #[arg(value_name = "PATH", default_value = "scripts")]
    pub roots: Vec<PathBuf>,
    /// Only the tests whose name holds this text
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
    /// Only the tests whose whole name is the text of `--filter`
    #[arg(long, requires = "filter")]
    pub exact: bool,
    /// Only the tests that have one of these tags
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub tag: Vec<String>,
    /// Leave out the tests that have one of these tags
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub skip_tag: Vec<String>,
    /// Only the tests that failed when they last ran from this folder
    #[arg(long)]
    pub failed: bool,
    /// Only part I of N, counting from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<Shard>,
    /// A folder outside the project in which scripts may `save`
    #[arg(long, value_name = "FOLDER")]
    pub out_dir: Option<PathBuf>,
    #[command(flatten)]
    pub execution: Execution,
}

impl TestSelection {
    pub fn plan(&self, mode: Mode, paths: Option<Vec<Path>>) -> Plan {
        let writable = self.roots.iter().cloned().chain(self.out_dir.clone()).collect();
        let settings = Settings { paths, writable, ..self.execution.settings() };
        let first = TestSet::last_failed();
        Plan {
            filter: Filter {
                part_of_name: self.filter.clone(),
                is_exact: self.exact,
                tags: self.tag.clone(),
                skipped_tags: self.skip_tag.clone(),
            },
            only: self.failed.then(|| first.clone()),
            first,
            shard: self.shard,
            ..Plan::new(settings, mode, self.execution.jobs())
        }
    }
}

#[derive(Args)]
pub(super) struct RunOptions {
    #[command(flatten)]
    pub selection: TestSelection,
    #[command(flatten)]
    pub paths: PathOptions,
    /// Fail each test that has a warning
    #[arg(long)]
    pub strict: bool,
    /// Start no more tests once one has failed
    #[arg(long)]
    pub fail_fast: bool,
    /// Show every test, and every failure in full
    #[arg(long, short)]
    pub verbose: bool,
    #[command(flatten)]
    pub files: ReportFiles,
    /// A name that all the shards of this run share, and that `merge` checks
    #[arg(long, value_name = "TEXT")]
    pub run_id: Option<String>,
    /// Fail each test whose outputs are not those recorded in this file
    #[arg(long, value_name = "FILE")]
    pub golden: Option<PathBuf>,
    /// Record the outputs of the tests that pass in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["golden", "shard"])]
    pub record_golden: Option<PathBuf>,
    /// Record only a digest of an output that has more lanes than this
    #[arg(long, value_name = "N", default_value_t = 1 << 16, requires = "record_golden")]
    pub golden_lanes: usize,
}

#[derive(Args, Default)]
pub(super) struct ReportFiles {
    /// Write JUnit XML here
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write a self-contained page here
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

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
    /// How many orders of workgroups and warps a kernel is run in if it acts on an atomic's result
    #[arg(long, value_name = "N", default_value_t = SanitizerSettings::DEFAULT_SCHEDULES, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub schedules: u32,
    /// The GPU that must hold all workgroups that wait for each other
    #[arg(long, value_name = "NAME", default_value_t, ignore_case = true, value_parser = PossibleValuesParser::new(TargetGpu::VARIANTS).try_map(|name| name.parse::<TargetGpu>()))]
    pub target_gpu: TargetGpu,
    /// The project's waivers, as its settings hand them over
    #[arg(long, hide = true, value_parser = |json: &str| serde_json::from_str::<Waiver>(json))]
    pub allow: Vec<Waiver>,
    /// Let scripts run your own code, as `triton`, `python` and `host` do
    #[arg(long)]
    pub allow_exec: bool,
    /// Have this program compile and run the scripted kernels too
    #[arg(long, value_name = "PROGRAM")]
    pub backend: Option<PathBuf>,
    /// Write events here, one JSON object a line; - is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

impl Execution {
    pub fn jobs(&self) -> usize {
        jobs(self.jobs)
    }

    /// Also starts a run, whose context becomes the current one.
    pub fn settings(&self) -> Settings {
        RunContext::new(Limits::new(self.jobs(), &self.limit)).make_current();
        let devices = Arc::new(Devices::new(self.jobs()).with_gpus(self.gpus.clone()));
        let sanitizer = SanitizerSettings {
            schedules: self.schedules,
            seed: self.seed,
            gpu: self.target_gpu,
            waivers: self.allow[..].into(),
        };
        Settings {
            sanitizer,
            seed: self.seed,
            timeout: self.timeout,
            allows_exec: self.allow_exec,
            backend: self.backend.as_deref().map(Backend::new).map(Arc::new),
            ..Settings::new(devices)
        }
    }

    /// The flags that decide results, where they are not the default.
    pub fn result_flags(&self) -> String {
        let schedules = (self.schedules != SanitizerSettings::DEFAULT_SCHEDULES)
            .then(|| format!(" --schedules {}", self.schedules));
        let gpu = (self.target_gpu != TargetGpu::default()).then(|| format!(" --target-gpu {}", self.target_gpu));
        let backend = self.backend.as_ref().map(|it| format!(" --backend {}", quote(&it.to_string_lossy())));
        [format!(" --seed {}", self.seed)].into_iter().chain(schedules).chain(gpu).chain(backend).collect()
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
pub(super) struct PathOptions {
    /// The paths to run on [default: the GPU's, or `emulator` with no GPU, and those of a back end]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = PathParser)]
    pub paths: Option<Vec<Path>>,
    /// Exit with 3 if there is no GPU
    #[arg(long)]
    require_gpu: bool,
}

/// Help and completions list our own paths, but a back end's are taken too.
#[derive(Clone)]
struct PathParser;

impl TypedValueParser for PathParser {
    type Value = Path;

    fn parse_ref(&self, command: &Command, option: Option<&Arg>, word: &OsStr) -> Result<Path, clap::Error> {
        <Path as FromStr>::from_str.parse_ref(command, option, word)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Path::OWN_NAMES.into_iter().map(PossibleValue::new)))
    }
}

impl PathOptions {
    /// Fails if the back end does not start, or if a chosen path is neither its nor ours.
    pub fn require_backend(&self, settings: &Settings) -> Result<(), ProbeError> {
        let context = &mut settings.check_context();
        context.backend()?;
        Ok(self.paths.iter().flatten().try_for_each(|&path| context.require_known(path))?)
    }

    /// By default the GPU is used if there is one.
    pub fn may_use_gpu(&self) -> bool {
        self.paths.as_ref().is_none_or(|paths| paths.iter().any(|path| path.is_on_gpu()))
    }

    pub fn require(&self, devices: &Devices) -> Result<(), DeviceError> {
        self.require_by(|path| path.require(devices))
    }

    pub fn require_by<T>(&self, require: impl Fn(Path) -> Result<T, DeviceError>) -> Result<(), DeviceError> {
        let mut paths =
            self.require_gpu.then_some(Path::Direct).into_iter().chain(self.paths.iter().flatten().copied());
        paths.try_for_each(|path| require(path).map(drop))
    }

    /// The GPU's paths that this machine can run.
    pub fn on_gpu(devices: &Devices) -> impl Iterator<Item = Path> {
        [Path::Direct, Path::Compiled].into_iter().filter(|path| path.require(devices).is_ok())
    }
}

/// For CUDA files.
#[derive(Args)]
pub(super) struct CompilerOptions {
    /// A folder of headers, for .cu files
    #[arg(long, short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// A macro, for .cu files
    #[arg(long, short = 'D', value_name = "NAME=VALUE")]
    define: Vec<String>,
    /// A compile_commands.json that has the flags of .cu files
    #[arg(long, value_name = "FILE")]
    compile_commands: Option<PathBuf>,
}

impl CompilerOptions {
    pub fn file(&self, source: Arc<Source>) -> Checked<CudaFile> {
        let mut flags = Flags::default();
        self.define.iter().try_for_each(|define| flags.add(&format!("-D{define}"), &[]))?;
        self.include.iter().for_each(|folder| flags.include(folder));
        Ok(CudaFile::new(source, flags, self.compile_commands.clone(), &mut Default::default())?)
    }
}

pub(super) fn jobs(chosen: Option<u16>) -> usize {
    chosen.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    match text.split_once('/').map(|(index, count)| (index.parse::<usize>(), count.parse())) {
        Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => Ok(Shard { index, count }),
        _ => Err("write I/N with I from 1 to N, such as 2/4"),
    }
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

pub(super) fn limit(text: &str) -> Result<(Limit, u64), String> {
    let parsed = text
        .split_once('=')
        .and_then(|(name, amount)| Some((name.parse().ok()?, amount.parse::<bytesize::ByteSize>().ok()?.0)));
    parsed
        .filter(|&(_, amount)| amount > 0)
        .ok_or_else(|| format!("write NAME=N, with N above 0 and NAME one of: {}", Limit::VARIANTS.join(", ")))
}
