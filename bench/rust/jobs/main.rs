//! Times one job through the Rust API: `jobs TOPIC/NAME FOLDER`. `bench/harness.py` puts the
//! job's arguments in the folder, and finds its results there.

mod files;
mod job;

use anyhow::{Context, Result, bail};

use job::Job;

fn main() -> Result<()> {
    let usage = "usage: jobs TOPIC/NAME FOLDER";
    let (name, folder) = std::env::args().nth(1).zip(std::env::args().nth(2)).context(usage)?;
    let (topic, name) = name.split_once('/').context(usage)?;
    let mut job = Job::open(folder.into())?;
    match topic {
        "files" => files::run(name, &mut job)?,
        _ => bail!("no topic is named {topic}"),
    }
    job.close()
}
