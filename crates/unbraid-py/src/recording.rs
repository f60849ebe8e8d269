//! Recordings, and their files.

use std::path::PathBuf;

use ndarray::{Array2, CowArray, Ix2};
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use unbraid::{Annotation, Channel, Error::Parameter, Recording, Role};
use unbraid_io::{Outputs, Reader};

use crate::array::Floats;
use crate::error::Result;

const ROLES: [(&str, Role); 4] = [
    ("sensor", Role::Sensor),
    ("audio", Role::Audio),
    ("time", Role::Time),
    ("auxiliary", Role::Auxiliary),
];

/// Python's `Recording`, with its samples borrowed.
#[derive(FromPyObject)]
pub struct Borrowed<'py> {
    data: Floats<'py, Ix2>,
    rate: Option<f64>,
    labels: Vec<String>,
    units: Vec<String>,
    roles: Vec<String>,
    annotations: Vec<(f64, f64, String)>,
}

/// The fields of Python's `Recording`, by name.
#[derive(IntoPyObject)]
pub struct Fields<'py> {
    data: Bound<'py, PyArray2<f64>>,
    rate: Option<f64>,
    labels: Vec<String>,
    units: Vec<String>,
    roles: Vec<&'static str>,
    annotations: Vec<(f64, f64, String)>,
}

impl Borrowed<'_> {
    /// The recording without its samples.
    pub fn head(&self) -> Result<Recording> {
        let channel = |((label, unit), role): ((&String, &String), &String)| {
            let Some(&(_, role)) = ROLES.iter().find(|known| known.0 == role) else {
                let roles = ROLES.map(|known| known.0).join(", ");
                return Err(Parameter(format!("there is no role {role:?}; the roles are {roles}")));
            };
            Ok(Channel { unit: unit.clone(), ..Channel::new(label, role) })
        };
        let channels = self.labels.iter().zip(&self.units).zip(&self.roles).map(channel);
        let channels = channels.collect::<unbraid::Result<Vec<_>>>()?;
        let annotation = |(onset, duration, text)| Annotation { onset, duration, text };
        let mut annotations: Vec<_> = self.annotations.iter().cloned().map(annotation).collect();
        annotations.sort_by(|a, b| a.onset.total_cmp(&b.onset));
        let data = Array2::zeros((0, channels.len()));
        Ok(Recording { data, rate: self.rate, channels, annotations })
    }

    /// A copy of the whole recording.
    pub fn copied(&self) -> Result<Recording> {
        Ok(Recording { data: self.data.doubles(), ..self.head()? })
    }
}

impl<'py> Fields<'py> {
    pub fn new(py: Python<'py>, recording: Recording) -> Self {
        let Recording { data, rate, channels, annotations } = recording;
        Self {
            data: data.into_pyarray(py),
            rate,
            labels: channels.iter().map(|channel| channel.label.clone()).collect(),
            units: channels.iter().map(|channel| channel.unit.clone()).collect(),
            roles: channels.iter().map(|channel| name(channel.role)).collect(),
            annotations: annotations.into_iter().map(|a| (a.onset, a.duration, a.text)).collect(),
        }
    }
}

fn name(role: Role) -> &'static str {
    ROLES[role as usize].0
}

/// The role that a file's channel would have under this label.
#[pyfunction]
pub fn role(label: &str) -> &'static str {
    name(unbraid_io::channel(label).role)
}

/// The recording's fields, and notes on it.
#[pyfunction]
pub fn read(
    py: Python,
    paths: Vec<PathBuf>,
    rate: Option<f64>,
    label_files: bool,
) -> Result<(Fields, Vec<String>)> {
    let (recording, notes) = py.detach(|| {
        let mut reader = Reader::open(&paths, rate)?;
        if label_files {
            reader.add_label_files()?;
        }
        unbraid_io::Result::Ok((reader.read_all()?, reader.notes().to_vec()))
    })?;
    Ok((Fields::new(py, recording), notes))
}

/// Returns notes on what the format could not hold.
#[pyfunction]
pub fn write(py: Python, path: PathBuf, recording: Borrowed) -> Result<Vec<String>> {
    let (head, mut outputs) = (recording.head()?, Outputs::default());
    let data = match &recording.data {
        Floats::F64(doubles) => CowArray::from(doubles.as_array()),
        singles => singles.doubles().into(),
    };
    Ok(py.detach(|| {
        outputs.write_samples(path, &head, data.view()).and_then(|()| outputs.commit())
    })?)
}

/// The places of the `wanted` labels among all `labels`.
#[pyfunction]
pub fn columns(labels: Vec<String>, wanted: Vec<String>) -> Result<Vec<usize>> {
    let channels = labels.into_iter().map(|label| Channel::new(label, Role::Sensor)).collect();
    Ok(Recording { channels, ..Recording::default() }.columns(&wanted)?)
}

/// The places of the channels that a fit takes unless it is told otherwise.
#[pyfunction]
pub fn sensors(recording: Borrowed) -> Result<Vec<usize>> {
    Ok(recording.head()?.sensors())
}
