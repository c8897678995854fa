//! The inputs of a property: how they are drawn, and made simpler.

use crate::{
    data::{Number, Rng, Scalar, Tensor, Type, corpus, shrink},
    script::{
        call::{Call, Outcome, mistake},
        convert::{FromScript, describe, from_script, plain},
        deep_copy::deep_copy,
        writer,
    },
};
use rhai::{Dynamic, INT};
use std::ops::Range;

/// A longer tensor is shown by its first lanes.
const MAX_LANES_SHOWN: usize = 64;

/// What `tensors` gives.
#[derive(Clone)]
pub(in crate::script) struct Tensors {
    pub ty: Type,
    pub lens: Range<usize>,
    pub bounds: Option<[Number; 2]>,
}

from_script! { Tensors, "what `tensors` gives"; }

pub(super) enum Generator {
    Whole(Range<INT>),
    Choice(Vec<Dynamic>),
    Number(Type),
    Tensors(Tensors),
}

/// A generator's value: a tensor, or for the others its one lane, which for a choice holds the place.
pub(super) type Drawn = Tensor;

impl Generator {
    pub fn new(name: &str, given: &Dynamic) -> Outcome<Self> {
        let found = (Range::from_script(given).filter(|range: &Range<INT>| !range.is_empty()).map(Self::Whole))
            .or_else(|| Vec::from_script(given).filter(|choices: &Vec<_>| !choices.is_empty()).map(Self::Choice))
            .or_else(|| Type::from_script(given).map(Self::Number))
            .or_else(|| Tensors::from_script(given).map(Self::Tensors));
        let fix = "give a range or an array that is not empty, a type, or `tensors(TYPE, 1..100)`";
        found.map_or_else(|| mistake(format!("no value can be drawn for `{name}` from {}", describe(given)), fix), Ok)
    }

    pub fn lens(&self) -> Option<&Range<usize>> {
        if let Self::Tensors(tensors) = self { Some(&tensors.lens) } else { None }
    }

    /// The first case has the least of each range, and the second the greatest. All generators of a case share
    /// `length_seed`, so that equal ranges of lengths give equal lengths.
    pub fn draw(&self, case: usize, length_seed: u64, rng: &mut Rng) -> Outcome<Drawn> {
        let below = |count: u64, bits: u64| [0, count - 1].get(case).copied().unwrap_or(bits % count);
        Ok(match self {
            Self::Whole(range) => {
                let offset = below(range.end.abs_diff(range.start), rng.bits());
                Tensor::from_bits(Type::I64, &[(range.start as u64).wrapping_add(offset)])?
            }
            Self::Choice(choices) => Tensor::from_bits(Type::U64, &[below(choices.len() as u64, rng.bits())])?,
            Self::Number(ty) => corpus::edge_heavy(*ty, 1, rng)?,
            Self::Tensors(Tensors { ty, lens, bounds }) => {
                let len = lens.start + below(lens.len() as u64, length_seed) as usize;
                match bounds {
                    Some([low, high]) => rng.tensor(*ty, len, *low, *high)?,
                    None => corpus::edge_heavy(*ty, len, rng)?,
                }
            }
        })
    }

    /// As simple as it can be while it `fails`, and could have been drawn. Its length stays.
    pub fn simplest(&self, drawn: &Drawn, mut fails: impl FnMut(&Drawn) -> bool) -> Drawn {
        let allows = |value: Scalar| match self {
            Self::Whole(range) => range.contains(&(value.bits as INT)),
            Self::Choice(choices) => value.bits < choices.len() as u64,
            Self::Tensors(Tensors { bounds: Some([low, high]), .. }) => {
                let value = value.number().to_f64();
                value == low.to_f64() || (low.to_f64()..high.to_f64()).contains(&value)
            }
            Self::Number(_) | Self::Tensors(_) => true,
        };
        shrink::simplest_tensor(drawn, |candidate| candidate.iter().all(allows) && fails(candidate))
    }

    pub fn value(&self, drawn: &Drawn) -> Outcome {
        match self {
            Self::Whole(_) | Self::Number(_) => Ok(plain(drawn.at(0))),
            Self::Choice(choices) => deep_copy(&choices[drawn.at(0).bits as usize]),
            Self::Tensors(_) => Ok(Dynamic::from(drawn.clone())),
        }
    }

    pub fn show(&self, drawn: &Drawn) -> String {
        match self {
            Self::Whole(_) | Self::Number(_) => drawn.at(0).to_string(),
            Self::Choice(choices) => describe(&choices[drawn.at(0).bits as usize]),
            Self::Tensors(_) if drawn.len() <= MAX_LANES_SHOWN => writer::tensor(drawn),
            Self::Tensors(_) => drawn.to_string(),
        }
    }
}

impl Tensors {
    pub fn new(call: &Call) -> Outcome<Self> {
        let lens = match usize::from_script(&call.args[1]) {
            Some(len) => Some(len..len + 1),
            None => {
                call.arg::<Range<INT>>(1).map(|lens| Some(lens.start.try_into().ok()?..lens.end.try_into().ok()?))?
            }
        };
        let Some(lens) = lens.filter(|lens| !lens.is_empty()) else {
            return mistake("these are no lengths of a tensor", "give a range such as 1..100");
        };
        let bounds = match (call.optional::<Number>(2)?, call.optional::<Number>(3)?) {
            (None, _) => None,
            (Some(low), Some(high)) if low.to_f64() <= high.to_f64() && (high.to_f64() - low.to_f64()).is_finite() => {
                Some([low, high])
            }
            _ => return mistake("these are no bounds", "give two finite numbers, the lower first, or neither"),
        };
        Ok(Self { ty: call.arg(0)?, lens, bounds })
    }
}
