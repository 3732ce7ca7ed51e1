//! Where profiles come from: the results of a run, or a table of wells.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, AsArray};
use arrow::datatypes::{Float64Type, Int32Type};
use cytofusion_screen::{Error, FeatureBuffer, Result, WellOrder, counted};
use cytofusion_stats::Comparer;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::scaling::normalise;
use super::{Kind, Normalize, ProfileColumn, Profiles, Scaling};
use crate::design::Design;
use crate::store::Snapshot;
use crate::stored::{Stored, Wells, column};
use crate::tables::{GroupTable, STABILITY, WellTable};
use crate::{Analysis, hits};

/// A well with fewer is set aside by default: one cell is over a tenth of a bin.
const FEWEST_CELLS: u64 = 10;

pub struct Source {
    origin: Origin,
    /// The `--treatment` of the run.
    pub treatment: Vec<String>,
    /// The files that it was made from.
    pub inputs: Vec<PathBuf>,
    pub warnings: Vec<Error>,
}

enum Origin {
    Results { stored: Stored, _snapshot: Snapshot },
    Table { design: Design, features: Vec<usize>, wells: Wells },
}

impl Source {
    pub fn results(folder: &Path) -> Result<Self> {
        let snapshot = Snapshot::open(folder)?;
        let settings: hits::Settings = serde_json::from_value(snapshot.manifest.settings.clone()).unwrap_or_default();
        let (stored, warnings) = (Stored::open(snapshot.files())?, snapshot.warnings());
        let cells = snapshot.manifest.inputs.iter().map(|input| input.path.as_str());
        let inputs = cells.chain(snapshot.manifest.settings["platemap"].as_str()).map(PathBuf::from).collect();
        let origin = Origin::Results { stored, _snapshot: snapshot };
        Ok(Self { origin, treatment: settings.treatment, inputs, warnings })
    }

    /// A table with a row for each well; the rows of a well that has several are averaged. `annotations` are columns that describe wells.
    pub fn table(analysis: &Analysis, annotations: &[String], scaling: Scaling) -> Result<Self> {
        let needs_controls = scaling.method != Normalize::None && !scaling.against_all;
        if needs_controls {
            analysis.require_reference()?;
        }
        let mut analysis = analysis.clone();
        analysis.inputs.well_columns.extend_from_slice(annotations);
        let design = Design::new(Arc::new(analysis.open_screen()?), &analysis)?;
        let unreadable = design.screen.unreadable.iter().map(|file| file.error.clone());
        if let Some(fault) =
            unreadable.chain(design.faults().into_values().filter(|_| needs_controls && !scaling.across_groups)).next()
        {
            return Err(fault);
        }
        let (features, wells) =
            (analysis.features.resolve(&design.screen.catalog)?, Wells::new(design.wells_table()?)?);
        Ok(Self {
            warnings: design.screen.warnings.clone(),
            treatment: Vec::new(),
            inputs: design.screen.files().map(|file| file.path.to_path_buf()).collect(),
            origin: Origin::Table { design, features, wells },
        })
    }

    pub(crate) fn wells(&self) -> &Wells {
        match &self.origin {
            Origin::Results { stored, .. } => &stored.wells,
            Origin::Table { wells, .. } => wells,
        }
    }

    pub(crate) fn has_cells(&self) -> bool {
        matches!(self.origin, Origin::Results { .. })
    }

    /// Wells with under `min_cells` are set aside first, so that one dead well cannot cost every column.
    pub(crate) fn profiles(
        &self,
        base: Kind,
        scaling: Scaling,
        min_cells: Option<u64>,
        keep_incomplete: bool,
    ) -> Result<Profiles> {
        let (wells, min_cells) =
            (self.wells(), min_cells.unwrap_or(if self.has_cells() { FEWEST_CELLS } else { 1 }).max(1));
        let rows = wells.facts.iter().positions(|well| well.cells >= min_cells && well.group.is_some()).collect_vec();
        if rows.is_empty() {
            return Err(Error::usage(format!("no well has {}", counted(min_cells, "cell"))).detail("lower --min-cells"));
        }
        let mut columns = match &self.origin {
            Origin::Results { stored, .. } => stored_columns(stored, base, &rows)?,
            Origin::Table { design, features, .. } if base == Kind::Mean && scaling.method != Normalize::Percentile => {
                table_columns(design, features, &rows)?
            }
            Origin::Table { .. } => {
                return Err(Error::usage("bins, medians and percentiles need the cells, which a table of wells lacks")
                    .detail("give the results of a run, or use --kind mean with another --normalize"));
            }
        };
        match (&self.origin, scaling.method) {
            _ if base == Kind::Binned => {}
            (Origin::Results { stored, .. }, Normalize::Percentile) => {
                scale_by_percentiles(stored, &rows, &mut columns)?
            }
            (_, Normalize::Wells(method)) => {
                let sets = scaling.sets(wells, &rows);
                columns.par_iter_mut().for_each(|column| normalise(&mut column.values, method, &sets));
            }
            _ => {}
        }

        let count = columns.len();
        columns.retain(|column| keep_incomplete || column.values.iter().all(|value| value.is_finite()));
        if columns.is_empty() {
            return Err(Error::failed(format!("each of the {} lacks a value in some well", counted(count, &format!("{} column", base.name()))))
                .detail("a z-score needs two control wells that differ, in every control group; exclude the plates that lack them, or raise --min-cells"));
        }
        Ok(Profiles { wells: rows, incomplete: count - columns.len(), columns })
    }
}

fn stored_columns(stored: &Stored, base: Kind, rows: &[usize]) -> Result<Vec<ProfileColumn>> {
    let (table, names): (_, &[&str]) = match base {
        Kind::Binned => (WellTable::Bins, &["z", "bin"]),
        Kind::Median => (WellTable::Means, &["median"]),
        _ => (WellTable::Means, &["mean"]),
    };
    let mut places = vec![None; stored.wells.facts.len()];
    rows.iter().enumerate().for_each(|(place, &row)| places[row] = Some(place));
    // By feature, then bin.
    let features: Vec<Mutex<BTreeMap<i32, Vec<f64>>>> = stored.features.iter().map(|_| Mutex::default()).collect();
    stored.plate_files(table.name(), names).try_for_each(|file| {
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

    let stability = stored.table(STABILITY)?;
    let mut columns = Vec::new();
    for (name, bins, stable_fraction) in
        izip!(&stored.features, features, column(&stability, "stable_fraction")?.as_primitive::<Float64Type>())
    {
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

fn table_columns(design: &Design, features: &[usize], rows: &[usize]) -> Result<Vec<ProfileColumn>> {
    let screen = &design.screen;
    let order = WellOrder::new(screen, &(0..screen.plates.len()).collect_vec(), &[])?;
    let read = |(buffer, comparer): &mut (FeatureBuffer, Comparer), &feature: &usize| {
        order.read(screen, feature, buffer)?;
        let values = rows
            .iter()
            .map(|&well| comparer.compare(order.well(buffer, well), None).map_or(f64::NAN, |well| well.mean));
        Ok(ProfileColumn {
            name: screen.catalog.columns[feature].name.clone(),
            values: values.collect(),
            is_outer: true,
            stable_fraction: None,
        })
    };
    features.par_iter().map_init(Default::default, read).collect()
}

/// Scaling the cells and then averaging them is scaling their average.
fn scale_by_percentiles(stored: &Stored, rows: &[usize], columns: &mut [ProfileColumn]) -> Result<()> {
    let table = stored.table(GroupTable::Features.name())?;
    let text = |name| Ok::<_, Error>(column(&table, name)?.as_string::<i32>());
    let number = |name| Ok::<_, Error>(column(&table, name)?.as_primitive::<Float64Type>());
    let ranges = izip!(text("control_group")?, text("feature")?, number("percentile_1")?, number("percentile_99")?);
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
