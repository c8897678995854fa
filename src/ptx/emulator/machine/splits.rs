//! A workgroup's threads, grouped by the place that they have reached, and which group runs next.

use crate::{lanes::Mask, sanitize::Site};

/// One call in progress.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The calling step, and the caller's first row.
    pub call: usize,
    pub caller_base: usize,
    pub function: usize,
    /// The nearest call that has a place in the user's own source.
    pub user_call_site: Option<Site>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum State {
    Ready,
    /// It waits for a change in memory, so it runs only after all the others.
    Yielded,
    /// It stands before a collective for which some lanes are still missing.
    AtCollective,
    AtBarrier(usize),
    /// It stands before a strong access until the schedule picks its warp.
    Queued,
}

/// Threads that run together, at the step `pc`.
#[derive(Clone, Hash)]
pub struct Split {
    pub pc: usize,
    /// The first row of the running function.
    pub base: usize,
    pub stack: Vec<Frame>,
    pub lanes: Mask,
    pub state: State,
}

impl Split {
    pub fn subset(&self, lanes: Mask) -> Self {
        Self { lanes, stack: self.stack.clone(), ..*self }
    }

    /// The calls that led here, and then the step.
    pub fn place(&self) -> impl Iterator<Item = usize> {
        self.stack.iter().map(|frame| frame.call).chain([self.pc])
    }

    /// The same split, ready for the step after the one that it waited at.
    pub fn released(self) -> Self {
        Self { pc: self.pc + 1, state: State::Ready, ..self }
    }

    /// A split that is held merges only with others that are held alike.
    fn held(&self) -> Option<State> {
        Some(self.state).filter(|state| matches!(state, State::AtBarrier(_) | State::Queued))
    }
}

#[derive(Default, Hash)]
pub struct Splits(Vec<Split>);

impl Splits {
    /// Adds a split. If another is at the same place, the two merge: this is reconvergence.
    pub fn insert(&mut self, split: Split) {
        let is_same =
            |other: &&mut Split| other.pc == split.pc && other.held() == split.held() && other.stack == split.stack;
        match self.0.iter_mut().find(is_same) {
            Some(other) => {
                other.lanes = other.lanes | split.lanes;
                if other.state != split.state {
                    other.state = State::Ready;
                }
            }
            None => self.0.push(split),
        }
    }

    /// The ready split that is furthest behind.
    pub fn take_next(&mut self) -> Option<Split> {
        let ready = self.0.iter().enumerate().filter(|(_, split)| split.state == State::Ready);
        let (index, _) = ready.min_by(|(_, a), (_, b)| a.place().cmp(b.place()))?;
        Some(self.0.swap_remove(index))
    }

    /// The first step ahead of `split` at which another is waiting to go on with it.
    pub fn next_reconvergence(&self, split: &Split) -> Option<usize> {
        let is_ahead = |other: &&Split| other.pc > split.pc && other.held().is_none() && other.stack == split.stack;
        self.0.iter().filter(is_ahead).map(|other| other.pc).min()
    }

    /// Takes out those of `lanes` that are in `state`.
    pub fn take(&mut self, state: State, lanes: Mask) -> Vec<Split> {
        let mut taken = Vec::new();
        for split in self.0.iter_mut().filter(|split| split.state == state && !(split.lanes & lanes).is_empty()) {
            taken.push(split.subset(split.lanes & lanes));
            split.lanes = split.lanes - lanes;
        }
        self.0.retain(|split| !split.lanes.is_empty());
        taken
    }

    /// Gives their number.
    pub fn wake_yielded(&mut self) -> usize {
        let yielded = self.0.iter_mut().filter(|split| split.state == State::Yielded);
        yielded.map(|split| split.state = State::Ready).count()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Split> {
        self.0.iter()
    }
}
