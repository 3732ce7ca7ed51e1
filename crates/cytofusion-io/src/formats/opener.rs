//! What the sources of one screen share while they are opened.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use cytofusion_core::Spool;

use super::header::Header;
use super::layout::Layout;
use crate::inputs::Inputs;
use crate::parquet_file::Footers;

/// Keeps one copy of what thousands of small files have in common.
pub(crate) struct Interner<T>(Mutex<HashSet<Arc<T>>>);

impl<T: Eq + Hash> Interner<T> {
    pub fn intern(&self, value: T) -> Arc<T> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.get(&value).cloned().unwrap_or_else(|| {
            let shared = Arc::new(value);
            known.insert(shared.clone());
            shared
        })
    }
}

/// The settings, the spool and the shared descriptions with which a format opens its exports.
pub(crate) struct Opener {
    pub inputs: Inputs,
    pub spool: Arc<Spool>,
    pub footers: Footers,
    pub headers: Interner<Header>,
    pub layouts: Interner<Layout>,
}

impl Opener {
    pub fn new(inputs: &Inputs) -> Self {
        let spool = Arc::new(Spool::new(inputs.scratch.clone()));
        Self {
            inputs: inputs.clone(),
            footers: Footers::new(spool.clone(), inputs.resources.memory_limit),
            spool,
            headers: Interner(Mutex::default()),
            layouts: Interner(Mutex::default()),
        }
    }
}
