//! Cross-validation and its scores.

use ndarray::{Array2, Axis, array};
use unbraid::learn::metrics::{Scores, average_precision, reliability};
use unbraid::learn::{Classifier, Data, Prediction};
use unbraid::{Progress, Table};

use crate::classifier::{balanced, blobs, fit, labels, noise, numbers};

#[test]
fn a_class_of_two_to_five_trains_and_the_folds_adapt() {
    for few in 2..=5 {
        let (rows, labels) = blobs(&[200, few], 9.0, few as u64);
        let found = Classifier::default()
            .cross_validate(&rows.view().into(), &labels, None, 5, Progress::SILENT)
            .unwrap();
        let mut folds = found.folds[200..].to_vec();
        folds.sort_unstable();
        folds.dedup();
        assert_eq!(folds.len(), few, "the rare examples spread over the folds");
        assert!(found.scores.balanced_accuracy > 0.9, "{few}: {}", found.scores.balanced_accuracy);
    }
}

#[test]
fn a_class_of_one_trains_and_is_reported_when_it_cannot_be_tested() {
    let (rows, labels) = blobs(&[30, 20, 1], 9.0, 0);
    assert!(balanced(&fit(&rows.view().into(), &labels), &rows.view().into(), &labels) > 0.95);
    let found = Classifier::default()
        .cross_validate(&rows.view().into(), &labels, None, 3, Progress::SILENT)
        .unwrap();
    assert_eq!(found.scores.classes[2].recall, 0.0);
    assert!(found.notes[0].contains("class c2"), "{:?}", found.notes);
}

#[test]
fn neither_copies_nor_groups_are_split_between_folds() {
    // Sixty patients, each with a random class and ten rows. Only a leak can beat chance.
    let (patients, patient) = (noise(60, 8, 6), |row: usize| row % 60);
    let truth = labels((0..600).map(|row| patient(row) % 2));
    let copies = patients.select(Axis(0), &Vec::from_iter((0..600).map(patient)));
    let mut table = Table { columns: vec![numbers("id", (0..600).map(f64::from))] };
    table.columns.extend(
        copies
            .columns()
            .into_iter()
            .enumerate()
            .map(|(k, values)| numbers(&format!("x{k}"), values.to_vec())),
    );
    let (visits, groups) = (&copies + 0.01 * noise(600, 8, 7), labels((0..600).map(patient)));
    let validate = |data: Data, groups| {
        Classifier::default().cross_validate(&data, &truth, groups, 5, Progress::SILENT).unwrap()
    };
    for found in
        [validate(Data::Table(&table), None), validate(visits.view().into(), Some(&groups))]
    {
        assert!((0..600).all(|row| found.folds[row] == found.folds[patient(row)]));
        assert!(found.scores.balanced_accuracy < 0.68, "{}", found.scores.balanced_accuracy);
    }
    assert!(
        validate(visits.view().into(), None).scores.balanced_accuracy > 0.9,
        "without its groups, this data does leak"
    );
}

#[test]
fn a_fold_is_predicted_by_a_model_of_the_other_folds_alone() {
    let (rows, truth) = blobs(&[150, 30], 2.0, 8);
    let found = Classifier::default()
        .cross_validate(&rows.view().into(), &truth, None, 3, Progress::SILENT)
        .unwrap();
    let (tested, trained): (Vec<usize>, Vec<usize>) =
        (0..180).partition(|&row| found.folds[row] == 0);
    assert_eq!((tested.len(), tested.iter().filter(|&&row| row >= 150).count()), (60, 10));
    let alone = fit(
        &rows.select(Axis(0), &trained).view().into(),
        &labels(trained.iter().map(|&row| truth.indices()[row])),
    );
    let expected = alone.model.predict(&rows.select(Axis(0), &tested).view().into()).unwrap();
    assert_eq!(found.prediction.probabilities.select(Axis(0), &tested), expected.probabilities);
}

#[test]
fn rows_that_must_recur_are_not_taken_for_copies() {
    let rows = Array2::from_shape_fn((200, 2), |(row, bit)| ((row >> bit) % 2) as f64);
    let exclusive = labels((0..200).map(|row| (row ^ (row >> 1)) % 2));
    let found = Classifier::default()
        .cross_validate(&rows.view().into(), &exclusive, None, 5, Progress::SILENT)
        .unwrap();
    assert_eq!(found.scores.balanced_accuracy, 1.0);
}

#[test]
fn scores_match_values_worked_by_hand() {
    let shares = array![0.9, 0.8, 0.8, 0.3, 0.1];
    let probabilities = ndarray::stack![Axis(1), 1.0 - &shares, shares];
    let truth = labels([1, 0, 1, 0, 0]);
    let scores = Scores::new(&truth, &Prediction { labels: vec![1, 1, 1, 0, 0], probabilities });
    assert_eq!(scores.confusion, [[2, 1], [0, 2]]);
    let (rare, near) = (&scores.classes[1], |a: f64, b: f64| (a - b).abs() < 1e-12);
    assert!(near(scores.balanced_accuracy, 5.0 / 6.0) && near(rare.precision, 2.0 / 3.0));
    assert!(near(scores.average_precision, (1.0 + 2.0 / 3.0) / 2.0));
    assert!(average_precision(&[false; 5], shares.view()).is_nan());
    let (expected, observed) = reliability(&truth.members(1), shares.view(), 1)[0];
    assert!(near(expected, 0.58) && near(observed, 0.4));
}
