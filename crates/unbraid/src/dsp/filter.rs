use ndarray::{ArrayViewMut2, Axis};
use serde::{Deserialize, Serialize};

use super::{Band, butterworth};
use crate::kernel::biquad::{self, LANES, Lanes, Memory, Section};
use crate::{Error, Result};

/// Rows that are gathered, filtered and put back while they stay in the first-level cache.
const BLOCK: usize = 256;

/// A causal fourth-order Butterworth filter for a stream.
///
/// Any chunking gives the same bits. Each channel starts as if its first sample had always been
/// there, so an offset causes no transient. A missing sample comes out as NaN, and the filter
/// sees the last finite one in its place.
///
/// ```
/// use ndarray::Array2;
/// use unbraid::dsp::{Band, Filter};
///
/// let mut filter = Filter::new(Band::above(1.0), 250.0, 2)?;
/// let mut chunk = Array2::from_elem((100, 2), 5000.0);
/// filter.process(chunk.view_mut());
/// assert!(chunk.iter().all(|&value| value == 0.0));
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "State", into = "State")]
pub struct Filter {
    state: State,
    sections: Vec<Section>,
}

/// The saved form. The sections are designed anew on loading, so they are always stable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct State {
    band: Band,
    rate: f64,
    channels: usize,
    memory: Vec<Memory>,
}

impl From<Filter> for State {
    fn from(filter: Filter) -> Self {
        filter.state
    }
}

impl TryFrom<State> for Filter {
    type Error = Error;

    fn try_from(mut state: State) -> Result<Self> {
        if state.memory.len() != state.channels.div_ceil(LANES) {
            return Err(Error::Input("the filter's state does not fit its channels".into()));
        }
        state.band = state.band.at_rate(state.rate)?;
        Ok(Self { sections: butterworth::design(state.band, state.rate), state })
    }
}

impl Filter {
    /// A filter that has seen nothing yet.
    pub fn new(band: Band, rate: f64, channels: usize) -> Result<Self> {
        let memory = vec![Memory::default(); channels.div_ceil(LANES)];
        State { band, rate, channels, memory }.try_into()
    }

    /// The number of channels that it filters.
    pub fn channels(&self) -> usize {
        self.state.channels
    }

    /// The frequencies that it keeps.
    pub fn band(&self) -> Band {
        self.state.band
    }

    /// Forgets the samples seen so far.
    pub fn reset(&mut self) {
        self.state.memory.fill(Memory::default());
    }

    /// The samples after which a disturbance has died away.
    pub(super) fn settling(&self) -> usize {
        butterworth::settling(&self.sections)
    }

    /// Filters the next (samples, channels) in place.
    ///
    /// # Panics
    /// If the number of channels is not the filter's.
    pub fn process(&mut self, mut chunk: ArrayViewMut2<f64>) {
        assert_eq!(chunk.ncols(), self.channels(), "the chunk's channels are not the filter's");
        if self.sections.is_empty() {
            return;
        }
        let offset_gain = if self.state.band.low.is_some() { 0.0 } else { 1.0 };
        let mut buffer = vec![[0.0; LANES]; BLOCK.min(chunk.nrows())];
        for mut block in chunk.axis_chunks_iter_mut(Axis(0), BLOCK) {
            let rows = &mut buffer[..block.nrows()];
            let groups = block.axis_chunks_iter_mut(Axis(1), LANES);
            for (mut group, memory) in groups.zip(&mut self.state.memory) {
                if group.ncols() < LANES {
                    rows.fill([0.0; LANES]);
                }
                pair_up(&mut group, rows, |sample, lane| *lane = *sample);
                biquad::cascade(&self.sections, offset_gain, memory, rows);
                pair_up(&mut group, rows, |sample, lane| *sample = *lane);
            }
        }
    }
}

/// Visits each sample with its lane, in the order in which the samples lie in memory.
#[inline(always)]
fn pair_up(group: &mut ArrayViewMut2<f64>, rows: &mut [Lanes], visit: impl Fn(&mut f64, &mut f64)) {
    if group.ncols() == LANES && group.strides()[1] == 1 {
        for (samples, lanes) in group.outer_iter_mut().zip(rows) {
            let samples = &mut samples.into_slice().expect("the stride is 1")[..LANES];
            samples.iter_mut().zip(lanes).for_each(|(sample, lane)| visit(sample, lane));
        }
    } else {
        for (lane, mut samples) in (0..LANES).zip(group.columns_mut()) {
            for (row, lanes) in (0..samples.len()).zip(&mut *rows) {
                visit(&mut samples[row], &mut lanes[lane]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ShapeBuilder, s};

    use super::*;

    #[test]
    fn impulse_responses_are_scipys() {
        // sosfilt(butter(4, edges, kind, fs=250, output="sos"), impulse)[[0, 3, 10, 50]]
        let cases = [
            (Band::above(1.0), [0.967694808890, -0.059402866791, -0.046127219627, -0.001406133725]),
            (Band::below(40.0), [0.022870207716, 0.366108817969, 0.029781796213, 0.000000034349]),
            (
                Band::between(10.0, 45.0),
                [0.014826745479, 0.074707875093, 0.130211322894, -0.004581855458],
            ),
            (
                Band::between(0.5, 100.0),
                [0.425358626666, -0.207455544873, -0.069571301335, -0.011978118950],
            ),
        ];
        for (band, expected) in cases {
            let mut impulse = Array2::zeros((52, 1));
            impulse[[1, 0]] = 1.0;
            Filter::new(band, 250.0, 1).unwrap().process(impulse.view_mut());
            for (at, expected) in [0, 3, 10, 50].into_iter().zip(expected) {
                assert!((impulse[[at + 1, 0]] - expected).abs() < 1e-11, "{band} at {at}");
            }
        }
    }

    #[test]
    fn chunks_and_layouts_give_the_same_bits() {
        let sample = |(t, c): (usize, usize)| match (t + c) % 97 {
            0 => f64::NAN,
            _ => 1e4 + ((t * t + c) as f64).sin(),
        };
        let mut whole = Array2::from_shape_fn((700, 11), sample);
        let mut cut = Array2::from_shape_fn((700, 11).f(), sample);
        let mut filter = Filter::new(Band::between(1.0, 40.0), 250.0, 11).unwrap();
        filter.process(whole.view_mut());
        filter.reset();
        for edges in [0, 1, 1, 8, 300, 700].windows(2) {
            filter.process(cut.slice_mut(s![edges[0]..edges[1], ..]));
        }
        assert_eq!(whole.mapv(f64::to_bits), cut.mapv(f64::to_bits));
        for (at, value) in whole.indexed_iter() {
            assert!(if sample(at).is_nan() { value.is_nan() } else { value.abs() < 3.0 });
        }
    }
}
