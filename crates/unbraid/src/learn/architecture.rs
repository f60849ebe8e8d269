//! The shape of a network. An MLP is a time-delay network whose examples have one frame.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;
use crate::kernel::aligned::LINE;
use crate::kernel::layers::{Activation, Pooling};
use crate::kernel::patches::Windows;

const MOST_WEIGHTS: usize = 1 << 26;
const MOST_UNITS: usize = 1 << 14;
const LONGEST_REACH: usize = 1 << 20;

/// Units that each weigh a window of frames, slid along time: a one-dimensional convolution.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delay {
    /// Values in each output frame.
    pub units: usize,
    /// Frames in a window.
    pub window: usize,
    /// The distance between a window's frames.
    pub dilation: usize,
    /// The distance between windows.
    pub stride: usize,
}

/// One layer of a network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    /// Weighted sums over windows.
    Delay(Delay),
    /// Makes one frame of all the frames of an example.
    Pool(Pooling),
}

impl Layer {
    /// Units that see one frame.
    pub fn dense(units: usize) -> Self {
        Self::delay(units, 1, 1, 1)
    }

    /// Shorthand for a [`Delay`] layer.
    pub fn delay(units: usize, window: usize, dilation: usize, stride: usize) -> Self {
        Self::Delay(Delay { units, window, dilation, stride })
    }
}

/// The layers of a network. The last gives its weighted sums as they are.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    /// Values in each input frame.
    pub inputs: usize,
    /// The layers, first to last.
    pub layers: Vec<Layer>,
    /// What the hidden units do.
    pub activation: Activation,
    /// Whether windows are centred on each frame and see zeros beyond an example's ends, so that
    /// examples of any length fit.
    pub padded: bool,
}

/// A layer, with its place among the network's numbers. Rows are padded with zeros to whole lines.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stage {
    pub pooling: Option<Pooling>,
    pub activation: Option<Activation>,
    pub windows: Windows,
    pub units: usize,
    /// Where its weights start: a row for each value of a patch, then a row of biases.
    pub start: usize,
}

impl Stage {
    /// The distance between output frames in memory.
    pub fn step(&self) -> usize {
        self.units.next_multiple_of(LINE)
    }

    pub fn weights(&self) -> std::ops::Range<usize> {
        let rows = if self.pooling.is_some() { 0 } else { self.windows.patch_step() };
        self.start..self.start + rows * self.step()
    }

    pub fn biases(&self) -> std::ops::Range<usize> {
        let start = self.weights().end;
        start..start + if self.pooling.is_some() { 0 } else { self.step() }
    }
}

impl Architecture {
    fn delays(&self) -> impl DoubleEndedIterator<Item = Delay> {
        self.layers.iter().filter_map(|layer| match layer {
            Layer::Delay(delay) => Some(*delay),
            Layer::Pool(_) => None,
        })
    }

    /// Values in each output frame.
    pub fn outputs(&self) -> usize {
        self.delays().next_back().map_or(self.inputs, |delay| delay.units)
    }

    /// The number of input frames that one output frame sees, pooling aside.
    pub fn reach(&self) -> usize {
        self.delays().rev().fold(1, |reach: usize, delay| {
            let window = delay.window.saturating_sub(1).saturating_mul(delay.dilation);
            (reach - 1).saturating_mul(delay.stride).saturating_add(window).saturating_add(1)
        })
    }

    /// The number of input frames between output frames, pooling aside.
    pub fn stride(&self) -> usize {
        self.delays().fold(1, |stride: usize, delay| stride.saturating_mul(delay.stride))
    }

    /// Checks the layers and lays out their numbers.
    pub(super) fn stages(&self) -> Result<Vec<Stage>> {
        let weighs = |layer: Option<&Layer>| matches!(layer, Some(Layer::Delay(_)));
        ensure!(
            weighs(self.layers.first()) && weighs(self.layers.last()) && self.layers.len() <= 64,
            Parameter,
            "a network has at most 64 layers, and cannot begin or end with pooling"
        );
        let sound = |delay: Delay| {
            let steps = [delay.window, delay.dilation, delay.stride];
            (1..=MOST_UNITS).contains(&delay.units)
                && steps.iter().all(|size| (1..=LONGEST_REACH).contains(size))
        };
        ensure!(
            self.delays().all(sound) && self.reach().max(self.stride()) <= LONGEST_REACH,
            Parameter,
            "each layer needs 1 to {MOST_UNITS} units, and the network may see 1 to {LONGEST_REACH} frames"
        );
        let too_large =
            format!("a network holds 1 to {MOST_WEIGHTS} weights; use fewer inputs or units");
        ensure!((1..=MOST_WEIGHTS).contains(&self.inputs), Parameter, "{too_large}");

        let (mut width, mut step, mut start) = (self.inputs, self.inputs, 0);
        let mut stages: Vec<Stage> = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            let (pooling, Delay { units, window: taps, dilation, stride }) = match *layer {
                Layer::Delay(delay) => (None, delay),
                Layer::Pool(pooling) => {
                    (Some(pooling), Delay { units: width, window: 1, dilation: 1, stride: 1 })
                }
            };
            ensure!(
                taps * stride == 1 || stages.iter().all(|stage| stage.pooling.is_none()),
                Parameter,
                "layers after pooling see one frame, so their window and stride must be 1"
            );
            let hidden = pooling.is_none() && index + 1 < self.layers.len();
            let windows = Windows { width, step, taps, dilation, stride, padded: self.padded };
            let activation = hidden.then_some(self.activation);
            let stage = Stage { pooling, activation, windows, units, start };
            (width, step, start) = (units, stage.step(), stage.biases().end);
            ensure!(start <= MOST_WEIGHTS, Parameter, "{too_large}");
            stages.push(stage);
        }
        Ok(stages)
    }
}
