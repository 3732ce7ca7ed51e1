//! The wells of an assay, in blocks that share a baseline.

use std::collections::HashSet;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{Float64Type, Int64Type};
use cytofusion_core::{Config, ReferenceWells, Result};
use cytofusion_stats::hits::MIN_LIBRARY_FAMILIES;
use cytofusion_stats::median;
use cytofusion_stats::readouts::{Layout, Site};
use cytofusion_store::TableFiles;
use cytofusion_store::tables::{Table, Wells};
use itertools::Itertools;

/// The intermediate table of [`WellStatus`], with a row for each row of `wells`.
pub(crate) const WELL_STATUS: &str = "well_status";

/// What the hit test found of one well.
#[derive(Clone, Copy, Default)]
pub(crate) struct WellStatus {
    /// The same for a compound's doses or a gene's reagents.
    pub family: usize,
    pub is_active: bool,
    pub is_set_aside: bool,
    pub fields: u32,
    /// That of the well's treatment.
    pub p_value: Option<f64>,
}

impl WellStatus {
    pub fn table(statuses: &[Self]) -> Result<RecordBatch> {
        Table::of(statuses)
            .count("family", |well| Some(well.family))
            .flag("is_active", |well| well.is_active)
            .flag("is_set_aside", |well| well.is_set_aside)
            .count("fields", |well| Some(well.fields as usize))
            .number("p_value", |well| well.p_value)
            .finish()
    }

    pub fn read(files: &TableFiles) -> Result<Vec<Self>> {
        let rows = files.read(WELL_STATUS)?;
        let (families, fields) = (rows.numbers::<Int64Type>("family")?, rows.numbers::<Int64Type>("fields")?);
        let (is_active, is_set_aside) = (rows.flags("is_active")?, rows.flags("is_set_aside")?);
        let p_values = rows.numbers::<Float64Type>("p_value")?;
        let status = |well: usize| Self {
            family: families.value(well) as usize,
            is_active: is_active.value(well),
            is_set_aside: is_set_aside.value(well),
            fields: fields.value(well) as u32,
            p_value: p_values.is_valid(well).then(|| p_values.value(well)),
        };
        Ok((0..families.len()).map(status).collect())
    }
}

/// The fields of [`Config`] that say what wells are compared with, and which are replicates.
#[derive(Hash)]
pub(crate) struct AssaySettings {
    pub treatment: Vec<String>,
    pub dose: Option<String>,
    pub reference: Option<ReferenceWells>,
    pub no_corrections: bool,
}

impl AssaySettings {
    pub fn of(config: &Config) -> Self {
        let &Config { reference, no_corrections, .. } = config;
        Self { treatment: config.replicate_columns(), dose: config.dose.clone(), reference, no_corrections }
    }
}

/// One control group's wells on one plate.
pub(crate) struct Block {
    pub plate: usize,
    pub group: usize,
    /// Rows of the table `wells`: the block's own, and then any controls that it borrows from its group.
    pub wells: Vec<usize>,
    pub own: usize,
    pub layout: Layout,
}

pub(crate) struct Assay<'a> {
    pub wells: &'a Wells,
    pub status: Vec<WellStatus>,
    /// Each well's cells; NaN where a table of wells does not say.
    pub cells: Vec<f64>,
    pub blocks: Vec<Block>,
    /// The following have an entry for each row of the table `wells`.
    pub block_of: Vec<Option<usize>>,
    pub sites: Vec<Site>,
    /// The inverse of a well's variance, as a share of an ordinary well's. Few cells lower it, and many do not raise it.
    pub precisions: Vec<f64>,
}

impl<'a> Assay<'a> {
    /// The assay of some results, whose `files` include [`WELL_STATUS`].
    pub fn of_results(wells: &'a Wells, files: &TableFiles, settings: &AssaySettings) -> Result<Self> {
        Ok(Self::new(
            wells,
            WellStatus::read(files)?,
            wells.facts.iter().map(|well| well.cells as f64).collect(),
            settings,
        ))
    }

    pub fn new(wells: &'a Wells, status: Vec<WellStatus>, cells: Vec<f64>, settings: &AssaySettings) -> Self {
        let (facts, count) = (&wells.facts, wells.facts.len());
        // The low doses of an active compound respond too little to be hits, and must not pass for a pattern.
        let active_series: HashSet<usize> =
            status.iter().filter(|well| well.is_active && settings.dose.is_some()).map(|well| well.family).collect();
        let site = |well: usize| match facts[well] {
            _ if status[well].is_set_aside || status[well].is_active => Site::Other,
            own if own.is_reference => Site::Control,
            own if own.is_sample() && !active_series.contains(&status[well].family) => Site::Library,
            _ => Site::Other,
        };
        let sites = (0..count).map(site).collect_vec();
        let grouped = || (0..count).filter_map(|well| Some((facts[well].group?, well)));
        let controls = grouped().filter(|&(_, well)| sites[well] == Site::Control).into_group_map();

        let (mut blocks, mut block_of, mut precisions) = (Vec::new(), vec![None; count], vec![0.0; count]);
        let members = grouped().map(|(group, well)| ((facts[well].plate, group), well)).into_group_map();
        for ((plate, group), mut rows) in members.into_iter().sorted() {
            let (own, controls) = (rows.len(), controls.get(&group).map_or(&[][..], Vec::as_slice));
            let usual_cells = median(controls.iter().map(|&well| cells[well])).unwrap_or(0.0);
            for &well in &rows {
                block_of[well] = Some(blocks.len());
                // Controls vary in their counts too, so half as many cells is still ordinary.
                precisions[well] = (2.0 * cells[well] / usual_cells).min(1.0);
            }
            if rows.iter().filter(|&&well| sites[well] == Site::Control).count() < 2 {
                rows.extend(controls.iter().filter(|&&well| facts[well].plate != plate));
            }
            let families = rows.iter().filter(|&&well| sites[well] == Site::Library).map(|&well| status[well].family);
            let has_library = families.unique().count() >= MIN_LIBRARY_FAMILIES
                && settings.reference.is_none()
                && !settings.no_corrections;
            let positions = rows.iter().map(|&well| (facts[well].row, facts[well].column)).collect_vec();
            let positions = Some(&positions[..]).filter(|_| !settings.no_corrections && rows.len() == own);
            let layout = Layout::new(rows.iter().map(|&well| sites[well]).collect(), positions, has_library);
            blocks.push(Block { plate, group, wells: rows, own, layout });
        }
        Self { wells, status, cells, blocks, block_of, sites, precisions }
    }

    /// The wells that have a control group.
    pub fn rows(&self) -> impl Iterator<Item = usize> + Clone {
        self.block_of.iter().positions(Option::is_some)
    }

    /// The wells that make treatments: all but the controls that the others are compared with.
    pub fn treated(&self) -> impl Iterator<Item = usize> {
        self.rows().filter(|&well| !(self.wells[well].is_control && self.wells[well].is_reference))
    }

    /// How many controls a block's baseline rests on.
    pub fn controls_in(&self, block: usize) -> usize {
        self.blocks[block].wells.iter().filter(|&&well| self.sites[well] == Site::Control).count()
    }

    /// Whether a well counts toward its treatment.
    pub fn is_sound(&self, well: usize) -> bool {
        !self.status[well].is_set_aside
    }
}
