//! Choosing the format that reads a file.

use std::io;
use std::path::Path;

use unbraid::Table;

use super::{Format, beside, brainvision, edf, extension, flac, npy, parquet, text, wav, wfdb};
use crate::Model;
use crate::error::{bail, ensure};
use crate::source::Opened;

pub fn read_table(path: &Path) -> io::Result<Table> {
    match of_input(path)? {
        Format::Text => text::read_table(path),
        Format::Parquet => parquet::read_table(path),
        Format::Npy => npy::read_table(path),
        format => bail!("it is a {format} recording, not a table"),
    }
}

pub fn open(path: &Path) -> io::Result<(Format, Opened)> {
    // A data file, or a WFDB record's bare name, stands for the header beside it.
    let header = match extension(path).as_str() {
        "" if !path.exists() => beside(path, "hea"),
        "dat" | "eeg" | "vmrk" if path.is_file() => beside(path, "hea").or(beside(path, "vhdr")),
        _ => None,
    };
    if let Some(header) = header {
        let opened = open(&header);
        let belongs = opened
            .as_ref()
            .is_ok_and(|(_, opened)| opened.companions.iter().any(|file| file == path));
        if belongs || !text::is_text(path) {
            let (format, mut opened) = opened?;
            opened.companions.push(header);
            return Ok((format, opened));
        }
    }
    let format = of_input(path)?;
    let opened = match format {
        Format::Edf | Format::Bdf => edf::open(path),
        Format::BrainVision => brainvision::open(path),
        Format::Wfdb => wfdb::open(path),
        Format::Wav => wav::open(path),
        Format::Flac => flac::open(path),
        Format::Npy => npy::open(path),
        Format::Text => text::open(path),
        Format::Parquet => parquet::open(path),
    };
    Ok((format, opened?))
}

/// Text goes by many names, so it stands in for any extension that is not known.
fn of_input(path: &Path) -> io::Result<Format> {
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder, not a file");
    ensure!(!metadata.is_file() || metadata.len() > 0, "it is empty");
    if let Some(format) = Format::of(path) {
        return Ok(format);
    }
    let remedy = match extension(path).as_str() {
        _ if !metadata.is_file() || text::is_text(path) => return Ok(Format::Text),
        _ if Model::is_in(path) => bail!("it is a saved model; give a recording or a table here"),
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
