//! The idioms that excuse or downgrade a conflict. Each is judged at the location where the conflict happened.

use super::{
    Access, Purpose, RegionId, Strength,
    log::{Entry, Key},
    order::Gap,
    shadow::{Conflict, Label},
};
use crate::finding::{Direction, Idiom, RaceReason};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// How many conflicts each idiom has excused.
pub type IdiomCounts = BTreeMap<Idiom, u64>;

/// What a location has been used as.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Roles(u8);

impl Roles {
    const TESTED: Self = Self(1);
    const AWAITED: Self = Self(2);
    const SWAPPED: Self = Self(4);
    const FLAG: Self = Self(Self::TESTED.0 | Self::AWAITED.0);

    /// Those that a strong read gives its location.
    pub fn of(access: &Access) -> Self {
        let flag = match access.purpose {
            Purpose::Wait => Self::AWAITED,
            // Within a workgroup, a single test usually stands where a barrier was forgotten.
            Purpose::Test if matches!(access.region, RegionId::Global(_)) => Self::TESTED,
            _ => Self::default(),
        };
        Self(flag.0 | if access.is_swap { Self::SWAPPED.0 } else { 0 })
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    fn idiom(self) -> Idiom {
        if self == Self::SWAPPED { Idiom::FirstGuess } else { Idiom::VolatileFlag }
    }
}

pub enum Verdict {
    Excused(Idiom),
    /// It is excused if the location takes one of these roles, before or after.
    Unless(Roles, RaceReason),
    Race(RaceReason),
}

/// `unchanged` says that the later access is a store that leaves the bytes as they were.
pub fn judge(conflict: &Conflict, earlier: Label, (now, direction): (Label, Direction), unchanged: bool) -> Verdict {
    let pair = [(earlier, conflict.direction), (now, direction)];
    let is_store = |(label, direction): (Label, Direction)| {
        direction == Direction::Write && !matches!(label.strength, Strength::Atomic(_))
    };
    let (gap, are_strong) =
        (conflict.gap.map(|(gap, _)| gap), earlier.strength.is_strong() && now.strength.is_strong());
    let lacks_acquire = matches!(gap, Some(Gap::AcquireAfterUpdate | Gap::AcquireAfterLoad));
    let is_over = lacks_acquire || matches!(gap, Some(Gap::Scope | Gap::Timing));
    if unchanged && pair.into_iter().all(is_store) {
        return Verdict::Excused(Idiom::SameValue);
    } else if are_strong && is_over && !(is_store(pair[1]) && conflict.direction == Direction::Write) {
        return Verdict::Excused(Idiom::CoherentAccess);
    }
    let reason = match gap {
        _ if earlier.agent.is_some() && !lacks_acquire => RaceReason::PendingCopy,
        Some(Gap::Scope) => RaceReason::NarrowRelease,
        Some(Gap::AcquireAfterUpdate) => RaceReason::NoAcquire { is_warning: true },
        Some(Gap::AcquireAfterLoad) => RaceReason::NoAcquire { is_warning: now.strength.is_strong() },
        _ if are_strong && !conflict.is_morally_strong => RaceReason::NarrowScope,
        Some(Gap::Release) => RaceReason::NoRelease,
        _ if are_strong => RaceReason::Volatile,
        _ => RaceReason::Unordered,
    };
    let reads_data = |(label, direction): (Label, Direction)| {
        (label.strength, direction) == (Strength::Volatile, Direction::Read) && label.purpose < Purpose::Test
    };
    if conflict.is_morally_strong {
        Verdict::Unless(if pair.into_iter().any(reads_data) { Roles::AWAITED } else { Roles::FLAG }, reason)
    } else if [(earlier, now), (now, earlier)]
        .iter()
        .any(|(a, b)| a.purpose == Purpose::Guess && b.strength.is_strong())
    {
        Verdict::Unless(Roles::SWAPPED, reason)
    } else {
        Verdict::Race(reason)
    }
}

/// The roles of a region's locations, and the races that wait for a role.
pub struct Locations {
    by_offset: FxHashMap<usize, Location>,
    /// The roles that would excuse any conflict between the region's strong accesses and guesses. `None` if no role does.
    wanted: Option<Roles>,
}

struct Location {
    roles: Roles,
    has_excused: bool,
    doubts: Vec<(Roles, Key, Option<Entry>)>,
}

impl Default for Locations {
    fn default() -> Self {
        Self { by_offset: FxHashMap::default(), wanted: Some(Roles::default()) }
    }
}

impl Locations {
    fn at(&mut self, offset: usize) -> &mut Location {
        let new = || Location { roles: Roles::default(), has_excused: false, doubts: Vec::new() };
        self.by_offset.entry(offset).or_insert_with(new)
    }

    /// For an instruction that is volatile, a guess, or an atomic of a narrow scope.
    pub fn note_instruction(&mut self, access: &Access) {
        self.wanted = match access.strength {
            Strength::Atomic(_) => None,
            Strength::Volatile => self.wanted.map(|roles| Roles(roles.0 | Roles::AWAITED.0)),
            _ => self.wanted.map(|roles| Roles(roles.0 | Roles::SWAPPED.0)),
        };
    }

    /// A strong read of the location. Gives the idiom of each doubt that it settles.
    pub fn note_read(&mut self, offset: usize, access: &Access) -> Vec<Idiom> {
        let added = Roles::of(access);
        if added == Roles::default() {
            return Vec::new();
        }
        let location = self.at(offset);
        location.roles.0 |= added.0;
        let settled = location.doubts.extract_if(.., |(wanted, ..)| wanted.meets(added));
        let settled = Vec::from_iter(settled.map(|(wanted, ..)| wanted.idiom()));
        location.has_excused |= !settled.is_empty();
        settled
    }

    /// Whether it would be a waste of time to look for conflicts between strong accesses here.
    #[inline]
    pub fn excuses_all(&self, offset: usize) -> bool {
        self.wanted.is_some_and(|wanted| {
            wanted != Roles::default()
                && self.by_offset.get(&offset).is_some_and(|it| it.has_excused && it.roles.0 & wanted.0 == wanted.0)
        })
    }

    /// Gives the idiom, if the location has one of the `wanted` roles.
    pub fn excuse(&mut self, offset: usize, wanted: Roles) -> Option<Idiom> {
        let location = self.by_offset.get_mut(&offset).filter(|location| location.roles.meets(wanted))?;
        location.has_excused = true;
        Some(wanted.idiom())
    }

    pub fn has_doubt(&self, offset: usize, wanted: Roles, key: Key) -> bool {
        self.by_offset.get(&offset).is_some_and(|it| it.doubts.iter().any(|doubt| (doubt.0, doubt.1) == (wanted, key)))
    }

    /// Keeps a race until the location gets one of the `wanted` roles. Only a detailed history can describe it.
    pub fn doubt(&mut self, offset: usize, wanted: Roles, key: Key, race: Option<Entry>) {
        self.at(offset).doubts.push((wanted, key, race));
    }

    /// The region's life is over, so these are races.
    pub fn take_doubts(&mut self) -> impl Iterator<Item = Option<Entry>> + use<> {
        std::mem::take(&mut self.by_offset).into_values().flat_map(|location| location.doubts).map(|doubt| doubt.2)
    }
}
