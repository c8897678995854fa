//! Gathers the [`Evidence`] for a mismatch.

use super::{Disagreement, Lane};
use crate::{
    data::{Scalar, ulp_distance},
    finding::{Evidence, WrongLane},
};

const MAX_MAP_SIDE: usize = 128;
const LANES_KEPT: usize = 16;
/// Two warps, for a buffer that has no shape.
const FLAT_COLUMNS: usize = 64;
const MAX_FLAT_ROWS: usize = 64;

impl Disagreement<'_> {
    pub fn evidence(&self) -> Evidence {
        let buffer = self.comparison.buffer();
        let columns = match buffer.report_shape().map(|shape| &shape[..]) {
            Some([_, .., last]) => *last,
            _ => buffer.len.div_ceil(MAX_FLAT_ROWS).next_power_of_two().max(FLAT_COLUMNS).min(buffer.len),
        }
        .max(1);
        let rows = buffer.len.div_ceil(columns);
        // Powers of two, so that the edges of a tile fall between cells.
        let cell = [rows, columns].map(|extent| extent.div_ceil(MAX_MAP_SIDE).next_power_of_two());
        let mut cells = vec![vec![Cell::default(); columns.div_ceil(cell[1])]; rows.div_ceil(cell[0])];
        let mut evidence = Evidence {
            buffer: buffer.name.clone(),
            actual_from: self.path.to_string(),
            expected_from: self.source.into(),
            tolerance: self.comparison.bound.describe(buffer.ty),
            shape: buffer.report_shape().map(|shape| shape.to_vec()),
            columns,
            cell,
            ..Evidence::default()
        };
        for lane in self.lanes() {
            let counts = &mut cells[lane.number / columns / cell[0]][lane.number % columns / cell[1]];
            counts.compared += 1;
            counts.wrong += usize::from(lane.is_wrong);
            evidence.count(lane);
        }
        Evidence { map: cells.iter().map(|row| row.iter().map(Cell::shade).collect()).collect(), ..evidence }
    }
}

impl Evidence {
    fn count(&mut self, Lane { number: lane, got: actual, want: expected, is_wrong }: Lane) {
        let ulp = ulp_distance(actual, expected);
        self.compared += 1;
        self.wrong += usize::from(is_wrong);
        if is_wrong && self.first_wrong.len() < LANES_KEPT {
            let show = |value: Scalar| [value.to_string(), value.hex()];
            self.first_wrong.push(WrongLane { lane, expected: show(expected), actual: show(actual), ulp });
        }
        match ulp {
            _ if !actual.ty.is_float() => {}
            None if is_wrong => self.lone_nans += 1,
            ulp => {
                let bits = (u64::BITS - ulp.unwrap_or(0).leading_zeros()) as usize;
                self.ulp_histogram.resize(self.ulp_histogram.len().max(bits + 1), 0);
                self.ulp_histogram[bits] += 1;
                self.largest_ulp = self.largest_ulp.max(ulp);
            }
        }
    }
}

#[derive(Clone, Default)]
struct Cell {
    compared: usize,
    wrong: usize,
}

impl Cell {
    /// Rounds up, so that one wrong lane in a million still shows.
    fn shade(&self) -> char {
        if self.compared == 0 { ' ' } else { char::from(b'0' + (9 * self.wrong).div_ceil(self.compared) as u8) }
    }
}
