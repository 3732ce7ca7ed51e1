//! The `stability` table, which adds up the rows of `features`.

use std::collections::HashMap;

use arrow::array::{Array, AsArray, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{Float64Type, Int64Type};
use cytofusion_screen::{Error, Result};
use cytofusion_stats::Stability;

use super::{batch, optional, required};

/// Each feature's stability over the whole screen, in the order that the features turned up.
pub(crate) struct Stabilities {
    pub features: Vec<(String, Stability)>,
    places: HashMap<String, usize>,
}

impl Stabilities {
    pub fn starting_with<'a>(features: impl Iterator<Item = &'a str> + Clone) -> Self {
        Self {
            features: features.clone().map(|name| (name.into(), Stability::default())).collect(),
            places: features.map(String::from).zip(0..).collect(),
        }
    }

    pub fn add(&mut self, features: &RecordBatch) -> Result<()> {
        self.try_add(features).ok_or_else(|| Error::internal("the features table lacks a column"))
    }

    fn try_add(&mut self, features: &RecordBatch) -> Option<()> {
        let counts = |name| features.column_by_name(name)?.as_primitive_opt::<Int64Type>();
        let (wells, stable, cells) = (counts("control_wells")?, counts("stable_wells")?, counts("control_cells")?);
        let dispersions = features.column_by_name("dispersion")?.as_primitive_opt::<Float64Type>()?;
        for (row, name) in features.column_by_name("feature")?.as_string_opt::<i32>()?.iter().enumerate() {
            let place = *self.places.entry(name?.into()).or_insert_with_key(|name| {
                self.features.push((name.clone(), Stability::default()));
                self.features.len() - 1
            });
            let [wells, stable, cells] = [wells, stable, cells].map(|column| column.value(row) as u64);
            let dispersion = dispersions.is_valid(row).then(|| dispersions.value(row));
            self.features[place].1.merge(Stability::from_summary(wells, stable, cells, dispersion));
        }
        Some(())
    }

    pub fn rows(&self) -> Result<RecordBatch> {
        let stabilities = || self.features.iter().map(|(_, stability)| stability);
        batch([
            required("feature", StringArray::from_iter_values(self.features.iter().map(|(name, _)| name))),
            required(
                "control_wells",
                Int64Array::from_iter_values(stabilities().map(|feature| feature.control_wells as i64)),
            ),
            optional("stable_fraction", stabilities().map(Stability::stable_fraction).collect::<Float64Array>()),
            optional("overdispersion", stabilities().map(Stability::overdispersion).collect::<Float64Array>()),
        ])
    }
}
