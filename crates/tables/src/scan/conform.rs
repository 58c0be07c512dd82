//! From the values that a file stores to the types that the table now has.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, TimestampMicrosecondArray,
    new_null_array,
};
use datafusion::arrow::datatypes::{
    DataType as ArrowType, Date32Type, Fields, TimeUnit, TimestampMicrosecondType,
    TimestampMillisecondType, TimestampNanosecondType,
};
use lakewarden_delta::ColumnMapping;
use lakewarden_delta::schema::{DataType, Field};
use lakewarden_functions::same_name;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use super::calendar::Calendar;
use crate::partitions::strict_cast;
use crate::{Error, Result};

/// Marks timestamps that were INT96, whose calendar a footer states separately.
pub const INT96_ZONE: &str = "+00:00";

/// How one file names and counts things.
#[derive(Debug, Clone, Copy)]
pub struct Conventions {
    pub mapping: ColumnMapping,
    pub calendar: Calendar,
}

/// Which of the stored fields holds a column, if any.
pub fn find_stored(mapping: ColumnMapping, stored: &Fields, field: &Field) -> Option<usize> {
    let mut names = stored.iter().map(|stored| stored.name());
    // The columns of row tracking have no ids.
    if let Some(id) = field.id().filter(|_| mapping == ColumnMapping::Id) {
        let id = id.to_string();
        let mut ids = stored.iter().map(|it| it.metadata().get(PARQUET_FIELD_ID_META_KEY));
        return ids.position(|stored| stored == Some(&id));
    }
    let name = field.physical_name(mapping);
    let exact = names.clone().position(|stored| stored == name);
    exact.or_else(|| names.position(|stored| same_name(stored, name)))
}

impl Conventions {
    /// `arrow` is the Arrow form of `wanted`.
    pub fn conform(
        self,
        stored: &ArrayRef,
        wanted: &DataType,
        arrow: &ArrowType,
    ) -> Result<ArrayRef> {
        let nulls = stored.nulls().cloned();
        Ok(match (wanted, arrow, stored.data_type()) {
            (_, ArrowType::Null, _) | (_, _, ArrowType::Null) => {
                new_null_array(arrow, stored.len())
            }
            (DataType::Struct(members), ArrowType::Struct(fields), ArrowType::Struct(held)) => {
                let children = members.fields.iter().zip(fields).map(|(member, field)| {
                    let Some(index) = find_stored(self.mapping, held, member) else {
                        return Ok(new_null_array(field.data_type(), stored.len()));
                    };
                    let child = stored.as_struct().column(index);
                    self.conform(child, &member.data_type, field.data_type())
                });
                let (children, rows) = (children.collect::<Result<_>>()?, stored.len());
                Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, rows)?)
            }
            (DataType::Array { element, .. }, ArrowType::List(item), ArrowType::List(_)) => {
                let list = stored.as_list::<i32>();
                let values = self.conform(list.values(), element, item.data_type())?;
                Arc::new(ListArray::try_new(item.clone(), list.offsets().clone(), values, nulls)?)
            }
            (DataType::Map { key, value, .. }, ArrowType::Map(entry, _), ArrowType::Map(..))
                if let ArrowType::Struct(pair) = entry.data_type() =>
            {
                let map = stored.as_map();
                let keys = self.conform(map.keys(), key, pair[0].data_type())?;
                let values = self.conform(map.values(), value, pair[1].data_type())?;
                let entries = StructArray::try_new(pair.clone(), vec![keys, values], None)?;
                let offsets = map.offsets().clone();
                Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?)
            }
            _ => self.conform_leaf(stored, arrow)?,
        })
    }

    fn conform_leaf(self, stored: &ArrayRef, wanted: &ArrowType) -> Result<ArrayRef> {
        let held = stored.data_type();
        match (held, wanted) {
            (ArrowType::Date32, ArrowType::Date32 | ArrowType::Timestamp(_, None)) => {
                strict_cast(&self.calendar.dates(stored.as_primitive::<Date32Type>())?, wanted)
            }
            (ArrowType::Timestamp(unit, zone), ArrowType::Timestamp(_, wanted_zone)) => {
                let mut times = to_microseconds(stored, *unit)?;
                if wanted_zone.is_some() {
                    times = self.calendar.timestamps(times, zone.as_deref() == Some(INT96_ZONE))?;
                }
                Ok(Arc::new(times.with_data_type(wanted.clone())))
            }
            _ if held == wanted => Ok(stored.clone()),
            _ if keeps_values(held, wanted) => strict_cast(stored, wanted),
            _ => Err(Error::invalid(format!("it is stored as {held}, but the table has {wanted}"))),
        }
    }
}

fn to_microseconds(stored: &ArrayRef, unit: TimeUnit) -> Result<TimestampMicrosecondArray> {
    let overflow = || Error::invalid("a timestamp is out of range");
    Ok(match unit {
        TimeUnit::Microsecond => stored.as_primitive::<TimestampMicrosecondType>().clone(),
        TimeUnit::Millisecond => (stored.as_primitive::<TimestampMillisecondType>())
            .try_unary(|millis| millis.checked_mul(1000).ok_or_else(overflow))?,
        TimeUnit::Nanosecond => {
            stored.as_primitive::<TimestampNanosecondType>().unary(|nanos| nanos.div_euclid(1000))
        }
        TimeUnit::Second => return Err(Error::invalid("Parquet has no timestamps in seconds")),
    })
}

/// Whether a strict cast either gives the same value or fails.
fn keeps_values(from: &ArrowType, to: &ArrowType) -> bool {
    use ArrowType::{Binary, Decimal128, FixedSizeBinary, Float32, Float64, Utf8, Utf8View};
    match (from, to) {
        (Binary | FixedSizeBinary(_) | Utf8 | Utf8View, Binary | Utf8 | Utf8View) => true,
        (Float32, Float64) => true,
        (Decimal128(_, old), Decimal128(_, new)) => old <= new,
        (_, Decimal128(..)) => from.is_integer(),
        (_, Float64) => from.is_integer() && from.primitive_width() <= Some(4),
        _ => from.is_integer() && to.is_integer(),
    }
}
