//! Writing EDF+C and BDF+C, with a range of its own for each channel.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use ndarray::{ArrayView2, s};
use unbraid::{Annotation, Channel, Recording};

use super::calibration::{Calibration, spell};
use super::header::{self, Header};
use super::survey::{Fetch, Survey};
use super::{MISSING, PADDING, annotations};
use crate::binary::{Encoding, Input, Packed, Scale, write_frames};
use crate::blocks::frames_in_cache;
use crate::error::ensure;
use crate::pipeline::write_in_order;
use crate::source::{Notes, Sink};

/// The most bytes of samples in a record, as the standard advises.
const RECORD_BYTES: usize = 61_440;

pub fn write(
    head: &Recording,
    data: ArrayView2<f64>,
    encoding: Encoding,
    out: &mut File,
    notes: &mut Notes,
) -> io::Result<()> {
    let fetch = |frames: Range<usize>| Ok(data.slice(s![frames, ..]).into());
    write_fetched(head, data.nrows(), &fetch, encoding, out, notes)
}

/// Puts blocks aside in a nameless file, and writes them when their range is known.
pub struct Writer {
    head: Recording,
    encoding: Encoding,
    aside: File,
    frames: usize,
}

impl Writer {
    pub fn new(head: &Recording, encoding: Encoding, path: &Path) -> io::Result<Self> {
        let Recording { rate, channels, annotations, .. } = head;
        let head = Recording {
            rate: *rate,
            channels: channels.clone(),
            annotations: annotations.clone(),
            ..Recording::default()
        };
        // The system's temporary folder may live in memory.
        let aside = tempfile::tempfile_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        Ok(Self { head, encoding, aside, frames: 0 })
    }
}

impl Sink for Writer {
    fn push(&mut self, block: ArrayView2<f64>, _: &mut File) -> io::Result<()> {
        self.frames += block.nrows();
        write_frames(block, Encoding::F64, Scale::NONE, &mut self.aside).map(drop)
    }

    fn finish(&mut self, out: &mut File, notes: &mut Notes) -> io::Result<()> {
        let (input, frames, channels) =
            (Input::new(self.aside.try_clone()?)?, self.frames, self.head.channels.len());
        let aside = Packed {
            input,
            offset: 0,
            encoding: Encoding::F64,
            scale: Scale::NONE,
            frames,
            channels,
            planar: false,
        };
        let fetch = |frames: Range<usize>| Ok(aside.frames(frames.start, frames.len())?.into());
        write_fetched(&self.head, frames, &fetch, self.encoding, out, notes)
    }
}

fn write_fetched(
    head: &Recording,
    frames: usize,
    fetch: &Fetch,
    encoding: Encoding,
    out: &mut File,
    notes: &mut Notes,
) -> io::Result<()> {
    ensure!(frames > 0, "there are no samples to write");
    let (channels, rate) =
        (head.channels.len(), head.rate.expect("the format's check asks for a rate"));
    let (record_frames, duration) =
        record_length(frames, rate, RECORD_BYTES / encoding.width / channels)?;
    let records = frames.div_ceil(record_frames);
    ensure!(records < 100_000_000, "it is too long for EDF; write .npy");
    let survey = Survey::of(&head.channels, frames, fetch)?;

    // The duration is rounded, and these marks must land on their frames.
    let rate = record_frames as f64 / duration;
    let span = |frames: Range<usize>, text: &str| Annotation {
        onset: frames.start as f64 / rate,
        duration: frames.len() as f64 / rate,
        text: text.into(),
    };
    let mut marks: Vec<Annotation> =
        survey.missing.iter().map(|frames| span(frames.clone(), MISSING)).collect();
    if !marks.is_empty() {
        notes.push(format!(
            "missing samples are stored as the lowest code, and annotated {MISSING}"
        ));
    }
    if records * record_frames > frames {
        marks.push(span(frames..records * record_frames, PADDING));
        notes.push(format!(
            "the last record is filled up with {} samples, annotated {PADDING}",
            records * record_frames - frames
        ));
    }
    let lists = spread(head.annotations.iter().chain(&marks), records, duration)?;
    let list_bytes = lists.iter().map(Vec::len).max().unwrap_or(0).next_multiple_of(encoding.width);

    let calibrations = survey.calibrations(&head.channels, encoding, notes)?;
    let mut header = describe(&head.channels, encoding, notes);
    header.set(header::RECORDS, records);
    header.set(header::DURATION, duration);
    let (lowest, highest) = encoding.range();
    let unused = Calibration { physical: (-1.0, 1.0), digital: (lowest as f64, highest as f64) };
    let signals = calibrations.iter().map(|&calibration| (calibration, record_frames));
    for (signal, (calibration, samples)) in
        signals.chain([(unused, list_bytes / encoding.width)]).enumerate()
    {
        header.calibrate(signal, calibration);
        header.set(header.place(signal, header::SAMPLES), samples);
    }
    out.write_all(&header.0)?;

    let signal_bytes = record_frames * encoding.width;
    let record_bytes = channels * signal_bytes + list_bytes;
    let together = (frames_in_cache(channels) / record_frames).max(1);
    let encode = |first: usize, bytes: &mut Vec<u8>| {
        let records = first..records.min(first + together);
        let block = fetch(first * record_frames..frames.min(records.end * record_frames))?;
        bytes.resize(records.len() * record_bytes, 0);
        let mut values = Vec::new();
        for (column, calibration) in calibrations.iter().enumerate() {
            let scale = calibration.scale().expect("the calibration was checked");
            let (low, high) = calibration.digital;
            let per_unit = scale.gain.recip();
            values.resize(block.nrows(), 0.0);
            ndarray::aview_mut1(&mut values).assign(&block.column(column));
            for value in &mut values {
                let stored = ((*value - scale.offset) * per_unit).clamp(low, high);
                *value = if value.is_nan() { lowest as f64 } else { stored };
            }
            values.resize(records.len() * record_frames, values[values.len() - 1]);
            for (values, record) in values.chunks(record_frames).zip(bytes.chunks_mut(record_bytes))
            {
                encoding.encode(
                    values,
                    Scale::NONE,
                    &mut record[column * signal_bytes..][..signal_bytes],
                );
            }
        }
        for (list, record) in lists[records].iter().zip(bytes.chunks_mut(record_bytes)) {
            record[channels * signal_bytes..][..list.len()].copy_from_slice(list);
        }
        Ok(())
    };
    write_in_order((0..records).step_by(together), encode, out)
}

/// Frames in a record, and its duration, which has eight characters. Best is a length near one
/// second that gives the rate exactly and leaves no frames over.
fn record_length(frames: usize, rate: f64, advised: usize) -> io::Result<(usize, f64)> {
    let ideal = rate.clamp(1.0, advised.max(1) as f64);
    let duration = |length: usize| {
        let seconds = length as f64 / rate;
        let digits = (seconds as u64).max(1).ilog10() + 1;
        let scale = f64::from(10_u32.pow(7_u32.saturating_sub(digits)));
        let rounded = (seconds * scale).round() / scale;
        (rounded, (rounded / seconds - 1.0).abs())
    };
    // Each record costs some bytes of annotation, so very short ones are no good.
    let lengths = || {
        ((ideal / 64.0).ceil() as usize..=(10.0 * ideal) as usize)
            .chain([frames].into_iter().filter(|&all| all <= 10 * advised))
    };
    let rank = |&length: &usize| {
        let ((seconds, error), distance) = (duration(length), (length as f64 / ideal).ln().abs());
        let inexact = if error < 1e-12 { 0 } else { error.to_bits() };
        // Other readers divide, and show a rate such as 8000.000000000001 if that rounds badly.
        (
            inexact,
            !frames.is_multiple_of(length),
            length as f64 / seconds != rate,
            distance.to_bits(),
        )
    };
    let length = lengths().min_by_key(rank).unwrap_or(1);
    let (seconds, error) = duration(length);
    // Annotations are timed to the nanosecond, and must tell the frames apart.
    ensure!(
        rate <= 1e8 && error < 1e-6 && spell(seconds) == Some(seconds.to_string()),
        "EDF cannot hold a rate of {rate} Hz; write .npy or .csv"
    );
    Ok((length, seconds))
}

/// The annotation signal's bytes for each record. Every record is as long as the fullest, and
/// any record may hold any annotation, so they are spread evenly.
fn spread<'a>(
    annotations: impl Iterator<Item = &'a Annotation>,
    records: usize,
    duration: f64,
) -> io::Result<Vec<Vec<u8>>> {
    let annotations: Vec<&Annotation> = annotations.collect();
    let mut lists: Vec<Vec<u8>> =
        (0..records).map(|record| annotations::record_start(record as f64 * duration)).collect();
    for (index, annotation) in annotations.iter().enumerate() {
        ensure!(
            (annotation.onset + annotation.duration).is_finite(),
            "the annotation {:?} has no finite time",
            annotation.text
        );
        lists[index * records / annotations.len()].extend(annotations::list(annotation));
    }
    Ok(lists)
}

/// A header with the labels and units, and the standard's values for what is not known.
fn describe(channels: &[Channel], encoding: Encoding, notes: &mut Notes) -> Header {
    let name = if encoding == Encoding::I24 { "BDF" } else { "EDF" };
    let mut header = Header::blank(channels.len() + 1, encoding);
    header.set(header::PATIENT, "X X X X");
    header.set(header::RECORDING, "Startdate X X X X");
    header.set(header::START, "01.01.8500.00.00");
    header.set(header::VARIANT, format!("{name}+C"));
    header.set(header.place(channels.len(), header::LABEL), format!("{name} Annotations"));
    let mut changed = Vec::new();
    for (signal, channel) in channels.iter().enumerate() {
        for (field, text) in [(header::LABEL, &channel.label), (header::UNIT, &channel.unit)] {
            let (place, text) = (
                header.place(signal, field),
                text.trim().replace(['µ', 'μ'], "u").replace('°', "deg"),
            );
            let ascii = text
                .replace(|c: char| !c.is_ascii() || c.is_control(), "_")
                .replace("DF Annotations", "DF_Annotations");
            header.set(place.clone(), ascii);
            if header.text(place.clone()) != text {
                changed.push(format!("{text:?} as {:?}", header.text(place)));
            }
        }
    }
    if !changed.is_empty() {
        notes.push(format!(
            "labels and units must be short ASCII, so it has {}",
            changed.join(", ")
        ));
    }
    header
}
