//! The metadata cache: what earlier runs learned by reading cells, so that an unchanged file is not read again.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, Hash};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash64;

use crate::error::Result;

/// Raise this whenever the same inputs would give other results within one version, so that no old result is reused.
const REVISION: u32 = 9;

/// A hash of the inputs that something was made from. It includes the program's version.
pub fn fingerprint(facts: impl Hash) -> u64 {
    BuildHasherDefault::<XxHash64>::default().hash_one((env!("CARGO_PKG_VERSION"), REVISION, facts))
}

/// Values by the [`fingerprint`] of their inputs. Clones share the entries. The default cache stores nothing.
#[derive(Clone, Debug, Default)]
pub struct MetadataCache(Option<Arc<Mutex<CacheEntries>>>);

#[derive(Debug, Default)]
struct CacheEntries {
    /// Each value as JSON.
    all: BTreeMap<u64, Arc<str>>,
    /// The keys that this run has read or written.
    used: HashSet<u64>,
}

impl MetadataCache {
    /// Loads the outputs of [`Self::to_saved`]. One that cannot be parsed is skipped, so its values are computed again.
    pub fn from_saved(saved: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let parse = |json: Vec<u8>| serde_json::from_slice::<BTreeMap<u64, Arc<str>>>(&json).unwrap_or_default();
        let all = saved.into_iter().flat_map(parse).collect();
        Self(Some(Arc::new(Mutex::new(CacheEntries { all, used: HashSet::new() }))))
    }

    /// Serialises the entries that this run has read or written; with `unused`, all entries.
    pub fn to_saved(&self, unused: bool) -> Vec<u8> {
        let Some(entries) = self.entries() else { return Vec::new() };
        let kept: BTreeMap<_, _> = entries.all.iter().filter(|(key, _)| unused || entries.used.contains(key)).collect();
        serde_json::to_vec(&kept).unwrap_or_default()
    }

    /// Whether the cache stores anything.
    pub fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    pub fn get<T: DeserializeOwned>(&self, key: u64) -> Option<T> {
        let mut entries = self.entries()?;
        entries.used.insert(key);
        let json = entries.all.get(&key)?.clone();
        drop(entries);
        serde_json::from_str(&json).ok()
    }

    pub fn set(&self, key: u64, value: &impl Serialize) {
        if self.0.is_some()
            && let Ok(json) = serde_json::to_string(value)
            && let Some(mut entries) = self.entries()
        {
            entries.used.insert(key);
            entries.all.insert(key, json.into());
        }
    }

    /// The cached value for `inputs`, or else the result of `work`. A failure is not cached, so it is tried again.
    pub fn recall<T: Serialize + DeserializeOwned>(
        &self,
        inputs: impl Hash,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = fingerprint(inputs);
        self.get(key).map_or_else(|| work().inspect(|value| self.set(key, value)), Ok)
    }

    fn entries(&self) -> Option<MutexGuard<'_, CacheEntries>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A number that looks random, and that unlike a [`fingerprint`] is the same for the same `seed` in every version.
pub fn seeded(seed: impl Hash) -> u64 {
    BuildHasherDefault::<XxHash64>::default().hash_one(seed)
}
