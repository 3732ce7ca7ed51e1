//! The `cytofusion` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cytofusion::cli::main(std::env::args_os()).into()
}
