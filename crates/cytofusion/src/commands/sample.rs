use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Float64Array, RecordBatch, StringArray, UInt32Array};
use arrow::compute::take_record_batch;
use clap::Args;
use cytofusion_engine::phenotypes::{Cells, Draw, LabelFile, Model, Wanted};
use cytofusion_engine::{Error, OutlierModel, Result};
use cytofusion_screen::counted;
use itertools::Itertools;

use crate::output::Format;
use crate::settings::{self, Settings};
use crate::{Status, messages};

/// Draw cells to label: at random, the most unusual, of a predicted class, or the most uncertain
#[derive(Args)]
#[command(
    mut_args = settings::only(&[settings::READING, settings::CELLS, &["rules", "controls", "exclude_wells", "control_group", "features", "exclude"]]),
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

    /// Draw the cells that are least like the --controls, or like the rest of their plate, to start a new phenotype
    #[arg(long, conflicts_with_all = ["predicted", "uncertain"])]
    unusual: bool,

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
        let is_model_needed = !self.unusual && (wanted != Wanted::Any || !self.settings.rules.is_empty());
        let settings = self.settings.with_cells(self.cells)?;
        let (threads, mut analysis) = (settings.threads(), settings.analysis()?);
        let models = Model::read_all(if is_model_needed { &analysis.rules } else { &[] })?;
        if models.len() > 1 {
            return Err(Error::usage("a draw goes by one model").detail("give --rules once"));
        }
        let file = self.labels.as_deref().map(LabelFile::read).transpose()?;
        analysis.inputs.skipped.extend(self.labels);

        let rows = super::on_threads(threads, |runtime| {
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
            match self.unusual {
                true => unusual_rows(&cells, &draw, &runtime.block_on(cells.outlier_model(&analysis))?),
                false => drawn_rows(&cells, &draw),
            }
        })?;
        if rows.num_rows() < self.count {
            messages::note(format!("warning: only {} could be drawn", counted(rows.num_rows(), "cell")));
        }
        self.format.print_rows(rows).map(|()| Status::Done)
    }
}

fn drawn_rows(cells: &Cells, draw: &Draw) -> Result<RecordBatch> {
    let (drawn, predictions): (Vec<_>, Vec<_>) = cells.draw(draw)?.into_iter().unzip();
    let Some(model) = draw.model else { return cells.describe(&drawn, Vec::new()) };
    let classes: StringArray = predictions.iter().map(|&prediction| Some(&model.classes[prediction?.0])).collect();
    let margins: Float64Array = predictions.iter().map(|&prediction| Some(prediction?.1)).collect();
    cells.describe(&drawn, vec![("predicted", Arc::new(classes)), ("margin", Arc::new(margins))])
}

/// The most unusual first.
fn unusual_rows(cells: &Cells, draw: &Draw, model: &OutlierModel) -> Result<RecordBatch> {
    let ranked = cells.draw_unusual(draw, model)?.into_iter().enumerate();
    let (ranks, (drawn, scores)): (Vec<usize>, (Vec<_>, Vec<f64>)) =
        ranked.sorted_by_key(|(_, (cell, _))| *cell).unzip();
    let rows = cells.describe(&drawn, vec![("outlier_score", Arc::new(Float64Array::from(scores)))])?;
    let order = (0..ranks.len() as u32).sorted_by_key(|&row| ranks[row as usize]);
    Ok(take_record_batch(&rows, &UInt32Array::from_iter_values(order))?)
}
