//! The files that the sources go to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView2, Axis, CowArray, Ix2, concatenate, s};
use unbraid::{Recording, Role};
use unbraid_io::Format;

/// One file, and what it holds.
pub struct Part {
    pub path: PathBuf,
    /// Its rate, channels and annotations.
    pub head: Recording,
    sources: Range<usize>,
    /// The input's own time column, which text carries on.
    time: Option<usize>,
}

impl Part {
    /// One file for all the sources.
    pub fn whole(path: &Path, input: &Recording, sources: &Recording) -> Self {
        Self::new(path.into(), input, sources, 0..sources.channels.len())
    }

    /// A file for one source, whose name is added to that of `path`.
    pub fn single(path: &Path, input: &Recording, sources: &Recording, source: usize) -> Self {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{}.", sources.channels[source].label));
        name.push(path.extension().unwrap_or_default());
        Self::new(path.with_file_name(name), input, sources, source..source + 1)
    }

    fn new(path: PathBuf, input: &Recording, all: &Recording, sources: Range<usize>) -> Self {
        let format = Format::of(&path);
        let time = input.channels.iter().position(|channel| channel.role == Role::Time);
        let time = time.filter(|_| format == Some(Format::Text));
        let channels = time.iter().map(|&time| &input.channels[time]);
        let channels: Vec<_> = channels.chain(&all.channels[sources.clone()]).cloned().collect();
        // The input keeps its annotations, so a format with no place for them loses nothing.
        let annotations = match format {
            Some(Format::Edf | Format::Bdf) => all.annotations.clone(),
            _ => Vec::new(),
        };
        let data = Array2::zeros((0, channels.len()));
        Self {
            path,
            head: Recording { data, rate: all.rate, channels, annotations },
            sources,
            time,
        }
    }

    /// This file's share of a stretch of the input and of its sources.
    pub fn samples<'a>(
        &self,
        input: ArrayView2<f64>,
        sources: ArrayView2<'a, f64>,
    ) -> CowArray<'a, f64, Ix2> {
        let sources = sources.slice_move(s![.., self.sources.clone()]);
        match self.time {
            Some(time) => concatenate![Axis(1), input.slice(s![.., time..=time]), sources].into(),
            None => sources.into(),
        }
    }
}
