//! The settings of the page.

use std::path::PathBuf;

use cytofusion_analysis::phenotypes::{Cell, Cells, Draw};
use cytofusion_core::Result;

/// Where the labelling page keeps its work, and what it starts with.
#[derive(Clone, Debug)]
pub struct LabelOptions {
    /// The file that keeps the labels. It is created if need be, and the labels already in it are kept.
    pub labels: PathBuf,
    /// The file to which each training saves its rules, replacing the last.
    pub rules: PathBuf,
    /// The folder in or under which the images are now, if they have moved.
    pub images: Option<PathBuf>,
    /// The results of a run, whose hits' cells can then be fetched.
    pub results: Option<PathBuf>,
    /// The classes to start with, besides those in the files of labels and of rules.
    pub classes: Vec<String>,
    /// The most rules that a training learns.
    pub max_rules: usize,
}

/// The ways to find cells that may show a new phenotype.
pub struct Finder {
    /// Draws the cells that are least like the controls.
    pub unusual: Box<UnusualDraw>,
    /// The hits of a run, the strongest first.
    pub hits: Vec<Hit>,
}

type UnusualDraw = dyn Fn(&Cells, &Draw) -> Result<Vec<Cell>> + Send + Sync;

/// A treatment that changed the cells.
pub struct Hit {
    /// The treatment's name in the results.
    pub name: String,
    /// The treatment's wells, as ascending places among the screen's wells.
    pub wells: Vec<u32>,
}
