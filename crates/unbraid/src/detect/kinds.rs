//! The kinds of event, and the annotations that mark them.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Annotated;
use crate::error::ensure;
use crate::{Recording, Result};

const MOST_KINDS: usize = 64;
/// Fewer examples than this cannot be learned from.
const FEWEST: usize = 3;

/// One kind of event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Kind {
    pub name: String,
    /// The annotation texts that mark it.
    pub texts: Vec<String>,
    /// Whether its events last, or are moments.
    pub lasts: bool,
    /// In the network's steps: the least distance between moments, or the stretch over which the
    /// evidence for a span is averaged.
    pub spacing: usize,
    /// The logit from which an event is reported.
    pub threshold: f32,
}

impl Kind {
    /// The kinds that `wanted` names. Each entry is an annotation's text, several with commas
    /// between them, or `name=text,text` for one kind with several spellings.
    pub fn resolve(wanted: &[String], recordings: &[Annotated]) -> Result<Vec<Self>> {
        let mut counts = BTreeMap::<&str, usize>::new();
        for annotation in recordings.iter().flat_map(|each| &each.recording.annotations) {
            *counts.entry(annotation.text.trim()).or_default() += 1;
        }
        ensure!(
            !counts.is_empty(),
            Input,
            "the recordings have no annotations; put a CSV or Audacity label file of the same name beside each"
        );
        let mut known: Vec<_> = counts.iter().collect();
        known.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let known: Vec<_> =
            known.iter().take(20).map(|(text, n)| format!("{text} ({n})")).collect();
        let known = known.join(", ");

        let mut kinds = Vec::new();
        for entry in wanted.iter().map(|entry| entry.trim()) {
            match entry.split_once('=') {
                _ if counts.contains_key(entry) => kinds.push(Self::new(entry, [entry])),
                Some((name, texts)) => kinds.push(Self::new(name, texts.split(','))),
                None => kinds.extend(entry.split(',').map(|text| Self::new(text, [text]))),
            }
        }
        ensure!(
            (1..=MOST_KINDS).contains(&kinds.len()),
            Parameter,
            "name 1 to {MOST_KINDS} events to detect; the annotations are {known}"
        );
        for index in 0..kinds.len() {
            let (earlier, Self { name, texts, .. }) = (&kinds[..index], &kinds[index]);
            ensure!(
                !name.is_empty() && earlier.iter().all(|kind| kind.name != *name),
                Parameter,
                "each event needs a name of its own, unlike {name:?}"
            );
            let marks = recordings.iter().flat_map(|each| kinds[index].marks(each.recording));
            let lasting: Vec<bool> = marks.map(|mark| !mark.is_empty()).collect();
            ensure!(
                !lasting.is_empty(),
                Input,
                "no annotation within the recordings is named {}; the annotations are {known}",
                texts.join(" or ")
            );
            ensure!(
                lasting.len() >= FEWEST,
                Input,
                "{} annotations within the recordings are named {}, and training needs {FEWEST} or more; the annotations are {known}",
                lasting.len(),
                texts.join(" or ")
            );
            kinds[index].lasts = 2 * lasting.iter().filter(|&&lasts| lasts).count() > lasting.len();
        }
        Ok(kinds)
    }

    fn new<'a>(name: &str, texts: impl IntoIterator<Item = &'a str>) -> Self {
        let texts = texts.into_iter().map(|text| text.trim().to_owned()).collect();
        Self { name: name.trim().to_owned(), texts, lasts: false, spacing: 1, threshold: 0.0 }
    }

    /// This kind's events within a recording, in seconds and in order, each once.
    pub fn marks(&self, recording: &Recording) -> Vec<Range<f64>> {
        let end = recording.data.nrows() as f64 / recording.rate.unwrap_or(1.0);
        let own = recording
            .annotations
            .iter()
            .filter(|mark| self.texts.iter().any(|text| text == mark.text.trim()));
        let mut marks: Vec<Range<f64>> = own
            .map(|mark| mark.onset..mark.onset + mark.duration.max(0.0))
            .filter(|mark| mark.end >= 0.0 && mark.start < end)
            .map(|mark| mark.start.max(0.0)..mark.end.min(end))
            .collect();
        marks.sort_by(|a, b| a.start.total_cmp(&b.start));
        marks.dedup();
        marks
    }
}
