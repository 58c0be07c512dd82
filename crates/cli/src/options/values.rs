//! Values that are spelt the same in a flag, a variable and the file.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use chrono::NaiveDate;
use lakewarden_delta::KNOWN_FEATURES;
use lakewarden_estate::{Filter, Target};
use lakewarden_maintain::{Capacity, NameRule, PartitionFilter, Pin};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use super::document::suggest;

#[derive(Debug, Clone, Copy)]
pub struct Age(pub Duration);

impl FromStr for Age {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "0" => Ok(Self(Duration::ZERO)),
            text if text.parse::<f64>().is_ok() => {
                Err("a duration needs a unit, as in 168h or 7d".into())
            }
            text => humantime::parse_duration(text)
                .map(Self)
                .map_err(|cause| format!("{cause}; write 168h or 7d")),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(ByteSize(bytes @ 1024..)) => Ok(Self(bytes)),
            _ => Err("a size is at least 1KiB, and is written as in 128MiB or 2GiB".into()),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Percent(pub f64);

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok());
        number
            .filter(|number| (0.0..=100.0).contains(number))
            .map(Self)
            .ok_or("write a share as in 5%".into())
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Day(pub NaiveDate);

impl FromStr for Day {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A short year would be read as one long past.
        let day = text.trim().parse().ok().filter(|_| text.trim().len() == "2030-06-30".len());
        day.map(Self).ok_or("write a date as in 2030-06-30".into())
    }
}

#[derive(Debug, Clone)]
pub struct Reason(pub String);

impl FromStr for Reason {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("say why the problem is accepted".into()),
            text => Ok(Self(text.into())),
        }
    }
}

/// Delta keeps gaining features, so an unknown name is refused only if it is nearly a known one.
#[derive(Debug, Clone)]
pub struct Feature(pub String);

impl FromStr for Feature {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim();
        // A name that differs in its number is a later version, as icebergCompatV3 is.
        let letters = |name: &str| name.to_lowercase().replace(char::is_numeric, "");
        let distance = |known: &&str| strsim::damerau_levenshtein(&letters(name), &letters(known));
        match KNOWN_FEATURES.iter().copied().min_by_key(distance) {
            Some(nearest) if (1..=2).contains(&distance(&nearest)) => {
                Err(format!("unknown feature; did you mean `{nearest}`?"))
            }
            _ => Ok(Self(name.into())),
        }
    }
}

/// A pattern that a [`Filter`] accepts.
#[derive(Debug, Clone)]
pub struct Glob(String);

impl Glob {
    pub fn texts(globs: &[Self]) -> Vec<String> {
        globs.iter().map(|glob| glob.0.clone()).collect()
    }
}

impl FromStr for Glob {
    type Err = lakewarden_estate::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Filter::new(&[text.into()], &[]).map(|_| Self(text.into()))
    }
}

/// Text that names a [`Target`].
#[derive(Clone)]
pub struct TargetText(pub String);

impl FromStr for TargetText {
    type Err = lakewarden_estate::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Target>().map(|_| Self(text.into()))
    }
}

/// The text may hold a signature.
impl fmt::Debug for TargetText {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("TargetText")
    }
}

/// A value of another crate's, read from its text.
#[derive(Debug, Clone)]
pub struct Spelt<T>(pub T);

impl<T: FromStr> FromStr for Spelt<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        text.parse().map(Self)
    }
}

/// A number, a date or a flag means what the same text in quotes would.
pub fn text_of(value: toml::Value) -> String {
    match value {
        toml::Value::String(text) => text,
        other => other.to_string(),
    }
}

fn read_spelt<'de, T: FromStr<Err: Display>, D: Deserializer<'de>>(
    source: D,
) -> Result<T, D::Error> {
    match toml::Value::deserialize(source)? {
        toml::Value::Array(_) | toml::Value::Table(_) => Err(Error::custom("give one value")),
        value => text_of(value).parse().map_err(Error::custom),
    }
}

macro_rules! read_as_spelt {
    ($($name:ty: $json_type:tt),* $(,)?) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                read_spelt(source)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": $json_type })
            }
        }
    )*};
}

read_as_spelt!(
    Age: ["string", "integer"],
    Size: ["string", "integer"],
    Percent: "string",
    Day: "string",
    Reason: "string",
    Feature: "string",
    Glob: "string",
    TargetText: "string",
    Spelt<Capacity>: "string",
    Spelt<NameRule>: "string",
    Spelt<PartitionFilter>: "string",
    Spelt<Pin>: ["string", "integer"],
);

/// One value, or a list of at least one.
#[derive(Debug, Clone)]
pub struct Several<T>(pub Vec<T>);

impl<T> Several<T> {
    pub fn all(given: Option<Self>) -> Vec<T> {
        given.map(|several| several.0).unwrap_or_default()
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let values = match toml::Value::deserialize(source)? {
            toml::Value::Array(values) if values.is_empty() => {
                return Err(Error::custom("the list is empty"));
            }
            toml::Value::Array(values) => values,
            value => vec![value],
        };
        let read = values.into_iter().map(T::deserialize).collect::<Result<_, _>>();
        read.map(Self).map_err(|cause| Error::custom(cause.message()))
    }
}

impl<T: JsonSchema> JsonSchema for Several<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Several{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [one, { "type": "array", "items": one, "minItems": 1 }] })
    }
}

/// Reads one of an enum's words, as the file would.
pub fn word<T: for<'de> Deserialize<'de>>(text: &str) -> Result<T, UnknownWord> {
    T::deserialize(text.trim().into_deserializer())
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnknownWord(String);

impl Error for UnknownWord {
    fn custom<T: Display>(message: T) -> Self {
        Self(message.to_string())
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self(suggest(word, known))
    }
}
