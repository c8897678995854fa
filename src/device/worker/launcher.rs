//! Loads a library that holds a user's launcher, and calls that. `frontend/cuda/launcher.rs` writes its other functions.
#![expect(unsafe_code, reason = "a launcher is C++")]

use crate::device::{DeviceError, LauncherCode};
use aligned_vec::AVec;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use std::{
    ffi::{CStr, c_char},
    io::Write,
};

/// More than any argument needs.
const ALIGNMENT: usize = 256;

pub(super) struct Launcher(Library);

impl Launcher {
    /// Also starts CUDA.
    pub fn load(code: &LauncherCode) -> Result<Self, DeviceError> {
        let failed = |error: &dyn std::error::Error| {
            DeviceError::LauncherNotLoaded(error.source().map_or_else(|| error.to_string(), ToString::to_string))
        };
        let mut file = tempfile::NamedTempFile::new().map_err(|error| failed(&error))?;
        file.write_all(&code.library).map_err(|error| failed(&error))?;
        // SAFETY: the user has allowed their code to run, and whatever it does stays within this worker. A function is
        // looked for only when it is called, so a file's other code may use libraries that are not there.
        unsafe {
            for needed in ["libcuda.so.1".as_ref()].into_iter().chain(code.runtime.as_deref()) {
                std::mem::forget(Library::open(Some(needed), RTLD_LAZY | RTLD_GLOBAL).map_err(|error| failed(&error))?);
            }
            let library = Library::open(Some(file.path()), RTLD_LAZY).map_err(|error| failed(&error))?;
            library.get::<extern "C" fn()>(c"vyre_script_start").map_err(|error| failed(&error))?();
            Ok(Self(library))
        }
    }

    /// Waits for its work too.
    pub fn call(&self, arguments: &[Vec<u8>]) -> Result<(), DeviceError> {
        let mut values = Vec::from_iter(
            arguments.iter().map(|bytes| AVec::<u8, aligned_vec::RuntimeAlign>::from_slice(ALIGNMENT, bytes)),
        );
        let pointers = Vec::from_iter(values.iter_mut().map(|value| value.as_mut_ptr()));
        // SAFETY: the function has this type, and the arguments were laid out by the launcher's debug information.
        // It gives null, or static text.
        unsafe {
            let call = self.0.get::<extern "C" fn(*const *mut u8) -> *const c_char>(c"vyre_script_call");
            let error = call.map_err(|_| DeviceError::Protocol)?(pointers.as_ptr());
            if error.is_null() {
                Ok(())
            } else {
                Err(DeviceError::LauncherFailed(CStr::from_ptr(error).to_string_lossy().into()))
            }
        }
    }
}
