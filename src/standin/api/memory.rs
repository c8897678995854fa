//! Allocations of every kind, pools, and what a pointer points to.

use super::{Pointer, Session, device::require_device};
use crate::standin::{
    error::{Error, Result, Status, require},
    gpu::{Allocation, Allocations, Class, Handle, Operation},
};
use std::collections::BTreeMap;

const PITCH_ALIGNMENT: usize = 512;
const DEFAULT_POOL: Handle = 0x4100_0000;
const HOST_MAPPED: u32 = 2;

pub(super) struct Pools {
    /// The attributes of each, by their numbers.
    all: BTreeMap<Handle, [u64; 9]>,
    current: Handle,
}

impl Pools {
    const NEW: [u64; 9] = [0, 1, 1, 1, 0, 0, 0, 0, 0];

    fn attributes(&mut self, pool: Handle) -> Result<&mut [u64; 9]> {
        Ok(self.all.get_mut(&pool).ok_or(Status::InvalidValue)?)
    }
}

impl Default for Pools {
    fn default() -> Self {
        Self { all: [(DEFAULT_POOL, Self::NEW)].into(), current: DEFAULT_POOL }
    }
}

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cudaMalloc" | "cuMemAlloc" (out: Pointer<u64>, len: usize) => s.allocate(out, Class::Device, len, 0),
        "cudaMallocManaged" | "cuMemAllocManaged" (out: Pointer<u64>, len: usize, flags: u32) => {
            require([1, 2].contains(&flags), Status::InvalidValue).and_then(|()| s.allocate(out, Class::Managed, len, flags))
        },
        "cudaMallocHost" | "cuMemAllocHost" (out: Pointer<u64>, len: usize) => s.allocate(out, Class::Pinned, len, 0),
        "cudaHostAlloc" | "cuMemHostAlloc" (out: Pointer<u64>, len: usize, flags: u32) => {
            require(flags < 8, Status::InvalidValue).and_then(|()| s.allocate(out, Class::Pinned, len, flags))
        },
        "cudaMallocPitch" | "cuMemAllocPitch" (out: Pointer<u64>, pitch: Pointer<usize>, width: usize, height: usize) => {
            let padded = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Status::OutOfMemory)?;
            s.put(pitch, padded).and_then(|()| s.allocate(out, Class::Device, padded.saturating_mul(height), 0))
        },
        "cudaMalloc3D" (out: u64) => {
            let [width, height, depth] = s.on_stack(0).map(|it| it as usize);
            let padded = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Status::OutOfMemory)?;
            s.allocate(Pointer::new(out), Class::Device, padded.saturating_mul(height).saturating_mul(depth), 0)?;
            s.put(Pointer::new(out + 8), [padded, width, height])
        },
        "cudaFree" | "cuMemFree" (address: u64) => s.free(address, &[Class::Device, Class::Managed]),
        "cudaFreeHost" | "cuMemFreeHost" (address: u64) => s.free(address, &[Class::Pinned]),
        "cudaHostRegister" | "cuMemHostRegister" (address: u64, len: usize, flags: u32) => {
            require(address != 0 && len > 0 && flags < 16, Status::InvalidValue)?;
            let context = s.current_context()?;
            s.gpu.register(address, len).map(|it| (it.owner, it.flags) = (context, flags))
        },
        "cudaHostUnregister" | "cuMemHostUnregister" (address: u64) => {
            require(s.gpu.memory.get(&address).is_some_and(|it| it.class == Class::Registered), Status::NotRegistered)?;
            s.free(address, &[Class::Registered])
        },
        "cudaHostGetDevicePointer" | "cuMemHostGetDevicePointer" (out: Pointer<u64>, address: u64) => {
            s.pointee(address, Allocation::is_on_host).map(drop).and_then(|()| s.put(out, address))
        },
        "cudaHostGetFlags" | "cuMemHostGetFlags" (out: Pointer<u32>, address: u64) => {
            let flags = s.pointee(address, Allocation::is_on_host)?.flags;
            s.put(out, flags | HOST_MAPPED)
        },
        // These only say where managed memory should lie.
        "cudaMemPrefetchAsync" | "cuMemPrefetchAsync" | "cudaMemAdvise" | "cuMemAdvise" (address: u64, len: u64) => {
            let managed = s.pointee(address, is_managed)?;
            require(len <= managed.start + managed.len as u64 - address, Status::InvalidValue)
        },
        "cudaStreamAttachMemAsync" | "cuStreamAttachMemAsync" (_stream: Handle, address: u64) => s.pointee(address, is_managed).map(drop),
        "cudaMemGetInfo" | "cuMemGetInfo" (free: Pointer<usize>, total: Pointer<usize>) => {
            s.put_if_wanted(free, s.gpu.memory.free_bytes()).and_then(|()| s.put_if_wanted(total, Allocations::TOTAL_BYTES))
        },
        "cuMemGetAddressRange" (base: Pointer<u64>, size: Pointer<usize>, address: u64) => {
            let &Allocation { start, len, .. } = s.gpu.memory.holding(address).ok_or(Status::NotFound)?;
            s.put_if_wanted(base, start).and_then(|()| s.put_if_wanted(size, len))
        },
        "cudaPointerGetAttributes" (out: Pointer<[u64; 3]>, address: u64) => {
            const NO_DEVICE: u64 = (-2i32 as u32 as u64) << 32;
            s.put(out, match s.gpu.memory.holding(address) {
                None => [NO_DEVICE, 0, address],
                Some(it) if is_managed(it) => [3, address, address],
                Some(it) if it.is_on_host() => [1, address, address],
                Some(_) => [2, address, 0],
            })
        },
        "cuPointerGetAttribute" (out: u64, attribute: u32, address: u64) => {
            s.pointee(address, |_| true)?;
            let (value, size) = s.pointer_attribute(attribute, address)?;
            s.gpu.process.write(out, &value.to_le_bytes()[..size])
        },
        "cuPointerGetAttributes" (count: u32, attributes: Pointer<u32>, outs: Pointer<u64>, address: u64) => {
            let wanted = s.get_all(attributes, count as usize)?.into_iter().zip(s.get_all(outs, count as usize)?);
            wanted.into_iter().try_for_each(|(attribute, out)| {
                let (value, size) = s.pointer_attribute(attribute, address)?;
                s.gpu.process.write(out, &value.to_le_bytes()[..size])
            })
        },

        "cudaMallocAsync" | "cuMemAllocAsync" (out: Pointer<u64>, len: usize, stream: Handle) => s.allocate_in(stream, out, len, s.pools.current),
        "cudaMallocFromPoolAsync" | "cuMemAllocFromPoolAsync" (out: Pointer<u64>, len: usize, pool: Handle, stream: Handle) => {
            s.allocate_in(stream, out, len, pool)
        },
        "cudaFreeAsync" | "cuMemFreeAsync" (address: u64, stream: Handle) => {
            if address == 0 { Ok(()) } else { s.submit(stream, Operation::Free(address)) }
        },
        "cudaDeviceGetDefaultMemPool" | "cuDeviceGetDefaultMemPool" (out: Pointer<Handle>, device: i32) => {
            require_device(device).and_then(|()| s.put(out, DEFAULT_POOL))
        },
        "cudaDeviceGetMemPool" | "cuDeviceGetMemPool" (out: Pointer<Handle>, device: i32) => {
            require_device(device).and_then(|()| s.put(out, s.pools.current))
        },
        "cudaDeviceSetMemPool" | "cuDeviceSetMemPool" (device: i32, pool: Handle) => {
            require_device(device).and_then(|()| s.pools.attributes(pool).map(drop)).map(|()| s.pools.current = pool)
        },
        "cudaMemPoolCreate" | "cuMemPoolCreate" (out: Pointer<Handle>, properties: Pointer<[i32; 4]>) => {
            const PINNED_ON_THE_DEVICE_AND_NOT_SHARED: [i32; 3] = [1, 0, 1];
            let [kind @ .., device] = s.get(properties)?;
            if kind != PINNED_ON_THE_DEVICE_AND_NOT_SHARED {
                return Err(Error::lacking("pools that lie on the host, or that processes share"));
            }
            require_device(device)?;
            let pool = s.gpu.new_handle();
            s.pools.all.insert(pool, Pools::NEW);
            s.put(out, pool)
        },
        "cudaMemPoolDestroy" | "cuMemPoolDestroy" (pool: Handle) => {
            require(pool != DEFAULT_POOL && s.pools.all.remove(&pool).is_some(), Status::InvalidValue)?;
            s.pools.current = if s.pools.current == pool { DEFAULT_POOL } else { s.pools.current };
            Ok(())
        },
        "cudaMemPoolTrimTo" | "cuMemPoolTrimTo" | "cudaMemPoolSetAccess" | "cuMemPoolSetAccess" (pool: Handle) => s.pools.attributes(pool).map(drop),
        "cudaMemPoolSetAttribute" | "cuMemPoolSetAttribute" (pool: Handle, attribute: u32, value: u64) => {
            let bytes = s.gpu.process.read(value, pool_attribute_size(attribute)?)?;
            s.pools.attributes(pool).map(|all| all[attribute as usize] = crate::lanes::transfer::little_endian(&bytes))
        },
        "cudaMemPoolGetAttribute" | "cuMemPoolGetAttribute" (pool: Handle, attribute: u32, out: u64) => {
            let size = pool_attribute_size(attribute)?;
            let value = s.count_use(pool)?[attribute as usize];
            s.gpu.process.write(out, &value.to_le_bytes()[..size])
        },
        "cudaDeviceGraphMemTrim" | "cuDeviceGraphMemTrim" (device: i32) => require_device(device),
    }
}

fn is_managed(allocation: &Allocation) -> bool {
    matches!(allocation.class, Class::Managed | Class::ManagedVariable)
}

fn pool_attribute_size(attribute: u32) -> Result<usize> {
    require((1..9).contains(&attribute), Status::InvalidValue).map(|()| if attribute < 4 { 4 } else { 8 })
}

impl Session<'_> {
    /// The words of a struct that was passed on the stack, after `skipped` others.
    pub(super) fn on_stack<const N: usize>(&self, skipped: usize) -> [u64; N] {
        const IN_REGISTERS: usize = 6;
        std::array::from_fn(|index| self.call.arguments[IN_REGISTERS + skipped + index])
    }

    fn require_safe_call(&mut self) -> Result {
        let mode = self.thread().capture_mode;
        self.gpu.require_safe_call(self.call.thread, mode)
    }

    pub(super) fn allocate(&mut self, out: Pointer<u64>, class: Class, len: usize, flags: u32) -> Result {
        require(out.0 != 0 && (len > 0 || self.is_runtime() || class == Class::Pinned), Status::InvalidValue)?;
        self.require_safe_call()?;
        if len == 0 {
            return self.put(out, 0);
        }
        let context = self.current_context()?;
        let made = self.gpu.allocate(class, len)?;
        (made.owner, made.flags) = (context, flags);
        let start = made.start;
        self.put(out, start)
    }

    fn allocate_in(&mut self, stream: Handle, out: Pointer<u64>, len: usize, pool: Handle) -> Result {
        self.pools.attributes(pool)?;
        if len == 0 {
            return self.put(out, 0);
        }
        let reserved = self.gpu.reserve(Class::Device, len)?;
        reserved.pool = pool;
        let start = reserved.start;
        self.submit(stream, Operation::Allocate(start))?;
        self.put(out, start)
    }

    /// It waits for all work first, as a GPU's driver does, unless the memory is a pool's.
    pub(super) fn free(&mut self, address: u64, classes: &[Class]) -> Result {
        if address == 0 {
            return Ok(());
        }
        self.require_safe_call()?;
        self.gpu.require_freeable(address, |it| classes.contains(&it.class))?;
        match &self.gpu.memory[&address] {
            Allocation { pool: 0, .. } => self.gpu.synchronize_to_free(address)?,
            &Allocation { len, .. } => self.gpu.report_host_race("frees", address, std::slice::from_ref(&(0..len))),
        }
        let caller = self.gpu.caller()?;
        self.gpu.free(address, caller)
    }

    fn pointee(&self, address: u64, is_fit: impl Fn(&Allocation) -> bool) -> Result<&Allocation> {
        Ok(self.gpu.memory.holding(address).filter(|it| is_fit(it)).ok_or(Status::InvalidValue)?)
    }

    /// With its size. It is zero for an address that CUDA does not know.
    fn pointer_attribute(&mut self, attribute: u32, address: u64) -> Result<(u64, usize)> {
        let context = self.current_context()?;
        let of = |value: &dyn Fn(&Allocation) -> u64| self.gpu.memory.holding(address).map_or(0, value);
        Ok(match attribute {
            1 => (of(&|_| context), 8),
            2 => (of(&|it| if it.is_on_host() && !is_managed(it) { 1 } else { 2 }), 4),
            3 => (of(&|_| address), 8),
            4 => (of(&|it| if it.is_on_host() { address } else { 0 }), 8),
            7 | 11 => (of(&|it| it.start), 8),
            8 => (of(&|it| is_managed(it).into()), 4),
            9 => (0, 4),
            12 => (of(&|it| it.len as u64), 8),
            17 => (of(&|it| it.pool), 8),
            _ => return Err(Error::lacking(format!("a pointer's attribute {attribute}"))),
        })
    }

    /// A pool holds just what is in use, and its highest use is the highest that has been asked for.
    fn count_use(&mut self, pool: Handle) -> Result<[u64; 9]> {
        let used = self.gpu.memory.values().filter(|it| it.pool == pool).map(|it| it.buffer.len() as u64).sum();
        let attributes = self.pools.attributes(pool)?;
        for current in [5, 7] {
            (attributes[current], attributes[current + 1]) = (used, attributes[current + 1].max(used));
        }
        Ok(*attributes)
    }
}
