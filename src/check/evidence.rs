//! A mismatch as a report draws it: where the wrong lanes lie, and how far off they are.
//!
//! It has the same small size whatever that of the buffer.

use super::{Checked, Failure, Path, Run, mismatch::Comparison, selection::Pieces};
use crate::data::{Scalar, Tensor, ulp_distance};
use serde::{Deserialize, Serialize};

const MAX_MAP_SIDE: usize = 128;
const LANES_KEPT: usize = 16;
/// Two warps, for a buffer that has no shape.
const FLAT_COLUMNS: usize = 64;
const MAX_FLAT_ROWS: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub buffer: String,
    pub actual_from: String,
    pub expected_from: String,
    pub tolerance: String,
    pub compared: usize,
    pub wrong: usize,
    /// As the test gave it.
    pub shape: Option<Vec<usize>>,
    /// Lanes in each row of the buffer, as the map lays it out.
    pub columns: usize,
    /// The rows and columns that one character of the map stands for.
    pub cell: [usize; 2],
    /// A space where nothing was compared, `0` where all is right, and `1` to `9` by the share of wrong lanes.
    pub map: Vec<String>,
    pub first_wrong: Vec<WrongLane>,
    /// For floats. Entry `k` counts the lanes whose distance in ULP is a number of `k` bits.
    pub ulp_histogram: Vec<usize>,
    /// Lanes where just one side is NaN, and so at no distance.
    pub lone_nans: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrongLane {
    pub lane: usize,
    /// The value, and its bits.
    pub expected: [String; 2],
    pub actual: [String; 2],
    pub ulp: Option<u64>,
}

impl Run {
    /// Gives a shape to the buffer that is named, or else to every writable one of that size.
    pub fn set_shape(&mut self, name: Option<&str>, shape: &[usize]) -> Checked<()> {
        let named = name.map(|name| self.writable(name, "shape")).transpose()?;
        let lanes = shape.iter().fold(1, |lanes: usize, &extent| lanes.saturating_mul(extent));
        let (mut lengths, mut fits) = (Vec::new(), false);
        for (index, buffer) in self.buffers.iter_mut().enumerate() {
            if named.map_or(buffer.writer.is_some(), |named| named == index) {
                lengths.push(format!("`{}` has {}", buffer.name, buffer.len));
                if buffer.len == lanes && !shape.is_empty() {
                    (buffer.shape, fits) = (Some(shape.into()), true);
                }
            }
        }
        let message = format!("the shape {shape:?} has {lanes} lanes, but {}", lengths.join(", and "));
        if fits { Ok(()) } else { Err(Failure::mistake(message, "give the buffer's extents, as in [rows, columns]")) }
    }
}

impl Comparison<'_> {
    /// For the first answer that is wrong.
    pub fn evidence(&self, author: &str, standard: &Pieces, answers: &[(Path, &Pieces)]) -> Checked<Option<Evidence>> {
        for (path, answer) in answers.iter().filter(|(_, answer)| *answer != standard) {
            let evidence = self.survey(&path.to_string(), answer, author, standard)?;
            if evidence.wrong > 0 {
                return Ok(Some(evidence));
            }
        }
        Ok(None)
    }

    fn survey(&self, actual_from: &str, actual: &Pieces, expected_from: &str, expected: &Pieces) -> Checked<Evidence> {
        let (buffer, tolerance) = (&self.run.buffers[self.part.buffer], self.tolerance());
        let columns = match buffer.shape.as_deref() {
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
            actual_from: actual_from.into(),
            expected_from: expected_from.into(),
            tolerance: tolerance.to_string(),
            compared: 0,
            wrong: 0,
            shape: buffer.shape.clone(),
            columns,
            cell,
            map: Vec::new(),
            first_wrong: Vec::new(),
            ulp_histogram: Vec::new(),
            lone_nans: 0,
        };
        let in_order = |piece: &Tensor| if self.unordered { piece.sorted() } else { Ok(piece.clone()) };
        for ((actual, expected), range) in actual.iter().zip(expected).zip(&self.part.ranges) {
            let (first, actual, expected) = (range.start / buffer.ty.size(), in_order(actual)?, in_order(expected)?);
            for ((actual, expected), lane) in actual.iter().zip(expected.iter()).zip(first..buffer.len) {
                let is_wrong = !tolerance.accepts(actual, expected);
                let counts = &mut cells[lane / columns / cell[0]][lane % columns / cell[1]];
                counts.compared += 1;
                counts.wrong += usize::from(is_wrong);
                evidence.count(lane, actual, expected, is_wrong);
            }
        }
        evidence.map = cells.iter().map(|row| row.iter().map(Cell::shade).collect()).collect();
        Ok(evidence)
    }
}

impl Evidence {
    fn count(&mut self, lane: usize, actual: Scalar, expected: Scalar, is_wrong: bool) {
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
