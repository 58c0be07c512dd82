//! Decimals to and from text by a format such as `$9,990.00`.

use crate::call::Call;
use crate::decimal::{self, MAX_PRECISION};
use crate::error::{bad_data, unsupported};
use crate::registry::Function as F;
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("to_char to_varchar", 2..=2, |c| match c.ty(0) {
        Type::Binary => Err(unsupported!("{} of binary", c.name)),
        ty if ty.is_datetime() => c.call("date_format", [c.arg(0), c.arg(1)]),
        _ => write(c.shown_as("to_char")),
    }),
    F::scalar("to_number try_to_number", 2..=2, |c| {
        let c = c.takes(&[Type::String])?;
        let format = Format::parse(c.constant(1)?.str())?;
        c.rows(Type::Decimal(format.precision, format.scale), move |v| {
            let wrong =
                || bad_data!("[INVALID_FORMAT] '{}' does not match '{}'", v[0].str(), v[1].str());
            Ok(format.read(v[0].str()).ok_or_else(wrong)?.into())
        })
    }),
];

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    None,
    /// With whether a plus is written too.
    Before(bool),
    After(bool),
    Brackets,
}

impl Sign {
    /// The sign of a format, and the rest of it.
    fn of(format: &str) -> (Self, &str) {
        let before = |mark, has_plus| Some((Self::Before(has_plus), format.strip_prefix(mark)?));
        let after = |mark, sign| Some((sign, format.strip_suffix(mark)?));
        (before("S", true).or(before("MI", false)))
            .or(after("S", Self::After(true)).or(after("MI", Self::After(false))))
            .or(after("PR", Self::Brackets))
            .unwrap_or((Self::None, format))
    }

    /// The number without its sign, and whether it is negative.
    fn split(self, text: &str) -> (&str, bool) {
        let (negative, positive) = match self {
            Self::None => (None, None),
            Self::Before(plus) => (text.strip_prefix('-'), text.strip_prefix('+').filter(|_| plus)),
            Self::After(plus) => (text.strip_suffix('-'), text.strip_suffix('+').filter(|_| plus)),
            Self::Brackets => (text.strip_prefix('<').and_then(|it| it.strip_suffix('>')), None),
        };
        (negative.or(positive).unwrap_or(text), negative.is_some())
    }
}

/// Digits with commas and a point, perhaps after a dollar and perhaps with a sign.
struct Format {
    sign: Sign,
    currency: &'static str,
    /// `0`, `9` and commas.
    whole: String,
    precision: u8,
    scale: u8,
}

impl Format {
    fn parse(written: &str) -> Result<Self> {
        let format = written.to_ascii_uppercase().replace('G', ",").replace('D', ".");
        let (sign, format) = Sign::of(&format);
        let digits = format.strip_prefix('$').unwrap_or(format);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_digits = |group: &str| {
            !group.is_empty() && group.bytes().all(|byte| matches!(byte, b'0' | b'9'))
        };
        let precision = whole.replace(',', "").len() + fraction.len();
        let is_plain = whole.split(',').all(is_digits) && (is_digits(fraction) || whole == digits);
        if !is_plain || precision > MAX_PRECISION.into() {
            return Err(unsupported!("the number format '{written}'"));
        }
        let currency = if format.starts_with('$') { "$" } else { "" };
        Ok(Self {
            sign,
            currency,
            whole: whole.into(),
            precision: precision as u8,
            scale: fraction.len() as u8,
        })
    }

    fn read(&self, text: &str) -> Option<i128> {
        let text = text.replace(char::is_whitespace, "");
        let (text, is_negative) = self.sign.split(&text);
        let number = text.strip_prefix(self.currency)?;
        let (whole, fraction) =
            number.split_once('.').filter(|_| self.scale > 0).unwrap_or((number, ""));
        let fits = |digits: &str, most: usize| {
            digits.len() <= most && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        let mut groups = whole.rsplit(',');
        for expected in self.whole.rsplit(',') {
            let group = groups.next().unwrap_or("");
            if !fits(group, expected.len())
                || (expected.starts_with('0') && group.len() < expected.len())
            {
                return None;
            }
        }
        (groups.next().is_none() && fits(fraction, self.scale.into())).then_some(())?;
        let digits = decimal::parse(&number.replace(',', ""), self.precision, self.scale)?;
        Some(if is_negative { -digits } else { digits })
    }
}

fn write(c: Call) -> Result<Typed> {
    let (precision, scale) = c.ty(0).digits();
    let c = c.takes(&[Type::Decimal(precision, scale), Type::String])?;
    let format = Format::parse(c.constant(1)?.str())?;
    if matches!(format.sign, Sign::Before(_) | Sign::Brackets) {
        return Err(unsupported!("to_char with a sign before the number"));
    }
    c.text(move |v, out| {
        let (mut exact, places) = (String::new(), usize::from(format.scale));
        decimal::write(v[0].decimal().abs(), scale, &mut exact);
        let (whole, fraction) = exact.split_once('.').unwrap_or((&exact, ""));
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let width = usize::from(format.precision) - places;
        // Nothing is rounded: a number that does not fit is shown as hashes.
        let (whole, fraction) = if whole.len() > width || fraction.len() > places {
            ("#".repeat(width), "#".repeat(places))
        } else {
            let whole = if whole.is_empty() && places > 0 { "0" } else { whole };
            (format!("{whole:>width$}"), format!("{fraction:0<places$}"))
        };
        out.push_str(format.currency);
        let mut digits = whole.chars();
        for (index, group) in format.whole.split(',').enumerate() {
            out.extend((index > 0).then(|| if out.ends_with([' ', '#']) { ' ' } else { ',' }));
            let filler = if group.starts_with('0') { '0' } else { ' ' };
            out.extend(
                digits
                    .by_ref()
                    .take(group.len())
                    .map(|digit| if digit == ' ' { filler } else { digit }),
            );
        }
        out.extend((places > 0).then_some(".").into_iter().chain([fraction.as_str()]));
        if let Sign::After(has_plus) = format.sign {
            let positive = if has_plus { '+' } else { ' ' };
            out.push(if v[0].decimal() < 0 { '-' } else { positive });
        }
        Ok(())
    })
}
