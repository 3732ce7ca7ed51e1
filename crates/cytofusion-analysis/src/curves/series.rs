//! Which wells make a dose series.

use cytofusion_core::Result;
use cytofusion_io::as_text;
use itertools::Itertools;

use crate::assay::fitted::Assay;
use crate::design::doses::Doses;
use crate::design::treatments::Treatments;

/// The wells of one compound, or of whatever the other treatment columns name.
pub(super) struct DoseSeries {
    pub name: String,
    /// Each well with its dose, in order of dose.
    pub wells: Vec<(usize, f64)>,
    /// The controls that those wells are compared with.
    pub controls: Vec<usize>,
    /// One well from each block that the series lies in. A block is one control group's part of one plate.
    pub blocks: Vec<usize>,
    /// The sets of replicates that the wells make, as the plate model numbers them.
    pub replicates: Vec<usize>,
    /// The units of the series' doses, of which there should be only one.
    pub units: Vec<String>,
}

impl DoseSeries {
    /// Every dose series of the assay. Also returns the sets of wells that the series were made from, for the columns
    /// that name them.
    pub fn all(assay: &Assay, doses: &Doses) -> Result<(Vec<Self>, Treatments)> {
        let wells = assay.wells;
        let is_other = |name: &&String| wells.find("--treatment", name).map_or(true, |(name, _)| !doses.is_in(name));
        let others = assay.settings.treatment.iter().filter(is_other).cloned().collect_vec();
        let is_dosed = |&well: &usize| {
            assay.layout.treatment_of[well].is_some() && !wells[well].is_control && doses.of_well(well).is_some()
        };
        let dosed = assay.layout.rows.iter().copied().filter(is_dosed);
        let times = wells.rows.column("time_point")?;
        let sets = if !others.is_empty() {
            Treatments::of(wells, dosed, &others)?
        } else if as_text(times)?.iter().all_equal() {
            Treatments::one(doses.name, dosed.collect())
        } else {
            Treatments::one(doses.name, dosed.collect()).split(times)?.0
        };
        let all = sets.names.iter().zip(&sets.wells).map(|(name, own)| Self::new(assay, doses, name, own));
        // A control that was given at one dose is no series.
        let has_doses = |series: &Self| series.by_dose().filter(|wells| wells[0].1 > 0.0).count() > 1;
        Ok((all.filter(has_doses).collect(), sets))
    }

    fn new(assay: &Assay, doses: &Doses, name: &str, wells: &[usize]) -> Self {
        let dosed = || wells.iter().filter_map(|&well| Some((well, doses.of_well(well)?)));
        let blocks = wells.iter().map(|&well| assay.model.block_wells(well)).unique_by(|block| block[0]).collect_vec();
        let controls = blocks.iter().copied().flatten().copied().filter(|&well| assay.model.is_baseline(well));
        Self {
            name: name.into(),
            wells: dosed().map(|(well, dose)| (well, dose.amount)).sorted_by(|a, b| a.1.total_cmp(&b.1)).collect(),
            controls: controls.filter(|well| !wells.contains(well)).collect(),
            blocks: blocks.iter().map(|block| block[0]).collect(),
            replicates: wells.iter().filter_map(|&well| assay.model.wells[well].treatment).unique().collect(),
            units: dosed().filter(|(_, dose)| dose.amount > 0.0).map(|(_, dose)| dose.unit.clone()).unique().collect(),
        }
    }

    pub fn by_dose(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        self.wells.chunk_by(|a, b| a.1 == b.1)
    }
}
