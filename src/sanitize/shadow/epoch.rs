//! One access, packed into 64 bits.

use crate::{
    finding::Agent,
    sanitize::{Access, Purpose, Site, Strength},
};
use rustc_hash::FxHashMap;

const ASYNC: u64 = 1 << 10;
/// The 20 bits above this one are an index into [`Labels`], and not a site.
const LABELLED: u64 = 1 << 11;
const THREAD: u64 = ASYNC - 1;

/// An access's time, label and thread. Zero stands for none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Epoch(pub u64);

impl Epoch {
    #[inline]
    pub fn new(time: u32, tag: Tag, thread: usize) -> Self {
        Self(u64::from(time) << 32 | u64::from(tag.0) | thread as u64)
    }

    pub fn time(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn tag(self) -> Tag {
        Tag((self.0 & !THREAD) as u32)
    }

    pub fn thread(self) -> usize {
        (self.0 & THREAD) as usize
    }

    /// Whether an agent made the access, and not the thread.
    pub fn is_async(self) -> bool {
        self.0 & ASYNC != 0
    }

    /// Whether that agent is the [`AsyncOp`](crate::sanitize::AsyncOp) of this time, and not a `cp.async`.
    pub fn is_async_op(self) -> bool {
        self.0 & (ASYNC | LABELLED) == ASYNC | LABELLED
    }
}

/// A [`Label`], as the bits that it has in an epoch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(u32);

/// What is remembered of the instruction that made an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub site: Site,
    pub strength: Strength,
    pub purpose: Purpose,
    pub agent: Option<Agent>,
    pub is_mbarrier: bool,
}

impl From<&Access> for Label {
    fn from(&Access { site, strength, purpose, by, is_mbarrier, .. }: &Access) -> Self {
        let agent = by.map(|it| it.agent).or((strength == Strength::Async).then_some(Agent::Copy));
        Self { site, strength, purpose, agent, is_mbarrier }
    }
}

/// The labels that are more than a site.
#[derive(Default)]
pub struct Labels {
    all: Vec<Label>,
    indices: FxHashMap<Label, u32>,
}

impl Labels {
    #[inline]
    pub fn tag(&mut self, label: Label) -> Tag {
        let async_bit = if label.agent.is_some() { ASYNC as u32 } else { 0 };
        let is_special = label.is_mbarrier || label.agent.is_some_and(|agent| agent != Agent::Copy);
        if !label.strength.is_strong() && label.purpose != Purpose::Guess && !is_special {
            return Tag(label.site.0 << 12 | async_bit);
        }
        let index = self.indices.entry(label).or_insert_with(|| {
            self.all.push(label);
            self.all.len() as u32 - 1
        });
        Tag(*index << 12 | LABELLED as u32 | async_bit)
    }

    pub fn of(&self, epoch: Epoch) -> Label {
        let index = epoch.tag().0 >> 12;
        if epoch.0 & LABELLED != 0 {
            return self.all[index as usize];
        }
        let strength = if epoch.is_async() { Strength::Async } else { Strength::Plain };
        let agent = epoch.is_async().then_some(Agent::Copy);
        Label { site: Site(index), strength, purpose: Purpose::None, agent, is_mbarrier: false }
    }
}
