//! One column of a table's distinct keys.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, NullBufferBuilder};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use foldhash::quality::RandomState;

use super::DOUBTFUL;
use super::bytes::Views;
use crate::pipeline::lanes::{self, Lane};

/// Stands in for a null. It is rare as a value, so that nulls have a hash of their own.
const NULL: i64 = i64::MIN + 1;

/// A column of the keys that are looked for.
pub(super) struct Wanted {
    pub lanes: Vec<Lane>,
    /// For a type that has no lanes.
    bytes: Option<Views<Buffer>>,
    pub nulls: Option<NullBuffer>,
}

impl Wanted {
    #[inline]
    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    pub fn are_equal(&self, row: usize, other: usize) -> bool {
        self.lanes.iter().all(|lane| lane[row] == lane[other])
            && self.bytes.as_ref().is_none_or(|bytes| bytes.equals(row, bytes, other))
            && self.is_valid(row) == self.is_valid(other)
    }

    pub fn mix_into(&self, hashes: &mut [u64], rows: Range<usize>, seed: &RandomState) {
        for lane in &self.lanes {
            mix_lane(hashes, &lane[rows.clone()], seed);
        }
        let Some(values) = &self.bytes else { return };
        for (hash, row) in hashes.iter_mut().zip(rows) {
            *hash = values.hash(row, *hash ^ u64::from(self.is_valid(row)), seed);
        }
    }
}

pub(super) fn mix_lane(hashes: &mut [u64], lane: &[i64], seed: &RandomState) {
    hashes.iter_mut().zip(lane).for_each(|(hash, value)| *hash = seed.hash_one((*hash, value)));
}

pub(super) struct Column {
    data_type: DataType,
    pub lanes: Vec<Vec<i64>>,
    /// Text as it is, and any other type without lanes in Arrow's row format.
    bytes: Views<Vec<u8>>,
    converter: Option<RowConverter>,
    nulls: NullBufferBuilder,
}

impl Column {
    pub fn new(data_type: &DataType) -> Result<Self> {
        let lanes = lanes::count(data_type).unwrap_or(0);
        let converter = (lanes == 0 && data_type != &DataType::Utf8View)
            .then(|| RowConverter::new(vec![SortField::new(data_type.clone())]));
        Ok(Self {
            data_type: data_type.clone(),
            lanes: vec![Vec::new(); lanes],
            bytes: Views::new(),
            converter: converter.transpose()?,
            nulls: NullBufferBuilder::new(0),
        })
    }

    pub fn read(&self, array: &ArrayRef) -> Result<Wanted> {
        if let Some(converter) = &self.converter {
            let rows = converter.convert_columns(std::slice::from_ref(array))?;
            let rows = BinaryViewArray::from_iter_values(rows.iter().map(|row| row.data()));
            let bytes = Some(Views::of(&rows, None));
            return Ok(Wanted { lanes: Vec::new(), bytes, nulls: None });
        }
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        if let Some(text) = array.as_string_view_opt() {
            let bytes = Some(Views::of(&text.clone().to_binary_view(), nulls.as_ref()));
            return Ok(Wanted { lanes: Vec::new(), bytes, nulls });
        }
        let mut lanes = lanes::split(array);
        if let Some(nulls) = &nulls {
            for lane in &mut lanes {
                let mut values = lane.to_vec();
                (!nulls.inner()).set_indices().for_each(|row| values[row] = NULL);
                *lane = values.into();
            }
        }
        Ok(Wanted { lanes, bytes: None, nulls })
    }

    pub fn extend(&mut self, wanted: &Wanted, rows: &[usize]) {
        for (lane, from) in self.lanes.iter_mut().zip(&wanted.lanes) {
            lane.extend(rows.iter().map(|&row| from[row]));
        }
        if let Some(values) = &wanted.bytes {
            rows.iter().for_each(|&row| self.bytes.push(values, row));
        }
        match &wanted.nulls {
            Some(nulls) => rows.iter().for_each(|&row| self.nulls.append(nulls.is_valid(row))),
            None => self.nulls.append_n_non_nulls(rows.len()),
        }
    }

    pub fn equals(&self, key: usize, wanted: &Wanted, row: usize) -> bool {
        self.lanes.iter().zip(&wanted.lanes).all(|(lane, other)| lane[key] == other[row])
            && wanted.bytes.as_ref().is_none_or(|it| self.bytes.equals(key, it, row))
            && self.nulls.is_valid(key) == wanted.is_valid(row)
    }

    /// Marks as doubtful each candidate that differs from its row, counting rows from `first`.
    /// No load in these loops waits for another, so their cache misses overlap.
    pub fn check(&self, candidates: &mut [u32], wanted: &Wanted, first: usize) {
        fn retain(candidates: &mut [u32], first: usize, agrees: impl Fn(usize, usize) -> bool) {
            for (key, row) in candidates.iter_mut().zip(first..) {
                if *key < DOUBTFUL && !agrees(*key as usize, row) {
                    *key = DOUBTFUL;
                }
            }
        }
        for (lane, other) in self.lanes.iter().zip(&wanted.lanes) {
            retain(candidates, first, |key, row| lane[key] == other[row]);
        }
        if let Some(values) = &wanted.bytes {
            let present = candidates.iter().filter(|&&key| key < DOUBTFUL);
            self.bytes.warm(present.map(|&key| key as usize));
            retain(candidates, first, |key, row| self.bytes.equals(key, values, row));
        }
        if wanted.nulls.is_some() || self.nulls.as_slice().is_some() {
            retain(candidates, first, |key, row| self.nulls.is_valid(key) == wanted.is_valid(row));
        }
    }

    /// The keys of a column that has one lane.
    pub fn integers(&self) -> impl Iterator<Item = Option<i64>> {
        self.lanes[0].iter().enumerate().map(|(key, &it)| self.nulls.is_valid(key).then_some(it))
    }

    pub fn size(&self) -> usize {
        let integers = self.lanes.iter().map(Vec::capacity).sum::<usize>();
        integers * size_of::<i64>() + self.bytes.size() + self.nulls.allocated_size()
    }

    pub fn into_array(mut self) -> Result<ArrayRef> {
        let nulls = self.nulls.finish();
        if !self.lanes.is_empty() {
            return lanes::unite(self.lanes, nulls, &self.data_type);
        }
        let values = self.bytes.into_array(nulls)?;
        let values = match self.converter {
            None => Arc::new(values.to_string_view()?),
            Some(converter) => {
                let parser = converter.parser();
                let rows = values.iter().flatten().map(|row| parser.parse(row));
                converter.convert_rows(rows)?.swap_remove(0)
            }
        };
        Ok(cast(&values, &self.data_type)?)
    }
}
