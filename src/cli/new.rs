//! `new`: a first suite for a user's kernel, or the list of a file's kernels.
//!
//! No source tells what sizes a kernel wants, so guesses are tried on the emulator until one passes the sanitizer.

use super::{CliError, arguments::CompilerOptions, config::Config};
use crate::{
    base::{Source, write_whole},
    check::{Checked, Checker, Failure, Path as RunPath, SharedDependencies, Unit, UnitSource},
    device::Devices,
    frontend::triton::TritonKernel,
    report::words::quote,
    runner::Exit,
    script::{Guess, Settings, Starter, Suite, Verdict},
};
use clap::Args;
use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

/// For each guess, and for all of them once the first has been tried.
const TRIAL_LIMIT: Duration = Duration::from_secs(3);
const SEARCH_LIMIT: Duration = Duration::from_secs(20);
/// Each is the value of the integer parameters, and the length of the buffers.
const SIZES: [(usize, usize); 8] = [
    (128, 128),
    (32, 1024),
    (128, 1 << 14),
    (32, 1 << 16),
    (256, 1 << 18),
    (8, 1 << 14),
    (1024, 1 << 20),
    (1, 1 << 14),
];
const WORKGROUPS: [[u32; 3]; 7] =
    [[128, 1, 1], [32, 1, 1], [256, 1, 1], [16, 16, 1], [32, 32, 1], [1024, 1, 1], [1, 1, 1]];
/// The most that a kernel gets without asking for more.
const SHARED_BYTES: usize = 48 << 10;

#[derive(Args)]
pub(super) struct Options {
    /// A .cu, .cuh or .py file
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The kernel, as the source names it, with any template arguments [default: list the kernels]
    #[arg(value_name = "KERNEL")]
    kernel: Option<String>,
    /// Where to write the suite; - is standard output [default: KERNEL.rhai, in the folder of the suites]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Let a .py file be imported, which runs it
    #[arg(long)]
    allow_exec: bool,
    #[command(flatten)]
    compiler: CompilerOptions,
}

pub(super) fn new(options: &Options) -> Result<Exit, CliError> {
    let Options { file, kernel, allow_exec, .. } = options;
    let source = Source::read(file).map_err(|source| CliError::File { verb: "read", path: file.clone(), source })?;
    let devices = Arc::new(Devices::new(1));
    let settings = Settings {
        paths: Some(vec![RunPath::Emulator]),
        timeout: TRIAL_LIMIT,
        allows_exec: *allow_exec,
        ..Settings::new(devices.clone())
    };
    let (mut checker, dependencies) =
        (Checker::new(devices, None, Settings::DEFAULT_TIMEOUT), SharedDependencies::default());
    let name = kernel.clone().unwrap_or_default();
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("py") if !allow_exec => Err(CliError::Usage(format!(
            "importing {} runs it, which needs `--allow-exec`\nFix: add `--allow-exec` to the command, or `allow-exec = true` to vyre-script.toml",
            file.display()
        ))),
        Some("py") => {
            let triton = TritonKernel { source, name, options: Default::default(), architecture: None };
            if kernel.is_none() {
                return list(file, checker.compiling(&dependencies, |context| triton.kernels(context)));
            }
            let asked = checker
                .compiling(&dependencies, |context| Ok((triton.describe(context)?, triton.configurations(context)?)));
            let (description, configurations) = asked.map_err(CliError::Unusable)?;
            let starter = Starter::Triton {
                file,
                name: &triton.name,
                description: &description,
                is_tuned: !configurations.is_empty(),
            };
            write(options, &starter, guesses(&WORKGROUPS[..1], 0), &settings)
        }
        Some("ptx") => Err(CliError::Usage(
            "PTX does not say what a kernel's parameters are\nFix: name the .cu or .py file that it was compiled from"
                .into(),
        )),
        _ => {
            let (at, cuda) = (source.at(0, 0), options.compiler.file(source).map_err(CliError::Unusable)?);
            if kernel.is_none() {
                return list(file, checker.compiling(&dependencies, |context| cuda.kernels(context)));
            }
            let unit = Unit::new(UnitSource::Cuda(cuda), name, at, dependencies);
            let interface = unit.interface(&mut checker).map_err(CliError::Unusable)?;
            let linked = unit.linked(&mut checker).map_err(CliError::Unusable)?;
            let stated = linked.extents("reqntid").or(linked.extents("maxntid"));
            let workgroups: Vec<_> = stated.into_iter().chain(WORKGROUPS).collect();
            let shared_bytes = if linked.has_dynamic_shared_memory() { SHARED_BYTES } else { 0 };
            let starter = Starter::Cuda { source: &unit.source, name: &unit.name, interface };
            write(options, &starter, guesses(&workgroups, shared_bytes), &settings)
        }
    }
}

fn list(file: &Path, kernels: Checked<Vec<String>>) -> Result<Exit, CliError> {
    let kernels = kernels.map_err(CliError::Unusable)?;
    if kernels.is_empty() {
        return Err(CliError::Usage(format!("{} has no kernel\nFix: name the file that defines it", file.display())));
    }
    kernels.iter().try_for_each(|name| writeln!(io::stdout(), "{name}"))?;
    Ok(Exit::Passed)
}

fn guesses(workgroups: &[[u32; 3]], shared_bytes: usize) -> Vec<Guess> {
    let with = |(size, len)| workgroups.iter().map(move |&workgroup| Guess { size, len, workgroup, shared_bytes });
    SIZES.into_iter().flat_map(with).collect()
}

fn write(options: &Options, starter: &Starter, guesses: Vec<Guess>, settings: &Settings) -> Result<Exit, CliError> {
    let is_printed = options.out.as_deref() == Some(Path::new("-"));
    let path = match &options.out {
        Some(path) => path.clone(),
        None => {
            let bare = options.kernel.as_deref().unwrap_or_default().split(['<', '(']).next().unwrap_or_default();
            let stem: String =
                bare.replace("::", "_").chars().filter(|&c| c.is_alphanumeric() || c == '_').take(80).collect();
            let folder = Config::find()?.and_then(|config| config.suite_folder()).unwrap_or("scripts".into());
            folder.join(stem + ".rhai")
        }
    };
    if !is_printed && path.symlink_metadata().is_ok() {
        return Err(CliError::Usage(format!(
            "{} exists, so nothing was written\nFix: name another file with `--out`",
            path.display()
        )));
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let unwritable = |source| CliError::File { verb: "write", path: path.clone(), source };
    // The trials reach the kernel through this folder.
    std::fs::create_dir_all(folder).map_err(unwritable)?;
    let (mut started, mut failed) = (None::<Instant>, None);
    let mut texts = guesses.into_iter().map(|guess| starter.write(guess, folder));
    let passing = loop {
        let Some(text) = texts.next().filter(|_| started.is_none_or(|it| it.elapsed() < SEARCH_LIMIT)) else {
            break None;
        };
        match try_out(Source::new(&path, &text), settings) {
            Ok(()) => break Some(text),
            Err(failure) => _ = failed.get_or_insert((text, failure)),
        }
        started.get_or_insert_with(Instant::now);
    };
    let (text, failure) = match (passing, failed) {
        (Some(text), _) => (text, None),
        (None, failed) => failed.map(|(text, failure)| (text, Some(failure))).unwrap_or_default(),
    };
    if is_printed {
        io::stdout().write_all(text.as_bytes())?;
    } else {
        write_whole(&path, text.as_bytes()).map_err(unwritable)?;
        let permission = if options.allow_exec { " --allow-exec" } else { "" };
        writeln!(
            io::stdout(),
            "wrote {}\n\nNext: vyre-script watch {}{permission}",
            path.display(),
            quote(&path.to_string_lossy())
        )?;
    }
    if let Some(Failure { findings, .. }) = failure {
        let (kind, first) = (findings[0].kind(), findings[0].headline());
        writeln!(
            io::stderr(),
            "note: no guess at its sizes passed the sanitizer, so check them first. With these, {kind}: {first}"
        )?;
    }
    Ok(Exit::Passed)
}

/// Runs the suite's first test.
fn try_out(source: Arc<Source>, settings: &Settings) -> Checked<()> {
    let (suite, loaded) = Suite::load(source, settings);
    match suite.tests().first().map_or(loaded.verdict, |(name, ..)| suite.run(0, name).settle().verdict) {
        Verdict::Failed(failure) => Err(failure),
        _ => Ok(()),
    }
}
