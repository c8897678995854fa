//! Compiled code on disk. An entry that fails its digest is made again, and a cache that cannot be
//! written only costs time.
//!
//! `KEY.entry` names a kernel and the digest of its bundle, which is `DIGEST.code`.

use super::build::Bundle;
use crate::base::{Limit, write_whole};
use blake3::Hash;
use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

/// What the smallest file takes on disk.
const BLOCK: u64 = 4096;
const BUNDLES_IN_MEMORY: usize = 32;

pub struct Cache {
    folder: Option<PathBuf>,
    /// The last that were read, as neighbouring kernels tend to share one.
    recent: Mutex<Vec<Arc<Bundle>>>,
    /// Bytes that may be written before the folder is measured again.
    allowance: AtomicU64,
}

impl Cache {
    pub fn folder() -> Option<PathBuf> {
        let chosen = std::env::var_os("VYRE_SCRIPT_CACHE").filter(|folder| !folder.is_empty());
        chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("vyre-script")))
    }

    pub(super) fn at(folder: Option<PathBuf>) -> Self {
        Self { folder, recent: Mutex::default(), allowance: AtomicU64::new(0) }
    }

    /// From everything that the compiled code depends on.
    pub(super) fn key(inputs: &impl serde::Serialize) -> Option<Hash> {
        Some(blake3::hash(&postcard::to_stdvec(&(env!("CARGO_PKG_VERSION"), inputs)).ok()?))
    }

    /// The bundle, and the kernel's name in it.
    pub(super) fn load(&self, key: Hash) -> Option<(Arc<Bundle>, String)> {
        let folder = self.folder.as_ref()?;
        let file = fs::read(folder.join(format!("{key}.entry"))).ok()?;
        let (seal, payload) = file.split_first_chunk()?;
        let (digest, entry) = Some(payload)
            .filter(|payload| blake3::keyed_hash(key.as_bytes(), payload) == *seal)?
            .split_first_chunk()?;
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent().iter().find(|bundle| bundle.digest == *digest).cloned();
        let bundle = known.or_else(|| {
            let bundle = Some(Bundle::new(fs::read(bundle_path(folder, *digest)).ok()?))
                .filter(|bundle| bundle.digest == *digest)?;
            let mut recent = recent();
            recent.insert(0, bundle.clone());
            recent.truncate(BUNDLES_IN_MEMORY);
            Some(bundle)
        })?;
        Some((bundle, String::from_utf8(entry.into()).ok()?))
    }

    pub(super) fn store<'a>(&self, bundle: &Bundle, entries: impl Iterator<Item = (Hash, &'a str)>) {
        let (Some(folder), entries) = (&self.folder, entries.collect::<Vec<_>>()) else { return };
        if entries.is_empty() || write_whole(&bundle_path(folder, bundle.digest), &bundle.image).is_err() {
            return;
        }
        for (key, entry) in &entries {
            let payload = [&bundle.digest, entry.as_bytes()].concat();
            // Keyed, so that a sound entry under the wrong name fails too.
            let _ = write_whole(
                &folder.join(format!("{key}.entry")),
                &[blake3::keyed_hash(key.as_bytes(), &payload).as_bytes(), &payload[..]].concat(),
            );
        }
        let written = bundle.image.len() as u64 + BLOCK * (entries.len() as u64 + 1);
        let refill = |allowance: u64| Some(allowance.checked_sub(written).unwrap_or(Limit::Cache.get() / 8));
        if self.allowance.fetch_update(Relaxed, Relaxed, refill).is_ok_and(|allowance| allowance < written) {
            trim(folder, Limit::Cache.get() / 8 * 7);
        }
    }
}

fn bundle_path(folder: &Path, digest: [u8; 32]) -> PathBuf {
    folder.join(format!("{}.code", Hash::from(digest)))
}

/// Deletes the files that were used longest ago. The user names the folder, so only ours are touched.
fn trim(folder: &Path, most: u64) {
    let ours = |file: fs::DirEntry| {
        let name = file.file_name().into_string().ok()?;
        Hash::from_hex(name.strip_suffix(".entry").or(name.strip_suffix(".code"))?).ok()?;
        let about = file.metadata().ok()?;
        Some((about.modified().ok().max(about.accessed().ok()), about.len().next_multiple_of(BLOCK), file.path()))
    };
    let mut files: Vec<_> = folder.read_dir().into_iter().flatten().flatten().filter_map(ours).collect();
    files.sort();
    let mut kept = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        kept += bytes;
        // Another run may be trimming too.
        if kept > most {
            let _ = fs::remove_file(path);
        }
    }
}
