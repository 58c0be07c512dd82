//! JSON as Spark's parser takes it: with single quotes, repeated keys and anything after the value.
//!
//! Each method gives `None` for text that is not JSON.

use std::borrow::Cow;

use crate::formats::find_any;

/// What is allowed beyond standard JSON.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub single_quotes: bool,
    /// Within strings.
    pub control_characters: bool,
    /// `NaN` and `Infinity`.
    pub special_numbers: bool,
    pub any_escape: bool,
    pub comments: bool,
    pub bare_names: bool,
    pub leading_zeros: bool,
}

impl Dialect {
    /// For the functions that take a path or a key.
    pub const PATHS: Self = Self {
        single_quotes: true,
        control_characters: true,
        special_numbers: false,
        any_escape: false,
        comments: false,
        bare_names: false,
        leading_zeros: false,
    };
}

/// A whole value, or the start of one whose contents come next.
pub(super) enum Token<'a> {
    Null,
    Bool(bool),
    /// As it was written, since the type that is wanted decides how it is read.
    Number(&'a str),
    Text(Cow<'a, str>),
    Array,
    Object,
}

pub(super) const SPECIAL_NUMBERS: [&str; 6] =
    ["NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"];

pub(super) const ESCAPES: [(char, char); 7] = [
    ('"', '"'),
    ('\\', '\\'),
    ('\n', 'n'),
    ('\r', 'r'),
    ('\t', 't'),
    ('\u{8}', 'b'),
    ('\u{c}', 'f'),
];

/// Spark's parser gives up beyond this too.
const MOST_DEPTH: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    /// Whether a member's name has been read, and nothing of its value.
    awaits_value: bool,
    dialect: Dialect,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        Self { text, at: 0, depth: 0, awaits_value: false, dialect }
    }

    pub fn is_at_top(&self) -> bool {
        self.depth == 0
    }

    /// Says once whether reading failed between a member's name and its value.
    pub fn take_missing_value(&mut self) -> bool {
        std::mem::take(&mut self.awaits_value)
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The next byte that is not blank.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                b'/' if self.dialect.comments && self.skip_comment() => {}
                next => return Some(next),
            }
        }
    }

    #[cold]
    fn skip_comment(&mut self) -> bool {
        let rest = &self.text[self.at..];
        let length = match rest.strip_prefix("/*") {
            Some(inside) => inside.find("*/").map(|end| end + 4),
            None => rest.starts_with("//").then(|| rest.find(['\n', '\r']).unwrap_or(rest.len())),
        };
        length.map(|length| self.at += length).is_some()
    }

    #[inline(always)]
    fn accept(&mut self, expected: u8) -> bool {
        let is_next = self.peek() == Some(expected);
        self.at += usize::from(is_next);
        is_next
    }

    #[inline(always)]
    pub fn token(&mut self) -> Option<Token<'a>> {
        let token = match self.peek()? {
            b'"' | b'\'' => self.text().map(Token::Text),
            opening @ (b'[' | b'{') => {
                self.at += 1;
                Some(if opening == b'[' { Token::Array } else { Token::Object })
            }
            _ => Some(self.word()?),
        };
        self.awaits_value = false;
        token
    }

    /// Reads a value, and gives it as it was written.
    pub fn source(&mut self) -> Option<&'a str> {
        self.peek()?;
        let start = self.at;
        self.skip()?;
        Some(&self.text[start..self.at])
    }

    pub fn skip(&mut self) -> Option<()> {
        let token = self.token()?;
        self.skip_contents(&token)
    }

    pub fn skip_contents(&mut self, token: &Token) -> Option<()> {
        match token {
            Token::Array => self.skip_nested(true),
            Token::Object => self.skip_nested(false),
            _ => Some(()),
        }
    }

    #[recursive::recursive]
    fn skip_nested(&mut self, is_array: bool) -> Option<()> {
        if is_array { self.elements(Self::skip) } else { self.members(|lexer, _| lexer.skip()) }
    }

    /// After the start of an array. `read` must read one value.
    #[inline]
    pub fn elements(&mut self, read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.list(b']', read)
    }

    /// After the start of an object. `read` must read the value of the member that it is told of.
    #[inline]
    pub fn members(
        &mut self,
        mut read: impl FnMut(&mut Self, Cow<'a, str>) -> Option<()>,
    ) -> Option<()> {
        self.list(b'}', |lexer| {
            let name = lexer.name()?;
            lexer.awaits_value = true;
            lexer.accept(b':').then_some(())?;
            read(lexer, name)
        })
    }

    #[inline]
    fn list(&mut self, close: u8, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= MOST_DEPTH)?;
        if !self.accept(close) {
            read(self)?;
            while self.accept(b',') {
                read(self)?;
            }
            self.accept(close).then_some(())?;
        }
        self.depth -= 1;
        Some(())
    }

    #[inline]
    fn word(&mut self) -> Option<Token<'a>> {
        let rest = &self.text[self.at..];
        let is_end =
            |byte: u8| !byte.is_ascii_alphanumeric() && !matches!(byte, b'+' | b'-' | b'.');
        if let Some(after) = after_number(rest.as_bytes(), self.dialect.leading_zeros)
            && after.first().is_none_or(|next| is_end(*next))
        {
            let number = &rest[..rest.len() - after.len()];
            self.at += number.len();
            return Some(Token::Number(number));
        }
        let word = &rest[..rest.bytes().position(is_end).unwrap_or(rest.len())];
        self.at += word.len();
        match word {
            "null" => Some(Token::Null),
            "true" | "false" => Some(Token::Bool(word == "true")),
            _ => (self.dialect.special_numbers && SPECIAL_NUMBERS.contains(&word))
                .then_some(Token::Number(word)),
        }
    }

    #[inline(always)]
    fn name(&mut self) -> Option<Cow<'a, str>> {
        if !self.dialect.bare_names || matches!(self.peek()?, b'"' | b'\'') {
            return self.text();
        }
        let rest = &self.text[self.at..];
        let is_end = |it: char| it.is_ascii() && !it.is_alphanumeric() && !"_$@#*+-".contains(it);
        let length = rest.find(is_end).filter(|length| *length > 0)?;
        self.at += length;
        Some(rest[..length].into())
    }

    #[inline(always)]
    fn text(&mut self) -> Option<Cow<'a, str>> {
        let quote =
            self.peek().filter(|it| *it == b'"' || *it == b'\'' && self.dialect.single_quotes)?;
        self.at += 1;
        let start = self.plain(quote)?;
        let text = match self.text.as_bytes()[self.at] == quote {
            true => Cow::Borrowed(start),
            false => Cow::Owned(self.rest_of_text(start.into(), quote)?),
        };
        self.at += 1;
        Some(text)
    }

    #[inline(never)]
    fn rest_of_text(&mut self, mut text: String, quote: u8) -> Option<String> {
        while self.text.as_bytes()[self.at] != quote {
            self.escape(&mut text)?;
            text.push_str(self.plain(quote)?);
        }
        Some(text)
    }

    /// Up to a quote or a backslash.
    #[inline(always)]
    fn plain(&mut self, quote: u8) -> Option<&'a str> {
        let (start, least) = (self.at, if self.dialect.control_characters { 0 } else { b' ' });
        let end = find_any(self.text.as_bytes(), start, [quote, b'\\'], least);
        let last = *self.text.as_bytes().get(end)?;
        self.at = end;
        (last >= b' ').then(|| &self.text[start..end])
    }

    fn escape(&mut self, out: &mut String) -> Option<()> {
        let mut units = Vec::new();
        while let Some(code) = self.text[self.at..].strip_prefix("\\u") {
            let code = code.get(..4).filter(|code| !code.starts_with('+'))?;
            units.push(u16::from_str_radix(code, 16).ok()?);
            self.at += 6;
        }
        if units.is_empty() {
            let escaped = self.text[self.at + 1..].chars().next()?;
            let known = ESCAPES.iter().find(|(_, known)| *known == escaped).map(|it| it.0);
            let is_itself = escaped == '/'
                || self.dialect.any_escape
                || escaped == '\'' && self.dialect.single_quotes;
            out.push(known.or(is_itself.then_some(escaped))?);
            self.at += 1 + escaped.len_utf8();
        }
        out.extend(char::decode_utf16(units).map(|letter| letter.unwrap_or('?')));
        Some(())
    }
}

/// What follows the number that the text starts with.
#[inline(always)]
pub(super) fn after_number(text: &[u8], leading_zeros: bool) -> Option<&[u8]> {
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then(|| &text[count..])
    }
    let mut rest = match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0', rest @ ..] if !leading_zeros => rest,
        other => after_digits(other)?,
    };
    if let [b'.', fraction @ ..] = rest {
        rest = after_digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', power @ ..] | [b'e' | b'E', power @ ..] => after_digits(power),
        _ => Some(rest),
    }
}
