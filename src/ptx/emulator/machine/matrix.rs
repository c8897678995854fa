//! Moves matrices between memory and a warp's registers, and multiplies them.
//!
//! Each element is read or written by the lane that holds it, and is checked as that lane's access.

use super::{Machine, undefined::Taint};
use crate::{
    finding::{Usage, Violation},
    lanes::{Active, Mask, WARP, WARPGROUP, transfer::bounds},
    ptx::emulator::{
        code::{Address, Matrix, Op, Reg, Transfer, Wgmma},
        fragment::{Fragment, Product},
        numeric::Int,
        semantics::Semantics,
        sparsity::Sparsity,
    },
    sanitize::Fault,
};

/// What the start of every line of a matrix in memory must be a multiple of.
const LINE_ALIGNMENT: u64 = 16;

/// Those of the lanes whose whole warp is among them, or whose whole warpgroup if the step needs that.
pub fn complete_units(op: &Op, lanes: Mask) -> Mask {
    let size = if let Op::Wgmma(Wgmma::Multiply(_)) = op { WARPGROUP / WARP } else { 1 };
    if size == 1 && lanes.has_whole_warps() {
        return lanes;
    }
    let is_complete = |&(warp, _): &(usize, u32)| (0..size).all(|it| lanes.warp(warp / size * size + it) == u32::MAX);
    lanes.warps().filter(is_complete).fold(Mask::NONE, |all, (warp, lanes)| all | Mask::of_warp(warp, lanes))
}

/// A matrix's elements, column by column.
#[derive(Default)]
pub struct Elements {
    pub values: Vec<u64>,
    /// If some are undefined: why one is, and the undefined bits of each.
    pub undefined: Option<(Taint, Vec<u64>)>,
}

/// How one register goes to or comes from memory.
struct Move {
    store: bool,
    address: Address,
    register: Reg,
    /// The register is made of `pieces` accesses of `size` bytes.
    pieces: usize,
    size: usize,
}

impl Machine<'_> {
    /// `active` holds only whole warps.
    pub(super) fn matrix(&mut self, matrix: &Matrix, active: &Active) -> Result<(), Fault> {
        match matrix {
            &Matrix::Tile { store, address, stride, column_major, ref fragment, ref registers } => {
                let (starts, strides) = self.tile_layout(&address, stride, fragment, active)?;
                let bits = u64::from(fragment.element.bits());
                let offset = |register, place, lane: usize, stride: u64| {
                    let (row, column) = fragment.position(register, place, lane);
                    let (line, along) = if column_major { (column, row) } else { (row, column) };
                    (line as u64 * stride + along as u64) * bits
                };
                let is_contiguous = fragment.per_register() == 1 || offset(0, 1, 0, 0) == bits;
                let pieces = if is_contiguous || bits < 8 { 1 } else { fragment.per_register() };
                for (index, &register) in registers.iter().enumerate() {
                    if let Some(earlier) = index.checked_sub(fragment.registers()).filter(|_| !store) {
                        self.registers.copy(register, registers[earlier], active);
                        continue;
                    }
                    let how = Move { store, address, register, pieces, size: (bits as usize / 8).max(4) / pieces };
                    let index = index % fragment.registers();
                    self.transfer(&how, active, |piece, lane| {
                        starts[lane].wrapping_add(offset(index, piece, lane, strides[lane]) / 8)
                    })?;
                }
            }
            &Matrix::Rows { store, address, transposed, ref registers } => {
                let givers = Active::new(active.mask & Mask::in_each_warp(u32::MAX >> (WARP - registers.len() * 8)));
                let starts = self.line_starts(&address, &givers)?;
                let pieces = if transposed { 2 } else { 1 };
                for (index, &register) in registers.iter().enumerate() {
                    let how = Move { store, address, register, pieces, size: 4 / pieces };
                    self.transfer(&how, active, |piece, lane| {
                        let (quad, within) = (lane % 32 / 4, lane % 4);
                        let (row, column) = if transposed { (within * 2 + piece, quad) } else { (quad, within * 2) };
                        starts[lane / 32 * 32 + index * 8 + row].wrapping_add(column as u64 * 2)
                    })?;
                }
            }
            &Matrix::Transpose { target, source } => self.transpose(target, source, active),
            Matrix::Multiply { product, registers, sparsity } => {
                let [mut a, mut b, mut c] = std::mem::take(&mut self.operands);
                for (warp, _) in active.mask.warps() {
                    for (index, elements) in [&mut a, &mut b, &mut c].into_iter().enumerate() {
                        self.gather(elements, &product.fragments[index], &registers[index], warp);
                    }
                    self.multiply((product, *sparsity), [&a, &b, &c], &registers[3], warp)?;
                }
                self.operands = [a, b, c];
            }
        }
        Ok(())
    }

    fn line_starts(&mut self, address: &Address, active: &Active) -> Result<Vec<u64>, Fault> {
        self.compute_addresses(address, active);
        let may_be_misaligned = !bounds(&self.addresses[active.span.clone()]).2.is_multiple_of(LINE_ALIGNMENT);
        let is_misaligned = |&lane: &usize| !self.addresses[lane].is_multiple_of(LINE_ALIGNMENT);
        match may_be_misaligned.then(|| active.lanes().find(is_misaligned)).flatten() {
            Some(lane) => Err(self.fault(lane, Violation::MisalignedMatrixAddress)),
            None => Ok(self.addresses.clone()),
        }
    }

    /// Each lane's start and stride, which the lanes of a warp must agree on.
    fn tile_layout(
        &mut self,
        address: &Address,
        stride: Reg,
        fragment: &Fragment,
        active: &Active,
    ) -> Result<(Vec<u64>, Vec<u64>), Fault> {
        self.require_defined(stride, active, Usage::Address);
        let starts = self.line_starts(address, active)?;
        let strides: Vec<u64> = self.registers.values(stride).iter().map(|&stride| u64::from(stride as u32)).collect();
        let bits = u64::from(fragment.element.bits());
        let alignment = (LINE_ALIGNMENT * 8).min(fragment.rows.min(fragment.columns).max(8) as u64 * bits.max(8));
        for lane in active.lanes() {
            if (starts[lane], strides[lane]) != (starts[lane / 32 * 32], strides[lane / 32 * 32]) {
                return Err(self.fault(lane, Violation::TileDiffers));
            }
            if !(strides[lane] * bits).is_multiple_of(alignment) {
                return Err(self.fault(lane, Violation::MisalignedMatrixStride));
            }
        }
        Ok((starts, strides))
    }

    fn transfer(&mut self, how: &Move, active: &Active, address: impl Fn(usize, usize) -> u64) -> Result<(), Fault> {
        let (transfer, register, piece_row) = (Transfer::plain(how.address, how.size), how.register, Reg::staging(0));
        for piece in 0..how.pieces {
            for (warp, _) in active.mask.warps() {
                let addresses = self.addresses[warp * WARP..][..WARP].iter_mut();
                addresses.enumerate().for_each(|(lane, it)| *it = address(piece, warp * WARP + lane));
            }
            let (row, shift) = (if piece == 0 { register } else { piece_row }, (piece * how.size * 8) as u32);
            if how.store {
                if piece > 0 {
                    self.registers.compute(row, &[register], &Semantics::extract(shift, Int::new(64, false)), active);
                }
                self.store_at_addresses(&transfer, &[row], active)?;
            } else {
                self.load_at_addresses(&transfer, &[row], active)?;
                if piece > 0 {
                    let insert = Semantics::insert(shift, how.size as u32 * 8);
                    self.registers.compute(register, &[register, row], &insert, active);
                }
            }
        }
        Ok(())
    }

    fn transpose(&mut self, target: Reg, source: Reg, active: &Active) {
        let transposed = |lane: usize, read: &dyn Fn(usize) -> u64| {
            let half = |piece: usize| {
                read(lane / 32 * 32 + (lane % 4 * 2 + piece) * 4 + lane % 32 / 8) >> (lane / 4 % 2 * 16) & 0xffff
            };
            half(0) | half(1) << 16
        };
        let (values, cause) =
            (self.registers.values(source).to_vec(), self.registers.taints(source, active).first().copied());
        let undefined = |lane| self.registers.taint(source, lane).map_or(0, |taint| taint.bits);
        let taint = |lane| Some((lane, Taint { bits: transposed(lane, &undefined), ..cause?.1 }));
        let taints: Vec<_> = active.lanes().filter_map(taint).collect();
        self.registers.fill(target, active, |lane| transposed(lane, &|lane| values[lane]));
        self.registers.set_taints(target, taints);
    }

    /// What a warp's registers hold.
    pub(super) fn gather(&self, elements: &mut Elements, fragment: &Fragment, registers: &[Reg], warp: usize) {
        let undefined_bits = |index: usize| -> [u64; WARP] {
            std::array::from_fn(|lane| {
                self.registers.taint(registers[index], warp * WARP + lane).map_or(0, |it| it.bits)
            })
        };
        let cause = registers.iter().find_map(|&reg| self.registers.first_taint_in_warp(reg, warp));
        fragment.gather(&mut elements.values, |index| &self.registers.values(registers[index])[warp * WARP..]);
        elements.undefined = cause.map(|cause| (cause, Vec::new()));
        elements.undefined.iter_mut().for_each(|(_, bits)| fragment.gather(bits, undefined_bits));
    }

    /// One warp's product of A, B and C.
    pub(super) fn multiply(
        &mut self,
        (product, sparsity): (&Product, Option<Sparsity>),
        operands: [&Elements; 3],
        targets: &[Reg],
        warp: usize,
    ) -> Result<(), Fault> {
        let (sparse, of_d) = (sparsity.map(|it| self.sparse_columns(&it, warp)).transpose()?, &product.fragments[3]);
        let [a, b, c] = operands;
        let results = product.apply([&a.values, &b.values, &c.values], sparse.as_deref(), &mut self.tile);
        let undefined = operands.iter().find_map(|it| it.undefined.as_ref()).map(|&(cause, _)| {
            let [a, b, c] =
                operands.map(|it| it.undefined.as_ref().map_or_else(|| vec![0; it.values.len()], |it| it.1.clone()));
            let any = |row: &[u64], column: &[u64], addend: u64| {
                u64::from(row.iter().chain(column).any(|&bits| bits != 0) || addend != 0).wrapping_neg()
            };
            (cause, product.each_cell(&a, &b, &c, sparse.as_deref(), any))
        });
        for (index, &target) in targets.iter().enumerate() {
            self.registers.set_warp(target, warp, of_d.scatter(results, index));
            if let Some((cause, undefined)) = &undefined {
                let taints = of_d.scatter(undefined, index).map(|bits| Taint { bits, ..cause.spread() });
                self.registers.set_taints(target, (warp * WARP..).zip(taints));
            }
        }
        Ok(())
    }

    fn sparse_columns(&mut self, sparsity: &Sparsity, warp: usize) -> Result<Vec<usize>, Fault> {
        let lanes = warp * WARP..(warp + 1) * WARP;
        let givers = lanes.clone().filter(|lane| lane % 4 / sparsity.lanes_used() == sparsity.selector);
        self.require_defined(sparsity.metadata, &Active::new(givers.collect()), Usage::Sparsity);
        let columns = sparsity.columns(&self.registers.values(sparsity.metadata)[lanes]);
        columns.map_err(|lane| self.fault(warp * WARP + lane, Violation::InvalidSparsity))
    }
}
