//! Tensor maps, in the emulator's own format.

use super::{Pointer, Session};
use crate::{
    data::descriptor::{MapAxis, MapType, TensorMap, Traversal},
    ptx::emulator::tensor_map::{Field, encode},
    standin::error::{Error, Result, Status, require},
};

/// In the driver's order.
const TYPES: [MapType; 13] = {
    use MapType::*;
    [U8, U16, U32, I32, U64, I64, F16, F32, F64, BF16, F32Ftz, Tf32, Tf32Ftz]
};

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cuTensorMapEncodeTiled" (_out: u64, _type: u32, rank: u32, _address: u64, _extents: u64, _strides: u64, boxes: Pointer<u32>) => {
            let boxes = s.get_all(boxes, axes(rank)?)?;
            s.encode_map(Traversal::Tiled, &boxes, 7)
        },
        "cuTensorMapEncodeIm2col"
        (_out: u64, _type: u32, rank: u32, _address: u64, _extents: u64, _strides: u64, lower: Pointer<i32>, upper: Pointer<i32>, channels: u32, pixels: u32) => {
            let inner = axes(rank)?.saturating_sub(2);
            let corners = s.get_all(lower, inner)?.into_iter().zip(s.get_all(upper, inner)?).map(Into::into).collect();
            s.encode_map(Traversal::Im2col { pixels, corners }, &[channels, 1, 1, 1, 1][..rank as usize], 10)
        },
        "cuTensorMapReplaceAddress" (map: u64, address: u64) => {
            require(address != 0 && address.is_multiple_of(16), Status::InvalidValue)?;
            s.put(Pointer::new(map + Field::Address.bytes(0).start as u64), address)
        },
    }
}

fn axes(rank: u32) -> Result<usize> {
    require((1..=TensorMap::MAX_AXES).contains(&(rank as usize)), Status::InvalidValue).map(|()| rank as usize)
}

impl Session<'_> {
    /// Both functions begin with the same arguments, and end with the same from `last` on.
    fn encode_map(&mut self, traversal: Traversal, boxes: &[u32], last: usize) -> Result {
        let [out, ty, _, address, extents, strides, ..] = self.call.arguments;
        let [steps, interleave, swizzle, _promotion, fill] =
            std::array::from_fn(|index| self.call.arguments[last + index]);
        if interleave as u32 != 0 {
            return Err(Error::lacking("interleaved tensor maps"));
        }
        let element = *TYPES.get(ty as u32 as usize).ok_or(Status::InvalidValue)?;
        let swizzle = *TensorMap::SWIZZLES.get(swizzle as u32 as usize).ok_or(Status::InvalidValue)?;
        let strides = [vec![element.size() as u64], self.get_all(Pointer::new(strides), boxes.len() - 1)?].concat();
        let (extents, mut steps) =
            (self.get_all(Pointer::new(extents), boxes.len())?, self.get_all(Pointer::new(steps), boxes.len())?);
        // Without interleaving, the driver ignores the innermost step.
        steps[0] = 1;
        let axes = itertools::izip!(extents, strides, boxes, steps)
            .map(|(extent, stride, &box_extent, step)| MapAxis { extent, stride, box_extent, step });
        let map = TensorMap { element, axes: axes.collect(), traversal, swizzle, fills_nan: fill as u32 != 0 };
        require(map.flaw().is_none() && address.is_multiple_of(16), Status::InvalidValue)?;
        self.gpu.process.write(out, &encode(&map, address))
    }
}
