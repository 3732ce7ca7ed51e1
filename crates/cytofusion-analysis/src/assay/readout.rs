//! One number for each well, and how it differs from inactive wells.

use std::collections::HashMap;

use arrow::array::{Array, AsArray};
use arrow::datatypes::Float64Type;
use cytofusion_core::Result;
use cytofusion_io::pick_names;
use cytofusion_stats::median;
use cytofusion_stats::readouts::{Effect, ReadoutTest, Residual, Site};
use cytofusion_store::StoredTables;
use cytofusion_store::tables::{DERIVED, WellTable};
use itertools::Itertools;
use rayon::prelude::*;

use super::wells::Assay;
use crate::treatments::Treatments;

pub(super) const CELLS: &str = "cells";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scale {
    /// The mean of the well's cells.
    Mean,
    /// A percent of the well's cells.
    Percent,
    /// The number of the well's cells.
    Count,
}

pub(crate) struct Readout {
    pub name: String,
    pub scale: Scale,
    /// A value for each row of the table `wells`; NaN where there is none.
    pub values: Vec<f64>,
}

impl Readout {
    pub fn is_gate_of_all(&self) -> bool {
        matches!(self.scale, Scale::Percent) && self.values.iter().copied().reduce(f64::min) == Some(100.0)
    }

    /// The features that `patterns` pick, the derived columns and gates, and the cell count.
    pub fn all(assay: &Assay, stored: &StoredTables, patterns: &[String]) -> Result<Vec<Self>> {
        let mut others = Self::derived(stored)?;
        others.push(Self::cell_count(assay));
        let names = stored.features.iter().chain(others.iter().map(|other| &other.name)).map(String::as_str);
        // The run has checked the names, and results that are all kept from earlier runs may lack some.
        let picked = pick_names("--readouts", patterns, names).unwrap_or_default();
        let is_feature = |&place: &usize| stored.features.get(place).is_some_and(|name| name != CELLS);
        let mut readouts = Self::means(stored, &picked.into_iter().filter(is_feature).collect_vec())?;
        readouts.extend(others);
        Ok(readouts)
    }

    fn empty(name: &str, scale: Scale, wells: usize) -> Self {
        Self { name: name.into(), scale, values: vec![f64::NAN; wells] }
    }

    fn means(stored: &StoredTables, features: &[usize]) -> Result<Vec<Self>> {
        let new = |&feature: &usize| Self::empty(&stored.features[feature], Scale::Mean, stored.wells.facts.len());
        let mut readouts = features.iter().map(new).collect_vec();
        let places: HashMap<u32, usize> = features.iter().map(|&feature| feature as u32).zip(0..).collect();
        let files = stored.plate_files(WellTable::Means, &["mean"]).map(|file| {
            let file = file?;
            let read = |row_group| file.read_features(row_group, |feature| places.contains_key(&feature)).transpose();
            (0..file.row_groups()).filter_map(read).collect::<Result<Vec<_>>>()
        });
        let plates = if features.is_empty() { Vec::new() } else { files.collect::<Result<_>>()? };
        for rows in plates.iter().flatten() {
            for (row, &mean) in rows.columns[0].as_primitive::<Float64Type>().values().iter().enumerate() {
                readouts[places[&rows.features[row]]].values[rows.wells[row] as usize] = mean;
            }
        }
        Ok(readouts)
    }

    fn derived(stored: &StoredTables) -> Result<Vec<Self>> {
        let (wells, mut readouts) = (&stored.wells, Vec::<Self>::new());
        if stored.files.of(DERIVED).is_empty() {
            return Ok(readouts);
        }
        let rows = stored.files.read(DERIVED)?;
        let (plates, names, columns) = (rows.texts("plate")?, rows.texts("well")?, rows.texts("readout")?);
        let (is_gate, values) = (rows.flags("is_gate")?, rows.numbers::<Float64Type>("value")?);
        let places: HashMap<_, _> =
            (0..wells.facts.len()).map(|well| ((wells.plate_name(well), wells.names.value(well)), well)).collect();
        for row in 0..values.len() {
            let readout = readouts.iter().position(|known| known.name == columns.value(row)).unwrap_or_else(|| {
                let scale = if is_gate.value(row) { Scale::Percent } else { Scale::Mean };
                readouts.push(Self::empty(columns.value(row), scale, wells.facts.len()));
                readouts.len() - 1
            });
            if let Some(&well) = places.get(&(plates.value(row), names.value(row))).filter(|_| values.is_valid(row)) {
                readouts[readout].values[well] = values.value(row);
            }
        }
        Ok(readouts)
    }

    /// Each well's cells. A well that lacks many fields though the others are full was partly imaged, and gets the
    /// cells that the controls' number of fields would have held.
    pub fn cell_count(assay: &Assay) -> Self {
        let mut readout = Self::empty(CELLS, Scale::Count, assay.cells.len());
        let fields = |well: usize| f64::from(assay.status[well].fields);
        for block in &assay.blocks {
            let controls = || block.wells.iter().copied().filter(|&well| assay.sites[well] == Site::Control);
            let usual_fields = median(controls().map(fields)).unwrap_or(0.0);
            let usual_cells = median(controls().map(|well| assay.cells[well])).unwrap_or(0.0);
            for &well in block.wells[..block.own].iter().filter(|&&well| fields(well) > 0.0) {
                let scaled = assay.cells[well] * usual_fields / fields(well);
                let is_partly_imaged = fields(well) < 0.75 * usual_fields && scaled >= usual_cells / 2.0;
                readout.values[well] =
                    if is_partly_imaged || fields(well) > usual_fields / 0.75 { scaled } else { assay.cells[well] };
            }
        }
        readout
    }
}

/// A readout, levelled and with its noise.
pub(crate) struct Tested<'a> {
    pub readout: &'a Readout,
    pub test: ReadoutTest,
    /// One for each row of the table `wells` that has a block.
    pub residuals: Vec<Option<Residual>>,
    assay: &'a Assay<'a>,
}

impl<'a> Tested<'a> {
    /// `replicates` show how much wells that share a treatment have in common when it does nothing.
    pub fn new(assay: &'a Assay<'a>, readout: &'a Readout, replicates: &Treatments) -> Self {
        let (mut residuals, mut levels) = (vec![None; readout.values.len()], Vec::new());
        for (number, block) in assay.blocks.iter().enumerate() {
            let mut values = block.wells.iter().map(|&well| readout.values[well]).collect_vec();
            levels.push(block.layout.level(&mut values));
            for (&well, from_controls) in block.wells[..block.own].iter().zip(values) {
                let precision = if readout.scale == Scale::Count { 1.0 } else { assay.precisions[well] };
                residuals[well] = Some(Residual { block: number, from_controls, precision });
            }
        }

        let of_site = |site: Site, wells: &[usize]| {
            wells.iter().filter(|&&well| assay.sites[well] == site).filter_map(|&well| residuals[well]).collect_vec()
        };
        let inactive = match levels.iter().flatten().any(|block| block.library.is_some()) {
            true => replicates.wells.iter().map(|wells| of_site(Site::Library, wells)).collect_vec(),
            false => {
                let by_position =
                    assay.rows().into_group_map_by(|&well| (assay.wells[well].row, assay.wells[well].column));
                by_position.into_iter().sorted().map(|(_, wells)| of_site(Site::Control, &wells)).collect()
            }
        };
        Self { readout, test: ReadoutTest::new(levels, counting_noise(assay, readout), &inactive), residuals, assay }
    }

    /// Tests the replicates `wells`, without those that the hit test set aside.
    pub fn effect(&self, wells: &[usize]) -> Option<Effect> {
        let sound = wells.iter().filter(|&&well| self.assay.is_sound(well) || wells.len() == 1);
        self.test.effect(&sound.filter_map(|&well| self.residuals[well]).collect_vec())
    }
}

/// The standard deviation that counting cells alone gives. Controls that all have 0% show none of it.
fn counting_noise(assay: &Assay, readout: &Readout) -> f64 {
    let controls = || assay.rows().filter(|&well| assay.sites[well] == Site::Control);
    let cells = median(controls().map(|well| assay.cells[well])).unwrap_or(1.0).max(2.0);
    match readout.scale {
        Scale::Mean => 0.0,
        Scale::Count => cells.sqrt(),
        Scale::Percent => {
            let share = median(controls().map(|well| readout.values[well] / 100.0))
                .unwrap_or(0.0)
                .clamp(1.0 / cells, 1.0 - 1.0 / cells);
            100.0 * (share * (1.0 - share) / cells).sqrt()
        }
    }
}
