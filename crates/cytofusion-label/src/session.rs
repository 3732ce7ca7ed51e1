//! The state of the page: the classes, the labels and the latest rules.

use cytofusion_analysis::phenotypes::{Cell, Cells, Draw, Drawn, Examples, Model, Wanted, WellEnrichment, class_key};
use cytofusion_core::{Error, Result, Warning};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::label_store::{LabelStore, OutsideEdit};
use crate::memory::Memory;
use crate::options::{Finder, LabelOptions};

const MAX_CLASSES: usize = 9;
const TOP_WELLS: usize = 30;

pub(crate) struct LabelSession {
    pub cells: Cells,
    pub label_store: LabelStore,
    pub memory: Memory,
    pub finder: Finder,
    /// Counts the changes of the labels, the classes and the rules, so that a tab can tell when another has made one.
    pub revision: u64,
    model: Option<Model>,
    options: LabelOptions,
    /// Counts the draws, so that each has a seed of its own.
    draws: u64,
}

impl LabelSession {
    pub fn open(cells: Cells, options: LabelOptions, finder: Finder, warnings: &mut Vec<Warning>) -> Result<Self> {
        let label_store = LabelStore::open(&options.labels, &cells, warnings)?;
        let model = Model::read(&options.rules).ok();
        let mut memory = Memory::read(&options.labels);
        let known = std::mem::take(&mut memory.classes);
        // Rules with a class that was merged or removed must be trained again.
        let model = model.filter(|model| model.classes.iter().all(|class| memory.present_name(class) == Some(class)));
        let of_rules = model.iter().flat_map(|model| &model.classes);
        let of_labels = label_store.classes();
        // The labels' own spelling of a class wins.
        let as_labelled =
            |class| of_labels.iter().find(|own| class_key(own) == class_key(class)).map_or(class, String::as_str);
        let asked = options.classes.iter().filter_map(|class| memory.present_name(class));
        let classes = asked.chain(known.iter().chain(of_rules).chain(&of_labels).map(String::as_str));
        let mut classes = classes.map(|class| as_labelled(class.trim()).to_owned()).collect_vec();
        if known.is_empty() && classes.iter().all(|class| class == "positive" || class == "negative") {
            classes = vec!["positive".into(), "negative".into()];
        }
        let draws = label_store.labels().count() as u64;
        let model = model.filter(|model| model.columns(&cells.screen.catalog).is_ok());
        let mut session = Self { cells, label_store, memory, finder, revision: 0, model, options, draws };
        classes.iter().try_for_each(|class| session.add_class(class))?;
        Ok(session)
    }

    /// Takes in what another program has written to the file of labels.
    pub fn refresh(&mut self) -> Result<()> {
        if self.label_store.refresh(&self.cells)? {
            self.revision += 1;
        }
        self.label_store.classes().iter().try_for_each(|class| self.add_class(class))
    }

    /// The known class that is spelled like `name`.
    pub fn class(&self, name: &str) -> Option<&String> {
        self.memory.classes.iter().find(|class| class_key(class) == class_key(name))
    }

    pub fn add_class(&mut self, name: &str) -> Result<()> {
        if self.class(checked(name)?).is_some() {
            return Ok(());
        } else if self.memory.classes.len() == MAX_CLASSES {
            return Err(Error::usage(format!("the page has keys for {MAX_CLASSES} classes"))
                .detail("cytofusion train takes more"));
        }
        self.memory.classes.push(name.trim().into());
        self.memory.retired.remove(&class_key(name));
        self.remember()
    }

    pub fn rename_class(&mut self, from: &str, to: &str) -> Result<()> {
        let to = checked(to)?;
        if self.class(to).is_some_and(|known| known != from) {
            return Err(Error::usage(format!("there is a class {to} already")).detail("choose another name"));
        }
        self.label_store.rename(from, to)?;
        let of_rules = self.model.iter_mut().flat_map(|model| &mut model.classes);
        self.memory
            .classes
            .iter_mut()
            .chain(of_rules)
            .filter(|class| *class == from)
            .for_each(|class| *class = to.into());
        self.memory.retire(from, Some(to));
        self.remember()?;
        self.model.iter().try_for_each(|model| model.save(&self.options.rules))
    }

    /// Removes a class. Its labels go to the class `into`, or without one leave the file.
    pub fn remove_class(&mut self, name: &str, into: Option<&str>) -> Result<()> {
        let known = |name: &str| {
            let unknown = || Error::usage(format!("there is no class {name}")).detail("load the page again");
            self.class(name).cloned().ok_or_else(unknown)
        };
        let name = known(name)?;
        let into = into.map(known).transpose()?;
        match &into {
            Some(into) if *into == name => return Ok(()),
            Some(into) => self.label_store.rename(&name, into)?,
            None => self.label_store.remove_class(&name)?,
        }
        self.memory.classes.retain(|class| *class != name);
        self.memory.retire(&name, into.as_deref());
        self.model.take_if(|model| model.classes.contains(&name));
        self.remember()
    }

    /// Puts back the labels that the file lost by an `edit`, or else accepts that edit.
    pub fn settle(&mut self, edit: OutsideEdit, restores: bool) -> Result<()> {
        match restores {
            true => self.label_store.restore(&self.cells, edit)?,
            false => self.label_store.accept(&self.cells, edit)?,
        }
        self.revision += 1;
        self.refresh()
    }

    pub fn skip(&mut self, cell: Cell) -> Result<()> {
        self.label_store.skip(&self.cells, cell)
    }

    pub fn set_display(&mut self, display: Value) -> Result<()> {
        self.memory.display = display;
        self.memory.save(&self.options.labels)
    }

    fn remember(&mut self) -> Result<()> {
        self.revision += 1;
        self.memory.save(&self.options.labels)
    }

    /// Changes the label of `cell` only if it still is what it `was` when the page showed it. Returns whether it was.
    pub fn label(&mut self, cell: Cell, class: Option<&str>, was: Option<&str>) -> Result<bool> {
        if self.label_store.label_of(cell).map(class_key) != was.map(class_key) {
            return Ok(false);
        }
        // The class may have been renamed in another tab.
        let Some(class) = class.map_or(Some(None), |class| self.class(class).cloned().map(Some)) else {
            return Ok(false);
        };
        self.label_store.set(&self.cells, cell, class.as_deref())?;
        self.revision += 1;
        Ok(true)
    }

    pub fn train(&mut self) -> Result<()> {
        let labels = self.label_store.labels().filter_map(|(cell, class)| Some((cell, self.class(class)?.as_str())));
        let training = self.cells.train(
            "the model",
            &Examples::new(&self.memory.classes, labels.collect()),
            self.options.max_rules,
        )?;
        training.model.save(&self.options.rules)?;
        self.memory.rules = training.model.rules();
        self.memory.validation =
            json!({"accuracy": training.accuracy, "confusion": training.confusion, "byWell": training.is_by_well});
        self.model = Some(training.model);
        self.remember()
    }

    pub fn describe_model(&self) -> Value {
        let describe = |model: &Model| {
            let rules = model.rules();
            let validation = (rules == self.memory.rules).then_some(&self.memory.validation);
            json!({"classes": model.classes, "rules": rules, "validation": validation, "file": self.options.rules.to_string_lossy()})
        };
        self.model.as_ref().map_or(Value::Null, describe)
    }

    pub fn class_name(&self, class: usize) -> Option<&str> {
        Some(&self.model.as_ref()?.classes[class])
    }

    /// Draws the most unusual cells of the screen, or of one `hit`, which is a place among the finder's hits.
    pub fn draw_unusual(&self, hit: Option<usize>, count: usize) -> Result<Vec<Drawn>> {
        let wells =
            hit.map(|hit| self.finder.hits.get(hit).ok_or_else(|| Error::usage("there is no such hit"))).transpose()?;
        let labelled = self.label_store.dealt_with();
        let wells = wells.map(|hit| hit.wells.clone());
        let draw = Draw { wanted: Wanted::Any, count, seed: self.draws, model: None, labelled, wells };
        Ok((self.finder.unusual)(&self.cells, &draw)?.into_iter().map(|cell| (cell, None)).collect())
    }

    pub fn draw(&mut self, wanted: Wanted, count: usize) -> Result<Vec<Drawn>> {
        self.draws += 1;
        let model = if wanted == Wanted::Any { self.model.as_ref() } else { Some(self.trained()?) };
        self.cells.draw(&Draw {
            wanted,
            count,
            seed: self.draws,
            model,
            labelled: self.label_store.dealt_with(),
            wells: None,
        })
    }

    /// All the cells of a well, labelled or not.
    pub fn cells_of(&self, well: usize) -> Result<Vec<Drawn>> {
        let cells =
            self.cells.screen.wells.get(well).ok_or_else(|| Error::usage("there is no such well"))?.cells as usize;
        let model = self.model.as_ref();
        self.cells.draw(&Draw {
            wanted: Wanted::Any,
            count: cells,
            seed: 0,
            model,
            labelled: Default::default(),
            wells: Some(vec![well as u32]),
        })
    }

    pub fn top_wells(&self, class: &str) -> Result<Value> {
        let model = self.trained()?;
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
            let name = self.cells.screen.well_name(index);
            let cells = well.counts.iter().sum::<u64>();
            json!({"well": index, "name": name, "cells": cells, "count": well.counts[class], "score": well.scores[class]})
        };
        Ok(best.take(TOP_WELLS).map(describe).collect())
    }

    fn trained(&self) -> Result<&Model> {
        self.model
            .as_ref()
            .ok_or_else(|| Error::usage("there are no rules yet").detail("label cells of two classes, and train"))
    }
}

fn checked(name: &str) -> Result<&str> {
    let is_sound = |name: &&str| !name.is_empty() && !name.contains(char::is_control);
    Some(name.trim()).filter(is_sound).ok_or_else(|| Error::usage("a class needs a name on one line"))
}
