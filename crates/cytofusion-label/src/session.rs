//! The state of the page: the classes, the labels and the latest rules.

use cytofusion_analysis::phenotypes::{Cell, Cells, Draw, Drawn, Model, Training, Wanted, WellEnrichment, class_key};
use cytofusion_core::{Error, Result, Warning};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::label_store::LabelStore;
use crate::options::LabelOptions;

const MAX_CLASSES: usize = 9;
const TOP_WELLS: usize = 30;

pub(crate) struct Session {
    pub cells: Cells,
    pub label_store: LabelStore,
    pub classes: Vec<String>,
    training: Option<Training>,
    options: LabelOptions,
    /// Counts the draws, so that each has a seed of its own.
    draws: u64,
}

impl Session {
    pub fn open(cells: Cells, options: LabelOptions, warnings: &mut Vec<Warning>) -> Result<Self> {
        let label_store = LabelStore::open(&options.labels, &cells, warnings)?;
        let saved = Model::read(&options.rules).map_or(Vec::new(), |model| model.classes);
        // The labels' own spelling of a class wins.
        let as_labelled = |class| {
            label_store.classes().iter().find(|own| class_key(own) == class_key(class)).map_or(class, String::as_str)
        };
        let classes = options.classes.iter().chain(&saved).chain(label_store.classes());
        let mut classes = classes.map(|class| as_labelled(class.trim()).to_owned()).collect_vec();
        if classes.iter().all(|class| class == "positive" || class == "negative") {
            classes = vec!["positive".into(), "negative".into()];
        }
        let draws = label_store.labels().count() as u64;
        let mut session = Self { cells, label_store, classes: Vec::new(), training: None, options, draws };
        classes.iter().try_for_each(|class| session.add_class(class))?;
        Ok(session)
    }

    pub fn add_class(&mut self, name: &str) -> Result<()> {
        let name = name.trim();
        if name.is_empty() || name.contains(char::is_control) {
            return Err(Error::usage("a class needs a name on one line"));
        } else if !self.classes.iter().any(|class| class_key(class) == class_key(name)) {
            if self.classes.len() == MAX_CLASSES {
                return Err(Error::usage(format!("the page has keys for {MAX_CLASSES} classes"))
                    .detail("cytofusion train takes more"));
            }
            self.classes.push(name.into());
        }
        Ok(())
    }

    pub fn label(&mut self, cell: Cell, class: Option<&str>) -> Result<()> {
        class.map(|class| self.add_class(class)).transpose()?;
        self.label_store.set(&self.cells, cell, class.map(str::trim))
    }

    pub fn train(&mut self) -> Result<()> {
        let training =
            self.cells.train("the model", &self.label_store.examples(&self.classes), self.options.max_rules)?;
        training.model.save(&self.options.rules)?;
        self.training = Some(training);
        Ok(())
    }

    pub fn describe_model(&self) -> Value {
        let describe = |training: &Training| {
            json!({
                "classes": training.model.classes,
                "rules": training.model.rules(),
                "accuracy": training.accuracy,
                "confusion": training.confusion,
                "byWell": training.is_by_well,
                "file": self.options.rules.to_string_lossy(),
            })
        };
        self.training.as_ref().map_or(Value::Null, describe)
    }

    pub fn class_name(&self, class: usize) -> Option<&str> {
        Some(&self.training.as_ref()?.model.classes[class])
    }

    pub fn draw(&mut self, wanted: Wanted, count: usize) -> Result<Vec<Drawn>> {
        self.draws += 1;
        let training = if wanted == Wanted::Any { self.training.as_ref() } else { Some(self.trained()?) };
        let model = training.map(|training| &training.model);
        self.cells.draw(&Draw {
            wanted,
            count,
            seed: self.draws,
            model,
            labelled: self.label_store.labelled(),
            well: None,
        })
    }

    /// All the cells of a well, labelled or not.
    pub fn cells_of(&self, well: usize) -> Result<Vec<Drawn>> {
        let cells =
            self.cells.screen.wells.get(well).ok_or_else(|| Error::usage("there is no such well"))?.cells as usize;
        let model = self.training.as_ref().map(|training| &training.model);
        self.cells.draw(&Draw {
            wanted: Wanted::Any,
            count: cells,
            seed: 0,
            model,
            labelled: Default::default(),
            well: Some(well),
        })
    }

    pub fn top_wells(&self, class: &str) -> Result<Value> {
        let model = &self.trained()?.model;
        let class = model.classes.iter().position(|known| known == class);
        let class = class.ok_or_else(|| {
            Error::usage("the rules do not know that class").detail("label some of its cells, and train again")
        })?;
        let wells = self
            .cells
            .enrichment(model)?
            .into_iter()
            .enumerate()
            .filter(|(_, well)| well.counts.iter().any(|&count| count > 0));
        let best =
            wells.sorted_by(|(_, a), (_, b)| b.scores[class].unwrap_or(0.0).total_cmp(&a.scores[class].unwrap_or(0.0)));
        let describe = |(index, well): (usize, WellEnrichment)| {
            let (name, cells) = (self.cells.screen.well_name(index), well.counts.iter().sum::<u64>());
            json!({"well": index, "name": name, "cells": cells, "count": well.counts[class], "score": well.scores[class]})
        };
        Ok(best.take(TOP_WELLS).map(describe).collect())
    }

    fn trained(&self) -> Result<&Training> {
        self.training
            .as_ref()
            .ok_or_else(|| Error::usage("there are no rules yet").detail("label cells of two classes, and train"))
    }
}
