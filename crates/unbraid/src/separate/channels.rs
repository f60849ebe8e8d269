//! From a recording's channels to a separator's, and from its sources to a recording.

use ndarray::{Array1, Array2, Axis, CowArray, Ix2};

use crate::dsp::{Band, zero_phase};
use crate::error::ensure;
use crate::recording::are_numbered;
use crate::{Channel, Error, Recording, Result, Role};

/// Some columns, copied only if they are not side by side.
pub fn picked<'a>(recording: &'a Recording, columns: &[usize]) -> CowArray<'a, f64, Ix2> {
    if columns.windows(2).all(|pair| pair[1] == pair[0] + 1) {
        return recording
            .data
            .slice_axis(Axis(1), (columns[0]..columns[0] + columns.len()).into())
            .into();
    }
    recording.data.select(Axis(1), columns).into()
}

pub fn filtered<'a>(
    mut data: CowArray<'a, f64, Ix2>,
    band: Option<Band>,
    recording: &Recording,
) -> Result<CowArray<'a, f64, Ix2>> {
    if let Some(band) = band {
        zero_phase(data.view_mut(), band, recording.known_rate("a band")?)?;
    }
    Ok(data)
}

/// The columns that a model's channels are in. Where either side has no real names, order decides.
pub fn matched(
    labels: Option<&[String]>,
    count: usize,
    recording: &Recording,
) -> Result<Vec<usize>> {
    let sensors = recording.sensors();
    match labels.map(|labels| (recording.columns(labels), labels)) {
        Some((Ok(columns), _)) => Ok(columns),
        Some((Err(error), labels))
            if !(recording.is_audio()
                || are_numbered(labels)
                || are_numbered(&recording.labels(&sensors))) =>
        {
            Err(Error::Input(format!("the recording does not fit the model: {error}")))
        }
        _ => {
            ensure!(
                sensors.len() == count,
                Input,
                "the model takes {count} channels, but the recording has {}: {}",
                sensors.len(),
                recording.labels(&sensors).join(", ")
            );
            Ok(sensors)
        }
    }
}

/// A recording with no samples yet, for the sources of `mixtures`.
pub fn sources_head(mixtures: &Recording, count: usize) -> Recording {
    let role = if mixtures.is_audio() { Role::Audio } else { Role::Sensor };
    Recording {
        data: Array2::zeros((0, count)),
        rate: mixtures.rate,
        channels: (0..count).map(|index| Channel::new(format!("IC{index}"), role)).collect(),
        annotations: mixtures.annotations.clone(),
    }
}

/// The factor that gives each source the level at which it is loudest in a channel.
pub fn loudest(mixing: &Array2<f64>) -> Array1<f64> {
    mixing.abs().fold_axis(Axis(0), 0.0, |most, &weight| weight.max(*most))
}
