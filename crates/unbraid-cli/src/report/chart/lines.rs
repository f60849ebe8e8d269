//! Line charts.

use super::axis::BELOW;
use super::path::polyline;
use super::{Axis, Draw, Html, colour, html, legend, room, svg, text, upright};

/// Series on two shared axes. Each takes the next colour; an empty name stays out of the legend.
pub struct Lines {
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    height: Option<f64>,
}

struct Series {
    name: String,
    points: Vec<(f64, f64)>,
    colour: usize,
    stroke: Stroke,
}

#[derive(Clone, Copy, PartialEq)]
enum Stroke {
    Solid,
    Dashed,
    Guide,
}

impl Lines {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { x, y, series: Vec::new(), height: None }
    }

    /// A line through any number of points; NaN leaves a gap.
    pub fn line(self, name: impl ToString, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.with(name, points, Stroke::Solid)
    }

    /// A dashed line in the colour of the series before it.
    pub fn dashed(self, name: impl ToString, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.with(name, points, Stroke::Dashed)
    }

    /// A grey line to compare with, such as chance or a published value.
    pub fn guide(self, name: impl ToString, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.with(name, points, Stroke::Guide)
    }

    /// Sets the height in pixels, which otherwise follows the width.
    pub fn height(self, pixels: f64) -> Self {
        Self { height: Some(pixels), ..self }
    }

    fn with(
        mut self,
        name: impl ToString,
        points: impl IntoIterator<Item = (f64, f64)>,
        stroke: Stroke,
    ) -> Self {
        let own_colour = |stroke| stroke == Stroke::Solid;
        let used = self.series.iter().filter(|series| own_colour(series.stroke)).count();
        let colour = if own_colour(stroke) { used } else { used.saturating_sub(1) };
        let points = points.into_iter().collect();
        self.series.push(Series { name: name.to_string(), points, colour, stroke });
        self
    }
}

impl Series {
    fn draw(&self, pixels: impl Iterator<Item = (f64, f64)>) -> Html {
        let colour = colour::series(self.colour);
        let stroke = |colour, width, dashes| {
            html!("stroke='{}' stroke-width={} stroke-dasharray='{}'", colour, width, dashes)
        };
        match self.stroke {
            // A lone point needs a broad pen to be seen.
            Stroke::Solid if self.points.len() == 1 => polyline(pixels, stroke(colour, 12, "none")),
            Stroke::Solid => polyline(pixels, stroke(colour, 3, "none")),
            Stroke::Dashed => polyline(pixels, stroke(colour, 3, "9 9")),
            Stroke::Guide => polyline(pixels, stroke("#7d8794", 2, "6 8")),
        }
    }
}

impl Draw for Lines {
    fn draw(&self, width: f64) -> Html {
        let height = self.height.unwrap_or((0.62 * width).clamp(160.0, 340.0));
        let (top, bottom, right) = (7.0, height - BELOW, width - 20.0);
        let points = || self.series.iter().flat_map(|series| &series.points);
        let y = self.y.scale(points().map(|point| point.1), (bottom, top), 0.04);
        let ticks = y.ticks(45.0);
        let title_room = if self.y.title.is_empty() { 0.0 } else { 20.0 };
        let left = title_room + room(ticks.iter().map(|tick| &tick.1)).max(24.0) + 8.0;
        let x = self.x.scale(points().map(|point| point.0), (left, right), 0.01);

        let mut drawing = upright(8.0, (top + bottom) / 2.0, "middle", &self.y.title);
        for (level, label) in &ticks {
            drawing += html!("<path class=rule d='M{:.0} {:.0}H{:.0}'/>", left, level, right);
            drawing += text(left - 6.0, *level, "end", label);
        }
        drawing += x.draw_below(&self.x.title, top, bottom);
        let curves = self.series.iter().map(|series| {
            series.draw(series.points.iter().map(|point| (x.pixel(point.0), y.pixel(point.1))))
        });
        // An inner viewport cuts off whatever lies outside the axes.
        drawing += html!(
            "<svg x={0:.0} y={1:.0} width={2:.0} height={3:.0} \
             viewBox='{0:.0} {1:.0} {2:.0} {3:.0}'>{4}</svg>",
            left - 2.0,
            top - 2.0,
            right - left + 4.0,
            bottom - top + 4.0,
            curves.collect::<Html>(),
        );
        let sample = |series: &Series| series.draw([(4.0, 5.0), (18.0, 5.0)].into_iter());
        let key = legend(self.series.iter().map(|series| (&series.name, sample(series))));
        html!("{}{}", svg(width, height, drawing), key)
    }
}
