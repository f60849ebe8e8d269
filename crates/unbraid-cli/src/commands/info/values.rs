//! Numbers and names, in brief.

use std::collections::BTreeMap;

use serde::Serialize;

/// Names of annotations or categories that are listed; the rest are counted.
pub const MOST_LISTED: usize = 12;

#[derive(Clone, Copy, Serialize)]
pub struct Extent {
    pub min: f64,
    pub max: f64,
    pub missing: usize,
}

impl Extent {
    pub const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, missing: 0 };

    pub fn with(self, &value: &f64) -> Self {
        Self {
            min: if value < self.min { value } else { self.min },
            max: if value > self.max { value } else { self.max },
            missing: self.missing + usize::from(value.is_nan()),
        }
    }

    pub fn text(&self, unit: &str) -> String {
        match self.min > self.max {
            true => "no values".into(),
            false => {
                format!("{} to {} {unit}", short(self.min), short(self.max)).trim_end().to_string()
                    + &self.gaps()
            }
        }
    }

    pub fn gaps(&self) -> String {
        if self.missing > 0 { format!(", {} missing", self.missing) } else { String::new() }
    }
}

pub fn tally<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::<&str, usize>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts.into_iter().map(|(name, count)| (name.to_owned(), count)).collect()
}

/// The commonest names with their counts.
pub fn listed(counts: &BTreeMap<String, usize>) -> String {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let shown = counts
        .iter()
        .take(MOST_LISTED)
        .map(|(name, count)| format!("{} ({count})", printable(name)));
    let rest =
        (counts.len() > MOST_LISTED).then(|| format!("and {} more", counts.len() - MOST_LISTED));
    shown.chain(rest).collect::<Vec<_>>().join(", ")
}

/// Six significant digits.
pub fn short(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-4..1e15).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// A file's text must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
