use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::values::{MOST_LISTED, printable};
use crate::console::Console;

pub fn describe(path: &Path, console: &Console) -> Result<()> {
    let model = unbraid_io::load(path)?;
    let outline = model.outline()?;
    let mut text = format!("A saved {}\n", model.kind());
    outline
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(_, fields)| list_settings(fields, "", &mut text));
    console.result(text, &json!({ "kind": "model", "model": outline }))
}

/// Adds a line for each setting, with the names of nested ones joined by dots.
fn list_settings(value: &serde_json::Value, name: &str, text: &mut String) {
    let line = match value {
        serde_json::Value::Object(fields) => {
            let prefix = if name.is_empty() { String::new() } else { format!("{name}.") };
            return fields
                .iter()
                .for_each(|(key, value)| list_settings(value, &format!("{prefix}{key}"), text));
        }
        serde_json::Value::Null => return,
        serde_json::Value::String(word) => word.clone(),
        serde_json::Value::Array(items) if items.len() > MOST_LISTED => {
            format!("{} … {} ({} in all)", items[0], items[items.len() - 1], items.len())
        }
        other => other.to_string(),
    };
    text.push_str(&format!("  {name}: {}\n", printable(&line)));
}
