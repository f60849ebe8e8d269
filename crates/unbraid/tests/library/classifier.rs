//! The classifier as its users meet it, under default settings.

use ndarray::{Array2, Array3, ShapeBuilder, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use unbraid::learn::metrics::Scores;
use unbraid::learn::{Balance, Classifier, Clip, Data, Fit, Kind, Labels, Matrix, Recipe};
use unbraid::{Column, Error, Progress, Table, Values, with_threads};

pub fn labels(indices: impl IntoIterator<Item = usize>) -> Labels {
    let indices: Vec<usize> = indices.into_iter().collect();
    let names = (0..=*indices.iter().max().unwrap()).map(|class| format!("c{class}"));
    Labels::from_indices(names.collect(), indices).unwrap()
}

pub fn noise(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    Array2::from_shape_simple_fn((rows, columns), || random.sample(StandardNormal))
}

/// Unit Gaussians of these sizes; class k > 0 is shifted by `gap` along column k − 1.
pub fn blobs(sizes: &[usize], gap: f64, seed: u64) -> (Array2<f64>, Labels) {
    let labels = labels(sizes.iter().enumerate().flat_map(|(class, &size)| vec![class; size]));
    let mut rows = noise(labels.indices().len(), sizes.len().max(4), seed);
    for (row, &class) in labels.indices().iter().enumerate().filter(|(_, class)| **class > 0) {
        rows[(row, class - 1)] += gap;
    }
    (rows, labels)
}

pub fn fit(data: &Data, labels: &Labels) -> Fit {
    let fit = Classifier::default().fit(data, labels, Progress::SILENT).unwrap();
    fit.model.check().unwrap();
    fit
}

pub fn balanced(fit: &Fit, data: &Data, truth: &Labels) -> f64 {
    Scores::new(truth, &fit.model.predict(data).unwrap()).balanced_accuracy
}

pub fn numbers(name: &str, values: impl IntoIterator<Item = f64>) -> Column {
    Column { name: name.into(), values: Values::Numbers(values.into_iter().collect()) }
}

pub fn texts<'a>(name: &str, values: impl IntoIterator<Item = &'a str>) -> Column {
    let cell = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Column { name: name.into(), values: Values::Text(values.into_iter().map(cell).collect()) }
}

pub fn refusal<T>(result: unbraid::Result<T>) -> String {
    result.err().expect("this should be refused").to_string()
}

/// The balanced accuracy on new rows of noise whose class `rule` gives, and the fit's notes.
fn learn_rule(rows: usize, columns: usize, rule: fn(&[f64]) -> bool) -> (f64, String) {
    let [train, test] = [1, 2].map(|seed| noise(rows, columns, seed));
    let classes = |all: &Array2<f64>| {
        labels(all.outer_iter().map(|row| rule(row.as_slice().unwrap()).into()))
    };
    let fit = fit(&train.view().into(), &classes(&train));
    (balanced(&fit, &test.view().into(), &classes(&test)), fit.notes.concat())
}

#[test]
fn a_few_columns_are_found_among_many_unrelated() {
    let (score, notes) = learn_rule(2_000, 150, |x| x[1].hypot(x[3]) > 2.2);
    assert!(score > 0.93, "{score}");
    assert!(notes.contains("unrelated to the classes: 1, 3, 5, 6"), "{notes}");
}

#[test]
fn columns_that_matter_only_together_are_kept() {
    let pair: fn(&[f64]) -> bool = |x| 0.3 * x[0] + x[1] * x[2] > 0.0;
    let all: fn(&[f64]) -> bool = |x| x.iter().sum::<f64>() > 8.0;
    for (rows, columns, rule) in [(6_000, 12, pair), (600, 60, all)] {
        let (score, notes) = learn_rule(rows, columns, rule);
        assert!(score > 0.8 && notes.is_empty(), "{score} {notes}");
    }
}

#[test]
fn with_three_percent_positives_decisions_are_balanced_and_probabilities_true() {
    let (train, labels) = blobs(&[5_820, 180], 2.0, 1);
    let (test, truth) = blobs(&[19_400, 600], 2.0, 2);
    // Bayes: the log odds are 2x − 2 + ln(3/97), and the best balanced accuracy is Φ(1) = 0.841.
    let exact = test.column(0).mapv(|x| 1.0 / (1.0 + (2.0 - 2.0 * x).exp() * 97.0 / 3.0));
    for balance in [Balance::Auto, Balance::Bisector, Balance::Repeat, Balance::None] {
        let classifier = Classifier { balance, ..Classifier::default() };
        let model = classifier.fit(&train.view().into(), &labels, Progress::SILENT).unwrap().model;
        let prediction = model.predict(&test.view().into()).unwrap();
        let (shares, scores) =
            (prediction.probabilities.column(1), Scores::new(&truth, &prediction));
        assert!((shares.mean().unwrap() - 0.03).abs() < 0.005, "{balance}: {:?}", shares.mean());
        assert!((&shares - &exact).abs().mean().unwrap() < 0.012, "{balance}");
        let expected = if balance == Balance::None { 0.5..0.7 } else { 0.82..0.86 };
        assert!(
            expected.contains(&scores.balanced_accuracy),
            "{balance}: {}",
            scores.balanced_accuracy
        );
    }
}

#[test]
fn many_classes_are_learned() {
    let ((train, labels), (test, truth)) = (blobs(&[25; 40], 7.0, 1), blobs(&[10; 40], 7.0, 2));
    assert!(balanced(&fit(&train.view().into(), &labels), &test.view().into(), &truth) > 0.95);
}

/// The class is 1 where the colour is red or the dose is missing. The rest is noise at absurd scales.
fn raw_table() -> (Table, Labels) {
    let noise = noise(400, 2, 3);
    let colour =
        |row: usize| if row.is_multiple_of(20) { "red" } else { ["green", "blue", ""][row % 3] };
    let columns = vec![
        texts("colour", (0..400).map(colour)),
        numbers(
            "dose",
            (0..400).map(|row| if row % 20 == 7 { f64::NAN } else { 1e12 + noise[(row, 0)] }),
        ),
        numbers("tiny", noise.column(1).iter().map(|x| x * 1e-200)),
        numbers("constant", [5.0; 400]),
    ];
    (Table { columns }, labels((0..400).map(|row| usize::from([0, 7].contains(&(row % 20))))))
}

#[test]
fn gaps_and_categories_are_learned_and_new_ones_are_taken_in_stride() {
    let (table, labels) = raw_table();
    let fit = fit(&Data::Table(&table), &labels);
    assert_eq!(balanced(&fit, &Data::Table(&table), &labels), 1.0);
    let new = |colours: &[&str]| {
        let rest = |name: &str, value: f64| numbers(name, vec![value; colours.len()]);
        let columns = vec![
            rest("Tiny", f64::NAN),
            rest("extra", 1.0),
            rest("dose", 1e12),
            texts("colour", colours.iter().copied()),
        ];
        fit.model.predict(&Data::Table(&Table { columns })).unwrap()
    };
    let all = new(&["red", " RED ", "green", "mauve"]);
    assert_eq!(all.labels[..3], [1, 1, 0]);
    assert_eq!(all.probabilities.row(0), all.probabilities.row(1));
    assert_eq!(
        new(&["mauve"]).probabilities.row(0),
        all.probabilities.row(3),
        "no row depends on another"
    );
}

#[test]
fn columns_are_matched_by_name() {
    let (mut table, labels) = raw_table();
    let model = fit(&Data::Table(&table), &labels).model;
    let expected = model.predict(&Data::Table(&table)).unwrap();
    table.columns.reverse();
    assert_eq!(model.predict(&Data::Table(&table)).unwrap(), expected);
    table.columns[2] = texts("dose", (0..400).map(|row| if row == 4 { "high" } else { "1" }));
    assert!(
        refusal(model.predict(&Data::Table(&table)))
            .contains("row 5 of column dose holds \"high\"")
    );
    table.columns.remove(2);
    assert!(refusal(model.predict(&Data::Table(&table))).ends_with("lacks: dose"));
    assert!(refusal(model.predict(&noise(3, 2, 0).view().into())).contains("2 columns"));
}

#[test]
fn identifiers_are_not_learned_from() {
    // The file is sorted by class, so every identifier gives the class away.
    let (rows, labels) = blobs(&[180, 20], 0.0, 4);
    let codes: Vec<String> = (0..200).map(|row| format!("P{row}")).collect();
    let honest =
        vec![numbers("x", rows.column(0).to_vec()), numbers("acid", rows.column(1).to_vec())];
    let telling = vec![
        numbers("row", (0..200).map(f64::from)),
        numbers("serial", (0..200).map(|row| f64::from(1_000 + row / 20 * 20 + row * 7 % 20))),
        numbers("PatientID", (0..200).map(|row| f64::from(row / 10))),
        texts("code", codes.iter().map(String::as_str)),
    ];
    let (with, without) =
        (Table { columns: [telling, honest.clone()].concat() }, Table { columns: honest });
    let (leaky, clean) = (fit(&Data::Table(&with), &labels), fit(&Data::Table(&without), &labels));
    assert_eq!(leaky.notes, ["columns left out as identifiers: row, serial, PatientID, code"]);
    assert_eq!(
        leaky.model.predict(&Data::Table(&without)),
        clean.model.predict(&Data::Table(&without))
    );
}

#[test]
fn a_measurement_with_a_remark_in_it_stays_a_measurement() {
    let (rows, labels) = blobs(&[150, 50], 8.0, 5);
    let mut cells: Vec<String> = rows.column(0).iter().map(f64::to_string).collect();
    cells[3] = "<0.1".into();
    let table = Table { columns: vec![texts("level", cells.iter().map(String::as_str))] };
    let fit = fit(&Data::Table(&table), &labels);
    let new = Table { columns: vec![numbers("level", [0.123, 8.456])] };
    assert_eq!(fit.model.predict(&Data::Table(&new)).unwrap().labels, [0, 1]);
    assert!(fit.notes[0].ends_with("missing: level"));
}

#[test]
fn the_model_depends_on_the_seed_alone() {
    let (rows, labels) = blobs(&[900, 100], 2.0, 9);
    let single = rows.mapv(|x| x as f32);
    let mut strided = Array2::zeros((2_000, 4).f());
    strided.slice_mut(s![..;2, ..]).assign(&single.mapv(f64::from));
    // The second is large enough to be cut into shards.
    let wide = Classifier {
        recipe: Recipe::Paper,
        hidden: Some(vec![128, 128]),
        max_epochs: Some(3),
        ..Classifier::default()
    };
    for classifier in [Classifier::default(), wide] {
        let model = |data: Data, threads, seed| {
            let classifier = Classifier { seed, ..classifier.clone() };
            with_threads(Some(threads), || {
                classifier.fit(&data, &labels, Progress::SILENT).unwrap().model
            })
        };
        let expected = model(single.view().into(), 1, 0);
        assert!(model(strided.slice(s![..;2, ..]).into(), 4, 0) == expected);
        assert!(model(single.view().into(), 1, 1) != expected);
    }
}

#[test]
fn sequences_of_any_length_are_told_apart_by_the_order_of_their_frames() {
    // A rise then a fall, or the reverse, somewhere in noise.
    let make = |count: usize, seed: u64| -> Vec<Array2<f64>> {
        let one = |example: usize| {
            let mut frames = 0.3 * noise(6 + example * 7 % 30, 3, seed + example as u64);
            let (at, sign) = (
                example % (frames.nrows() - 1),
                if example.is_multiple_of(5) { 2.0 } else { -2.0 },
            );
            frames[(at, 1)] += sign;
            frames[(at + 1, 1)] -= sign;
            frames
        };
        (0..count).map(one).collect()
    };
    fn data(sequences: &[Array2<f64>]) -> Data<'_> {
        Data::Sequences(sequences.iter().map(|frames| Matrix::F64(frames.view())).collect())
    }
    let (test, truth) =
        (make(100, 1_000), |count| labels((0..count).map(|example| usize::from(example % 5 == 0))));
    let fit = fit(&data(&make(300, 0)), &truth(300));
    assert!(balanced(&fit, &data(&test), &truth(100)) > 0.95);

    let mut padded = Array3::from_elem((100, 40, 3), f64::NAN);
    for (mut room, frames) in padded.outer_iter_mut().zip(&test) {
        room.slice_mut(s![..frames.nrows(), ..]).assign(frames);
    }
    assert_eq!(fit.model.predict(&padded.view().into()), fit.model.predict(&data(&test)));
}

#[test]
fn clips_are_heard_alike_at_any_rate_loudness_and_delay() {
    let sweep = |class: usize, take: usize, rate: f64, gain: f64, delay: f64| {
        let (start, slope) = (900.0 + 9.0 * take as f64, [2_500.0, -1_200.0][class]);
        let sample = |n: usize| {
            let time = (n as f64 / rate - delay).max(0.0);
            (gain * (std::f64::consts::TAU * time * (start + slope * time)).sin()) as f32
        };
        Clip { samples: (0..(rate * (0.2 + delay)) as usize).map(sample).collect(), rate }
    };
    let clips: Vec<Clip> = (0..24).map(|take| sweep(take % 2, take, 8e3, 0.5, 0.0)).collect();
    let others: Vec<Clip> =
        (0..4).map(|take| sweep(take % 2, 5 * take, 22_050.0, 1e-4, 0.7)).collect();
    for (network, recipe) in
        [(Kind::Tdnn, Recipe::Auto), (Kind::Mlp, Recipe::Auto), (Kind::Tdnn, Recipe::Paper)]
    {
        let classifier = Classifier { network: Some(network), recipe, ..Classifier::default() };
        let model = classifier
            .fit(&Data::Clips(&clips), &labels((0..24).map(|take| take % 2)), Progress::SILENT)
            .unwrap()
            .model;
        model.check().unwrap();
        assert_eq!(
            model.predict(&Data::Clips(&others)).unwrap().labels,
            [0, 1, 0, 1],
            "{network} {recipe}"
        );
        let odd = [vec![0.0; 500], vec![0.3]].map(|samples| Clip { samples, rate: 8e3 });
        assert!(
            model
                .predict(&Data::Clips(&odd))
                .unwrap()
                .probabilities
                .iter()
                .all(|share| share.is_finite())
        );
    }
}

#[test]
fn the_bisector_needs_far_fewer_epochs_than_standard_backpropagation() {
    for sizes in [&[100, 10][..], &[100, 10, 10]] {
        let (rows, labels) = blobs(sizes, 7.0, 10);
        let fewest = |balance| {
            let epochs = (0..8).filter_map(|halvings| {
                let learning_rate = Some(4.0 / f64::from(1 << halvings));
                let classifier = Classifier {
                    recipe: Recipe::Paper,
                    balance,
                    learning_rate,
                    max_epochs: Some(1_500),
                    ..Classifier::default()
                };
                let fit = classifier.fit(&rows.view().into(), &labels, Progress::SILENT).unwrap();
                assert_eq!(
                    fit.converged,
                    fit.history[0].last().unwrap().errors.iter().all(|&error| error <= 0.01)
                );
                assert_eq!(fit.converged, fit.notes.is_empty());
                fit.converged.then_some(fit.epochs)
            });
            epochs.min().unwrap()
        };
        let [standard, bisector, repeat] =
            [Balance::None, Balance::Bisector, Balance::Repeat].map(fewest);
        assert!(3 * bisector <= standard && repeat < standard, "{standard} {bisector} {repeat}");
    }
}

#[test]
fn bad_input_and_divergence_are_errors() {
    let (mut rows, truth) = blobs(&[40, 10], 3.0, 11);
    let attempt = |classifier: Classifier, rows: &Array2<f64>, labels: &Labels| {
        classifier.fit(&rows.view().into(), labels, Progress::SILENT)
    };
    let plain = Classifier::default;
    assert!(refusal(attempt(plain(), &rows, &labels([0; 50]))).contains("only one class, c0"));
    assert!(refusal(attempt(plain(), &rows, &labels(0..50))).contains("look like measurements"));
    assert!(refusal(attempt(plain(), &rows, &labels([0, 1]))).contains("50 examples but 2 labels"));
    assert!(
        refusal(attempt(plain(), &Array2::ones((50, 3)), &truth)).contains("nothing to learn from")
    );
    assert!(
        refusal(attempt(Classifier { network: Some(Kind::Tdnn), ..plain() }, &rows, &truth))
            .contains("use mlp")
    );
    assert!(
        refusal(attempt(Classifier { hidden: Some(vec![0]), ..plain() }, &rows, &truth))
            .contains("units")
    );
    assert!(
        refusal(attempt(Classifier { learning_rate: Some(f64::NAN), ..plain() }, &rows, &truth))
            .contains("positive")
    );
    for (recipe, rate) in [(Recipe::Auto, 1e3), (Recipe::Auto, 1e30), (Recipe::Paper, 1e300)] {
        let wild = Classifier { recipe, learning_rate: Some(rate), ..plain() };
        assert!(
            matches!(attempt(wild, &rows, &truth), Err(Error::Diverged(_))),
            "{recipe} at {rate}"
        );
    }
    let stop = Progress::new(&|_| std::ops::ControlFlow::Break(()));
    assert!(matches!(plain().fit(&rows.view().into(), &truth, stop), Err(Error::Interrupted)));
    rows[(6, 2)] = f64::INFINITY;
    assert!(refusal(attempt(plain(), &rows, &truth)).contains("row 7 of column 3"));
}

#[test]
fn variation_is_given_up_where_it_hides_the_classes() {
    // Steady tones 3% apart, which a change of vocal tract would confuse.
    let tones = |seed: u64| -> Vec<Clip> {
        let hiss = noise(60, 1_600, seed);
        let tone = |take: usize| {
            let step = [0.8, 0.824][take % 2];
            let sample = |n: usize| ((step * n as f64).sin() + 0.05 * hiss[(take, n)]) as f32;
            Clip { samples: (0..1_600).map(sample).collect(), rate: 8e3 }
        };
        (0..60).map(tone).collect()
    };
    let truth = labels((0..60).map(|take| take % 2));
    let fit = fit(&Data::Clips(&tones(0)), &truth);
    assert_eq!(balanced(&fit, &Data::Clips(&tones(1)), &truth), 1.0);
    let last = fit.history[0].last().unwrap();
    assert!(last.errors.iter().all(|&error| error < 0.02), "{last:?}");
}
