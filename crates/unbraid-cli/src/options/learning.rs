//! The options of `train`, which `evaluate` takes too.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use unbraid::learn::{Balance, Classifier, Kind, Recipe};

#[derive(clap::Args)]
#[command(next_help_heading = "Learning")]
pub struct Options {
    /// The network [default: mlp for tables, tdnn for clips]
    #[arg(long, value_parser = one_of::<Kind>(Kind::NAMES))]
    network: Option<Kind>,
    /// How to treat classes of unequal size; bisector and repeat are the paper's methods
    #[arg(long, default_value_t, value_parser = one_of::<Balance>(Balance::NAMES))]
    pub balance: Balance,
    /// `paper` is sigmoids, squared error and full batches
    #[arg(long, default_value_t, value_parser = one_of::<Recipe>(Recipe::NAMES))]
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

fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = unbraid::Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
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
