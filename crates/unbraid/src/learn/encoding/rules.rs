//! What is learned about one column of a table.

use std::collections::HashMap;

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use crate::Texts;
use crate::learn::Recipe;
use crate::learn::labels::key;

/// Rarer categories share the inputs of one never seen.
const MOST_CATEGORIES: usize = 256;

/// The share of values at each end that does not count towards a column's scale.
const TAIL: f64 = 0.02;
/// The z-score's limit, and the z-score beyond which a tail gets ramps of its own.
const LONG_RAMP: f64 = 4.0;
const FAR: f64 = 6.0;
/// The limit of the ramps between quantiles.
const SHORT_RAMP: f64 = 0.5;

/// A column where it lies.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    F32(ArrayView1<'a, f32>),
    F64(ArrayView1<'a, f64>),
    Text(&'a Texts),
}

/// A cell as it is written: its text, or the bits of its number.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Spelling<'a> {
    Text(Option<&'a str>),
    Number(Option<u64>),
}

impl<'a> Source<'a> {
    /// What stands in a cell. Cells spelled alike are of one category, which is dearer to find.
    pub fn spelling(&self, row: usize) -> Spelling<'a> {
        match self {
            Self::Text(texts) => Spelling::Text(texts.cell(row)),
            _ => Spelling::Number(self.number(row).map(f64::to_bits)),
        }
    }

    /// A cell's number: NaN if it is missing, and `None` if it is other text.
    #[inline]
    pub fn number(&self, row: usize) -> Option<f64> {
        match self {
            Self::F32(values) => Some(values[row].into()),
            Self::F64(values) => Some(values[row]),
            Self::Text(texts) => {
                texts.cell(row).map_or(Some(f64::NAN), |text| text.trim().parse().ok())
            }
        }
    }

    /// A cell's category, which is empty if it is missing.
    pub fn category(&self, row: usize) -> String {
        match self {
            Self::Text(texts) => texts.cell(row).map_or_else(String::new, key),
            _ => self
                .number(row)
                .filter(|number| !number.is_nan())
                .map_or_else(String::new, |number| key(&number.to_string())),
        }
    }
}

/// How a column becomes inputs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Rule {
    /// It does not.
    Ignore,
    /// `(value − centre) / spread` feeds this many ramps. With `stray`, text counts as missing.
    Number { centre: f64, spread: f64, inputs: usize, stray: bool },
    /// One input for each of these categories, in sorted order.
    Category(Vec<String>),
}

/// An input's slope, offset, limit and stand-in for a missing value.
pub(super) type Ramp = [f32; 4];

/// What to study a column by.
pub(super) struct Study<'a> {
    /// All the training rows, and a sample of them in which rare classes have more than their share.
    pub rows: &'a [usize],
    pub sample: &'a [usize],
    /// Pieces to cut a column's range into.
    pub pieces: usize,
    pub recipe: Recipe,
}

impl Rule {
    pub fn inputs(&self) -> usize {
        match self {
            Self::Ignore => 0,
            Self::Number { inputs, .. } => *inputs,
            Self::Category(categories) => categories.len(),
        }
    }
}

impl Study<'_> {
    /// A column's rule and ramps, and whether its values are those of an identifier.
    pub fn column(&self, source: Source) -> (Rule, Vec<Ramp>, bool) {
        if matches!(source, Source::Text(_)) && !self.is_mostly_numbers(source) {
            return self.categories(source);
        }
        let every = if self.recipe == Recipe::Paper { self.rows } else { self.sample };
        let (mut values, mut gaps) = sorted(source, every);
        if values.first() == values.last() && every.len() < self.rows.len() {
            (values, gaps) = sorted(source, self.rows);
        }
        let (Some(&low), Some(&high)) = (values.first(), values.last()) else {
            return (Rule::Ignore, vec![], false);
        };
        let (centre, spread, mut ramps) = if low == high {
            (low, 1.0, vec![])
        } else if self.recipe == Recipe::Paper {
            // A column that is already of order one is used as it is; any other is scaled to 0-1.
            let ready = low.abs().max(high.abs()) <= 10.0 && high - low >= 0.1;
            let (centre, spread) = if ready { (0.0, 1.0) } else { (low, high - low) };
            (
                centre,
                spread,
                vec![[1.0, 0.0, 20.0, ((values[values.len() / 2] - centre) / spread) as f32]],
            )
        } else {
            self.ramps(&values)
        };
        if gaps {
            ramps.push([0.0, 0.0, 0.0, 1.0]);
        }
        if ramps.is_empty() || !spread.is_normal() {
            return (Rule::Ignore, vec![], false);
        }
        let stray = matches!(source, Source::Text(_));
        let counts = is_whole_and_distinct(&values) && self.is_serial(source);
        (Rule::Number { centre, spread, inputs: ramps.len(), stray }, ramps, counts)
    }

    /// One long ramp, which is the z-score with outliers held in, and a short one between each
    /// pair of quantiles, which lets the first layer bend the column (Gorishniy et al.).
    fn ramps(&self, sorted: &[f64]) -> (f64, f64, Vec<Ramp>) {
        let quantile = |share: f64| sorted[(share * (sorted.len() - 1) as f64).round() as usize];

        let (low, high) = match (quantile(TAIL), quantile(1.0 - TAIL)) {
            (low, high) if low < high => (low, high),
            _ => (quantile(0.0), quantile(1.0)),
        };
        // In units of the range, so that no square overflows.
        let held = || sorted.iter().map(|value| (value.clamp(low, high) - low) / (high - low));
        let mean = held().sum::<f64>() / sorted.len() as f64;
        let variance =
            held().map(|value| (value - mean).powi(2)).sum::<f64>() / sorted.len() as f64;
        // The least spread keeps a flag that is rarely set from towering over the other inputs.
        let (centre, spread) = (low + mean * (high - low), variance.sqrt().max(0.2) * (high - low));

        let scaled = |value: f64| (value - centre) / spread;
        let ramp = |slope: f64, offset: f64, limit: f64| {
            let typical = (scaled(quantile(0.5)) * slope + offset).clamp(-limit, limit);
            [slope, offset, limit, typical].map(|number| number.clamp(-1e6, 1e6) as f32)
        };

        let mut ramps = vec![ramp(1.0, 0.0, LONG_RAMP)];
        let mut knots: Vec<f64> = (0..=self.pieces)
            .map(|k| quantile(k as f64 / self.pieces as f64).clamp(low, high))
            .collect();

        knots.extend(
            [0.0, 0.005, 0.995, 1.0].map(quantile).into_iter().filter(|&x| scaled(x).abs() > FAR),
        );
        knots.sort_by(f64::total_cmp);
        knots.dedup();
        if knots.len() > 2 {
            ramps.extend(knots.windows(2).map(|ends| {
                let slope = (2.0 * SHORT_RAMP * spread / (ends[1] - ends[0])).min(1e4);
                ramp(slope, -slope * scaled(ends[0].midpoint(ends[1])), SHORT_RAMP)
            }));
        }
        (centre, spread, ramps)
    }

    fn categories(&self, source: Source) -> (Rule, Vec<Ramp>, bool) {
        let mut counts: HashMap<String, usize> = HashMap::new();
        let mut spellings: HashMap<Spelling, (usize, usize)> = HashMap::new();
        for &row in self.rows {
            spellings.entry(source.spelling(row)).or_insert((row, 0)).1 += 1;
        }
        for (row, count) in spellings.into_values() {
            *counts.entry(source.category(row)).or_default() += count;
        }
        let present = self.rows.len() - counts.get("").unwrap_or(&0);
        let names = present >= 10 && counts.len() * 10 > present * 9;
        if counts.len() < 2 {
            return (Rule::Ignore, vec![], false);
        }
        let mut common: Vec<(String, usize)> = counts.into_iter().collect();
        common.sort_unstable_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut categories: Vec<String> =
            common.into_iter().take(MOST_CATEGORIES).map(|(text, _)| text).collect();
        categories.sort_unstable();
        let ramps = vec![[0.0; 4]; categories.len()];
        (Rule::Category(categories), ramps, names)
    }

    /// Whether text is a measurement with a few remarks in it, such as `<0.1`.
    fn is_mostly_numbers(&self, source: Source) -> bool {
        let words = self.sample.iter().filter(|&&row| source.number(row).is_none()).count();
        let (mut values, _) = sorted(source, self.sample);
        let numbers = values.len();
        values.dedup();
        words * 4 <= numbers && values.len() > 10
    }

    /// Whether the rows hold serial numbers: whole, and either in order or so dense that
    /// measurements would surely have repeated.
    fn is_serial(&self, source: Source) -> bool {
        let (values, gaps) = sorted(source, self.rows);
        let (count, span) = (values.len() as f64, values[values.len() - 1] - values[0] + 1.0);
        let rising = self.rows.iter().map(|&row| source.number(row)).is_sorted();
        let telling = (rising && count >= 10.0) || count * count >= 24.0 * span;
        !gaps && telling && is_whole_and_distinct(&values)
    }
}

/// The finite numbers in some rows, in order, and whether any cell had none.
fn sorted(source: Source, rows: &[usize]) -> (Vec<f64>, bool) {
    let mut values = Vec::with_capacity(rows.len());
    values.extend(
        rows.iter().filter_map(|&row| source.number(row)).filter(|value| value.is_finite()),
    );
    values.sort_unstable_by(f64::total_cmp);
    let gaps = values.len() < rows.len();
    (values, gaps)
}

fn is_whole_and_distinct(sorted: &[f64]) -> bool {
    sorted.windows(2).all(|pair| pair[0] < pair[1] && pair[0].fract() == 0.0)
}

/// Whether a column's name says that it identifies rows or subjects: `id`, `patient_id`, `RecordID`.
pub(super) fn names_an_identifier(name: &str) -> bool {
    let name = name.trim();
    let lower = name.to_lowercase();
    let last = lower.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let stem = name.strip_suffix("Id").or_else(|| name.strip_suffix("ID"));
    ["id", "uuid", "guid"].contains(&last)
        || stem.is_some_and(|stem| stem.ends_with(char::is_lowercase))
}
