//! `unbraid reproduce`.

mod imbalance;

use crate::console::Console;

/// Repeat a paper's experiments, beside its published values
#[derive(clap::Args)]
pub struct Reproduce {
    #[command(subcommand)]
    paper: Paper,
}

#[derive(clap::Subcommand)]
enum Paper {
    Imbalance(imbalance::Imbalance),
}

impl Reproduce {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self.paper {
            Paper::Imbalance(command) => command.run(console),
        }
    }
}
