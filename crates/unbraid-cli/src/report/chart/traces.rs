//! Signals stacked over one time axis.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis as Dimension, Zip, s};
use unbraid::kernel::parallel;

use super::axis::{BELOW, Scale};
use super::path::polyline;
use super::{Axis, Draw, Html, colour, extent, html, legend, number, room, shortened, svg, text};

/// Long signals are kept as their extremes in this many stretches.
const BINS: usize = 2048;
const BEHIND: &str = "#f0a57c";

/// One lane for each column of (samples, channels), each scaled to fill its lane.
///
/// Times are seconds, or samples when there is no rate.
pub struct Traces {
    front: Envelope,
    behind: Option<(Envelope, [String; 2])>,
    labels: Vec<String>,
    units: Vec<String>,
    rate: Option<f64>,
    start: f64,
    marks: Vec<(String, Vec<Range<f64>>)>,
    lane: Option<f64>,
    titled: bool,
}

/// The least and greatest values of (stretch, channel); infinite where all are missing.
struct Envelope {
    extremes: Array2<(f64, f64)>,
    samples: usize,
}

impl Traces {
    pub fn new<T: unbraid::Sample>(
        data: ArrayView2<T>,
        labels: impl IntoIterator<Item = impl ToString>,
        rate: Option<f64>,
    ) -> Self {
        let (front, labels) = (Envelope::new(data), shortened(labels));
        let (units, marks) = (Vec::new(), Vec::new());
        Self {
            front,
            behind: None,
            labels,
            units,
            rate,
            start: 0.0,
            marks,
            lane: None,
            titled: true,
        }
    }

    /// Sets the time of the first sample, for an excerpt.
    pub fn starting_at(self, start: f64) -> Self {
        Self { start, ..self }
    }

    /// States each lane's height in these units.
    pub fn units(self, units: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { units: shortened(units), ..self }
    }

    /// Draws `other`, of the same shape, behind the data and to the same scale. `names` are those
    /// of `other` and of the data.
    pub fn over<T: unbraid::Sample>(self, other: ArrayView2<T>, names: [&str; 2]) -> Self {
        Self { behind: Some((Envelope::new(other), names.map(String::from))), ..self }
    }

    /// Marks moments across all lanes; each call takes the next colour.
    pub fn marks(self, name: impl ToString, times: impl IntoIterator<Item = f64>) -> Self {
        self.spans(name, times.into_iter().map(|time| time..time))
    }

    /// Shades stretches across all lanes; each call takes the next colour.
    pub fn spans(
        mut self,
        name: impl ToString,
        spans: impl IntoIterator<Item = Range<f64>>,
    ) -> Self {
        self.marks.push((name.to_string(), spans.into_iter().collect()));
        self
    }

    /// Sets the height of a lane in pixels, which otherwise follows their number.
    pub fn lane_height(self, pixels: f64) -> Self {
        Self { lane: Some(pixels), ..self }
    }

    /// Leaves out the time axis's title, for a chart above another.
    pub(in crate::report) fn untitled(self) -> Self {
        Self { titled: false, ..self }
    }

    fn range(&self, channel: usize) -> (f64, f64) {
        let layers = [Some(&self.front), self.behind.as_ref().map(|behind| &behind.0)];
        let bins = layers.into_iter().flatten().flat_map(|layer| layer.extremes.column(channel));
        extent(bins.flat_map(|&(low, high)| [low, high])).unwrap_or_default()
    }

    /// The marks that fall on the time axis, and a legend entry for each kind that has any.
    fn draw_marks(&self, time: &Scale, height: f64) -> (Html, Vec<(&String, Html)>) {
        let (mut drawing, mut key) = (Html::default(), Vec::new());
        let (left, right) = time.pixels;
        for (kind, (name, spans)) in self.marks.iter().enumerate() {
            let pixels = spans.iter().map(|span| (time.pixel(span.start), time.pixel(span.end)));
            let mut bands: Vec<(i32, i32)> = pixels
                .filter(|&(from, to)| to >= left && from <= right)
                .map(|(from, to)| ((from.max(left) - 0.5) as i32, (to.min(right) + 1.5) as i32))
                .collect();
            bands.sort_unstable();
            bands.dedup_by(|next, band| {
                let joined = next.0 <= band.1;
                band.1 = if joined { band.1.max(next.1) } else { band.1 };
                joined
            });
            let opacity = if bands.iter().all(|band| band.1 - band.0 > 8) { 0.2 } else { 0.5 };
            let paint = html!("fill='{}' opacity={}", colour::series(kind + 1), opacity);
            let band = |&(from, to): &(i32, i32)| {
                html!("<rect x={} width={} height={:.0} />", from, to - from, height)
            };
            drawing += html!("<g {}>{}</g>", paint, bands.iter().map(band).collect::<Html>());
            if !bands.is_empty() {
                key.push((name, html!("<rect x=8 width=10 height=10 {} />", paint)));
            }
        }
        (drawing, key)
    }
}

impl Envelope {
    const EMPTY: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

    fn new<T: unbraid::Sample>(data: ArrayView2<T>) -> Self {
        let (samples, bins) = (data.nrows(), data.nrows().min(BINS));
        let mut extremes = Array2::from_elem((bins, data.ncols()), Self::EMPTY);
        let widen = |(low, high): (f64, f64), value: &T| {
            let value: f64 = (*value).into();
            (if value < low { value } else { low }, if value > high { value } else { high })
        };
        parallel::map(extremes.outer_iter_mut().enumerate(), |(bin, mut extremes)| {
            let stretch = data.slice(s![bin * samples / bins..(bin + 1) * samples / bins, ..]);
            Zip::from(&mut extremes)
                .and(stretch.columns())
                .for_each(|extremes, column| *extremes = column.fold(Self::EMPTY, widen));
        });
        Self { extremes, samples }
    }

    /// The points of one channel's line: every sample where there is room, and otherwise a zigzag
    /// between the extremes of each pixel, so that no peak is lost.
    fn points(&self, channel: usize, (left, right): (f64, f64)) -> Vec<(f64, f64)> {
        let column = self.extremes.column(channel);
        let (bins, width) = (column.len(), right - left);
        let shown = if bins == self.samples { bins } else { bins.min(width as usize) };
        let mut points = Vec::<(f64, f64)>::new();
        for n in 0..shown {
            let stretch =
                column.slice_axis(Dimension(0), (n * bins / shown..(n + 1) * bins / shown).into());
            let (low, high) = stretch.fold(Self::EMPTY, |a, b| (a.0.min(b.0), a.1.max(b.1)));
            let x = left + width * n as f64 / shown as f64;
            let rising = points.last().is_none_or(|last| last.1 < low.midpoint(high));
            points.extend(if rising { [(x, low), (x, high)] } else { [(x, high), (x, low)] });
        }
        points.dedup();
        points
    }
}

impl Draw for Traces {
    fn draw(&self, width: f64) -> Html {
        let lanes = self.front.extremes.ncols();
        let lane = self.lane.unwrap_or((480.0 / lanes.max(1) as f64).clamp(22.0, 110.0));
        let ranges: Vec<_> = (0..lanes).map(|channel| self.range(channel)).collect();
        let height =
            |((low, high), unit): (&(f64, f64), _)| format!("{} {unit}", number(high - low));
        let heights: Vec<String> = ranges.iter().zip(&self.units).map(height).collect();
        let ends = (room(&self.labels).max(32.0) + 14.0, width - room(&heights).max(10.0) - 10.0);
        let bottom = lane * lanes as f64 + 4.0;
        let end = self.start + self.front.samples as f64 / self.rate.unwrap_or(1.0);
        let time = Axis::linear("").scale([self.start, end], ends, 0.0);

        let (title, below) = match (self.titled, self.rate) {
            (false, _) => ("", BELOW - 14.0),
            (true, Some(_)) => ("Time (s)", BELOW),
            (true, None) => ("Sample", BELOW),
        };
        let mut drawing = time.draw_below(title, 0.0, bottom);
        let (marks, mut key) = self.draw_marks(&time, bottom);
        drawing += marks;
        let stroke = |colour| html!("stroke='{}' stroke-width=2", colour);
        let mut layers = vec![(&self.front, colour::series(0))];
        if let Some((behind, names)) = &self.behind {
            layers.insert(0, (behind, BEHIND));
            let sample = |colour| polyline([(2.0, 5.0), (20.0, 5.0)], stroke(colour));
            key.extend(names.iter().zip(layers.iter().map(|layer| sample(layer.1))));
        }
        for (channel, &(low, high)) in ranges.iter().enumerate() {
            let middle = (channel as f64 + 0.5) * lane + 2.0;
            let gain = if high > low { 0.92 * lane / (high - low) } else { 0.0 };
            let place = |(x, value): (f64, f64)| (x, middle - (value - low.midpoint(high)) * gain);
            for (layer, colour) in &layers {
                drawing +=
                    polyline(layer.points(channel, ends).into_iter().map(place), stroke(colour));
            }
            let beside = |x, anchor, labels: &[String]| {
                labels.get(channel).map(|label| text(x, middle, anchor, label)).unwrap_or_default()
            };
            drawing += beside(ends.0 - 8.0, "end", &self.labels);
            drawing += beside(ends.1 + 8.0, "start", &heights);
        }
        html!("{}{}", svg(width, bottom + below, drawing), legend(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_signal_keeps_a_single_spike_in_place_and_its_gap() {
        let mut data = Array2::<f64>::zeros((100_000, 2));
        data[[75_050, 1]] = 9.0;
        data.slice_mut(s![10_000..20_000, 1]).fill(f64::NAN);
        let points = Envelope::new(data.view()).points(1, (0.0, 100.0));
        assert!(points.len() <= 200 && points.contains(&(75.0, 9.0)));
        assert!(points.iter().filter(|point| point.0 == 15.0).all(|point| !point.1.is_finite()));
    }
}
