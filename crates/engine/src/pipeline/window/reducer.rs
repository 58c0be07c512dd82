//! The commonest window functions, a whole array at a time.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, PrimitiveArray};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DECIMAL128_MAX_PRECISION, DataType, Date32Type, Decimal128Type,
    Float64Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use datafusion::common::Result;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

use crate::pipeline::chunk::take_rows;
use crate::pipeline::compact::compact;

/// A function of the values from a partition's start to each row.
pub(super) trait Scan: Send {
    /// The first rows go on from the last call's, until one of `starts` begins a partition.
    fn scan(&mut self, values: &ArrayRef, starts: &[usize]) -> Result<ArrayRef>;
}

/// An aggregate of the values that are not null.
pub(super) trait Reducer: Scan {
    /// Neither end of a frame comes before that of the frame before it.
    fn over(&self, values: &ArrayRef, frames: &[Range<usize>]) -> ArrayRef;
}

pub(super) fn reducer(function: &AggregateFunctionExpr) -> Option<Box<dyn Reducer>> {
    fn extreme<T: ArrowPrimitiveType<Native: Ord>>(name: &str, ty: &DataType) -> Box<dyn Reducer> {
        match name {
            "min" => fold::<T>(ty, |first| first, Ord::min),
            _ => fold::<T>(ty, |first| first, Ord::max),
        }
    }
    let (field, name) = (function.field(), function.fun().name());
    let ty = field.data_type();
    Some(match (name, ty) {
        _ if function.is_distinct() || function.expressions().len() != 1 => return None,
        ("count", _) => Box::new(Count(0)),
        ("sum", DataType::Int64) => fold::<Int64Type>(ty, |first| first, i64::wrapping_add),
        ("double_sum", DataType::Float64) => fold::<Float64Type>(ty, |it| 0.0 + it, |a, b| a + b),
        // With digits to spare, it cannot overflow.
        ("decimal_sum", DataType::Decimal128(..DECIMAL128_MAX_PRECISION, _)) => {
            fold::<Decimal128Type>(ty, |first| first, i128::wrapping_add)
        }
        ("min" | "max", DataType::Int32) => extreme::<Int32Type>(name, ty),
        ("min" | "max", DataType::Int64) => extreme::<Int64Type>(name, ty),
        ("min" | "max", DataType::Date32) => extreme::<Date32Type>(name, ty),
        ("min" | "max", DataType::Decimal128(..)) => extreme::<Decimal128Type>(name, ty),
        ("min" | "max", DataType::Timestamp(TimeUnit::Microsecond, _)) => {
            extreme::<TimestampMicrosecondType>(name, ty)
        }
        _ => return None,
    })
}

/// For each row, whether it begins a partition.
fn begins(starts: &[usize], rows: usize) -> impl Iterator<Item = bool> {
    let mut starts = starts.iter().peekable();
    (0..rows).map(move |row| starts.next_if_eq(&&row).is_some())
}

struct Fold<T: ArrowPrimitiveType, Combine> {
    data_type: DataType,
    begin: fn(T::Native) -> T::Native,
    combine: Combine,
    total: Option<T::Native>,
}

fn fold<T: ArrowPrimitiveType>(
    data_type: &DataType,
    begin: fn(T::Native) -> T::Native,
    combine: impl Fn(T::Native, T::Native) -> T::Native + Send + 'static,
) -> Box<dyn Reducer> {
    Box::new(Fold::<T, _> { data_type: data_type.clone(), begin, combine, total: None })
}

impl<T: ArrowPrimitiveType, Combine: Fn(T::Native, T::Native) -> T::Native> Fold<T, Combine> {
    fn reduce(&self, mut values: impl Iterator<Item = T::Native>) -> Option<T::Native> {
        let first = (self.begin)(values.next()?);
        Some(values.fold(first, &self.combine))
    }

    fn join(&self, left: Option<T::Native>, right: Option<T::Native>) -> Option<T::Native> {
        match (left, right) {
            (Some(left), Some(right)) => Some((self.combine)(left, right)),
            _ => left.or(right),
        }
    }

    /// As Spark does. Any other order of addition would change a double's last digits.
    fn each_afresh(
        &self,
        values: &PrimitiveArray<T>,
        frames: &[Range<usize>],
    ) -> PrimitiveArray<T> {
        let has_nulls = values.null_count() > 0;
        let totals = frames.iter().cloned().map(|frame| match has_nulls {
            false => self.reduce(values.values()[frame].iter().copied()),
            true => self.reduce(frame.filter(|&it| values.is_valid(it)).map(|it| values.value(it))),
        });
        totals.collect()
    }

    /// Visits each value at most twice, however wide the frames are. A frame is split at a pivot:
    /// the totals from each earlier row to the pivot are kept, and one total runs on from it.
    fn sliding(&self, values: &PrimitiveArray<T>, frames: &[Range<usize>]) -> PrimitiveArray<T> {
        let value = |row: usize| values.is_valid(row).then(|| values.value(row));
        let (mut to_pivot, mut from_pivot, mut pivot, mut end) = (Vec::new(), None, 0, 0);
        let totals = frames.iter().map(|frame| {
            if frame.start >= pivot {
                to_pivot.clear();
                to_pivot.extend(frame.clone().rev().scan(None, |total, row| {
                    *total = self.join(value(row), *total);
                    Some(*total)
                }));
                (from_pivot, pivot, end) = (None, frame.end, frame.end);
            }
            from_pivot =
                (end..frame.end).fold(from_pivot, |total, row| self.join(total, value(row)));
            end = frame.end;
            self.join(*to_pivot.get((pivot - frame.start).checked_sub(1)?)?, from_pivot)
        });
        totals.collect()
    }
}

impl<T: ArrowPrimitiveType, Combine: Fn(T::Native, T::Native) -> T::Native + Send> Scan
    for Fold<T, Combine>
{
    fn scan(&mut self, values: &ArrayRef, starts: &[usize]) -> Result<ArrayRef> {
        let rows = values.as_primitive::<T>().iter().zip(begins(starts, values.len()));
        let totals = rows.map(|(value, begins)| {
            self.total = match self.total.filter(|_| !begins) {
                None => value.map(self.begin),
                total => self.join(total, value),
            };
            self.total
        });
        Ok(Arc::new(PrimitiveArray::<T>::from_iter(totals).with_data_type(self.data_type.clone())))
    }
}

impl<T: ArrowPrimitiveType, Combine: Fn(T::Native, T::Native) -> T::Native + Send> Reducer
    for Fold<T, Combine>
{
    fn over(&self, values: &ArrayRef, frames: &[Range<usize>]) -> ArrayRef {
        let totals = match self.data_type.is_floating() {
            true => self.each_afresh(values.as_primitive(), frames),
            false => self.sliding(values.as_primitive(), frames),
        };
        Arc::new(totals.with_data_type(self.data_type.clone()))
    }
}

struct Count(i64);

impl Scan for Count {
    fn scan(&mut self, values: &ArrayRef, starts: &[usize]) -> Result<ArrayRef> {
        let nulls = values.logical_nulls();
        let counts = begins(starts, values.len()).enumerate().map(|(row, begins)| {
            let counts = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            self.0 = i64::from(counts) + if begins { 0 } else { self.0 };
            self.0
        });
        Ok(Arc::new(Int64Array::from_iter_values(counts)))
    }
}

impl Reducer for Count {
    fn over(&self, values: &ArrayRef, frames: &[Range<usize>]) -> ArrayRef {
        let mut nulls_before = vec![0; values.len() + 1];
        for (row, is_valid) in values.logical_nulls().iter().flatten().enumerate() {
            nulls_before[row + 1] = nulls_before[row] + usize::from(!is_valid);
        }
        let count = |it: &Range<usize>| it.len() - (nulls_before[it.end] - nulls_before[it.start]);
        Arc::new(Int64Array::from_iter_values(frames.iter().map(|frame| count(frame) as i64)))
    }
}

/// `first` or `last`.
pub(super) struct End {
    pub is_last: bool,
    pub skips_nulls: bool,
    /// The result of the last row so far.
    pub latest: Option<ArrayRef>,
}

impl Scan for End {
    fn scan(&mut self, values: &ArrayRef, starts: &[usize]) -> Result<ArrayRef> {
        let (rows, latest) = (values.len(), self.latest.take().unwrap_or(values.slice(0, 1)));
        let values = concat(&[values, &latest])?;
        let nulls = values.logical_nulls().filter(|_| self.skips_nulls);
        let counts = |row: usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let mut chosen = rows;
        let choices = begins(starts, rows).enumerate().map(|(row, begins)| {
            if begins || !counts(chosen) || (self.is_last && counts(row)) {
                chosen = row;
            }
            chosen as u32
        });
        let results = take_rows(&values, &choices.collect())?;
        self.latest = Some(compact(&results.slice(rows - 1, 1))?);
        Ok(results)
    }
}
