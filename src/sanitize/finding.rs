//! What a test reports when something is wrong.

use crate::base::Location;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    serde::Serialize,
    serde::Deserialize,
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
    DeviceFault,
    Assertion,
    Script,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Finding {
    pub kind: Kind,
    /// The first line stands alone as a headline.
    pub message: String,
    pub at: Option<Location>,
    /// Other places that bear on it, such as the second access of a race.
    pub related: Vec<(String, Location)>,
    pub fix: Option<String>,
}

impl Finding {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), at: None, related: Vec::new(), fix: None }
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

/// An engine's own number for a statement or an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site(pub u32);

impl Site {
    /// An access's history has room for this many.
    pub const LIMIT: usize = 1 << 20;
}

/// A finding made while a kernel runs, before its sites are turned into places.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: Kind,
    pub site: Site,
    pub message: String,
    pub fix: &'static str,
    pub related: Option<(&'static str, Site)>,
}

impl Fault {
    pub fn new(kind: Kind, site: Site, message: String, fix: &'static str) -> Self {
        Self { kind, site, message, fix, related: None }
    }

    pub fn related(mut self, label: &'static str, site: Site) -> Self {
        self.related = Some((label, site));
        self
    }

    pub fn locate(self, place: impl Fn(Site) -> Location) -> Finding {
        let finding = Finding::new(self.kind, self.message).at(&place(self.site)).fix(self.fix);
        match self.related {
            Some((label, site)) => finding.related(label, &place(site)),
            None => finding,
        }
    }
}
