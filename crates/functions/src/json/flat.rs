//! A quick way through the commonest records: standard JSON objects of scalars without escapes.
//!
//! Records mostly spell their members alike, so all that leads from one value to the next is
//! checked by one comparison with the last record. Anything unusual is left to the lexer.

use std::borrow::Cow;
use std::collections::HashMap;

use super::lexer::{Token, after_number};
use crate::formats::find_any;

/// Past this many more unusual records than usual ones, no more are tried.
const PATIENCE: isize = 16;

pub(super) struct FlatRecords<'a> {
    /// The first stands for the start of a record.
    members: Vec<Member<'a>>,
    by_name: HashMap<&'a str, usize>,
    credit: isize,
}

#[derive(Clone, Copy, Default)]
struct Member<'a> {
    column: Option<usize>,
    /// The text that last led from its value to another's, and whose that was.
    next: Option<(&'a [u8], usize)>,
}

impl<'a> FlatRecords<'a> {
    pub fn new() -> Self {
        Self { members: vec![Member::default()], by_name: HashMap::new(), credit: PATIENCE }
    }

    /// For when `column_of` is to give other answers.
    pub fn forget_columns(&mut self) {
        *self = Self { credit: self.credit, ..Self::new() };
    }

    /// Gives `take` each value with its column. False if the record is unusual or `take` declines.
    #[inline(always)]
    pub fn read(
        &mut self,
        line: &'a str,
        column_of: impl Fn(&str) -> Option<usize>,
        take: impl FnMut(Option<usize>, Token<'a>) -> Option<()>,
    ) -> bool {
        let is_usual = self.credit > 0 && self.members_of(line, column_of, take).is_some();
        self.credit += if is_usual { 1 } else { -1 };
        is_usual
    }

    #[inline(always)]
    fn members_of(
        &mut self,
        line: &'a str,
        column_of: impl Fn(&str) -> Option<usize>,
        mut take: impl FnMut(Option<usize>, Token<'a>) -> Option<()>,
    ) -> Option<()> {
        let (mut at, mut member) = (0, 0);
        loop {
            let rest = &line.as_bytes()[at..];
            let lead;
            (lead, member) = match self.members[member].next {
                Some((lead, next)) if starts_with(rest, lead) => (lead, next),
                _ if member > 0 && without_blanks(rest).first() == Some(&b'}') => return Some(()),
                _ => self.learn(member, &line[at..], &column_of)?,
            };
            let token;
            (token, at) = scalar(line, at + lead.len())?;
            take(self.members[member].column, token)?;
        }
    }

    #[cold]
    fn learn(
        &mut self,
        after: usize,
        text: &'a str,
        column_of: &dyn Fn(&str) -> Option<usize>,
    ) -> Option<(&'a [u8], usize)> {
        let past = |at: usize, mark: &[u8]| {
            let rest = without_blanks(&text.as_bytes()[at..]).strip_prefix(mark)?;
            Some(text.len() - without_blanks(rest).len())
        };
        let opening = past(0, if after == 0 { b"{" } else { b"," })?;
        let (Token::Text(Cow::Borrowed(name)), end) = scalar(text, opening)? else {
            return None;
        };
        let lead = &text.as_bytes()[..past(end, b":")?];
        let member = *self.by_name.entry(name).or_insert_with(|| {
            self.members.push(Member { column: column_of(name), next: None });
            self.members.len() - 1
        });
        Some(*self.members[after].next.insert((lead, member)))
    }
}

/// The value at `at`, and where it ends. What follows it is checked with the next member.
#[inline(always)]
fn scalar(line: &str, at: usize) -> Option<(Token<'_>, usize)> {
    let bytes = line.as_bytes();
    Some(match bytes[at..] {
        [b'"', ..] => {
            let end = find_any(bytes, at + 1, [b'"', b'\\'], b' ');
            (bytes.get(end) == Some(&b'"')).then_some(())?;
            (Token::Text(line[at + 1..end].into()), end + 1)
        }
        [b't', b'r', b'u', b'e', ..] => (Token::Bool(true), at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => (Token::Bool(false), at + 5),
        [b'n', b'u', b'l', b'l', ..] => (Token::Null, at + 4),
        _ => {
            let end = bytes.len() - after_number(&bytes[at..], false)?.len();
            (Token::Number(&line[at..end]), end)
        }
    })
}

fn without_blanks(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] = text {
        text = rest;
    }
    text
}

/// Compares a short text without a call.
#[inline(always)]
fn starts_with(text: &[u8], start: &[u8]) -> bool {
    let Some(own) = text.get(..start.len()) else { return false };
    match start.len() {
        4..8 => {
            own.first_chunk::<4>() == start.first_chunk()
                && own.last_chunk::<4>() == start.last_chunk()
        }
        8..=16 => {
            own.first_chunk::<8>() == start.first_chunk()
                && own.last_chunk::<8>() == start.last_chunk()
        }
        _ => own == start,
    }
}
