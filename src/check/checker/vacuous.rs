//! Finds the comparisons that a kernel would pass by doing nothing.

use super::expected::Expected;
use crate::{
    array,
    check::{
        compare::{Comparison, Order},
        launch::{Pieces, RunBuffer},
    },
    data::{Scalar, Tensor, Tolerance, Type},
    finding::{Finding, Kind},
};

/// The lanes that can fail must be this share of all, or else, as in a softmax, hold it of the sum of magnitudes.
const LEAST_SHARE: f64 = 0.05;

/// One lane of a comparison.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// The expected value before it was rounded.
    pub exact: f64,
    pub value: Scalar,
    pub tolerance: Tolerance,
}

/// Why a comparison of `what` says nothing, if it does not.
pub fn vacuity(what: &str, len: usize, lanes: impl Iterator<Item = Wanted> + Clone) -> Option<Finding> {
    let rounded = || lanes.clone().map(|lane| lane.value.number().to_f64());
    let is_ordinary = |value: f64| value != 0.0 && value.is_finite();
    let first = lanes.clone().next()?;
    if rounded().all(f64::is_nan) {
        let fix = "look for a NaN in how the expected values are worked out, or add inputs that give numbers";
        return Some(vacuous(format!("only NaN is expected of {what}"), fix));
    } else if !rounded().any(is_ordinary) && lanes.clone().any(|lane| is_ordinary(lane.exact)) {
        let message =
            format!("every value that is expected of {what} is too small or too large for {}", first.value.ty);
        return Some(vacuous(message, "choose inputs whose results the type can hold"));
    }
    let Unnoticed { extent, largest } = unnoticed(len, lanes.map(|lane| (lane, Scalar { bits: 0, ..lane.value })))?;
    Some(vacuous(
        format!("{extent}{what} would pass as all zeros, though values up to {largest:.2e} are expected"),
        "tighten the tolerance, or choose inputs that make the expected values much larger than it; if zeros are meant, expect zeros",
    ))
}

struct Unnoticed {
    /// Words to put before the buffer's name.
    extent: &'static str,
    /// Of the differences.
    largest: f64,
}

/// Whether the comparison would miss that each lane holds the value beside it, though they should differ.
fn unnoticed(len: usize, lanes: impl Iterator<Item = (Wanted, Scalar)>) -> Option<Unnoticed> {
    let passes = |lane: Wanted, idle: Scalar| {
        lane.tolerance.accepts(idle, lane.value) || idle.number().to_f64() == lane.value.number().to_f64()
    };
    // Scaled, so that no sum overflows.
    const SCALE: f64 = 1.0 / (1u64 << 40) as f64;
    let (mut largest, mut all, mut noticed, mut finite, mut others) = (0f64, 0.0, 0.0, 0usize, 0usize);
    let mut failing = 0;
    for (lane, idle) in lanes {
        let (gap, passes) = ((lane.exact - idle.number().to_f64()).abs(), passes(lane, idle));
        if !gap.is_finite() {
            others += usize::from(!passes);
        } else if gap > 0.0 {
            (largest, all, finite) = (largest.max(gap), all + gap * SCALE, finite + 1);
            if !passes {
                (noticed, failing) = (noticed + gap * SCALE, failing + 1);
                if f64::from(failing) >= LEAST_SHARE * len as f64 {
                    return None;
                }
            }
        }
    }
    // A few infinities of a mask say nothing of the numbers between them, but a test of infinities needs no numbers.
    let extent = if noticed > 0.0 || others > 0 { "nearly all of " } else { "" };
    (finite > others && noticed < LEAST_SHARE * all).then_some(Unnoticed { extent, largest })
}

fn vacuous(message: String, fix: &str) -> Finding {
    Finding::new(Kind::Vacuous, message).fix(fix)
}

impl Comparison<'_> {
    /// `stated` is where the baseline is from, unless it is another path's answer.
    pub(in crate::check::checker) fn vacuity(&self, baseline: &Pieces, stated: Option<&Expected>) -> Option<Finding> {
        let (buffer, what) = (self.buffer(), format!("`{}`", self.buffer().name));
        let pieces = baseline.iter().zip(&self.part.ranges);
        let numbered = pieces.flat_map(|(piece, range)| piece.iter().zip(range.start / buffer.ty.size()..));
        // Paths that agree on NaN, as for one lane of edge values, have still been compared.
        if stated.is_none() && numbered.clone().all(|(want, _)| want.number().to_f64().is_nan()) {
            return None;
        }
        // The baseline may have been sorted, and what was stated has not.
        let lanes = numbered.map(|(value, lane)| {
            let (exact, value) = stated.map_or((value, value), |it| (it.exact.at(lane), it.tensor.at(lane)));
            (Wanted { exact: exact.number().to_f64(), value, tolerance: self.tolerance(lane) }, lane)
        });
        let len = baseline.iter().map(Tensor::len).sum();
        vacuity(&what, len, lanes.clone().map(|(wanted, _)| wanted)).or_else(|| {
            let initial = buffer.initial.as_ref()?;
            let message = format!("{what} would pass if the kernel left it as it was, though it is expected to change");
            if self.order.is_in_place() {
                let Unnoticed { extent, .. } = unnoticed(len, lanes.map(|(wanted, lane)| (wanted, initial.at(lane))))?;
                let fix =
                    "choose inputs that make the change much larger than the tolerance, and than the type's rounding";
                return Some(vacuous(format!("{extent}{message}"), fix));
            }
            let start = self.part.cut(initial);
            let is_only_reordered =
                stated.is_some() && self.order == Order::Any && self.agree(&start, baseline) && start != *baseline;
            is_only_reordered.then(|| vacuous(message, "if the order matters, leave out `unordered`"))
        })
    }

    /// For an `unordered` buffer of rows, such as each row's top k, that passes only because the rows are sorted as one.
    pub(in crate::check::checker) fn mixed_rows(&self, answer: &Pieces, baseline: &Pieces) -> Option<Finding> {
        let RunBuffer { name, shape, .. } = self.buffer();
        let shape = shape.as_ref().filter(|shape| self.order == Order::Any && shape[shape.len() - 1] > 1)?;
        let by_row = |pieces: &Pieces| -> Option<Pieces> {
            let [whole] = &pieces[..] else { return None };
            Some(vec![array::sorted(&whole.clone().shaped(shape).ok()?, shape.len() - 1).ok()?])
        };
        let in_place = Comparison { order: Order::InPlace, ..*self };
        (!in_place.agree(&by_row(answer)?, &by_row(baseline)?)).then(|| {
            let message = format!("values of `{name}` are in other rows than expected, and `unordered` lets them be");
            vacuous(message, "correct the kernel; if a value may be in any row, give the buffer a flat shape")
        })
    }
}

/// `sharing` are the names and types of what is compared within this one tolerance.
pub fn loosened_integers(sharing: &[(&str, Type)], tolerance: Tolerance) -> Option<Finding> {
    let (floats, _) = sharing.iter().find(|(_, ty)| ty.is_float())?;
    let (integers, _) = sharing.iter().find(|(_, ty)| ty.is_int() && tolerance.for_type(*ty) != Tolerance::EXACT)?;
    Some(vacuous(
        format!("the `abs` that serves the floats of `{floats}` also lets the integers of `{integers}` be wrong"),
        &format!("give it to the floats alone; in a `check`, write `tolerance: #{{ {floats}: #{{ abs: … }} }}`"),
    ))
}
