//! `allow`: a finding that the user knows of, named by its kind and one of its lines.

use super::{Finding, Kind};
use serde::{Deserialize, Serialize};
use std::path::{Component, Path, PathBuf};
use strum::VariantNames;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("`{kind}` at {file}:{line}")]
pub struct Waiver {
    pub kind: Kind,
    /// The end of a path.
    pub file: String,
    pub line: u32,
    pub why: String,
}

impl Waiver {
    pub const KEYS: [&str; 3] = ["kind", "at", "why"];

    /// From the values of [`Self::KEYS`].
    pub fn new([kind, at, why]: [Option<String>; 3]) -> Result<Self, Finding> {
        let (Some(kind), Some(at), Some(why)) = (kind, at, why.filter(|why| !why.trim().is_empty())) else {
            let fix =
                "give the finding's kind, one of its lines as in \"file.cu:436\", and the reason that it does no harm";
            return Err(Finding::mistake("a waiver needs `kind`, `at` and `why`", fix));
        };
        let waivable = |name: &&str| name.parse().ok().filter(|&it: &Kind| !it.is_mistake() && it != Kind::UnusedAllow);
        let Some(kind) = waivable(&kind.as_str()) else {
            let kinds = Vec::from_iter(Kind::VARIANTS.iter().copied().filter(|it| waivable(it).is_some())).join(", ");
            return Err(Finding::mistake(
                format!("`{kind}` is no kind of finding that can be waived"),
                format!("use one of: {kinds}"),
            ));
        };
        match at.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
            Some((file, Ok(line @ 1..))) if !file.is_empty() => Ok(Self { kind, file: file.into(), line, why }),
            _ => Err(Finding::mistake(format!("`{at}` is not a file and a line"), "write it as in \"file.cu:436\"")),
        }
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        finding.kind() == self.kind && finding.places().any(|at| at.line == self.line && self.names(&at.source.path))
    }

    pub fn unused(&self) -> Finding {
        Finding::new(Kind::UnusedAllow, format!("the waiver of {self} matches no finding"))
            .fix("remove it, or give it the kind and a line of the finding as they are now")
    }

    pub fn names(&self, path: &Path) -> bool {
        let file = Path::new(&self.file);
        let end = PathBuf::from_iter(
            file.components().skip_while(|it| matches!(it, Component::CurDir | Component::ParentDir)),
        );
        std::path::absolute(path).is_ok_and(|path| path.ends_with(&end))
    }
}
