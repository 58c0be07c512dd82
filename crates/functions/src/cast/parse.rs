//! Reads booleans and numbers from strings as Spark's casts do.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::Result;
use crate::error::unsupported;

/// Removes spaces and ASCII control characters from both ends.
pub(crate) fn trim_blanks(text: &str) -> &str {
    text.trim_matches(|c: char| c == ' ' || c.is_ascii_control())
}

pub(super) fn trim_like_java(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    match trim_blanks(text).to_ascii_lowercase().as_str() {
        "t" | "true" | "y" | "yes" | "1" => Some(true),
        "f" | "false" | "n" | "no" | "0" => Some(false),
        _ => None,
    }
}

pub(super) fn integer(text: &str, drops_fraction: bool) -> Option<i64> {
    let text = trim_blanks(text);
    match text.split_once('.') {
        None => text.parse().ok(),
        Some((_, fraction)) if !drops_fraction || !fraction.bytes().all(|b| b.is_ascii_digit()) => {
            None
        }
        Some(("" | "+" | "-", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
    }
}

pub(super) fn floating(text: &str, is_single: bool) -> Result<Option<f64>> {
    let text = trim_like_java(text);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with(|c: char| c.is_ascii_alphabetic()) {
        // Only Java's own spelling of NaN takes a sign.
        let is_known =
            !unsigned.eq_ignore_ascii_case("nan") || unsigned == text || unsigned == "NaN";
        let number = text.parse::<f64>().ok().filter(|_| is_known);
        return Ok(number.map(crate::value::normalize));
    }
    if (unsigned.starts_with("0x") || unsigned.starts_with("0X")) && unsigned.contains(['p', 'P']) {
        return Err(unsupported!("the hexadecimal floating-point number '{text}'"));
    }
    let text = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    Ok(if is_single { text.parse::<f32>().ok().map(f64::from) } else { text.parse().ok() })
}

/// As Java itself reads one, without the other spellings of NaN and infinity that a cast allows.
#[inline]
pub(crate) fn java_float(text: &str, is_single: bool) -> Result<Option<f64>> {
    if !is_single
        && text.as_bytes().last().is_some_and(u8::is_ascii_digit)
        && let Ok(number) = text.parse()
    {
        return Ok(Some(number));
    }
    let is_spelt = |number: &f64| {
        number.is_finite()
            || text.contains(|letter: char| letter.is_ascii_digit())
            || ["NaN", "Infinity"].iter().any(|word| text.contains(word))
    };
    Ok(floating(text, is_single)?.filter(is_spelt))
}

/// Java's numbers may have the digits of any script, which Unicode lists in runs from zero to nine.
pub(crate) fn with_ascii_digits(text: &str) -> Cow<'_, str> {
    static DIGIT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\d").ok());
    if text.is_ascii() {
        return text.into();
    }
    let is_digit = |letter: &char| {
        let digit = DIGIT.as_ref().filter(|_| letter.len_utf16() == 1);
        digit.is_some_and(|digit| digit.is_match(letter.encode_utf8(&mut [0; 4])))
    };
    let in_ascii = |letter: char| match ('0'..=letter).rev().take_while(is_digit).count() {
        0 => letter,
        place => char::from(b'0' + (place - 1) as u8 % 10),
    };
    text.chars().map(in_ascii).collect()
}
