//! Self-contained HTML reports. All text is escaped on its way in, and nothing is fetched.

mod chart;
mod html;
mod page;
mod sources;

pub use chart::{Axis, Chart, HeatMap, Lines, Traces, number};
pub use page::Page;
pub use sources::{Separated, cleaning, separation};
