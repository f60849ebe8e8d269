use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use ndarray::Array2;
use unbraid::Recording;

use crate::error::{At, invalid};
use crate::formats::reading;
use crate::joined::join;
use crate::limits::check_rate;
use crate::source::{Notes, Opened, Source};
use crate::{Error, Format, Result, labels};

/// An open recording, to be read whole or in blocks.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("leads.csv");
/// std::fs::write(&path, "time;left;right\n0;1,5;2\n0,25;3;4\n0,5;5;6\n")?;
/// let mut reader = unbraid_io::Reader::open(&[&path], None)?;
/// assert_eq!((reader.head().rate, reader.head().sensors()), (Some(4.0), vec![1, 2]));
///
/// let mut total = 0.0;
/// while let Some(block) = reader.next_block(2)? {
///     total += block.column(1).sum();
/// }
/// assert_eq!(total, 9.5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Reader {
    head: Recording,
    samples: Option<usize>,
    notes: Notes,
    /// The files that were named, then their companions.
    files: Vec<PathBuf>,
    format: Format,
    words: Vec<String>,
    copyable: bool,
    source: Box<dyn Source>,
    position: usize,
}

impl Reader {
    /// Opens one file, or several as the channels of one recording. `rate` takes the place of
    /// whatever the files say.
    pub fn open(paths: &[impl AsRef<Path>], rate: Option<f64>) -> Result<Self> {
        if let Some(rate) = rate {
            check_rate(rate).map_err(|error| unbraid::Error::Parameter(error.to_string()))?;
        }
        let mut files: Vec<PathBuf> = paths.iter().map(|path| path.as_ref().into()).collect();
        let (mut parts, mut formats) = (Vec::new(), Vec::new());
        for path in &files {
            let (format, mut part) = reading::open(path).at(path)?;
            if let Some(rate) = rate {
                let overruled = set_rate(&mut part, rate);
                part.copyable &= !(overruled && format.stores_rate());
            }
            if !part.words.is_empty() {
                part.notes
                    .push(format!("columns of text are no channels: {}", part.words.join(", ")));
            }
            formats.push(format);
            parts.push((path.clone(), part));
        }
        let Opened { mut head, samples, notes, words, companions, copyable, source } =
            match parts.len() {
                0 => return Err(Error::Format("no input file is named".into())),
                1 => {
                    let (path, mut part) = parts.remove(0);
                    part.notes = about(&path, part.notes).collect();
                    part
                }
                _ => join(parts)?,
            };
        if samples == Some(0) {
            return Err(invalid("it holds no samples")).at(&files[0]);
        }
        head.annotations.sort_by(|a, b| a.onset.total_cmp(&b.onset));
        files.extend(companions);
        let format = formats[0];
        Ok(Self { head, samples, notes, files, format, words, copyable, source, position: 0 })
    }

    /// The rate, channels and annotations, with no rows of data.
    pub fn head(&self) -> &Recording {
        &self.head
    }

    /// The number of frames. Text and FLAC tell it only once they have been read to the end.
    pub fn samples(&self) -> Option<usize> {
        self.samples
    }

    /// What the user should know, such as that the file is cut short. Reading may add to it.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Every file that belongs to the recording, data and annotation files included.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The names of a single file's columns that hold text, and so are no channels.
    pub fn text_columns(&self) -> &[String] {
        &self.words
    }

    /// The format of the first file.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Adds the annotations of a CSV or Audacity label file beside the recording, if there is one.
    pub fn add_label_files(&mut self) -> Result<()> {
        if let Some(path) = labels::beside(&self.files[0]) {
            let annotations = labels::read_labels(&path, self.head.rate)?;
            labels::merge(&mut self.head.annotations, annotations, self.head.rate);
            self.files.push(path);
        }
        Ok(())
    }

    /// The next `frames` frames, or as many as are left; `None` after the last.
    pub fn next_block(&mut self, frames: usize) -> Result<Option<Array2<f64>>> {
        let left = self.samples.map_or(usize::MAX, |samples| samples - self.position);
        if left == 0 {
            return Ok(None);
        }
        let (wanted, path, mut notes) = (frames.clamp(1, left), &self.files[0], Notes::new());
        let block = self.source.read(self.position, wanted, &mut notes).at(path)?;
        self.notes.extend(about(path, notes));
        self.position += block.nrows();
        if self.position == 0 {
            return Err(invalid("it holds no samples")).at(path);
        }
        if block.nrows() < wanted {
            self.samples = Some(self.position);
        }
        Ok((block.nrows() > 0).then_some(block))
    }

    /// All the frames that are left.
    pub fn read_all(&mut self) -> Result<Recording> {
        let data = self.next_block(usize::MAX)?.unwrap_or_else(|| self.head.data.clone());
        Ok(Recording { data, ..self.head.clone() })
    }

    /// Copies the input to `out` with the samples of `recording`, if it has the same form.
    pub(crate) fn rewrite(
        &self,
        recording: &Recording,
        out: &mut File,
        notes: &mut Notes,
    ) -> io::Result<bool> {
        let shape = (self.samples.unwrap_or(0), self.head.channels.len());
        let alike = self.copyable && recording.data.dim() == shape;
        Ok(alike && self.source.rewrite(recording.data.view(), out, notes)?)
    }
}

/// Puts the file's name before each note.
pub(crate) fn about(path: &Path, notes: Notes) -> impl Iterator<Item = String> {
    notes.into_iter().map(move |note| format!("{}: {note}", path.display()))
}

/// Gives a recording another rate, with each annotation still on its sample. Returns whether
/// that overrules the file.
fn set_rate(part: &mut Opened, rate: f64) -> bool {
    // Advice to state the rate has been taken.
    part.notes.retain(|note| !note.contains("--rate"));
    let Some(stored) = part.head.rate.replace(rate).filter(|&stored| stored != rate) else {
        return false;
    };
    for annotation in &mut part.head.annotations {
        annotation.onset *= stored / rate;
        annotation.duration *= stored / rate;
    }
    for channel in &mut part.head.channels {
        channel.rate = channel.rate.map(|own| own * rate / stored);
    }
    part.notes.push(format!("it gives a rate of {stored} Hz, but {rate} Hz is used as stated"));
    true
}
