//! Axes: from values to pixels, with round ticks.

use super::{Html, extent, html, text};

#[derive(Clone)]
pub struct Axis {
    pub(super) title: String,
    log: bool,
    range: Option<(f64, f64)>,
}

impl Axis {
    pub fn linear(title: impl ToString) -> Self {
        Self { title: title.to_string(), log: false, range: None }
    }

    /// A logarithmic axis; values that are not positive leave gaps.
    pub fn log(title: impl ToString) -> Self {
        Self { log: true, ..Self::linear(title) }
    }

    /// Shows this range instead of that of the data, and cuts off what lies outside.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)), ..self }
    }

    /// Lays the axis between two pixel positions, with `margin` of the data's range spare.
    pub(super) fn scale(
        &self,
        values: impl IntoIterator<Item = f64>,
        pixels: (f64, f64),
        margin: f64,
    ) -> Scale {
        let warp = |value: f64| if self.log { value.log10() } else { value };
        let given = self.range.and_then(|(low, high)| extent([warp(low), warp(high)]));
        let margin = if given.is_some() { 0.0 } else { margin };
        let (low, high) =
            given.or_else(|| extent(values.into_iter().map(warp))).unwrap_or((0.0, 1.0));
        let flat = high - low <= 1e-9 * high.abs();
        let spare = if flat { 0.5_f64.max(0.05 * high.abs()) } else { margin * (high - low) };
        Scale { log: self.log, low: low - spare, high: high + spare, pixels }
    }
}

/// An axis laid out in pixels. A logarithmic one holds its ends as logarithms.
pub(super) struct Scale {
    log: bool,
    low: f64,
    high: f64,
    pub pixels: (f64, f64),
}

impl Scale {
    pub fn pixel(&self, value: f64) -> f64 {
        let value = if self.log { value.log10() } else { value };
        let (start, end) = self.pixels;
        start + (value - self.low) / (self.high - self.low) * (end - start)
    }

    /// Round values about `spacing` pixels apart, as positions and labels.
    pub fn ticks(&self, spacing: f64) -> Vec<(f64, String)> {
        let wanted = ((self.pixels.1 - self.pixels.0).abs() / spacing).max(2.5);
        let (low, high) = (self.low, self.high);
        let ten_to = |power: f64| 10_f64.powf(power);
        let values: Vec<f64> = if !self.log {
            multiples(low, high, round_step((high - low) / wanted))
        } else if high - low < 1.0 {
            multiples(ten_to(low), ten_to(high), round_step((ten_to(high) - ten_to(low)) / wanted))
        } else if high - low < (wanted / 3.0).max(2.0) {
            let decades = multiples(low.floor(), high, 1.0).into_iter().map(ten_to);
            let inside = |value: &f64| (low - 1e-9..=high + 1e-9).contains(&value.log10());
            decades.flat_map(|decade| [decade, 2.0 * decade, 5.0 * decade]).filter(inside).collect()
        } else {
            multiples(low, high, ((high - low) / wanted / 1.6).ceil())
                .into_iter()
                .map(ten_to)
                .collect()
        };
        values.into_iter().map(|value| (self.pixel(value), significant(value, 10))).collect()
    }

    /// A horizontal axis at height `bottom`, with rules that reach up to `top`.
    pub fn draw_below(&self, title: &str, top: f64, bottom: f64) -> Html {
        let (left, right) = self.pixels;
        let mut drawing = Html::default();
        for (x, label) in self.ticks(75.0) {
            drawing += html!("<path class=rule d='M{:.0} {:.0}V{:.0}'/>", x, top, bottom + 3.0);
            drawing += text(x, bottom + 12.0, "middle", &label);
        }
        drawing += html!("<path class=frame d='M{:.0} {:.0}H{:.0}'/>", left, bottom, right);
        drawing += text((left + right) / 2.0, bottom + 28.0, "middle", title);
        drawing
    }
}

/// The room that [`Scale::draw_below`] needs under its line.
pub(super) const BELOW: f64 = 37.0;

/// The 1, 2 or 5 times a power of ten that is nearest to `step`.
fn round_step(step: f64) -> f64 {
    let decade = 10_f64.powf(step.log10().floor());
    decade
        * match step / decade {
            ..1.5 => 1.0,
            ..3.2 => 2.0,
            ..7.1 => 5.0,
            _ => 10.0,
        }
}

fn multiples(low: f64, high: f64, step: f64) -> Vec<f64> {
    let (first, last) = ((low / step - 1e-6).ceil() as i64, (high / step + 1e-6).floor() as i64);
    (first..=last).take(100).map(|n| n as f64 * step).collect()
}

/// A number for people: three significant digits, or all the digits of a larger whole number.
pub fn number(value: f64) -> String {
    if (1e3..1e7).contains(&value.abs()) {
        significant(value.round(), 7)
    } else {
        significant(value, 3)
    }
}

fn significant(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        size if !size.is_finite() => "–".into(),
        0.0 => "0".into(),
        1e-3..1e7 => rounded.to_string().replace('-', "−"),
        _ => format!("{rounded:e}").replace('-', "−"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, values: &[f64]) -> Vec<String> {
        let ticks = axis.scale(values.iter().copied(), (0.0, 300.0), 0.0).ticks(75.0);
        ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_for_any_data() {
        assert_eq!(labels(Axis::linear(""), &[0.1, 0.5]), ["0.1", "0.2", "0.3", "0.4", "0.5"]);
        assert_eq!(labels(Axis::log(""), &[0.0, 1e-7, 3.0]), ["1e−6", "1e−4", "0.01", "1"]);
        assert_eq!(labels(Axis::log(""), &[1.0, 30.0]), ["1", "2", "5", "10", "20"]);
        assert!(labels(Axis::linear(""), &[3.0, 3.0, f64::NAN]).contains(&"3".into()));
        assert!(labels(Axis::linear(""), &[]).contains(&"1".into()));
    }

    #[test]
    fn numbers_are_short() {
        let shown = [0.8649, -12.34, 24_475.3, 4.4e-4, -0.0, f64::NAN].map(number);
        assert_eq!(shown, ["0.865", "−12.3", "24475", "4.4e−4", "0", "–"]);
    }
}
