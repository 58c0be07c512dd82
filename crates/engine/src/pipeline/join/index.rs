//! Arranges a join's smaller side so that the rows which a key may match lie side by side.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::Decimal128Type;
use datafusion::common::Result;
use lakewarden_functions::by_number;

use super::alternatives::Alternatives;
use super::packing::Packing;
use crate::pipeline::keys::{ABSENT, KeyTable};
use crate::pipeline::lanes::{self, Lane, any_null};

/// Positions in an index's arrangement.
pub(super) type Span = Range<u32>;

/// How each of the smaller side's keys must compare with the larger side's.
#[derive(Debug, Clone)]
pub(super) enum Search {
    Equal,
    AnyEqual,
    Between(Vec<Bound>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bound {
    AtMost,
    AtLeast,
}

pub(super) struct Index {
    pub finder: Finder,
    /// The row at each position, unless every row is at its own.
    pub rows: Option<Vec<u32>>,
}

pub(super) enum Finder {
    /// With the position at which each key's rows start, unless no key is repeated.
    Equal(Keys, Option<Vec<u32>>),
    AnyEqual(Alternatives),
    /// For each position, the least key from there on or the greatest up to there. These rise
    /// whichever key the rows are sorted by, so each can be searched.
    Between(Vec<(Bound, Vec<i64>)>),
    All(Span),
}

/// The smaller side's distinct keys.
pub(super) struct Keys {
    table: KeyTable,
    packing: Option<Packing>,
}

impl Keys {
    /// The number of each row's key, or [`ABSENT`] if it is unknown or has a null.
    pub fn find(&self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        match &self.packing {
            Some(packing) => self.table.find(&[packing.pack(keys)]),
            None => self.table.find(keys),
        }
    }
}

impl Index {
    pub fn new(search: &Search, keys: &[ArrayRef], rows: usize) -> Result<Self> {
        match search {
            Search::Equal => Self::by_key(keys),
            Search::AnyEqual => {
                let (alternatives, rows) = Alternatives::new(keys)?;
                Ok(Self { finder: Finder::AnyEqual(alternatives), rows: Some(rows) })
            }
            Search::Between(_) if keys.is_empty() => {
                Ok(Self { finder: Finder::All(0..rows as u32), rows: None })
            }
            Search::Between(bounds) => Ok(Self::sorted(bounds, keys)),
        }
    }

    fn by_key(keys: &[ArrayRef]) -> Result<Self> {
        let packing = Packing::of(keys);
        let keys = packing.as_ref().map_or_else(|| keys.to_vec(), |it| vec![it.pack(keys)]);
        let mut table = KeyTable::new(keys.iter().map(|key| key.data_type()))?;
        let numbers = table.number(&keys)?;
        let repeats = (table.len() < numbers.len()).then(|| by_number(&numbers, table.len()));
        let (starts, rows) = repeats.unzip();
        Ok(Self { finder: Finder::Equal(Keys { table, packing }, starts), rows })
    }

    /// Rows with a null key come last, where no search reaches.
    fn sorted(bounds: &[Bound], keys: &[ArrayRef]) -> Self {
        let lanes: Vec<_> = keys.iter().map(|key| rough_order(key)).collect();
        let nulls = any_null(keys);
        let (mut rows, others): (Vec<u32>, Vec<u32>) = (0..keys[0].len() as u32)
            .partition(|&row| nulls.as_ref().is_none_or(|it| it.is_valid(row as usize)));
        rows.sort_by_cached_key(|&row| lanes[0][row as usize]);
        let limits = bounds.iter().zip(lanes).map(|(&bound, lane)| {
            let mut limits: Vec<_> = rows.iter().map(|&row| lane[row as usize]).collect();
            for at in 1..limits.len() {
                let from_end = limits.len() - at;
                match bound {
                    Bound::AtLeast => limits[at] = limits[at].max(limits[at - 1]),
                    Bound::AtMost => {
                        limits[from_end - 1] = limits[from_end - 1].min(limits[from_end])
                    }
                }
            }
            (bound, limits)
        });
        let finder = Finder::Between(limits.collect());
        rows.extend(others);
        Self { finder, rows: Some(rows) }
    }

    pub fn size(&self) -> usize {
        let numbers = |it: &Option<Vec<u32>>| it.as_deref().map_or(0, size_of_val);
        numbers(&self.rows)
            + match &self.finder {
                Finder::Equal(keys, starts) => keys.table.size() + numbers(starts),
                Finder::AnyEqual(alternatives) => alternatives.size(),
                Finder::All(_) => 0,
                Finder::Between(limits) => limits.iter().map(|it| size_of_val(&it.1[..])).sum(),
            }
    }
}

/// The rows of the keys that have these numbers.
pub(super) fn spans_of(numbers: &[u32], starts: Option<&[u32]>) -> Vec<Span> {
    let span = |&number: &u32| match starts {
        _ if number == ABSENT => 0..0,
        Some(starts) => starts[number as usize]..starts[number as usize + 1],
        None => number..number + 1,
    };
    numbers.iter().map(span).collect()
}

/// Each span has all the rows within a key's bounds, and may have others.
pub(super) fn spans_between(limits: &[(Bound, Vec<i64>)], keys: &[ArrayRef]) -> Vec<Span> {
    let mut spans = vec![0..limits[0].1.len() as u32; keys[0].len()];
    for ((bound, limits), keys) in limits.iter().zip(keys) {
        for (span, key) in spans.iter_mut().zip(&rough_order(keys)) {
            match bound {
                Bound::AtMost => {
                    span.end = span.end.min(limits.partition_point(|it| it <= key) as u32)
                }
                Bound::AtLeast => {
                    span.start = span.start.max(limits.partition_point(|it| it < key) as u32)
                }
            }
        }
    }
    if let Some(nulls) = any_null(keys) {
        (!nulls.inner()).set_indices().for_each(|row| spans[row] = 0..0);
    }
    spans
}

/// Integers that never fall where the values rise.
fn rough_order(keys: &dyn Array) -> Lane {
    let clamp = |value: &i128| (*value).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    match keys.as_primitive_opt::<Decimal128Type>() {
        Some(decimals) => decimals.values().iter().map(clamp).collect(),
        None => lanes::split(keys).swap_remove(0),
    }
}
