//! Functions whose frame grows from the partition's start, which need no row twice.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int32Array, RecordBatch};
use datafusion::common::Result;
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::window::{StandardWindowFunctionExpr, WindowExpr};

use super::Changes;
use super::function::{Run, Streaming, as_aggregate, as_builtin};
use super::reducer::{End, Scan, reducer};
use crate::pipeline::chunk::take_rows;

/// The runs of rows that all take the result of their last.
enum Peers {
    None,
    SameKeys(Changes),
    /// A run ends at each value that is not null. Knows whether the last batch ended with one.
    UpToValue(bool),
}

pub(super) struct Cumulative {
    argument: PhysicalExprRef,
    function: Box<dyn Scan>,
    peers: Peers,
    /// The result so far of the peers that may go on, and their number.
    open: Option<(ArrayRef, usize)>,
}

impl Cumulative {
    pub fn new(window: &dyn WindowExpr) -> Option<Self> {
        let (frame, end) = (window.get_window_frame(), end_of(window));
        let same =
            |keys: &[_]| Peers::SameKeys(Changes::new([window.partition_by(), keys].concat()));
        let order: Vec<_> = window.order_by().iter().map(|key| key.expr.clone()).collect();
        let is_in_rows = frame.units == WindowFrameUnits::Rows;
        let fills_back = end.as_ref().is_some_and(|it| it.skips_nulls && !it.is_last)
            && frame.start_bound == WindowFrameBound::CurrentRow
            && frame.end_bound.is_unbounded();
        let peers = match &frame.end_bound {
            _ if fills_back && is_in_rows => Peers::UpToValue(false),
            _ if !frame.start_bound.is_unbounded() => return None,
            WindowFrameBound::CurrentRow if is_in_rows => Peers::None,
            WindowFrameBound::CurrentRow => same(&order),
            bound if bound.is_unbounded() && end.is_some() => same(&[]),
            _ => return None,
        };
        let function: Box<dyn Scan> = match end {
            Some(_) if fills_back => {
                Box::new(End { is_last: true, skips_nulls: false, latest: None })
            }
            Some(end) => Box::new(end),
            None => reducer(as_aggregate(window)?)?,
        };
        Some(Self { argument: window.expressions().pop()?, function, peers, open: None })
    }
}

fn end_of(window: &dyn WindowExpr) -> Option<End> {
    let (name, called) = as_builtin(window)?;
    let is_last = name == "last_value";
    if !is_last && name != "first_value" {
        return None;
    }
    // DataFusion does not say whether a call ignores nulls, so it is tried.
    let sample: ArrayRef = Arc::new(Int32Array::from(vec![None, Some(1), None]));
    let found = called.create_evaluator().ok()?.evaluate(&[sample], &(0..3)).ok()?;
    Some(End { is_last, skips_nulls: !found.is_null(), latest: None })
}

impl Streaming for Cumulative {
    fn push(&mut self, batch: &RecordBatch, starts: &[usize]) -> Result<Vec<Run>> {
        let rows = batch.num_rows();
        let results =
            self.function.scan(&self.argument.evaluate(batch)?.into_array(rows)?, starts)?;
        let firsts = match &mut self.peers {
            Peers::None => return Ok(vec![Run::Each(results)]),
            Peers::SameKeys(changes) => changes.find(batch)?,
            Peers::UpToValue(has_ended) => {
                let (mut starts, nulls) = (starts.iter().peekable(), results.logical_nulls());
                let is_first = |row: &usize| {
                    let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
                    std::mem::replace(has_ended, is_valid) | starts.next_if_eq(&row).is_some()
                };
                (0..rows).filter(is_first).collect()
            }
        };
        let first = firsts.first().copied().unwrap_or(rows);
        if first > 0 {
            let earlier = self.open.take().map_or(0, |(_, rows)| rows);
            self.open = Some((results.slice(first - 1, 1), earlier + first));
        }
        let Some(&last) = firsts.last() else { return Ok(Vec::new()) };
        let mut runs = self.end()?;
        if last > first {
            let lasts = (firsts.windows(2))
                .flat_map(|pair| std::iter::repeat_n(pair[1] as u32 - 1, pair[1] - pair[0]));
            runs.push(Run::Each(take_rows(&results, &lasts.collect())?));
        }
        self.open = Some((results.slice(rows - 1, 1), rows - last));
        Ok(runs)
    }

    fn end(&mut self) -> Result<Vec<Run>> {
        Ok(self.open.take().map(|(value, rows)| Run::Same(value, rows)).into_iter().collect())
    }
}
