//! The page: text, tables and figures, in the order in which they are added.

use std::fmt::Display;

use super::chart::Chart;
use super::html::{Html, html};

/// The width of the page's content, in pixels.
pub(super) const WIDTH: f64 = 1100.0;
/// The space between the columns of a grid, as in the style sheet.
const GAP: f64 = 24.0;

pub struct Page {
    title: String,
    body: Html,
}

impl Page {
    pub fn new(title: impl Display) -> Self {
        Self { title: title.to_string(), body: Html::default() }
    }

    pub fn heading(&mut self, text: impl Display) -> &mut Self {
        self.push(html!("<h2>{}</h2>", text))
    }

    pub fn text(&mut self, text: impl Display) -> &mut Self {
        self.push(html!("<p>{}</p>", text))
    }

    /// Something that the reader should not miss.
    pub fn note(&mut self, text: impl Display) -> &mut Self {
        self.push(html!("<p class=note>{}</p>", text))
    }

    /// A row of headline values, each under its name.
    pub fn facts(
        &mut self,
        facts: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) -> &mut Self {
        let fact = |(name, value)| html!("<div><dt>{}<dd>{}</div>", name, value);
        self.push(html!("<dl>{}</dl>", facts.into_iter().map(fact).collect::<Html>()))
    }

    /// A table whose first column names the rows.
    pub fn table(
        &mut self,
        header: impl IntoIterator<Item = impl Display>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl Display>>,
    ) -> &mut Self {
        let header: Html = header.into_iter().map(|cell| html!("<th>{}", cell)).collect();
        let rows = rows.into_iter().map(|row| {
            let cells: Html = row.into_iter().map(|cell| html!("<td>{}", cell)).collect();
            html!("<tr>{}", cells)
        });
        let rows: Html = rows.collect();
        self.push(html!("<div class=scroll><table><tr>{}{}</table></div>", header, rows))
    }

    /// A chart across the whole page.
    pub fn figure(&mut self, caption: impl Display, chart: impl Into<Chart>) -> &mut Self {
        self.push(figure(caption, chart, WIDTH))
    }

    /// Charts side by side, `columns` to a row.
    pub fn grid(
        &mut self,
        columns: usize,
        figures: impl IntoIterator<Item = (impl Display, impl Into<Chart>)>,
    ) -> &mut Self {
        let width = (WIDTH + GAP) / columns.max(1) as f64 - GAP;
        let figures = figures.into_iter().map(|(caption, chart)| figure(caption, chart, width));
        let figures: Html = figures.collect();
        self.push(html!("<div class=grid style='--columns:{}'>{}</div>", columns, figures))
    }

    pub(super) fn push(&mut self, markup: Html) -> &mut Self {
        self.body += markup;
        self.body += html!("\n");
        self
    }

    /// The whole document.
    pub fn render(&self) -> String {
        let document = html!(
            "<!doctype html>\n<html lang=en><meta charset=utf-8>\
             <meta name=viewport content='width=device-width,initial-scale=1'>\
             <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; \
             style-src 'unsafe-inline'; img-src data:; media-src data:\">\
             <title>{0}</title><style>{1}</style>\n\
             <main><h1>{0}</h1>\n{2}<footer>Made by unbraid {3}</footer></main></html>\n",
            self.title,
            Html::trusted(include_str!("style.css").into()),
            self.body,
            env!("CARGO_PKG_VERSION"),
        );
        document.into_string()
    }
}

pub(super) fn figure(caption: impl Display, chart: impl Into<Chart>, width: f64) -> Html {
    html!("<figure><figcaption>{}</figcaption>{}</figure>", caption, chart.into().draw(width))
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::report::{Axis, HeatMap, Lines, Traces};

    #[test]
    fn text_stays_text_wherever_it_goes() {
        let text = "'\"><script>";
        let data = array![[1.0], [2.0]];
        let lines = Lines::new(Axis::linear(text), Axis::log(text)).line(text, [(1.0, 2.0)]);
        let traces = Traces::new(data.view(), [text], None).units([text]).marks(text, [0.0]);
        let map = HeatMap::signed(data.view()).rows(text, [text; 2]).columns(text, [text]);
        let mut page = Page::new(text);
        page.heading(text).text(text).note(text).facts([(text, text)]).table([text], [[text]]);
        page.figure(text, traces).grid(2, [(text, Chart::from(lines)), (text, map.into())]);
        let page = page.render();
        assert!(!page.contains("<script"));
        assert!(page.matches("&#60;script").count() >= 22);
    }
}
