//! Texture and surface objects. Most need a CUDA array, which is a copy of the buffer for the length of each launch.

use super::memory::Allocation;
use crate::{
    data::{
        Type,
        descriptor::{Addressing, Image, ImageUsage, Sampler},
    },
    device::DeviceError,
};
use cudarc::driver::sys::{
    self, CUaddress_mode::*, CUarray_format::*, CUfilter_mode::*, CUmemorytype::*, CUresourcetype::*,
};
use std::{mem, ptr};

pub(super) struct DeviceImage {
    image: Image,
    pub buffer: usize,
    /// Null for a texture over linear memory.
    array: sys::CUarray,
    pub handle: u64,
}

impl DeviceImage {
    pub fn new(image: &Image, buffer: usize, allocation: &Allocation) -> Result<Self, DeviceError> {
        let start = allocation.address(&(0..image.bytes()))?;
        let format = match image.ty {
            Type::U8 => CU_AD_FORMAT_UNSIGNED_INT8,
            Type::I8 => CU_AD_FORMAT_SIGNED_INT8,
            Type::U16 => CU_AD_FORMAT_UNSIGNED_INT16,
            Type::I16 => CU_AD_FORMAT_SIGNED_INT16,
            Type::U32 => CU_AD_FORMAT_UNSIGNED_INT32,
            Type::I32 => CU_AD_FORMAT_SIGNED_INT32,
            Type::F16 => CU_AD_FORMAT_HALF,
            _ => CU_AD_FORMAT_FLOAT,
        };
        let mut made = Self { image: image.clone(), buffer, array: ptr::null_mut(), handle: 0 };
        let [width, height, depth] = [0, 1, 2].map(|axis| image.extents.get(axis).copied().unwrap_or(0));
        let flags = if image.usage == ImageUsage::Surface { sys::CUDA_ARRAY3D_SURFACE_LDST } else { 0 };
        let channels = image.channels as u32;
        // SAFETY: zeros are a valid description, each call writes one handle, and the buffer holds all of the image.
        unsafe {
            let mut resource: sys::CUDA_RESOURCE_DESC = mem::zeroed();
            if image.usage == ImageUsage::Fetched {
                resource.resType = CU_RESOURCE_TYPE_LINEAR;
                let linear = &mut resource.res.linear;
                (linear.devPtr, linear.format, linear.numChannels, linear.sizeInBytes) =
                    (start, format, channels, image.bytes());
            } else {
                let array = sys::CUDA_ARRAY3D_DESCRIPTOR {
                    Width: width,
                    Height: height,
                    Depth: depth,
                    Format: format,
                    NumChannels: channels,
                    Flags: flags,
                };
                sys::cuArray3DCreate_v2(&mut made.array, &array).result()?;
                resource.res.array.hArray = made.array;
            }
            match image.usage {
                ImageUsage::Surface => sys::cuSurfObjectCreate(&mut made.handle, &resource),
                ImageUsage::Fetched => {
                    sys::cuTexObjectCreate(&mut made.handle, &resource, &sampling(Sampler::default()), ptr::null())
                }
                ImageUsage::Sampled(sampler) => {
                    sys::cuTexObjectCreate(&mut made.handle, &resource, &sampling(sampler), ptr::null())
                }
            }
            .result()?;
        }
        Ok(made)
    }

    /// Before a launch.
    pub fn load(&self, from: &Allocation) -> Result<(), DeviceError> {
        if self.array.is_null() { Ok(()) } else { self.copy(from, [CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_ARRAY]) }
    }

    /// After it.
    pub fn store(&self, to: &Allocation) -> Result<(), DeviceError> {
        if self.image.usage == ImageUsage::Surface {
            self.copy(to, [CU_MEMORYTYPE_ARRAY, CU_MEMORYTYPE_DEVICE])
        } else {
            Ok(())
        }
    }

    fn copy(&self, allocation: &Allocation, [from, to]: [sys::CUmemorytype; 2]) -> Result<(), DeviceError> {
        let [width, height, depth] = [0, 1, 2].map(|axis| self.image.extents.get(axis).copied().unwrap_or(1));
        let (row, start) = (width * self.image.texel_bytes(), allocation.address(&(0..self.image.bytes()))?);
        let copy = sys::CUDA_MEMCPY3D {
            srcMemoryType: from,
            srcDevice: start,
            srcArray: self.array,
            srcPitch: row,
            srcHeight: height,
            dstMemoryType: to,
            dstDevice: start,
            dstArray: self.array,
            dstPitch: row,
            dstHeight: height,
            WidthInBytes: row,
            Height: height,
            Depth: depth,
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcHost: ptr::null(),
            reserved0: ptr::null_mut(),
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstHost: ptr::null_mut(),
            reserved1: ptr::null_mut(),
        };
        // SAFETY: the array and the buffer both hold all of the image.
        Ok(unsafe { sys::cuMemcpy3D_v2(&copy) }.result()?)
    }
}

fn sampling(Sampler { addressing, is_linear, is_normalized, reads_fractions }: Sampler) -> sys::CUDA_TEXTURE_DESC {
    let mode = match addressing {
        Addressing::Wrap => CU_TR_ADDRESS_MODE_WRAP,
        Addressing::Clamp => CU_TR_ADDRESS_MODE_CLAMP,
        Addressing::Mirror => CU_TR_ADDRESS_MODE_MIRROR,
        Addressing::Border => CU_TR_ADDRESS_MODE_BORDER,
    };
    sys::CUDA_TEXTURE_DESC {
        addressMode: [mode; 3],
        filterMode: if is_linear { CU_TR_FILTER_MODE_LINEAR } else { CU_TR_FILTER_MODE_POINT },
        flags: (u32::from(!reads_fractions) * sys::CU_TRSF_READ_AS_INTEGER)
            | (u32::from(is_normalized) * sys::CU_TRSF_NORMALIZED_COORDINATES),
        // SAFETY: zeros are a valid description.
        ..unsafe { mem::zeroed() }
    }
}

impl Drop for DeviceImage {
    fn drop(&mut self) {
        // SAFETY: both were made in `new`, or are null, which the driver refuses. No kernel is running.
        unsafe {
            _ = match self.image.usage {
                ImageUsage::Surface => sys::cuSurfObjectDestroy(self.handle),
                _ => sys::cuTexObjectDestroy(self.handle),
            };
            _ = sys::cuArrayDestroy(self.array);
        }
    }
}
