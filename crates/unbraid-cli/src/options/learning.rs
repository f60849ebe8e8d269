//! The options of `train`, which `evaluate` takes too.

use unbraid::learn::{Balance, Classifier, Kind, Recipe};

use super::one_of;

#[derive(clap::Args)]
#[command(next_help_heading = "Learning")]
pub struct Options {
    /// The network [default: mlp for tables, tdnn for clips]
    #[arg(long, value_parser = one_of::<Kind>(Kind::NAMES), ignore_case = true)]
    network: Option<Kind>,
    /// How to treat classes of unequal size; bisector and repeat are the paper's methods
    #[arg(long, default_value_t, value_parser = one_of::<Balance>(Balance::NAMES), ignore_case = true)]
    pub balance: Balance,
    /// `paper` is sigmoids, squared error and full batches
    #[arg(long, default_value_t, value_parser = one_of::<Recipe>(Recipe::NAMES), ignore_case = true)]
    recipe: Recipe,
    /// Units in each hidden layer, such as 128,64 [default: chosen from the data]
    #[arg(long, value_delimiter = ',', value_name = "N,N")]
    hidden: Option<Vec<usize>>,
    /// The step size [default: chosen by the recipe]
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,
    /// Stop once every class's training error is this low [default: 0.01 in the paper's recipe]
    #[arg(long, value_name = "ERROR")]
    target_error: Option<f64>,
    /// The most passes over the examples [default: chosen from their number]
    #[arg(long, value_name = "N")]
    max_epochs: Option<usize>,
    /// Seeds the weights, batches and folds
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
}

impl Options {
    pub fn classifier(&self) -> Classifier {
        let Self {
            network, balance, recipe, learning_rate, target_error, max_epochs, seed, ..
        } = *self;
        Classifier {
            network,
            balance,
            recipe,
            hidden: self.hidden.clone(),
            learning_rate,
            target_error,
            max_epochs,
            seed,
        }
    }
}
