//! Finds what a kernel has written, and nothing holds to an answer from elsewhere.

use super::expected::Expected;
use crate::{
    check::{
        Outputs, Run,
        launch::{Part, RunBuffer, Selection},
    },
    data::{Bound, Tensor},
    device::POISON,
    finding::{Finding, Kind},
};
use itertools::Itertools;

/// `bound` gives a buffer's tolerance.
pub(super) fn uncompared(
    run: &Run,
    selection: &Selection,
    expected: &[Expected],
    (outputs, has_second_answer): (&Outputs, bool),
    bound: impl Fn(usize) -> Bound,
) -> Vec<Finding> {
    let warning = |((index, buffer), (name, result)): ((usize, &RunBuffer), &(String, _))| {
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
            () if selection.sample.is_none()
                && answers.iter().any(|it| counts_elements(buffer, part, result, it, &bound(index))) =>
            {
                (
                    format!(
                        "the `ranges` of `{name}` end at byte {} of {}, and past it the kernel wrote what is not expected",
                        buffer.len,
                        buffer.bytes()
                    ),
                    format!("count in bytes; each element has {}", buffer.ty.size()),
                )
            }
            () if answers.is_empty() && !has_second_answer => (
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

/// Whether the ranges would end with the buffer if they counted elements, and so hide a difference. One value that
/// fills the rest of `expect` is only padding.
fn counts_elements(buffer: &RunBuffer, part: &Part, result: &Tensor, expected: &Expected, bound: &Bound) -> bool {
    let (size, want) = (buffer.ty.size(), &expected.tensor);
    let mut rest = buffer.len / size..buffer.len;
    let is_written = |lane: usize| match &buffer.initial {
        Some(initial) => initial.at(lane) != result.at(lane),
        None => result.bytes()[lane * size..][..size].iter().any(|&byte| byte != POISON),
    };
    part.ranges.iter().map(|range| range.end).max() == Some(buffer.len)
        && !rest.clone().map(|lane| want.at(lane).bits).all_equal()
        && rest.any(|lane| is_written(lane) && !bound.at(lane, buffer.ty).accepts(result.at(lane), want.at(lane)))
}
