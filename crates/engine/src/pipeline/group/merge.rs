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
use crate::pipeline::blocking::Held;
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
    pub fn suits(aggregate: &AggregateExec) -> bool {
        let mut keys = aggregate.group_expr().expr().iter().enumerate();
        matches!(aggregate.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned)
            && keys.all(|(at, (key, _))| as_column(key) == Some(at))
            && is_plain(aggregate)
    }

    pub fn new(aggregate: &AggregateExec) -> Result<Self> {
        let (states, keys) = (aggregate.input().schema(), aggregate.group_expr().expr().len());
        let mut calls = Vec::new();
        let mut end = keys;
        for function in aggregate.aggr_expr() {
            let columns = end..end + function.state_fields()?.len();
            end = columns.end;
            calls.push((accumulator(function)?, columns));
        }
        let groups = KeyTable::new(states.fields()[..keys].iter().map(|it| it.data_type()))?;
        let counts_distinct = aggregate.aggr_expr().iter().any(|function| function.is_distinct());
        Ok(Self { groups, keys, calls, counts_distinct, states, results: aggregate.schema() })
    }

    pub fn size(&self) -> usize {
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

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let groups = widened(self.groups.number(&batch.columns()[..self.keys])?);
        self.calls.iter_mut().try_for_each(|(accumulator, columns)| {
            accumulator.merge_batch(&batch.columns()[columns.clone()], &groups, self.groups.len())
        })
    }

    pub fn finish(self, batch_size: usize) -> Result<Held> {
        let schema = self.results.clone();
        let whole = self.into_batch(&schema, |it| Ok(vec![it.evaluate(EmitTo::All)?]))?;
        Ok(Held { bytes: whole.get_array_memory_size(), batches: slices(whole, batch_size) })
    }

    /// Input that has the same effect as all that was pushed.
    pub fn into_states(self, batch_size: usize) -> Result<Batches> {
        // Spilling would not help. The query is run again, and sorts instead.
        if self.counts_distinct && self.size() > LARGE_GROUP * self.groups.len() {
            return resources_err!("the distinct values of {} groups", self.groups.len());
        }
        let schema = self.states.clone();
        Ok(slices(self.into_batch(&schema, |it| it.state(EmitTo::All))?, batch_size))
    }
}
