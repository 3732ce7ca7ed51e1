//! The settings of the page.

use std::path::PathBuf;

/// Where the page keeps its work, and what it starts with.
#[derive(Clone, Debug)]
pub struct LabelOptions {
    /// The file that keeps the labels. It is created, or resumed.
    pub labels: PathBuf,
    /// Where each training saves its model.
    pub rules: PathBuf,
    /// The folder in or under which the images are now, if they have moved.
    pub images: Option<PathBuf>,
    /// The classes to start with, besides those of the labels.
    pub classes: Vec<String>,
    /// The most rules that a training learns.
    pub max_rules: usize,
}
