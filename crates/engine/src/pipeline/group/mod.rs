//! Grouped aggregation. Its first phase is the end of a pipeline, and yields states to be merged.

mod distinct;
mod groups;
mod merge;
mod seen;
mod sieve;

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::batching::slices;
use super::chunk::{Chunk, batch_of, flatten_all};
use super::compute::{Computation, Evaluator, evaluate_all, start_all};
use super::keys::can_be_key;
use super::{ChunkStream, PipelineExec};
use groups::Groups;
use seen::Seen;
use sieve::Sieve;

pub(crate) use distinct::{as_call, as_distinct_count, count_in_tables};
pub(super) use merge::Merge;

/// Keeps the groups' numbers within 32 bits.
const MAX_GROUPS: usize = 1 << 30;

/// Once there are this many groups and most rows have begun one, grouping twice does not pay.
const MANY_GROUPS: usize = 1 << 17;
const MOST_ROWS: f64 = 0.85;
/// The same goes for distinct values, if their groups are enough to occupy every core that merges.
const SPREAD_GROUPS: usize = 1 << 10;

/// DataFusion moves and spills thousands of groups at a time, however many bytes each has.
const LARGE_GROUP: usize = 16 << 10;

pub(super) struct Aggregation {
    pub keys: Vec<Arc<Computation>>,
    calls: Vec<Call>,
    /// The keys, and then each call's state.
    schema: SchemaRef,
}

struct Call {
    function: Arc<AggregateFunctionExpr>,
    arguments: Vec<Arc<Computation>>,
    filter: Option<Arc<Computation>>,
}

/// Whether it has keys, and gains nothing from the order of its rows or from a limit.
fn is_plain(aggregate: &AggregateExec) -> bool {
    let (schema, keys) = (aggregate.schema(), aggregate.group_expr().expr().len());
    keys > 0
        && schema.fields()[..keys].iter().all(|key| can_be_key(key.data_type()))
        && aggregate.group_expr().is_single()
        && aggregate.limit_options().is_none()
        && *aggregate.input_order_mode() == InputOrderMode::Linear
        && aggregate.aggr_expr().iter().all(|function| function.order_bys().is_empty())
}

/// The pipeline of the aggregate's input, ending with the aggregate if that is a first phase.
pub(super) fn with_aggregation(aggregate: &AggregateExec) -> Result<Option<PipelineExec>> {
    if *aggregate.mode() != AggregateMode::Partial || !is_plain(aggregate) {
        return Ok(None);
    }
    let (pipeline, schema) =
        (PipelineExec::continuing(aggregate.input()), aggregate.input().schema());
    let keys = pipeline.computations(aggregate.group_expr().input_exprs(), &schema)?;
    let calls =
        aggregate.aggr_expr().iter().zip(aggregate.filter_expr()).map(|(function, filter)| {
            Ok(Call {
                function: function.clone(),
                arguments: pipeline.computations(function.expressions(), &schema)?,
                filter: pipeline.computations(filter.clone(), &schema)?.pop(),
            })
        });
    let calls = calls.collect::<Result<_>>()?;
    let aggregation = Aggregation { keys, calls, schema: aggregate.schema() };
    Ok(Some(PipelineExec { aggregation: Some(Arc::new(aggregation)), ..pipeline }))
}

impl Aggregation {
    pub fn apply(
        self: &Arc<Self>,
        input: ChunkStream,
        context: &TaskContext,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let consumer = MemoryConsumer::new("aggregation").with_can_spill(true);
        let rounds = Rounds {
            aggregation: self.clone(),
            input: input.fuse(),
            keys: start_all(&self.keys),
            memory: consumer.register(context.memory_pool()),
            passing: None,
        };
        let size = context.session_config().batch_size();
        let rounds = stream::try_unfold(rounds, |mut rounds| async move {
            Result::<_>::Ok(rounds.next().await?.map(|states| (states, rounds)))
        });
        rounds.map_ok(move |states| stream::iter(slices(states, size))).try_flatten().boxed()
    }

    fn start_calls(&self) -> Result<Vec<RunningCall>> {
        self.calls.iter().map(Call::start).collect()
    }
}

/// One partition's aggregation. A group may recur in a later round.
struct Rounds {
    aggregation: Arc<Aggregation>,
    input: stream::Fuse<ChunkStream>,
    keys: Vec<Evaluator>,
    memory: MemoryReservation,
    /// Present once each row is passed on as a group of its own.
    passing: Option<Vec<RunningCall>>,
}

impl Rounds {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.memory.free();
        let Some(calls) = &mut self.passing else { return self.round().await };
        let Some(chunk) = self.input.try_next().await? else { return Ok(None) };
        let mut columns = flatten_all(&evaluate_all(&mut self.keys, &chunk)?)?;
        for call in calls {
            columns.extend(call.states_of(&chunk)?);
        }
        batch_of(&self.aggregation.schema, columns, chunk.rows).map(Some)
    }

    /// Aggregates until the input or the memory runs out, or it is found not to pay.
    async fn round(&mut self) -> Result<Option<RecordBatch>> {
        let Aggregation { keys, schema, .. } = self.aggregation.as_ref();
        let origins: Vec<_> = keys.iter().map(|key| key.origin).collect();
        let mut groups = Groups::new(&schema.fields()[..keys.len()], &origins)?;
        let (mut calls, mut rows) = (self.aggregation.start_calls()?, 0);
        while let Some(chunk) = self.input.try_next().await? {
            let keys = evaluate_all(&mut self.keys, &chunk)?;
            let numbers = widened(groups.number(&keys, chunk.rows)?);
            for call in &mut calls {
                call.update(&chunk, &numbers, groups.len())?;
            }
            rows += chunk.rows;
            let (count, size) = (groups.len(), calls.iter().map(RunningCall::size).sum::<usize>());
            // Yielding the states copies them.
            let is_full = self.memory.try_resize(2 * (size + groups.size())).is_err();
            let values = calls.iter().map(RunningCall::distinct_values).max().unwrap_or(0);
            let kept = if count > SPREAD_GROUPS { count.max(values) } else { count };
            let is_futile = (kept > MANY_GROUPS && kept as f64 > MOST_ROWS * rows as f64)
                || (is_full && size > LARGE_GROUP * count);
            if is_futile {
                self.passing = Some(self.aggregation.start_calls()?);
            }
            if is_full || is_futile || count > MAX_GROUPS {
                break;
            }
        }
        if rows == 0 {
            return Ok(None);
        }
        let count = groups.len();
        let mut columns = groups.into_keys()?;
        for call in &mut calls {
            columns.extend(call.accumulator.state(EmitTo::All)?);
        }
        batch_of(schema, columns, count).map(Some)
    }
}

fn widened(numbers: Vec<u32>) -> Vec<usize> {
    numbers.into_iter().map(|number| number as usize).collect()
}

struct RunningCall {
    accumulator: Box<dyn GroupsAccumulator>,
    arguments: Vec<Evaluator>,
    filter: Option<Evaluator>,
    sieve: Option<Sieve>,
}

pub(super) fn accumulator(
    function: &Arc<AggregateFunctionExpr>,
) -> Result<Box<dyn GroupsAccumulator>> {
    if function.groups_accumulator_supported() {
        return function.create_groups_accumulator();
    }
    let function = function.clone();
    Ok(Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator())))
}

impl Call {
    fn start(&self) -> Result<RunningCall> {
        let accumulator = accumulator(&self.function)?;
        let filter = self.filter.as_ref().map(Computation::start);
        let sieve = Sieve::new(&self.function).filter(|_| filter.is_none());
        Ok(RunningCall { accumulator, arguments: start_all(&self.arguments), filter, sieve })
    }
}

impl RunningCall {
    fn size(&self) -> usize {
        self.accumulator.size() + self.sieve.as_ref().map_or(0, Sieve::size)
    }

    fn distinct_values(&self) -> usize {
        (self.accumulator.as_ref() as &dyn Any).downcast_ref().map_or(0, Seen::len)
    }

    fn verdicts(&mut self, chunk: &Chunk) -> Result<Option<ArrayRef>> {
        self.filter.as_mut().map(|filter| filter.evaluate(chunk)?.flatten()).transpose()
    }

    fn update(&mut self, chunk: &Chunk, groups: &[usize], count: usize) -> Result<()> {
        let arguments = evaluate_all(&mut self.arguments, chunk)?;
        if let (Some(sieve), [argument]) = (&mut self.sieve, arguments.as_slice())
            && let Some(rows) = sieve.rows(argument, groups, count)?
        {
            let groups: Vec<_> = rows.iter().map(|&row| groups[row as usize]).collect();
            let kept = Chunk { columns: arguments, rows: chunk.rows }.select(&rows)?;
            return self.accumulator.update_batch(
                &flatten_all(&kept.columns)?,
                &groups,
                None,
                count,
            );
        }
        let verdicts = self.verdicts(chunk)?;
        let verdicts = verdicts.as_ref().map(|it| it.as_boolean());
        self.accumulator.update_batch(&flatten_all(&arguments)?, groups, verdicts, count)
    }

    /// A state for each row.
    fn states_of(&mut self, chunk: &Chunk) -> Result<Vec<ArrayRef>> {
        let arguments = flatten_all(&evaluate_all(&mut self.arguments, chunk)?)?;
        let verdicts = self.verdicts(chunk)?;
        self.accumulator.convert_to_state(&arguments, verdicts.as_ref().map(|it| it.as_boolean()))
    }
}
