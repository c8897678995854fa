//! What a test reports when something is wrong.
//!
//! An engine states a kernel's fault as data, a [`Violation`]. Its words and its `Fix:` are chosen from that data by
//! `wording`, and only when a report or a script asks for them.

mod evidence;
mod misuse;
mod ordering;
mod violation;
mod waiver;
mod wording;

pub use evidence::{Evidence, WrongLane};
pub use misuse::{Misuse, Work};
pub use ordering::{Agent, Awaited, Deadlock, Idiom, RaceReason};
pub use violation::{Direction, Element, Sizing, Undefined, Usage, Violation};
pub use waiver::Waiver;

use crate::{
    base::{Location, shorten},
    lanes::Thread,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Mismatch,
    Race,
    OutOfBounds,
    Misaligned,
    Uninitialized,
    Unwritten,
    BarrierDivergence,
    InvalidPtx,
    Unsupported,
    Timeout,
    Deadlock,
    DeviceFault,
    Assertion,
    Script,
    /// A back end has failed, crashed or broken the protocol.
    Backend,
    /// A bug in vyre-script.
    Internal,
    /// The rest are warnings, unless `--strict` makes them findings.
    Uncompared,
    Vacuous,
    DefaultGrid,
    UnusedAllow,
}

impl Kind {
    /// Whether the test itself went wrong, so that it says nothing about the kernel.
    pub fn is_mistake(self) -> bool {
        matches!(self, Self::Script | Self::Internal)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cause {
    /// One thread has broken a rule.
    Violation(Thread, Violation),
    /// Only some of the workgroups reach a grid barrier.
    GridBarrier {
        arrived: usize,
        all: usize,
    },
    Deadlock(Deadlock),
    /// No thread writes `first`, nor `count` of its buffer's elements in all. `is_inferred` if the script gave `empty`.
    Unwritten {
        first: Element,
        count: usize,
        is_inferred: bool,
    },
    /// A program's host code has broken a rule.
    Misuse(Misuse),
    /// A kernel was still running when the test's time ran out.
    Timeout(Duration),
    /// What the emulator does not run.
    NotEmulated(String),
    /// A bug in vyre-script.
    Internal(String),
    /// What is text by nature, such as a compiler's error, a mistake in a script or a table of differing lanes.
    Described(Kind, String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub cause: Box<Cause>,
    pub at: Option<Location>,
    /// Other places that bear on it, such as the second access of a race.
    pub related: Vec<(String, Location)>,
    /// Further lines of the message.
    pub notes: Vec<String>,
    /// Advice from whoever knows more than the cause tells.
    pub fix: Option<String>,
}

impl From<Cause> for Finding {
    fn from(cause: Cause) -> Self {
        Self { cause: cause.into(), at: None, related: Vec::new(), notes: Vec::new(), fix: None }
    }
}

impl From<Misuse> for Finding {
    fn from(misuse: Misuse) -> Self {
        Cause::Misuse(misuse).into()
    }
}

impl Finding {
    pub const MAX_MESSAGE_BYTES: usize = 64 << 10;

    /// The first line of `message` stands alone as a headline.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let mut message = message.into();
        shorten(&mut message, Self::MAX_MESSAGE_BYTES);
        Cause::Described(kind, message).into()
    }

    /// Something that the script asked for makes no sense.
    pub fn mistake(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Kind::Script, message).fix(fix)
    }

    pub fn kind(&self) -> Kind {
        self.cause.kind()
    }

    /// Whether a script that expects `kind` means this finding too.
    pub fn counts_as(&self, kind: Kind) -> bool {
        match (&*self.cause, kind) {
            (Cause::Deadlock(_), Kind::Timeout) => true,
            (
                Cause::Violation(
                    _,
                    Violation::Race { reason: RaceReason::PendingCopy, direction: Direction::Read, .. },
                ),
                Kind::Uninitialized,
            ) => true,
            _ => self.kind() == kind,
        }
    }

    /// Whether it fails a test only under `--strict`.
    pub fn is_warning(&self) -> bool {
        match &*self.cause {
            Cause::Violation(_, Violation::Race { reason, .. }) => reason.is_warning(),
            Cause::Misuse(misuse) => misuse.is_warning(),
            _ => matches!(self.kind(), Kind::Uncompared | Kind::Vacuous | Kind::DefaultGrid | Kind::UnusedAllow),
        }
    }

    /// Whether the two tell of one fault, perhaps in other threads or at other indices.
    pub fn has_cause_of(&self, other: &Self) -> bool {
        let lines =
            |it: &Self| Vec::from_iter(it.places().take(2).map(|at| (at.source.path.clone(), at.line)).sorted());
        let words = |it: &Self| String::from_iter(it.headline().chars().filter(|c| c.is_alphabetic()));
        match [&*self.cause, &*other.cause] {
            [
                Cause::Violation(_, Violation::Race { element: a, .. }),
                Cause::Violation(_, Violation::Race { element: b, .. }),
            ] => a.region == b.region && lines(self) == lines(other),
            [Cause::Violation(..), Cause::Violation(..)] => {
                let line = |it: &Self| it.at.as_ref().map(|at| (at.source.path.clone(), at.line));
                line(self) == line(other) && words(self) == words(other)
            }
            _ => self.at == other.at && words(self) == words(other),
        }
    }

    /// The memory that it is about.
    pub fn element(&self) -> Option<&Element> {
        use {Misuse::*, Violation::*};
        match &*self.cause {
            Cause::Violation(
                _,
                Race { element, .. } | Misaligned { element, .. } | OutOfBounds(_, element) | ReadOnly(element),
            )
            | Cause::Violation(_, Undefined(self::Undefined::Memory(element), _))
            | Cause::Misuse(StreamRace { element, .. } | HostRace { element, .. } | NeverAwaited { element, .. })
            | Cause::Misuse(PastTheEnd { first: element, .. } | CopiesUnwritten { first: element, .. }) => {
                Some(element)
            }
            Cause::Deadlock(Deadlock { waits, .. }) => match waits.first()? {
                (_, Awaited::Change(element, _)) => Some(element),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn places(&self) -> impl Iterator<Item = &Location> {
        self.at.iter().chain(self.related.iter().map(|(_, at)| at))
    }

    /// The same words under another kind.
    pub fn into_kind(self, kind: Kind) -> Self {
        Self { cause: Cause::Described(kind, self.to_string()).into(), notes: Vec::new(), ..self }
    }

    /// Places the finding, unless it has a place already.
    pub fn at(mut self, at: &Location) -> Self {
        self.at.get_or_insert_with(|| at.clone());
        self
    }

    pub fn related(mut self, label: impl Into<String>, at: &Location) -> Self {
        self.related.push((label.into(), at.clone()));
        self
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }
}

impl Cause {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Violation(_, violation) => violation.kind(),
            Self::GridBarrier { .. } => Kind::BarrierDivergence,
            Self::Deadlock(_) => Kind::Deadlock,
            Self::Unwritten { .. } => Kind::Unwritten,
            Self::Misuse(misuse) => misuse.kind(),
            Self::Timeout(_) => Kind::Timeout,
            Self::NotEmulated(_) => Kind::Unsupported,
            Self::Internal(_) => Kind::Internal,
            Self::Described(kind, _) => *kind,
        }
    }
}
