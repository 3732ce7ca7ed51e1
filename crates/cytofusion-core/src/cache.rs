//! What earlier runs learned by reading cells, so that a file that has not changed need not be read again.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, Hash};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash64;

use crate::error::Result;

/// Raised whenever the same inputs would give other results within one version, so that none are reused.
const REVISION: u32 = 2;

/// Stands for all that something was made from. Another version of the program gives other numbers.
pub fn fingerprint(facts: impl Hash) -> u64 {
    BuildHasherDefault::<XxHash64>::default().hash_one((env!("CARGO_PKG_VERSION"), REVISION, facts))
}

/// Answers by the [`fingerprint`] of their questions. The default remembers nothing.
#[derive(Clone, Debug, Default)]
pub struct MetadataCache(Option<Arc<Mutex<Answers>>>);

#[derive(Debug, Default)]
struct Answers {
    /// As JSON.
    all: BTreeMap<u64, Arc<str>>,
    used: HashSet<u64>,
}

impl MetadataCache {
    /// What cannot be understood of `saved` is worked out again.
    pub fn from_saved(saved: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let parse = |json: Vec<u8>| serde_json::from_slice::<BTreeMap<u64, Arc<str>>>(&json).unwrap_or_default();
        let all = saved.into_iter().flat_map(parse).collect();
        Self(Some(Arc::new(Mutex::new(Answers { all, used: HashSet::new() }))))
    }

    /// The answers that have been given or asked for; with `unused`, the others too.
    pub fn to_saved(&self, unused: bool) -> Vec<u8> {
        let Some(answers) = self.answers() else { return Vec::new() };
        let kept: BTreeMap<_, _> = answers.all.iter().filter(|(key, _)| unused || answers.used.contains(key)).collect();
        serde_json::to_vec(&kept).unwrap_or_default()
    }

    pub fn get<T: DeserializeOwned>(&self, question: u64) -> Option<T> {
        let mut answers = self.answers()?;
        answers.used.insert(question);
        let json = answers.all.get(&question)?.clone();
        drop(answers);
        serde_json::from_str(&json).ok()
    }

    pub fn set(&self, question: u64, answer: &impl Serialize) {
        if let Some(Ok(json)) = self.0.as_ref().map(|_| serde_json::to_string(answer))
            && let Some(mut answers) = self.answers()
        {
            answers.used.insert(question);
            answers.all.insert(question, json.into());
        }
    }

    /// A failure is not remembered, so it is tried again.
    pub fn recall<T: Serialize + DeserializeOwned>(
        &self,
        question: impl Hash,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let question = fingerprint(question);
        self.get(question).map_or_else(|| work().inspect(|answer| self.set(question, answer)), Ok)
    }

    fn answers(&self) -> Option<MutexGuard<'_, Answers>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
