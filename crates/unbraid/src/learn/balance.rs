//! Ways to keep a large class from drowning a small one.

use ndarray::Array2;
use rand::RngExt;

use crate::choice::choice;
use crate::random::Random;

choice! {
    /// How training treats classes of unequal size.
    Balance {
        /// The recipe's best. By default rare classes are drawn more often, and the logits are
        /// adjusted for the rest of the imbalance; in the paper's recipe it is the bisector.
        #[default]
        Auto = "auto",
        /// Every example counts alike.
        None = "none",
        /// The paper's method 1: steps that lower the error of every class at once.
        Bisector = "bisector",
        /// The paper's method 2: rare examples are reused until the classes are equal.
        Repeat = "repeat",
    }
}

impl Balance {
    /// Each class's share of a mini-batch.
    pub(super) fn shares(self, classes: &[Vec<usize>]) -> Vec<f64> {
        let power = match self {
            Self::None => 1.0,
            Self::Auto => 0.75,
            Self::Bisector | Self::Repeat => 0.0,
        };
        let weight = |class: &Vec<usize>| match class.len() {
            0 => 0.0,
            size => (size as f64).powf(power),
        };
        let total: f64 = classes.iter().map(weight).sum();
        classes.iter().map(|class| weight(class) / total).collect()
    }
}

/// One example in a batch.
#[derive(Debug, Clone, Copy)]
pub(super) struct Draw {
    pub example: usize,
    pub class: usize,
    pub variation: Option<u64>,
}

/// Every example once, class by class. With `repeat`, each class is cycled to the size of the largest.
pub(super) fn full_batch(classes: &[Vec<usize>], repeat: bool) -> Vec<Draw> {
    let largest = classes.iter().map(Vec::len).max().unwrap_or(0);
    let draws = classes.iter().enumerate().flat_map(|(class, examples)| {
        let examples = examples.iter().cycle().take(if repeat { largest } else { examples.len() });
        examples.map(move |&example| Draw { example, class, variation: None })
    });
    draws.collect()
}

/// Deals mini-batches class by class, each class from its own shuffled deck.
pub(super) struct Dealer {
    decks: Vec<Deck>,
    random: Random,
}

struct Deck {
    examples: Vec<usize>,
    dealt: usize,
    /// Examples for each batch, and the fraction of one carried over.
    quota: f64,
    owed: f64,
}

impl Dealer {
    pub fn new(classes: &[Vec<usize>], balance: Balance, batch: usize, mut random: Random) -> Self {
        // A class that is absent from a batch has no gradient to bisect.
        let least = if balance == Balance::Bisector { 2.0 } else { 0.0 };
        let deck = |(examples, share): (&Vec<usize>, f64)| Deck {
            examples: examples.clone(),
            dealt: 0,
            quota: if share > 0.0 { (share * batch as f64).max(least) } else { 0.0 },
            owed: random.random(),
        };
        Self { decks: classes.iter().zip(balance.shares(classes)).map(deck).collect(), random }
    }

    pub fn deal(&mut self, batch: &mut Vec<Draw>) {
        batch.clear();
        while batch.is_empty() {
            for (class, deck) in self.decks.iter_mut().enumerate() {
                deck.owed += deck.quota;
                while deck.owed >= 1.0 {
                    let pick = self.random.random_range(deck.dealt..deck.examples.len());
                    deck.examples.swap(deck.dealt, pick);
                    let (example, variation) = (deck.examples[deck.dealt], self.random.random());
                    batch.push(Draw { example, class, variation: Some(variation) });
                    deck.dealt =
                        if deck.dealt + 1 == deck.examples.len() { 0 } else { deck.dealt + 1 };
                    deck.owed -= 1.0;
                }
            }
        }
    }
}

/// The weights on the class gradients that make the paper's step, given their dot products.
///
/// The direction is the minimum-norm point of the unit gradients' convex hull, which for two
/// classes is their bisector (eq. 5), and the length is the gradients' mean length (eq. 6).
pub(super) fn bisector(products: &Array2<f64>) -> Vec<f64> {
    let lengths: Vec<f64> = products.diag().iter().map(|square| square.sqrt()).collect();
    let moving: Vec<usize> = (0..lengths.len()).filter(|&class| lengths[class] > 1e-20).collect();
    let cosines = Array2::from_shape_fn((moving.len(), moving.len()), |(i, j)| {
        products[(moving[i], moving[j])] / (lengths[moving[i]] * lengths[moving[j]])
    });
    let (shares, square) = minimum_norm(&cosines);
    // Where the gradients cancel, no step helps every class. Their plain sum moves on from there.
    if square.is_nan() || square < 1e-12 {
        return vec![1.0; lengths.len()];
    }
    let length = lengths.iter().sum::<f64>() / moving.len() as f64;
    let mut weights = vec![0.0; lengths.len()];
    for (&class, share) in moving.iter().zip(shares) {
        weights[class] = share / lengths[class] * length / square.sqrt();
    }
    weights
}

/// The shares of unit vectors whose mixture is shortest, and its squared length. Each round moves
/// weight from the vector most aligned with the mixture to the one least aligned.
fn minimum_norm(cosines: &Array2<f64>) -> (Vec<f64>, f64) {
    let count = cosines.nrows();
    let mut shares = vec![1.0 / count as f64; count];
    let mut along: Vec<f64> =
        cosines.rows().into_iter().map(|row| row.sum() / count as f64).collect();
    for _ in 0..200 * count {
        let order = |a: &usize, b: &usize| along[*a].total_cmp(&along[*b]);
        let most = (0..count).filter(|&k| shares[k] > 0.0).max_by(order);
        let (Some(from), Some(to)) = (most, (0..count).min_by(order)) else { break };
        let gap = along[from] - along[to];
        if gap <= 1e-4 * along[from] {
            break;
        }
        let moved = (gap / (2.0 - 2.0 * cosines[(from, to)]).max(1e-15)).min(shares[from]);
        shares[from] -= moved;
        shares[to] += moved;
        for (k, along) in along.iter_mut().enumerate() {
            *along += moved * (cosines[(to, k)] - cosines[(from, k)]);
        }
    }
    let square = shares.iter().zip(&along).map(|(share, along)| share * along).sum();
    (shares, square)
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, array};

    use super::*;
    use crate::random::seeded;

    fn step(gradients: &Array2<f64>) -> Array1<f64> {
        Array1::from(bisector(&gradients.dot(&gradients.t()))).dot(gradients)
    }

    #[test]
    fn two_classes_give_the_papers_equations() {
        // Lengths 5 and 13: unit vectors (0.6, 0.8) and (−5/13, −12/13), and a step of length 9.
        let found = step(&array![[3.0, 4.0], [-5.0, -12.0]]);
        let direction: Array1<f64> = array![0.6 - 5.0 / 13.0, 0.8 - 12.0 / 13.0];
        let expected = &direction * 9.0 / direction.dot(&direction).sqrt();
        assert!((&found - &expected).iter().all(|gap| gap.abs() < 1e-9), "{found}");
    }

    #[test]
    fn opposite_or_vanished_gradients_give_a_finite_step() {
        assert_eq!(step(&array![[1.0, 2.0], [-3.0, -6.0]]), array![-2.0, -4.0]);
        assert_eq!(step(&array![[0.0, 0.0], [3.0, 4.0]]), array![3.0, 4.0]);
        assert_eq!(step(&array![[0.0, 0.0], [0.0, 0.0]]), array![0.0, 0.0]);
    }

    #[test]
    fn no_class_is_sent_uphill() {
        let mut random = seeded(3, 0);
        for classes in (3..12).cycle().take(200) {
            let mut gradients =
                Array2::from_shape_fn((classes, 20), |_| random.random_range(-1.0..1.0));
            for mut gradient in gradients.rows_mut() {
                gradient[0] += random.random_range(-10.0..10.0);
                gradient *= random.random_range(0.01..100.0);
            }
            assert!(gradients.dot(&step(&gradients)).iter().all(|&along| along > 0.0));
        }
    }

    #[test]
    fn a_rare_class_is_in_every_batch_that_is_bisected() {
        let classes = [(0..5_000).collect(), vec![5_000, 5_001]];
        let (mut dealer, mut batch) =
            (Dealer::new(&classes, Balance::Bisector, 32, seeded(0, 0)), vec![]);
        for _ in 0..50 {
            dealer.deal(&mut batch);
            assert_eq!(batch.iter().filter(|draw| draw.example >= 5_000).count(), 16);
        }
    }
}
