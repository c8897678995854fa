//! A back end for vyre-script: `vyre-script run --backend vyre-bridge`.
//!
//! It builds a vyre `Program` from each launch (`translate`, `programs`). It then gives vyre's PTX for it (`ptx`), or
//! runs it on vyre's reference or CUDA driver (`run`). It never judges an answer, and never stands in for an operation
//! that vyre lacks.

mod error;
mod hello;
mod loops;
mod operations;
mod programs;
#[path = "../../../src/backend/protocol.rs"]
mod protocol;
mod ptx;
mod run;
mod translate;

use error::{Error, Result};
use protocol::{Program, Reply, Request};
use std::{
    collections::BTreeSet,
    io::{self, IsTerminal, Write},
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::Command,
};

fn main() -> io::Result<()> {
    if io::stdin().is_terminal() || std::env::args_os().len() > 1 {
        return writeln!(io::stdout(), "This is a back end. Use it as: vyre-script run --backend vyre-bridge");
    }
    use_own_cache()?;
    let mut runner = run::Runner::default();
    for line in io::stdin().lines() {
        let reply = match serde_json::from_str(&line?) {
            Ok(request) => answer(&request, &mut runner).unwrap_or_else(|error| explain(error, &request)),
            Err(error) => Reply::Error(format!("the request cannot be read: {error}")),
        };
        writeln!(io::stdout(), "{}", serde_json::to_string(&reply)?)?;
    }
    Ok(())
}

/// vyre keeps PTX on disk under its version's name, so a rebuilt vyre would run what the old one made. Each build of the
/// bridge therefore has a folder of its own, which vyre takes only from the environment.
fn use_own_cache() -> io::Result<()> {
    const FOLDER: &str = "VYRE_PTX_SOURCE_CACHE_DIR";
    let bridge = std::env::current_exe()?;
    let built = bridge.metadata()?;
    let name = format!("bridge-{}-{}", built.mtime(), built.mtime_nsec());
    match dirs::cache_dir().map(|cache| cache.join("vyre").join(name)) {
        Some(own) if std::env::var_os(FOLDER).is_none() => Err(Command::new(bridge).env(FOLDER, own).exec()),
        _ => Ok(()),
    }
}

fn answer(request: &Request, runner: &mut run::Runner) -> Result<Reply> {
    Ok(match request {
        Request::Hello { .. } => Reply::Hello(hello::hello()?),
        Request::Describe { program } => Reply::Signature(programs::signature(program)?),
        Request::Compile { launch, sm } => Reply::Ptx(ptx::compile(launch, *sm)?),
        Request::Run { path, buffers, launches, reads } => {
            Reply::Outputs(runner.run(*path, buffers.clone(), launches, reads)?)
        }
    })
}

fn explain(error: Error, request: &Request) -> Reply {
    let launches = match request {
        Request::Compile { launch, .. } => std::slice::from_ref(launch),
        Request::Run { launches, .. } => launches,
        Request::Hello { .. } | Request::Describe { .. } => &[],
    };
    let (mut suspects, mut is_scripted) = (BTreeSet::new(), true);
    for launch in launches {
        match &launch.program {
            Program::Scripted(scripted) => hello::undeclared(&scripted.body, &mut suspects),
            Program::Named { .. } | Program::Serialized(_) => is_scripted = false,
        }
    }
    let names = Vec::from_iter(suspects).join(" or ");
    match error {
        Error::Lacks(what) => Reply::Lacks(what),
        // vyre has every operation of the program, so it has made the one that it lacks by itself.
        Error::NoCode(why) if names.is_empty() && is_scripted => Reply::Error(why),
        Error::Refused(why) | Error::NoCode(why) if names.is_empty() => {
            Reply::Lacks(format!("what this program needs ({why})"))
        }
        Error::Refused(why) | Error::NoCode(why) => Reply::Lacks(format!("{names} ({why})")),
        Error::Failed(why) | Error::BadRequest(why) => Reply::Error(why),
    }
}
