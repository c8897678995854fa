//! NVRTC, loaded from a path of our choosing, which `cudarc` cannot do. Runs in a worker.
#![expect(unsafe_code, reason = "NVRTC is a C library")]

use crate::device::{CompileJob, Compiled, DeviceError, Output, Toolkit};
use libloading::Library;
use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    path::Path,
    ptr,
};

type Program = *mut c_void;
type Text = *const c_char;

pub(super) struct Nvrtc {
    library: Library,
    _builtins: Option<Library>,
    /// It knows `-minimal`, which came with CUDA 12.4 and halves the time for a small file.
    has_minimal: bool,
}

fn missing(error: libloading::Error) -> DeviceError {
    DeviceError::NoNvrtc(std::error::Error::source(&error).unwrap_or(&error).to_string())
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<CString, DeviceError> {
    CString::new(text).map_err(|_| DeviceError::Compile("the source or an option holds a zero byte".into()))
}

impl Nvrtc {
    pub fn load(toolkit: &Toolkit) -> Result<Self, DeviceError> {
        // SAFETY: loading runs the library's initializers, in a process that exists to run it.
        let open = |path: &Path| unsafe { Library::new(path) }.map_err(missing);
        let builtins = toolkit.builtins.as_deref().map(open).transpose()?;
        let mut nvrtc = Self { library: open(&toolkit.library)?, _builtins: builtins, has_minimal: true };
        // The first compilation is slow, so this also spends that time before any test waits.
        let source = "extern \"C\" __global__ void trial(int* out) { *out = 1; }".into();
        let trial = CompileJob { file_name: "trial.cu".into(), source, is_generated: true, ..CompileJob::default() };
        nvrtc.has_minimal = nvrtc.compile(toolkit, trial).is_ok();
        Ok(nvrtc)
    }

    /// Those that it can compile for: 90 for sm_90.
    pub fn architectures(&self) -> Result<Vec<u32>, DeviceError> {
        let mut count: c_int = 0;
        let is_counted = call!(self.library, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int);
        let mut all = vec![0u32; count.max(0) as usize];
        let is_listed = is_counted && call!(self.library, "nvrtcGetSupportedArchs", all.as_mut_ptr() => *mut u32);
        is_listed.then_some(all).ok_or_else(|| DeviceError::NoNvrtc("it does not list its architectures".into()))
    }

    pub fn compile(&self, toolkit: &Toolkit, mut job: CompileJob) -> Result<Compiled, DeviceError> {
        job.options.extend((job.is_generated && self.has_minimal).then(|| "-minimal".into()));
        let (source, name) = (c_string(&*job.source)?, c_string(&*job.file_name)?);
        let header = |(name, text): &(String, String)| Ok((c_string(&**name)?, c_string(&**text)?));
        let headers = job.headers.iter().map(header).collect::<Result<Vec<_>, DeviceError>>()?;
        let (names, texts): (Vec<Text>, Vec<Text>) =
            headers.iter().map(|(name, text)| (name.as_ptr(), text.as_ptr())).unzip();
        let mut program: Program = ptr::null_mut();
        if !call!(self.library, "nvrtcCreateProgram", &mut program => *mut Program, source.as_ptr() => Text, name.as_ptr() => Text, names.len() as c_int => c_int, texts.as_ptr() => *const Text, names.as_ptr() => *const Text)
        {
            return Err(DeviceError::Compile("NVRTC could not take the source".into()));
        }
        let compiled = self.build(program, toolkit, &job);
        let _freed = call!(self.library, "nvrtcDestroyProgram", &mut program => *mut Program);
        compiled
    }

    fn build(&self, program: Program, toolkit: &Toolkit, job: &CompileJob) -> Result<Compiled, DeviceError> {
        let includes = toolkit.includes.iter().map(|folder| format!("--include-path={}", folder.display()));
        let options: Vec<CString> =
            job.options.iter().cloned().chain(includes).map(c_string).collect::<Result<_, _>>()?;
        let pointers: Vec<Text> = options.iter().map(|option| option.as_ptr()).collect();
        let entry = c_string(&*job.entry)?;
        // Naming the kernel instantiates a template, and makes NVRTC tell its mangled name.
        let is_named = !job.entry.is_empty()
            && !job.entry.starts_with("_Z")
            && call!(self.library, "nvrtcAddNameExpression", program => Program, entry.as_ptr() => Text);
        if !call!(self.library, "nvrtcCompileProgram", program => Program, pointers.len() as c_int => c_int, pointers.as_ptr() => *const Text)
        {
            let log = self.fetch(program, "ProgramLog")?;
            return Err(DeviceError::Compile(String::from_utf8_lossy(&log).trim_end_matches('\0').into()));
        }
        let mut lowered = entry.as_ptr();
        if is_named
            && !call!(self.library, "nvrtcGetLoweredName", program => Program, entry.as_ptr() => Text, &mut lowered => *mut Text)
        {
            return Err(DeviceError::Compile(format!("error: `{}` is not a kernel", job.entry)));
        }
        // SAFETY: it is `entry`, or a C string that lives as long as the program.
        let entry = unsafe { CStr::from_ptr(lowered) }.to_string_lossy().into_owned();
        let mut image = self.fetch(program, if job.output == Output::Ptx { "PTX" } else { "CUBIN" })?;
        if job.output == Output::Ptx {
            image.pop();
        }
        Ok(Compiled { image, entry })
    }

    fn fetch(&self, program: Program, what: &str) -> Result<Vec<u8>, DeviceError> {
        let mut size = 0usize;
        let is_sized =
            call!(self.library, format!("nvrtcGet{what}Size").as_str(), program => Program, &mut size => *mut usize);
        let mut bytes = vec![0u8; size];
        if is_sized
            && call!(self.library, format!("nvrtcGet{what}").as_str(), program => Program, bytes.as_mut_ptr() => *mut u8)
        {
            return Ok(bytes);
        }
        Err(DeviceError::Compile(format!("NVRTC gave no {what}")))
    }
}
