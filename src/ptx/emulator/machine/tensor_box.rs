//! The box of one tensor copy: which bytes of the tensor it holds, and where they lie in shared memory.

use super::{
    Machine,
    access::Place,
    payload::{Payload, Reduction, Scattered},
};
use crate::{
    data::{
        Format, Rounding,
        descriptor::{MapType, TensorMap, Traversal},
    },
    finding::{Agent, Cause, Direction, Usage, Violation},
    lanes::{Space, transfer::little_endian},
    ptx::{
        emulator::{
            MAX_SHARED_BYTES,
            code::{Address, Reg},
            matrix_descriptor::CHUNK,
            numeric::minifloat::{TF32, TF32_SHIFT},
            semantics::{Operator, Update},
            shared_layout::swizzled,
            tensor_map::{self, Rejection},
        },
        isa::Type,
    },
    sanitize::{AsyncOp, Fault, Span},
};

/// Repeated, it is a NaN of each type.
const NAN_FILL: [u8; 2] = [0xf7, 0x7f];
const TF32_NAN: u64 = 0x7fff_e000;

pub struct TensorBox {
    map: TensorMap,
    len: usize,
    /// Its parts that lie within the tensor.
    pub in_global: Scattered,
}

impl TensorBox {
    /// What it holds where it lies outside the tensor.
    pub fn filled(&self) -> Vec<u8> {
        (if self.map.fills_nan { NAN_FILL } else { [0; 2] }).repeat(self.len / 2)
    }

    /// A load of the type TF32 rounds what it finds.
    pub fn round(&self, bytes: &mut [u8]) {
        for span in self.in_global.spans.iter().filter(|_| matches!(self.map.element, MapType::Tf32 | MapType::Tf32Ftz))
        {
            for element in bytes[span.start..][..span.len].chunks_mut(4) {
                let value = Format::F32.decode(little_endian(element));
                let rounded =
                    if value.is_nan() { TF32_NAN } else { TF32.encode(value, Rounding::NearestEven) << TF32_SHIFT };
                element.copy_from_slice(&(rounded as u32).to_le_bytes());
            }
        }
    }

    pub fn in_shared(&self, start: Place) -> Scattered {
        let (row, swizzle) = (self.map.row_bytes(), self.map.swizzle);
        if swizzle == 0 {
            return Scattered::linear(start, self.len);
        }
        let chunk = |place: usize| {
            let address = start.address + (place / row * swizzle as usize + place % row) as u64;
            Span {
                offset: start.offset.wrapping_add(swizzled(address, swizzle, 0).wrapping_sub(start.address)),
                start: place,
                len: CHUNK,
            }
        };
        Scattered { region: start.region, spans: (0..self.len).step_by(CHUNK).map(chunk).collect() }
    }

    pub fn reduction(&self, operator: Operator) -> Result<Reduction, String> {
        use {MapType::*, Operator::*};
        let ty = match (self.map.element, operator) {
            (U32, _) => Type::U32,
            (I32, Add | Min | Max | And | Or | Xor) => Type::S32,
            (U64, Add | Min | Max | And | Or | Xor) => Type::U64,
            (I64, Min | Max) => Type::S64,
            (F16, Add | Min | Max) => Type::F16,
            (BF16, Add | Min | Max) => Type::BF16,
            (F32 | F32Ftz | Tf32 | Tf32Ftz, Add) => Type::F32,
            (F64, Add) => Type::F64,
            (ty, _) => return Err(format!("its type, {ty}, lacks this reduction")),
        };
        Ok(Reduction { update: Update::of(operator, ty), flushes: matches!(self.map.element, F32Ftz | Tf32Ftz) })
    }
}

impl Machine<'_> {
    /// With its tensor's address.
    pub(super) fn read_tensor_map(
        &mut self,
        address: &Address,
        lane: usize,
        op: AsyncOp,
    ) -> Result<(TensorMap, u64), Fault> {
        let place = self.place(address, lane, 1, Direction::Read)?;
        if place.space != Space::Global {
            return Err(self.fault(lane, Violation::MisplacedTensorMap(place.space)));
        }
        let place = self.place(address, lane, TensorMap::ALIGNMENT, Direction::Read)?;
        let mut payload = Payload::from(vec![0; TensorMap::BYTES]);
        self.read_payload(
            &Scattered::linear(place, TensorMap::BYTES),
            (lane, Some(op.by(Agent::TensorMap))),
            &mut payload,
        )?;
        if let Some(&taint) = payload.taints.iter().flatten().next() {
            self.report_use(lane, taint, Usage::BulkCopy);
        }
        tensor_map::decode(&payload.bytes).map_err(|rejection| match rejection {
            Rejection::Invalid(why) => self.fault(lane, Violation::InvalidTensorMap(why)),
            Rejection::Interleaved => {
                Fault::new(Cause::NotEmulated("a tensor map with an interleaved layout".into()), self.site)
            }
        })
    }

    pub(super) fn tensor_box(
        &mut self,
        (map, address): (TensorMap, u64),
        coordinates: &[Reg],
        im2col_offsets: Option<&[Reg]>,
        direction: Direction,
        lane: usize,
    ) -> Result<TensorBox, Fault> {
        let start = Vec::from_iter(coordinates.iter().map(|&it| i64::from(self.bulk_operand(it, 32, lane) as i32)));
        let offsets =
            Vec::from_iter(im2col_offsets.into_iter().flatten().map(|&it| self.bulk_operand(it, 16, lane) as i64));
        let (len, first_byte) = (tensor_map::rows(&map) * map.row_bytes(), start[0] * map.element.size() as i64);
        let invalid = |why: &str| Some(Violation::InvalidTensorMap(why.into()));
        let violation = match (&map.traversal, im2col_offsets) {
            _ if map.axes.len() != start.len() => invalid(&format!("it has {} axes", map.axes.len())),
            (Traversal::Tiled, Some(_)) => invalid("it is tiled"),
            (Traversal::Im2col { .. }, None) => invalid("it is for im2col"),
            _ if len > MAX_SHARED_BYTES => invalid("no shared memory holds its box"),
            _ if first_byte % CHUNK as i64 != 0 => Some(Violation::MisalignedBox(first_byte)),
            _ if direction == Direction::Write && start.iter().any(|&it| it < 0) => {
                Some(Violation::NegativeStoreCoordinate)
            }
            _ => None,
        };
        if let Some(violation) = violation {
            return Err(self.fault(lane, violation));
        }
        let tensor =
            self.place_at(&Address::new(Reg::staging(0), 0, Some(Space::Global)), address, lane, CHUNK, direction)?;
        let mut spans = tensor_map::spans_within(&map, &start, &offsets, direction);
        spans.iter_mut().for_each(|span| span.offset = span.offset.wrapping_add(tensor.offset));
        Ok(TensorBox { map, len, in_global: Scattered { region: tensor.region, spans } })
    }
}
