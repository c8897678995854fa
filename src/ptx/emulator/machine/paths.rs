//! The places that a workgroup's threads have reached, and whose turn it is.

use crate::{lanes::Mask, sanitize::Site};

/// One call in progress.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    /// The calling step, and the caller's first row.
    pub call: usize,
    pub caller_base: usize,
    pub function: usize,
    /// The nearest call that has a place in the user's own source.
    pub blame: Option<Site>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    /// It waits for a change in memory, so it runs only after all the others.
    Yielded,
    /// It stands before a collective for which some lanes are still missing.
    Gathering,
    AtBarrier(usize),
}

pub struct Path {
    pub pc: usize,
    /// The first row of the running function.
    pub base: usize,
    pub stack: Vec<Frame>,
    pub lanes: Mask,
    pub state: State,
}

impl Path {
    pub fn part(&self, lanes: Mask) -> Self {
        Self { lanes, stack: self.stack.clone(), ..*self }
    }

    /// The calls that led here, and then the step.
    pub fn place(&self) -> impl Iterator<Item = usize> {
        self.stack.iter().map(|frame| frame.call).chain([self.pc])
    }

    /// The same path, ready for the step after the one that it waited at.
    pub fn released(self) -> Self {
        Self { pc: self.pc + 1, state: State::Ready, ..self }
    }

    fn barrier(&self) -> Option<usize> {
        if let State::AtBarrier(id) = self.state { Some(id) } else { None }
    }
}

#[derive(Default)]
pub struct Paths(Vec<Path>);

impl Paths {
    /// Sets a path aside, as part of any other that is at the same place.
    pub fn park(&mut self, path: Path) {
        let is_same =
            |other: &&mut Path| other.pc == path.pc && other.barrier() == path.barrier() && other.stack == path.stack;
        match self.0.iter_mut().find(is_same) {
            Some(other) => {
                other.lanes = other.lanes | path.lanes;
                if other.state != path.state {
                    other.state = State::Ready;
                }
            }
            None => self.0.push(path),
        }
    }

    pub fn take_next(&mut self) -> Option<Path> {
        let ready = self.0.iter().enumerate().filter(|(_, path)| path.state == State::Ready);
        let (index, _) = ready.min_by(|(_, a), (_, b)| a.place().cmp(b.place()))?;
        Some(self.0.swap_remove(index))
    }

    /// The first step ahead of `path` at which another is waiting to go on with it.
    pub fn next_meeting(&self, path: &Path) -> Option<usize> {
        let is_ahead = |other: &&Path| other.pc > path.pc && other.barrier().is_none() && other.stack == path.stack;
        self.0.iter().filter(is_ahead).map(|other| other.pc).min()
    }

    /// Takes out those of `lanes` that are in `state`.
    pub fn take(&mut self, state: State, lanes: Mask) -> Vec<Path> {
        let mut taken = Vec::new();
        for path in self.0.iter_mut().filter(|path| path.state == state && !(path.lanes & lanes).is_empty()) {
            taken.push(path.part(path.lanes & lanes));
            path.lanes = path.lanes - lanes;
        }
        self.0.retain(|path| !path.lanes.is_empty());
        taken
    }

    /// False if no path had yielded.
    pub fn wake_yielded(&mut self) -> bool {
        let yielded = self.0.iter_mut().filter(|path| path.state == State::Yielded);
        yielded.map(|path| path.state = State::Ready).count() > 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0.iter()
    }
}
