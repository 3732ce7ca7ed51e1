//! Drawing cells to label.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Float64Array, RecordBatch, StringArray, UInt32Array};
use arrow::compute::take_record_batch;
use cytofusion_analysis::phenotypes::{Cells, Draw, LabelFile, Model, Wanted};
use cytofusion_core::settings::{switch, value};
use cytofusion_core::{Error, Result, Warning, counted};
use cytofusion_engine::OutlierModel;
use cytofusion_io::{CellId, Reading};
use itertools::Itertools;

use crate::context::Context;

cytofusion_core::settings! {
    /// Which cells to draw. By default they are drawn at random.
    pub struct SampleOptions {
        /// How many to draw
        count: usize = 25, value("N").short('n');

        /// The same seed draws the same cells from the same files
        seed: u64 = 1, value("N");

        /// Draw only cells that --rules puts in this class
        predicted: Option<String>, value("CLASS").aliases(&["class"]);

        /// Draw the cells of which --rules is least sure
        uncertain: bool, switch();

        /// Draw the cells that are least like the --controls, or like the rest of their plate, to start a new phenotype
        unusual: bool, switch();

        /// Never draw the cells that this file has labelled
        labels: Option<PathBuf>, value("FILE");
    }
}

impl SampleOptions {
    /// Whether the draw goes by rules. A configuration's rules are for its runs, and no other draw takes them unasked.
    pub fn needs_rules(&self) -> bool {
        self.predicted.is_some() || self.uncertain
    }
}

/// Cells that have been drawn.
#[derive(Debug)]
pub struct Sample {
    /// Each cell's keys, position, images and well. With a column `class` added, they are a file of labels.
    pub rows: RecordBatch,
    /// What is odd about the cells, and whether there were too few.
    pub warnings: Vec<Warning>,
}

impl Context {
    /// Draws cells to label. With a file in [`Config::rules`](crate::Config::rules), each gets its predicted class.
    pub fn sample(&self, options: &SampleOptions) -> Result<Sample> {
        let wanted = match (&options.predicted, options.uncertain, options.unusual) {
            (None, false, _) => Wanted::Any,
            (None, true, false) => Wanted::Uncertain,
            (Some(class), false, false) => Wanted::Predicted(class.clone()),
            _ => {
                return Err(
                    Error::usage("--predicted, --uncertain and --unusual are different draws").detail("give one")
                );
            }
        };
        let models = Model::read_all(if options.unusual { &[] } else { &self.config.rules[..] })?;
        if models.len() > 1 {
            return Err(Error::usage("a draw goes by one model").detail("give --rules once"));
        }
        let file = options.labels.as_deref().map(LabelFile::read).transpose()?;
        let (screen, cells) = self.open_cells(Reading::SomeFeatures, &options.labels)?;

        let labelled = file.map(|file| labelled_cells(&cells, &file)).transpose()?.unwrap_or_default();
        let draw =
            Draw { wanted, count: options.count, seed: options.seed, model: models.first(), labelled, wells: None };
        let rows = match options.unusual {
            true => unusual_rows(&cells, &draw, &OutlierModel::of(screen, &self.config, &self.resources)?)?,
            false => drawn_rows(&cells, &draw)?,
        };
        let mut warnings = cells.screen.all_warnings();
        if rows.num_rows() < options.count {
            warnings.push(Warning::new(format!("only {} could be drawn", counted(rows.num_rows(), "cell"))));
        }
        Ok(Sample { rows, warnings })
    }
}

fn labelled_cells(cells: &Cells, file: &LabelFile) -> Result<HashSet<CellId>> {
    let labelled = cells.find(file)?.cells.into_iter().zip(&file.rows).filter(|(_, row)| !row.class.is_empty());
    Ok(labelled.filter_map(|(cell, _)| Some(cell?.id)).collect())
}

fn drawn_rows(cells: &Cells, draw: &Draw) -> Result<RecordBatch> {
    let (drawn, predictions): (Vec<_>, Vec<_>) = cells.draw(draw)?.into_iter().unzip();
    let Some(model) = draw.model else { return cells.describe(&drawn, Vec::new()) };
    let classes: StringArray = predictions.iter().map(|&prediction| Some(&model.classes[prediction?.0])).collect();
    let margins: Float64Array = predictions.iter().map(|&prediction| Some(prediction?.1)).collect();
    cells.describe(&drawn, vec![("predicted", Arc::new(classes)), ("margin", Arc::new(margins))])
}

/// The rows that describe the most unusual cells, the highest outlier score first.
fn unusual_rows(cells: &Cells, draw: &Draw, model: &OutlierModel) -> Result<RecordBatch> {
    let ranked = model.draw_unusual(cells, draw)?.into_iter().enumerate();
    let (ranks, (drawn, scores)): (Vec<usize>, (Vec<_>, Vec<f64>)) =
        ranked.sorted_by_key(|(_, (cell, _))| *cell).unzip();
    let rows = cells.describe(&drawn, vec![("outlier_score", Arc::new(Float64Array::from(scores)))])?;
    let order = (0..ranks.len() as u32).sorted_by_key(|&row| ranks[row as usize]);
    Ok(take_record_batch(&rows, &UInt32Array::from_iter_values(order))?)
}
