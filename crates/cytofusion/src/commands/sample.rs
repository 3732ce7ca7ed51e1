use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, StringArray};
use clap::Args;
use cytofusion_engine::phenotypes::{Cells, Draw, LabelFile, Model, Wanted};
use cytofusion_engine::{Error, Result};
use cytofusion_screen::counted;
use itertools::Itertools;

use crate::output::Format;
use crate::settings::{self, Settings};
use crate::{Status, messages};

/// Draw cells to label: at random, of a predicted class, or the most uncertain
#[derive(Args)]
#[command(
    mut_args = settings::only(&[settings::READING, settings::CELLS, &["rules"]]),
    after_help = "Example:\n  cytofusion sample plates/ --rules mitotic.txt --predicted positive --labels labels.csv --format csv"
)]
pub struct Sample {
    /// Per-cell tables, exports or databases: files, folders or globs
    cells: Vec<PathBuf>,

    /// How many to draw
    #[arg(short = 'n', long, value_name = "N", default_value_t = 25)]
    count: usize,

    /// The same seed draws the same cells from the same files
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Draw only cells that --rules puts in this class
    #[arg(long, alias = "class", value_name = "CLASS")]
    predicted: Option<String>,

    /// Draw the cells of which --rules is least sure
    #[arg(long, conflicts_with = "predicted")]
    uncertain: bool,

    /// Never draw the cells that this file has labelled
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,

    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,

    #[command(flatten)]
    settings: Settings,
}

impl Sample {
    pub fn execute(self) -> Result<Status> {
        let wanted =
            self.predicted.map_or(if self.uncertain { Wanted::Uncertain } else { Wanted::Any }, Wanted::Predicted);
        let is_model_needed = wanted != Wanted::Any || !self.settings.rules.is_empty();
        let settings = self.settings.with_cells(self.cells)?;
        let (threads, mut analysis) = (settings.threads(), settings.analysis()?);
        let models = Model::read_all(if is_model_needed { &analysis.rules } else { &[] })?;
        if models.len() > 1 {
            return Err(Error::usage("a draw goes by one model").detail("give --rules once"));
        }
        let file = self.labels.as_deref().map(LabelFile::read).transpose()?;
        analysis.inputs.skipped.extend(self.labels);

        let rows = super::on_threads(threads, |_| {
            let cells = Cells::open(&analysis)?;
            messages::warnings(&cells.screen.warnings);
            let mut draw = Draw {
                wanted,
                count: self.count,
                seed: self.seed,
                model: models.first(),
                labelled: Default::default(),
                well: None,
            };
            if let Some(file) = &file {
                let labelled =
                    cells.find(file)?.cells.into_iter().zip(&file.rows).filter(|(_, row)| !row.class.is_empty());
                draw.labelled.extend(labelled.filter_map(|(cell, _)| Some(cell?.id)));
            }
            let (drawn, predictions): (Vec<_>, Vec<_>) = cells.draw(&draw)?.into_iter().unzip();
            let columns = models.iter().flat_map(|model| -> [(_, ArrayRef); 2] {
                [
                    (
                        "predicted",
                        Arc::new(
                            predictions
                                .iter()
                                .map(|&prediction| Some(&model.classes[prediction?.0]))
                                .collect::<StringArray>(),
                        ),
                    ),
                    (
                        "margin",
                        Arc::new(predictions.iter().map(|&prediction| Some(prediction?.1)).collect::<Float64Array>()),
                    ),
                ]
            });
            cells.describe(&drawn, columns.collect_vec())
        })?;
        if rows.num_rows() < self.count {
            messages::note(format!("warning: only {} could be drawn", counted(rows.num_rows(), "cell")));
        }
        self.format.print_rows(rows).map(|()| Status::Done)
    }
}
