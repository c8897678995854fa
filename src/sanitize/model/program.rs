//! Random programs, each as one execution: what its threads do, in the order in which they do it.
//!
//! Purely random accesses nearly always race. So most of a program is made of the patterns that kernels use to order
//! them, each with a random flaw now and then.

use crate::{
    data::Rng,
    lanes::{Mask, WARP},
    sanitize::{Access, Fence, Proxy, Purpose, RegionId, Scope, Site, Strength},
};
use std::fmt;

pub const REGION_BYTES: usize = 256;
pub const REGIONS: [RegionId; 3] = [RegionId::Global(0), RegionId::Global(1), RegionId::Group(0)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    Update,
    FailedSwap,
}

#[derive(Debug)]
pub struct Lane {
    pub thread: usize,
    pub offset: usize,
    pub value: u64,
}

#[derive(Debug)]
pub enum Action {
    Access(Access, Kind, Vec<Lane>),
    Fence(Mask, Fence),
    Barrier,
    SyncLanes(Mask),
    ShareAcquired(Mask),
    Arrive(Mask),
    ArriveAndWait(Mask),
    GridBarrier,
    MarkCopies,
    WaitForCopies(Mask),
    /// Each workgroup has one mbarrier, and `owner` names it.
    ArriveOnMbarrier {
        owner: u32,
        lanes: Mask,
        release: Option<Scope>,
        after_copies: bool,
    },
    CompletePhase,
    PassMbarrier {
        lanes: Mask,
        acquire: bool,
    },
    /// For all of the workgroup's threads.
    ArriveInCluster {
        release: bool,
    },
    WaitForCluster,
    /// An asynchronous operation that makes this one access, and the threads that begin it together, if any do.
    BeginOp(Access, Kind, Lane, Mask),
    /// For the workgroup's last one.
    WaitForOp(Mask),
    TrackOp {
        owner: u32,
    },
    ProxyFence(Mask, Proxy),
}

pub struct Program {
    pub groups: u32,
    pub threads: usize,
    pub cluster_size: u32,
    /// Each with its workgroup.
    pub steps: Vec<(u32, Action)>,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.steps.iter().try_for_each(|(group, action)| writeln!(f, "workgroup {group}: {action:?}"))
    }
}

type Thread = (u32, usize);

struct Generator<'a> {
    rng: &'a mut Rng,
    program: Program,
    /// The odds against a flaw in a pattern, and against a stray step.
    care: usize,
    /// Only full barriers order anything, so the shadow keeps the least.
    is_coarse: bool,
    /// The plain accesses are joined by these.
    other_data: Strength,
    /// How many of [`REGIONS`] hold data, and the first of them.
    regions: (usize, usize),
    /// Asynchronous operations access the data too.
    has_ops: bool,
}

impl Program {
    pub fn random(rng: &mut Rng) -> Self {
        let program = Self { groups: 0, threads: 0, cluster_size: 1, steps: Vec::new() };
        let mut it = Generator {
            rng,
            program,
            care: 0,
            is_coarse: false,
            other_data: Strength::Plain,
            regions: (1, 0),
            has_ops: false,
        };
        (it.program.groups, it.program.threads) = (it.pick(&[1, 2, 2, 3]), it.pick(&[2, 2, 3, 3, 4, 4, 4, 4, 33, 64]));
        (it.care, it.is_coarse) = (it.pick(&[2, 6, 20, 60]), it.one_in(4));
        it.regions = it.pick(&[(1, 0), (1, 0), (1, 2), (3, 0)]);
        let atomics = Scope::ALL.map(Strength::Atomic);
        it.other_data =
            it.pick(&[Strength::Plain, Strength::Async, Strength::Volatile, atomics[0], atomics[1], atomics[2]]);
        if !it.is_coarse && it.one_in(3) {
            (it.program.groups, it.program.cluster_size) = (it.pick(&[2, 2, 4]), 2);
        }
        if !it.is_coarse && it.one_in(4) {
            (it.has_ops, it.other_data) = (true, Strength::Plain);
        }
        let mut owner = it.thread();
        for _ in 0..it.pick(&[2, 3, 5, 8, 12]) {
            if it.has_ops && it.one_in(2) {
                owner = it.async_op(owner);
            } else {
                (0..it.pick(&[1, 1, 2])).for_each(|_| it.data(owner));
                it.proxy_fence(owner);
            }
            while it.one_in(it.care) {
                it.stray();
            }
            let next = it.thread();
            it.hand_over(owner, next);
            owner = next;
        }
        it.data(owner);
        it.program
    }
}

impl Generator<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.rng.bits() as usize % count
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// `right`, unless the pattern is flawed here.
    fn or_flawed<T: Copy>(&mut self, right: T, choices: &[T]) -> T {
        if self.one_in(self.care) { self.pick(choices) } else { right }
    }

    fn thread(&mut self) -> Thread {
        let last = self.program.threads - 1;
        (self.below(self.program.groups as usize) as u32, self.pick(&[0, 1, last - 1, last]))
    }

    /// The thread, perhaps with another.
    fn with_other(&mut self, thread: usize) -> Mask {
        Mask::from_iter([thread, if self.one_in(3) { self.thread().1 } else { thread }])
    }

    fn push(&mut self, group: u32, action: Action) {
        self.program.steps.push((group, action));
    }

    fn push_unless_flawed(&mut self, group: u32, action: Action) {
        if !self.one_in(self.care) {
            self.push(group, action);
        }
    }

    fn access(&mut self, group: u32, mut access: Access, kind: Kind, places: Vec<(usize, usize)>) {
        access.site = Site(self.below(6) as u32);
        access.region = self.in_cluster(access.region);
        let lanes = places.into_iter().map(|(thread, offset)| Lane { thread, offset, value: self.value() }).collect();
        self.push(group, Action::Access(access, kind, lanes));
    }

    /// Of two stores of one value, only the later needs a proxy fence, and the shadow may not know which that is.
    fn value(&mut self) -> u64 {
        if self.has_ops { self.rng.bits() } else { self.pick(&[0, 1, 2, 0x0101_0101_0101_0101]) }
    }

    /// The workgroups of a cluster all use the shared memory of its first.
    fn in_cluster(&self, region: RegionId) -> RegionId {
        if region == RegionId::Group(0) && self.program.cluster_size > 1 { RegionId::Cluster(0) } else { region }
    }

    fn are_in_one_cluster(&self, a: Thread, b: Thread) -> bool {
        a.0 / self.program.cluster_size == b.0 / self.program.cluster_size
    }

    fn proxy_fence(&mut self, (group, thread): Thread) {
        for proxy in [Proxy::AsyncShared, Proxy::AsyncGlobal].into_iter().take(if self.has_ops { 2 } else { 0 }) {
            let lanes = self.with_other(thread);
            if !self.one_in(5) {
                self.push(group, Action::ProxyFence(lanes, proxy));
            }
        }
    }

    /// Gives the thread that has learnt of its end.
    fn async_op(&mut self, from @ (group, thread): Thread) -> Thread {
        let region = self.pick(&REGIONS[self.regions.1..][..self.regions.0]);
        let access = Access {
            strength: Strength::Async,
            ..Access::plain(self.in_cluster(region), self.pick(&[4, 8]), Site(self.below(6) as u32))
        };
        let offset = self.pick(&[0, 0, access.size]);
        let (kind, lane) = (self.pick(&[Kind::Load, Kind::Store]), Lane { thread, offset, value: self.value() });
        let together = if self.one_in(3) { Mask::first(self.program.threads) } else { Mask::NONE };
        self.push(group, Action::BeginOp(access, kind, lane, together));
        let to = self.thread();
        if !self.are_in_one_cluster(from, to) || self.one_in(2) {
            let lanes = self.with_other(thread);
            self.push_unless_flawed(group, Action::WaitForOp(lanes));
            return from;
        }
        let (lanes, acquire) = (self.with_other(to.1), !self.one_in(self.care));
        self.push_unless_flawed(group, Action::TrackOp { owner: to.0 });
        self.push_unless_flawed(to.0, Action::CompletePhase);
        self.push_unless_flawed(to.0, Action::PassMbarrier { lanes, acquire });
        to
    }

    fn meet_in_cluster(&mut self, from: Thread) {
        let (first, release) = (from.0 / 2 * 2, !self.one_in(3));
        (!release).then(|| self.fence(from, Scope::Cluster, (false, true)));
        [first, first + 1].into_iter().for_each(|group| self.push(group, Action::ArriveInCluster { release }));
        [first, first + 1].into_iter().for_each(|group| self.push(group, Action::WaitForCluster));
    }

    /// The thread's own access to one of a few elements, or that of several threads.
    fn data(&mut self, (group, thread): Thread) {
        let (region, size) =
            (self.pick(&REGIONS[self.regions.1..][..self.regions.0]), self.pick(&[4, 4, 4, 4, 4, 4, 2, 8]));
        let mut access =
            Access { strength: self.pick(&[Strength::Plain, self.other_data]), ..Access::plain(region, size, Site(0)) };
        let kind = match access.strength {
            Strength::Atomic(_) => self.pick(&[Kind::Load, Kind::Store, Kind::Update, Kind::Update]),
            _ => self.pick(&[Kind::Load, Kind::Store]),
        };
        match (access.strength, kind) {
            (Strength::Plain, Kind::Load) if self.one_in(4 * self.care) && region != REGIONS[2] => {
                access.strength = Strength::NonCoherent
            }
            (Strength::Plain, Kind::Load) if self.one_in(12) => access.purpose = Purpose::Guess,
            (strength, Kind::Load | Kind::Update) if strength.is_strong() => {
                access.purpose =
                    self.pick(&[Purpose::None, Purpose::Data, Purpose::Data, Purpose::Test, Purpose::Wait]);
                access.is_swap = kind == Kind::Update && self.one_in(3);
            }
            _ => {}
        }
        let (offset, first) = (self.below(2) * size, thread / WARP * WARP);
        let places = match self.below(if self.is_coarse { 2 } else { 2 * self.care }) {
            0 if first + WARP <= self.program.threads && !self.one_in(4) => {
                (0..WARP).map(|lane| (first + lane, lane * size)).collect()
            }
            // Threads that trade elements, as through a tile.
            0 if self.one_in(2) => {
                let (count, turn) = (self.program.threads.min(4), self.below(4));
                (0..count).map(|it| (it, (it + turn) % count * size)).collect()
            }
            0 if kind != Kind::Store || self.one_in(self.care) => {
                (0..self.program.threads).map(|it| (it, offset)).collect()
            }
            _ => vec![(thread, offset)],
        };
        self.access(group, access, kind, places);
    }

    fn flag(
        &mut self,
        (group, thread): Thread,
        (region, offset): (RegionId, usize),
        kind: Kind,
        scope: Scope,
        is_ordered: bool,
    ) {
        let (reads, writes) = (kind != Kind::Store, matches!(kind, Kind::Store | Kind::Update));
        let is_volatile = !is_ordered && matches!(kind, Kind::Load | Kind::Store) && self.one_in(4);
        let purpose = self.or_flawed(Purpose::Wait, &[Purpose::None, Purpose::Data, Purpose::Decision, Purpose::Test]);
        let access = Access {
            strength: if is_volatile {
                Strength::Volatile
            } else {
                Strength::Atomic(self.or_flawed(scope, &Scope::ALL))
            },
            acquire: reads && is_ordered && !self.one_in(self.care),
            release: writes && is_ordered && !self.one_in(self.care),
            purpose: if reads { purpose } else { Purpose::None },
            is_swap: kind == Kind::FailedSwap,
            ..Access::plain(region, 4, Site(0))
        };
        self.access(group, access, kind, vec![(thread, offset)]);
    }

    /// One of a few flags, which lie among the data now and then.
    fn flag_place(&mut self, is_within_cluster: bool) -> (RegionId, usize) {
        (self.pick(&REGIONS[..if is_within_cluster { 3 } else { 2 }]), self.pick(&[248, 248, 248, 252, 252, 0]))
    }

    fn fence(&mut self, (group, thread): Thread, scope: Scope, (acquire, release): (bool, bool)) {
        let [acquire, release] =
            [acquire, release].map(|is_needed| is_needed != self.one_in(if is_needed { self.care } else { 2 }));
        let (lanes, scope) = (self.with_other(thread), self.or_flawed(scope, &Scope::ALL));
        self.push_unless_flawed(group, Action::Fence(lanes, Fence { scope, acquire, release }));
    }

    /// Orders what `from` has done before what `to` will do.
    fn hand_over(&mut self, from: Thread, to: Thread) {
        let group = from.0;
        if self.other_data == Strength::Async {
            self.push_unless_flawed(group, Action::MarkCopies);
            let lanes = if self.one_in(2) { Mask::first(self.program.threads) } else { self.with_other(from.1) };
            if self.is_coarse || !self.one_in(3) {
                self.push_unless_flawed(group, Action::WaitForCopies(lanes));
            }
        }
        let (senders, receivers) = (self.with_other(from.1), self.with_other(to.1));
        match self.below(if self.is_coarse { 1 } else { 7 }) {
            _ if from.0 != to.0 && self.is_coarse => self.push_unless_flawed(group, Action::GridBarrier),
            _ if !self.are_in_one_cluster(from, to) => self.signal(from, to),
            0..=2 if from.0 != to.0 => self.meet_in_cluster(from),
            0 => self.push_unless_flawed(group, Action::Barrier),
            1 => self.push_unless_flawed(group, Action::SyncLanes(senders | receivers)),
            2 => {
                self.push_unless_flawed(group, Action::Arrive(senders));
                self.push_unless_flawed(group, Action::ArriveAndWait(receivers));
            }
            3 | 4 => {
                let [release, acquire, after_copies] = [4, 4, 3].map(|odds| !self.one_in(odds));
                let scope = if from.0 == to.0 { Scope::Workgroup } else { Scope::Cluster };
                (!release).then(|| self.fence(from, scope, (false, true)));
                // The arrival that follows copies is a release.
                let (after_copies, release) = (
                    after_copies && release && from.0 == to.0,
                    release.then(|| self.pick(&[scope, scope, Scope::Workgroup])),
                );
                self.push_unless_flawed(
                    group,
                    Action::ArriveOnMbarrier { owner: to.0, lanes: senders, release, after_copies },
                );
                self.push_unless_flawed(to.0, Action::CompletePhase);
                self.push_unless_flawed(to.0, Action::PassMbarrier { lanes: receivers, acquire });
                (!acquire).then(|| self.fence(to, Scope::Workgroup, (true, false)));
            }
            _ => self.signal(from, to),
        }
    }

    /// A release pattern and an acquire pattern, in any of their forms.
    fn signal(&mut self, mut from: Thread, to: Thread) {
        let is_near = self.are_in_one_cluster(from, to);
        let scope = self.pick(&Scope::ALL[usize::from(from.0 != to.0) + usize::from(!is_near)..]);
        let (place, [release, acquire]) = (self.flag_place(is_near), [(); 2].map(|()| self.one_in(2)));
        (!release).then(|| self.fence(from, scope, (false, true)));
        if self.one_in(5) {
            self.push(from.0, Action::Barrier);
            from.1 = self.thread().1;
        }
        let write = self.pick(&[Kind::Store, Kind::Update]);
        self.flag(from, place, write, scope, release);
        while self.one_in(4) {
            let (other, kind) = (self.thread(), self.or_flawed(Kind::Update, &[Kind::Store]));
            let (by, kind) = self.pick(&[(other, kind), (from, Kind::Store)]);
            self.flag(by, place, kind, scope, false);
        }
        let read = self.pick(&[Kind::Load, Kind::Update, Kind::Update, Kind::FailedSwap]);
        if self.one_in(5) {
            self.flag(to, place, Kind::Load, scope, false);
            self.flag(from, place, Kind::Store, scope, false);
        }
        let reader = if self.one_in(4) { (to.0, self.thread().1) } else { to };
        self.flag(reader, place, read, scope, acquire);
        if reader != to {
            // A shuffle would pass on that a copy is complete, but not what came before the copy.
            let tell = if self.has_ops || self.other_data == Strength::Async || self.one_in(2) {
                Action::Barrier
            } else {
                Action::ShareAcquired(Mask::from_iter([reader.1, to.1]))
            };
            self.push_unless_flawed(to.0, tell);
        }
        (!acquire && !self.one_in(6)).then(|| self.fence(to, scope, (true, false)));
    }

    fn stray(&mut self) {
        let (thread, other) = (self.thread(), self.thread());
        match self.below(4) {
            0 => self.hand_over(thread, other),
            1 if !self.is_coarse => {
                let (place, kind) = (self.flag_place(true), self.pick(&[Kind::Load, Kind::Store, Kind::Update]));
                self.flag(thread, place, kind, Scope::Device, true);
            }
            _ => self.data(thread),
        }
    }
}
