//! Values of a fixed width as 64-bit integers, which are equal and ordered as the values are.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BooleanArray, Decimal128Array, make_array,
};
use datafusion::arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use datafusion::arrow::datatypes::{
    ArrowNativeType, DataType, Decimal128Type, Float32Type, Float64Type, IntervalUnit,
};
use datafusion::common::Result;

pub(super) type Lane = ScalarBuffer<i64>;

/// How many integers a value takes, unless the type has no such form.
pub(super) fn count(data_type: &DataType) -> Option<usize> {
    use DataType::*;
    match data_type {
        Boolean | Int8 | Int16 | Int32 | Int64 | UInt64 | Float32 | Float64 | Date32 => Some(1),
        Timestamp(..) | Duration(_) | Interval(IntervalUnit::YearMonth) => Some(1),
        Decimal128(..) => Some(2),
        _ => None,
    }
}

/// The most significant lane comes first. A null's integers mean nothing.
pub(super) fn split(array: &dyn Array) -> Vec<Lane> {
    fn raw<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
        let data = array.to_data();
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
    }
    fn lane<T: Copy>(values: &[T], convert: impl Fn(T) -> i64) -> Lane {
        values.iter().copied().map(convert).collect()
    }
    // The addition makes the two zeros one.
    let float = |value: f64| flip_negative((value + 0.0).to_bits() as i64);
    vec![match (array.data_type(), array.data_type().primitive_width()) {
        (DataType::Decimal128(..), _) => {
            let values = array.as_primitive::<Decimal128Type>().values();
            let high = lane(values, |value| (value >> 64) as i64);
            return vec![high, lane(values, |value| value as i64 ^ i64::MIN)];
        }
        (DataType::Boolean, _) => array.as_boolean().values().iter().map(i64::from).collect(),
        (DataType::Float32, _) => {
            lane(array.as_primitive::<Float32Type>().values(), |value| float(value.into()))
        }
        (DataType::Float64, _) => lane(array.as_primitive::<Float64Type>().values(), float),
        (DataType::UInt64, _) => lane(&raw::<i64>(array), |value| value ^ i64::MIN),
        (_, Some(1)) => lane(&raw::<i8>(array), i64::from),
        (_, Some(2)) => lane(&raw::<i16>(array), i64::from),
        (_, Some(4)) => lane(&raw::<i32>(array), i64::from),
        _ => raw(array),
    }]
}

/// Undoes [`split`].
pub(super) fn unite(
    mut lanes: Vec<Vec<i64>>,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    fn buffer<T: ArrowNativeType>(lane: Vec<i64>, convert: impl Fn(i64) -> T) -> Buffer {
        Buffer::from_vec(lane.into_iter().map(convert).collect())
    }
    let float = |value: i64| f64::from_bits(flip_negative(value) as u64);
    let (rows, first) = (lanes[0].len(), lanes.remove(0));
    let values = match (data_type, data_type.primitive_width()) {
        (DataType::Decimal128(..), _) => {
            let low = lanes[0].iter().map(|low| i128::from((low ^ i64::MIN) as u64));
            let values = first.iter().zip(low).map(|(&high, low)| i128::from(high) << 64 | low);
            let values = Decimal128Array::new(values.collect(), nulls);
            return Ok(Arc::new(values.with_data_type(data_type.clone())));
        }
        (DataType::Boolean, _) => {
            let values = first.iter().map(|&value| value == 1).collect();
            return Ok(Arc::new(BooleanArray::new(values, nulls)));
        }
        (DataType::Float32, _) => buffer(first, |value| float(value) as f32),
        (DataType::Float64, _) => buffer(first, float),
        (DataType::UInt64, _) => buffer(first, |value| value ^ i64::MIN),
        (_, Some(1)) => buffer(first, |value| value as i8),
        (_, Some(2)) => buffer(first, |value| value as i16),
        (_, Some(4)) => buffer(first, |value| value as i32),
        _ => Buffer::from_vec(first),
    };
    let data = ArrayData::builder(data_type.clone()).len(rows).add_buffer(values).nulls(nulls);
    Ok(make_array(data.build()?))
}

/// The bits of negative floats run backwards.
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// The least and greatest of the integers that are not null.
pub(super) fn extremes(lane: &[i64], nulls: Option<&NullBuffer>) -> Option<(i64, i64)> {
    let widen = |(least, most): (i64, i64), value: i64| (least.min(value), most.max(value));
    let nothing = (i64::MAX, i64::MIN);
    let (least, most) = match nulls {
        Some(nulls) => nulls.valid_indices().map(|row| lane[row]).fold(nothing, widen),
        None => lane.iter().copied().fold(nothing, widen),
    };
    (least <= most).then_some((least, most))
}

/// The rows in which any of the keys is null.
pub(super) fn any_null(keys: &[ArrayRef]) -> Option<NullBuffer> {
    keys.iter().fold(None, |all, key| NullBuffer::union(all.as_ref(), key.nulls()))
}
