//! Tells a stray access that a smaller case has kept from one that the cut has caused.
//!
//! Cutting a buffer makes any kernel overrun it, at the same line and in the same words. So the first case is given as
//! many more elements as its overrun needs, which stands in for mending it. A smaller case has the same fault only if
//! that many mend it too.

use super::search::{Search, Symptom};
use crate::{
    check::{Binding, Case, Code, Foreign, Kernel},
    data::Tensor,
    finding::Kind,
    ir::{Program, Role, Validated},
};
use std::rc::Rc;

/// How far a case overruns its buffers, and what else is wrong with it once it no longer does.
pub(super) struct Overrun {
    elements: usize,
    rest: Option<Symptom>,
}

impl Search<'_> {
    /// `None` if longer buffers do not help, as with a negative index or an array of the kernel's own.
    pub(super) fn overrun(&mut self) -> Option<Overrun> {
        let whole = self.best.clone();
        let longest = whole.invocations.iter().flat_map(|it| &it.kernel.signature().params).map(|it| it.len).max()?;
        let mut mended_by = |elements| {
            let rest = self.symptom_of(&padded(&whole, elements)?);
            let is_mended = rest.as_ref().is_none_or(|it| !it.has(Kind::OutOfBounds) && !it.has(Kind::Script));
            (is_mended && !self.is_out_of_time()).then_some(Overrun { elements, rest })
        };
        let mut enough = (0..usize::BITS)
            .map(|bits| 1 << bits)
            .take_while(|&it| it <= 2 * longest.max(1024))
            .find_map(&mut mended_by)?;
        let mut too_few = enough.elements / 2;
        while enough.elements - too_few > 1 {
            let middle = too_few.midpoint(enough.elements);
            match mended_by(middle) {
                Some(fewer) => enough = fewer,
                None => too_few = middle,
            }
        }
        Some(enough)
    }

    pub(super) fn is_mended_like(&mut self, case: &Case, Overrun { elements, rest }: &Overrun) -> bool {
        match padded(case, *elements).map(|padded| self.symptom_of(&padded)) {
            Some(Some(left)) => rest.as_ref().is_some_and(|rest| left.is_within(rest)),
            Some(None) => !self.is_out_of_time(),
            None => false,
        }
    }
}

/// With so many zeros after each buffer, which need not be written.
fn padded(whole: &Case, elements: usize) -> Option<Case> {
    let mut case = whole.clone();
    for (name, ty, len) in whole.run().ok()?.writable_buffers() {
        let expectations = &mut case.expectations;
        if expectations.ranges.iter().all(|(ranged, _)| ranged != name)
            && !expectations.scratch.iter().any(|it| it == name)
        {
            expectations.ranges.push((name.into(), std::iter::once(0..len * ty.size()).collect()));
        }
    }
    for step in &mut case.invocations {
        let (kernel, mut signature) = (step.kernel.clone(), step.kernel.signature().clone());
        step.options.grid = Some(step.grid());
        for (_, param) in
            signature.params.iter_mut().enumerate().filter(|(at, it)| it.role != Role::Scalar && !kernel.is_table(*at))
        {
            param.len += elements;
            if let Some(Binding::Data(data)) = step.bindings.get_mut(&param.name) {
                let bits = |lane| if lane < data.len() { data.at(lane).bits } else { 0 };
                *data = Tensor::tabulate(data.ty(), param.len, bits).ok()?;
            }
        }
        step.kernel = Rc::new(Kernel::new(match &kernel.code {
            Code::Foreign(foreign) => Code::Foreign(Foreign { signature, ..foreign.clone() }),
            Code::Scripted(program) => {
                Code::Scripted(Validated::new(Program { signature, ..Program::clone(program) }).ok()?)
            }
            Code::Backend(_) => return None,
        }));
    }
    Some(case)
}
