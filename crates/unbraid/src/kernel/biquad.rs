//! Recursive filters in f64, with one channel in each lane.

use fearless_simd::{f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use super::simd::vectorized;

/// The channels that are filtered together.
pub const LANES: usize = 8;

/// One value for each of those channels.
pub type Lanes = [f64; LANES];

/// `(b₀ + b₁z⁻¹ + b₂z⁻²) / (1 + a₀z⁻¹ + a₁z⁻²)`
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Section {
    pub b: [f64; 3],
    pub a: [f64; 2],
}

/// What a cascade of up to four sections remembers of [`LANES`] channels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// 1 once a channel has had a finite sample.
    started: Lanes,
    /// That sample. Only the departure from it is filtered, so an offset causes no transient.
    level: Lanes,
    /// The last finite departure, which stands in for missing samples.
    held: Lanes,
    delays: [[Lanes; 2]; 4],
}

/// Filters `rows` in place through two or four sections whose gain for a constant is `offset_gain`.
/// A sample that is not finite comes out as NaN.
pub fn cascade(sections: &[Section], offset_gain: f64, memory: &mut Memory, rows: &mut [Lanes]) {
    match *sections {
        [a, b] => vectorized!(simd => run(simd, [a, b], offset_gain, memory, rows)),
        [a, b, c, d] => vectorized!(simd => run(simd, [a, b, c, d], offset_gain, memory, rows)),
        _ => unreachable!("filters have two or four sections"),
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]
fn run<S: Simd, const N: usize>(
    simd: S,
    sections: [Section; N],
    offset_gain: f64,
    memory: &mut Memory,
    rows: &mut [Lanes],
) {
    let zero = f64x8::splat(simd, 0.0);
    let mut started = f64x8::load_array(simd, memory.started);
    let mut level = f64x8::load_array(simd, memory.level);
    let mut held = f64x8::load_array(simd, memory.held);
    let mut delays = [[zero; 2]; N];
    for k in 0..2 * N {
        delays[k / 2][k % 2] = f64x8::load_array(simd, memory.delays[k / 2][k % 2]);
    }
    for row in rows {
        let sample = f64x8::load_array(simd, *row);
        let present = sample.abs().simd_lt(f64::INFINITY);
        level = (present & started.simd_eq(0.0)).select(sample, level);
        started = present.select(zero + 1.0, started);
        held = present.select(sample - level, held);
        let mut x = held;
        for k in 0..N {
            let (Section { b, a }, [first, second]) = (sections[k], delays[k]);
            let y = x.mul_add(b[0], first);
            delays[k] = [y.mul_add(-a[0], x.mul_add(b[1], second)), y.mul_add(-a[1], x * b[2])];
            x = y;
        }
        *row = present.select(level.mul_add(offset_gain, x), zero + f64::NAN).to_array();
    }
    (memory.started, memory.level) = (started.to_array(), level.to_array());
    memory.held = held.to_array();
    for k in 0..2 * N {
        memory.delays[k / 2][k % 2] = delays[k / 2][k % 2].to_array();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn cascades_match_the_difference_equation() {
        let section = Section { b: [0.3, -0.2, 0.4], a: [-1.1, 0.6] };
        let input: Vec<Lanes> =
            (0..99).map(|t| std::array::from_fn(|c| ((t * t * (c + 1)) as f64).sin())).collect();
        at_every_level(|level| {
            for count in [2, 4] {
                let mut rows = input.clone();
                cascade(&vec![section; count], 0.0, &mut Memory::default(), &mut rows);
                for channel in 0..LANES {
                    let mut y: Vec<f64> = vec![0.0; 2];
                    y.extend(input.iter().map(|row| row[channel]));
                    for _ in 0..count {
                        let x = y.clone();
                        for t in 2..y.len() {
                            y[t] = 0.3 * x[t] - 0.2 * x[t - 1] + 0.4 * x[t - 2] + 1.1 * y[t - 1]
                                - 0.6 * y[t - 2];
                        }
                    }
                    let close = |(row, y): (&Lanes, &f64)| (row[channel] - y).abs() < 1e-12;
                    assert!(rows.iter().zip(&y[2..]).all(close), "{level}");
                }
            }
        });
    }
}
