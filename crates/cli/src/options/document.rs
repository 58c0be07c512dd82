//! The text of a configuration file, with errors that give the line and the nearest match.
//!
//! No error quotes a line, which may be a secret put there by mistake.

use std::fmt::Display;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::schema;
use crate::output::WrongCall;

/// Below this similarity, a suggestion would mislead.
const LEAST_SIMILARITY: f64 = 0.5;

pub type Node<'a> = Spanned<DeValue<'a>>;

pub struct Document<'a> {
    name: &'a str,
    text: &'a str,
    pub root: Node<'a>,
}

impl<'a> Document<'a> {
    /// Refuses keys and words that the schema does not know.
    pub fn parse(name: &'a str, text: &'a str, schema: &Value) -> Result<Self, WrongCall> {
        let empty = Self { name, text, root: Spanned::new(0..0, DeValue::Table(DeTable::new())) };
        let table = DeTable::parse(text).map_err(|cause| empty.parser_error(&cause))?;
        let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        let document = Self { root, ..empty };
        document.check("", &document.root, schema, schema)?;
        Ok(document)
    }

    pub fn read<T: Deserialize<'a>>(&self, node: &Node<'a>) -> Result<T, WrongCall> {
        let read = T::deserialize(ValueDeserializer::from(node.clone()));
        read.map_err(|cause| self.parser_error(&cause))
    }

    /// The file and line of a position.
    pub fn place(&self, offset: usize) -> String {
        let before = self.text.get(..offset).unwrap_or_default();
        format!("{}: line {}", self.name, before.split('\n').count())
    }

    pub fn error(&self, offset: usize, problem: impl Display) -> WrongCall {
        WrongCall(format!("{}: {problem}", self.place(offset)))
    }

    /// An error in the value of a key at the top of the file.
    pub fn error_in(&self, key: &str, problem: impl Display) -> WrongCall {
        let offset = self.root.get_ref().get(key).map_or(0, |node| node.span().start);
        self.error(offset, format!("`{key}`: {problem:#}"))
    }

    /// A value as a flag would spell it.
    pub fn spelling(&self, node: &Node<'_>) -> String {
        match node.get_ref() {
            DeValue::String(text) => text.to_string(),
            DeValue::Array(items) => {
                items.iter().map(|item| self.spelling(item)).collect::<Vec<_>>().join(",")
            }
            _ => self.text.get(node.span()).unwrap_or_default().to_owned(),
        }
    }

    fn parser_error(&self, cause: &toml::de::Error) -> WrongCall {
        let offset = cause.span().map_or(0, |span| span.start);
        let line = self.text.get(..offset).unwrap_or_default().rsplit('\n').next();
        match key_at(&self.root, offset) {
            Some(key) => self.error(offset, format!("`{key}`: {}", cause.message().trim())),
            None if line.is_some_and(|before| before.contains('\\')) => {
                let hint = r"write a Windows path in single quotes, as in 'C:\data'";
                self.error(offset, format!("{}; {hint}", cause.message().trim()))
            }
            None => self.error(offset, cause.message().trim()),
        }
    }

    fn check(
        &self,
        key: &str,
        node: &Node<'_>,
        schema: &Value,
        whole: &Value,
    ) -> Result<(), WrongCall> {
        if let Some(form) = wanted_form(key, node.get_ref(), schema) {
            return Err(self.error(node.span().start, format!("`{key}` must be {form}")));
        }
        match node.get_ref() {
            DeValue::Table(table) => {
                let known = schema::keys(schema);
                let mut entries: Vec<_> = table.iter().filter(|_| !known.is_empty()).collect();
                entries.sort_by_key(|(key, _)| key.span().start);
                for (key, value) in entries {
                    let name: &str = key.get_ref();
                    let Some((_, schema)) = known.iter().find(|(known, _)| *known == name) else {
                        let known: Vec<&str> = known.iter().map(|(known, _)| *known).collect();
                        let hint = home_of(name, whole).unwrap_or_else(|| suggest(name, &known));
                        let problem = format!("unknown field `{name}`; {hint}");
                        return Err(self.error(key.span().start, problem));
                    };
                    self.check(name, value, schema, whole)?;
                }
            }
            DeValue::Array(items) => {
                for (item, schema) in items.iter().zip(schema::items(schema).iter().cycle()) {
                    self.check(key, item, schema, whole)?;
                }
            }
            DeValue::String(text) => {
                let words = schema::words(schema);
                if !words.is_empty() && !words.contains(&&**text) {
                    let problem =
                        format!("`{key}` has an unknown value; {}", suggest(text, &words));
                    return Err(self.error(node.span().start, problem));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// What a value should look like, if it is of the wrong sort. Serde would say it in Rust's terms.
fn wanted_form(key: &str, value: &DeValue<'_>, schema: &Value) -> Option<String> {
    let words = schema::words(schema);
    let holds_sections = schema::items(schema).is_some_and(|it| !schema::keys(it).is_empty());
    let least = schema["minimum"].as_i64().unwrap_or(0);
    let number =
        value.as_integer().and_then(|it| i64::from_str_radix(it.as_str(), it.radix()).ok());
    Some(match schema::types(schema)[..] {
        ["array"] if !value.is_array() && holds_sections => format!("written as [[{key}]]"),
        ["array"] if !value.is_array() => format!("a list, as in {key} = [\"…\"]"),
        ["object"] if !value.is_table() => "a section of keys and values".into(),
        ["boolean"] if !value.is_bool() => "true or false, without quotes".into(),
        ["integer"] if number < Some(least) => format!("a whole number, {least} or more"),
        ["string"] if !value.is_str() && !words.is_empty() => {
            format!("one of {}", words.join(", "))
        }
        _ => return None,
    })
}

/// The key whose value lies at this position.
fn key_at<'a>(node: &'a Node<'_>, offset: usize) -> Option<&'a str> {
    match node.get_ref() {
        DeValue::Table(table) => table.iter().find_map(|(key, value)| {
            let key: &str = key.get_ref();
            key_at(value, offset).or(value.span().contains(&offset).then_some(key))
        }),
        DeValue::Array(items) => items.iter().find_map(|item| key_at(item, offset)),
        _ => None,
    }
}

/// Where a key belongs, if it is right for another part of the file.
fn home_of(key: &str, whole: &Value) -> Option<String> {
    let holds = |schema: &Value| schema::keys(schema).iter().any(|(known, _)| *known == key);
    if holds(whole) {
        return Some("it belongs at the top of the file, before any [section]".into());
    }
    schema::keys(whole).into_iter().find_map(|(section, schema)| match schema::items(schema) {
        Some(item) => holds(item).then(|| format!("it belongs under [[{section}]]")),
        None => holds(schema).then(|| format!("it belongs under [{section}]")),
    })
}

pub fn suggest(wrong: &str, known: &[&str]) -> String {
    let wrong = wrong.to_lowercase().replace('_', "-");
    // `retention` is far from `retain` in edits, and near in how it starts.
    let similarity = |known: &str| {
        f64::midpoint(
            strsim::normalized_damerau_levenshtein(&wrong, known),
            strsim::jaro_winkler(&wrong, known),
        )
    };
    let nearest = known.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    match nearest.filter(|nearest| similarity(nearest) >= LEAST_SIMILARITY) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("expected one of {}", known.join(", ")),
    }
}
