//! Batch fits, streams and cleaning.

use std::time::Instant;

use anyhow::{Result, bail};
use ndarray::{Array2, Axis};
use unbraid::separate::{Ica, Online, OnlineSettings, Removal, Rule, Separation};
use unbraid::{Progress, Sample, with_threads};

use crate::job::Job;

pub fn run(name: &str, job: &mut Job) -> Result<()> {
    match name {
        "fit" | "sources" => match job.array::<f32, _>("x") {
            Ok(data) => batch(name, job, &data),
            Err(_) => batch(name, job, &job.array::<f64, _>("x")?),
        },
        "stream" => stream(job),
        "clean" => clean(job),
        #[cfg(feature = "linfa")]
        "linfa" => linfa(job),
        _ => bail!("no job is named {name}"),
    }
}

fn batch<T: Sample>(name: &str, job: &mut Job, data: &Array2<T>) -> Result<()> {
    let ica = Ica {
        method: job.get("method")?,
        max_iterations: job.get("iterations")?,
        tolerance: job.get("tolerance")?,
        ..Ica::default()
    };
    if name == "sources" {
        let unmixing = ica.fit(data.view(), Progress::SILENT)?;
        return job.time(|| unmixing.sources(data.view())).map(drop);
    }
    let threads = job.get("threads")?;
    let unmixing = job.time(|| with_threads(threads, || ica.fit(data.view(), Progress::SILENT)))?;
    job.report("iterations", unmixing.diagnostics.iterations);
    job.report_array("matrix", unmixing.matrix.view())
}

/// A stream from its start, on one thread, with the data played `repeats` times over.
fn stream(job: &mut Job) -> Result<()> {
    let data: Array2<f32> = job.array("x")?;
    let (rule, chunk, repeats): (Rule, usize, Option<usize>) =
        (job.get("rule")?, job.get("chunk")?, job.get("repeats")?);
    let play = |online: &mut Online, watch: &mut dyn FnMut()| {
        let mut chunks = data.axis_chunks_iter(Axis(0), chunk);
        with_threads(Some(1), || {
            chunks.try_for_each(|chunk| online.process(chunk).map(|_| watch()))
        })
    };
    let fresh = || Online::new(rule, data.ncols(), OnlineSettings::default());
    let online = job.time(|| {
        let mut online = fresh()?;
        (0..repeats.unwrap_or(1)).try_for_each(|_| play(&mut online, &mut || ())).map(|()| online)
    })?;
    let (mut last, mut worst) = (Instant::now(), 0.0_f64);
    play(&mut fresh()?, &mut || {
        worst = worst.max(std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64())
    })?;
    job.report("worst_delay", worst);
    job.report_array("matrix", online.matrix().view())
}

fn clean(job: &mut Job) -> Result<()> {
    let recording = unbraid_io::read(job.get::<String>("path")?)?;
    let removal = Removal { blinks: true, ..Removal::default() };
    let (cleaned, _) = job.time(|| {
        Separation::default()
            .fit_for_cleaning(&recording, Progress::SILENT)?
            .clean(&recording, &removal)
    })?;
    job.report_array("cleaned", cleaned.data.view())
}

/// The Rust peer, which has its own version of ndarray.
#[cfg(feature = "linfa")]
fn linfa(job: &mut Job) -> Result<()> {
    use linfa::traits::{Fit, Predict};
    use linfa_ica::fast_ica::{FastIca, GFunc};

    let data: Array2<f32> = job.array("x")?;
    let channels = data.ncols();
    let dataset =
        linfa::DatasetBase::from(linfa_ndarray::Array2::from_shape_fn(data.dim(), |at| data[at]));
    let model =
        job.time(|| FastIca::params().gfunc(GFunc::Logcosh(1.0)).random_state(0).fit(&dataset))?;
    // Its matrix is private, but shows in what it makes of the unit vectors.
    let respond =
        |input: linfa_ndarray::Array2<f32>| -> linfa_ndarray::Array2<f32> { model.predict(&input) };
    let transposed = respond(linfa_ndarray::Array2::eye(channels))
        - respond(linfa_ndarray::Array2::zeros((channels, channels)));
    job.report_array(
        "matrix",
        Array2::from_shape_fn((channels, channels), |(i, j)| transposed[(j, i)]).view(),
    )
}
