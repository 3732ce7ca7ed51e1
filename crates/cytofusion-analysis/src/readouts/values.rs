//! A readout: one number for each well, in the biologist's own units.

use std::collections::HashMap;

use arrow::array::{Array, AsArray};
use arrow::datatypes::Float64Type;
use cytofusion_core::Result;
use cytofusion_io::pick_known_names;
use cytofusion_stats::plate_model::{Measure, WellValues};
use cytofusion_store::StoredTables;
use cytofusion_store::tables::{DERIVED, WellTable, Wells};
use itertools::Itertools;
use rayon::prelude::*;

use super::blanks::subtract_background;
use super::flat::is_flat;
use crate::assay::cell_counts::CellCounts;
use crate::assay::settings::AssaySettings;

pub const CELLS: &str = "cells";

/// With this many features or fewer, all are readouts unless some are named.
pub(crate) const MAX_UNNAMED_READOUTS: usize = 20;

pub(crate) struct Readout {
    pub name: String,
    pub measure: Measure,
    /// A value for each row of the table `wells`; NaN where there is none.
    pub values: Vec<f64>,
}

impl Readout {
    pub fn is_gate_of_all(&self) -> bool {
        self.measure == Measure::Percent && self.values.iter().copied().reduce(f64::min) == Some(100.0)
    }

    /// Whether the readout is a measurement that has one value all over a `plate`.
    pub fn is_flat(&self, wells: &Wells, plate: usize) -> bool {
        self.measure == Measure::Mean && is_flat(wells, wells.plates[plate].1.clone(), |well| self.values[well])
    }

    pub(crate) fn well_values(&self, wells: &Wells) -> WellValues {
        let mut values = self.values.clone();
        for plate in (0..wells.plates.len()).filter(|&plate| self.is_flat(wells, plate)) {
            values[wells.plates[plate].1.clone()].fill(f64::NAN);
        }
        WellValues::in_memory(vec![self.measure], values.into_iter())
    }

    /// The places among `features` of those that are readouts.
    pub(crate) fn chosen(features: &[&str], settings: &AssaySettings) -> Vec<usize> {
        let mut chosen = match settings.readouts.is_empty() && features.len() <= MAX_UNNAMED_READOUTS {
            true => (0..features.len()).collect(),
            // Other names are those of formulas, or of features that results kept from earlier runs lack.
            false => pick_known_names(&settings.readouts, features.iter().copied()),
        };
        chosen.retain(|&feature| features[feature] != CELLS);
        chosen
    }

    /// The chosen features, and then the derived columns and gates.
    pub(crate) fn of_results(stored: &StoredTables, settings: &AssaySettings) -> Result<Vec<Self>> {
        let features = Self::chosen(&stored.features.iter().map(String::as_str).collect_vec(), settings);
        let new = |&feature: &usize| Self::empty(&stored.features[feature], Measure::Mean, stored.wells.facts.len());
        let mut readouts = features.iter().map(new).collect_vec();
        if !features.is_empty() {
            Self::fill(&mut readouts, stored, &features, WellTable::Means)?;
            if !settings.keeps_bad_fields {
                Self::fill(&mut readouts, stored, &features, WellTable::SoundFieldMeans)?;
            }
        }
        subtract_background(&stored.wells, settings, readouts.iter_mut().map(|readout| &mut readout.values))?;
        readouts.extend(Self::derived(stored)?);
        Ok(readouts)
    }

    pub(crate) fn cell_count(counts: &CellCounts) -> Self {
        Self { name: CELLS.into(), measure: Measure::Count, values: counts.imaged.clone() }
    }

    pub(crate) fn empty(name: &str, measure: Measure, wells: usize) -> Self {
        Self { name: name.into(), measure, values: vec![f64::NAN; wells] }
    }

    /// Gives the `readouts` of these `features` the means that `table` has.
    fn fill(readouts: &mut [Self], stored: &StoredTables, features: &[usize], table: WellTable) -> Result<()> {
        let places: HashMap<u32, usize> = features.iter().map(|&feature| feature as u32).zip(0..).collect();
        let files = stored.plate_files(table, &["mean"]).map(|file| {
            let file = file?;
            let read = |row_group| file.read_features(row_group, |feature| places.contains_key(&feature)).transpose();
            (0..file.row_groups()).filter_map(read).collect::<Result<Vec<_>>>()
        });
        for rows in files.collect::<Result<Vec<_>>>()?.iter().flatten() {
            for (row, mean) in rows.columns[0].as_primitive::<Float64Type>().iter().enumerate() {
                readouts[places[&rows.features[row]]].values[rows.wells[row] as usize] = mean.unwrap_or(f64::NAN);
            }
        }
        Ok(())
    }

    fn derived(stored: &StoredTables) -> Result<Vec<Self>> {
        let wells = &stored.wells;
        let mut readouts = Vec::<Self>::new();
        if stored.files.of(DERIVED).is_empty() {
            return Ok(readouts);
        }
        let rows = stored.files.read(DERIVED)?;
        let plates = rows.texts("plate")?;
        let names = rows.texts("well")?;
        let columns = rows.texts("readout")?;
        let is_gate = rows.flags("is_gate")?;
        let values = rows.numbers::<Float64Type>("value")?;
        let places: HashMap<_, _> =
            (0..wells.facts.len()).map(|well| ((wells.plate_name(well), wells.names.value(well)), well)).collect();
        for row in 0..values.len() {
            let readout = readouts.iter().position(|known| known.name == columns.value(row)).unwrap_or_else(|| {
                let measure = if is_gate.value(row) { Measure::Percent } else { Measure::Mean };
                readouts.push(Self::empty(columns.value(row), measure, wells.facts.len()));
                readouts.len() - 1
            });
            if let Some(&well) = places.get(&(plates.value(row), names.value(row))).filter(|_| values.is_valid(row)) {
                readouts[readout].values[well] = values.value(row);
            }
        }
        Ok(readouts)
    }
}
