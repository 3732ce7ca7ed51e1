//! The command line. It is in the library so that the Python package can offer it without a second copy of the engine.

mod commands;
mod config_flags;
mod flags;
mod messages;
mod output;
mod progress;
mod signals;
mod status;
mod summary;

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::status::Status;

/// Single-cell statistics and SQL for image-based screens.
#[derive(Parser)]
#[command(
    name = "cytofusion",
    version,
    max_term_width = 100,
    after_help = "Exit status: 0 done; 1 failed; 2 wrong usage; 3 some plates failed and the others are done."
)]
struct Cli {
    #[command(subcommand)]
    command: AnyCommand,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum AnyCommand {
    Run(commands::run::RunArgs),
    Inspect(commands::inspect::InspectArgs),
    Import(commands::import::ImportArgs),
    Sql(commands::sql::SqlArgs),
    Export(commands::export::ExportArgs),
    Profiles(commands::profiles::ProfilesArgs),
    Activity(commands::activity::ActivityArgs),
    Similar(commands::similar::SimilarArgs),
    Evaluate(commands::evaluate::EvaluateArgs),
    Curves(commands::curves::CurvesArgs),
    Label(commands::label::LabelArgs),
    Sample(commands::sample::SampleArgs),
    Train(commands::train::TrainArgs),
    Score(commands::score::ScoreArgs),
    Serve(commands::serve::ServeArgs),
    Cluster(commands::cluster::ClusterArgs),
    /// Print the script that completes these commands in a shell
    #[command(
        after_help = "Example:\n  cytofusion completions bash > ~/.local/share/bash-completion/completions/cytofusion"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Parses the command line. A setting that the command hides is refused, rather than ignored.
fn parse(arguments: impl IntoIterator<Item = OsString>) -> Cli {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let mut cli = Cli::command();
    // Only the command that is named gets its flags and its help, unless all may have to be listed.
    if arguments.get(1).is_none_or(|name| cli.find_subcommand(name).is_none()) {
        cli.build();
    }
    let matches = cli.try_get_matches_from_mut(arguments).unwrap_or_else(|error| error.exit());
    if let Some((name, given)) = matches.subcommand()
        && let Some(command) = cli.find_subcommand_mut(name)
    {
        let is_given = |flag: &&clap::Arg| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
        let unwanted = command.get_arguments().filter(|flag| flag.is_hide_set()).find(is_given);
        if let Some(message) = unwanted.map(|flag| format!("'{flag}' does not apply to {name}")) {
            command.error(clap::error::ErrorKind::UnknownArgument, message).exit();
        }
    }
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// Carries out the command in `arguments`, which start with the program's name, and returns its exit status.
/// It takes over the process's signals, and may end the process.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    crate::silence_decoders();
    // The patterns of known names are compiled in the background. If the thread cannot start, they are compiled when
    // they are first needed.
    _ = std::thread::Builder::new().spawn(cytofusion_io::compile_known_names);
    let outcome = match parse(arguments).command {
        AnyCommand::Run(run) => run.execute(),
        AnyCommand::Inspect(inspect) => inspect.execute(),
        AnyCommand::Import(import) => import.execute(),
        AnyCommand::Sql(sql) => sql.execute(),
        AnyCommand::Profiles(profiles) => profiles.execute(),
        AnyCommand::Export(export) => export.execute(),
        AnyCommand::Activity(activity) => activity.execute(),
        AnyCommand::Similar(similar) => similar.execute(),
        AnyCommand::Curves(curves) => curves.execute(),
        AnyCommand::Evaluate(evaluate) => evaluate.execute(),
        AnyCommand::Label(label) => label.execute(),
        AnyCommand::Sample(sample) => sample.execute(),
        AnyCommand::Train(train) => train.execute(),
        AnyCommand::Score(score) => score.execute(),
        AnyCommand::Serve(serve) => serve.execute(),
        AnyCommand::Cluster(cluster) => cluster.execute(),
        AnyCommand::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "cytofusion", &mut output::Stdout);
            Ok(Status::Done)
        }
    };
    let status = outcome.unwrap_or_else(|error| {
        messages::error(&error);
        Status::of(&error)
    });
    signals::before_exit();
    status as u8
}
