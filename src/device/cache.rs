//! Compiled code on disk. An entry that fails its digest is made again, and a cache that cannot be
//! written only costs time.
//!
//! `KEY.entry` names a kernel and the digest of its bundle, which is `DIGEST.code`.

use super::code::Bundle;
use crate::base::{Limit, write_whole};
use blake3::Hash;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Serialize, de::DeserializeOwned};
use std::{
    any::Any,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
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
    /// What [`Self::remember`] has given lately. A slot is locked while its value is being made.
    slots: Mutex<FxHashMap<Hash, Arc<Slot>>>,
}

type Slot = Mutex<Option<Arc<dyn Any + Send + Sync>>>;

/// How long a value may be used again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    OnDisk,
    InMemory,
    Never,
}

impl Cache {
    pub fn folder() -> Option<PathBuf> {
        let chosen = std::env::var_os("VYRE_SCRIPT_CACHE").filter(|folder| !folder.is_empty());
        chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("vyre-script")))
    }

    pub(super) fn at(folder: Option<PathBuf>) -> Self {
        Self { folder, recent: Mutex::default(), allowance: AtomicU64::new(0), slots: Mutex::default() }
    }

    /// The value under `key` if it is still current, or else a new one. Threads that want the same wait for one of them.
    pub fn remember<T: Serialize + DeserializeOwned + Send + Sync + 'static, E>(
        &self,
        key: &impl Serialize,
        is_current: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Result<(T, Keep), E>,
    ) -> Result<Arc<T>, E> {
        let Some(key) = Self::key(key) else { return make().map(|(value, _)| Arc::new(value)) };
        let slot = {
            let mut slots = self.slots.lock();
            if slots.len() > BUNDLES_IN_MEMORY {
                slots.retain(|other, slot| *other == key || Arc::strong_count(slot) > 1);
            }
            slots.entry(key).or_default().clone()
        };
        let mut slot = slot.lock();
        let from_disk = || postcard::from_bytes(&self.load(key)?.0.image).ok().map(Arc::new);
        let known = slot.take().and_then(|value| value.downcast::<T>().ok()).filter(|value| is_current(value));
        let (value, keep) = match known.or_else(|| from_disk().filter(|value| is_current(value))) {
            Some(value) => (value, Keep::InMemory),
            None => make().map(|(value, keep)| (Arc::new(value), keep))?,
        };
        if keep == Keep::OnDisk
            && let Ok(bytes) = postcard::to_stdvec(&*value)
        {
            self.store(&Bundle::new(bytes), [(key, "")].into_iter());
        }
        *slot = (keep != Keep::Never).then(|| value.clone() as _);
        Ok(value)
    }

    /// From everything that the compiled code depends on.
    pub(super) fn key(inputs: &impl Serialize) -> Option<Hash> {
        Some(blake3::hash(&postcard::to_stdvec(&(env!("CARGO_PKG_VERSION"), inputs)).ok()?))
    }

    /// The bundle, and the kernel's name in it.
    pub(super) fn load(&self, key: Hash) -> Option<(Arc<Bundle>, String)> {
        let folder = self.folder.as_ref()?;
        let file = fs::read(folder.join(format!("{key}.entry"))).ok()?;
        let (checksum, payload) = file.split_first_chunk()?;
        let (digest, entry) = Some(payload)
            .filter(|payload| blake3::keyed_hash(key.as_bytes(), payload) == *checksum)?
            .split_first_chunk()?;
        let recent = || self.recent.lock();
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
            let checksum = blake3::keyed_hash(key.as_bytes(), &payload);
            let _ = write_whole(&folder.join(format!("{key}.entry")), &[checksum.as_bytes(), &payload[..]].concat());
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
