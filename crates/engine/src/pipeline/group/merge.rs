//! The last phase of a grouped aggregation, which merges the states that the first yielded.

use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, resources_err};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};

use super::{LARGE_GROUP, accumulator, is_plain, widened};
use crate::pipeline::batching::slices;
use crate::pipeline::blocking::{Blocking, Held};
use crate::pipeline::chunk::{Batches, batch_of};
use crate::pipeline::compute::as_column;
use crate::pipeline::keys::KeyTable;

pub(in crate::pipeline) struct Merge {
    groups: KeyTable,
    /// The keys are the first columns of the input.
    keys: usize,
    /// Each with the columns of its state.
    calls: Vec<(Box<dyn GroupsAccumulator>, Range<usize>)>,
    counts_distinct: bool,
    states: SchemaRef,
    results: SchemaRef,
}

impl Merge {
    pub fn new(aggregate: &AggregateExec) -> Result<Option<Self>> {
        let (states, keys) = (aggregate.input().schema(), aggregate.group_expr().input_exprs());
        let is_final =
            matches!(aggregate.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned);
        let is_in_place = keys.iter().enumerate().all(|(at, key)| as_column(key) == Some(at));
        if !(is_final && is_in_place && is_plain(aggregate)) {
            return Ok(None);
        }
        let (keys, mut calls) = (keys.len(), Vec::new());
        let mut end = keys;
        for function in aggregate.aggr_expr() {
            let columns = end..end + function.state_fields()?.len();
            end = columns.end;
            calls.push((accumulator(function)?, columns));
        }
        let groups = KeyTable::new(states.fields()[..keys].iter().map(|it| it.data_type()))?;
        let counts_distinct = aggregate.aggr_expr().iter().any(|function| function.is_distinct());
        Ok(Some(Self { groups, keys, calls, counts_distinct, states, results: aggregate.schema() }))
    }

    fn size(&self) -> usize {
        self.groups.size() + self.calls.iter().map(|(it, _)| it.size()).sum::<usize>()
    }

    fn into_batch(
        self,
        schema: &SchemaRef,
        emit: impl Fn(&mut dyn GroupsAccumulator) -> Result<Vec<ArrayRef>>,
    ) -> Result<RecordBatch> {
        let rows = self.groups.len();
        if rows == 0 {
            return Ok(RecordBatch::new_empty(schema.clone()));
        }
        let mut columns = self.groups.into_arrays()?;
        for (mut accumulator, _) in self.calls {
            columns.extend(emit(accumulator.as_mut())?);
        }
        batch_of(schema, columns, rows)
    }
}

impl Blocking for Merge {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let groups = widened(self.groups.number(&batch.columns()[..self.keys])?);
        self.calls.iter_mut().try_for_each(|(accumulator, columns)| {
            accumulator.merge_batch(&batch.columns()[columns.clone()], &groups, self.groups.len())
        })
    }

    /// Leaves room for the tables to double, or for the result.
    fn needs(&self) -> Option<usize> {
        Some(2 * self.size())
    }

    fn finish(self: Box<Self>, batch_size: usize) -> Result<Held> {
        let schema = self.results.clone();
        let whole = self.into_batch(&schema, |it| Ok(vec![it.evaluate(EmitTo::All)?]))?;
        Ok(Held { bytes: whole.get_array_memory_size(), batches: slices(whole, batch_size) })
    }

    fn give_back(self: Box<Self>, batch_size: usize) -> Result<Batches> {
        // Spilling would not help. The query is run again, and sorts instead.
        if self.counts_distinct && self.size() > LARGE_GROUP * self.groups.len() {
            return resources_err!("the distinct values of {} groups", self.groups.len());
        }
        let schema = self.states.clone();
        Ok(slices(self.into_batch(&schema, |it| it.state(EmitTo::All))?, batch_size))
    }
}
