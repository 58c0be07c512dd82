//! `%%configure`. A cluster's size means nothing here, but two of its fields change results.

use serde_json::Value as Json;

use super::Step;
use crate::{CellError, Lakehouse};

const LAKEHOUSE: &str = "defaultLakehouse";
/// The beginnings of the settings that may change results.
const SETTINGS: [&str; 3] = ["spark.sql.", "spark.databricks.delta.", "spark.microsoft.delta."];

/// `text` follows the magic's name, on the cell's line `line`.
pub fn steps(text: &str, line: usize) -> Result<Vec<Step>, String> {
    let fields = match serde_json::from_str(&text[text.find('{').unwrap_or(0)..]) {
        Ok(fields) => fields,
        Err(cause) if text.contains(LAKEHOUSE) || SETTINGS.iter().any(|it| text.contains(it)) => {
            return Err(format!("%%configure must hold JSON: {cause}"));
        }
        Err(_) => Json::Null,
    };
    let mut steps = Vec::new();
    if !fields[LAKEHOUSE].is_null() {
        steps.push(Step::Lakehouse(lakehouse(&fields[LAKEHOUSE])));
    }
    let mut notice = "%%configure was not run";
    let settings = fields["conf"].as_object().into_iter().flatten();
    for (key, given) in settings.filter(|(key, _)| SETTINGS.iter().any(|it| key.starts_with(it))) {
        let statement = value(given).map(|value| format!("SET {key}={value}"));
        let statement = statement.filter(|text| !text.contains([';', '\n']));
        let statement =
            statement.ok_or_else(|| format!("{key} in %%configure has no plain value"))?;
        steps.push(Step::Sql("\n".repeat(line - 1) + &statement));
        notice = "%%configure was not run, except for its SQL and Delta settings";
    }
    steps.push(Step::Notice(CellError::at(line, notice.to_owned())));
    Ok(steps)
}

fn lakehouse(fields: &Json) -> Option<Lakehouse> {
    let optional = |name: &str| match &fields[name] {
        Json::Null => Some(None),
        given => value(given).map(|text| Some(text).filter(|text| !text.is_empty())),
    };
    let (workspace, id) = (optional("workspaceId")?, optional("id")?);
    Some(Lakehouse { workspace, name: value(&fields["name"])?, id })
}

/// A value that a pipeline may replace has a default.
fn value(json: &Json) -> Option<String> {
    match json {
        Json::String(text) => Some(text.clone()),
        Json::Bool(_) | Json::Number(_) => Some(json.to_string()),
        Json::Object(fields) => value(fields.get("defaultValue")?),
        Json::Null | Json::Array(_) => None,
    }
}
