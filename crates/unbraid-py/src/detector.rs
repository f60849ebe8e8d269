//! Detectors of rare events.

use ndarray::{ArrayView2, Axis, Ix2};
use pyo3::prelude::*;
use unbraid::detect::{self, Annotated, Detection, Score};
use unbraid::{Error, Progress, Recording, Sample};
use unbraid_io::Model;

use crate::array::{Floats, with_view};
use crate::error::Result;
use crate::recording::Borrowed;
use crate::settings::Settings;

/// Values widened to doubles at a time.
const STRETCH: usize = 1 << 19;

/// The fields of Python's `Event` and `Score`, in order.
type Event = (f64, String, f64, f64);
type Scored = (usize, usize, usize, f64, f64, f64, f64);

#[pyclass(frozen, module = "unbraid._core")]
pub struct Detector(pub detect::Detector);

/// `None` once it has finished.
#[pyclass(module = "unbraid._core")]
pub struct Scan(Option<detect::Stream>);

#[pymethods]
impl Detector {
    /// The model, and notes.
    #[staticmethod]
    fn fit(
        settings: Settings,
        events: Vec<String>,
        named: Vec<(String, Borrowed)>,
    ) -> Result<(Self, Vec<String>)> {
        let channels: Option<_> = settings.get("channels", "a list of labels or None")?;
        let detection = Detection {
            events,
            channels: channels.unwrap_or_default(),
            separate: settings.get("separate", "True or False")?,
            window: settings.number("window")?,
            balance: settings.choice("balance")?,
            steps: settings.count("steps")?,
            seed: settings.seed()?,
        };
        let copies = named.iter().map(|(_, recording)| recording.copied());
        let copies: Vec<Recording> = copies.collect::<Result<_>>()?;
        let each =
            named.iter().zip(&copies).map(|((name, _), recording)| Annotated { name, recording });
        let annotated: Vec<_> = each.collect();
        let fit = settings.fit(usize::MAX, |progress| detection.fit(&annotated, progress))?;
        Ok((Self(fit.detector), fit.notes))
    }

    /// A scan of a recording like `head`, and a note on how its channels were matched.
    fn scan(&self, head: Borrowed, threshold: f64) -> Result<(Scan, Option<String>)> {
        let stream = self.0.clone().with_threshold(threshold)?.stream(&head.head()?)?;
        let note = stream.note().map(String::from);
        Ok((Scan(Some(stream)), note))
    }

    /// Each kind's score over all the recordings.
    fn evaluate(
        &self,
        settings: Settings,
        recordings: Vec<Borrowed>,
        tolerance: Option<f64>,
    ) -> Result<Vec<Scored>> {
        let mut scores = vec![Vec::new(); self.0.events().len()];
        for recording in recordings {
            let copy = recording.copied()?;
            let outcomes = settings
                .fit(copy.data.len(), |progress| self.0.evaluate(&copy, tolerance, progress))?;
            scores.iter_mut().zip(outcomes).for_each(|(kind, outcome)| kind.push(outcome.score()));
        }
        let fields = |s: Score| {
            (
                s.found,
                s.missed,
                s.false_alarms,
                s.sensitivity(),
                s.precision(),
                s.f1(),
                s.false_alarms_per_hour(),
            )
        };
        Ok(scores.into_iter().map(|kind| fields(kind.into_iter().sum())).collect())
    }

    #[getter]
    fn events(&self) -> Vec<&str> {
        self.0.events()
    }

    #[getter]
    fn window(&self) -> f64 {
        self.0.window()
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(Model::Detector(self.0.clone()).to_bytes()?)
    }
}

#[pymethods]
impl Scan {
    fn push(&mut self, settings: Settings, chunk: Floats<Ix2>) -> Result<Vec<Event>> {
        let stream = self.0.as_mut().ok_or_else(finished)?;
        with_view!(chunk, |chunk| settings
            .fit(chunk.len(), |progress| push(stream, chunk, progress)))
    }

    fn finish(&mut self, settings: Settings) -> Result<Vec<Event>> {
        let stream = self.0.take().ok_or_else(finished)?;
        settings.pass(usize::MAX, || Ok(stream.finish().into_iter().map(fields).collect()))
    }
}

fn finished() -> Error {
    Error::Input("this stream has finished; start another".into())
}

fn push<T: Sample>(
    stream: &mut detect::Stream,
    chunk: ArrayView2<T>,
    progress: Progress,
) -> unbraid::Result<Vec<Event>> {
    let (mut events, rows) = (Vec::new(), STRETCH.div_ceil(chunk.ncols()));
    for (n, stretch) in chunk.axis_chunks_iter(Axis(0), rows).enumerate() {
        progress.report("detecting", n * rows, chunk.nrows())?;
        events.extend(stream.push(stretch.mapv(Into::into).view())?.into_iter().map(fields));
    }
    Ok(events)
}

fn fields(event: detect::Event) -> Event {
    (event.time, event.event, event.score, event.duration)
}
