//! Where profiles come from: the results of a run, or a table of wells.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, AsArray, Int64Array};
use arrow::datatypes::{Float64Type, Int32Type};
use cytofusion_core::settings::Settings;
use cytofusion_core::{Config, Error, Resources, Result, Warning, counted};
use cytofusion_io::{FeatureBuffer, Screen, WellOrder};
use cytofusion_stats::Comparer;
use cytofusion_store::tables::{GroupTable, STABILITY, WellFacts, WellTable, Wells};
use cytofusion_store::{Snapshot, StoredTables};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::kind::Kind;
use super::matrix::{ProfileColumn, Profiles};
use super::scaling::{Normalize, Scaling, normalise};

/// A well with fewer cells is set aside by default, since one cell would be over a tenth of its values.
const MIN_CELLS: u64 = 10;

/// What a well takes besides its profile: its row of the table `wells`, and its neighbours.
const WELL_BYTES: usize = 1000;

/// The wells whose profiles can be made.
pub struct ProfileSource {
    origin: Origin,
    /// The `--treatment` of the run.
    pub treatment: Vec<String>,
    pub warnings: Vec<Warning>,
    /// Each well's cells; NULL where a table of wells does not say.
    pub(crate) cell_counts: Int64Array,
}

enum Origin {
    Results { stored: StoredTables, bins: usize, _snapshot: Arc<Snapshot> },
    Table { screen: Arc<Screen>, features: Vec<usize>, wells: Wells },
}

impl ProfileSource {
    pub fn results(snapshot: Arc<Snapshot>) -> Result<Self> {
        let config = Config::from_json(&snapshot.manifest.settings)?;
        let (files, warnings) = (snapshot.files(), snapshot.warnings());
        let wells = Arc::new(files.wells()?);
        let cell_counts = wells.rows.numbers("cells")?;
        let origin =
            Origin::Results { stored: StoredTables::open(files, wells)?, bins: config.bins.get(), _snapshot: snapshot };
        Ok(Self { origin, treatment: config.treatment, warnings, cell_counts })
    }

    /// A table with a row for each well; the rows of a well that has several are averaged.
    pub fn table(screen: Arc<Screen>, features: Vec<usize>, wells: Wells, warnings: Vec<Warning>) -> Result<Self> {
        Ok(Self {
            warnings: Warning::ranked(screen.all_warnings().into_iter().chain(warnings)),
            treatment: Vec::new(),
            cell_counts: screen.cell_counts()?,
            origin: Origin::Table { screen, features, wells },
        })
    }

    pub(crate) fn wells(&self) -> &Wells {
        match &self.origin {
            Origin::Results { stored, .. } => &stored.wells,
            Origin::Table { wells, .. } => wells,
        }
    }

    /// Refuses profiles of the kind `base` that would not fit in memory, at `value_bytes` for each well and column.
    pub(crate) fn require_room(&self, base: Kind, value_bytes: usize, resources: &Resources) -> Result<()> {
        let columns = match &self.origin {
            Origin::Results { stored, bins, .. } => {
                stored.features.len() * if base == Kind::Binned { *bins } else { 1 }
            }
            Origin::Table { features, .. } => features.len(),
        };
        let wells = self.wells().facts.len();
        let what = format!("{} profiles of {} by {}", base.name(), counted(wells, "well"), counted(columns, "column"));
        let fewer =
            |error: Error| error.detail("or run with fewer --features, or query the table means in SQL, which streams");
        resources.require_room(what, (wells * (WELL_BYTES + columns * value_bytes)) as u64).map_err(fewer)
    }

    pub(crate) fn has_cells(&self) -> bool {
        matches!(self.origin, Origin::Results { .. })
    }

    /// Wells with under `min_cells` are set aside first, so that one dead well cannot cost every column.
    pub(crate) fn profiles(&self, base: Kind, scaling: &Scaling, keep_incomplete: bool) -> Result<Profiles> {
        scaling.require_consistent()?;
        let wells = self.wells();
        let min_cells = scaling.min_cells.unwrap_or(if self.has_cells() { MIN_CELLS } else { 1 }).max(1);
        let is_uncounted = |(well, count): (&WellFacts, Option<i64>)| well.cells > 0 && count.is_none();
        if min_cells > 1
            && wells.facts.iter().zip(&self.cell_counts).filter(|(well, _)| well.cells > 0).all(is_uncounted)
        {
            return Err(Error::usage("--min-cells needs each well's number of cells, and the table has no counts")
                .detail("add a column such as Count_Cells, or leave out --min-cells"));
        }
        let has_enough = |(well, count): (&WellFacts, Option<i64>)| {
            well.cells > 0 && well.group.is_some() && count.is_none_or(|count| count as u64 >= min_cells)
        };
        let rows = wells.facts.iter().zip(&self.cell_counts).positions(has_enough).collect_vec();
        if rows.is_empty() {
            return Err(Error::usage(format!("no well has {}", counted(min_cells, "cell"))).detail("lower --min-cells"));
        }
        let mut columns = match &self.origin {
            Origin::Results { stored, .. } => stored_columns(stored, base, &rows)?,
            Origin::Table { screen, features, .. }
                if base == Kind::Mean && scaling.normalize != Normalize::Percentile =>
            {
                table_columns(screen, features, &rows)?
            }
            Origin::Table { .. } => {
                return Err(Error::usage("bins, medians and percentiles need the cells, which a table of wells lacks")
                    .detail("give the results of a run, or use --kind mean with another --normalize"));
            }
        };
        match (&self.origin, scaling.normalize.of_wells()) {
            _ if base == Kind::Binned => {}
            (Origin::Results { stored, .. }, _) if scaling.normalize == Normalize::Percentile => {
                scale_by_percentiles(stored, &rows, &mut columns)?
            }
            (_, Some(method)) => {
                let sets = scaling.sets(wells, &rows);
                columns.par_iter_mut().for_each(|column| normalise(&mut column.values, method, &sets));
            }
            _ => {}
        }

        let count = columns.len();
        columns.retain(|column| keep_incomplete || column.values.iter().all(|value| value.is_finite()));
        if columns.is_empty() {
            let all = counted(count, &format!("{} column", base.name()));
            return Err(Error::failed(format!("each of the {all} lacks a value in some well"))
                .detail("a z-score needs two control wells that differ, in every control group; exclude the plates that lack them, or raise --min-cells"));
        }
        Ok(Profiles { wells: rows, incomplete: count - columns.len(), columns })
    }
}

fn stored_columns(stored: &StoredTables, base: Kind, rows: &[usize]) -> Result<Vec<ProfileColumn>> {
    let (table, names): (_, &[&str]) = match base {
        Kind::Binned => (WellTable::Bins, &["z", "bin"]),
        Kind::Median => (WellTable::Means, &["median"]),
        _ => (WellTable::Means, &["mean"]),
    };
    let mut places = vec![None; stored.wells.facts.len()];
    rows.iter().enumerate().for_each(|(place, &row)| places[row] = Some(place));
    // The columns of values, by feature and then by bin.
    let features: Vec<Mutex<BTreeMap<i32, Vec<f64>>>> = stored.features.iter().map(|_| Mutex::default()).collect();
    stored.plate_files(table, names).try_for_each(|file| {
        let file = file?;
        for row_group in 0..file.row_groups() {
            let read = file.read(row_group)?;
            let values = read.columns[0].as_primitive::<Float64Type>();
            if base == Kind::Median && values.null_count() > 0 {
                return Err(Error::usage("these results have no medians").detail("run again with --medians"));
            }
            let bins = read.columns.get(1).map(|bins| bins.as_primitive::<Int32Type>().values());
            for (feature, cells) in
                &izip!(0.., &read.wells, values).chunk_by(|(row, ..): &(usize, _, _)| read.features[*row])
            {
                let mut columns = features[feature as usize].lock().unwrap_or_else(PoisonError::into_inner);
                for (row, place, value) in
                    cells.filter_map(|(row, &well, value)| Some((row, places[well as usize]?, value)))
                {
                    let column =
                        columns.entry(bins.map_or(0, |bins| bins[row])).or_insert_with(|| vec![f64::NAN; rows.len()]);
                    column[place] = value.unwrap_or(f64::NAN);
                }
            }
        }
        Ok(())
    })?;

    let stability = stored.files.read(STABILITY)?.numbers::<Float64Type>("stable_fraction")?;
    let mut columns = Vec::new();
    for (name, bins, stable_fraction) in izip!(&stored.features, features, &stability) {
        let bins = bins.into_inner().unwrap_or_else(PoisonError::into_inner);
        let outer = [bins.keys().next().copied(), bins.keys().next_back().copied()];
        columns.extend(bins.into_iter().map(|(bin, values)| ProfileColumn {
            name: if base == Kind::Binned { format!("{name}_bin{bin}") } else { name.clone() },
            values,
            is_outer: outer.contains(&Some(bin)),
            stable_fraction,
        }));
    }
    Ok(columns)
}

fn table_columns(screen: &Screen, features: &[usize], rows: &[usize]) -> Result<Vec<ProfileColumn>> {
    let mut places = vec![None; screen.wells.len()];
    rows.iter().enumerate().for_each(|(place, &well)| places[well] = Some(place));
    let column = |&feature: &usize| ProfileColumn {
        name: screen.catalog.columns[feature].name.clone(),
        values: vec![f64::NAN; rows.len()],
        is_outer: true,
        stable_fraction: None,
    };
    let mut columns = features.iter().map(column).collect_vec();
    for plates in screen.units(&(0..screen.plates.len()).collect_vec(), u32::MAX.into()) {
        let order = WellOrder::new(screen, &plates, features, &[])?;
        let wells = plates
            .iter()
            .flat_map(|&plate| screen.plates[plate].wells.clone())
            .filter_map(|well| Some((well, places[well]?)))
            .collect_vec();
        let read = |(buffer, comparer): &mut (FeatureBuffer, Comparer),
                    (column, &feature): (&mut ProfileColumn, &usize)| {
            order.read(screen, feature, buffer)?;
            for &(well, place) in &wells {
                column.values[place] =
                    comparer.compare(order.well(buffer, well), None).map_or(f64::NAN, |well| well.mean);
            }
            Ok(())
        };
        columns.par_iter_mut().zip(features).map_init(Default::default, read).collect::<Result<()>>()?;
    }
    Ok(columns)
}

/// Scaling the cells and then averaging them is scaling their average.
fn scale_by_percentiles(stored: &StoredTables, rows: &[usize], columns: &mut [ProfileColumn]) -> Result<()> {
    let table = stored.files.read(GroupTable::Features.name())?;
    let (groups, features) = (table.texts("control_group")?, table.texts("feature")?);
    let (lows, highs) = (table.numbers::<Float64Type>("percentile_1")?, table.numbers::<Float64Type>("percentile_99")?);
    let ranges = izip!(&groups, &features, &lows, &highs);
    let ranges: HashMap<_, _> =
        ranges.filter_map(|(group, feature, low, high)| Some(((group?, feature?), (low?, high?)))).collect();
    columns.par_iter_mut().for_each(|column| {
        for (value, &row) in column.values.iter_mut().zip(rows) {
            let group = stored.wells.facts[row].group.map_or("", |group| &stored.wells.groups[group]);
            let range = ranges.get(&(group, &column.name)).filter(|(low, high)| high > low);
            *value = range.map_or(f64::NAN, |(low, high)| (*value - low) / (high - low));
        }
    });
    Ok(())
}
