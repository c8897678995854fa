//! Compiles a user's file with nvcc, which takes host code too. That is built only for a launcher, and never run here.
//!
//! nvcc is given a small unit that includes the file and takes the kernel's address, which instantiates a template.
//! nvcc starts its tools through a shell, so the user's paths and macros go into that unit or into the environment,
//! and onto the command line only if a shell would leave them alone.

use super::{
    Attempt, Job, NAME_FILE,
    flags::{Macro, is_plain_word},
    inputs::{FilesRead, prerequisites},
    launcher,
};
use crate::{
    base::regex,
    device::{Compiled, DeviceError, Devices, Keep, Nvcc, Output, python, run_compiler},
    frontend::{Error, Result},
    sanitize::Deadline,
};
use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

/// A file that includes PyTorch's headers takes a minute on a small machine.
const MIN_TIMEOUT: Duration = Duration::from_secs(600);
/// The variable that holds the kernel's address.
const MARKER: &str = "vyre_script_kernel";
const ALWAYS: [&str; 4] = ["-w", "--expt-relaxed-constexpr", "--extended-lambda", "-allow-unsupported-compiler"];
/// For a launcher. With hidden symbols, the library can be unloaded, and its pointers need no symbol to be followed.
const FOR_A_LIBRARY: [&str; 6] = [
    "-shared",
    "-cudart=shared",
    "-cudadevrt=none",
    "-L.",
    "-Xcompiler=-fPIC,-gdwarf-4,-fvisibility=hidden",
    "-Xlinker=-Bsymbolic,-z,lazy",
];
/// Those that nvcc and the host compiler read, and that change what they make.
pub(super) const VARIABLES: [&str; 5] =
    ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"];

/// The headers of installed packages: NVIDIA's libraries, PyTorch, and what PyTorch's headers include.
pub(super) fn package_includes() -> Vec<PathBuf> {
    let packages = python::packages();
    let wheels = packages.nvidia.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    // The wheels that are named `cuda_…` are parts of a toolkit, and perhaps of another release than nvcc.
    let libraries = wheels.filter(|wheel| !wheel.file_name().to_string_lossy().starts_with("cuda_"));
    let mut folders: Vec<PathBuf> = libraries.map(|wheel| wheel.path().join("include")).collect();
    folders.sort();
    let torch = packages.torch.iter().flat_map(|it| [it.join("include"), it.join("include/torch/csrc/api/include")]);
    folders.extend(torch.chain(packages.pybind11.iter().map(|it| it.join("include"))).chain(packages.headers.clone()));
    folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect()
}

/// Those that it can compile for: 90 for sm_90.
pub(super) fn architectures(devices: &Devices) -> Result<Arc<Vec<u32>>> {
    let nvcc = devices.nvcc()?;
    let list = || {
        let mut command = command(nvcc);
        command.arg("--list-gpu-arch");
        let (_, list) = run_compiler(command, &Deadline::after(MIN_TIMEOUT))?;
        Ok((list.lines().filter_map(|line| line.strip_prefix("compute_")?.parse().ok()).collect(), Keep::OnDisk))
    };
    devices.cache.remember(&("architectures", nvcc), |_| true, list)
}

fn command(nvcc: &Nvcc) -> Command {
    let mut command = Command::new(&nvcc.program);
    // Its messages are read, so they must be in English.
    command.env("LC_ALL", "C");
    command
}

pub(super) fn compile(job: &Job, devices: &Devices, limit: Duration) -> Result<Attempt> {
    let attempt = compile_as("-std=c++17", job, devices, limit)?;
    // The headers of a recent PyTorch say so.
    let needs_later = attempt.outcome.as_ref().is_err_and(|log| regex!(r"#error.*C\+\+20").is_match(log));
    if needs_later && !job.flags.has(&["std"]) { compile_as("-std=c++20", job, devices, limit) } else { Ok(attempt) }
}

/// `standard` is for a job that names none.
fn compile_as(standard: &str, job: &Job, devices: &Devices, limit: Duration) -> Result<Attempt> {
    let lost = |error: io::Error| Error::Device(DeviceError::NoNvcc(format!("its temporary files failed: {error}")));
    let folder = tempfile::tempdir().map_err(lost)?;
    // The C library acts on these in the headers that nvcc includes before the unit. Any other macro comes after those
    // headers, where one named `T` does them no harm.
    let is_early = |it: &&Macro| {
        let flag = it.flag();
        is_plain_word(&flag) && (flag[2..].starts_with('_') || flag[2..].starts_with("NDEBUG"))
    };
    let (early, late): (Vec<&Macro>, Vec<_>) = job.flags.macros.iter().partition(is_early);
    fs::write(folder.path().join("unit.cu"), unit(job, &late)?).map_err(lost)?;

    let mut command = command(devices.nvcc()?);
    command.current_dir(folder.path()).env("TMPDIR", folder.path());
    command.args(ALWAYS).args(job.flags.others_for_nvcc()).args(early.into_iter().map(Macro::flag));
    command.args((!job.flags.has(&["std"])).then_some(standard)).arg(job.architecture_flag());
    add_folders(&mut command, "-I", "CPATH", job.folders())?;
    let system_folders = [job.flags.system_includes.clone(), package_includes()].concat();
    add_folders(&mut command, "-isystem", "CPLUS_INCLUDE_PATH", system_folders)?;
    if job.output == Output::Library {
        // nvcc's wheels lack the name that the linker looks for.
        let link = |runtime| std::os::unix::fs::symlink(runtime, folder.path().join("libcudart.so"));
        devices.nvcc()?.runtime().map_or(Ok(()), link).map_err(lost)?;
    }
    command.args(if job.output == Output::Library { &FOR_A_LIBRARY[..] } else { &["-ptx"] });
    command.args(["-MD", "-MF", "unit.d", "-o", "unit.out", "unit.cu"]);
    let (status, log) = run_compiler(command, &Deadline::after(limit.max(MIN_TIMEOUT)))?;

    let output =
        |name: &str| fs::read(folder.path().join(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let mut read = prerequisites(&output("unit.d").unwrap_or_default());
    read.retain(|path| path.is_absolute());
    if !status.success() {
        // It has written nothing of what it read, if the preprocessor failed.
        let named =
            log.lines().filter_map(|line| line.rsplit(' ').next()?.split(':').next().filter(|it| it.starts_with('/')));
        read.extend(named.map(PathBuf::from).chain(job.flags.pre_includes.clone()).filter(|path| path.is_file()));
        return Ok(Attempt { outcome: Err(log), files_read: FilesRead::Partial(read) });
    }
    if job.output == Output::Library {
        let image = fs::read(folder.path().join("unit.out")).map_err(lost)?;
        return Ok(Attempt {
            outcome: Ok(Compiled { image, entry: String::new() }),
            files_read: FilesRead::Whole(read),
        });
    }
    let (mut ptx, mut entry, assignment) = (String::new(), String::new(), format!(" {MARKER} = "));
    for line in output("unit.out").map_err(lost)?.split_inclusive('\n') {
        let address = line.split_once(&assignment).map(|(_, address)| address.trim().trim_end_matches(';'));
        entry.extend(address);
        // The variable is removed, unless debug sections refer to it.
        ptx += if address.is_none() || job.flags.has(&["G", "device-debug"]) { line } else { "\n" };
    }
    Ok(Attempt { outcome: Ok(Compiled { image: ptx.into(), entry }), files_read: FilesRead::Whole(read) })
}

fn unit(job: &Job, macros: &[&Macro]) -> Result<String> {
    let mut unit = String::from(if job.output == Output::Library { launcher::PRELUDE } else { "" });
    unit.extend(macros.iter().map(|it| it.directive()));
    for path in job.flags.pre_includes.iter().chain([&job.path]) {
        let name = path.to_str().filter(|name| !name.contains(['"', '\n', '\r'])).ok_or_else(|| unusable(path))?;
        unit += &format!("#include \"{name}\"\n");
    }
    if job.output == Output::Library {
        unit += &launcher::postlude(job.instance);
    } else if !job.instance.is_empty() {
        unit += &format!("#line 1 \"{NAME_FILE}\"\n__device__ void* {MARKER} = (void*)&{};\n", job.instance);
    }
    Ok(unit)
}

/// The host's preprocessor searches the folders of `variable` as it does those of `flag`, but after them.
fn add_folders(command: &mut Command, flag: &str, variable: &str, folders: Vec<PathBuf>) -> Result<()> {
    let plain = folders.iter().take_while(|folder| folder.to_str().is_some_and(is_plain_word)).count();
    command.args(folders[..plain].iter().flat_map(|folder| [Path::new(flag), folder]));
    if let Some(first) = folders.get(plain) {
        let inherited = env::var_os(variable).map(|list| env::split_paths(&list).collect::<Vec<_>>());
        let list = env::join_paths(folders[plain..].iter().cloned().chain(inherited.unwrap_or_default()));
        command.env(variable, list.map_err(|_| unusable(first))?);
    }
    Ok(())
}

fn unusable(path: &Path) -> Error {
    Error::mistake(format!("nvcc cannot be given the path {path:?}"), "rename it, with no colon, quote or line break")
}
