//! One file for each command.

mod convert;
mod info;

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    Info(info::Info),
    Convert(convert::Convert),
}

impl Command {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Info(command) => command.run(console),
            Self::Convert(command) => command.run(console),
        }
    }
}
