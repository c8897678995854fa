//! Draws a mismatch: a heat map of the wrong lanes, expected beside actual, and a histogram of the distances.

use crate::{
    finding::Evidence,
    report::words::{count, list},
};
use maud::{Markup, html};
use std::fmt::Write;

/// In CSS pixels.
const MAP_WIDTH: usize = 512;
const MAP_HEIGHT: usize = 320;
const LARGEST_CELL: usize = 20;

pub(super) fn draw(evidence: &Evidence) -> Markup {
    let Evidence { buffer, wrong, compared, actual_from, expected_from, tolerance, .. } = evidence;
    html! {
        h3 { code { (buffer) } ": " (wrong) " of " (count(compared, "lane")) " wrong" }
        p.faint { (actual_from) " against " (expected_from) ", " (tolerance) }
        div.evidence {
            (heat_map(evidence))
            @if !evidence.ulp_histogram.is_empty() || evidence.lone_nans > 0 { (histogram(evidence)) }
        }
        (lanes(evidence))
    }
}

fn heat_map(Evidence { map, shape, columns, cell: [high, wide], .. }: &Evidence) -> Markup {
    let (width, height) = (map.first().map_or(0, String::len).max(1), map.len().max(1));
    let scale = (MAP_WIDTH / width).min(MAP_HEIGHT / height).clamp(3, LARGEST_CELL);
    // One path for each shade, of one stroke for each run of cells.
    let mut strokes: [String; 10] = Default::default();
    for (y, row) in map.iter().enumerate() {
        let mut x = 0;
        for run in row.as_bytes().chunk_by(|a, b| a == b) {
            if let Some(path) = strokes.get_mut(usize::from(run[0].wrapping_sub(b'0'))) {
                // Writing to a string cannot fail.
                let _ = write!(path, "M{x} {y}.5h{}", run.len());
            }
            x += run.len();
        }
    }
    let rules: String = (8..width)
        .step_by(8)
        .map(|x| format!("M{x} 0v{height}"))
        .chain((8..height).step_by(8).map(|y| format!("M0 {y}h{width}")))
        .collect();
    // At most 8 numbers along each side, each that of a cell's first lane.
    let ticks = |cells: usize, lanes: usize| {
        let step = cells.div_ceil(8).next_power_of_two().max(16usize.div_ceil(scale).next_power_of_two());
        (0..cells).step_by(step).map(move |cell| (100.0 * cell as f64 / cells as f64, cell * lanes))
    };
    html! {
        figure style={ "--width:" (width * scale) "px" } {
            div.columns { @for (share, column) in ticks(width, *wide) { small style={ "left:" (format!("{share:.1}")) "%" } { (column) } } }
            div.rows { @for (share, row) in ticks(height, *high) { small style={ "top:" (format!("{share:.1}")) "%" } { (row) } } }
            svg.map role="img" aria-label="Where the wrong lanes lie" viewBox={ "0 0 " (width) " " (height) } {
                @for (shade, path) in strokes.iter().enumerate().filter(|(_, path)| !path.is_empty()) {
                    @if shade == 0 { path.right d=(path) {} } @else { path.wrong opacity={ (40 + shade * 60 / 9) "%" } d=(path) {} }
                }
                path.rules d=(rules) {}
            }
            figcaption {
                @match shape {
                    Some(shape) if shape.len() > 1 => { "Shape [" (list(shape)) "]. " }
                    _ => { "Rows of " (count(columns, "lane")) ". " }
                }
                @if (*high, *wide) == (1, 1) { "A cell is a lane" } @else { "A cell is " (high) " × " (wide) " lanes" }
                "; lines are 8 cells apart."
            }
        }
    }
}

fn histogram(Evidence { ulp_histogram, lone_nans, largest_ulp, .. }: &Evidence) -> Markup {
    let label = |bits: usize| match bits {
        0 | 1 => bits.to_string(),
        2..=10 => format!("{}–{}", 1 << (bits - 1), (1 << bits) - 1),
        _ => format!("2^{}–2^{bits}", bits - 1),
    };
    let bars = ulp_histogram.iter().enumerate().map(|(bits, &lanes)| (label(bits), lanes));
    let bars: Vec<_> = bars.chain([("NaN".into(), *lone_nans)]).filter(|&(_, lanes)| lanes > 0).collect();
    // On a linear scale the few wrong lanes would not show beside the many right ones.
    let length = |lanes: usize| (lanes as f64).ln_1p();
    let longest = bars.iter().map(|&(_, lanes)| length(lanes)).fold(1.0, f64::max);
    html! {
        table.histogram {
            @if let Some(ulp) = largest_ulp { caption { "The largest distance is " (ulp) " ULP." } }
            tr { th { "ULP away" } th { "lanes (log scale)" } }
            @for (label, lanes) in bars {
                tr { td { (label) } td { i style={ "width:" ((110.0 * length(lanes) / longest).ceil()) "px" } {} (lanes) } }
            }
        }
    }
}

fn lanes(evidence: &Evidence) -> Markup {
    let coordinates = |mut lane: usize, shape: &[usize]| {
        let mut coordinates = vec![0; shape.len()];
        for (coordinate, &extent) in coordinates.iter_mut().zip(shape).rev() {
            (*coordinate, lane) = (lane % extent.max(1), lane / extent.max(1));
        }
        list(coordinates)
    };
    html! {
        div.wide { table.lanes {
            tr { th { "lane" } th { "expected" } th { "actual" } th { "ULP" } }
            @for wrong in &evidence.first_wrong {
                tr {
                    td { (wrong.lane) @if let Some(shape) = &evidence.shape { " " small { "[" (coordinates(wrong.lane, shape)) "]" } } }
                    @for [value, bits] in [&wrong.expected, &wrong.actual] { td { (value) " " span.faint { (bits) } } }
                    td { @if let Some(ulp) = wrong.ulp { (ulp) } }
                }
            }
        } }
    }
}
