//! Functions that turn one row into several.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BooleanArray, Int32Array, ListArray, StructArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::nullif;

use crate::call::Call;
use crate::error::invalid;
use crate::registry::{Build, Function as F, MANY, begin};
use crate::scalar::bounded_size;
use crate::types::{element_field, struct_fields};
use crate::value::Value;
use crate::{Result, Settings, Type, Typed};

/// The column that `explode` makes of an array.
pub(crate) const ELEMENT: &str = "col";

pub struct Generator {
    /// An array of structs, whose fields have the names that Spark gives the generated columns.
    pub rows: Typed,
    /// Whether a null in `rows` gives one row of nulls. Empty arrays are then null too.
    pub outer: bool,
}

pub(crate) const FAMILIES: &[(&str, &[F])] = &[(
    "Generators",
    &[
        F::generator("explode explode_outer", 1..=1, |c| explode(c, false)),
        F::generator("posexplode posexplode_outer", 1..=1, |c| explode(c, true)),
        F::generator("inline inline_outer", 1..=1, |c| match c.element(0)? {
            Type::Struct(_) => c.means(c.arg(0)),
            _ => Err(c.mismatch("an array of structs")),
        }),
        F::generator("stack", 2..=MANY, stack),
        F::generator("json_tuple", 2..=MANY, crate::json::json_tuple),
    ],
)];

pub fn generator(
    name: &str,
    args: Vec<Typed>,
    outer: bool,
    settings: &Settings,
) -> Result<Generator> {
    let (Build::Generator(build), call) = begin(name, args, settings)? else {
        return Err(invalid!("[ROUTINE_NOT_A_GENERATOR] {name} does not generate rows"));
    };
    let outer = outer || call.name.ends_with("_outer");
    let mut rows = build(call)?;
    if outer {
        let (ty, title) = (rows.ty.clone(), rows.name.clone());
        let call = Call::plain("null_if_empty", vec![rows]).titled(title);
        rows = call.arrays(ty, |batch| {
            let lists = batch.full(0)?;
            let lengths = lists.as_list::<i32>().offsets().lengths();
            let is_empty: BooleanArray = lengths.map(|length| Some(length == 0)).collect();
            Ok(nullif(&lists, &is_empty)?)
        })?;
    }
    Ok(Generator { rows, outer })
}

fn explode(c: Call, with_position: bool) -> Result<Typed> {
    let mut columns = match c.ty(0).clone() {
        Type::Array(element) => vec![(ELEMENT.to_owned(), *element)],
        Type::Map(key, value) => vec![("key".to_owned(), *key), ("value".to_owned(), *value)],
        _ => return Err(c.mismatch("an array or a map")),
    };
    if with_position {
        columns.insert(0, ("pos".to_owned(), Type::Int));
    }
    let fields = struct_fields(&columns);
    let row = element_field(&Type::Struct(columns.clone()));
    c.arrays(Type::array(Type::Struct(columns)), move |batch| {
        let input = batch.full(0)?;
        let (offsets, mut columns) = match input.as_map_opt() {
            Some(map) => (map.offsets(), map.entries().columns().to_vec()),
            None => {
                (input.as_list::<i32>().offsets(), vec![input.as_list::<i32>().values().clone()])
            }
        };
        // A slice of a batch keeps the whole batch's elements.
        let (first, last) = (offsets[0] as usize, offsets[batch.rows] as usize);
        columns.iter_mut().for_each(|column| *column = column.slice(first, last - first));
        if with_position {
            let positions = offsets.lengths().flat_map(|length| 0..length as i32);
            columns.insert(0, Arc::new(Int32Array::from_iter_values(positions)));
        }
        let rows = Arc::new(StructArray::try_new(fields.clone(), columns, None)?);
        let offsets = OffsetBuffer::from_lengths(offsets.lengths());
        Ok(Arc::new(ListArray::try_new(row.clone(), offsets, rows, input.nulls().cloned())?))
    })
}

fn stack(c: Call) -> Result<Typed> {
    let count = usize::try_from(c.constant(0)?.int())
        .ok()
        .filter(|&count| count > 0 && *c.ty(0) == Type::Int);
    let count = count.ok_or_else(|| c.mismatch("a positive INT as the number of rows"))?;
    let count = bounded_size(count, size_of::<Value>())?;
    let width = (c.args.len() - 1).div_ceil(count);
    let mut columns = Vec::new();
    for column in 0..width {
        let mut types = c.args[1 + column..]
            .iter()
            .step_by(width)
            .map(|arg| &arg.ty)
            .filter(|ty| **ty != Type::Null);
        let ty = types.next().unwrap_or(&Type::Null);
        if types.any(|other| other != ty) {
            return Err(c.mismatch("one type for each column"));
        }
        columns.push((format!("col{column}"), ty.clone()));
    }
    c.rows_with_nulls(Type::array(Type::Struct(columns)), move |v| {
        let row =
            |index: usize| v.iter().skip(1 + index * width).take(width).cloned().collect::<Value>();
        Ok((0..count).map(row).collect())
    })
}
