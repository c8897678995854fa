//! A finding made while a kernel runs, before its sites are turned into places in a source file.

use crate::{
    base::Location,
    finding::{Cause, Finding, Violation},
    lanes::Thread,
};

/// An engine's own number for a statement or an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(pub u32);

impl Site {
    /// An access's history has room for this many.
    pub const LIMIT: usize = 1 << 20;
}

#[derive(Clone, Debug)]
pub struct Fault {
    /// Boxed, because every step of an engine returns a result.
    pub cause: Box<Cause>,
    pub site: Site,
    /// Further sites that bear on it, such as the other access of a race.
    pub others: Vec<Site>,
}

impl Fault {
    pub fn new(cause: Cause, site: Site) -> Self {
        Self { cause: cause.into(), site, others: Vec::new() }
    }

    #[cold]
    pub fn of(thread: Thread, violation: Violation, site: Site) -> Self {
        Self::new(Cause::Violation(thread, violation), site)
    }

    pub fn related(mut self, sites: impl IntoIterator<Item = Site>) -> Self {
        self.others.extend(sites);
        self
    }

    pub fn locate(self, place: impl Fn(Site) -> Location) -> Finding {
        let labelled = |(index, &site)| (self.cause.other_place(index).into(), place(site));
        let related = self.others.iter().enumerate().map(labelled).collect();
        Finding { at: Some(place(self.site)), related, ..Finding::from(*self.cause) }
    }
}
