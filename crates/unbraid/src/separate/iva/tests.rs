use ndarray::{Array1, Array2, Axis, s};
use rand::RngExt;

use super::*;
use crate::dsp::{Band, zero_phase};
use crate::random::{Random, seeded};
use crate::with_threads;

const RATE: Option<f64> = Some(8000.0);
const IVA: Iva = Iva { sources: None, rate: RATE };

/// Bursts of noise with pauses, like syllables.
fn talker(length: usize, random: &mut Random) -> Array1<f64> {
    let mut samples = Vec::new();
    while samples.len() < length {
        let (size, loudness) = (random.random_range(600..2500), random.random_range(0.3..1.0));
        let envelope = |t: usize| loudness * (t as f64 / size as f64 * std::f64::consts::PI).sin();
        samples.extend((0..size).map(|t| envelope(t) * random.random_range(-1.0..1.0)));
        samples.extend(vec![0.0; random.random_range(0..2500)]);
    }
    samples.into_iter().take(length).collect()
}

/// The microphones, and each talker at the first, with `echoes` delayed paths besides the direct one.
fn room(talkers: usize, microphones: usize, echoes: usize, length: usize) -> [Array2<f64>; 2] {
    let mut random = seeded(7, (talkers * 10 + microphones) as u64);
    let mut mix =
        Array2::from_shape_fn((length, microphones), |_| random.random_range(-1e-3..1e-3));
    let mut images = Array2::zeros((length, talkers));
    for k in 0..talkers {
        let voice = talker(length, &mut random);
        for (m, path) in (0..microphones).flat_map(|m| (0..=echoes).map(move |path| (m, path))) {
            let delay = random.random_range(0..=(echoes + 20 * path));
            let gain = if path == 0 {
                random.random_range(0.4..1.0)
            } else {
                random.random_range(-0.25..0.25)
            };
            mix.slice_mut(s![delay.., m]).scaled_add(gain, &voice.slice(s![..length - delay]));
            if m == 0 {
                images
                    .slice_mut(s![delay.., k])
                    .scaled_add(gain, &voice.slice(s![..length - delay]));
            }
        }
    }
    [mix, images]
}

/// The worst talker's signal-to-error ratio in dB, with no freedom of scale.
fn worst(sources: &Array2<f64>, images: &Array2<f64>) -> f64 {
    let best = |image: ndarray::ArrayView1<f64>| {
        let error = |source| (&image - &source).pow2().sum();
        let least = sources.columns().into_iter().map(error).fold(f64::INFINITY, f64::min);
        10.0 * (image.dot(&image) / least).log10()
    };
    images.columns().into_iter().map(best).fold(f64::INFINITY, f64::min)
}

fn separate(iva: Iva, mix: &Array2<f64>) -> Result<Array2<f64>> {
    let model = iva.fit(mix.view(), Progress::SILENT)?;
    model.check()?;
    model.sources(mix.view())
}

#[test]
fn talkers_are_counted_and_come_out_as_the_first_microphone_hears_them() {
    for (talkers, microphones, least) in [(2, 2, 12.0), (2, 4, 12.0), (3, 3, 7.0), (3, 5, 7.0)] {
        let [mix, images] = room(talkers, microphones, 10, 80_000);
        let sources = separate(IVA, &mix).unwrap();
        assert_eq!(sources.dim(), images.dim());
        assert!(
            worst(&sources, &images) > least,
            "{talkers} of {microphones}: {}",
            worst(&sources, &images)
        );
        assert_eq!(sources, with_threads(Some(1), || separate(IVA, &mix)).unwrap());
    }
}

#[test]
fn units_offsets_and_useless_microphones_do_not_matter() {
    let [mix, images] = room(2, 2, 10, 80_000);
    let odd = Array2::from_shape_fn((80_000, 4), |(t, m)| {
        [3.0, mix[[t, 0]], 1e3 + 1e-6 * mix[[t, 1]], mix[[t, 0]]][m]
    });
    let sources = separate(IVA, &odd).unwrap();
    assert!(sources.ncols() == 2 && worst(&sources, &images) > 12.0);
}

#[test]
fn a_long_recording_has_no_seams() {
    let [mix, _] = room(2, 2, 3, 400_000);
    let model = IVA.fit(mix.slice(s![..70_000, ..]), Progress::SILENT).unwrap();
    let start = 60 * model.frame();
    let (whole, end) = (model.sources(mix.view()), model.sources(mix.slice(s![start.., ..])));
    let margin = 2 * model.frame();
    assert_eq!(
        whole.unwrap().slice(s![start + margin.., ..]),
        end.unwrap().slice(s![margin.., ..])
    );
}

#[test]
fn silent_band_limited_and_missing_sound_stays_finite() {
    let [mut mix, _] = room(2, 3, 10, 40_000);
    zero_phase(mix.view_mut(), Band::below(300.0), 8000.0).unwrap();
    mix.slice_mut(s![..25_000, ..]).fill(0.0);
    let mono = mix.select(Axis(1), &[0, 0]);
    let click = Array2::from_shape_fn((9_000, 3), |(t, m)| f64::from(t == 500 + m));
    let tone = Array2::from_shape_fn((9_000, 3), |(t, m)| ((t + m) as f64 * 0.3).sin());
    for data in [&mix, &mono, &click, &tone] {
        let (sources, peak) =
            (separate(IVA, data).unwrap(), data.abs().fold(0.0, |a: f64, &b| a.max(b)));
        assert!(sources.iter().all(|value| value.abs() < 10.0 * peak));
    }
    mix[[30_000, 1]] = f64::NAN;
    let sources = separate(IVA, &mix).unwrap();
    assert!(sources.indexed_iter().all(|((t, _), value)| value.is_nan() == (t == 30_000)));
}

#[test]
fn what_cannot_work_is_refused() {
    let [mix, _] = room(2, 2, 1, 9_000);
    let message = |iva, mix: &Array2<f64>| separate(iva, mix).unwrap_err().to_string();
    assert!(message(Iva { sources: Some(3), ..IVA }, &mix).contains("1 to 2 talkers"));
    assert!(message(IVA, &mix.slice(s![..99, ..]).to_owned()).contains("at least 4096"));
    assert!(message(IVA, &mix.t().to_owned()).contains("(samples, microphones)"));
    assert!(message(IVA, &(&mix * 0.0)).contains("silent"));
    assert_eq!(separate(Iva { sources: Some(1), ..IVA }, &mix).unwrap().ncols(), 1);
}

#[test]
fn delays_are_told_from_instantaneous_mixtures() {
    for (talkers, microphones, length) in [(2, 2, 20_000), (2, 4, 80_000), (3, 3, 200_000)] {
        assert!(has_delays(room(talkers, microphones, 4, length)[0].view(), RATE));
        assert!(!has_delays(room(talkers, microphones, 0, length)[0].view(), RATE));
    }
    // Periodic sources share frequencies, with a fixed phase between them.
    let wave =
        |t: usize, hertz: f64| (std::f64::consts::TAU * hertz * t as f64 / 8000.0 + hertz).sin();
    let periodic = Array2::from_shape_fn((40_000, 3), |(t, m)| {
        let sources = [wave(t, 1000.0), wave(t, 200.0).signum(), wave(t, 900.0) * wave(t, 100.0)];
        sources[m] + 0.6 * sources[(m + 1) % 3]
    });
    assert!(!has_delays(periodic.view(), RATE));
    assert!(!has_delays(Array2::<f32>::zeros((9_000, 2)).view(), None));
}
