//! Aggregates whose state is a few doubles, of which the first counts the rows.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};

use super::accumulators::passes;
use super::fold::{Fold, State};
use crate::column::{Reader, array_of};
use crate::value::Value;
use crate::{Result, Type};

/// Of `ARGS` doubles. A row in which any of them is null does not count.
pub(super) trait Statistic<const SIZE: usize, const ARGS: usize>:
    Copy + Send + From<[f64; SIZE]> + Into<[f64; SIZE]> + 'static
{
    fn add(self, values: [f64; ARGS]) -> Self;
    /// Each has counted a row.
    fn merge(self, other: Self) -> Self;
}

pub(super) fn fold<const SIZE: usize, const ARGS: usize, S: Statistic<SIZE, ARGS>>(
    finish: impl Fn(S) -> Result<Option<f64>> + Copy + Send + Sync + 'static,
) -> Fold {
    let step = |state: &mut State, v: &[Value]| {
        if !v.iter().any(Value::is_null) {
            store(state, S::from(numbers(state.list())).add(numbers(v)).into());
        }
    };
    let merge = |state: &mut State, v: &[Value]| {
        store(state, merged::<SIZE, ARGS, S>(numbers(state.list()), numbers(v[0].list())))
    };
    let finish = move |totals: [f64; SIZE]| {
        Ok(if totals[0] == 0.0 { None } else { finish(totals.into())? }.into())
    };
    let fold = Fold::new(Type::array(Type::Double), step, merge);
    let mut fold = fold.then(Type::Double, move |state| finish(numbers(state.list())));
    fold.groups = Some(Box::new(move || {
        let merge = merged::<SIZE, ARGS, S>;
        let add = |totals: [f64; SIZE], values| S::from(totals).add(values).into();
        Box::new(Running::<SIZE, ARGS, _, _> { totals: Vec::new(), add, merge, finish })
    }));
    fold
}

fn numbers<const N: usize>(values: &[Value]) -> [f64; N] {
    std::array::from_fn(|index| values.get(index).map_or(0.0, Value::float))
}

fn store<const N: usize>(state: &mut State, numbers: [f64; N]) {
    match state {
        Value::List(slots) => slots.iter_mut().zip(numbers).for_each(|(it, new)| *it = new.into()),
        _ => *state = numbers.into_iter().collect(),
    }
}

fn merged<const SIZE: usize, const ARGS: usize, S: Statistic<SIZE, ARGS>>(
    own: [f64; SIZE],
    other: [f64; SIZE],
) -> [f64; SIZE] {
    match (own[0], other[0]) {
        (_, 0.0) => own,
        (0.0, _) => other,
        _ => S::from(own).merge(other.into()).into(),
    }
}

struct Running<const SIZE: usize, const ARGS: usize, Add, Finish> {
    totals: Vec<[f64; SIZE]>,
    add: Add,
    merge: fn([f64; SIZE], [f64; SIZE]) -> [f64; SIZE],
    finish: Finish,
}

impl<const SIZE: usize, const ARGS: usize, Add, Finish> GroupsAccumulator
    for Running<SIZE, ARGS, Add, Finish>
where
    Add: Fn([f64; SIZE], [f64; ARGS]) -> [f64; SIZE] + Copy + Send + 'static,
    Finish: Fn([f64; SIZE]) -> Result<State> + Copy + Send + 'static,
{
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> DataFusionResult<()> {
        self.totals.resize(count, [0.0; SIZE]);
        let columns: [_; ARGS] = std::array::from_fn(|at| values[at].as_primitive::<Float64Type>());
        for (row, &group) in groups.iter().enumerate() {
            if passes(filter, row) && columns.iter().all(|column| column.is_valid(row)) {
                let totals = &mut self.totals[group];
                *totals = (self.add)(*totals, columns.map(|column| column.value(row)));
            }
        }
        Ok(())
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        count: usize,
    ) -> DataFusionResult<()> {
        self.totals.resize(count, [0.0; SIZE]);
        let states = Reader::new(&states[0])?;
        for (row, &group) in groups.iter().enumerate() {
            self.totals[group] = (self.merge)(self.totals[group], numbers(states.get(row).list()));
        }
        Ok(())
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> DataFusionResult<Vec<ArrayRef>> {
        let (mut each, rows) = (Self { totals: Vec::new(), ..*self }, values[0].len());
        each.update_batch(values, &Vec::from_iter(0..rows), filter, rows)?;
        each.state(EmitTo::All)
    }

    fn state(&mut self, emit_to: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        let states = emit_to.take_needed(&mut self.totals).into_iter().map(Value::from_iter);
        Ok(vec![array_of(&states.collect::<Vec<_>>(), &Type::array(Type::Double))?])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> DataFusionResult<ArrayRef> {
        let results = emit_to.take_needed(&mut self.totals).into_iter().map(self.finish);
        Ok(array_of(&results.collect::<Result<Vec<_>>>()?, &Type::Double)?)
    }

    fn size(&self) -> usize {
        self.totals.capacity() * size_of::<[f64; SIZE]>()
    }
}
