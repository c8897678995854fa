//! A mismatch as a report draws it: where the wrong lanes lie, and how far off they are.
//!
//! It has the same small size whatever that of the buffer.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub buffer: String,
    pub actual_from: String,
    pub expected_from: String,
    pub tolerance: String,
    pub compared: usize,
    pub wrong: usize,
    /// As the test gave it.
    pub shape: Option<Vec<usize>>,
    /// Lanes in each row of the buffer, as the map lays it out.
    pub columns: usize,
    /// The rows and columns that one character of the map stands for.
    pub cell: [usize; 2],
    /// A space where nothing was compared, `0` where all is right, and `1` to `9` by the share of wrong lanes.
    pub map: Vec<String>,
    pub first_wrong: Vec<WrongLane>,
    /// For floats. Entry `k` counts the lanes whose distance in ULP is a number of `k` bits.
    pub ulp_histogram: Vec<usize>,
    #[serde(default)]
    pub largest_ulp: Option<u64>,
    /// Lanes where just one side is NaN, and so at no distance.
    pub lone_nans: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrongLane {
    pub lane: usize,
    /// The value, and its bits.
    pub expected: [String; 2],
    pub actual: [String; 2],
    pub ulp: Option<u64>,
}
