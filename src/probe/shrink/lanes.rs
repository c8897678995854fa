//! Shrinks the buffers: cuts them to fewer rows, and zeroes the lanes that do not matter.

use super::search::{DetectedBy, Lengths, Search};
use crate::{
    check::{Binding, Case, Checked, Expectations, Invocation, Oracle, Run},
    data::{Number, Rng, Scalar, Tensor, shrink},
    finding::Kind,
    ir::Role,
    probe::resize::{Fit, Resize},
};
use std::ops::Range;

const FITS: [Fit; 3] = [Fit::Grid, Fit::Workgroup { with_bounds: false }, Fit::Workgroup { with_bounds: true }];
/// The widest access.
const VECTOR_BYTES: usize = 16;
/// A back end's failure names no lane, so up to this many threads are tried one by one.
const MAX_THREADS_TRIED: usize = 8192;

impl Search<'_> {
    pub(super) fn fewer_lanes(&mut self) {
        let is_unordered =
            self.symptom.mismatch.as_ref().is_some_and(|found| self.best.expectations.is_unordered(&found.buffer));
        if is_unordered && self.symptom.detected_by() == DetectedBy::Expect {
            return;
        }
        for size in sizes(&self.best) {
            if sizes(&self.best).contains(&size) {
                self.fewer_rows(size);
            }
        }
    }

    fn fewer_rows(&mut self, size: usize) {
        let (whole, detected_by) = (self.best.clone(), self.symptom.detected_by());
        let answer = self.wrong_answer(&whole);
        let lanes =
            self.symptom.mismatch.as_ref().map(|mismatch| mismatch.first_lane).zip(answer.as_ref().map(Tensor::len));
        let suspect = lanes.map(|(lane, len)| lane * size / len.max(1));
        // If the kernel is right on plain data, a cut that makes it wrong there has broken it.
        let is_right_on_ones = detected_by == DetectedBy::Oracle && self.symptom_of(&on_ones(&whole)).is_none();
        // Another workgroup would touch other elements.
        let may_regroup = whole.is_scripted() && detected_by != DetectedBy::Sanitizer;
        let fits = if may_regroup { &FITS[..] } else { &FITS[..1] };

        let (first, is_sanitizers) = (self.symptom.clone(), detected_by == DetectedBy::Sanitizer);
        let overrun = (is_sanitizers && first.kind == Kind::OutOfBounds).then(|| self.overrun()).flatten();

        // Nothing would tell that a file's kernel no longer covers a length that its vectors do not divide.
        let sizes = whole.invocations.iter().flat_map(|it| &it.kernel.signature().params).map(|it| it.ty.size());
        let vector = sizes.min().filter(|_| is_sanitizers && !whole.is_scripted()).map_or(1, |it| VECTOR_BYTES / it);

        let mut cut_to = |rows: Range<usize>, fit: Fit| {
            if first.kind != Kind::Race && rows.len() % vector != size % vector {
                return false;
            }
            let resize = Resize { size, rows, fit };
            let Ok(case) = cut(&whole, &resize) else { return false };
            let Some(symptom) = self.recurs_in(&case, Lengths::Changed) else { return false };
            let is_same_fault = match detected_by {
                DetectedBy::Path => true,
                DetectedBy::Sanitizer => match (first.kind, &overrun) {
                    (Kind::Race | Kind::Assertion, _) => true,
                    (Kind::OutOfBounds, Some(overrun)) => self.is_mended_like(&case, overrun),
                    (Kind::OutOfBounds, None) => symptom.is_same_as(&first),
                    (Kind::Unwritten, _) => symptom.unwritten <= first.unwritten,
                    // A size that the kernel was not written for could cause any of the others.
                    _ => false,
                },
                _ if answer.as_ref().is_some_and(|answer| self.rows_are_independent(&whole, answer, &resize)) => true,
                DetectedBy::Expect => false,
                DetectedBy::Oracle => {
                    is_right_on_ones && self.symptom_of(&on_ones(&case)).is_none() && !self.is_out_of_time()
                }
            };
            if is_same_fault {
                self.keep(case, symptom);
            }
            is_same_fault
        };
        if first.kind == Kind::Race {
            // A race hides the reads of unwritten memory that a shorter last workgroup may bring, so that stays as it is.
            let step = &whole.invocations[0];
            let unit = if step.grid()[0] as usize == size { 1 } else { step.kernel.signature().threads() };
            let lengths =
                std::iter::successors(Some((size - 1) % unit + 1), |len| Some(len + unit * len.div_ceil(unit)));
            let _ = lengths.take_while(|&len| len < size).any(|len| cut_to(0..len, Fit::Grid));
            return;
        }
        let rows = shrink::shortest_part(size, suspect, |rows| fits.iter().any(|&fit| cut_to(rows.clone(), fit)));
        if rows.len() > 2 && may_regroup {
            let threads =
                suspect.map_or(rows.end.saturating_sub(MAX_THREADS_TRIED)..rows.end, |thread| thread..thread + 1);
            let _ = threads.rev().any(|thread| cut_to(thread..thread + 1, Fit::Pinned));
        }
    }

    /// Whether these rows, and as many elsewhere, give alone what they gave among the others.
    fn rows_are_independent(&self, whole: &Case, answer: &Tensor, resize: &Resize) -> bool {
        let gives_the_same = |start: usize| {
            let resize = Resize { rows: start..start + resize.rows.len(), ..resize.clone() };
            let bare = Case { expectations: Expectations::within(whole.expectations.tolerance), ..whole.clone() };
            cut(&bare, &resize).ok().and_then(|case| self.wrong_answer(&case)) == Some(resize.tensor(answer))
        };
        let spare = resize.size - resize.rows.len();
        // A long prefix is unlikely to match by chance, and a prefix sum can be cut to nothing else.
        let is_long_prefix = resize.rows.start == 0 && resize.rows.len() > 2;
        resize.elements(answer.len()).is_some()
            && gives_the_same(resize.rows.start)
            && (is_long_prefix || [spare / 3, spare].into_iter().all(gives_the_same))
    }

    /// Where each lane's answer comes from its own inputs alone, the others' can be zero.
    pub(super) fn clear_other_lanes(&mut self) {
        let whole = self.best.clone();
        let (Some(mismatch), Some(answer)) = (self.symptom.mismatch.clone(), self.wrong_answer(&whole)) else { return };
        let keeping = |keeps: &(dyn Fn(usize) -> bool + Sync)| {
            map_buffers(&whole, |data| (data.len() == answer.len()).then(|| zero_except(data, keeps))?)
        };
        let is_unchanged = |keeps: &(dyn Fn(usize) -> bool + Sync)| {
            let after = self.wrong_answer(&keeping(keeps));
            after.is_some_and(|after| (0..answer.len()).all(|lane| !keeps(lane) || after.at(lane) == answer.at(lane)))
        };
        let (is_wrong, coin) = (|lane| lane == mismatch.first_lane, Rng::new(0));
        if answer.len() > 8
            && whole.expectations.unordered.is_empty()
            && is_unchanged(&|lane| coin.ahead(lane) & 1 == 0)
            && is_unchanged(&is_wrong)
        {
            self.try_keep(only_lane(keeping(&is_wrong), &mismatch.buffer, mismatch.first_lane));
        }
    }

    pub(super) fn compare_one_lane(&mut self) {
        if let Some(mismatch) = self.symptom.mismatch.clone()
            && !self.best.expectations.is_unordered(&mismatch.buffer)
            && self.wrong_answer(&self.best).is_some_and(|answer| answer.len() > 2)
        {
            self.try_keep(only_lane(self.best.clone(), &mismatch.buffer, mismatch.first_lane));
        }
    }
}

fn zero_except(data: &Tensor, keeps: &(dyn Fn(usize) -> bool + Sync)) -> Option<Tensor> {
    Tensor::tabulate(data.ty(), data.len(), |lane| if keeps(lane) { data.at(lane).bits } else { 0 }).ok()
}

/// Compares only `lane` of `buffer`, and the first lane of each other buffer.
fn only_lane(mut case: Case, buffer: &str, lane: usize) -> Case {
    let Ok(run) = case.run() else { return case };
    let one_element = |(name, ty, len): (&str, crate::data::Type, usize)| {
        let start = if name == buffer { lane * ty.size() } else { 0 };
        (len > 1).then(|| (name.to_string(), std::iter::once(start..start + ty.size()).collect()))
    };
    let compared = run.writable_buffers().filter(|(name, ..)| case.expectations.scratch.iter().all(|it| it != name));
    case.expectations.ranges = compared.filter_map(one_element).collect();
    for (_, want) in case.expectations.expect.iter_mut().filter(|(name, _)| name == buffer) {
        *want = zero_except(want, &|index| index == lane).unwrap_or_else(|| want.clone());
    }
    case
}

/// The numbers that may be counts of rows, the greatest first.
fn sizes(case: &Case) -> Vec<usize> {
    let params = || {
        case.invocations.iter().flat_map(|step| step.kernel.signature().params.iter().map(move |param| (step, param)))
    };
    let lens: Vec<usize> =
        params().filter(|(_, param)| param.role != Role::Scalar).map(|(_, param)| param.len).collect();
    let scalars = params().filter_map(|(step, param)| match step.bindings.get(&param.name) {
        Some(Binding::Data(data)) if param.role == Role::Scalar && data.len() == 1 && data.ty().is_int() => {
            usize::try_from(data.at(0).int()).ok()
        }
        _ => None,
    });
    let groups = case.invocations.iter().filter_map(|step| step.options.grid).map(|grid| grid[0] as usize);
    let divides = |size: &usize| *size > 1 && lens.iter().any(|len| *len > 0 && len.is_multiple_of(*size));
    let mut sizes: Vec<usize> = lens.iter().copied().chain(scalars).chain(groups).filter(divides).collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    sizes.dedup();
    sizes
}

fn cut(whole: &Case, resize: &Resize) -> Checked<Case> {
    let steps = |steps: &[Invocation]| steps.iter().map(|step| resize.invocation(step)).collect::<Checked<Vec<_>>>();
    let (mut case, run) = (Case { invocations: steps(&whole.invocations)?, ..whole.clone() }, whole.run()?);
    let expectations = &mut case.expectations;
    expectations.expect.iter_mut().for_each(|(_, want)| *want = resize.tensor(want));
    expectations
        .bounds
        .iter_mut()
        .flat_map(|(_, bound)| &mut bound.abs_by_lane)
        .for_each(|abs| *abs = resize.tensor(abs));
    match &mut expectations.oracle {
        Some(Oracle::Kernel(kernel)) => *kernel = resize.kernel(kernel)?,
        Some(Oracle::Run(oracle)) => *oracle = Run::new(&steps(&oracle.invocations)?, oracle.is_sequence)?,
        None => {}
    }
    for (name, ranges) in &mut expectations.ranges {
        let buffer = run.writable_buffers().find(|(buffer, ..)| buffer == name);
        if let Some((kept, size)) = buffer.and_then(|(_, ty, len)| Some((resize.elements(len)?, ty.size()))) {
            let place = |byte: usize| byte.clamp(kept.start * size, kept.end * size) - kept.start * size;
            ranges.iter_mut().for_each(|range| *range = place(range.start)..place(range.end));
            ranges.retain(|range| !range.is_empty());
        }
    }
    Ok(case)
}

/// Changes the first contents of the buffers for which `change` gives some.
fn map_buffers(whole: &Case, change: impl Fn(&Tensor) -> Option<Tensor>) -> Case {
    let apply = |steps: &mut [Invocation]| {
        for step in steps {
            for param in step.kernel.signature().params.iter().filter(|param| param.role != Role::Scalar) {
                if let Some(Binding::Data(data)) = step.bindings.get_mut(&param.name)
                    && let Some(changed) = change(data)
                {
                    *data = changed;
                }
            }
        }
    };
    let mut case = whole.clone();
    apply(&mut case.invocations);
    if let Some(Oracle::Run(oracle)) = &mut case.expectations.oracle {
        let mut steps = oracle.invocations.clone();
        apply(&mut steps);
        if let Ok(rebuilt) = Run::new(&steps, oracle.is_sequence) {
            *oracle = rebuilt;
        }
    }
    case
}

fn on_ones(case: &Case) -> Case {
    map_buffers(case, |data| {
        let one = Scalar::new(data.ty(), Number::Int(1)).ok()?;
        Tensor::tabulate(data.ty(), data.len(), |_| one.bits).ok()
    })
}
