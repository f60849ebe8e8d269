//! One of the paper's comparisons: three methods on one task, each at its own best learning rate.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Instant;

use serde::Serialize;
use unbraid::learn::metrics::Scores;
use unbraid::learn::{Balance, Check, Classifier, Clip, Data, Fit, Kind, Labels, Recipe};
use unbraid::{Column, Error, Progress, Result, Table, Values};

/// Starting weights tried at each rate; the median of them counts.
pub const STARTS: usize = 7;
/// Learning rates run from 16 down to 1/512, in steps of √2.
const RATES: usize = 27;
/// Epochs allowed to every third rate, until one reaches the target; its neighbours are tried next.
const LIMITS: [usize; 3] = [100, 1_000, 10_000];

/// Some of a data set's examples.
enum Subset {
    Table(Table),
    Clips(Vec<Clip>),
}

/// Examples of the rare class, which is the second, and of the others.
pub struct Part {
    examples: Subset,
    labels: Labels,
}

impl Part {
    pub fn new(data: &Data, rare: &[usize], others: &[usize]) -> Result<Self> {
        let rows = [others, rare].concat();
        let pick = |column: &Column| {
            let values = match &column.values {
                Values::Numbers(numbers) => {
                    Values::Numbers(rows.iter().map(|&row| numbers[row]).collect())
                }
                Values::Text(texts) => {
                    Values::Text(rows.iter().map(|&row| texts.cell(row)).collect())
                }
            };
            Column { name: column.name.clone(), values }
        };
        let examples = match data {
            Data::Clips(clips) => {
                Subset::Clips(rows.iter().map(|&row| clips[row].clone()).collect())
            }
            Data::Table(table) => {
                Subset::Table(Table { columns: table.columns.iter().map(pick).collect() })
            }
            _ => return Err(Error::Input("the comparison takes clips or a table".into())),
        };
        let indices = (0..rows.len()).map(|place| usize::from(place >= others.len())).collect();
        Ok(Self {
            examples,
            labels: Labels::from_indices(vec!["others".into(), "rare".into()], indices)?,
        })
    }

    fn data(&self) -> Data<'_> {
        match &self.examples {
            Subset::Table(table) => Data::Table(table),
            Subset::Clips(clips) => Data::Clips(clips),
        }
    }
}

pub struct Trial {
    pub network: Kind,
    pub train: Part,
    pub test: Part,
    pub seed: u64,
}

/// One method at its best learning rate. Epochs and seconds are medians over the starts, and the
/// accuracies means.
#[derive(Serialize)]
pub struct Outcome {
    pub learning_rate: f64,
    pub epochs: usize,
    pub seconds: f64,
    pub accuracy: f64,
    pub balanced_accuracy: f64,
    /// The start that took the median number of epochs.
    #[serde(skip)]
    pub history: Vec<Check>,
}

impl Trial {
    /// One start, with the seconds that it spent training; `None` if it diverged.
    fn fit(
        &self,
        balance: Balance,
        rate: f64,
        start: usize,
        limit: usize,
    ) -> Result<Option<(Fit, f64)>> {
        let classifier = Classifier {
            network: Some(self.network),
            recipe: Recipe::Paper,
            balance,
            learning_rate: Some(rate),
            max_epochs: Some(limit),
            seed: self.seed.wrapping_add(start as u64),
            ..Classifier::default()
        };
        let began = OnceLock::new();
        let clock = |_| ControlFlow::Continue(_ = began.get_or_init(Instant::now));
        match classifier.fit(&self.train.data(), &self.train.labels, Progress::new(&clock)) {
            Ok(fit) => {
                Ok(Some((fit, began.get().map_or(0.0, |began| began.elapsed().as_secs_f64()))))
            }
            Err(Error::Diverged(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The median epochs at a rate, if that is under `limit`.
    fn median(&self, balance: Balance, rate: f64, limit: usize) -> Result<Option<usize>> {
        let mut epochs = Vec::new();
        for start in 0..STARTS {
            let fit = self.fit(balance, rate, start, limit)?;
            epochs.extend(fit.filter(|(fit, _)| fit.converged).map(|(fit, _)| fit.epochs));
            if start + 1 - epochs.len() > STARTS / 2 {
                return Ok(None);
            }
        }
        epochs.sort_unstable();
        Ok(Some(epochs[STARTS / 2]))
    }

    /// The method at the rate that needs the fewest epochs; `None` if no rate reaches the target.
    pub fn best(&self, balance: Balance) -> Result<Option<Outcome>> {
        let rate = |index: usize| 16.0 / 2_f64.powf(index as f64 / 2.0);
        let search = |indices: &mut dyn Iterator<Item = usize>, mut limit: usize| -> Result<_> {
            let mut best = None;
            for index in indices {
                // A rate is cut short as soon as it can no longer win.
                if let Some(epochs) = self.median(balance, rate(index), limit.max(1))? {
                    (best, limit) = (Some((index, epochs)), epochs);
                }
            }
            Ok(best)
        };
        // The middle rates go first, since they are the likeliest to set a tight limit.
        let mut order = Vec::from_iter((0..RATES).step_by(3));
        order.sort_by_key(|index| index.abs_diff(RATES / 2));
        let coarse = LIMITS.iter().map(|&limit| search(&mut order.iter().copied(), limit));
        let Some((index, epochs)) = coarse.filter_map(Result::transpose).next().transpose()? else {
            return Ok(None);
        };
        let near = index.saturating_sub(4)..=index + 4;
        let fine = search(&mut near.filter(|index| index % 3 != 0), epochs)?;
        let (index, epochs) = fine.unwrap_or((index, epochs));
        let learning_rate = rate(index);

        let fits =
            (0..STARTS).map(|start| self.fit(balance, learning_rate, start, 3 * epochs.max(1)));
        let mut fits: Vec<(Fit, f64)> =
            fits.filter_map(Result::transpose).collect::<Result<_>>()?;
        fits.retain(|(fit, _)| fit.converged);
        fits.sort_by_key(|(fit, _)| fit.epochs);
        let (mut accuracy, mut balanced_accuracy) = (0.0, 0.0);
        for (fit, _) in &fits {
            let scores = Scores::new(&self.test.labels, &fit.model.predict(&self.test.data())?);
            accuracy += scores.accuracy / fits.len() as f64;
            balanced_accuracy += scores.balanced_accuracy / fits.len() as f64;
        }
        // Other programs can only slow a run, so the quickest pace is the truest.
        let pace = fits
            .iter()
            .map(|(fit, seconds)| seconds / (fit.epochs + 1) as f64)
            .fold(f64::MAX, f64::min);
        let (mut median, _) = fits.swap_remove(STARTS / 2);
        let (seconds, history) = (pace * (epochs + 1) as f64, median.history.swap_remove(0));
        Ok(Some(Outcome { learning_rate, epochs, seconds, accuracy, balanced_accuracy, history }))
    }
}
