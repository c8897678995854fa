//! The one device, which is an H100: its attributes and its limits.

use super::{Pointer, Session};
use crate::standin::{
    error::{Result, Status, require},
    gpu::Allocations,
    process::Library,
};
use itertools::Itertools;

const NAME: &str = "NVIDIA H100 80GB HBM3";
const UUID: [u8; 16] = *b"vyre-script H100";
const ATTRIBUTES: std::ops::RangeInclusive<i32> = 1..=147;
const HEAP_LIMIT: usize = 2;
/// The lowest priority of a stream, and the highest.
pub(super) const PRIORITIES: [i32; 2] = [0, -5];

pub(super) struct DeviceSettings {
    /// By `cudaLimit`. Only the heap's has an effect.
    limits: [Option<u64>; 7],
    cache_config: u32,
}

impl Default for DeviceSettings {
    fn default() -> Self {
        Self {
            limits: [Some(1024), Some(8_650_752), Some(8 << 20), None, Some(2048), Some(64), Some(9_830_400)],
            cache_config: 0,
        }
    }
}

pub(super) fn require_device(device: i32) -> Result {
    require(device == 0, Status::InvalidDevice)
}

pub(super) fn queries(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cudaGetDeviceCount" | "cuDeviceGetCount" (out: Pointer<i32>) => s.put(out, 1),
        "cudaGetDevice" | "cudaChooseDevice" (out: Pointer<i32>) => s.put(out, 0),
        "cuDeviceGet" (out: Pointer<i32>, device: i32) => require_device(device).and_then(|()| s.put(out, 0)),
        "cuDeviceGetName" (out: u64, room: u32, device: i32) => require_device(device).and_then(|()| s.put_text(out, room as usize, NAME)),
        "cudaDeviceGetPCIBusId" | "cuDeviceGetPCIBusId" (out: u64, room: u32, device: i32) => {
            require_device(device).and_then(|()| s.put_text(out, room as usize, "0000:00:06.0"))
        },
        "cuDeviceGetUuid" (out: Pointer<[u8; 16]>, device: i32) => require_device(device).and_then(|()| s.put(out, UUID)),
        "cuDeviceTotalMem" (out: Pointer<usize>, device: i32) => require_device(device).and_then(|()| s.put(out, Allocations::TOTAL_BYTES)),
        "cuDeviceComputeCapability" (major: Pointer<i32>, minor: Pointer<i32>, device: i32) => {
            require_device(device).and_then(|()| s.put(major, 9)).and_then(|()| s.put(minor, 0))
        },
        "cudaDeviceGetAttribute" | "cuDeviceGetAttribute" (out: Pointer<i32>, number: i32, device: i32) => {
            require_device(device)?;
            require(ATTRIBUTES.contains(&number), Status::InvalidValue)?;
            s.put(out, attributes().find(|row| row[0] == Some(number)).and_then(|row| row[1]).unwrap_or(0))
        },
        "cudaGetDeviceProperties" (out: u64, device: i32) => {
            require_device(device)?;
            s.gpu.process.write(out, &properties(s.call.library))
        },
        "cudaDeviceCanAccessPeer" | "cuDeviceCanAccessPeer" (out: Pointer<i32>, device: i32, peer: i32) => {
            require_device(device | peer).and_then(|()| s.put(out, 0))
        },
        "cudaDeviceEnablePeerAccess" | "cudaDeviceDisablePeerAccess" | "cudaDeviceGetP2PAttribute" | "cuDeviceGetP2PAttribute" () => {
            Err(Status::InvalidDevice.into())
        },
    }
}

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cudaDeviceGetStreamPriorityRange" | "cuCtxGetStreamPriorityRange" (least: Pointer<i32>, greatest: Pointer<i32>) => {
            s.put_if_wanted(least, PRIORITIES[0]).and_then(|()| s.put_if_wanted(greatest, PRIORITIES[1]))
        },
        "cudaDeviceGetLimit" | "cuCtxGetLimit" (out: Pointer<u64>, limit: u32) => {
            let amount = *s.settings.limit(limit)?;
            s.put(out, amount)
        },
        "cudaDeviceSetLimit" | "cuCtxSetLimit" (limit: u32, amount: u64) => {
            *s.settings.limit(limit)? = amount;
            if limit as usize == HEAP_LIMIT {
                s.gpu.device.heap_bytes = (amount as usize).min(s.gpu.memory.free_bytes());
            }
            Ok(())
        },
        "cudaDeviceGetCacheConfig" | "cuCtxGetCacheConfig" (out: Pointer<u32>) => s.put(out, s.settings.cache_config),
        "cudaDeviceSetCacheConfig" | "cuCtxSetCacheConfig" (config: u32) => {
            require(config < 4, Status::InvalidValue).map(|()| s.settings.cache_config = config)
        },
        "cudaDeviceSetSharedMemConfig" | "cuCtxSetSharedMemConfig" | "cudaCtxResetPersistingL2Cache" | "cuCtxResetPersistingL2Cache" () => Ok(()),
    }
}

impl DeviceSettings {
    fn limit(&mut self, limit: u32) -> Result<&mut u64> {
        Ok(self.limits.get_mut(limit as usize).ok_or(Status::InvalidValue)?.as_mut().ok_or(Status::UnsupportedLimit)?)
    }
}

/// Each with its number, its value, and its offsets in the properties of CUDA 12 and 13.
fn attributes() -> impl Iterator<Item = [Option<i32>; 4]> {
    let rows = include_str!("attributes.txt").lines().filter(|line| !line.starts_with('#'));
    rows.filter_map(|row| row.split_whitespace().map(|word| word.parse().ok()).next_array())
}

/// A `cudaDeviceProp`. Its fields of 64 bits all have values that fit in their lower half, but for the total memory.
fn properties(library: Library) -> Vec<u8> {
    const UUID_OFFSET: usize = 256;
    const TOTAL_MEMORY_OFFSET: usize = 288;
    let (column, mut bytes) = if library == Library::Runtime(12) { (2, vec![0; 1032]) } else { (3, vec![0; 1008]) };
    let mut set = |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
    set(0, NAME.as_bytes());
    set(UUID_OFFSET, &UUID);
    set(TOTAL_MEMORY_OFFSET, &Allocations::TOTAL_BYTES.to_le_bytes());
    for (offset, value) in attributes().filter_map(|row| row[column].zip(row[1])) {
        set(offset as usize, &value.to_le_bytes());
    }
    bytes
}
