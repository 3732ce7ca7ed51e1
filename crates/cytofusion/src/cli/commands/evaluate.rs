//! `cytofusion evaluate`.

use crate::settings::Command;
use crate::{Error, EvaluateOptions, Format, Preparation, Result, aligned};
use clap::{Args, ValueEnum};

use super::profile_flags::{FOR_TABLES_OF_WELLS, WellSources};
use crate::cli::config_flags::{ConfigFlags, on_results_for};
use crate::cli::flags::Flags;
use crate::cli::output::FormatFlag;

use crate::cli::status::Status;
use crate::cli::{messages, output};

/// Test how well each kind of profile finds known mechanisms, and predict the unknown ones
#[derive(Args)]
#[command(
    mut_args = on_results_for(Command::Profiles, FOR_TABLES_OF_WELLS),
    after_help = "Example:\n  cytofusion evaluate results --label moa --compound compound --treatment compound,concentration"
)]
pub struct EvaluateArgs {
    #[command(flatten)]
    sources: WellSources,

    #[command(flatten)]
    options: Flags<EvaluateOptions>,

    /// The parts to print [default: the summary; with another --format, the table]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "PARTS")]
    show: Vec<EvaluationPart>,

    #[command(flatten)]
    output: FormatFlag,
    #[command(flatten)]
    preparation: Flags<Preparation>,

    #[command(flatten)]
    settings: ConfigFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum EvaluationPart {
    /// The cross-validated percent correct for each kind of profile, beside chance
    Summary,
    /// Correct wells and treatments for each kind of profile
    Table,
    /// The same at every threshold and penalty
    Scan,
    Confusion,
    /// Each class's errors when the columns are chosen without it
    LeftOut,
    /// A mechanism for each treatment that has none
    Predictions,
    /// The table, the confusion, the classes left out and the predictions
    All,
}

impl EvaluateArgs {
    pub fn execute(self) -> Result<Status> {
        let is_for_reading = self.output.format == Format::Table;
        let parts = match self.show.as_slice() {
            [] if is_for_reading => vec![EvaluationPart::Summary],
            [] => vec![EvaluationPart::Table],
            [_, _, ..] | [EvaluationPart::All] if !is_for_reading => {
                return Err(Error::usage("this --format holds one table").detail("give --show one part"));
            }
            parts if parts.contains(&EvaluationPart::All) => vec![
                EvaluationPart::Table,
                EvaluationPart::Confusion,
                EvaluationPart::LeftOut,
                EvaluationPart::Predictions,
            ],
            parts => parts.to_vec(),
        };
        let mut options =
            EvaluateOptions { leave_classes_out: parts.contains(&EvaluationPart::LeftOut), ..self.options.settings()? };
        let evaluation = self.sources.work(&self.settings, |context, results| {
            options.treatment = context.config().replicate_columns();
            context.evaluate(results, &self.preparation.settings()?, &options)
        })?;
        messages::warnings(&evaluation.warnings);
        evaluation.notes.iter().for_each(messages::note);
        let rule = if options.compound.is_some() { ", never by the same compound" } else { "" };
        for part in parts {
            let (rows, title) = match part {
                EvaluationPart::Summary | EvaluationPart::All => (
                    &evaluation.summary,
                    format!("Classified by the nearest neighbour{rule}, and cross-validated. The best is {}; --show all gives more.", evaluation.best),
                ),
                EvaluationPart::Table => (
                    &evaluation.table,
                    "Classified by the nearest neighbour. `correct` is at the parameter that scores best, as in the paper, and flatters;\n\
                     `cross_validated` chooses it, and fits, without the compounds that it is tested on. `chance` is a random neighbour's.".into(),
                ),
                EvaluationPart::Scan => (&evaluation.scan, "At every threshold and penalty:".into()),
                EvaluationPart::Confusion => (&evaluation.confusion, format!("Wells by true class (rows) and predicted class, with {}{rule}:", evaluation.best)),
                EvaluationPart::LeftOut => (&evaluation.left_out, format!("Misclassified wells of each class, when the columns are chosen without it{rule}:")),
                EvaluationPart::Predictions => (
                    &evaluation.predictions,
                    format!("Predicted with {}. An inactive treatment has a nearest neighbour too, so mind the similarity and the hit list:", evaluation.best),
                ),
            };
            if !is_for_reading {
                output::print(rows.clone(), self.output.format)?;
            } else if rows.num_rows() > 0 || !self.show.contains(&EvaluationPart::All) {
                output::report(&[title, aligned(std::slice::from_ref(rows))?, String::new()]);
            }
        }
        Ok(Status::Done)
    }
}
