//! Features of sound.

use ndarray::Ix1;
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use unbraid::features::{Framing, Lpcc, Mel, MelScale};

use crate::array::{Floats, with_view};
use crate::error::Result;
use crate::settings::Settings;

fn framing(settings: &Settings, usual: Framing) -> Result<Framing> {
    Ok(Framing {
        length: settings.count("frame_length")?.unwrap_or(usual.length),
        hop: settings.count("hop_length")?.unwrap_or(usual.hop),
        emphasis: settings.number("emphasis")?.unwrap_or(usual.emphasis),
    })
}

#[pyfunction]
pub fn mel<'py>(
    settings: Settings<'py>,
    signal: Floats<Ix1>,
    rate: f64,
) -> Result<Bound<'py, PyArray2<f32>>> {
    let usual = Mel::framed(rate, framing(&settings, Mel::new(rate).framing)?);
    let decibels: bool = settings.get("decibels", "True or False")?;
    let mel = Mel {
        fft: settings.count("n_fft")?.unwrap_or(usual.fft),
        bands: settings.count("n_bands")?.unwrap_or(usual.bands),
        low: settings.number("low")?.unwrap_or(usual.low),
        high: settings.number("high")?.unwrap_or(usual.high),
        scale: if decibels { MelScale::Decibels } else { MelScale::Power },
        ..usual
    };
    let mut bands = with_view!(signal, |signal| settings.pass(signal.len(), || mel.apply(signal)))?;
    if settings.get("normalise", "True or False")? {
        Mel::normalise_peak(&mut bands);
    }
    Ok(bands.into_pyarray(settings.py()))
}

#[pyfunction]
pub fn lpcc<'py>(
    settings: Settings<'py>,
    signal: Floats<Ix1>,
    rate: f64,
) -> Result<Bound<'py, PyArray2<f32>>> {
    let usual = Lpcc::new(rate);
    let order = settings.count("order")?.unwrap_or(usual.order);
    let lpcc = Lpcc { framing: framing(&settings, usual.framing)?, order };
    let mut cepstra =
        with_view!(signal, |signal| settings.pass(signal.len(), || lpcc.apply(signal)))?;
    if settings.get("normalise", "True or False")? {
        Lpcc::normalise_range(&mut cepstra);
    }
    Ok(cepstra.into_pyarray(settings.py()))
}
