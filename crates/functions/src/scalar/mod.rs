//! Functions and operators of one row.

pub(crate) mod arithmetic;
mod arrays;
pub(crate) mod bits;
mod comparison;
mod conditional;
mod date_parts;
mod date_text;
mod dates;
mod elements;
mod encoding;
mod formatting;
mod hash;
pub(crate) mod higher_order;
mod logarithm;
mod maps;
mod math;
mod number_format;
pub(crate) mod provenance;
mod random;
mod regexp;
mod rounding;
pub(crate) mod sampling;
mod search;
mod sequence;
mod strings;
pub(crate) mod structs;
mod time_arithmetic;
mod time_window;
mod url;
mod wildcards;

use crate::Result;
use crate::error::unsupported;
use crate::registry::Function;

pub(crate) const FAMILIES: &[(&str, &[Function])] = &[
    ("Arithmetic", arithmetic::FUNCTIONS),
    ("Comparison and logic", comparison::FUNCTIONS),
    ("Conditions", conditional::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Mathematics", rounding::FUNCTIONS),
    ("Random values", random::FUNCTIONS),
    ("Bits and bases", bits::FUNCTIONS),
    ("Strings", strings::FUNCTIONS),
    ("Strings", search::FUNCTIONS),
    ("Strings", formatting::FUNCTIONS),
    ("Strings", url::FUNCTIONS),
    ("Regular expressions", regexp::FUNCTIONS),
    ("Conversions", encoding::FUNCTIONS),
    ("Conversions", number_format::FUNCTIONS),
    ("Hashes", hash::FUNCTIONS),
    ("Dates and times", dates::FUNCTIONS),
    ("Dates and times", date_parts::FUNCTIONS),
    ("Dates and times", date_text::FUNCTIONS),
    ("Dates and times", time_window::FUNCTIONS),
    ("Arrays", arrays::FUNCTIONS),
    ("Maps and structs", maps::FUNCTIONS),
    ("Maps and structs", structs::FUNCTIONS),
    (higher_order::FAMILY, higher_order::FUNCTIONS),
    ("JSON", crate::json::FUNCTIONS),
    ("CSV", crate::formats::csv::FUNCTIONS),
    ("Origins of rows", provenance::FUNCTIONS),
];

/// Passes a count through, unless so many items of this size would make one value too large.
pub(crate) fn bounded_size(count: usize, item_bytes: usize) -> Result<usize> {
    const MOST_BYTES: usize = 512 << 20;
    if count.saturating_mul(item_bytes) > MOST_BYTES {
        return Err(unsupported!("one value of over 512 MiB"));
    }
    Ok(count)
}
