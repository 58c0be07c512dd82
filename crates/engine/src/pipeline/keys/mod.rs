//! Numbers distinct keys in the order of their first appearance, for joins and aggregation.

mod bytes;
mod column;
mod places;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, resources_err};
use foldhash::quality::RandomState;
use lakewarden_functions::stopping;

use super::lanes;
use column::{Column, Wanted, mix_lane};
use places::{Dense, Hashed};

/// In place of a number: there is none.
pub(super) const ABSENT: u32 = u32::MAX;
/// In place of a number: another key has the same hash.
const DOUBTFUL: u32 = ABSENT - 1;
const MAX_KEYS: usize = 1 << 31;

/// Rows are looked up so many at a time, so that what one pass loads is cached for the next.
const BLOCK: usize = 1024;

/// Integers are looked up by position if they fill at least one in this many of their range.
const MAX_SPARSENESS: u64 = 16;
const ALWAYS_DENSE: u64 = 1 << 17;

pub(super) fn can_be_key(data_type: &DataType) -> bool {
    RowConverter::supports_fields(&[SortField::new(data_type.clone())])
}

enum Places {
    Dense(Dense),
    Hashed(Hashed),
}

/// A null is a value like any other.
pub(super) struct KeyTable {
    columns: Vec<Column>,
    len: usize,
    places: Places,
    /// The least and greatest key, if a key is one integer.
    extremes: Option<(i64, i64)>,
    seed: RandomState,
}

impl KeyTable {
    /// There is at least one type.
    pub fn new<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Result<Self> {
        Ok(Self {
            columns: types.into_iter().map(Column::new).collect::<Result<_>>()?,
            len: 0,
            places: Places::Hashed(Hashed::default()),
            extremes: None,
            seed: RandomState::default(),
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn size(&self) -> usize {
        let places = match &self.places {
            Places::Dense(dense) => dense.size(),
            Places::Hashed(hashed) => hashed.size(),
        };
        places + self.columns.iter().map(Column::size).sum::<usize>()
    }

    /// The number of each row's key. New keys are added.
    pub fn number(&mut self, arrays: &[ArrayRef]) -> Result<Vec<u32>> {
        let (wanted, rows) = (self.read(arrays)?, arrays[0].len());
        if self.len + rows >= MAX_KEYS {
            return resources_err!("more than {MAX_KEYS} distinct keys");
        }
        self.make_room(&wanted, rows);
        let (mut numbers, mut new_rows) = (vec![ABSENT; rows], Vec::new());
        for (numbers, first) in numbers.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
            stopping::check()?;
            self.number_block(&wanted, first, numbers, &mut new_rows);
            self.columns.iter_mut().zip(&wanted).for_each(|(it, from)| it.extend(from, &new_rows));
            self.len += new_rows.len();
            new_rows.clear();
        }
        Ok(numbers)
    }

    /// Gives places to the new keys, and lists their rows for the columns to copy afterwards.
    fn number_block(
        &mut self,
        wanted: &[Wanted],
        first: usize,
        numbers: &mut [u32],
        new_rows: &mut Vec<usize>,
    ) {
        let Self { columns, len, places, seed, .. } = self;
        match places {
            Places::Dense(dense) => {
                let (keys, mut next) = (&wanted[0].lanes[0][first..], *len as u32);
                let nulls = wanted[0].nulls.as_ref();
                for ((number, &key), row) in numbers.iter_mut().zip(keys).zip(first..) {
                    let is_valid = nulls.is_none_or(|nulls| nulls.is_valid(row));
                    *number = dense.get_or_set(is_valid.then_some(key), next);
                    if *number == next {
                        new_rows.push(row);
                        next += 1;
                    }
                }
            }
            Places::Hashed(hashed) => {
                let hashes = guess(columns, hashed, seed, wanted, first, numbers);
                for ((number, hash), row) in numbers.iter_mut().zip(hashes).zip(first..) {
                    if *number < DOUBTFUL {
                        continue;
                    }
                    let position = hashed.position(hash, |key| match key.checked_sub(*len) {
                        Some(new) => wanted.iter().all(|it| it.are_equal(new_rows[new], row)),
                        None => equals(columns, key, wanted, row),
                    });
                    if hashed.get(position) == ABSENT {
                        hashed.set(position, hash, (*len + new_rows.len()) as u32);
                        new_rows.push(row);
                    }
                    *number = hashed.get(position);
                }
            }
        }
    }

    /// The number of each row's key, or [`ABSENT`] if it is unknown or has a null.
    pub fn find(&self, arrays: &[ArrayRef]) -> Result<Vec<u32>> {
        let wanted = self.read(arrays)?;
        let mut numbers = match &self.places {
            _ if self.len == 0 => vec![ABSENT; arrays[0].len()],
            Places::Dense(dense) => wanted[0].lanes[0].iter().map(|&key| dense.get(key)).collect(),
            Places::Hashed(hashed) => self.find_hashed(hashed, &wanted, arrays[0].len()),
        };
        for nulls in arrays.iter().filter_map(|array| array.logical_nulls()) {
            (!nulls.inner()).set_indices().for_each(|row| numbers[row] = ABSENT);
        }
        Ok(numbers)
    }

    fn find_hashed(&self, hashed: &Hashed, wanted: &[Wanted], rows: usize) -> Vec<u32> {
        let mut numbers = vec![ABSENT; rows];
        for (numbers, first) in numbers.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
            let hashes = guess(&self.columns, hashed, &self.seed, wanted, first, numbers);
            for ((number, hash), row) in numbers.iter_mut().zip(hashes).zip(first..) {
                if *number == DOUBTFUL {
                    let is_equal = |key| equals(&self.columns, key, wanted, row);
                    *number = hashed.get(hashed.position(hash, is_equal));
                }
            }
        }
        numbers
    }

    /// Each column, with a row for each number.
    pub fn into_arrays(self) -> Result<Vec<ArrayRef>> {
        drop(self.places);
        self.columns.into_iter().map(Column::into_array).collect()
    }

    fn read(&self, arrays: &[ArrayRef]) -> Result<Vec<Wanted>> {
        self.columns.iter().zip(arrays).map(|(column, array)| column.read(array)).collect()
    }

    /// Also changes to the other kind of places, if that now suits the keys better.
    fn make_room(&mut self, wanted: &[Wanted], rows: usize) {
        let keys = self.len + rows;
        if let [only] = wanted
            && let [lane] = only.lanes.as_slice()
        {
            let all = self.extremes.into_iter().chain(lanes::extremes(lane, only.nulls.as_ref()));
            self.extremes = all.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        }
        let widest = ALWAYS_DENSE + MAX_SPARSENESS * keys as u64;
        let narrow = self.extremes.filter(|(least, most)| most.abs_diff(*least) < widest);
        match (&mut self.places, narrow) {
            (Places::Dense(dense), Some((least, most))) => dense.cover(least, most),
            (Places::Hashed(hashed), Some((least, most))) if !hashed.has_room(keys) => {
                let mut dense = Dense::default();
                dense.cover(least, most);
                for (key, number) in self.columns[0].integers().zip(0..) {
                    dense.get_or_set(key, number);
                }
                self.places = Places::Dense(dense);
            }
            (Places::Hashed(hashed), _) => hashed.make_room(keys),
            (Places::Dense(_), None) => {
                let (mut hashed, mut hashes) = (Hashed::default(), vec![0; self.len]);
                hashed.make_room(keys);
                mix_lane(&mut hashes, &self.columns[0].lanes[0], &self.seed);
                for (hash, number) in hashes.into_iter().zip(0..) {
                    hashed.set(hashed.position(hash, |_| false), hash, number);
                }
                self.places = Places::Hashed(hashed);
            }
        }
    }
}

/// Settles most rows from `first` on, leaves the others doubtful, and gives their hashes.
fn guess(
    columns: &[Column],
    hashed: &Hashed,
    seed: &RandomState,
    wanted: &[Wanted],
    first: usize,
    numbers: &mut [u32],
) -> Vec<u64> {
    let mut hashes = vec![0; numbers.len()];
    wanted.iter().for_each(|it| it.mix_into(&mut hashes, first..first + numbers.len(), seed));
    hashed.candidates(&hashes, numbers);
    columns.iter().zip(wanted).for_each(|(column, wanted)| column.check(numbers, wanted, first));
    hashes
}

fn equals(columns: &[Column], key: usize, wanted: &[Wanted], row: usize) -> bool {
    columns.iter().zip(wanted).all(|(column, wanted)| column.equals(key, wanted, row))
}
