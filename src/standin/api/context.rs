//! Starting CUDA, finding its functions, and contexts. All of a process's contexts share one GPU.

use super::{Pointer, Session, device::require_device};
use crate::{
    finding::{Finding, Kind},
    standin::{
        error::{Error, Result, Status, require},
        gpu::{Class, Handle},
        process::Library,
    },
};
use std::collections::BTreeSet;

const PRIMARY: Handle = 0x4000_0000;
const VERSION: u32 = 13_000;
const PER_THREAD_STREAMS: u64 = 2;
/// These look at the driver only to cache their work, and do without it.
const COMPILERS: [&str; 3] = ["libnvrtc", "libnvJitLink", "libnvidia-nvvm"];

/// Functions whose later forms take other arguments, with the version of CUDA from which each form is the one meant.
#[rustfmt::skip]
const FORMS: [(&str, &[u32]); 15] = [
    ("cuCtxCreate", &[3020, 11_040, 12_050]), ("cuCtxGetDevice", &[13_000]), ("cuCtxSynchronize", &[13_000]),
    ("cuGetProcAddress", &[12_000]), ("cuGraphAddDependencies", &[12_030]), ("cuGraphAddNode", &[12_030]),
    ("cuGraphExecUpdate", &[12_000]), ("cuGraphGetEdges", &[12_030]), ("cuGraphNodeGetDependencies", &[12_030]),
    ("cuGraphNodeGetDependentNodes", &[12_030]), ("cuGraphRemoveDependencies", &[12_030]),
    ("cuGraphAddKernelNode", &[12_000]), ("cuMemPrefetchAsync", &[12_020]),
    ("cuStreamGetCaptureInfo", &[11_030, 12_030]), ("cuStreamUpdateCaptureDependencies", &[12_030]),
];

#[derive(Default)]
pub(super) struct Contexts {
    made: BTreeSet<Handle>,
    /// How often the driver's calls have retained the primary one, and whether the runtime has.
    retained: usize,
    is_runtimes: bool,
    flags: u32,
    has_refused_tables: bool,
}

pub(super) fn start(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cuInit" (flags: u32) => {
            require(flags == 0, Status::InvalidValue)?;
            require(!s.is_build_probe(), Status::NoDevice)?;
            s.is_initialized = true;
            require(!s.is_forked, Status::NotInitialized)
        },
        "cuDriverGetVersion" | "cudaDriverGetVersion" (out: Pointer<u32>) => s.put(out, VERSION),
        "cudaRuntimeGetVersion" (out: Pointer<u32>) => s.put(out, if s.call.library == Library::Runtime(12) { 12_090 } else { VERSION }),
        "cuGetProcAddress" (name: u64, out: Pointer<u64>, version: u32, flags: u64, found: Pointer<u32>) => {
            let is_found = s.find_function(name, out, version, flags)?;
            if s.is_version(2) { s.put_if_wanted(found, u32::from(!is_found)) } else { require(is_found, Status::NotFound) }
        },
        "cudaGetDriverEntryPoint" (name: u64, out: Pointer<u64>, flags: u64, found: Pointer<u32>) => {
            let is_found = s.find_function(name, out, if s.is_version(2) { VERSION } else { 12_000 }, flags)?;
            s.put_if_wanted(found, u32::from(!is_found))
        },
        "cudaGetDriverEntryPointByVersion" (name: u64, out: Pointer<u64>, version: u32, flags: u64, found: Pointer<u32>) => {
            let is_found = s.find_function(name, out, version, flags)?;
            s.put_if_wanted(found, u32::from(!is_found))
        },
        "cuGetExportTable" | "cudaGetExportTable" () => Err(s.refuse_private_tables()?),
        "cudaProfilerStart" | "cudaProfilerStop" | "cuProfilerStart" | "cuProfilerStop" () => Ok(()),
    }
}

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cudaSetDevice" | "cudaInitDevice" (device: i32) => {
            require_device(device)?;
            s.contexts.is_runtimes = true;
            s.set_current(PRIMARY)
        },
        "cudaSetDeviceFlags" | "cuCtxSetFlags" (flags: u32) => {
            require(flags <= 0xff, Status::InvalidValue)?;
            s.contexts.flags = flags;
            Ok(())
        },
        "cudaGetDeviceFlags" | "cuCtxGetFlags" (out: Pointer<u32>) => {
            const MAPS_HOST_MEMORY: u32 = 8;
            s.put(out, s.contexts.flags | MAPS_HOST_MEMORY)
        },
        "cudaDeviceReset" | "cuDevicePrimaryCtxReset" () => s.reset(),
        "cuDevicePrimaryCtxRetain" (out: Pointer<Handle>, device: i32) => {
            require_device(device)?;
            s.contexts.retained += 1;
            s.put(out, PRIMARY)
        },
        "cuDevicePrimaryCtxRelease" (device: i32) => {
            require_device(device)?;
            s.contexts.retained = s.contexts.retained.checked_sub(1).ok_or(Status::InvalidContext)?;
            if s.contexts.retained == 0 && !s.contexts.is_runtimes { s.free_context(PRIMARY) } else { Ok(()) }
        },
        "cuDevicePrimaryCtxSetFlags" (device: i32, flags: u32) => require_device(device).map(|()| s.contexts.flags = flags),
        "cuDevicePrimaryCtxGetState" (device: i32, flags: Pointer<u32>, active: Pointer<u32>) => {
            require_device(device)?;
            s.put(flags, s.contexts.flags)?;
            s.put(active, u32::from(s.contexts.retained > 0 || s.contexts.is_runtimes))
        },
        "cuCtxCreate" (out: Pointer<Handle>) => {
            let device = s.call.arguments[match s.call.version { 3 => 4, 4 => 3, _ => 2 }];
            require_device(device as i32)?;
            let context = s.gpu.new_handle();
            s.contexts.made.insert(context);
            s.thread().contexts.push(context);
            s.put(out, context)
        },
        "cuCtxDestroy" (context: Handle) => {
            require(s.contexts.made.remove(&context), Status::InvalidContext)?;
            s.thread().contexts.pop_if(|current| *current == context);
            s.free_context(context)
        },
        "cuCtxSetCurrent" (context: Handle) => s.set_current(context),
        "cuCtxPushCurrent" (context: Handle) => s.require_context(context).map(|()| s.thread().contexts.push(context)),
        "cuCtxPopCurrent" (out: Pointer<Handle>) => {
            let context = s.thread().contexts.pop().ok_or(Status::InvalidContext)?;
            s.put_if_wanted(out, context)
        },
        "cuCtxGetCurrent" (out: Pointer<Handle>) => {
            let context = s.thread().contexts.last().copied();
            s.put(out, context.unwrap_or(0))
        },
        "cuCtxGetDevice" (out: Pointer<i32>) => s.current_context().and_then(|_| s.put(out, 0)),
        "cuCtxGetApiVersion" (_context: Handle, out: Pointer<u32>) => s.put(out, 3020),
        "cuCtxGetId" (context: Handle, out: Pointer<u64>) => {
            let id = if context == 0 { s.current_context()? } else { context };
            s.put(out, id)
        },
    }
}

impl Session<'_> {
    /// Builds run these to learn the `native` architecture. They are shown no GPU, as only then does nvcc keep PTX.
    fn is_build_probe(&self) -> bool {
        ["__nvcc_device_query", "CMakeDetermineCompilerABI_CUDA.bin"].iter().any(|it| self.gpu.process.is_named(it))
    }

    /// The runtime makes the primary one current if the thread has none.
    pub(super) fn current_context(&mut self) -> Result<Handle> {
        if self.is_runtime() && self.thread().contexts.is_empty() {
            self.contexts.is_runtimes = true;
            self.thread().contexts.push(PRIMARY);
        }
        let context = self.thread().contexts.last().copied().ok_or(Status::InvalidContext)?;
        self.require_context(context).map(|()| context)
    }

    fn require_context(&self, context: Handle) -> Result {
        require(context == PRIMARY || self.contexts.made.contains(&context), Status::InvalidContext)
    }

    fn set_current(&mut self, context: Handle) -> Result {
        let context = (context != 0).then(|| self.require_context(context).map(|()| context)).transpose()?;
        let stack = &mut self.thread().contexts;
        stack.pop();
        stack.extend(context);
        Ok(())
    }

    fn free_context(&mut self, context: Handle) -> Result {
        self.gpu.finish_work()?;
        self.gpu.free_all(|allocation| allocation.owner == context && allocation.class != Class::Script)
    }

    fn reset(&mut self) -> Result {
        self.gpu.reset()?;
        self.code.unload_all();
        self.threads.values_mut().for_each(|thread| thread.own_stream = 0);
        (self.settings, self.arrays, self.executables, self.pools) = Default::default();
        Ok(())
    }

    /// Gives the program the address of the driver's function as CUDA `version` had it, or null.
    fn find_function(&mut self, name: u64, out: Pointer<u64>, version: u32, flags: u64) -> Result<bool> {
        let name = self.gpu.process.text(name)?;
        let later_forms =
            FORMS.iter().find(|(known, _)| *known == name).map(|(_, since)| since.partition_point(|&it| it <= version));
        let forms = match later_forms.unwrap_or(1) {
            0 => vec![name.clone()],
            later => vec![format!("{name}_v{}", later + 1), name.clone()],
        };
        let is_per_thread = flags == PER_THREAD_STREAMS || flags == 0 && self.call.is_per_thread;
        let suffixes: &[&str] = if is_per_thread { &["_ptsz", "_ptds", ""] } else { &[""] };
        let mut address = None;
        for (form, suffix) in itertools::iproduct!(forms, suffixes).filter(|_| name.starts_with("cu")) {
            if address.is_none() {
                address = self.gpu.process.look_up(&format!("{form}{suffix}"))?;
            }
        }
        self.put(out, address.unwrap_or(0)).map(|()| address.is_some())
    }

    /// NVIDIA's own libraries reach the driver through tables that it does not document.
    fn refuse_private_tables(&mut self) -> Result<Error> {
        let (path, _) = self.gpu.process.locate(self.call.return_address)?;
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let library = |prefix: &&str| file.starts_with(prefix);
        let closed = [
            ("libcublas", "cuBLAS"),
            ("libcudnn", "cuDNN"),
            ("libcufft", "cuFFT"),
            ("libcurand", "cuRAND"),
            ("libcusparse", "cuSPARSE"),
            ("libcusolver", "cuSOLVER"),
            ("libnpp", "NPP"),
            ("libnccl", "NCCL"),
        ];
        let (what, fix) = match closed.iter().find(|(prefix, _)| library(prefix)) {
            _ if COMPILERS.iter().any(library) || self.is_build_probe() => return Ok(Status::NotSupported.into()),
            Some((_, name)) => (
                format!("{name} ({file}) cannot run without a GPU, as it uses the driver's private tables"),
                "compute that part on the host when there is no GPU, or run this program on one",
            ),
            None if library(&"libcudart") => {
                (format!("the stand-ins for CUDA lack this runtime, {file}"), "build the program with CUDA 12 or 13")
            }
            None => (
                format!("{file} has the CUDA runtime linked statically, which cannot run without a GPU"),
                "link it with `-cudart shared`, or in CMake with `-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared`; `vyre-script exec -- make` tells nvcc that by itself",
            ),
        };
        // Such a library asks again at each of its calls.
        let is_known = std::mem::replace(&mut self.contexts.has_refused_tables, true);
        let finding = Finding::new(Kind::Unsupported, what).fix(fix);
        Ok(if is_known { Status::NotSupported.into() } else { Error::found(Status::NotSupported, finding) })
    }
}
