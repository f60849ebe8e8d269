//! Compact polylines.

use std::fmt::Write;

use super::{Html, html};

/// Points are rounded to a grid this many times finer than the pixels.
const FINE: f64 = 2.0;

/// Draws a line through pixel positions, with a gap at any that is not finite. `style` holds the
/// attributes of the stroke, whose lengths count in half pixels.
pub(super) fn polyline(points: impl IntoIterator<Item = (f64, f64)>, style: Html) -> Html {
    let snap = |pixel: f64| (pixel * FINE).round().clamp(-1e6, 1e6) as i32;
    let snapped = |(x, y): (f64, f64)| (x + y).is_finite().then(|| (snap(x), snap(y)));
    let points: Vec<_> = points.into_iter().map(snapped).collect();
    let (mut steps, mut pen) = (String::new(), None);
    for column in points.chunk_by(|a, b| a.map(|a| a.0) == b.map(|b| b.0)) {
        let Some((x, first)) = column[0] else {
            pen = None;
            continue;
        };
        // Of the points in one column only the first, the extremes and the last can be seen.
        let heights = || column.iter().flatten().map(|point| point.1);
        let extremes = [heights().min(), heights().max()].map(|y| y.filter(|_| column.len() > 2));
        for y in
            [Some(first), extremes[0], extremes[1], heights().next_back()].into_iter().flatten()
        {
            let _ = match pen.replace((x, y)).map(|(px, py)| (x - px, y - py)) {
                None => write!(steps, "M{x} {y}l0 0"),
                Some((0, 0)) => Ok(()),
                Some((dx, dy)) => write!(steps, " {dx} {dy}"),
            };
        }
    }
    html!("<path transform=scale({}) {} d='{}'/>", 1.0 / FINE, style, steps.replace(" -", "-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowded_column_keeps_its_extremes_and_a_gap_lifts_the_pen() {
        let crowd = [5.0, 6.0, 1.0, 4.0, 9.0, 7.0].map(|y| (1.0, y));
        let points = crowd.into_iter().chain([(2.0, f64::NAN), (3.0, 3.0), (4.0, 2.0)]);
        let path = polyline(points, Html::default()).into_string();
        assert!(path.contains("d='M2 10l0 0 0-8 0 16 0-4M6 6l0 0 2-2'"), "{path}");
    }
}
