//! What each format provides for reading and for writing.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use ndarray::{Array2, ArrayView1, ArrayView2, ShapeBuilder};
use unbraid::kernel::{memory, parallel};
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

/// `len` zeros, or an error where the memory is not there.
pub fn zeros(len: usize) -> io::Result<Vec<f64>> {
    memory::zeros(len).ok_or_else(|| {
        let message = format!("its samples need {:.1} GB of memory", len as f64 * 8e-9);
        io::Error::new(io::ErrorKind::OutOfMemory, message)
    })
}

/// Room for samples, with each channel contiguous if `planar` and each frame otherwise.
pub fn block(frames: usize, channels: usize, planar: bool) -> io::Result<Array2<f64>> {
    let values = zeros(frames.saturating_mul(channels))?;
    Ok(Array2::from_shape_vec((frames, channels).set_f(planar), values).expect("the sizes agree"))
}

/// How many frames of `channels` values stay in the cache while they are converted.
pub fn frames_in_cache(channels: usize) -> usize {
    ((1 << 16) / channels.max(1)).max(1)
}

/// How many of `frames` go to one thread at a time. The shares are long, so that two threads
/// seldom fault on the same huge page.
pub fn frames_in_share(frames: usize, channels: usize) -> usize {
    frames.div_ceil(2 * parallel::threads()).max(2 * frames_in_cache(channels))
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

/// The least and the greatest value of each channel, missing ones aside.
pub fn extents(data: ArrayView2<f64>) -> Vec<(f64, f64)> {
    if !data.is_standard_layout() || data.ncols() < 4 {
        return data.columns().into_iter().map(extent).collect();
    }
    let mut extents = vec![NO_EXTENT; data.ncols()];
    for row in data.rows() {
        let values = row.to_slice().expect("the rows are contiguous");
        extents.iter_mut().zip(values).for_each(|(extent, &value)| *extent = widen(*extent, value));
    }
    extents
}

pub fn extent(values: ArrayView1<f64>) -> (f64, f64) {
    let Some(values) = values.to_slice() else {
        return values.fold(NO_EXTENT, |extent, &value| widen(extent, value));
    };
    // Several at once, since each comparison must wait for the last.
    let (mut lanes, (groups, rest)) = ([NO_EXTENT; 8], values.as_chunks::<8>());
    groups
        .iter()
        .for_each(|group| lanes = std::array::from_fn(|lane| widen(lanes[lane], group[lane])));
    let rest = rest.iter().fold(NO_EXTENT, |extent, &value| widen(extent, value));
    lanes.into_iter().fold(rest, |all, lane| (all.0.min(lane.0), all.1.max(lane.1)))
}

const NO_EXTENT: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

#[inline(always)]
fn widen((least, greatest): (f64, f64), value: f64) -> (f64, f64) {
    (if value < least { value } else { least }, if value > greatest { value } else { greatest })
}

/// Encodes the parts on all threads and writes them in order, holding only a few at a time.
pub fn write_in_order<P: Send, W: Write + Send>(
    parts: impl IntoIterator<Item = P>,
    encode: impl Fn(P) -> io::Result<Vec<u8>> + Sync,
    out: &mut W,
) -> io::Result<()> {
    enum Job<'a, P, W> {
        Write(Vec<Vec<u8>>, &'a mut W),
        Encode(P),
    }
    let (mut parts, mut ready) = (parts.into_iter().peekable(), Vec::new());
    while parts.peek().is_some() {
        // One thread writes the last round's bytes while the others begin this round.
        let write = (!ready.is_empty()).then(|| Job::Write(ready, &mut *out));
        let round = parts.by_ref().take(8 * parallel::threads()).map(Job::Encode);
        let results = parallel::map(write.into_iter().chain(round), |job| match job {
            Job::Write(parts, out) => {
                parts.iter().try_for_each(|bytes| out.write_all(bytes)).map(|()| Vec::new())
            }
            Job::Encode(part) => encode(part),
        });
        ready = results.into_iter().collect::<io::Result<_>>()?;
    }
    ready.iter().try_for_each(|bytes| out.write_all(bytes))
}
