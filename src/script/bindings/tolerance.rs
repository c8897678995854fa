//! Tolerances as scripts state them.

use crate::{
    array,
    check::Run,
    data::{Bound, Extents, Tensor, Tolerance, Type},
    script::{
        call::{Call, Options, Outcome, mistake},
        convert::{FromScript, describe},
    },
};
use rhai::{Dynamic, Map};

/// A tolerance that has not met its tensor yet.
pub(super) enum Stated {
    Rule(Tolerance),
    Torch,
    ByLane { abs: Tensor, rel: f64 },
}

impl Stated {
    /// `"torch"`, a map of `ulp`, or of `abs` and `rel`, or what `abs` alone would be given.
    pub fn new(call: &Call, given: &Dynamic) -> Outcome<Self> {
        let stated = match Map::from_script(given) {
            Some(map) => Self::among(call, &call.known_options(map, &["ulp", "abs", "rel"])?)?,
            None if given.is_string() && given.to_string() == "torch" => Some(Self::Torch),
            None if given.is_string() => None,
            None => Some(Self::near(call, given, 0.0)?),
        };
        let message = || {
            if given.is_map() {
                "the tolerance is empty".into()
            } else {
                format!("{} is no tolerance", describe(given))
            }
        };
        stated.map_or_else(|| mistake(message(), "give `#{ ulp: n }`, `#{ abs: x, rel: y }` or \"torch\""), Ok)
    }

    /// From the options `ulp`, `abs` and `rel`.
    fn among(call: &Call, options: &Options) -> Outcome<Option<Self>> {
        match (options.get::<usize>("ulp")?, options.get::<Dynamic>("abs")?, options.get("rel")?) {
            (ulp, None, None) => Ok(ulp.map(|ulp| Self::Rule(Tolerance::Ulp(ulp as u64)))),
            (None, abs, rel) => Self::near(call, &abs.unwrap_or(Dynamic::ZERO), rel.unwrap_or(0.0)).map(Some),
            _ => mistake("`ulp` and `abs` or `rel` are two different rules", "give one of them"),
        }
    }

    fn near(call: &Call, abs: &Dynamic, rel: f64) -> Outcome<Self> {
        let rel = valid(rel)?;
        if abs.is::<Tensor>() || abs.is_array() {
            return Ok(Self::ByLane { abs: array::cast(&call.tensor_like(Type::F64, abs)?, Type::F64)?, rel });
        }
        Ok(Self::Rule(Tolerance::Near { abs: valid(call.convert(abs, || "the option `abs`".into())?)?, rel }))
    }

    fn fits(&self, shape: &Extents) -> bool {
        let Self::ByLane { abs, .. } = self else { return true };
        abs.shape().fits(shape)
            || array::common_shape([abs.shape(), shape.clone()].into_iter()).is_ok_and(|it| it == *shape)
    }

    /// For `what`, which has this type and shape. A lane that is expected to be NaN or infinite needs no finite bound.
    pub fn bound(&self, what: &str, (ty, shape): (Type, Extents), expected: Option<&Tensor>) -> Outcome<Bound> {
        let (abs, rel) = match self {
            Self::Rule(tolerance) => return Ok((*tolerance).into()),
            Self::Torch => return Ok(Tolerance::torch(ty).into()),
            Self::ByLane { abs, rel } => (abs, *rel),
        };
        if !self.fits(&shape) {
            let message = format!("`abs` has the shape {}, but {what} has {shape}", abs.shape());
            return mistake(message, "give a bound for each lane, or a tensor that broadcasts to them");
        }
        let lanes = if abs.len() == shape.lanes() { abs.clone() } else { array::broadcast(abs, &shape)? };
        let expected = expected.filter(|expected| expected.len() == lanes.len());
        let bound = |lane: usize| match expected.is_some_and(|it| !it.at(lane).number().to_f64().is_finite()) {
            true => Ok(0),
            false => valid(lanes.at(lane).number().to_f64()).map(f64::to_bits),
        };
        let abs_by_lane = Some(Tensor::try_tabulate(Type::F64, lanes.len(), bound)?);
        Ok(Bound { tolerance: Tolerance::Near { abs: 0.0, rel }, abs_by_lane })
    }
}

fn valid(bound: f64) -> Outcome<f64> {
    match bound.is_finite() && bound >= 0.0 {
        true => Ok(bound),
        false => mistake(format!("a tolerance cannot be {bound}"), "give a finite number that is 0 or more"),
    }
}

type BoundsByOutput = Vec<(String, Bound)>;

/// A check's own tolerance, if it states a plain one, and those of single outputs.
pub(super) fn of_check(
    call: &Call,
    options: &Options,
    run: &Run,
    expect: &[(String, Tensor)],
) -> Outcome<(Option<Tolerance>, BoundsByOutput)> {
    let (mut common, mut by_output) = (Stated::among(call, options)?, Vec::new());
    match options.get::<Dynamic>("tolerance")? {
        Some(given) if given.is_map() => by_output = options.entries::<Dynamic>("tolerance")?,
        Some(_) if common.is_some() => {
            return mistake("the check has two tolerances for all outputs", "give one of them");
        }
        Some(given) => common = Some(Stated::new(call, &given)?),
        None => {}
    }
    let bound = |name: &str, stated: &Stated| -> Outcome<_> {
        let first_name = run.first_name(name, "tolerance")?;
        let expected =
            expect.iter().find(|(known, _)| run.first_name(known, "expect").is_ok_and(|it| it == first_name));
        let layout = run.writable_layout(name, "tolerance")?;
        Ok((first_name.to_string(), stated.bound(&format!("`{name}`"), layout, expected.map(|(_, it)| it))?))
    };
    let own = by_output.iter().map(|(name, given)| bound(name, &Stated::new(call, given)?));
    let mut bounds = own.collect::<Outcome<Vec<_>>>()?;
    let stated = match common {
        Some(Stated::Rule(tolerance)) => return Ok((Some(tolerance), bounds)),
        Some(stated) => stated,
        None => return Ok((None, bounds)),
    };
    // It goes to the floats that it fits, or else to the integers. The rest must be exact.
    let mut others =
        Vec::from_iter(run.writable_buffers().filter(|(name, ..)| bounds.iter().all(|(known, _)| known != name)));
    let has_floats = others.iter().any(|(_, ty, _)| ty.is_float());
    others.retain(|(_, ty, _)| ty.is_float() == has_floats);
    let fits = |name: &str| run.writable_layout(name, "abs").is_ok_and(|(_, shape)| stated.fits(&shape));
    let fits_none = !others.iter().any(|(name, ..)| fits(name));
    for (name, ..) in others.into_iter().filter(|(name, ..)| fits_none || fits(name)) {
        bounds.push(bound(name, &stated)?);
    }
    Ok((Some(Tolerance::EXACT), bounds))
}
