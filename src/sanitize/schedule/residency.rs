//! How many workgroups a GPU holds at once. One that waits for a workgroup beyond those waits for ever.

use crate::lanes::WARP;
use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum TargetGpu {
    V100,
    T4,
    A100,
    A10,
    #[strum(to_string = "RTX3090")]
    Rtx3090,
    L4,
    L40S,
    #[strum(to_string = "RTX4090")]
    Rtx4090,
    #[default]
    H100,
    #[strum(to_string = "H100-PCIe")]
    H100Pcie,
    H200,
    B200,
}

impl TargetGpu {
    pub fn resident_workgroups(self, threads: usize, shared_bytes: usize) -> usize {
        let (multiprocessors, each) = self.occupancy(threads, shared_bytes);
        multiprocessors * each.max(1)
    }

    /// Its multiprocessors, and the workgroups that each holds. Registers can lower that further, but only the assembler
    /// knows how many a kernel takes.
    pub fn occupancy(self, threads: usize, shared_bytes: usize) -> (usize, usize) {
        // For one multiprocessor, from the CUDA programming guide's table of compute capabilities: its threads, its
        // workgroups, its KiB of shared memory, and the KiB of those that each workgroup loses to the system.
        let [sm_70, sm_75, sm_80] = [[2048, 32, 96, 0], [1024, 16, 64, 0], [2048, 32, 164, 1]];
        let [sm_86, sm_89, sm_90] = [[1536, 16, 100, 1], [1536, 24, 100, 1], [2048, 32, 228, 1]];
        let (multiprocessors, [most_threads, most_groups, shared, reserved]) = match self {
            Self::V100 => (80, sm_70),
            Self::T4 => (40, sm_75),
            Self::A100 => (108, sm_80),
            Self::A10 => (72, sm_86),
            Self::Rtx3090 => (82, sm_86),
            Self::L4 => (58, sm_89),
            Self::L40S => (142, sm_89),
            Self::Rtx4090 => (128, sm_89),
            Self::H100 | Self::H200 => (132, sm_90),
            Self::H100Pcie => (114, sm_90),
            Self::B200 => (148, sm_90),
        };
        let by_shared = shared * 1024 / (shared_bytes.next_multiple_of(128) + reserved * 1024).max(1);
        (multiprocessors, (most_threads / threads.next_multiple_of(WARP)).min(most_groups).min(by_shared))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_workgroups_or_shared_memory_limit_a_multiprocessor() {
        let held = [(1024, 0), (33, 0), (1, 0), (32, 75 * 1024), (32, 75 * 1024 + 1)];
        assert_eq!(
            held.map(|(threads, bytes)| TargetGpu::H100.resident_workgroups(threads, bytes) / 132),
            [2, 32, 32, 3, 2]
        );
        assert_eq!(TargetGpu::T4.resident_workgroups(1024, 0), 40);
    }
}
