//! The CUDA driver. Runs in a worker, on the one thread that holds the context.
#![expect(unsafe_code, reason = "the driver is a C library")]

mod image;
mod launch;
mod memory;
mod module;
mod tensor_map;

use crate::device::{Bytes, Command, DeviceError, GpuInfo};
use cudarc::driver::{
    DriverError, result,
    sys::{self, CUdevice_attribute as Attribute},
};
use memory::{Allocation, read_fused, upload};
use module::Module;
use rustc_hash::FxHashMap;
use std::{env, ffi::OsString, path::PathBuf, rc::Rc};

const LARGE_JOB_BYTES: usize = 64 << 20;

impl From<DriverError> for DeviceError {
    fn from(error: DriverError) -> Self {
        match error.0 {
            sys::CUresult::CUDA_ERROR_ASSERT => Self::Assertion,
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            sys::CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE => Self::GpuBusy,
            code => Self::Driver(format!("{} ({code:?})", error.error_string().unwrap_or_default().to_string_lossy())),
        }
    }
}

pub fn is_installed() -> bool {
    // SAFETY: this only tries to load the driver's library.
    unsafe { sys::is_culib_present() }
}

/// `LD_LIBRARY_PATH`, if it must change. A toolkit has a `libcuda.so` that only serves the linker, and that name is
/// tried before the driver's own `libcuda.so.1`.
pub fn search_path_without_stubs() -> Option<OsString> {
    let is_stub = |folder: &PathBuf| {
        folder.join("libcuda.so").exists() && (folder.ends_with("stubs") || !folder.join("libcuda.so.1").exists())
    };
    let (stubs, others): (Vec<_>, Vec<_>) = env::split_paths(&env::var_os("LD_LIBRARY_PATH")?).partition(is_stub);
    // SAFETY: this only tries to load the driver's library.
    let has_driver = || unsafe { libloading::Library::new("libcuda.so.1") }.is_ok();
    (!stubs.is_empty() && has_driver()).then(|| env::join_paths(others).ok())?
}

pub(super) fn probe() -> Result<Vec<GpuInfo>, DeviceError> {
    result::init()?;
    let mut version = 0;
    // SAFETY: writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    let describe = |number: i32| {
        let device = result::device::get(number)?;
        let major = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let driver = format!("{}.{}", version / 1000, version % 1000 / 10);
        let name = result::device::get_name(device)?;
        Ok(GpuInfo { number: number as u32, name, architecture: major * 10 + minor, driver })
    };
    (0..result::device::get_count()?).map(describe).collect()
}

fn attribute(device: sys::CUdevice, attribute: Attribute) -> Result<u32, DeviceError> {
    // SAFETY: `device` is the driver's own handle.
    Ok(unsafe { result::device::get_attribute(device, attribute) }? as u32)
}

struct Kernel {
    module: Rc<Module>,
    function: sys::CUfunction,
}

pub(super) struct Gpu {
    device: sys::CUdevice,
    buffers: FxHashMap<usize, Allocation>,
    kernels: FxHashMap<usize, Kernel>,
    /// The textures and surfaces that have been made over those buffers.
    images: Vec<image::DeviceImage>,
    /// By digest.
    kept: FxHashMap<[u8; 32], Rc<Module>>,
    /// Keeps the block that the driver cuts small buffers from, which it would map again for every job.
    _keep_mapped: Allocation,
}

impl Gpu {
    pub fn open(number: u32) -> Result<Self, DeviceError> {
        result::init()?;
        let device = result::device::get(number as i32)?;
        // SAFETY: `device` is the driver's own handle, and the context is kept until the process ends.
        unsafe { result::ctx::set_current(result::primary_ctx::retain(device)?) }?;
        let (buffers, kernels, images, kept) = Default::default();
        Ok(Self { device, buffers, kernels, images, kept, _keep_mapped: Allocation::new(0)? })
    }

    pub fn execute(&mut self, commands: Vec<Command>) -> Result<Vec<Bytes>, DeviceError> {
        // Refused before anything is taken, so that other workers do not run short meanwhile.
        let wanted: usize =
            commands.iter().map(|command| if let Command::Allocate { bytes, .. } = command { *bytes } else { 0 }).sum();
        if wanted > LARGE_JOB_BYTES && wanted > result::mem_get_info()?.0 {
            return Err(DeviceError::OutOfMemory);
        }
        let mut pieces = Vec::new();
        for command in commands {
            match command {
                Command::Allocate { buffer, bytes } => drop(self.buffers.insert(buffer, Allocation::new(bytes)?)),
                Command::Write { buffer, offset, data } => {
                    upload(self.buffer(buffer)?.address(&(offset..offset + data.len()))?, &data)?
                }
                Command::WritePointer { buffer, pointer } => {
                    let bytes = self.encode(&pointer)?;
                    upload(self.buffer(buffer)?.address(&(pointer.offset..pointer.offset + bytes.len()))?, &bytes)?
                }
                Command::Read { buffer, ranges } => {
                    let allocation = self.buffer(buffer)?;
                    pieces.extend(read_fused(&ranges, |span| allocation.read(span))?.into_iter().map(Bytes::from));
                }
                Command::Verify { buffer, digest } => {
                    let allocation = self.buffer(buffer)?;
                    if blake3::hash(&allocation.read(0..allocation.bytes)?) != digest {
                        return Err(DeviceError::InputChanged { buffer });
                    }
                }
                Command::Fill { buffer, element } => self.buffer(buffer)?.fill(&element)?,
                Command::Free { buffer } => {
                    self.images.retain(|image| image.buffer != buffer);
                    self.buffers.remove(&buffer);
                }
                Command::Reupload { buffer } => {
                    let old = self.buffer(buffer)?;
                    let new = Allocation::new(old.bytes)?;
                    upload(new.start(), &old.read(0..old.bytes)?)?;
                    self.buffers.insert(buffer, new);
                }
                Command::Load { module: number, entry, keep_as, image } => {
                    let module = match image {
                        Some(image) => Rc::new(Module::load(&image)?),
                        None => {
                            keep_as.and_then(|digest| self.kept.get(&digest).cloned()).ok_or(DeviceError::Protocol)?
                        }
                    };
                    self.kept.extend(keep_as.map(|digest| (digest, module.clone())));
                    self.kernels.insert(number, Kernel { function: module.function(&entry)?, module });
                }
                Command::ForgetModules => self.kept.clear(),
                Command::SetVariable { module, name, data } => {
                    self.kernel(module)?.module.set_variable(&name, &data)?
                }
                Command::Launch(launch) => self.launch(launch)?,
                Command::CallLauncher { code, arguments, reachable } => {
                    let values = self.values(&arguments)?;
                    self.images.iter().try_for_each(|image| image.load(self.buffer(image.buffer)?))?;
                    // The launcher's streams need not wait for the one in which the buffers were filled.
                    result::ctx::synchronize()?;
                    super::launcher::Launcher::load(&code)?.call(&values)?;
                    self.images.iter().try_for_each(|image| image.store(self.buffer(image.buffer)?))?;
                    self.require_intact_guards(&reachable)?;
                }
                Command::Reset => {
                    self.images.clear();
                    self.buffers.clear();
                    self.kernels.clear();
                }
            }
        }
        Ok(pieces)
    }

    fn buffer(&self, buffer: usize) -> Result<&Allocation, DeviceError> {
        self.buffers.get(&buffer).ok_or(DeviceError::Protocol)
    }

    fn kernel(&self, module: usize) -> Result<&Kernel, DeviceError> {
        self.kernels.get(&module).ok_or(DeviceError::Protocol)
    }
}
