//! Where profiles come from: the results of a run, or a table of wells.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{Array, AsArray, Int64Array};
use arrow::datatypes::{Float64Type, Int32Type};
use cytofusion_core::settings::Settings;
use cytofusion_core::{Config, Error, Resources, Result, Warning, counted};
use cytofusion_io::{FeatureBuffer, Role, Screen, WellOrder};
use cytofusion_stats::{Comparer, Values};
use cytofusion_store::tables::{STABILITY, WellFacts, WellTable, Wells};
use cytofusion_store::{Snapshot, StoredTables};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::kind::Kind;
use super::matrix::{Matrix, ProfileColumn};

/// A well with fewer cells is set aside by default, since one cell would be over a tenth of its values.
const MIN_CELLS: u64 = 10;

/// The features of a table of wells are read this many at a time.
const STRIP: usize = 16;

/// The wells whose profiles can be made.
pub struct ProfileSource {
    origin: ProfileOrigin,
    /// The columns whose values make replicates: those of the run, or of the settings that a table was opened with.
    pub treatment: Vec<String>,
    pub warnings: Vec<Warning>,
    /// Each well's cells; NULL where a table of wells does not say.
    pub(crate) cell_counts: Int64Array,
    /// False if the rows of a table were only numbered as wells.
    pub has_positions: bool,
}

enum ProfileOrigin {
    Results { stored: StoredTables, config: Box<Config>, _snapshot: Arc<Snapshot> },
    Table { screen: Arc<Screen>, features: Vec<usize>, wells: Wells },
}

impl ProfileSource {
    pub fn results(snapshot: Arc<Snapshot>) -> Result<Self> {
        let config = Config::from_json(&snapshot.manifest.settings)?;
        let files = snapshot.files();
        let warnings = snapshot.warnings();
        let wells = Arc::new(files.wells()?);
        let cell_counts = wells.rows.numbers("cells")?;
        let stored = StoredTables::open(files, wells)?;
        let treatment = config.replicate_columns();
        let origin = ProfileOrigin::Results { stored, config: Box::new(config), _snapshot: snapshot };
        Ok(Self { origin, treatment, warnings, cell_counts, has_positions: true })
    }

    /// The columns that make replicates: those `given`, or else the source's own.
    pub(crate) fn treatment_or<'a>(&'a self, given: &'a [String]) -> &'a [String] {
        if given.is_empty() { &self.treatment } else { given }
    }

    /// A table with a row for each well; the rows of a well that has several are averaged.
    pub fn table(
        screen: Arc<Screen>,
        features: Vec<usize>,
        treatment: Vec<String>,
        wells: Wells,
        warnings: Vec<Warning>,
    ) -> Result<Self> {
        Ok(Self {
            warnings: Warning::ranked(screen.all_warnings().into_iter().chain(warnings)),
            treatment,
            cell_counts: screen.cell_counts()?,
            has_positions: true,
            origin: ProfileOrigin::Table { screen, features, wells },
        })
    }

    pub(crate) fn wells(&self) -> &Wells {
        match &self.origin {
            ProfileOrigin::Results { stored, .. } => &stored.wells,
            ProfileOrigin::Table { wells, .. } => wells,
        }
    }

    /// The tables of a run on cells.
    pub(crate) fn stored_cells(&self) -> Option<&StoredTables> {
        self.stored().filter(|stored| stored.has_cells())
    }

    /// The tables of a run; `None` for a table of wells that is read as it is.
    pub(crate) fn stored(&self) -> Option<&StoredTables> {
        if let ProfileOrigin::Results { stored, .. } = &self.origin { Some(stored) } else { None }
    }

    /// The most columns that a profile of the kind `base` can have.
    pub(crate) fn width(&self, base: Kind) -> usize {
        match &self.origin {
            ProfileOrigin::Results { stored, config, .. } => {
                stored.features.len() * if base == Kind::Binned { config.bins.get() } else { 1 }
            }
            ProfileOrigin::Table { features, .. } => features.len(),
        }
    }

    /// The numeric columns of a table of wells that their names keep from being features, each with its role.
    pub(super) fn passed_over(&self) -> Vec<(&str, &'static str)> {
        let ProfileOrigin::Table { screen, features, .. } = &self.origin else { return Vec::new() };
        let columns = screen.catalog.columns.iter().enumerate().filter(|(place, column)| {
            let is_unused = matches!(column.role, Role::Identifier | Role::Position | Role::Image)
                && features.binary_search(place).is_err();
            is_unused && column.data_type.is_numeric() && !column.name.to_lowercase().contains("metadata_")
        });
        columns.map(|(_, column)| (column.name.as_str(), column.role.name())).collect()
    }

    /// The mean of each feature, in every well that has a row and is analysed or is a blank.
    pub(crate) fn means(&self, resources: &Resources) -> Result<Matrix> {
        let has_values = |well: &WellFacts| well.cells > 0 && (well.group.is_some() || well.is_blank);
        self.read_wells(Kind::Mean, self.wells().facts.iter().positions(has_values).collect(), resources)
    }

    /// The name of a table's column of cell counts.
    pub(crate) fn count_column(&self) -> Option<&str> {
        let ProfileOrigin::Table { screen, .. } = &self.origin else { return None };
        Some(&screen.catalog.columns[screen.count_column()?].name)
    }

    /// The settings of the run that made the results.
    pub(crate) fn run_config(&self) -> Option<&Config> {
        if let ProfileOrigin::Results { config, .. } = &self.origin { Some(config) } else { None }
    }

    /// The values of the kind `base` as they are. Wells with under `min_cells` are set aside.
    pub(super) fn read(&self, base: Kind, min_cells: Option<u64>, resources: &Resources) -> Result<Matrix> {
        self.read_wells(base, self.wells_with(min_cells)?, resources)
    }

    fn read_wells(&self, base: Kind, rows: Vec<usize>, resources: &Resources) -> Result<Matrix> {
        let wells = self.wells();
        let mut matrix = Matrix::new(rows, |well| wells[well].plate, self.width(base), &resources.cancellation)?;
        resources.require_room("a plate's profiles", matrix.block_bytes() * resources.threads() as u64)?;
        matrix.columns = match &self.origin {
            _ if base != Kind::Mean && self.stored_cells().is_none() => return Err(needs_cells()),
            ProfileOrigin::Results { stored, .. } => read_stored(stored, base, self.width(base), &matrix)?,
            ProfileOrigin::Table { screen, features, .. } => read_table(screen, features, &matrix)?,
        };
        Ok(matrix)
    }

    fn wells_with(&self, min_cells: Option<u64>) -> Result<Vec<usize>> {
        let counted_wells = || self.wells().facts.iter().zip(&self.cell_counts);
        let min_cells = min_cells.unwrap_or(if self.stored_cells().is_some() { MIN_CELLS } else { 1 }).max(1);
        if min_cells > 1 && counted_wells().filter(|(well, _)| well.cells > 0).all(|(_, count)| count.is_none()) {
            return Err(Error::usage("--min-cells needs each well's number of cells, and the table has no counts")
                .detail("add a column such as Count_Cells, or leave out --min-cells"));
        }
        let has_enough = |(well, count): (&WellFacts, Option<i64>)| {
            well.cells > 0 && well.group.is_some() && count.is_none_or(|count| count as u64 >= min_cells)
        };
        let rows = counted_wells().positions(has_enough).collect_vec();
        if rows.is_empty() {
            return Err(Error::usage(format!("no well has {}", counted(min_cells, "cell"))).detail("lower --min-cells"));
        }
        Ok(rows)
    }
}

pub(super) fn needs_cells() -> Error {
    Error::usage("bins, medians and percentiles need the cells, which a table of wells lacks")
        .detail("give the results of a run on cells, or use --kind mean with another --normalize")
}

/// Fills the `slots` of `matrix`, and returns the columns that any plate has.
fn read_stored(stored: &StoredTables, base: Kind, slots: usize, matrix: &Matrix) -> Result<Vec<ProfileColumn>> {
    let (table, names): (_, &[&str]) = match base {
        Kind::Binned => (WellTable::Bins, &["z", "bin"]),
        Kind::Median => (WellTable::Means, &["median"]),
        _ => (WellTable::Means, &["mean"]),
    };
    let bins = slots / stored.features.len().max(1);
    let block_of: HashMap<usize, usize> =
        matrix.blocks().map(|block| (stored.wells[matrix.rows_of(block)[0]].plate, block)).collect();
    let is_present = (0..slots).map(|_| AtomicBool::new(false)).collect_vec();
    stored.plate_files(table, names).try_for_each(|file| {
        let file = file?;
        let Some(&block) = block_of.get(&file.plate) else { return Ok(()) };
        let rows = matrix.rows_of(block);
        let wells = &stored.wells.plates[file.plate].1;
        let places = wells.clone().map(|well| rows.binary_search(&well).ok()).collect_vec();
        let mut all = vec![f64::NAN; slots * rows.len()];
        let mut has_slot = vec![false; slots];
        for row_group in 0..file.row_groups() {
            let read = file.read(row_group)?;
            let values = read.columns[0].as_primitive::<Float64Type>();
            if base == Kind::Median && values.null_count() > 0 {
                return Err(Error::usage("these results have no medians").detail("run again with --medians"));
            }
            let numbers = read.columns.get(1).map(|bins| bins.as_primitive::<Int32Type>().values());
            for (row, &well, &feature) in izip!(0.., &read.wells, &read.features) {
                let bin = numbers.map_or(0, |numbers| (numbers[row] as usize).wrapping_sub(1));
                let Some(place) = places[well as usize - wells.start].filter(|_| bin < bins) else { continue };
                let slot = feature as usize * bins + bin;
                has_slot[slot] = true;
                all[slot * rows.len() + place] = if values.is_valid(row) { values.value(row) } else { f64::NAN };
            }
        }
        has_slot.iter().positions(|&has| has).for_each(|slot| is_present[slot].store(true, Ordering::Relaxed));
        matrix.write_slots(block, 0, &all)
    })?;

    let stability = stored.files.read(STABILITY)?.numbers::<Float64Type>("stable_fraction")?;
    let mut columns = Vec::new();
    for (feature, name, stable_fraction) in izip!(0.., &stored.features, &stability) {
        // A feature with no value or no bin keeps one column, so that it is dropped with a reason.
        let present = (feature * bins..(feature + 1) * bins)
            .filter(|&slot| is_present[slot].load(Ordering::Relaxed))
            .collect_vec();
        let slots = if present.is_empty() { vec![feature * bins] } else { present };
        columns.extend(slots.iter().map(|&slot| ProfileColumn {
            name: if base == Kind::Binned { format!("{name}_bin{}", slot % bins + 1) } else { name.clone() },
            is_outer: [slots.first(), slots.last()].contains(&Some(&slot)),
            stable_fraction,
            slot,
        }));
    }
    Ok(columns)
}

fn read_table(screen: &Screen, features: &[usize], matrix: &Matrix) -> Result<Vec<ProfileColumn>> {
    let block_of: HashMap<usize, usize> =
        matrix.blocks().map(|block| (screen.wells[matrix.rows_of(block)[0]].plate, block)).collect();
    let read_unit = |plates: &Vec<usize>| {
        let order = WellOrder::new(screen, plates, features, &[])?;
        let blocks = plates.iter().filter_map(|plate| block_of.get(plate)).copied().collect_vec();
        features.par_chunks(STRIP).enumerate().try_for_each(|(strip, features)| {
            let mut buffer = FeatureBuffer::default();
            let mut comparer = Comparer::default();
            let mut values =
                blocks.iter().map(|&block| Vec::with_capacity(STRIP * matrix.rows_of(block).len())).collect_vec();
            for &feature in features {
                order.read(screen, feature, &mut buffer)?;
                let mut mean = |&well: &usize| match order.well(&buffer, well) {
                    Values::F32(&[only]) => only.into(),
                    Values::F64(&[only]) => only,
                    several => comparer.compare(several, None).map_or(f64::NAN, |well| well.mean),
                };
                values
                    .iter_mut()
                    .zip(&blocks)
                    .for_each(|(values, &block)| values.extend(matrix.rows_of(block).iter().map(&mut mean)));
            }
            blocks.iter().zip(values).try_for_each(|(&block, values)| matrix.write_slots(block, strip * STRIP, &values))
        })
    };
    screen.units(&(0..screen.plates.len()).collect_vec(), u32::MAX.into()).iter().try_for_each(read_unit)?;
    let column = |(slot, &feature): (usize, &usize)| ProfileColumn {
        name: screen.catalog.columns[feature].name.clone(),
        is_outer: true,
        stable_fraction: None,
        slot,
    };
    Ok(features.iter().enumerate().map(column).collect())
}
