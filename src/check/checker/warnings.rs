//! Finds the checks that are emptier than they look.

use super::expected::Expected;
use crate::{
    check::{
        Outputs, Run,
        compare::Comparison,
        launch::{Pieces, Selection},
    },
    data::{Scalar, Tolerance},
    finding::{Finding, Kind},
};
use itertools::Itertools;

/// For each buffer that the run has written, and that is not held to an answer from elsewhere.
pub(super) fn uncompared(run: &Run, selection: &Selection, expected: &[Expected], outputs: &Outputs) -> Vec<Finding> {
    let warning = |((index, buffer), (name, result)): ((usize, &crate::check::launch::RunBuffer), &(String, _))| {
        let part = selection.parts.iter().find(|part| part.buffer == index)?;
        let answers = expected.iter().filter(|answer| answer.buffer == index).collect_vec();
        let (message, fix) = match () {
            () if buffer.len == 0 => return None,
            () if !answers.is_empty() && answers.iter().all(|answer| answer.is_own) => (
                format!("`{name}` is compared with the same kernel's own answer, so no fault in it can show"),
                "work out the answer another way, with tensors or a simpler kernel".into(),
            ),
            () if buffer.initial.as_ref() == Some(result) => return None,
            () if selection.sample.is_none() && part.ranges.iter().all(|range| range.is_empty()) => (
                format!("the kernel wrote `{name}`, but its `ranges` hold no element"),
                "write each range as [byte_offset, byte_len]".into(),
            ),
            () if answers.is_empty() && !run.is_scripted() => (
                format!("the kernel wrote `{name}`, but no `expect` or oracle covers it"),
                format!(
                    "give it in `expect`, or add `scratch: [{name:?}]`; to compare nothing, call `sanitize`, not `check`"
                ),
            ),
            () => return None,
        };
        Some(Finding::new(Kind::Uncompared, message).fix(fix))
    };
    run.written().zip(outputs).filter_map(warning).collect()
}

/// Why a comparison of `what` says nothing, if it does not. Each lane is its expected value and its tolerance.
pub fn vacuity(what: &str, lanes: impl Iterator<Item = (Scalar, Tolerance)> + Clone) -> Option<Finding> {
    let values = || lanes.clone().map(|(want, _)| want.number().to_f64());
    if values().next().is_some() && values().all(f64::is_nan) {
        let fix = "look for a NaN in how the expected values are worked out, or add inputs that give numbers";
        return Some(vacuous(format!("only NaN is expected of {what}"), fix));
    }
    let accepts_zero = |(want, tolerance): (Scalar, Tolerance)| {
        want.number().to_f64() == 0.0 || tolerance.accepts(Scalar { bits: 0, ..want }, want)
    };
    (lanes.clone().all(accepts_zero) && values().any(|value| value != 0.0)).then(|| {
        let largest = values().map(f64::abs).fold(0.0, f64::max);
        vacuous(format!("{what} would pass as all zeros, though values up to {largest:.2e} are expected"), TIGHTEN)
    })
}

const TIGHTEN: &str = "tighten the tolerance, or choose inputs that make the expected values much larger than it";

fn vacuous(message: String, fix: &str) -> Finding {
    Finding::new(Kind::Vacuous, message).fix(fix)
}

impl Comparison<'_> {
    /// `stated` is where the baseline is from, unless it is another path's answer.
    pub(in crate::check::checker) fn vacuity(&self, baseline: &Pieces, stated: Option<&Expected>) -> Option<Finding> {
        let (buffer, what) = (self.buffer(), format!("`{}`", self.buffer().name));
        if stated.is_some_and(|expected| expected.is_lost_in_rounding) {
            let message = format!("every value that is expected of {what} is too small or too large for {}", buffer.ty);
            return Some(vacuous(message, "choose inputs whose results the type can hold"));
        }
        let pieces = baseline.iter().zip(&self.part.ranges);
        let numbered = pieces.flat_map(|(piece, range)| piece.iter().zip(range.start / buffer.ty.size()..));
        // Paths that agree on NaN, as for one lane of edge values, have still been compared.
        if stated.is_none() && numbered.clone().all(|(want, _)| want.number().to_f64().is_nan()) {
            return None;
        }
        vacuity(&what, numbered.clone().map(|(want, lane)| (want, self.tolerance(lane)))).or_else(|| {
            let initial = buffer.initial.as_ref().filter(|_| self.order.is_in_place())?;
            let is_unchanged =
                |(want, lane): (Scalar, usize)| Tolerance::Near { abs: 0.0, rel: 0.0 }.accepts(initial.at(lane), want);
            let would_pass = numbered.clone().all(|(want, lane)| self.tolerance(lane).accepts(initial.at(lane), want));
            let message = format!("{what} would pass if the kernel left it as it was, though it is expected to change");
            let fix = "tighten the tolerance, or choose inputs that make the change much larger than it";
            (would_pass && !numbered.clone().all(is_unchanged)).then(|| vacuous(message, fix))
        })
    }
}

/// `shared` are the compared buffers that take the check's own tolerance.
pub(super) fn loosened_integers(run: &Run, shared: &[usize], tolerance: Tolerance) -> Option<Finding> {
    let buffers = || shared.iter().map(|&index| &run.buffers[index]);
    let floats = buffers().find(|it| it.ty.is_float())?;
    let integers = buffers().find(|it| it.ty.is_int() && tolerance.for_type(it.ty) != Tolerance::EXACT)?;
    let message = format!(
        "the `abs` that serves the floats of `{}` also lets the integers of `{}` be wrong",
        floats.name, integers.name
    );
    Some(vacuous(
        message,
        &format!("give it to the floats alone, as in `tolerance: #{{ {}: #{{ abs: … }} }}`", floats.name),
    ))
}
