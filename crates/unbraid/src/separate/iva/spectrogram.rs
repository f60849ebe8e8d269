//! Short-time spectra, stored by bands of sixteen frequencies so that each band fits the cache.

use crate::dsp::{Complex32, Stft};
use crate::kernel::aligned::LINE;
use crate::kernel::bins::{self, Bins};
use crate::kernel::parallel;

/// One signal's spectra: all frames of the lowest band, then all frames of the next.
pub(super) struct Spectrogram {
    pub frames: usize,
    pub cells: Vec<Bins>,
}

impl Spectrogram {
    pub fn bands(&self) -> usize {
        self.cells.len() / self.frames
    }

    pub fn band(&self, band: usize) -> &[Bins] {
        &self.cells[band * self.frames..][..self.frames]
    }
}

/// The same band of each signal.
pub(super) fn band_of(signals: &[Spectrogram], band: usize) -> Vec<&[Bins]> {
    signals.iter().map(|signal| signal.band(band)).collect()
}

/// The transform at one frame size, with frames that overlap by half.
pub(super) struct Transform(Stft);

impl Transform {
    pub fn new(size: usize) -> Self {
        Self(Stft::new(size, size / 2).expect("frames have two samples or more"))
    }

    pub fn analyse(&self, signals: &[Vec<f32>]) -> Vec<Spectrogram> {
        parallel::map(signals, |signal| {
            let frames = self.0.frames(signal.len());
            let mut cells = vec![Bins::default(); self.0.bins().div_ceil(LINE) * frames];
            self.0.forward(signal, 0..frames, |frame, spectrum| {
                let (whole, rest) = spectrum.as_chunks::<LINE>();
                for (band, values) in whole.iter().enumerate() {
                    pack(&mut cells[band * frames + frame], values);
                }
                if !rest.is_empty() {
                    pack(&mut cells[whole.len() * frames + frame], rest);
                }
            });
            Spectrogram { frames, cells }
        })
    }

    pub fn synthesise(&self, spectrogram: &Spectrogram, length: usize) -> Vec<f32> {
        let (mut signal, Spectrogram { frames, cells }) = (vec![0.0; length], spectrogram);
        self.0.inverse(&mut signal, 0..*frames, |frame, spectrum| {
            let (whole, rest) = spectrum.as_chunks_mut::<LINE>();
            for (band, values) in whole.iter_mut().enumerate() {
                unpack(&cells[band * frames + frame], values);
            }
            if !rest.is_empty() {
                unpack(&cells[whole.len() * frames + frame], rest);
            }
        });
        signal
    }

    /// The signals that `filters[band][talker][microphone]` draws from the microphones.
    pub fn filter(
        &self,
        microphones: &[Spectrogram],
        filters: &[Vec<Vec<Bins>>],
        length: usize,
    ) -> Vec<Vec<f32>> {
        let frames = microphones[0].frames;
        parallel::map(0..filters[0].len(), |talker| {
            let mut cells = vec![Bins::default(); microphones[0].cells.len()];
            for (band, out) in cells.chunks_mut(frames).enumerate() {
                bins::combine(out, &filters[band][talker], &band_of(microphones, band));
            }
            self.synthesise(&Spectrogram { frames, cells }, length)
        })
    }
}

#[inline(always)]
fn pack(cell: &mut Bins, values: &[Complex32]) {
    for (lane, value) in values.iter().enumerate() {
        (cell.re[lane], cell.im[lane]) = (value.re, value.im);
    }
}

#[inline(always)]
fn unpack(cell: &Bins, values: &mut [Complex32]) {
    for (lane, value) in values.iter_mut().enumerate() {
        *value = Complex32::new(cell.re[lane], cell.im[lane]);
    }
}
