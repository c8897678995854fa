//! One test's outputs, as they are recorded or compared.

use crate::{
    base::Location,
    check::{
        Checked, Failure, Golden, Path, Recording, Run, Tally,
        compare::Comparison,
        golden::{Answer, Output, Purpose},
        launch::Pieces,
    },
    data::{Tensor, Tolerance},
    finding::{Finding, Kind},
    lanes::Space,
    sanitize::Arg,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use std::{path::PathBuf, sync::Arc};

const FIX: &str = "if the change is meant, record again with `--record-golden`";

pub struct GoldenTest {
    golden: Arc<Golden>,
    /// The suite and the test, as the file names them.
    key: (PathBuf, String),
    outputs: Vec<Output>,
    /// The first. It is kept until the end, so that the script can neither catch nor expect it.
    difference: Option<Failure>,
}

impl GoldenTest {
    pub fn new(golden: Arc<Golden>, suite: &std::path::Path, test: &str) -> Self {
        let key = golden.find(suite, test).map_or_else(|| (suite.into(), test.into()), |(key, _)| key.clone());
        Self { golden, key, outputs: Vec::new(), difference: None }
    }

    /// For each writable buffer of a check on which the paths agree.
    pub(super) fn observe(
        &mut self,
        comparison: &Comparison,
        answers: &[(Path, &Pieces)],
        at: &Location,
    ) -> Checked<()> {
        let keeps_values = |lanes| match self.golden.purpose {
            Purpose::Record { most_lanes, .. } => lanes <= most_lanes || may_vary(comparison),
            Purpose::Compare => false,
        };
        let output = describe(comparison, answers, keeps_values)?;
        if let (Purpose::Compare, None, Some(recorded)) =
            (&self.golden.purpose, &self.difference, self.golden.recorded.get(&self.key))
        {
            let of_backend = output.is_of_backend();
            let compared = match next_recorded(recorded, &self.outputs, of_backend) {
                Some(old) if old.buffer == output.buffer => compare(comparison, answers, &output, old),
                Some(old) => Err(differs(format!(
                    "this check gives `{}`, where the recorded one gave `{}`",
                    output.buffer, old.buffer
                ))),
                None => {
                    let whose = if of_backend { "back end's " } else { "" };
                    Err(differs(format!("the {whose}output `{}` of this check was not recorded", output.buffer)))
                }
            };
            self.difference = compared.err().map(|failure| failure.at(at));
        }
        self.outputs.push(output);
        Ok(())
    }

    /// For a test that has passed in every other way.
    pub fn close(mut self, tally: &mut Tally) -> Checked<()> {
        let made = self.outputs.len();
        let verdict = match (&self.golden.purpose, self.golden.recorded.get(&self.key)) {
            (Purpose::Record { .. }, _) => Ok(()),
            (Purpose::Compare, None) => {
                let finding = Finding::new(Kind::Mismatch, format!("this test is not in {}", self.golden.name));
                return Err(finding.fix("record it with `--record-golden`").into());
            }
            (Purpose::Compare, Some(recorded)) => {
                // A run may choose only our paths, or only a back end's.
                let has_run =
                    |of_backend: &bool| made == 0 || self.outputs.iter().any(|it| it.is_of_backend() == *of_backend);
                let lost =
                    [false, true].into_iter().filter(has_run).find_map(|it| next_recorded(recorded, &self.outputs, it));
                self.outputs.clear();
                let lost =
                    lost.map(|old| differs(format!("the recorded output `{}` is no longer checked", old.buffer)));
                self.difference.or(lost).map_or(Ok(()), Err)
            }
        };
        tally.golden = Some(Recording { tests: [(self.key, self.outputs)].into(), outputs: made });
        verdict
    }
}

/// A back end's outputs are matched with its recorded ones, and ours with ours.
fn next_recorded<'a>(recorded: &'a [Output], made: &[Output], of_backend: bool) -> Option<&'a Output> {
    let is_alike = |output: &&Output| output.is_of_backend() == of_backend;
    recorded.iter().filter(is_alike).nth(made.iter().filter(is_alike).count())
}

impl Output {
    fn is_of_backend(&self) -> bool {
        self.answers.iter().flat_map(|answer| &answer.paths).any(|path| path.is_backend())
    }
}

fn differs(message: String) -> Failure {
    Finding::new(Kind::Mismatch, message).fix(FIX).into()
}

fn describe(
    comparison: &Comparison,
    answers: &[(Path, &Pieces)],
    keeps_values: impl Fn(usize) -> bool,
) -> Checked<Output> {
    let buffer = comparison.buffer();
    let lanes = comparison.part.ranges.iter().map(|range| range.len() / buffer.ty.size()).sum();
    let mut distinct: Vec<Answer> = Vec::new();
    for &(path, pieces) in answers {
        let digest = digest(&comparison.in_order(pieces)?)?;
        match distinct.iter_mut().find(|answer| answer.digest == digest) {
            Some(same) => same.paths.push(path),
            None => {
                let bytes = || pieces.iter().map(|piece| piece.bytes().as_slice()).collect::<Vec<_>>().concat();
                let values = keeps_values(lanes).then(|| BASE64_STANDARD.encode(bytes()));
                distinct.push(Answer { paths: vec![path], digest, values });
            }
        }
    }
    Ok(Output {
        buffer: format!("{}: {}[{lanes}]", buffer.name, buffer.ty),
        inputs: inputs(comparison.run),
        answers: distinct,
    })
}

/// The same for answers that an exact comparison takes as equal, and so for every NaN.
fn digest(pieces: &Pieces) -> Checked<String> {
    let mut hasher = blake3::Hasher::new();
    for piece in pieces {
        let is_nan = |bits| piece.ty().format().is_some_and(|format| format.is_nan(bits));
        let bits = |lane| Some(piece.at(lane).bits).filter(|&bits| !is_nan(bits)).unwrap_or(u64::MAX);
        hasher.update(Tensor::tabulate(piece.ty(), piece.len(), bits)?.bytes());
    }
    Ok(format!("{:.32}", hasher.finalize().to_hex()))
}

fn inputs(run: &Run) -> String {
    let mut hasher = blake3::Hasher::new();
    for tensor in run.buffers.iter().filter_map(|buffer| buffer.initial.as_ref()) {
        hasher.update(tensor.bytes());
    }
    for arg in run.steps.iter().flat_map(|step| &step.args) {
        if let Arg::Value(bytes) = arg {
            hasher.update(bytes);
        }
    }
    format!("{:.8}", hasher.finalize().to_hex())
}

/// With atomics and a tolerance, one path need not give the same bits twice.
fn may_vary(comparison: &Comparison) -> bool {
    let has_atomics = comparison.run.steps.iter().any(|step| step.kernel.has_atomics(&[Space::Global, Space::Shared]));
    has_atomics && !comparison.bound.is_exact(comparison.buffer().ty)
}

/// A path that was recorded must give the same bits. Another is held to the GPU's recorded answer: the check let
/// each of the two be its tolerance away from a third, so they may be twice that apart.
fn compare(comparison: &Comparison, answers: &[(Path, &Pieces)], new: &Output, old: &Output) -> Checked<()> {
    let varies = may_vary(comparison);
    let own_answer = |path: &Path| old.answers.iter().find(|answer| !varies && answer.paths.contains(path));
    let has_recorded_path = answers.iter().any(|(path, _)| own_answer(path).is_some());
    let from_the_gpu =
        old.answers.iter().find(|answer| answer.paths.iter().any(|path| path.is_on_gpu())).unwrap_or(&old.answers[0]);
    for &(path, pieces) in answers {
        let equals = |old: &Answer| new.answers.iter().any(|new| new.digest == old.digest && new.paths.contains(&path));
        let (baseline, bound) = match own_answer(&path) {
            Some(own) if equals(own) => continue,
            Some(own) => (own, &Tolerance::EXACT.into()),
            None if old.answers.iter().any(equals) => continue,
            None => (from_the_gpu, &comparison.bound.doubled()),
        };
        let source = format!("the recorded {}", baseline.paths.iter().map(Path::to_string).join(" = "));
        let mut failure = match values(baseline, pieces, comparison) {
            Some(values) => {
                let (comparison, answer) = (Comparison { bound, ..*comparison }, [(path, pieces)]);
                let Some(disagreement) = comparison.judge(&source, &values, &answer)? else { continue };
                Failure { evidence: vec![disagreement.evidence()], ..disagreement.with_patterns().fix(FIX).into() }
            }
            // The check has held this path to the same baseline as one that must give its recorded bits.
            None if !bound.is_exact(comparison.buffer().ty) && has_recorded_path => continue,
            None => differs(format!(
                "`{}` differs between {path} and {source}\nOnly its digest is known; `--golden-lanes` decides which values are recorded.",
                new.buffer
            )),
        };
        if new.inputs != old.inputs {
            failure.findings[0].notes.push("The inputs are not the recorded ones either.".into());
        }
        return Err(failure);
    }
    Ok(())
}

/// The recorded values, cut as `like` is, if they are there and undamaged.
fn values(answer: &Answer, like: &Pieces, comparison: &Comparison) -> Option<Pieces> {
    let bytes = BASE64_STANDARD.decode(answer.values.as_ref()?).ok()?;
    let mut rest = &bytes[..];
    let piece = |like: &Tensor| Tensor::from_bytes(like.ty(), rest.split_off(..like.bytes().len())?.to_vec()).ok();
    let pieces = like.iter().map(piece).collect::<Option<Pieces>>()?;
    (digest(&comparison.in_order(&pieces).ok()?).ok()? == answer.digest).then_some(pieces)
}
