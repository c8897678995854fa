//! What findings say of ordering: why two accesses race, why they do no harm, and who waits for what.

use super::Element;
use crate::lanes::Thread;
use serde::{Deserialize, Serialize};

/// From the most telling on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RaceReason {
    /// A load through the read-only cache reads what the launch has written.
    NonCoherent,
    /// The earlier access is an asynchronous copy that is not known to be complete.
    PendingCopy,
    /// Both are strong, but the scope of one leaves out the other's thread.
    NarrowScope,
    /// The later thread has acted on a strong write that did not release the earlier access.
    NoRelease,
    /// Both are strong, but one is a volatile store to a location that is no flag.
    Volatile,
    Unordered,
    /// The later thread has acted on a release without acquiring it.
    NoAcquire {
        is_warning: bool,
    },
}

impl RaceReason {
    pub fn is_warning(self) -> bool {
        self == Self::NoAcquire { is_warning: true }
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
