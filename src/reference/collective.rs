//! Warp collectives: shuffles, ballots, reductions and the tensor-core product.

use super::{
    access::load_defined,
    evaluate,
    plan::{Row, TileAddress, WarpFunction},
    workgroup::Interpreter,
};
use crate::{
    data::Format,
    finding::{Undefined, Violation},
    ir::{ShuffleMode, Tile},
    lanes::{Active, LaneFn, Mask, WARP},
    sanitize::{Fault, Site},
};

const CELLS: usize = Tile::SIDE * Tile::SIDE;

impl Interpreter<'_> {
    pub(super) fn warp(
        &mut self,
        target: Row,
        function: &WarpFunction,
        operands: &[Row],
        site: Site,
        active: &Active,
    ) -> Result<(), Fault> {
        self.rows.produce(target, active, |out, rows| {
            let values = &rows[operands[0]];
            match function {
                WarpFunction::Ballot => for_each_warp(out, values, active, ballot),
                WarpFunction::Reduce(combine) => {
                    for_each_warp(out, values, active, |values, present| reduce(combine, values, present))
                }
                WarpFunction::Shuffle(mode) => {
                    for lane in active.lanes() {
                        let own = lane % WARP;
                        let source = source_lane(*mode, own, rows[operands[1]][lane] as usize % WARP);
                        if !active.mask.contains(lane - own + source) {
                            let violation = Violation::Undefined(Undefined::Shuffle(source), None);
                            return Err(self.memory.fault(lane, violation, site));
                        }
                        out[lane] = values[lane - own + source];
                    }
                }
            }
            Ok(())
        })
    }

    pub(super) fn mma(&mut self, tiles: &[TileAddress; 3], site: Site, active: &Active) -> Result<(), Fault> {
        for (warp, present) in active.mask.warps() {
            let lanes = warp * WARP..(warp + 1) * WARP;
            let starts = tiles.each_ref().map(|tile| &self.rows[tile.start.offsets][lanes.clone()]);
            if present != u32::MAX || starts.iter().any(|starts| starts.iter().any(|&start| start != starts[0])) {
                return Err(self.memory.fault(lanes.start, Violation::DivergentMma, site));
            }
            let starts = starts.map(|starts| starts[0]);
            if let Some(start) = starts.iter().find(|&&start| start % 32 != 0) {
                return Err(self.memory.fault(lanes.start, Violation::MisalignedTile(*start), site));
            }

            let members = Active::new(Mask::of_warp(warp, present));
            let (mut offsets, mut values) = (vec![0; lanes.end], vec![0; lanes.end]);
            let set_offsets = |offsets: &mut [u64], tile: usize, first_cell: usize| {
                for (offset, cell) in offsets[lanes.clone()].iter_mut().zip(first_cell..) {
                    let element = cell / Tile::SIDE * tiles[tile].stride + cell % Tile::SIDE;
                    *offset = starts[tile].wrapping_add((element * tiles[tile].start.access.size) as u64);
                }
            };
            self.memory.sync_lanes(members.mask);
            let mut numbers = [[0.0; CELLS]; 3];
            for (tile, format) in [Format::F32, Format::F16, Format::F16].into_iter().enumerate() {
                for first in (0..CELLS).step_by(WARP) {
                    set_offsets(&mut offsets, tile, first);
                    load_defined(&mut self.memory, &tiles[tile].start.access, &members, &offsets, &mut values)?;
                    for (number, &bits) in numbers[tile][first..].iter_mut().zip(&values[lanes.clone()]) {
                        *number = format.decode(bits);
                    }
                }
            }
            let [sum, a, b] = numbers;
            for first in (0..CELLS).step_by(WARP) {
                for (value, cell) in values[lanes.clone()].iter_mut().zip(first..) {
                    let (row, column) = (cell / Tile::SIDE, cell % Tile::SIDE);
                    let products = (0..Tile::SIDE).map(|k| a[row * Tile::SIDE + k] * b[k * Tile::SIDE + column]);
                    *value = (products.fold(sum[cell] + 0.0, |total, product| total + product) as f32).to_bits().into();
                }
                set_offsets(&mut offsets, 0, first);
                self.memory.store(&tiles[0].start.access, &members, &offsets, &values)?;
            }
            self.memory.sync_lanes(members.mask);
        }
        Ok(())
    }
}

fn source_lane(mode: ShuffleMode, own: usize, operand: usize) -> usize {
    match mode {
        ShuffleMode::Index => operand,
        ShuffleMode::Up => own.checked_sub(operand).unwrap_or(own),
        ShuffleMode::Down if own + operand < WARP => own + operand,
        ShuffleMode::Down => own,
        ShuffleMode::Xor => own ^ operand,
    }
}

/// Gives all lanes of a warp one result, made from the warp's values and the mask of its active lanes.
fn for_each_warp(out: &mut [u64], values: &[u64], active: &Active, result: impl Fn(&[u64], u32) -> u64) {
    for (warp, present) in active.mask.warps() {
        let lanes = warp * WARP..values.len().min((warp + 1) * WARP);
        out[lanes.clone()].fill(result(&values[lanes], present));
    }
}

fn ballot(votes: &[u64], present: u32) -> u64 {
    votes.iter().rfold(0, |bits, vote| bits << 1 | vote & 1) & u64::from(present)
}

fn reduce(combine: &LaneFn, values: &[u64], present: u32) -> u64 {
    let mut partial: [Option<u64>; WARP] = std::array::from_fn(|lane| (present >> lane & 1 == 1).then(|| values[lane]));
    for apart in [16, 8, 4, 2, 1] {
        for lane in 0..apart {
            partial[lane] = match (partial[lane], partial[lane + apart]) {
                (Some(a), Some(b)) => Some(evaluate(combine, &[a, b])),
                (a, b) => a.or(b),
            };
        }
    }
    partial[0].unwrap_or(0)
}
