//! Code on the device.

use super::memory::upload;
use crate::device::DeviceError;
use cudarc::driver::{
    DriverError, result,
    sys::{self, CUjit_option as JitOption},
};
use std::{
    ffi::{CStr, CString, c_void},
    ptr,
};

pub(super) struct Module(sys::CUmodule);

impl Module {
    pub fn load(image: &[u8]) -> Result<Self, DeviceError> {
        let image = [image, &[0]].concat();
        let (mut module, mut log) = (ptr::null_mut(), JitLog::new());
        let (keys, values) = (log.keys.as_mut_ptr(), log.values.as_mut_ptr());
        // SAFETY: the image is a whole cubin or ends in a zero, and the log outlives the call.
        let status = unsafe { sys::cuModuleLoadDataEx(&mut module, image.as_ptr().cast(), 2, keys, values) };
        status.result().map(|()| Self(module)).map_err(|error| log.refusal(error))
    }

    /// The handle is good while the module is loaded.
    pub fn function(&self, entry: &str) -> Result<sys::CUfunction, DeviceError> {
        // SAFETY: the module is loaded.
        Ok(unsafe { result::module::get_function(self.0, symbol(entry)?) }?)
    }

    pub fn set_variable(&self, name: &str, data: &[u8]) -> Result<(), DeviceError> {
        let (name, mut address, mut bytes) = (symbol(name)?, 0, 0);
        // SAFETY: the module is loaded, and the call writes two integers.
        unsafe { sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.0, name.as_ptr()) }.result()?;
        if data.len() > bytes {
            return Err(DeviceError::Protocol);
        }
        upload(address, data)
    }
}

fn symbol(name: &str) -> Result<CString, DeviceError> {
    CString::new(name).map_err(|_| DeviceError::Protocol)
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: loaded by `load`, and no kernel is running.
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
