use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use cytofusion_screen::{Error, FeatureChoice, Inputs, Result, Screen};
use cytofusion_stats::BinCount;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cell_columns::WherePredicate;
use crate::phenotypes::PriorFrom;
use crate::predicate::Predicate;

/// What to analyse, and how.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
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
    /// SQL predicates on wells.
    pub positive_controls: Option<String>,
    pub excluded_wells: Option<String>,
    /// The columns whose values make replicates. Without any, each well stands alone.
    pub treatment: Vec<String>,
    /// `None` takes the cutoffs from the controls, and has hits differ from the inactive samples too.
    pub reference: Option<ReferenceWells>,
    /// Level every ring, row and column, whether or not the plate shows a pattern.
    pub correct_position: bool,
    /// Correct nothing, and set nothing aside.
    pub no_corrections: bool,
    /// Also take each well's medians.
    pub medians: bool,
    /// Files of rules, each a phenotype to score.
    pub rules: Vec<PathBuf>,
    pub prior: PriorFrom,
    /// Also keep each cell's class.
    pub cell_classes: bool,
}

/// The wells that give the cutoffs, and that hits differ from.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReferenceWells {
    Controls,
    /// The wells that are no kind of control, on the assumption that most are inactive.
    Samples,
}

impl FromStr for ReferenceWells {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(text.into()).map_err(|_| "use controls or samples")
    }
}

impl Analysis {
    /// The flags and texts of the negative controls, the positive ones, and the excluded wells.
    pub(crate) fn well_conditions(&self) -> [(&'static str, Option<&str>); 3] {
        [
            ("--controls", self.controls.as_deref()),
            ("--positive-controls", self.positive_controls.as_deref()),
            ("--exclude-wells", self.excluded_wells.as_deref()),
        ]
    }

    /// Whether it says which wells the others are compared with.
    pub fn has_reference(&self) -> bool {
        self.controls.is_some() || self.reference == Some(ReferenceWells::Samples)
    }

    pub(crate) fn require_reference(&self) -> Result<()> {
        let error = Error::usage("no negative controls were named, and they are never guessed").detail(
            "add a condition on wells, such as --controls \"compound = 'DMSO'\"; cytofusion inspect suggests some",
        );
        self.has_reference().then_some(()).ok_or(error)
    }

    /// Blocks while it reads the footers and the key columns.
    pub(crate) fn open_screen(&self) -> Result<Screen> {
        let of_wells = self.well_conditions().into_iter().filter_map(|(flag, sql)| Some(Predicate::parse(flag, sql?)));
        let of_wells = of_wells.collect::<Result<Vec<_>>>()?;
        let cell_filter = self.cell_filter.as_deref().map(|sql| Predicate::parse("--where", sql)).transpose()?;

        let mut inputs = self.inputs.clone();
        let named =
            of_wells.iter().flat_map(Predicate::names).chain(self.control_group.iter().chain(&self.treatment).cloned());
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
        let whole_path = |path: &PathBuf| std::path::absolute(path).as_ref().unwrap_or(path).display().to_string();
        json!({
            "cells": inputs.cells.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "platemap": inputs.platemap.as_ref().map(whole_path),
            "plate": inputs.keys.plate,
            "well": inputs.keys.well,
            "time-point": inputs.keys.time_point,
            "plate-from": inputs.plate_from,
            "object": inputs.object,
            "allow-repeated-ids": inputs.allow_repeated_ids,
            "settle": inputs.arrival.settle.map(|time| humantime::format_duration(time).to_string()),
            "marker": inputs.arrival.marker,
            "controls": self.controls,
            "positive-controls": self.positive_controls,
            "exclude-wells": self.excluded_wells,
            "treatment": self.treatment,
            "reference": self.reference,
            "correct-position": self.correct_position,
            "no-corrections": self.no_corrections,
            "medians": self.medians,
            "rules": self.rules.iter().map(whole_path).collect::<Vec<_>>(),
            "prior": self.prior,
            "cell-classes": self.cell_classes,
            "where": self.cell_filter,
            "control-group": self.control_group,
            "bins": self.bins.get(),
            "features": self.features.include,
            "exclude": self.features.exclude,
        })
    }
}
