//! One file for each command.

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {}
    }
}
