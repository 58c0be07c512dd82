//! The session settings that change results.

use crate::Zone;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// `spark.sql.ansi.enabled`
    pub ansi: bool,
    /// `spark.sql.session.timeZone`
    pub zone: Zone,
    /// Whether `spark.sql.legacy.timeParserPolicy` is `LEGACY`.
    pub legacy_time_parser: bool,
    /// `spark.sql.caseSensitive`
    pub case_sensitive: bool,
    /// Whether `spark.sql.mapKeyDedupPolicy` is `LAST_WIN`.
    pub last_map_key_wins: bool,
    /// When the query began, in microseconds since the epoch.
    pub now: i64,
}

impl Settings {
    pub(crate) const PLAIN: Self = Self {
        ansi: false,
        zone: Zone::UTC,
        legacy_time_parser: false,
        case_sensitive: false,
        last_map_key_wins: false,
        now: 0,
    };
}

impl Default for Settings {
    fn default() -> Self {
        Self { now: chrono::Utc::now().timestamp_micros(), ..Self::PLAIN }
    }
}

impl Settings {
    /// A column's name in the form in which names are compared.
    pub fn name_key(&self, name: &str) -> String {
        if self.case_sensitive { name.to_owned() } else { name.to_lowercase() }
    }
}

/// Whatever their case. Whole names are lowered, since a final sigma has a form of its own.
pub fn same_name(left: &str, right: &str) -> bool {
    match left.is_ascii() && right.is_ascii() {
        true => left.eq_ignore_ascii_case(right),
        false => left.to_lowercase() == right.to_lowercase(),
    }
}
