//! Compares answers lane by lane, and says how they differ.

use super::{
    Checked, Checker, Mismatch, Path, Run,
    blame::{Disagreement, culprit},
    selection::{Part, Pieces},
};
use crate::{
    data::{Scalar, Tensor, Tolerance, ulp_distance},
    finding::{Finding, Kind},
    ir::{Action, Memory},
    sanitize::Arg,
};
use std::fmt::Write;

const LANES_SHOWN: usize = 4;
const INPUTS_SHOWN: usize = 4;

struct Difference {
    lane: usize,
    got: Scalar,
    want: Scalar,
}

/// How many lanes differ, and the first few.
#[derive(Default)]
struct Differences {
    count: usize,
    first: Vec<Difference>,
}

impl Differences {
    fn add(&mut self, got: &Tensor, want: &Tensor, first_lane: usize, tolerance: Tolerance) {
        if got.bytes() == want.bytes() {
            return;
        }
        for (index, (got, want)) in
            got.iter().zip(want.iter()).enumerate().filter(|&(_, (got, want))| !tolerance.accepts(got, want))
        {
            self.count += 1;
            if self.first.len() < LANES_SHOWN {
                self.first.push(Difference { lane: first_lane + index, got, want });
            }
        }
    }

    fn table(&self, names: [&str; 2], inputs: &[(&str, &Tensor)]) -> String {
        let width = names[0].len().max(names[1].len());
        let mut text = String::new();
        for Difference { lane, got, want } in &self.first {
            let inputs: Vec<String> =
                inputs.iter().map(|(name, tensor)| format!("{name} = {}", with_bits(tensor.at(*lane)))).collect();
            let apart = ulp_distance(*got, *want).map(|apart| format!(", {apart} ULP away")).unwrap_or_default();
            // Writing to a string cannot fail.
            let _ = write!(text, "\nlane {lane}{}{}", if inputs.is_empty() { "" } else { ": " }, inputs.join(", "));
            let _ = write!(
                text,
                "\n    {:width$}  {}\n    {:width$}  {}{apart}",
                names[1],
                with_bits(*want),
                names[0],
                with_bits(*got)
            );
        }
        text
    }
}

fn with_bits(value: Scalar) -> String {
    format!("{value} ({})", value.hex())
}

/// For tensors of the same type and length; `None` if they agree.
pub fn describe_difference(got: &Tensor, want: &Tensor, tolerance: Tolerance) -> Option<String> {
    let mut differences = Differences::default();
    differences.add(got, want, 0, tolerance);
    (differences.count > 0).then(|| {
        format!(
            "{} of {} lanes differ ({tolerance}){}",
            differences.count,
            got.len(),
            differences.table(["left", "right"], &[])
        )
    })
}

pub(super) struct Comparison<'a> {
    pub run: &'a Run,
    pub part: &'a Part,
    pub tolerance: Tolerance,
    pub unordered: bool,
    pub is_sampled: bool,
}

impl Comparison<'_> {
    /// Without a `checker`, no experiment is made to explain a mismatch.
    pub fn judge(
        &self,
        author: &str,
        standard: &Pieces,
        answers: &[(Path, &Pieces)],
        mut checker: Option<&mut Checker>,
    ) -> Checked<Option<Finding>> {
        let differences =
            answers.iter().map(|(_, answer)| self.compare(answer, standard)).collect::<Checked<Vec<_>>>()?;
        let Some(worst) = differences.iter().position(|differences| differences.count > 0) else { return Ok(None) };
        let (declared, path) = (&self.run.buffers[self.part.buffer], answers[worst].0.to_string());
        if let (Some(&Difference { lane, want, .. }), Some(checker)) = (differences[worst].first.first(), &mut checker)
        {
            let (buffer, path, tolerance) = (declared.name.clone(), answers[worst].0, self.tolerance());
            checker.probing.first_mismatch.get_or_insert(Mismatch {
                buffer,
                path,
                author: author.into(),
                first_lane: lane,
                want,
                tolerance,
            });
        }
        let lanes: usize = standard.iter().map(Tensor::len).sum();
        let order = if self.unordered { ", once sorted" } else { "" };
        let mut message = format!(
            "{} of {lanes} lanes of `{}` differ between {path} and {author} ({}{order})",
            differences[worst].count,
            declared.name,
            self.tolerance()
        );

        let inputs: Vec<(&str, &Tensor)> = self.aligned_inputs().take(INPUTS_SHOWN).collect();
        message += &differences[worst].table([&path, author], &inputs);
        message += &self.camps(author, answers, &differences, worst);

        let fix = match author {
            "expect" | "oracle" => {
                "correct the kernel or the expected values; if the two only round differently, state a tolerance with `ulp`, or `abs` and `rel`"
            }
            _ => {
                "if the kernel uses approximate operations or depends on order, state `ulp`, `abs` and `rel`, or `unordered`; otherwise a path is wrong"
            }
        };
        let finding = self.point_at_store(Finding::new(Kind::Mismatch, message).fix(fix));
        let ((path, answer), first_lane) = (answers[worst], differences[worst].first[0].lane);
        let dispute = Disagreement { comparison: self, path, answer, standard, first_lane };
        Ok(Some(dispute.explain(finding, checker.as_deref())))
    }

    /// Which paths give the same answer, and what that says of where the fault is.
    fn camps(&self, author: &str, answers: &[(Path, &Pieces)], differences: &[Differences], worst: usize) -> String {
        let (mut right, mut with_worst, mut alone) = (Vec::new(), Vec::new(), Vec::new());
        for (&(path, answer), differences) in answers.iter().zip(differences) {
            let camp = match differences.count {
                0 => &mut right,
                _ if self.agree(answer, answers[worst].1) => &mut with_worst,
                _ => &mut alone,
            };
            camp.push(path);
        }
        let names = |paths: &[Path]| Vec::from_iter(paths.iter().map(Path::to_string));
        let camps = [[vec![author.into()], names(&right)].concat().join(" = "), names(&with_worst).join(" = ")];
        right.extend(author.parse::<Path>());
        let culprit = culprit(&right, &[&with_worst[..], &alone].concat(), alone.is_empty(), self.run.is_scripted());
        format!("\nwho agrees: {}\nsuspect: {culprit}", [camps.to_vec(), names(&alone)].concat().join("  ≠  "))
    }

    /// The buffers that start with a lane for each lane of this one.
    pub fn aligned_inputs(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        let len = self.run.buffers[self.part.buffer].len;
        let aligned = self.run.buffers.iter().filter(move |input| input.len == len && !self.unordered);
        aligned.filter_map(|input| Some((input.name.as_str(), input.initial.as_ref()?)))
    }

    pub fn tolerance(&self) -> Tolerance {
        self.tolerance.for_type(self.run.buffers[self.part.buffer].ty)
    }

    pub fn agree(&self, got: &Pieces, want: &Pieces) -> bool {
        self.compare(got, want).is_ok_and(|differences| differences.count == 0)
    }

    fn compare(&self, got: &Pieces, want: &Pieces) -> Checked<Differences> {
        let mut differences = Differences::default();
        for ((got, want), range) in got.iter().zip(want).zip(&self.part.ranges) {
            let (got, want) = if self.unordered { (&got.sorted()?, &want.sorted()?) } else { (got, want) };
            differences.add(got, want, range.start / got.ty().size(), self.tolerance());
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
