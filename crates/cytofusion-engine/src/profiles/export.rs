//! Profiles as one wide table, under the names that pycytominer and copairs expect.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use cytofusion_screen::{Error, Result, unused_name};
use itertools::Itertools;

use super::{Kind, Labels, Scaling, Source, l1_columns};
use crate::stored::{Wells, column};
use crate::treatments::Treatments;

#[derive(Clone, Debug)]
pub struct ExportOptions {
    pub kind: Kind,
    pub scaling: Scaling,
    pub min_cells: Option<u64>,
    /// Keep columns that have missing values.
    pub keep_incomplete: bool,
    /// With any, a row is the median of a treatment's wells.
    pub treatment: Vec<String>,
    /// For the stable kinds.
    pub min_stable: f64,
    /// For the L1 kinds: the column of classes, and scikit-learn's C.
    pub label: Option<String>,
    pub inverse_penalty: f64,
}

#[derive(Debug)]
pub struct Export {
    pub rows: RecordBatch,
    /// Those that are not metadata.
    pub columns: usize,
    pub incomplete_columns: usize,
    pub wells_set_aside: usize,
}

/// Blocks, and takes eight bytes for each well and column.
pub fn export(source: &Source, options: &ExportOptions) -> Result<Export> {
    let (kind, wells) = (options.kind, source.wells());
    let mut profiles = source.profiles(kind.base(), options.scaling, options.min_cells, options.keep_incomplete)?;
    let mut columns = profiles.columns_of(kind, options.min_stable);
    if kind.is_l1() {
        let needed = || {
            Error::usage(format!("--kind {} needs the known classes", kind.name()))
                .detail("name their column with --label")
        };
        let labels = Labels::read(wells, options.label.as_ref().ok_or_else(needed)?)?;
        let examples =
            profiles.wells.iter().enumerate().filter_map(|(place, &well)| Some((place, labels.of_wells[well]?)));
        columns = l1_columns(&profiles.values(&columns), &examples.collect_vec(), &[options.inverse_penalty]).concat();
    }
    if columns.is_empty() {
        return Err(Error::usage(format!("no column is left of the {} profile", kind.name()))
            .detail("lower --min-stable, or raise --penalty-c"));
    }

    let treatments = Treatments::of(wells, profiles.wells.iter().copied(), &options.treatment)?;
    let values = match options.treatment.is_empty() {
        true => columns.iter().map(|&column| std::mem::take(&mut profiles.columns[column].values)).collect(),
        false => profiles.medians(&columns, &treatments.wells),
    };
    let numbers = columns.iter().zip(values).map(|(&column, values)| {
        let values: Float64Array =
            values.into_iter().map(|value| Some(value).filter(|value| value.is_finite())).collect();
        (profiles.columns[column].name.clone(), Arc::new(values) as ArrayRef)
    });
    Ok(Export {
        rows: RecordBatch::try_from_iter(metadata(wells, &treatments)?.into_iter().chain(numbers))?,
        columns: columns.len(),
        incomplete_columns: profiles.incomplete,
        wells_set_aside: wells.facts.len() - profiles.wells.len(),
    })
}

/// Of treatments, only what is the same for all their wells.
fn metadata(wells: &Wells, treatments: &Treatments) -> Result<Vec<(String, ArrayRef)>> {
    let ours = [("Plate", "plate"), ("Well", "well"), ("time_point", "time_point"), ("is_control", "is_control")];
    let ours: Vec<_> =
        ours.into_iter().map(|(name, own)| column(&wells.rows, own).map(|values| (name, values))).try_collect()?;
    let mut columns: Vec<(String, ArrayRef)> = Vec::new();
    let mut add = |name: &str, values: ArrayRef| {
        let bare = ["Image_Metadata_", "Metadata_"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        let is_taken =
            |name: &str| columns.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&format!("Metadata_{name}")));
        columns.push((format!("Metadata_{}", unused_name(bare, is_taken)), values));
    };
    for (name, values) in ours.into_iter().chain(wells.annotations()) {
        if values.null_count() < values.len() && !treatments.differ_in(values)?.contains(&true) {
            add(name, treatments.firsts(values)?);
        }
    }
    let total = |of: &dyn Fn(usize) -> u64| {
        Int64Array::from_iter_values(
            treatments.wells.iter().map(|wells| wells.iter().map(|&well| of(well)).sum::<u64>() as i64),
        )
    };
    add("cells", Arc::new(total(&|well| wells.facts[well].cells)));
    if !treatments.columns.is_empty() {
        add("wells", Arc::new(total(&|_| 1)));
        add("treatment_name", Arc::new(StringArray::from_iter_values(&treatments.names)));
    }
    Ok(columns)
}
