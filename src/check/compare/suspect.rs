//! Where a fault lies, to judge by which paths have it.

use crate::{backend::Route, check::Path};

/// `right` and `wrong` are the paths that meet the baseline and those that do not. With `is_unanimous`, the wrong
/// ones all give one answer.
pub(super) fn suspect(right: &[Path], wrong: &[Path], is_unanimous: bool, is_scripted: bool) -> &'static str {
    use Path::*;
    let only = |suspects: &[Path]| wrong.iter().all(|path| suspects.contains(path));
    let is_right = |witnesses: &[Path]| right.iter().any(|path| witnesses.contains(path));
    match () {
        () if right.is_empty() && is_unanimous => "the kernel, or what is expected of it",
        () if right.is_empty() => "the kernel or what is expected of it, and the paths differ among themselves too",
        () if wrong.iter().all(|path| path.is_backend()) => in_backend(right, wrong),
        () if wrong.contains(&Reference) => {
            "a tolerance too tight for the kernel's approximate operations, a result that depends on order, or the reference"
        }
        () if only(&[Resident]) && is_right(&[Direct]) => "what one step leaves on the device for the next",
        () if only(&[Direct, Compiled, Resident]) && !is_scripted => {
            "what the emulator does otherwise than a GPU: fusing, approximate instructions, or the order of threads"
        }
        () if only(&[Emulator, EmulatorNvrtc]) && is_right(&[Direct, Compiled, Resident]) => {
            "the emulator, or an approximate instruction or order that it has its own way; the GPU is right"
        }
        () if only(&[Compiled, EmulatorNvrtc]) && is_right(&[Emulator, Direct]) => {
            "the generated CUDA C++, CUDA's math library or NVRTC; the generated PTX is right"
        }
        () if only(&[Emulator, Direct, Resident]) && is_right(&[Compiled, EmulatorNvrtc]) => {
            "the generated PTX or its math routines; the generated CUDA C++ is right"
        }
        () if only(&[Direct, Compiled, Resident]) && is_right(&[Emulator, EmulatorNvrtc]) => {
            "the GPU's assembler, its approximate instructions or its order of threads; the same PTX is right on the CPU"
        }
        () if right == [Reference]
            && is_unanimous
            && !only(&[Emulator, Direct, Resident])
            && !only(&[Compiled, EmulatorNvrtc]) =>
        {
            "an approximate operation, a result that depends on order, or the reference; both generators give one answer"
        }
        () => {
            "an approximate operation, a result that depends on order, or the generated code; more paths tell more: add them to the check's `paths` if it has that option, and else to `--paths`"
        }
    }
}

/// Our reference has followed the back end's rules.
fn in_backend(right: &[Path], wrong: &[Path]) -> &'static str {
    let has = |paths: &[Path], route| paths.iter().any(|path| matches!(path, Path::Backend(_, it) if *it == route));
    match (has(wrong, Route::Reference), has(wrong, Route::Ptx)) {
        (true, true) => "what the back end's reference and its PTX share, or a rule that it has not declared",
        (true, false) if has(right, Route::Ptx) => "the back end's reference; its PTX is right",
        (true, false) => "the back end's reference, or a rule that it has not declared",
        (false, true) if right.iter().any(|path| path.is_on_gpu()) => {
            "the emulator, or an approximate instruction or order that it has its own way; the GPU is right"
        }
        (false, true) if has(right, Route::Reference) => "the back end's PTX; its own reference is right",
        (false, false) if has(right, Route::Ptx) => {
            "the back end's driver, or the GPU's approximate instructions or order; its PTX is right on the CPU"
        }
        (false, _) => "the back end's compiler, or a rule that it has not declared",
    }
}

#[cfg(test)]
mod tests {
    use super::{Path::*, *};

    #[test]
    fn the_paths_that_are_right_clear_what_they_share() {
        let cases: [(&[Path], &[Path], &str); 8] = [
            (&[], &[Reference, Direct], "the kernel, or"),
            (&[Reference, Direct], &[Compiled], "the generated CUDA"),
            (&[Reference, Compiled], &[Emulator, Direct], "the generated PTX"),
            (&[Reference, Emulator], &[Direct, Compiled], "the GPU's assembler"),
            (&[Reference, Direct], &[Emulator], "the emulator"),
            (&[Reference, Direct], &[Resident], "what one step"),
            (&[Reference], &[Emulator], "an approximate operation, a result that depends on order, or the generated"),
            (
                &[Reference],
                &[Direct, Compiled],
                "an approximate operation, a result that depends on order, or the reference",
            ),
        ];
        for (right, wrong, start) in cases {
            assert!(suspect(right, wrong, true, true).starts_with(start), "{right:?} against {wrong:?}");
        }
    }
}
