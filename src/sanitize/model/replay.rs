//! Runs a random program under the real sanitizer, as an engine would.

use super::{
    Races, note, note_unfenced,
    program::{Action, Kind, Program, REGION_BYTES},
};
use crate::{
    finding::{Agent, Cause, RaceReason, Violation},
    lanes::{Active, Geometry, Mask},
    sanitize::{
        Access, AsyncOp, Buffer, Fault, KernelTraits, Memory, Pause, Region, Site, Span, Wait, Workgroup, pass::Pass,
        passes::Passes,
    },
};

/// Takes one step in each turn, and finishes when it is given none.
struct Replayed<'a> {
    memory: Memory,
    next: Option<&'a Action>,
    mark: u32,
    op: Option<AsyncOp>,
}

impl Workgroup for Replayed<'_> {
    fn memory(&mut self) -> &mut Memory {
        &mut self.memory
    }

    fn restart(&mut self) {}

    fn resume(&mut self) -> Result<Pause, Fault> {
        let (memory, Some(action)) = (&mut self.memory, self.next.take()) else { return Ok(Pause::Finished) };
        let (size, everyone) = (memory.geometry.cluster_size(), Mask::first(memory.geometry.threads()));
        let mbarrier_of = |group: u32| (memory.shared_region((group % size) as usize, 0), 128);
        let own = mbarrier_of(memory.group());
        match *action {
            Action::Access(ref access, kind, ref lanes) => {
                let active = &Active::new(lanes.iter().map(|lane| lane.thread).collect());
                let [mut offsets, mut values] = [(); 2].map(|()| vec![0; memory.geometry.threads()]);
                lanes
                    .iter()
                    .for_each(|lane| (offsets[lane.thread], values[lane.thread]) = (lane.offset as u64, lane.value));
                match kind {
                    Kind::Load => _ = memory.load(access, active, &offsets, &mut values)?,
                    Kind::Store => memory.store(access, active, &offsets, &values)?,
                    _ => {
                        _ = memory.update(access, active, &offsets, &mut |lane, _| {
                            (kind == Kind::Update).then_some(values[lane])
                        })?
                    }
                }
            }
            Action::Fence(lanes, fence) => memory.fence(&Active::new(lanes), fence),
            Action::Barrier => memory.barrier(),
            Action::SyncLanes(lanes) => memory.sync_lanes(lanes),
            Action::ShareAcquired(lanes) => memory.share_acquired(lanes),
            Action::Arrive(lanes) => memory.arrive(1, lanes),
            Action::ArriveAndWait(lanes) => {
                memory.arrive(1, lanes);
                memory.depart(1, lanes);
            }
            Action::GridBarrier => memory.pass.clock.pass_grid_barrier(),
            Action::MarkCopies => self.mark = memory.mark_copies(),
            Action::WaitForCopies(lanes) => memory.wait_for_copies(lanes, self.mark),
            Action::ArriveOnMbarrier { owner, lanes, release, after_copies } => {
                let mbarrier = mbarrier_of(owner);
                memory.track_copies(mbarrier, if after_copies { lanes } else { Mask::NONE });
                memory.arrive_on(mbarrier, lanes, release, Site(0));
            }
            Action::CompletePhase => memory.complete_phase(own),
            Action::PassMbarrier { lanes, acquire } => {
                memory.pass_mbarrier(own, lanes, Wait { acquire, by_parity: false })
            }
            Action::ArriveInCluster { release } => memory.arrive_at_cluster_barrier(everyone, release, Site(0))?,
            Action::WaitForCluster => assert_eq!(memory.pass_cluster_barrier(everyone), everyone),
            Action::BeginOp(access, kind, ref lane, together) => {
                self.op = Some(memory.begin_joint_op(Agent::BulkLoad, together, access.site));
                let (access, spans) = (
                    &Access { by: self.op, ..access },
                    &[Span { offset: lane.offset as u64, start: 0, len: access.size }],
                );
                match kind {
                    Kind::Load => _ = memory.read_spans(access, lane.thread, spans, &mut [0; 8])?,
                    _ => memory.write_spans(access, lane.thread, spans, |part, _| {
                        part.copy_from_slice(&lane.value.to_le_bytes()[..part.len()])
                    })?,
                }
            }
            Action::WaitForOp(lanes) => memory.wait_for_async_op(lanes, self.op.unwrap()),
            Action::TrackOp { owner } => memory.track_async_op(mbarrier_of(owner), self.op.unwrap()),
            Action::ProxyFence(lanes, proxy) => memory.proxy_fence(lanes, proxy),
        }
        Ok(Pause::Preempted)
    }
}

pub fn races(program: &Program) -> Races {
    let geometry = Geometry {
        grid: [program.groups, 1, 1],
        workgroup: [program.threads as u32, 1, 1],
        cluster: [program.cluster_size, 1, 1],
    };
    let global = || Region::global("g", 1, Buffer::defined(vec![0; REGION_BYTES].into()), true);
    let run_grid = &mut |pass: &mut Box<Pass>, _| {
        let new = |_| Replayed {
            memory: Memory::new(geometry, vec![Region::shared("s", 1, REGION_BYTES)]),
            next: None,
            mark: 0,
            op: None,
        };
        let mut groups = Vec::from_iter((0..program.groups).map(new));
        groups.iter_mut().zip(0..).for_each(|(group, id)| pass.start(group, id));
        for (id, action) in &program.steps {
            groups[*id as usize].next = Some(action);
            pass.turn(&mut groups[*id as usize])?;
        }
        groups.iter_mut().try_for_each(|group| pass.turn(group).map(drop))
    };
    let is_partial = |action: &Action| {
        !matches!(
            action,
            Action::Access(..) | Action::Barrier | Action::GridBarrier | Action::MarkCopies | Action::WaitForCopies(_)
        )
    };
    let traits = KernelTraits {
        has_partial_sync: program.cluster_size > 1 || program.steps.iter().any(|step| is_partial(&step.1)),
        ..KernelTraits::default()
    };
    let prepare = &|clock| Pass::new(vec![global(), global()], clock);
    let (mut pass, fault) =
        Passes { traits, work_after_error: None, reads_to_record: program.steps.len() as u64 % 4, prepare, run_grid }
            .run();
    assert!(fault.is_none(), "{fault:?}");
    let mut races = Races::new();
    for Fault { cause, site, others } in pass.log.take_faults() {
        let Cause::Violation(_, violation) = *cause else { panic!("{cause:?}") };
        match violation {
            Violation::Race { reason: RaceReason::NoProxyFence, .. } => note_unfenced(&mut races, site),
            // Any write is at fault with such a load, and only the last is named.
            Violation::Race { reason: RaceReason::NonCoherent, .. } => note(&mut races, site, site, false),
            Violation::Race { reason, .. } => note(&mut races, site, others[0], reason.is_warning()),
            // The programs do not keep a cluster's memory alive.
            other => assert!(matches!(other, Violation::UseAfterExit(..) | Violation::UseBeforeStart(..)), "{other:?}"),
        }
    }
    races
}
