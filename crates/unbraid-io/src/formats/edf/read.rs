use std::fs::File;
use std::io;
use std::path::Path;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use unbraid::kernel::parallel;
use unbraid::{Annotation, Channel};

use super::header::{DURATION, Header, RECORDS, Signal, VARIANT};
use super::{GAP, MISSING, PADDING, annotations};
use crate::binary::{Input, Scale};
use crate::blocks::{block, frames_in_share};
use crate::error::ensure;
use crate::limits::{ANNOTATION_BYTES, HELD_RATIO, check_channels, check_rate};
use crate::roles;
use crate::source::{Notes, Opened, Source, cut_short};

/// Records are read this many bytes at a time; a longer one is read signal by signal.
pub const READ_BYTES: usize = 1 << 19;

pub struct Edf {
    pub input: Input,
    pub header: Header,
    /// The signals that hold samples.
    pub signals: Vec<Signal>,
    pub records: usize,
    pub record_bytes: usize,
    /// Frames in one record: the sample count of the fastest signal.
    pub record_frames: usize,
    /// Whether the lowest code stands for a missing sample.
    pub marks_missing: bool,
}

pub fn open(path: &Path) -> io::Result<Opened> {
    let input = Input::open(path)?;
    let (header, mut notes) = (Header::read(&input)?, Notes::new());
    let signals = header.signals()?;
    let record_bytes = signals.last().map_or(0, |signal| signal.bytes.end);
    let (lists, signals): (Vec<_>, Vec<_>) = signals
        .into_iter()
        .filter(|signal| signal.samples > 0)
        .partition(Signal::holds_annotations);
    ensure!(!signals.is_empty(), "it holds no signals, only annotations");
    check_channels(signals.len())?;
    let record_frames = signals.iter().map(|signal| signal.samples).max().unwrap_or(0);
    let stored: usize = signals.iter().map(|signal| signal.samples).sum();
    ensure!(
        record_frames * signals.len() <= HELD_RATIO * stored,
        "its fastest signal has over {HELD_RATIO} times the mean rate, which is the limit"
    );
    let duration = header.number(DURATION, "duration of a record")?;
    let rate = check_rate(rate_of(record_frames, duration))?;

    let records = ((input.len - header.0.len() as u64) / record_bytes as u64) as usize;
    ensure!(records > 0, "it is cut short before the end of its first record");
    // The count is -1 while a recording is under way, and stays so if that ends abruptly.
    match header.number(RECORDS, "number of records")? {
        claimed if claimed > records as f64 => {
            notes.push(cut_short(records, claimed as u64, "records"))
        }
        claimed if claimed > 0.0 && claimed < records as f64 => notes.push(format!(
            "its header counts {claimed} records, but {records} are there, and all are read"
        )),
        _ => {}
    }
    let mut edf =
        Edf { input, header, signals, records, record_bytes, record_frames, marks_missing: false };
    let mut annotations = edf.annotations(&lists, duration, &mut notes)?;
    edf.marks_missing = annotations.iter().any(|annotation| annotation.text == MISSING);
    let mut frames = records * record_frames;
    let padding = annotations.iter().find(|annotation| annotation.text == PADDING);
    if let Some(end) = padding.map(|padding| (padding.onset * rate).round() as usize) {
        frames = if (frames - record_frames + 1..frames).contains(&end) { end } else { frames };
    }
    annotations.retain(|annotation| ![MISSING, PADDING].contains(&annotation.text.as_str()));
    let channels = edf.channels(duration, &mut notes);
    let mut opened = Opened { notes, ..Opened::new(channels, Some(rate), Some(frames), edf) };
    opened.head.annotations = annotations;
    Ok(opened)
}

/// The annotations alone, which are all that a hypnogram has.
pub fn read_annotations(path: &Path) -> io::Result<Vec<Annotation>> {
    let input = Input::open(path)?;
    let header = Header::read(&input)?;
    if header.signals()?.iter().any(|signal| !signal.holds_annotations()) {
        return open(path).map(|opened| opened.head.annotations);
    }
    ensure!(
        input.len <= ANNOTATION_BYTES as u64,
        "it is over the limit of {} MiB",
        ANNOTATION_BYTES >> 20
    );
    let mut found = Vec::new();
    annotations::parse(&input.bytes(header.0.len() as u64, ANNOTATION_BYTES)?, &mut found);
    Ok(found)
}

/// Divides by the decimal that the header spells, rather than by the nearest binary fraction.
fn rate_of(samples: usize, duration: f64) -> f64 {
    let ticks = (duration * 1e7).round();
    if ticks / 1e7 == duration { samples as f64 * 1e7 / ticks } else { samples as f64 / duration }
}

impl Edf {
    pub fn position(&self, record: usize) -> u64 {
        self.header.0.len() as u64 + record as u64 * self.record_bytes as u64
    }

    fn channels(&self, duration: f64, notes: &mut Notes) -> Vec<Channel> {
        let describe = |signal: &Signal| {
            let scale = signal.calibration.scale();
            if scale.is_none() {
                notes.push(format!(
                    "channel {} has an empty range, so its stored numbers are given unscaled",
                    signal.label
                ));
            }
            Channel {
                unit: signal.unit.clone(),
                resolution: Some(scale.map_or(1.0, |scale| scale.gain.abs())),
                rate: (signal.samples < self.record_frames)
                    .then(|| rate_of(signal.samples, duration)),
                ..roles::signal(&signal.label)
            }
        };
        let mut channels: Vec<Channel> = self.signals.iter().map(describe).collect();
        let samples: Vec<usize> = self.signals.iter().map(|signal| signal.samples).collect();
        roles::keep_main_rate(&mut channels, &samples, notes);
        channels
    }

    /// The annotations, timed as if the records had no gaps between them.
    fn annotations(
        &self,
        lists: &[Signal],
        duration: f64,
        notes: &mut Notes,
    ) -> io::Result<Vec<Annotation>> {
        let discontinuous = self.header.text(VARIANT).get(3..5) == Some("+D");
        // The stretches without a gap: when each starts by the clock, and in the samples.
        let mut stretches: Vec<(f64, f64)> = Vec::new();
        let (mut found, mut bytes) = (Vec::new(), Vec::new());
        for record in 0..if lists.is_empty() { 0 } else { self.records } {
            for (index, list) in lists.iter().enumerate() {
                self.input.fill(
                    self.position(record) + list.bytes.start as u64,
                    list.bytes.len(),
                    &mut bytes,
                )?;
                let Some(clock) = annotations::parse(&bytes, &mut found).filter(|_| index == 0)
                else {
                    continue;
                };
                let time = record as f64 * duration;
                let half_sample = 0.5 * duration / self.record_frames as f64;
                if stretches.last().is_none_or(|last| {
                    discontinuous && clock - last.0 - (time - last.1) > half_sample
                }) {
                    stretches.push((clock, time));
                }
            }
        }
        let in_samples = |clock: f64| {
            let next = stretches.partition_point(|stretch| stretch.0 <= clock).max(1);
            let (start, time) = stretches.get(next - 1).copied().unwrap_or_default();
            (clock - start + time).min(stretches.get(next).map_or(f64::MAX, |next| next.1))
        };
        for annotation in &mut found {
            let end = in_samples(annotation.onset + annotation.duration);
            annotation.onset = in_samples(annotation.onset);
            if stretches.len() > 1 {
                annotation.duration = (end - annotation.onset).max(0.0);
            }
        }
        if let [_, gaps @ ..] = &stretches[..]
            && !gaps.is_empty()
        {
            notes.push(format!(
                "it pauses {} times; the parts are joined, and each joint is annotated {GAP}",
                gaps.len()
            ));
            found.extend(gaps.iter().map(|gap| Annotation {
                onset: gap.1,
                duration: 0.0,
                text: GAP.into(),
            }));
        }
        Ok(found)
    }

    /// Fills `out` with the frames from `start`.
    fn decode(&self, start: usize, mut out: ArrayViewMut2<f64>) -> io::Result<()> {
        let (end, frames, width) =
            (start + out.nrows(), self.record_frames, self.header.encoding().width);
        let (together, last) = (READ_BYTES / self.record_bytes, end.div_ceil(frames));
        let (mut bytes, mut own) = (Vec::new(), Vec::new());
        for first in (start / frames..last).step_by(together.max(1)) {
            let records = first..last.min(first + together.max(1));
            if together > 0 {
                self.input.fill(
                    self.position(first),
                    records.len() * self.record_bytes,
                    &mut bytes,
                )?;
            }
            for (signal, column) in self.signals.iter().zip(out.columns_mut()) {
                let column = column.into_slice().expect("each channel is contiguous");
                for record in records.clone() {
                    let origin = record * frames;
                    let wanted = start.max(origin) - origin..end.min(origin + frames) - origin;
                    let place = &mut column[origin + wanted.start - start..][..wanted.len()];
                    let sample = |frame: usize| frame * signal.samples / frames;
                    let samples = sample(wanted.start)..sample(wanted.end - 1) + 1;
                    let at = signal.bytes.start + samples.start * width;
                    let stored = if together > 0 {
                        &bytes[(record - first) * self.record_bytes + at..][..samples.len() * width]
                    } else {
                        self.input.fill(
                            self.position(record) + at as u64,
                            samples.len() * width,
                            &mut bytes,
                        )?;
                        &bytes
                    };
                    if signal.samples == frames {
                        self.physical(signal, stored, place);
                    } else {
                        own.resize(samples.len(), 0.0);
                        self.physical(signal, stored, &mut own);
                        place
                            .iter_mut()
                            .zip(wanted)
                            .for_each(|(value, frame)| *value = own[sample(frame) - samples.start]);
                    }
                }
            }
        }
        Ok(())
    }

    pub fn physical(&self, signal: &Signal, stored: &[u8], values: &mut [f64]) {
        let (encoding, scale) =
            (self.header.encoding(), signal.calibration.scale().unwrap_or(Scale::NONE));
        encoding.decode(stored, scale, values);
        if self.marks_missing {
            let missing = scale.physical(encoding.range().0 as f64);
            values
                .iter_mut()
                .filter(|value| **value == missing)
                .for_each(|value| *value = f64::NAN);
        }
    }
}

impl Source for Edf {
    fn read(&mut self, start: usize, frames: usize, _: &mut Notes) -> io::Result<Array2<f64>> {
        let mut data = block(frames, self.signals.len(), true)?;
        let share = frames_in_share(frames, self.signals.len());
        let shares = (start..).step_by(share).zip(data.axis_chunks_iter_mut(Axis(0), share));
        parallel::map(shares, |(start, out)| self.decode(start, out))
            .into_iter()
            .collect::<io::Result<()>>()?;
        Ok(data)
    }

    fn rewrite(
        &self,
        data: ArrayView2<f64>,
        out: &mut File,
        notes: &mut Notes,
    ) -> io::Result<bool> {
        super::rewrite::rewrite(self, data, out, notes)
    }
}
