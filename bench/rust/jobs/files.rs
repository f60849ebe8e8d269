//! Reading and writing.

use std::path::PathBuf;

use anyhow::{Result, bail};
use unbraid::Recording;

use crate::job::Job;

pub fn run(name: &str, job: &mut Job) -> Result<()> {
    let path: PathBuf = job.get("path")?;
    match name {
        "read" => {
            let recording = job.time(|| unbraid_io::read(&path))?;
            job.report_array("data", recording.data.view())
        }
        "count" => {
            // In a virtual machine, gigabytes that were never touched come far more slowly.
            unbraid_io::read(&path)?;
            let samples = job.time(|| unbraid_io::read(&path))?.data.nrows();
            job.report("samples", samples);
            Ok(())
        }
        "read_table" => {
            let table = job.time(|| unbraid_io::read_table(&path))?;
            job.report("shape", (table.rows(), table.columns.len()));
            Ok(())
        }
        "write" => {
            let recording = Recording::new(job.array("data")?, job.get("rate")?);
            let write_anew = || {
                let _ = std::fs::remove_file(&path);
                unbraid_io::write(&path, &recording)
            };
            job.time(write_anew).map(drop)
        }
        _ => bail!("no job is named {name}"),
    }
}
