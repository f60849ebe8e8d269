//! One file for each command.

mod convert;
mod evaluate;
mod features;
mod info;
mod learning;
mod predict;
mod reproduce;
mod train;

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    Features(features::Features),
    Train(train::Train),
    Evaluate(evaluate::Evaluate),
    Predict(predict::Predict),
    Info(info::Info),
    Convert(convert::Convert),
    Reproduce(reproduce::Reproduce),
}

impl Command {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Features(command) => command.run(console),
            Self::Train(command) => command.run(console),
            Self::Evaluate(command) => command.run(console),
            Self::Predict(command) => command.run(console),
            Self::Reproduce(command) => command.run(console),
            Self::Info(command) => command.run(console),
            Self::Convert(command) => command.run(console),
        }
    }
}
