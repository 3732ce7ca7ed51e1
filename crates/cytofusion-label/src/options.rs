//! The settings of the page.

use std::path::PathBuf;

/// Where the labelling page keeps its work, and what it starts with.
#[derive(Clone, Debug)]
pub struct LabelOptions {
    /// The file that keeps the labels. It is created if need be, and the labels already in it are kept.
    pub labels: PathBuf,
    /// The file to which each training saves its rules, replacing the last.
    pub rules: PathBuf,
    /// The folder in or under which the images are now, if they have moved.
    pub images: Option<PathBuf>,
    /// The classes to start with, besides those in the files of labels and of rules.
    pub classes: Vec<String>,
    /// The most rules that a training learns.
    pub max_rules: usize,
}
