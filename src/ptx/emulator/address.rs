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

use super::code::Program;
use crate::{
    lanes::{Space, all_lie_in},
    sanitize::RegionId,
};

const GLOBAL_SHIFT: u32 = 40;
const GROUP_SHIFT: u32 = 20;
const FIRST_GLOBAL_SLOT: u64 = 4;
const FUNCTIONS: u64 = 3 << GLOBAL_SHIFT;
/// Where sm_90 puts the first shared variable, so that a kernel which assumes 0 is caught.
const FIRST_GROUP_OFFSET: u64 = 1024;
/// A generic address cut to 32 bits must not pass for a shared or local one.
const WINDOW_SKEW: u64 = 3 << 30;

/// How many shared and local regions a workgroup can have.
pub const MAX_GROUP_REGIONS: usize = (i32::MAX >> GROUP_SHIFT) as usize;
/// The largest shared or local variable whose every byte is nearer to it than to the next.
pub const MAX_GROUP_REGION_BYTES: usize = 1 << (GROUP_SHIFT - 1);

/// Indices among the regions that follow the launch's buffers.
pub const PARAMS: usize = 0;
pub const GRID_WORKSPACE: usize = 1;
pub const FIRST_VARIABLE: usize = 2;

pub fn of_own_region(index: usize) -> u64 {
    (FIRST_GLOBAL_SLOT + 2 * index as u64) << GLOBAL_SHIFT
}

pub fn of_variable(index: usize) -> u64 {
    of_own_region(FIRST_VARIABLE + index)
}

/// It is the same for every kernel, so a pointer stays right from one launch to the next.
pub fn of_buffer(buffer: usize) -> u64 {
    of_own_region(buffer) + (1 << GLOBAL_SHIFT)
}

/// The address, in its own space, of a shared or local region.
pub fn of_group_region(index: usize) -> u64 {
    ((index as u64) << GROUP_SHIFT) + FIRST_GROUP_OFFSET
}

pub fn of_function(index: usize) -> u64 {
    FUNCTIONS + index as u64 * 16
}

pub fn function_at(address: u64) -> Option<usize> {
    address.checked_sub(FUNCTIONS).filter(|offset| offset % 16 == 0).map(|offset| (offset / 16) as usize)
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

/// The region nearest to an address.
#[derive(Clone, Copy)]
pub struct NearestRegion {
    pub region: RegionId,
    pub space: Space,
    start: u64,
    reach: u64,
}

impl NearestRegion {
    /// `space` is `None` for a generic address. A workgroup's region may turn out not to exist.
    pub fn of(address: u64, space: Option<Space>, program: &Program, buffers: usize) -> Option<Self> {
        let (space, window) = match space {
            Some(space) => (space, 0),
            None => (space_of(address), window(space_of(address))),
        };
        if space != Space::Global {
            let is_bare = space == Space::Shared && program.shared_starts_at_zero;
            let first = window + if is_bare { 0 } else { FIRST_GROUP_OFFSET };
            let index = nearest(address.wrapping_sub(first), GROUP_SHIFT) as usize;
            let start = first.wrapping_add((index as u64) << GROUP_SHIFT);
            return Some(Self { region: RegionId::Group(index), space, start, reach: 1 << (GROUP_SHIFT - 1) });
        }
        let slot = nearest(address, GLOBAL_SHIFT).checked_sub(FIRST_GLOBAL_SLOT)? as usize;
        let (index, start) = match (slot / 2, slot % 2) {
            (own, 0) => {
                ((own < FIRST_VARIABLE + program.variables.len()).then_some(buffers + own)?, of_own_region(own))
            }
            (buffer, _) => ((buffer < buffers).then_some(buffer)?, of_buffer(buffer)),
        };
        Some(Self { region: RegionId::Global(index), space, start, reach: 1 << (GLOBAL_SHIFT - 1) })
    }

    #[inline]
    pub fn offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.start)
    }

    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        self.offset(address).wrapping_add(self.reach) < 2 * self.reach
    }

    pub fn contains_all(&self, addresses: &[u64]) -> bool {
        all_lie_in(addresses, self.start.wrapping_sub(self.reach), 2 * self.reach)
    }
}
