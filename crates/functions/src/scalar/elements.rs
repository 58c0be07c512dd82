//! Lambda functions over one array's elements, which stay in columns.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListArray, UInt32Array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{filter, take};
use datafusion::arrow::datatypes::Field;

use crate::call::Call;
use crate::column::list_values;
use crate::lambda::Lambda;
use crate::{Result, Type, Typed};

/// From arrays and the results for all their elements, to a value for each array.
pub(super) type Gather = fn(&ListArray, ArrayRef) -> Result<ArrayRef>;

/// Applies the second argument, a lambda, to every element.
pub(super) fn each_element(
    c: Call,
    variables: Vec<Type>,
    result: &Type,
    ty: Type,
    gather: Gather,
) -> Result<Typed> {
    let has_index = variables.len() == 2;
    let (c, lambda) = Lambda::take(c, 1, variables, result)?;
    c.arrays(ty, move |batch| {
        let lists = without_hidden(batch.full(0)?.as_list())?;
        let lengths = || lists.offsets().lengths();
        let mut variables = vec![lists.values().clone()];
        if has_index {
            let indices = lengths().flat_map(|length| 0..length as i32);
            variables.push(Arc::new(Int32Array::from_iter_values(indices)));
        }
        let rows = || lengths().enumerate().flat_map(|(row, it)| std::iter::repeat_n(row, it));
        gather(&lists, lambda.apply_to_columns(batch, variables, rows)?)
    })
}

/// A slice's neighbours and a null's elements must not reach a lambda, which could fail on them.
fn without_hidden(lists: &ListArray) -> Result<ListArray> {
    let hides = |(row, length): (usize, usize)| length > 0 && lists.is_null(row);
    if lists.null_count() > 0 && lists.offsets().lengths().enumerate().any(hides) {
        let rows = UInt32Array::from_iter_values(0..lists.len() as u32);
        return Ok(take(lists, &rows, None)?.as_list().clone());
    }
    shaped(lists, lists.offsets().lengths(), list_values(lists))
}

fn shaped(
    like: &ListArray,
    lengths: impl Iterator<Item = usize>,
    values: ArrayRef,
) -> Result<ListArray> {
    let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths);
    Ok(ListArray::try_new(field, offsets, values, like.nulls().cloned())?)
}

pub(super) fn replaced(lists: &ListArray, results: ArrayRef) -> Result<ArrayRef> {
    Ok(Arc::new(shaped(lists, lists.offsets().lengths(), results)?))
}

pub(super) fn passing(lists: &ListArray, results: ArrayRef) -> Result<ArrayRef> {
    let kept = |own: Verdicts| own.filter(|verdict| *verdict == Some(true)).count();
    let values = filter(lists.values(), results.as_boolean())?;
    Ok(Arc::new(shaped(lists, by_row(lists, &results).map(kept), values)?))
}

/// One result of `DECISIVE` settles a row. Otherwise an unknown one leaves it unknown.
pub(super) fn decided_by<const DECISIVE: bool>(
    lists: &ListArray,
    results: ArrayRef,
) -> Result<ArrayRef> {
    let decide = |(row, mut own): (usize, Verdicts)| {
        lists.is_valid(row).then_some(())?;
        if own.clone().any(|verdict| verdict == Some(DECISIVE)) {
            return Some(DECISIVE);
        }
        own.all(|verdict| verdict.is_some()).then_some(!DECISIVE)
    };
    Ok(Arc::new(by_row(lists, &results).enumerate().map(decide).collect::<BooleanArray>()))
}

/// The results for one array.
#[derive(Clone)]
struct Verdicts<'a>(&'a BooleanArray, std::ops::Range<usize>);

impl Iterator for Verdicts<'_> {
    type Item = Option<bool>;

    fn next(&mut self) -> Option<Self::Item> {
        self.1.next().map(|at| self.0.is_valid(at).then(|| self.0.value(at)))
    }
}

fn by_row<'a>(lists: &'a ListArray, results: &'a ArrayRef) -> impl Iterator<Item = Verdicts<'a>> {
    let results = results.as_boolean();
    lists.offsets().windows(2).map(move |it| Verdicts(results, it[0] as usize..it[1] as usize))
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::compute::nullif;
    use datafusion::arrow::datatypes::Int32Type;

    use super::*;

    #[test]
    fn only_visible_elements_remain() -> Result<()> {
        let lists = (0..4).map(|row| Some([Some(row), Some(row)]));
        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(lists);
        let masked = nullif(&lists, &BooleanArray::from(vec![false, true, false, false]))?;
        for (part, expected) in
            [(masked.as_list().slice(1, 2), vec![2, 2]), (lists.slice(1, 2), vec![1, 1, 2, 2])]
        {
            let visible = without_hidden(&part)?;
            assert_eq!(visible.values().as_primitive(), &Int32Array::from(expected));
            assert_eq!(visible, part);
        }
        Ok(())
    }
}
