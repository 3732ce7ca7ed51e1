//! The `cytofusion` command.

mod commands;
mod config_flags;
mod flags;
mod messages;
mod output;
mod progress;
mod signals;
mod status;

use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use cytofusion_core::is_decoding;

use self::status::Status;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Single-cell statistics and SQL for image-based screens.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done; 1 failed; 2 wrong usage; 3 some plates failed and the others are done."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(commands::run::Run),
    Inspect(commands::inspect::Inspect),
    Import(commands::import::Import),
    Sql(commands::sql::Sql),
    Profiles(commands::profiles::Profiles),
    Evaluate(commands::evaluate::Evaluate),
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
fn parse() -> Cli {
    let mut cli = Cli::command();
    let matches = cli.get_matches_mut();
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

fn main() -> ExitCode {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !is_decoding() {
            print_panic(panic);
        }
    }));

    let outcome = match parse().command {
        Command::Run(run) => run.execute(),
        Command::Inspect(inspect) => inspect.execute(),
        Command::Import(import) => import.execute(),
        Command::Sql(sql) => sql.execute(),
        Command::Profiles(profiles) => profiles.execute(),
        Command::Evaluate(evaluate) => evaluate.execute(),
        Command::Label(label) => label.execute(),
        Command::Sample(sample) => sample.execute(),
        Command::Train(train) => train.execute(),
        Command::Score(score) => score.execute(),
        Command::Serve(serve) => serve.execute(),
        Command::Cluster(cluster) => cluster.execute(),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "cytofusion", &mut output::Stdout);
            Ok(Status::Done)
        }
    };
    let status = outcome.unwrap_or_else(|error| {
        messages::error(&error);
        Status::of(&error)
    });
    signals::before_exit();
    ExitCode::from(status as u8)
}
