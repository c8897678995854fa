//! Compiled code on disk. An entry that fails its digest is made again, and a cache that cannot be
//! written only costs time.

use super::{Compiled, DeviceError};
use blake3::Hash;
use std::{fs, path::PathBuf};

pub(super) struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    pub fn open() -> Self {
        let chosen = std::env::var_os("VYRE_SCRIPT_CACHE").filter(|folder| !folder.is_empty());
        Self { folder: chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("vyre-script"))) }
    }

    /// From everything that the compiled code depends on.
    pub fn key(inputs: &impl serde::Serialize) -> Option<Hash> {
        Some(blake3::hash(&postcard::to_stdvec(&(env!("CARGO_PKG_VERSION"), inputs)).ok()?))
    }

    pub fn get_or_make(
        &self,
        key: Option<Hash>,
        make: impl FnOnce() -> Result<Compiled, DeviceError>,
    ) -> Result<Compiled, DeviceError> {
        let (Some(folder), Some(key)) = (&self.folder, key) else { return make() };
        let path = folder.join(format!("{key}.code"));
        // Keyed, so that a sound entry under the wrong name fails too.
        let digest = |payload: &[u8]| blake3::keyed_hash(key.as_bytes(), payload);
        let read = || {
            let file = fs::read(&path).ok()?;
            let (stated, payload) = file.split_first_chunk()?;
            postcard::from_bytes(Some(payload).filter(|payload| digest(payload) == *stated)?).ok()
        };
        if let Some(compiled) = read() {
            return Ok(compiled);
        }
        let compiled = make()?;
        if let Ok(payload) = postcard::to_stdvec(&compiled) {
            let _ = crate::data::write_whole(&path, &[digest(&payload).as_bytes(), &payload[..]].concat());
        }
        Ok(compiled)
    }
}
