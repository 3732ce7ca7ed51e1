//! `cytofusion similar`.

use clap::{Args, ValueEnum};

use super::profile_flags::{FOR_TABLES_OF_WELLS, WellSources, tell};
use crate::cli::config_flags::{ConfigFlags, on_results_for};
use crate::cli::flags::Flags;
use crate::cli::output::{self, FormatFlag};
use crate::cli::status::Status;
use crate::settings::Command;
use crate::{KindOptions, Preparation, Result, SimilarOptions};

/// List each treatment's nearest others, and put the hits in clusters
#[derive(Args)]
#[command(
    mut_args = on_results_for(Command::Profiles, FOR_TABLES_OF_WELLS),
    after_help = "Example:\n  cytofusion similar results --show clusters"
)]
pub struct SimilarArgs {
    #[command(flatten)]
    sources: WellSources,
    #[command(flatten)]
    options: Flags<SimilarOptions>,
    /// The part to print
    #[arg(long, value_enum, value_name = "PART", default_value = "neighbours")]
    show: SimilarPart,
    #[command(flatten)]
    output: FormatFlag,
    #[command(flatten)]
    kind: Flags<KindOptions>,
    #[command(flatten)]
    preparation: Flags<Preparation>,
    #[command(flatten)]
    settings: ConfigFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum SimilarPart {
    /// Each treatment's nearest others, with their similarity
    #[value(alias = "neighbors")]
    Neighbours,
    /// Each hit's cluster, with the features that mark it
    Clusters,
}

impl SimilarArgs {
    pub fn execute(self) -> Result<Status> {
        let preparation = self.preparation.settings()?;
        let kind = self.kind.settings()?;
        let options = self.options.settings()?;
        let found = self
            .sources
            .work(&self.settings, |context, results| context.similar(results, &preparation, &kind, &options))?;
        tell(&found.account);
        let rows = match self.show {
            SimilarPart::Neighbours => found.neighbours,
            SimilarPart::Clusters => found.clusters,
        };
        output::print(rows, self.output.format).map(|()| Status::Done)
    }
}
