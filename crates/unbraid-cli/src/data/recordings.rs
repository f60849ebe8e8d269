//! Annotated recordings, named one by one or by their folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use unbraid::Recording;
use unbraid::detect::Annotated;
use unbraid_io::{Format, Reader};

use super::clips::is_sound;
use super::folders::files_in;

#[derive(Default)]
pub struct Recordings {
    named: Vec<(String, Recording)>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    pub notes: Vec<String>,
}

/// Whether a file is in a format that holds nothing but continuous recordings.
pub fn is_biosignal(path: &Path) -> bool {
    matches!(Format::of(path), Some(Format::Edf | Format::Bdf | Format::BrainVision | Format::Wfdb))
}

impl Recordings {
    pub fn read(paths: &[PathBuf], rate: Option<f64>) -> Result<Self> {
        let paths = paths.iter().map(|path| listed(path)).collect::<Result<Vec<_>>>()?.concat();
        let mut all = Self::default();
        for path in &paths {
            let mut reader = Reader::open(&[path], rate)?;
            reader.add_label_files()?;
            let is_unique =
                paths.iter().filter(|other| other.file_name() == path.file_name()).count() == 1;
            let name = path.file_name().filter(|_| is_unique).map_or(path.as_path(), Path::new);
            all.named.push((name.display().to_string(), reader.read_all()?));
            all.files.extend_from_slice(reader.files());
            all.notes.extend_from_slice(reader.notes());
        }
        Ok(all)
    }

    pub fn annotated(&self) -> Vec<Annotated<'_>> {
        self.named.iter().map(|(name, recording)| Annotated { name, recording }).collect()
    }
}

/// A file, or the recordings in a folder. Text there is passed over, as it may well be labels.
fn listed(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let files = files_in(path)?.into_iter().map(|(file, _)| file);
    let found: Vec<_> = files.filter(|file| is_biosignal(file) || is_sound(file)).collect();
    ensure!(
        !found.is_empty(),
        "{} holds no EDF, BDF, BrainVision, WFDB, WAV or FLAC file; name other recordings one by one",
        path.display()
    );
    Ok(found)
}
