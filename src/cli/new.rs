//! `new`: a first suite for a user's kernel, or the list of a file's kernels.
//!
//! No source tells what sizes a kernel wants, so guesses are tried on the emulator until one passes the sanitizer.

use super::{
    config::Config,
    error::{CliError, CliResult, read, usage, would_overwrite},
    options::CompilerOptions,
};
use crate::{
    base::{Source, regex, write_whole},
    check::{CheckContext, Checked, Failure, Path as RunPath, SharedDependencies, Unit, UnitSource},
    device::Devices,
    finding::Kind,
    frontend::{symbols, triton::TritonKernel},
    ptx::isa::Directive,
    report::words::quote,
    runner::Exit,
    script::{Guess, Settings, Starter, Suite},
};
use clap::Args;
use itertools::Itertools;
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

pub(super) fn new(options: &Options) -> CliResult {
    let Options { file, kernel, allow_exec, .. } = options;
    let source = read(file)?;
    let devices = Arc::new(Devices::new(1));
    let settings = Settings {
        paths: Some(vec![RunPath::Emulator]),
        timeout: TRIAL_LIMIT,
        allows_exec: *allow_exec,
        ..Settings::new(devices.clone())
    };
    let (mut context, dependencies) =
        (CheckContext::new(devices, None, Settings::DEFAULT_TIMEOUT), SharedDependencies::default());
    let name = kernel.clone().unwrap_or_default();
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("py") if !allow_exec => usage(
            format!("importing {} runs it, which needs `--allow-exec`", file.display()),
            "add `--allow-exec` to the command, or `allow-exec = true` to vyre-script.toml",
        ),
        Some("py") => {
            let triton = TritonKernel { source, name, options: Default::default(), architecture: None };
            if kernel.is_none() {
                return list(file, context.compiling(&dependencies, |frontend| triton.kernels(frontend)));
            }
            let asked = context
                .compiling(&dependencies, |context| Ok((triton.describe(context)?, triton.configurations(context)?)));
            let (description, configurations) = asked.map_err(CliError::Unusable)?;
            let is_tuned = !configurations.is_empty();
            let starter = Starter::Triton { file, name: &triton.name, description: &description, is_tuned };
            write(options, &starter, guesses(&WORKGROUPS[..1], 0), &settings)
        }
        Some("ptx") => usage(
            "PTX does not say what a kernel's parameters are",
            "name the .cu or .py file that it was compiled from",
        ),
        _ => {
            let (at, cuda) = (source.at(0, 0), options.compiler.file(source.clone()).map_err(CliError::Unusable)?);
            if kernel.is_none() {
                return list(file, context.compiling(&dependencies, |frontend| cuda.kernels(frontend)));
            }
            let unit = Unit::new(UnitSource::Cuda(cuda), name, at, dependencies);
            let interface = unit.interface(&mut context).map_err(CliError::Unusable)?;
            let linked = unit.entry_module(&mut context).map_err(CliError::Unusable)?;
            let stated = linked.extents(Directive::Reqntid).or(linked.extents(Directive::Maxntid));
            let likely = likely_workgroups(&source.text, linked.module.text().contains("%tid.y"));
            let likely = Vec::from_iter(stated.into_iter().chain(likely).unique());
            let shared_bytes = if linked.has_dynamic_shared_memory() { SHARED_BYTES } else { 0 };
            let starter = Starter::Cuda { source: &unit.source, name: &unit.name, interface };
            write(
                options,
                &starter,
                [guesses(&likely, shared_bytes), guesses(&WORKGROUPS, shared_bytes)].concat(),
                &settings,
            )
        }
    }
}

fn list(file: &Path, kernels: Checked<Vec<String>>) -> CliResult {
    let kernels = kernels.map_err(CliError::Unusable)?;
    if kernels.is_empty() {
        return usage(format!("{} has no kernel", file.display()), "name the file that defines it");
    }
    kernels.iter().try_for_each(|name| writeln!(io::stdout(), "{name}"))?;
    Ok(Exit::Passed)
}

/// Those that the file itself suggests: a `dim3 block(…)`, or else a constant such as `BLOCK_SIZE` along each axis in use.
fn likely_workgroups(source: &str, has_two_axes: bool) -> impl Iterator<Item = [u32; 3]> {
    let constant = regex!(r"(?:#define|const\w*\s+\w+)\s+(\w+)[\s=(]+(\d+)\s*[;)/\r\n]");
    let constants = Vec::from_iter(constant.captures_iter(source).map(|found| found.extract::<2>().1));
    let number = |word: &str| constants.iter().find(|[name, _]| *name == word).map_or(word, |[_, it]| it).parse().ok();
    let launched = regex!(r"(?i)dim3[^;]*?\b\w*(?:block|threads)\w*\s*[({]([\w\s,]+)[)}]")
        .captures_iter(source)
        .filter_map(|found| {
            let sides: Option<Vec<u32>> = found[1].split(',').map(|word| number(word.trim())).collect();
            sides.map(|sides| [0, 1, 2].map(|axis| sides.get(axis).copied().unwrap_or(1)))
        });
    let sides = constants.iter().filter(|[name, _]| regex!("(?i)block|thread|tile").is_match(name));
    let named =
        sides.filter_map(|[_, side]| side.parse().ok()).map(|side| [side, if has_two_axes { side } else { 1 }, 1]);
    let fits = |sides: &[u32; 3]| {
        (2..=1024).contains(&sides.iter().fold(1, |all: u32, &side| all.saturating_mul(side)))
            && (sides[1] > 1) == has_two_axes
    };
    Vec::from_iter(launched.chain(named).filter(fits).unique().take(3))
        .into_iter()
        .chain(has_two_axes.then_some([16, 16, 1]))
}

fn guesses(workgroups: &[[u32; 3]], shared_bytes: usize) -> Vec<Guess> {
    let with = |(size, len)| workgroups.iter().map(move |&workgroup| Guess { size, len, workgroup, shared_bytes });
    SIZES.into_iter().flat_map(with).collect()
}

fn write(options: &Options, starter: &Starter, guesses: Vec<Guess>, settings: &Settings) -> CliResult {
    let is_printed = options.out.as_deref() == Some(Path::new("-"));
    let path = match &options.out {
        Some(path) => path.clone(),
        None => {
            let bare = symbols::bare(options.kernel.as_deref().unwrap_or_default());
            let stem: String =
                bare.replace("::", "_").chars().filter(|&c| c.is_alphanumeric() || c == '_').take(80).collect();
            let folder = Config::find()?.and_then(|config| config.suite_folder()).unwrap_or("scripts".into());
            folder.join(stem + ".rhai")
        }
    };
    if !is_printed && path.symlink_metadata().is_ok() {
        return would_overwrite(&path, "name another file with `--out`");
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let unwritable = |source| CliError::File { verb: "write", path: path.clone(), source };
    // The trials reach the kernel through this folder.
    std::fs::create_dir_all(folder).map_err(unwritable)?;
    let Chosen { text, has_passed, failure } =
        first_passing(guesses.into_iter().map(|it| (it.workgroup, starter.write(it, folder))), &path, settings);
    if is_printed {
        io::stdout().write_all(text.as_bytes())?;
    } else {
        write_whole(&path, text.as_bytes()).map_err(unwritable)?;
        let permission = if options.allow_exec { " --allow-exec" } else { "" };
        let quoted = quote(&path.to_string_lossy());
        writeln!(io::stdout(), "wrote {}\n\nNext: vyre-script watch {quoted}{permission}", path.display())?;
    }
    let note = match (has_passed, failure.as_ref().map(|it| &it.findings[0])) {
        (false, Some(first)) => {
            format!(
                "no guess at its sizes passed the sanitizer, so check them first. With these, {}: {}",
                first.kind(),
                first.headline()
            )
        }
        (_, Some(first)) => format!(
            "its sizes were chosen because they pass, and may skip part of the kernel. Others gave what may be a real fault, {}: {}",
            first.kind(),
            first.headline()
        ),
        (_, None) => {
            "its sizes are guesses, with one workgroup. A pass proves little until you put in the real launch.".into()
        }
    };
    writeln!(io::stderr(), "note: {note}")?;
    Ok(Exit::Passed)
}

struct Chosen {
    text: String,
    has_passed: bool,
    /// Its own, or if it has passed, one that another size gave with the same workgroup.
    failure: Option<Failure>,
}

/// The first suite whose first test passes, or if none does in time, the first of all.
fn first_passing(suites: impl Iterator<Item = ([u32; 3], String)>, path: &Path, settings: &Settings) -> Chosen {
    let (mut failed, mut since) = (Vec::<([u32; 3], String, Failure)>::new(), None);
    for (workgroup, text) in suites {
        let Err(failure) = Suite::run_first_test(Source::new(path, &text), settings) else {
            // A wrong size causes overruns and unwritten reads, but seldom these.
            let findings = failed.into_iter().filter(|it| it.0 == workgroup).flat_map(|it| it.2.findings);
            let mut telling = findings.filter(|it| matches!(it.kind(), Kind::Race | Kind::BarrierDivergence));
            let failure = telling.next().map(Failure::from);
            return Chosen { text, has_passed: true, failure };
        };
        failed.push((workgroup, text, failure));
        if since.is_none() {
            // It may go unread.
            let _ = writeln!(io::stderr(), "trying other sizes, for up to {SEARCH_LIMIT:?}");
        }
        if since.get_or_insert_with(Instant::now).elapsed() >= SEARCH_LIMIT {
            break;
        }
    }
    let (text, failure) = failed.into_iter().next().map(|(_, text, failure)| (text, Some(failure))).unwrap_or_default();
    Chosen { text, has_passed: false, failure }
}
