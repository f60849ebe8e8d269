//! The settings of a detector, its training and its cross-validation.

use super::detector::check_tolerance;
use super::frames::Layout;
use super::kinds::Kind;
use super::{Detector, Outcome, Score, channels, plan, training};
use crate::error::ensure;
use crate::learn::{Balance, Network};
use crate::{Error, Progress, Recording, Result, dsp};

/// With more channels than this, an event is lost among those that do not show it, if they are read apart.
const MOST_APART: usize = 12;
const MOST_CHANNELS: usize = 512;
/// Below this held-out F1, reading the channels together is tried too, and wins by this margin.
const GOOD_ENOUGH: f64 = 0.85;
const MARGIN: f64 = 0.05;

/// A recording with annotations, and what to call it in messages.
#[derive(Debug, Clone, Copy)]
pub struct Annotated<'a> {
    /// Such as the file's name.
    pub name: &'a str,
    /// Every event of the wanted kinds must be annotated: all other time counts as background.
    pub recording: &'a Recording,
}

impl Annotated<'_> {
    fn is_copy_of(&self, other: &Self) -> bool {
        let (own, other) = (&self.recording.data, &other.recording.data);
        own.dim() == other.dim() && own.iter().zip(other).all(|(a, b)| a.to_bits() == b.to_bits())
    }

    /// Names the recording in an error.
    pub(super) fn about<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            Error::Interrupted => error,
            _ => Error::Input(format!("{}: {error}", self.name)),
        })
    }
}

/// What to detect, and how. Only `events` is needed.
///
/// ```
/// use unbraid::Progress;
/// use unbraid::detect::{Annotated, Detection, signals};
///
/// let (known, new) = (signals::heartbeats(240.0, 1), signals::heartbeats(120.0, 2));
/// let detection = Detection { events: vec![signals::RARE.into()], ..Detection::default() };
/// let fit = detection.fit(&[Annotated { name: "known", recording: &known }], Progress::SILENT)?;
/// for event in fit.detector.detect(&new, Progress::SILENT)? {
///     println!("{} at {:.2} s", event.event, event.time);
/// }
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Detection {
    /// The annotation texts to detect. `name=text,text` makes one kind of several.
    pub events: Vec<String>,
    /// The channels to read, of which each recording gives those it has; all sensors if empty.
    pub channels: Vec<String>,
    /// Whether each recording is separated into its sources first.
    pub separate: bool,
    /// The seconds that the network sees at once; from the annotations by default.
    pub window: Option<f64>,
    /// `None` trains on stretches drawn at random, with no regard to the events and no hard examples.
    pub balance: Balance,
    /// Training steps; by the length of the recordings by default.
    pub steps: Option<usize>,
    /// Decides the first weights and the batches.
    pub seed: u64,
}

/// The result of [`Detection::fit`].
#[derive(Debug, Clone)]
pub struct Fit {
    /// The model.
    pub detector: Detector,
    /// Each kind's score on the stretches that set its threshold. They come from the training
    /// recordings, so a new recording will do worse.
    pub scores: Vec<Score>,
    /// What a user should know.
    pub notes: Vec<String>,
}

impl Detection {
    /// Trains a detector.
    pub fn fit(&self, recordings: &[Annotated], progress: Progress) -> Result<Fit> {
        self.check(recordings)?;
        let columns = channels::choose(recordings, &self.channels)?;
        self.fit_columns(recordings, &columns, &Kind::resolve(&self.events, recordings)?, progress)
    }

    /// For each recording, the outcomes of a detector trained on others. The recordings are dealt
    /// into `folds`, or one for each if there are fewer.
    pub fn cross_validate(
        &self,
        recordings: &[Annotated],
        folds: usize,
        tolerance: Option<f64>,
        progress: Progress,
    ) -> Result<Vec<Vec<Outcome>>> {
        self.check(recordings)?;
        check_tolerance(tolerance)?;
        let folds = folds.min(recordings.len());
        ensure!(
            folds >= 2,
            Input,
            "cross-validation leaves whole recordings out, so it needs two or more of them, and of folds"
        );
        let columns = channels::choose(recordings, &self.channels)?;
        let kinds = Kind::resolve(&self.events, recordings)?;
        let mut outcomes = vec![Vec::new(); recordings.len()];
        for fold in 0..folds {
            let (tested, others): (Vec<usize>, Vec<usize>) =
                (0..recordings.len()).partition(|index| index % folds == fold);
            let (training, chosen): (Vec<_>, Vec<_>) =
                others.iter().map(|&index| (recordings[index], columns[index].clone())).unzip();
            for kind in &kinds {
                ensure!(
                    training.iter().any(|each| !kind.marks(each.recording).is_empty()),
                    Input,
                    "without {}, no recording has an event {} to learn from; add one that has",
                    recordings[fold].name,
                    kind.name
                );
            }
            let mut detector = self.fit_columns(&training, &chosen, &kinds, progress)?.detector;
            for index in tested {
                let each = recordings[index];
                detector.labels = vec![each.recording.labels(&columns[index])];
                detector.sensors = each.recording.sensors().len();
                outcomes[index] =
                    each.about(detector.evaluate(each.recording, tolerance, progress))?;
            }
        }
        Ok(outcomes)
    }

    fn check(&self, recordings: &[Annotated]) -> Result<()> {
        ensure!(!recordings.is_empty(), Input, "there are no recordings to train on");
        ensure!(self.steps != Some(0), Parameter, "training needs at least one step");
        for (index, each) in recordings.iter().enumerate() {
            if let Some(twin) = recordings[..index].iter().find(|other| other.is_copy_of(each)) {
                return Err(Error::Input(format!(
                    "{} and {} are the same recording, which would be tested on itself; give it once",
                    twin.name, each.name
                )));
            }
            let rate = each.about(each.recording.known_rate("training"))?;
            each.about(dsp::check_rate(rate))?;
            let samples = each.recording.data.nrows();
            ensure!(samples > 0, Input, "{}: there are no samples", each.name);
            if let Some(window) = self.window {
                ensure!(
                    (128.0..=samples as f64).contains(&(window * rate)),
                    Parameter,
                    "for {} the window must lie between {} s, which is 128 samples, and the recording's {} s, not at {window}",
                    each.name,
                    128.0 / rate,
                    samples as f64 / rate
                );
            }
        }
        Ok(())
    }

    fn fit_columns(
        &self,
        recordings: &[Annotated],
        columns: &[Vec<usize>],
        kinds: &[Kind],
        progress: Progress,
    ) -> Result<Fit> {
        let count = columns[0].len();
        ensure!(
            count <= MOST_CHANNELS,
            Input,
            "{count} channels are more than the limit of {MOST_CHANNELS}; choose some (--channels)"
        );
        ensure!(
            count > 1 || !self.separate,
            Input,
            "separation needs two channels or more, and there is one"
        );
        let mut labels: Vec<Vec<String>> = Vec::new();
        for set in
            recordings.iter().zip(columns).map(|(each, columns)| each.recording.labels(columns))
        {
            if !labels.contains(&set) {
                labels.push(set);
            }
        }
        let train = |layout: Layout| -> Result<Fit> {
            let frontend = plan::frontend(kinds, recordings, columns, self.window, layout);
            let shape = plan::architecture(&frontend, frontend.width(count), kinds.len());
            let (network, sensors) =
                (Network::new(shape, self.seed)?, recordings[0].recording.sensors().len());
            let mut detector = Detector {
                kinds: kinds.to_vec(),
                labels: labels.clone(),
                sensors,
                frontend,
                network,
                strictness: 0.0,
            };
            let step = detector.step();
            detector
                .kinds
                .iter_mut()
                .for_each(|kind| kind.spacing = plan::spacing(kind, recordings, step));
            let (scores, held_out) =
                training::train(self, &mut detector, recordings, columns, progress)?;
            let notes = notes(recordings, &detector, &scores, held_out);
            Ok(Fit { detector, scores, notes })
        };
        if self.separate {
            return train(Layout::Separated);
        }
        if count > MOST_APART && labels.len() == 1 {
            return train(Layout::Together);
        }
        let apart = train(Layout::Apart)?;
        let worst = |fit: &Fit| fit.scores.iter().map(Score::f1).fold(1.0, f64::min);
        if worst(&apart) >= GOOD_ENOUGH || labels.len() > 1 || apart.detector.frontend.mel.is_some()
        {
            return Ok(apart);
        }
        let together = train(Layout::Together)?;
        Ok(if worst(&together) > worst(&apart) + MARGIN { together } else { apart })
    }
}

fn notes(
    recordings: &[Annotated],
    detector: &Detector,
    scores: &[Score],
    held_out: bool,
) -> Vec<String> {
    let bare = recordings.iter().filter(|each| each.recording.annotations.is_empty());
    let mut notes: Vec<String> = bare
        .map(|each| format!("{} has no annotations, so all of it counts as background", each.name))
        .collect();
    if !held_out {
        notes.push("there are too few events to hold some out, so the threshold and scores come from the training data".into());
    }
    for (kind, score) in detector.kinds.iter().zip(scores).filter(|(_, score)| score.f1() < 0.5) {
        notes.push(format!(
            "{} was learned poorly (F1 {:.2}); check that every such event is annotated, or try another window",
            kind.name,
            score.f1()
        ));
    }
    notes
}
