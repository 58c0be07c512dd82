//! Java's date patterns, as far as Spark allows them.

use crate::Result;
use crate::error::invalid;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Field {
    Year,
    YearOfEra,
    Quarter,
    Month,
    Day,
    DayOfYear,
    /// The day of a week that starts with the month.
    AlignedDay,
    Hour,
    /// From 1 to 24.
    ClockHour,
    /// From 0 to 11.
    HalfDayHour,
    /// From 1 to 12.
    HalfDayClockHour,
    Minute,
    Second,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Word {
    Era,
    Quarter,
    Month,
    Weekday,
    HalfDay,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Item {
    Literal(char),
    /// A number and how many letters stood for it.
    Number(Field, usize),
    /// A name, and whether it is written in full.
    Word(Word, bool),
    Fraction(usize),
    /// An offset in one of the five styles of `X`, and whether zero is written as `Z`.
    Offset(usize, bool),
    /// An offset after `GMT`, and whether it is written in full.
    GmtOffset(bool),
    ZoneId,
    /// Such as `PST`, and whether it is written in full.
    ZoneName(bool),
    Optional(Vec<Item>),
}

#[derive(Debug)]
pub(crate) struct DatePattern {
    pub(super) items: Vec<Item>,
    pub(super) has_zone_name: bool,
}

impl DatePattern {
    pub fn for_writing(pattern: &str) -> Result<Self> {
        Self::compile(pattern, "")
    }

    pub fn for_reading(pattern: &str) -> Result<Self> {
        Self::compile(pattern, "EFqQ")
    }

    /// Whether the text depends on the day alone.
    pub fn is_date_only(&self) -> bool {
        use Field::{AlignedDay, Day, DayOfYear, Month, Quarter, Year, YearOfEra};
        self.items.iter().all(|item| match item {
            Item::Number(field, _) => {
                matches!(field, Year | YearOfEra | Quarter | Month | Day | DayOfYear | AlignedDay)
            }
            Item::Word(word, _) => *word != Word::HalfDay,
            _ => matches!(item, Item::Literal(_)),
        })
    }

    fn compile(pattern: &str, forbidden: &str) -> Result<Self> {
        let wrong = |cause: String| invalid!("[INVALID_DATETIME_PATTERN] '{pattern}' has {cause}");
        let has = |letter| pattern.split('\'').step_by(2).any(|part| part.contains(letter));
        let has_era = has('G');
        let (mut items, mut outer) = (Vec::new(), Vec::new());
        let close = |items: &mut Vec<Item>, parent| {
            let section = std::mem::replace(items, parent);
            items.push(Item::Optional(section));
        };
        let mut chars = pattern.chars().peekable();
        while let Some(first) = chars.next() {
            match first {
                '\'' if chars.next_if_eq(&'\'').is_some() => items.push(Item::Literal('\'')),
                '\'' => loop {
                    match chars.next().ok_or_else(|| wrong("an unclosed quotation".into()))? {
                        '\'' if chars.next_if_eq(&'\'').is_none() => break,
                        quoted => items.push(Item::Literal(quoted)),
                    }
                },
                '[' if outer.len() == Self::MOST_SECTIONS => {
                    return Err(wrong("too many sections".into()));
                }
                '[' => outer.push(std::mem::take(&mut items)),
                ']' => {
                    close(&mut items, outer.pop().ok_or_else(|| wrong("']' without '['".into()))?)
                }
                '{' | '}' | '#' => return Err(wrong(format!("the reserved character '{first}'"))),
                letter if letter.is_ascii_alphabetic() => {
                    let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&letter)).count();
                    let item = item(letter, count, has_era).filter(|_| !forbidden.contains(letter));
                    let run = || {
                        format!(
                            "'{}', which Spark does not allow",
                            letter.to_string().repeat(count)
                        )
                    };
                    items.push(item.ok_or_else(|| wrong(run()))?);
                }
                other => items.push(Item::Literal(other)),
            }
        }
        while let Some(parent) = outer.pop() {
            close(&mut items, parent);
        }
        Ok(Self { items, has_zone_name: has('z') })
    }

    const MOST_SECTIONS: usize = 100;
}

fn item(letter: char, count: usize, has_era: bool) -> Option<Item> {
    let number = |field| Item::Number(field, count);
    let word = |word| Item::Word(word, count == 4);
    Some(match (letter, count) {
        ('y', 1..=6) => number(if has_era { Field::YearOfEra } else { Field::Year }),
        ('Q' | 'q', 1..=2) => number(Field::Quarter),
        ('M' | 'L', 1..=2) => number(Field::Month),
        ('d', 1..=2) => number(Field::Day),
        ('D', 1..=3) => number(Field::DayOfYear),
        ('F', 1) => number(Field::AlignedDay),
        ('H', 1..=2) => number(Field::Hour),
        ('k', 1..=2) => number(Field::ClockHour),
        ('K', 1..=2) => number(Field::HalfDayHour),
        ('h', 1..=2) => number(Field::HalfDayClockHour),
        ('m', 1..=2) => number(Field::Minute),
        ('s', 1..=2) => number(Field::Second),
        ('G', 1..=4) => word(Word::Era),
        ('Q' | 'q', 3..=4) => word(Word::Quarter),
        ('M' | 'L', 3..=4) => word(Word::Month),
        ('E', 1..=4) => word(Word::Weekday),
        ('a', 1) => word(Word::HalfDay),
        ('S', 1..=9) => Item::Fraction(count),
        ('X' | 'x', 1..=5) => Item::Offset(count, letter == 'X'),
        ('Z', 1..=3) => Item::Offset(2, false),
        ('Z', 5) => Item::Offset(5, true),
        ('Z', 4) | ('O', 1 | 4) => Item::GmtOffset(count == 4),
        ('z', 1..=4) => Item::ZoneName(count == 4),
        ('V', 2) => Item::ZoneId,
        _ => return None,
    })
}

impl Word {
    /// The word for a value that counts from zero.
    pub(super) fn spelling(self, value: usize, is_full: bool) -> Option<&'static str> {
        use super::calendar::{MONTHS, WEEKDAYS};
        let names: &[&str] = match (self, is_full) {
            (Self::Era, false) => &["BC", "AD"],
            (Self::Era, true) => &["Before Christ", "Anno Domini"],
            (Self::Quarter, false) => &["Q1", "Q2", "Q3", "Q4"],
            (Self::Quarter, true) => &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"],
            (Self::HalfDay, _) => &["AM", "PM"],
            (Self::Month, _) => &MONTHS,
            (Self::Weekday, _) => &WEEKDAYS,
        };
        names.get(value).map(|name| if is_full { name } else { &name[..name.len().min(3)] })
    }
}
