//! WAV: RIFF, big-endian RIFX, and RF64 (EBU Tech 3306) for files over 4 GiB.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use ndarray::ArrayView2;
use unbraid::{Channel, Recording, Role};

use crate::binary::{Encoding, Input, Kind, Packed, Scale, extents, nearest, write_frames};
use crate::error::{bail, ensure};
use crate::limits::{check_channels, check_rate};
use crate::roles::numbered;
use crate::source::{Notes, Opened, Sink, cut_short};

const PCM: u64 = 1;
const FLOAT: u64 = 3;
const A_LAW: u64 = 6;
const MU_LAW: u64 = 7;
const EXTENSIBLE: u64 = 0xFFFE;
/// Real files have a dozen chunks. This bounds the walk through one that is all padding.
const MOST_CHUNKS: usize = 4096;
/// Programs that write to a pipe cannot go back to fill in the length, and leave one of these.
const UNKNOWN_LENGTHS: [u64; 4] = [0xFFFF_FFFF, 0x7FFF_FFFF, 0x7FFF_F000, 0x8000_0000];

/// The unsigned number in `bytes`.
fn number(bytes: &[u8], big_endian: bool) -> u64 {
    let shift_in = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
    if big_endian { bytes.iter().fold(0, shift_in) } else { bytes.iter().rev().fold(0, shift_in) }
}

pub fn open(path: &Path) -> io::Result<Opened> {
    let input = Input::open(path)?;
    let riff = input.bytes(0, 12)?;
    let known = matches!(riff.get(..4), Some(b"RIFF" | b"RIFX" | b"RF64" | b"BW64"));
    ensure!(
        known && riff.get(8..) == Some(b"WAVE"),
        "it does not start as a WAV file does; check its extension"
    );
    let big_endian = riff.starts_with(b"RIFX");
    let (mut format, mut data, mut long_length, mut offset) = (None, None, None, 12);
    for _ in 0..MOST_CHUNKS {
        let chunk = input.bytes(offset, 48)?;
        let Some((name, body)) = chunk.split_at_checked(8) else { break };
        let mut length = number(&name[4..], big_endian);
        match &name[..4] {
            b"fmt " => format = Some(body[..body.len().min(length as usize)].to_vec()),
            b"ds64" => long_length = body.get(8..16).map(|bytes| number(bytes, false)),
            b"data" => {
                length = long_length.filter(|_| length == 0xFFFF_FFFF).unwrap_or(length);
                data = Some((offset + 8, length));
            }
            _ => {}
        }
        if format.is_some() && data.is_some() {
            break;
        }
        offset = (offset + 8 + length % 2).saturating_add(length);
    }
    let (Some(format), Some((offset, length))) = (format, data) else {
        bail!("it ends before its samples begin; the file is cut short or damaged");
    };
    let (encoding, channels, rate, bits) = read_format(&format, big_endian)?;
    let (frame_bytes, present) = ((encoding.width * channels) as u64, input.len - offset);
    // A recorder that was stopped abruptly leaves both lengths at their first values.
    let unfinished = length == 0 && number(&riff[4..8], big_endian) + 8 != input.len;
    let piped = UNKNOWN_LENGTHS.iter().any(|&mark| mark.wrapping_sub(length) < frame_bytes);
    let claimed = if unfinished || piped { present } else { length } / frame_bytes;
    let frames = claimed.min(present / frame_bytes) as usize;
    let resolution = (encoding.kind != Kind::Float).then(|| 0.5_f64.powi(bits - 1));
    let packed =
        Packed { input, offset, encoding, scale: scale(encoding), frames, channels, planar: false };
    let mut opened =
        Opened::new(numbered(channels, Role::Audio, resolution), Some(rate), Some(frames), packed);
    opened.notes.extend(((frames as u64) < claimed).then(|| cut_short(frames, claimed, "samples")));
    Ok(opened)
}

/// The encoding, channel count, rate and bits in use, from the `fmt ` chunk.
fn read_format(chunk: &[u8], big_endian: bool) -> io::Result<(Encoding, usize, f64, i32)> {
    ensure!(chunk.len() >= 16, "its format chunk is cut short");
    let field = |at: usize, len: usize| {
        chunk.get(at..at + len).map_or(0, |bytes| number(bytes, big_endian))
    };
    let (channels, alignment, bits) =
        (field(2, 2) as usize, field(12, 2) as usize, field(14, 2) as usize);
    check_channels(channels)?;
    let (tag, used_bits) = match field(0, 2) {
        EXTENSIBLE => (field(24, 4), field(18, 2) as usize),
        tag => (tag, bits),
    };
    // The block alignment tells how wide a sample's container is, unless it is plainly wrong.
    let (needed, container) = (bits.div_ceil(8), alignment / channels);
    let width = if alignment % channels == 0 && container >= needed { container } else { needed };
    let kind = match (tag, width) {
        (PCM, 1) => Kind::Unsigned,
        (PCM, 2..=8) => Kind::Signed,
        (FLOAT, 4 | 8) => Kind::Float,
        (A_LAW, 1) => Kind::ALaw,
        (MU_LAW, 1) => Kind::MuLaw,
        _ => bail!(
            "its samples are compressed or unusual (format {tag:#x}, {bits} bits); convert it to PCM, for example with sox"
        ),
    };
    let bits = if (1..=8 * width).contains(&used_bits) { used_bits } else { 8 * width };
    Ok((
        Encoding { kind, width, big_endian },
        channels,
        check_rate(field(4, 4) as f64)?,
        bits as i32,
    ))
}

/// Whole numbers span ±1.
pub fn scale(encoding: Encoding) -> Scale {
    match encoding.kind {
        Kind::Float => Scale::NONE,
        Kind::Unsigned => Scale { gain: 1.0 / 128.0, offset: -1.0 },
        _ => Scale::by(-1.0 / encoding.range().0 as f64),
    }
}

pub fn whole_rate(rate: f64) -> io::Result<u32> {
    let whole = rate.round() as u32;
    ensure!(
        (f64::from(whole) / rate - 1.0).abs() < 1e-9,
        "WAV cannot hold a rate of {rate} Hz, which is no whole number; write .edf or .csv"
    );
    Ok(whole)
}

/// Whole numbers for sound that came as such and still is. Otherwise floats, which cannot clip:
/// 32 bits, or 64 where an offset or a fine resolution would use those up.
pub fn encoding_for(channels: &[Channel], data: ArrayView2<f64>) -> Encoding {
    let holds = |encoding: &Encoding| {
        let (Scale { gain, .. }, (least, greatest)) = (scale(*encoding), encoding.range());
        let exact =
            |value: &f64| nearest(value / gain).clamp(least, greatest) as f64 * gain == *value;
        channels
            .iter()
            .all(|channel| channel.role == Role::Audio && channel.resolution >= Some(gain))
            && data.fold(true, |all, value| all && exact(value))
    };
    if let Some(whole) = [Encoding::I16, Encoding::I24].into_iter().find(holds) {
        return whole;
    }
    let extents = extents(data);
    let fits_f32 = channels.iter().zip(extents).all(|(channel, (least, greatest))| {
        let (largest, span) = (least.abs().max(greatest.abs()), greatest - least);
        let needed = channel.resolution.unwrap_or(span).min(span / 65536.0);
        span <= 0.0
            || (largest < f64::from(f32::MAX)
                && (largest * f64::from(f32::EPSILON)).max(1e-44) <= needed)
    });
    if fits_f32 { Encoding::F32 } else { Encoding::F64 }
}

pub struct Writer {
    encoding: Encoding,
    channels: u16,
    rate: u32,
    frames: u64,
}

impl Writer {
    pub fn new(head: &Recording, encoding: Encoding, out: &mut File) -> io::Result<Self> {
        let (channels, rate) = (head.channels.len() as u16, whole_rate(head.rate.unwrap_or(0.0))?);
        let writer = Self { encoding, channels, rate, frames: 0 };
        out.write_all(&writer.header())?;
        Ok(writer)
    }

    fn frame_bytes(&self) -> u16 {
        self.channels * self.encoding.width as u16
    }

    /// Always the same length: a `JUNK` chunk keeps the room that RF64 needs.
    fn header(&self) -> Vec<u8> {
        let float = self.encoding.kind == Kind::Float;
        let data = self.frames * u64::from(self.frame_bytes());
        let riff = if float { 86 } else { 72 } + data + data % 2;
        let long = riff >= u64::from(u32::MAX);
        let short = |length: u64| if long { u32::MAX } else { length as u32 }.to_le_bytes();
        let lengths = if long { [riff, data, self.frames] } else { [0; 3] }.map(u64::to_le_bytes);
        let extension = [&[0, 0][..], b"fact", &4_u32.to_le_bytes(), &short(self.frames)].concat();
        [
            if long { &b"RF64"[..] } else { b"RIFF" },
            &short(riff),
            if long { b"WAVEds64" } else { b"WAVEJUNK" },
            &28_u32.to_le_bytes(),
            lengths.as_flattened(),
            &[0; 4],
            b"fmt ",
            &if float { 18_u32 } else { 16 }.to_le_bytes(),
            &(if float { FLOAT } else { PCM } as u16).to_le_bytes(),
            &self.channels.to_le_bytes(),
            &self.rate.to_le_bytes(),
            &self.rate.saturating_mul(self.frame_bytes().into()).to_le_bytes(),
            &self.frame_bytes().to_le_bytes(),
            &(8 * self.encoding.width as u16).to_le_bytes(),
            if float { &extension } else { &[] },
            b"data",
            &short(data),
        ]
        .concat()
    }
}

impl Sink for Writer {
    fn push(&mut self, block: ArrayView2<f64>, out: &mut File) -> io::Result<()> {
        self.frames += block.nrows() as u64;
        let misfits = write_frames(block, self.encoding, scale(self.encoding), out)?;
        ensure!(misfits == 0, "some samples are too large for WAV; write .npy");
        Ok(())
    }

    fn finish(&mut self, out: &mut File, _: &mut Notes) -> io::Result<()> {
        if self.frames * u64::from(self.frame_bytes()) % 2 == 1 {
            out.write_all(&[0])?;
        }
        out.rewind()?;
        out.write_all(&self.header())
    }
}
