//! Reads a time by a pattern, strictly, as Java does.

use std::cell::Cell;

use super::calendar::{self, Date};
use super::parse::{digits, fraction, number};
use super::pattern::{DatePattern, Field, Item, Word};
use super::zone::parse_offset;
use crate::Zone;

impl DatePattern {
    /// The local time, and the zone if the text gives one.
    pub fn read(&self, text: &str) -> Option<(i64, Option<Zone>)> {
        let mut scan = Scan { rest: text, ..Scan::default() };
        scan.items(&self.items)?;
        scan.rest.is_empty().then_some(())?;
        Some((calendar::at(scan.day()?, scan.time()?)?, scan.zone))
    }

    /// Whether the text gets as far as a zone's name that only Java's own tables could explain.
    pub fn meets_unknown_zone(&self, text: &str) -> bool {
        let is_met = Cell::new(false);
        if self.has_zone_name {
            Scan { rest: text, has_unknown_zone: Some(&is_met), ..Scan::default() }
                .items(&self.items);
        }
        is_met.get()
    }
}

#[derive(Clone, Copy, Default)]
struct Scan<'a> {
    rest: &'a str,
    fields: [Option<i64>; Field::Second as usize + 1],
    is_before_christ: bool,
    is_afternoon: Option<bool>,
    micros: i64,
    zone: Option<Zone>,
    has_unknown_zone: Option<&'a Cell<bool>>,
}

/// Java takes a name for its zone, whichever season it belongs to. The first also count as in full.
const ZONE_NAMES: [(&str, &str); 6] = [
    ("UTC GMT UT Z", "UTC"),
    ("EST EDT", "America/New_York"),
    ("CST CDT", "America/Chicago"),
    ("MST MDT", "America/Denver"),
    ("PST PDT", "America/Los_Angeles"),
    ("CET CEST", "Europe/Paris"),
];

/// The least and most digits of a number.
fn widths(field: Field, letters: usize) -> (usize, usize) {
    match (field, letters) {
        (Field::DayOfYear, 2) => (2, 3),
        (Field::DayOfYear, 3) => (3, 3),
        (_, 2) => (2, 2),
        _ => (letters, 18),
    }
}

/// The digits that must be left for the numbers of fixed width that come next.
fn reserved(following: &[Item]) -> usize {
    let fixed = |item: &Item| match *item {
        Item::Number(field, letters) => {
            Some(widths(field, letters)).filter(|(a, b)| a == b).map(|(width, _)| width)
        }
        Item::Fraction(1) => Some(1),
        _ => None,
    };
    following.iter().map_while(fixed).sum()
}

impl<'a> Scan<'a> {
    fn items(&mut self, items: &[Item]) -> Option<()> {
        for (index, item) in items.iter().enumerate() {
            match *item {
                Item::Literal(literal) => {
                    self.skip(literal.encode_utf8(&mut [0; 4])).then_some(())?
                }
                Item::Number(field, letters) => {
                    self.number(field, letters, reserved(&items[index + 1..]))?
                }
                Item::Word(word, is_full) => {
                    let spellings = (0..).map_while(|value| word.spelling(value, is_full));
                    let value = spellings.into_iter().position(|spelling| self.skip(spelling))?;
                    match word {
                        Word::Era => self.is_before_christ = value == 0,
                        Word::HalfDay => self.is_afternoon = Some(value == 1),
                        _ => self.set(Field::Month, value as i64 + 1)?,
                    }
                }
                Item::Fraction(most) => {
                    let count = digits(self.rest).0.len().min(most);
                    self.micros = fraction(self.take(count).filter(|_| count > 0)?);
                }
                Item::Offset(_, true) if self.skip("Z") => self.zone = Some(Zone::UTC),
                Item::Offset(style, _) => {
                    let (colon, least, most) = (
                        usize::from(style == 3 || style == 5),
                        usize::from(style > 1),
                        1 + usize::from(style > 3),
                    );
                    let lengths = (least..=most).rev().map(|parts| 3 + parts * (2 + colon));
                    self.longest(lengths, |text| {
                        let has_style =
                            text.len() == 3 || (text.as_bytes()[3] == b':') == (colon == 1);
                        parse_offset(text).filter(|_| has_style).map(Zone::fixed)
                    })?;
                }
                Item::GmtOffset(_) => {
                    self.rest.starts_with("GMT").then_some(())?;
                    self.longest((3..=12).rev(), Zone::named)?;
                }
                Item::ZoneId => self.longest((1..=32).rev(), Zone::named)?,
                Item::ZoneName(is_full) => self.zone_name(is_full)?,
                Item::Optional(ref items) => {
                    let mut attempt = *self;
                    if attempt.items(items).is_some() {
                        *self = attempt;
                    }
                }
            }
        }
        Some(())
    }

    fn zone_name(&mut self, is_full: bool) -> Option<()> {
        let word = self.rest.split(|it: char| !it.is_ascii_alphabetic()).next()?;
        let is_universal = ["", "UTC", "GMT", "UT"].iter().any(|it| it.eq_ignore_ascii_case(word));
        let after = &self.rest[word.len()..];
        if is_universal && after.starts_with(['+', '-']) && after.get(3..4) == Some(":") {
            self.take(word.len())?;
            return self.longest([9, 6].into_iter(), |text| parse_offset(text).map(Zone::fixed));
        }
        let is_named = |names: &str| names.split(' ').any(|it| it.eq_ignore_ascii_case(word));
        let mut known = ZONE_NAMES.iter().take(if is_full { 1 } else { usize::MAX });
        let found = match known.find(|(names, _)| is_named(names)) {
            _ if after.starts_with('/') => self.longest((1..=32).rev(), Zone::named),
            Some((_, zone)) => {
                self.zone = Zone::named(zone);
                self.take(word.len()).map(drop)
            }
            None => None,
        };
        if let Some(is_met) = self.has_unknown_zone.filter(|_| found.is_none() && !word.is_empty())
        {
            is_met.set(true);
        }
        found
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn skip(&mut self, expected: &str) -> bool {
        let is_next =
            self.rest.get(..expected.len()).is_some_and(|next| next.eq_ignore_ascii_case(expected));
        is_next && self.take(expected.len()).is_some()
    }

    fn longest(
        &mut self,
        mut lengths: impl Iterator<Item = usize>,
        read: impl Fn(&str) -> Option<Zone>,
    ) -> Option<()> {
        let (length, zone) =
            lengths.find_map(|length| Some((length, read(self.rest.get(..length)?)?)))?;
        self.zone = Some(zone);
        self.take(length).map(drop)
    }

    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        (*self.fields[field as usize].get_or_insert(value) == value).then_some(())
    }

    fn get(&self, field: Field) -> Option<i64> {
        self.fields[field as usize]
    }

    fn number(&mut self, field: Field, letters: usize, reserved: usize) -> Option<()> {
        let (least, most) = widths(field, letters);
        let is_negative = least != most && self.skip("-");
        let has_plus = letters >= 4 && !is_negative && self.skip("+");
        let available =
            digits(self.rest).0.len().saturating_sub(if least == most { 0 } else { reserved });
        let count = available.clamp(least, most);
        // A year longer than its pattern needs a sign, and only such a year may have a plus.
        if letters >= 4 && !is_negative && has_plus != (count > least) {
            return None;
        }
        let value =
            number(self.take(count)?, least..=most).filter(|&value| value != 0 || !is_negative)?;
        let century =
            if letters == 2 && matches!(field, Field::Year | Field::YearOfEra) { 2000 } else { 0 };
        self.set(field, if is_negative { -value } else { century + value })
    }

    fn day(&self) -> Option<i64> {
        let of_era = self
            .get(Field::YearOfEra)
            .map(|year| if self.is_before_christ { 1 - year } else { year });
        let year = self.get(Field::Year).or(of_era).unwrap_or(1970);
        let (month, day) = (self.get(Field::Month), self.get(Field::Day));
        let Some(ordinal) = self.get(Field::DayOfYear) else {
            return Date { year, month: month.unwrap_or(1), day: day.unwrap_or(1) }.checked_days();
        };
        let days = Date { year, month: 1, day: 1 }.checked_days()? + ordinal.clamp(0, 367) - 1;
        let date = Date::of(days);
        (date == Date { year, month: month.unwrap_or(date.month), day: day.unwrap_or(date.day) })
            .then_some(days)
    }

    fn time(&self) -> Option<i64> {
        let hour = |field, first: i64, count: i64| match self.get(field) {
            Some(hour) => (first..first + count).contains(&hour).then_some(Some(hour % count)),
            None => Some(None),
        };
        let of_day = hour(Field::Hour, 0, 24)?.or(hour(Field::ClockHour, 1, 24)?);
        let of_half = hour(Field::HalfDayHour, 0, 12)?.or(hour(Field::HalfDayClockHour, 1, 12)?);
        let hour = of_day
            .unwrap_or(of_half.unwrap_or(0) + if self.is_afternoon == Some(true) { 12 } else { 0 });
        let agrees = self.is_afternoon.is_none_or(|is_afternoon| is_afternoon == (hour >= 12))
            && of_half.is_none_or(|of_half| of_half == hour % 12);
        let (minute, second) =
            (self.get(Field::Minute).unwrap_or(0), self.get(Field::Second).unwrap_or(0));
        Some(calendar::time_of_day(hour, minute, second).filter(|_| agrees)? + self.micros)
    }
}
