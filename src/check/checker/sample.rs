//! Checks a run that is too large for the CPU on some of its workgroups.

use super::expected::Expected;
use crate::{
    check::{
        CheckContext, Checked, Failure, Outputs, Path, Run,
        engines::run_on_cpu,
        launch::{Part, RunBuffer, Selection},
    },
    data::Tensor,
    finding::{Finding, Kind},
    lanes::Space,
    sanitize::Buffer,
};
use std::time::Instant;

/// Workgroups need not share an output evenly, so a sample is refused only this far short of its part.
const UNEVENNESS: u64 = 4;

/// Below this much of its part, a sample is in doubt.
const EVEN_SHARE: f64 = 0.9;

pub(super) struct SampledBuffers {
    /// An oracle has computed these on the same grid, so the same workgroups should write the same elements.
    pub from_same_grid: Vec<usize>,
    /// The script has named their ranges, so they need not be written in full.
    pub with_ranges: Vec<usize>,
}

impl CheckContext {
    /// Runs `count` workgroups, and narrows the selection to what they computed.
    pub(super) fn sample(
        &mut self,
        run: &Run,
        (path, count): (Path, usize),
        selection: &mut Selection,
        sampled: &SampledBuffers,
        expected: &[Expected],
    ) -> Checked<Outputs> {
        let started = Instant::now();
        let (buffers, groups) = (run_on_cpu(run, path, Some(count), self)?, run.steps[0].groups());
        // What the sample has left alone may be another workgroup's, or a fault. Only the whole grid tells.
        let shortfalls = expected.iter().filter_map(|it| Shortfall::of(run, it, selection, &buffers[it.buffer], count));
        let shortfall = shortfalls.min_by(|a, b| a.share.total_cmp(&b.share));
        let has_holes = |part: &Part| {
            expected.iter().all(|it| it.buffer != part.buffer || it.source == "expect")
                && has_holes(run, part, &buffers[part.buffer], count)
        };
        let budget = self.deadline.left() / 2;
        let is_affordable = started.elapsed().as_secs_f64() * (groups as f64 / count as f64) < budget.as_secs_f64();
        if shortfall.is_some() || is_affordable && selection.parts.iter().any(has_holes) {
            match self.within(budget, |context| context.dispatch_partly_written(run, path, selection)) {
                Ok(outputs) => {
                    selection.sample = None;
                    return Ok(outputs);
                }
                Err(failure) if !matches!(failure.kind(), Kind::Timeout | Kind::Script) => return Err(failure),
                Err(_) => {
                    shortfall.filter(|it| it.share * (UNEVENNESS as f64) < 1.0).map_or(Ok(()), |it| Err(it.finding))?
                }
            }
        }
        let outputs = run.written().map(|(index, it)| {
            Ok((it.name.clone(), it.shaped(Tensor::from_bytes(it.ty, buffers[index].data().clone())?)?))
        });
        let (outputs, mut compared, mut all) = (outputs.collect::<Checked<_>>()?, 0, 0);
        for index in Vec::from_iter(selection.parts.iter().map(|part| part.buffer)) {
            let declared = &run.buffers[index];
            let (buffer, size) = (&buffers[index], declared.ty.size());
            let computed = (0..declared.len).filter(|element| is_computed(declared, buffer, element * size)).count();
            let (before, asked) = (selection.clone(), selection.bytes_of(index) / size);
            keep_computed(selection, index, declared, buffer);
            let kept = selection.bytes_of(index) / size;
            // The workgroups did a part of what the oracle's did, and nothing else.
            let is_less_than_oracle = sampled.from_same_grid.contains(&index) && kept == computed && kept < asked;
            let is_too_little =
                (computed as u64 * UNEVENNESS).saturating_mul(groups) < declared.len as u64 * count as u64;
            if is_less_than_oracle && declared.initial.is_some() {
                // An element that the oracle changed and the kernel did not must still be compared.
                *selection = before;
            } else if declared.initial.is_none()
                && (is_less_than_oracle || is_too_little && !sampled.with_ranges.contains(&index))
            {
                return Err(unwritten(declared, computed, count, groups));
            }
            (compared, all) = (compared + selection.bytes_of(index) / size, all + declared.len);
        }
        if compared == 0 {
            let fix = "sample more of them; an oracle must write the same elements from the same workgroups";
            return Err(Failure::mistake("the sampled workgroups leave no element to compare", fix));
        }
        self.tally.notes.push(format!("sampled: {count} of {groups} workgroups, {compared} of {all} elements"));
        Ok(outputs)
    }
}

/// A sample has changed clearly less of an `inout` than its part of what `expect` changes.
struct Shortfall {
    /// Of that part.
    share: f64,
    finding: Finding,
}

impl Shortfall {
    fn of(run: &Run, expected: &Expected, selection: &Selection, buffer: &Buffer, count: usize) -> Option<Self> {
        let (declared, groups) = (&run.buffers[expected.buffer], run.steps[0].groups());
        let (initial, size) = (declared.initial.as_ref().filter(|_| expected.source == "expect")?, declared.ty.size());
        let ranges = selection.parts.iter().filter(|part| part.buffer == expected.buffer).flat_map(|part| &part.ranges);
        let lanes = ranges.flat_map(|range| range.start / size..range.end / size);
        let to_change = lanes.filter(|&lane| initial.at(lane) != expected.tensor.at(lane));
        let (all, changed) = to_change.fold((0, 0), |(all, changed), lane| {
            (all + 1, changed + u64::from(is_computed(declared, buffer, lane * size)))
        });
        let share = share(changed, all, count, groups);
        let message = format!(
            "{count} of the {groups} workgroups change only {changed} of the {all} elements of `{}` that `expect` changes, which is less than their part",
            declared.name
        );
        let fix = "update every element; if some workgroups change far more than others, use a larger `sample`";
        (share < EVEN_SHARE).then(|| Self { share, finding: Finding::new(Kind::Mismatch, message).fix(fix) })
    }
}

/// How much of its part of `all` elements a sample has done. Its last workgroup, the grid's, may be nearly idle.
fn share(done: u64, all: u64, count: usize, groups: u64) -> f64 {
    done as f64 * groups as f64 / (all as f64 * (count - 1).max(1) as f64)
}

/// Whether a sample has written too little of an output, or not its end, which as a rule is the last workgroup's.
fn has_holes(run: &Run, part: &Part, buffer: &Buffer, count: usize) -> bool {
    let declared = &run.buffers[part.buffer];
    let offsets = part.ranges.iter().flat_map(|range| range.clone().step_by(declared.ty.size()));
    let written = offsets.filter(|_| declared.initial.is_none()).map(|offset| is_computed(declared, buffer, offset));
    let (all, done, has_end) = written.fold((0, 0, true), |(all, done, _), it| (all + 1, done + u64::from(it), it));
    !has_end || share(done, all, count, run.steps[0].groups()) < EVEN_SHARE
}

fn unwritten(declared: &RunBuffer, written: usize, count: usize, groups: u64) -> Failure {
    let RunBuffer { name, len, writer, .. } = declared;
    let message = format!(
        "{count} of the {groups} workgroups write only {written} of the {len} elements of `{name}`, which is less than their part"
    );
    let fix = "store to every element; if some workgroups store far more than others, use a larger `sample`";
    Finding { at: writer.clone(), ..Finding::new(Kind::Unwritten, message).fix(fix) }.into()
}

/// A sample means something only where each workgroup's results are its own.
pub(super) fn require_separable(run: &Run) -> Checked<()> {
    let is_scripted_atomic =
        run.steps[0].kernel.program().is_some() && run.steps[0].kernel.has_atomics(&[Space::Global]);
    if run.steps.len() > 1 || run.steps[0].is_cooperative() || is_scripted_atomic {
        Err(Failure::dependent_sample())
    } else {
        Ok(())
    }
}

pub(super) fn keep_computed(selection: &mut Selection, index: usize, declared: &RunBuffer, buffer: &Buffer) {
    selection.narrow(index, declared.ty.size(), |offset| is_computed(declared, buffer, offset));
}

/// Whether a sample wrote the element at `offset`; in an `inout`, whether it changed it.
fn is_computed(declared: &RunBuffer, buffer: &Buffer, offset: usize) -> bool {
    let size = declared.ty.size();
    match &declared.initial {
        Some(initial) => initial.bytes()[offset..offset + size] != buffer.data()[offset..offset + size],
        None => buffer.undefined_bytes(offset, size) == 0,
    }
}
