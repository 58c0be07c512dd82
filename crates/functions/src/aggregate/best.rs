//! `max_by` and `min_by` for many groups. A fold would keep each pair behind a pointer.

use std::cmp::Ordering;
use std::hint::black_box;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StructArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};

use super::accumulators::passes;
use super::fold::State;
use crate::column::{Reader, array_of, conform};
use crate::value::Value;
use crate::{Result, Type};

pub(super) struct Best {
    /// Of the value, and of the key that chooses it.
    types: [Type; 2],
    wanted: Ordering,
    /// The key is null until a row has counted.
    pairs: Vec<[State; 2]>,
    /// An estimate of what the pairs hold on the heap.
    bytes: usize,
}

impl Best {
    pub fn new(types: [Type; 2], wanted: Ordering) -> Self {
        Self { types, wanted, pairs: Vec::new(), bytes: 0 }
    }

    fn absorb(
        &mut self,
        columns: &[ArrayRef],
        groups: &[usize],
        count: usize,
        counts: impl Fn(usize) -> bool,
    ) -> Result<()> {
        self.pairs.resize(count, Default::default());
        let (values, keys) = (conform(columns[0].clone())?, conform(columns[1].clone())?);
        let (values, keys) = (Reader::new(&values)?, Reader::new(&keys)?);
        // Touching the pairs first lets their cache misses overlap.
        black_box(groups.iter().filter(|&&group| self.pairs[group][1].is_null()).count());
        for (row, group) in groups.iter().enumerate().filter(|(row, _)| counts(*row)) {
            let (pair, key) = (&mut self.pairs[*group], keys.get(row));
            let stays = match (&pair[1], &key) {
                (_, Value::Null) => true,
                (Value::Null, _) => false,
                (Value::Int(best), Value::Int(key)) => best.cmp(key) == self.wanted,
                (best, key) => best.cmp(key) == self.wanted,
            };
            if !stays {
                self.bytes = self.bytes.saturating_sub(heap(pair));
                pair[0].assign(&values.get(row));
                pair[1].assign(&key);
                self.bytes += heap(pair);
            }
        }
        Ok(())
    }

    fn paired(&self, columns: Vec<ArrayRef>, counts: Option<NullBuffer>) -> Result<ArrayRef> {
        let fields = match Type::tuple(self.types.clone()).to_arrow() {
            DataType::Struct(fields) => fields,
            _ => Default::default(),
        };
        Ok(Arc::new(StructArray::try_new(fields, columns, counts)?))
    }

    fn take(&mut self, emit_to: EmitTo) -> (Vec<State>, Vec<State>) {
        let taken = emit_to.take_needed(&mut self.pairs);
        self.bytes = self.bytes.saturating_sub(taken.iter().map(heap).sum());
        taken.into_iter().map(|[value, key]| (value, key)).unzip()
    }
}

fn heap(pair: &[State; 2]) -> usize {
    let of = |value: &State| match value {
        Value::List(_) => value.size(),
        other => other.bytes().len(),
    };
    of(&pair[0]) + of(&pair[1])
}

impl GroupsAccumulator for Best {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> DataFusionResult<()> {
        Ok(self.absorb(values, groups, count, |row| passes(filter, row))?)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        count: usize,
    ) -> DataFusionResult<()> {
        let pairs = states[0].as_struct();
        Ok(self.absorb(pairs.columns(), groups, count, |row| pairs.is_valid(row))?)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> DataFusionResult<Vec<ArrayRef>> {
        let columns = values.iter().cloned().map(conform).collect::<Result<_>>()?;
        let counts = filter.map(|_| (0..values[0].len()).map(|row| passes(filter, row)).collect());
        Ok(vec![self.paired(columns, counts)?])
    }

    fn state(&mut self, emit_to: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        let ((values, keys), [value, key]) = (self.take(emit_to), &self.types);
        Ok(vec![self.paired(vec![array_of(&values, value)?, array_of(&keys, key)?], None)?])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> DataFusionResult<ArrayRef> {
        Ok(array_of(&self.take(emit_to).0, &self.types[0])?)
    }

    fn size(&self) -> usize {
        self.pairs.capacity() * size_of::<[State; 2]>() + self.bytes
    }
}
