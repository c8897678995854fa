//! What the wrong lanes have in common, where chance would hardly give it.

use super::Disagreement;
use crate::data::{Edge, Extents, Tensor};
use itertools::Itertools;

/// A pattern is reported if lanes that were picked at random would fit it less often than this.
const CHANCE: f64 = 0.01;

impl Disagreement<'_> {
    pub(super) fn patterns(&self) -> Vec<String> {
        // Ranges come in any order, and may overlap.
        let wrong = self.lanes().filter(|lane| lane.is_wrong).map(|lane| lane.number).sorted().dedup().collect_vec();
        let compared = self.answer.iter().map(Tensor::len).sum::<usize>();
        let buffer = self.comparison.buffer();
        let mut patterns = Vec::from_iter((compared == buffer.len).then(|| by_place(&wrong, compared)).flatten());
        patterns
            .extend(buffer.report_shape().filter(|_| compared == buffer.len).and_then(|shape| by_axis(&wrong, shape)));

        for (name, input) in self.comparison.lanewise() {
            let Some(edge) = Edge::of(input.at(self.first.number)) else { continue };
            let has_edge = |lane: usize| Edge::of(input.at(lane)) == Some(edge);
            let with_edge = self.lanes().filter(|lane| has_edge(lane.number)).count();
            if wrong.iter().all(|&lane| has_edge(lane)) && is_significant(with_edge, compared, wrong.len()) {
                patterns.push(format!("only where `{name}` is {edge} ({} of {with_edge} such lanes)", wrong.len()));
            }
        }

        let mut values = self.lanes().filter(|lane| lane.is_wrong).map(|lane| lane.got);
        if let Some(value) = values.next().filter(|&first| wrong.len() > 3 && values.all(|value| value == first)) {
            patterns.push(format!("every wrong lane holds {value}"));
        } else if let Some(first) = buffer.initial.as_ref().filter(|_| wrong.len() > 3)
            && self.lanes().all(|lane| !lane.is_wrong || lane.got == first.at(lane.number))
        {
            patterns.push("every wrong lane still holds what it started with".into());
        }
        patterns
    }
}

/// Whether it is remarkable that `picked` lanes are all among `fitting` of `all`.
fn is_significant(fitting: usize, all: usize, picked: usize) -> bool {
    (fitting as f64 / all as f64).powf(picked as f64) < CHANCE
}

/// `wrong` is in order.
fn by_place(wrong: &[usize], len: usize) -> Option<String> {
    let (&first, &last) = (wrong.first()?, wrong.last()?);
    let stride = wrong.iter().fold(0, |stride, lane| greatest_divisor(stride, lane - first));
    let is_dense = 2 * wrong.len() > last - first + 1;
    match () {
        () if stride > 1 && wrong.len() > 2 && is_significant(1, stride, wrong.len() - 1) => {
            Some(format!("only one lane in every {stride}, where lane % {stride} is {}", first % stride))
        }
        () if !is_dense => None,
        () if last == len - 1 && is_significant(len - first, len, wrong.len()) => {
            Some(format!("only the tail, from lane {first} on"))
        }
        () if first == 0 && is_significant(last + 1, len, wrong.len()) => {
            Some(format!("only the head, up to lane {last}"))
        }
        () if is_significant(last - first + 1, len, wrong.len() - 1) => Some(format!("only lanes {first} to {last}")),
        () => None,
    }
}

/// The rows, the columns and the matrices to which the wrong lanes keep.
fn by_axis(wrong: &[usize], shape: &Extents) -> Option<String> {
    let span = |axis: usize| {
        let (extent, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        let (first, last) = wrong.iter().map(|lane| lane / stride % extent).minmax().into_option()?;
        let name = match shape.len() - axis {
            1 => "column".into(),
            2 => "row".into(),
            _ => format!("axis {axis}'s place"),
        };
        let span = if first == last { format!("{name} {first}") } else { format!("{name}s {first} to {last}") };
        is_significant(last - first + 1, extent, wrong.len() - 1).then_some(span)
    };
    let spans = (0..shape.len()).filter_map(span).join(", and ");
    (!spans.is_empty() && !shape.is_flat()).then(|| format!("only {spans}"))
}

fn greatest_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_divisor(b, a % b) }
}
