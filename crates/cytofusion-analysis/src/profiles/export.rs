//! Profiles as one wide table, under the names that pycytominer and copairs expect.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use cytofusion_core::settings::{Settings, switch, value};
use cytofusion_core::{Error, Resources, Result, Warning};
use cytofusion_io::unused_name;

use itertools::Itertools;

use super::kind::Kind;
use super::scaling::Scaling;
use super::selection::{KnownClasses, l1_columns};
use super::source::ProfileSource;
use crate::treatments::Treatments;

cytofusion_core::settings! {
    /// Which profiles to make.
    pub struct ExportOptions {
        /// `outer` keeps each feature's first and last bin, `stable` the stable features, `l1` the columns that
        /// separate --label
        kind: Kind = Kind::Mean, value("KIND");

        /// With any of these columns, a row is the median of a treatment's wells
        treatment: Vec<String>, value("COLUMNS").with_commas().without_flag();

        /// For the stable kinds: the share of control wells that must pass
        min_stable: f64 = 0.9, value("SHARE").range(0.0..=1.0);

        /// For the L1 kinds: the column of known classes
        label: Option<String>, value("COLUMN");

        /// For the L1 kinds: scikit-learn's C; more keeps more columns
        penalty_c: f64 = 1.0, value("C").range(1e-6..=1e6);

        /// Keep the columns that lack a value in some well
        keep_missing: bool, switch();
    }
}

/// Profiles as one wide table.
#[derive(Debug)]
pub struct ProfileTable {
    /// A row for each well or treatment: the `Metadata_` columns, and then the profile's numbers.
    pub rows: RecordBatch,
    /// How many columns are not metadata.
    pub columns: usize,
    /// How many columns were dropped for a missing value.
    pub incomplete_columns: usize,
    /// How many wells were left out, as excluded or as having too few cells.
    pub wells_set_aside: usize,
    /// What is odd about the wells that the profiles were made from.
    pub warnings: Vec<Warning>,
}

/// Makes the profiles that `options` asks for, if they fit in memory.
pub fn export(
    source: &ProfileSource,
    scaling: &Scaling,
    options: &ExportOptions,
    resources: &Resources,
) -> Result<ProfileTable> {
    options.check()?;
    let (kind, wells) = (options.kind, source.wells());
    // The values are held twice while they are written as Parquet, and once more while an L1 fit scales them.
    source.require_room(kind.base(), if kind.is_l1() { 24 } else { 17 }, resources)?;
    let mut profiles = source.profiles(kind.base(), scaling, options.keep_missing)?;
    let mut columns = profiles.columns_of(kind, options.min_stable);
    if kind.is_l1() {
        let needed = || {
            Error::usage(format!("--kind {} needs the known classes", kind.name()))
                .detail("name their column with --label")
        };
        let labels = KnownClasses::read(wells, options.label.as_ref().ok_or_else(needed)?)?;
        let examples =
            profiles.wells.iter().enumerate().filter_map(|(place, &well)| Some((place, labels.of_wells[well]?)));
        columns = l1_columns(&profiles.values(&columns), &examples.collect_vec(), &[options.penalty_c]).concat();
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
    Ok(ProfileTable {
        rows: RecordBatch::try_from_iter(metadata(source, &treatments)?.into_iter().chain(numbers))?,
        columns: columns.len(),
        incomplete_columns: profiles.incomplete,
        wells_set_aside: wells.facts.len() - profiles.wells.len(),
        warnings: source.warnings.clone(),
    })
}

/// The `Metadata_` columns. A column that differs among the wells of some treatment is left out.
fn metadata(source: &ProfileSource, treatments: &Treatments) -> Result<Vec<(String, ArrayRef)>> {
    let wells = source.wells();
    let ours = [("Plate", "plate"), ("Well", "well"), ("time_point", "time_point"), ("is_control", "is_control")];
    let ours: Vec<_> =
        ours.into_iter().map(|(name, own)| wells.rows.column(own).map(|values| (name, values))).try_collect()?;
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
    let total = |of: &dyn Fn(usize) -> Option<i64>| {
        treatments
            .wells
            .iter()
            .map(|wells| wells.iter().map(|&well| of(well)).sum::<Option<i64>>())
            .collect::<Int64Array>()
    };
    add("cells", Arc::new(total(&|well| source.cell_counts.is_valid(well).then(|| source.cell_counts.value(well)))));
    if !treatments.columns.is_empty() {
        add("wells", Arc::new(total(&|_| Some(1))));
        add("treatment_name", Arc::new(StringArray::from_iter_values(&treatments.names)));
    }
    Ok(columns)
}
