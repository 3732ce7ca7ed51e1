//! `cytofusion evaluate`.

use clap::{Args, ValueEnum};
use cytofusion::settings::Operation;
use cytofusion::{Error, EvaluateOptions, Format, Result, aligned};

use super::profile_flags::ProfileFlags;
use crate::config_flags::{ConfigFlags, only_for};
use crate::flags::Flags;
use crate::output::FormatFlag;
use crate::progress::with_bar;
use crate::status::Status;
use crate::{messages, output};

/// Test how well each kind of profile finds known mechanisms, and predict the unknown ones
#[derive(Args)]
#[command(
    mut_args = only_for(Operation::Profiles),
    after_help = "Example:\n  cytofusion evaluate results --label moa --compound compound --treatment compound,concentration"
)]
pub struct Evaluate {
    #[command(flatten)]
    flags: ProfileFlags,

    #[command(flatten)]
    options: Flags<EvaluateOptions>,

    /// The parts to print [default: all but the scan; with another --format, the table]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "PARTS")]
    show: Vec<Part>,

    #[command(flatten)]
    output: FormatFlag,

    #[command(flatten)]
    settings: ConfigFlags,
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
        let is_for_reading = self.output.format == Format::Table;
        let parts = match self.show.as_slice() {
            [] if is_for_reading => vec![Part::Table, Part::Confusion, Part::LeftOut, Part::Predictions],
            [] => vec![Part::Table],
            [_, _, ..] if !is_for_reading => {
                return Err(Error::usage("this --format holds one table").detail("give --show one part"));
            }
            parts => parts.to_vec(),
        };
        let (config, folder) = self.flags.resolve(&self.settings)?;
        let options = EvaluateOptions {
            treatment: config.treatment.clone(),
            leave_classes_out: parts.contains(&Part::LeftOut),
            ..self.options.settings()?
        };
        let evaluation = with_bar(config, |context| {
            let results = folder.map(|folder| context.results_in(folder)).transpose()?;
            context.evaluate(results.as_ref(), &self.flags.scaling.settings()?, &options)
        })?;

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
                output::print(rows.clone(), self.output.format)?;
            } else if rows.num_rows() > 0 || !self.show.is_empty() {
                output::report(&[title, aligned(std::slice::from_ref(rows))?, String::new()]);
            }
        }
        Ok(Status::Done)
    }
}
