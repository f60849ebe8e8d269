//! Choosing the format that writes a file, and the columns that it keeps.

use std::fs::File;
use std::io;
use std::path::Path;

use ndarray::{ArrayView2, Axis};
use unbraid::{Recording, Role, Table};

use super::{Format, edf, extension, npy, text, wav};
use crate::binary::Encoding;
use crate::draft::Draft;
use crate::error::{bail, ensure};
use crate::limits::{check_channels, check_rate};
use crate::source::{Notes, Sink};

pub fn for_recording(path: &Path, rate: Option<f64>) -> io::Result<Format> {
    let Some(format @ (Format::Edf | Format::Bdf | Format::Wav | Format::Npy | Format::Text)) =
        of_output(path)
    else {
        bail!(
            "a recording cannot be written in this format; end the name with .edf, .bdf, .wav, .npy, .csv or .tsv"
        );
    };
    match rate.map(check_rate).transpose()? {
        None if format.stores_rate() => bail!(
            "{format} needs the sampling rate, which the input does not give; state it (--rate HZ)"
        ),
        Some(rate) if format == Format::Wav => wav::whole_rate(rate).map(|_| format),
        _ => Ok(format),
    }
}

pub fn for_table(path: &Path) -> io::Result<Format> {
    match of_output(path) {
        Some(format @ (Format::Text | Format::Npy)) => Ok(format),
        _ => {
            bail!("a table cannot be written in this format; end the name with .csv, .tsv or .npy")
        }
    }
}

/// Pipes and devices, such as `/dev/stdout`, take text.
fn of_output(path: &Path) -> Option<Format> {
    Format::of(path).or((path.exists() && !path.is_file()).then_some(Format::Text))
}

/// Whether a copy of `input` may go by the name `output`.
pub fn are_alike(output: &Path, input: &Path) -> bool {
    match Format::of(output) {
        Some(Format::Text) => extension(output) == extension(input),
        format => format.is_some() && format == Format::of(input),
    }
}

pub fn write_table(path: &Path, table: &Table, out: &mut File) -> io::Result<()> {
    match for_table(path)? {
        Format::Npy => npy::write_table(table, out),
        _ => text::write_table(table, delimiter(path), true, out),
    }
}

pub fn write(
    head: &Recording,
    data: ArrayView2<f64>,
    draft: &mut Draft,
    notes: &mut Notes,
) -> io::Result<()> {
    let (columns, channels) = (data.ncols(), head.channels.len());
    ensure!(
        columns == channels,
        "the data has {columns} columns, but {channels} channels are described"
    );
    let (format, kept) = plan(&draft.path, head, notes)?;
    let fewer = kept.map(|kept| (narrowed(head, &kept), data.select(Axis(1), &kept)));
    let (head, data) =
        fewer.as_ref().map_or((head, data.view()), |(head, data)| (head, data.view()));
    // With every sample at hand, EDF need not put them aside and WAV can suit its format to them.
    let mut sink = match format {
        Format::Edf | Format::Bdf => {
            return edf::write(head, data, edf_encoding(format), &mut draft.file, notes);
        }
        Format::Wav => {
            let encoding = wav::encoding_for(&head.channels, data);
            draft.expect(data.len() * encoding.width);
            Box::new(wav::Writer::new(head, encoding, &mut draft.file)?)
        }
        _ => {
            if format == Format::Npy {
                draft.expect(data.len() * Encoding::F64.width);
            }
            start(format, &draft.path, head, &mut draft.file)?
        }
    };
    sink.push(data, &mut draft.file)?;
    sink.finish(&mut draft.file, notes)
}

pub fn sink(
    path: &Path,
    head: &Recording,
    out: &mut File,
    notes: &mut Notes,
) -> io::Result<Box<dyn Sink>> {
    Ok(match plan(path, head, notes)? {
        (format, None) => start(format, path, head, out)?,
        (format, Some(kept)) => {
            Box::new(Narrowed(start(format, path, &narrowed(head, &kept), out)?, kept))
        }
    })
}

fn start(
    format: Format,
    path: &Path,
    head: &Recording,
    out: &mut File,
) -> io::Result<Box<dyn Sink>> {
    Ok(match format {
        Format::Edf | Format::Bdf => Box::new(edf::Writer::new(head, edf_encoding(format), path)?),
        Format::Wav => Box::new(wav::Writer::new(head, Encoding::F32, out)?),
        Format::Npy => Box::new(npy::Writer::new(head.channels.len(), out)?),
        _ => Box::new(text::Writer::new(head, delimiter(path), out)?),
    })
}

/// The format for `path`, and the columns to keep if the rate takes the place of some.
fn plan(
    path: &Path,
    head: &Recording,
    notes: &mut Notes,
) -> io::Result<(Format, Option<Vec<usize>>)> {
    let format = for_recording(path, head.rate)?;
    let is_kept =
        |&column: &usize| !format.stores_rate() || head.channels[column].role != Role::Time;
    let kept: Vec<usize> = (0..head.channels.len()).filter(is_kept).collect();
    check_channels(kept.len())?;
    if !head.annotations.is_empty() && !matches!(format, Format::Edf | Format::Bdf) {
        notes.push(format!(
            "this format has no place for the {} annotations; EDF and BDF keep them",
            head.annotations.len()
        ));
    }
    Ok((format, (kept.len() < head.channels.len()).then_some(kept)))
}

/// The head of a recording with only some of its channels.
fn narrowed(head: &Recording, kept: &[usize]) -> Recording {
    let channels = kept.iter().map(|&column| head.channels[column].clone()).collect();
    Recording {
        channels,
        rate: head.rate,
        annotations: head.annotations.clone(),
        ..Recording::default()
    }
}

/// Passes on only some columns.
struct Narrowed(Box<dyn Sink>, Vec<usize>);

impl Sink for Narrowed {
    fn push(&mut self, block: ArrayView2<f64>, out: &mut File) -> io::Result<()> {
        self.0.push(block.select(Axis(1), &self.1).view(), out)
    }

    fn finish(&mut self, out: &mut File, notes: &mut Notes) -> io::Result<()> {
        self.0.finish(out, notes)
    }
}

fn edf_encoding(format: Format) -> Encoding {
    if format == Format::Bdf { Encoding::I24 } else { Encoding::I16 }
}

fn delimiter(path: &Path) -> u8 {
    if Format::of(path).is_none() || extension(path) == "csv" { b',' } else { b'\t' }
}
