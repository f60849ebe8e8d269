//! Which columns show no link to the class. Among many such, a network learns their noise by heart
//! before it finds the few that matter.

/// Numbers are cut into about this many bins of equal count.
const BINS: usize = 6;
/// The columns that may pass by chance: this many, and this share of those that pass.
const BY_CHANCE: [f64; 2] = [0.5, 0.15];
/// Fewer unrelated columns do too little harm to repay a second training.
pub(super) const FEWEST: usize = 8;

/// The p-value of a G-test that the cells, each given with its class, do not depend on the class.
pub(super) fn chance(mut cells: Vec<(f32, usize)>, classes: usize, categories: bool) -> f64 {
    cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let full = if categories { 1 } else { cells.len().div_ceil(BINS) };
    let (mut bins, mut held) = (Vec::<Vec<f64>>::new(), full);
    for run in cells.chunk_by(|a, b| a.0.to_bits() == b.0.to_bits()) {
        // A common value, or a missing one, has a bin to itself.
        let alone = run.len() >= full || run[0].0.is_nan();
        if alone || held >= full {
            bins.push(vec![0.0; classes]);
            held = 0;
        }
        held += if alone { full } else { run.len() };
        let bin = bins.last_mut().expect("the first run opens one");
        run.iter().for_each(|&(_, class)| bin[class] += 1.0);
    }
    let mut sizes = Vec::from_iter((0..classes).map(|k| bins.iter().map(|bin| bin[k]).sum()));
    sizes.retain(|&size| size > 0.0);
    let entropy = |counts: &[f64]| {
        let total: f64 = counts.iter().sum();
        counts.iter().filter(|&&n| n > 0.0).map(|n| n * (total / n).ln()).sum::<f64>()
    };
    let g = 2.0 * (entropy(&sizes) - bins.iter().map(|bin| entropy(bin)).sum::<f64>());
    chi_squared_tail(g, (bins.len().saturating_sub(1) * sizes.len().saturating_sub(1)) as f64)
}

/// By Wilson and Hilferty's cube root, and Börjesson and Sundberg's normal tail. At most a half.
fn chi_squared_tail(value: f64, freedom: f64) -> f64 {
    if freedom == 0.0 {
        return 0.5;
    }
    let variance = 2.0 / (9.0 * freedom);
    let z = (((value / freedom).cbrt() - 1.0 + variance) / variance.sqrt()).max(0.0);
    let density = (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
    density / (0.661 * z + 0.339 * (z * z + 5.51).sqrt())
}

/// The places of the p-values that fail Benjamini and Hochberg's rule, if they are many but not all.
pub(super) fn unrelated(chances: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..chances.len());
    order.sort_by(|&a, &b| chances[a].total_cmp(&chances[b]));
    let passes = |count: &usize| {
        chances[order[count - 1]] * order.len() as f64
            <= BY_CHANCE[0] + BY_CHANCE[1] * *count as f64
    };
    let related = (1..=order.len()).rfind(passes).unwrap_or(0);
    let mut rest = order.split_off(related);
    rest.sort_unstable();
    if related > 0 && rest.len() >= (related / 2).max(FEWEST) { rest } else { vec![] }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_match_the_tables_of_chi_squared() {
        for (value, freedom, tail) in
            [(3.841, 1.0, 0.05), (15.086, 5.0, 0.01), (86.66, 50.0, 0.001)]
        {
            assert!((chi_squared_tail(value, freedom) / tail - 1.0).abs() < 0.07, "{freedom}");
        }
    }

    #[test]
    fn a_rare_value_or_a_gap_shows_whichever_side_it_lies_on() {
        for rare in [-1.0, 1.0, f32::NAN, -f32::NAN] {
            let cell = |row: usize| if row.is_multiple_of(100) { rare } else { 0.0 };
            let cells = |class: fn(usize) -> bool| {
                Vec::from_iter((0..2_000).map(|row| (cell(row), class(row).into())))
            };
            assert!(chance(cells(|row| row.is_multiple_of(50)), 2, false) < 1e-9, "{rare}");
            assert!(chance(cells(|row| row.is_multiple_of(7)), 2, false) > 0.3, "{rare}");
        }
    }
}
