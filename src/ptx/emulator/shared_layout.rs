//! Where a launch's shared variables lie.
//!
//! They are as far apart as the kernel allows, so that an index which leaves one does not land in the next. A cluster keeps
//! the rank in bits 24 and up of an address, as an H100 does, and a matrix descriptor has room for only 18 bits.

use super::code::Program;
use itertools::Itertools;
use std::ops::Range;

/// Where sm_90 puts the first shared variable, so that a kernel which assumes 0 is caught.
const FIRST_OFFSET: i64 = 1024;
const WIDEST_GAP: i64 = 1 << 20;
/// A swizzle repeats after so many bytes at most.
const SWIZZLE_PERIOD: i64 = 1024;
/// That of the widest access, whose alignment is checked by its offset in the variable.
const LEAST_ALIGNMENT: usize = 16;
const RANK_SHIFT: u32 = 24;
/// The bits above these belong to the generic window.
const RANK_MASK: u64 = 63;
pub const DESCRIPTOR_WINDOW: u64 = 1 << 18;

pub fn rank_of(address: u64) -> u64 {
    address.wrapping_add(WIDEST_GAP as u64) >> RANK_SHIFT & RANK_MASK
}

/// `mapa`, for a shared or a generic address.
pub fn in_rank(address: u64, rank: u32) -> u64 {
    address.wrapping_sub(rank_of(address) << RANK_SHIFT).wrapping_add(u64::from(rank).min(RANK_MASK) << RANK_SHIFT)
}

/// Permutes the 16-byte chunks of each 128 bytes, in a pattern `width` bytes wide that starts `phase` lines late.
pub fn swizzled(address: u64, width: u32, phase: u64) -> u64 {
    address ^ ((address >> 7).wrapping_sub(phase) & u64::from(width / 16).saturating_sub(1)) << 4
}

pub struct SharedLayout {
    /// By variable.
    starts: Vec<i64>,
    /// Where each would start on a GPU, which leaves no more room than the declarations ask for.
    packed: Vec<usize>,
    /// Each variable with the addresses that are nearest to it, in ascending order.
    zones: Vec<(usize, Range<i64>)>,
    has_ranks: bool,
}

impl SharedLayout {
    /// `lens` are by variable.
    pub fn new(program: &Program, lens: &[usize], cluster_size: u32) -> Self {
        let (has_ranks, count) = (program.has_ranks || cluster_size > 1, lens.len() as i64);
        let order = (0..lens.len()).sorted_by_key(|&index| (program.shared[index].order, index)).collect_vec();
        let (mut starts, mut end) = (vec![0; lens.len()], if program.shared_starts_at_zero { 0 } else { FIRST_OFFSET });
        // A swizzle depends on the low bits of an address, so those are what a GPU would give it.
        let (mut packed, mut packed_end) = (vec![0; lens.len()], end as usize);
        for &index in &order {
            let align = program.shared[index].align;
            packed[index] = packed_end.next_multiple_of(align);
            packed_end = packed[index] + lens[index];
            starts[index] =
                if has_ranks { (end as usize).next_multiple_of(align.max(LEAST_ALIGNMENT)) as i64 } else { end };
            end = starts[index] + if has_ranks { lens[index] as i64 } else { 0 };
        }
        let window = if program.has_wgmma { DESCRIPTOR_WINDOW as i64 } else { (1 << RANK_SHIFT) - 2 * WIDEST_GAP };
        let gap = if has_ranks { ((window - end) / count.max(1)).clamp(0, WIDEST_GAP) } else { WIDEST_GAP };
        order.iter().zip(0..).for_each(|(&index, place)| starts[index] += place * (gap - gap % SWIZZLE_PERIOD));

        let end = |index: usize| starts[index] + lens[index] as i64;
        let between = order.iter().tuple_windows().map(|(&before, &after)| end(before).midpoint(starts[after]));
        let first = order.first().map(|&index| starts[index] - WIDEST_GAP / 2);
        let bounds = first.into_iter().chain(between).chain(order.last().map(|&index| end(index) + WIDEST_GAP / 2));
        let zones = order.iter().zip(bounds.tuple_windows()).map(|(&index, (low, high))| (index, low..high)).collect();
        Self { starts, packed, zones, has_ranks }
    }

    pub fn start(&self, index: usize, rank: usize) -> u64 {
        self.starts[index] as u64 + ((rank as u64) << RANK_SHIFT)
    }

    /// Whether a GPU would put this byte of the variable at a multiple of `align`.
    pub fn is_aligned(&self, index: usize, offset: u64, align: usize) -> bool {
        (self.packed[index] as u64).wrapping_add(offset).is_multiple_of(align as u64)
    }

    /// The rank and the variable that an address is nearest to, its start, and all the addresses that are nearest to it.
    #[inline]
    pub fn nearest(&self, address: i64) -> Option<(usize, usize, i64, Range<i64>)> {
        let rank = if self.has_ranks { rank_of(address as u64) as i64 } else { 0 };
        let (base, offset) = (rank << RANK_SHIFT, address.wrapping_sub(rank << RANK_SHIFT));
        let (index, zone) = self.zones.get(self.zones.partition_point(|(_, zone)| zone.end <= offset))?;
        zone.contains(&offset)
            .then(|| (rank as usize, *index, base + self.starts[*index], base + zone.start..base + zone.end))
    }
}
