//! How a launch's threads are laid out.

use serde::{Deserialize, Serialize};

pub const WARP: usize = 32;
/// The threads that run a `wgmma` together.
pub const WARPGROUP: usize = 4 * WARP;

/// Which threads share a piece of memory: all, those of a workgroup, or one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    Global,
    Shared,
    Local,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, derive_more::Display)]
#[display("thread {} of {}", name(geometry.thread_position(*index), geometry.workgroup), geometry.name_group(*group))]
pub struct Thread {
    geometry: Geometry,
    /// The workgroup's number in the grid, and the thread's in the workgroup, with x counting fastest. The workgroups of a
    /// cluster have neighbouring numbers, in the order of their ranks.
    pub group: u32,
    pub index: usize,
}

impl Thread {
    pub fn name_group(&self) -> String {
        self.geometry.name_group(self.group)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// In workgroups. It divides the grid.
    pub cluster: [u32; 3],
}

impl Geometry {
    pub fn groups(&self) -> u64 {
        self.grid.iter().map(|&extent| u64::from(extent)).product()
    }

    /// Threads in one workgroup.
    pub fn threads(&self) -> usize {
        self.workgroup.iter().product::<u32>() as usize
    }

    /// Workgroups in one cluster.
    pub fn cluster_size(&self) -> u32 {
        self.cluster.iter().product()
    }

    pub fn group_position(&self, group: u32) -> [u32; 3] {
        if self.cluster == [1; 3] {
            return position(group, self.grid);
        }
        let clusters = [0, 1, 2].map(|axis| self.grid[axis] / self.cluster[axis]);
        let (outer, inner) =
            (position(group / self.cluster_size(), clusters), position(group % self.cluster_size(), self.cluster));
        [0, 1, 2].map(|axis| outer[axis] * self.cluster[axis] + inner[axis])
    }

    pub fn thread_position(&self, thread: usize) -> [u32; 3] {
        position(thread as u32, self.workgroup)
    }

    pub fn name_group(&self, group: u32) -> String {
        format!("workgroup {}", name(self.group_position(group), self.grid))
    }

    pub fn thread(&self, group: u32, index: usize) -> Thread {
        Thread { geometry: *self, group, index }
    }
}

fn position(flat: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    if flat < width {
        return [flat, 0, 0];
    }
    [flat % width, flat / width % height, flat / width / height]
}

fn name(position: [u32; 3], extents: [u32; 3]) -> String {
    match (extents, position) {
        ([_, 1, 1], [x, ..]) => x.to_string(),
        ([_, _, 1], [x, y, _]) => format!("({x}, {y})"),
        (_, [x, y, z]) => format!("({x}, {y}, {z})"),
    }
}
