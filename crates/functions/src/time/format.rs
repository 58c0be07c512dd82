//! Writes a time by a pattern.

use std::fmt::Write;

use super::calendar::{self, DAY, Date, HOUR, MINUTE, SECOND, write_padded};
use super::pattern::{DatePattern, Field, Item, Word};
use crate::Zone;

struct Moment {
    days: i64,
    date: Date,
    /// Microseconds since midnight.
    time: i64,
    /// Seconds ahead of UTC.
    offset: i64,
    zone: Zone,
}

impl DatePattern {
    pub fn write(&self, utc: i64, zone: Zone, out: &mut String) {
        let local = zone.to_local(utc);
        let (days, time) = (local.div_euclid(DAY), local.rem_euclid(DAY));
        Moment { days, date: Date::of(days), time, offset: (local - utc) / SECOND, zone }
            .write(&self.items, out);
    }

    pub fn write_day(&self, days: i64, out: &mut String) {
        Moment { days, date: Date::of(days), time: 0, offset: 0, zone: Zone::UTC }
            .write(&self.items, out);
    }
}

impl Moment {
    fn write(&self, items: &[Item], out: &mut String) {
        for item in items {
            match *item {
                Item::Literal(literal) => out.push(literal),
                Item::Number(field, width) => self.write_number(field, width, out),
                Item::Word(word, is_full) => {
                    out.extend(word.spelling(self.word(word) as usize, is_full))
                }
                Item::Fraction(digits) => {
                    write_padded(
                        self.time % SECOND * 1000 / 10_i64.pow(9 - digits as u32),
                        digits,
                        out,
                    );
                }
                Item::Offset(_, true) if self.offset == 0 => out.push('Z'),
                Item::Offset(style, _) => {
                    let least_parts = if style == 1 { 1 } else { 2 };
                    self.write_offset(
                        2,
                        least_parts..=if style > 3 { 3 } else { 2 },
                        style == 3 || style == 5,
                        out,
                    );
                }
                Item::GmtOffset(is_full) => {
                    out.push_str("GMT");
                    let width = 1 + usize::from(is_full);
                    if self.offset != 0 {
                        self.write_offset(width, width..=3, true, out);
                    }
                }
                Item::ZoneId if self.zone == Zone::fixed(0) => out.push('Z'),
                Item::ZoneId => {
                    let _ = write!(out, "{}", self.zone);
                }
                Item::ZoneName(false) => out.push_str("UTC"),
                Item::ZoneName(true) => out.push_str("Coordinated Universal Time"),
                Item::Optional(ref items) => self.write(items, out),
            }
        }
    }

    fn write_number(&self, field: Field, width: usize, out: &mut String) {
        let (Date { year, month, day }, hour) = (self.date, self.time / HOUR);
        let number = match field {
            Field::YearOfEra if year < 1 => 1 - year,
            Field::Year | Field::YearOfEra => year,
            Field::Quarter => self.date.quarter(),
            Field::Month => month,
            Field::Day => day,
            Field::DayOfYear => self.date.day_of_year(),
            Field::AlignedDay => (day - 1) % 7 + 1,
            Field::Hour => hour,
            Field::ClockHour => (hour + 23) % 24 + 1,
            Field::HalfDayHour => hour % 12,
            Field::HalfDayClockHour => (hour + 11) % 12 + 1,
            Field::Minute => self.time / MINUTE % 60,
            Field::Second => self.time / SECOND % 60,
        };
        if width == 2 && matches!(field, Field::Year | Field::YearOfEra) {
            return write_padded(number.abs() % 100, 2, out);
        }
        if number < 0 {
            out.push('-');
        } else if width >= 4 && number >= 10_i64.pow(width as u32) {
            out.push('+');
        }
        write_padded(number.abs(), width, out);
    }

    fn word(&self, word: Word) -> i64 {
        match word {
            Word::Era => (self.date.year > 0).into(),
            Word::Quarter => self.date.quarter() - 1,
            Word::Month => self.date.month - 1,
            Word::Weekday => calendar::weekday(self.days),
            Word::HalfDay => self.time / (12 * HOUR),
        }
    }

    /// Writes hours, minutes and seconds, leaving out final zeros within the bounds of `parts`.
    fn write_offset(
        &self,
        hour_width: usize,
        parts: std::ops::RangeInclusive<usize>,
        colons: bool,
        out: &mut String,
    ) {
        let seconds = self.offset.abs();
        let all = [seconds / 3600, seconds / 60 % 60, seconds % 60];
        let needed =
            all[..*parts.end()].iter().rposition(|&part| part != 0).map_or(1, |last| last + 1);
        out.push(if self.offset < 0 { '-' } else { '+' });
        write_padded(all[0], hour_width, out);
        for &part in &all[1..needed.max(*parts.start())] {
            out.extend(colons.then_some(':'));
            write_padded(part, 2, out);
        }
    }
}
