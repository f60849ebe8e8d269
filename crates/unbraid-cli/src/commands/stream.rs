//! `unbraid stream`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;
use unbraid::dsp::Band;
use unbraid::separate::{Method, Online, OnlineSettings, Stream};
use unbraid_io::{FrameFormat, Model, Outputs};

use crate::console::Console;
use crate::models::resumed;
use crate::options::one_of;
use crate::pipe::Frames;

/// Sources have unit variance; this leaves 24 dB for their peaks in 16 bits.
const S16_GAIN: f64 = 1.0 / 16.0;

/// Separate raw frames from standard input to standard output, as they arrive
#[derive(clap::Args)]
pub struct Live {
    /// Values in each frame [default: the model's]
    #[arg(long, value_name = "N", required_unless_present = "model")]
    channels: Option<usize>,
    /// How frames are written, in and out: f32le, s16le or csv
    #[arg(long, default_value = "f32le")]
    format: FrameFormat,
    /// The learning rule
    #[arg(long, default_value = "online", value_parser = one_of::<Method>(&["auto", "online", "kurtosis", "fixed"]), ignore_case = true, conflicts_with = "model")]
    method: Method,
    /// How many sources to write [default: one for each channel]
    #[arg(long, value_name = "N", conflicts_with = "model")]
    components: Option<usize>,
    /// Write the channels without these components, instead of the sources
    #[arg(long, value_delimiter = ',', value_name = "0,3")]
    remove: Option<Vec<usize>>,
    /// Filter to this band in Hz first, causally; either side may be empty
    #[arg(long, value_name = "LO:HI")]
    band: Option<Band>,
    /// Frames per second, which --band needs, and which tell what counts as drift
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
    /// Multiply the output by this [default: 1, or 0.0625 for sources in s16le]
    #[arg(long, value_name = "G")]
    gain: Option<f64>,
    /// Start from this saved separation or stream
    #[arg(long, value_name = "M")]
    model: Option<PathBuf>,
    /// Save the state at the end, on Ctrl-C, or when the output closes
    #[arg(long, value_name = "M")]
    save_model: Option<PathBuf>,
    /// Seeds the starting point
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
}

impl Live {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut stream = self.start()?;
        let channels = stream.online.channels();
        // Saving over the state that a stream resumed from is how it is carried on, so that is allowed.
        let mut outputs = Outputs::default();
        self.save_model.iter().try_for_each(|path| outputs.reserve_document(path))?;
        let gain =
            self.gain.unwrap_or(if self.format == FrameFormat::S16le && self.remove.is_none() {
                S16_GAIN
            } else {
                1.0
            });
        let mut separate = |chunk: &mut ndarray::Array2<f64>| match &self.remove {
            Some(components) => stream.clean(chunk, components),
            None => stream.sources(chunk),
        };
        separate(&mut ndarray::Array2::zeros((0, channels)))?;

        let (mut frames, mut count) = (Frames::from_stdin(self.format, channels)?, 0);
        let clipped = frames.relay(self.format, |mut chunk| {
            count += chunk.nrows();
            let output = separate(&mut chunk)?;
            Ok(if gain == 1.0 { output } else { output * gain })
        })?;
        if let Some(path) = &self.save_model {
            outputs.save(path, &Model::Online(stream))?;
        }
        outputs.commit()?;
        let mut notes = Vec::from_iter(frames.note());
        if clipped > 0 {
            notes.push(format!(
                "{clipped} values were clipped; lower --gain, or use --format f32le."
            ));
        }
        notes.iter().for_each(|note| console.note(note));
        console.aside(&json!({ "frames": count, "clipped": clipped, "notes": notes }));
        Ok(())
    }

    fn start(&self) -> Result<Stream> {
        let stream = match &self.model {
            Some(path) => {
                let stream = resumed(path, self.rate)?;
                let (takes, given) = (stream.online.channels(), self.channels);
                ensure!(
                    given.is_none_or(|given| given == takes),
                    "{} takes {takes} channels; give --channels {takes}, or leave it out",
                    path.display()
                );
                stream
            }
            None => {
                let settings = OnlineSettings {
                    components: self.components,
                    learning_rate: None,
                    seed: self.seed,
                };
                Online::new(self.method.try_into()?, self.channels.unwrap_or(0), settings)?.into()
            }
        };
        Ok(stream.filtered(self.band, self.rate)?)
    }
}
