//! Arrays.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Int32Array};

use super::structs::{element_at, field_name};
use super::{bounded_size, maps};
use crate::call::{Call, Row};
use crate::coercion::{Reach, wider};
use crate::error::{bad_data, invalid};
use crate::registry::{Function as F, MANY};
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("array", 0..=MANY, |c| {
        let (c, element) = c.unify_all()?;
        Ok(c.rows_with_nulls(Type::array(element), |v| Ok(Value::List(v.to_vec())))?
            .with_nullable(false))
    }),
    F::scalar("size cardinality", 1..=1, |c| {
        let is_collection = matches!(c.ty(0), Type::Array(_) | Type::Map(..) | Type::Null);
        let of_null = (!c.settings.ansi).then_some(-1);
        sized(c.require(is_collection, "an array or a map")?, of_null)
    }),
    F::scalar("array_size", 1..=1, |c| sized(any_array(c)?, None)),
    F::scalar("get", 2..=2, |c| {
        let c = any_array(c)?.takes_at(1, &Type::Int)?.or_null();
        let element = c.element(0)?;
        c.rows(element, |v| element_at(&v[0], v[1].int()))
    }),
    F::scalar("element_at try_element_at", 2..=2, element_at_position),
    F::scalar("array_contains", 2..=2, |c| {
        let has_type = *c.ty(1) != Type::Null;
        sought(c.require(has_type, "a value that has a type")?)?.rows(Type::Boolean, |v| {
            let is_found = v[0].list().contains(&v[1]);
            Ok((is_found || !v[0].list().contains(&Value::Null)).then_some(is_found).into())
        })
    }),
    F::scalar("array_position", 2..=2, |c| {
        sought(c)?.rows(Type::Long, |v| {
            Ok(v[0]
                .list()
                .iter()
                .position(|item| *item == v[1])
                .map_or(0, |index| index + 1)
                .into())
        })
    }),
    F::scalar("array_remove", 2..=2, |c| {
        reshaping(with_element(c, 1)?, |v| {
            Ok(v[0].list().iter().filter(|item| **item != v[1]).cloned().collect())
        })
    }),
    F::scalar("array_compact", 1..=1, |c| {
        reshaping(c, |v| Ok(v[0].list().iter().filter(|item| !item.is_null()).cloned().collect()))
    }),
    F::scalar("array_append", 2..=2, |c| inserting(with_element(c, 1)?, |_| Some(-1))),
    F::scalar("array_prepend", 2..=2, |c| inserting(with_element(c, 1)?, |_| Some(1))),
    F::scalar("array_insert", 3..=3, |c| {
        inserting(with_element(c, 2)?.takes_at(1, &Type::Int)?, |v| {
            (!v[1].is_null()).then(|| v[1].int())
        })
    }),
    F::scalar("array_distinct", 1..=1, |c| {
        reshaping(orderable(c)?, |v| Ok(unique(v[0].list().iter())))
    }),
    F::scalar("array_union", 2..=2, |c| {
        reshaping(two_sets(c)?, |v| Ok(unique(v.iter().flat_map(Value::list))))
    }),
    F::scalar("array_intersect", 2..=2, |c| reshaping(two_sets(c)?, |v| Ok(sifted(v, true)))),
    F::scalar("array_except", 2..=2, |c| reshaping(two_sets(c)?, |v| Ok(sifted(v, false)))),
    F::scalar("arrays_overlap", 2..=2, |c| {
        two_sets(c)?.rows(Type::Boolean, |v| {
            let overlaps = sifted(v, true).list().iter().any(|item| !item.is_null());
            let is_unknown = v.iter().all(|side| !side.list().is_empty())
                && v.iter().flat_map(Value::list).any(Value::is_null);
            Ok((overlaps || !is_unknown).then_some(overlaps).into())
        })
    }),
    F::scalar("array_max", 1..=1, |c| {
        picking(c, |v| Ok(present(&v[0]).rev().max().cloned().into()))
    }),
    F::scalar("array_min", 1..=1, |c| picking(c, |v| Ok(present(&v[0]).min().cloned().into()))),
    F::scalar("sort_array", 1..=2, |c| {
        let c = orderable(c.or(1, Typed::boolean(true)))?.takes_at(1, &Type::Boolean)?;
        let is_ascending = c.constant(1)?.bool();
        reshaping(c, move |v| {
            let mut items = v[0].list().to_vec();
            items.sort_by(|a, b| if is_ascending { a.cmp(b) } else { b.cmp(a) });
            Ok(Value::List(items))
        })
    }),
    F::scalar("slice", 3..=3, |c| {
        reshaping(c.takes_at(1, &Type::Int)?.takes_at(2, &Type::Int)?, |v| {
            let start = usize::try_from(index(&v[0], v[1].int())?).unwrap_or(usize::MAX);
            let count = usize::try_from(v[2].int())
                .map_err(|_| invalid!("a slice's length cannot be negative"))?;
            Ok(v[0].list().iter().skip(start).take(count).cloned().collect())
        })
    }),
    F::scalar("flatten", 1..=1, |c| match c.element(0)? {
        ty @ Type::Array(_) => c.rows(ty, |v| Ok(flattened(v[0].list()))),
        _ => Err(c.mismatch("an array of arrays")),
    }),
    F::scalar("array_repeat", 2..=2, |c| {
        let ty = Type::array(c.ty(0).clone());
        let is_count = matches!(c.ty(1), Type::Int | Type::Null);
        c.require(is_count, "an INT as the count")?.rows_with_nulls(ty, |v| {
            let count = bounded_size(v[1].int().max(0) as usize, v[0].size())?;
            Ok((!v[1].is_null()).then(|| Value::List(vec![v[0].clone(); count])).into())
        })
    }),
    F::scalar("array_join", 2..=3, |c| {
        c.takes(&[Type::array(Type::String), Type::String])?.rows(Type::String, |v| {
            let parts = v[0]
                .list()
                .iter()
                .filter_map(|item| if item.is_null() { v.get(2) } else { Some(item) });
            Ok(parts.map(Value::str).collect::<Vec<_>>().join(v[1].str()).into())
        })
    }),
    F::scalar("arrays_zip", 0..=MANY, |c| {
        let field = |index: usize| {
            Ok((field_name(&c.args[index]).unwrap_or(index.to_string()), c.element(index)?))
        };
        let fields = (0..c.args.len()).map(field).collect::<Result<_>>()?;
        c.rows(Type::array(Type::Struct(fields)), |v| {
            let longest = v.iter().map(|array| array.list().len()).max().unwrap_or(0);
            Ok((0..longest)
                .map(|index| v.iter().map(|array| array.at(index).clone()).collect::<Value>())
                .collect())
        })
    }),
    F::scalar("sequence", 2..=3, super::sequence::sequence),
];

pub(super) fn concat(c: Call) -> Result<Typed> {
    reshaping(c.unify_all()?.0, |v| Ok(flattened(v)))
}

fn sized(c: Call, of_null: Option<i32>) -> Result<Typed> {
    c.arrays(Type::Int, move |batch| {
        let all = batch.full(0)?;
        let offsets = match (all.as_list_opt::<i32>(), all.as_map_opt()) {
            (Some(lists), _) => lists.value_offsets(),
            (_, Some(maps)) => maps.value_offsets(),
            _ => return Ok(Arc::new(Int32Array::from(vec![of_null; batch.rows]))),
        };
        let size = |(row, span): (usize, &[i32])| {
            if all.is_valid(row) { Some(span[1] - span[0]) } else { of_null }
        };
        Ok(Arc::new(offsets.windows(2).enumerate().map(size).collect::<Int32Array>()))
    })
}

fn flattened<'a>(arrays: &[Value<'a>]) -> Value<'a> {
    if arrays.contains(&Value::Null) {
        Value::Null
    } else {
        arrays.iter().flat_map(Value::list).cloned().collect()
    }
}

/// Requires an array, or a null that then stands for one.
fn any_array(c: Call) -> Result<Call> {
    let c = if *c.ty(0) == Type::Null { c.cast_at(0, &Type::array(Type::Null))? } else { c };
    c.element(0).map(|_| c)
}

fn orderable(c: Call) -> Result<Call> {
    let is_orderable = c.ty(0).is_orderable();
    c.require(is_orderable, "elements that can be ordered")
}

/// Finishes a call that gives an array of its first argument's type.
fn reshaping(c: Call, row: impl Row) -> Result<Typed> {
    let c = any_array(c)?;
    let ty = c.ty(0).clone();
    c.rows(ty, row)
}

fn picking(c: Call, row: impl Row) -> Result<Typed> {
    let c = orderable(any_array(c)?)?;
    let element = c.element(0)?;
    c.rows(element, row)
}

fn present<'v, 'a>(array: &'v Value<'a>) -> impl DoubleEndedIterator<Item = &'v Value<'a>> {
    array.list().iter().filter(|item| !item.is_null())
}

/// Brings the array's elements and another argument to one type, by the same rules in both modes.
fn with_element(c: Call, index: usize) -> Result<Call> {
    let reach = if c.name == "array_contains" { Reach::Numbers } else { Reach::Tightest };
    let element = wider(&c.element(0)?, c.ty(index), reach, false);
    let element =
        element.ok_or_else(|| c.mismatch("an array and a value of its elements' type"))?;
    c.cast_at(index, &element)?.cast_at(0, &Type::array(element))
}

fn sought(c: Call) -> Result<Call> {
    orderable(with_element(c, 1)?)
}

fn two_sets(c: Call) -> Result<Call> {
    let element = wider(&c.element(0)?, &c.element(1)?, Reach::Tightest, false);
    let element = element.ok_or_else(|| c.mismatch("two arrays of one type"))?;
    orderable(c.cast_all(&Type::array(element))?)
}

fn unique<'v, 'a: 'v>(items: impl Iterator<Item = &'v Value<'a>>) -> Value<'a> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(*item)).cloned().collect()
}

/// The first array's distinct elements that the second has, or lacks.
fn sifted<'a>(v: &[Value<'a>], wants_shared: bool) -> Value<'a> {
    let others: HashSet<_> = v[1].list().iter().collect();
    unique(v[0].list().iter().filter(|item| others.contains(item) == wants_shared))
}

/// From a position that counts from one, or back from the end, to one that counts from zero.
fn index(array: &Value, position: i64) -> Result<i64> {
    match position {
        0 => Err(invalid!("[INVALID_INDEX_OF_ZERO] positions in an array count from 1")),
        1.. => Ok(position - 1),
        _ => Ok(array.list().len() as i64 + position),
    }
}

fn element_at_position(c: Call) -> Result<Typed> {
    if let Type::Map(..) = c.ty(0) {
        let (c, value) = maps::with_key(c, Reach::Tightest)?;
        return c.rows(value, |v| Ok(maps::look_up(&v[0], &v[1])));
    }
    let element = c.element(0)?;
    let is_position = matches!(c.ty(1), Type::Byte | Type::Short | Type::Int);
    let c = c.require(is_position, "an INT as the position")?.or_null_unless_ansi();
    c.rows(element, |v| element_at(&v[0], index(&v[0], v[1].int())?))
}

/// Inserts the last argument, padding with nulls if the position lies beyond either end.
fn inserting(c: Call, position: fn(&[Value]) -> Option<i64>) -> Result<Typed> {
    let ty = c.ty(0).clone();
    c.rows_with_nulls(ty, move |v| {
        let Some(position) = position(v).filter(|_| !v[0].is_null()) else {
            return Ok(Value::Null);
        };
        let index =
            index(&v[0], position).map_err(|error| bad_data!("{error}"))? + i64::from(position < 0);
        let distance = bounded_size(index.unsigned_abs() as usize, size_of::<Value>())?;
        let mut items = vec![Value::Null; if index < 0 { distance } else { 0 }];
        items.extend_from_slice(v[0].list());
        items.resize(items.len().max(distance), Value::Null);
        items.insert(index.max(0) as usize, v[v.len() - 1].clone());
        Ok(Value::List(items))
    })
}
