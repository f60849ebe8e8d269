//! Properties of the features. The Python suite compares their values with librosa's and SciPy's.

use ndarray::{Array1, Array2, Axis, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use unbraid::features::{Framing, Lpcc, Mel};

fn hiss(samples: usize) -> Array1<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    Array1::from_shape_simple_fn(samples, || random.random_range(-1.0..1.0))
}

#[test]
fn a_stream_gives_the_same_bits_however_it_is_cut() {
    let signal = hiss(70_000);
    for (length, hop, emphasis) in [(400, 160, 0.0), (200, 80, 0.97), (64, 300, 0.5)] {
        let mel = Mel::framed(16e3, Framing { length, hop, emphasis });
        let whole = mel.apply(signal.view()).unwrap();
        for chunk in [1, 37, 5_000] {
            let (mut stream, mut frames) = (mel.stream().unwrap(), Array2::zeros((0, 40)));
            for samples in signal.as_slice().unwrap().chunks(chunk) {
                frames.append(Axis(0), stream.push(samples).view()).unwrap();
            }
            assert!(frames == whole, "frames of {length}, chunks of {chunk}");
        }
    }
}

#[test]
fn cepstra_of_one_pole_are_its_powers_over_n() {
    let mut signal = hiss(60_000).mapv(f64::from);
    (1..signal.len()).for_each(|n| signal[n] += 0.8 * signal[n - 1]);
    let lpcc = Lpcc { framing: Framing { length: 4_000, hop: 2_000, emphasis: 0.0 }, order: 6 };
    let mean = lpcc.apply(signal.view()).unwrap().mean_axis(Axis(0)).unwrap();
    for (n, found) in (1..).zip(mean) {
        assert!((found - 0.8_f32.powi(n) / n as f32).abs() < 0.02, "c{n} is {found}");
    }
}

#[test]
fn silence_is_finite_and_bad_signals_are_named() {
    let (mel, lpcc, mut signal) = (Mel::new(8e3), Lpcc::new(8e3), Array1::<f64>::zeros(1_000));
    assert!(mel.apply(signal.view()).unwrap().iter().all(|level| (level + 100.0).abs() < 1e-3));
    assert!(lpcc.apply(signal.view()).unwrap().iter().all(|&cepstrum| cepstrum == 0.0));
    assert!(
        mel.apply(signal.slice(s![..199]))
            .unwrap_err()
            .to_string()
            .contains("fewer than one frame")
    );
    signal[500] = f64::NAN;
    assert!(lpcc.apply(signal.view()).unwrap_err().to_string().starts_with("sample 501 is NaN"));
    assert!(
        Mel { high: 5e3, ..mel }.check().is_err() && Lpcc { order: 200, ..lpcc }.check().is_err()
    );
}
