use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Serialize;
use unbraid::{Table, Values};

use super::values::{Extent, listed, printable, tally};

#[derive(Serialize)]
pub struct TableSummary {
    kind: &'static str,
    rows: usize,
    columns: Vec<ColumnSummary>,
}

#[derive(Serialize)]
struct ColumnSummary {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    categories: Option<BTreeMap<String, usize>>,
    #[serde(flatten)]
    values: Extent,
}

impl TableSummary {
    pub fn of(table: &Table) -> Self {
        let columns = table.columns.iter().map(|column| {
            let (categories, values) = match &column.values {
                Values::Numbers(numbers) => {
                    (None, numbers.iter().fold(Extent::EMPTY, Extent::with))
                }
                Values::Text(texts) => {
                    let missing = texts.iter().filter(|text| text.is_none()).count();
                    (Some(tally(texts.iter().flatten())), Extent { missing, ..Extent::EMPTY })
                }
            };
            ColumnSummary { name: column.name.clone(), categories, values }
        });
        Self { kind: "table", rows: table.rows(), columns: columns.collect() }
    }
}

impl Display for TableSummary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Table: {} columns, {} rows", self.columns.len(), self.rows)?;
        let width =
            self.columns.iter().map(|column| column.name.chars().count()).max().unwrap_or(0);
        for ColumnSummary { name, categories, values } in &self.columns {
            let contents = categories
                .as_ref()
                .map_or_else(|| values.text(""), |categories| listed(categories) + &values.gaps());
            writeln!(out, "  {:width$}  {contents}", printable(name))?;
        }
        Ok(())
    }
}
