//! Checks a run that is too large for the CPU on some of its workgroups.

use crate::{
    check::{
        CheckContext, Checked, Failure, Outputs, Path, Run,
        engines::run_on_cpu,
        launch::{RunBuffer, Selection},
    },
    data::Tensor,
    finding::{Finding, Kind},
    lanes::Space,
    sanitize::Buffer,
};

/// Workgroups need not share an output evenly, so a sample is refused only this far short of its part.
const UNEVENNESS: u64 = 4;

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
    ) -> Checked<Outputs> {
        let (buffers, groups) = (run_on_cpu(run, path, Some(count), self)?, run.steps[0].groups());
        let (mut outputs, mut compared, mut all) = (Vec::new(), 0, 0);
        for (index, declared) in run.written() {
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
            outputs.push((declared.name.clone(), Tensor::from_bytes(declared.ty, buffer.data().clone())?));
        }
        if compared == 0 {
            let fix = "sample more of them; an oracle must write the same elements from the same workgroups";
            return Err(Failure::mistake("the sampled workgroups leave no element to compare", fix));
        }
        self.tally.notes.push(format!("sampled: {count} of {groups} workgroups, {compared} of {all} elements"));
        Ok(outputs)
    }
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
    if run.steps.len() > 1 || run.steps[0].is_cooperative() || is_scripted_atomic { Err(dependent()) } else { Ok(()) }
}

pub(super) fn dependent() -> Failure {
    let fix = "sample a single launch that has no grid barrier and no atomics on buffers";
    Failure::mistake("`sample` cannot check workgroups that depend on each other", fix)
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
