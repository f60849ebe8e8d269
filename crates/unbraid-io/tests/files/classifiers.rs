//! Classifiers saved by the first version, from synthetic data, must keep giving the same answers.

use ndarray::Array2;
use unbraid::learn::{Clip, Data, Matrix};
use unbraid::{Column, Table, Values};
use unbraid_io::Model;

#[track_caller]
fn assert_answers(name: &str, data: Data, labels: &[&str], probabilities: &[f64]) {
    let path = format!("{}/tests/models/classifier-{name}.model", env!("CARGO_MANIFEST_DIR"));
    let Model::Classifier(model) = unbraid_io::load(path).unwrap() else {
        panic!("{name} is no classifier");
    };
    let found = model.predict(&data).unwrap();
    assert!(found.labels.iter().map(|&class| &model.classes()[class]).eq(labels), "{name}");
    assert_eq!(found.probabilities.len(), probabilities.len());
    for (found, expected) in found.probabilities.iter().zip(probabilities) {
        assert!((found - expected).abs() < 2e-5, "{name}: {found} is not {expected}");
    }
}

fn chirp(length: usize, speed: f64) -> Vec<f64> {
    (0..length).map(|n| (speed * (n * n) as f64 / length as f64).sin()).collect()
}

#[test]
fn a_saved_classifier_of_tables_is_unchanged() {
    let wards = ["south", "east"].map(|ward| Some(ward.to_owned()));
    let columns = vec![
        Column { name: "level".into(), values: Values::Numbers(vec![1.2, f64::NAN]) },
        Column { name: "ward".into(), values: Values::Text(wards.to_vec().into()) },
    ];
    let expected = [0.52444, 0.223929, 0.251631, 0.674308, 0.136473, 0.189219];
    assert_answers("table", Data::Table(&Table { columns }), &["rarer"; 2], &expected);
}

#[test]
fn a_saved_classifier_of_sequences_is_unchanged() {
    let frames = Array2::from_shape_vec((10, 2), chirp(20, 0.45)).unwrap();
    let data = Data::Sequences(vec![Matrix::F64(frames.view())]);
    assert_answers("sequences", data, &["rare"], &[0.693002, 0.286642, 0.020357]);
}

#[test]
fn saved_classifiers_of_clips_are_unchanged() {
    let samples = chirp(3_200, 0.275).into_iter().map(|sample| sample as f32).collect();
    let clips = [Clip { samples, rate: 16e3 }];
    assert_answers("clips", Data::Clips(&clips), &["common"], &[0.928899, 0.071101]);
    assert_answers("paper-mel", Data::Clips(&clips), &["rare"], &[0.497006, 0.502994]);
    assert_answers("paper-lpcc", Data::Clips(&clips), &["common"], &[0.36569, 0.32935, 0.30496]);
}
