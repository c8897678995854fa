//! The driver's own encoding of a tensor map.

use crate::{
    data::descriptor::{MapAxis, MapType, TensorMap, Traversal},
    device::DeviceError,
};
use cudarc::driver::sys::{
    self, CUtensorMapDataType::*, CUtensorMapFloatOOBfill::*, CUtensorMapInterleave::*, CUtensorMapL2promotion::*,
    CUtensorMapSwizzle::*,
};
use std::ptr;

/// The map has no flaw.
pub fn encode(map: &TensorMap, address: sys::CUdeviceptr) -> Result<Vec<u8>, DeviceError> {
    let ty = match map.element {
        MapType::U8 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        MapType::U16 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        MapType::U32 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        MapType::I32 => CU_TENSOR_MAP_DATA_TYPE_INT32,
        MapType::U64 => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        MapType::I64 => CU_TENSOR_MAP_DATA_TYPE_INT64,
        MapType::F16 => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        MapType::F32 => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        MapType::F32Ftz => CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ,
        MapType::F64 => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        MapType::BF16 => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        MapType::Tf32 => CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        MapType::Tf32Ftz => CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ,
    };
    let swizzle = match map.swizzle {
        32 => CU_TENSOR_MAP_SWIZZLE_32B,
        64 => CU_TENSOR_MAP_SWIZZLE_64B,
        128 => CU_TENSOR_MAP_SWIZZLE_128B,
        _ => CU_TENSOR_MAP_SWIZZLE_NONE,
    };
    let fill = if map.fills_nan {
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
    } else {
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
    };
    let (interleave, promotion) = (CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE);
    let (extents, strides) = (by_axis(map, |it| it.extent), by_axis(map, |it| it.stride));
    let (box_extents, steps) = (by_axis(map, |it| it.box_extent), by_axis(map, |it| it.step));
    let (extents, strides, steps) = (extents.as_ptr(), strides[1..].as_ptr(), steps.as_ptr());
    let (rank, address) = (map.axes.len() as u32, ptr::without_provenance_mut(address as usize));
    let mut encoded = sys::CUtensorMap { opaque: [0; 16] };
    // SAFETY: each array has an item for each axis that the driver reads, and outlives the call.
    let status = unsafe {
        match &map.traversal {
            Traversal::Tiled => sys::cuTensorMapEncodeTiled(
                &mut encoded,
                ty,
                rank,
                address,
                extents,
                strides,
                box_extents.as_ptr(),
                steps,
                interleave,
                swizzle,
                promotion,
                fill,
            ),
            Traversal::Im2col { pixels, corners } => {
                let [lower, upper] = [0, 1].map(|end| Vec::from_iter(corners.iter().map(|it| it[end])));
                sys::cuTensorMapEncodeIm2col(
                    &mut encoded,
                    ty,
                    rank,
                    address,
                    extents,
                    strides,
                    lower.as_ptr(),
                    upper.as_ptr(),
                    box_extents[0],
                    *pixels,
                    steps,
                    interleave,
                    swizzle,
                    promotion,
                    fill,
                )
            }
        }
    };
    status.result()?;
    Ok(bytemuck::cast_slice(&encoded.opaque).into())
}

fn by_axis<T>(map: &TensorMap, field: fn(&MapAxis) -> T) -> Vec<T> {
    map.axes.iter().map(field).collect()
}
