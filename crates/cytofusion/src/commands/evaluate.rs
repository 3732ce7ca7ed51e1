use clap::{Args, ValueEnum};
use cytofusion_engine::evaluation::{Options, evaluate};
use cytofusion_engine::profiles::Kind;
use cytofusion_engine::{Error, Progress, Result};

use super::profile_flags::{ProfileFlags, kind_parser};
use crate::output::Format;
use crate::progress::Bar;
use crate::settings::{self, Settings};
use crate::{Status, messages, output};

/// Test how well each kind of profile finds known mechanisms, and predict the unknown ones
#[derive(Args)]
#[command(
    mut_args = settings::only(&[settings::READING, settings::DESIGN, &["treatment"]]),
    after_help = "Example:\n  cytofusion evaluate results --label moa --compound compound --treatment compound,concentration"
)]
pub struct Evaluate {
    #[command(flatten)]
    flags: ProfileFlags,

    /// The column of known classes; blank where there is none
    #[arg(long, value_name = "COLUMN")]
    label: String,

    /// The compound's column, for the stricter test in which a compound is not its own neighbour
    #[arg(long, value_name = "COLUMN")]
    compound: Option<String>,

    /// Evaluate only these kinds of profile [default: the paper's seven]
    #[arg(long, value_parser = kind_parser(), value_delimiter = ',')]
    kind: Vec<Kind>,

    /// [default: all but the scan; with another --format, the table]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "PARTS")]
    show: Vec<Part>,

    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Correct wells and treatments for each kind of profile
    Table,
    /// The same at every threshold and penalty
    Scan,
    Confusion,
    /// Each class's errors when the columns are chosen without it
    LeftOut,
    /// A mechanism for each treatment that has none
    Predictions,
}

impl Evaluate {
    pub fn execute(self) -> Result<Status> {
        let is_for_reading = self.format == Format::Table;
        let parts = match self.show.as_slice() {
            [] if is_for_reading => vec![Part::Table, Part::Confusion, Part::LeftOut, Part::Predictions],
            [] => vec![Part::Table],
            [_, _, ..] if !is_for_reading => {
                return Err(Error::usage("this --format holds one table").detail("give --show one part"));
            }
            parts => parts.to_vec(),
        };
        let (results, settings) = self.flags.resolve(self.settings)?;
        let (threads, analysis) = (settings.threads(), settings.analysis()?);
        let options = Options {
            label: self.label,
            compound: self.compound,
            treatment: analysis.treatment.clone(),
            kinds: self.kind,
            scaling: self.flags.scaling()?,
            min_cells: self.flags.min_cells,
            leave_classes_out: parts.contains(&Part::LeftOut),
        };
        let annotations: Vec<String> = options.compound.iter().chain([&options.label]).cloned().collect();
        let bar = Bar::new();
        bar.start("evaluating", None);
        let outcome =
            super::on_threads(threads, |_| evaluate(&self.flags.open(results, &analysis, &annotations)?, &options));
        bar.clear();
        let evaluation = outcome?;

        messages::warnings(&evaluation.warnings);
        let rule = if options.compound.is_some() { ", never by the same compound" } else { "" };
        for part in parts {
            let (rows, title) = match part {
                Part::Table => (
                    &evaluation.table,
                    "Classified by the nearest neighbour. `correct` is at the parameter that scores best, as in the paper, and flatters;\n\
                     `cross_validated` chooses it, and fits, without the compounds that it is tested on.".into(),
                ),
                Part::Scan => (&evaluation.scan, "At every threshold and penalty:".into()),
                Part::Confusion => (&evaluation.confusion, format!("Wells by true class (rows) and predicted class, with {}{rule}:", evaluation.best)),
                Part::LeftOut => (&evaluation.left_out, format!("Misclassified wells of each class, when the columns are chosen without it{rule}:")),
                Part::Predictions => (
                    &evaluation.predictions,
                    format!("Predicted with {}. An inactive treatment has a nearest neighbour too, so mind the similarity and the hit list:", evaluation.best),
                ),
            };
            if !is_for_reading {
                self.format.print_rows(rows.clone())?;
            } else if rows.num_rows() > 0 || !self.show.is_empty() {
                output::report(&[title, output::aligned(std::slice::from_ref(rows))?, String::new()]);
            }
        }
        Ok(Status::Done)
    }
}
