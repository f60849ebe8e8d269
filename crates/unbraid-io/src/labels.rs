//! Annotations in a file of their own: a table with a header, or Audacity's label track.

use std::io;
use std::path::{Path, PathBuf};

use unbraid::{Annotation, Column, Table, Values};

use crate::Result;
use crate::error::{At, bail, ensure};
use crate::formats::{self, Format, edf, text};
use crate::limits::{ANNOTATION_BYTES, HEADER_BYTES};
use crate::roles::{time_unit, words};

/// What may follow a recording's name in the name of its label file.
const MARKED: [&str; 4] = ["labels", "events", "annotations", "ann"];
const EXTENSIONS: [&str; 3] = ["csv", "tsv", "txt"];

// Words in a header, the most telling first.
const ONSETS: &[&str] =
    &["onset", "start", "begin", "time", "seconds", "t", "sample", "samples", "frame", "index"];
const DURATIONS: &[&str] = &["duration", "length"];
const ENDS: &[&str] = &["end", "stop", "offset"];
const NAMES: &[&str] = &[
    "event",
    "label",
    "description",
    "annotation",
    "symbol",
    "type",
    "class",
    "name",
    "text",
    "marker",
];
const COUNTS: &[&str] = &["sample", "samples", "frame", "frames", "index"];

/// The label file beside a recording: `x.labels.csv`, `x_events.tsv` and the like, or else plain
/// `x.csv` or `x.txt` if that holds annotations rather than samples or our own detections.
pub(crate) fn beside(recording: &Path) -> Option<PathBuf> {
    let stem = recording.file_stem()?.to_string_lossy();
    // BIDS puts the events of sub-01_eeg.edf in sub-01_events.tsv.
    let stems = [stem.as_ref(), stem.strip_suffix("_eeg").unwrap_or(&stem)];
    let marked = stems.iter().flat_map(|stem| {
        MARKED.iter().flat_map(move |mark| [".", "_"].map(|joint| format!("{stem}{joint}{mark}")))
    });
    let existing = |name: String| {
        EXTENSIONS.iter().filter_map(move |extension| {
            formats::beside(&recording.with_file_name(format!("{name}.x")), extension)
        })
    };
    let is_labels = |path: &PathBuf| {
        let table = || text::parse_table(&label_text(path, HEADER_BYTES)?);
        let has = |table: &Table, words| find(table, words, |_| true).is_some();
        path != recording
            && table().is_ok_and(|(table, named)| match named {
                true => {
                    has(&table, ONSETS)
                        && (has(&table, NAMES)
                            || has(&table, DURATIONS)
                            || has(&table, ENDS)
                            || table.columns.len() == 1)
                        && !has(&table, &["score"])
                }
                false => {
                    matches!(table.columns.len(), 2 | 3) && from_table(&table, false, None).is_ok()
                }
            })
    };
    marked.flat_map(existing).next().or_else(|| existing(stem.to_string()).find(is_labels))
}

/// Reads annotations from Audacity's labels, from EDF+ such as a hypnogram, or from a table with
/// a column of onsets (`onset`, `start`, `time` or `sample`), perhaps one of durations or ends,
/// and one of names. `rate` turns sample numbers into seconds.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("take.labels.csv");
/// std::fs::write(&path, "sample,event\n125,cough\n")?;
/// let events = unbraid_io::read_labels(&path, Some(250.0))?;
/// assert_eq!((events[0].onset, events[0].text.as_str()), (0.5, "cough"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_labels(path: impl AsRef<Path>, rate: Option<f64>) -> Result<Vec<Annotation>> {
    let read = |path| {
        if matches!(Format::of(path), Some(Format::Edf | Format::Bdf)) {
            return edf::read_annotations(path);
        }
        let text = label_text(path, ANNOTATION_BYTES)?;
        if text.trim_ascii().is_empty() {
            return Ok(Vec::new());
        }
        let (table, named) = text::parse_table(&text)?;
        from_table(&table, named, rate)
    };
    read(path.as_ref()).at(path.as_ref())
}

/// The file's text, less the lines on which Audacity gives a label's frequencies.
fn label_text(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let text = text::read_text(path, limit)?;
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    Ok(lines
        .flat_map(|line| if line.starts_with(b"\\\t") { b"\n" } else { line })
        .copied()
        .collect())
}

/// The column whose name has the earliest of these words.
fn find<'a>(
    table: &'a Table,
    wanted: &[&str],
    allowed: impl Fn(&Column) -> bool,
) -> Option<&'a Column> {
    wanted.iter().find_map(|&word| {
        table
            .columns
            .iter()
            .find(|column| allowed(column) && words(&column.name).iter().any(|own| own == word))
    })
}

fn from_table(table: &Table, named: bool, rate: Option<f64>) -> io::Result<Vec<Annotation>> {
    let is_text = |column: &Column| matches!(column.values, Values::Text(_));
    let (onsets, durations, ends, names) = match &table.columns[..] {
        _ if named => {
            let (durations, ends) = (find(table, DURATIONS, |_| true), find(table, ENDS, |_| true));
            let is_free = |column: &Column, taken: &[Option<&Column>]| {
                !taken.iter().flatten().any(|taken| std::ptr::eq(*taken, column))
            };
            let Some(onsets) = find(table, ONSETS, |column| is_free(column, &[durations, ends]))
            else {
                bail!(
                    "no column gives the times of the events; name one \"onset\", \"time\" or \"sample\""
                );
            };
            let is_free = |column: &Column| is_free(column, &[Some(onsets), durations, ends]);
            let names = find(table, NAMES, is_free)
                .or(table.columns.iter().find(|column| is_free(column) && is_text(column)));
            (onsets, durations, ends, names)
        }
        [onsets] => (onsets, None, None, None),
        [onsets, names] if is_text(names) => (onsets, None, None, Some(names)),
        [onsets, ends] => (onsets, None, Some(ends), None),
        [onsets, ends, names] => (onsets, None, Some(ends), Some(names)),
        _ => bail!("it needs a header that names its columns, such as \"onset,duration,event\""),
    };
    let starts = seconds(onsets, onsets, rate)?;
    let lengths = match (durations, ends) {
        (Some(durations), _) => seconds(durations, onsets, rate)?,
        (_, Some(ends)) => seconds(ends, onsets, rate)?
            .iter()
            .zip(&starts)
            .map(|(end, start)| end - start)
            .collect(),
        _ => vec![0.0; starts.len()],
    };
    let annotation = |(row, (&onset, &duration)): (usize, (&f64, &f64))| {
        ensure!(onset.is_finite(), "event {} has no time", row + 1);
        ensure!(
            duration.is_nan() || (0.0..f64::INFINITY).contains(&duration),
            "event {} ends before it starts; if the column holds durations, name it \"duration\" in a header",
            row + 1
        );
        let text = names.and_then(|names| match &names.values {
            Values::Text(texts) => texts.cell(row).map(String::from),
            Values::Numbers(numbers) => (!numbers[row].is_nan()).then(|| numbers[row].to_string()),
        });
        Ok(Annotation {
            onset,
            duration: duration.max(0.0),
            text: text.unwrap_or_else(|| "event".into()),
        })
    };
    starts.iter().zip(&lengths).enumerate().map(annotation).collect()
}

fn counts_samples(column: &Column) -> bool {
    words(&column.name).iter().any(|word| COUNTS.contains(&word.as_str()))
}

/// The column in seconds. If its name gives no unit, it has that of `other`.
fn seconds(column: &Column, other: &Column, rate: Option<f64>) -> io::Result<Vec<f64>> {
    let named =
        if counts_samples(column) || time_unit(&column.name).is_some() { column } else { other };
    let per_second = match (counts_samples(named), rate) {
        (true, Some(rate)) => rate,
        (true, None) => bail!(
            "column {} counts samples, but the recording gives no rate; state it (--rate HZ)",
            named.name
        ),
        (false, _) => time_unit(&named.name).map_or(1.0, |(_, seconds)| 1.0 / seconds),
    };
    match &column.values {
        Values::Numbers(numbers) => Ok(numbers.iter().map(|number| number / per_second).collect()),
        Values::Text(texts) => texts.iter().map(|cell| match cell.map_or(Some(f64::NAN), text::clock_seconds) {
            Some(seconds) => Ok(seconds),
            None => bail!("column {} has {:?}, which is no time; give seconds from the start of the recording", column.name, cell.unwrap_or("")),
        }).collect(),
    }
}

/// Adds `more` to annotations that are in order, except for those that are already there.
pub(crate) fn merge(
    annotations: &mut Vec<Annotation>,
    mut more: Vec<Annotation>,
    rate: Option<f64>,
) {
    let near = rate.map_or(1e-6, |rate| 0.75 / rate);
    more.retain(|new| {
        let from = annotations.partition_point(|old| old.onset < new.onset - near);
        !annotations[from..]
            .iter()
            .take_while(|old| old.onset <= new.onset + near)
            .any(|old| old.text == new.text)
    });
    annotations.extend(more);
    annotations.sort_by(|a, b| a.onset.total_cmp(&b.onset));
}
