//! Values at electrodes as a map of the head, seen from above with the nose up.

use ndarray::{Array1, Array2, ArrayView1, Axis};
use unbraid::electrodes::{self, Position};

use super::colour::bitmap;

use super::{Draw, Html, extent, html, svg};

/// Pixels across the picture, which the browser then smooths.
const GRID: usize = 24;
/// Rounds of correction that make the map pass through the electrodes' values.
const ROUNDS: usize = 16;

/// The electrodes of one recording, ready to map any values over them.
pub struct Scalp {
    channels: Vec<usize>,
    positions: Vec<Position>,
    /// The radius of the map, where the ring through Fpz, T7 and Oz has radius 1.
    radius: f64,
    /// (pixels, electrodes).
    weights: Array2<f64>,
}

pub struct ScalpMap {
    shades: Array2<f64>,
    positions: Vec<Position>,
    radius: f64,
}

impl Scalp {
    /// `None` unless the labels are those of an EEG cap.
    pub fn new(labels: &[String]) -> Option<Self> {
        let (channels, positions): (Vec<_>, Vec<_>) =
            electrodes::locate(labels)?.into_iter().unzip();
        let radius = positions.iter().map(|&at| distance(at, (0.0, 0.0))).fold(1.0, f64::max) + 0.1;
        let along = |pixel: usize| radius * ((2 * pixel + 1) as f64 / GRID as f64 - 1.0);
        let pixels: Vec<_> =
            (0..GRID * GRID).map(|n| (along(n % GRID), -along(n / GRID))).collect();

        // Barnes's interpolation: smooth, then keep adding the smoothed errors at the electrodes.
        let nearest = |&at: &Position| {
            let others = positions.iter().map(|&other| distance(at, other));
            others.filter(|&gap| gap > 0.0).fold(radius, f64::min)
        };
        let reach = positions.iter().map(nearest).sum::<f64>() / positions.len() as f64;
        let smoother = |places: &[Position]| {
            let weights =
                Array2::from_shape_fn((places.len(), positions.len()), |(place, from)| {
                    (-(distance(places[place], positions[from]) / reach).powi(2)).exp()
                });
            &weights / weights.sum_axis(Axis(1)).insert_axis(Axis(1))
        };
        let identity = Array2::eye(positions.len());
        let error = &identity - smoother(&positions);
        let correction = (0..ROUNDS).fold(identity.clone(), |sum, _| &identity + error.dot(&sum));
        let weights = smoother(&pixels).dot(&correction);
        Some(Self { channels, positions, radius, weights })
    }

    /// The map of one value for each channel, scaled to its peak.
    pub fn map(&self, values: ArrayView1<f64>) -> ScalpMap {
        let values: Array1<f64> = values.select(Axis(0), &self.channels);
        let peak = extent(values.iter().map(|value| value.abs())).map_or(1.0, |(_, peak)| peak);
        let pixels = self.weights.dot(&values) / peak;
        ScalpMap {
            shades: Array2::from_shape_fn((GRID, GRID), |(row, column)| {
                pixels[row * GRID + column]
            }),
            positions: self.positions.clone(),
            radius: self.radius,
        }
    }
}

fn distance(a: Position, b: Position) -> f64 {
    (a.0 - b.0).hypot(a.1 - b.1)
}

impl Draw for ScalpMap {
    fn draw(&self, width: f64) -> Html {
        // The head is drawn with a radius of 100 around the origin.
        let place = |along: f64| 100.0 * along / self.radius;
        let dot = |&(x, y): &Position| html!("M{:.0} {:.0}h0", place(x), -place(y));
        let head = html!(
            "<svg viewBox='-114 -118 228 228'>\
             <image x=-100 y=-100 width=200 height=200 class=head href='{}'/>\
             <path stroke='#39424e' stroke-width=2.5 d='M-13-99 0-115 13-99\
             A100 100 0 1 1-13-99A100 100 0 0 1 13-99M-99-16c-16-6-16 38 0 32M99-16c16-6 16 38 0 32'/>\
             <path stroke='#39424e' stroke-width=3 d='{}'/></svg>",
            bitmap(self.shades.view()),
            self.positions.iter().map(dot).collect::<Html>(),
        );
        svg(width, width, head)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_map_peaks_at_the_active_electrode() {
        let names = "EOG Fp1 Fp2 F7 F3 Fz F4 F8 T3 C3 Cz C4 T4 T5 P3 Pz P4 T6 O1 O2";
        let labels: Vec<String> = names.split(' ').map(String::from).collect();
        let values = Array1::from_iter(labels.iter().map(|label| f64::from(label == "F3")));
        let shades = Scalp::new(&labels).unwrap().map(values.view()).shades;
        let (at, peak) = shades.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
        // F3 lies 0.42 to the left of the vertex and 0.52 before it.
        assert!(at.0.abs_diff(6) <= 1 && at.1.abs_diff(7) <= 1, "{at:?}");
        assert!((peak - 1.0).abs() < 0.1, "{peak}");
    }
}
