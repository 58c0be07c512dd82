//! Decimals as 128-bit digits with a scale.

use std::fmt::Write;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{Signed, ToPrimitive};

use crate::Type;

pub(crate) const MAX_PRECISION: u8 = 38;

const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Ten to a power of at most 38.
#[inline]
pub(crate) fn power(exponent: u8) -> i128 {
    POWERS[usize::from(exponent)]
}

#[inline]
pub(crate) fn fit(digits: i128, precision: u8) -> Option<i128> {
    (digits.unsigned_abs() < power(precision).unsigned_abs()).then_some(digits)
}

/// How many digits a number has.
pub(crate) fn width(digits: i128) -> u8 {
    digits.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1)
}

pub(crate) fn bounded(precision: u8, scale: u8) -> Type {
    Type::Decimal(precision.min(MAX_PRECISION), scale.min(MAX_PRECISION))
}

/// The type of an arithmetic result, which gives up decimal places, down to six, for whole digits.
pub(crate) fn adjusted(precision: u8, scale: u8) -> (u8, u8) {
    if precision <= MAX_PRECISION {
        return (precision, scale);
    }
    (MAX_PRECISION, MAX_PRECISION.saturating_sub(precision - scale).max(scale.min(6)))
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rounding {
    HalfUp,
    HalfEven,
    Floor,
    Ceiling,
}

/// Divides by a number other than zero.
#[inline]
pub(crate) fn divide(dividend: i128, divisor: i128, rounding: Rounding) -> i128 {
    // Dividing 64-bit numbers is several times faster.
    let quotient = match (i64::try_from(dividend), i64::try_from(divisor)) {
        (Ok(a), Ok(b)) if b != -1 => i128::from(a / b),
        _ => dividend / divisor,
    };
    let rest = (dividend - quotient * divisor).unsigned_abs();
    let (is_negative, missing) = ((dividend < 0) != (divisor < 0), divisor.unsigned_abs() - rest);
    let rounds_away = match rounding {
        Rounding::HalfUp => rest >= missing,
        Rounding::HalfEven => rest > missing || (rest == missing && quotient % 2 != 0),
        Rounding::Floor => rest > 0 && is_negative,
        Rounding::Ceiling => rest > 0 && !is_negative,
    };
    quotient + i128::from(rounds_away) * if is_negative { -1 } else { 1 }
}

/// Multiplies by a power of ten, rounding if the exponent is negative.
#[inline]
pub(crate) fn shift(digits: i128, exponent: i64, rounding: Rounding) -> Option<i128> {
    match POWERS.get(exponent.unsigned_abs() as usize) {
        _ if exponent == 0 || digits == 0 => Some(digits),
        Some(&factor) if exponent > 0 => digits.checked_mul(factor),
        Some(&factor) => Some(divide(digits, factor, rounding)),
        None if exponent > 0 => None,
        None => Some(divide(digits.signum(), 10, rounding)),
    }
}

pub(crate) fn rescale(digits: i128, from: u8, precision: u8, scale: u8) -> Option<i128> {
    fit(shift(digits, i64::from(scale) - i64::from(from), Rounding::HalfUp)?, precision)
}

/// The digits times ten to a power, without a limit.
pub(crate) fn big(digits: i128, exponent: u8) -> BigInt {
    BigInt::from(digits) * BigInt::from(10).pow(exponent.into())
}

/// Divides, rounding half up.
pub(crate) fn divide_big(dividend: &BigInt, divisor: &BigInt) -> Option<i128> {
    let magnitude: BigInt = (dividend.abs() * 2 + divisor.abs()) / (divisor.abs() * 2);
    (magnitude * dividend.signum() * divisor.signum()).to_i128()
}

/// `dividend × 10^exponent ÷ divisor`, rounded half up. The divisor is not zero.
pub(crate) fn quotient(dividend: i128, exponent: u8, divisor: i128) -> Option<i128> {
    match shift(dividend, exponent.into(), Rounding::HalfUp) {
        Some(dividend) => Some(divide(dividend, divisor, Rounding::HalfUp)),
        None => divide_big(&big(dividend, exponent), &divisor.into()),
    }
}

/// Reads a number with an optional sign, point and exponent, rounding half up.
pub(crate) fn parse(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, i64::from(exponent.parse::<i32>().ok()?)),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + exponent + i64::from(scale);
    let mut number: i128 = 0;
    for (position, digit) in (0..=kept).zip(digits()) {
        number = if position < kept {
            number.checked_mul(10)?.checked_add((digit - b'0').into())?
        } else {
            number.checked_add((digit >= b'5').into())?
        };
    }
    let missing = (kept - (whole.len() + fraction.len()) as i64).max(0);
    let number = fit(shift(number, missing, Rounding::HalfUp)?, precision)?;
    Some(if mantissa.starts_with('-') { -number } else { number })
}

/// The digits of a double to so many places, if they are sure without looking at its text.
#[inline]
pub(crate) fn clear_digits(number: f64, places: u8) -> Option<i64> {
    let scaled = number * *POWERS[..=15].get(usize::from(places))? as i64 as f64;
    // A cast truncates without a call into the C library.
    let nearest = (scaled + 0.5_f64.copysign(scaled)) as i64;
    let is_far_from_tie = scaled.abs() < 1e11 && (scaled - nearest as f64).abs() < 0.499;
    is_far_from_tie.then_some(nearest)
}

/// The decimal nearest to a finite double as Java prints it.
pub(crate) fn from_double(number: f64, precision: u8, scale: u8) -> Option<i128> {
    if let Some(digits) = clear_digits(number, scale) {
        return fit(digits.into(), precision);
    }
    let (digits, exponent) = crate::cast::float::digits(number, false);
    fit(shift(digits.into(), i64::from(exponent) + i64::from(scale), Rounding::HalfUp)?, precision)
}

#[inline]
pub(crate) fn to_double(digits: i128, scale: u8) -> f64 {
    // Both sides are exact here, so the one division rounds correctly.
    if digits.unsigned_abs() < 1 << 53 && scale <= 18 {
        return digits as i64 as f64 / power(scale) as i64 as f64;
    }
    format!("{digits}e-{scale}").parse().unwrap_or(f64::NAN)
}

pub(crate) fn write(digits: i128, scale: u8, out: &mut String) {
    let sign = if digits < 0 { "-" } else { "" };
    let _ = write!(out, "{sign}{:01$}", digits.unsigned_abs(), usize::from(scale) + 1);
    if scale > 0 {
        out.insert(out.len() - usize::from(scale), '.');
    }
}

/// Writes as Java's `BigDecimal` does, with an exponent for numbers under a millionth.
pub(crate) fn write_scientific(digits: i128, scale: u8, out: &mut String) {
    let exponent = i32::from(width(digits)) - 1 - i32::from(scale);
    if exponent >= -6 {
        return write(digits, scale, out);
    }
    write(digits, width(digits) - 1, out);
    let _ = write!(out, "E{exponent}");
}
