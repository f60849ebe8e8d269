//! Several files side by side, as the channels of one recording.

use std::io;
use std::path::PathBuf;

use ndarray::{Array2, s};

use crate::blocks::block;
use crate::error::{At, bail};
use crate::limits::check_channels;
use crate::source::{Notes, Opened, Source};
use crate::{Error, Result};

/// Recorders that start together may stop a moment apart. A larger share means separate takes.
const LENGTH_TOLERANCE: f64 = 0.01;

struct Joined(Vec<(PathBuf, Box<dyn Source>)>);

pub fn join(mut parts: Vec<(PathBuf, Opened)>) -> Result<Opened> {
    for (path, part) in &mut parts {
        if part.head.sensors().len() > 1 && !part.head.is_audio() {
            return Err(Error::Format(format!(
                "{} has several channels; files are joined as one recording only if each is sound or holds one channel, so give one file at a time",
                path.display()
            )));
        }
        if part.samples.is_none() {
            let data = part.source.read(0, usize::MAX, &mut part.notes).at(path)?;
            (part.samples, part.source) = (Some(data.nrows()), Box::new(data));
        }
    }
    let (first_path, first) = &parts[0];
    let rate = first.head.rate;
    if let Some((path, other)) = parts.iter().find(|(_, part)| part.head.rate != rate) {
        let hertz = |rate: Option<f64>| rate.map_or("no rate".into(), |rate| format!("{rate} Hz"));
        return Err(Error::Format(format!(
            "{} has {} but {} has {}; the files of one recording need the same rate",
            first_path.display(),
            hertz(rate),
            path.display(),
            hertz(other.head.rate)
        )));
    }
    let lengths = || parts.iter().map(|(path, part)| (part.samples.unwrap_or(0), path.display()));
    let (samples, shortest) = lengths().min_by_key(|length| length.0).expect("there are parts");
    let (most, longest) = lengths().max_by_key(|length| length.0).expect("there are parts");
    let mismatch = format!("{shortest} has {samples} samples but {longest} has {most}");
    if (most - samples) as f64 > LENGTH_TOLERANCE * most as f64 {
        return Err(Error::Format(format!(
            "{mismatch}; the files of one recording must be made together and be equally long"
        )));
    }
    let mut notes = Vec::from_iter(
        (most > samples).then(|| format!("{mismatch}; all are cut to the shortest")),
    );
    let (mut channels, mut annotations, mut companions, mut sources) =
        (vec![], vec![], vec![], vec![]);
    for (path, part) in parts {
        let (stem, alone) =
            (path.file_stem().unwrap_or_default().display(), part.head.channels.len() == 1);
        channels.extend(part.head.channels.into_iter().map(|mut channel| {
            channel.label =
                if alone { stem.to_string() } else { format!("{stem} {}", channel.label) };
            channel
        }));
        check_channels(channels.len()).at(&path)?;
        annotations.extend(part.head.annotations);
        notes.extend(part.notes.iter().map(|note| format!("{}: {note}", path.display())));
        companions.extend(part.companions);
        sources.push((path, part.source));
    }
    let mut joined =
        Opened { notes, companions, ..Opened::new(channels, rate, Some(samples), Joined(sources)) };
    joined.head.annotations = annotations;
    Ok(joined)
}

impl Source for Joined {
    fn read(&mut self, start: usize, frames: usize, notes: &mut Notes) -> io::Result<Array2<f64>> {
        let mut parts = Vec::new();
        for (path, source) in &mut self.0 {
            match source.read(start, frames, notes) {
                Ok(part) => parts.push(part),
                Err(error) => bail!("in {}, {error}", path.display()),
            }
        }
        let mut data = block(frames, parts.iter().map(|part| part.ncols()).sum(), true)?;
        let mut column = 0;
        for part in parts {
            data.slice_mut(s![.., column..column + part.ncols()]).assign(&part);
            column += part.ncols();
        }
        Ok(data)
    }
}
