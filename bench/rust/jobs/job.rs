//! A job's arguments, its clock and its results.

use std::fs;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use ndarray::{Array, ArrayView, Dimension};
use ndarray_npy::{ReadableElement, WritableElement};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub struct Job {
    folder: PathBuf,
    request: Value,
    seconds: Option<f64>,
    memory: Option<u64>,
    results: Map<String, Value>,
}

impl Job {
    pub fn open(folder: PathBuf) -> Result<Self> {
        let request = serde_json::from_slice(&fs::read(folder.join("request.json"))?)?;
        Ok(Self { folder, request, seconds: None, memory: None, results: Map::new() })
    }

    /// An argument that is no array. One that was not given is `None` as an `Option`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        T::deserialize(&self.request["arguments"][name]).with_context(|| format!("argument {name}"))
    }

    /// An argument that is an array, with the element type and memory order that it has in Python.
    pub fn array<T: ReadableElement, D: Dimension>(&self, name: &str) -> Result<Array<T, D>> {
        ndarray_npy::read_npy(self.folder.join(format!("{name}.npy")))
            .with_context(|| format!("array {name}"))
    }

    /// Runs `work` until the time budget is spent, and keeps the best time and the first run's
    /// peak memory. Returns the last result.
    pub fn time<T, E>(&mut self, mut work: impl FnMut() -> Result<T, E>) -> Result<T>
    where
        anyhow::Error: From<E>,
    {
        let (budget, mut spent) = (self.request["budget"].as_f64().context("no budget")?, 0.0);
        let before = fs::write("/proc/self/clear_refs", "5").ok().and(status("VmRSS:"));
        loop {
            let start = Instant::now();
            let result = black_box(work()?);
            let seconds = start.elapsed().as_secs_f64();
            self.seconds = Some(self.seconds.map_or(seconds, |best| best.min(seconds)));
            if spent == 0.0 {
                self.memory =
                    status("VmHWM:").zip(before).map(|(peak, before)| peak.saturating_sub(before));
            }
            spent += seconds.max(1e-6);
            if spent >= budget {
                return Ok(result);
            }
        }
    }

    pub fn report(&mut self, name: &str, value: impl Serialize) {
        self.results.insert(name.into(), json!(value));
    }

    pub fn report_array<T: WritableElement, D: Dimension>(
        &self,
        name: &str,
        array: ArrayView<T, D>,
    ) -> Result<()> {
        Ok(ndarray_npy::write_npy(self.folder.join(format!("results/{name}.npy")), &array)?)
    }

    pub fn close(self) -> Result<()> {
        let seconds = self.seconds.context("the job timed nothing")?;
        let reply = json!({ "seconds": seconds, "memory": self.memory, "results": self.results });
        Ok(fs::write(self.folder.join("reply.json"), reply.to_string())?)
    }
}

/// One of Linux's figures for this process, in bytes.
fn status(field: &str) -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split_once(field)?.1.split_whitespace().next()?;
    kilobytes.parse::<u64>().ok().map(|kilobytes| kilobytes * 1024)
}
