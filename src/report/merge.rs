//! Joins the result files of a run's shards, and refuses any set that is not exactly that run.

use super::{
    record::{FORMAT, Record, Start, Status, Test},
    results::counts,
    words::list,
};
use crate::{
    base::Source,
    runner::{Shard, Summary, input_digest},
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io,
    path::PathBuf,
};

const MISSING_SHARDS_NAMED: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("cannot read {0}: {1}\nFix: name the file that each shard wrote with `--json`")]
    Unreadable(String, io::Error),
    #[error(
        "{0}:{1}: this is not from one `vyre-script run`: {2}\nFix: name the file that each shard wrote with `--json`"
    )]
    Malformed(String, usize, String),
    #[error(
        "{0} is in format {1}, and this version reads format {FORMAT}\nFix: merge with the version that ran the shards"
    )]
    Format(String, u64),
    #[error("{0} is incomplete: {1}\nFix: run that shard again")]
    Incomplete(String, &'static str),
    #[error(
        "{0} and {1} are from different runs: they differ in {2}\nFix: run every shard from one checkout, with the same options"
    )]
    OtherRun(String, String, String),
    #[error(
        "{0} is stale: {1} has changed since that shard read it\nFix: run that shard again, or give all shards one `--run-id`"
    )]
    Stale(String, String),
    #[error("{0} and {1} both hold {2}\nFix: name each shard's file once")]
    Duplicate(String, String, String),
    #[error("of {count} shards, these are missing: {missing}\nFix: run them, and name their files too")]
    Missing { missing: String, count: usize },
}

pub struct Merged {
    pub(super) records: Vec<Record>,
    pub summary: Summary,
}

/// One shard's file.
struct ShardFile {
    path: String,
    start: Start,
    records: Vec<Record>,
    summary: Summary,
}

impl Merged {
    pub fn read(paths: &[PathBuf]) -> Result<Self, MergeError> {
        let read = |path: &PathBuf| match Source::read_any_size(path) {
            Ok(source) => ShardFile::parse(path.display().to_string(), &source.text),
            Err(error) => Err(MergeError::Unreadable(path.display().to_string(), error)),
        };
        let mut parts = paths.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        parts.sort_by_key(|part| part.shard().index);
        require_one_run(&parts)?;
        require_every_shard(&parts)?;
        require_current(&parts)?;
        let records = join(&parts)?;
        Ok(Self { summary: sum(&parts, &records), records })
    }
}

impl ShardFile {
    fn parse(path: String, text: &str) -> Result<Self, MergeError> {
        let (mut start, mut records, mut summary) = (None, Vec::new(), None);
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let malformed = |why: String| MergeError::Malformed(path.clone(), number, why);
            let object: serde_json::Value =
                serde_json::from_str(line).map_err(|error| match error.is_eof() && start.is_some() {
                    true => MergeError::Incomplete(path.clone(), "a line is cut short"),
                    false => malformed("the line is not JSON".into()),
                })?;
            if let Some(format) =
                object["format"].as_u64().filter(|&format| start.is_none() && format != u64::from(FORMAT))
            {
                return Err(MergeError::Format(path, format));
            }
            match (serde_json::from_value(object).map_err(|error| malformed(error.to_string()))?, &start, &summary) {
                (Record::Start(first), None, _) => start = Some(first),
                (_, None, _) => return Err(malformed("it does not begin with a `start` event".into())),
                (Record::Start(_), ..) | (.., Some(_)) => return Err(malformed("a second run begins here".into())),
                (Record::Summary(last), ..) => summary = Some(last),
                (record, ..) => records.push(record),
            }
        }
        let (Some(start), Some(summary)) = (start, summary) else {
            return Err(MergeError::Incomplete(path, "it has no summary, so its run did not end"));
        };
        let verdicts = |summary: &Summary| [summary.passed, summary.failed, summary.skipped];
        if summary.stopped.is_some() {
            Err(MergeError::Incomplete(path, "its run was stopped before every test had run"))
        } else if verdicts(&counts(tests(&records))) != verdicts(&summary) || errors(&records) != summary.not_loaded {
            Err(MergeError::Incomplete(path, "its events do not add up to its summary"))
        } else {
            Ok(Self { path, start, records, summary })
        }
    }

    fn shard(&self) -> Shard {
        self.start.shard.as_ref().map_or(Shard { index: 1, count: 1 }, |dealt| dealt.shard)
    }

    /// Named values that must be the same in all shards of one run. A shard knows only the files that it has read.
    fn run_identity(&self) -> impl Iterator<Item = (String, String)> {
        let Start { version, run_id, options, shard, .. } = self.start.clone();
        let own = [
            ("the version of vyre-script", version),
            ("`--run-id`", run_id.unwrap_or_default()),
            ("their options", options),
            ("the number of shards", self.shard().count.to_string()),
        ];
        let inputs =
            self.summary.inputs.iter().map(|(file, digest)| (format!("the contents of {file}"), digest.clone()));
        let chosen = ("the tests that were chosen".into(), shard.map(|dealt| dealt.digest).unwrap_or_default());
        own.into_iter().map(|(name, value)| (name.into(), value)).chain(inputs).chain([chosen])
    }
}

fn tests(records: &[Record]) -> impl Iterator<Item = &Test> {
    records.iter().filter_map(|record| if let Record::Test(test) = record { Some(test) } else { None })
}

fn errors(records: &[Record]) -> usize {
    records.iter().filter(|record| matches!(record, Record::Error { .. })).count()
}

fn require_one_run(parts: &[ShardFile]) -> Result<(), MergeError> {
    let mut known = HashMap::new();
    for part in parts {
        for (name, value) in part.run_identity() {
            let (path, earlier) = known.entry(name.clone()).or_insert((&part.path, value.clone()));
            if *earlier != value {
                return Err(MergeError::OtherRun(path.to_string(), part.path.clone(), name));
            }
        }
    }
    Ok(())
}

/// Without a run's id, only the files tell that the shards belong together. One that some shard has not read is held
/// to the copy in the working folder, if there is one.
fn require_current(parts: &[ShardFile]) -> Result<(), MergeError> {
    for part in parts.iter().filter(|part| part.start.run_id.is_none()) {
        let is_stale = |(file, digest): &(&String, &String)| {
            parts.iter().any(|other| !other.summary.inputs.contains_key(*file))
                && input_digest(file.as_ref()).is_some_and(|now| now != **digest)
        };
        if let Some((file, _)) = part.summary.inputs.iter().find(is_stale) {
            return Err(MergeError::Stale(part.path.clone(), file.clone()));
        }
    }
    Ok(())
}

/// `parts` are in order.
fn require_every_shard(parts: &[ShardFile]) -> Result<(), MergeError> {
    if let Some([a, b]) = parts.windows(2).find(|pair| pair[0].shard().index == pair[1].shard().index) {
        return Err(MergeError::Duplicate(a.path.clone(), b.path.clone(), format!("shard {}", a.shard().index)));
    }
    let count = parts.first().map_or(1, |first| first.shard().count);
    let present: HashSet<usize> = parts.iter().map(|part| part.shard().index).collect();
    let missing = list((1..=count).filter(|index| !present.contains(index)).take(MISSING_SHARDS_NAMED));
    if missing.is_empty() { Ok(()) } else { Err(MergeError::Missing { missing, count }) }
}

/// Every shard loads every file, so each reports a file's text and its load errors. Those are kept once.
fn join(parts: &[ShardFile]) -> Result<Vec<Record>, MergeError> {
    let start = parts.first().map(|first| Record::Start(Start { shard: None, ..first.start.clone() }));
    let (mut joined, mut seen_in) = (Vec::from_iter(start), HashMap::new());
    for part in parts {
        for record in &part.records {
            let key = match record {
                Record::Source { file, .. } => ("source", file, ""),
                Record::Error { file, .. } => ("error", file, ""),
                Record::Code { id, .. } => ("code", id, ""),
                Record::Test(test) => ("test", &test.file, test.name.as_str()),
                _ => continue,
            };
            match (seen_in.insert(key, &part.path), record) {
                (None, _) => joined.push(record.clone()),
                (Some(other), Record::Test(test)) if !(test.status == Status::Skipped && test.name == test.file) => {
                    let what = format!("the test `{}`", test.name);
                    return Err(MergeError::Duplicate(other.clone(), part.path.clone(), what));
                }
                _ => {}
            }
        }
    }
    Ok(joined)
}

fn sum(parts: &[ShardFile], records: &[Record]) -> Summary {
    let summaries = || parts.iter().map(|part| &part.summary);
    let gpus: BTreeSet<&String> = summaries().flat_map(|summary| &summary.gpu).collect();
    // One shard that fell back to the emulator must not hide behind the others' GPU.
    let mut remarks = BTreeMap::<String, Vec<usize>>::new();
    for part in parts {
        let lacking = part.summary.lacking.iter().map(|lacking| format!("Ran with {lacking}."));
        lacking
            .chain(part.summary.remarks.clone())
            .for_each(|remark| remarks.entry(remark).or_default().push(part.shard().index));
    }
    Summary {
        not_loaded: errors(records),
        unavailable: summaries().any(|summary| summary.unavailable),
        gpu: (!gpus.is_empty()).then(|| list(gpus)),
        remarks: remarks.into_iter().map(|(remark, shards)| format!("Shard {}: {remark}", list(shards))).collect(),
        time: summaries().map(|summary| summary.time).max().unwrap_or_default(),
        ..counts(tests(records))
    }
}
