//! Constants: numbers, strings, typed text and bound parameters.

use std::str::FromStr;

use super::Parser;
use crate::lexer::Kind;
use crate::script::value_of;
use crate::{DataType, Literal, Result};

pub(super) const MAX_PRECISION: u8 = 38;

impl Parser<'_> {
    /// Reads a constant if one comes next.
    pub(super) fn constant(&mut self) -> Result<Option<Literal>> {
        let (token, next) = (self.peek(), self.ahead(1));
        let literal = match token.kind {
            Kind::Number => self.numeric_literal("")?,
            Kind::Symbol if token.is("-") && next.kind == Kind::Number => {
                self.take();
                self.numeric_literal("-")?
            }
            Kind::Symbol if token.is(":") => self.parameter()?,
            Kind::Symbol if token.is("?") => self.positional_parameter()?,
            Kind::String => Literal::String(self.string()?),
            Kind::Word if self.at_interval() => self.interval()?,
            Kind::Word if self.eat("NULL") => Literal::Null,
            Kind::Word if self.eat("TRUE") => Literal::Boolean(true),
            Kind::Word if self.eat("FALSE") => Literal::Boolean(false),
            Kind::Word if next.kind == Kind::String || next.is(":") => return self.typed_literal(),
            _ => return Ok(None),
        };
        Ok(Some(literal))
    }

    pub(super) fn parameter(&mut self) -> Result<Literal> {
        self.expect(":")?;
        let name = self.name()?;
        if let Some(value) = value_of(self.parameters, &name) {
            self.markers += 1;
            return Ok(value.clone());
        }
        self.position -= 2;
        let given: Vec<&str> = self.parameters.keys().map(String::as_str).collect();
        let hint = match given.as_slice() {
            [] => "no parameters were given".to_owned(),
            names => format!("the parameters are {}", names.join(", ")),
        };
        self.invalid(format!("the parameter :{name} has no value; {hint}"))
    }

    /// The nth `?` takes the parameter whose name is the number n, from one.
    fn positional_parameter(&mut self) -> Result<Literal> {
        let number = self.tokens[..=self.position].iter().filter(|token| token.is("?")).count();
        let Some(value) = self.parameters.get(&number.to_string()) else {
            return self.invalid(format!("[UNBOUND_SQL_PARAMETER] ? number {number} has no value"));
        };
        self.take();
        self.markers += 1;
        Ok(value.clone())
    }

    fn typed_literal(&mut self) -> Result<Option<Literal>> {
        self.refuse(&["TIME"], " as a type")?;
        if self.eat("X") {
            let bytes = decode_hex(&self.string()?);
            return match bytes {
                Some(bytes) => Ok(Some(Literal::Binary(bytes))),
                None => self.invalid("X'...' may hold only hexadecimal digits"),
            };
        }
        if !self.peek().is_any(&["DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ"]) {
            return Ok(None);
        }
        let data_type: DataType = self.data_type()?;
        let text = self.string()?;
        Ok(Some(Literal::Typed { data_type, text }))
    }

    fn numeric_literal(&mut self, sign: &str) -> Result<Literal> {
        let written = format!("{sign}{}", self.peek().text);
        let Some(literal) = parse_number(&written.to_uppercase()) else {
            return self.invalid(format!("the number {written:.60} is too large for its type"));
        };
        self.take();
        Ok(literal)
    }

    /// A bare number, such as a type's length.
    pub(super) fn number<T: FromStr>(&mut self) -> Result<T> {
        match self.peek().text.parse() {
            Ok(number) if self.peek().kind == Kind::Number => {
                self.take();
                Ok(number)
            }
            _ => self.expected("a number in range"),
        }
    }

    /// Strings side by side are one string. A parameter may stand for it.
    pub(super) fn string(&mut self) -> Result<String> {
        if self.at(":") {
            return match self.parameter()? {
                Literal::String(text) => Ok(text),
                _ => self.invalid("this parameter must be text"),
            };
        }
        if self.peek().kind != Kind::String {
            return self.expected("a string");
        }
        let mut text = String::new();
        while self.peek().kind == Kind::String {
            text.push_str(&self.single_string());
        }
        Ok(text)
    }

    pub(super) fn single_string(&mut self) -> String {
        let written = self.take().text;
        match written.as_bytes()[0] {
            b'r' | b'R' => written[2..written.len() - 1].to_owned(),
            quote => unescape(&written[1..written.len() - 1], char::from(quote)),
        }
    }
}

fn parse_number(text: &str) -> Option<Literal> {
    let digits = text.trim_end_matches(['Y', 'S', 'L', 'F', 'D', 'B']);
    let double = || digits.parse().ok().filter(|n: &f64| n.is_finite());
    match &text[digits.len()..] {
        "Y" => digits.parse().ok().map(Literal::Byte),
        "S" => digits.parse().ok().map(Literal::Short),
        "L" => digits.parse().ok().map(Literal::Long),
        "F" => digits.parse().ok().filter(|n: &f32| n.is_finite()).map(Literal::Float),
        "D" => double().map(Literal::Double),
        "BD" => parse_decimal(digits),
        _ if digits.contains('E') => double().map(Literal::Double),
        _ => (digits.parse().ok().map(Literal::Int))
            .or_else(|| digits.parse().ok().map(Literal::Long))
            .or_else(|| parse_decimal(digits)),
    }
}

pub(crate) fn parse_decimal(text: &str) -> Option<Literal> {
    let (mantissa, exponent) = text.split_once('E').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut unscaled: i128 = format!("{whole}{fraction}").parse().ok()?;
    let scale = i64::try_from(fraction.len()).ok()? - i64::from(exponent.parse::<i32>().ok()?);
    if scale < 0 {
        unscaled = unscaled.checked_mul(10_i128.checked_pow(u32::try_from(-scale).ok()?)?)?;
    }
    let scale = u8::try_from(scale.max(0)).ok()?;
    let digits = u8::try_from(unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) + 1).ok()?;
    let precision = digits.max(scale);
    (precision <= MAX_PRECISION).then_some(Literal::Decimal { unscaled, precision, scale })
}

fn decode_hex(text: &str) -> Option<Vec<u8>> {
    let digits = text.chars().map(|digit| u8::try_from(digit.to_digit(16)?).ok());
    let digits: Vec<u8> = digits.collect::<Option<_>>()?;
    let pairs = digits.rchunks(2).rev();
    Some(pairs.map(|pair| pair.iter().fold(0, |byte, digit| byte << 4 | digit)).collect())
}

/// Works in UTF-16, because two `\u` escapes may make one character.
fn unescape(text: &str, quote: char) -> String {
    let mut units: Vec<u16> = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        let mut value = first;
        if first == quote {
            rest = &rest[1..];
        } else if first == '\\' {
            if let Some((code, length)) = numeric_escape(rest) {
                match char::from_u32(code) {
                    Some(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
                    None => units.push(u16::try_from(code).unwrap_or(u16::from(b'?'))),
                }
                rest = &rest[length..];
                continue;
            }
            let escaped = rest.chars().next().unwrap_or(first);
            rest = &rest[escaped.len_utf8().min(rest.len())..];
            // LIKE needs to see these two escapes itself.
            if matches!(escaped, '%' | '_') {
                units.push(u16::from(b'\\'));
            }
            value = match escaped {
                '0' => '\0',
                'b' => '\u{8}',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'Z' => '\u{1a}',
                other => other,
            };
        }
        units.extend_from_slice(value.encode_utf16(&mut [0; 2]));
    }
    char::decode_utf16(units).map(|c| c.unwrap_or('?')).collect()
}

/// The code and length of `u0041`, `U00000041` or `101` after a backslash.
fn numeric_escape(text: &str) -> Option<(u32, usize)> {
    let (digits, radix) = match text.as_bytes().first()? {
        b'u' => (1..5, 16),
        b'U' => (1..9, 16),
        b'0' | b'1' => (0..3, 8),
        _ => return None,
    };
    let length = digits.end;
    let digits = text.get(digits).filter(|d| !d.starts_with('+'))?;
    Some((u32::from_str_radix(digits, radix).ok()?, length))
}
