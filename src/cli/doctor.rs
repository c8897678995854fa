//! `doctor`: what this machine has, which paths that allows, and how to get the rest.
//!
//! A path is said to work only when a kernel has just run on it.

use super::{config::Config, error::CliResult};
use crate::{
    base::Source,
    check::{CheckContext, Failure, Path},
    device::{Cache, DeviceError, Devices},
    frontend::cuda::{Compiler, CudaFile},
    report::words::count,
    runner::Exit,
    script::{Settings, Suite},
};
use std::{
    io::{self, Write},
    sync::Arc,
};

const TRIAL: &str =
    r#"test("trial", || check(elementwise("add", [iota(U32, 3), iota(U32, 3)]), #{ expect: #{ out: [0, 2, 4] } }));"#;

pub(super) fn doctor() -> CliResult {
    let devices = Arc::new(Devices::new(1));
    let mut out = io::stdout();
    let mut row = |label: &str, text: &str| writeln!(out, "{label:16}{}", text.replace('\n', "\n                "));
    row("vyre-script", env!("CARGO_PKG_VERSION"))?;
    match devices.all_gpus() {
        Ok(gpus) => {
            for (gpu, is_used) in &gpus {
                let remark = if *is_used { "" } else { "; used only with `--gpus`, as it is unlike the first" };
                row(&format!("GPU {}", gpu.number), &format!("{} (sm_{}){remark}", gpu.name, gpu.architecture))?;
            }
            row("driver", &format!("CUDA {}", devices.gpu()?.driver))?;
        }
        Err(error) => row(
            "GPU",
            &format!(
                "{error}\nTests run on the emulator instead.\nFix: to use a GPU, install NVIDIA's driver; in a container, start it with `--gpus all`"
            ),
        )?,
    }
    let path_or_advice = |found: Result<&std::path::PathBuf, DeviceError>| {
        found.map_or_else(|error| explain(&error.into()), |path| path.display().to_string())
    };
    row("NVRTC", &path_or_advice(devices.toolkit().map(|toolkit| &toolkit.library)))?;
    row("nvcc", &path_or_advice(devices.nvcc().map(|nvcc| &nvcc.program)))?;
    let nvcc_failure = devices.nvcc().ok().and_then(|_| try_nvcc(&devices).err());
    nvcc_failure.iter().try_for_each(|failure| row("", &format!("fails: {}", explain(failure))))?;
    row("cache", &cache())?;
    let config = Config::find();
    let project = match &config {
        Ok(Some(config)) => config.source.path.display().to_string(),
        Ok(None) => "no vyre-script.toml, and none is needed".into(),
        Err(error) => error.to_string(),
    };
    row("project", &project)?;

    writeln!(io::stdout(), "\nPaths:")?;
    let mut is_healthy = config.is_ok();
    for path in Path::OWN {
        let state = match path.require(&devices).map(|_| try_out(path, &devices)) {
            Err(_) if path.is_on_gpu() && devices.gpu().is_err() => "needs a GPU".into(),
            Err(DeviceError::NoNvrtc(_)) => "needs NVRTC".into(),
            Err(error) => explain(&error.into()),
            Ok(Ok(())) => "works".into(),
            Ok(Err(failure)) => {
                is_healthy = false;
                format!("fails: {}", explain(&failure))
            }
        };
        row(&path.to_string(), &state)?;
    }
    Ok(if is_healthy { Exit::Passed } else { Exit::Failed })
}

fn try_out(path: Path, devices: &Arc<Devices>) -> Result<(), Failure> {
    let settings = Settings { paths: Some(vec![path]), ..Settings::new(devices.clone()) };
    Suite::run_first_test(Source::new("doctor", TRIAL), &settings)
}

/// Wheels of two CUDA releases show in the C++ library's headers.
fn try_nvcc(devices: &Arc<Devices>) -> Result<(), Failure> {
    let unwritable =
        |error| Failure::mistake(format!("cannot write a file for it: {error}"), "set TMPDIR to a writable folder");
    let file = tempfile::Builder::new().suffix(".cu").tempfile().map_err(unwritable)?;
    let text = "#if __has_include(<cuda/std/type_traits>)\n#include <cuda/std/type_traits>\n#endif\n__global__ void trial() {}\n";
    std::fs::write(&file, text).map_err(unwritable)?;
    let mut cuda = CudaFile::new(Source::new(file.path(), text), Default::default(), None, &mut Default::default())?;
    (cuda.compiler, cuda.is_temporary) = (Some(Compiler::Nvcc), true);
    let mut context = CheckContext::new(devices.clone(), None, Settings::DEFAULT_TIMEOUT);
    context.compiling(&Default::default(), |frontend| cuda.kernels(frontend)).map(drop)
}

fn explain(failure: &Failure) -> String {
    failure.findings[0].with_advice()
}

fn cache() -> String {
    const FIX: &str =
        "so kernels are compiled again in each run\nFix: set VYRE_SCRIPT_CACHE to a folder that you can write to";
    let Some(folder) = Cache::folder() else { return format!("there is no home folder, {FIX}") };
    if let Err(error) = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)) {
        return format!("{} cannot be written ({error}), {FIX}", folder.display());
    }
    let files = folder.read_dir().into_iter().flatten().flatten();
    let sizes: Vec<u64> = files.filter_map(|file| Some(file.metadata().ok()?.len())).collect();
    format!("{} ({}, {})", folder.display(), count(sizes.len(), "file"), bytesize::ByteSize(sizes.iter().sum()))
}
