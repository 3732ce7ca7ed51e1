//! Profiles as one wide table, under the names that pycytominer and copairs expect.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use cytofusion_core::settings::{Settings, switch, value};
use cytofusion_core::{Resources, Result};
use cytofusion_io::unused_name;
use itertools::Itertools;

use super::kind::KindOptions;
use super::matrix::Matrix;
use super::options::Preparation;
use super::prepared::{Account, PreparedProfiles, Purpose};
use super::source::ProfileSource;
use crate::design::treatments::Treatments;

cytofusion_core::settings! {
    /// What a row of profiles is, and what else to keep.
    pub struct ExportOptions {
        /// With any of these columns, a row is the median of a treatment's wells
        treatment: Vec<String>, value("COLUMNS").with_commas().without_flag();
        /// Leave missing values as they are, and drop no column for them
        keep_missing: bool, switch();
        /// The columns whose values make replicates, by which selection and sphering are judged [default: the
        /// treatment's]
        replicates: Vec<String>, value("COLUMNS").with_commas();
        /// Keep the columns, scales and spheres in this file, for --fit
        save_fit: Option<PathBuf>, value("FILE");
    }
}

/// Profiles as one wide table.
pub struct ProfileTable {
    /// A row for each well or treatment: the `Metadata_` columns, and then the profile's numbers.
    pub rows: ProfileRows,
    /// What was done to the wells and the columns.
    pub account: Account,
}

/// The rows of some profiles, which are read from a temporary file a block at a time. A clone reads them again.
#[derive(Clone)]
pub struct ProfileRows {
    matrix: Arc<Matrix>,
    metadata: Vec<ArrayRef>,
    schema: SchemaRef,
    blocks: Range<usize>,
}

impl ProfileRows {
    /// The names and types of the columns.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// How many rows there are in all, and how many columns that are not metadata.
    pub fn shape(&self) -> (usize, usize) {
        (self.matrix.rows.len(), self.matrix.width())
    }

    fn block(&self, block: usize) -> Result<RecordBatch> {
        let places = self.matrix.places_of(block);
        let values = ScalarBuffer::from(self.matrix.read(block)?);
        let numbers = (0..self.matrix.width()).map(|column| {
            let own = values.slice(column * places.len(), places.len());
            let is_valid = own
                .iter()
                .any(|value| !value.is_finite())
                .then(|| BooleanBuffer::collect_bool(own.len(), |row| own[row].is_finite()));
            Arc::new(Float64Array::new(own, is_valid.map(Into::into))) as ArrayRef
        });
        let metadata = self.metadata.iter().map(|values| values.slice(places.start, places.len()));
        Ok(RecordBatch::try_new(self.schema(), metadata.chain(numbers).collect())?)
    }
}

impl Iterator for ProfileRows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.blocks.next().map(|block| self.block(block))
    }
}

/// Makes the profiles that the settings ask for.
pub fn export(
    source: &ProfileSource,
    preparation: &Preparation,
    kind: &KindOptions,
    options: &ExportOptions,
    resources: &Resources,
) -> Result<ProfileTable> {
    options.check()?;
    let replicates =
        source.treatment_or(if options.replicates.is_empty() { &options.treatment } else { &options.replicates });
    let purpose = if options.keep_missing { Purpose::ExportWithGaps } else { Purpose::Comparing };
    let prepared = PreparedProfiles::new(source, preparation, kind, replicates, purpose, resources)?;
    options.save_fit.iter().try_for_each(|path| prepared.fit.save(path))?;
    let account = prepared.account()?;
    let treatments = Treatments::of(source.wells(), prepared.matrix.rows.iter().copied(), &options.treatment)?;
    let matrix =
        if options.treatment.is_empty() { prepared.matrix } else { prepared.matrix.medians(&treatments.wells)? };

    let (names, metadata): (Vec<String>, Vec<ArrayRef>) = metadata(source, &treatments)?.into_iter().unzip();
    let of_metadata =
        names.iter().zip(&metadata).map(|(name, values)| Field::new(name, values.data_type().clone(), true));
    let fields =
        of_metadata.chain(matrix.columns.iter().map(|column| Field::new(&column.name, DataType::Float64, true)));
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    let blocks = matrix.blocks();
    Ok(ProfileTable { rows: ProfileRows { matrix: Arc::new(matrix), metadata, schema, blocks }, account })
}

/// The `Metadata_` columns. A column that differs among the wells of some treatment is left out.
fn metadata(source: &ProfileSource, treatments: &Treatments) -> Result<Vec<(String, ArrayRef)>> {
    let mut columns: Vec<(String, ArrayRef)> = Vec::new();
    let mut add = |name: &str, values: ArrayRef| {
        columns.push((metadata_name(name, columns.iter().map(|(taken, _)| taken.as_str())), values))
    };
    for (name, values) in source.wells().metadata()? {
        // The treatments' own columns have one spelling for each dose.
        let values = treatments.columns.iter().find(|(own, _)| own == name).map_or(values, |(_, values)| values);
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

/// `name` with the prefix `Metadata_` once, and made to differ from those that are `taken`.
pub fn metadata_name<'a>(name: &str, taken: impl Iterator<Item = &'a str> + Clone) -> String {
    let bare = ["Image_Metadata_", "Metadata_"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    let is_taken = |name: &str| taken.clone().any(|taken| taken.eq_ignore_ascii_case(&format!("Metadata_{name}")));
    format!("Metadata_{}", unused_name(bare, is_taken))
}
