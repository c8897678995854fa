//! Takes a file's flags from a `compile_commands.json`. The command there is never run.

use super::flags::{Flags, awaits_value};
use crate::{
    base::{Dependencies, Source},
    frontend::{Architecture, EMULATED_ARCHITECTURE, Error, Result},
};
use serde::Deserialize;
use std::path::{Path, PathBuf};

/// The oldest architecture that every supported nvcc compiles for.
const OLDEST_ARCHITECTURE: u32 = 75;
/// The next word belongs to another tool, or is the name of an output.
const FORWARDING: &str =
    "-Xcompiler --compiler-options -Xptxas --ptxas-options -Xcudafe -Xlinker -Xfatbin -Xnvlink -Xcicc";

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// `database` is the file, or the folder that holds it. A header has no entry of its own, so it gets the flags of the
/// nearest `.cu` file.
pub fn flags_of(file: &Path, database: &Path, dependencies: &mut Dependencies) -> Result<Flags> {
    let database = if database.is_dir() { database.join("compile_commands.json") } else { database.into() };
    let mut read = |path: &Path| {
        dependencies.will_read(path);
        let fix = "have the build write it, as `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON` does";
        Source::read(path).map_err(|error| Error::mistake(format!("cannot read {}: {error}", path.display()), fix))
    };
    let malformed = |what: String| {
        let message = format!("{} is not a compilation database: {what}", database.display());
        Error::mistake(message, "have the build write it again")
    };
    let entries: Vec<Entry> =
        serde_json::from_str(&read(&database)?.text).map_err(|error| malformed(error.to_string()))?;

    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let (wanted, is_cu) = (real(file), |path: &Path| path.extension().is_some_and(|it| it == "cu"));
    let folder = |entry: &Entry| database.with_file_name("").join(&entry.directory);
    let nearness = |entry: &Entry| {
        let path = real(&folder(entry).join(&entry.file));
        let shared = path.iter().zip(&wanted).take_while(|(a, b)| a == b).count();
        (path == wanted || !is_cu(file) && is_cu(&path)).then(|| (shared, path.file_stem() == wanted.file_stem()))
    };
    let Some((_, entry)) = entries.iter().rev().filter_map(|it| Some((nearness(it)?, it))).max_by_key(|it| it.0) else {
        let message = format!("{} has no command for {}", database.display(), file.display());
        let fix = "add the file to the build, or give its `include` and `defines` in the script";
        return Err(Error::mistake(message, fix));
    };

    let split =
        |text: &str| shlex::split(text).ok_or_else(|| malformed("a command has a quote that is not closed".into()));
    let line = entry.arguments.clone().map_or_else(|| split(entry.command.as_deref().unwrap_or_default()), Ok)?;
    let (mut words, mut line) = (Vec::new(), line.into_iter());
    while let Some(word) = line.next() {
        // CMake keeps the include folders in such a file.
        let listed = match word.as_str() {
            "--options-file" | "-optf" => line.next(),
            _ => ["@", "--options-file=", "-optf="].iter().find_map(|start| word.strip_prefix(start)).map(String::from),
        };
        match listed {
            Some(name) => words.extend(split(&read(&folder(entry).join(name))?.text)?),
            None => words.push(word),
        }
    }
    Ok(allowed_flags(words, &folder(entry)))
}

fn allowed_flags(words: Vec<String>, folder: &Path) -> Flags {
    let (mut flags, mut architectures, mut words) = (Flags::default(), Vec::new(), words.into_iter());
    while let Some(mut word) = words.next() {
        if FORWARDING.split(' ').any(|flag| flag == word) {
            words.next();
            continue;
        }
        if awaits_value(&word) {
            word = format!("{word}={}", words.next().unwrap_or_default());
        }
        let name = word.trim_start_matches('-');
        if ["gencode=", "generate-code=", "arch=", "gpu-architecture="].iter().any(|start| name.starts_with(start)) {
            architectures.extend(name.split(['=', ',']).find_map(Architecture::parse));
        } else if !name.starts_with('O') && !name.starts_with("diag-") {
            // The others are the host compiler's or the linker's, or would write files or start programs.
            let _ = flags.add(&word, &[folder]);
        }
    }
    let is_emulated = |it: &Architecture| (OLDEST_ARCHITECTURE..=EMULATED_ARCHITECTURE).contains(&it.number);
    Flags { architecture: architectures.into_iter().filter(is_emulated).max(), ..flags }
}
