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
use edges::{Draw, EDGE_CASES};
use inputs::{Drawn, Generator};
use itertools::Itertools;
use rhai::{Dynamic, EvalAltResult, FnPtr, Map};
use std::time::Duration;

const DEFAULT_CASES: usize = 100;
/// As in QuickCheck.
const MAX_SKIPS_PER_CASE: usize = 10;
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
    let seed = call.state().rng.bits();
    // Golden results hold the answers to purely random cases, so there the edges are tried first, and not recorded.
    let golden_test = call.checker().golden_test.take();
    let is_golden = golden_test.is_some();
    let tried = property.try_cases(if is_golden { cases.min(EDGE_CASES) } else { cases }, seed, true);
    call.checker().golden_test = golden_test;
    let mut tried = tried?;
    if is_golden {
        tried = property.try_cases(cases, seed, false)?;
    }
    let Tried { mut skips, vacuous } = tried;
    let kept = cases - skips.len();
    if kept == 0 {
        call.state().skipped = skips.pop();
        return Err(call.terminate());
    }
    let note = skips.first().map(|why| format!("skipped {} of {cases} cases: {why}", skips.len()));
    let gave_up = note.as_ref().filter(|_| skips.len() > MAX_SKIPS_PER_CASE * kept).map(|note| {
        let fix = "generate inputs that suit the kernel, as in `32 * c.n`, and skip few";
        Finding::new(Kind::Vacuous, format!("the property has {note}")).fix(fix).at(&call.at())
    });
    // Some cases, such as a row of NaNs, are bound to show little. A check is vacuous only if most of its cases are.
    let usual = vacuous.into_iter().filter(|(_, count)| 2 * count > kept).map(|(warning, _)| warning);
    let context = &mut call.check_context();
    usual.chain(gave_up).for_each(|warning| context.warn(warning));
    context.tally.notes.extend(note);
    Ok(Dynamic::UNIT)
}

/// What the cases of a property that holds have left in doubt.
#[derive(Default)]
struct Tried {
    /// The reason for each.
    skips: Vec<String>,
    /// For each check its first warning, and in how many cases it gave one.
    vacuous: Vec<(Finding, usize)>,
}

impl Property<'_> {
    fn try_cases(&self, cases: usize, seed: u64, has_edges: bool) -> Outcome<Tried> {
        let (call, mut rng, mut tried) = (self.call, Rng::new(seed), Tried::default());
        let has_shapes = self.generators.iter().any(|(_, it)| it.is_shaped());
        let mut warnings = std::mem::take(&mut call.check_context().tally.warnings);
        for case in 0..cases {
            let (shared, stream) =
                (Draw { case, extent_seed: rng.bits(), has_shapes, has_edges }, Rng::new(rng.bits()));
            let draw = |(turn, (_, generator)): (usize, &(String, Generator))| generator.draw(&shared, turn, &mut rng);
            let inputs: Vec<Drawn> = self.generators.iter().enumerate().map(draw).collect::<Outcome<_>>()?;
            if let Some(failure) = self.failure(&inputs, &stream)? {
                let (inputs, mut failure) = self.shrunk(inputs, failure, &stream);
                let shown = self.generators.iter().zip(&inputs);
                let shown = shown.map(|((name, from), input)| format!("{name}: {}", from.show(input))).join(", ");
                failure.findings[0].notes.push(format!("case {} fails, and so does #{{ {shown} }}", case + 1));
                return Err(failure.into());
            }
            tried.skips.extend(call.state().skipped.take());
            let mut counted = Vec::new();
            for warning in std::mem::take(&mut call.check_context().tally.warnings) {
                if warning.kind() != Kind::Vacuous {
                    warnings.push(warning);
                } else if !counted.contains(&warning.at) {
                    counted.push(warning.at.clone());
                    match tried.vacuous.iter_mut().find(|(known, _)| known.at == warning.at) {
                        Some((_, count)) => *count += 1,
                        None => tried.vacuous.push((warning, 1)),
                    }
                }
            }
        }
        warnings.into_iter().for_each(|warning| call.check_context().warn(warning));
        Ok(tried)
    }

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
