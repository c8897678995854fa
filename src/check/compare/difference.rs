//! Which lanes of two tensors differ.

use crate::data::{Scalar, Tensor, Tolerance, ulp_distance};

const LANES_SHOWN: usize = 4;

#[derive(Clone, Copy)]
pub struct Lane {
    pub number: usize,
    pub got: Scalar,
    pub want: Scalar,
    pub is_wrong: bool,
}

/// The lanes of two tensors of one type, numbered from `first`.
pub(super) fn lanes(got: &Tensor, want: &Tensor, first: usize, tolerance: Tolerance) -> impl Iterator<Item = Lane> {
    let numbered = got.iter().zip(want.iter()).zip(first..);
    numbered.map(move |((got, want), number)| Lane { number, got, want, is_wrong: !tolerance.accepts(got, want) })
}

/// How many lanes differ, and the first few.
#[derive(Default)]
pub(super) struct Differences {
    pub count: usize,
    pub first: Vec<Lane>,
}

impl Differences {
    pub fn add(&mut self, got: &Tensor, want: &Tensor, first_lane: usize, tolerance: Tolerance) {
        if got.bytes() != want.bytes() {
            for lane in lanes(got, want, first_lane, tolerance).filter(|lane| lane.is_wrong) {
                self.count += 1;
                self.first.extend((self.count <= LANES_SHOWN).then_some(lane));
            }
        }
    }

    pub fn table(&self, [actual, expected]: [&str; 2], inputs: &[(&str, &Tensor)]) -> String {
        let (width, colon) = (actual.len().max(expected.len()), if inputs.is_empty() { "" } else { ": " });
        let show = |value: Scalar| format!("{value} ({})", value.hex());
        let entry = |&Lane { number, got, want, .. }: &Lane| {
            let inputs = Vec::from_iter(inputs.iter().map(|(name, it)| format!("{name} = {}", show(it.at(number)))));
            let apart = ulp_distance(got, want).map(|apart| format!(", {apart} ULP away")).unwrap_or_default();
            let (inputs, want, got) = (inputs.join(", "), show(want), show(got));
            format!("\nlane {number}{colon}{inputs}\n    {expected:width$}  {want}\n    {actual:width$}  {got}{apart}")
        };
        self.first.iter().map(entry).collect()
    }
}

/// For tensors of the same type and length; `None` if they agree.
pub fn describe_difference(got: &Tensor, want: &Tensor, tolerance: Tolerance) -> Option<String> {
    let mut differences = Differences::default();
    differences.add(got, want, 0, tolerance);
    let (count, table) = (differences.count, differences.table(["left", "right"], &[]));
    (count > 0).then(|| format!("{count} of {} lanes differ ({tolerance}){table}", got.len()))
}
