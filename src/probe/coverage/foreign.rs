//! Makes a CUDA or PTX kernel log which way its guards go.

use super::{Branch, Fact, Fork, KernelName};
use crate::check::{CheckContext, Checked, Kernel, Path};
use std::{fmt::Write, rc::Rc};

/// The kernel, with a byte in its variable `log` for each of the facts.
pub(super) fn logging(kernel: &Kernel, log: &str, context: &mut CheckContext) -> Checked<(Rc<Kernel>, Vec<Fact>)> {
    let (linked, name) = (kernel.entry_module(Path::Emulator, context)?, KernelName::of(kernel));
    let module = &linked.module;
    let (build, mut facts, mut changes) = (blake3::hash(module.source.text.as_bytes()), Vec::new(), Vec::new());
    for instruction in module.instructions() {
        let (Some(guard), Some(at)) = (&instruction.guard, instruction.origin.clone()) else { continue };
        let (predicate, offset) = (module.name(&guard.predicate), instruction.span.start);
        let fork = Fork::Guard { spelling: module.spelling(instruction), offset, build };
        let branch = Branch { kernel: name.clone(), at, fork };
        let mut stores = String::new();
        for way in [true, false] {
            let not = if way == guard.is_negated { "!" } else { "" };
            // Writing to a string cannot fail.
            let _ = write!(stores, "@{not}{predicate} st.global.u8 [{log}+{}], 1; ", facts.len());
            facts.push(Fact::Went(branch.clone(), way));
        }
        changes.push((offset..offset, stores));
    }
    let header = module.layout.end_of_header;
    let declaration = (header..header, format!(" .global .u8 {log}[{}];", facts.len().max(1)));
    Ok((kernel.rewritten(module.edited([declaration].into_iter().chain(changes)), context)?, facts))
}
