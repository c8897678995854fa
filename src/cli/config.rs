//! `vyre-script.toml`: a project's defaults. Each key is an option of `run` or `mutate`, and is read by that option's own parser.

use super::{
    error::{CliError, CliResult, read},
    options::RunOptions,
    probe::MutateOptions,
};
use crate::{
    base::{Source, tidy_path},
    check::Path,
    finding::{Finding, Waiver},
    probe::mutate::Acceptance,
    report::{Destination, Format, words::list},
};
use clap::{Arg, ArgMatches, Args, Command, parser::ValueSource};
use std::{collections::BTreeMap, ffi::OsString, path::PathBuf, sync::Arc};
use toml::{Spanned, Value};

pub(super) const FILE_NAME: &str = "vyre-script.toml";
/// The key for `PATH…`, and clap's name for it.
const SUITES: (&str, &str) = ("suites", "roots");
/// Those that describe a project. The other options describe one run.
const KEYS: [&str; 20] = [
    SUITES.0,
    "paths",
    "require-gpu",
    "seed",
    "jobs",
    "timeout",
    "limit",
    "gpus",
    "out-dir",
    "strict",
    "fail-fast",
    "junit",
    "html",
    "golden",
    "allow-exec",
    "backend",
    "schedules",
    "target-gpu",
    "allow",
    "accept",
];

pub(super) struct Config {
    pub source: Arc<Source>,
    /// For each option's id, the words that give it its value on a command line.
    words: BTreeMap<String, Vec<OsString>>,
}

impl Config {
    /// The nearest one, from the working folder upward.
    fn path() -> Option<PathBuf> {
        let here = std::env::current_dir().ok()?;
        here.ancestors().map(|folder| tidy_path(&folder.join(FILE_NAME))).find(|path| path.exists())
    }

    pub fn find() -> CliResult<Option<Self>> {
        Self::path().map(|path| Self::parse(read(&path)?)).transpose()
    }

    /// For a command that a broken file keeps from starting: removes the earlier reports that it would have replaced, by
    /// its command line and by what can still be read of the file.
    pub fn remove_reports(grammar: &Command, matches: &ArgMatches) {
        let (Some((name, given)), Some(path)) = (matches.subcommand(), Self::path()) else { return };
        let text = Source::read(&path).map(|source| source.text.clone()).unwrap_or_default();
        let lines = Vec::from_iter(text.lines().filter_map(|line| line.parse::<toml::Table>().ok()));
        let options = || grammar.find_subcommand(name).into_iter().flat_map(Command::get_arguments);
        // The JSON file of `merge` may be one of its shards.
        let json = (name != "merge").then_some(("json", Format::Json));
        for (id, format) in [("junit", Format::Junit), ("html", Format::Html)].into_iter().chain(json) {
            if options().any(|option| option.get_id() == id) {
                let set = || Some(path.with_file_name(lines.iter().find_map(|line| line.get(id))?.as_str()?));
                let report = given.get_one::<PathBuf>(id).cloned().or_else(set).filter(|report| report.is_file());
                // The file's own error is the one to show.
                let _ = report.map(|report| Destination::new(format, &report).and_then(Destination::clear));
            }
        }
    }

    fn parse(source: Arc<Source>) -> CliResult<Self> {
        let error = |offset: usize, what: String, fix: &str| {
            let line = source.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
            CliError::Usage(format!("{}:{line}: {what}", source.path.display()), fix.into())
        };
        let table: BTreeMap<Spanned<String>, Value> = toml::from_str(&source.text).map_err(|bad| {
            let offset = bad.span().map_or(0, |span| span.start);
            error(offset, bad.message().into(), "write `key = value`, with text in quotes")
        })?;
        let (run, mut words) = (RunOptions::augment_args(Command::new("run")), BTreeMap::new());
        let mutate = MutateOptions::augment_args(Command::new("mutate"));
        for (key, value) in &table {
            let (offset, key) = (key.span().start, key.get_ref());
            let run = if key == "accept" { &mutate } else { &run };
            let is_named = |option: &&Arg| option.get_long().unwrap_or(SUITES.0) == key && KEYS.contains(&key.as_str());
            let Some(option) = run.get_arguments().find(is_named) else {
                let fix = format!("use one of: {}", list(KEYS));
                return Err(error(offset, format!("there is no setting `{key}`"), &fix));
            };
            let fix = format!("see `{key}` in `vyre-script run --help`");
            let refuse = |why: &str| error(offset, format!("`{key}` cannot be {value}: {why}"), &fix);
            let value = &match key.as_str() {
                "accept" if value.as_array().is_some_and(Vec::is_empty) => continue,
                "accept" => {
                    acceptances(value).map_err(|it| error(offset, it.to_string(), it.advice().unwrap_or_default()))?
                }
                "allow" if value.as_array().is_some_and(Vec::is_empty) => continue,
                "allow" => {
                    waivers(value).map_err(|it| error(offset, it.to_string(), it.advice().unwrap_or_default()))?
                }
                _ => value.clone(),
            };
            let given = to_arguments(option, value, &source).map_err(refuse)?;
            if let Err(bad) = run.clone().no_binary_name(true).try_get_matches_from(&given) {
                let why = std::error::Error::source(&bad).map_or_else(|| bad.kind().to_string(), ToString::to_string);
                return Err(refuse(&why));
            }
            let is_own =
                |path: &Value| path.as_str().is_some_and(|it| it.split(',').all(|it| Path::OWN_NAMES.contains(&it)));
            let paths = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            if key == "paths" && !paths.iter().all(is_own) && !table.contains_key("backend") {
                return Err(refuse(&format!(
                    "with no `backend` in this file, a path is one of {}",
                    list(Path::OWN_NAMES)
                )));
            }
            words.insert(option.get_id().to_string(), given);
        }
        Ok(Self { source, words })
    }

    /// The first folder among its `suites`.
    pub fn suite_folder(&self) -> Option<PathBuf> {
        self.words.get(SUITES.1)?.iter().map(PathBuf::from).find(|path| path.is_dir())
    }

    /// The command line, with the settings that its command takes and it does not give itself.
    pub fn apply(&self, mut line: Vec<OsString>, grammar: &Command, matches: &ArgMatches) -> Vec<OsString> {
        let Some((name, given)) = matches.subcommand() else { return line };
        let options = || grammar.find_subcommand(name).into_iter().flat_map(Command::get_arguments);
        let takes = |id: &str| options().any(|option| option.get_id() == id);
        // A new recording is not compared with the old one.
        let is_overruled = |id: &str| id == "golden" && given.contains_id("record_golden");
        let wanted = self.words.iter().filter(|(id, _)| {
            takes(id) && given.value_source(id) != Some(ValueSource::CommandLine) && !is_overruled(id)
        });
        let end = line.iter().position(|word| word == "--").unwrap_or(line.len());
        line.splice(end..end, wanted.flat_map(|(_, words)| words.clone()));
        line
    }
}

/// Each table of `allow`, as the text that its option takes.
fn waivers(tables: &Value) -> Result<Value, Finding> {
    let misshapen = || {
        Finding::mistake(
            "`allow` is a list of waivers",
            "write each under `[[allow]]`, with `kind`, `at` and `why` in quotes",
        )
    };
    let waiver = |table: &Value| {
        let table = table
            .as_table()
            .filter(|it| it.keys().all(|key| Waiver::KEYS.contains(&key.as_str())))
            .ok_or_else(misshapen)?;
        let waiver = Waiver::new(Waiver::KEYS.map(|key| Some(table.get(key)?.as_str()?.to_owned())))?;
        Ok(Value::String(serde_json::json!(waiver).to_string()))
    };
    tables.as_array().ok_or_else(misshapen)?.iter().map(waiver).collect::<Result<_, _>>().map(Value::Array)
}

/// The same for `accept`.
fn acceptances(tables: &Value) -> Result<Value, Finding> {
    let texts = tables
        .as_array()
        .map_or(std::slice::from_ref(tables), Vec::as_slice)
        .iter()
        .map(|it| serde_json::json!(it).to_string());
    texts
        .map(|text| Acceptance::from_json(&text).map(|_| Value::String(text)))
        .collect::<Result<_, _>>()
        .map(Value::Array)
}

/// The words that give `option` this value on a command line.
fn to_arguments(option: &Arg, value: &Value, source: &Source) -> Result<Vec<OsString>, &'static str> {
    let flag = option.get_long().map(|long| format!("--{long}"));
    let is_path = match option.get_value_names().map(|names| names[0].as_str()) {
        // A bare name is looked for on the PATH.
        Some("PROGRAM") => value.as_str().is_none_or(|name| name.contains('/')),
        name => matches!(name, Some("PATH" | "FILE" | "FOLDER")),
    };
    let word = |item: &Value| {
        let text: OsString = match item {
            // From the file's folder, so that a command does the same anywhere in the project.
            Value::String(path) if is_path => {
                std::path::Path::new(".").join(tidy_path(&source.path.with_file_name(path))).into()
            }
            _ if is_path => return Err("it takes a path, in quotes"),
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        };
        Ok(flag.iter().map(|flag| OsString::from(format!("{flag}="))).chain([text]).collect())
    };
    match (option.get_action().takes_values(), value) {
        (false, Value::Boolean(is_on)) => Ok(flag.iter().filter(|_| *is_on).map(OsString::from).collect()),
        (false, _) => Err("it is true or false"),
        (true, Value::Array(items)) if items.is_empty() => Err("the list is empty"),
        (true, Value::Array(items)) => items.iter().map(word).collect(),
        (true, item) => Ok(vec![word(item)?]),
    }
}
