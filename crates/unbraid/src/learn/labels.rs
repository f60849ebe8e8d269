//! Class names, and each example's class.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::error::ensure;
use crate::{Error, Result, Values};

/// The class, or the group, of each example.
///
/// ```
/// use unbraid::{Values, learn::Labels};
///
/// let labels = Labels::new(&Values::Numbers(vec![10.0, 2.0, 10.0]))?;
/// assert_eq!(labels.names(), ["2", "10"]);
/// assert_eq!(labels.indices(), [1, 0, 1]);
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Labels {
    names: Vec<String>,
    indices: Vec<usize>,
}

/// The form in which texts are compared: without letter case, stray spaces or Unicode variants, and with numbers
/// written one way, so that `1.0` in one file is `1` in another.
pub(super) fn key(text: &str) -> String {
    let text: String = text.trim().nfkc().collect();
    match text.parse::<f64>() {
        // Longer numbers could round to each other.
        Ok(number) if number.abs() < 1e15 => (number + 0.0).to_string(),
        _ => text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase(),
    }
}

impl Labels {
    /// Classes in order of value or of name. Texts that differ only in letter case or spaces are one
    /// class under their commonest spelling, except single letters, where `a` and `A` are two.
    pub fn new(values: &Values) -> Result<Self> {
        let missing = |row: usize| {
            Error::Input(format!("row {} has no value; fill it in or remove the row", row + 1))
        };
        match values {
            Values::Numbers(numbers) => {
                if let Some(row) = numbers.iter().position(|number| number.is_nan()) {
                    return Err(missing(row));
                }
                let mut distinct: Vec<f64> = numbers.iter().map(|number| number + 0.0).collect();
                distinct.sort_unstable_by(f64::total_cmp);
                distinct.dedup();
                let indices =
                    numbers.iter().map(|number| distinct.partition_point(|other| other < number));
                Ok(Self {
                    indices: indices.collect(),
                    names: distinct.iter().map(f64::to_string).collect(),
                })
            }
            Values::Text(texts) => {
                let mut spellings: HashMap<&str, usize> = HashMap::new();
                for (row, text) in texts.iter().enumerate() {
                    *spellings.entry(text.ok_or_else(|| missing(row))?).or_default() += 1;
                }
                let mut commonest: Vec<(&str, usize)> =
                    spellings.iter().map(|(&text, &count)| (text, count)).collect();
                commonest.sort_by_cached_key(|&(text, count)| {
                    let number = text.trim().parse::<u64>().unwrap_or(u64::MAX);
                    (number, class_key(text), usize::MAX - count, text)
                });
                let (mut names, mut places) = (Vec::new(), HashMap::new());
                for (text, _) in commonest {
                    let index = *places.entry(class_key(text)).or_insert_with(|| {
                        names.push(text.trim().to_owned());
                        names.len() - 1
                    });
                    spellings.insert(text, index);
                }
                Ok(Self {
                    names,
                    indices: texts.iter().flatten().map(|text| spellings[text]).collect(),
                })
            }
        }
    }

    /// Labels that are already numbered.
    pub fn from_indices(names: Vec<String>, indices: Vec<usize>) -> Result<Self> {
        let count = names.len();
        ensure!(
            indices.iter().all(|&index| index < count),
            Input,
            "a label lies beyond the {count} classes"
        );
        Ok(Self { names, indices })
    }

    /// The same labels, numbered by a model's classes.
    pub fn among(&self, classes: &[String]) -> Result<Self> {
        let place = |name: &String| {
            let loose = || classes.iter().position(|class| class_key(class) == class_key(name));
            classes.iter().position(|class| class == name).or_else(loose).ok_or_else(|| {
                Error::Input(format!(
                    "the model knows no class {name:?}; its classes are {}",
                    listed(classes)
                ))
            })
        };
        let places = self.names.iter().map(place).collect::<Result<Vec<usize>>>()?;
        Ok(Self {
            names: classes.to_vec(),
            indices: self.indices.iter().map(|&index| places[index]).collect(),
        })
    }

    /// The name of each class.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The class of each example.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }

    /// Each example's label: as numbers if every class's name is one, or else as text.
    pub fn values(&self) -> Values {
        let number = |name: &String| {
            name.parse()
                .ok()
                .filter(|number: &f64| number.is_finite() && number.to_string() == *name)
        };
        let classes = self.indices.iter();
        match self.names.iter().map(number).collect::<Option<Vec<f64>>>() {
            Some(numbers) => Values::Numbers(classes.map(|&class| numbers[class]).collect()),
            None => Values::Text(classes.map(|&class| Some(&self.names[class])).collect()),
        }
    }

    /// Whether each example is of this class.
    pub fn members(&self, class: usize) -> Vec<bool> {
        self.indices.iter().map(|&other| other == class).collect()
    }

    /// The number of examples in each class.
    pub fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.names.len()];
        self.indices.iter().for_each(|&class| counts[class] += 1);
        counts
    }
}

fn class_key(text: &str) -> String {
    if text.trim().chars().count() == 1 { text.trim().to_owned() } else { key(text) }
}

/// Some names for a message, cut short if there are many.
pub(super) fn listed(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<&str> = names.iter().take(12).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
