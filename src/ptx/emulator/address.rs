//! The addresses that a kernel sees.
//!
//! Every buffer and variable lies far from the next, so an address names the region that it was
//! derived from even when it has run past that region's end.
//!
//! | generic address | holds |
//! |---|---|
//! | below `1 << 40` | nothing: null, and shared or local offsets that missed their `cvta` |
//! | `1 << 40`, `2 << 40` | the windows onto shared and local memory |
//! | `3 << 40` | functions |
//! | even multiples from `4 << 40` | the emulator's own regions, and then the module's variables |
//! | odd multiples from `5 << 40` | the buffers |
//! | multiples of `1 << 32` above `1 << 62` | the blocks of the heap |
//!
//! A whole program's buffers and variables lie where it was told that they do, each at its [`Placement`].

use super::shared_layout::SharedLayout;
use crate::lanes::{Space, all_lie_in};
use std::ops::Range;

const GLOBAL_SHIFT: u32 = 40;
const LOCAL_SHIFT: u32 = 20;
const HEAP_SHIFT: u32 = 32;
const HEAP: u64 = 1 << 62;
const FIRST_GLOBAL_SLOT: u64 = 4;
const FUNCTIONS: u64 = 3 << GLOBAL_SHIFT;
const FIRST_LOCAL_OFFSET: u64 = 1024;
/// A generic address cut to 32 bits must not pass for a shared or local one.
const WINDOW_SKEW: u64 = 3 << 30;

/// How many shared and local regions a workgroup can have.
pub const MAX_GROUP_REGIONS: usize = (i32::MAX >> LOCAL_SHIFT) as usize;
/// The largest shared or local variable whose every byte is nearer to it than to the next.
pub const MAX_GROUP_REGION_BYTES: usize = 1 << (LOCAL_SHIFT - 1);

/// Indices among the regions that follow the launch's buffers.
pub const PARAMS: usize = 0;
pub const GRID_WORKSPACE: usize = 1;
pub const FIRST_VARIABLE: usize = 2;

pub const fn of_own_region(index: usize) -> u64 {
    (FIRST_GLOBAL_SLOT + 2 * index as u64) << GLOBAL_SHIFT
}

pub fn of_variable(index: usize) -> u64 {
    of_own_region(FIRST_VARIABLE + index)
}

/// It is the same for every kernel, so a pointer stays right from one launch to the next.
pub fn of_buffer(buffer: usize) -> u64 {
    of_own_region(buffer) + (1 << GLOBAL_SHIFT)
}

/// In its own space.
pub fn of_local_region(index: usize) -> u64 {
    ((index as u64) << LOCAL_SHIFT) + FIRST_LOCAL_OFFSET
}

pub fn of_heap_block(block: usize) -> u64 {
    HEAP.wrapping_add((block as u64 + 1) << HEAP_SHIFT)
}

pub fn of_function(index: usize) -> u64 {
    FUNCTIONS + index as u64 * 16
}

/// Its index in the module whose functions are numbered from `first` on.
pub fn function_at(address: u64, first: usize) -> Option<usize> {
    address.checked_sub(of_function(first)).filter(|offset| offset % 16 == 0).map(|offset| (offset / 16) as usize)
}

/// What `cvta` adds to an address of the space.
pub fn window(space: Space) -> u64 {
    match space {
        Space::Global => 0,
        Space::Shared => (1 << GLOBAL_SHIFT) + WINDOW_SKEW,
        Space::Local => (2 << GLOBAL_SHIFT) + WINDOW_SKEW,
    }
}

fn nearest(address: u64, shift: u32) -> u64 {
    address.wrapping_add(1 << (shift - 1)) >> shift
}

/// The space that a generic address lies in.
pub fn space_of(generic: u64) -> Space {
    match nearest(generic, GLOBAL_SHIFT) {
        1 => Space::Shared,
        2 => Space::Local,
        _ => Space::Global,
    }
}

/// What an address seems to have been derived from. It may turn out not to exist.
#[derive(Clone, Copy)]
pub enum Target {
    Buffer(usize),
    /// One of the regions that follow the buffers.
    Own(usize),
    HeapBlock(usize),
    Shared {
        rank: usize,
        index: usize,
    },
    Local(usize),
}

/// The address of a buffer that does not lie at [`of_buffer`], and the addresses that count as derived from it.
#[derive(Clone)]
pub struct Placement {
    pub start: u64,
    pub zone: Range<u64>,
}

/// The addresses that are nearer to one region than to any other.
#[derive(Clone, Copy)]
pub struct Zone {
    pub target: Target,
    start: u64,
    first: u64,
    len: u64,
}

impl Zone {
    /// `space` is `None` for a generic address. `placements` are by buffer, and in the order of their addresses.
    pub fn of(
        address: u64,
        space: Option<Space>,
        shared: &SharedLayout,
        placements: Option<&[Placement]>,
    ) -> Option<Self> {
        if let (Some(all), None | Some(Space::Global)) = (placements, space) {
            let index = all.partition_point(|it| it.zone.end <= address);
            let Some(Placement { start, zone }) = all.get(index).filter(|it| it.zone.contains(&address)) else {
                return Self::of(address, space, shared, None).filter(|it| !matches!(it.target, Target::Buffer(_)));
            };
            return Some(Self {
                target: Target::Buffer(index),
                start: *start,
                first: zone.start,
                len: zone.end - zone.start,
            });
        }
        let (space, window) = match space {
            Some(space) => (space, 0),
            None => (space_of(address), window(space_of(address))),
        };
        let around = |target, start: u64, shift: u32| Self {
            target,
            start,
            first: start.wrapping_sub(1 << (shift - 1)),
            len: 1 << shift,
        };
        Some(match space {
            Space::Shared => {
                let (rank, index, start, reach) = shared.nearest(address.wrapping_sub(window) as i64)?;
                let [start, first] = [start, reach.start].map(|it| window.wrapping_add_signed(it));
                Self { target: Target::Shared { rank, index }, start, first, len: (reach.end - reach.start) as u64 }
            }
            Space::Local => {
                let index = nearest(address.wrapping_sub(window + FIRST_LOCAL_OFFSET), LOCAL_SHIFT) as usize;
                around(Target::Local(index), window.wrapping_add(of_local_region(index)), LOCAL_SHIFT)
            }
            Space::Global => match nearest(address, GLOBAL_SHIFT).checked_sub(FIRST_GLOBAL_SLOT)? as usize {
                _ if address >= HEAP => {
                    let block = nearest(address - HEAP, HEAP_SHIFT).checked_sub(1)? as usize;
                    around(Target::HeapBlock(block), of_heap_block(block), HEAP_SHIFT)
                }
                slot if slot % 2 == 0 => around(Target::Own(slot / 2), of_own_region(slot / 2), GLOBAL_SHIFT),
                slot => around(Target::Buffer(slot / 2), of_buffer(slot / 2), GLOBAL_SHIFT),
            },
        })
    }

    pub fn space(&self) -> Space {
        match self.target {
            Target::Shared { .. } => Space::Shared,
            Target::Local(_) => Space::Local,
            _ => Space::Global,
        }
    }

    #[inline]
    pub fn offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.start)
    }

    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.first) < self.len
    }

    pub fn contains_all(&self, addresses: &[u64]) -> bool {
        all_lie_in(addresses, self.first, self.len)
    }
}
