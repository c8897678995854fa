//! `doctor`: what this machine has, which paths that allows, and how to get the rest.
//!
//! A path is said to work only when a kernel has just run on it.

use super::{CliError, config::Config};
use crate::{
    base::Source,
    check::{Failure, Path},
    device::{Cache, DeviceError, Devices},
    report::words::count,
    runner::Exit,
    script::{Settings, Suite, Verdict},
};
use std::{
    io::{self, Write},
    sync::Arc,
};
use strum::VariantNames;

const TRIAL: &str =
    r#"test("trial", || check(elementwise("add", [iota(U32, 3), iota(U32, 3)]), #{ expect: #{ out: [0, 2, 4] } }));"#;

pub(super) fn doctor() -> Result<Exit, CliError> {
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
        Err(error) => {
            row("GPU", &format!("{error}\nFix: install NVIDIA's driver; in a container, start it with `--gpus all`"))?
        }
    }
    row(
        "NVRTC",
        &devices.toolkit().map_or_else(|error| explain(&error.into()), |toolkit| toolkit.library.display().to_string()),
    )?;
    row(
        "nvcc",
        &devices.nvcc().map_or_else(|error| explain(&error.into()), |nvcc| nvcc.program.display().to_string()),
    )?;
    row("cache", &cache())?;
    let config = Config::find();
    row(
        "project",
        &match &config {
            Ok(Some(config)) => config.source.path.display().to_string(),
            Ok(None) => "no vyre-script.toml, and none is needed".into(),
            Err(error) => error.to_string(),
        },
    )?;

    writeln!(io::stdout(), "\nPaths:")?;
    let mut is_sound = config.is_ok();
    for path in Path::VARIANTS.iter().filter_map(|name| name.parse::<Path>().ok()) {
        let state = match path.require(&devices).map(|_| try_out(path, &devices)) {
            Err(_) if path.is_on_gpu() && devices.gpu().is_err() => "needs a GPU".into(),
            Err(DeviceError::NoNvrtc(_)) => "needs NVRTC".into(),
            Err(error) => explain(&error.into()),
            Ok(Ok(())) => "works".into(),
            Ok(Err(failure)) => {
                is_sound = false;
                format!("fails: {}", explain(&failure))
            }
        };
        row(&path.to_string(), &state)?;
    }
    Ok(if is_sound { Exit::Passed } else { Exit::Failed })
}

fn try_out(path: Path, devices: &Arc<Devices>) -> Result<(), Failure> {
    let settings = Settings { paths: Some(vec![path]), ..Settings::new(devices.clone()) };
    match Suite::load(Source::new("doctor", TRIAL), &settings).0.run(0, "trial").settle().verdict {
        Verdict::Failed(failure) => Err(failure),
        _ => Ok(()),
    }
}

fn explain(failure: &Failure) -> String {
    let first = &failure.findings[0];
    first.with_advice()
}

fn cache() -> String {
    const FIX: &str =
        "so kernels are compiled again in each run\nFix: set VYRE_SCRIPT_CACHE to a folder that you can write to";
    let Some(folder) = Cache::folder() else { return format!("there is no home folder, {FIX}") };
    if let Err(error) = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)) {
        return format!("{} cannot be written ({error}), {FIX}", folder.display());
    }
    let sizes: Vec<u64> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|file| Some(file.metadata().ok()?.len()))
        .collect();
    format!("{} ({}, {})", folder.display(), count(sizes.len(), "file"), bytesize::ByteSize(sizes.iter().sum()))
}
