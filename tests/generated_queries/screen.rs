//! One simulated screen, in several layouts of files.
//!
//! Its measurements are multiples of 1/64, so that they tie often, and their sums are exact in any order.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use itertools::{Itertools, iproduct};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::lab::Lab;

pub const LAYOUTS: [&str; 4] = ["tidy", "interleaved", "merged.parquet", "shuffled.parquet"];

struct Well {
    plate: String,
    name: String,
    drug: Option<&'static str>,
    dose: i64,
}

#[derive(Clone, Copy)]
struct Cell<'a> {
    well: &'a Well,
    id: i64,
    x: f32,
    y: Option<f64>,
    n: i64,
}

/// Writes the layouts and `map.csv`, and returns the rows that the table `cells` must have.
pub fn write(lab: &Lab) -> RecordBatch {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let drugs = [Some("DMSO"), Some("a"), Some("b"), Some("µ"), None];
    let well = |(plate, row, column)| Well {
        plate: format!("P{plate}"),
        name: format!("{row}{column:02}"),
        drug: *drugs.choose(&mut random).unwrap(),
        dose: random.random_range(0..4),
    };
    let wells = iproduct!(1..=3, "ABC".chars(), 1..=6).map(well).collect_vec();
    let line = |well: &Well| format!("{},{},{},{}\n", well.plate, well.name, well.drug.unwrap_or(""), well.dose);
    lab.write("map.csv", format!("plate,well,drug,dose\n{}", wells.iter().map(line).join("")));

    let mut cells = Vec::new();
    for well in &wells {
        // The first plate is longer than a batch, which one of its wells spans.
        let count = if (&*well.plate, &*well.name) == ("P1", "C03") {
            12_000
        } else {
            *[0, 1, 2, 90, 400, 1100].choose(&mut random).unwrap()
        };
        for _ in 0..count {
            let y = f64::from((0..3).map(|_| random.random_range(-64..=64)).sum::<i32>()) / 64.0;
            let y = *[Some(y); 27]
                .iter()
                .chain(&[None, Some(f64::NAN), Some(f64::INFINITY)])
                .nth(random.random_range(0..30))
                .unwrap();
            let x = 10_000.0 + random.random_range(-200..200) as f32 / 64.0;
            cells.push(Cell {
                well,
                id: cells.len() as i64,
                x,
                y: y.filter(|_| well.name != "A02"),
                n: random.random_range(0..6),
            });
        }
    }
    let mut shuffled = cells.clone();
    shuffled.shuffle(&mut random);
    for (layout, cells, row_group) in [("tidy", &cells, 1 << 20), ("interleaved", &shuffled, 4000)] {
        for (plate, own) in cells.iter().copied().into_group_map_by(|cell| &cell.well.plate) {
            lab.write_rows(&format!("{layout}/{plate}.parquet"), &rows(&own, true), row_group);
        }
    }
    lab.write_rows("merged.parquet", &rows(&cells, true), 1501);
    lab.write_rows("shuffled.parquet", &rows(&shuffled, true), 9000);
    rows(&cells, false)
}

/// A file has no columns of the plate map, and its NaN and infinity are NULL in the table.
fn rows(cells: &[Cell], is_for_file: bool) -> RecordBatch {
    let texts =
        |of: fn(&Well) -> Option<&str>| Arc::new(cells.iter().map(|cell| of(cell.well)).collect::<StringArray>());
    let integers = |of: fn(&Cell) -> i64| Arc::new(Int64Array::from_iter_values(cells.iter().map(of)));
    let y = cells.iter().map(|cell| cell.y.filter(|y| is_for_file || y.is_finite()));
    let mut columns: Vec<(&str, ArrayRef)> = vec![
        ("plate", texts(|well| Some(&well.plate))),
        ("well", texts(|well| Some(&well.name))),
        ("id", integers(|cell| cell.id)),
        ("x", Arc::new(Float32Array::from_iter_values(cells.iter().map(|cell| cell.x)))),
        ("y", Arc::new(y.collect::<Float64Array>())),
        ("n", integers(|cell| cell.n)),
    ];
    if !is_for_file {
        columns.extend([("drug", texts(|well| well.drug) as ArrayRef), ("dose", integers(|cell| cell.well.dose))]);
    }
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, values)| (name, values, true))).unwrap()
}
