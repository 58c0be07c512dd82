//! `collect_list` on whole arrays. It also carries every row that a grouped Python function gets.

use std::iter::repeat_n;
use std::mem::take;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, UInt32Array, new_empty_array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{self, concat};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Int64Type};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

use super::Modifiers;
use super::accumulators::{OneGroup, passes};
use crate::call::Call;
use crate::column::{by_number, conform, list_values};
use crate::types::element_field;
use crate::{Type, Typed, with_own_text};

/// The values that are not null, in order of the modifiers' position or else as they arrive.
pub(super) fn plan(c: Call, modifiers: &Modifiers) -> Typed {
    let (ty, title) = (Type::array(c.ty(0).clone()), c.title());
    let args = std::iter::once(c.arg(0)).chain(modifiers.position.clone()).collect();
    let c = c.with_args(args).titled(title);
    let function = Function {
        name: c.name.clone(),
        elements: c.types().iter().map(element_field).collect(),
        signature: Signature::user_defined(Volatility::Immutable),
    };
    modifiers.node(c, Arc::new(AggregateUDF::new_from_impl(function)), ty, false)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    name: String,
    /// The value's, and then the position's if there is one.
    elements: Vec<FieldRef>,
    signature: Signature,
}

impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::List(self.elements[0].clone()))
    }

    fn default_value(&self, _: &DataType) -> Result<ScalarValue> {
        OneGroup(Gathered::new(&self.elements, 1)).evaluate()
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field = |(at, element): (usize, &FieldRef)| {
            let name = format!("{}[state {at}]", args.name);
            Arc::new(Field::new(name, DataType::List(element.clone()), true))
        };
        Ok(self.elements.iter().enumerate().map(field).collect())
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup(Gathered::new(&self.elements, 1))))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Gathered::new(&self.elements, 0)))
    }
}

#[derive(Debug)]
pub(super) struct Gathered {
    elements: Vec<FieldRef>,
    /// For each element, the pieces that it arrived in.
    pieces: Vec<Vec<ArrayRef>>,
    /// The group of each row.
    groups: Vec<u32>,
    group_count: usize,
    bytes: usize,
}

impl Gathered {
    pub fn new(elements: &[FieldRef], group_count: usize) -> Self {
        let (elements, pieces) = (elements.to_vec(), vec![Vec::new(); elements.len()]);
        Self { elements, pieces, groups: Vec::new(), group_count, bytes: 0 }
    }

    /// Copies the rows, so that they keep no batch alive. Each comes with its group.
    fn add(
        &mut self,
        columns: &[ArrayRef],
        rows: impl Iterator<Item = (usize, usize)>,
    ) -> Result<()> {
        let mut chosen = Vec::new();
        for (row, group) in rows {
            chosen.push(row as u32);
            self.groups.push(group as u32);
        }
        let chosen = UInt32Array::from(chosen);
        for (pieces, column) in self.pieces.iter_mut().zip(columns) {
            let piece = conform(compute::take(column, &chosen, None)?)?;
            let piece = with_own_text(piece)?;
            self.bytes += piece.get_array_memory_size();
            pieces.push(piece);
        }
        Ok(())
    }

    /// Takes out a list of the first `wanted` elements for each group.
    fn lists(&mut self, emit_to: EmitTo, wanted: usize) -> Result<Vec<ArrayRef>> {
        let count = if let EmitTo::First(count) = emit_to { count } else { self.group_count };
        let rest = Self::new(&self.elements, self.group_count - count);
        let Self { elements, mut pieces, groups, group_count, .. } = std::mem::replace(self, rest);
        if i32::try_from(groups.len()).is_err() {
            return Err(exec_datafusion_err!("an aggregate cannot hold {} values", groups.len()));
        }
        let whole = |(pieces, element): (&mut Vec<ArrayRef>, &FieldRef)| match take(pieces) {
            pieces if pieces.is_empty() => Ok(new_empty_array(element.data_type())),
            pieces => concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>()),
        };
        let columns: Vec<_> =
            pieces.iter_mut().zip(&elements).map(whole).collect::<Result<_, _>>()?;
        let (starts, mut order) = by_number(&groups, group_count);
        let later = order.split_off(starts[count] as usize).into_iter().map(|row| row as usize);
        self.add(&columns, later.map(|row| (row, groups[row] as usize - count)))?;

        let offsets = OffsetBuffer::new(starts[..=count].iter().map(|&it| it as i32).collect());
        if let [_, positions] = &columns[..] {
            let positions = positions.as_primitive::<Int64Type>().values();
            for ends in offsets.windows(2) {
                order[ends[0] as usize..ends[1] as usize]
                    .sort_by_key(|row| positions[*row as usize]);
            }
        }
        let order = UInt32Array::from(order);
        let list = |(column, element): (&ArrayRef, FieldRef)| -> Result<ArrayRef> {
            let values = compute::take(column, &order, None)?;
            Ok(Arc::new(ListArray::try_new(element, offsets.clone(), values, None)?))
        };
        columns.iter().zip(elements).take(wanted).map(list).collect()
    }
}

impl GroupsAccumulator for Gathered {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.group_count = count;
        let nulls = values[0].logical_nulls();
        let counts = |row| passes(filter, row) && nulls.as_ref().is_none_or(|it| it.is_valid(row));
        self.add(values, groups.iter().copied().enumerate().filter(|(row, _)| counts(*row)))
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.group_count = count;
        // A spill may have moved each list's values differently, so each is cut to its own.
        let columns: Vec<_> = states.iter().map(|it| list_values(it.as_list::<i32>())).collect();
        let lengths = states[0].as_list::<i32>().offsets().lengths();
        let groups = lengths.zip(groups).flat_map(|(length, group)| repeat_n(*group, length));
        self.add(&columns, groups.enumerate())
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let (mut each, rows) = (Self::new(&self.elements, 0), values[0].len());
        each.update_batch(values, &Vec::from_iter(0..rows), filter, rows)?;
        each.state(EmitTo::All)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.lists(emit_to, self.elements.len())
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        Ok(self.lists(emit_to, 1)?.remove(0))
    }

    fn size(&self) -> usize {
        self.bytes + self.groups.capacity() * size_of::<u32>()
    }
}
