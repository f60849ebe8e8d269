//! What each format provides for reading and for writing.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use ndarray::{Array2, ArrayView2};
use unbraid::{Channel, Recording};

/// Things that the user should know, each a sentence without the file's name.
pub type Notes = Vec<String>;

/// The samples of an open recording. Reading it whole is reading one long block.
pub trait Source: Send + Sync {
    /// The `frames` frames from `start`, which is where the last call ended. Only a source of
    /// unknown length is asked for more than it has, and it then returns fewer.
    fn read(&mut self, start: usize, frames: usize, notes: &mut Notes) -> io::Result<Array2<f64>>;

    /// Copies the file to `out` with `data` in place of its samples. Returns false if the file's
    /// own form cannot hold them; what was written is then discarded.
    fn rewrite(&self, _data: ArrayView2<f64>, _out: &mut File, _: &mut Notes) -> io::Result<bool> {
        Ok(false)
    }
}

/// A recording whose header has been read.
pub struct Opened {
    /// Everything but the samples.
    pub head: Recording,
    /// The number of frames, where that is known without reading them.
    pub samples: Option<usize>,
    pub notes: Notes,
    /// The names of the columns that hold text, and so are no channels.
    pub words: Vec<String>,
    /// The other files that belong to the recording.
    pub companions: Vec<PathBuf>,
    /// Whether the file's header describes what is read, so that a copy may keep it.
    pub copyable: bool,
    pub source: Box<dyn Source>,
}

impl Opened {
    pub fn new(
        channels: Vec<Channel>,
        rate: Option<f64>,
        samples: Option<usize>,
        source: impl Source + 'static,
    ) -> Self {
        let data = Array2::zeros((0, channels.len()));
        let head = Recording { data, rate, channels, annotations: Vec::new() };
        Self {
            head,
            samples,
            notes: Vec::new(),
            companions: Vec::new(),
            copyable: true,
            words: Vec::new(),
            source: Box::new(source),
        }
    }
}

/// A recording that is being written.
pub trait Sink: Send {
    fn push(&mut self, block: ArrayView2<f64>, out: &mut File) -> io::Result<()>;

    fn finish(&mut self, _out: &mut File, _: &mut Notes) -> io::Result<()> {
        Ok(())
    }
}

/// The note for a file that holds less than its header says.
pub fn cut_short(found: usize, claimed: u64, things: &str) -> String {
    format!("it is cut short: {found} of {claimed} {things} are there, and those are read")
}

/// Samples that are already in memory.
impl Source for Array2<f64> {
    fn read(&mut self, start: usize, frames: usize, _: &mut Notes) -> io::Result<Array2<f64>> {
        Ok(match frames == self.nrows() {
            true => std::mem::take(self),
            false => self.slice(ndarray::s![start..start + frames, ..]).to_owned(),
        })
    }
}
