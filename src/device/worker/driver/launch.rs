//! Starts a kernel, and waits for it.

use super::{Attribute, Gpu, attribute, image::DeviceImage, tensor_map};
use crate::{
    data::Descriptor,
    device::{DeviceError, KernelLaunch},
    sanitize::{Argument, Pointer},
};
use cudarc::driver::{
    result,
    sys::{self, CUfunction_attribute as FunctionAttribute, CUlaunchAttributeID as Id},
};
use std::{ffi::c_void, ptr};

/// A kernel must ask for a larger cluster than this.
const PORTABLE_CLUSTER: u32 = 8;

impl Gpu {
    /// The bytes by which a kernel refers to the buffer.
    pub(super) fn encode(&mut self, Pointer { buffer, descriptor, .. }: &Pointer) -> Result<Vec<u8>, DeviceError> {
        let allocation = self.buffer(*buffer)?;
        let word = match descriptor {
            Descriptor::Address => allocation.start(),
            Descriptor::Element { index, size } => allocation.start() + (index * size) as u64,
            Descriptor::TensorMap(map) => return tensor_map::encode(map, allocation.start()),
            Descriptor::Image(image) => {
                let made = DeviceImage::new(image, *buffer, allocation)?;
                let handle = made.handle;
                self.images.push(made);
                handle
            }
        };
        Ok(word.to_le_bytes().into())
    }

    pub(super) fn launch(&mut self, launch: KernelLaunch) -> Result<(), DeviceError> {
        let function = self.kernel(launch.module)?.function;
        // SAFETY: `function` is the driver's own handle.
        let ask = |attribute, value| unsafe { sys::cuFuncSetAttribute(function, attribute, value) }.result();
        if launch.shared_bytes > 0 {
            self.require_shared_memory(function, launch.shared_bytes)?;
            // Past 48 KiB of shared memory in all, a kernel must ask.
            ask(FunctionAttribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, launch.shared_bytes as i32)?;
        }
        if launch.cluster.is_some_and(|it| it.iter().product::<u32>() > PORTABLE_CLUSTER) {
            ask(FunctionAttribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        }
        if launch.cooperative {
            self.require_resident(function, &launch)?;
        }

        let mut values = self.values(&launch.arguments)?;
        self.images.iter().try_for_each(|image| image.load(self.buffer(image.buffer)?))?;
        start(function, &launch, &mut Vec::from_iter(values.iter_mut().map(|value| value.as_mut_ptr().cast())))?;
        self.images.iter().try_for_each(|image| image.store(self.buffer(image.buffer)?))?;
        if launch.has_dependent {
            return Ok(());
        }
        self.require_intact_guards(&launch.reachable)
    }

    pub(super) fn values(&mut self, arguments: &[Argument]) -> Result<Vec<Vec<u8>>, DeviceError> {
        arguments.iter().map(|argument| argument.with_pointers(|pointer| self.encode(pointer))).collect()
    }

    /// Waits for the GPU first.
    pub(super) fn require_intact_guards(&self, buffers: &[usize]) -> Result<(), DeviceError> {
        result::ctx::synchronize()?;
        for &buffer in buffers {
            if !self.buffer(buffer)?.guards_are_intact()? {
                return Err(DeviceError::GuardBandWritten { buffer });
            }
        }
        Ok(())
    }

    fn require_shared_memory(&self, function: sys::CUfunction, dynamic: u32) -> Result<(), DeviceError> {
        let (declared, mut bytes) = (FunctionAttribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 0);
        // SAFETY: `function` is the driver's own handle, and one integer is written.
        unsafe { sys::cuFuncGetAttribute(&mut bytes, declared, function) }.result()?;
        let most = attribute(self.device, Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let wanted = bytes as u64 + u64::from(dynamic);
        if wanted > most.into() { Err(DeviceError::TooLittleSharedMemory { wanted, most }) } else { Ok(()) }
    }

    fn require_resident(&self, function: sys::CUfunction, launch: &KernelLaunch) -> Result<(), DeviceError> {
        let threads = launch.workgroup.iter().product::<u32>() as i32;
        // SAFETY: `function` is the driver's own handle.
        let each = unsafe {
            result::occupancy::max_active_block_per_multiprocessor(function, threads, launch.shared_bytes as usize)
        }?;
        let fit = each as u64 * u64::from(attribute(self.device, Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?);
        let wanted = launch.grid.iter().map(|&extent| u64::from(extent)).product();
        if wanted > fit { Err(DeviceError::NotResident { wanted, fit }) } else { Ok(()) }
    }
}

fn start(function: sys::CUfunction, launch: &KernelLaunch, values: &mut [*mut c_void]) -> Result<(), DeviceError> {
    let &KernelLaunch { grid, workgroup, shared_bytes, cooperative, cluster, is_dependent, .. } = launch;
    let stream = result::stream::null();
    // A driver from before CUDA 11.8 lacks the extended launch.
    if cluster.is_none() && !is_dependent {
        let start = if cooperative { result::launch_cooperative_kernel } else { result::launch_kernel };
        // SAFETY: the caller has matched the arguments to the kernel's parameters. Whatever the kernel
        // does stays within this process's context.
        return Ok(unsafe { start(function, grid.into(), workgroup.into(), shared_bytes, stream, values) }?);
    }
    let flag = |is_set: bool| is_set.then_some([1, 0, 0]);
    let wanted = [
        (Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cluster),
        (Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, flag(cooperative)),
        (Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, flag(is_dependent)),
    ];
    let attribute = |(id, words): (Id, Option<[u32; 3]>)| {
        let mut pad = [0; 64];
        pad[..12].copy_from_slice(bytemuck::cast_slice(&words?));
        Some(sys::CUlaunchAttribute { id, pad: [0; 4], value: sys::CUlaunchAttributeValue { pad } })
    };
    let mut attributes = Vec::from_iter(wanted.into_iter().filter_map(attribute));
    let config = sys::CUlaunchConfig {
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: workgroup[0],
        blockDimY: workgroup[1],
        blockDimZ: workgroup[2],
        sharedMemBytes: shared_bytes,
        hStream: stream,
        attrs: attributes.as_mut_ptr(),
        numAttrs: attributes.len() as u32,
    };
    // SAFETY: as above, and the attributes outlive the call.
    Ok(unsafe { sys::cuLaunchKernelEx(&config, function, values.as_mut_ptr(), ptr::null_mut()) }.result()?)
}
