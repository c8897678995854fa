//! `for_all`: runs a closure on generated inputs, and shrinks the first on which it fails.

mod edges;
mod inputs;

pub(super) use inputs::Tensors;

use crate::{
    array,
    check::{Checker, Failure},
    data::{Rng, shrink},
    finding::{Finding, Kind},
    sanitize::Deadline,
    script::{
        call::{Api, Call, Outcome, Stop, mistake, value},
        deep_copy::deep_copy,
        suite::require_not_false,
    },
};
use edges::Draw;
use inputs::{Drawn, Generator};
use itertools::Itertools;
use rhai::{Dynamic, EvalAltResult, FnPtr, Map};
use std::time::Duration;

const DEFAULT_CASES: usize = 100;
const MAX_SHRINK_TIME: Duration = Duration::from_secs(20);
const MAX_ROUNDS: usize = 4;

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Calls the closure on generated inputs, and shrinks the first that fail. Each is drawn from a range, an \
         array, a type or `tensors`. The option `cases` says how many; by default 100. The first have the sizes and values at which kernels tend to go \
         wrong. `skip` discards one case.",
    );
    api.function("for_all(#{ name: generator }, options?, |c| …)", for_all);
    api.about(
        "Generates tensors for `for_all`, of one length, a range of them, or an array with such for each axis: dense in edge values, or uniform from \
         `lo` up to `hi`. Those with the same range of lengths are equally long.",
    );
    api.function("tensors(TYPE, lens, lo?, hi?) -> Tensors", |call| value(Tensors::new(call)?));
}

struct Property<'a> {
    call: &'a Call<'a>,
    closure: Dynamic,
    generators: Vec<(String, Generator)>,
}

fn for_all(call: &Call) -> Outcome {
    let cases = call.options_before_closure(1, &["cases"])?.get("cases")?.unwrap_or(DEFAULT_CASES);
    let generator = |(name, given): (_, Dynamic)| Ok((format!("{name}"), Generator::new(&format!("{name}"), &given)?));
    let generators: Vec<_> = call.arg::<Map>(0)?.into_iter().map(generator).collect::<Outcome<_>>()?;
    if cases == 0 || generators.is_empty() {
        return mistake("with no input or no case, `for_all` would try nothing", "give it at least one of each");
    }
    let property = Property { call, closure: call.last_arg::<FnPtr>()?.into(), generators };
    // An earlier check's failure is not this property's.
    call.checker().settle()?;
    let mut rng = Rng::new(call.state().rng.bits());
    let (has_shapes, has_edges) =
        (property.generators.iter().any(|(_, it)| it.is_shaped()), call.checker().golden_test.is_none());
    let (mut skips, mut vacuous) = (Vec::new(), Vec::new());
    let mut warnings = std::mem::take(&mut call.check_context().tally.warnings);
    for case in 0..cases {
        let (shared, stream) = (Draw { case, extent_seed: rng.bits(), has_shapes, has_edges }, Rng::new(rng.bits()));
        let draw = |(turn, (_, generator)): (usize, &(String, Generator))| generator.draw(&shared, turn, &mut rng);
        let inputs: Vec<Drawn> = property.generators.iter().enumerate().map(draw).collect::<Outcome<_>>()?;
        let failure = property.failure(&inputs, &stream)?;
        for warning in std::mem::take(&mut call.check_context().tally.warnings) {
            if warning.kind() == Kind::Vacuous { &mut vacuous } else { &mut warnings }.push(warning);
        }
        skips.extend(call.state().skipped.take());
        if let Some(failure) = failure {
            let (inputs, mut failure) = property.shrunk(inputs, failure, &stream);
            let shown = property.generators.iter().zip(&inputs);
            let shown: Vec<String> =
                shown.map(|((name, from), input)| format!("{name}: {}", from.show(input))).collect();
            failure.findings[0].notes.push(format!("case {} fails, and so does #{{ {} }}", case + 1, shown.join(", ")));
            return Err(failure.into());
        }
    }
    // Some cases, such as a row of NaNs, are bound to show little. A check is vacuous only if most of its cases are.
    let is_usual =
        |warning: &&Finding| 2 * vacuous.iter().filter(|it| it.at == warning.at).count() > cases - skips.len();
    let usual = vacuous.iter().dedup_by(|a, b| a.at == b.at).filter(is_usual).cloned();
    warnings.into_iter().chain(usual).for_each(|warning| call.check_context().tally.warn(warning));
    if skips.len() == cases {
        call.state().skipped = skips.pop();
        return Err(call.terminate());
    }
    let note = skips.first().map(|why| format!("skipped {} of {cases} cases: {why}", skips.len()));
    call.check_context().tally.notes.extend(note);
    Ok(Dynamic::UNIT)
}

impl Property<'_> {
    /// `stream` is what `random` gives in this case. The end of the test's time is an error, and a skip is left in the test's state.
    fn failure(&self, inputs: &[Drawn], stream: &Rng) -> Outcome<Option<Failure>> {
        let host = self.call.host;
        let entry = |((name, from), input): (&(String, Generator), _)| Ok((name.into(), from.value(input)?));
        let case: Map = self.generators.iter().zip(inputs).map(entry).collect::<Outcome<_>>()?;
        host.state.borrow_mut().rng = stream.clone();
        host.state.borrow_mut().skipped = None;
        let earlier = host.state.borrow().failures.len();
        let ended = self.call.invoke(&deep_copy(&self.closure)?.cast(), [case.into()]);
        let thrown = match ended {
            Err(_) if host.state.borrow().skipped.is_some() => None,
            Err(Stop::Rhai(error)) if matches!(error.unwrap_inner(), EvalAltResult::ErrorTerminated(..)) => {
                return Err(Stop::Rhai(error));
            }
            Err(stop) => Some(host.failure(stop)),
            Ok(value) => require_not_false(&value).err().map(|failure| failure.at(&self.call.at())),
        };
        // Those that a `try` swallowed count too.
        let noted = host.state.borrow_mut().failures.drain(earlier..).next();
        Ok(host.checker.borrow_mut().settle().err().or(noted).or(thrown))
    }

    fn shrunk(&self, mut best: Vec<Drawn>, failure: Failure, stream: &Rng) -> (Vec<Drawn>, Failure) {
        let (host, first) = (self.call.host, best.clone());
        let symptom = |failure: &Failure| (failure.kind(), failure.findings[0].at.clone());
        if host.checker.borrow().probing.is_terse || failure.unavailable || failure.kind() == Kind::Timeout {
            return (best, failure);
        }
        // The trials get a checker of their own, and so leave no trace in the report.
        let budget = (host.checker.borrow().context.deadline.left() / 2).min(MAX_SHRINK_TIME);
        let (ends, trials) = (Deadline::after(budget), Checker::scratch(&host.checker.borrow().context, budget));
        let own = host.checker.replace(trials);
        let mut fails = |inputs: &[Drawn]| {
            !ends.has_passed()
                && self
                    .failure(inputs, stream)
                    .is_ok_and(|found| found.as_ref().map(symptom) == Some(symptom(&failure)))
        };
        for _ in 0..MAX_ROUNDS {
            let before = best.clone();
            for index in 0..best.len() {
                best = self.shortest(best, index, &mut fails);
                let with = |input: &Drawn| [&best[..index], std::slice::from_ref(input), &best[index + 1..]].concat();
                best[index] = self.generators[index].1.simplest(&best[index], |input| fails(&with(input)));
            }
            if best == before {
                break;
            }
        }
        host.checker.replace(own);
        let last = self.failure(&best, stream);
        // A trial that skipped must not turn the failure into a skip.
        host.state.borrow_mut().skipped = None;
        match last {
            Ok(Some(simpler)) => (best, simpler),
            _ => (first, failure),
        }
    }

    /// Cuts the tensor at `index`, and with it those that must be as long.
    fn shortest(&self, inputs: Vec<Drawn>, index: usize, mut fails: impl FnMut(&[Drawn]) -> bool) -> Vec<Drawn> {
        let Some(lens) = self.generators[index].1.lens() else { return inputs };
        let cut = |part: std::ops::Range<usize>| -> Vec<Drawn> {
            let cut = |((_, from), input): (&(String, Generator), &Drawn)| {
                (from.lens() == Some(lens))
                    .then(|| array::narrow(input, 0, part.clone()).ok())
                    .flatten()
                    .unwrap_or_else(|| input.clone())
            };
            self.generators.iter().zip(&inputs).map(cut).collect()
        };
        cut(shrink::shortest_part(inputs[index].shape()[0], None, |part| {
            lens.contains(&part.len()) && fails(&cut(part))
        }))
    }
}
