//! Learning rules for a phenotype.

use std::path::PathBuf;

use cytofusion_analysis::phenotypes::{DEFAULT_RULES, Examples, LabelFile, MAX_RULES, Model, Training};
use cytofusion_core::settings::{Settings, value};
use cytofusion_core::{Config, Error, Result, Warning};
use cytofusion_engine::examples_by;
use cytofusion_io::Reading;

use crate::context::Context;
use crate::overwriting::check_output;

cytofusion_core::settings! {
    /// What to learn from, and where to keep the rules. Either `labels` or `class` gives the examples.
    pub struct TrainOptions {
        /// A CSV of cells with a column `class`, or a training set of CellProfiler Analyst
        labels: Option<PathBuf>, value("FILE");

        /// The column of the cells or the plate map that holds the classes, or a SQL condition for the positive cells
        class: Option<String>, value("COLUMN");

        /// The most rules to learn
        max_rules: usize = DEFAULT_RULES, value("N").range(1.0..=MAX_RULES as f64);

        /// Where to save the model; the file's name becomes the phenotype's
        out: Option<PathBuf>, value("FILE");

        /// Where to save the rules alone, without the classes' names, as CellProfiler Analyst loads them
        analyst_out: Option<PathBuf>, value("FILE");
    }
}

/// What [`Context::train`] made.
#[derive(Debug)]
pub struct Trained {
    /// The rules, and how well they do on cells that they have not seen.
    pub training: Training,
    /// What is odd about the cells or the labels.
    pub warnings: Vec<Warning>,
}

impl Context {
    /// Learns rules from labelled cells, and cross-validates them. It replaces only a file that holds rules.
    pub fn train(&self, options: &TrainOptions) -> Result<Trained> {
        options.check()?;
        if options.labels.is_some() == options.class.is_some() {
            return Err(Error::usage("the examples come from --labels or from --class").detail("give one of them"));
        }
        for (flag, out) in [("--out", &options.out), ("--analyst-out", &options.analyst_out)] {
            let Some(out) = out else { continue };
            Model::check_place(out)?;
            // The rules that the settings name are what a new training is meant to replace.
            check_output(flag, out, &Config { rules: Vec::new(), ..self.config.clone() }, &[])?;
        }
        let file = options.labels.as_deref().map(LabelFile::read).transpose()?;
        let (_, cells) = self
            .open_cells(Reading::SomeFeatures, options.labels.iter().chain(&options.out).chain(&options.analyst_out))?;

        let mut warnings = Vec::new();
        let examples = match &file {
            Some(file) => {
                let labels = cells.find(file)?;
                warnings.extend(labels.warnings.iter().cloned());
                Examples::of_labels(file, &labels)
            }
            None => examples_by(&cells, options.class.as_deref().unwrap_or_default())?,
        };
        warnings.extend(examples.near_miss_warning().filter(|_| file.is_none()));
        // Labels that were passed over may be why there is nothing to learn from.
        let explain = |error: Error| warnings.iter().fold(error, Error::detail);
        let training = cells.train("phenotype", &examples, options.max_rules).map_err(explain)?;
        if let Some(out) = &options.analyst_out {
            training.model.save_for_analyst(out)?;
        }
        if let Some(out) = &options.out {
            training.model.save(out)?;
        }
        Ok(Trained { training, warnings: Warning::ranked(warnings.into_iter().chain(cells.screen.all_warnings())) })
    }
}
