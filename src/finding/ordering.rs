//! What findings say of ordering: why two accesses race, why they do no harm, and who waits for what.

use super::Element;
use crate::lanes::Thread;
use serde::{Deserialize, Serialize};

/// An operation that a thread begins, and that goes on by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, derive_more::Display)]
pub enum Agent {
    /// `cp.async`.
    #[display("an asynchronous copy")]
    Copy,
    /// It writes shared memory, and an mbarrier tells of its end.
    #[display("a bulk copy")]
    BulkLoad,
    /// It writes global memory, and belongs to a bulk group.
    #[display("a bulk store")]
    BulkStore,
    #[display("a `wgmma`")]
    Wgmma,
    /// `st.async` or `red.async`.
    #[display("an asynchronous store")]
    RemoteStore,
    /// The part of a tensor copy that reads its map.
    #[display("a tensor copy")]
    TensorMap,
}

/// From the most telling on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RaceReason {
    /// A load through the read-only cache reads what the launch has written.
    NonCoherent,
    /// The earlier access is by an [`Agent`] that is not known to be complete.
    PendingCopy,
    /// A thread's write comes before an [`Agent`]'s access, but no fence joins their proxies.
    NoProxyFence,
    /// The earlier access is by a launch that this one depends on, and has not waited for.
    EarlierLaunch,
    /// Both are strong, but the scope of one leaves out the other's thread.
    NarrowScope,
    /// The later thread has acted on a strong write that did not release the earlier access.
    NoRelease,
    /// Both are strong, but one is a volatile store to a location that is no flag.
    Volatile,
    Unordered,
    /// The earlier access is a write that was released to another workgroup of the cluster, but with a narrower scope.
    NarrowRelease,
    /// The later thread has acted on a release without acquiring it.
    NoAcquire {
        is_warning: bool,
    },
}

impl RaceReason {
    pub fn is_warning(self) -> bool {
        matches!(self, Self::NoAcquire { is_warning: true } | Self::NarrowRelease)
    }
}

/// A kind of conflict that does no harm. It is displayed as what the conflicts were.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Idiom {
    #[display("stores of one value")]
    SameValue,
    #[display("first guesses of a compare-and-swap")]
    FirstGuess,
    #[display("reads whose value is never used")]
    UnusedRead,
    #[display("accesses to a volatile flag")]
    VolatileFlag,
    #[display("coherent accesses after a flag")]
    CoherentAccess,
    #[display("reuses of cooperative groups' own memory")]
    GroupScratch,
}

#[derive(Clone, Debug, Serialize, Deserialize, derive_more::Display)]
pub enum Awaited {
    #[display("waits for a change to {_0}, which holds {_1}")]
    Change(Element, u64),
    /// With the arrivals that are pending.
    #[display("waits for the mbarrier at {_0}, whose phase lacks {_1} of its arrivals")]
    Phase(Element, u64),
    /// With the bytes that are expected and have not come, which are below zero if more have come than were expected.
    #[display("waits for the mbarrier at {_0}, whose phase has {} bytes {} than it expects", _1.abs(), if *_1 < 0 { "more" } else { "fewer" })]
    Bytes(Element, i64),
    #[display("waits at the cluster's barrier")]
    ClusterBarrier,
    #[display("waits for {_0} registers, which its workgroup's other warps hold")]
    Registers(u64),
    #[display("waits at a barrier")]
    Barrier,
    #[display("waits at a grid barrier")]
    GridBarrier,
    #[display("goes round a loop in which nothing changes")]
    Loop,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deadlock {
    /// One thread for each place where some wait.
    pub waits: Vec<(Thread, Awaited)>,
    /// Numbers of workgroups.
    pub waiting: usize,
    pub finished: usize,
    pub all: usize,
    /// The GPU that holds no more than those that wait, if the rest have not started.
    pub too_small: Option<String>,
}
