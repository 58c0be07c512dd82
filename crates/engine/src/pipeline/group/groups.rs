//! Numbers the groups of an aggregation.
//!
//! The key columns are divided into parts that share their codes. Each part numbers its distinct
//! values, looking at a dictionary's entry only once. The parts' numbers are then paired up.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::datatypes::{DataType, FieldRef, Int64Type};
use datafusion::common::Result;

use crate::pipeline::chunk::{
    Codes, Origin, PerDictionary, Vector, flatten_all, gather, shared_codes, take_rows,
};
use crate::pipeline::keys::{ABSENT, KeyTable};

pub(super) struct Groups {
    first: Part,
    /// Each is paired with the numbers that came out of those before it.
    others: Vec<(Part, Pairs)>,
    width: usize,
}

impl Groups {
    /// There is at least one key.
    pub fn new(fields: &[FieldRef], origins: &[Origin]) -> Result<Self> {
        let part = |origin: Origin| {
            Part::new((0..fields.len()).filter(|&it| origins[it] == origin).collect(), fields)
        };
        let mut others = Vec::new();
        for (column, origin) in origins.iter().enumerate().skip(1) {
            if !origins[..column].contains(origin) {
                others.push((part(*origin)?, Pairs::default()));
            }
        }
        Ok(Self { first: part(origins[0])?, others, width: fields.len() })
    }

    /// The group of each row.
    pub fn number(&mut self, keys: &[Vector], rows: usize) -> Result<Vec<u32>> {
        let mut numbers = self.first.number(keys, rows)?;
        let mut count = self.first.values.len();
        for (part, pairs) in &mut self.others {
            let others = part.number(keys, rows)?;
            pairs.number(&mut numbers, &others, (count, part.values.len()))?;
            count = pairs.len();
        }
        Ok(numbers)
    }

    pub fn len(&self) -> usize {
        self.others.last().map_or(self.first.values.len(), |(_, pairs)| pairs.len())
    }

    pub fn size(&self) -> usize {
        let others = self.others.iter().map(|(part, pairs)| part.size() + pairs.size());
        self.first.size() + others.sum::<usize>()
    }

    /// Each key column, with a row for each group.
    pub fn into_keys(self) -> Result<Vec<ArrayRef>> {
        if self.others.is_empty() {
            return self.first.values.into_arrays();
        }
        let mut numbers: Vec<u32> = (0..self.len() as u32).collect();
        let mut columns = Vec::with_capacity(self.width);
        for (part, pairs) in self.others.into_iter().rev() {
            let (left, right) = pairs.into_sides()?;
            columns.extend(part.into_columns(gather(&right, &numbers).into())?);
            numbers = gather(&left, &numbers);
        }
        columns.extend(self.first.into_columns(numbers.into())?);
        columns.sort_by_key(|(position, _)| *position);
        Ok(columns.into_iter().map(|(_, column)| column).collect())
    }
}

struct Part {
    columns: Vec<usize>,
    values: KeyTable,
    /// The number of each dictionary entry that a row has used.
    by_code: PerDictionary<Vec<u32>>,
}

impl Part {
    fn new(columns: Vec<usize>, fields: &[FieldRef]) -> Result<Self> {
        let values = KeyTable::new(columns.iter().map(|&column| fields[column].data_type()))?;
        Ok(Self { columns, values, by_code: PerDictionary::default() })
    }

    fn number(&mut self, keys: &[Vector], rows: usize) -> Result<Vec<u32>> {
        let keys: Vec<_> = self.columns.iter().map(|&column| &keys[column]).collect();
        let unnumbered = |entries: &[ArrayRef]| Ok(vec![ABSENT; entries[0].len()]);
        let known = match shared_codes(&keys) {
            Some(codes) => self.by_code.get(&keys, rows, unnumbered)?.zip(Some(codes)),
            None => None,
        };
        let Some((by_code, codes)) = known else {
            return self.values.number(&flatten_all(keys)?);
        };
        let numbers = gather(by_code, codes);
        if !numbers.contains(&ABSENT) {
            return Ok(numbers);
        }
        // Marking an entry with any number keeps it from being listed twice.
        let is_new = |code: &u32| {
            let number = &mut by_code[*code as usize];
            *number == ABSENT && std::mem::take(number) == ABSENT
        };
        let new: Codes = codes.iter().copied().filter(is_new).collect();
        let entries = keys.iter().map(|key| take_rows(&key.values, &new));
        let entries = entries.collect::<Result<Vec<_>>>()?;
        for (&code, number) in new.iter().zip(self.values.number(&entries)?) {
            by_code[code as usize] = number;
        }
        Ok(gather(by_code, codes))
    }

    fn size(&self) -> usize {
        self.values.size() + self.by_code.peek().map_or(0, |numbers| size_of_val(&numbers[..]))
    }

    fn into_columns(self, numbers: Codes) -> Result<Vec<(usize, ArrayRef)>> {
        let values = self.values.into_arrays()?;
        let columns = self.columns.into_iter().zip(values);
        columns.map(|(position, values)| Ok((position, take_rows(&values, &numbers)?))).collect()
    }
}

/// Numbers pairs of numbers: in a grid while that is small, and then by hashing.
#[derive(Default)]
pub(super) struct Pairs {
    /// Those in the grid, each as one integer.
    pairs: Vec<i64>,
    grid: Vec<u32>,
    /// The bits of a position in the grid that each side takes.
    bits: (u32, u32),
    hashed: Option<KeyTable>,
}

impl Pairs {
    const MAX_GRID_BITS: u32 = 20;

    pub fn len(&self) -> usize {
        self.hashed.as_ref().map_or(self.pairs.len(), KeyTable::len)
    }

    pub fn size(&self) -> usize {
        let in_grid = self.pairs.capacity() * size_of::<i64>() + size_of_val(&self.grid[..]);
        self.hashed.as_ref().map_or(in_grid, KeyTable::size)
    }

    /// Replaces each of `left` by its pair's number. `counts` bound the numbers on each side.
    pub fn number(
        &mut self,
        left: &mut [u32],
        right: &[u32],
        counts: (usize, usize),
    ) -> Result<()> {
        self.make_room(counts)?;
        if let Some(hashed) = &mut self.hashed {
            let pairs = left.iter().zip(right).map(|(&left, &right)| both(left, right));
            left.copy_from_slice(&hashed.number(&[Arc::new(Int64Array::from_iter_values(pairs))])?);
            return Ok(());
        }
        let (grid, shift) = (self.grid.as_mut_slice(), self.bits.1);
        for (left, &right) in left.iter_mut().zip(right) {
            let number = &mut grid[(*left << shift | right) as usize];
            if *number == ABSENT {
                *number = self.pairs.len() as u32;
                self.pairs.push(both(*left, right));
            }
            *left = *number;
        }
        Ok(())
    }

    fn make_room(&mut self, (left, right): (usize, usize)) -> Result<()> {
        let bits = (left.next_power_of_two().ilog2(), right.next_power_of_two().ilog2());
        if self.hashed.is_some() || (bits == self.bits && !self.grid.is_empty()) {
            return Ok(());
        }
        if bits.0 + bits.1 > Self::MAX_GRID_BITS {
            let known = Int64Array::from(std::mem::take(self).pairs);
            self.hashed.insert(KeyTable::new([&DataType::Int64])?).number(&[Arc::new(known)])?;
            return Ok(());
        }
        (self.bits, self.grid) = (bits, vec![ABSENT; 1 << (bits.0 + bits.1)]);
        for ((left, right), number) in self.pairs.iter().map(sides).zip(0..) {
            self.grid[(left << bits.1 | right) as usize] = number;
        }
        Ok(())
    }

    /// The left and right of each pair.
    fn into_sides(self) -> Result<(Vec<u32>, Vec<u32>)> {
        let Some(hashed) = self.hashed else { return Ok(self.pairs.iter().map(sides).unzip()) };
        Ok(hashed.into_arrays()?[0].as_primitive::<Int64Type>().values().iter().map(sides).unzip())
    }
}

fn both(left: u32, right: u32) -> i64 {
    i64::from(left) << 32 | i64::from(right)
}

fn sides(pair: &i64) -> (u32, u32) {
    ((pair >> 32) as u32, *pair as u32)
}
