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
    /// For each of `wells`, its place among `treatments`.
    pub treatment_of: Vec<Option<usize>>,
    pub reagents: Option<Reagents>,
    /// The fields that are set aside, each with its place among `wells`.
    pub bad_fields: Vec<(usize, BadFieldRow)>,
    /// For each stored well, its place among those of its plate that are tested.
    places: Vec<Option<usize>>,
}

/// The treatments, divided by `--reagent`.
pub(super) struct Reagents {
    pub all: Treatments,
    /// Each treatment's places among `all`.
    pub of_genes: Vec<Range<usize>>,
    pub column: String,
}

impl<'a> Layout<'a> {
    pub fn new(stored: &'a StoredTables, settings: &'a HitSettings) -> Result<Self> {
        let facts = &stored.wells.facts;
        let rows = facts.iter().positions(|well| well.group.is_some()).collect_vec();
        let tested = rows.iter().copied().filter(|&row| role(&facts[row]) != WellRole::Control);
        let treatments = Treatments::of(&stored.wells, tested, &settings.treatment)?;
        let split = |name: &String| {
            let (column, values) = stored.wells.find("--reagent", name)?;
            treatments.split(values).map(|(all, of_genes)| Reagents { all, of_genes, column: column.into() })
        };
        let reagents = settings.reagent.as_ref().map(split).transpose()?;
        let unit_of = reagents.as_ref().map_or(&treatments, |reagents| &reagents.all).of_wells(facts.len());
        let treatment_of = treatments.of_wells(facts.len());
        let treatment_of = rows.iter().map(|&row| treatment_of[row]).collect();
        let families = series::families(&stored.wells, &treatments)?;
        let mut imaging = stored.imaging()?;
        let doses = series::doses(&stored.wells, &treatments, &families, settings.dose.as_deref())?;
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
                treatment: unit_of[row],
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
        Ok(Self { stored, settings, wells, rows, treatments, treatment_of, reagents, bad_fields, places })
    }

    /// The sets of wells that the test takes for replicates: the reagents if there are any, and otherwise the treatments.
    pub fn units(&self) -> &Treatments {
        self.reagents.as_ref().map_or(&self.treatments, |reagents| &reagents.all)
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
        self.places_of(&self.treatments.wells[treatment])
    }

    /// The places in [`Self::wells`] of some rows of the table `wells`.
    pub fn places_of(&self, rows: &[usize]) -> impl Iterator<Item = usize> + Clone {
        rows.iter().filter_map(|row| self.rows.binary_search(row).ok())
    }

    /// The name of the treatment of one of [`Self::wells`].
    pub fn treatment_name(&self, well: usize) -> Option<&str> {
        Some(&self.treatments.names[self.treatment_of[well]?])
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
