//! Copies and fills, and which of them the host waits for ("API synchronization behavior" in the runtime's manual).

use super::{Pointer, Session};
use crate::{
    finding::Misuse,
    standin::{
        error::{Error, Result, Status, require},
        gpu::{Handle, Operation, Rows, Source, Transfer},
    },
};
use bytemuck::{Pod, Zeroable};

const HOST_TO_DEVICE: u32 = 1;
const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;
const INFERRED: u32 = 4;

/// One side of a `cudaMemcpy3DParms`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RuntimeSide {
    array: Handle,
    position: [u64; 3],
    address: u64,
    pitch: u64,
    _width: u64,
    height: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RuntimeCopy {
    sides: [RuntimeSide; 2],
    extent: [u64; 3],
    kind: u32,
    _padding: u32,
}

/// What a side of a `CUDA_MEMCPY2D` or a `CUDA_MEMCPY3D` points to.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DriverMemory {
    kind: u32,
    _padding: u32,
    host: u64,
    device: u64,
    array: Handle,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DriverPlane {
    position: [u64; 2],
    memory: DriverMemory,
    pitch: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DriverSide {
    position: [u64; 3],
    _level: u64,
    memory: DriverMemory,
    _reserved: u64,
    pitch: u64,
    height: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DriverCopy {
    sides: [DriverSide; 2],
    extent: [u64; 3],
}

/// A `cudaMemsetParams`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct FillParams {
    address: u64,
    pitch: u64,
    value: u32,
    size: u32,
    extent: [u64; 2],
}

enum Side {
    Pageable,
    Pinned,
    Managed,
    Device,
}

/// When the host waits for a transfer's stream.
#[derive(PartialEq)]
enum Waits {
    Never,
    /// The call returns once the bytes are staged, and they may still be on their way.
    Before,
    After,
}

/// Only the calls whose names end in `Async` have a `stream`.
pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cudaMemcpy" | "cudaMemcpyAsync" (to: u64, from: u64, len: u64, kind: u32, stream: Handle) => s.transfer(linear(to, from, len, kind)?, stream),
        "cudaMemcpyPeer" | "cudaMemcpyPeerAsync" (to: u64, device: i32, from: u64, peer: i32, len: u64, stream: Handle) => {
            super::device::require_device(device | peer)?;
            s.transfer(linear(to, from, len, DEVICE_TO_DEVICE)?, stream)
        },
        "cuMemcpy" | "cuMemcpyAsync" (to: u64, from: u64, len: u64, stream: Handle) => s.transfer(linear(to, from, len, INFERRED)?, stream),
        "cuMemcpyHtoD" | "cuMemcpyHtoDAsync" (to: u64, from: u64, len: u64, stream: Handle) => s.transfer(linear(to, from, len, HOST_TO_DEVICE)?, stream),
        "cuMemcpyDtoH" | "cuMemcpyDtoHAsync" (to: u64, from: u64, len: u64, stream: Handle) => s.transfer(linear(to, from, len, DEVICE_TO_HOST)?, stream),
        "cuMemcpyDtoD" | "cuMemcpyDtoDAsync" (to: u64, from: u64, len: u64, stream: Handle) => s.transfer(linear(to, from, len, DEVICE_TO_DEVICE)?, stream),
        "cudaMemcpyToSymbol" | "cudaMemcpyToSymbolAsync" (symbol: u64, from: u64, len: u64, offset: u64, kind: u32, stream: Handle) => {
            require([HOST_TO_DEVICE, DEVICE_TO_DEVICE, INFERRED].contains(&kind), Status::InvalidDirection)?;
            let to = s.variable(symbol)?.wrapping_add(offset);
            s.transfer(linear(to, from, len, kind)?, stream)
        },
        "cudaMemcpyFromSymbol" | "cudaMemcpyFromSymbolAsync" (to: u64, symbol: u64, len: u64, offset: u64, kind: u32, stream: Handle) => {
            require([DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED].contains(&kind), Status::InvalidDirection)?;
            let from = s.variable(symbol)?.wrapping_add(offset);
            s.transfer(linear(to, from, len, kind)?, stream)
        },
        "cudaMemcpy2D" | "cudaMemcpy2DAsync"
        (to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: u32, stream: Handle) => {
            s.transfer(copy(rows(to, to_pitch, 0), rows(from, from_pitch, 0), [width, height, 1], kind)?, stream)
        },
        "cudaMemcpy2DToArray" | "cudaMemcpy2DToArrayAsync"
        (array: Handle, x: u64, y: u64, from: u64, pitch: u64, width: u64, height: u64, kind: u32, stream: Handle) => {
            let to = s.array_rows(array, [x, y, 0], [width, height, 1])?;
            s.transfer(copy(to, rows(from, pitch, 0), [width, height, 1], kind)?, stream)
        },
        "cudaMemcpy2DFromArray" | "cudaMemcpy2DFromArrayAsync"
        (to: u64, pitch: u64, array: Handle, x: u64, y: u64, width: u64, height: u64, kind: u32, stream: Handle) => {
            let from = s.array_rows(array, [x, y, 0], [width, height, 1])?;
            s.transfer(copy(rows(to, pitch, 0), from, [width, height, 1], kind)?, stream)
        },
        "cudaMemcpyToArray" | "cudaMemcpyToArrayAsync" (array: Handle, x: u64, y: u64, from: u64, len: u64, kind: u32, stream: Handle) => {
            let to = s.array_rows(array, [x, y, 0], [0; 3])?.address;
            s.transfer(linear(to, from, len, kind)?, stream)
        },
        "cudaMemcpyFromArray" | "cudaMemcpyFromArrayAsync" (to: u64, array: Handle, x: u64, y: u64, len: u64, kind: u32, stream: Handle) => {
            let from = s.array_rows(array, [x, y, 0], [0; 3])?.address;
            s.transfer(linear(to, from, len, kind)?, stream)
        },
        "cudaMemcpy3D" | "cudaMemcpy3DAsync" | "cuMemcpy3D" | "cuMemcpy3DAsync" (params: u64, stream: Handle) => {
            let transfer = s.copy_from_params(params)?;
            s.transfer(transfer, stream)
        },
        "cuMemcpy2D" | "cuMemcpy2DAsync" | "cuMemcpy2DUnaligned" (params: u64, stream: Handle) => {
            let side = |DriverPlane { position: [x, y], memory, pitch }| DriverSide { position: [x, y, 0], memory, pitch, ..DriverSide::zeroed() };
            let sides = s.get(Pointer::<[DriverPlane; 2]>::new(params))?;
            let [width, height] = s.get(Pointer::new(params + size_of_val(&sides) as u64))?;
            let transfer = s.driver_copy(DriverCopy { sides: sides.map(side), extent: [width, height, 1] })?;
            s.transfer(transfer, stream)
        },

        "cudaMemset" | "cudaMemsetAsync" | "cuMemsetD8" | "cuMemsetD8Async" | "cuMemsetD16" | "cuMemsetD16Async" | "cuMemsetD32" | "cuMemsetD32Async"
        (address: u64, value: u32, count: u64, stream: Handle) => {
            s.transfer(fill(FillParams { address, pitch: 0, value, size: s.fill_size(), extent: [count, 1] })?, stream)
        },
        "cudaMemset2D" | "cudaMemset2DAsync" | "cuMemsetD2D8" | "cuMemsetD2D8Async" | "cuMemsetD2D16" | "cuMemsetD2D16Async" | "cuMemsetD2D32"
        | "cuMemsetD2D32Async" (address: u64, pitch: u64, value: u32, width: u64, height: u64, stream: Handle) => {
            s.transfer(fill(FillParams { address, pitch, value, size: s.fill_size(), extent: [width, height] })?, stream)
        },
        "cuStreamWriteValue32" | "cuStreamWriteValue64" (stream: Handle, address: u64, value: u64) => {
            let len = if s.call.name.ends_with("32") { 4 } else { 8 };
            let (from, to) = (Source::Pattern(value.to_le_bytes()[..len].into()), Rows { is_on_device: true, ..rows(address, 0, 0) });
            s.submit(stream, Operation::Transfer(Transfer { from, to, extent: [len as u64, 1, 1] }))
        },
        "cudaMemset3D" | "cudaMemset3DAsync" (value: u32, stream: Handle) => {
            let ([address, pitch, _, height], extent) = (s.on_stack(0), s.on_stack(4));
            let to = Rows { is_on_device: true, ..rows(address, pitch, height) };
            s.transfer(Transfer { from: Source::Pattern(vec![value as u8]), to, extent }, stream)
        },
    }
}

pub(super) fn rows(address: u64, pitch: u64, height: u64) -> Rows {
    Rows { address, pitches: [pitch, pitch.saturating_mul(height)], is_on_device: false }
}

/// From the byte, the row and the plane of `position` on.
pub(super) fn moved(rows: Rows, [x, y, z]: [u64; 3]) -> Rows {
    let offset = x.wrapping_add(y.wrapping_mul(rows.pitches[0])).wrapping_add(z.wrapping_mul(rows.pitches[1]));
    Rows { address: rows.address.wrapping_add(offset), ..rows }
}

pub(super) fn linear(to: u64, from: u64, len: u64, kind: u32) -> Result<Transfer> {
    copy(rows(to, len, 1), rows(from, len, 1), [len, 1, 1], kind)
}

fn copy(mut to: Rows, mut from: Rows, extent: [u64; 3], kind: u32) -> Result<Transfer> {
    require(kind <= INFERRED, Status::InvalidDirection)?;
    to.is_on_device |= [HOST_TO_DEVICE, DEVICE_TO_DEVICE].contains(&kind);
    from.is_on_device |= [DEVICE_TO_HOST, DEVICE_TO_DEVICE].contains(&kind);
    Ok(Transfer { from: Source::Memory(from), to, extent })
}

pub(super) fn fill(
    FillParams { address, pitch, value, size, extent: [width, height] }: FillParams,
) -> Result<Transfer> {
    require([1, 2, 4].contains(&size) && address.is_multiple_of(size.into()), Status::InvalidValue)?;
    let (from, to) = (Source::Pattern(value.to_le_bytes()[..size as usize].into()), rows(address, pitch, 0));
    Ok(Transfer { from, to: Rows { is_on_device: true, ..to }, extent: [width.saturating_mul(size.into()), height, 1] })
}

impl Session<'_> {
    fn fill_size(&self) -> u32 {
        [("D16", 2), ("D32", 4)].into_iter().find(|(bits, _)| self.call.name.contains(bits)).map_or(1, |(_, size)| size)
    }

    fn transfer(&mut self, transfer: Transfer, stream: Handle) -> Result {
        let is_async = self.call.name.ends_with("Async");
        let stream = self.stream(if is_async { stream } else { 0 })?;
        let side = |rows: &Rows| match self.gpu.memory.around(rows.address) {
            None => Side::Pageable,
            Some(it) if it.is_pinned() => Side::Pinned,
            Some(it) if it.is_on_host() => Side::Managed,
            Some(_) => Side::Device,
        };
        let from = if let Source::Memory(from) = &transfer.from { Some(side(from)) } else { None };
        let waits = match (from, side(&transfer.to)) {
            _ if transfer.extent.contains(&0) || self.gpu.streams[&stream].capture.is_some() => Waits::Never,
            (Some(Side::Pageable | Side::Pinned), Side::Pinned) | (_, Side::Pageable) => Waits::After,
            _ if is_async => Waits::Never,
            (Some(Side::Pageable), Side::Device) => Waits::Before,
            (Some(Side::Device), Side::Device) | (None, Side::Device | Side::Managed) => Waits::Never,
            _ => Waits::After,
        };
        if waits == Waits::Before {
            self.gpu.synchronize_stream(stream)?;
        }
        self.gpu.submit(stream, Operation::Transfer(transfer))?;
        if waits == Waits::After { self.gpu.synchronize_stream(stream) } else { Ok(()) }
    }

    /// From a `cudaMemcpy3DParms` or a `CUDA_MEMCPY3D`.
    pub(super) fn copy_from_params(&mut self, params: u64) -> Result<Transfer> {
        if !self.is_runtime() {
            let params = self.get(Pointer::new(params))?;
            return self.driver_copy(params);
        }
        let RuntimeCopy { sides, extent: [width, height, depth], kind, .. } = self.get(Pointer::new(params))?;
        // With an array, widths count its texels.
        let texel =
            sides.iter().find_map(|side| self.arrays.get(&side.array)).map_or(1, |it| it.image.texel_bytes() as u64);
        let extent = [width.saturating_mul(texel), height, depth];
        let [from, to] = sides.map(|side| match side {
            RuntimeSide { array: 0, .. } => Ok(moved(rows(side.address, side.pitch, side.height), side.position)),
            RuntimeSide { array, position: [x, y, z], .. } => {
                self.array_rows(array, [x.saturating_mul(texel), y, z], extent)
            }
        });
        copy(to?, from?, extent, kind)
    }

    fn driver_copy(&mut self, DriverCopy { sides, extent }: DriverCopy) -> Result<Transfer> {
        let [from, to] = sides.map(|DriverSide { position, memory, pitch, height, .. }| match memory.kind {
            1 => Ok(moved(rows(memory.host, pitch, height), position)),
            2 | 4 => Ok(Rows { is_on_device: memory.kind == 2, ..moved(rows(memory.device, pitch, height), position) }),
            3 => self.array_rows(memory.array, position, extent),
            _ => Err(Status::InvalidValue.into()),
        });
        copy(to?, from?, extent, INFERRED)
    }

    /// The box must lie within the array.
    fn array_rows(&self, array: Handle, position: [u64; 3], extent: [u64; 3]) -> Result<Rows> {
        let image = &self.arrays.get(&array).ok_or(Status::InvalidHandle)?.image;
        let whole = [image.row_bytes(), *image.extents.get(1).unwrap_or(&1), *image.extents.get(2).unwrap_or(&1)]
            .map(|it| it as u64);
        if (0..3).any(|axis| position[axis].saturating_add(extent[axis]) > whole[axis]) {
            let misuse = Misuse::OutsideArray { call: self.call.name.clone(), position, extent, whole };
            return Err(Error::found(Status::InvalidValue, misuse));
        }
        Ok(moved(rows(array, whole[0], whole[1]), position))
    }
}
