//! The *kept* plates: those that cannot be read, because they are archived (their files are gone) or stale (they failed
//! in this run, but have rows from an earlier one).
//!
//! A plate's *originals* are the result files that were last made from its cells, with the settings of that run. A kept
//! plate's rows are made from its originals, with the present names, treatments and exclusions.

mod conflicts;
mod files;
mod formulas;
mod stored_wells;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, Int64Array};
use cytofusion_core::settings::Settings;
use cytofusion_core::{Config, PlateId, Result, Warning, counted, first_few};
use cytofusion_io::as_text;
use cytofusion_store::tables::{WELLS, WellTable, Wells};
use cytofusion_store::{Originals, PlateRecord, StoredRows, Transaction};
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use rayon::prelude::*;

use self::stored_wells::{read_wells, stored_plate};
use crate::conditions::on_wells::SqlConditions;
use crate::operator::Job;
use cytofusion_analysis::design::Design;
use cytofusion_analysis::design::well_columns::with_cells;

pub(super) struct Kept {
    pub plates: Vec<KeptPlate>,
    /// The roles that the present settings give the plates' wells. It is `None` if there are no kept plates.
    design: Option<Arc<Design>>,
}

pub(super) struct KeptPlate {
    pub record: PlateRecord,
    originals: Originals,
    /// The settings that the originals were made with.
    config: Config,
    /// The plate's rows of `wells`, as they were when the originals were made.
    original: Wells,
    design: Arc<Design>,
    /// The plate's wells in `design`.
    wells: Range<usize>,
    /// For each well in `wells`, its row of `original`, if it has one.
    rows: Vec<Option<usize>>,
    /// The columns that the plate had of its own, or in the plate map that it keeps.
    columns: Vec<String>,
    /// Whether the plate takes the present names, treatments and exclusions. A stale plate that cannot, as when its
    /// controls have changed, stays as it was.
    follows_design: bool,
}

impl Kept {
    pub fn new(job: &Job, transaction: &Transaction, records: &[&PlateRecord]) -> Result<Self> {
        if records.is_empty() {
            return Ok(Self { plates: Vec::new(), design: None });
        }
        let read = |record: &&PlateRecord| {
            let record = transaction.with_originals(record)?;
            let (original, latest) = read_wells(&record, transaction)?;
            let stored = stored_plate(&record, &original, latest.as_ref(), transaction)?;
            Ok(((record, original), stored))
        };
        let (records, stored): (Vec<_>, Vec<_>) = records.par_iter().map(read).collect::<Result<_>>()?;
        let design =
            Arc::new(Design::new(Arc::new(job.design.screen.of_stored(&stored)?), &job.config, &SqlConditions)?);

        let mut plates = Vec::new();
        for (((record, original), stored), plate) in records.into_iter().zip(stored).zip(&design.screen.plates) {
            let originals = record.originals.clone().unwrap_or_default();
            let rows: HashMap<&str, usize> =
                (0..original.facts.len()).map(|row| (original.names.value(row), row)).collect();
            let rows = plate.wells.clone().map(|well| rows.get(design.wells.names.value(well)).copied()).collect();
            plates.push(KeptPlate {
                config: Config::from_json(&originals.settings)?,
                record,
                originals,
                original,
                design: design.clone(),
                wells: plate.wells.clone(),
                rows,
                columns: stored.columns.into_iter().map(|column| column.name).collect(),
                follows_design: true,
            });
        }
        Ok(Self { plates, design: Some(design) })
    }

    pub fn are_these(&self, records: &[&PlateRecord]) -> bool {
        self.plates.iter().map(KeptPlate::id).eq(records.iter().map(|record| &record.plate))
    }

    /// Warnings about what the present settings ask for, and the kept plates cannot give without their cells.
    pub fn warnings(&self, config: &Config) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let unread = self.design.iter().flat_map(|design| &design.unread);
        let name = |well: &usize| {
            Some(self.plates.iter().find(|plate| plate.wells.contains(well))?.design.screen.well_name(*well))
        };
        let unread = unread.filter_map(name).collect_vec();
        if !unread.is_empty() {
            let headline = format!("still excluded: {}, {}", counted(unread.len(), "well"), first_few(&unread));
            warnings.push(
                Warning::new(headline)
                    .detail("they were excluded when their plate was last read; restore its cells to analyse them"),
            );
        }
        let lack_medians = self.plates.iter().filter(|plate| config.medians && !plate.config.medians);
        warnings.extend(lacking("medians", lack_medians.map(KeptPlate::id)));
        warnings
    }
}

/// A warning that some `plates` have no values of something, if there are any such plates.
pub(super) fn lacking<'a>(what: &str, plates: impl Iterator<Item = &'a PlateId>) -> Option<Warning> {
    let plates = first_few(plates);
    let warning = Warning::new(format!("no values of {what} on {plates}, whose cells are gone or cannot be used"))
        .detail("they are NULL there; earlier values are kept, and count again when the settings are as they were");
    (!plates.is_empty()).then_some(warning)
}

impl KeptPlate {
    pub fn id(&self) -> &PlateId {
        &self.record.plate
    }

    /// Each well that the originals have: its place in the design, and its row of the original wells.
    fn known_wells(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.wells.clone().zip(&self.rows).filter_map(|(well, row)| Some((well, (*row)?)))
    }

    /// The wells in which an annotation that `expr` reads is no longer what it was.
    fn wells_changed_for(&self, expr: &Expr) -> BTreeSet<usize> {
        let mut changed = BTreeSet::new();
        for column in expr.column_refs() {
            let texts = |wells: &Wells| as_text(wells.find("", &column.name).ok()?.1).ok();
            let then = texts(&self.original);
            let now = texts(&self.design.wells);
            for (well, row) in self.known_wells() {
                let [then, now] = [(&then, row), (&now, well)]
                    .map(|(texts, at)| texts.as_ref().filter(|texts| texts.is_valid(at)).map(|texts| texts.value(at)));
                changed.extend((then != now).then_some(well));
            }
        }
        changed
    }

    /// Whether `run` has analysed the plate, and not only `score`.
    pub fn was_analysed(&self) -> bool {
        self.originals.part(WellTable::Means.name()).is_some()
    }

    pub fn has_bins(&self) -> bool {
        self.originals.part(WellTable::FineCounts.name()).is_some()
    }

    pub fn is_excluded(&self) -> bool {
        self.known_wells().all(|(well, row)| self.original[row].cells == 0 || self.design.wells[well].is_excluded)
    }

    /// The plate's rows of the table `wells`.
    pub fn wells(&self) -> Result<Wells> {
        if !self.follows_design {
            return Ok(self.original.clone());
        }
        let count = |row: &Option<usize>| row.map_or(Some(0), |row| Some(self.original[row].count()? as i64));
        let cells: Int64Array = self.rows.iter().map(count).collect();
        let rows = self.design.wells.rows.batch.slice(self.wells.start, self.wells.len());
        let rows = StoredRows::new(with_cells(&rows, cells)?, WELLS.as_ref());
        Wells::new(rows, Some(self.design.wells.renamed_columns.clone()))
    }
}
