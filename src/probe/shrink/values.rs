//! Makes the inputs' values simpler, as far as a mended kernel would still accept them.

use super::{
    accesses,
    search::{DetectedBy, Lengths, Search},
};
use crate::{
    check::{Binding, Case, Kernel, Oracle, Run},
    data::{Tensor, shrink},
    ir::Role,
};
use itertools::Itertools;

/// How far the values of a parameter may change.
enum Freedom {
    None,
    /// The test may have kept them to where the kernel is meant to work, as above zero for a logarithm.
    WithinRange,
    Any,
}

impl Search<'_> {
    pub(super) fn simpler_values(&mut self) {
        if self.symptom.detected_by() == DetectedBy::Expect {
            return self.clear_other_lanes();
        }
        for (step, invocation) in self.best.invocations.clone().iter().enumerate() {
            for (index, param) in invocation.kernel.signature().params.iter().enumerate() {
                let Some(Binding::Data(data)) = invocation.bindings.get(&param.name) else { continue };
                let (low, high) = match self.freedom(&invocation.kernel, index) {
                    Freedom::None => continue,
                    Freedom::WithinRange => self.first_range(&param.name).unwrap_or_default(),
                    Freedom::Any => (f64::NEG_INFINITY, f64::INFINITY),
                };
                let base = self.best.clone();
                let with = |data: &Tensor| with_value(&base, step, &param.name, data);
                let simplest = shrink::simplest_tensor(data, |data| {
                    !numbers(data).any(|it| it < low || it > high)
                        && self.recurs_in(&with(data), Lengths::Same).is_some()
                });
                let _ = simplest != *data && self.try_keep(with(&simplest));
            }
        }
    }

    /// A size must agree with the buffers and the grid, and another index could race or overrun by itself.
    fn freedom(&self, kernel: &Kernel, index: usize) -> Freedom {
        let param = &kernel.signature().params[index];
        match (self.symptom.detected_by(), kernel.program()) {
            (DetectedBy::Path, _) => Freedom::Any,
            _ if param.role == Role::Scalar => Freedom::None,
            (DetectedBy::Sanitizer, Some(program)) if !accesses::depend_on(program, index) => Freedom::Any,
            (DetectedBy::Sanitizer, program) if program.is_some() || !param.ty.is_float() => Freedom::None,
            _ => Freedom::WithinRange,
        }
    }

    /// The least and the greatest number that the test itself gave to parameters of this name.
    fn first_range(&self, name: &str) -> Option<(f64, f64)> {
        let steps = &self.earlier.first().unwrap_or(&self.best).invocations;
        let given = steps.iter().filter_map(|step| match step.bindings.get(name)? {
            Binding::Data(data) => Some(data),
            _ => None,
        });
        given.flat_map(numbers).filter(|it| !it.is_nan()).minmax().into_option()
    }
}

fn numbers(data: &Tensor) -> impl Iterator<Item = f64> {
    data.iter().map(|it| it.number().to_f64())
}

/// An oracle that is a launch of its own is given the value too, wherever it had the same.
fn with_value(case: &Case, step: usize, name: &str, data: &Tensor) -> Case {
    let mut changed = case.clone();
    let old = changed.invocations[step].bindings.insert(name.into(), Binding::Data(data.clone()));
    if let (Some(Oracle::Run(run)), Some(Binding::Data(old))) = (&mut changed.expectations.oracle, old) {
        let mut invocations = run.invocations.clone();
        let same = |binding: &&mut Binding| matches!(binding, Binding::Data(held) if *held == old);
        let mut equal = Vec::from_iter(invocations.iter_mut().flat_map(|it| it.bindings.values_mut()).filter(same));
        // Otherwise there is no telling what the oracle should be given.
        let [binding] = &mut equal[..] else { return case.clone() };
        **binding = Binding::Data(data.clone());
        match Run::new(&invocations, run.is_sequence) {
            Ok(rebuilt) => *run = rebuilt,
            Err(_) => return case.clone(),
        }
    }
    changed
}
