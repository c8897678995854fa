//! A cluster's barrier, and the asynchronous stores from one of its workgroups to another.

use super::{Machine, splits::Split};
use crate::{
    finding::{Agent, Awaited, Direction},
    lanes::Active,
    ptx::emulator::code::RemoteStore,
    sanitize::Fault,
};
use itertools::Itertools;

impl Machine<'_> {
    pub(super) fn wait_for_cluster(&mut self, split: Split) {
        let passed = self.memory.pass_cluster_barrier(split.lanes);
        if passed != split.lanes && self.run.geometry.cluster_size() > 1 {
            self.spin.pause_workgroup();
        }
        self.yield_unless(split, passed, Awaited::ClusterBarrier);
    }

    /// The stores of neighbouring lanes to one mbarrier are one operation.
    pub(super) fn remote_store(&mut self, split: &Split, store: &RemoteStore, active: &Active) -> Result<(), Fault> {
        let mut places = |lane| {
            let [mbarrier, to] =
                [&store.mbarrier, &store.to].map(|address| self.place(address, lane, 1, Direction::Write));
            Ok((lane, [mbarrier?, to?]))
        };
        let places: Vec<_> = active.lanes().map(&mut places).try_collect::<_, _, Fault>()?;
        for alike in places.chunk_by(|(_, a), (_, b)| (a[0].address, a[1].region) == (b[0].address, b[1].region)) {
            let (op, (first, places)) = (self.memory.begin_async_op(Agent::RemoteStore), alike[0]);
            self.agent = Some(op);
            let written = self.execute(split, &store.write, &Active::new(alike.iter().map(|it| it.0).collect()));
            self.agent = None;
            written.and_then(|_| self.complete_bytes(places, first, op, store.bytes * alike.len()))?;
        }
        Ok(())
    }
}
