//! Words that turn up among a measurement's numbers, far into a table.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use cytofusion_core::{Warning, first_few};

/// One example of a word among the numbers, by column and then by table. Clones share the examples.
#[derive(Clone, Debug, Default)]
pub(crate) struct StrayWords(Arc<Mutex<BTreeMap<String, BTreeMap<String, String>>>>);

impl StrayWords {
    pub fn add(&self, column: &str, table: &str, word: &str) {
        let mut columns = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        columns.entry(column.into()).or_default().entry(table.into()).or_insert_with(|| word.into());
    }

    /// A warning for each column, of the words that have been met so far.
    pub fn warnings(&self) -> Vec<Warning> {
        let warn = |(column, tables): (&String, &BTreeMap<String, String>)| {
            let example = tables.values().next().map_or("", String::as_str);
            Warning::new(format!("{column} has words among its numbers, such as {example:?}"))
                .detail(format!("in {}", first_few(tables.keys())))
                .detail("each counts as a missing value")
        };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().map(warn).collect()
    }
}
