//! `assert`, `assert_eq`, `assert_close` and `expect_finding`.

use super::tolerance::Stated;
use crate::{
    array,
    check::{Failure, Wanted, as_expected, describe_difference, loosened_integers, vacuity},
    data::{Bound, Number, Scalar, Tensor, Tolerance, Type},
    finding::{Finding, Kind},
    ir::Action,
    script::{
        call::{Api, Call, Outcome, Stop, mistake, value},
        convert::{FromScript, describe, map_of},
        recording::Lane,
    },
};
use itertools::Itertools;
use rhai::{Dynamic, EvalAltResult, Map};

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Fails the test unless the condition holds. On a lane's value, it is checked in the kernel by each thread.",
    );
    api.function("assert(condition, why?)", |call| {
        let why = call.optional::<String>(1)?.unwrap_or("the assertion does not hold".into());
        if call.args[0].is::<Lane>() {
            return call.act(Action::Assert(call.operand(&call.args[0], Type::Bool)?, why));
        }
        conclude(call, (!call.arg::<bool>(0)?).then_some(why))
    });
    api.about("Fails the test unless the two are equal: numbers, strings, arrays, maps or tensors.");
    api.function("assert_eq(a, b, why?)", |call| {
        let why = call.optional::<String>(2)?.map(|why| why + ": ").unwrap_or_default();
        let difference = difference(call, &call.args[0], &call.args[1], None)?;
        conclude(call, difference.map(|difference| why + difference.as_str()))
    });
    api.about(
        "As `assert_eq`, within `#{ ulp: n }`, `#{ abs: x, rel: y }` or \"torch\". A bare number or tensor is `abs`. `b` is \
         the expected value, and is rounded to the float type of `a`.",
    );
    api.function("assert_close(a, b, tolerance)", |call| {
        let ([a, b], tolerance) = ([&call.args[0], &call.args[1]], Stated::new(call, &call.args[2])?);
        let passed = conclude(call, difference(call, a, b, Some(&tolerance))?)?;
        warn(call, vacuity_of_items(call, [a, b], &tolerance)?);
        Ok(passed)
    });
    api.about(
        "Fails the test unless the closure fails with a first finding of this kind, such as \"race\", or gives such a warning. \
         Gives its `kind`, \
         `message`, `fix`, `line` and `related_lines`.",
    );
    api.function("expect_finding(kind, || …) -> Map", expect_finding);
}

fn conclude(call: &Call, failure: Option<String>) -> Outcome {
    call.check_context().tally.verdicts += 1;
    failure.map_or(Ok(Dynamic::UNIT), |message| {
        Err(Finding::new(Kind::Assertion, message).fix("correct the code under test, or what is expected of it").into())
    })
}

/// How `a` differs from `b`, if it does. Values of unlike kinds are a mistake, not a difference.
fn difference(call: &Call, a: &Dynamic, b: &Dynamic, tolerance: Option<&Stated>) -> Outcome<Option<String>> {
    let (a, b) = (&a.flatten_clone(), &b.flatten_clone());
    let unlike = || {
        mistake(
            format!("{} cannot be compared with {}", describe(a), describe(b)),
            "compare values of one kind and type; in a kernel, write `assert(a == b)`",
        )
    };
    let differ = |same: bool| Ok((!same).then(|| format!("{} is not {}", describe(a), describe(b))));
    if let Some(ty) = Tensor::from_script(a).or_else(|| Tensor::from_script(b)).map(|tensor| tensor.ty()) {
        let as_tensor = |given| match Vec::<Dynamic>::from_script(given) {
            Some(items) => call.tensor(ty, &items).map(Some),
            None => Ok(Tensor::from_script(given)),
        };
        let (Some(a), Some(b)) = (as_tensor(a)?, as_tensor(b)?) else { return unlike() };
        // Rounding would hide a difference from `assert_eq`.
        let wanted =
            if a.ty() == b.ty() || !b.ty().is_float() || tolerance.is_some() { as_expected(&b, a.ty())? } else { None };
        return match wanted {
            Some(rounded) => tensor_difference(call, &a, [&rounded, &b], tolerance),
            None if b.ty().is_int() && a.ty() == Type::I64 => {
                tensor_difference(call, &a, [&array::cast(&b, a.ty())?, &b], tolerance)
            }
            None => unlike(),
        };
    }
    let compare = |a: &Dynamic, b: &Dynamic| difference(call, a, b, tolerance);
    if let (Some(a), Some(b)) = (Vec::<Dynamic>::from_script(a), Vec::<Dynamic>::from_script(b)) {
        if a.len() != b.len() {
            return Ok(Some(format!("the arrays have {} and {} items", a.len(), b.len())));
        }
        return first_difference((0..).map(|index| format!("[{index}]")).zip(a.iter().zip(&b)), compare);
    }
    if let (Some(a), Some(b)) = (Map::from_script(a), Map::from_script(b)) {
        if !a.keys().eq(b.keys()) {
            return Ok(Some(format!("the maps have the keys {:?} and {:?}", a.keys(), b.keys())));
        }
        return first_difference(a.keys().map(|key| format!("`{key}`")).zip(a.values().zip(b.values())), compare);
    }
    match (Number::from_script(a), Number::from_script(b)) {
        (Some(Number::Bool(a)), Some(Number::Bool(b))) => differ(a == b),
        (Some(Number::Bool(_)), _) | (_, Some(Number::Bool(_))) => unlike(),
        (Some(x), Some(y)) => {
            let ty = if matches!((x, y), (Number::Int(_), Number::Int(_))) { Type::I64 } else { Type::F64 };
            let scalar = |number| match number {
                Number::Int(int) if ty == Type::I64 => Ok(Scalar::from_bits(ty, int as u64)),
                _ => Scalar::new(ty, number),
            };
            let bound = tolerance.map(|stated| stated.bound("a number", (ty, 1.into()), None)).transpose()?;
            let tolerance = bound.map(|bound| bound.at(0, Type::F64));
            let close = tolerance.unwrap_or(Tolerance::Near { abs: 0.0, rel: 0.0 }).accepts(scalar(x)?, scalar(y)?);
            Ok((!close).then(|| {
                format!("{x} is not {y}{}", tolerance.map(|tolerance| format!(" ({tolerance})")).unwrap_or_default())
            }))
        }
        _ if a.type_id() != b.type_id() => unlike(),
        _ if a.is::<Type>() => differ(Type::from_script(a) == Type::from_script(b)),
        _ if a.is_string() || a.is_char() || a.is_unit() => differ(a.to_string() == b.to_string()),
        _ => unlike(),
    }
}

/// `b` is `exact` in the type of `a`.
fn tensor_difference(
    call: &Call,
    a: &Tensor,
    [b, exact]: [&Tensor; 2],
    tolerance: Option<&Stated>,
) -> Outcome<Option<String>> {
    if a.len() != b.len() {
        return Ok(Some(format!("the lengths differ: {a} and {b}")));
    } else if !a.is_flat() && !b.is_flat() && a.shape() != b.shape() {
        return Ok(Some(format!("the shapes differ: {a} and {b}")));
    }
    let layout = (a.ty(), a.shape().unless_flat().unwrap_or(b.shape()));
    let bound = tolerance.map_or(Ok(Tolerance::EXACT.into()), |stated| stated.bound("the tensor", layout, Some(b)))?;
    let difference = describe_difference(a, b, &bound);
    if difference.is_none() && tolerance.is_some() {
        warn(call, vacuity("the tensor", b.len(), wanted([b, exact], &bound)));
    } else if let (Some(_), Some(interceptor), None) =
        (&difference, &call.checker().probing.interceptor, &bound.abs_by_lane)
    {
        interceptor.tensors_differ([a, b], bound.at(0, a.ty()));
    }
    Ok(difference)
}

fn wanted<'a>([rounded, exact]: [&'a Tensor; 2], bound: &'a Bound) -> impl Iterator<Item = Wanted> + Clone {
    (0..rounded.len()).map(move |lane| Wanted {
        exact: exact.at(lane).number().to_f64(),
        value: rounded.at(lane),
        tolerance: bound.at(lane, rounded.ty()),
    })
}

/// What is in doubt about an array or a map as a whole, though each of its items has passed.
fn vacuity_of_items(call: &Call, [got, expected]: [&Dynamic; 2], tolerance: &Stated) -> Outcome<Option<Finding>> {
    let &Stated::Rule(rule) = tolerance else { return Ok(None) };
    if let Some(map) = Map::from_script(got) {
        let typed = map.iter().filter_map(|(name, it)| Some((name.as_str(), Tensor::from_script(it)?.ty())));
        return Ok(loosened_integers(&Vec::from_iter(typed), rule));
    }
    match Vec::<Dynamic>::from_script(expected).filter(|items| got.is_array() && items.iter().all(Dynamic::is_float)) {
        Some(items) => {
            Ok(vacuity("the array", items.len(), wanted([&call.tensor(Type::F64, &items)?; 2], &rule.into())))
        }
        None => Ok(None),
    }
}

fn warn(call: &Call, warning: Option<Finding>) {
    warning.into_iter().for_each(|warning| call.check_context().warn(warning.at(&call.at())));
}

fn first_difference<'a>(
    pairs: impl Iterator<Item = (String, (&'a Dynamic, &'a Dynamic))>,
    compare: impl Fn(&Dynamic, &Dynamic) -> Outcome<Option<String>>,
) -> Outcome<Option<String>> {
    for (place, (a, b)) in pairs {
        if let Some(difference) = compare(a, b)? {
            return Ok(Some(format!("at {place}: {difference}")));
        }
    }
    Ok(None)
}

/// Gives the finding's `kind`, `message`, `fix`, `line` and the `related_lines`.
fn expect_finding(call: &Call) -> Outcome {
    let (kind, closure): (Kind, _) = (call.arg(0)?, call.arg(1)?);
    // A check that failed before the closure is not the one expected, and one inside it must not wait.
    call.checker().settle()?;
    let earlier = call.host.state.borrow().failures.len();
    let not_run = call.host.state.borrow().checks_not_run.len();
    // A warning that the test already has would not be given again.
    let mut warnings = std::mem::take(&mut call.check_context().tally.warnings);
    let ended = call.invoke(&closure, []);
    let settled = call.checker().settle();
    std::mem::swap(&mut warnings, &mut call.check_context().tally.warnings);
    let (warned, others): (Vec<_>, Vec<_>) = warnings.into_iter().partition(|warning| warning.kind() == kind);
    others.into_iter().for_each(|warning| call.check_context().warn(warning));
    // A queued check has failed. Run at once, it would have ended the closure, so the later failure is dropped.
    if settled.is_err() && ended.is_err() {
        let failures = &mut call.state().failures;
        failures.truncate(earlier.max(failures.len().saturating_sub(1)));
    }
    let error = match settled.map_err(|failure| Stop::Rhai(call.raise(failure))).and(ended) {
        Ok(_) => {
            let none = || conclude(call, Some(format!("a `{kind}` finding was expected, but there was none")));
            return warned.first().map_or_else(none, |warning| found(call, warning));
        }
        Err(Stop::Rhai(error))
            if call.host.state.borrow().skipped.is_none() && !matches!(*error, EvalAltResult::ErrorTerminated(..)) =>
        {
            error
        }
        Err(stop) => return Err(stop),
    };
    let Failure { findings, unavailable, is_compile_error, .. } = call.host.explain(&error);
    let Some(finding) = first_of_kind(&findings, kind).filter(|_| kind != Kind::Internal && !unavailable) else {
        return Err(Stop::Rhai(error));
    };
    // Only the failure that ended the closure is expected. Most script mistakes are not among those that are kept.
    let mut state = call.state();
    if (kind != Kind::Script || is_compile_error) && state.failures.len() > earlier {
        state.failures.pop();
    }
    state.checks_not_run.truncate(not_run);
    found(call, finding)
}

/// Only the first finding counts. But an undefined value and the fault beside it may each be the cause of the other.
fn first_of_kind(findings: &[Finding], kind: Kind) -> Option<&Finding> {
    let firsts = Vec::from_iter(findings.iter().unique_by(|finding| finding.kind()).take(2));
    let count = if firsts.iter().any(|finding| finding.kind() == Kind::Uninitialized) { 2 } else { 1 };
    firsts.into_iter().take(count).find(|it| it.counts_as(kind))
}

fn found(call: &Call, finding: &Finding) -> Outcome {
    call.check_context().tally.verdicts += 1;
    let line = |at: &crate::base::Location| Dynamic::from_int(at.line.into());
    value(map_of([
        ("kind", finding.kind().to_string().into()),
        ("line", finding.at.as_ref().map(line).unwrap_or_default()),
        ("related_lines", finding.related.iter().map(|(_, at)| line(at)).collect()),
        ("fix", finding.advice().unwrap_or_default().into()),
        ("message", finding.to_string().into()),
    ]))
}
