//! The `cytofusion` command.

mod commands;
mod messages;
mod output;
mod progress;
mod settings;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use cytofusion_engine::ErrorKind;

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
    Sql(commands::sql::Sql),
}

#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    PartlyDone = 3,
}

fn main() -> ExitCode {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !cytofusion_screen::is_decoding() {
            print_panic(panic);
        }
    }));

    let outcome = match Cli::parse().command {
        Command::Run(run) => run.execute(),
        Command::Sql(sql) => sql.execute(),
    };
    let status = outcome.unwrap_or_else(|error| {
        messages::error(&error);
        if error.kind == ErrorKind::Usage { Status::WrongUsage } else { Status::Failed }
    });
    ExitCode::from(status as u8)
}
