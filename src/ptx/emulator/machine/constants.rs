//! What all workgroups of a launch have in common, and the values that no instruction changes.

use crate::{
    lanes::{Geometry, transfer::little_endian},
    ptx::emulator::{
        DeviceState, address,
        code::{Fixed, MULTIPROCESSORS, Program},
        shared_layout::SharedLayout,
    },
};

const SHARED_ALLOCATION_UNIT: usize = 128;

pub struct LaunchConstants<'k> {
    pub program: &'k Program,
    pub geometry: Geometry,
    pub params: &'k [u8],
    pub buffers: usize,
    pub placements: Option<&'k [address::Placement]>,
    pub shared_bytes: usize,
    pub shared: SharedLayout,
    pub device: &'k DeviceState,
    pub is_explicit_cluster: bool,
    pub is_scripted: bool,
    pub lacks_grid_barrier: bool,
}

impl LaunchConstants<'_> {
    /// Its index among the global regions.
    pub(super) fn first_heap_block(&self) -> usize {
        self.buffers + address::FIRST_VARIABLE + self.program.variables.len()
    }

    pub(super) fn value_of(&self, fixed: Fixed, group: u32, lane: usize) -> u64 {
        let geometry = &self.geometry;
        match fixed {
            Fixed::Constant(value) => value,
            Fixed::Hoisted => 0,
            Fixed::Param { offset, size } => little_endian(&self.params[offset..offset + size]),
            Fixed::Thread(axis) => geometry.thread_position(lane)[axis].into(),
            Fixed::WorkgroupSize(axis) => geometry.workgroup[axis].into(),
            Fixed::Workgroup(axis) => geometry.group_position(group)[axis].into(),
            Fixed::GridSize(axis) => geometry.grid[axis].into(),
            Fixed::Shared(index) => self.shared.start(index, (group % geometry.cluster_size()) as usize),
            Fixed::Cluster(axis) => (geometry.group_position(group)[axis] / geometry.cluster[axis]).into(),
            Fixed::Clusters(axis) => (geometry.grid[axis] / geometry.cluster[axis]).into(),
            Fixed::PlaceInCluster(axis) => (geometry.group_position(group)[axis] % geometry.cluster[axis]).into(),
            Fixed::ClusterExtent(axis) => geometry.cluster[axis].into(),
            Fixed::Rank => (group % geometry.cluster_size()).into(),
            Fixed::Ranks => geometry.cluster_size().into(),
            Fixed::IsExplicitCluster => self.is_explicit_cluster.into(),
            Fixed::GridBarrier { .. } if self.lacks_grid_barrier => 0,
            Fixed::GridBarrier { shift } => address::of_own_region(address::GRID_WORKSPACE) >> shift & 0xffff_ffff,
            Fixed::Lane => lane as u64 % 32,
            Fixed::Warp => lane as u64 / 32,
            Fixed::LaneMask(wanted) => {
                let own = 1u32 << (lane % 32);
                let parts = [own - 1, own, !(own - 1) ^ own];
                parts.into_iter().zip(wanted).map(|(part, wanted)| if wanted { u64::from(part) } else { 0 }).sum()
            }
            Fixed::Multiprocessor => u64::from(group) % MULTIPROCESSORS,
            Fixed::DynamicSharedBytes => self.shared_bytes as u64,
            Fixed::TotalSharedBytes => {
                (self.program.static_shared_bytes() + self.shared_bytes).next_multiple_of(SHARED_ALLOCATION_UNIT) as u64
            }
        }
    }
}
