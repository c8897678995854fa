//! Which lanes of two tensors differ, and by how much.

use crate::data::{Bound, Extents, Number, Scalar, Tensor, Tolerance, ulp_distance};

const LANES_SHOWN: usize = 4;

#[derive(Clone, Copy)]
pub struct Lane {
    pub number: usize,
    pub got: Scalar,
    pub want: Scalar,
    pub is_wrong: bool,
}

impl Lane {
    /// `None` where just one side is NaN or infinite, which no tolerance allows.
    fn error(&self) -> Option<f64> {
        match (self.got.number(), self.want.number()) {
            (Number::Int(got), Number::Int(want)) => Some(got.abs_diff(want) as f64),
            _ if Tolerance::EXACT.accepts(self.got, self.want) => Some(0.0),
            (got, want) => Some((got.to_f64() - want.to_f64()).abs()).filter(|error| error.is_finite()),
        }
    }
}

/// The lanes of two tensors of one type, numbered from `first`.
pub(super) fn lanes(got: &Tensor, want: &Tensor, first: usize, bound: &Bound) -> impl Iterator<Item = Lane> {
    got.iter().zip(want.iter()).zip(first..).map(move |((got, want), number)| Lane {
        number,
        got,
        want,
        is_wrong: got != want && !bound.at(number, got.ty).accepts(got, want),
    })
}

/// How many lanes are wrong, the first few, and how far off all the lanes are.
#[derive(Default)]
pub(super) struct Differences {
    pub count: usize,
    pub first: Vec<Lane>,
    /// The wrong lane with the largest error, and that error.
    worst: Option<(Lane, f64)>,
    /// Lanes that no tolerance allows.
    not_finite: usize,
    /// The least of each rule that would pass by itself. It is infinite if none would.
    ulp: f64,
    abs: f64,
    rel: f64,
}

impl Differences {
    pub fn add(&mut self, got: &Tensor, want: &Tensor, first_lane: usize, bound: &Bound) {
        // The errors are measured only once some lane is wrong, so that a pass costs no more than it must.
        if got.bytes() != want.bytes() && (self.count > 0 || lanes(got, want, first_lane, bound).any(|it| it.is_wrong))
        {
            lanes(got, want, first_lane, bound).for_each(|lane| self.measure(lane));
        }
    }

    fn measure(&mut self, lane: Lane) {
        self.count += usize::from(lane.is_wrong);
        self.first.extend((lane.is_wrong && self.count <= LANES_SHOWN).then_some(lane));
        let Some(error) = lane.error() else { return self.not_finite += 1 };
        if lane.is_wrong && self.worst.is_none_or(|(_, worst)| error > worst) {
            self.worst = Some((lane, error));
        }
        let apart = ulp_distance(lane.got, lane.want).unwrap_or(0);
        self.ulp =
            self.ulp.max(if Tolerance::Ulp(apart).accepts(lane.got, lane.want) { apart as f64 } else { f64::INFINITY });
        self.abs = self.abs.max(error);
        self.rel = self.rel.max(error / lane.want.number().to_f64().abs());
    }

    pub fn table(&self, [actual, expected]: [&str; 2], inputs: &[(&str, &Tensor)], shape: Option<&Extents>) -> String {
        let (width, colon) = (actual.len().max(expected.len()), if inputs.is_empty() { "" } else { ": " });
        let show = |value: Scalar| format!("{value} ({})", value.hex());
        let entry = |&Lane { number, got, want, .. }: &Lane| {
            let inputs = Vec::from_iter(inputs.iter().map(|(name, it)| format!("{name} = {}", show(it.at(number)))));
            let apart = ulp_distance(got, want).map(|apart| format!(", {apart} ULP away")).unwrap_or_default();
            let (place, inputs, want, got) = (place(number, shape), inputs.join(", "), show(want), show(got));
            format!("\n{place}{colon}{inputs}\n    {expected:width$}  {want}\n    {actual:width$}  {got}{apart}")
        };
        let worst = self.worst.map(|(Lane { number, got, want, .. }, error)| {
            let error = if got.ty.is_float() { format!("{error:.2e}") } else { error.to_string() };
            format!("\nworst error: {error} at {}, which holds {got} for {want}", place(number, shape))
        });
        self.first.iter().map(entry).chain(worst).chain(self.passing_tolerance()).collect()
    }

    fn passing_tolerance(&self) -> Option<String> {
        if self.not_finite > 0 {
            return Some(format!(
                "\nno tolerance would pass: in {} of the lanes, one side is NaN or infinite",
                self.not_finite
            ));
        }
        self.worst.filter(|(lane, _)| lane.got.ty.is_float())?;
        let rules = [
            self.ulp.is_finite().then(|| format!("`ulp: {}`", self.ulp)),
            Some(format!("`abs: {}`", rounded_up(self.abs))),
            self.rel.is_finite().then(|| format!("`rel: {}`", rounded_up(self.rel))),
        ];
        Some(format!(
            "\nsmallest tolerance that would pass: {}",
            Vec::from_iter(rules.into_iter().flatten()).join(", or ")
        ))
    }
}

/// To three digits, and as Rhai reads it.
fn rounded_up(least: f64) -> String {
    let texts = (0..).map(|step| format!("{:.2e}", least * (1.0 + 1e-12) * 1.0005f64.powi(step)));
    texts
        .into_iter()
        .find(|text| text.parse().is_ok_and(|read: f64| read > least || least < f64::MIN_POSITIVE))
        .unwrap_or_default()
}

fn place(lane: usize, shape: Option<&Extents>) -> String {
    match &shape.map(|shape| shape.coordinates(lane)).unwrap_or_default()[..] {
        [row, column] => format!("lane {lane} (row {row}, column {column})"),
        [outer @ .., row, column] => format!("lane {lane} (row {row}, column {column} of matrix {outer:?})"),
        _ => format!("lane {lane}"),
    }
}

/// For tensors of the same type and length; `None` if they agree.
pub fn describe_difference(got: &Tensor, want: &Tensor, bound: &Bound) -> Option<String> {
    let mut differences = Differences::default();
    differences.add(got, want, 0, bound);
    let shape = got.shape().unless_flat().or(want.shape().unless_flat());
    let (count, table) = (differences.count, differences.table(["left", "right"], &[], shape.as_ref()));
    (count > 0).then(|| format!("{count} of {} lanes differ ({}){table}", got.len(), bound.describe(got.ty())))
}
