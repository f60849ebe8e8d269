//! Balanced training with hard examples, and the thresholds.

use std::ops::Range;

use ndarray::{Array2, Axis};

use super::crops::{Crops, Prepared};
use super::peaks::Picker;
use super::scan::Scan;
use super::scoring::{Score, pair};
use super::stream::BLOCK;
use super::{Annotated, Detection, Detector};
use crate::kernel::parallel;
use crate::learn::{Balance, Network, Training};
use crate::{Progress, Result, Step};

/// One stretch of this many steps in every `HELD_OUT` is kept from training.
const STRETCH: usize = 256;
const HELD_OUT: usize = 7;
/// With fewer held-out events than this, nothing is held out and the threshold is set on all.
const FEWEST_HELD_OUT: usize = 3;
/// The shares of the training steps between which hard examples are sought.
const PHASES: [f64; 2] = [0.4, 0.6];

/// Trains the detector's network and sets its thresholds. Returns each kind's score on the
/// stretches that set them, and whether those were held out.
pub(super) fn train(
    detection: &Detection,
    detector: &mut Detector,
    recordings: &[Annotated],
    columns: &[Vec<usize>],
    progress: Progress,
) -> Result<(Vec<Score>, bool)> {
    progress.report("preparing", 0, recordings.len())?;
    let prepare =
        |(each, columns): (&Annotated, &Vec<usize>)| each.about(prepare(detector, each, columns));
    let mut prepared = parallel::map(recordings.iter().zip(columns), prepare)
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let holds_out = hold_out(&mut prepared);

    let total = detection.steps.unwrap_or_else(|| default_steps(detector, &prepared));
    let mut done = 0;
    for (phase, share) in PHASES.into_iter().enumerate() {
        let steps = ((total as f64 * share) as usize).max(1);
        let restate = |step: Step| Step { done: done + step.done, total, ..step };
        detector.network = progress.part(restate, |progress| {
            descend(detection, detector, &prepared, phase, steps, progress)
        })?;
        done += steps;
    }

    let logits = logits(detector, &prepared, progress)?;
    let tolerance = detector.tolerance() / detector.step();
    let judged = |recording: &Prepared, step: f64| !holds_out || recording.is_held_out(step);
    let mut scores = Vec::new();
    for kind in 0..detector.kinds.len() {
        let score_at = |threshold: f32| -> Score {
            let of = |(recording, logits): (&Prepared, &Array2<f32>)| {
                let [missed, false_alarms] =
                    errors(detector, kind, threshold, recording, logits, tolerance);
                let count =
                    |steps: &[f64]| steps.iter().filter(|&&step| judged(recording, step)).count();
                let marks: Vec<f64> = recording.marks[kind].iter().map(middle).collect();
                let steps =
                    (0..recording.held_out.len()).filter(|&step| judged(recording, step as f64));
                Score {
                    found: count(&marks) - count(&missed),
                    missed: count(&missed),
                    false_alarms: count(&false_alarms),
                    seconds: steps.count() as f64 * detector.step(),
                }
            };
            prepared.iter().zip(&logits).map(of).sum()
        };
        let threshold = best_threshold(score_at);
        scores.push(score_at(threshold));
        detector.kinds[kind].threshold = threshold;
    }
    Ok((scores, holds_out))
}

fn prepare(detector: &Detector, each: &Annotated, columns: &[usize]) -> Result<Prepared> {
    let (recording, frontend) = (each.recording, &detector.frontend);
    let mut frames = frontend.open(recording.known_rate("training")?, columns.len())?;
    let mut views = vec![Vec::new(); frames.views()];
    let blocks = recording.data.axis_chunks_iter(Axis(0), BLOCK.div_ceil(columns.len()));
    for block in blocks.map(|block| Some(block.select(Axis(1), columns))).chain([None]) {
        let fresh = frames.push(block.as_ref().map(|block| block.view()));
        views.iter_mut().zip(fresh).for_each(|(view, fresh)| view.extend(fresh));
    }
    let shape = detector.network.architecture();
    let step = |seconds: f64| (seconds - frontend.start()) / detector.step();
    let in_steps = |marks: Vec<Range<f64>>| {
        marks.into_iter().map(|mark| step(mark.start)..step(mark.end)).collect()
    };
    Ok(Prepared {
        marks: detector.kinds.iter().map(|kind| in_steps(kind.marks(recording))).collect(),
        held_out: vec![false; (views[0].len() / shape.inputs).div_ceil(shape.stride())],
        views,
    })
}

fn middle(mark: &Range<f64>) -> f64 {
    (mark.start + mark.end) / 2.0
}

/// Marks the held-out stretches, at the first offset that leaves every kind events on both sides.
fn hold_out(recordings: &mut [Prepared]) -> bool {
    for offset in 0..HELD_OUT {
        for (index, recording) in recordings.iter_mut().enumerate() {
            for (stretch, steps) in recording.held_out.chunks_mut(STRETCH).enumerate() {
                steps.fill((stretch + 3 * index + offset) % HELD_OUT == 3);
            }
        }
        let is_split = |kind: usize| {
            let sides = recordings.iter().flat_map(|recording| {
                recording.marks[kind].iter().map(|mark| recording.is_held_out(middle(mark)))
            });
            let (held, all) = (sides.clone().filter(|&held| held).count(), sides.count());
            held >= FEWEST_HELD_OUT && 3 * held <= all
        };
        if (0..recordings[0].marks.len()).all(is_split) {
            return true;
        }
    }
    recordings.iter_mut().for_each(|recording| recording.held_out.fill(false));
    false
}

/// More data repays more steps, up to a point.
fn default_steps(detector: &Detector, recordings: &[Prepared]) -> usize {
    let length: usize = recordings.iter().map(|recording| recording.held_out.len()).sum();
    let (pace, most) =
        if detector.frontend.mel.is_some() { (20.0, 12_000.0) } else { (10.0, 3_000.0) };
    (pace * (length as f64).sqrt()).clamp(500.0, most) as usize
}

/// One phase of training. Batches draw equally on each kind's events, on the background, and
/// after the first phase on the places where the network has been most wrong.
fn descend(
    detection: &Detection,
    detector: &Detector,
    recordings: &[Prepared],
    phase: usize,
    steps: usize,
    progress: Progress,
) -> Result<Network> {
    let seed = detection.seed.wrapping_add((phase as u64) << 32);
    let mut crops = Crops::new(detector, recordings, seed);
    let everywhere = |recording: &Prepared| {
        (0..recording.held_out.len()).step_by(crops.steps / 4).map(|step| step as f64).collect()
    };
    let mut places: Vec<Vec<Vec<f64>>> = vec![recordings.iter().map(everywhere).collect()];
    let is_balanced = detection.balance != Balance::None;
    if is_balanced {
        // A long span is entered at many places.
        let within = |mark: &Range<f64>| {
            let (count, Range { start, end }) =
                (1 + (mark.end - mark.start) as usize / 32, mark.clone());
            (0..count).map(move |n| start + (end - start) * (n as f64 + 0.5) / count as f64)
        };
        for kind in 0..detector.kinds.len() {
            places.push(
                recordings
                    .iter()
                    .map(|each| each.marks[kind].iter().flat_map(within).collect())
                    .collect(),
            );
        }
        if phase > 0 {
            places.push(hard_places(detector, recordings)?);
        }
    }
    let mut groups = Vec::new();
    for mut places in places {
        places
            .iter_mut()
            .zip(recordings)
            .for_each(|(places, each)| places.retain(|&step| !each.is_held_out(step)));
        let (most, first) = (places.iter().map(Vec::len).max().unwrap_or(0), crops.anchors.len());
        for (recording, places) in
            places.iter().enumerate().filter(|(_, places)| !places.is_empty())
        {
            // A recording with few events still shows what they look like in another subject.
            let repeats =
                if is_balanced { (most as f64 / places.len() as f64).sqrt().round() } else { 1.0 };
            for _ in 0..repeats as usize {
                crops.anchors.extend(places.iter().map(|&step| (recording, step)));
            }
        }
        groups.extend(
            (first < crops.anchors.len()).then(|| (first..crops.anchors.len()).collect::<Vec<_>>()),
        );
    }
    let training = Training {
        balance: if detection.balance == Balance::Auto {
            Balance::Repeat
        } else {
            detection.balance
        },
        learning_rate: if phase == 0 { 0.006 } else { 0.004 },
        // Small weights keep a network from memorising the few voices that it hears.
        decay: if detector.frontend.mel.is_some() { 0.3 } else { 0.05 },
        batch: 16,
        steps,
        seed,
        ..Training::default()
    };
    let loss = |example,
                variation,
                logits: ndarray::ArrayView2<f32>,
                slopes: ndarray::ArrayViewMut2<f32>| {
        crops.loss(example, variation, logits, slopes)
    };
    Ok(training.run_with_loss(&loss, detector.network.clone(), &crops, &groups, progress)?.network)
}

/// For each recording, its strongest peaks that are no event: as many in all as there are events.
fn hard_places(detector: &Detector, recordings: &[Prepared]) -> Result<Vec<Vec<f64>>> {
    let (logits, mut places) =
        (logits(detector, recordings, Progress::SILENT)?, vec![Vec::new(); recordings.len()]);
    for (kind, about) in detector.kinds.iter().enumerate() {
        let mut wrong = Vec::new();
        for (index, (recording, logits)) in recordings.iter().zip(&logits).enumerate() {
            let peaks = Picker::new(false, 16, -12.0).all(logits.column(kind).iter().copied());
            let marks = &recording.marks[kind];
            let is_clear = |step: f64| {
                let next = marks.partition_point(|mark| mark.start <= step + about.spacing as f64);
                next == 0 || marks[next - 1].end < step - about.spacing as f64
            };
            wrong.extend(
                peaks
                    .iter()
                    .filter(|peak| is_clear(peak.start))
                    .map(|peak| (peak.logit, index, peak.start)),
            );
        }
        wrong.sort_by(|a, b| b.0.total_cmp(&a.0));
        let events: usize = recordings.iter().map(|recording| recording.marks[kind].len()).sum();
        for (_, recording, step) in wrong.into_iter().take(events.clamp(100, 500)) {
            places[recording].push(step);
        }
    }
    Ok(places)
}

/// For each recording, (steps, kinds).
fn logits(
    detector: &Detector,
    recordings: &[Prepared],
    progress: Progress,
) -> Result<Vec<Array2<f32>>> {
    let Detector { frontend, network, .. } = detector;
    let of = |(index, recording): (usize, &Prepared)| {
        progress.report("setting the threshold", index, recordings.len())?;
        Ok(Scan::new(frontend, network, recording.views.len()).push(
            frontend,
            network,
            &recording.views,
            true,
        ))
    };
    recordings.iter().enumerate().map(of).collect()
}

/// The steps of one kind's missed events and of its false alarms.
fn errors(
    detector: &Detector,
    kind: usize,
    threshold: f32,
    recording: &Prepared,
    logits: &Array2<f32>,
    tolerance: f64,
) -> [Vec<f64>; 2] {
    let (about, marks) = (&detector.kinds[kind], &recording.marks[kind]);
    let peaks =
        Picker::new(about.lasts, about.spacing, threshold).all(logits.column(kind).iter().copied());
    let peaks: Vec<Range<f64>> = peaks.into_iter().map(|peak| peak.start..peak.end).collect();
    let [found, right] = pair(marks, &peaks, tolerance);
    let unpaired = |events: &[Range<f64>], paired: Vec<bool>| {
        events
            .iter()
            .zip(paired)
            .filter(|(_, paired)| !paired)
            .map(|(event, _)| middle(event))
            .collect()
    };
    [unpaired(marks, found), unpaired(&peaks, right)]
}

/// The middle of the thresholds whose F1 is near the best. The best alone often lies at the edge
/// of a wide plateau, where a new recording would fall off it.
fn best_threshold(score_at: impl Fn(f32) -> Score + Sync) -> f32 {
    let trials = parallel::map(-32..=20_i8, |n| {
        let threshold = f32::from(n) / 4.0;
        (threshold, score_at(threshold).f1())
    });
    let best = trials.iter().map(|trial| trial.1).fold(0.0, f64::max);
    let good: Vec<f32> =
        trials.iter().filter(|trial| trial.1 >= 0.98 * best).map(|trial| trial.0).collect();
    good.get(good.len() / 2).copied().unwrap_or(0.0)
}
