//! A C++ function that launches kernels, built with its whole file into a library that a worker can call.

use super::{Compiler, CudaFile, Flags, NAME_FILE, Product, can_be_instantiated, diagnostics, dwarf::Interfaces};
use crate::{
    device::{Bytes, LauncherCode, Output},
    frontend::{Context, Error, Interface, Result, symbols},
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The variable that holds the function's address.
const MARKER: &str = "vyre_script_launcher";

/// It comes before the user's macros, which may have any name.
pub(super) const PRELUDE: &str = r#"
#include <cstdio>
#include <exception>
#include <type_traits>
#include <utility>
namespace vyre_script {
template <class Call> cudaError_t result(Call call, std::true_type) { return call(); }
template <class Call> cudaError_t result(Call call, std::false_type) { call(); return cudaSuccess; }
template <class R, class... A, size_t... I> cudaError_t call(R (*f)(A...), void** values, std::index_sequence<I...>) {
    auto call = [&] { return f(std::forward<A>(*(typename std::remove_reference<A>::type*)values[I])...); };
    return result(call, std::is_same<R, cudaError_t>());
}
template <class R, class... A> const char* run(R (*f)(A...), void** values) try {
    cudaError_t errors[] = {call(f, values, std::index_sequence_for<A...>()), cudaDeviceSynchronize(), cudaGetLastError()};
    fflush(stdout);
    for (cudaError_t error : errors) if (error != cudaSuccess) return cudaGetErrorName(error);
    return nullptr;
} catch (const std::exception& exception) {
    static char text[1024];
    snprintf(text, sizeof text, "an exception: %s", exception.what());
    return text;
} catch (...) {
    return "an exception";
}
}
extern "C" __attribute__((visibility("default"))) void vyre_script_start() { cudaFree(nullptr); }
"#;

/// It comes after the user's file.
pub(super) fn postlude(name: &str) -> String {
    format!(
        "#line 1 \"{NAME_FILE}\"\nauto {MARKER} = &{name};\n\
         extern \"C\" __attribute__((visibility(\"default\"))) const char* vyre_script_call(void** vyre_script_values) {{\n\
         return vyre_script::run({MARKER}, vyre_script_values); }}\n"
    )
}

pub struct Launcher {
    pub code: LauncherCode,
    pub interface: Interface,
}

#[derive(Serialize, Deserialize)]
struct Library {
    image: Bytes,
    interfaces: Option<Interfaces>,
}

impl Product for Arc<Library> {
    const NAME: &str = "launcher";

    /// Optimized host code has debug information that is harder to read, and a launcher does too little to gain by it.
    fn adjust(flags: &mut Flags) {
        flags.remove(&["O", "O0", "O1", "O2", "O3"]);
    }

    fn of(image: Vec<u8>) -> Self {
        Arc::new(Library { interfaces: Interfaces::of_function_in(&image, MARKER), image: image.into() })
    }

    fn symbols(&self) -> Vec<&str> {
        Vec::new()
    }
}

impl CudaFile {
    pub fn launcher(&self, name: &str, context: &Context) -> Result<Launcher> {
        let unknown = |why: &str| {
            let message = format!("`{name}` names no one function in {}{why}", self.source.path.display());
            Error::mistake(
                message,
                "give the name of a host function that is not overloaded, with its template arguments",
            )
        };
        if name.is_empty() || !can_be_instantiated(name) {
            return Err(unknown(""));
        }
        let devices = context.devices;
        let mut job = self.job::<Arc<Library>>(Compiler::Nvcc, name, devices)?;
        job.output = Output::Library;
        // A driver that is older than nvcc takes its machine code, but not its PTX.
        if devices.gpu().is_ok_and(|gpu| gpu.architecture == job.architecture.number) {
            job.flags.others.push(format!("-gencode=arch=compute_{0},code=sm_{0}", job.architecture));
        }
        let record = self.run::<Arc<Library>>(&job, context)?;
        let (library, _) = record.outcome.as_ref().map_err(|log| match diagnostics::name_error(log) {
            Some(why) => unknown(&format!(": {}", symbols::shortened(why))),
            None => self.explain(log, Compiler::Nvcc, devices),
        })?;
        let interface = library
            .interfaces
            .as_ref()
            .and_then(|it| it.of(MARKER))
            .ok_or_else(|| unknown(": it is declared, but not defined"))?;
        let is_kernel = super::outline::definitions(&self.source.text).iter().any(|it| it.name == symbols::bare(name));
        if is_kernel {
            return Err(Error::mistake(
                format!("`{name}` is a kernel, and not a function that launches one"),
                "load it with `cuda`",
            ));
        }
        Ok(Launcher {
            code: LauncherCode { library: library.image.clone(), runtime: devices.nvcc()?.runtime() },
            interface,
        })
    }
}
