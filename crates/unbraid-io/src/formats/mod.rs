//! One module for each format, and the choice among them.

mod brainvision;
pub(crate) mod edf;
mod flac;
mod npy;
mod parquet;
pub(crate) mod text;
mod wav;
mod wfdb;

use std::fmt::{self, Display};
use std::fs::File;
use std::io;
use std::path::Path;

use ndarray::{ArrayView2, Axis};
use unbraid::{Recording, Role, Table};

use crate::binary::Encoding;
use crate::error::{bail, ensure};
use crate::limits::{check_channels, check_rate};
use crate::source::{Notes, Opened, Sink};

/// A file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// EDF and EDF+.
    Edf,
    /// BDF and BDF+.
    Bdf,
    /// A `.vhdr` header with its data and marker files.
    BrainVision,
    /// A PhysioNet `.hea` header with its signal and annotation files.
    Wfdb,
    /// RIFF, RIFX and RF64 sound.
    Wav,
    /// Lossless compressed sound.
    Flac,
    /// A NumPy array.
    Npy,
    /// Delimited or aligned text.
    Text,
    /// A Parquet table.
    Parquet,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Format {
    /// The format that a file's extension stands for, in any letter case.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        Some(match extension(path.as_ref()).as_str() {
            "edf" | "rec" => Self::Edf,
            "bdf" => Self::Bdf,
            "vhdr" => Self::BrainVision,
            "hea" => Self::Wfdb,
            "wav" | "wave" | "bwf" | "rf64" => Self::Wav,
            "flac" => Self::Flac,
            "npy" => Self::Npy,
            "csv" | "tsv" | "tab" | "txt" | "dat" | "data" | "asc" => Self::Text,
            "parquet" | "pq" => Self::Parquet,
            _ => return None,
        })
    }

    pub(crate) fn stores_rate(self) -> bool {
        !matches!(self, Self::Npy | Self::Text | Self::Parquet)
    }

    pub(crate) fn open(path: &Path) -> io::Result<(Self, Opened)> {
        // A data file, or a WFDB record's bare name, stands for the header beside it.
        let header = match extension(path).as_str() {
            "" if !path.exists() => beside(path, "hea"),
            "dat" | "eeg" | "vmrk" if path.is_file() => {
                beside(path, "hea").or(beside(path, "vhdr"))
            }
            _ => None,
        };
        if let Some(header) = header {
            let opened = Self::open(&header);
            let belongs = opened
                .as_ref()
                .is_ok_and(|(_, opened)| opened.companions.iter().any(|file| file == path));
            if belongs || !text::is_text(path) {
                let (format, mut opened) = opened?;
                opened.companions.push(header);
                return Ok((format, opened));
            }
        }
        let format = Self::of_input(path)?;
        let opened = match format {
            Self::Edf | Self::Bdf => edf::open(path),
            Self::BrainVision => brainvision::open(path),
            Self::Wfdb => wfdb::open(path),
            Self::Wav => wav::open(path),
            Self::Flac => flac::open(path),
            Self::Npy => npy::open(path),
            Self::Text => text::open(path),
            Self::Parquet => parquet::open(path),
        };
        Ok((format, opened?))
    }

    /// Text goes by many names, so it stands in for any extension that is not known.
    fn of_input(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        ensure!(!metadata.is_dir(), "it is a folder, not a file");
        ensure!(!metadata.is_file() || metadata.len() > 0, "it is empty");
        if let Some(format) = Self::of(path) {
            return Ok(format);
        }
        let remedy = match extension(path).as_str() {
            _ if !metadata.is_file() || text::is_text(path) => return Ok(Self::Text),
            "xls" | "xlsx" | "ods" => "save the sheet as CSV",
            "mp3" | "ogg" | "opus" | "m4a" | "aac" | "aif" | "aiff" => {
                "convert it to WAV, for example with ffmpeg"
            }
            "set" | "fdt" | "fif" | "cnt" | "gdf" => "export it as EDF, for example with MNE",
            "gz" | "zip" | "bz2" | "xz" | "npz" => "unpack it first",
            _ => {
                "the formats are .edf, .bdf, .vhdr, .hea, .wav, .flac, .npy, .parquet and delimited text"
            }
        };
        bail!("this kind of file cannot be read; {remedy}")
    }

    pub(crate) fn for_recording(path: &Path, rate: Option<f64>) -> io::Result<Self> {
        let Some(format @ (Self::Edf | Self::Bdf | Self::Wav | Self::Npy | Self::Text)) =
            Self::of_output(path)
        else {
            bail!(
                "a recording cannot be written in this format; end the name with .edf, .bdf, .wav, .npy, .csv or .tsv"
            );
        };
        match rate.map(check_rate).transpose()? {
            None if format.stores_rate() => bail!(
                "{format} needs the sampling rate, which the input does not give; state it (--rate HZ)"
            ),
            Some(rate) if format == Self::Wav => wav::whole_rate(rate).map(|_| format),
            _ => Ok(format),
        }
    }

    pub(crate) fn for_table(path: &Path) -> io::Result<Self> {
        match Self::of_output(path) {
            Some(format @ (Self::Text | Self::Npy)) => Ok(format),
            _ => bail!(
                "a table cannot be written in this format; end the name with .csv, .tsv or .npy"
            ),
        }
    }

    /// Pipes and devices, such as `/dev/stdout`, take text.
    fn of_output(path: &Path) -> Option<Self> {
        Self::of(path).or((path.exists() && !path.is_file()).then_some(Self::Text))
    }
}

impl Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Edf => "EDF",
            Self::Bdf => "BDF",
            Self::BrainVision => "BrainVision",
            Self::Wfdb => "WFDB",
            Self::Wav => "WAV",
            Self::Flac => "FLAC",
            Self::Npy => "NumPy",
            Self::Text => "text",
            Self::Parquet => "Parquet",
        })
    }
}

/// The file of the same name with another extension, in lower or upper case, if it exists.
pub(crate) fn beside(path: &Path, extension: &str) -> Option<std::path::PathBuf> {
    let spellings = [extension.into(), extension.to_uppercase()];
    spellings
        .into_iter()
        .map(|extension: String| path.with_extension(extension))
        .find(|path| path.is_file())
}

/// Whether a copy of `input` may go by the name `output`.
pub(crate) fn are_alike(output: &Path, input: &Path) -> bool {
    match Format::of(output) {
        Some(Format::Text) => extension(output) == extension(input),
        format => format.is_some() && format == Format::of(input),
    }
}

pub(crate) fn read_table(path: &Path) -> io::Result<Table> {
    match Format::of_input(path)? {
        Format::Text => text::read_table(path),
        Format::Parquet => parquet::read_table(path),
        Format::Npy => npy::read_table(path),
        format => bail!("it is a {format} recording, not a table"),
    }
}

pub(crate) fn write_table(path: &Path, table: &Table, out: &mut File) -> io::Result<()> {
    match Format::for_table(path)? {
        Format::Npy => npy::write_table(table, out),
        _ => text::write_table(table, delimiter(path), true, out),
    }
}

pub(crate) fn write(
    path: &Path,
    head: &Recording,
    data: ArrayView2<f64>,
    out: &mut File,
    notes: &mut Notes,
) -> io::Result<()> {
    let (columns, channels) = (data.ncols(), head.channels.len());
    ensure!(
        columns == channels,
        "the data has {columns} columns, but {channels} channels are described"
    );
    let (format, kept) = plan(path, head, notes)?;
    let fewer = kept.map(|kept| (narrowed(head, &kept), data.select(Axis(1), &kept)));
    let (head, data) =
        fewer.as_ref().map_or((head, data.view()), |(head, data)| (head, data.view()));
    // With every sample at hand, EDF need not put them aside and WAV can suit its format to them.
    let mut sink = match format {
        Format::Edf | Format::Bdf => {
            return edf::write(head, data, edf_encoding(format), out, notes);
        }
        Format::Wav => {
            Box::new(wav::Writer::new(head, wav::encoding_for(&head.channels, data), out)?)
        }
        _ => start(format, path, head, out)?,
    };
    sink.push(data, out)?;
    sink.finish(out, notes)
}

pub(crate) fn sink(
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
    let format = Format::for_recording(path, head.rate)?;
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
