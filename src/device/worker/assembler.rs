//! The driver's own PTX compiler. Its library needs no context, so every core can assemble, and none waits for the GPU.
#![expect(unsafe_code, reason = "the compiler is a C library")]

use crate::device::{CompileJob, DeviceError};
use libloading::Library;
use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    ptr,
};

type Compiler = *mut c_void;

/// `None` where the driver does not offer the functions of `nvPTXCompiler.h`.
pub(super) struct Assembler(Option<Library>);

fn missing(error: libloading::Error) -> DeviceError {
    DeviceError::Driver(error.to_string())
}

impl Assembler {
    pub fn load() -> Self {
        // SAFETY: loading runs the library's initializers, in a process that exists to run it. The symbol is not used.
        let library = unsafe {
            Library::new("libnvidia-ptxjitcompiler.so.1")
                .ok()
                .filter(|it| it.get::<Compiler>("nvPTXCompilerCreate").is_ok())
        };
        Self(library)
    }

    /// A cubin. Without the library it is the PTX itself, which the driver then assembles as it loads it.
    pub fn assemble(&self, job: CompileJob) -> Result<Vec<u8>, DeviceError> {
        let Some(library) = &self.0 else { return Ok(job.source.into()) };
        let c_string = |text| CString::new(text).map_err(|_| DeviceError::Refused("it holds a zero byte".into()));
        let (ptx, mut compiler): (_, Compiler) = (c_string(job.source)?, ptr::null_mut());
        let options: Vec<CString> = job.options.into_iter().map(c_string).collect::<Result<_, _>>()?;
        let pointers = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        if !call!(library, "nvPTXCompilerCreate", &mut compiler => *mut Compiler, ptx.count_bytes() => usize, ptx.as_ptr() => *const c_char)
        {
            return Err(DeviceError::Driver("the driver's assembler could not take the PTX".into()));
        }
        let is_built = call!(library, "nvPTXCompilerCompile", compiler => Compiler, pointers.len() as c_int => c_int, pointers.as_ptr() => *const *const c_char);
        let (getter, mut size) =
            (if is_built { "nvPTXCompilerGetCompiledProgram" } else { "nvPTXCompilerGetErrorLog" }, 0);
        let is_sized = call!(library, format!("{getter}Size").as_str(), compiler => Compiler, &mut size => *mut usize);
        // A log's size may leave out its closing zero.
        let mut bytes = vec![0u8; size + usize::from(!is_built)];
        let is_read = is_sized && call!(library, getter, compiler => Compiler, bytes.as_mut_ptr() => *mut u8);
        let _freed = call!(library, "nvPTXCompilerDestroy", &mut compiler => *mut Compiler);
        if is_built && is_read {
            return Ok(bytes);
        }
        Err(DeviceError::Refused(
            CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().trim().into(),
        ))
    }
}
