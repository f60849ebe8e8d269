//! The running level of a signal, which makes a detector blind to gain and units.

use std::collections::VecDeque;

use crate::dsp::quantile;

/// The blocks whose median is the level: enough for bursts and events not to move it.
const MEMORY: usize = 31;
/// Frames in a block. A block is held back until it is full.
const WAVEFORM_BLOCK: usize = 128;
const SOUND_BLOCK: usize = 64;
/// Bands are held to this many decibels below the level.
pub(super) const QUIETEST: f32 = -70.0;

/// Divides a waveform by its running size, or takes its running loudness from bands in decibels.
#[derive(Debug, Clone)]
pub(super) struct Level {
    bands: Option<usize>,
    pending: Vec<f32>,
    recent: VecDeque<f64>,
}

impl Level {
    pub fn new(bands: Option<usize>) -> Self {
        Self { bands, pending: Vec::new(), recent: VecDeque::new() }
    }

    /// Takes values and returns those of the blocks that are now full, or all that are left at the end.
    pub fn push(&mut self, values: impl IntoIterator<Item = f32>, is_last: bool) -> Vec<f32> {
        self.pending.extend(values);
        let block = self.bands.map_or(WAVEFORM_BLOCK, |bands| SOUND_BLOCK * bands);
        let rest = self
            .pending
            .split_off(self.pending.len() - if is_last { 0 } else { self.pending.len() % block });
        let mut ready = std::mem::replace(&mut self.pending, rest);
        ready.chunks_mut(block).for_each(|block| self.normalise(block));
        ready
    }

    fn normalise(&mut self, block: &mut [f32]) {
        // Silence says nothing about the gain.
        let size = if self.bands.is_some() {
            Some(f64::from(block.iter().copied().fold(f32::MIN, f32::max)))
                .filter(|&peak| peak > -99.0)
        } else {
            let power =
                block.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>() / block.len() as f64;
            Some(power.sqrt()).filter(|&size| size > 1e-30 && size.is_finite())
        };
        self.recent.extend(size);
        if self.recent.len() > MEMORY {
            self.recent.pop_front();
        }
        let level = quantile(self.recent.iter().copied(), 0.5);
        if self.bands.is_some() {
            let level = level.unwrap_or(0.0) as f32;
            block.iter_mut().for_each(|value| *value = (*value - level).max(QUIETEST));
        } else {
            let gain = level.map_or(0.0, |level| 1.0 / level) as f32;
            let held = |value: f32| if value.is_nan() { 0.0 } else { value.clamp(-50.0, 50.0) };
            block.iter_mut().for_each(|value| *value = held(*value * gain));
        }
    }
}
