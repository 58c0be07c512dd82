//! Making text safe to show.

use serde::Serialize;

use crate::redaction::{redact, redacted};

/// Redacted text on one line, which a terminal shows rather than obeys.
pub fn plain(text: &str) -> String {
    escaped(&redact(text))
}

pub(crate) fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || reorders(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn reorders(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Redacted JSON, which a terminal also shows rather than obeys.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    pretty(&redacted(value)?, 0)
}

/// Spells out the characters that JSON would let be, and a terminal would obey.
/// A good guess at its size spares copying it as it grows.
pub(crate) fn pretty(redacted: &impl Serialize, size: usize) -> serde_json::Result<String> {
    let mut json = Vec::with_capacity(size);
    serde_json::to_writer_pretty(&mut json, redacted)?;
    let json = String::from_utf8(json).map_err(serde::ser::Error::custom)? + "\n";
    if json.is_ascii() && !json.contains('\u{7f}') {
        return Ok(json);
    }
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        match matches!(character, '\u{7f}'..='\u{9f}') || reorders(character) {
            true => safe.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => safe.push(character),
        }
    }
    Ok(safe)
}

/// A variant as `--json` spells it.
pub fn word(variant: &impl Serialize) -> String {
    serde_json::to_value(variant)
        .ok()
        .and_then(|it| it.as_str().map(Into::into))
        .unwrap_or_default()
}
