//! Replacements for the host's standard headers, which kernels written for nvcc include and NVRTC lacks.

use crate::{base::write_whole, device::Cache};
use std::{
    fs,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
    sync::OnceLock,
};

/// Holds what nvcc gives every file unasked.
pub const IMPLICIT: &str = "vyre_implicit.h";
const INTEGERS: [&str; 6] = ["stdint.h", "cstdint", "stddef.h", "cstddef", "limits.h", "climits"];
const FLOATS: [&str; 3] = ["math.h", "float.h", "cfloat"];
/// NVRTC has built in what a kernel can use of the first; the rest serve host code alone.
const EMPTY: &str =
    "stdio.h cstdio stdlib.h cstdlib string.h cstring assert.h cassert stdbool.h iostream vector string";
/// Of the driver's interface, a kernel can use only the version.
const DRIVER: (&str, &str) =
    ("cuda.h", "#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)\n");
/// libcu++ has these under `cuda/std/`.
const FORWARDED: [&str; 5] = ["limits", "type_traits", "utility", "array", "tuple"];
/// NVRTC has these built in, outside `std`.
const MATH: &str = "abs fabs fmin fmax fmod remainder fma sqrt cbrt hypot exp exp2 expm1 log log2 log10 log1p pow sin cos \
    tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc lgamma tgamma ceil floor trunc round lround \
    llround rint lrint llrint nearbyint ldexp frexp modf scalbn copysign nextafter isnan isinf isfinite signbit \
    fabsf fminf fmaxf fmodf fmaf sqrtf expf exp2f logf log2f powf sinf cosf tanf tanhf ceilf floorf truncf roundf";

fn headers() -> Vec<(&'static str, String)> {
    let forward = |name| (name, format!("#include <cuda/std/{name}>\n#include <{IMPLICIT}>\n"));
    let usings: String = MATH.split(' ').map(|name| format!("using ::{name};\n")).collect();
    let cmath = format!(
        "#if __has_include(<cuda/std/cmath>)\n#include <cuda/std/cmath>\n#else\nnamespace std {{\n{usings}}}\n#endif\n#include <{IMPLICIT}>\n"
    );
    let mut headers = vec![
        (IMPLICIT, "#include <stdint.h>\n#include <float.h>\n".to_owned()),
        (DRIVER.0, DRIVER.1.to_owned()),
        ("cmath", cmath),
        ("algorithm", include_str!("algorithm.h").to_owned()),
    ];
    headers.extend(INTEGERS.map(|name| (name, include_str!("integers.h").to_owned())));
    headers.extend(FLOATS.map(|name| (name, include_str!("floats.h").to_owned())));
    headers.extend(EMPTY.split(' ').map(|name| (name, String::new())));
    headers.extend(FORWARDED.map(forward));
    headers
}

/// The search path that finds them.
pub fn includes() -> Vec<PathBuf> {
    Vec::from_iter(folder().cloned())
}

/// The folder that holds them, named by their contents. It is in the cache, or else among the temporary files.
pub fn folder() -> Option<&'static PathBuf> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let write = |parent: PathBuf| {
        let headers = headers();
        let digest = blake3::hash(format!("{headers:?}").as_bytes()).to_hex();
        let folder = std::path::absolute(parent).ok()?.join(format!("include-{}", &digest[..16]));
        for (path, text) in headers.iter().map(|(name, text)| (folder.join(name), text)) {
            if !fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
                write_whole(&path, text.as_bytes()).ok()?;
            }
        }
        Some(folder)
    };
    FOLDER.get_or_init(|| Cache::folder().and_then(write).or_else(|| write(private_temporary_folder()?))).as_ref()
}

/// `None` if another user could change what it holds.
fn private_temporary_folder() -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("vyre-script-{user}"));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    let about = folder.symlink_metadata().ok()?;
    (about.is_dir() && about.uid() == user && about.mode() & 0o077 == 0).then_some(folder)
}
