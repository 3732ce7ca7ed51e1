//! The stored wells, as the hit test wants them.

use std::ops::Range;

use cytofusion_core::Result;
use cytofusion_stats::hits::{Imaging, MIN_CELLS_IN_FIELD, TestedWell, WellRole};
use cytofusion_stats::median;
use cytofusion_store::tables::{BadFieldRow, ImagingRow, WellFacts};
use cytofusion_store::{CountsQuery, StoredTables};
use itertools::Itertools;

use super::series;
use super::settings::HitSettings;
use crate::treatments::Treatments;

pub(super) struct Layout<'a> {
    pub stored: &'a StoredTables,
    pub settings: &'a HitSettings,
    /// The wells that have a control group.
    pub wells: Vec<TestedWell>,
    /// For each of `wells`, its row of the table `wells`.
    pub rows: Vec<usize>,
    /// The treatments, which list their wells as rows of the table `wells`.
    pub treatments: Treatments,
    /// The fields that are set aside, each with its place among `wells`.
    pub bad_fields: Vec<(usize, BadFieldRow)>,
    /// For each stored well, its place among those of its plate that are tested.
    places: Vec<Option<usize>>,
}

impl<'a> Layout<'a> {
    pub fn new(stored: &'a StoredTables, settings: &'a HitSettings) -> Result<Self> {
        let facts = &stored.wells.facts;
        let rows = facts.iter().positions(|well| well.group.is_some()).collect_vec();
        let tested = rows.iter().copied().filter(|&row| role(&facts[row]) != WellRole::Control);
        let treatments = Treatments::of(&stored.wells, tested, &settings.treatment)?;
        let mut treatment_of = vec![None; facts.len()];
        for (treatment, rows) in treatments.wells.iter().enumerate() {
            rows.iter().for_each(|&row| treatment_of[row] = Some(treatment));
        }
        let families = series::families(&stored.wells, &treatments)?;
        let mut imaging = stored.imaging()?;
        let doses = series::doses(&stored.wells, &treatments, &families)?;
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
            wells.push(TestedWell {
                plate: facts.plate,
                row: facts.row,
                column: facts.column,
                group: facts.group.unwrap_or_default(),
                role: role(&facts),
                treatment: treatment_of[row],
                family: families[row],
                dose: doses[row],
                cells,
                outlier_counts: imaging.outlier_counts,
                imaging: Imaging { cells: imaging.cells, fields: imaging.fields },
            });
        }
        let mut places = vec![None; facts.len()];
        for of_plate in rows.chunk_by(|&a, &b| facts[a].plate == facts[b].plate) {
            of_plate.iter().enumerate().for_each(|(place, &row)| places[row] = Some(place));
        }
        Ok(Self { stored, settings, wells, rows, treatments, bad_fields, places })
    }

    /// The places of a plate's wells in [`Self::wells`].
    pub fn wells_on(&self, plate: usize) -> Range<usize> {
        self.wells.partition_point(|well| well.plate < plate)..self.wells.partition_point(|well| well.plate <= plate)
    }

    /// Asks for all the counts of a plate's tested wells.
    pub fn query(&self, plate: usize) -> CountsQuery<'_> {
        let keeps_bad_fields = self.settings.no_corrections;
        CountsQuery { plate, places: &self.places, wells: self.wells_on(plate).len(), features: None, keeps_bad_fields }
    }

    /// The places of a treatment's wells in [`Self::wells`].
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

fn role(well: &WellFacts) -> WellRole {
    match well.is_control && well.is_reference {
        true => WellRole::Control,
        false if well.is_sample() => WellRole::Sample,
        false => WellRole::Bystander,
    }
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
