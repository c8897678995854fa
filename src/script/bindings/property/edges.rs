//! What a property's first cases hold: the sizes and values at which kernels tend to go wrong.

use crate::{
    data::{DataError, Edge, Number, Rng, Scalar, Tensor},
    script::call::Outcome,
};
use itertools::Itertools;
use rhai::INT;
use std::ops::Range;

/// Around these lie the ends of a warp, of the usual workgroups and tiles, and of the largest workgroup.
const SIZES: [INT; 6] = [32, 0, 128, 256, 64, 1024];
/// The cases of the least and the greatest of each range.
const EXTREME_CASES: usize = 2;
/// By this case every edge has had its turn.
pub(super) const EDGE_CASES: usize = EXTREME_CASES + 3 * SIZES.len() + 1;

/// What the generators of one case share.
pub(super) struct Draw {
    pub case: usize,
    /// Equal ranges of extents give equal extents.
    pub extent_seed: u64,
    /// Then each range of extents needs a stream of its own.
    pub has_shapes: bool,
    pub has_edges: bool,
}

impl Draw {
    /// The case's place among those that are given to edges.
    fn edge_case(&self) -> Option<usize> {
        self.case.checked_sub(EXTREME_CASES).filter(|_| self.has_edges)
    }

    /// A number of the range, which `bits` decide once the edges are used up.
    pub fn number(&self, range: &Range<INT>, turn: usize, bits: u64) -> INT {
        let near = SIZES.iter().flat_map(|size| [size + 1, *size, size - 1]).chain([range.start.saturating_add(1)]);
        let edges = near.filter(|size| range.contains(size)).unique().collect_vec();
        match (self.case, self.edge_case()) {
            (0, _) => range.start,
            (1, _) => range.end - 1,
            (_, Some(place)) if place < edges.len() => edges[(place + turn) % edges.len()],
            _ => range.start.wrapping_add((bits % range.end.abs_diff(range.start)) as INT),
        }
    }

    pub fn extent(&self, extents: &Range<usize>) -> usize {
        let own = Rng::new(self.extent_seed).ahead(extents.start ^ extents.end.rotate_left(20) & u32::MAX as usize);
        self.number(
            &(extents.start as INT..extents.end as INT),
            0,
            if self.has_shapes { own } else { self.extent_seed },
        ) as usize
    }

    /// In an early case, fills a row with one edge value that lies within the bounds. A flat tensor is one row.
    pub fn with_edge_row(&self, lanes: Tensor, bounds: Option<[Number; 2]>, turn: usize) -> Outcome<Tensor> {
        let (ty, shape) = (lanes.ty(), lanes.shape());
        let is_allowed = |value: &Scalar| {
            bounds.is_none_or(|[low, high]| (low.to_f64()..high.to_f64()).contains(&value.number().to_f64()))
        };
        let numbers = [Number::Float(f64::NEG_INFINITY)].into_iter().chain(bounds.map(|[low, _]| low));
        let classes = Edge::all(ty).filter_map(|edge| Some(Scalar::from_bits(ty, *edge.bits(ty)?.1.start())));
        let values =
            numbers.filter_map(|number| Scalar::new(ty, number).ok()).chain(classes).filter(is_allowed).collect_vec();
        let Some(place) = self.edge_case().filter(|&place| place < values.len() && lanes.len() > 0) else {
            return Ok(lanes);
        };
        let (value, row_len) = (values[(place + turn) % values.len()], shape[shape.len() - 1]);
        let row = self.extent_seed as usize % (lanes.len() / row_len);
        let bits =
            |lane: usize| Ok::<_, DataError>(if lane / row_len == row { value.bits } else { lanes.at(lane).bits });
        Ok(Tensor::try_tabulate(ty, lanes.len(), bits)?.shaped(&shape)?)
    }
}
