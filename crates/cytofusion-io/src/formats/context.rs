//! What the sources of one screen share while they are opened.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cytofusion_core::Spool;

use super::header::Header;
use super::layout::JoinLayout;
use super::stray_words::StrayWords;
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

/// The settings, the spool and the shared descriptions with which a format opens its exports. The spool is the
/// temporary file that holds parsed columns.
#[derive(Clone)]
pub(crate) struct FormatContext {
    pub inputs: Arc<Inputs>,
    pub spool: Arc<Spool>,
    pub parsing: Parsing,
    pub footers: Arc<Footers>,
    pub headers: Arc<Interner<Header>>,
    pub layouts: Arc<Interner<JoinLayout>>,
    pub stray_words: StrayWords,
    /// The plates that the plate map names, once it has been read.
    pub mapped_plates: Arc<OnceLock<Vec<String>>>,
}

/// Whether the measurements of a text or SQLite table are parsed with its other columns, or when they are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Parsing {
    AllAtOnce,
    AllOfOnePlate,
    WhenWanted,
}

impl FormatContext {
    pub fn new(inputs: &Inputs) -> Self {
        let spool = Arc::new(Spool::new(inputs.scratch.clone()));
        Self {
            inputs: Arc::new(inputs.clone()),
            footers: Arc::new(Footers::new(spool.clone(), inputs.resources.memory_limit)),
            spool,
            parsing: Parsing::AllAtOnce,
            headers: Arc::new(Interner(Mutex::default())),
            layouts: Arc::new(Interner(Mutex::default())),
            stray_words: StrayWords::default(),
            mapped_plates: Arc::default(),
        }
    }

    pub fn new_spool(&self) -> Arc<Spool> {
        Arc::new(Spool::new(self.inputs.scratch.clone()))
    }

    /// Whether to parse all of a table now, given whether it is known to be of one plate.
    pub fn parses_all(&self, is_one_plate: bool) -> bool {
        self.parsing == Parsing::AllAtOnce || (self.parsing == Parsing::AllOfOnePlate && is_one_plate)
    }
}
