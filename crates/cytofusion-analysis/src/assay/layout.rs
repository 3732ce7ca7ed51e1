//! What each well holds: its treatment, its reagent and its part in the plate model.

use std::ops::Range;

use cytofusion_core::Result;
use cytofusion_stats::plate_model::{ModelWell, WellRole};
use cytofusion_store::tables::{WellFacts, Wells};
use itertools::Itertools;

use super::families::{doses, families};
use super::settings::AssaySettings;
use crate::design::treatments::Treatments;

/// The treatments and reagents of a screen's wells. Wells are numbered by their rows of the table `wells`, here and in
/// the plate model.
pub(crate) struct AssayLayout<'a> {
    pub wells: &'a Wells,
    /// The wells that have a control group.
    pub rows: Vec<usize>,
    pub treatments: Treatments,
    /// For each well, its place among `treatments`.
    pub treatment_of: Vec<Option<usize>>,
    pub reagents: Option<Reagents>,
}

/// The treatments, divided by `--reagent`.
pub(crate) struct Reagents {
    pub all: Treatments,
    /// Each treatment's places among `all`.
    pub of_genes: Vec<Range<usize>>,
}

impl<'a> AssayLayout<'a> {
    pub fn new(wells: &'a Wells, settings: &AssaySettings) -> Result<Self> {
        let rows = wells.facts.iter().positions(|well| well.group.is_some()).collect_vec();
        let treated = rows.iter().copied().filter(|&well| role(&wells[well]) != WellRole::Control);
        let reagent = settings.reagent.as_ref().map(|name| wells.find("--reagent", name)).transpose()?;
        let treatments = match &settings.treatment[..] {
            [] => Treatments::of(wells, treated, &[])?,
            columns => Treatments::with_kinds_of_control(
                wells,
                &treated.collect_vec(),
                columns,
                reagent.map(|(_, values)| values),
            )?,
        };
        let split = |(_, values): (&str, _)| treatments.split(values).map(|(all, of_genes)| Reagents { all, of_genes });
        let reagents = reagent.map(split).transpose()?;
        Ok(Self { wells, rows, treatment_of: treatments.of_wells(wells.facts.len()), treatments, reagents })
    }

    /// The wells as the plate model wants them, given the `cells` behind each one's values, and its description.
    pub fn model_wells(
        &self,
        settings: &AssaySettings,
        cells: &[f64],
        descriptions: &[usize],
    ) -> Result<Vec<ModelWell>> {
        let unit_of = self.units().of_wells(cells.len());
        let families = families(self.wells, &self.treatments)?;
        let doses = doses(self.wells, &self.treatments, &families, settings.dose.as_deref())?;
        let describe = |(well, facts): (usize, &WellFacts)| ModelWell {
            plate: facts.plate,
            row: facts.row,
            column: facts.column,
            // Wells without a group have no values, and keep to a group of their own.
            group: facts.group.unwrap_or(self.wells.groups.len()),
            role: role(facts),
            treatment: unit_of[well],
            family: families[well],
            dose: doses[well],
            description: descriptions[well],
            cells: cells[well],
        };
        Ok(self.wells.facts.iter().enumerate().map(describe).collect())
    }

    /// The units, which are the sets of wells that are true replicates: the reagents if there are any, and otherwise
    /// the treatments.
    pub fn units(&self) -> &Treatments {
        self.reagents.as_ref().map_or(&self.treatments, |reagents| &reagents.all)
    }

    /// The places of a treatment's units among [`Self::units`].
    pub fn units_of(&self, treatment: usize) -> Range<usize> {
        self.reagents.as_ref().map_or(treatment..treatment + 1, |reagents| reagents.of_genes[treatment].clone())
    }

    /// Whether a treatment is judged by its reagents. Controls are no genes.
    pub fn is_gene(&self, treatment: usize) -> bool {
        self.reagents.is_some() && !self.treatments.is_control[treatment]
    }

    pub fn is_positive_control(&self, wells: &[usize]) -> bool {
        wells.iter().all(|&well| self.wells[well].is_positive_control)
    }

    pub fn treatment_name(&self, well: usize) -> Option<&str> {
        Some(&self.treatments.names[self.treatment_of[well]?])
    }

    pub fn plate_name(&self, plate: usize) -> &'a str {
        &self.wells.plates[plate].0
    }
}

fn role(well: &WellFacts) -> WellRole {
    match well.group {
        Some(_) if well.is_control && well.is_reference => WellRole::Control,
        Some(_) if well.is_sample() => WellRole::Sample,
        _ => WellRole::Bystander,
    }
}
