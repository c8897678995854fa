//! The command line's grammar.

use super::execution::{Execution, PathChoice};
use crate::{
    base::{Limit, Source, WORKER_COMMAND},
    check::Checked,
    frontend::cuda::{CudaFile, Flags},
    runner::Shard,
};
use clap::{Args, Parser, Subcommand, ValueEnum};
use std::{path::PathBuf, sync::Arc, time::Duration};
use strum::VariantNames;

#[derive(Parser)]
#[command(name = "vyre-script", version, about)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Take no defaults from vyre-script.toml
    #[arg(long, global = true)]
    pub no_config: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run the tests once
    Run(RunOptions),
    /// Run the tests, and again those that a change touches
    Watch(RunOptions),
    /// Print the tests' names
    List(Choice),
    /// Print the IR, PTX and CUDA C++ of the kernels that the tests launch
    Emit(EmitOptions),
    /// Check .ptx and .cu files without running them
    Lint(LintOptions),
    /// Cut a failing test down to a small one that fails in the same way
    Shrink(super::shrink::Options),
    /// Plant faults in the kernels, and show those that no test notices
    Mutate(super::mutate::Options),
    /// Compare the paths on random programs
    Fuzz(super::fuzz::Options),
    /// Measure a function's error on every input, or on a sample
    Sweep(super::sweep::Options),
    /// Show which operations, edge values and branches the tests reach
    Coverage(super::coverage::Options),
    /// Join the results of a run's shards, and fail if any is missing
    Merge(MergeOptions),
    /// Write a starter project
    Init {
        #[arg(value_name = "FOLDER", default_value = ".")]
        folder: PathBuf,
    },
    /// Write a first suite for a kernel of a CUDA or Triton file, or list its kernels
    New(super::new::Options),
    /// Say what this machine has, and try each path
    Doctor,
    /// Explain a script function, an operation, a corpus or a part of the standard library
    Docs(DocsOptions),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    #[command(name = WORKER_COMMAND, hide = true)]
    Worker {
        #[arg(value_parser = [crate::runner::TESTS_ROLE])]
        role: Option<String>,
    },
}

#[derive(Args, Default)]
pub(super) struct Choice {
    /// Suites, or folders of them
    #[arg(value_name = "PATH", default_value = "scripts")]
    pub roots: Vec<PathBuf>,
    /// Only the tests whose name holds this text
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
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

#[derive(Args)]
pub(super) struct RunOptions {
    #[command(flatten)]
    pub choice: Choice,
    #[command(flatten)]
    pub paths: PathChoice,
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

#[derive(Args)]
#[group(multiple = false)]
pub(super) struct DocsOptions {
    /// Such as check, fma, corpus::edges or std/ml [default: list the names]
    pub name: Option<String>,
    /// Print the whole reference as Markdown
    #[arg(long)]
    pub markdown: bool,
    /// Write Rhai definition files here, for an editor
    #[arg(long, value_name = "FOLDER")]
    pub definitions: Option<PathBuf>,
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

#[derive(Args)]
pub(super) struct MergeOptions {
    /// What each shard wrote with `--json`
    #[arg(value_name = "FILE", required = true)]
    pub results: Vec<PathBuf>,
    /// Write the joined events here; - is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    #[command(flatten)]
    pub files: ReportFiles,
    /// Show every test, and every failure in full
    #[arg(long, short)]
    pub verbose: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Form {
    Ir,
    Ptx,
    Cuda,
}

#[derive(Args)]
pub(super) struct EmitOptions {
    #[command(flatten)]
    pub choice: Choice,
    /// Which forms to print
    #[arg(long = "as", value_name = "A,B", value_delimiter = ',', default_value = "ir,ptx,cuda")]
    pub forms: Vec<Form>,
    /// Write a file for each distinct kernel and form here, and print its name
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct LintOptions {
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub compiler: CompilerOptions,
    /// Write an event for each file here; - is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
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
