//! Whole programs under `exec`, and launchers under `host`.

mod calls;
mod commands;
mod findings;
mod fuzz;
mod launchers;
mod recording;

use crate::common::{Project, ROOT, Report, kept, printed, toolkit, vyre_script};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Builds a program of the repository as a user's `make` would under `exec`, unless it is built already.
fn built(source: &str, flags: &[&str]) -> PathBuf {
    let (source, header) = (Path::new(ROOT).join(source), include_str!("calls/show.h"));
    let digest = blake3::hash(format!("{flags:?}{header}{}", fs::read_to_string(&source).unwrap()).as_bytes());
    let folder = kept(&format!("programs/{:.16}", digest.to_hex()));
    fs::create_dir_all(&folder).unwrap();
    let (program, lock) = (folder.join(source.file_stem().unwrap()), fs::File::create(folder.join("lock")).unwrap());
    lock.lock().unwrap();
    if !program.exists() {
        let mut nvcc = vyre_script();
        nvcc.args(["exec", "--"]).arg(toolkit().join("bin/nvcc")).args(flags).arg(source).arg("-o").arg(&program);
        // No kernel runs in a build.
        printed(&mut nvcc, 2);
    }
    program
}

fn usual(source: &str) -> PathBuf {
    built(source, &["-arch=compute_90", "-w", "-lcuda"])
}

/// What the command prints is in the report's text.
fn exec(mut binary: Command, options: &[&str], command: &[&str]) -> Report {
    Report::of_whole(binary.args(["exec", "--json", "-"]).args(options).arg("--").args(command))
}

fn exec_in(project: &Project, options: &[&str], program: &Path, arguments: &[&str]) -> Report {
    exec(project.command(), options, &[&[program.to_str().unwrap()], arguments].concat())
}
