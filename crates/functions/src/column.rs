//! Reads values from Arrow arrays and writes them back.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, BooleanArray, GenericListArray,
    ListArray, MapArray, NullArray, NullBufferBuilder, OffsetSizeTrait, PrimitiveArray,
    StringViewArray, StringViewBuilder, StructArray,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, DurationMicrosecondType, Float32Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, IntervalMonthDayNano,
    IntervalMonthDayNanoType, IntervalUnit, IntervalYearMonthType, TimeUnit,
    TimestampMicrosecondType,
};
use datafusion::common::ScalarValue;

use crate::error::unsupported;
use crate::types::{element_field, entries_field, entry_fields, struct_fields};
use crate::value::Value;
use crate::{Result, Type};

pub(crate) struct Reader<'a> {
    nulls: Option<&'a NullBuffer>,
    data: Data<'a>,
}

enum Data<'a> {
    Null,
    Bool(&'a BooleanArray),
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    F32(&'a [f32]),
    F64(&'a [f64]),
    Decimal(&'a [i128]),
    Str(&'a StringViewArray),
    Bytes(&'a BinaryArray),
    Calendar(&'a [IntervalMonthDayNano]),
    List(&'a [i32], Box<Reader<'a>>),
    Struct(Vec<Reader<'a>>),
}

impl<'a> Reader<'a> {
    /// The array must be in the form that [`Type::to_arrow`] gives.
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        fn slice<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        let data = match array.data_type() {
            DataType::Null => Data::Null,
            DataType::Boolean => Data::Bool(array.as_boolean()),
            DataType::Int8 => Data::I8(slice::<Int8Type>(array)),
            DataType::Int16 => Data::I16(slice::<Int16Type>(array)),
            DataType::Int32 => Data::I32(slice::<Int32Type>(array)),
            DataType::Int64 => Data::I64(slice::<Int64Type>(array)),
            DataType::Float32 => Data::F32(slice::<Float32Type>(array)),
            DataType::Float64 => Data::F64(slice::<Float64Type>(array)),
            DataType::Decimal128(..) => Data::Decimal(slice::<Decimal128Type>(array)),
            DataType::Utf8View => Data::Str(array.as_string_view()),
            DataType::Binary => Data::Bytes(array.as_binary()),
            DataType::Date32 => Data::I32(slice::<Date32Type>(array)),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Data::I64(slice::<TimestampMicrosecondType>(array))
            }
            DataType::Duration(TimeUnit::Microsecond) => {
                Data::I64(slice::<DurationMicrosecondType>(array))
            }
            DataType::Interval(IntervalUnit::YearMonth) => {
                Data::I32(slice::<IntervalYearMonthType>(array))
            }
            DataType::Interval(IntervalUnit::MonthDayNano) => {
                Data::Calendar(slice::<IntervalMonthDayNanoType>(array))
            }
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Data::List(list.value_offsets(), Box::new(Self::new(list.values())?))
            }
            DataType::Map(..) => {
                let map = array.as_map();
                Data::List(map.value_offsets(), Box::new(Self::new(map.entries())?))
            }
            DataType::Struct(_) => Data::Struct(Self::all(array.as_struct().columns())?),
            other => return Err(unsupported!("the Arrow type {other}")),
        };
        Ok(Self { nulls: array.nulls(), data })
    }

    pub fn all(arrays: &'a [ArrayRef]) -> Result<Vec<Self>> {
        arrays.iter().map(|array| Self::new(array)).collect()
    }

    /// Like [`Self::get`], into a value that is likely to be of the same kind. Moving a whole value
    /// just after it was made stalls the processor.
    #[inline]
    pub fn load(&self, row: usize, value: &mut Value<'a>) {
        match (&self.data, value) {
            (_, value) if self.nulls.is_some_and(|nulls| nulls.is_null(row)) => {
                *value = Value::Null
            }
            (Data::Str(array), Value::Str(Cow::Borrowed(text))) => *text = array.value(row),
            (Data::I32(values), Value::Int(number)) => *number = values[row].into(),
            (Data::I64(values), Value::Int(number)) => *number = values[row],
            (Data::F64(values), Value::Float(number)) => *number = values[row],
            (Data::Decimal(values), Value::Decimal(digits)) => *digits = values[row],
            (_, value) => *value = self.get(row),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'a> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Value::Null;
        }
        match &self.data {
            Data::Null => Value::Null,
            Data::Bool(array) => Value::Bool(array.value(row)),
            Data::I8(values) => Value::Int(values[row].into()),
            Data::I16(values) => Value::Int(values[row].into()),
            Data::I32(values) => Value::Int(values[row].into()),
            Data::I64(values) => Value::Int(values[row]),
            Data::F32(values) => Value::Float(values[row].into()),
            Data::F64(values) => Value::Float(values[row]),
            Data::Decimal(values) => Value::Decimal(values[row]),
            Data::Str(array) => array.value(row).into(),
            Data::Bytes(array) => array.value(row).into(),
            Data::Calendar(values) => Value::Calendar(
                values[row].months,
                values[row].days,
                values[row].nanoseconds / 1000,
            ),
            Data::List(offsets, items) => {
                (offsets[row]..offsets[row + 1]).map(|item| items.get(item as usize)).collect()
            }
            Data::Struct(fields) => fields.iter().map(|field| field.get(row)).collect(),
        }
    }
}

pub(crate) struct Writer<'t> {
    ty: &'t Type,
    rows: usize,
    nulls: NullBufferBuilder,
    sink: Sink<'t>,
}

enum Sink<'t> {
    /// Booleans and every type held as an integer, narrowed at the end.
    Int(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    Str(StringViewBuilder),
    Bytes(BinaryBuilder),
    Calendar(Vec<IntervalMonthDayNano>),
    Array(Vec<usize>, Box<Writer<'t>>),
    Map(Vec<usize>, Box<[Writer<'t>; 2]>),
    Struct(Vec<Writer<'t>>),
}

/// Arrow's 32-bit offsets bound the bytes or elements of one batch.
const BATCH_LIMIT: usize = i32::MAX as usize;

impl<'t> Writer<'t> {
    pub fn new(ty: &'t Type, capacity: usize) -> Self {
        let child = |ty| Self::new(ty, capacity);
        let sink = match ty {
            Type::Float | Type::Double => Sink::Float(Vec::with_capacity(capacity)),
            Type::Decimal(..) => Sink::Decimal(Vec::with_capacity(capacity)),
            Type::String => Sink::Str(StringViewBuilder::with_capacity(capacity)),
            Type::Binary => Sink::Bytes(BinaryBuilder::with_capacity(capacity, 0)),
            Type::Calendar => Sink::Calendar(Vec::new()),
            Type::Array(element) => Sink::Array(Vec::new(), Box::new(child(element))),
            Type::Map(key, value) => Sink::Map(Vec::new(), Box::new([child(key), child(value)])),
            Type::Struct(fields) => Sink::Struct(fields.iter().map(|(_, ty)| child(ty)).collect()),
            _ => Sink::Int(Vec::with_capacity(capacity)),
        };
        Self { ty, rows: 0, nulls: NullBufferBuilder::new(capacity), sink }
    }

    /// Like [`Self::push`] without a `Value`, for a column that is held as integers.
    #[inline(always)]
    pub fn push_int(&mut self, number: Option<i64>) {
        if let Sink::Int(values) = &mut self.sink {
            values.push(number.unwrap_or_default());
        }
        self.count(number.is_some());
    }

    #[inline(always)]
    pub fn push_float(&mut self, number: Option<f64>) {
        if let Sink::Float(values) = &mut self.sink {
            values.push(number.unwrap_or_default());
        }
        self.count(number.is_some());
    }

    #[inline(always)]
    pub fn push_text(&mut self, text: &str) -> Result<()> {
        if let Sink::Str(builder) = &mut self.sink {
            builder.try_append_value(text)?;
        }
        self.count(true);
        Ok(())
    }

    #[inline(always)]
    fn count(&mut self, is_present: bool) {
        self.rows += 1;
        self.nulls.append(is_present);
    }

    #[inline]
    pub fn push(&mut self, value: &Value) -> Result<()> {
        let too_large = || unsupported!("a batch of values over 2 GiB");
        self.count(!value.is_null());
        match &mut self.sink {
            Sink::Int(values) => values.push(value.int() | i64::from(value.bool())),
            Sink::Float(values) => values.push(value.float()),
            Sink::Decimal(values) => values.push(value.decimal()),
            Sink::Str(builder) if value.is_null() => builder.append_null(),
            Sink::Str(builder) => builder.try_append_value(value.str())?,
            Sink::Bytes(builder) => {
                if builder.values_slice().len() + value.bytes().len() > BATCH_LIMIT {
                    return Err(too_large());
                }
                builder.append_option((!value.is_null()).then(|| value.bytes()));
            }
            Sink::Calendar(values) => values.push(match *value {
                Value::Calendar(months, days, micros) => {
                    let too_long =
                        || unsupported!("a calendar interval of over 292 years in hours");
                    let nanos = micros.checked_mul(1000).ok_or_else(too_long)?;
                    IntervalMonthDayNano::new(months, days, nanos)
                }
                _ => IntervalMonthDayNano::ZERO,
            }),
            Sink::Array(lengths, elements) => {
                if elements.rows + value.list().len() > BATCH_LIMIT {
                    return Err(too_large());
                }
                lengths.push(value.list().len());
                value.list().iter().try_for_each(|element| elements.push(element))?;
            }
            Sink::Map(lengths, sides) => {
                lengths.push(value.list().len());
                for entry in value.list() {
                    sides[0].push(entry.at(0))?;
                    sides[1].push(entry.at(1))?;
                }
            }
            Sink::Struct(fields) => {
                for (index, field) in fields.iter_mut().enumerate() {
                    field.push(value.at(index))?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        let (ty, nulls) = (self.ty, self.nulls.finish());
        let finish_all =
            |writers: Vec<Self>| writers.into_iter().map(Self::finish).collect::<Result<Vec<_>>>();
        Ok(match (self.sink, ty) {
            (Sink::Int(values), _) => integers(values, nulls, ty),
            (Sink::Float(values), Type::Float) => {
                primitive::<Float32Type>(values.iter().map(|&x| x as f32).collect(), nulls, ty)
            }
            (Sink::Float(values), _) => primitive::<Float64Type>(values, nulls, ty),
            (Sink::Decimal(values), _) => primitive::<Decimal128Type>(values, nulls, ty),
            (Sink::Calendar(values), _) => primitive::<IntervalMonthDayNanoType>(values, nulls, ty),
            (Sink::Str(mut builder), _) => Arc::new(builder.finish()),
            (Sink::Bytes(mut builder), _) => Arc::new(builder.finish()),
            (Sink::Array(lengths, elements), _) => {
                let (field, offsets) =
                    (element_field(elements.ty), OffsetBuffer::from_lengths(lengths));
                Arc::new(ListArray::try_new(field, offsets, elements.finish()?, nulls)?)
            }
            (Sink::Map(lengths, sides), _) => {
                let (key, value) = (sides[0].ty, sides[1].ty);
                let columns = finish_all(Vec::from(*sides))?;
                let entries = StructArray::try_new(entry_fields(key, value), columns, None)?;
                let offsets = OffsetBuffer::from_lengths(lengths);
                Arc::new(MapArray::try_new(
                    entries_field(key, value),
                    offsets,
                    entries,
                    nulls,
                    false,
                )?)
            }
            (Sink::Struct(writers), _) => {
                let fields = if let Type::Struct(fields) = ty { &fields[..] } else { &[] };
                let (fields, columns) = (struct_fields(fields), finish_all(writers)?);
                Arc::new(StructArray::try_new_with_length(fields, columns, nulls, self.rows)?)
            }
        })
    }
}

fn integers(values: Vec<i64>, nulls: Option<NullBuffer>, ty: &Type) -> ArrayRef {
    let narrow = || values.iter().map(|&x| x as i32).collect();
    match ty {
        Type::Null => Arc::new(NullArray::new(values.len())),
        Type::Boolean => {
            Arc::new(BooleanArray::new(values.iter().map(|&x| x != 0).collect(), nulls))
        }
        Type::Byte => primitive::<Int8Type>(values.iter().map(|&x| x as i8).collect(), nulls, ty),
        Type::Short => {
            primitive::<Int16Type>(values.iter().map(|&x| x as i16).collect(), nulls, ty)
        }
        Type::Int => primitive::<Int32Type>(narrow(), nulls, ty),
        Type::Date => primitive::<Date32Type>(narrow(), nulls, ty),
        Type::YearMonth(..) => primitive::<IntervalYearMonthType>(narrow(), nulls, ty),
        Type::DayTime(..) => primitive::<DurationMicrosecondType>(values, nulls, ty),
        Type::Timestamp | Type::TimestampNtz => {
            primitive::<TimestampMicrosecondType>(values, nulls, ty)
        }
        _ => primitive::<Int64Type>(values, nulls, ty),
    }
}

/// Converts a column of integers, dates or times in a tight loop, null slots included. Gives
/// nothing unless every value converts.
#[inline]
pub(crate) fn map_integers(
    array: &dyn Array,
    ty: &Type,
    convert: impl Fn(i64) -> Option<i64>,
) -> Option<ArrayRef> {
    let values = match Reader::new(array).ok()?.data {
        Data::I32(values) => map_all(values, |number| convert(number.into()))?,
        Data::I64(values) => map_all(values, convert)?,
        _ => return None,
    };
    Some(integers(values, array.nulls().cloned(), ty))
}

/// Like [`map_integers`], between any two primitive types.
#[inline]
pub(crate) fn map_primitives<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    array: &dyn Array,
    ty: &Type,
    convert: impl Fn(I::Native) -> Option<O::Native>,
) -> Option<ArrayRef> {
    let values = map_all(array.as_primitive_opt::<I>()?.values(), convert)?;
    Some(primitive::<O>(values, array.nulls().cloned(), ty))
}

#[inline]
fn map_all<I: Copy, O: Default>(values: &[I], convert: impl Fn(I) -> Option<O>) -> Option<Vec<O>> {
    let mut all_convert = true;
    let each = |value: &I| {
        let converted = convert(*value);
        all_convert &= converted.is_some();
        converted.unwrap_or_default()
    };
    let converted = values.iter().map(each).collect();
    all_convert.then_some(converted)
}

pub(crate) fn primitive<T: ArrowPrimitiveType>(
    values: Vec<T::Native>,
    nulls: Option<NullBuffer>,
    ty: &Type,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(ty.to_arrow()))
}

pub(crate) fn array_of(values: &[Value], ty: &Type) -> Result<ArrayRef> {
    let mut writer = Writer::new(ty, values.len());
    values.iter().try_for_each(|value| writer.push(value))?;
    writer.finish()
}

pub(crate) fn scalar_of(value: &Value, ty: &Type) -> Result<ScalarValue> {
    Ok(ScalarValue::try_from_array(&array_of(std::slice::from_ref(value), ty)?, 0)?)
}

/// The values of all the lists. A sliced array's own `values` also has those that were cut off.
pub fn list_values<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> ArrayRef {
    let offsets = lists.value_offsets();
    let (first, end) = (offsets[0].as_usize(), offsets[lists.len()].as_usize());
    lists.values().slice(first, end - first)
}

/// Converts another Arrow flavour of a type, such as a dictionary, to the one used here.
pub(crate) fn conform(array: ArrayRef) -> Result<ArrayRef> {
    let arrow = Type::from_arrow(array.data_type())?.to_arrow();
    if *array.data_type() == arrow {
        return Ok(array);
    }
    Ok(datafusion::arrow::compute::cast(&array, &arrow)?)
}

/// Where each of `count` numbers starts among the sorted rows and where the last ends, and the rows.
pub fn by_number(numbers: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0; count + 1];
    numbers.iter().for_each(|&number| starts[number as usize] += 1);
    (1..=count).for_each(|number| starts[number] += starts[number - 1]);
    let mut rows = vec![0; numbers.len()];
    for (row, &number) in numbers.iter().enumerate().rev() {
        starts[number as usize] -= 1;
        rows[starts[number as usize] as usize] = row as u32;
    }
    (starts, rows)
}
