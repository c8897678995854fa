//! The shape of a tensor or a buffer.

use super::DataError;
use itertools::Itertools;
use std::sync::Arc;

/// NumPy's limit for most of its life.
const MAX_AXES: usize = 32;

/// The length of each axis, the outermost first. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Deref, derive_more::Display)]
#[deref(forward)]
#[display("{_0:?}")]
pub struct Extents(Arc<[usize]>);

impl From<usize> for Extents {
    fn from(len: usize) -> Self {
        Self([len].into())
    }
}

impl Extents {
    /// With no axis it is the shape of one number, `[1]`.
    pub fn new(extents: impl IntoIterator<Item = usize>) -> Result<Self, DataError> {
        let extents: Arc<[usize]> = extents.into_iter().collect();
        // An empty axis would hide the others from the limit on a tensor's size.
        let spanned = extents.iter().try_fold(1usize, |lanes, &extent| lanes.checked_mul(extent.max(1)));
        if extents.len() > MAX_AXES || spanned.is_none_or(|lanes| lanes > 1 << 48) {
            let message = format!("the shape [{}] is too large", extents.iter().take(MAX_AXES + 1).format(", "));
            return Err(DataError::malformed(message, format!("use fewer lanes, and at most {MAX_AXES} axes")));
        }
        Ok(if extents.is_empty() { 1.into() } else { Self(extents) })
    }

    pub fn lanes(&self) -> usize {
        self.iter().product()
    }

    pub fn is_flat(&self) -> bool {
        self.len() == 1
    }

    /// `None` for a flat shape, which says no more than a length does.
    pub fn unless_flat(&self) -> Option<Self> {
        (!self.is_flat()).then(|| self.clone())
    }

    /// The same with one axis changed.
    pub fn with(&self, axis: usize, extent: usize) -> Self {
        Self(self.iter().enumerate().map(|(index, &own)| if index == axis { extent } else { own }).collect())
    }

    /// An axis as a script names it, where -1 is the last.
    pub fn axis(&self, axis: i64) -> Result<usize, DataError> {
        let count = self.len() as i64;
        if !(-count..count).contains(&axis) {
            let fix = format!("use an axis from {} to {}; `t.reshape(shape)` gives a tensor more", -count, count - 1);
            return Err(DataError::malformed(format!("the shape {self} has no axis {axis}"), fix));
        }
        Ok(axis.rem_euclid(count) as usize)
    }

    /// The index along each axis of a lane.
    pub fn coordinates(&self, mut lane: usize) -> Vec<usize> {
        let mut indices = vec![0; self.len()];
        for (index, &extent) in indices.iter_mut().zip(self.iter()).rev() {
            (*index, lane) = (lane % extent.max(1), lane / extent.max(1));
        }
        indices
    }

    /// Whether one is the other with some axes joined, as `[6, 4]` is `[2, 3, 4]`. A flat shape fits any of its length.
    pub fn fits(&self, other: &Self) -> bool {
        let strides = |shape: &Self| Vec::from_iter((0..=shape.len()).map(|axis| shape[axis..].iter().product()));
        let (own, others): (Vec<usize>, _) = (strides(self), strides(other));
        let is_within = |few: &[usize], many: &[usize]| few.iter().all(|stride| many.contains(stride));
        self.lanes() == other.lanes() && (self.lanes() == 0 || is_within(&own, &others) || is_within(&others, &own))
    }
}
