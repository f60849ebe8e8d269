//! One file for each command.

mod beats;
mod clean;
mod convert;
mod demo;
mod detect;
mod evaluate;
mod features;
mod info;
mod predict;
mod reproduce;
mod separate;
mod stream;
mod train;

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    Separate(separate::Separate),
    Clean(clean::Clean),
    Beats(beats::Beats),
    Stream(stream::Live),
    Features(features::Features),
    Train(train::Train),
    Evaluate(evaluate::Evaluate),
    Predict(predict::Predict),
    Detect(detect::Detect),
    Info(info::Info),
    Convert(convert::Convert),
    Reproduce(reproduce::Reproduce),
}

impl Command {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Demo(command) => command.run(console),
            Self::Separate(command) => command.run(console),
            Self::Clean(command) => command.run(console),
            Self::Beats(command) => command.run(console),
            Self::Stream(command) => command.run(console),
            Self::Features(command) => command.run(console),
            Self::Train(command) => command.run(console),
            Self::Evaluate(command) => command.run(console),
            Self::Predict(command) => command.run(console),
            Self::Reproduce(command) => command.run(console),
            Self::Detect(command) => command.run(console),
            Self::Info(command) => command.run(console),
            Self::Convert(command) => command.run(console),
        }
    }
}
