//! The accumulators that run a fold: for many groups, for one, and for a moving frame.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use super::fold::{Fold, Growth, State};
use crate::column::{array_of, conform, scalar_of};
use crate::kernel::Batch;
use crate::value::Value;
use crate::{Result, stopping};

fn each_row(columns: &[ArrayRef], visit: &mut dyn FnMut(usize, &[Value])) -> Result<()> {
    let columns = columns.iter().cloned().map(conform).collect::<Result<Vec<_>>>()?;
    let (rows, mut row) = (columns.first().map_or(0, |column| column.len()), 0);
    Batch { columns, rows }.each_row(&mut |values| {
        visit(row, values);
        row += 1;
        Ok(())
    })
}

#[derive(Debug)]
pub(super) struct Groups {
    fold: Arc<Fold>,
    states: Vec<State>,
    /// An estimate of what the states hold on the heap.
    bytes: usize,
    /// The most that it has been.
    peak: usize,
}

impl Groups {
    pub fn new(fold: &Arc<Fold>, count: usize) -> Self {
        Self { fold: Arc::clone(fold), states: vec![Value::Null; count], bytes: 0, peak: 0 }
    }

    fn absorb(
        &mut self,
        columns: &[ArrayRef],
        is_merge: bool,
        group: impl Fn(usize) -> Option<usize>,
    ) -> Result<()> {
        let step = if is_merge { &self.fold.merge } else { &self.fold.step };
        each_row(columns, &mut |row, values| {
            let Some(group) = group(row).filter(|_| !(is_merge && values[0].is_null())) else {
                return;
            };
            let state = &mut self.states[group];
            let before = match self.fold.growth {
                Growth::Varies(size) => size(state),
                _ => 0,
            };
            let was_empty = state.is_null();
            step(state, values);
            let after = match self.fold.growth {
                Growth::Varies(size) => size(state),
                Growth::KeepsRows => values.iter().map(Value::size).sum(),
                Growth::Fixed if was_empty && !state.is_null() => state.size(),
                Growth::Fixed => 0,
            };
            self.bytes = (self.bytes + after).saturating_sub(before);
            self.peak = self.peak.max(self.bytes);
        })
    }

    fn take(&mut self, emit_to: EmitTo) -> Vec<State> {
        let taken = emit_to.take_needed(&mut self.states);
        let freed: usize = taken.iter().map(Value::size).sum();
        self.bytes = if self.states.is_empty() { 0 } else { self.bytes.saturating_sub(freed) };
        taken
    }
}

pub(super) fn passes(filter: Option<&BooleanArray>, row: usize) -> bool {
    filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row))
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> DataFusionResult<()> {
        self.states.resize(count, Value::Null);
        Ok(self.absorb(values, false, |row| passes(filter, row).then(|| groups[row]))?)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        count: usize,
    ) -> DataFusionResult<()> {
        self.states.resize(count, Value::Null);
        Ok(self.absorb(states, true, |row| Some(groups[row]))?)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> DataFusionResult<Vec<ArrayRef>> {
        let mut each = Self::new(&self.fold, values.first().map_or(0, |column| column.len()));
        each.absorb(values, false, |row| passes(filter, row).then_some(row))?;
        each.state(EmitTo::All)
    }

    fn state(&mut self, emit_to: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        Ok(vec![array_of(&self.take(emit_to), &self.fold.state)?])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> DataFusionResult<ArrayRef> {
        let results = self.take(emit_to).into_iter().map(|state| (self.fold.finish)(&state));
        Ok(array_of(&results.collect::<Result<Vec<_>>>()?, &self.fold.result)?)
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<State>() + self.bytes
    }
}

#[derive(Debug)]
pub(super) struct Single(pub Groups);

impl Accumulator for Single {
    fn update_batch(&mut self, values: &[ArrayRef]) -> DataFusionResult<()> {
        match &self.0.fold.array_step {
            Some(step) => step(&mut self.0.states[0], &conform(Arc::clone(&values[0]))?),
            None => self.0.absorb(values, false, |_| Some(0))?,
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> DataFusionResult<()> {
        Ok(self.0.absorb(states, true, |_| Some(0))?)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        Ok(vec![scalar_of(&self.0.states[0], &self.0.fold.state)?])
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        stopping::check()?;
        Ok(scalar_of(&(self.0.fold.finish)(&self.0.states[0])?, &self.0.fold.result)?)
    }

    /// DataFusion adds up every rise in this, and takes no notice of a fall.
    fn size(&self) -> usize {
        size_of::<State>() + self.0.peak
    }
}

/// Runs an accumulator of many groups, which starts with one, on that one. It gives one result.
#[derive(Debug)]
pub struct OneGroup<A>(pub A);

/// A list is taken as it is, since copying it out would double it.
fn only_value(array: ArrayRef) -> DataFusionResult<ScalarValue> {
    match array.as_list_opt() {
        Some(list) => Ok(ScalarValue::List(Arc::new(list.clone()))),
        None => ScalarValue::try_from_array(&array, 0),
    }
}

impl<A: GroupsAccumulator + Debug + Sync> Accumulator for OneGroup<A> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> DataFusionResult<()> {
        self.0.update_batch(values, &vec![0; values[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> DataFusionResult<()> {
        self.0.merge_batch(states, &vec![0; states[0].len()], 1)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        self.0.state(EmitTo::All)?.into_iter().map(only_value).collect()
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        only_value(self.0.evaluate(EmitTo::All)?)
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}

/// Folds a moving frame afresh for each row, as Spark does. Subtracting would make doubles drift.
#[derive(Debug)]
pub(super) struct Sliding {
    pub fold: Arc<Fold>,
    pub rows: VecDeque<State>,
}

impl Accumulator for Sliding {
    fn update_batch(&mut self, values: &[ArrayRef]) -> DataFusionResult<()> {
        Ok(each_row(values, &mut |_, row| {
            self.rows.push_back(row.iter().map(Value::owned).collect())
        })?)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> DataFusionResult<()> {
        self.rows.drain(..values[0].len().min(self.rows.len()));
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        stopping::check()?;
        Ok(scalar_of(&self.fold.run(self.rows.iter())?, &self.fold.result)?)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        datafusion::common::internal_err!("a window's frame is never split between partitions")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> DataFusionResult<()> {
        self.state().map(drop)
    }

    fn size(&self) -> usize {
        self.rows.len() * self.rows.front().map_or(0, Value::size)
    }
}
