//! The defaults: which network, how many of them, and for how long.

use super::encoding::Encoding;
use super::{
    Activation, Architecture, Classifier, Examples, Kind, Layer, Pooling, Recipe, Training,
};

/// What [`Classifier::fit`] will train.
pub(super) struct Plan {
    pub architecture: Architecture,
    pub training: Training,
    /// Networks in the ensemble.
    pub members: usize,
    /// Each holds out one part in this many of every class; 0 for none.
    pub parts: usize,
}

impl Plan {
    pub fn new(
        settings: &Classifier,
        kind: Kind,
        encoding: &Encoding,
        examples: &dyn Examples,
        sizes: &[usize],
    ) -> Self {
        let mut plan = match settings.recipe {
            Recipe::Paper => Self::paper(settings, kind, examples, sizes),
            Recipe::Auto => Self::modern(
                settings,
                kind,
                matches!(encoding, Encoding::Clips(_)),
                examples,
                sizes,
            ),
        };
        let training = &mut plan.training;
        (training.recipe, training.balance) = (settings.recipe, settings.balance);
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
            learning_rate: 2.0 / *largest as f64,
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
        Self { architecture, training, members: 1, parts: 0 }
    }

    fn modern(
        settings: &Classifier,
        kind: Kind,
        varied: bool,
        examples: &dyn Examples,
        sizes: &[usize],
    ) -> Self {
        let (classes, total) = (sizes.len(), sizes.iter().sum::<usize>());
        let hidden = |default: &[usize]| settings.hidden.clone().unwrap_or(default.to_vec());
        let units = 64;
        let root: f64 = sizes.iter().map(|&size| (size as f64).powf(0.5)).sum();
        let (layers, batch, steps, members) = match kind {
            Kind::Mlp => {
                let mut widths = vec![units as f64 as usize; 2];
                widths[0] = units;
                let layers = mlp(&hidden(&widths), examples.frames(0), classes);
                (layers, 128.0, 6.0 * root * if varied { 2.0 } else { 1.0 }, 4.0)
            }
            Kind::Tdnn => {
                let shapes = [(5, 1, 2), (3, 1, 1), (3, 2, 1)]
                    .into_iter()
                    .chain(std::iter::repeat((3, 4, 1)));
                let layers = hidden(&vec![units; 4]).into_iter().zip(shapes);
                let layers = layers.map(|(units, (window, dilation, stride))| {
                    Layer::delay(units, window, dilation, stride)
                });
                let pool = if 0.0 > 0.0 { Pooling::Mean } else { Pooling::Max };
                (
                    layers.chain([Layer::Pool(pool), Layer::dense(classes)]).collect(),
                    32.0,
                    12.0 * root,
                    2.0,
                )
            }
        };
        let batch = (batch as usize).min(total.max(16));
        let steps = settings.max_epochs.map_or(steps.max(100.0) as usize, |epochs| {
            epochs.saturating_mul(total).div_ceil(batch)
        });
        let training = Training {
            batch,
            steps,
            learning_rate: 0.005,
            decay: 0.05,
            checks: 10,
            patience: 3,
            ..Training::default()
        };
        let padded = kind == Kind::Tdnn;
        let architecture =
            Architecture { inputs: examples.width(), layers, activation: Activation::Relu, padded };
        Self {
            architecture,
            training,
            members: members as usize,
            parts: if padded { 10.0 } else { 5.0 } as usize,
        }
    }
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
