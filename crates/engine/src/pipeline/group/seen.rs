//! One table of the distinct values of all groups.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, Int64Array, LargeListArray, ListArray,
    UInt32Array, make_comparator,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Int32Type, Int64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use lakewarden_functions::{by_number, list_values};

use crate::pipeline::chunk::{Codes, take_rows};
use crate::pipeline::keys::KeyTable;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Gives {
    Count,
    Set,
    /// The least of the commonest.
    Mode,
}

pub(super) fn element(data_type: &DataType) -> FieldRef {
    Field::new_list_field(data_type.clone(), true).into()
}

/// The distinct values, each with its group if there are groups.
pub(super) struct Seen {
    types: Vec<DataType>,
    table: KeyTable,
    /// How many values each group has.
    counts: Vec<i64>,
    /// For a mode, how often each of the table's keys has occurred.
    repeats: Vec<i64>,
    gives: Gives,
}

impl Seen {
    pub fn in_groups(value: &DataType, gives: Gives) -> Result<Self> {
        Self::new(vec![value.clone(), DataType::Int32], gives)
    }

    /// Only for a count.
    pub fn alone(value: &DataType) -> Result<Self> {
        Self::new(vec![value.clone()], Gives::Count)
    }

    fn new(types: Vec<DataType>, gives: Gives) -> Result<Self> {
        let table = KeyTable::new(&types)?;
        Ok(Self { table, types, counts: Vec::new(), repeats: Vec::new(), gives })
    }

    pub fn with_one_group(self) -> Self {
        Self { counts: vec![0], ..self }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Each value occurs once, unless `repeats` says how often.
    fn add(&mut self, values: ArrayRef, groups: Vec<i32>, repeats: Option<ArrayRef>) -> Result<()> {
        let (groups, mut next) = (Int32Array::from(groups), self.table.len() as u32);
        let numbers = self.table.number(&[values, Arc::new(groups.clone())])?;
        for (&number, &group) in numbers.iter().zip(groups.values()) {
            if number == next {
                self.counts[group as usize] += 1;
                next += 1;
            }
        }
        if self.gives == Gives::Mode {
            self.repeats.resize(self.table.len(), 0);
            let given = repeats.as_ref().map(|it| it.as_primitive::<Int64Type>().values());
            for (row, number) in numbers.into_iter().enumerate() {
                self.repeats[number as usize] += given.map_or(1, |given| given[row]);
            }
        }
        Ok(())
    }

    fn take_table(&mut self) -> Result<Vec<ArrayRef>> {
        std::mem::replace(&mut self.table, KeyTable::new(&self.types)?).into_arrays()
    }

    /// Removes the groups, and gives a list of each one's values, and for a mode of their repeats.
    fn take_groups(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let (all, mut columns) = (self.counts.len(), self.take_table()?);
        let (groups, taken) = (columns.remove(1), emit_to.take_needed(&mut self.counts).len());
        if self.gives == Gives::Mode {
            columns.push(Arc::new(Int64Array::from(std::mem::take(&mut self.repeats))));
        }
        let groups = groups.as_primitive::<Int32Type>().values();
        let (starts, mut gone) = by_number(groups.inner().typed_data(), all);
        let kept = Codes::from(gone.split_off(starts[taken] as usize));
        self.counts.fill(0);
        let renumbered = kept.iter().map(|&row| groups[row as usize] - taken as i32).collect();
        let repeats = columns.get(1).map(|repeats| take_rows(repeats, &kept)).transpose()?;
        self.add(take_rows(&columns[0], &kept)?, renumbered, repeats)?;
        let offsets = OffsetBuffer::new(starts[..=taken].iter().map(|&it| i64::from(it)).collect());
        let gone = Codes::from(gone);
        columns.iter().map(|column| lists(&offsets, take_rows(column, &gone)?)).collect()
    }
}

fn lists(offsets: &OffsetBuffer<i64>, values: ArrayRef) -> Result<ArrayRef> {
    let element = element(values.data_type());
    Ok(Arc::new(LargeListArray::try_new(element, offsets.clone(), values, None)?))
}

fn commonest(lists: &LargeListArray, repeats: &LargeListArray) -> Result<ArrayRef> {
    let compare = make_comparator(lists.values(), lists.values(), Default::default())?;
    let repeats = repeats.values().as_primitive::<Int64Type>().values();
    let best = lists.value_offsets().windows(2).map(|ends| {
        let rows = ends[0] as usize..ends[1] as usize;
        let row = rows.max_by(|&a, &b| repeats[a].cmp(&repeats[b]).then_with(|| compare(b, a)));
        row.map(|row| row as u32)
    });
    Ok(take(lists.values(), &best.collect::<UInt32Array>(), None)?)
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
        self.add(values, groups, None)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.counts.resize(count, 0);
        let repeats = states.get(1).map(|repeats| list_values(repeats.as_list::<i64>()));
        let states = states[0].as_list::<i64>();
        let lengths = groups.iter().zip(states.offsets().lengths());
        let groups = lengths.flat_map(|(&group, length)| std::iter::repeat_n(group as i32, length));
        self.add(list_values(states), groups.collect(), repeats)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let (kept, rows) = counted(&values[0], filter)?;
        let mut lengths = vec![usize::from(rows.is_none()); values[0].len()];
        rows.iter().flatten().for_each(|&row| lengths[row as usize] = 1);
        let offsets = OffsetBuffer::from_lengths(lengths);
        let once = || Arc::new(Int64Array::from_value(1, kept.len())) as ArrayRef;
        let repeats = (self.gives == Gives::Mode).then(once);
        std::iter::once(kept).chain(repeats).map(|column| lists(&offsets, column)).collect()
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.take_groups(emit_to)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        if self.gives != Gives::Count {
            let lists = self.take_groups(emit_to)?;
            return match lists.get(1) {
                Some(repeats) => commonest(lists[0].as_list(), repeats.as_list()),
                None => each_sorted(lists[0].as_list()),
            };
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
        self.table.size() + (self.counts.capacity() + self.repeats.capacity()) * size_of::<i64>()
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
        let list = lists(&OffsetBuffer::from_lengths([values.len()]), values)?;
        Ok(vec![ScalarValue::LargeList(list.as_list().clone().into())])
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
