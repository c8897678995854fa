//! A kernel's attributes, and how many of its workgroups a GPU holds.

use super::{Pointer, Session, launch::ExtendedLaunch};
use crate::{
    ptx::{emulator::MAX_SHARED_BYTES, isa::Directive},
    sanitize::TargetGpu,
    standin::{
        error::{Error, Result, Status, require},
        gpu::Function,
    },
};

pub(super) const MAX_THREADS: u32 = 1024;
/// Only the assembler knows how many a kernel takes. With this many, they never limit its occupancy.
const REGISTERS: i32 = 32;
/// The workgroups in a cluster, without and with the kernel's leave.
pub(super) const CLUSTER_SIZES: [u32; 2] = [8, 16];

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cudaFuncGetAttributes" (out: u64, function: u64) => {
            let values = attributes(&*s.function(function)?);
            s.put(Pointer::new(out), [1, 2, 3].map(|index| values[index] as u64))?;
            s.put(Pointer::new(out + 24), [0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14].map(|index| values[index]))
        },
        "cuFuncGetAttribute" | "cuKernelGetAttribute" (out: Pointer<i32>, attribute: u32, function: u64) => {
            let value = *attributes(&*s.function(function)?).get(attribute as usize).ok_or(Status::InvalidValue)?;
            s.put(out, value)
        },
        "cudaFuncSetAttribute" | "cuFuncSetAttribute" | "cudaKernelSetAttributeForDevice" (function: u64, attribute: u32, value: i32) => {
            set_attribute(&*s.function(function)?, attribute, value)
        },
        "cuKernelSetAttribute" (attribute: u32, value: i32, function: u64) => set_attribute(&*s.function(function)?, attribute, value),
        "cudaFuncSetCacheConfig" | "cuFuncSetCacheConfig" | "cudaFuncSetSharedMemConfig" | "cuFuncSetSharedMemConfig" (function: u64) => {
            s.function(function).map(drop)
        },
        "cudaFuncGetName" | "cuFuncGetName" | "cuKernelGetName" (out: Pointer<u64>, function: u64) => {
            let function = s.function(function)?;
            s.text(function.symbol()).and_then(|name| s.put(out, name))
        },
        "cudaFuncGetParamInfo" | "cuFuncGetParamInfo" | "cuKernelGetParamInfo" (function: u64, index: usize, offset: Pointer<usize>, size: Pointer<usize>) => {
            let param = *s.function(function)?.params().get(index).ok_or(Status::InvalidValue)?;
            s.put(offset, param.0).and_then(|()| s.put_if_wanted(size, param.1))
        },
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor" | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
        | "cuOccupancyMaxActiveBlocksPerMultiprocessor" | "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
        (out: Pointer<u32>, function: u64, threads: i32, shared_bytes: usize) => {
            require(threads > 0, Status::InvalidValue)?;
            let (_, each) = occupancy(&*s.function(function)?, threads as u32, shared_bytes);
            s.put(out, each)
        },
        "cuOccupancyMaxPotentialBlockSize" | "cuOccupancyMaxPotentialBlockSizeWithFlags"
        (grid: Pointer<u32>, workgroup: Pointer<u32>, function: u64, bytes_for: u64, shared_bytes: usize, limit: u32) => {
            let (function, mut best) = (s.function(function)?, (0, 0));
            let most = max_threads(&function).min(if limit == 0 { MAX_THREADS } else { limit });
            for threads in (1..=most.div_ceil(32)).rev().map(|warps| most.min(warps * 32)) {
                let bytes = if bytes_for == 0 { shared_bytes } else { s.gpu.process.invoke(bytes_for, [threads.into(), 0, 0], None)? as usize };
                let (multiprocessors, each) = occupancy(&function, threads, bytes);
                if multiprocessors * each * threads > best.0 * best.1 {
                    best = (multiprocessors * each, threads);
                }
            }
            s.put(grid, best.0).and_then(|()| s.put(workgroup, best.1))
        },
        "cudaOccupancyMaxPotentialClusterSize" | "cuOccupancyMaxPotentialClusterSize" (out: Pointer<u32>, function: u64) => {
            let size = CLUSTER_SIZES[usize::from(s.function(function)?.allows_large_clusters.get())];
            s.put(out, size)
        },
        "cudaOccupancyMaxActiveClusters" | "cuOccupancyMaxActiveClusters" (out: Pointer<u32>, function: u64, config: u64) => {
            let (function, ExtendedLaunch { configuration, cluster, .. }) = (s.function(function)?, s.extended_launch(config)?);
            let threads = product(configuration.workgroup).clamp(1, u32::MAX.into()) as u32;
            let (multiprocessors, each) = occupancy(&function, threads, configuration.shared_bytes);
            let size = product(cluster.or(function.extents(Directive::Reqnctapercluster)).ok_or(Status::InvalidClusterSize)?);
            s.put(out, u64::from(multiprocessors * each).checked_div(size).ok_or(Status::InvalidClusterSize)? as u32)
        },
    }
}

pub(super) fn product(extents: [u32; 3]) -> u64 {
    extents.iter().fold(1, |all, &extent| all.saturating_mul(extent.into()))
}

pub(super) fn max_threads(function: &Function) -> u32 {
    let bound = function.extents(Directive::Reqntid).or(function.extents(Directive::Maxntid));
    bound.map_or(MAX_THREADS, |extents| product(extents).min(MAX_THREADS.into()) as u32)
}

/// The multiprocessors, and the workgroups that each holds.
pub(super) fn occupancy(function: &Function, threads: u32, shared_bytes: usize) -> (u32, u32) {
    let fits = threads <= MAX_THREADS && shared_bytes <= function.max_dynamic_shared_bytes.get();
    let bytes = function.kernel.static_shared_bytes() + shared_bytes.min(MAX_SHARED_BYTES);
    let (multiprocessors, each) = TargetGpu::H100.occupancy(threads as usize, bytes);
    (multiprocessors as u32, if fits { each as u32 } else { 0 })
}

/// In the order of `CUfunction_attribute`.
fn attributes(function: &Function) -> [i32; 16] {
    let [x, y, z] = function.extents(Directive::Reqnctapercluster).unwrap_or_default().map(|it| it as i32);
    [
        max_threads(function) as i32,
        function.kernel.static_shared_bytes() as i32,
        0,
        0,
        REGISTERS,
        function.unit.ptx.architecture as i32,
        90,
        0,
        function.max_dynamic_shared_bytes.get() as i32,
        function.carveout.get(),
        function.extents(Directive::Explicitcluster).is_some().into(),
        x,
        y,
        z,
        function.allows_large_clusters.get().into(),
        0,
    ]
}

fn set_attribute(function: &Function, attribute: u32, value: i32) -> Result {
    match attribute {
        8 => {
            let fits = |bytes: &usize| bytes + function.kernel.static_shared_bytes() <= MAX_SHARED_BYTES;
            function
                .max_dynamic_shared_bytes
                .set(usize::try_from(value).ok().filter(fits).ok_or(Status::InvalidValue)?);
        }
        9 => require((-1..=100).contains(&value), Status::InvalidValue).map(|()| function.carveout.set(value))?,
        11..=13 => return Err(Error::lacking("a cluster that is set as a kernel's attribute")),
        14 => function.allows_large_clusters.set(value != 0),
        _ => require(attribute == 15, Status::InvalidValue)?,
    }
    Ok(())
}
