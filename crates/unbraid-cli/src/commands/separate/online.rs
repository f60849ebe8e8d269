//! `unbraid separate --method online`: a block at a time, for files of any length.

use anyhow::{Context, Result, ensure};
use ndarray::{Array1, Array2, Axis};
use unbraid::Recording;
use unbraid::separate::{Online, OnlineSettings, Rule, Separated, Separator, Stream};
use unbraid_io::{Model, Outputs, Reader};

use super::{Separate, Staged};
use crate::console::Console;
use crate::models::resumed;
use crate::options::separation::Options;

/// Frames that are learned from before any is written, so that the start is separated too.
/// The report shows these.
const LEAD_IN: usize = 65_536;
const BLOCK: usize = 8_192;

pub fn run(
    command: &Separate,
    mut reader: Reader,
    mut outputs: Outputs,
    console: &Console,
) -> Result<()> {
    let (options, head) = (&command.options, reader.head().clone());
    let mut stream = start(options, &head).with_context(|| options.name())?;
    let columns = stream.columns(&head).with_context(|| options.name())?;
    let lead_in = Recording {
        data: reader.next_block(LEAD_IN)?.unwrap_or_else(|| head.data.clone()),
        ..head.clone()
    };
    let mut mixtures = lead_in.data.select(Axis(1), &columns);
    if options.model.is_none() {
        options.separation().check_length(mixtures.dim()).with_context(|| options.name())?;
    }
    stream.sources(&mut mixtures)?;
    ensure!(
        stream.online.unmixing().diagnostics.rank > 0 || mixtures.nrows() == LEAD_IN,
        "{}: every channel is flat or missing, so there is nothing to separate",
        options.name()
    );
    let levels =
        if head.is_audio() { stream.levels() } else { Array1::ones(stream.online.components()) };
    let sources = Recording {
        data: stream.online.process(mixtures.view())? * &levels,
        ..stream.sources_head(&head)
    };

    let parts = command.parts(&head, &sources, &mut outputs)?;
    let writers = parts.iter().map(|part| outputs.writer(&part.path, &part.head));
    let mut writers = writers.collect::<Result<Vec<_>, _>>()?;
    let mut write = |input: &Array2<f64>, sources: &Array2<f64>| {
        let mut each = parts.iter().zip(&mut writers);
        each.try_for_each(|(part, writer)| {
            writer.push(part.samples(input.view(), sources.view()).view())
        })
    };
    write(&lead_in.data, &sources.data)?;
    let mut samples = mixtures.nrows();
    console.watch(|progress| -> Result<()> {
        while let Some(block) = reader.next_block(BLOCK)? {
            write(&block, &(stream.sources(&mut block.select(Axis(1), &columns))? * &levels))?;
            samples += block.nrows();
            progress.report("separating", samples, reader.samples().unwrap_or(samples))?;
        }
        Ok(())
    })?;
    writers.into_iter().try_for_each(|writer| outputs.finish(writer))?;

    let mut notes = reader.notes().to_vec();
    if options.report.is_some() && samples > LEAD_IN {
        notes.push(format!("The report shows the first {LEAD_IN} samples, with the matrices as they were at the end."));
    }
    let separated = Separated {
        separator: Separator::from(&stream),
        columns,
        mixtures: mixtures.into(),
        sources,
    };
    notes.extend(options.notes(&separated.separator, &head));
    if let Some(path) = &options.save_model {
        outputs.save(path, &Model::Online(stream))?;
    }
    command.finish(Staged { outputs, parts, samples, notes }, &lead_in, &separated, console)
}

fn start(options: &Options, head: &Recording) -> Result<Stream> {
    let stream = match &options.model {
        Some(path) => resumed(path, head.rate)?,
        None => {
            let columns = options.separation().columns(head)?;
            let settings = OnlineSettings {
                components: options.components,
                learning_rate: None,
                seed: options.seed,
            };
            Stream {
                labels: Some(head.labels(&columns)),
                ..Online::new(Rule::Auto, columns.len(), settings)?.into()
            }
        }
    };
    Ok(stream.filtered(options.band, head.rate)?)
}
