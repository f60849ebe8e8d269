//! Training steps, whole fits and prediction.

use anyhow::{Result, bail};
use ndarray::{Array1, Array3, ArrayD, Axis, Ix2, Ix3};
use unbraid::learn::{
    Activation, Architecture, Balance, Classifier, Data, Examples, Labels, Layer, Network, Pooling,
    Training,
};
use unbraid::{Progress, with_threads};

use crate::job::Job;

struct Frames(Array3<f32>);

impl Examples for Frames {
    fn width(&self) -> usize {
        self.0.dim().2
    }

    fn frames(&self, _: usize) -> usize {
        self.0.dim().1
    }

    fn append(&self, example: usize, _: Option<u64>, out: &mut Vec<f32>) {
        out.extend_from_slice(
            self.0.index_axis(Axis(0), example).to_slice().expect("the array is in C order"),
        );
    }
}

pub fn run(name: &str, job: &mut Job) -> Result<()> {
    let indices: Array1<i64> = job.array("y")?;
    let names = (0..=indices.fold(0, |a, &b| a.max(b))).map(|class| class.to_string()).collect();
    let labels =
        Labels::from_indices(names, indices.iter().map(|&class| class as usize).collect())?;
    if name == "steps" {
        return steps(job, &labels);
    }
    let (train, test) = (job.array("x")?, job.array("test")?);
    let (train, test) = (examples(&train)?, examples(&test)?);
    let threads = job.get("threads")?;
    let fit =
        || with_threads(threads, || Classifier::default().fit(&train, &labels, Progress::SILENT));
    let prediction = match name {
        "fit" => job.time(fit)?.model.predict(&test)?,
        "predict" => {
            let model = fit()?.model;
            job.time(|| model.predict(&test))?
        }
        _ => bail!("no job is named {name}"),
    };
    job.report("labels", prediction.labels);
    Ok(())
}

/// Rows of a table, or sequences.
fn examples(array: &ArrayD<f64>) -> Result<Data<'_>> {
    Ok(match array.view().into_dimensionality::<Ix2>() {
        Ok(rows) => rows.into(),
        Err(_) => array.view().into_dimensionality::<Ix3>()?.into(),
    })
}

/// Whole steps, from drawing the batch to updating the weights.
fn steps(job: &mut Job, labels: &Labels) -> Result<()> {
    let (examples, classes) = (Frames(job.array("x")?), labels.names().len());
    let hidden: Vec<(usize, usize)> = job.get("hidden")?;
    let mut layers: Vec<Layer> =
        hidden.iter().map(|&(units, window)| Layer::delay(units, window, 1, 1)).collect();
    layers.extend((examples.frames(0) > 1).then_some(Layer::Pool(Pooling::Max)));
    layers.push(Layer::dense(classes));
    let shape = Architecture {
        inputs: examples.width(),
        layers,
        activation: Activation::Relu,
        padded: false,
    };
    let network = Network::new(shape, 0)?;
    let mut members = vec![Vec::new(); classes];
    labels.indices().iter().enumerate().for_each(|(example, &class)| members[class].push(example));
    let training = Training {
        batch: job.get("batch")?,
        steps: job.get("steps")?,
        balance: Balance::None,
        learning_rate: 1e-3,
        ..Training::default()
    };
    let threads = job.get("threads")?;
    job.time(|| {
        with_threads(threads, || {
            training.run(network.clone(), &examples, &members, &[], Progress::SILENT)
        })
    })
    .map(drop)
}
