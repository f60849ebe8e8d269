//! `unbraid features`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};
use serde_json::json;
use unbraid::features::{Framing, Lpcc, Mel};
use unbraid::learn::Clip;
use unbraid::{Channel, Recording, Role};
use unbraid_io::{Outputs, Reader};

use crate::console::Console;

/// Samples read at a time.
const BLOCK: usize = 1 << 14;
/// Samples transformed at a time: enough for several threads, and for several of the longest frames.
const STRETCH: usize = 1 << 19;

/// Write the Mel bands or LPC cepstra of a sound, a row for each frame
#[derive(clap::Args)]
pub struct Features {
    /// The recording; its channels are averaged
    input: PathBuf,
    /// Where to write them: .npy, .csv or .tsv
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
    /// The sampling rate, in place of the file's
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Mel,
    Lpcc,
}

/// The chosen features, with their settings.
enum Extractor {
    Mel(Mel),
    Lpcc(Lpcc),
}

impl Features {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut reader = Reader::open(&[&self.input], self.rate)?;
        let input = || self.input.display().to_string();
        let rate = reader.head().known_rate("framing").with_context(input)?;
        let mut outputs = Outputs::protecting(reader.files());
        outputs.reserve_table(&self.output)?;
        let extractor = self.extractor(rate).with_context(input)?;
        let (stem, what, framing, width, normalise): (_, _, _, _, fn(&mut _)) = match extractor {
            Extractor::Mel(mel) => {
                ("mel", "Mel bands", mel.framing, mel.bands, Mel::normalise_peak)
            }
            Extractor::Lpcc(lpcc) => {
                ("lpcc", "LPC cepstra", lpcc.framing, lpcc.order, Lpcc::normalise_range)
            }
        };

        let frame_rate = rate / framing.hop as f64;
        let channels = (1..=width).map(|n| Channel::new(format!("{stem}{n}"), Role::Sensor));
        let head = Recording {
            rate: Some(frame_rate),
            channels: channels.collect(),
            ..Recording::default()
        };
        let mut writer = outputs.writer(&self.output, &head)?;
        let mut write = |frames: ArrayView2<f32>| writer.push(frames.mapv(f64::from).view());
        // Scaling depends on every frame, so then none can be written before the last.
        let (mut kept, mut count) = (Array2::zeros((0, width)), 0);
        self.each_stretch(&mut reader, &extractor, framing, |frames| {
            count += frames.nrows();
            if self.normalise { Ok(kept.append(Axis(0), frames)?) } else { Ok(write(frames)?) }
        })?;
        if self.normalise {
            normalise(&mut kept);
            kept.axis_chunks_iter(Axis(0), 1 << 12).try_for_each(write)?;
        }
        outputs.finish(writer)?;

        reader.notes().iter().chain(&outputs.commit()?).for_each(|note| console.note(note));
        let output = self.output.display();
        let json = json!({
            "output": output.to_string(), "kind": stem, "frames": count, "values": width,
            "frame_rate": frame_rate, "framing": framing,
        });
        console.result(format!("Wrote {count} frames of {width} {what} to {output}"), &json)
    }

    fn extractor(&self, rate: f64) -> unbraid::Result<Extractor> {
        let framing = |usual: Framing| Framing {
            length: self.frame.unwrap_or(usual.length),
            hop: self.hop.unwrap_or(usual.hop),
            emphasis: self.emphasis.unwrap_or(usual.emphasis),
        };
        match self.kind {
            Kind::Mel => {
                let usual = Mel::framed(rate, framing(Mel::new(rate).framing));
                let mel = Mel { bands: self.bands.unwrap_or(usual.bands), ..usual };
                mel.check().map(|()| Extractor::Mel(mel))
            }
            Kind::Lpcc => {
                let usual = Lpcc::new(rate);
                let order = self.bands.unwrap_or(usual.order);
                let lpcc = Lpcc { framing: framing(usual.framing), order };
                lpcc.check().map(|()| Extractor::Lpcc(lpcc))
            }
        }
    }

    /// Hands on the frames of the whole input, a stretch at a time.
    fn each_stretch(
        &self,
        reader: &mut Reader,
        extractor: &Extractor,
        framing: Framing,
        mut take: impl FnMut(ArrayView2<f32>) -> Result<()>,
    ) -> Result<()> {
        let (mut block, input) = (reader.head().clone(), self.input.display());
        let (mut samples, mut start, mut repeated, mut is_last) = (Vec::new(), 0, 0, false);
        while !is_last {
            while !is_last && samples.len() < STRETCH {
                match reader.next_block(BLOCK)? {
                    Some(data) => {
                        block.data = data;
                        samples.extend(Clip::new(&block).context(input.to_string())?.samples);
                    }
                    None => is_last = true,
                }
            }
            let frames = match extractor {
                Extractor::Mel(mel) => mel.apply(ArrayView1::from(&samples)),
                Extractor::Lpcc(lpcc) => lpcc.apply(ArrayView1::from(&samples)),
            };
            let frames = frames.with_context(|| match start {
                0 => input.to_string(),
                _ => format!("{input}, after its first {start} samples"),
            })?;
            take(frames.slice(s![repeated.., ..]))?;
            // The last frame comes again, since pre-emphasis needs the sample before the next one.
            let used = (frames.nrows() - 1) * framing.hop;
            samples.drain(..used);
            (start, repeated) = (start + used, 1);
        }
        Ok(())
    }
}
