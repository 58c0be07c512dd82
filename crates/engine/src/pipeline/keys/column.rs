//! One column of a table's distinct keys.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, LargeBinaryArray, LargeStringArray,
    NullBufferBuilder,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use foldhash::quality::RandomState;

use super::DOUBTFUL;
use crate::pipeline::lanes::{self, Lane};

/// Stands in for a null. It is rare as a value, so that nulls have a hash of their own.
const NULL: i64 = i64::MIN + 1;

/// More keys than this do not stay in the processor's cache.
const FEW_KEYS: usize = 8192;

/// A column of the keys that are looked for.
pub(super) struct Wanted {
    pub lanes: Vec<Lane>,
    /// For a type that has no lanes.
    bytes: Option<BinaryViewArray>,
    pub nulls: Option<NullBuffer>,
}

impl Wanted {
    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    #[inline]
    fn bytes<'a>(&self, values: &'a BinaryViewArray, row: usize) -> &'a [u8] {
        if self.is_valid(row) { values.value(row) } else { &[] }
    }

    pub fn mix_into(&self, hashes: &mut [u64], rows: Range<usize>, seed: &RandomState) {
        for lane in &self.lanes {
            mix_lane(hashes, &lane[rows.clone()], seed);
        }
        let Some(values) = &self.bytes else { return };
        for (hash, row) in hashes.iter_mut().zip(rows) {
            let mut hasher = seed.build_hasher();
            hasher.write_u64(*hash ^ u64::from(self.is_valid(row)));
            hasher.write(self.bytes(values, row));
            *hash = hasher.finish();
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
    bytes: Vec<u8>,
    offsets: Vec<i64>,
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
            bytes: Vec::new(),
            offsets: vec![0],
            converter: converter.transpose()?,
            nulls: NullBufferBuilder::new(0),
        })
    }

    pub fn read(&self, array: &ArrayRef) -> Result<Wanted> {
        if let Some(converter) = &self.converter {
            let rows = converter.convert_columns(std::slice::from_ref(array))?;
            let bytes = Some(BinaryViewArray::from_iter_values(rows.iter().map(|row| row.data())));
            return Ok(Wanted { lanes: Vec::new(), bytes, nulls: None });
        }
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        if let Some(text) = array.as_string_view_opt() {
            let bytes = Some(text.clone().to_binary_view());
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

    #[inline]
    pub fn push(&mut self, wanted: &Wanted, row: usize) {
        self.lanes.iter_mut().zip(&wanted.lanes).for_each(|(lane, from)| lane.push(from[row]));
        if let Some(values) = &wanted.bytes {
            self.bytes.extend_from_slice(wanted.bytes(values, row));
            self.offsets.push(self.bytes.len() as i64);
        }
        self.nulls.append(wanted.is_valid(row));
    }

    #[inline]
    fn bytes(&self, key: usize) -> &[u8] {
        &self.bytes[self.offsets[key] as usize..self.offsets[key + 1] as usize]
    }

    pub fn equals(&self, key: usize, wanted: &Wanted, row: usize) -> bool {
        self.lanes.iter().zip(&wanted.lanes).all(|(lane, other)| lane[key] == other[row])
            && wanted.bytes.as_ref().is_none_or(|it| self.bytes(key) == wanted.bytes(it, row))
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
            self.warm(candidates);
            retain(candidates, first, |key, row| self.bytes(key) == wanted.bytes(values, row));
        }
        if wanted.nulls.is_some() || self.nulls.as_slice().is_some() {
            retain(candidates, first, |key, row| self.nulls.is_valid(key) == wanted.is_valid(row));
        }
    }

    /// Touches both ends of the values that are about to be compared.
    fn warm(&self, candidates: &[u32]) {
        if self.offsets.len() > FEW_KEYS {
            let present = candidates.iter().filter(|&&key| key < DOUBTFUL);
            let values: Vec<_> = present.map(|&key| self.bytes(key as usize)).collect();
            let ends = values.iter().filter_map(|value| Some(value.first()? ^ value.last()?));
            std::hint::black_box(ends.fold(0, |all, ends| all ^ ends));
        }
    }

    /// The keys of a column that has one lane.
    pub fn integers(&self) -> impl Iterator<Item = Option<i64>> {
        self.lanes[0].iter().enumerate().map(|(key, &it)| self.nulls.is_valid(key).then_some(it))
    }

    pub fn size(&self) -> usize {
        let integers = self.lanes.iter().chain([&self.offsets]).map(Vec::capacity).sum::<usize>();
        integers * size_of::<i64>() + self.bytes.capacity() + self.nulls.allocated_size()
    }

    pub fn into_array(mut self) -> Result<ArrayRef> {
        let nulls = self.nulls.finish();
        if !self.lanes.is_empty() {
            return lanes::unite(self.lanes, nulls, &self.data_type);
        }
        let offsets = OffsetBuffer::new(self.offsets.into());
        let values = LargeBinaryArray::try_new(offsets, self.bytes.into(), nulls)?;
        let values = match self.converter {
            None => Arc::new(LargeStringArray::try_from_binary(values)?),
            Some(converter) => {
                let parser = converter.parser();
                let rows = values.iter().flatten().map(|row| parser.parse(row));
                converter.convert_rows(rows)?.swap_remove(0)
            }
        };
        Ok(cast(&values, &self.data_type)?)
    }
}
