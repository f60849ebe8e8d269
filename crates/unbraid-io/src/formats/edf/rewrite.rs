//! A copy of a file with other samples. The header, the annotations, the gaps and every sample
//! that did not change stay as they are.

use std::fs::File;
use std::io::{self, Seek, Write};

use ndarray::ArrayView2;

use super::calibration::Calibration;
use super::header::RECORDS;
use super::read::{Edf, READ_BYTES};
use crate::binary::{Scale, extent, nearest};
use crate::source::Notes;

pub fn rewrite(
    edf: &Edf,
    data: ArrayView2<f64>,
    out: &mut File,
    notes: &mut Notes,
) -> io::Result<bool> {
    if !edf.marks_missing && data.fold(false, |any, value| any | value.is_nan()) {
        return Ok(false);
    }
    let mut widened = vec![None; edf.signals.len()];
    let overflowing = copy(edf, data, &widened, out)?;
    if overflowing.is_empty() {
        return Ok(true);
    }
    for &column in &overflowing {
        let (signal, extent) = (&edf.signals[column], extent(data.column(column)));
        let grid = signal.calibration.scale();
        widened[column] =
            Some(Calibration::covering(&signal.label, extent, grid, edf.header.encoding())?);
    }
    let channels = match overflowing[..] {
        [column] => edf.signals[column].label.clone(),
        _ => format!("{} channels", overflowing.len()),
    };
    notes.push(format!("the range of {channels} is changed, so that the new samples do not clip"));
    out.rewind()?;
    copy(edf, data, &widened, out).map(|_| true)
}

/// Writes the copy, and returns the columns with a changed sample outside their range.
fn copy(
    edf: &Edf,
    data: ArrayView2<f64>,
    widened: &[Option<Calibration>],
    out: &mut File,
) -> io::Result<Vec<usize>> {
    let (mut header, encoding) = (edf.header.clone(), edf.header.encoding());
    if header.number(RECORDS, "number of records")? != edf.records as f64 {
        header.set(RECORDS, edf.records);
    }
    for (signal, calibration) in edf.signals.iter().zip(widened) {
        calibration.inspect(|&calibration| header.calibrate(signal.index, calibration));
    }
    out.write_all(&header.0)?;

    let (lowest, highest) = encoding.range();
    let mut overflows = vec![false; edf.signals.len()];
    let (together, mut bytes, mut old) =
        ((READ_BYTES / edf.record_bytes).max(1), Vec::new(), Vec::new());
    for first in (0..edf.records).step_by(together) {
        edf.input.fill(
            edf.position(first),
            together.min(edf.records - first) * edf.record_bytes,
            &mut bytes,
        )?;
        for (column, signal) in edf.signals.iter().enumerate() {
            let calibration = widened[column].unwrap_or(signal.calibration);
            let (scale, (low, high)) =
                (calibration.scale().unwrap_or(Scale::NONE), calibration.digital);
            let range = (low.min(high) as i64).max(lowest + i64::from(edf.marks_missing))
                ..=(low.max(high) as i64).min(highest);
            let values = data.column(column);
            for (record, bytes) in (first..).zip(bytes.chunks_mut(edf.record_bytes)) {
                let stored = &mut bytes[signal.bytes.clone()];
                old.resize(signal.samples, 0.0);
                edf.physical(signal, stored, &mut old);
                for (sample, stored) in stored.chunks_exact_mut(encoding.width).enumerate() {
                    let held = signal.samples < edf.record_frames;
                    let frame = if held {
                        (sample * edf.record_frames).div_ceil(signal.samples)
                    } else {
                        sample
                    };
                    // Past the end of the data lies the padding.
                    let value = values
                        .get(record * edf.record_frames + frame)
                        .map_or(old[sample], |&value| value);
                    if value == old[sample] && widened[column].is_none() {
                        continue;
                    }
                    let code = nearest(scale.stored(value));
                    overflows[column] |= !value.is_nan() && !range.contains(&code);
                    let code = if value.is_nan() {
                        lowest
                    } else {
                        code.min(*range.end()).max(*range.start())
                    };
                    stored
                        .iter_mut()
                        .zip(code.to_le_bytes())
                        .for_each(|(place, byte)| *place = byte);
                }
            }
        }
        out.write_all(&bytes)?;
    }
    Ok((0..overflows.len()).filter(|&column| overflows[column]).collect())
}
