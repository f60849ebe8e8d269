//! Batch separation, and each way in which other tools go wrong.

use ndarray::{Array1, Array2, Axis, ShapeBuilder, concatenate, s};
use unbraid::dsp::{Band, zero_phase};
use unbraid::separate::signals::Mixture;
use unbraid::separate::{Ica, Method, Reason, Unmixing, blinks, most_like};
use unbraid::{Error, Progress, with_threads};

use crate::mixtures::*;

const BATCH: [Method; 3] = [Method::Auto, Method::Picard, Method::FastIca];

fn fit_with(ica: Ica, data: &Array2<f64>) -> Unmixing {
    ica.fit(data.view(), Progress::SILENT).unwrap()
}

fn fit(data: &Array2<f64>) -> Unmixing {
    fit_with(Ica { rate: Some(128.0), ..Ica::default() }, data)
}

fn sources(data: &Array2<f64>) -> Array2<f64> {
    fit(data).sources(data.view()).unwrap()
}

fn says(unmixing: &Unmixing, words: &str) -> bool {
    unmixing.diagnostics.notes.iter().any(|note| note.contains(words))
}

fn tidy() -> Mixture {
    mixed(&[LAPLACE, UNIFORM], (12_000, 6), 1)
}

#[test]
fn every_method_separates_both_kinds_of_tail() {
    for (seed, shape) in [(5_000, 2), (5_001, 3), (40_000, 8), (20_000, 19)].into_iter().enumerate()
    {
        let mixture = mixed(&[LAPLACE, UNIFORM], shape, seed as u64);
        for method in BATCH {
            let unmixing = fit_with(Ica { method, ..Ica::default() }, &mixture.channels);
            let index = amari(&mixture, &unmixing.matrix);
            assert!(index < 1.5 / (shape.0 as f64).sqrt(), "{method} on {shape:?}: {index}");
            assert!(
                unmixing.diagnostics.converged && unmixing.diagnostics.notes.is_empty(),
                "{method} on {shape:?}"
            );
            let found = unmixing.sources(mixture.channels.view()).unwrap();
            assert!(found.std_axis(Axis(0), 0.0).iter().all(|spread| (spread - 1.0).abs() < 1e-3));
            assert!(
                largest_difference(&unmixing.mix(found.view()).unwrap(), &mixture.channels) < 1e-8
            );
        }
    }
}

/// The estimating equations, in plain f64.
#[test]
fn fixed_scores_reach_their_stationary_points() {
    let data = mixed(&[LAPLACE], (3_001, 5), 2).channels;
    let cross = |method: Method| {
        let y = fit_with(Ica { method, tolerance: Some(1e-9), ..Ica::default() }, &data)
            .sources(data.view())
            .unwrap();
        // Picard's scale is that at which E[y tanh y] = 1.
        let rescaled = |y: ndarray::ArrayView1<f64>| {
            (0..200).fold(1.0, |scale, _| {
                scale / y.mapv(|y| scale * y * (scale * y).tanh()).mean().unwrap().sqrt()
            })
        };
        let y = if method == Method::Picard { &y * &y.map_axis(Axis(0), rescaled) } else { y };
        y.tanh().t().dot(&y) / y.nrows() as f64
    };
    assert!(largest_difference(&cross(Method::Picard), &Array2::eye(5)) < 1e-4);
    let fastica = cross(Method::FastIca);
    assert!(largest_difference(&fastica, &fastica.t()) < 1e-4);
}

#[test]
fn learned_densities_beat_fixed_ones() {
    let errors = |mixture: &Mixture| {
        BATCH.map(|method| {
            mixture
                .cross_talk(&fit_with(Ica { method, ..Ica::default() }, &mixture.channels).matrix)
        })
    };
    for seed in 0..4 {
        for (mixture, share) in [
            (Mixture::of_the_paper(24_000, seed), 1.0 / 3.0),
            (mixed(&[SKEWED], (10_000, 6), seed), 1.0 / 3.0),
            (mixed(&[MODES, UNIFORM], (10_000, 6), seed), 1.0 / 2.0),
        ] {
            let [auto, picard, fastica] = errors(&mixture);
            assert!(
                auto < share * picard.min(fastica),
                "seed {seed}: {auto} against {picard} and {fastica}"
            );
        }
    }
}

#[test]
fn short_recordings_are_not_overfitted() {
    let total = |method: Method| {
        let error = |seed: u64| {
            let mixture = mixed(&[LAPLACE], (400, 6), seed);
            mixture
                .cross_talk(&fit_with(Ica { method, ..Ica::default() }, &mixture.channels).matrix)
        };
        (0..30).map(error).sum::<f64>()
    };
    assert!(total(Method::Auto) < 1.1 * total(Method::Picard));
}

#[test]
fn rank_is_found_after_any_rounding() {
    let data = mixed(&[LAPLACE], (8_000, 12), 3).channels;
    let with = |extra: Array1<f64>| concatenate![Axis(1), data, extra.insert_axis(Axis(1))];
    let referenced = &data - &data.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    let between = 0.4 * &data.column(0) + 0.35 * &data.column(1) + 0.25 * &data.column(5);
    let cases = [
        (referenced.clone(), 11),
        (with(data.column(2).to_owned()), 12),
        (with(Array1::from_elem(8_000, 7.3)), 12),
        (with(between), 12),
        (data.clone(), 12),
    ];
    let roundings: [fn(f64) -> f64; 5] = [
        |x| x,
        |x| (x as f32).into(),
        |x| ((x + 3e3) as f32).into(),
        |x| (x * 1_500.0).round() / 1_500.0,
        |x| (x * 100.0).round(),
    ];
    for (case, (data, rank)) in cases.iter().enumerate() {
        for (way, rounding) in roundings.into_iter().enumerate() {
            let unmixing =
                fit_with(Ica { method: Method::FastIca, ..Ica::default() }, &data.mapv(rounding));
            assert_eq!(
                (unmixing.diagnostics.rank, unmixing.components()),
                (*rank, *rank),
                "case {case}, rounding {way}"
            );
            assert_eq!(says(&unmixing, "rank"), *rank < data.ncols());
        }
    }
    let mut filtered = referenced.mapv(roundings[4]);
    zero_phase(filtered.view_mut(), Band::above(1.0), 128.0).unwrap();
    assert_eq!(fit(&filtered).diagnostics.rank, 11);
    let on_grid = data.mapv(|x| (x * 8.0).round());
    let saved_again =
        (&on_grid - &on_grid.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1))).round();
    assert_eq!(fit(&saved_again).diagnostics.rank, 11);
    let refusal = Ica { components: Some(12), ..Ica::default() }
        .fit(referenced.view(), Progress::SILENT)
        .unwrap_err();
    assert!(matches!(refusal, Error::Parameter(message) if message.contains("rank 11")));
}

#[test]
fn a_faint_source_is_not_taken_for_rounding() {
    let mixture = Mixture::of(
        drawn(&[LAPLACE, UNIFORM], (8_000, 4), 4) * ndarray::arr1(&[1.0, 1.0, 1.0, 1e-4]),
        4,
    );
    assert!(worst_match(&mixture.sources, &sources(&mixture.channels)) > 0.995);
}

#[test]
fn cleaning_subtracts_from_the_original() {
    let Mixture { sources, mixing, channels } = tidy();
    let few = fit_with(Ica { components: Some(3), ..Ica::default() }, &channels);
    assert_eq!(few.remove(channels.view(), &[]).unwrap(), channels);
    assert!(few.remove(channels.view(), &[3]).is_err());

    let unmixing = fit(&channels);
    let found = most_like(&unmixing, channels.view(), sources.column(2)).unwrap();
    let expected = &channels - &sources.slice(s![.., 2..3]).dot(&mixing.slice(s![.., 2..3]).t());
    let error = unmixing.remove(channels.view(), &[found[0], found[0]]).unwrap() - expected;
    assert!(found.len() == 1 && error.pow2().mean().unwrap() < 1e-3);
    assert_eq!(
        most_like(&unmixing, channels.view(), drawn(&[GAUSSIAN], (12_000, 1), 9).column(0))
            .unwrap(),
        []
    );
}

#[test]
fn units_offsets_layout_and_seed_do_not_matter() {
    let data = tidy().channels;
    let expected = sources(&data);
    let untidy = (&data + 1e4) * ndarray::arr1(&[1e-6, 1.0, 1e6, 1e-6, 1e-12, 1.0]);
    assert!(largest_difference(&sources(&untidy), &expected) < 0.02);
    let other_seed = fit_with(Ica { seed: 5, ..Ica::default() }, &data);
    assert!(largest_difference(&other_seed.sources(data.view()).unwrap(), &expected) < 0.1);
    let by_columns = Array2::from_shape_fn(data.dim().f(), |at| data[at]);
    assert_eq!(fit(&by_columns), fit(&data));
}

#[test]
fn the_thread_count_changes_no_bit() {
    let data = mixed(&[LAPLACE, UNIFORM], (70_000, 21), 5).channels;
    for method in BATCH {
        let [one, all] = [Some(1), None].map(|threads| {
            with_threads(threads, || fit_with(Ica { method, ..Ica::default() }, &data))
        });
        assert_eq!(one, all);
    }
}

#[test]
fn a_burst_is_left_out_and_reported() {
    let mixture = tidy();
    for channels in [0..6, 2..3] {
        let mut data = mixture.channels.clone();
        let mut burst = data.slice_mut(s![5_000..5_256, channels]);
        burst += &(drawn(&[GAUSSIAN], burst.dim(), 6) * 40.0);
        let unmixing = fit(&data);
        let [span] = &unmixing.diagnostics.left_out[..] else {
            panic!("{:?}", unmixing.diagnostics.left_out)
        };
        assert!(
            span.reason == Reason::Burst
                && span.samples.start <= 5_000
                && span.samples.end >= 5_256
                && span.samples.len() < 500
        );
        assert!(says(&unmixing, "Bursts") && amari(&mixture, &unmixing.matrix) < 0.01);
    }
}

#[test]
fn missing_samples_stay_missing() {
    let mixture = tidy();
    let mut data = mixture.channels.clone();
    data.slice_mut(s![100..400, 1]).fill(f64::NAN);
    data.slice_mut(s![1_000..;97, 4]).fill(f64::INFINITY);
    let unmixing = fit(&data);
    assert!(amari(&mixture, &unmixing.matrix) < 0.01 && says(&unmixing, "(414 of 12000)"));
    for (frame, sources) in
        data.outer_iter().zip(unmixing.sources(data.view()).unwrap().outer_iter())
    {
        let complete = frame.sum().is_finite();
        assert!(sources.iter().all(|source| source.is_nan() != complete));
    }
}

#[test]
fn drift_is_looked_past_but_a_slow_source_is_kept() {
    let mut mixture = mixed(&[LAPLACE, UNIFORM], (30_000, 6), 7);
    let mut drift = drawn(&[GAUSSIAN], (30_000, 6), 8) * 0.1;
    drift.accumulate_axis_inplace(Axis(0), |before, step| *step += before);
    zero_phase(drift.view_mut(), Band::below(0.03), 128.0).unwrap();
    for rate in [Some(128.0), None] {
        let unmixing =
            fit_with(Ica { rate, ..Ica::default() }, &(&mixture.channels + &drift + 500.0));
        assert!(
            says(&unmixing, "high-passed") && amari(&mixture, &unmixing.matrix) < 0.01,
            "{rate:?}"
        );
    }
    mixture
        .sources
        .column_mut(0)
        .assign(&Array1::from_shape_fn(30_000, |t| 2.0 * (t as f64 / 300.0).sin()));
    let slow = Mixture::of(mixture.sources, 7);
    for noise in [0.0, 0.003] {
        let unmixing = fit(&(&slow.channels + drawn(&[GAUSSIAN], (30_000, 6), 9) * noise));
        assert!(
            unmixing.diagnostics.high_pass.is_none() && amari(&slow, &unmixing.matrix) < 0.01,
            "noise {noise}"
        );
    }
    // Without the slow source, its direction would hold only the sensors' noise.
    let at_rate = || Ica { rate: Some(128.0), ..Ica::default() };
    let noisy = &slow.channels + drawn(&[GAUSSIAN], (30_000, 6), 9) * 0.04;
    let unmixing = fit_with(at_rate(), &noisy);
    assert!(unmixing.diagnostics.high_pass.is_none(), "{}", amari(&slow, &unmixing.matrix));
    // Here it holds the sources, however white they are.
    let mut mixture = mixed(&[LAPLACE], (30_000, 6), 7);
    mixture.channels.column_mut(2).scaled_add(0.3, &drift.column(0));
    let unmixing = fit_with(at_rate(), &mixture.channels);
    assert!(says(&unmixing, "high-passed") && amari(&mixture, &unmixing.matrix) < 0.01);
}

#[test]
fn what_limits_a_fit_is_said() {
    for method in BATCH {
        let stopped =
            fit_with(Ica { method, max_iterations: Some(2), ..Ica::default() }, &tidy().channels);
        assert!(
            !stopped.diagnostics.converged && says(&stopped, "limit of 2 iterations"),
            "{method}"
        );
    }
    let mixture = mixed(&[LAPLACE, GAUSSIAN], (10_000, 4), 1);
    let unmixing = fit(&mixture.channels);
    let found = unmixing.sources(mixture.channels.view()).unwrap();
    let laplacian = mixture.sources.slice(s![.., ..;2]);
    let gaussian: Vec<String> = (0..4)
        .filter(|&k| worst_match(&found.slice(s![.., k..=k]), &laplacian) < 0.9)
        .map(|k| k.to_string())
        .collect();
    assert!(says(&unmixing, &format!("Components {} look Gaussian", gaussian.join(", "))));
    assert!(says(&fit(&tidy().channels.slice(s![..60, ..]).to_owned()), "are few"));
}

#[test]
fn unusable_data_is_refused() {
    for (data, words) in [
        (Array2::zeros((0, 3)), "empty"),
        (drawn(&[UNIFORM], (100, 1), 0), "only 1 channel"),
        (drawn(&[UNIFORM], (8, 1_000), 0), "transpose"),
        (Array2::from_elem((100, 3), 2.5), "flat"),
        (Array2::from_elem((100, 3), f64::NAN), "value in every channel"),
    ] {
        let refusal = Ica::default().fit(data.view(), Progress::SILENT).unwrap_err();
        assert!(matches!(&refusal, Error::Input(message) if message.contains(words)), "{refusal}");
    }
}

#[test]
fn blinks_are_found_however_rare_and_nothing_else_is() {
    let labels = ["Fp1", "Fp2", "Fz", "C3", "C4", "Pz", "O1", "O2"].map(String::from);
    let brain = drawn(&[LAPLACE], (7_680, 7), 1).dot(&drawn(&[GAUSSIAN], (7, 8), 2)) * 3.0;
    let (front, back) =
        ([1.0, 0.9, 0.4, 0.2, 0.2, 0.1, 0.0, 0.0], [0.0, 0.1, 0.1, 0.2, 0.2, 0.5, 0.9, 1.0]);
    let heart: Vec<f64> = (1..75).map(|beat| f64::from(beat) * 0.8).collect();
    let cases: [(&[f64], f64, [f64; 8], usize); 5] = [
        (&[3.0, 9.5, 12.0, 21.0, 30.2, 33.0, 47.0, 55.0], 0.08, front, 1),
        (&[14.0, 41.0], 0.08, front, 1),
        (&[], 0.08, front, 0),
        (&[3.0, 9.5, 12.0, 21.0, 30.2], 0.08, back, 0),
        (&heart, 0.05, front, 0),
    ];
    for (times, width, pattern, expected) in cases {
        let pulse = |t: usize| {
            times
                .iter()
                .map(|time| 250.0 * (-((t as f64 / 128.0 - time) / width).powi(2)).exp())
                .sum::<f64>()
        };
        let data =
            &brain + &Array2::from_shape_fn((7_680, 8), |(t, channel)| pulse(t) * pattern[channel]);
        let unmixing = fit(&data);
        let found = blinks(&unmixing, data.view(), 128.0, &labels).unwrap();
        assert_eq!((found.len(), unmixing.diagnostics.left_out.len()), (expected, 0), "{times:?}");
        let leads = ["I", "II", "V1", "V2", "V3", "V4", "aVF", "ECG"].map(String::from);
        assert_eq!(blinks(&unmixing, data.view(), 128.0, &leads).unwrap(), []);
        if expected > 0 {
            let left = unmixing.remove(data.view(), &found).unwrap() - &brain;
            assert!(left.column(0).std(0.0) < 2.0);
            // Neither the channels' units nor a burst changes which component it is.
            let (mut troubled, units) =
                (data.clone(), ndarray::array![1e-6, 1e-6, 1e-6, 1.0, 1.0, 1e3, 1.0, 1.0]);
            troubled
                .slice_mut(s![4_600..4_856, ..])
                .assign(&(drawn(&[GAUSSIAN], (256, 8), 3) * 2e3));
            troubled *= &units;
            let unmixing = fit(&troubled);
            let found = blinks(&unmixing, troubled.view(), 128.0, &labels).unwrap();
            let left = unmixing.remove(troubled.view(), &found).unwrap() / &units - &brain;
            assert!(left.slice(s![..4_600, 0]).std(0.0) < 2.0, "{times:?}");
            let like = most_like(&unmixing, troubled.view(), troubled.column(0)).unwrap();
            assert_eq!(like[..1], found);
            // Nor does an electrode that falls off, or blinks far larger than usual.
            let (mut loose, unmixing) = (data.clone(), fit(&data));
            loose.slice_mut(s![3_000.., 6]).fill(0.0);
            assert!(!blinks(&fit(&loose), loose.view(), 128.0, &labels).unwrap().is_empty());
            let huge = (&data - &brain) * 10.0 + &brain;
            for unmixing in [unmixing, fit(&huge)] {
                assert_eq!(blinks(&unmixing, huge.view(), 128.0, &labels).unwrap(), [0]);
            }
        }
    }
}

#[test]
fn padding_and_dropouts_are_left_out() {
    let mixture = mixed(&[LAPLACE, UNIFORM], (20_000, 6), 4);
    for offset in [0.0, 20.0] {
        let mut data = &mixture.channels + offset;
        data.slice_mut(s![14_000.., ..]).fill(0.0);
        let held = data.row(3_001).to_owned();
        data.slice_mut(s![3_001..3_033, ..]).assign(&held);
        data.slice_mut(s![5_000..5_031, ..]).assign(&held);
        data[(9_000, 2)] = f64::NAN;
        let unmixing = fit(&data);
        let spans = unmixing.diagnostics.left_out.iter();
        assert_eq!(
            spans.map(|span| (span.samples.clone(), span.reason)).collect::<Vec<_>>(),
            [
                (3_001..3_033, Reason::Silence),
                (9_000..9_001, Reason::Missing),
                (14_000..20_000, Reason::Silence)
            ]
        );
        assert!(amari(&mixture, &unmixing.matrix) < 0.01 && says(&unmixing, "no channel changes"));
    }
    // A filter leaves the padding not quite still.
    let mut data = mixture.channels.clone();
    data.slice_mut(s![14_000.., ..]).fill(0.0);
    zero_phase(data.view_mut(), Band::above(0.2), 128.0).unwrap();
    assert!(amari(&mixture, &fit(&data).matrix) < 0.02);
}

#[test]
fn sources_keep_their_own_pauses() {
    let burst = |(t, source): (usize, usize)| {
        let on = t % [900, 1_300][source] < 100;
        f64::from(on)
            * (t as f64 * [0.7, 1.9][source]).sin().signum()
            * (1.0 + (t % 7) as f64 / 50.0)
    };
    let turns = Mixture::of(Array2::from_shape_fn((20_000, 2), burst), 1);
    let unmixing = fit(&turns.channels);
    assert!(amari(&turns, &unmixing.matrix) < 0.02 && unmixing.diagnostics.left_out.is_empty());
    let square = |(t, source): (usize, usize)| ((t / [50, 170][source]) % 2) as f64;
    let steps = Mixture::of(Array2::from_shape_fn((20_000, 2), square), 1);
    assert!(amari(&steps, &fit(&steps.channels).matrix) < 0.01);
}

#[test]
fn sparse_sources_are_found_from_any_start() {
    for seed in 0..6 {
        let spikes = drawn(&[UNIFORM], (20_000, 4), seed + 10).mapv(|draw| f64::from(draw > 0.9));
        let gated = |(t, source): (usize, usize)| {
            f64::from(t % [900, 1_300][source] < 100)
                * (t as f64 * [0.7, 1.9][source]).sin().signum()
        };
        let cases = [
            drawn(&[GAUSSIAN], (20_000, 4), seed) * spikes,
            Array2::from_shape_fn((20_000, 2), gated),
        ];
        for mixture in cases.map(|sources| Mixture::of(sources, seed)) {
            for method in [Method::Auto, Method::FastIca, Method::Picard] {
                let unmixing = fit_with(Ica { method, seed, ..Ica::default() }, &mixture.channels);
                let index = amari(&mixture, &unmixing.matrix);
                assert!(index < 0.02 && unmixing.diagnostics.converged, "{method} {seed}: {index}");
            }
        }
    }
}

#[test]
fn rare_events_are_not_taken_for_crowding() {
    for seed in 0..4 {
        let shape = (400_000, 4);
        let events = drawn(&[UNIFORM], shape, seed + 10).mapv(|draw| f64::from(draw > 0.999));
        let sources = drawn(&[GAUSSIAN], shape, seed) * (events + 0.001);
        let mixture = Mixture::of(sources, seed);
        assert!(amari(&mixture, &fit(&mixture.channels).matrix) < 0.005, "{seed}");
    }
}
