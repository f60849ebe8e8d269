//! `unbraid detect`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ndarray::Array2;
use serde_json::json;
use unbraid::detect::{Detector, Event};
use unbraid::{Channel, Column, Recording, Role, Table, Values};
use unbraid_io::{FrameFormat, Outputs, Reader};

use crate::console::Console;
use crate::models;
use crate::pipe::{Frames, is_closed};

/// Values read from a file at once.
const BLOCK: usize = 1 << 18;

/// Find events in a recording, or in raw frames from standard input as they arrive
#[derive(clap::Args)]
pub struct Detect {
    /// A detector made by `train --event`
    model: PathBuf,
    /// The recording, or - for standard input
    input: PathBuf,
    /// The table of events to write [default: CSV on standard output, a row as each is found]
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// The least score to report; lower finds more, with more false alarms
    #[arg(long, default_value_t = 0.5, value_name = "SCORE")]
    threshold: f64,
    /// The sampling rate of standard input, or in place of the file's
    #[arg(long, value_name = "HZ", required_if_eq("input", "-"))]
    rate: Option<f64>,
    /// Values in each frame of standard input [default: the model's channels]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    channels: Option<u16>,
    /// How the frames of standard input are written: f32le, s16le or csv [default: f32le]
    #[arg(long)]
    format: Option<FrameFormat>,
}

enum Source {
    File(Box<Reader>),
    Live(Frames),
}

impl Detect {
    pub fn run(self, console: &Console) -> Result<()> {
        models::refuse_among(
            std::slice::from_ref(&self.input),
            "the model comes first, then the recording",
        )?;
        let detector = models::detector(&self.model)?.with_threshold(self.threshold)?;
        let mut outputs = Outputs::protecting([&self.model]);
        let (mut source, head, name) = self.open(&detector, &mut outputs)?;
        self.output.iter().try_for_each(|path| outputs.reserve_table(path))?;
        let mut stream = detector.stream(&head).context(name.clone())?;
        let mut notes = Vec::from_iter(stream.note().map(|note| format!("{name}: {note}")));
        notes.iter().for_each(|note| console.note(note));

        // A live stream has no end to wait for, so under --json it gives a line for each event.
        let is_live = matches!(source, Source::Live(_));
        let prints = self.output.is_none() && (is_live || !console.is_json());
        let (mut kept, mut samples, mut is_first) = (Vec::new(), 0, true);
        let mut take = |events: Vec<Event>| -> Result<bool> {
            if !prints {
                kept.extend(events);
                return Ok(true);
            }
            let text = if console.is_json() {
                events.iter().map(|event| format!("{}\n", json!(event))).collect()
            } else {
                unbraid_io::table_as_csv(&table(&detector, &events), std::mem::take(&mut is_first))?
            };
            let mut out = std::io::stdout().lock();
            Ok(!is_closed(out.write_all(text.as_bytes()).and_then(|()| out.flush()))?)
        };
        console.watch(|progress| -> Result<()> {
            loop {
                let block = match &mut source {
                    Source::Live(frames) => frames.next()?,
                    Source::File(reader) => {
                        progress.report(
                            "detecting",
                            samples,
                            reader.samples().unwrap_or(samples),
                        )?;
                        reader.next_block(BLOCK.div_ceil(head.channels.len()))?
                    }
                };
                let Some(block) = block else { return take(stream.finish()).map(drop) };
                samples += block.nrows();
                if !take(stream.push(block.view())?)? {
                    return Ok(());
                }
            }
        })?;

        let mut late = match &source {
            Source::File(reader) => reader.notes().to_vec(),
            Source::Live(frames) => Vec::from_iter(frames.note()),
        };
        if let Some(path) = &self.output {
            outputs.write_table(path, &table(&detector, &kept))?;
            late.extend(outputs.commit()?);
        }
        late.iter().for_each(|note| console.note(note));
        notes.extend(late);
        if prints {
            Ok(())
        } else {
            self.summarise(
                &detector,
                &kept,
                samples as f64 / head.known_rate("detection")?,
                &notes,
                console,
            )
        }
    }

    /// The source of the samples, their rate and channels, and what to call them.
    fn open(
        &self,
        detector: &Detector,
        outputs: &mut Outputs,
    ) -> Result<(Source, Recording, String)> {
        if self.input != Path::new("-") {
            ensure!(
                self.channels.is_none() && self.format.is_none(),
                "--channels and --format describe standard input; a file describes itself"
            );
            let reader = Reader::open(&[&self.input], self.rate)?;
            reader.files().iter().for_each(|file| outputs.protect(file));
            let head = Recording { annotations: vec![], ..reader.head().clone() };
            return Ok((Source::File(Box::new(reader)), head, self.input.display().to_string()));
        }
        let count = self.channels.map_or(detector.channels().len(), usize::from);
        let mut head = Recording::new(Array2::zeros((0, count)), self.rate);
        if count == detector.channels().len() {
            head.channels =
                detector.channels().iter().map(|label| Channel::new(label, Role::Sensor)).collect();
        }
        let frames = Frames::from_stdin(self.format.unwrap_or(FrameFormat::F32le), count)?;
        Ok((Source::Live(frames), head, "standard input".into()))
    }

    fn summarise(
        &self,
        detector: &Detector,
        events: &[Event],
        seconds: f64,
        notes: &[String],
        console: &Console,
    ) -> Result<()> {
        let count = |name: &str| events.iter().filter(|event| event.event == name).count();
        let counts: Vec<(&str, usize)> =
            detector.events().into_iter().map(|name| (name, count(name))).collect();
        let listed: Vec<String> =
            counts.iter().map(|(name, count)| format!("{count} × {name}")).collect();
        let output = self.output.as_ref().map(|path| path.display().to_string());
        let text = format!(
            "Found {} in {seconds:.1} s, and wrote {}",
            listed.join(", "),
            output.as_deref().unwrap_or_default()
        );
        let counts: serde_json::Map<_, _> =
            counts.into_iter().map(|(name, count)| (name.into(), count.into())).collect();
        console.result(text, &json!({ "output": output, "seconds": seconds, "counts": counts, "events": events, "notes": notes }))
    }
}

fn table(detector: &Detector, events: &[Event]) -> Table {
    let numbers = |name: &str, value: fn(&Event) -> f64| Column {
        name: name.into(),
        values: Values::Numbers(
            events.iter().map(|event| (value(event) * 1e4).round() / 1e4).collect(),
        ),
    };
    let names = Values::Text(events.iter().map(|event| Some(&event.event)).collect());
    let mut columns = vec![
        numbers("time", |event| event.time),
        Column { name: "event".into(), values: names },
        numbers("score", |event| event.score),
    ];
    columns.extend(detector.finds_spans().then(|| numbers("duration", |event| event.duration)));
    Table { columns }
}
