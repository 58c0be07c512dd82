//! Numbers and other values written to a format.

use std::ops::RangeInclusive;

use bigdecimal::{BigDecimal, RoundingMode};

use super::bounded_size;
use crate::call::Call;
use crate::cast::float;
use crate::cast::text::{self, Style};
use crate::error::{invalid, unsupported};
use crate::registry::{Function as F, MANY};
use crate::value::Value;
use crate::{Result, Type, Typed, Zone};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("format_number", 2..=2, format_number),
    F::scalar("format_string printf", 1..=MANY, format_string),
];

/// Java's `DecimalFormat` writes no more places of a double than this.
const MOST_PLACES: usize = 340;

/// The size of a finite number, as Java prints it.
fn magnitude(value: &Value, ty: &Type) -> BigDecimal {
    let (digits, scale) = match value {
        Value::Float(number) => {
            let (digits, exponent) = float::digits(*number, false);
            (digits.into(), -i64::from(exponent))
        }
        _ => (value.decimal(), ty.digits().1.into()),
    };
    BigDecimal::new(digits.into(), scale).abs()
}

fn is_negative(value: &Value) -> bool {
    value.decimal() < 0 || (value.float().is_sign_negative() && !value.float().is_nan())
}

fn with_commas(number: &str) -> String {
    let whole = number.find('.').unwrap_or(number.len());
    let mut grouped = String::new();
    for (index, digit) in number.char_indices() {
        grouped.extend(
            (index > 0 && index < whole && (whole - index).is_multiple_of(3)).then_some(','),
        );
        grouped.push(digit);
    }
    grouped
}

fn format_number(c: Call) -> Result<Typed> {
    let ty = c.ty(0).clone();
    let is_pattern = *c.ty(1) == Type::String;
    let pattern = c.pattern(1, Layout::parse)?;
    let has_layout = matches!(c.ty(1), Type::Int | Type::String | Type::Null);
    let c = c.require(
        (ty.is_numeric() || ty == Type::Null) && has_layout,
        "a number, and an INT or a pattern",
    )?;
    c.rows(Type::String, move |v| {
        if is_pattern {
            return pattern.with(&v[1], |layout| Ok(layout.apply(&v[0], &ty).into()));
        }
        let places = usize::try_from(v[1].int()).ok().map(|places| places.min(MOST_PLACES));
        let layout = places.map(|places| Layout {
            is_grouped: true,
            least_whole: 1,
            places: places..=places,
            affixes: Default::default(),
        });
        Ok(layout.map(|layout| layout.apply(&v[0], &ty)).into())
    })
}

/// A pattern such as `$#,##0.0#` or `0%`.
struct Layout {
    is_grouped: bool,
    least_whole: usize,
    places: RangeInclusive<usize>,
    /// What comes before the number and after it.
    affixes: [String; 2],
}

impl Layout {
    fn parse(pattern: &str) -> Result<Self> {
        const SYMBOLS: [char; 5] = ['$', '€', '£', '¥', ' '];
        let rest = pattern.trim_start_matches(SYMBOLS);
        let digits = rest.strip_suffix('%').unwrap_or(rest).trim_end_matches(SYMBOLS);
        let affixes = [&pattern[..pattern.len() - rest.len()], &rest[digits.len()..]];
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_plain =
            whole.trim_start_matches(['#', ',']).trim_start_matches(['0', ',']).is_empty()
                && whole.rsplit_once(',').map_or(!whole.is_empty(), |(_, group)| group.len() == 3)
                && fraction.trim_start_matches('0').trim_start_matches('#').is_empty()
                && fraction.len() <= MOST_PLACES
                && !digits.ends_with('.');
        if !is_plain {
            return Err(unsupported!("format_number with the pattern '{pattern}'"));
        }
        let zeros = |part: &str| part.matches('0').count();
        // Without any zero, Java still writes one digit before a point.
        let least_whole =
            zeros(whole).max(usize::from(zeros(pattern) == 0 && pattern.contains('.')));
        Ok(Self {
            is_grouped: whole.contains(','),
            least_whole,
            places: zeros(fraction)..=fraction.len(),
            affixes: affixes.map(str::to_owned),
        })
    }

    fn apply(&self, value: &Value, ty: &Type) -> String {
        let [prefix, suffix] = &self.affixes;
        let (value, factor) = match (value, suffix.ends_with('%')) {
            (Value::Float(number), true) => (&Value::Float(number * 100.0), 1),
            (_, is_percentage) => (value, if is_percentage { 100 } else { 1 }),
        };
        let (sign, most) = (if is_negative(value) { "-" } else { "" }, *self.places.end());
        let rounded = match *value {
            Value::Float(number) if number.is_nan() => return "NaN".to_owned(),
            Value::Float(number) if number.is_infinite() => {
                return format!("{sign}{prefix}∞{suffix}");
            }
            // Java rounds a double by its exact value, but pads its short form with zeros.
            Value::Float(number) if magnitude(value, ty).fractional_digit_count() > most as i64 => {
                format!("{:.most$}", number.abs())
            }
            _ => (magnitude(value, ty) * BigDecimal::from(factor))
                .with_scale_round(most as i64, RoundingMode::HalfEven)
                .to_plain_string(),
        };
        let (whole, fraction) = rounded.split_once('.').unwrap_or((&rounded, ""));
        let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), *self.places.start());
        let least_whole = self.least_whole.max(fraction.is_empty().into());
        let whole = format!("{:0>least_whole$}", whole.trim_start_matches('0'));
        let whole = if self.is_grouped { with_commas(&whole) } else { whole };
        format!(
            "{sign}{prefix}{whole}{}{fraction}{suffix}",
            if fraction.is_empty() { "" } else { "." }
        )
    }
}

/// One `%` of a format, such as `%2$,10.2f`.
struct Specifier<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

fn format_string(c: Call) -> Result<Typed> {
    let c = c.takes_at(0, &Type::String)?;
    let types = c.types();
    let syntax =
        regex::Regex::new(r"%(?:([0-9]+)\$)?([-#+ 0,(<]*)([0-9]*)(?:\.([0-9]+))?(?s:(.))?");
    let syntax = syntax.map_err(|error| invalid!("{error}"))?;
    c.text_with_nulls_from(1, move |v, out| {
        let (format, mut copied, mut ordinal) = (v[0].str(), 0, 0);
        for parts in syntax.captures_iter(format) {
            out.push_str(&format[copied..parts.get_match().start()]);
            copied = parts.get_match().end();
            let part = |index| parts.get(index).map_or("", |part| part.as_str());
            let refused =
                || unsupported!("'{}' in the format '{format}', with the value given,", part(0));
            let specifier = Specifier {
                flags: part(2),
                width: bounded_size(part(3).parse().unwrap_or(0), 1)?,
                precision: part(4)
                    .parse()
                    .ok()
                    .map(|precision| bounded_size(precision, 1))
                    .transpose()?,
                conversion: part(5).chars().next().ok_or_else(refused)?,
            };
            if let "%%" | "%n" = part(0) {
                out.push(if specifier.conversion == 'n' { '\n' } else { '%' });
                continue;
            }
            ordinal += usize::from(part(1).is_empty());
            let index = Some(part(1).parse().unwrap_or(ordinal))
                .filter(|index| (1..v.len()).contains(index));
            let index = index.ok_or_else(|| {
                invalid!("'{}' in the format '{format}' has no argument", part(0))
            })?;
            out.push_str(&specifier.apply(&v[index], &types[index]).ok_or_else(refused)?);
        }
        out.push_str(&format[copied..]);
        Ok(())
    })
}

impl Specifier<'_> {
    fn apply(&self, value: &Value, ty: &Type) -> Option<String> {
        let allows = |flags: &str| self.flags.chars().all(|flag| flags.contains(flag));
        let is_plain =
            ty.is_numeric() || matches!(ty, Type::String | Type::Boolean) || value.is_null();
        let mut body = String::new();
        match self.conversion.to_ascii_lowercase() {
            's' | 'b' | 'd' | 'f' | 'x'
                if is_plain
                    && (value.is_null() || matches!(self.conversion, 's' | 'S' | 'b' | 'B')) =>
            {
                let truth = Value::Bool(!value.is_null() && (*ty != Type::Boolean || value.bool()));
                let shown = if self.conversion.eq_ignore_ascii_case(&'b') { &truth } else { value };
                text::write(
                    shown,
                    ty,
                    Style { plain_decimals: false, ..Style::cast(Zone::UTC) },
                    &mut body,
                );
                body = body.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
                (value.is_null() || allows("-")).then_some(())?;
            }
            'd' if ty.is_integral() && self.precision.is_none() && allows("-+ 0,") => {
                body = self.signed(value, value.int().unsigned_abs().to_string());
            }
            'f' if ty.is_floating() && value.float().is_finite() && allows("-+ 0,") => {
                let places = Some(self.precision.unwrap_or(6))
                    .filter(|&places| places <= MOST_PLACES)? as i64;
                body = self.signed(
                    value,
                    magnitude(value, ty)
                        .with_scale_round(places, RoundingMode::HalfUp)
                        .to_plain_string(),
                );
            }
            'x' if ty.is_integral() && self.precision.is_none() && allows("-0") => {
                let spare_bits = 64 - 8 * ty.to_arrow().primitive_width()?;
                body = self.signed(
                    &Value::Null,
                    format!("{:x}", (value.int() as u64) << spare_bits >> spare_bits),
                );
            }
            _ => return None,
        }
        let padding = " ".repeat(self.width.saturating_sub(body.encode_utf16().count()));
        let body = if self.conversion.is_uppercase() { body.to_uppercase() } else { body };
        Some(if self.flags.contains('-') { body + &padding } else { padding + &body })
    }

    fn signed(&self, value: &Value, digits: String) -> String {
        let digits = if self.flags.contains(',') { with_commas(&digits) } else { digits };
        let sign = if is_negative(value) {
            "-"
        } else {
            ["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or("")
        };
        let zeros = if self.flags.contains('0') {
            self.width.saturating_sub(sign.len() + digits.len())
        } else {
            0
        };
        format!("{sign}{}{digits}", "0".repeat(zeros))
    }
}
