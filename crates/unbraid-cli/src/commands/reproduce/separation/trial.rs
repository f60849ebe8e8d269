//! One rule on one random mixture, watched as it learns.

use ndarray::{Array2, Axis};
use unbraid::separate::signals::Mixture;
use unbraid::separate::{Online, OnlineSettings, Rule, metrics};

pub const SAMPLES: usize = 24_000;
/// Samples between looks at the rule's state.
pub const STRIDE: usize = 25;
/// The steady error is the mean over this many last samples.
const STEADY: usize = 4_000;

/// Each rule's name, with its learning rate where it is fixed.
pub const RULES: [(&str, Rule, Option<f64>); 4] = [
    ("fixed 0.01", Rule::Fixed, Some(0.01)),
    ("fixed 0.001", Rule::Fixed, Some(0.001)),
    ("kurtosis-adaptive", Rule::Kurtosis, None),
    ("unbraid online", Rule::Auto, None),
];
/// The paper's rule among them.
pub const ADAPTIVE: usize = 2;

#[derive(Default)]
pub struct Trial {
    /// At each look: the cross-talk error, the learning rate and the running kurtosis.
    pub errors: Vec<f64>,
    pub rates: Vec<f64>,
    pub kurtosis: Vec<Vec<f64>>,
    /// At the end.
    pub matrix: Array2<f64>,
}

impl Trial {
    /// `None` if the rule diverged or froze.
    pub fn run(rule: Rule, learning_rate: Option<f64>, mixture: &Mixture) -> Option<Self> {
        let mut online =
            Online::new(rule, 8, OnlineSettings { learning_rate, ..OnlineSettings::default() })
                .ok()?;
        let mut trial = Self::default();
        for chunk in mixture.channels.axis_chunks_iter(Axis(0), STRIDE) {
            online.process(chunk).ok()?;
            trial.matrix = online.matrix();
            trial.errors.push(metrics::cross_talk(&trial.matrix.dot(&mixture.mixing)));
            trial.rates.push(online.rate());
            trial.kurtosis.extend(online.running_kurtosis().map(<[f64]>::to_vec));
        }
        Some(trial)
    }

    /// Infinite if the error never falls that far.
    pub fn samples_to(&self, error: f64) -> f64 {
        self.errors
            .iter()
            .position(|&found| found < error)
            .map_or(f64::INFINITY, |look| ((look + 1) * STRIDE) as f64)
    }

    pub fn steady_error(&self) -> f64 {
        let last = &self.errors[(SAMPLES - STEADY) / STRIDE..];
        last.iter().sum::<f64>() / last.len() as f64
    }
}

/// The median of a measure over trials; NaN if there are none.
pub fn median(trials: &[Trial], measure: impl Fn(&Trial) -> f64) -> f64 {
    let mut values: Vec<f64> = trials.iter().map(measure).collect();
    values.sort_by(f64::total_cmp);
    values
        .get(values.len() / 2)
        .map_or(f64::NAN, |upper| (values[(values.len() - 1) / 2] + upper) / 2.0)
}
