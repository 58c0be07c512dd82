//! `count(DISTINCT …)` and `collect_set` with one table for all groups.
//!
//! DataFusion keeps a set for each group, at a cost of kilobytes, and counts a struct as large as
//! the batch that it came from.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, Int64Array, LargeListArray, ListArray,
    make_comparator,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Int32Type};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, Expr, ExprSchemable, GroupsAccumulator,
    LogicalPlan, Signature, Volatility,
};
use lakewarden_functions::{by_number, list_values};

use crate::pipeline::chunk::{Codes, take_rows};
use crate::pipeline::keys::{KeyTable, can_be_key};
use crate::pipeline::lanes;

fn as_call(expr: &mut Expr) -> Option<&mut AggregateFunction> {
    match expr {
        Expr::Alias(alias) => as_call(&mut alias.expr),
        Expr::AggregateFunction(call) => Some(call),
        _ => None,
    }
}

fn counts_distinct(call: &AggregateFunction) -> bool {
    call.params.distinct && call.func.name() == "count"
}

pub(crate) fn as_distinct_count(expr: &mut Expr) -> Option<&mut AggregateFunction> {
    as_call(expr).filter(|call| counts_distinct(call))
}

/// Changes the function that the plan's distinct counts call, and with `sets` its sets too.
pub(crate) fn count_in_tables(plan: LogicalPlan, sets: bool) -> Result<LogicalPlan> {
    let changed = plan.transform_up(|mut node| {
        let LogicalPlan::Aggregate(aggregate) = &mut node else { return Ok(Transformed::no(node)) };
        let (mut has_changed, has_groups) = (false, !aggregate.group_expr.is_empty());
        for call in aggregate.aggr_expr.iter_mut().filter_map(as_call) {
            let is_set = call.func.name() == "collect_set";
            let ([value], true) = (&call.params.args[..], is_set || counts_distinct(call)) else {
                continue;
            };
            let value = value.get_type(aggregate.input.schema())?;
            let is_suited = match is_set {
                true => sets && has_groups && is_plainly_ordered(&value),
                // One set of numbers is what DataFusion does well.
                false => has_groups || !value.is_primitive(),
            };
            if is_suited && can_be_key(&value) {
                let signature = Signature::any(1, Volatility::Immutable);
                call.func = AggregateUDF::new_from_impl(Distinct { signature, is_set }).into();
                (call.params.distinct, has_changed) = (true, true);
            }
        }
        Ok(Transformed::new_transformed(node, has_changed))
    });
    Ok(changed?.data)
}

/// Whether Arrow's order and equality are Spark's.
fn is_plainly_ordered(data_type: &DataType) -> bool {
    data_type == &DataType::Utf8View
        || lanes::count(data_type).is_some() && !data_type.is_floating()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Distinct {
    signature: Signature,
    /// Whether it gives the values, and not their number.
    is_set: bool,
}

fn element(data_type: &DataType) -> FieldRef {
    Field::new_list_field(data_type.clone(), true).into()
}

impl AggregateUDFImpl for Distinct {
    fn name(&self) -> &str {
        if self.is_set { "collect_set" } else { "count" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        Ok(if self.is_set { DataType::List(element(&given[0])) } else { DataType::Int64 })
    }

    fn is_nullable(&self) -> bool {
        false
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let values = DataType::LargeList(element(args.input_fields[0].data_type()));
        Ok(vec![Field::new(format!("{}[values]", args.name), values, true).into()])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Seen::new(vec![args.expr_fields[0].data_type().clone()])?))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let seen = Seen::new(vec![args.expr_fields[0].data_type().clone(), DataType::Int32])?;
        Ok(Box::new(Seen { is_set: self.is_set, ..seen }))
    }
}

/// The distinct values, each with its group if there are groups.
struct Seen {
    types: Vec<DataType>,
    table: KeyTable,
    counts: Vec<i64>,
    is_set: bool,
}

impl Seen {
    fn new(types: Vec<DataType>) -> Result<Self> {
        Ok(Self { table: KeyTable::new(&types)?, types, counts: Vec::new(), is_set: false })
    }

    fn add(&mut self, values: ArrayRef, groups: Vec<i32>) -> Result<()> {
        let (groups, mut next) = (Int32Array::from(groups), self.table.len() as u32);
        let numbers = self.table.number(&[values, Arc::new(groups.clone())])?;
        for (number, &group) in numbers.into_iter().zip(groups.values()) {
            self.counts[group as usize] += i64::from(number == next);
            next += u32::from(number == next);
        }
        Ok(())
    }

    fn take_table(&mut self) -> Result<Vec<ArrayRef>> {
        std::mem::replace(&mut self.table, KeyTable::new(&self.types)?).into_arrays()
    }

    /// Removes the groups, and gives a list of each one's values.
    fn take_groups(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let (all, columns) = (self.counts.len(), self.take_table()?);
        let taken = emit_to.take_needed(&mut self.counts).len();
        let groups = columns[1].as_primitive::<Int32Type>().values();
        let (starts, rows) = by_number(groups.inner().typed_data(), all);
        let (gone, kept) = rows.split_at(starts[taken] as usize);
        self.counts.fill(0);
        let renumbered = kept.iter().map(|&row| groups[row as usize] - taken as i32).collect();
        self.add(take_rows(&columns[0], &kept.to_vec().into())?, renumbered)?;
        let offsets = OffsetBuffer::new(starts[..=taken].iter().map(|&it| i64::from(it)).collect());
        Ok(Arc::new(lists(offsets, take_rows(&columns[0], &gone.to_vec().into())?)?))
    }
}

fn lists(offsets: OffsetBuffer<i64>, values: ArrayRef) -> Result<LargeListArray> {
    Ok(LargeListArray::try_new(element(values.data_type()), offsets, values, None)?)
}

fn each_sorted(lists: &LargeListArray) -> Result<ArrayRef> {
    let compare = make_comparator(lists.values(), lists.values(), Default::default())?;
    let mut order = Vec::from_iter(0..lists.values().len() as u32);
    for ends in lists.value_offsets().windows(2) {
        let own = &mut order[ends[0] as usize..ends[1] as usize];
        own.sort_unstable_by(|&left, &right| compare(left as usize, right as usize));
    }
    let values = take_rows(lists.values(), &order.into())?;
    let offsets = OffsetBuffer::from_lengths(lists.offsets().lengths());
    Ok(Arc::new(ListArray::try_new(element(values.data_type()), offsets, values, None)?))
}

/// The values that count, and their rows unless all do.
fn counted(values: &ArrayRef, filter: Option<&BooleanArray>) -> Result<(ArrayRef, Option<Codes>)> {
    let passed = filter.map(|it| NullBuffer::new(it.values().clone()));
    let passed = NullBuffer::union(passed.as_ref(), filter.and_then(|it| it.nulls()));
    let valid = NullBuffer::union(values.logical_nulls().as_ref(), passed.as_ref());
    let Some(valid) = valid.filter(|it| it.null_count() > 0) else {
        return Ok((values.clone(), None));
    };
    let rows = valid.inner().set_indices_u32().collect();
    Ok((take_rows(values, &rows)?, Some(rows)))
}

impl GroupsAccumulator for Seen {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.counts.resize(count, 0);
        let (values, rows) = counted(&values[0], filter)?;
        let groups = match rows {
            Some(rows) => rows.iter().map(|&row| groups[row as usize] as i32).collect(),
            None => groups.iter().map(|&group| group as i32).collect(),
        };
        self.add(values, groups)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.counts.resize(count, 0);
        let states = states[0].as_list::<i64>();
        let lengths = groups.iter().zip(states.offsets().lengths());
        let groups = lengths.flat_map(|(&group, length)| std::iter::repeat_n(group as i32, length));
        self.add(list_values(states), groups.collect())
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let (kept, rows) = counted(&values[0], filter)?;
        let mut lengths = vec![usize::from(rows.is_none()); values[0].len()];
        rows.iter().flatten().for_each(|&row| lengths[row as usize] = 1);
        Ok(vec![Arc::new(lists(OffsetBuffer::from_lengths(lengths), kept)?)])
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.take_groups(emit_to)?])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        if self.is_set {
            return each_sorted(self.take_groups(emit_to)?.as_list());
        }
        let EmitTo::First(groups) = emit_to else {
            self.table = KeyTable::new(&self.types)?;
            return Ok(Arc::new(Int64Array::from(std::mem::take(&mut self.counts))));
        };
        let counts = Int64Array::from(self.counts[..groups].to_vec());
        self.take_groups(emit_to)?;
        Ok(Arc::new(counts))
    }

    fn size(&self) -> usize {
        self.table.size() + self.counts.capacity() * size_of::<i64>()
    }
}

impl Accumulator for Seen {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.table.number(&[counted(&values[0], None)?.0]).map(drop)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.table.number(&[list_values(states[0].as_list::<i64>())]).map(drop)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let values = self.take_table()?.swap_remove(0);
        let list = lists(OffsetBuffer::from_lengths([values.len()]), values)?;
        Ok(vec![ScalarValue::LargeList(list.into())])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok((self.table.len() as i64).into())
    }

    fn size(&self) -> usize {
        self.table.size()
    }
}

impl fmt::Debug for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} distinct values", self.table.len())
    }
}
