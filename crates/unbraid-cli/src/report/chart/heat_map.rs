//! Matrices as coloured cells.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::colour::bitmap;
use super::{Draw, Html, extent, html, number, room, shortened, svg, text, upright};

/// A matrix in colour, with its values written in where there is room.
pub struct HeatMap {
    values: Array2<f64>,
    /// From −1 to 1.
    shades: Array2<f64>,
    /// The shades at the ends of the colour bar, with what they stand for.
    bar: [(f64, String); 2],
    write: fn(f64) -> String,
    rows: (String, Vec<String>),
    columns: (String, Vec<String>),
}

impl HeatMap {
    /// Blue below zero and red above.
    pub fn signed(values: ArrayView2<f64>) -> Self {
        let peak = extent(values.iter().map(|value| value.abs())).map_or(0.0, |(_, peak)| peak);
        Self {
            values: values.to_owned(),
            shades: values.mapv(|value| value / peak.max(f64::MIN_POSITIVE)),
            bar: [(-1.0, number(-peak)), (1.0, number(peak))],
            write: if (0.1..10.0).contains(&peak) { two_decimals } else { number },
            rows: Default::default(),
            columns: Default::default(),
        }
    }

    /// Counts of (true class, predicted class), each shaded by its share of its row.
    pub fn confusion(counts: ArrayView2<usize>, classes: &[impl ToString]) -> Self {
        let values = counts.mapv(|count| count as f64);
        let totals = values.sum_axis(Axis(1)).mapv(|total| total.max(1.0)).insert_axis(Axis(1));
        let classes = shortened(classes.iter().map(ToString::to_string));
        Self {
            shades: -(&values / &totals),
            values,
            bar: [(0.0, "0".into()), (-1.0, "100% of row".into())],
            write: number,
            rows: ("True class".into(), classes.clone()),
            columns: ("Predicted class".into(), classes),
        }
    }

    pub fn rows(self, title: &str, labels: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { rows: (title.into(), shortened(labels)), ..self }
    }

    pub fn columns(self, title: &str, labels: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { columns: (title.into(), shortened(labels)), ..self }
    }
}

fn two_decimals(value: f64) -> String {
    format!("{:.2}", (value * 100.0).round() / 100.0 + 0.0).replace('-', "−")
}

fn cells(shades: ArrayView2<f64>, (x, y): (f64, f64), (width, height): (f64, f64)) -> Html {
    let place = html!("x={:.0} y={:.0} width={:.0} height={:.0}", x, y, width, height);
    html!(
        "<image class=cells {0} preserveAspectRatio=none href='{1}'/>\
         <rect class=rule fill=none {0} />",
        place,
        bitmap(shades),
    )
}

impl Draw for HeatMap {
    fn draw(&self, width: f64) -> Html {
        const LINE: f64 = 12.0;
        let (rows, columns) = self.values.dim();
        let (left, top) = (room(&self.rows.1) + 28.0, 6.0);
        let bar_room = room(self.bar.iter().map(|end| &end.1)) + 36.0;
        let across = ((width - left - bar_room) / columns.max(1) as f64).min(64.0);
        let down = (900.0 / rows.max(1) as f64).min(across.clamp(LINE + 2.0, 34.0));
        let size = (across * columns as f64, down * rows as f64);
        let (right, bottom) = (left + size.0, top + size.1);
        let x = |column: usize| left + (column as f64 + 0.5) * across;
        let y = |row: usize| top + (row as f64 + 0.5) * down;
        let every = |pitch: f64, needed: f64| (needed / pitch).ceil().max(1.0) as usize;

        let mut drawing = cells(self.shades.view(), (left, top), size);
        let written = (across >= 24.0 && down > LINE).then(|| self.values.mapv(self.write));
        if let Some(written) = written.filter(|written| room(written) <= across) {
            for ((row, column), value) in written.indexed_iter() {
                let ink = if self.shades[[row, column]].abs() > 0.7 { "#fff" } else { "#1c2430" };
                drawing +=
                    html!("<g fill='{}'>{}</g>", ink, text(x(column), y(row), "middle", value));
            }
        }
        for (row, label) in self.rows.1.iter().enumerate().step_by(every(down, LINE)) {
            drawing += text(left - 6.0, y(row), "end", label);
        }
        // Short labels, such as numbers, stay level and thin out instead.
        let needed = room(&self.columns.1) + 6.0;
        let level = needed < across.max(30.0);
        let step = every(across, if level { needed } else { LINE });
        for (column, label) in self.columns.1.iter().enumerate().step_by(step) {
            drawing += match level {
                true => text(x(column), bottom + 12.0, "middle", label),
                false => upright(x(column), bottom + 6.0, "end", label),
            };
        }
        let foot = bottom + 18.0 + if level { LINE } else { room(&self.columns.1) };
        drawing += text((left + right) / 2.0, foot, "middle", &self.columns.0);
        drawing += upright(8.0, (top + bottom) / 2.0, "middle", &self.rows.0);

        let ([(least, low), (most, high)], length) = (&self.bar, size.1.min(140.0));
        let bar = Array1::linspace(*most, *least, 33).insert_axis(Axis(1));
        drawing += cells(bar.view(), (right + 14.0, top), (12.0, length));
        drawing += text(right + 31.0, top + 4.0, "start", high);
        drawing += text(right + 31.0, top + length - 4.0, "start", low);
        svg(right + bar_room, foot + 10.0, drawing)
    }
}
