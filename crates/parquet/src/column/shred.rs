//! Takes one leaf out of Arrow's nested arrays, as Parquet's levels and plain values.

use std::hint::select_unpredictable;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowNativeType, DataType, Decimal128Type, FieldRef, Fields, Int8Type, Int16Type,
};

use super::batch::Batch;
use crate::bounds::encode_integer;
use crate::error::{Parsed, ensure};
use crate::schema::Column;
use crate::values::Values;
use crate::{LeafType, Schema};

/// From here up, a slot holds no position in an array, but this plus the level at which it ended.
const ENDED: u32 = u32::MAX - u8::MAX as u32;

/// The way from a batch down to one of its leaves.
pub struct Leaf<'a> {
    pub column: &'a Column,
    position: usize,
    steps: Vec<Step>,
}

#[derive(Clone, Copy)]
enum Step {
    Optional,
    Member(usize),
    /// Of a list or a map.
    Items,
}

impl<'a> Leaf<'a> {
    /// `schema` describes the same `fields`.
    pub fn all(fields: &Fields, schema: &'a Schema) -> Parsed<Vec<Self>> {
        let mut ways = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            find_leaves(field, Vec::new(), &mut |steps| ways.push((position, steps)))?;
        }
        let leaf = |((position, steps), column)| Self { column, position, steps };
        Ok(ways.into_iter().zip(&schema.columns).map(leaf).collect())
    }

    /// Replaces the contents of `out` with this leaf of these rows.
    pub fn shred(&self, batch: &RecordBatch, rows: Vec<u32>, out: &mut Batch) -> Parsed<()> {
        out.clear();
        let (mut array, mut slots) = (batch.column(self.position).as_ref(), rows);
        let (mut def, mut rep) = (0, 0);
        for step in &self.steps {
            match *step {
                Step::Optional => {
                    if let Some(nulls) = array.logical_nulls().filter(|it| it.null_count() > 0) {
                        end_at_nulls(&mut slots, &nulls, def);
                    }
                    def += 1;
                }
                Step::Member(position) => array = array.as_struct().column(position),
                Step::Items => {
                    let offsets;
                    (offsets, array) = match array.as_list_opt::<i32>() {
                        Some(list) => (list.value_offsets(), list.values().as_ref()),
                        None => (array.as_map().value_offsets(), array.as_map().entries() as _),
                    };
                    rep += 1;
                    (slots, out.rep) = items_of(&slots, &out.rep, offsets, (def, rep));
                    def += 1;
                }
            }
        }
        let level = |slot: &u32| if *slot < ENDED { def as u8 } else { *slot as u8 };
        out.def.extend(slots.iter().map(level));
        if out.def.iter().fold(false, |any, level| any | (u32::from(*level) < def)) {
            drop_ended(&mut slots);
        }
        push_values(array, &slots, &self.column.leaf, &mut out.values)?;
        ensure(out.values.encoded().len() < ENDED as usize, "a few rows hold over 4 GiB")
    }
}

fn find_leaves(
    field: &FieldRef,
    mut steps: Vec<Step>,
    found: &mut impl FnMut(Vec<Step>),
) -> Parsed<()> {
    steps.extend(field.is_nullable().then_some(Step::Optional));
    let members = match field.data_type() {
        DataType::Struct(members) => members,
        DataType::List(item) => {
            return find_leaves(item, [&steps[..], &[Step::Items]].concat(), found);
        }
        DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
            steps.push(Step::Items);
            pair
        }
        other if other.is_nested() => return Err(unwritable(other).into()),
        _ => {
            found(steps);
            return Ok(());
        }
    };
    members.iter().enumerate().try_for_each(|(position, member)| {
        find_leaves(member, [&steps[..], &[Step::Member(position)]].concat(), found)
    })
}

// Nulls and the lengths of lists are random, so the next three functions do not branch on them.

fn end_at_nulls(slots: &mut [u32], nulls: &NullBuffer, def: u32) {
    let last = nulls.len() - 1;
    for slot in slots {
        let ends = (*slot < ENDED) & nulls.is_null(last.min(*slot as usize));
        *slot = select_unpredictable(ends, ENDED + def, *slot);
    }
}

fn drop_ended(slots: &mut Vec<u32>) {
    let mut kept = 0;
    for position in 0..slots.len() {
        slots[kept] = slots[position];
        kept += usize::from(slots[position] < ENDED);
    }
    slots.truncate(kept);
}

/// Replaces each list's slot with those of its items. `def` is the level of an empty list.
fn items_of(
    slots: &[u32],
    reps: &[u8],
    offsets: &[i32],
    (def, rep): (u32, u8),
) -> (Vec<u32>, Vec<u8>) {
    /// This many items are written whatever the length, and the next list overwrites the excess.
    const STRIDE: usize = 4;
    let offset = |position: usize| offsets[position.min(offsets.len() - 1)] as u32;
    let span = |slot: u32| (offset(slot as usize), offset(slot as usize + 1));
    let count = |(start, end): (u32, u32)| (end - start).max(1) as usize;
    let total: usize = slots.iter().map(|slot| count(span(*slot))).sum();
    let (mut items, mut levels, mut filled) = (vec![0; total + STRIDE], vec![rep; total], 0);
    for (position, &slot) in slots.iter().enumerate() {
        let (start, end) = span(slot);
        let first = select_unpredictable(start == end, ENDED + def, start);
        let first = select_unpredictable(slot < ENDED, first, slot);
        let number = |items: &mut [u32]| {
            items.iter_mut().zip(0..).for_each(|(item, step)| *item = first.wrapping_add(step))
        };
        let count = count((start, end));
        match count <= STRIDE {
            true => number(&mut items[filled..][..STRIDE]),
            false => number(&mut items[filled..][..count]),
        }
        levels[filled] = reps.get(position).copied().unwrap_or(0);
        filled += count;
    }
    items.truncate(total);
    (items, levels)
}

fn push_values(array: &dyn Array, rows: &[u32], leaf: &LeafType, out: &mut Values) -> Parsed<()> {
    /// Whatever the type, by its bits.
    fn bits<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
        let data = array.to_data();
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
    }
    let each = rows.iter().map(|row| *row as usize);
    match array.data_type() {
        _ if rows.is_empty() => {}
        DataType::Boolean => {
            let array = array.as_boolean();
            out.extend_fixed(each.map(|row| [array.value(row).into()]));
        }
        DataType::Int8 => {
            let values = array.as_primitive::<Int8Type>().values();
            out.extend_fixed(each.map(|row| i32::from(values[row]).to_le_bytes()));
        }
        DataType::Int16 => {
            let values = array.as_primitive::<Int16Type>().values();
            out.extend_fixed(each.map(|row| i32::from(values[row]).to_le_bytes()));
        }
        DataType::Int32 | DataType::UInt32 | DataType::Float32 | DataType::Date32 => {
            let values = bits::<u32>(array);
            out.extend_fixed(each.map(|row| values[row].to_le_bytes()));
        }
        DataType::Int64 | DataType::UInt64 | DataType::Float64 | DataType::Timestamp(..) => {
            let values = bits::<u64>(array);
            out.extend_fixed(each.map(|row| values[row].to_le_bytes()));
        }
        DataType::Decimal128(..) => {
            let (values, mut room) = (array.as_primitive::<Decimal128Type>().values(), [0; 16]);
            each.for_each(|row| out.push(encode_integer(values[row], leaf, &mut room)));
        }
        DataType::Utf8 => {
            let array = array.as_string::<i32>();
            each.for_each(|row| out.push(array.value(row).as_bytes()));
        }
        DataType::Utf8View => {
            let array = array.as_string_view();
            each.for_each(|row| out.push(array.value(row).as_bytes()));
        }
        DataType::Binary => {
            let array = array.as_binary::<i32>();
            each.for_each(|row| out.push(array.value(row)));
        }
        DataType::FixedSizeBinary(_) => {
            let array = array.as_fixed_size_binary();
            each.for_each(|row| out.push(array.value(row)));
        }
        DataType::BinaryView => {
            let array = array.as_binary_view();
            each.for_each(|row| out.push(array.value(row)));
        }
        other => return Err(unwritable(other).into()),
    }
    Ok(())
}

fn unwritable(data_type: &DataType) -> String {
    format!("the Arrow type {data_type} cannot be written")
}
