//! A simulated screen of dose series, stored as the pass over the cells would store it, and analysed.

use std::sync::Arc;

use arrow::array::{Array, Int32Array, StringArray};
use arrow::datatypes::Float64Type;
use cytofusion_analysis::stages::STAGES;
use cytofusion_analysis::stages::{RunScope, run_stages};
use cytofusion_core::{Config, Resources, Result, Well};
use cytofusion_stats::{Comparer, Reference, Values};
use cytofusion_store::tables::{
    BadFieldRow, IMAGING, ImagingRow, TableBuilder, WELLS, WellRows, WellTable, plain_text,
};
use cytofusion_store::{Manifest, RunKind, TableFiles, Transaction};
use itertools::{Itertools, iproduct};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

pub const FEATURES: [&str; 4] = ["size", "shape", "brightness", "texture"];
pub const PLATES: usize = 3;
const COMPOUNDS: usize = 44;
const FIELDS: usize = 4;

/// Columns 2 and 23 are controls. Each other well has one of eight doses of a compound, the same on every plate.
#[derive(Clone, Copy)]
pub struct Place {
    pub plate: usize,
    pub row: u8,
    pub column: u8,
    /// The compound, and the step of its dose from 0.
    pub holds: Option<(usize, usize)>,
}

/// What happens in a well. Features have a mean of 10 and, among cells, a standard deviation of 1.
#[derive(Clone, Copy)]
pub struct Contents {
    /// Added to every feature of every cell, and to those of the first field besides, which is then listed as bad.
    pub shift: f64,
    pub blur: f64,
    /// The cells that grew in each field, and those that a filter keeps.
    pub grown: usize,
    pub kept: usize,
}

impl Contents {
    /// A filter that keeps few cells takes the sharp ones, and leaves a blurred field whole.
    fn kept_in_field(self, field: usize) -> usize {
        if field == 0 && self.blur != 0.0 { self.grown } else { self.kept }
    }

    fn all_kept(self) -> usize {
        (0..FIELDS).map(|field| self.kept_in_field(field)).sum()
    }
}

pub const ORDINARY: Contents = Contents { shift: 0.0, blur: 0.0, grown: 30, kept: 30 };

pub struct Results {
    files: TableFiles,
    _folder: tempfile::TempDir,
}

impl Place {
    pub fn is_upper_dose_of(self, compound: usize) -> bool {
        self.holds.is_some_and(|(own, step)| own == compound && step >= 4)
    }

    fn name(self) -> String {
        Well::from_row_and_column(&self.row.to_string(), &self.column.to_string()).unwrap().to_string()
    }
}

fn places(plate: usize) -> Vec<Place> {
    let mut samples = 0;
    let place = |(row, column): (u8, u8)| {
        // 353 is a prime, so the multiples scatter the series over the plate.
        let holds = (![2, 23].contains(&column)).then(|| {
            samples += 1;
            let number = samples * 97 % 353 - 1;
            (number % COMPOUNDS, number / COMPOUNDS)
        });
        Place { plate, row, column, holds }
    };
    iproduct!(1..=16, 1..=24).map(place).collect()
}

fn wells_table(plate: &str, wells: &[(Place, Contents)]) -> Result<arrow::array::RecordBatch> {
    let position =
        |of: fn(Place) -> u8| Arc::new(Int32Array::from_iter_values(wells.iter().map(|well| of(well.0).into())));
    TableBuilder::of(wells)
        .text("plate", |_| Some(plate))
        .text("well", |(place, _)| Some(place.name()))
        .with("well_row", position(|place| place.row))
        .with("well_column", position(|place| place.column))
        .count("cells", |(_, contents)| Some(contents.all_kept()))
        .text("control_group", |_| Some(plate))
        .text("barcode", |_| Some(plate))
        .text("time_point", |_| None::<&str>)
        .flag("is_control", |(place, _)| place.holds.is_none())
        .flag("is_reference", |(place, _)| place.holds.is_none())
        .flag("is_positive_control", |_| false)
        .flag("is_excluded", |_| false)
        .flag("is_listed", |_| true)
        .text("compound", |(place, _)| Some(place.holds.map_or("DMSO".into(), |(compound, _)| format!("c{compound}"))))
        .number("dose", |(place, _)| Some(f64::from(1 << place.holds?.1)))
        .finish()
}

fn imaging_row((place, contents): &(Place, Contents)) -> ImagingRow {
    let field = BadFieldRow { name: "1".into(), cells: contents.grown as u64, distance: 10.0 };
    let bad_fields = Vec::from_iter((contents.blur != 0.0).then_some(field));
    let cells = (FIELDS * contents.grown) as u64;
    let bad_outlier_counts = vec![(bad_fields.len() * contents.kept_in_field(0)) as u32];
    ImagingRow {
        well: place.name(),
        fields: FIELDS as u32,
        cells,
        bad_fields,
        bad_outlier_counts,
        ..ImagingRow::default()
    }
}

fn measure(wells: &[(Place, Contents)], config: &Config, random: &mut ChaCha8Rng) -> WellRows {
    let mut rows = WellRows::default();
    let mut comparer = Comparer::default();
    let mut normal = || random.sample::<f64, _>(StandardNormal);
    for feature in 0..FEATURES.len() as u16 {
        let mut draw = |(_, own): &(Place, Contents)| {
            let level = 10.0 + own.shift + 0.05 * normal();
            (0..own.all_kept())
                .map(|cell| level + normal() + if cell < own.kept_in_field(0) { own.blur } else { 0.0 })
                .collect_vec()
        };
        let cells = wells.iter().map(&mut draw).collect_vec();
        let controls = wells.iter().zip(&cells).filter(|((place, _), _)| place.holds.is_none());
        let reference =
            Reference::fit(&controls.map(|(_, cells)| Values::F64(cells)).collect_vec(), config.bins).unwrap();
        for (((_, own), cells), well) in wells.iter().zip(&cells).zip(0..) {
            rows.push(
                well,
                feature,
                comparer.compare(Values::F64(cells), Some(&reference)).unwrap(),
                std::iter::repeat(None),
            );
            if own.blur != 0.0 {
                let (blurred, sound) = cells.split_at(own.kept_in_field(0));
                let mut counts = Vec::new();
                reference.count_finely(Values::F64(blurred), &mut counts);
                rows.push_bad_fields(well, feature, &counts, sound.iter().sum::<f64>() / sound.len() as f64);
            }
        }
    }
    rows
}

/// Runs every stage on a screen whose wells have these `contents`.
pub fn analyse(config: Config, contents: impl Fn(Place) -> Contents) -> Result<Results> {
    let config = Config { treatment: vec!["compound".into()], dose: Some("dose".into()), ..config };
    let folder = tempfile::tempdir().unwrap();
    let transaction = Transaction::begin(folder.path(), RunKind::Run, &[])?;
    let mut manifest = Manifest::new(transaction.run, config.recorded(), Vec::new());
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for plate in 0..PLATES {
        let name = format!("P{plate}");
        let wells = places(plate).into_iter().map(|place| (place, contents(place))).collect_vec();
        let names = StringArray::from_iter_values(wells.iter().map(|(place, _)| place.name()));
        let measured = measure(&wells, &config, &mut random).finish(&name, names, FEATURES.to_vec().into())?;
        let imaging = ImagingRow::batch(&name, &wells.iter().map(imaging_row).collect_vec())?;
        let others = [(WELLS, wells_table(&name, &wells)?), (IMAGING, imaging)];
        for (table, rows) in WellTable::ALL.map(WellTable::name).into_iter().zip(measured).chain(others) {
            manifest.parts.push(transaction.store.write(table, &name, &plain_text(&rows)?)?);
        }
    }
    let resources = Resources::new(None, None)?;
    let scope =
        RunScope { features: &FEATURES, room: 1 << 30, scratch: transaction.store.scratch(), resources: &resources };
    run_stages(STAGES, &transaction, &mut manifest, &scope)?;
    let files = transaction.store.files(&manifest.parts, &manifest);
    transaction.commit(manifest).map(|()| Results { files, _folder: folder })
}

impl Results {
    /// A `column` of `table` in the rows whose texts are as in `keys`. A flag is 0 or 1, and NULL is NaN.
    pub fn numbers(&self, table: &str, column: &str, keys: &[(&str, &str)]) -> Vec<f64> {
        let rows = self.files.read(table).unwrap();
        let values = arrow::compute::cast(rows.column(column).unwrap(), &arrow::datatypes::DataType::Float64).unwrap();
        let values = arrow::array::AsArray::as_primitive::<Float64Type>(&values);
        let keys = keys.iter().map(|&(name, text)| (rows.texts(name).unwrap(), text)).collect_vec();
        let wanted = (0..values.len()).filter(|&row| keys.iter().all(|(texts, text)| texts.value(row) == *text));
        wanted.map(|row| if values.is_valid(row) { values.value(row) } else { f64::NAN }).collect()
    }

    pub fn number(&self, table: &str, column: &str, keys: &[(&str, &str)]) -> f64 {
        self.numbers(table, column, keys).into_iter().exactly_one().unwrap()
    }

    pub fn texts(&self, table: &str, column: &str) -> Vec<String> {
        self.files.read(table).unwrap().texts(column).unwrap().iter().flatten().map(String::from).collect()
    }
}
