//! The `unbraid` command, as a library so that the Python package can offer it too.

mod commands;
mod console;
mod data;
mod models;
mod options;
mod pipe;
pub mod report;

use std::ffi::OsString;
use std::num::NonZeroUsize;

use clap::Parser;

use commands::Command;
use console::Console;

/// Pulls multichannel recordings apart into their sources, and finds rare events in them.
#[derive(Parser)]
#[command(name = "unbraid", bin_name = "unbraid", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    /// Use at most this many threads [default: one for each core]
    #[arg(long, global = true, display_order = 100, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

/// Runs a command line, program name first, and returns the exit status: 0, 1 for bad input or
/// 2 for bad usage.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let console = Console::new(cli.json);
    match unbraid::with_threads(cli.threads.map(usize::from), || cli.command.run(&console)) {
        Ok(()) => 0,
        Err(error) => {
            console.error(&error);
            1
        }
    }
}
