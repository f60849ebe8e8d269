//! Excerpts to listen to.

use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::{ArrayView1, Axis, s};
use unbraid::dsp::resample;

use super::excerpt::lively;
use crate::report::Page;
use crate::report::html::{Html, html};

/// Limits that keep a page to a few megabytes.
const HIGHEST_RATE: f64 = 16_000.0;
const LONGEST_SECONDS: f64 = 20.0;
const SAMPLES_IN_ALL: f64 = 1e6;
/// Browsers refuse much lower rates.
const LOWEST_RATE: f64 = 8000.0;

/// Adds players for the same stretch of each signal.
pub(super) fn listen(page: &mut Page, signals: &[(String, ArrayView1<f64>)], rate: f64) {
    let played = rate.clamp(LOWEST_RATE, HIGHEST_RATE).round();
    let seconds = LONGEST_SECONDS.min(SAMPLES_IN_ALL / played / signals.len() as f64);
    let Some((_, first)) = signals.first() else { return };
    let stretch = lively(first.view(), (seconds * rate) as usize);
    let player = |(name, signal): &(String, ArrayView1<f64>)| {
        let excerpt = signal.slice(s![stretch.clone()]).insert_axis(Axis(1));
        let file = wav(resample(excerpt, rate, played).ok()?.column(0), played as u32);
        Some(html!(
            "<figure><figcaption>{}</figcaption>\
             <audio controls src='data:audio/wav;base64,{}'></audio></figure>",
            name,
            BASE64_STANDARD.encode(file),
        ))
    };
    let (from, to) = (stretch.start as f64 / rate, stretch.end as f64 / rate);
    page.heading("Listen").text(format!("From {from:.1} to {to:.1} s, each at full volume."));
    page.push(html!(
        "<div class=sounds>{}</div>",
        signals.iter().filter_map(player).collect::<Html>()
    ));
}

/// A mono 16-bit file that peaks just below full scale.
fn wav(samples: ArrayView1<f64>, rate: u32) -> Vec<u8> {
    let gain = 30_000.0 / samples.fold(0.0, |peak: f64, value| peak.max(value.abs()));
    let bytes = 2 * samples.len() as u32;
    let (pcm_mono, two_bytes_of_16_bits) = (1 | 1 << 16, 2 | 16 << 16);
    let mut file = [*b"RIFF", (36 + bytes).to_le_bytes(), *b"WAVE", *b"fmt "].concat();
    file.extend(
        [16, pcm_mono, rate, 2 * rate, two_bytes_of_16_bits].map(u32::to_le_bytes).concat(),
    );
    file.extend([*b"data", bytes.to_le_bytes()].concat());
    file.extend(samples.iter().flat_map(|value| ((value * gain) as i16).to_le_bytes()));
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_a_wav_file_in_which_gaps_are_silent() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("excerpt.wav");
        std::fs::write(&path, wav(ndarray::array![2.0, f64::NAN, -1.0].view(), 8000)).unwrap();
        let read = unbraid_io::read(&path).unwrap();
        assert_eq!(read.rate, Some(8000.0));
        assert_eq!((read.data * 32768.0).column(0).to_vec(), [30_000.0, 0.0, -15_000.0]);
    }
}
