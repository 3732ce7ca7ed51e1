//! `cytofusion label`.

use std::path::PathBuf;

use crate::settings::Command;
use crate::{Context, DEFAULT_RULES, LabelOptions, Result, Results};
use clap::Args;

use crate::cli::config_flags::{ConfigFlags, only_for};
use crate::cli::status::Status;
use crate::cli::{messages, output};

/// Sort cells by eye in a browser, train on them, and see the wells that are enriched
#[derive(Args)]
#[command(
    mut_args = only_for(Command::Label),
    after_help = "Example:\n  cytofusion label plates/ --images images/ --labels mitotic.csv --classes mitotic,other"
)]
pub struct LabelArgs {
    /// Per-cell tables, exports or databases: files, folders or globs
    cells: Vec<PathBuf>,

    /// The file that keeps the labels. It is created, or resumed
    #[arg(long, value_name = "FILE", default_value = "labels.csv")]
    labels: PathBuf,

    /// The folder that `run` wrote, so that a hit's cells can be fetched
    #[arg(long, value_name = "FOLDER")]
    results: Option<PathBuf>,

    /// The classes to start with [default: those of --labels, or positive,negative]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    classes: Vec<String>,

    /// Where each training saves its rules [default: beside --labels, ending in .rules.txt]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// The most rules that a training learns
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RULES)]
    max_rules: usize,

    /// The port on this machine's loopback address [default: any free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl LabelArgs {
    pub fn execute(self) -> Result<Status> {
        let context = Context::new(self.settings.config(&self.cells)?)?;
        let rules = self.out.unwrap_or_else(|| self.labels.with_extension("rules.txt"));

        let options = LabelOptions {
            labels: self.labels,
            rules,
            images: context.config().images.clone(),
            results: self.results.or(context.config().out.clone().filter(|out| Results::exist_in(out))),
            classes: self.classes,
            max_rules: self.max_rules,
        };
        let page = context.label(options)?;
        messages::warnings(&page.warnings);
        page.serve(self.port, |address| {
            output::report(&[address.into()]);
            messages::note("Open that address in a browser. Each label is saved at once; stop with Ctrl-C.");
        })?;
        Ok(Status::Done)
    }
}
