//! Makes a CUDA or PTX kernel log which way its guards go.

use super::{Branch, Fact, Fork, KernelName};
use crate::check::{Checked, Checker, Failure, Kernel, Path};
use std::{fmt::Write, rc::Rc};

/// The kernel, with a byte in its variable `log` for each of the facts.
pub(super) fn logging(kernel: &Kernel, log: &str, checker: &mut Checker) -> Checked<(Rc<Kernel>, Vec<Fact>)> {
    let (linked, name) = (kernel.linked(Path::Emulator, checker)?, KernelName::of(kernel));
    let module = &linked.module;
    let (build, mut facts, mut changes) = (blake3::hash(module.source.text.as_bytes()), Vec::new(), Vec::new());
    for written in module.written(&linked.entry) {
        let Some((predicate, is_negated)) = &written.instruction.guard else { continue };
        let Some(at) = kernel.users_line(written.instruction) else { continue };
        let branch = Branch {
            kernel: name.clone(),
            at,
            fork: Fork::Guard { spelling: written.instruction.spelling(), offset: written.place.start, build },
        };
        let mut stores = String::new();
        for way in [true, false] {
            let not = if way == *is_negated { "!" } else { "" };
            // Writing to a string cannot fail.
            let _ = write!(stores, "@{not}{predicate} st.global.u8 [{log}+{}], 1; ", facts.len());
            facts.push(Fact::Went(branch.clone(), way));
        }
        changes.push((written.place.start..written.place.start, stores));
    }
    let header =
        module.end_of_header().ok_or_else(|| Failure::mistake("the PTX has no `.address_size 64`", "add it"))?;
    let declaration = (header..header, format!(" .global .u8 {log}[{}];", facts.len().max(1)));
    Ok((kernel.rewritten(module.rewritten([declaration].into_iter().chain(changes)), checker)?, facts))
}
