//! `unbraid reproduce`.

mod imbalance;
mod separation;

use crate::console::Console;

/// Repeat a paper's experiments, beside its published values
#[derive(clap::Args)]
pub struct Reproduce {
    #[command(subcommand)]
    paper: Paper,
}

#[derive(clap::Subcommand)]
enum Paper {
    Separation(separation::Separation),
    Imbalance(imbalance::Imbalance),
}

impl Reproduce {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self.paper {
            Paper::Separation(command) => command.run(console),
            Paper::Imbalance(command) => command.run(console),
        }
    }
}
