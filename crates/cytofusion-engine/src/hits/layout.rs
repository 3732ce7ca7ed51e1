//! The stored wells, as the hit test wants them.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, StringArray};
use cytofusion_screen::{Result, as_text};
use cytofusion_stats::hits::{Imaging, MIN_LIBRARY_FAMILIES, Role, Well};
use cytofusion_stats::median;
use itertools::Itertools;

use super::Settings;
use crate::stored::{Stored, WellFacts, Wells};
use crate::tables::{BadFieldRow, ImagingRow};
use crate::treatments::{Treatments, names_reagent};

/// Where the reference wells have fewer cells in a field than this, many fields are empty, and the
/// cells alone cannot show how many were imaged.
const MIN_CELLS_IN_FIELD: f64 = 3.0;

pub(super) struct Layout<'a> {
    pub stored: &'a Stored,
    pub settings: &'a Settings,
    /// The wells that have a control group, and each one's row of the table `wells`.
    pub wells: Vec<Well>,
    pub rows: Vec<usize>,
    /// Their `wells` are rows of that table too.
    pub treatments: Treatments,
    /// The fields that are set aside, each with its place among `wells`.
    pub bad_fields: Vec<(usize, BadFieldRow)>,
}

impl<'a> Layout<'a> {
    pub fn new(stored: &'a Stored, settings: &'a Settings) -> Result<Self> {
        let facts = &stored.wells.facts;
        let rows = facts.iter().positions(|well| well.group.is_some()).collect_vec();
        let tested = rows.iter().copied().filter(|&row| role(&facts[row]) != Role::Control);
        let treatments = Treatments::of(&stored.wells, tested, &settings.treatment)?;
        let mut treatment_of = vec![None; facts.len()];
        for (treatment, rows) in treatments.wells.iter().enumerate() {
            rows.iter().for_each(|&row| treatment_of[row] = Some(treatment));
        }
        let (families, mut imaging) = (families(&stored.wells, &treatments)?, stored.imaging()?);
        count_whole_wells_if_sparse(facts, &mut imaging);

        let (mut wells, mut bad_fields) = (Vec::new(), Vec::new());
        for &row in &rows {
            let (facts, mut imaging) = (facts[row], std::mem::take(&mut imaging[row]));
            let mut cells = facts.cells;
            if !settings.no_corrections {
                cells -= imaging.bad_fields.iter().map(|field| field.cells).sum::<u64>().min(cells);
                let counts = imaging.outlier_counts.iter_mut().zip(imaging.bad_outlier_counts);
                counts.for_each(|(count, bad)| *count = count.saturating_sub(bad));
                bad_fields.extend(imaging.bad_fields.into_iter().map(|field| (wells.len(), field)));
            }
            wells.push(Well {
                plate: facts.plate,
                row: facts.row,
                column: facts.column,
                group: facts.group.unwrap_or_default(),
                role: role(&facts),
                treatment: treatment_of[row],
                family: families[row],
                cells,
                outlier_counts: imaging.outlier_counts,
                imaging: Imaging { cells: imaging.cells, fields: imaging.fields },
            });
        }
        Ok(Self { stored, settings, wells, rows, treatments, bad_fields })
    }

    /// The places among `wells` of a treatment's.
    pub fn wells_of(&self, treatment: usize) -> impl Iterator<Item = usize> + Clone {
        self.treatments.wells[treatment].iter().filter_map(|row| self.rows.binary_search(row).ok())
    }

    pub fn plate_name(&self, plate: usize) -> &'a str {
        &self.stored.wells.plates[plate].0
    }

    pub fn well_name(&self, well: usize) -> &'a str {
        self.stored.wells.names.value(self.rows[well])
    }
}

fn role(well: &WellFacts) -> Role {
    match (well.is_control, well.is_positive_control) {
        (true, _) if well.is_reference => Role::Control,
        (false, false) if well.is_listed => Role::Sample,
        _ => Role::Bystander,
    }
}

/// A number for each well that is the same for a compound's doses or a gene's reagents, which often lie side by side.
fn families(wells: &Wells, treatments: &Treatments) -> Result<Vec<usize>> {
    let facts = &wells.facts;
    // Where a column is blank, wells that the plate map describes alike are one family.
    let described: Vec<StringArray> = wells.annotations().map(|(_, values)| as_text(values)).try_collect()?;
    let described = described.iter().filter(|texts| !texts.iter().all_equal()).collect_vec();
    let numbered = |values: &ArrayRef| {
        let (names, mut firsts) = (as_text(values)?, HashMap::new());
        let mut families = Vec::with_capacity(facts.len());
        for (row, name) in names.iter().enumerate() {
            let description =
                || described.iter().map(|texts| texts.is_valid(row).then(|| texts.value(row))).collect_vec();
            let key = name.map_or_else(description, |name| vec![Some(name)]);
            families.push(if key.iter().all(Option::is_none) { row } else { *firsts.entry(key).or_insert(row) });
        }
        Ok(families)
    };
    let makes_library = |families: &&Vec<usize>| {
        let samples = facts.iter().zip(families.iter()).filter(|(well, _)| role(well) == Role::Sample);
        let on_plates = samples.map(|(well, family)| (well.plate, family)).unique().counts_by(|(plate, _)| plate);
        on_plates.into_values().any(|count| count >= MIN_LIBRARY_FAMILIES)
    };
    // The first column usually names the compound or the gene. If it names a plate, a cell line or a
    // role, a later one does, or one that the plate map has besides.
    let mut columns = treatments.columns.iter().map(|(_, values)| values);
    let first = columns.next();
    let reagents = wells.annotations().filter(|(name, _)| names_reagent(name)).map(|(_, values)| values);
    let others = columns.chain(reagents).filter(|values| !values.data_type().is_numeric());
    let candidates: Vec<Vec<usize>> = first.into_iter().chain(others).map(numbered).collect::<Result<_>>()?;
    let chosen = candidates.iter().find(makes_library).or(candidates.first());
    Ok(chosen.cloned().unwrap_or_else(|| (0..facts.len()).collect()))
}

/// Makes each imaged well one field, in the control groups whose fields cannot be counted.
fn count_whole_wells_if_sparse(facts: &[WellFacts], imaging: &mut [ImagingRow]) {
    for wells in (0..facts.len()).into_group_map_by(|&well| facts[well].group).into_values() {
        let reference = wells.iter().filter(|&&well| facts[well].is_reference);
        let density = median(reference.map(|&well| imaging[well].cells as f64 / f64::from(imaging[well].fields)));
        let lists_empty_fields = wells.iter().any(|&well| imaging[well].empty_fields > 0);
        if !lists_empty_fields && density.is_some_and(|density| density < MIN_CELLS_IN_FIELD) {
            wells.into_iter().for_each(|well| imaging[well].fields = imaging[well].fields.min(1));
        }
    }
}
