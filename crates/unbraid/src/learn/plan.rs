//! The defaults: which network, how many of them, and for how long.

use super::{
    Activation, Architecture, Classifier, Examples, Kind, Layer, Pooling, Recipe, Training,
};

/// Examples of a class that are plenty, in all and for each input.
const PLENTY: usize = 3_000;
const PLENTY_FOR_AN_INPUT: usize = 20;

/// What [`Classifier::fit`] will train.
pub(super) struct Plan {
    pub architecture: Architecture,
    pub training: Training,
    /// Networks in the ensemble.
    pub members: usize,
    /// Each holds out one part in this many of every class.
    pub parts: Option<usize>,
    /// Whether the examples vary at random in training.
    pub varied: bool,
}

impl Plan {
    pub fn new(
        settings: &Classifier,
        kind: Kind,
        varied: bool,
        examples: &dyn Examples,
        sizes: &[usize],
    ) -> Self {
        let mut plan = match settings.recipe {
            Recipe::Paper => Self::paper(settings, kind, examples, sizes),
            Recipe::Auto => Self::modern(settings, kind, varied, examples, sizes),
        };
        let training = &mut plan.training;
        (training.recipe, training.balance) = (settings.recipe, settings.balance);
        training.seed = settings.seed;
        training.learning_rate = settings.learning_rate.unwrap_or(training.learning_rate);
        training.target_error = settings.target_error.unwrap_or(training.target_error);
        plan
    }

    /// The paper's (61, 21, 7, 1) network, or Waibel's.
    fn paper(settings: &Classifier, kind: Kind, examples: &dyn Examples, sizes: &[usize]) -> Self {
        let outputs = if sizes.len() == 2 { 1 } else { sizes.len() };
        let hidden = |default: &[usize]| settings.hidden.clone().unwrap_or(default.to_vec());
        let layers = match kind {
            Kind::Mlp => mlp(&hidden(&[21, 7.max(outputs)]), examples.frames(0), outputs),
            Kind::Tdnn => {
                let windows = [3, 5].into_iter().chain(std::iter::repeat(1));
                let layers = hidden(&[8, 3.max(outputs)]).into_iter().zip(windows);
                let layers = layers.map(|(units, window)| Layer::delay(units, window, 1, 1));
                layers.chain([Layer::Pool(Pooling::Mean), Layer::dense(outputs)]).collect()
            }
        };
        // The gradient is a sum, so a safe rate falls with the number of examples in it.
        let largest = sizes.iter().max().unwrap_or(&1);
        let training = Training {
            learning_rate: 4.0 / *largest as f64,
            steps: settings.max_epochs.unwrap_or(5_000),
            target_error: 0.01,
            ..Training::default()
        };
        let architecture = Architecture {
            inputs: examples.width(),
            layers,
            activation: Activation::Sigmoid,
            padded: false,
        };
        Self { architecture, training, members: 1, parts: None, varied: false }
    }

    fn modern(
        settings: &Classifier,
        kind: Kind,
        varied: bool,
        examples: &dyn Examples,
        sizes: &[usize],
    ) -> Self {
        let (classes, total) = (sizes.len(), sizes.iter().sum::<usize>());
        let units = match classes {
            ..=12 => 64,
            13..=100 => 128,
            _ => 256,
        };
        let (layers, members, parts, batch, effort, learning_rate) = match kind {
            Kind::Mlp => {
                let hidden = settings.hidden.clone().unwrap_or(vec![units; 2]);
                // An ensemble makes up for scarce examples. With plenty, the same time does more
                // in fewer networks, which also predict sooner.
                let plenty =
                    (PLENTY_FOR_AN_INPUT * examples.width() * examples.frames(0)).max(PLENTY);
                let members = if sizes.iter().all(|&size| size >= plenty) { 2 } else { 4 };
                (
                    mlp(&hidden, examples.frames(0), classes),
                    members,
                    5,
                    128,
                    24.0 / members as f64,
                    0.01,
                )
            }
            Kind::Tdnn => {
                let frames =
                    (0..total).map(|example| examples.frames(example)).sum::<usize>() / total;
                let hidden = settings.hidden.clone().unwrap_or(vec![units; depth(frames)]);
                // Skipping frames is cheap, and safe in spectra and long signals, which change slowly.
                (tdnn(&hidden, classes, varied || frames > 128), 2, 10, 32, 16.0, 0.005)
            }
        };
        let batch = batch.min((total / 8).max(16));
        let steps_for = |epochs: usize| epochs.saturating_mul(total).div_ceil(batch);
        // Each class earns steps by the root of its size, so a huge majority adds little time.
        let earned =
            (effort * sizes.iter().map(|&size| (size as f64).sqrt()).sum::<f64>()) as usize;
        let enough = if varied { earned.max(300) } else { earned.min(steps_for(40)).max(100) };
        let steps = settings.max_epochs.map_or(enough, steps_for);
        // Varied examples are slow to overfit, and gain from the whole fall of the learning rate.
        let patience = if varied { usize::MAX } else { 3 };
        let training =
            Training { batch, steps, learning_rate, checks: 14, patience, ..Training::default() };
        let (inputs, padded) = (examples.width(), kind == Kind::Tdnn);
        let architecture = Architecture { inputs, layers, activation: Activation::Relu, padded };
        Self { architecture, training, members, parts: Some(parts), varied }
    }
}

/// Enough of [`tdnn`]'s layers to see about half of this many frames at once.
fn depth(frames: usize) -> usize {
    (3..8).find(|layers| 8 << layers >= frames).unwrap_or(8)
}

/// Layers that each double the reach, by strides or by dilation, then the maximum over time.
fn tdnn(hidden: &[usize], outputs: usize, strided: bool) -> Vec<Layer> {
    let layer = |(index, &units): (usize, &usize)| match index {
        0 if !strided => Layer::delay(units, 5, 1, 1),
        _ if !strided => Layer::delay(units, 3, 1 << index.min(8), 1),
        0 => Layer::delay(units, 5, 1, 2),
        1 => Layer::delay(units, 3, 1, 2),
        _ => Layer::delay(units, 3, 2, if index + 1 == hidden.len() { 1 } else { 2 }),
    };
    hidden
        .iter()
        .enumerate()
        .map(layer)
        .chain([Layer::Pool(Pooling::Max), Layer::dense(outputs)])
        .collect()
}

/// Dense layers, the first of which sees all the frames at once.
fn mlp(hidden: &[usize], frames: usize, outputs: usize) -> Vec<Layer> {
    let windows = [frames].into_iter().chain(std::iter::repeat(1));
    hidden
        .iter()
        .chain([&outputs])
        .zip(windows)
        .map(|(&units, window)| Layer::delay(units, window, 1, 1))
        .collect()
}
