//! One window function as the rows go by. The commonest do all of a batch's partitions at once.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr, WindowExpr,
};
use datafusion::physical_plan::windows::WindowUDFExpr;

use super::Changes;
use super::cumulative::Cumulative;
use super::general::General;
use super::nearby::Nearby;
use crate::pipeline::chunk::take_rows;
use crate::pipeline::group::accumulator;

/// The results of consecutive rows.
pub(super) enum Run {
    Each(ArrayRef),
    /// One value, and how many rows have it.
    Same(ArrayRef, usize),
}

impl Run {
    fn len(&self) -> usize {
        match self {
            Self::Each(values) => values.len(),
            Self::Same(_, rows) => *rows,
        }
    }
}

/// A function that treats each partition apart.
pub(super) trait Partitioned: Send {
    /// Whole partitions, of these lengths.
    fn whole(&mut self, rows: &RecordBatch, lengths: &[usize]) -> Result<ArrayRef>;
    /// More of a partition that may go on. Gives the results that no later row can change.
    fn extend(&mut self, rows: &RecordBatch) -> Result<Option<Run>>;
    /// The remaining results of that partition.
    fn end(&mut self) -> Result<Option<Run>>;
    fn size(&self) -> usize;
}

/// A function that takes a batch at a time, whatever its partitions.
pub(super) trait Streaming: Send {
    /// `starts` are the rows that begin a partition. Gives the results that are settled.
    fn push(&mut self, batch: &RecordBatch, starts: &[usize]) -> Result<Vec<Run>>;

    /// The remaining results.
    fn end(&mut self) -> Result<Vec<Run>> {
        Ok(Vec::new())
    }

    fn size(&self) -> usize {
        0
    }
}

impl<Function: Partitioned> Streaming for Function {
    fn push(&mut self, batch: &RecordBatch, starts: &[usize]) -> Result<Vec<Run>> {
        let (first, mut runs) = (starts.first().copied().unwrap_or(batch.num_rows()), Vec::new());
        if first > 0 {
            runs.extend(self.extend(&batch.slice(0, first))?);
        }
        let Some(&last) = starts.last() else { return Ok(runs) };
        runs.extend(Partitioned::end(self)?);
        if last > first {
            let lengths: Vec<_> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
            runs.push(Run::Each(self.whole(&batch.slice(first, last - first), &lengths)?));
        }
        runs.extend(self.extend(&batch.slice(last, batch.num_rows() - last))?);
        Ok(runs)
    }

    fn end(&mut self) -> Result<Vec<Run>> {
        Ok(Partitioned::end(self)?.into_iter().collect())
    }

    fn size(&self) -> usize {
        Partitioned::size(self)
    }
}

pub(super) fn as_aggregate(window: &dyn WindowExpr) -> Option<&AggregateFunctionExpr> {
    let plain = window.as_any().downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr);
    plain.or(window.as_any().downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr))
}

/// A function that is no aggregate, and its name.
pub(super) fn as_builtin(window: &dyn WindowExpr) -> Option<(&str, &WindowUDFExpr)> {
    let standard = window.as_any().downcast_ref::<StandardWindowExpr>()?;
    let called = standard.get_standard_func_expr().as_any().downcast_ref::<WindowUDFExpr>()?;
    Some((called.fun().name(), called))
}

pub(super) struct Running {
    function: Box<dyn Streaming>,
    results: VecDeque<Run>,
}

impl Running {
    pub fn new(window: &Arc<dyn WindowExpr>, schema: &Schema) -> Self {
        fn boxed(function: impl Streaming + 'static) -> Box<dyn Streaming> {
            Box::new(function)
        }
        let function = (Ranking::new(window.as_ref()).map(boxed))
            .or_else(|| Total::new(window.as_ref()).map(boxed))
            .or_else(|| Cumulative::new(window.as_ref()).map(boxed))
            .or_else(|| Nearby::new(window.as_ref()).map(boxed))
            .unwrap_or_else(|| boxed(General::new(window, schema)));
        Self { function, results: VecDeque::new() }
    }

    pub fn push(&mut self, batch: &RecordBatch, starts: &[usize]) -> Result<()> {
        self.results.extend(self.function.push(batch, starts)?);
        Ok(())
    }

    pub fn end(&mut self) -> Result<()> {
        self.results.extend(self.function.end()?);
        Ok(())
    }

    /// How many rows have results.
    pub fn ready(&self) -> usize {
        self.results.iter().map(Run::len).sum()
    }

    /// The next results, which must be ready.
    pub fn take(&mut self, mut rows: usize) -> Result<ArrayRef> {
        let mut parts = Vec::new();
        while rows > 0
            && let Some(run) = self.results.pop_front()
        {
            let now = run.len().min(rows);
            let left = run.len() - now;
            let (part, rest) = match run {
                Run::Each(values) => (values.slice(0, now), Run::Each(values.slice(now, left))),
                Run::Same(value, _) => {
                    (take_rows(&value, &vec![0; now].into())?, Run::Same(value, left))
                }
            };
            parts.push(part);
            if left > 0 {
                self.results.push_front(rest);
            }
            rows -= now;
        }
        join(&parts)
    }

    pub fn size(&self) -> usize {
        let results = self.results.iter().map(|run| match run {
            Run::Each(values) | Run::Same(values, _) => values.get_array_memory_size(),
        });
        // Results that wait for another function's can pile up. The newest are rows in flight.
        results.rev().skip(3).sum::<usize>() + self.function.size()
    }
}

pub(super) fn join(parts: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
}

/// `row_number`, `rank` or `dense_rank`.
struct Ranking {
    /// Absent for `row_number`, in which no rows tie.
    ties: Option<Changes>,
    is_dense: bool,
    position: u64,
    rank: u64,
}

impl Ranking {
    fn new(function: &dyn WindowExpr) -> Option<Self> {
        let (name, _) = as_builtin(function)?;
        let keys = function.order_by().iter().map(|key| key.expr.clone());
        let ties = match name {
            "row_number" => None,
            "rank" | "dense_rank" => Some(Changes::new(keys.collect())),
            _ => return None,
        };
        Some(Self { ties, is_dense: name == "dense_rank", position: 0, rank: 0 })
    }
}

impl Streaming for Ranking {
    fn push(&mut self, batch: &RecordBatch, starts: &[usize]) -> Result<Vec<Run>> {
        let changes = self.ties.as_mut().map(|ties| ties.find(batch)).transpose()?;
        let mut changes = changes.map(|rows| rows.into_iter().peekable());
        let mut starts = starts.iter().copied().peekable();
        let ranks = (0..batch.num_rows()).map(|row| {
            let has_changed = changes.as_mut().is_none_or(|it| it.next_if_eq(&row).is_some());
            self.position += 1;
            if starts.next_if_eq(&row).is_some() {
                (self.position, self.rank) = (1, 1);
            } else if has_changed {
                self.rank = if self.is_dense { self.rank + 1 } else { self.position };
            }
            self.rank
        });
        Ok(vec![Run::Each(Arc::new(UInt64Array::from_iter_values(ranks)))])
    }
}

/// An aggregate whose frame is the whole partition.
struct Total {
    aggregate: Arc<AggregateFunctionExpr>,
    /// With the rows that it has seen.
    open: Option<(Box<dyn GroupsAccumulator>, usize)>,
}

impl Total {
    fn new(window: &dyn WindowExpr) -> Option<Self> {
        let frame = window.get_window_frame();
        let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
        let aggregate = as_aggregate(window).filter(|_| is_whole)?;
        Some(Self { aggregate: Arc::new(aggregate.clone()), open: None })
    }

    fn arguments(&self, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let arguments = self.aggregate.expressions().into_iter();
        arguments.map(|argument| argument.evaluate(rows)?.into_array(rows.num_rows())).collect()
    }
}

impl Partitioned for Total {
    fn whole(&mut self, rows: &RecordBatch, lengths: &[usize]) -> Result<ArrayRef> {
        let groups = lengths.iter().enumerate();
        let groups: Vec<_> = groups.flat_map(|(it, &n)| std::iter::repeat_n(it, n)).collect();
        let mut totals = accumulator(&self.aggregate)?;
        totals.update_batch(&self.arguments(rows)?, &groups, None, lengths.len())?;
        take_rows(&totals.evaluate(EmitTo::All)?, &groups.iter().map(|&it| it as u32).collect())
    }

    fn extend(&mut self, rows: &RecordBatch) -> Result<Option<Run>> {
        let arguments = self.arguments(rows)?;
        let (total, seen) = match &mut self.open {
            Some(open) => open,
            closed => closed.insert((accumulator(&self.aggregate)?, 0)),
        };
        total.update_batch(&arguments, &vec![0; rows.num_rows()], None, 1)?;
        *seen += rows.num_rows();
        Ok(None)
    }

    fn end(&mut self) -> Result<Option<Run>> {
        let Some((mut total, rows)) = self.open.take() else { return Ok(None) };
        Ok(Some(Run::Same(total.evaluate(EmitTo::All)?, rows)))
    }

    fn size(&self) -> usize {
        self.open.as_ref().map_or(0, |(total, _)| total.size())
    }
}
