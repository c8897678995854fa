//! The user's own headers that a CUDA file includes: for the cache key, for `watch`, and for
//! showing a finding at its line.

pub mod standard;

use crate::base::{Dependencies, Source, tidy_path};
use std::{path::PathBuf, sync::Arc};

#[derive(Clone, Default)]
pub struct Includes {
    pub headers: Vec<Arc<Source>>,
    /// Some include is named by a macro, so there may be more.
    pub is_open: bool,
    /// Some include names a header of the host's.
    pub wants_standard: bool,
}

impl Includes {
    /// Follows every `#include`, whether or not a condition would skip it.
    pub fn of(source: &Arc<Source>, folders: &[PathBuf], dependencies: &mut Dependencies) -> Self {
        let mut includes = Self::default();
        let (mut pending, mut tried) = (vec![source.clone()], rustc_hash::FxHashSet::default());
        while let Some(file) = pending.pop() {
            let directives = file
                .text
                .lines()
                .filter_map(|line| line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include"));
            for directive in directives {
                let Some(name) =
                    directive.trim_start().strip_prefix(['"', '<']).and_then(|rest| rest.split(['"', '>']).next())
                else {
                    includes.is_open = true;
                    continue;
                };
                includes.wants_standard |= standard::covers(name);
                let beside = file.path.parent().into_iter();
                for path in
                    beside.chain(folders.iter().map(PathBuf::as_path)).map(|folder| tidy_path(&folder.join(name)))
                {
                    if !tried.insert(path.clone()) {
                        continue;
                    }
                    // Also where there is no file: creating one there changes what is compiled.
                    dependencies.will_read(&path);
                    if let Ok(header) = Source::read(&path) {
                        includes.headers.push(header.clone());
                        pending.push(header);
                    }
                }
            }
        }
        includes
    }
}
