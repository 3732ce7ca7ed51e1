//! `cytofusion activity`.

use clap::{Args, ValueEnum};

use super::profile_flags::{FOR_TABLES_OF_WELLS, WellSources, tell};
use crate::cli::config_flags::{ConfigFlags, on_results_for};
use crate::cli::flags::Flags;
use crate::cli::output::{self, FormatFlag};
use crate::cli::status::Status;
use crate::settings::Command;
use crate::{ActivityOptions, Error, KindOptions, Preparation, Result};

/// Rank treatments by how well their replicates are told from the controls (mean average precision)
#[derive(Args)]
#[command(
    mut_args = on_results_for(Command::Profiles, FOR_TABLES_OF_WELLS),
    after_help = "Example:\n  cytofusion activity results --replicates-differ-in plate"
)]
pub struct ActivityArgs {
    #[command(flatten)]
    sources: WellSources,
    #[command(flatten)]
    options: Flags<ActivityOptions>,
    /// What a row is [default: with --label the labels, and otherwise the treatments]
    #[arg(long, value_enum, value_name = "PART")]
    show: Option<ActivityPart>,
    #[command(flatten)]
    output: FormatFlag,
    #[command(flatten)]
    kind: Flags<KindOptions>,
    #[command(flatten)]
    preparation: Flags<Preparation>,
    #[command(flatten)]
    settings: ConfigFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ActivityPart {
    Treatments,
    Labels,
}

impl ActivityArgs {
    pub fn execute(self) -> Result<Status> {
        let preparation = self.preparation.settings()?;
        let kind = self.kind.settings()?;
        let options = self.options.settings()?;
        if self.show == Some(ActivityPart::Labels) && kind.label.is_none() {
            return Err(Error::usage("--show labels needs their column").detail("name it with --label"));
        }
        let found = self
            .sources
            .work(&self.settings, |context, results| context.activity(results, &preparation, &kind, &options))?;
        tell(&found.account);
        let labels = found.labels.filter(|_| self.show != Some(ActivityPart::Treatments));
        output::print(labels.unwrap_or(found.treatments), self.output.format).map(|()| Status::Done)
    }
}
