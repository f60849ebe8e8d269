//! One module for each format, and the choice among them.

mod brainvision;
pub(crate) mod edf;
mod flac;
mod npy;
mod parquet;
pub(crate) mod reading;
pub(crate) mod text;
mod wav;
mod wfdb;
pub(crate) mod writing;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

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
pub(crate) fn beside(path: &Path, extension: &str) -> Option<PathBuf> {
    let spellings = [extension.into(), extension.to_uppercase()];
    spellings
        .into_iter()
        .map(|extension: String| path.with_extension(extension))
        .find(|path| path.is_file())
}
