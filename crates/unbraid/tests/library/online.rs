//! The online rules.

use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate, s};
use unbraid::separate::metrics::correlation;
use unbraid::separate::signals::Mixture;
use unbraid::separate::{Ica, Method, Online, OnlineSettings, Rule};
use unbraid::{Error, Progress};

use crate::mixtures::*;

fn fresh(rule: Rule, channels: usize) -> Online {
    Online::new(rule, channels, OnlineSettings::default()).unwrap()
}

fn after(data: ArrayView2<f64>) -> Online {
    let mut online = fresh(Rule::Auto, data.ncols());
    online.process(data).unwrap();
    online
}

/// The samples that it takes to bring the cross-talk error below 2.
fn samples_to_separate(online: &mut Online, mixture: &Mixture) -> usize {
    let separated =
        |chunk| online.process(chunk).is_ok() && mixture.cross_talk(&online.matrix()) < 2.0;
    mixture
        .channels
        .axis_chunks_iter(Axis(0), 100)
        .position(separated)
        .map_or(usize::MAX, |chunks| (chunks + 1) * 100)
}

/// Equations 14 to 17 as printed, in plain f64.
fn as_printed(data: &Array2<f64>, start_rate: f64, alpha: f64) -> (Array2<f64>, Array2<f64>) {
    let count = data.ncols();
    let (mut w, mut k, mut outputs) =
        (Array2::eye(count) * 0.1, Array1::<f64>::zeros(count), data.clone());
    for mut frame in outputs.outer_iter_mut() {
        let y = w.dot(&frame);
        let rate = start_rate * (-alpha * k.pow2().sum() / 48.0).exp();
        let pull =
            Array2::from_shape_fn((count, count), |(i, j)| f64::from(i == j) - y[i].powi(3) * y[j]);
        w = &w + &(pull.dot(&w) * rate);
        k = &k + &((y.powi(4) - 3.0 * y.pow2() - &k) * 0.001);
        frame.assign(&y);
    }
    (w, outputs)
}

#[test]
fn the_published_rules_are_the_printed_equations() {
    for (channels, rule, start_rate, alpha) in [
        (8, Rule::Kurtosis, 0.01, 8.0),
        (3, Rule::Kurtosis, 0.01, 8.0),
        (11, Rule::Fixed, 0.001, 0.0),
    ] {
        let data = mixed(&[UNIFORM], (3_000, channels), 1).channels;
        let ((w, outputs), mut online) =
            (as_printed(&data, start_rate, alpha), fresh(rule, channels));
        assert!(largest_difference(&online.process(data.view()).unwrap(), &outputs) < 1e-8);
        assert!(largest_difference(&online.matrix(), &w) < 1e-8);
    }
}

#[test]
fn the_published_rule_says_when_it_fails() {
    let paper = Mixture::of_the_paper(24_000, 0).channels;
    for data in [&paper * 30.0, &paper * 1_000.0, mixed(&[LAPLACE], (24_000, 8), 0).channels] {
        let failure = fresh(Rule::Kurtosis, 8).process(data.view()).unwrap_err();
        assert!(
            matches!(&failure, Error::Diverged(message) if message.contains("online")),
            "{failure}"
        );
    }
    let ica = Ica { method: Method::Kurtosis, ..Ica::default() };
    assert!(ica.fit(paper.view(), Progress::SILENT).unwrap().diagnostics.converged);
    for data in [&paper + 1.0, mixed(&[UNIFORM], (24_000, 32), 0).channels] {
        assert!(
            ica.fit(data.view(), Progress::SILENT)
                .ok()
                .is_none_or(|unmixing| !unmixing.diagnostics.converged)
        );
    }
}

#[test]
fn it_separates_quickly_and_again_after_a_change() {
    let mut errors = Vec::new();
    for seed in 0..7 {
        let (first, second) =
            (Mixture::of_the_paper(24_000, seed), Mixture::of_the_paper(6_000, seed + 100));
        assert!(samples_to_separate(&mut fresh(Rule::Auto, 8), &first) <= 1_100);
        let mut online = after(first.channels.view());
        errors.push(first.cross_talk(&online.matrix()));
        assert!(samples_to_separate(&mut online, &second) <= 2_000);
    }
    // Against the published rule's 0.86: half of it at worst, and a fifth as a rule.
    errors.sort_by(f64::total_cmp);
    assert!(errors[6] < 0.43 && errors[3] < 0.17, "{errors:?}");
}

#[test]
fn scale_offset_tails_and_width_do_not_matter() {
    let paper = || Mixture::of_the_paper(60_000, 1);
    let cases = [
        (paper(), 1e-6, 0.0),
        (paper(), 1e6, 1e10),
        (mixed(&[LAPLACE], (60_000, 8), 2), 1.0, 0.0),
        (mixed(&[UNIFORM], (60_000, 128), 5), 1.0, 0.0),
        (mixed(&[LAPLACE, UNIFORM], (60_000, 2), 3), 1.0, 5.0),
        (mixed(&[SKEWED, UNIFORM, LAPLACE], (60_000, 33), 4), 1.0, 0.0),
    ];
    for (case, (mixture, scale, offset)) in cases.into_iter().enumerate() {
        let index = amari(&mixture, &after((&mixture.channels * scale + offset).view()).matrix());
        assert!(index < 0.005, "case {case}: {index}");
    }
}

#[test]
fn sparse_and_slow_sources_are_found() {
    for seed in 0..4 {
        let spikes = drawn(&[UNIFORM], (40_000, 4), seed + 10).mapv(|draw| f64::from(draw > 0.9));
        let square = |(t, source): (usize, usize)| {
            (t as f64 * [0.043, 0.11, 0.19, 0.27][source] + 1.0).sin().signum()
        };
        let noise = drawn(&[GAUSSIAN], (40_000, 4), seed);
        for sources in [&noise * spikes, Array2::from_shape_fn((40_000, 4), square) + &noise * 0.01]
        {
            let mixture = Mixture::of(sources, seed);
            assert!(amari(&mixture, &after(mixture.channels.view()).matrix()) < 0.02, "{seed}");
        }
    }
}

#[test]
fn it_follows_a_slow_turn() {
    let mixture = mixed(&[UNIFORM, LAPLACE], (200_000, 4), 5);
    let end = &mixture.mixing + &(drawn(&[UNIFORM], (4, 4), 6) * 0.2);
    let ramp = Array1::linspace(0.0, 1.0, 200_000).insert_axis(Axis(1));
    let data = &mixture.channels * &(1.0 - &ramp) + mixture.sources.dot(&end.t()) * &ramp;
    assert!(amari(&Mixture { mixing: end, ..mixture }, &after(data.view()).matrix()) < 0.03);
}

/// Silence, a burst and missing samples, none of which changes the mixing.
fn troubled(mixture: &Mixture) -> Array2<f64> {
    let mut data = mixture.channels.clone();
    data.slice_mut(s![..500, ..]).fill(0.0);
    data.slice_mut(s![12_000..15_000, ..]).fill(0.0);
    data.slice_mut(s![18_000..20_000, ..]).assign(&(drawn(&[GAUSSIAN], (2_000, 8), 1) * 100.0));
    data.slice_mut(s![700..;211, 3]).fill(f64::NAN);
    data
}

#[test]
fn passing_trouble_leaves_order_sign_and_accuracy() {
    let mixture = Mixture::of_the_paper(26_000, 2);
    let (data, mut online) = (troubled(&mixture), fresh(Rule::Auto, 8));
    let outputs = online.process(data.view()).unwrap();
    assert!(
        data.outer_iter()
            .zip(outputs.outer_iter())
            .all(|(frame, output)| frame.sum().is_nan() == output.sum().is_nan())
    );
    assert!(mixture.cross_talk(&online.matrix()) < 0.2);
    let settled = online.unmixing().sources(data.view()).unwrap();
    for (stretch, component) in [2_000..4_000, 9_000..12_000, 15_000..18_000, 21_000..26_000]
        .into_iter()
        .flat_map(|stretch| (0..8).map(move |k| (stretch.clone(), k)))
    {
        assert!(
            correlation(
                &outputs.slice(s![stretch.clone(), component]),
                &settled.slice(s![stretch.clone(), component])
            ) > 0.99,
            "{stretch:?}"
        );
    }
}

#[test]
fn chunks_leave_no_trace() {
    let data = troubled(&Mixture::of_the_paper(26_000, 3));
    let paper = Mixture::of_the_paper(3_000, 3).channels;
    for (rule, data, removed) in [
        (Rule::Auto, &data, None),
        (Rule::Auto, &data, Some([1, 4])),
        (Rule::Kurtosis, &paper, None),
    ] {
        let run = |size: usize| {
            let mut online = fresh(rule, 8);
            let chunks = data.axis_chunks_iter(Axis(0), size).map(|chunk| match removed {
                Some(components) => online.clean(chunk, &components).unwrap(),
                None => online.process(chunk).unwrap(),
            });
            let bits: Vec<u64> = chunks
                .flat_map(|chunk| chunk.iter().map(|value| value.to_bits()).collect::<Vec<_>>())
                .collect();
            (bits, online.matrix())
        };
        let whole = run(data.nrows());
        assert!([1, 37, 1_000].into_iter().all(|size| run(size) == whole), "{rule:?}");
    }
}

#[test]
fn fewer_sources_than_channels_and_a_dead_channel() {
    let sources = drawn(&[LAPLACE, UNIFORM], (40_000, 4), 7);
    let channels = sources.dot(&drawn(&[GAUSSIAN], (4, 7), 8));
    let noisy = &channels + drawn(&[GAUSSIAN], (40_000, 7), 9) * 0.01;
    let dead = |value: f64, rows: std::ops::Range<usize>| {
        let mut data = channels.clone();
        data.slice_mut(s![rows, 2]).fill(value);
        data
    };
    for (case, data) in [
        channels.clone(),
        noisy,
        dead(0.0, 20_000..40_000),
        dead(f64::NAN, 20_000..40_000),
        dead(3.0, 0..20_000),
    ]
    .iter()
    .enumerate()
    {
        let outputs = fresh(Rule::Auto, 7).process(data.view()).unwrap();
        assert!(
            worst_match(&sources.slice(s![35_000.., ..]), &outputs.slice(s![35_000.., ..])) > 0.99,
            "case {case}"
        );
    }
}

#[test]
fn a_source_that_starts_late_gets_an_output() {
    let mut sources = drawn(&[UNIFORM, LAPLACE], (50_000, 4), 1);
    sources.slice_mut(s![..30_000, 3]).fill(0.0);
    let mixture = Mixture::of(sources, 1);
    assert!(amari(&mixture, &after(mixture.channels.view()).matrix()) < 0.01);
}

#[test]
fn a_start_from_a_batch_fit_keeps_its_components_and_can_clean() {
    let mixture = mixed(&[UNIFORM, LAPLACE], (30_000, 5), 2);
    let data = concatenate![Axis(1), mixture.channels, &mixture.channels.slice(s![.., ..1]) + 40.0];
    let unmixing = Ica::default().fit(data.view(), Progress::SILENT).unwrap();
    let live = Online::starting_from(&unmixing).process(data.view()).unwrap();
    assert!((live - unmixing.sources(data.view()).unwrap()).pow2().mean().unwrap() < 2e-3);
    let cleaned = Online::starting_from(&unmixing).clean(data.view(), &[1]).unwrap();
    assert!((cleaned - unmixing.remove(data.view(), &[1]).unwrap()).pow2().mean().unwrap() < 2e-3);
}
