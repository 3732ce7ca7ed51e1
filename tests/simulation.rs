//! Small simulated screens, for tests that need a particular phenotype.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use itertools::{Itertools, iproduct};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::lab::Lab;

pub const FEATURES: usize = 8;

/// A well of a 96-well plate. Columns 2 and 11 are DMSO, and any other well has a compound named after it.
pub struct Place {
    pub plate: usize,
    pub row: char,
    pub column: u8,
}

impl Place {
    pub fn well(&self) -> String {
        format!("{}{:02}", self.row, self.column)
    }
}

/// Writes `cells.parquet`, with the features `f0`, `f1`, … and `foci`, which is 0 in 95% of cells.
/// `cells` gives a well's count. `affect` changes a cell, and says whether it did.
pub fn simulate(
    seed: u64,
    plates: usize,
    cells: impl Fn(&Place) -> usize,
    affect: impl Fn(&Place, &mut [f64], &mut ChaCha8Rng) -> bool,
) -> Lab {
    let lab = Lab::new();
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut keys = vec![Vec::new(); 3];
    let mut numbers = Vec::new();
    let mut features = vec![Vec::new(); FEATURES + 1];
    let mut map = vec!["plate,well,compound".to_owned()];
    for (plate, row, column) in iproduct!(1..=plates, 'A'..='H', 1..=12) {
        let place = Place { plate, row, column };
        let compound = if [2, 11].contains(&column) { "DMSO".into() } else { place.well() };
        map.push(format!("P{plate},{},{compound}", place.well()));
        let shifts = [(); FEATURES].map(|()| 0.05 * random.sample::<f64, _>(StandardNormal));
        for number in 1..=cells(&place) {
            let common: f64 = random.sample(StandardNormal);
            let mut cell = shifts.map(|shift| shift + 0.5 * common + random.sample::<f64, _>(StandardNormal)).to_vec();
            cell.push(f64::from(u8::from(random.random_bool(0.05))));
            let truth = if affect(&place, &mut cell, &mut random) { "positive" } else { "negative" };
            keys.iter_mut()
                .zip([format!("P{plate}"), place.well(), truth.into()])
                .for_each(|(keys, key)| keys.push(key));
            features.iter_mut().zip(cell).for_each(|(values, value)| values.push(value));
            numbers.push(number as i64);
        }
    }
    let keys = ["plate", "well", "truth"]
        .into_iter()
        .zip(keys)
        .map(|(name, keys)| (name.into(), Arc::new(StringArray::from(keys)) as ArrayRef));
    let names = (0..FEATURES).map(|feature| format!("f{feature}")).chain(["foci".into()]);
    let features = names.zip(features).map(|(name, values)| (name, Arc::new(Float64Array::from(values)) as _));
    let columns = keys.chain([("ObjectNumber".into(), Arc::new(Int64Array::from(numbers)) as _)]).chain(features);
    lab.write_rows("cells.parquet", &RecordBatch::try_from_iter(columns).unwrap(), 7000);
    lab.write("map.csv", map.iter().join("\n"));
    lab
}

/// Moves a `share` of the cells by `shift` in the first three features.
pub fn shift_some(cell: &mut [f64], random: &mut ChaCha8Rng, share: f64, shift: f64) -> bool {
    let responds = random.random_bool(share);
    cell[..3].iter_mut().filter(|_| responds).for_each(|value| *value += shift);
    responds
}

/// The cells of one field of a 96-well plate, for [`imaged_plates`].
#[derive(Clone, Copy)]
pub struct Field {
    pub cells: usize,
    /// Moves every feature of the first `moved_cells`.
    pub shift: f64,
    pub moved_cells: usize,
}

pub const SOUND: Field = Field { cells: 30, shift: 0.0, moved_cells: usize::MAX };

/// Like [`simulate`], with four sites in a well and 30 features. `field` describes a site of a well.
pub fn imaged_plates(plates: usize, field: impl Fn(&Place, usize) -> Field) -> Lab {
    let lab = simulate(1, plates, |_| 1, |_, _, _| false);
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut lines =
        vec![format!("plate,well,site,ObjectNumber,{}", (0..30).map(|feature| format!("f{feature}")).join(","))];
    for (plate, row, column, site) in iproduct!(1..=plates, 'A'..='H', 1..=12, 1..=4) {
        let place = Place { plate, row, column };
        let Field { cells, shift, moved_cells } = field(&place, site);
        for cell in 1..=cells {
            let shift = if cell <= moved_cells { shift } else { 0.0 };
            let values = (0..30).map(|_| format!("{:.3}", shift + random.sample::<f64, _>(StandardNormal)));
            lines.push(format!("P{plate},{},{site},{cell},{}", place.well(), values.format(",")));
        }
    }
    lab.parquet("cells.parquet", &lines.join(";"));
    lab
}

/// Analyses what [`small_plates`] writes.
pub const SMALL_RUN: &str =
    "run cells --platemap map.csv --controls \"compound = 'DMSO'\" --treatment compound --rules big.txt";

/// Writes `cells/P01.parquet`, … with 12 wells of 30 cells. Row A is DMSO; B01 has larger cells.
pub fn small_plates(count: usize) -> Lab {
    let lab = Lab::new();
    (1..=count).for_each(|plate| lab.parquet(&format!("cells/P{plate:02}.parquet"), &small_plate(plate, 0)));
    let wells = iproduct!(1..=99, ['A', 'B'], 1..=6).map(|(plate, row, column)| {
        format!("P{plate:02},{row}{column},{}", if row == 'A' { "DMSO".into() } else { format!("drug{column}") })
    });
    lab.write("map.csv", ["plate,well,compound".into()].into_iter().chain(wells).join("\n"));
    lab.write("big.txt", "IF (size > 1.0, [1.0, -1.0], [-1.0, 1.0])");
    lab
}

/// As CSV in which `;` ends a line.
pub fn small_plate(plate: usize, seed: u64) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(1000 * seed + plate as u64);
    let cells = iproduct!(['A', 'B'], 1..=6, 1..=30).map(|(row, column, cell)| {
        let [size, shade, shape] = [(); 3].map(|()| random.sample::<f64, _>(StandardNormal));
        let size = size + if (row, column) == ('B', 1) { 2.0 } else { 0.0 };
        format!("P{plate:02},{row}{column},{cell},{size:.4},{shade:.4},{shape:.4}")
    });
    ["plate,well,ObjectNumber,size,shade,shape".into()].into_iter().chain(cells).join(";")
}

/// Spoils one measurement of a plate, and leaves its footer and its wells readable.
pub fn spoil(lab: &Lab, file: &str) {
    let reader = parquet::file::metadata::ParquetMetaDataReader::new();
    let footer = reader.parse_and_finish(&std::fs::File::open(lab.path(file)).unwrap()).unwrap();
    let (start, length) = footer.row_group(0).column(4).byte_range();
    let mut bytes = std::fs::read(lab.path(file)).unwrap();
    bytes[start as usize..][..length as usize].fill(0xFF);
    lab.write(file, bytes);
}
