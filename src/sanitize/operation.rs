//! What an engine reports: memory operations and fences, as the code states them.

use super::Site;
use crate::finding::Agent;

/// The threads that a strong operation or a fence deals with. With one GPU, `.sys` is the same as `.gpu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Workgroup,
    Cluster,
    Device,
}

impl Scope {
    /// From the narrowest on. A scope's place here is its number.
    pub const ALL: [Self; 3] = [Self::Workgroup, Self::Cluster, Self::Device];

    /// Whether each of two operations, given by its scope and its workgroup, includes the other's thread.
    pub fn are_mutual(a: (Self, u32), b: (Self, u32), cluster_size: u32) -> bool {
        match a.0.min(b.0) {
            Self::Workgroup => a.1 == b.1,
            Self::Cluster => a.1 / cluster_size == b.1 / cluster_size,
            Self::Device => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strength {
    Plain,
    /// A weak load through the read-only cache, which is a proxy that no fence joins to the generic one.
    NonCoherent,
    /// A weak access that is not in its thread's program order. An agent of its own makes it, as for `cp.async`.
    Async,
    Volatile,
    Atomic(Scope),
}

impl Strength {
    /// `None` for a weak access.
    pub fn scope(self) -> Option<Scope> {
        match self {
            Self::Plain | Self::NonCoherent | Self::Async => None,
            Self::Volatile => Some(Scope::Device),
            Self::Atomic(scope) => Some(scope),
        }
    }

    pub fn is_strong(self) -> bool {
        self.scope().is_some()
    }
}

/// What the code does with the value that an access reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Purpose {
    /// It is a store or a reduction, or no instruction takes its result.
    None,
    Data,
    /// It is a plain load, and a compare-and-swap compares with it.
    Guess,
    /// A branch or an address depends on it.
    Decision,
    /// It is compared with a constant for a branch, and with nothing else, and is not stored as data.
    Test,
    /// The end of a loop depends on it.
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegionId {
    /// One of the launch's.
    Global(usize),
    /// One of the running workgroup's.
    Group(usize),
    /// The shared memory of a workgroup in a cluster of several. Those of the first rank come first.
    Cluster(usize),
}

/// One asynchronous operation, other than a `cp.async`. Its accesses come after what its thread did before it began.
/// Nothing comes after them until a wait or an mbarrier says that it is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AsyncOp {
    pub agent: Agent,
    /// No other has the same.
    pub(super) time: u32,
}

impl AsyncOp {
    /// The part of it that another agent makes.
    pub fn by(self, agent: Agent) -> Self {
        Self { agent, ..self }
    }
}

/// What a proxy fence makes a thread's earlier writes visible to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proxy {
    /// The async proxy, in each space.
    AsyncShared,
    AsyncGlobal,
    /// The tensor map proxy takes two fences: a release, and then an acquire.
    TensorMapRelease,
    TensorMap,
}

impl Proxy {
    pub const COUNT: usize = 4;

    /// `None` for an agent in the generic proxy.
    pub(super) fn of(agent: Agent, region: RegionId) -> Option<Self> {
        match (agent, region) {
            (Agent::Copy | Agent::RemoteStore, _) => None,
            (Agent::TensorMap, _) => Some(Self::TensorMap),
            (_, RegionId::Global(_)) => Some(Self::AsyncGlobal),
            _ => Some(Self::AsyncShared),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub region: RegionId,
    /// 1, 2, 4 or 8 bytes, or up to 16 for the parts of a bulk access.
    pub size: usize,
    /// What the offset must be a multiple of: more than `size` for the first part of a vector.
    pub align: usize,
    pub site: Site,
    pub strength: Strength,
    pub acquire: bool,
    pub release: bool,
    pub purpose: Purpose,
    /// It is a compare-and-swap.
    pub is_swap: bool,
    /// It is an operation on an mbarrier.
    pub is_mbarrier: bool,
    /// What makes the access, unless the thread does.
    pub by: Option<AsyncOp>,
}

impl Access {
    pub fn plain(region: RegionId, size: usize, site: Site) -> Self {
        let (strength, purpose, (acquire, release, is_swap, is_mbarrier, by)) =
            (Strength::Plain, Purpose::None, Default::default());
        Self { region, size, align: size, site, strength, acquire, release, purpose, is_swap, is_mbarrier, by }
    }

    /// In a finding, a bulk access counts bytes, as its parts are no elements.
    pub fn shown_size(&self) -> usize {
        if self.by.is_some_and(|it| it.agent != Agent::RemoteStore) && !self.is_mbarrier { 16 } else { self.size }
    }

    /// Whether it is a strong read. The assembler makes a reduction of a relaxed atomic whose result is unused.
    pub(super) fn observes(&self) -> bool {
        self.strength.is_strong() && (self.purpose != Purpose::None || self.acquire)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Fence {
    pub scope: Scope,
    pub acquire: bool,
    pub release: bool,
}
