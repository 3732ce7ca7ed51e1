//! Numeric columns that are no measurements, whatever they are called. Each would make false hits.

mod coordinates;
mod counters;
mod design_columns;
mod sample;

use cytofusion_core::{Result, Warning, first_few};
use itertools::Itertools;

use self::sample::ScreenSample;
use crate::columns::{Role, find_name};
use crate::inputs::Inputs;
use crate::screen::opening::file_index::FileIndex;
use crate::screen::{Screen, WellColumn};

impl Screen {
    /// Gives another role to each feature that describes wells, places cells or numbers them, and says so in one
    /// warning. Some feature is always left.
    pub(crate) fn leave_out_false_features(
        &mut self,
        file_indexes: &[(usize, FileIndex)],
        inputs: &Inputs,
    ) -> Result<()> {
        let mut features = self.catalog.columns.iter().positions(|column| column.role == Role::Feature).collect_vec();
        let sample = ScreenSample::of(self, file_indexes);
        let of_wells = design_columns::find(self, file_indexes, &features)?;
        let kinds = [
            (Role::Metadata, "one value in each well", of_wells.iter().map(|(column, _)| *column).collect_vec()),
            (Role::Position, "where the cell lies", coordinates::find(&sample, &features, inputs.judges_features)),
            (Role::Identifier, "only counts up within each image", counters::find(&sample, &features)),
        ];

        let chosen = inputs.config.features.iter().flat_map(|list| list.split(','));
        let mut phrases = Vec::new();
        let mut example = None;
        for (role, reason, mut columns) in kinds {
            columns.retain(|column| features.contains(column));
            if columns.len() == features.len() {
                continue;
            }
            features.retain(|feature| !columns.contains(feature));
            columns.iter().for_each(|&column| self.catalog.columns[column].role = role);
            let names = columns.iter().map(|&column| &self.catalog.columns[column].name);
            let unchosen = names.filter(|name| find_name(chosen.clone(), name).is_none()).collect_vec();
            if let Some(&first) = unchosen.first() {
                example.get_or_insert(first.clone());
                phrases.push(format!("{} ({reason})", first_few(unchosen)));
            }
        }
        for (column, values) in of_wells {
            let column = &self.catalog.columns[column];
            if column.role == Role::Metadata {
                self.well_columns.push(WellColumn { name: column.name.clone(), values, is_from_platemap: false });
            }
        }
        if let Some(name) = example.filter(|_| inputs.judges_features) {
            let warning = Warning::new(format!("left out of the features: {}", phrases.join("; ")));
            let remedy = format!("to analyse one all the same, add --features '*' --features '{name}'");
            self.warnings.push(warning.detail(remedy));
        }
        Ok(())
    }
}
