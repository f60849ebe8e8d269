//! FLAC, decoded by Symphonia.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use ndarray::Array2;
use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::MediaSourceStream;
use unbraid::Role;

use crate::error::{bail, ensure, invalid};
use crate::limits::{check_channels, check_rate};
use crate::roles::numbered;
use crate::source::{Notes, Opened, Source, cut_short};

struct Flac {
    packets: Box<dyn FormatReader>,
    decoder: Box<dyn AudioDecoder>,
    channels: usize,
    /// The length that the header gives, which is not trusted with memory.
    claimed: u64,
    decoded: usize,
    ended: bool,
    ready: VecDeque<f64>,
}

fn damaged(error: Error) -> io::Error {
    invalid(format!("it is not FLAC, or is damaged ({error})"))
}

pub fn open(path: &Path) -> io::Result<Opened> {
    let stream = MediaSourceStream::new(Box::new(File::open(path)?), Default::default());
    let packets = symphonia::default::get_probe()
        .probe(&Hint::new(), stream, Default::default(), Default::default())
        .map_err(damaged)?;
    let track = packets.default_track(TrackType::Audio);
    let Some((track, audio)) =
        track.and_then(|track| Some((track, track.codec_params.as_ref()?.audio()?)))
    else {
        bail!("it holds no sound")
    };
    let decoder = symphonia::default::get_codecs()
        .make_audio_decoder(audio, &AudioDecoderOptions::default())
        .map_err(damaged)?;
    let (channels, rate) = (
        audio.channels.as_ref().map_or(0, |channels| channels.count()),
        check_rate(audio.sample_rate.unwrap_or(0).into())?,
    );
    check_channels(channels)?;
    let resolution = audio.bits_per_sample.map(|bits| 0.5_f64.powi(bits as i32 - 1));
    let claimed = track.num_frames.unwrap_or(0);
    let flac = Flac {
        packets,
        decoder,
        channels,
        claimed,
        decoded: 0,
        ended: false,
        ready: VecDeque::new(),
    };
    Ok(Opened::new(numbered(channels, Role::Audio, resolution), Some(rate), None, flac))
}

impl Source for Flac {
    fn read(&mut self, _: usize, frames: usize, notes: &mut Notes) -> io::Result<Array2<f64>> {
        let mut samples: Vec<f64> = Vec::new();
        while !self.ended && self.ready.len() / self.channels < frames {
            let packet = match self.packets.next_packet() {
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => None,
                packet => packet.map_err(damaged)?,
            };
            let Some(packet) = packet else {
                notes.extend(
                    (self.claimed > self.decoded as u64)
                        .then(|| cut_short(self.decoded, self.claimed, "samples")),
                );
                self.ended = true;
                break;
            };
            // The library passes over a damaged frame, which would shift all that follows.
            ensure!(
                packet.pts.get() == self.decoded as i64,
                "it is damaged after sample {}",
                self.decoded
            );
            let sound = self.decoder.decode(&packet).map_err(damaged)?;
            ensure!(
                sound.num_planes() == self.channels,
                "its number of channels changes after sample {}",
                self.decoded
            );
            sound.copy_to_vec_interleaved(&mut samples);
            self.decoded += sound.frames();
            self.ready.try_reserve(samples.len()).map_err(|_| ErrorKind::OutOfMemory)?;
            self.ready.extend(&samples);
        }
        let rows = frames.min(self.ready.len() / self.channels);
        let values = if rows < frames {
            std::mem::take(&mut self.ready).into()
        } else {
            self.ready.drain(..rows * self.channels).collect()
        };
        Ok(Array2::from_shape_vec((rows, self.channels), values).expect("the sizes agree"))
    }
}
