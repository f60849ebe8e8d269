//! The options of `train` and `evaluate` for annotated recordings.

use anyhow::{Result, ensure};
use unbraid::detect::Detection;

use super::learning::Options;

/// The options that only tables and clips take.
const OF_CLASSES: [&str; 7] =
    ["label", "ignore", "recipe", "hidden", "learning_rate", "target_error", "max_epochs"];

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Events in recordings")]
pub struct Events {
    /// The annotation to detect; repeat it for several kinds, or join spellings as NAME=A,B
    #[arg(long, value_name = "NAME", conflicts_with_all = OF_CLASSES)]
    event: Vec<String>,
    /// Separate each recording into its sources first
    #[arg(long, requires = "event")]
    separate: bool,
    /// The channels to read, of which each recording gives those it has [default: all sensors]
    #[arg(long, value_delimiter = ',', value_name = "A,B", requires = "event")]
    channels: Vec<String>,
    /// How much the network sees at once [default: from the annotations]
    #[arg(long, value_name = "SECONDS", requires = "event")]
    window: Option<f64>,
    /// Training steps [default: from the length of the recordings]
    #[arg(long, value_name = "N", requires = "event")]
    steps: Option<usize>,
    /// The sampling rate, in place of the files'
    #[arg(long, value_name = "HZ")]
    pub rate: Option<f64>,
}

impl Events {
    /// Whether the data are recordings. If not, no option for recordings may be given.
    pub fn are_wanted(&self) -> Result<bool> {
        ensure!(
            !self.event.is_empty() || self.rate.is_none(),
            "--rate is for annotated recordings; name the event to detect in them (--event NAME)"
        );
        Ok(!self.event.is_empty())
    }

    pub fn detection(&self, options: &Options) -> Result<Detection> {
        ensure!(
            options.classifier().network != Some(unbraid::learn::Kind::Mlp),
            "a detector is always a time-delay network; leave out --network"
        );
        Ok(Detection {
            events: self.event.clone(),
            channels: self.channels.clone(),
            separate: self.separate,
            window: self.window,
            balance: options.balance,
            steps: self.steps,
            seed: options.seed,
        })
    }
}
