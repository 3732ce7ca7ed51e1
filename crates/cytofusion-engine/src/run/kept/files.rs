//! The files that a kept plate has in the tables: its originals, without the wells that have been excluded since, and
//! under the present names.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use cytofusion_core::{PlateId, Result, fingerprint};
use cytofusion_store::tables::{DERIVED, GroupTable, WELLS, is_by_plate};
use cytofusion_store::{PartRecord, StoredRows, Transaction};
use itertools::Itertools;

use super::KeptPlate;

/// How a file differs from its original.
#[derive(Default, Hash, PartialEq)]
struct Revision<'a> {
    without_wells: BTreeSet<&'a str>,
    /// The column that holds the file's key, and the new key.
    renamed: Option<(&'static str, &'a str)>,
}

impl Revision<'_> {
    fn apply(&self, rows: StoredRows) -> Result<RecordBatch> {
        let (schema, mut columns, count) = rows.batch.clone().into_parts();
        if let Some((column, name)) = self.renamed {
            columns[schema.index_of(column)?] = Arc::new(StringArray::new_repeated(name, count));
        }
        let renamed = RecordBatch::try_new(schema, columns)?;
        if self.without_wells.is_empty() {
            return Ok(renamed);
        }
        let is_kept = BooleanArray::from_unary(&rows.texts("well")?, |well| !self.without_wells.contains(well));
        Ok(filter_record_batch(&renamed, &is_kept)?)
    }

    /// The revised file, which is written if it is not there yet. `plate` is given where the key is not the plate.
    fn of(&self, original: &PartRecord, plate: Option<&PlateId>, transaction: &Transaction) -> Result<PartRecord> {
        if *self == Self::default() {
            return Ok(original.clone());
        }
        let key = self.renamed.map_or(original.key.as_str(), |(_, name)| name);
        let revised = PartRecord::of_pair(&original.table, key, plate, fingerprint((&original.stored, self)));
        if !transaction.has(&revised) {
            transaction.store.revise(original, &revised, |rows| self.apply(rows))?;
        }
        Ok(revised)
    }
}

impl KeptPlate {
    fn newly_excluded(&self) -> BTreeSet<&str> {
        let is_new =
            |&(well, row): &(usize, usize)| self.design.wells[well].is_excluded && !self.original[row].is_excluded;
        self.known_wells()
            .filter(|_| self.follows_design)
            .filter(is_new)
            .map(|(_, row)| self.original.names.value(row))
            .collect()
    }

    /// The present name of one of the plate's control groups.
    fn group_name<'a>(&'a self, then: &'a str) -> &'a str {
        self.group_names().find(|names| names.0 == then && self.follows_design).map_or(then, |(_, now)| now)
    }

    pub fn control_groups(&self) -> Vec<String> {
        let groups = self.original.facts.iter().filter(|well| well.cells > 0).filter_map(|well| well.group).unique();
        groups.map(|group| self.group_name(&self.original.groups[group]).into()).collect()
    }

    /// The plate's files and those of its control groups, but for `wells` and `derived`.
    pub fn parts(&self, transaction: &Transaction) -> Result<Vec<PartRecord>> {
        let mut parts = Vec::new();
        for part in self.originals.parts.iter().filter(|part| part.table != WELLS && part.table != DERIVED) {
            let mut revision = Revision::default();
            if is_by_plate(&part.table) {
                revision.without_wells = self.newly_excluded();
            } else if GroupTable::ALL.iter().any(|table| table.name() == part.table) {
                revision.renamed =
                    Some(("control_group", self.group_name(&part.key))).filter(|(_, now)| *now != part.key);
            } else {
                continue;
            }
            parts.push(revision.of(part, None, transaction)?);
        }
        Ok(parts)
    }

    /// The plate's file of `cell_classes` for a `phenotype`, from the `original` that the same rules made.
    pub fn classes(&self, original: &PartRecord, phenotype: &str, transaction: &Transaction) -> Result<PartRecord> {
        let renamed = (original.key != phenotype).then_some(("phenotype", phenotype));
        Revision { without_wells: self.newly_excluded(), renamed }.of(original, Some(self.id()), transaction)
    }
}
