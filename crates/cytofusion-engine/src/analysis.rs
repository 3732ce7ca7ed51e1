use std::sync::Arc;

use cytofusion_screen::{FeatureChoice, Inputs, Result, Screen};
use cytofusion_stats::BinCount;
use serde_json::{Value, json};

use crate::cell_columns::WherePredicate;
use crate::predicate::Predicate;

/// What to analyse, and how.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    pub inputs: Inputs,
    /// A SQL predicate on wells that picks the negative controls.
    pub controls: Option<String>,
    /// A SQL predicate that cells must meet.
    pub cell_filter: Option<String>,
    /// The columns whose values share controls: `plate` when empty; `screen` pools them all.
    pub control_group: Vec<String>,
    pub bins: BinCount,
    pub features: FeatureChoice,
}

impl Analysis {
    /// Blocks while it reads the footers and the key columns.
    pub(crate) fn open_screen(&self) -> Result<Screen> {
        let controls = self.controls.as_deref().map(|sql| Predicate::parse("--controls", sql)).transpose()?;
        let cell_filter = self.cell_filter.as_deref().map(|sql| Predicate::parse("--where", sql)).transpose()?;

        let mut inputs = self.inputs.clone();
        let named = controls.iter().flat_map(Predicate::names).chain(self.control_group.iter().cloned());
        inputs.well_columns.extend(named.filter(|name| !crate::well_columns::is_key(name)));
        let mut screen = Screen::open(&inputs)?;
        if let Some(predicate) = cell_filter {
            screen.filter(Arc::new(WherePredicate::new(&screen, &predicate)?))?;
        }
        Ok(screen)
    }

    /// Under the names of the flags.
    pub(crate) fn to_json(&self) -> Value {
        let inputs = &self.inputs;
        json!({
            "cells": inputs.cells.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "platemap": inputs.platemap.as_ref().map(|path| path.to_string_lossy()),
            "plate": inputs.keys.plate,
            "well": inputs.keys.well,
            "time-point": inputs.keys.time_point,
            "plate-from": inputs.plate_from,
            "object": inputs.object,
            "allow-repeated-ids": inputs.allow_repeated_ids,
            "controls": self.controls,
            "where": self.cell_filter,
            "control-group": self.control_group,
            "bins": self.bins.get(),
            "features": self.features.include,
            "exclude": self.features.exclude,
        })
    }
}
