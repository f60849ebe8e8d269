//! Filters, talkers in a room, heartbeats and detection.

use std::path::PathBuf;

use anyhow::{Result, bail};
use ndarray::{Array2, Ix2};
use unbraid::Progress;
use unbraid::detect::{Annotated, Detection};
use unbraid::dsp::{Band, resample, zero_phase};
use unbraid::separate::{Iva, hearts};
use unbraid_io::Model;

use crate::job::Job;

pub fn run(name: &str, job: &mut Job) -> Result<()> {
    match name {
        "filter" => {
            let (data, rate) = (job.array::<f64, Ix2>("X")?, job.get("rate")?);
            let band = Band::between(job.get("low")?, job.get("high")?);
            let filtered = job.time(|| {
                let mut copy = data.clone();
                zero_phase(copy.view_mut(), band, rate).map(|()| copy)
            })?;
            job.report_array("Y", filtered.view())
        }
        "resample" => {
            let (data, from, to) = (job.array::<f64, Ix2>("X")?, job.get("rate")?, job.get("to")?);
            let resampled = job.time(|| resample(data.view(), from, to))?;
            job.report_array("Y", resampled.view())
        }
        "iva" => {
            let data: Array2<f64> = job.array("X")?;
            let iva = Iva { sources: job.get("talkers")?, rate: job.get("rate")? };
            let sources =
                job.time(|| iva.fit(data.view(), Progress::SILENT)?.sources(data.view()))?;
            job.report_array("Y", sources.view())
        }
        "hearts" => {
            let recording = unbraid_io::read(job.get::<PathBuf>("path")?)?;
            let channels: Vec<String> = job.get("channels")?;
            let found = job.time(|| hearts(&recording, Some(&channels), Progress::SILENT))?;
            job.report("times", found.last().map(|heart| &heart.times));
            Ok(())
        }
        "train" => {
            let paths: Vec<PathBuf> = job.get("paths")?;
            let recordings = paths.iter().map(unbraid_io::read).collect::<Result<Vec<_>, _>>()?;
            let annotated: Vec<_> =
                recordings.iter().map(|recording| Annotated { name: "", recording }).collect();
            let detection = Detection { events: vec![job.get("event")?], ..Detection::default() };
            job.time(|| detection.fit(&annotated, Progress::SILENT)).map(drop)
        }
        "detect" => {
            let Model::Detector(detector) = unbraid_io::load(job.get::<PathBuf>("model")?)? else {
                bail!("the model is no detector");
            };
            let recording = unbraid_io::read(job.get::<PathBuf>("path")?)?;
            let events = job.time(|| detector.detect(&recording, Progress::SILENT))?;
            job.report("events", events);
            job.report("rate", detector.rate());
            job.report("layers", &detector.network().architecture().layers);
            let weights = detector.network().weights();
            weights.iter().enumerate().try_for_each(|(layer, weights)| {
                job.report_array(&format!("weights{layer}"), weights.view())
            })
        }
        _ => bail!("no job is named {name}"),
    }
}
