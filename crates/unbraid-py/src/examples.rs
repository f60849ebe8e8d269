//! What a classifier learns from, in the forms that Python hands it over.

use ndarray::{Ix2, Ix3};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use unbraid::learn::{Clip, Data, Matrix};
use unbraid::{Column, Table, Texts, Values};

use crate::array::{Floats, with_view};
use crate::error::Result;
use crate::recording::Borrowed;

pub enum Examples<'py> {
    Rows(Floats<'py, Ix2>),
    Stack(Floats<'py, Ix3>),
    Sequences(Vec<Floats<'py, Ix2>>),
    Table(Table),
    Clips(Vec<Clip>),
}

impl<'py> Examples<'py> {
    pub fn new(form: &str, content: &Bound<'py, PyAny>) -> Result<Self> {
        Ok(match form {
            "rows" => Self::Rows(content.extract()?),
            "stack" => Self::Stack(content.extract()?),
            "sequences" => Self::Sequences(content.extract()?),
            "table" => {
                let columns = content.extract::<Vec<_>>()?.into_iter().map(column);
                Self::Table(Table { columns: columns.collect::<PyResult<_>>()? })
            }
            _ => {
                let clip = |recording: Borrowed| Ok(Clip::new(&recording.copied()?)?);
                let clips = content.extract::<Vec<_>>()?.into_iter().map(clip);
                Self::Clips(clips.collect::<Result<_>>()?)
            }
        })
    }

    pub fn data(&self) -> Data<'_> {
        match self {
            Self::Rows(rows) => with_view!(*rows, |rows| rows.into()),
            Self::Stack(stack) => with_view!(*stack, |stack| stack.into()),
            Self::Sequences(sequences) => Data::Sequences(sequences.iter().map(matrix).collect()),
            Self::Table(table) => Data::Table(table),
            Self::Clips(clips) => Data::Clips(clips),
        }
    }
}

fn matrix<'a>(floats: &'a Floats<Ix2>) -> Matrix<'a> {
    match floats {
        Floats::F32(array) => Matrix::F32(array.as_array()),
        Floats::F64(array) => Matrix::F64(array.as_array()),
    }
}

/// A named array of doubles, or a named list of texts and `None`s.
fn column((name, cells): (String, Bound<PyAny>)) -> PyResult<Column> {
    let values = match cells.extract::<PyReadonlyArray1<f64>>() {
        Ok(numbers) => Values::Numbers(numbers.as_array().to_vec()),
        Err(_) => Values::Text(Texts::from_iter(cells.extract::<Vec<Option<PyBackedStr>>>()?)),
    };
    Ok(Column { name, values })
}
