//! The executable statement of `docs/reference/memory-model.md`. It keeps every access, and compares each with all before it.

use super::{
    Races, note, note_unfenced,
    program::{Action, Kind, Lane, Program},
};
use crate::{
    finding::{self, Direction},
    lanes::WARP,
    sanitize::{
        Access, AsyncOp, Fence, Proxy, Purpose, RegionId, Scope, Strength,
        idioms::{self, Roles, Verdict},
        order::Gap,
        shadow::{Class, Conflict, Epoch, LONG_LIST, needs_no_release},
    },
};
use itertools::iproduct;
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

/// Causality order itself, that order if every arrival and operation released all, and if threads acquired whatever they act on.
const GAPS: [Gap; 5] = [Gap::None, Gap::Scope, Gap::Timing, Gap::AcquireAfterUpdate, Gap::AcquireAfterLoad];

/// With a workgroup and a thread.
type Agent = (u32, usize, Author);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Author {
    Thread,
    Copies,
    /// With the place of its one access among all.
    Op(usize),
}

type Counts = BTreeMap<Agent, u32>;

/// The workgroup that owns the memory if one does, the region's number, and an offset.
type Location = (Option<u32>, usize, usize);

/// For each of [`GAPS`], how many of each agent's accesses lie in the past. For each proxy, how many lie before its fence.
#[derive(Clone, Default)]
struct VectorClock([Counts; GAPS.len()], [Counts; Proxy::COUNT]);

impl VectorClock {
    fn join(&mut self, other: &Self, from: Gap) {
        for (own, other) in self.0.iter_mut().zip(&other.0).skip(from as usize).chain(self.1.iter_mut().zip(&other.1)) {
            other.iter().for_each(|(&agent, &count)| raise(own, agent, count));
        }
    }

    fn include(&mut self, agent: Agent, count: u32) {
        self.0.iter_mut().filter(|_| count > 0).for_each(|counts| raise(counts, agent, count));
    }

    fn gap(&self, event: &Event) -> Option<Gap> {
        GAPS.into_iter().find(|&gap| self.0[gap as usize].get(&event.agent) >= Some(&event.count))
    }
}

fn raise(counts: &mut Counts, agent: Agent, count: u32) {
    counts.entry(agent).and_modify(|known| *known = count.max(*known)).or_insert(count);
}

/// The first operation of a release pattern: its scope, its workgroup, and its past.
#[derive(Clone)]
struct Release((Scope, u32), VectorClock);

#[derive(Clone, Default)]
struct Thread {
    /// What it has learnt by synchronizing.
    clock: VectorClock,
    /// Its own last access.
    last: Option<(Agent, u32)>,
    /// Each with the location of its release operation, or `None` for a fence.
    releases: Vec<(Option<Location>, Release)>,
    /// What strong reads have observed, each with its location. With `None`, only a fence can acquire it.
    observed: Vec<(Option<Location>, Release)>,
}

impl Thread {
    fn past(&self) -> VectorClock {
        let mut past = self.clock.clone();
        self.last.into_iter().for_each(|(agent, count)| past.include(agent, count));
        past
    }

    /// The last operation of an acquire pattern: a fence, or an acquire operation on a location.
    fn acquire(&mut self, by: (Scope, u32), on: Option<Location>, cluster_size: u32) {
        for (at, Release(first, past)) in &self.observed {
            if (on.is_none() || *at == on) && Scope::are_mutual(*first, by, cluster_size) {
                self.clock.join(past, Gap::None);
            }
        }
    }

    /// What it passes on by arriving at a barrier whose waiters lie within the scope `reaches`.
    fn arrival(&self, release: Option<Scope>, reaches: Scope) -> VectorClock {
        let mut passed = VectorClock::default();
        let fences = self.releases.iter().filter(|(at, Release((scope, _), _))| at.is_none() && *scope >= reaches);
        fences.for_each(|(_, Release(_, past))| passed.join(past, Gap::None));
        release
            .into_iter()
            .for_each(|scope| passed.join(&self.past(), if scope >= reaches { Gap::None } else { Gap::Scope }));
        passed
    }

    /// A barrier also carries fences, and what a fence would acquire.
    fn join(&mut self, other: &Self) {
        self.clock.join(&other.past(), Gap::None);
        merge(&mut self.releases, other.releases.iter().filter(|(at, _)| at.is_none()));
        merge(&mut self.observed, other.observed.iter());
    }
}

/// Releases of one scope and workgroup are acquired together, so they are kept as one.
fn merge<'a>(
    into: &mut Vec<(Option<Location>, Release)>,
    added: impl Iterator<Item = &'a (Option<Location>, Release)>,
) {
    for (_, release) in added {
        match into.iter_mut().find(|(at, known)| at.is_none() && known.0 == release.0) {
            Some((_, known)) => known.1.join(&release.1, Gap::None),
            None => into.push((None, release.clone())),
        }
    }
}

struct Event {
    agent: Agent,
    count: u32,
    access: Access,
    direction: Direction,
    location: Location,
}

impl Event {
    fn bytes(&self) -> Range<usize> {
        self.location.2..self.location.2 + self.access.size
    }

    fn touches(&self, (owner, region, byte): Location) -> bool {
        (self.location.0, self.location.1) == (owner, region) && self.bytes().contains(&byte)
    }

    fn is_morally_strong_with(&self, other: &Self, cluster_size: u32) -> bool {
        let scope = |event: &Self| Some((event.access.strength.scope()?, event.agent.0));
        scope(self).zip(scope(other)).is_some_and(|(a, b)| Scope::are_mutual(a, b, cluster_size))
    }
}

#[derive(Default)]
struct Group {
    threads: Vec<Thread>,
    barrier: Thread,
    /// The past of the mbarrier's arrivals: all of them, and those of complete phases.
    mbarrier: [VectorClock; 2],
    /// How many copies each thread had begun at the last mark.
    marked: Vec<u32>,
    last_op: Option<Agent>,
    before_op: VectorClock,
    /// In a cluster's first workgroup, the past of the arrivals at its barrier.
    cluster_barrier: VectorClock,
}

#[derive(Default)]
pub struct Checker {
    groups: Vec<Group>,
    cluster_size: u32,
    counts: Counts,
    events: Vec<Event>,
    bytes: BTreeMap<Location, u8>,
    /// The accesses that an asynchronous operation's write to a byte stands for from then on.
    overwritten: BTreeSet<(Location, Agent, u32)>,
    /// The last strong write's scope and workgroup, and the release patterns whose writes precede it in observation order.
    carried: BTreeMap<Location, ((Scope, u32), Vec<Release>)>,
    roles: Vec<(Location, Roles)>,
    /// Races, each unless its location has one of some roles.
    doubts: Vec<(Location, Roles, [Access; 2], bool)>,
    pub races: Races,
    /// Some byte has more accesses than the shadow looks at.
    pub has_long_list: bool,
    pub has_op_write: bool,
    /// Some conflict between two threads was in causality order.
    pub has_synchronized: bool,
}

pub fn check(program: &Program) -> Checker {
    let group = || Group {
        threads: vec![Thread::default(); program.threads],
        marked: vec![0; program.threads],
        ..Group::default()
    };
    let mut checker = Checker {
        groups: (0..program.groups).map(|_| group()).collect(),
        cluster_size: program.cluster_size,
        ..Checker::default()
    };
    program.steps.iter().for_each(|(group, action)| checker.step(*group, action));
    for (location, wanted, [a, b], is_warning) in std::mem::take(&mut checker.doubts) {
        if !checker.roles.iter().any(|(at, roles)| *at == location && roles.meets(wanted)) {
            note(&mut checker.races, a.site, b.site, is_warning);
        }
    }
    checker
}

impl Checker {
    fn step(&mut self, id: u32, action: &Action) {
        let copies = |thread: usize| self.counts.get(&(id, thread, Author::Copies)).copied().unwrap_or(0);
        let (size, first) = (self.cluster_size, (id - id % self.cluster_size) as usize);
        let Group { threads, barrier, mbarrier: [arrived, completed], marked, last_op, before_op, .. } =
            &mut self.groups[id as usize];
        match action {
            Action::Access(access, kind, lanes) => {
                lanes.iter().for_each(|lane| self.access(id, access, *kind, lane, None))
            }
            Action::BeginOp(access, kind, lane, together) => {
                *before_op = VectorClock::default();
                together.iter().for_each(|it| before_op.join(&threads[it].past(), Gap::Timing));
                let op = Author::Op(self.events.len());
                *last_op = Some((id, lane.thread, op));
                self.access(id, access, *kind, lane, Some(op));
            }
            Action::WaitForOp(lanes) => lanes.iter().for_each(|lane| {
                threads[lane].clock.include(last_op.unwrap(), 1);
                threads[lane].clock.join(before_op, Gap::None);
            }),
            &Action::TrackOp { owner } => {
                let op = last_op.unwrap();
                self.groups[owner as usize].mbarrier[0].include(op, 1);
            }
            &Action::ProxyFence(lanes, proxy) => {
                for (a, b) in
                    iproduct!(lanes.iter(), Vec::from_iter(lanes.iter())).filter(|(a, b)| a / WARP == b / WARP)
                {
                    let [.., past] = threads[b].past().0;
                    past.into_iter()
                        .for_each(|(agent, count)| raise(&mut threads[a].clock.1[proxy as usize], agent, count));
                }
            }
            &Action::ArriveInCluster { release } => {
                let arrivals = Vec::from_iter(
                    threads.iter().map(|it| it.arrival(release.then_some(Scope::Cluster), Scope::Cluster)),
                );
                arrivals.iter().for_each(|it| self.groups[first].cluster_barrier.join(it, Gap::None));
            }
            Action::WaitForCluster => {
                let all = self.groups[first].cluster_barrier.clone();
                self.groups[id as usize].threads.iter_mut().for_each(|thread| thread.clock.join(&all, Gap::None));
            }
            &Action::Fence(lanes, Fence { scope, acquire, release }) => {
                for lane in lanes.iter() {
                    let thread = &mut threads[lane];
                    if acquire {
                        thread.acquire((scope, id), None, size);
                    }
                    thread.releases.extend(release.then(|| (None, Release((scope, id), thread.past()))));
                }
            }
            Action::Barrier => meet(threads.iter_mut()),
            Action::SyncLanes(lanes) => {
                meet(threads.iter_mut().enumerate().filter(|it| lanes.contains(it.0)).map(|it| it.1))
            }
            Action::ShareAcquired(lanes) => {
                let acquired = |lane: usize| Thread { last: None, releases: Vec::new(), ..threads[lane].clone() };
                for other in Vec::from_iter(lanes.iter().map(acquired)) {
                    lanes.iter().for_each(|lane| threads[lane].join(&other));
                }
            }
            Action::Arrive(lanes) => lanes.iter().for_each(|lane| barrier.join(&threads[lane])),
            Action::ArriveAndWait(lanes) => {
                lanes.iter().for_each(|lane| barrier.join(&threads[lane]));
                lanes.iter().for_each(|lane| threads[lane].join(barrier));
                *barrier = Thread::default();
            }
            Action::GridBarrier => {
                for thread in self.groups.iter_mut().flat_map(|group| &mut group.threads) {
                    self.counts.iter().for_each(|(&agent, &count)| thread.clock.include(agent, count));
                }
            }
            Action::MarkCopies => *marked = (0..threads.len()).map(copies).collect(),
            Action::WaitForCopies(lanes) => {
                lanes.iter().for_each(|lane| threads[lane].clock.include((id, lane, Author::Copies), marked[lane]))
            }
            &Action::ArriveOnMbarrier { owner, lanes, release, after_copies } => {
                for lane in lanes.iter() {
                    let reaches = if owner == id { Scope::Workgroup } else { Scope::Cluster };
                    let mut arrival = self.groups[id as usize].threads[lane].arrival(release, reaches);
                    arrival.include((id, lane, Author::Copies), if after_copies { copies(lane) } else { 0 });
                    self.groups[owner as usize].mbarrier[0].join(&arrival, Gap::None);
                }
            }
            Action::CompletePhase => *completed = arrived.clone(),
            &Action::PassMbarrier { lanes, acquire } => lanes.iter().for_each(|lane| match acquire {
                true => threads[lane].clock.join(completed, Gap::None),
                false => threads[lane].observed.push((None, Release((Scope::Workgroup, id), completed.clone()))),
            }),
        }
    }

    fn access(
        &mut self,
        group: u32,
        access: &Access,
        kind: Kind,
        &Lane { thread: index, offset, value }: &Lane,
        op: Option<Author>,
    ) {
        let size = self.cluster_size;
        let location = match access.region {
            RegionId::Global(region) => (None, region, offset),
            RegionId::Group(region) => (Some(group), region, offset),
            RegionId::Cluster(rank) => (Some(group - group % size + rank as u32), 0, offset),
        };
        let (thread, own) =
            (&mut self.groups[group as usize].threads[index], access.strength.scope().map(|it| (it, group)));
        let observable = self
            .carried
            .get(&location)
            .filter(|(writer, _)| own.is_some_and(|own| Scope::are_mutual(*writer, own, size)));
        let observable = observable.map(|(_, releases)| releases.clone()).unwrap_or_default();
        if let Some(own) = own.filter(|_| access.observes()) {
            self.roles.push((location, Roles::of(access)));
            thread.observed.extend(observable.iter().map(|release| (Some(location), release.clone())));
            if access.acquire {
                thread.acquire(own, Some(location), size);
            }
            let gap = if kind == Kind::Load { Gap::AcquireAfterLoad } else { Gap::AcquireAfterUpdate };
            let acted_on = observable.iter().filter(|it| {
                access.purpose >= Purpose::Decision && Scope::are_mutual(it.0, (Scope::Device, group), size)
            });
            acted_on.for_each(|release| thread.clock.join(&release.1, gap));
        }

        let agent = (
            group,
            index,
            op.unwrap_or(if access.strength == Strength::Async { Author::Copies } else { Author::Thread }),
        );
        let access = &Access { by: op.map(|_| AsyncOp { agent: finding::Agent::BulkLoad, time: 0 }), ..*access };
        let count = *self.counts.entry(agent).and_modify(|count| *count += 1).or_insert(1);
        let direction = if matches!(kind, Kind::Store | Kind::Update) { Direction::Write } else { Direction::Read };
        let event = Event { agent, count, access: *access, direction, location };
        let mut unchanged = direction == Direction::Write && !matches!(access.strength, Strength::Atomic(_));
        for (byte, new) in event.bytes().zip(value.to_le_bytes()).filter(|_| direction == Direction::Write) {
            unchanged &= self.bytes.insert((location.0, location.1, byte), new).unwrap_or(0) == new;
        }
        event.bytes().for_each(|byte| self.find_races(&event, (location.0, location.1, byte), unchanged));
        self.events.push(event);

        let thread = &mut self.groups[group as usize].threads[index];
        if access.strength != Strength::Async {
            thread.last = Some((agent, count));
        }
        match own.filter(|_| direction == Direction::Write) {
            Some(own) => {
                thread.releases.extend(access.release.then(|| (Some(location), Release(own, thread.past()))));
                let patterns = thread.releases.iter().filter(|(at, _)| at.is_none_or(|at| at == location));
                let earlier = observable.into_iter().filter(|_| kind == Kind::Update);
                self.carried.insert(location, (own, earlier.chain(patterns.map(|(_, it)| it.clone())).collect()));
            }
            None if direction == Direction::Write => {
                for byte in offset..offset + if op.is_some() { access.size } else { 1 } {
                    self.carried.remove(&(location.0, location.1, byte));
                }
            }
            None => {}
        }
    }

    fn find_races(&mut self, now: &Event, byte: Location, unchanged: bool) {
        let clock = &self.groups[now.agent.0 as usize].threads[now.agent.1].past();
        let is_here = |it: &&Event| it.touches(byte) && !self.overwritten.contains(&(byte, it.agent, it.count));
        let here = Vec::from_iter(self.events.iter().filter(is_here));
        self.has_long_list |= here.len() > LONG_LIST;
        if let Some(proxy) = now.access.by.and_then(|op| Proxy::of(op.agent, now.access.region))
            && let Some(write) = here.iter().rfind(|it| it.direction == Direction::Write)
            && write.agent.2 == Author::Thread
            && clock.gap(write).is_some()
            && clock.1[proxy as usize].get(&write.agent) < Some(&write.count)
        {
            note_unfenced(&mut self.races, now.access.site);
        }
        let list =
            |it: &Event| (Class::of((&it.access).into(), self.cluster_size == 1 && byte.0.is_some()), it.direction);
        let mut unordered_lists = Vec::new();
        for (index, earlier) in here.iter().enumerate() {
            let is_volatile_write =
                |it: &Event| (it.access.strength, it.direction) == (Strength::Volatile, Direction::Write);
            let is_morally_strong = earlier.is_morally_strong_with(now, self.cluster_size);
            if [earlier.direction, now.direction] == [Direction::Read; 2]
                || is_morally_strong && !is_volatile_write(earlier) && !is_volatile_write(now)
            {
                continue;
            } else if now.access.strength == Strength::NonCoherent {
                note(&mut self.races, now.access.site, now.access.site, false);
            }
            let has_observed = |read: &&&Event| {
                earlier.direction == Direction::Write
                    && read.access.observes()
                    && read.is_morally_strong_with(earlier, self.cluster_size)
            };
            let gap =
                here[index + 1..].iter().filter(has_observed).chain([earlier]).filter_map(|it| clock.gap(it)).min();
            unordered_lists.extend(gap.is_none().then(|| list(earlier)));
            self.has_synchronized |=
                gap == Some(Gap::None) && (earlier.agent.0, earlier.agent.1) != (now.agent.0, now.agent.1);
            if gap == Some(Gap::None)
                || matches!(clock.gap(earlier), Some(Gap::Scope | Gap::Timing))
                    && needs_no_release((&earlier.access).into(), earlier.direction)
            {
                continue;
            }
            let (gap, direction) = (gap.map(|gap| (gap, Epoch(0))), earlier.direction);
            let conflict =
                Conflict { earlier: Epoch(0), direction, offset: byte.2, is_morally_strong, gap, is_last_seen: false };
            match idioms::judge(&conflict, (&earlier.access).into(), ((&now.access).into(), now.direction), unchanged) {
                Verdict::Excused(_) => {}
                Verdict::Unless(roles, reason) => {
                    self.doubts.push((now.location, roles, [earlier.access, now.access], reason.is_warning()))
                }
                Verdict::Race(reason) => {
                    note(&mut self.races, earlier.access.site, now.access.site, reason.is_warning())
                }
            }
        }
        if now.access.by.is_some() && now.direction == Direction::Write {
            self.has_op_write = true;
            let overwritten = here.iter().filter(|it| !unordered_lists.contains(&list(it)));
            self.overwritten.extend(overwritten.map(|it| (byte, it.agent, it.count)));
        }
    }
}

fn meet<'a>(threads: impl Iterator<Item = &'a mut Thread>) {
    let (threads, mut all) = (Vec::from_iter(threads), Thread::default());
    threads.iter().for_each(|thread| all.join(thread));
    threads.into_iter().for_each(|thread| thread.join(&all));
}
