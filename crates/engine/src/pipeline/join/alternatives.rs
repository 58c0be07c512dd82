//! The index of a join on `OR`. Its arrangement has every row once for each alternative key.

use std::slice::from_ref;

use datafusion::arrow::array::ArrayRef;
use datafusion::common::Result;
use lakewarden_functions::by_number;

use super::index::{Span, spans_of};
use crate::pipeline::keys::KeyTable;

pub(super) struct Alternatives(Vec<Alternative>);

struct Alternative {
    table: KeyTable,
    /// The number of each row's key.
    numbers: Vec<u32>,
    /// The position at which each key's rows start.
    starts: Vec<u32>,
}

/// By alternative, the number of each key of a chunk of the larger side.
pub(super) type Found = Vec<Vec<u32>>;

impl Alternatives {
    /// Also gives the row at each position.
    pub fn new(keys: &[ArrayRef]) -> Result<(Self, Vec<u32>)> {
        let (mut all, mut arrangement) = (Vec::new(), Vec::new());
        for key in keys {
            let mut table = KeyTable::new([key.data_type()])?;
            let numbers = table.number(from_ref(key))?;
            let (mut starts, rows) = by_number(&numbers, table.len());
            starts.iter_mut().for_each(|start| *start += arrangement.len() as u32);
            arrangement.extend(rows);
            all.push(Alternative { table, numbers, starts });
        }
        Ok((Self(all), arrangement))
    }

    pub fn find(&self, keys: &[ArrayRef]) -> Result<Found> {
        self.0.iter().zip(keys).map(|(it, key)| it.table.find(from_ref(key))).collect()
    }

    /// For each row in turn, a span for each alternative.
    pub fn spans(&self, found: &Found) -> Vec<Span> {
        let each = self.0.iter().zip(found).map(|(it, found)| spans_of(found, Some(&it.starts)));
        let each: Vec<_> = each.collect();
        (0..found[0].len()).flat_map(|row| each.iter().map(move |it| it[row].clone())).collect()
    }

    /// Whether an earlier alternative has paired the chunk's row with the row at this position.
    pub fn repeats(&self, found: &Found, row: u32, position: u32, arrangement: &[u32]) -> bool {
        let earlier = position as usize / self.0[0].numbers.len();
        let held = arrangement[position as usize] as usize;
        self.0[..earlier]
            .iter()
            .zip(found)
            .any(|(it, found)| it.numbers[held] == found[row as usize])
    }

    pub fn size(&self) -> usize {
        let size = |it: &Alternative| {
            it.table.size() + size_of_val(&it.numbers[..]) + size_of_val(&it.starts[..])
        };
        self.0.iter().map(size).sum()
    }
}
