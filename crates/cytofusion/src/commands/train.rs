use std::path::PathBuf;

use clap::{ArgGroup, Args};
use cytofusion_engine::Result;
use cytofusion_engine::phenotypes::{Cells, Examples, LabelFile, Model};
use cytofusion_screen::{counted, first_few};
use itertools::Itertools;

use crate::settings::{self, Settings};
use crate::{Status, messages, output};

/// Learn rules for a phenotype from labelled cells
#[derive(Args)]
#[command(
    mut_args = settings::only(&[settings::READING, settings::CELLS, &["features", "exclude"]]),
    group = ArgGroup::new("examples").required(true),
    after_help = "Example:\n  cytofusion train plates/ --labels labels.csv --out mitotic.txt"
)]
pub struct Train {
    /// Per-cell tables, exports or databases: files, folders or globs
    cells: Vec<PathBuf>,

    /// A CSV of cells with a column `class`, or a training set of CellProfiler Analyst
    #[arg(long, value_name = "FILE", group = "examples")]
    labels: Option<PathBuf>,

    /// The column of the cells or the plate map that holds the classes, or a SQL condition for the positive cells
    #[arg(long, value_name = "COLUMN", group = "examples")]
    class: Option<String>,

    #[arg(long, value_name = "N", default_value_t = super::USUAL_RULES)]
    max_rules: usize,

    /// Where to save the model; the file's name becomes the phenotype's
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    #[command(flatten)]
    settings: Settings,
}

impl Train {
    pub fn execute(self) -> Result<Status> {
        let settings = self.settings.with_cells(self.cells)?;
        let (threads, mut analysis) = (settings.threads(), settings.analysis()?);
        self.out.as_deref().map(Model::check_place).transpose()?;
        let file = self.labels.as_deref().map(LabelFile::read).transpose()?;
        analysis.inputs.skipped.extend(self.labels.into_iter().chain(self.out.clone()));
        let training = super::on_threads(threads, |_| {
            let cells = Cells::open(&analysis)?;
            messages::warnings(&cells.screen.warnings);
            let examples = match &file {
                Some(file) => {
                    Examples::of_labels(file, &cells.find(file).inspect(|labels| messages::warnings(&labels.warnings))?)
                }
                None => cells.examples_by(self.class.as_deref().unwrap_or_default())?,
            };
            cells.train("phenotype", &examples, self.max_rules)
        })?;

        if !training.withheld.is_empty() {
            messages::note(format!("not using {}, which would give the classes away", first_few(&training.withheld)));
        }
        let model = &training.model;
        self.out.as_deref().map(|path| model.save(path)).transpose()?;
        let mut classes = model
            .classes
            .iter()
            .zip(&training.sizes)
            .map(|(class, &cells)| format!("{class} ({})", counted(cells, "cell")));
        let mut lines = model.rules();
        lines.extend([
            format!("\nThe scores are of {}", classes.join(", ")),
            format!(
                "\nCross-validated, holding out {}:",
                if training.is_by_well { "whole wells" } else { "single cells, as some class is in one well only" }
            ),
            output::aligned(&[training.accuracy_table()?])?,
            format!(
                "\nHeld-out cells by true class (rows) and predicted class, with {}:",
                counted(model.stumps.len(), "rule")
            ),
            output::aligned(&[training.confusion_table()?])?,
        ]);
        lines.extend(
            self.out.map(|path| format!("\nSaved to {}; apply it with cytofusion score --rules", path.display())),
        );
        output::report(&lines);
        Ok(Status::Done)
    }
}
