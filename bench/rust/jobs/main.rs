//! Times one job through the Rust API: `jobs TOPIC/NAME FOLDER`. `bench/harness.py` puts the
//! job's arguments in the folder, and finds its results there.

mod features;
mod files;
mod job;
mod learning;
mod machine;
mod separation;
mod signal;

use anyhow::{Context, Result, bail};

use job::Job;

fn main() -> Result<()> {
    let usage = "usage: jobs TOPIC/NAME FOLDER";
    let (name, folder) = std::env::args().nth(1).zip(std::env::args().nth(2)).context(usage)?;
    let (topic, name) = name.split_once('/').context(usage)?;
    let mut job = Job::open(folder.into())?;
    match topic {
        "features" => features::run(name, &mut job)?,
        "files" => files::run(name, &mut job)?,
        "learning" => learning::run(name, &mut job)?,
        "signal" => signal::run(name, &mut job)?,
        "machine" => machine::run(&mut job)?,
        "separation" => separation::run(name, &mut job)?,
        _ => bail!("no topic is named {topic}"),
    }
    job.close()
}
