//! Compares answers lane by lane, and says how they differ.

mod difference;
mod evidence;
mod patterns;
mod suspect;

pub use difference::describe_difference;

use super::{
    Checked, Path, Run,
    launch::{Part, Pieces, RunBuffer},
};
use crate::{
    array,
    data::{Bound, Scalar, Tensor, Tolerance},
    finding::{Finding, Kind},
    ir::{Action, Memory},
    sanitize::{Arg, Schedule},
};
use difference::{Differences, Lane};

/// A buffer that did not hold what it should.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub buffer: String,
    pub path: Path,
    /// `expect`, `oracle` or a path.
    pub source: String,
    pub first_lane: usize,
    /// What that lane should hold.
    pub want: Scalar,
    pub tolerance: Tolerance,
}

/// The first path whose answer does not meet a baseline.
pub(super) struct Disagreement<'a> {
    pub comparison: &'a Comparison<'a>,
    pub path: Path,
    pub source: &'a str,
    /// Both are sorted if the buffer is unordered.
    pub answer: Pieces,
    pub baseline: Pieces,
    /// The first wrong lane.
    pub first: Lane,
    pub finding: Finding,
}

impl Disagreement<'_> {
    pub fn mismatch(&self) -> Mismatch {
        let (buffer, tolerance) = (self.comparison.buffer().name.clone(), self.comparison.tolerance(self.first.number));
        let (source, Lane { number, want, .. }) = (self.source.into(), self.first);
        Mismatch { buffer, path: self.path, source, first_lane: number, want, tolerance }
    }

    /// The finding, with what the wrong lanes have in common. Sorted lanes have no place, and so no pattern.
    pub fn with_patterns(&self) -> Finding {
        let mut finding = self.finding.clone();
        if self.comparison.order.is_in_place() {
            finding.notes.extend(self.patterns().iter().map(|pattern| format!("pattern: {pattern}")));
        }
        finding
    }

    fn lanes(&self) -> impl Iterator<Item = Lane> {
        let pieces = self.answer.iter().zip(&self.baseline).zip(&self.comparison.part.ranges);
        pieces.flat_map(|((got, want), range)| {
            difference::lanes(got, want, range.start / got.ty().size(), self.comparison.bound)
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    InPlace,
    /// The lanes are sorted before they are compared.
    Any,
    /// They have been sorted already, together with those of other buffers.
    SortedRows,
}

impl Order {
    pub fn is_in_place(self) -> bool {
        self == Self::InPlace
    }
}

/// How one buffer of a run is compared.
#[derive(Clone, Copy)]
pub(super) struct Comparison<'a> {
    pub run: &'a Run,
    pub part: &'a Part,
    pub bound: &'a Bound,
    pub order: Order,
    pub is_sampled: bool,
    /// The buffers whose first contents are shown beside a wrong lane.
    pub inputs: &'a [usize],
}

impl Comparison<'_> {
    /// Compares each of `answers` with the baseline, which comes from `source`: `expect`, `oracle` or a path.
    pub fn judge<'a>(
        &'a self,
        source: &'a str,
        baseline: &Pieces,
        answers: &[(Path, &Pieces)],
    ) -> Checked<Option<Disagreement<'a>>> {
        let differences =
            answers.iter().map(|(_, answer)| self.compare(answer, baseline)).collect::<Checked<Vec<_>>>()?;
        let Some(wrong) = differences.iter().position(|differences| differences.count > 0) else { return Ok(None) };
        let ((path, answer), Differences { count, first, .. }) = (answers[wrong], &differences[wrong]);
        let (name, tolerance) = (&self.buffer().name, self.bound.describe(self.buffer().ty));
        let lanes: usize = baseline.iter().map(Tensor::len).sum();
        let order = if self.order.is_in_place() { "" } else { ", once sorted" };
        let shape = self.buffer().report_shape().filter(|_| self.order.is_in_place());
        let before = format!("{} before", self.buffer().name);
        let label = |name| if name == self.buffer().name { before.as_str() } else { name };
        let inputs = Vec::from_iter(self.lanewise().map(|(name, tensor)| (label(name), tensor)));
        let message = format!(
            "{count} of {lanes} lanes of `{name}` differ between {path} and {source} ({tolerance}{order}){}{}",
            differences[wrong].table([&path.to_string(), source], &inputs, shape),
            self.who_agrees(source, answers, &differences, wrong)
        );
        let fix = match source {
            "expect" | "oracle" => {
                "correct the kernel or the expected values; if the two only round differently, state a tolerance with `ulp`, or `abs` and `rel`"
            }
            _ => {
                "if the kernel uses approximate operations or depends on order, state `ulp`, `abs` and `rel`, or `unordered`; otherwise a path is wrong"
            }
        };
        let finding = self.point_at_store(Finding::new(Kind::Mismatch, message).fix(fix));
        let (answer, baseline) = (self.in_order(answer)?, self.in_order(baseline)?);
        Ok(Some(Disagreement { comparison: self, path, source, answer, baseline, first: first[0], finding }))
    }

    /// The same for a path's answer in another schedule, when that of the first has met the baseline.
    pub fn judge_schedule<'a>(
        &'a self,
        source: &'a str,
        baseline: &Pieces,
        answer: (Path, &Pieces),
        schedule: Schedule,
    ) -> Checked<Option<Disagreement<'a>>> {
        let source = if source == answer.0.to_string() { "schedule 1" } else { source };
        let Some(mut disagreement) = self.judge(source, baseline, &[answer])? else { return Ok(None) };
        let message = disagreement.finding.to_string();
        let mut lines = message.lines().take_while(|line| !line.starts_with("who agrees"));
        let (headline, number) = (lines.next().unwrap_or_default(), schedule.number + 1);
        let table = String::from_iter(lines.flat_map(|line| ["\n", line]));
        let message = format!(
            "in schedule {number}, {headline}{table}\nthe result depends on the order of the threads: it is right in schedule 1, and not in {schedule}"
        );
        let fix = "make the result the same whichever thread's atomic comes first; if any order is right, state `unordered`, a tolerance or `scratch`";
        disagreement.finding = self.point_at_store(Finding::new(Kind::Mismatch, message).fix(fix));
        Ok(Some(disagreement))
    }

    /// Which paths give the same answer, and what that says of where the fault is.
    fn who_agrees(
        &self,
        source: &str,
        answers: &[(Path, &Pieces)],
        differences: &[Differences],
        wrong: usize,
    ) -> String {
        let (mut right, mut alike, mut alone) = (Vec::new(), Vec::new(), Vec::new());
        for (&(path, answer), differences) in answers.iter().zip(differences) {
            let group = match differences.count {
                0 => &mut right,
                _ if self.agree(answer, answers[wrong].1) => &mut alike,
                _ => &mut alone,
            };
            group.push(path);
        }
        let names = |paths: &[Path]| Vec::from_iter(paths.iter().map(Path::to_string));
        let groups = [[vec![source.into()], names(&right)].concat().join(" = "), names(&alike).join(" = ")];
        right.extend(source.parse::<Path>());
        let suspect =
            suspect::suspect(&right, &[&alike[..], &alone].concat(), alone.is_empty(), self.run.is_scripted());
        format!("\nwho agrees: {}\nsuspect: {suspect}", [groups.to_vec(), names(&alone)].concat().join("  ≠  "))
    }

    fn lanewise(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        let inputs = self.inputs.iter().map(|&index| &self.run.buffers[index]);
        inputs.filter_map(|input| Some((input.name.as_str(), input.initial.as_ref()?)))
    }

    pub fn tolerance(&self, lane: usize) -> Tolerance {
        self.bound.at(lane, self.buffer().ty)
    }

    pub fn agree(&self, got: &Pieces, want: &Pieces) -> bool {
        self.compare(got, want).is_ok_and(|differences| differences.count == 0)
    }

    pub fn buffer(&self) -> &RunBuffer {
        &self.run.buffers[self.part.buffer]
    }

    pub fn in_order(&self, pieces: &Pieces) -> Checked<Pieces> {
        pieces
            .iter()
            .map(|piece| {
                Ok(if self.order == Order::Any {
                    array::sorted(&piece.clone().shaped(&piece.len().into())?, 0)?
                } else {
                    piece.clone()
                })
            })
            .collect()
    }

    fn compare(&self, got: &Pieces, want: &Pieces) -> Checked<Differences> {
        let mut differences = Differences::default();
        for ((got, want), range) in self.in_order(got)?.iter().zip(&self.in_order(want)?).zip(&self.part.ranges) {
            differences.add(got, want, range.start / got.ty().size(), self.bound);
        }
        Ok(differences)
    }

    /// Adds the last statement that stores to the buffer.
    fn point_at_store(&self, finding: Finding) -> Finding {
        let mut last = None;
        for step in &self.run.steps {
            let Some(program) = step.kernel.program() else { continue };
            program.walk(|stmt| {
                if let Action::Store(element, _) = &stmt.action
                    && let Memory::Buffer(param) = element.memory
                    && matches!(step.args[param], Arg::Buffer(buffer) if buffer == self.part.buffer)
                {
                    last = Some(program.location(stmt.span));
                }
            });
        }
        // `elementwise` has no line of its own for the store.
        match last.filter(|store| **store != self.run.steps[0].kernel.signature().at) {
            Some(store) => finding.related("stored here", store),
            None => finding,
        }
    }
}
