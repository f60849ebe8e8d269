use std::io;
use std::str::FromStr;

use crate::error::{bail, ensure};
use crate::limits::{HELD_RATIO, check_channels, check_rate};

pub struct Header {
    pub rate: f64,
    pub frames: Option<usize>,
    pub signals: Vec<Signal>,
}

#[derive(Clone)]
pub struct Signal {
    pub file: String,
    pub format: u16,
    /// Samples in each frame.
    pub per_frame: usize,
    /// Frames by which it lags in the file.
    pub skew: usize,
    /// Bytes before the samples.
    pub offset: u64,
    /// Steps for each physical unit.
    pub gain: f64,
    /// The stored value of a physical zero.
    pub baseline: f64,
    /// The first sample, from which format 8 counts its differences.
    pub initial: f64,
    pub unit: String,
    pub label: String,
}

fn parse<T: FromStr>(text: Option<&str>, name: &str) -> io::Result<Option<T>> {
    match text.map(str::parse) {
        Some(Err(_)) => bail!("its header is damaged: the {name} is {:?}", text.unwrap_or("")),
        parsed => Ok(parsed.and_then(Result::ok)),
    }
}

/// Cuts what follows `mark` off the end of `text`.
fn suffix<'a>(text: &mut &'a str, mark: char) -> Option<&'a str> {
    let (rest, suffix) = text.split_once(mark)?;
    *text = rest;
    Some(suffix)
}

impl Header {
    /// `name signals [rate[/counter] [frames …]]`, then a line for each signal.
    pub fn parse(text: &str) -> io::Result<Self> {
        let mut lines =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut record = lines.next().unwrap_or("").split_whitespace();
        ensure!(
            !record.next().unwrap_or("").contains('/'),
            "it lists the segments of a record; open the header of one segment"
        );
        let count = parse(record.next(), "number of signals")?.unwrap_or(0);
        check_channels(count)?;
        let rate = parse(record.next().and_then(|rate| rate.split('/').next()), "sampling rate")?;
        let frames = parse(record.next(), "number of samples")?.filter(|&frames| frames > 0);
        let signals = lines
            .zip(1..=count)
            .map(|(line, number)| Signal::parse(line, number))
            .collect::<io::Result<Vec<_>>>()?;
        ensure!(
            signals.len() == count,
            "its header describes {} of its {count} signals",
            signals.len()
        );
        Ok(Self { rate: check_rate(rate.unwrap_or(250.0))?, frames, signals })
    }
}

impl Signal {
    /// `file format[xN][:skew][+offset] [gain[(baseline)][/unit] [bits [zero [initial [checksum
    /// [block [description]]]]]]]`
    fn parse(line: &str, number: usize) -> io::Result<Self> {
        let mut fields = line.split_whitespace();
        let (file, mut format) = (fields.next().unwrap_or("").into(), fields.next().unwrap_or(""));
        let offset = parse(suffix(&mut format, '+'), "byte offset")?.unwrap_or(0);
        let skew = parse::<u32>(suffix(&mut format, ':'), "skew")?.unwrap_or(0) as usize;
        let per_frame =
            parse(suffix(&mut format, 'x'), "number of samples in a frame")?.unwrap_or(1);
        ensure!(
            (1..=HELD_RATIO).contains(&per_frame),
            "a signal has {per_frame} samples in a frame, and the limit is {HELD_RATIO}"
        );
        let mut gain = fields.next().unwrap_or("0");
        let unit = suffix(&mut gain, '/').unwrap_or("mV").into();
        let baseline = parse::<i32>(
            suffix(&mut gain, '(').map(|rest| rest.trim_end_matches(')')),
            "baseline",
        )?;
        let zero = parse::<i32>(fields.nth(1), "zero level")?.unwrap_or(0);
        let initial = parse(fields.next(), "initial value")?.unwrap_or(zero).into();
        let label = fields.skip(2).collect::<Vec<_>>().join(" ");
        Ok(Self {
            file,
            format: parse(Some(format), "signal format")?.unwrap_or(0),
            per_frame,
            skew,
            offset,
            // Zero stands for an uncalibrated signal, which gets the default.
            gain: parse(Some(gain), "gain")?.filter(|gain: &f64| gain.is_normal()).unwrap_or(200.0),
            baseline: baseline.unwrap_or(zero).into(),
            initial,
            unit,
            label: if label.is_empty() { format!("ch{number}") } else { label },
        })
    }
}
