//! A query's result. It is the user's own data, so it is the one thing that is not redacted.
//!
//! Rows are taken a few at a time, as their text is far larger than they are.

use console::{Alignment, measure_text_width, pad_str, style};
use serde_json::Value;

use crate::text::escaped;

/// Aligned columns. Every row is measured before any is written.
pub struct Grid {
    names: Vec<Option<String>>,
    holds_numbers: Vec<bool>,
    widths: Vec<usize>,
}

impl Grid {
    /// Each column is its name, and whether it holds numbers.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, bool)>) -> Self {
        let (names, holds_numbers): (Vec<_>, Vec<_>) =
            columns.into_iter().map(|(name, numbers)| (Some(name.to_owned()), numbers)).unzip();
        let widths = names.iter().map(|name| measure_text_width(&cell(name))).collect();
        Self { names, holds_numbers, widths }
    }

    pub fn measure(&mut self, rows: &[Vec<Option<String>>]) {
        for row in rows {
            for (width, value) in self.widths.iter_mut().zip(row) {
                *width = measure_text_width(&cell(value)).max(*width);
            }
        }
    }

    pub fn heading(&self) -> String {
        format!("{}\n", style(self.line(&self.names)).bold())
    }

    pub fn lines(&self, rows: &[Vec<Option<String>>]) -> String {
        rows.iter().map(|row| self.line(row) + "\n").collect()
    }

    fn line(&self, row: &[Option<String>]) -> String {
        let padded = |(column, text): (usize, String)| match self.holds_numbers[column] {
            true => pad_str(&text, self.widths[column], Alignment::Right, None).into_owned(),
            false if column + 1 == row.len() => text,
            false => pad_str(&text, self.widths[column], Alignment::Left, None).into_owned(),
        };
        row.iter().map(cell).enumerate().map(padded).collect::<Vec<_>>().join("  ")
    }
}

fn cell(value: &Option<String>) -> String {
    value.as_deref().map_or("NULL".into(), escaped)
}

/// Objects of a JSON array, a line each. Columns of one name all appear, as in Spark's `toJSON`.
pub fn json_objects(names: &[&str], rows: &[Vec<Value>]) -> serde_json::Result<Vec<u8>> {
    let keys: Vec<_> = names.iter().map(|name| format!("{}: ", Value::from(*name))).collect();
    let mut text = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        text.extend_from_slice(if number == 0 { b"\n  {" } else { b",\n  {" });
        for (at, (key, value)) in keys.iter().zip(row).enumerate() {
            text.extend_from_slice(if at == 0 { b"" } else { b", " });
            text.extend_from_slice(key.as_bytes());
            serde_json::to_writer(&mut text, value)?;
        }
        text.push(b'}');
    }
    Ok(text)
}
