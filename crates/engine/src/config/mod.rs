//! The settings that `SET` and `spark.conf` change.

mod keys;

use std::borrow::Cow;
use std::collections::BTreeMap;

use lakewarden_functions::{Settings, Zone};
use lakewarden_tables::LegacyCalendar;

use crate::{Error, Result};
use keys::Values;

#[derive(Debug, Clone, Default)]
pub struct Config {
    values: BTreeMap<String, String>,
}

impl Config {
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let key = current_name(key);
        check(&key, value.trim())?;
        self.values.insert(key.into_owned(), value.to_owned());
        Ok(())
    }

    /// One setting, or all of them.
    pub fn reset(&mut self, key: Option<&str>) {
        let key = key.map(current_name);
        self.values.retain(|set, _| key.as_ref().is_some_and(|key| key != set));
    }

    /// The value that was set, or else the default.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.given(key).or_else(|| values_of(&current_name(key))?.default())
    }

    /// The value that was set.
    pub fn given(&self, key: &str) -> Option<&str> {
        self.values.get(current_name(key).as_ref()).map(String::as_str)
    }

    /// What was set under a prefix, by the rest of each key.
    pub fn with_prefix(&self, prefix: &str) -> Vec<(String, String)> {
        let rest = |(key, value): (&String, &String)| {
            Some((key.strip_prefix(prefix)?.to_owned(), value.clone()))
        };
        self.values.iter().filter_map(rest).collect()
    }

    /// Whether the key is one of Spark's, and may be set.
    pub fn is_modifiable(key: &str) -> bool {
        values_of(&current_name(key)).is_some() || begins(key, keys::TUNING)
    }

    /// The settings of a statement that starts now.
    pub(crate) fn settings(&self) -> Result<Settings> {
        let zone = self.given(keys::TIME_ZONE).map(|zone| Zone::parse(zone.trim())).transpose()?;
        let ansi = self.is(keys::ANSI, "true");
        let (zone, legacy_time_parser) =
            (zone.unwrap_or(Zone::UTC), self.is(keys::TIME_PARSER, "LEGACY"));
        let case_sensitive = self.is(keys::CASE_SENSITIVE, "true");
        let last_map_key_wins = self.is(keys::MAP_KEYS, "LAST_WIN");
        Ok(Settings {
            ansi,
            zone,
            legacy_time_parser,
            case_sensitive,
            last_map_key_wins,
            ..Settings::default()
        })
    }

    /// What PySpark obeys when it runs a UDF.
    pub(crate) fn for_python(&self) -> impl Iterator<Item = (String, String)> {
        let keys = keys::PYTHON.iter().map(|(key, _)| *key).chain([keys::TIME_ZONE]);
        keys.filter_map(|key| Some((key.to_owned(), self.get(key)?.trim().to_owned())))
    }

    pub(crate) fn legacy_calendar(&self) -> LegacyCalendar {
        let [dates, int96] = [keys::DATES_READ, keys::INT96_READ].map(|key| self.is(key, "LEGACY"));
        LegacyCalendar { dates, int96 }
    }

    pub fn overwrites_dynamically(&self) -> bool {
        self.is(keys::OVERWRITE_MODE, "dynamic")
    }

    pub fn allows_short_retention(&self) -> bool {
        self.is(keys::RETENTION_CHECK, "false")
    }

    pub fn merges_schemas(&self) -> bool {
        self.is(keys::AUTO_MERGE, "true")
    }

    pub fn wants_vorder(&self) -> bool {
        keys::VORDER.iter().any(|key| self.is(key, "true"))
    }

    fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|set| set.trim().eq_ignore_ascii_case(value))
    }
}

fn current_name(key: &str) -> Cow<'_, str> {
    let renamed = |(old, new): &(&str, &str)| Some(format!("{new}{}", key.strip_prefix(old)?));
    keys::ALIASES.iter().find_map(renamed).map_or(key.into(), Cow::from)
}

fn values_of(key: &str) -> Option<Values> {
    let mut known = keys::ENGINE.iter().chain(keys::PYTHON);
    known.find(|(known, _)| *known == key).map(|(_, values)| *values)
}

fn begins(key: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| key.starts_with(prefix))
}

fn check(key: &str, value: &str) -> Result<()> {
    let invalid = |wanted: &str| {
        Err(Error::Invalid(format!("[INVALID_CONF_VALUE] {key} must be {wanted}, not {value}")))
    };
    let is_among = |values: &[&str]| values.iter().any(|it| it.eq_ignore_ascii_case(value));
    match values_of(key) {
        Some(Values::Any(values) | Values::Only(values)) if is_among(values) => Ok(()),
        Some(Values::Any(values)) => invalid(&values.join(" or ")),
        Some(Values::Only(values)) => {
            Err(Error::Unsupported(format!("setting {key} to other than {}", values.join(" or "))))
        }
        Some(Values::Number(_)) if value.parse::<i64>().is_ok() => Ok(()),
        Some(Values::Number(_)) => invalid("a whole number"),
        Some(Values::Text(_)) => Ok(()),
        Some(Values::Zone(_)) => Zone::parse(value).map(drop).or_else(|_| invalid("a time zone")),
        None if begins(key, keys::TUNING) || begins(key, keys::COMMITTED) => Ok(()),
        None if begins(key, keys::RESERVED) => {
            Err(Error::Unsupported(format!("the setting {key}")))
        }
        None => Ok(()),
    }
}
