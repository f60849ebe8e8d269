//! `unbraid separate`.

mod online;
mod parts;

use std::path::PathBuf;

use anyhow::{Context, Result};
use ndarray::Axis;
use serde_json::json;
use unbraid::Recording;
use unbraid::kernel::parallel;
use unbraid::separate::{Method, Separated, metrics};
use unbraid_io::{Model, Outputs};

use crate::console::Console;
use crate::options::separation::Options;
use crate::report;
use parts::Part;

/// Write the sources of a recording, such as the talkers in a room
#[derive(clap::Args)]
pub struct Separate {
    /// Where to write the sources, a channel for each: .edf, .bdf, .wav, .npy, .csv or .tsv
    #[arg(short, long, value_name = "FILE", required_unless_present_any = ["report", "save_model"])]
    output: Option<PathBuf>,
    /// Write a file for each source: talker.wav becomes talker-IC0.wav, talker-IC1.wav, ...
    #[arg(long, requires = "output")]
    split: bool,
    #[command(flatten)]
    options: Options,
}

/// What a run has made, and not yet put in place.
struct Staged {
    outputs: Outputs,
    parts: Vec<Part>,
    samples: usize,
    notes: Vec<String>,
}

impl Separate {
    pub fn run(self, console: &Console) -> Result<()> {
        let options = &self.options;
        let (mut reader, mut outputs) = options.open()?;
        if let Some(path) = &self.output {
            outputs.reserve_recording(path, reader.head().rate)?;
        }
        if options.method == Method::Online {
            return online::run(&self, reader, outputs, console);
        }
        let (saved, recording) = (options.saved()?, reader.read_all()?);
        let separated = match saved {
            Some(separator) => separator.apply(&recording),
            None => console.watch(|progress| options.separation().run(&recording, progress)),
        };
        let separated = separated.with_context(|| options.name())?;
        let parts = self.parts(&recording, &separated.sources, &mut outputs)?;
        for part in &parts {
            let samples = part.samples(recording.data.view(), separated.sources.data.view());
            outputs.write_samples(&part.path, &part.head, samples.view())?;
        }
        if let Some(path) = &options.save_model {
            outputs.save(path, &Model::Separation(separated.separator.clone()))?;
        }
        let notes = [reader.notes(), &options.notes(&separated.separator, &recording)].concat();
        let staged = Staged { outputs, parts, samples: recording.data.nrows(), notes };
        self.finish(staged, &recording, &separated, console)
    }

    /// The files to write, now that the number of sources is known.
    fn parts(
        &self,
        input: &Recording,
        sources: &Recording,
        outputs: &mut Outputs,
    ) -> Result<Vec<Part>> {
        let Some(path) = &self.output else { return Ok(Vec::new()) };
        if !self.split {
            return Ok(vec![Part::whole(path, input, sources)]);
        }
        let part = |source| {
            let part = Part::single(path, input, sources, source);
            outputs.reserve_recording(&part.path, input.rate)?;
            Ok(part)
        };
        (0..sources.channels.len()).map(part).collect()
    }

    /// Writes the report, puts the files in place and prints the result.
    fn finish(
        &self,
        Staged { mut outputs, parts, samples, mut notes }: Staged,
        recording: &Recording,
        separated: &Separated,
        console: &Console,
    ) -> Result<()> {
        let Self { output, split, options } = self;
        options.write_report(&mut outputs, (recording, separated), &notes, report::separation)?;
        notes.extend(outputs.commit()?);
        notes.iter().for_each(|note| console.note(note));
        let output = output.as_deref().filter(|_| !split);
        let (mut files, mut json) = options.summary(output, &separated.separator, samples, &notes);
        if *split {
            let paths: Vec<_> = parts.iter().map(|part| part.path.display().to_string()).collect();
            files = format!("Outputs: {}\n{files}", paths.join(", "));
            json["outputs"] = json!(paths);
        }
        let (channels, components) = (separated.columns.len(), separated.sources.data.ncols());
        json["components"] = json!(components);
        json["rate"] = json!(recording.rate);
        if console.is_json() {
            let sources = separated.sources.data.axis_iter(Axis(1));
            json["kurtosis"] = json!(parallel::map(sources, |source| metrics::kurtosis(&source)));
        }
        let method = separated.separator.method();
        console.result(format_args!("Separated {channels} channels of {samples} samples into {components} sources with {method}\n{files}"), &json)
    }
}
