use std::ops::Range;

use ndarray::{Array2, ArrayView2, ArrayViewMut1, ArrayViewMut2, Axis, s};

use super::{Band, Filter};
use crate::Result;
use crate::kernel::biquad::LANES;
use crate::kernel::parallel;

/// Below this many values, waking another thread costs more than it saves.
const WORTH_A_THREAD: usize = 1 << 16;

/// Filters (samples, channels) in place, forwards and then backwards, so nothing is delayed.
///
/// The response is that of [`Filter`] squared: an edge of the band is 6 dB down. Missing samples
/// are bridged by a line while filtering, and are NaN again afterwards.
///
/// ```
/// use ndarray::Array2;
/// use unbraid::dsp::{Band, zero_phase};
///
/// let wave = |t: usize| (t as f64 / 4.0).sin();
/// let mut data = Array2::from_shape_fn((2000, 1), |(t, _)| 300.0 + wave(t));
/// zero_phase(data.view_mut(), Band::above(1.0), 250.0)?;
/// assert!((data[[1000, 0]] - wave(1000)).abs() < 1e-4);
/// # Ok::<(), unbraid::Error>(())
/// ```
pub fn zero_phase(mut data: ArrayViewMut2<f64>, band: Band, rate: f64) -> Result<()> {
    let band = band.at_rate(rate)?;
    if data.is_empty() || band == Band::default() {
        return Ok(());
    }
    // Channels never meet, so their grouping may follow the thread count. Where they lie side by
    // side, wide groups read memory in order and keep threads off each other's cache lines.
    let width = if data.len() < WORTH_A_THREAD {
        data.ncols()
    } else if data.strides()[1] == 1 {
        data.ncols().div_ceil(parallel::threads()).next_multiple_of(LANES)
    } else {
        LANES
    };
    let groups = data.axis_chunks_iter_mut(Axis(1), width);
    parallel::map(groups, |group| both_ways(group, band, rate)).into_iter().collect()
}

fn both_ways(mut data: ArrayViewMut2<f64>, band: Band, rate: f64) -> Result<()> {
    let mut filter = Filter::new(band, rate, data.ncols())?;
    let complete = data.fold(true, |all, value| all & value.is_finite());
    let gaps: Vec<_> =
        if complete { Vec::new() } else { data.columns_mut().into_iter().map(bridge).collect() };

    let margin = filter.settling().min(data.nrows() - 1);
    let mut before = extension(data.view(), margin, band);
    let mut after = extension(data.slice(s![..;-1, ..]), margin, band);
    filter.process(before.slice_mut(s![..;-1, ..]));
    filter.process(data.view_mut());
    filter.process(after.view_mut());
    filter.reset();
    filter.process(after.slice_mut(s![..;-1, ..]));
    filter.process(data.slice_mut(s![..;-1, ..]));

    for (mut channel, gaps) in data.columns_mut().into_iter().zip(gaps) {
        gaps.into_iter().for_each(|gap| channel.slice_mut(s![gap]).fill(f64::NAN));
    }
    Ok(())
}

/// A guess at the samples before the first, nearest first. A mirror image keeps the level, which
/// is what disturbs a high-pass; turning it over keeps the slope, which matters to a low-pass.
fn extension(data: ArrayView2<f64>, length: usize, band: Band) -> Array2<f64> {
    let mirrored = data.slice(s![1..=length, ..]);
    if band.low.is_some() { mirrored.to_owned() } else { &(&data.row(0) * 2.0) - &mirrored }
}

/// Draws a line across each run of missing samples, and returns the runs.
fn bridge(mut channel: ArrayViewMut1<f64>) -> Vec<Range<usize>> {
    let (length, mut gaps, mut next) = (channel.len(), Vec::new(), 0);
    while let Some(start) = (next..length).find(|&t| !channel[t].is_finite()) {
        next = (start..length).find(|&t| channel[t].is_finite()).unwrap_or(length);
        let (before, after) =
            (start.checked_sub(1).map(|t| channel[t]), channel.get(next).copied());
        let from = before.or(after).unwrap_or(0.0);
        let slope = (after.unwrap_or(from) - from) / (next - start + 1) as f64;
        (start..next).for_each(|t| channel[t] = from + slope * (t - start + 1) as f64);
        gaps.push(start..next);
    }
    gaps
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use ndarray::ShapeBuilder;

    use super::*;

    fn tone(hertz: f64, t: usize) -> f64 {
        (TAU * hertz * t as f64 / 250.0 + 1.0).sin()
    }

    fn mixed((t, channel): (usize, usize)) -> f64 {
        1e4 * channel as f64 + 2.0 * tone(0.05, t) + tone(10.0, t)
    }

    #[test]
    fn the_band_passes_undelayed_up_to_the_ends_in_any_layout() {
        let mut rows = Array2::from_shape_fn((5000, 19), mixed);
        let mut columns = Array2::from_shape_fn((5000, 19).f(), mixed);
        zero_phase(rows.view_mut(), Band::between(1.0, 40.0), 250.0).unwrap();
        zero_phase(columns.view_mut(), Band::between(1.0, 40.0), 250.0).unwrap();
        assert_eq!(rows, columns);
        for ((t, _), value) in rows.indexed_iter() {
            let allowed = if (1000..4000).contains(&t) { 1e-4 } else { 0.2 };
            assert!((value - tone(10.0, t)).abs() < allowed, "at {t}");
        }
    }

    #[test]
    fn missing_samples_stay_where_they_are() {
        let mut data = Array2::from_shape_fn((3000, 3), mixed);
        data.slice_mut(s![..4, 1]).fill(f64::NAN);
        data.slice_mut(s![1500..1502, 1]).fill(f64::INFINITY);
        data.column_mut(2).fill(f64::NAN);
        let missing = data.mapv(|value| !value.is_finite());
        zero_phase(data.view_mut(), Band::above(1.0), 250.0).unwrap();
        assert_eq!(data.mapv(f64::is_nan), missing);
        assert!((1502..2000).all(|t| (data[[t, 1]] - tone(10.0, t)).abs() < 0.01));
    }

    #[test]
    fn a_low_pass_keeps_the_level_of_any_length() {
        for length in 0..5 {
            let mut data = Array2::from_elem((length, 2), 7.0);
            zero_phase(data.view_mut(), Band::below(20.0), 250.0).unwrap();
            assert!(data.iter().all(|&value| value == 7.0));
        }
    }
}
