use std::f64::consts::TAU;

use ndarray::{Array2, Axis, s};
use rand::RngExt;

use super::signals::{RARE, heartbeats};
use super::*;
use crate::dsp::{quantile, resample};
use crate::random::seeded;
use crate::{Annotation, Channel, Progress, Recording, Role, with_threads};

fn settings(events: &str, steps: usize) -> Detection {
    Detection { events: vec![events.into()], steps: Some(steps), ..Detection::default() }
}

fn annotated(recordings: &[Recording]) -> Vec<Annotated<'_>> {
    recordings.iter().map(|recording| Annotated { name: "one", recording }).collect()
}

fn train(detection: &Detection, recordings: &[Recording]) -> crate::Result<Detector> {
    let detector = detection.fit(&annotated(recordings), Progress::SILENT)?.detector;
    detector.check().map(|()| detector)
}

fn worst_f1(detector: &Detector, recording: &Recording) -> f64 {
    let outcomes = detector.evaluate(recording, None, Progress::SILENT).unwrap();
    outcomes.iter().map(|outcome| outcome.score().f1()).fold(1.0, f64::min)
}

fn assert_chunks_do_not_matter(detector: &Detector, recording: &Recording) {
    let whole = detector.detect(recording, Progress::SILENT).unwrap();
    assert!(!whole.is_empty() && whole.is_sorted_by(|a, b| a.time <= b.time));
    for size in [37, 5_001] {
        let (mut stream, mut events) = (detector.stream(recording).unwrap(), Vec::new());
        for chunk in recording.data.axis_chunks_iter(Axis(0), size) {
            events.extend(with_threads(Some(1), || stream.push(chunk)).unwrap());
        }
        events.extend(stream.finish());
        assert_eq!(events, whole);
    }
}

/// A kind of made-up event: its name, duration, and value at a time since its onset in a channel.
type Shape = (&'static str, f64, fn(f64, usize) -> f64);

/// Noise with one of the shapes every few seconds.
fn noise_with(shapes: &[Shape], seconds: f64, rate: f64, channels: usize, seed: u64) -> Recording {
    let (mut random, length) = (seeded(seed, 0), (seconds * rate) as usize);
    let data = Array2::from_shape_fn((length, channels), |_| random.random_range(-0.3..0.3));
    let (mut recording, mut onset) = (Recording::new(data, Some(rate)), 1.0);
    while onset < seconds - 2.0 {
        let (name, duration, value) = shapes[random.random_range(0..shapes.len())];
        let lead = if duration == 0.0 { 0.2 } else { 0.0 };
        for t in ((onset - lead) * rate) as usize..((onset + duration + lead) * rate) as usize {
            let mut row = recording.data.row_mut(t);
            (0..channels)
                .for_each(|channel| row[channel] += value(t as f64 / rate - onset, channel));
        }
        recording.annotations.push(Annotation { onset, duration, text: name.into() });
        onset += duration + random.random_range(1.0..3.0);
    }
    recording
}

fn spike(since: f64) -> f64 {
    2.0 * (-(since / 0.02).powi(2)).exp()
}

#[test]
fn separation_makes_order_sign_scale_and_rate_irrelevant() {
    let known = [heartbeats(200.0, 1), heartbeats(200.0, 2)];
    let detector = train(&Detection { separate: true, ..settings(RARE, 400) }, &known).unwrap();
    // A known subject, so that only the disguise below is new.
    let mut new = known[1].clone();
    assert!(worst_f1(&detector, &new) > 0.9);
    let shuffled =
        new.data.select(Axis(1), &[2, 0, 3, 1]) * ndarray::arr1(&[1e-6, -40.0, 1.0, -1.0]) + 500.0;
    (new.data, new.rate) = (resample(shuffled.view(), 250.0, 360.0).unwrap(), Some(360.0));
    new.data.slice_mut(s![9_000..9_010, 1]).fill(f64::NAN);
    assert!(worst_f1(&detector, &new) > 0.9);
    assert_chunks_do_not_matter(&detector, &new);

    for length in [0, 1, 300] {
        let short = Recording { data: Array2::zeros((length, 4)), ..new.clone() };
        assert_eq!(detector.detect(&short, Progress::SILENT), Ok(vec![]));
    }
    new.channels.pop();
    let message = detector.stream(&new).err().unwrap().to_string();
    assert!(
        message.contains("needs 4 channel(s), named Lead 1") && message.contains("has 3"),
        "{message}"
    );
}

#[test]
fn moments_and_spans_are_found_together() {
    let shapes: [Shape; 3] = [
        ("spike", 0.0, |t, _| spike(t)),
        ("spindle", 0.8, |t, _| 0.6 * (TAU * 13.0 * t).sin()),
        ("other", 0.8, |t, _| 0.6 * (TAU * 4.0 * t).sin()),
    ];
    let detector =
        train(&settings("spike,spindle", 300), &[noise_with(&shapes, 300.0, 200.0, 2, 0)]).unwrap();
    let new = noise_with(&shapes, 100.0, 200.0, 2, 1);
    assert!(worst_f1(&detector, &new) > 0.95);
    for event in detector.detect(&new, Progress::SILENT).unwrap() {
        let mark =
            new.annotations.iter().find(|mark| (mark.onset - event.time).abs() < 0.2).unwrap();
        assert!(
            mark.text == event.event && (mark.duration - event.duration).abs() < 0.3,
            "{event:?}"
        );
    }
    assert_chunks_do_not_matter(&detector, &new);
}

#[test]
fn kinds_that_differ_only_by_sign_or_channel_are_told_apart() {
    let shapes: [Shape; 3] = [
        ("left", 0.0, |t, channel| spike(t) * f64::from(channel == 0)),
        ("right", 0.0, |t, channel| spike(t) * f64::from(channel == 1)),
        ("down", 0.0, |t, channel| -spike(t) * f64::from(channel == 0)),
    ];
    let detector =
        train(&settings("left,right", 250), &[noise_with(&shapes, 400.0, 128.0, 2, 0)]).unwrap();
    assert!(worst_f1(&detector, &noise_with(&shapes, 100.0, 128.0, 2, 1)) > 0.95);
}

#[test]
fn a_stricter_threshold_keeps_the_scores() {
    let shapes: [Shape; 1] = [("spike", 0.0, |t, _| 0.3 * spike(t))];
    let known = [noise_with(&shapes, 200.0, 128.0, 1, 0)];
    let detector = train(&settings("spike", 100), &known).unwrap();
    let mut events = detector.detect(&known[0], Progress::SILENT).unwrap();
    let bar = quantile(events.iter().map(|event| event.score), 0.5).unwrap() + 1e-5;
    events.retain(|event| event.score >= bar);
    assert_eq!(
        detector.with_threshold(bar).unwrap().detect(&known[0], Progress::SILENT),
        Ok(events)
    );
}

#[test]
fn fast_events_keep_their_frequencies() {
    let burst: Shape = ("burst", 0.0, |t, _| spike(t) * (TAU * 230.0 * t).sin());
    let detector =
        train(&settings("burst", 150), &[noise_with(&[burst], 100.0, 1000.0, 1, 0)]).unwrap();
    assert!(detector.rate() > 500.0);
    assert!(worst_f1(&detector, &noise_with(&[burst], 40.0, 1000.0, 1, 1)) > 0.95);
}

#[test]
fn sound_is_read_as_mel_bands() {
    let shapes: [Shape; 2] = [
        ("rise", 0.4, |t, _| (TAU * (500.0 + 1500.0 * t) * t).sin()),
        ("fall", 0.4, |t, _| (TAU * (1700.0 - 1500.0 * t) * t).sin()),
    ];
    let detector =
        train(&settings("rise", 250), &[noise_with(&shapes, 150.0, 8000.0, 1, 0)]).unwrap();
    let mut stereo = noise_with(&shapes, 40.0, 11_025.0, 2, 1);
    stereo.channels = vec![Channel::new("left", Role::Audio), Channel::new("right", Role::Audio)];
    stereo.data *= 0.01;
    assert!(detector.input().contains("Mel") && worst_f1(&detector, &stereo) > 0.95);
    assert_chunks_do_not_matter(&detector, &stereo);
}

#[test]
fn one_seed_gives_one_model() {
    let (known, detection) =
        ([heartbeats(100.0, 1)], Detection { separate: true, ..settings(RARE, 10) });
    assert_eq!(
        train(&detection, &known).unwrap(),
        with_threads(Some(1), || train(&detection, &known)).unwrap()
    );
}

#[test]
fn what_cannot_work_is_refused() {
    let known = heartbeats(100.0, 1);
    let message = |detection: Detection, recording: Recording| {
        train(&detection, &[recording]).unwrap_err().to_string()
    };
    let rare = || settings(RARE, 1);
    assert!(message(settings("V", 1), known.clone()).contains("the annotations are ectopic ("));
    assert!(
        message(rare(), Recording { annotations: vec![], ..known.clone() }).contains("label file")
    );
    assert!(message(rare(), Recording { rate: None, ..known.clone() }).contains("--rate"));
    assert!(
        message(Detection { channels: vec!["II".into()], ..rare() }, known.clone())
            .contains("Lead 4")
    );
    for window in [0.0, f64::NAN, 1e9] {
        assert!(
            message(Detection { window: Some(window), ..rare() }, known.clone()).contains("window")
        );
    }
    let twice = [known.clone(), known];
    let leak = rare().cross_validate(&annotated(&twice), 2, None, Progress::SILENT).unwrap_err();
    assert!(leak.to_string().contains("same recording"));
    assert_eq!(train(&rare(), &twice), Err(leak));
}

#[test]
fn each_annotation_takes_one_detection() {
    let moments = |times: &[f64]| times.iter().map(|&time| time..time).collect::<Vec<_>>();
    let [found, right] =
        scoring::pair(&moments(&[1.0, 2.0, 3.0]), &moments(&[0.95, 1.05, 2.2, 3.1]), 0.15);
    assert_eq!((found, right), (vec![true, false, true], vec![true, false, false, true]));
    let score = Score { found: 2, missed: 1, false_alarms: 2, seconds: 1800.0 };
    assert_eq!(
        (score.precision(), score.f1(), score.false_alarms_per_hour()),
        (0.5, 4.0 / 7.0, 4.0)
    );
}
