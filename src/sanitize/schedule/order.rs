//! The orders of workgroups and warps that a launch is run in.

use crate::{data::Rng, lanes::Mask};
use std::fmt;

/// The first schedule runs workgroups one after another, and a workgroup's warps side by side. The second runs both one
/// after another, from the last to the first. The others are seeded, and switch between them at atomics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// From 0.
    pub number: u32,
    pub seed: u64,
}

impl Schedule {
    pub fn is_first(self) -> bool {
        self.number == 0
    }

    pub(super) fn interleaves(self) -> bool {
        self.number >= 2
    }

    /// The places of `count` workgroups, in the order in which they start.
    pub(super) fn places(self, count: usize) -> Box<dyn Iterator<Item = usize>> {
        match self.number {
            0 => Box::new(0..count),
            1 => Box::new((0..count).rev()),
            _ => Box::new(shuffled(count, &mut self.rng(u32::MAX)).into_iter()),
        }
    }

    pub(in crate::sanitize) fn warp_order(self, group: u32) -> Option<WarpOrder> {
        (!self.is_first()).then(|| {
            let mut rng = self.rng(group);
            let warps = if self.interleaves() { shuffled(32, &mut rng) } else { (0..32).rev().collect() };
            WarpOrder { number: self.number, warps, rng }
        })
    }

    fn rng(self, stream: u32) -> Rng {
        Rng::new(Rng::new(Rng::new(self.seed).ahead(self.number as usize)).ahead(stream as usize))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "schedule {}, ", self.number + 1)?;
        match self.number {
            0 => write!(f, "which runs workgroups from the first to the last"),
            1 => write!(f, "which runs workgroups and warps from the last to the first"),
            _ => write!(
                f,
                "which interleaves workgroups and warps at their atomics, in an order drawn from seed {}",
                self.seed
            ),
        }
    }
}

fn shuffled(count: usize, rng: &mut Rng) -> Vec<usize> {
    let mut items = Vec::from_iter(0..count);
    (1..count).for_each(|last| items.swap(last, rng.bits() as usize % (last + 1)));
    items
}

/// Which of a workgroup's warps makes its strong access first, in a schedule other than the first.
pub struct WarpOrder {
    number: u32,
    /// The most preferred comes first.
    warps: Vec<usize>,
    rng: Rng,
}

impl WarpOrder {
    /// These lanes, warp by warp.
    pub fn sort(&self, lanes: Mask) -> Vec<Mask> {
        let present = self.warps.iter().filter(|&&warp| lanes.warp(warp) != 0);
        present.map(|&warp| Mask::of_warp(warp, lanes.warp(warp))).collect()
    }

    /// The warp that goes next, of those that have a lane here.
    pub fn pick(&mut self, lanes: Mask) -> Option<usize> {
        let place = self.warps.iter().position(|&warp| lanes.warp(warp) != 0)?;
        let warp = self.warps[place];
        if self.switches() {
            self.warps[place..].rotate_left(1);
        }
        Some(warp)
    }

    /// Whether something else runs after a strong access. The third schedule always switches, and later ones by chance.
    pub fn switches(&mut self) -> bool {
        self.number == 2 || self.number > 2 && self.rng.bits().is_multiple_of(2)
    }
}
