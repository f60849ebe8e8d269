//! `unbraid features`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ndarray::ArrayView1;
use serde_json::json;
use unbraid::features::{Framing, Lpcc, Mel};
use unbraid::learn::Clip;
use unbraid::{Channel, Recording, Role};
use unbraid_io::{Outputs, Reader};

use crate::console::Console;

/// Samples read at a time, so that only their mean over the channels is ever held whole.
const BLOCK: usize = 1 << 14;

/// Write the Mel bands or LPC cepstra of a sound, a row for each frame
#[derive(clap::Args)]
pub struct Features {
    /// The recording; its channels are averaged
    input: PathBuf,
    /// The file to write, such as .npy or .csv
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Mel bands in decibels, or LPC cepstra
    #[arg(long, value_enum, default_value_t = Kind::Mel)]
    kind: Kind,
    /// The number of bands or cepstra [default: 40 bands, 12 cepstra]
    #[arg(long, visible_alias = "order", value_name = "N")]
    bands: Option<usize>,
    /// Samples in a frame [default: 25 ms]
    #[arg(long, value_name = "N")]
    frame: Option<usize>,
    /// Samples between frames [default: 10 ms]
    #[arg(long, value_name = "N")]
    hop: Option<usize>,
    /// The pre-emphasis coefficient [default: 0 for mel, 0.97 for lpcc]
    #[arg(long, value_name = "A")]
    emphasis: Option<f64>,
    /// Scale to 0-1 as the paper does: bands by their peak, and each cepstrum by its range
    #[arg(long)]
    normalise: bool,
    /// The sampling rate, for a file that does not give it
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    Mel,
    Lpcc,
}

impl Features {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut reader = Reader::open(&[&self.input], self.rate)?;
        let (mut block, input) = (reader.head().clone(), || self.input.display().to_string());
        let rate = block.known_rate("framing").with_context(input)?;
        let mut outputs = Outputs::protecting(reader.files());
        outputs.reserve_table(&self.output)?;
        let mut samples = Vec::new();
        while let Some(data) = reader.next_block(BLOCK)? {
            block.data = data;
            samples.extend(Clip::new(&block).with_context(input)?.samples);
        }
        ensure!(!samples.is_empty(), "{} holds no samples", input());

        let framing = |usual: Framing| Framing {
            length: self.frame.unwrap_or(usual.length),
            hop: self.hop.unwrap_or(usual.hop),
            emphasis: self.emphasis.unwrap_or(usual.emphasis),
        };
        let signal = ArrayView1::from(&samples);
        let (stem, framing, frames, normalise): (_, _, _, fn(&mut _)) = match self.kind {
            Kind::Mel => {
                let mel = Mel::framed(rate, framing(Mel::new(rate).framing));
                (
                    "mel",
                    mel.framing,
                    Mel { bands: self.bands.unwrap_or(mel.bands), ..mel }.apply(signal),
                    Mel::normalise_peak,
                )
            }
            Kind::Lpcc => {
                let usual = Lpcc::new(rate);
                let lpcc = Lpcc {
                    framing: framing(usual.framing),
                    order: self.bands.unwrap_or(usual.order),
                };
                ("lpcc", lpcc.framing, lpcc.apply(signal), Lpcc::normalise_range)
            }
        };
        let mut frames = frames.with_context(input)?;
        if self.normalise {
            normalise(&mut frames);
        }

        let ((count, width), frame_rate) = (frames.dim(), rate / framing.hop as f64);
        let channels =
            (1..=width).map(|n| Channel::new(format!("{stem}{n}"), Role::Sensor)).collect();
        let features = Recording {
            data: frames.mapv(f64::from),
            rate: Some(frame_rate),
            channels,
            ..Recording::default()
        };
        outputs.write(&self.output, &features)?;
        reader.notes().iter().chain(&outputs.commit()?).for_each(|note| console.note(note));
        let output = self.output.display();
        let json = json!({
            "output": output.to_string(), "kind": stem, "frames": count, "values": width,
            "frame_rate": frame_rate, "framing": framing,
        });
        let what = if self.kind == Kind::Mel { "Mel bands" } else { "LPC cepstra" };
        console.result(format!("Wrote {count} frames of {width} {what} to {output}"), &json)
    }
}
