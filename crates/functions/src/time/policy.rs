//! A date pattern under either value of `spark.sql.legacy.timeParserPolicy`.

use super::legacy::LegacyPattern;
use super::pattern::DatePattern;
use crate::error::unsupported;
use crate::{Result, Settings, Zone};

pub(crate) enum TimeFormat {
    Current(DatePattern),
    Legacy(LegacyPattern),
}

type Compile = fn(&str) -> Result<TimeFormat>;

impl TimeFormat {
    pub fn reader(settings: &Settings) -> Compile {
        match settings.legacy_time_parser {
            true => |pattern| LegacyPattern::for_reading(pattern).map(Self::Legacy),
            false => |pattern| DatePattern::for_reading(pattern).map(Self::Current),
        }
    }

    pub fn writer(settings: &Settings) -> Compile {
        match settings.legacy_time_parser {
            true => |pattern| LegacyPattern::for_writing(pattern).map(Self::Legacy),
            false => |pattern| DatePattern::for_writing(pattern).map(Self::Current),
        }
    }

    /// The instant, as a function reads it.
    pub fn read(&self, text: &str, settings: &Settings) -> Result<Option<i64>> {
        Ok(match self {
            Self::Current(_) => self.read_in_file(text, settings)?.map(|(utc, _)| utc),
            Self::Legacy(pattern) => match pattern.scan(text, settings)? {
                Some(fields) => fields.instant()?,
                None => None,
            },
        })
    }

    /// The instant, and the zone that it was read in.
    pub fn read_in_file(&self, text: &str, settings: &Settings) -> Result<Option<(i64, Zone)>> {
        match self {
            Self::Current(pattern) if pattern.meets_unknown_zone(text) => {
                Err(unsupported!("the name of the zone in '{text}'"))
            }
            Self::Current(pattern) => Ok(pattern.read(text).and_then(|(local, zone)| {
                let zone = zone.unwrap_or(settings.zone);
                local.checked_sub(zone.offset(local))?;
                Some((zone.to_utc(local), zone))
            })),
            Self::Legacy(pattern) => {
                let Some(fields) = pattern.scan(text, settings)? else { return Ok(None) };
                // For files Spark uses another parser, which carries a field that is out of range.
                let utc = fields.instant()?.filter(|_| !fields.has_odd_fraction);
                let refusal = || unsupported!("reading the time '{text}' under the LEGACY policy");
                Ok(Some((utc.ok_or_else(refusal)?, fields.zone)))
            }
        }
    }

    pub fn write(&self, utc: i64, zone: Zone, out: &mut String) -> Result<()> {
        match self {
            Self::Current(pattern) if pattern.has_zone_name && zone != Zone::UTC => {
                return Err(unsupported!(
                    "writing the name of the zone {zone} for the pattern 'z'"
                ));
            }
            Self::Current(pattern) => pattern.write(utc, zone, out),
            Self::Legacy(pattern) => pattern.write(utc, zone, out)?,
        }
        Ok(())
    }
}
