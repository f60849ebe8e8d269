//! Power in bands spaced as the ear spaces them.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use ndarray::{Array2, ArrayView1};
use realfft::num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};
use serde::{Deserialize, Serialize};

use super::frames::{Framing, LONGEST_FRAME};
use crate::error::ensure;
use crate::kernel::aligned::{Aligned, LINE};
use crate::kernel::product::{Shape, Store, Strided, multiply};
use crate::kernel::spectra;
use crate::{Result, Sample, dsp};

const MOST_BANDS: usize = 512;
/// Frames whose spectra are weighed in one product.
const BLOCK: usize = 12;

/// Mel bands: periodic Hann frames, and Slaney's triangles of equal area, as in librosa.
///
/// ```
/// use unbraid::features::Mel;
///
/// let tone = ndarray::Array1::from_shape_fn(16_000, |n| (n as f32 * 0.4).sin());
/// let bands = Mel::new(16_000.0).apply(tone.view())?;
/// assert_eq!(bands.dim(), (98, 40));
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Mel {
    /// Samples per second.
    pub rate: f64,
    /// Where the frames lie.
    pub framing: Framing,
    /// The length to which each frame is padded for its transform.
    pub fft: usize,
    /// The number of bands.
    pub bands: usize,
    /// The lower edge of the first band, in hertz.
    pub low: f64,
    /// The upper edge of the last band, in hertz.
    pub high: f64,
    /// How the bands' powers are given.
    pub scale: MelScale,
}

/// How the powers of Mel bands are given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MelScale {
    /// As they are.
    Power,
    /// 10·log₁₀, and no lower than −100.
    Decibels,
}

impl Mel {
    /// 40 bands up to half the rate, in decibels, from frames of 25 ms every 10 ms.
    pub fn new(rate: f64) -> Self {
        Self::framed(rate, Framing::new(rate, 0.0))
    }

    /// The same from other frames, each padded to a power of two.
    pub fn framed(rate: f64, framing: Framing) -> Self {
        let fft = framing.length.min(LONGEST_FRAME).next_power_of_two();
        Self {
            rate,
            framing,
            fft,
            bands: 40,
            low: 0.0,
            high: rate / 2.0,
            scale: MelScale::Decibels,
        }
    }

    /// Fails unless the settings can be used.
    pub fn check(&self) -> Result<()> {
        let Self { rate, fft, bands, low, high, .. } = *self;
        dsp::check_rate(rate)?;
        self.framing.check()?;
        let lengths = self.framing.length..=LONGEST_FRAME;
        ensure!(
            lengths.contains(&fft),
            Parameter,
            "the transform's length must lie in {lengths:?}, not at {fft}"
        );
        ensure!(
            (1..=MOST_BANDS).contains(&bands),
            Parameter,
            "there can be 1 to {MOST_BANDS} bands, not {bands}"
        );
        ensure!(
            0.0 <= low && low < high && high <= rate / 2.0,
            Parameter,
            "the bands must lie between 0 and {} Hz, not from {low} to {high}",
            rate / 2.0
        );
        Ok(())
    }

    /// The bands of a whole signal, as (frames, bands).
    pub fn apply<T: Sample>(&self, signal: ArrayView1<T>) -> Result<Array2<f32>> {
        let bank = Bank::shared(self)?;
        self.framing.check_length(signal.len())?;
        bank.apply(signal)
    }

    /// Starts on a signal that arrives in blocks.
    pub fn stream(&self) -> Result<MelStream> {
        Ok(MelStream { bank: Bank::shared(self)?, pending: Vec::new(), skip: 0 })
    }

    /// The paper's peak normalisation of bands in decibels: the loudest value becomes 1, and
    /// anything 60 dB or more below it 0.
    pub fn normalise_peak(bands: &mut Array2<f32>) {
        let peak = bands.fold(f32::MIN, |a, &b| a.max(b));
        bands.mapv_inplace(|level| (1.0 + (level - peak) / 60.0).max(0.0));
    }
}

/// Mel bands of a signal that arrives in blocks. They do not depend on where the blocks are cut.
#[derive(Clone)]
pub struct MelStream {
    bank: Arc<Bank>,
    pending: Vec<f32>,
    /// Samples still to come before the next frame, when the hop is longer than a frame.
    skip: usize,
}

impl MelStream {
    /// The frames that these samples complete. Samples that are not finite count as silence.
    pub fn push(&mut self, samples: &[f32]) -> Array2<f32> {
        let skipped = self.skip.min(samples.len());
        let usable = |&sample: &f32| if spectra::is_usable(sample) { sample } else { 0.0 };
        self.pending.extend(samples[skipped..].iter().map(usable));
        // Pre-emphasis needs no earlier sample here, since the window's first weight is zero.
        let frames =
            self.bank.apply(ArrayView1::from(&self.pending)).expect("the samples are usable");
        let used = frames.nrows() * self.bank.mel.framing.hop;
        self.skip = self.skip - skipped + used.saturating_sub(self.pending.len());
        self.pending.drain(..used.min(self.pending.len()));
        frames
    }
}

/// The window, transform and triangles of some settings.
struct Bank {
    mel: Mel,
    window: Aligned,
    transform: Arc<dyn RealToComplex<f32>>,
    /// For each line of bands: the bins that it covers, and a line of weights for each.
    panels: Vec<(Range<usize>, Aligned)>,
}

struct Scratch {
    frame: Aligned,
    spectrum: Vec<Complex32>,
    spare: Vec<Complex32>,
    powers: Aligned,
    bands: Aligned,
}

/// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
fn to_mels(hertz: f64) -> f64 {
    if hertz < 1e3 { hertz * 0.015 } else { 15.0 + 27.0 * (hertz / 1e3).log(6.4) }
}

fn to_hertz(mels: f64) -> f64 {
    if mels < 15.0 { mels / 0.015 } else { 1e3 * 6.4_f64.powf((mels - 15.0) / 27.0) }
}

impl Bank {
    /// The bank for these settings. The latest is kept, as making one takes longer than a short clip.
    fn shared(mel: &Mel) -> Result<Arc<Self>> {
        static LATEST: LazyLock<Mutex<Option<Arc<Bank>>>> = LazyLock::new(Mutex::default);
        mel.check()?;
        let latest = || LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        let known = latest().clone().filter(|bank| bank.mel == *mel);
        let bank = known.unwrap_or_else(|| Arc::new(Self::new(*mel)));
        *latest() = Some(bank.clone());
        Ok(bank)
    }

    fn new(mel: Mel) -> Self {
        let length = mel.framing.length;
        let hann = dsp::hann(length).map(|weight| weight as f32);
        let (low, high, spacing) = (to_mels(mel.low), to_mels(mel.high), mel.rate / mel.fft as f64);
        let edge = |k: usize| to_hertz(low + (high - low) * k as f64 / (mel.bands + 1) as f64);
        let edges: Vec<f64> = (0..mel.bands + 2).map(edge).collect();
        let panel = |first: usize| {
            let edges = &edges[first..(first + LINE + 2).min(edges.len())];
            let bin = |hertz: f64| ((hertz / spacing) as usize).min(mel.fft / 2);
            let bins = bin(edges[0])..bin(edges[edges.len() - 1]) + 1;
            let mut weights = Aligned::zeros(bins.len() * LINE);
            for (bin, line) in bins.clone().zip(weights.chunks_mut(LINE)) {
                for (weight, edges) in line.iter_mut().zip(edges.windows(3)) {
                    let rising = (bin as f64 * spacing - edges[0]) / (edges[1] - edges[0]);
                    let falling = (edges[2] - bin as f64 * spacing) / (edges[2] - edges[1]);
                    *weight = (rising.min(falling).max(0.0) * 2.0 / (edges[2] - edges[0])) as f32;
                }
            }
            (bins, weights)
        };
        Self {
            mel,
            window: Aligned::from(&hann.collect::<Vec<_>>()[..]),
            transform: RealFftPlanner::new().plan_fft_forward(mel.fft),
            panels: (0..mel.bands).step_by(LINE).map(panel).collect(),
        }
    }

    fn apply<T: Sample>(&self, signal: ArrayView1<T>) -> Result<Array2<f32>> {
        let scratch = || Scratch {
            frame: Aligned::zeros(self.mel.fft),
            spectrum: self.transform.make_output_vec(),
            spare: self.transform.make_scratch_vec(),
            powers: Aligned::zeros(BLOCK * self.bin_step()),
            bands: Aligned::zeros(BLOCK * self.panels.len() * LINE),
        };
        let fill = |scratch: &mut Scratch, samples: &[f32], out: &mut [f32]| {
            self.fill(scratch, samples, out)
        };
        self.mel.framing.map(signal, self.mel.bands, scratch, fill)
    }

    fn bin_step(&self) -> usize {
        (self.mel.fft / 2 + 1).next_multiple_of(LINE)
    }

    fn fill(&self, scratch: &mut Scratch, samples: &[f32], out: &mut [f32]) {
        let Scratch { frame, spectrum, spare, powers, bands } = scratch;
        let (width, hop) = (self.mel.bands, self.mel.framing.hop);
        let (bin_step, band_step) = (self.bin_step(), self.panels.len() * LINE);
        for (block, out) in out.chunks_mut(BLOCK * width).enumerate() {
            let rows = out.len() / width;
            for (row, powers) in powers.chunks_mut(bin_step).take(rows).enumerate() {
                spectra::taper(&samples[(block * BLOCK + row) * hop..], &self.window, frame);
                self.transform
                    .process_with_scratch(frame, spectrum, spare)
                    .expect("the lengths fit");
                spectra::power(spectrum, powers);
            }
            for (panel, (bins, weights)) in self.panels.iter().enumerate() {
                let (a, b) =
                    (Strided::rows(&powers[bins.start..], bin_step), Strided::rows(weights, LINE));
                let shape = Shape { rows, depth: bins.len(), columns: LINE };
                multiply(&mut bands[panel * LINE..], band_step, Store::Replace, a, b, shape);
            }
            if self.mel.scale == MelScale::Decibels {
                spectra::decibels(&mut bands[..rows * band_step], 1e-10);
            }
            for (out, bands) in out.chunks_mut(width).zip(bands.chunks(band_step)) {
                out.copy_from_slice(&bands[..width]);
            }
        }
    }
}
