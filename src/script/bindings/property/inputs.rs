//! The inputs of a property: how they are drawn, and made simpler.

use super::edges::Draw;
use crate::{
    data::{Extents, Number, Rng, Scalar, Tensor, Type, corpus, shrink},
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
    /// The extents that each axis can have. There is at least one axis.
    pub axes: Vec<Range<usize>>,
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

    pub fn is_shaped(&self) -> bool {
        matches!(self, Self::Tensors(tensors) if tensors.axes.len() > 1)
    }

    /// Along the first axis.
    pub fn lens(&self) -> Option<&Range<usize>> {
        if let Self::Tensors(tensors) = self { tensors.axes.first() } else { None }
    }

    /// `turn` is the generator's place among the property's, so that two ranges do not meet their edges in step.
    pub fn draw(&self, case: &Draw, turn: usize, rng: &mut Rng) -> Outcome<Drawn> {
        Ok(match self {
            Self::Whole(range) => Tensor::from_bits(Type::I64, &[case.number(range, turn, rng.bits()) as u64])?,
            Self::Choice(choices) => {
                let place = case.number(&(0..choices.len() as INT), turn, rng.bits());
                Tensor::from_bits(Type::U64, &[place as u64])?
            }
            Self::Number(ty) => case.with_edge_row(corpus::edge_heavy(*ty, 1, rng)?, None, turn)?,
            Self::Tensors(Tensors { ty, axes, bounds }) => {
                let shape = Extents::new(axes.iter().map(|extents| case.extent(extents)))?;
                let lanes = match bounds {
                    Some([low, high]) => rng.tensor(*ty, shape.lanes(), *low, *high)?,
                    None => corpus::edge_heavy(*ty, shape.lanes(), rng)?,
                };
                case.with_edge_row(lanes.shaped(&shape)?, *bounds, turn)?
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
        let shaped = |lanes: &Tensor| lanes.clone().shaped(&drawn.shape()).unwrap_or_else(|_| lanes.clone());
        shaped(&shrink::simplest_tensor(drawn, |candidate| candidate.iter().all(allows) && fails(&shaped(candidate))))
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
            Self::Tensors(_) if drawn.len() > MAX_LANES_SHOWN => drawn.to_string(),
            Self::Tensors(_) if drawn.is_flat() => writer::tensor(drawn),
            Self::Tensors(_) => format!("{}.reshape({})", writer::tensor(drawn), drawn.shape()),
        }
    }
}

impl Tensors {
    pub fn new(call: &Call) -> Outcome<Self> {
        let extents = |given: &Dynamic| {
            let range = || {
                Range::<INT>::from_script(given).and_then(|it| Some(it.start.try_into().ok()?..it.end.try_into().ok()?))
            };
            usize::from_script(given).map(|len| len..len + 1).or_else(range).filter(|extents| !extents.is_empty())
        };
        let given = Vec::from_script(&call.args[1]).unwrap_or_else(|| vec![call.args[1].clone()]);
        let Some(axes) = given.iter().map(extents).collect::<Option<Vec<_>>>().filter(|axes| !axes.is_empty()) else {
            return mistake(
                "these are no lengths of a tensor",
                "give a range such as 1..100, or one for each axis: [1..8, 32]",
            );
        };
        let bounds = match (call.optional::<Number>(2)?, call.optional::<Number>(3)?) {
            (None, _) => None,
            (Some(low), Some(high)) if low.to_f64() <= high.to_f64() && (high.to_f64() - low.to_f64()).is_finite() => {
                Some([low, high])
            }
            _ => return mistake("these are no bounds", "give two finite numbers, the lower first, or neither"),
        };
        Ok(Self { ty: call.arg(0)?, axes, bounds })
    }
}
