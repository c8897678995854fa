//! The CUDA driver. Runs in a worker, on the one thread that holds the context.
#![expect(unsafe_code, reason = "the driver is a C library")]

use super::{Argument, Command, DeviceError, GpuInfo, KernelLaunch};
use cudarc::driver::{
    DriverError, result,
    sys::{self, CUdevice_attribute as Attribute, CUjit_option as JitOption},
};
use rustc_hash::FxHashMap;
use serde_bytes::ByteBuf;
use std::{
    ffi::{CStr, CString, c_void},
    ops::Range,
    ptr,
};

/// Fills new buffers and their guard bands. As any number type it is far from a likely result.
const POISON: u8 = 0xcd;
/// A multiple of 256, so that buffers keep the driver's alignment.
const GUARD_BYTES: usize = 1024;
/// Ranges this close are read in one copy: a copy costs more than moving this many bytes.
const FUSE_GAP: usize = 4096;

impl From<DriverError> for DeviceError {
    fn from(error: DriverError) -> Self {
        if error.0 == sys::CUresult::CUDA_ERROR_ASSERT {
            return Self::Assertion;
        }
        Self::Driver(format!("{} ({:?})", error.error_string().unwrap_or_default().to_string_lossy(), error.0))
    }
}

pub(super) fn is_installed() -> bool {
    // SAFETY: this only tries to load the driver's library.
    unsafe { sys::is_culib_present() }
}

struct Allocation {
    base: sys::CUdeviceptr,
    bytes: usize,
}

impl Allocation {
    fn new(bytes: usize) -> Result<Self, DeviceError> {
        // SAFETY: the fill covers exactly the new allocation.
        unsafe {
            let base = result::malloc_sync(bytes + 2 * GUARD_BYTES)?;
            result::memset_d8_sync(base, POISON, bytes + 2 * GUARD_BYTES)?;
            Ok(Self { base, bytes })
        }
    }

    fn start(&self) -> sys::CUdeviceptr {
        self.base + GUARD_BYTES as u64
    }

    fn address(&self, range: &Range<usize>) -> Result<sys::CUdeviceptr, DeviceError> {
        if range.end > self.bytes {
            return Err(DeviceError::Confused);
        }
        Ok(self.start() + range.start as u64)
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<u8>, DeviceError> {
        download(self.address(&range)?, range.len())
    }

    fn guards_are_intact(&self) -> Result<bool, DeviceError> {
        let bands = [download(self.base, GUARD_BYTES)?, download(self.start() + self.bytes as u64, GUARD_BYTES)?];
        Ok(bands.iter().flatten().all(|&byte| byte == POISON))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: allocated in `new`, and no kernel is running. An error is sticky, so the next call reports it.
        let _ = unsafe { result::free_sync(self.base) };
    }
}

fn download(from: sys::CUdeviceptr, len: usize) -> Result<Vec<u8>, DeviceError> {
    let mut bytes = vec![0u8; len];
    // SAFETY: callers pass a range inside an allocation, and `bytes` is as long.
    if len > 0 {
        unsafe { result::memcpy_dtoh_sync(&mut bytes, from) }?;
    }
    Ok(bytes)
}

fn upload(to: sys::CUdeviceptr, bytes: &[u8]) -> Result<(), DeviceError> {
    // SAFETY: callers have checked that the destination is at least as long.
    if !bytes.is_empty() {
        unsafe { result::memcpy_htod_sync(to, bytes) }?;
    }
    Ok(())
}

struct Module(sys::CUmodule);

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: loaded by `Gpu::load`, and no kernel is running.
        let _ = unsafe { result::module::unload(self.0) };
    }
}

/// Options that make the driver's assembler write down why it refuses something.
struct JitLog {
    text: Vec<u8>,
    keys: [JitOption; 2],
    values: [*mut c_void; 2],
}

impl JitLog {
    fn new() -> Self {
        let mut text = vec![0u8; 16 << 10];
        let values = [text.as_mut_ptr().cast(), ptr::without_provenance_mut(text.len() - 1)];
        Self { text, keys: [JitOption::CU_JIT_ERROR_LOG_BUFFER, JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES], values }
    }

    fn refusal(&self, error: DriverError) -> DeviceError {
        let log = CStr::from_bytes_until_nul(&self.text).unwrap_or_default().to_string_lossy();
        if log.is_empty() { error.into() } else { DeviceError::Refused(log.trim().into()) }
    }
}

pub(super) struct Gpu {
    device: sys::CUdevice,
    buffers: FxHashMap<usize, Allocation>,
    modules: FxHashMap<usize, Module>,
}

impl Gpu {
    pub fn open() -> Result<Self, DeviceError> {
        result::init()?;
        let device = result::device::get(0)?;
        // SAFETY: `device` is the driver's own handle, and the context is kept until the process ends.
        unsafe { result::ctx::set_current(result::primary_ctx::retain(device)?) }?;
        Ok(Self { device, buffers: FxHashMap::default(), modules: FxHashMap::default() })
    }

    pub fn info(&self) -> Result<GpuInfo, DeviceError> {
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let mut driver = 0;
        // SAFETY: writes one integer.
        unsafe { sys::cuDriverGetVersion(&mut driver) }.result()?;
        Ok(GpuInfo { name: result::device::get_name(self.device)?, architecture: major * 10 + minor, driver })
    }

    fn attribute(&self, attribute: Attribute) -> Result<u32, DeviceError> {
        // SAFETY: `device` is the driver's own handle.
        Ok(unsafe { result::device::get_attribute(self.device, attribute) }? as u32)
    }

    pub fn execute(&mut self, commands: Vec<Command>) -> Result<Vec<ByteBuf>, DeviceError> {
        let mut pieces = Vec::new();
        for command in commands {
            match command {
                Command::Allocate { buffer, bytes } => drop(self.buffers.insert(buffer, Allocation::new(bytes)?)),
                Command::Write { buffer, offset, data } => {
                    upload(self.buffer(buffer)?.address(&(offset..offset + data.len()))?, &data)?
                }
                Command::Read { buffer, ranges } => {
                    let allocation = self.buffer(buffer)?;
                    pieces.extend(read_fused(&ranges, |span| allocation.read(span))?.into_iter().map(ByteBuf::from));
                }
                Command::Verify { buffer, digest } => {
                    let allocation = self.buffer(buffer)?;
                    if blake3::hash(&allocation.read(0..allocation.bytes)?) != digest {
                        return Err(DeviceError::Changed { buffer });
                    }
                }
                Command::Free { buffer } => drop(self.buffers.remove(&buffer)),
                Command::Reupload { buffer } => {
                    let old = self.buffer(buffer)?;
                    let new = Allocation::new(old.bytes)?;
                    upload(new.start(), &old.read(0..old.bytes)?)?;
                    self.buffers.insert(buffer, new);
                }
                Command::Load { module, image } => drop(self.modules.insert(module, Self::load(image.into_vec())?)),
                Command::SetVariable { module, name, data } => self.set_variable(module, &name, &data)?,
                Command::Launch(launch) => self.launch(launch)?,
                Command::Reset => {
                    self.buffers.clear();
                    self.modules.clear();
                }
            }
        }
        Ok(pieces)
    }

    fn buffer(&self, buffer: usize) -> Result<&Allocation, DeviceError> {
        self.buffers.get(&buffer).ok_or(DeviceError::Confused)
    }

    fn symbol(&self, module: usize, name: &str) -> Result<(sys::CUmodule, CString), DeviceError> {
        self.modules.get(&module).map(|module| module.0).zip(CString::new(name).ok()).ok_or(DeviceError::Confused)
    }

    fn load(mut image: Vec<u8>) -> Result<Module, DeviceError> {
        image.push(0);
        let (mut module, mut log) = (ptr::null_mut(), JitLog::new());
        // SAFETY: the image is a whole cubin or ends in a zero, and the log outlives the call.
        let status = unsafe {
            sys::cuModuleLoadDataEx(
                &mut module,
                image.as_ptr().cast(),
                2,
                log.keys.as_mut_ptr(),
                log.values.as_mut_ptr(),
            )
        };
        status.result().map(|()| Module(module)).map_err(|error| log.refusal(error))
    }

    pub fn assemble(&self, ptx: String) -> Result<Vec<u8>, DeviceError> {
        let mut text = (ptx + "\0").into_bytes();
        let (mut link, mut log, mut cubin, mut size) = (ptr::null_mut(), JitLog::new(), ptr::null_mut(), 0);
        // SAFETY: the log and the text outlive the link, and the cubin is copied before the link is destroyed.
        unsafe {
            sys::cuLinkCreate_v2(2, log.keys.as_mut_ptr(), log.values.as_mut_ptr(), &mut link).result()?;
            let kind = sys::CUjitInputType::CU_JIT_INPUT_PTX;
            let image = sys::cuLinkAddData_v2(
                link,
                kind,
                text.as_mut_ptr().cast(),
                text.len(),
                c"kernel".as_ptr(),
                0,
                ptr::null_mut(),
                ptr::null_mut(),
            )
            .result()
            .and_then(|()| sys::cuLinkComplete(link, &mut cubin, &mut size).result())
            .map(|()| std::slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec());
            sys::cuLinkDestroy(link).result()?;
            image.map_err(|error| log.refusal(error))
        }
    }

    fn set_variable(&self, module: usize, name: &str, data: &[u8]) -> Result<(), DeviceError> {
        let (module, name) = self.symbol(module, name)?;
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is loaded, and the call writes two integers.
        unsafe { sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, module, name.as_ptr()) }.result()?;
        if data.len() > bytes {
            return Err(DeviceError::Confused);
        }
        upload(address, data)
    }

    fn launch(&self, launch: KernelLaunch) -> Result<(), DeviceError> {
        let (module, entry) = self.symbol(launch.module, &launch.entry)?;
        // SAFETY: the module is loaded.
        let function = unsafe { result::module::get_function(module, entry) }?;
        if launch.shared_bytes > 0 {
            // Past 48 KiB of shared memory in all, a kernel must ask.
            let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: `function` is the driver's own handle.
            unsafe { sys::cuFuncSetAttribute(function, attribute, launch.shared_bytes as i32) }.result()?;
        }
        if launch.cooperative {
            self.require_resident(function, &launch)?;
        }

        let bytes_of = |argument: &Argument| match argument {
            Argument::Buffer(buffer) => Ok(self.buffer(*buffer)?.start().to_le_bytes().to_vec()),
            Argument::Value(bytes) => Ok(bytes.clone()),
        };
        let mut values = launch.arguments.iter().map(bytes_of).collect::<Result<Vec<_>, DeviceError>>()?;
        let mut pointers: Vec<*mut c_void> = values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
        let start = if launch.cooperative { result::launch_cooperative_kernel } else { result::launch_kernel };
        // SAFETY: the caller has matched the arguments to the kernel's parameters. Whatever the kernel
        // does stays within this process's context.
        unsafe {
            start(
                function,
                launch.grid.into(),
                launch.workgroup.into(),
                launch.shared_bytes,
                result::stream::null(),
                &mut pointers,
            )
        }?;
        result::ctx::synchronize()?;

        for argument in &launch.arguments {
            if let Argument::Buffer(buffer) = *argument
                && !self.buffer(buffer)?.guards_are_intact()?
            {
                return Err(DeviceError::Trespass { buffer });
            }
        }
        Ok(())
    }

    fn require_resident(&self, function: sys::CUfunction, launch: &KernelLaunch) -> Result<(), DeviceError> {
        let threads = launch.workgroup.iter().product::<u32>() as i32;
        // SAFETY: `function` is the driver's own handle.
        let each = unsafe {
            result::occupancy::max_active_block_per_multiprocessor(function, threads, launch.shared_bytes as usize)
        }?;
        let fit = each as u64 * u64::from(self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?);
        let wanted = launch.grid.iter().map(|&extent| u64::from(extent)).product();
        if wanted > fit { Err(DeviceError::NotResident { wanted, fit }) } else { Ok(()) }
    }
}

/// Each range's bytes, in the order given, from as few copies as is worthwhile.
fn read_fused(
    ranges: &[Range<usize>],
    mut copy: impl FnMut(Range<usize>) -> Result<Vec<u8>, DeviceError>,
) -> Result<Vec<Vec<u8>>, DeviceError> {
    if let [only] = ranges {
        return Ok(vec![copy(only.clone())?]);
    }
    let mut spans = ranges.to_vec();
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, span| {
        let joins = next.start <= span.end + FUSE_GAP;
        if joins {
            span.end = span.end.max(next.end);
        }
        joins
    });
    let copies = spans.iter().cloned().map(&mut copy).collect::<Result<Vec<_>, _>>()?;
    let cut = |range: &Range<usize>| {
        let index = spans.partition_point(|span| span.start <= range.start) - 1;
        copies[index][range.start - spans[index].start..][..range.len()].to_vec()
    };
    Ok(ranges.iter().map(cut).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_and_overlapping_ranges_share_a_copy() {
        let bytes = |range: Range<usize>| range.map(|index| index as u8).collect::<Vec<u8>>();
        let ranges = [90_000..90_004, 8..24, 0..16, 2040..2048, 4..4];
        let mut copies = Vec::new();
        let pieces = read_fused(&ranges, |span| {
            copies.push(span.clone());
            Ok(bytes(span))
        });
        assert_eq!(pieces.unwrap(), ranges.map(bytes));
        assert_eq!(copies, [0..2048, 90_000..90_004]);
    }
}
