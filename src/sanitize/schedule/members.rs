//! The workgroups of one cluster, which start together, and take turns until none of them can go on.

use crate::sanitize::{Fault, Pause, Workgroup, pass::Pass};

/// After this many, other clusters get a turn, in case the members keep changing memory while they wait for those.
const MAX_ROUNDS: usize = 4096;

/// Without clusters, this is one workgroup.
pub struct Members<W>(Vec<(W, Pause)>);

impl<W: Workgroup> Members<W> {
    pub fn new(size: u32, spawn: impl Fn() -> W) -> Self {
        Self((0..size).map(|_| (spawn(), Pause::Finished)).collect())
    }

    /// Makes them the cluster of this number, at the start of the kernel.
    pub fn start(&mut self, pass: &mut Box<Pass>, cluster: u32) {
        let (size, is_reversed) = (self.0.len() as u32, pass.schedule.number % 2 == 1);
        for ((workgroup, pause), place) in self.0.iter_mut().zip(0..) {
            pass.start(workgroup, cluster * size + if is_reversed { size - 1 - place } else { place });
            *pause = Pause::Preempted;
        }
    }

    pub fn turn(&mut self, pass: &mut Box<Pass>) -> Result<Pause, Fault> {
        if let [(workgroup, pause)] = &mut self.0[..] {
            return pass.turn(workgroup).inspect(|now| *pause = *now);
        }
        for _ in 0..MAX_ROUNDS {
            let changes = pass.changes;
            for (workgroup, pause) in self.unfinished() {
                *pause = pass.turn(workgroup)?;
            }
            let liveliest =
                [Pause::Preempted, Pause::Spinning].into_iter().find(|&it| self.unfinished().any(|own| own.1 == it));
            let pause = liveliest.or(self.unfinished().next().map(|it| it.1)).unwrap_or(Pause::Finished);
            if pass.changes == changes || matches!(pause, Pause::Preempted | Pause::Finished) {
                return Ok(pause);
            }
        }
        Ok(Pause::Spinning)
    }

    pub fn unfinished(&mut self) -> impl Iterator<Item = &mut (W, Pause)> {
        self.0.iter_mut().filter(|(_, pause)| *pause != Pause::Finished)
    }

    /// That of any of its workgroups, which orders clusters as their own numbers do.
    pub fn number(&mut self) -> u32 {
        self.0[0].0.memory().group()
    }
}
