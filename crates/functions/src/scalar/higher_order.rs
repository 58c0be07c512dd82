//! Functions that take a lambda function.

use super::elements::{self, Gather, decided_by, each_element};
use super::maps;
use crate::call::Call;
use crate::coercion::{Reach, same_shape, wider};
use crate::column::array_of;
use crate::error::invalid;
use crate::kernel::Batch;
use crate::lambda::{self, Lambda};
use crate::registry::Function as F;
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("transform", 2..=2, |c| {
        let (variables, result) = (variable_types(&c)?, c.ty(1).clone());
        each_element(c, variables, &result, Type::array(result.clone()), elements::replaced)
    }),
    F::scalar("filter", 2..=2, |c| {
        let ty = c.ty(0).clone();
        testing_elements(c, ty, elements::passing)
    }),
    F::scalar("exists", 2..=2, |c| testing_elements(c, Type::Boolean, decided_by::<true>)),
    F::scalar("forall", 2..=2, |c| testing_elements(c, Type::Boolean, decided_by::<false>)),
    F::scalar("zip_with", 3..=3, |c| {
        let (result, ty) = (c.ty(2).clone(), Type::array(c.ty(2).clone()));
        let pairs: Spread = |v| {
            let longest = v[0].list().len().max(v[1].list().len());
            (0..longest).map(|index| vec![v[0].at(index).owned(), v[1].at(index).owned()]).collect()
        };
        each(c, &result, ty, pairs, |_, results| Ok(results.iter().cloned().collect()))
    }),
    F::scalar("map_filter", 2..=2, |c| {
        let ty = c.ty(0).clone();
        each(with_test(c)?, &Type::Boolean, ty, entries, |calls, results| {
            let kept = calls.iter().zip(results).filter(|(_, result)| result.bool());
            Ok(kept.map(|((_, args), _)| Value::List(args.clone())).collect())
        })
    }),
    F::scalar("transform_keys", 2..=2, |c| {
        let key = c.ty(1).clone();
        let ty = Type::map(key.clone(), c.sides(0)?.1);
        let last_wins = c.settings.last_map_key_wins;
        each(c, &key.clone(), ty, entries, move |calls, keys| {
            let entries = calls
                .iter()
                .zip(keys)
                .map(|((_, args), key)| Value::pair(key.clone(), args[1].clone()));
            maps::checked(entries.collect(), &key, last_wins)
        })
    }),
    F::scalar("transform_values", 2..=2, |c| {
        let value = c.ty(1).clone();
        let ty = Type::map(c.sides(0)?.0, value.clone());
        each(c, &value, ty, entries, with_keys)
    }),
    F::scalar("map_zip_with", 3..=3, map_zip_with),
    F::scalar("aggregate reduce", 3..=4, reduce),
    F::scalar("array_sort", 1..=2, array_sort),
];

pub(crate) fn takes_lambda(name: &str) -> bool {
    crate::listing().any(|function| function.name == name && function.family == FAMILY)
}

pub(super) const FAMILY: &str = "Lambda functions";

/// The types of all the variables that a function offers its lambda.
fn variable_types(c: &Call) -> Result<Vec<Type>> {
    Ok(match c.name.as_str() {
        "transform" | "filter" => vec![c.element(0)?, Type::Int],
        "exists" | "forall" => vec![c.element(0)?],
        "array_sort" => vec![c.element(0)?; 2],
        "map_filter" | "transform_keys" | "transform_values" => {
            <[Type; 2]>::from(c.sides(0)?).into()
        }
        _ if !takes_lambda(&c.name) || c.args.len() < 2 => {
            return Err(invalid!(
                "[INVALID_LAMBDA_FUNCTION_CALL] {} takes no lambda function here",
                c.name
            ));
        }
        "zip_with" => vec![c.element(0)?, c.element(1)?],
        "map_zip_with" => {
            let ((a, left), (b, right)) = (c.sides(0)?, c.sides(1)?);
            let key = wider(&a, &b, Reach::Numbers, false)
                .ok_or_else(|| c.mismatch("keys of one type"))?;
            vec![key, left, right]
        }
        _ => vec![c.ty(1).clone(), c.element(0)?],
    })
}

/// The variables of a lambda function, given the other arguments of the function that takes it.
pub fn lambda_variables(function: &str, values: &[Typed], names: &[String]) -> Result<Vec<Typed>> {
    if values.is_empty() {
        return Err(invalid!(
            "[INVALID_LAMBDA_FUNCTION_CALL] {function} needs a value before its lambda function"
        ));
    }
    let c = Call::plain(&function.to_ascii_lowercase(), values.to_vec());
    let types = variable_types(&c)?;
    let may_omit_last = matches!(c.name.as_str(), "transform" | "filter" | "aggregate" | "reduce");
    if names.len() != types.len() && !(may_omit_last && names.len() == 1) {
        let (expected, given) = (types.len(), names.len());
        return Err(invalid!(
            "[INVALID_LAMBDA_FUNCTION_CALL] {function} gives {expected} variables, not {given}"
        ));
    }
    Ok(names.iter().zip(types).map(|(name, ty)| lambda::variable(name, ty)).collect())
}

/// One application of a lambda: the row that it serves, and its arguments.
type Application = (usize, Vec<Value<'static>>);
/// The sets of arguments that one row gives.
type Spread = fn(&[Value]) -> Vec<Vec<Value<'static>>>;

fn entries(v: &[Value]) -> Vec<Vec<Value<'static>>> {
    v[0].list().iter().map(|entry| vec![entry.at(0).owned(), entry.at(1).owned()]).collect()
}

fn with_keys(calls: &[Application], values: &[Value<'static>]) -> Result<Value<'static>> {
    Ok(calls
        .iter()
        .zip(values)
        .map(|((_, args), value)| Value::pair(args[0].clone(), value.clone()))
        .collect())
}

fn with_test(c: Call) -> Result<Call> {
    let is_test = matches!(c.ty(1), Type::Boolean | Type::Null);
    c.require(is_test, "a lambda function that gives a boolean")
}

fn testing_elements(c: Call, ty: Type, gather: Gather) -> Result<Typed> {
    let c = with_test(c)?;
    let variables = variable_types(&c)?;
    each_element(c, variables, &Type::Boolean, ty, gather)
}

/// Applies the last argument, a lambda, to all that a batch spreads into, then gathers each row's.
fn each(
    c: Call,
    result: &Type,
    ty: Type,
    spread: Spread,
    gather: impl Fn(&[Application], &[Value<'static>]) -> Result<Value<'static>> + Send + Sync + 'static,
) -> Result<Typed> {
    let (inputs, variables) = (c.args.len() - 1, variable_types(&c)?);
    let (c, lambda) = Lambda::take(c, inputs, variables, result)?;
    c.arrays(ty.clone(), move |batch| {
        let (mut calls, mut spans) = (Vec::new(), Vec::new());
        batch.each_row(&mut |v| {
            let (row, start) = (spans.len(), calls.len());
            let is_present = !v[..inputs].iter().any(Value::is_null);
            if is_present {
                calls.extend(spread(v).into_iter().map(|args| (row, args)));
            }
            spans.push(is_present.then_some(start..calls.len()));
            Ok(())
        })?;
        let results = lambda.apply(batch, &calls)?;
        let rows = spans.into_iter().map(|span| {
            span.map_or(Ok(Value::Null), |span| gather(&calls[span.clone()], &results[span]))
        });
        array_of(&rows.collect::<Result<Vec<_>>>()?, &ty)
    })
}

fn map_zip_with(c: Call) -> Result<Typed> {
    let types = variable_types(&c)?;
    let side = |index: usize| Type::map(types[0].clone(), types[index].clone());
    let value = c.ty(2).clone();
    let triples: Spread = |v| {
        let only_right = v[1]
            .list()
            .iter()
            .filter(|entry| v[0].list().iter().all(|left| left.at(0) != entry.at(0)));
        let keys = v[0].list().iter().chain(only_right).map(|entry| entry.at(0));
        keys.map(|key| {
            vec![key.owned(), maps::look_up(&v[0], key).owned(), maps::look_up(&v[1], key).owned()]
        })
        .collect()
    };
    let c = c.cast_at(0, &side(1))?.cast_at(1, &side(2))?;
    each(c, &value, Type::map(types[0].clone(), value.clone()), triples, with_keys)
}

fn owned_column(batch: &Batch, index: usize) -> Result<Vec<Value<'static>>> {
    let mut values = Vec::with_capacity(batch.rows);
    batch.each_row(&mut |v| {
        values.push(v[index].owned());
        Ok(())
    })?;
    Ok(values)
}

fn reduce(c: Call) -> Result<Typed> {
    let (state, variables) = (c.ty(1).clone(), variable_types(&c)?);
    let keeps_type = same_shape(c.ty(2), &state);
    let identity = [lambda::variable("state", state.clone())];
    let c = c.or(3, Typed::lambda(&identity, identity[0].clone()));
    let ty = c.ty(3).clone();
    let c = c.require(keeps_type, "a lambda function that gives the type of the start value")?;
    let (c, merge) = Lambda::take(c, 2, variables, &state)?;
    let (c, finish) = Lambda::take(c, 3, vec![state], &ty)?;
    c.arrays(ty.clone(), move |batch| {
        let (arrays, mut states) = (owned_column(batch, 0)?, owned_column(batch, 1)?);
        let mut advance = |lambda: &Lambda, rows: &[usize], position: usize| {
            let args =
                |&row: &usize| (row, vec![states[row].clone(), arrays[row].at(position).clone()]);
            let results = lambda.apply(batch, &rows.iter().map(args).collect::<Vec<_>>())?;
            rows.iter().zip(results).for_each(|(&row, result)| states[row] = result);
            Result::<()>::Ok(())
        };
        let present: Vec<_> = (0..batch.rows).filter(|&row| !arrays[row].is_null()).collect();
        let (mut unfinished, mut position) = (present.clone(), 0);
        while !unfinished.is_empty() {
            unfinished.retain(|&row| position < arrays[row].list().len());
            advance(&merge, &unfinished, position)?;
            position += 1;
        }
        advance(&finish, &present, 0)?;
        let results = arrays
            .iter()
            .zip(states)
            .map(|(array, state)| (!array.is_null()).then_some(state).into());
        array_of(&results.collect::<Vec<Value>>(), &ty)
    })
}

/// How Spark spells its own comparator in the column's name, with `#` for each variable.
const DEFAULT_ORDER: &str = "lambdafunction((IF(((# IS NULL) AND (# IS NULL)), 0, (IF((# IS NULL), 1, \
    (IF((# IS NULL), -1, (IF((# < #), -1, (IF((# > #), 1, 0)))))))))), #, #)";

fn array_sort(c: Call) -> Result<Typed> {
    let (ty, variables) = (c.ty(0).clone(), variable_types(&c)?);
    if c.args.len() == 1 {
        let title = format!(
            "array_sort({}, {})",
            c.arg_names(),
            DEFAULT_ORDER.replace('#', lambda::VARIABLE)
        );
        return c.require(ty.is_orderable(), "elements that can be ordered")?.titled(title).rows(
            ty,
            |v| {
                let mut items = v[0].list().to_vec();
                items.sort_by(|a, b| a.is_null().cmp(&b.is_null()).then_with(|| a.cmp(b)));
                Ok(Value::List(items))
            },
        );
    }
    let gives_int = *c.ty(1) == Type::Int;
    let c = c.require(gives_int, "a lambda function that gives an INT")?;
    let (c, compare) = Lambda::take(c, 1, variables, &Type::Int)?;
    c.arrays(ty.clone(), move |batch| {
        let mut arrays = owned_column(batch, 0)?;
        for (row, array) in arrays.iter_mut().enumerate() {
            let Value::List(items) = array else { continue };
            // Binary insertion, as Java sorts short arrays. It tolerates an inconsistent comparator.
            for next in 1..items.len() {
                let (mut low, mut high) = (0, next);
                while low < high {
                    let middle = (low + high) / 2;
                    let pair = vec![items[next].clone(), items[middle].clone()];
                    match compare.apply(batch, &[(row, pair)])?.first() {
                        Some(Value::Int(..0)) => high = middle,
                        Some(Value::Int(_)) => low = middle + 1,
                        _ => {
                            return Err(invalid!(
                                "[COMPARATOR_RETURNS_NULL] the comparator gave null"
                            ));
                        }
                    }
                }
                items[low..=next].rotate_right(1);
            }
        }
        array_of(&arrays, &ty)
    })
}
