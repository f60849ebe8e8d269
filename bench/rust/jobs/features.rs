//! Mel bands and LPC cepstra.

use anyhow::{Result, bail};
use ndarray::Array1;
use unbraid::features::{Framing, Lpcc, Mel};

use crate::job::Job;

pub fn run(name: &str, job: &mut Job) -> Result<()> {
    let (signal, rate): (Array1<f32>, f64) = (job.array("signal")?, job.get("rate")?);
    let framing = Framing { length: job.get("length")?, hop: job.get("hop")?, emphasis: 0.0 };
    let count = job.get("count")?;
    let frames = match name {
        "mel" => {
            job.time(|| Mel { bands: count, ..Mel::framed(rate, framing) }.apply(signal.view()))?
        }
        "lpcc" => job.time(|| Lpcc { framing, order: count }.apply(signal.view()))?,
        _ => bail!("no job is named {name}"),
    };
    job.report_array("frames", frames.view())
}
