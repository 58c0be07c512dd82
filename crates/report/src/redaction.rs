//! The one step that keeps secrets out of logs, reports and the history.

use std::borrow::Cow;
use std::sync::{LazyLock, PoisonError, RwLock};

use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::Value;

const MARK: &str = "[redacted]";
/// Hiding anything shorter would garble ordinary text.
const SHORTEST_SECRET: usize = 6;

/// An alternative's first group is kept before the mark, and its second after it.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?i-u:\bsig|\bpwd|signature|secret|password|token|assertion|(?:account|access|api|secret)[._-]?key)";
    let assigned = format!(r#"{name}(?:\\?["'])? *[:=] *"#);
    let alternatives: [&str; 10] = [
        // Code in a traceback, JSON in an exit value, and JSON inside JSON.
        &format!(r#"({assigned}")(?:[^"\\\n]|\\.)+(")"#),
        &format!(r"({assigned}')(?:[^'\\\n]|\\.)+(')"),
        &format!(r#"({assigned}\\")[^"\n]+(\\")"#),
        &format!(r"({name}(?:=|%3[Dd]))[!#-%(-:=?-~]+"),
        r"((?-u:\b)(?:Bearer|SharedKey|Authorization: Basic) )[A-Za-z0-9+/=._~:-]{16,}",
        r"(://[A-Za-z0-9%._~-]+:)[A-Za-z0-9%._~!$*+=-]+(@)",
        r"(/webhookb2/)[A-Za-z0-9@/_-]+",
        r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
        // A storage account's key and an Entra client secret are known by their form alone.
        r"(^|[^A-Za-z0-9+/])[A-Za-z0-9+/]{86}==",
        r"[A-Za-z0-9_~.-]{3}[0-9]Q~[A-Za-z0-9_~.-]{31,34}",
    ];
    Regex::new(&alternatives.join("|")).expect("the pattern is valid")
});

/// Text with none of these is clean, so most runs never compile the pattern.
fn has_sign(text: &str) -> bool {
    const WORDS: [&str; 7] = ["%3", "Q~", "eyJ", "Bearer", "SharedKey", "Basic", "/webhookb2/"];
    // One pass settles most names and paths.
    let is_sign = |byte| matches!(byte, b'=' | b'@' | b'"' | b'\'');
    let is_in_word = |byte| matches!(byte, b'%' | b'~' | b'J' | b'B' | b'K' | b'/');
    text.bytes().any(|byte| is_sign(byte) || is_in_word(byte))
        && (text.bytes().any(is_sign) || WORDS.iter().any(|word| text.contains(word)))
}

/// Exact secrets, longest first. Those in the product's own variables are known from the start.
static KNOWN: LazyLock<RwLock<Vec<String>>> = LazyLock::new(|| {
    let mut known = Vec::new();
    for (name, value) in std::env::vars_os() {
        if holds_secret(&name.to_string_lossy()) {
            add(&mut known, value.to_string_lossy().trim());
        }
    }
    RwLock::new(known)
});

fn holds_secret(variable: &str) -> bool {
    let endings = ["_TOKEN", "_SECRET", "_KEY", "_PASSWORD", "_HEADER", "_WEBHOOK_URL"];
    ["LAKEWARDEN_", "AZURE_", "IDENTITY_"].iter().any(|start| variable.starts_with(start))
        && endings.iter().any(|ending| variable.ends_with(ending))
}

fn add(known: &mut Vec<String>, secret: &str) {
    if secret.len() >= SHORTEST_SECRET && !known.iter().any(|other| other == secret) {
        known.insert(known.partition_point(|other| other.len() > secret.len()), secret.to_owned());
    }
}

/// Has [`redact`] remove this exact text from now on.
pub fn conceal(secret: &str) {
    add(&mut KNOWN.write().unwrap_or_else(PoisonError::into_inner), secret);
}

/// Removes tokens, keys, passwords and URL signatures.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for secret in KNOWN.read().unwrap_or_else(PoisonError::into_inner).iter() {
        if text.contains(secret.as_str()) {
            text = text.replace(secret.as_str(), MARK).into();
        }
    }
    if has_sign(&text) && SECRET.is_match(&text) {
        let hide = |found: &Captures<'_>| {
            let mut kept = found.iter().skip(1).flatten().map(|part| part.as_str());
            [kept.next().unwrap_or_default(), MARK, kept.next().unwrap_or_default()].concat()
        };
        text = SECRET.replace_all(&text, hide).into_owned().into();
    }
    text
}

pub(crate) fn redact_in_place(text: &mut String) {
    if let Cow::Owned(clean) = redact(text) {
        *text = clean;
    }
}

/// The value as JSON, with every string and key redacted.
pub(crate) fn redacted(value: &impl Serialize) -> serde_json::Result<Value> {
    let mut value = serde_json::to_value(value)?;
    redact_all(&mut value);
    Ok(value)
}

fn redact_all(value: &mut Value) {
    match value {
        Value::String(text) => redact_in_place(text),
        Value::Array(items) => items.iter_mut().for_each(redact_all),
        Value::Object(fields) => {
            if let Some(Value::Object(properties)) = fields.get_mut("properties") {
                let secrets = properties.iter_mut().filter(|(name, _)| names_secret(name));
                secrets.for_each(|(_, value)| *value = MARK.into());
            }
            fields.values_mut().for_each(redact_all);
            if fields.keys().any(|key| redact(key) != **key) {
                let entries = std::mem::take(fields).into_iter();
                fields.extend(entries.map(|(key, value)| (redact(&key).into_owned(), value)));
            }
        }
        _ => {}
    }
}

/// A table property's value may be a bare key, which only its name gives away.
fn names_secret(property: &str) -> bool {
    let letters = property.replace(|c: char| !c.is_ascii_alphabetic(), "").to_ascii_lowercase();
    ["secret", "password", "token", "credential", "accountkey", "accesskey", "apikey"]
        .iter()
        .any(|word| letters.contains(word))
}
