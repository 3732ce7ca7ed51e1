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
    command: CommandArgs,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum CommandArgs {
    Run(commands::run::Run),
    Inspect(commands::inspect::Inspect),
    Import(commands::import::Import),
    Sql(commands::sql::Sql),
    Export(commands::export::Export),
    Profiles(commands::profiles::Profiles),
    Activity(commands::activity::Activity),
    Similar(commands::similar::Similar),
    Evaluate(commands::evaluate::Evaluate),
    Curves(commands::curves::Curves),
    Label(commands::label::Label),
    Sample(commands::sample::Sample),
    Train(commands::train::Train),
    Score(commands::score::Score),
    Serve(commands::serve::Serve),
    Cluster(commands::cluster::Cluster),
    /// Print the script that completes these commands in a shell
    #[command(
        after_help = "Example:\n  cytofusion completions bash > ~/.local/share/bash-completion/completions/cytofusion"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Refuses the settings that a command hides, rather than ignore them.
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
    // Without this thread, they are compiled when they are first needed.
    _ = std::thread::Builder::new().spawn(cytofusion_io::compile_known_names);
    let outcome = match parse(arguments).command {
        CommandArgs::Run(run) => run.execute(),
        CommandArgs::Inspect(inspect) => inspect.execute(),
        CommandArgs::Import(import) => import.execute(),
        CommandArgs::Sql(sql) => sql.execute(),
        CommandArgs::Profiles(profiles) => profiles.execute(),
        CommandArgs::Export(export) => export.execute(),
        CommandArgs::Activity(activity) => activity.execute(),
        CommandArgs::Similar(similar) => similar.execute(),
        CommandArgs::Curves(curves) => curves.execute(),
        CommandArgs::Evaluate(evaluate) => evaluate.execute(),
        CommandArgs::Label(label) => label.execute(),
        CommandArgs::Sample(sample) => sample.execute(),
        CommandArgs::Train(train) => train.execute(),
        CommandArgs::Score(score) => score.execute(),
        CommandArgs::Serve(serve) => serve.execute(),
        CommandArgs::Cluster(cluster) => cluster.execute(),
        CommandArgs::Completions { shell } => {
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
