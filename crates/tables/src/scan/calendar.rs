//! Dates that Spark stored in its legacy calendar, which is Julian before October 1582.

use chrono::NaiveDate;
use datafusion::arrow::array::{Array, Date32Array, TimestampMicrosecondArray};
use lakewarden_delta::data::{self, FIRST_SHARED_DAY, FIRST_SHARED_MICROSECOND};
use parquet::file::metadata::FileMetaData;

use super::footer_key;
use crate::{Error, Result};

const DAY: i64 = 86_400_000_000;

/// Which values to take as in the legacy calendar, in a file whose footer does not say.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct LegacyCalendar {
    pub dates: bool,
    pub int96: bool,
}

/// Which of a file's values are in the legacy calendar, as its footer says.
#[derive(Debug, Clone, Copy)]
pub struct Calendar {
    pub legacy_dates: bool,
    legacy_int96: bool,
    written_in_utc: bool,
}

impl Calendar {
    pub fn of(footer: &FileMetaData, assumed: LegacyCalendar) -> Self {
        let stated = data::Calendar::from_keys(|key| footer_key(footer, key));
        if stated == data::Calendar::default() {
            // Spark then takes its own machine's zone, which in Fabric is UTC.
            let LegacyCalendar { dates, int96 } = assumed;
            return Self { legacy_dates: dates, legacy_int96: int96, written_in_utc: true };
        }
        Self {
            legacy_dates: stated.is_julian_for(false),
            legacy_int96: stated.is_julian_for(true),
            written_in_utc: matches!(stated.zone(), Some("UTC" | "Etc/UTC" | "GMT" | "Z")),
        }
    }

    pub fn dates(self, stored: &Date32Array) -> Result<Date32Array> {
        match self.legacy_dates {
            true => stored.try_unary(rebase_day),
            false => Ok(stored.clone()),
        }
    }

    pub fn timestamps(
        self,
        stored: TimestampMicrosecondArray,
        is_int96: bool,
    ) -> Result<TimestampMicrosecondArray> {
        if !(if is_int96 { self.legacy_int96 } else { self.legacy_dates }) {
            return Ok(stored);
        }
        let rebased: TimestampMicrosecondArray = stored.try_unary(|micros| match micros {
            _ if i128::from(micros) >= FIRST_SHARED_MICROSECOND => Ok(micros),
            _ if self.written_in_utc => {
                let day = rebase_day(micros.div_euclid(DAY) as i32)?;
                Ok(i64::from(day).saturating_mul(DAY).saturating_add(micros.rem_euclid(DAY)))
            }
            _ => Err(Error::Unsupported(
                "a timestamp before 1900 in Spark's legacy calendar, not marked as UTC,".into(),
            )),
        })?;
        Ok(rebased.with_data_type(stored.data_type().clone()))
    }
}

/// The Gregorian day with the year, month and day that `day` has in the legacy calendar.
fn rebase_day(day: i32) -> Result<i32> {
    /// From 1 March of the Julian year 0 to 1970-01-01.
    const EPOCH: i64 = 719_470;
    if i128::from(day) >= FIRST_SHARED_DAY {
        return Ok(day);
    }
    // With years that start in March, the leap day comes last.
    let quarter_days = 4 * (i64::from(day) + EPOCH) + 3;
    let (year, day_of_year) = (quarter_days.div_euclid(1461), quarter_days.rem_euclid(1461) / 4);
    // A leap day that the Gregorian calendar lacks becomes 1 March, as in Spark.
    let march = NaiveDate::from_ymd_opt(year as i32, 3, 1);
    let march = march.ok_or_else(|| Error::invalid("a date is out of range"))?;
    Ok(march.to_epoch_days() + day_of_year as i32)
}
