//! Functions of the rows at fixed distances: `lag`, `lead` and moving aggregates.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::arrow::compute::concat;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::window::{StandardWindowFunctionExpr, WindowExpr};

use super::function::{Partitioned, Run, as_aggregate, as_builtin};
use super::reducer::{Reducer, reducer};
use crate::pipeline::chunk::take_rows;
use crate::pipeline::compact::compact;

/// The rows within reach are copied once for each batch.
const MAX_REACH: usize = 1 << 15;

enum Kernel {
    /// The frame's one value, or else this default.
    Pick(ArrayRef),
    Reduce(Box<dyn Reducer>),
}

pub(super) struct Nearby {
    argument: PhysicalExprRef,
    kernel: Kernel,
    /// The distances of a frame's first and last row.
    from: isize,
    to: isize,
    /// The open partition's values that are still needed, and how many of those have their result.
    open: Option<(ArrayRef, usize)>,
}

impl Nearby {
    pub fn new(window: &dyn WindowExpr) -> Option<Self> {
        let (kernel, from, to) = shift(window).or_else(|| moving(window))?;
        Some(Self { argument: window.expressions().first()?.clone(), kernel, from, to, open: None })
    }

    fn frame(&self, row: usize, partition: &Range<usize>) -> Range<usize> {
        let at =
            |distance| row.saturating_add_signed(distance).clamp(partition.start, partition.end);
        at(self.from)..at(self.to + 1)
    }

    fn apply(&self, values: &ArrayRef, frames: &[Range<usize>]) -> Result<ArrayRef> {
        match &self.kernel {
            Kernel::Reduce(reducer) => Ok(reducer.over(values, frames)),
            Kernel::Pick(default) => {
                let row = |it: &Range<usize>| if it.is_empty() { values.len() } else { it.start };
                let rows = frames.iter().map(|frame| row(frame) as u32).collect();
                take_rows(&concat(&[values, default])?, &rows)
            }
        }
    }

    fn results(&self, values: &ArrayRef, rows: Range<usize>) -> Result<Option<Run>> {
        let frames: Vec<_> = rows.map(|row| self.frame(row, &(0..values.len()))).collect();
        (!frames.is_empty()).then(|| self.apply(values, &frames).map(Run::Each)).transpose()
    }

    fn values(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        self.argument.evaluate(rows)?.into_array(rows.num_rows())
    }
}

fn shift(window: &dyn WindowExpr) -> Option<(Kernel, isize, isize)> {
    let (_, called) = as_builtin(window).filter(|(name, _)| matches!(*name, "lag" | "lead"))?;
    let constant = |position: usize, otherwise| match called.args().get(position) {
        Some(argument) => Some(argument.downcast_ref::<Literal>()?.value().clone()),
        None => Some(otherwise),
    };
    let rows = i64::try_from(constant(1, 1_i64.into())?).ok()?.unsigned_abs() as isize;
    // The optimiser may have reversed the call, and does not say whether it ignores nulls. The
    // rows that it asks for show the direction, and reach an end of the partition if it does.
    let needed = called.create_evaluator().ok()?.get_range(MAX_REACH, 2 * MAX_REACH).ok()?;
    if needed.start == 0 || needed.end == 2 * MAX_REACH {
        return None;
    }
    let distance = if needed.start < MAX_REACH { -rows } else { rows };
    let default = constant(2, ScalarValue::Null)?;
    let default = default.cast_to(window.field().ok()?.data_type()).ok()?.to_array().ok()?;
    Some((Kernel::Pick(default), distance, distance))
}

fn moving(window: &dyn WindowExpr) -> Option<(Kernel, isize, isize)> {
    let distance = |bound: &WindowFrameBound| {
        let (rows, sign) = match *bound {
            WindowFrameBound::CurrentRow => (0, 0),
            WindowFrameBound::Preceding(ScalarValue::UInt64(Some(rows))) => (rows, -1),
            WindowFrameBound::Following(ScalarValue::UInt64(Some(rows))) => (rows, 1),
            _ => return None,
        };
        (rows < MAX_REACH as u64).then(|| rows as isize * sign)
    };
    let (frame, function) = (window.get_window_frame(), as_aggregate(window)?);
    let (from, to) = (distance(&frame.start_bound)?, distance(&frame.end_bound)?);
    let is_suited = frame.units == WindowFrameUnits::Rows && from <= to;
    Some((Kernel::Reduce(reducer(function).filter(|_| is_suited)?), from, to))
}

impl Partitioned for Nearby {
    fn whole(&mut self, rows: &RecordBatch, lengths: &[usize]) -> Result<ArrayRef> {
        let mut frames = Vec::with_capacity(rows.num_rows());
        for length in lengths {
            let partition = frames.len()..frames.len() + length;
            frames.extend(partition.clone().map(|row| self.frame(row, &partition)));
        }
        self.apply(&self.values(rows)?, &frames)
    }

    fn extend(&mut self, rows: &RecordBatch) -> Result<Option<Run>> {
        let (values, done) = match self.open.take() {
            Some((kept, done)) => (concat(&[&kept, &self.values(rows)?])?, done),
            None => (self.values(rows)?, 0),
        };
        let settled = values.len().saturating_add_signed(-self.to.max(0)).max(done);
        let passed = settled.saturating_add_signed(self.from.min(0));
        self.open =
            Some((compact(&values.slice(passed, values.len() - passed))?, settled - passed));
        self.results(&values, done..settled)
    }

    fn end(&mut self) -> Result<Option<Run>> {
        let Some((values, done)) = self.open.take() else { return Ok(None) };
        self.results(&values, done..values.len())
    }

    fn size(&self) -> usize {
        self.open.as_ref().map_or(0, |(values, _)| values.get_array_memory_size())
    }
}
