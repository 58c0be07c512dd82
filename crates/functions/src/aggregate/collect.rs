//! Aggregates that need all of a group's values.

use foldhash::HashMap;

use super::fold::{Fold, State, distinct};
use super::listed::of_values;
use super::{Modifiers, SortKey, gather, quantiles, summary};
use crate::call::Call;
use crate::error::{invalid, unsupported};
use crate::registry::Function as F;
use crate::scalar::arithmetic::numeric;
use crate::value::{Value, normalize};
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::aggregate("collect_list array_agg", 1..=1, |c, m| {
        let (ty, c) = (Type::array(c.ty(0).clone()), c.shown_as("collect_list"));
        let list = match m.over {
            _ if m.distinct => collect_set(c, m)?,
            Some(_) => {
                let all = |all: &Value| Ok(all.list().iter().map(Value::owned).collect());
                of_values(c.ty(0), ty, all).plan(c, m)?
            }
            None => gather::plan(c, m),
        };
        Ok(list.with_nullable(false))
    }),
    F::aggregate("collect_set", 1..=1, |c, m| {
        let is_orderable = c.ty(0).is_orderable();
        Ok(collect_set(c.require(is_orderable, "values without maps")?, m)?.with_nullable(false))
    }),
    F::aggregate("listagg string_agg", 1..=2, listagg),
    F::aggregate("mode", 0..=2, mode),
    F::aggregate("median", 1..=1, |c, m| {
        let args = vec![c.arg(0), Typed::of(&0.5.into(), Type::Double)?];
        percentile(c.with_args(args), m, Method::Interpolated, true)
    }),
    F::aggregate("percentile", 2..=3, |c, m| {
        let c = c.or(2, Typed::long(1));
        if c.args[2].value()? != Some(Value::Int(1)) {
            return Err(unsupported!("percentile with frequencies"));
        }
        percentile(c, m, Method::Interpolated, true)
    }),
    F::aggregate("percentile_cont", 1..=1, |c, m| ordered_percentile(c, m, Method::Interpolated)),
    F::aggregate("percentile_disc", 1..=1, |c, m| ordered_percentile(c, m, Method::Discrete)),
    F::aggregate("percentile_approx approx_percentile", 2..=3, |c, m| {
        let c = c.or(2, Typed::int(10_000));
        let accuracy = c.constant(2)?.int();
        percentile(
            c.require(accuracy > 0, "a positive accuracy")?,
            m,
            Method::Sketched(1.0 / accuracy as f64),
            true,
        )
    }),
];

/// In ascending order, without null.
fn collect_set(mut c: Call, modifiers: &Modifiers) -> Result<Typed> {
    let present = |rows: &Value| {
        let values = distinct(rows.list()).into_iter().map(|row| row.at(0).owned());
        Ok(values.filter(|value| !value.is_null()).collect())
    };
    let (ty, title) = (Type::array(c.ty(0).clone()), c.title());
    c.name = "collect_set".into();
    let fold = Fold::collecting_distinct(c.types()).then(ty, present);
    fold.plan(c.titled(title), &Modifiers { distinct: false, ..modifiers.clone() })
}

fn listagg(c: Call, modifiers: &Modifiers) -> Result<Typed> {
    let ty = if *c.ty(0) == Type::Binary { Type::Binary } else { Type::String };
    let c = c.or(1, Typed::null()).takes(std::slice::from_ref(&ty))?;
    let separator = c.constant(1)?.bytes().to_vec();
    let keys = &modifiers.within_group;
    if modifiers.distinct && keys.iter().any(|key| key.value.name != c.args[0].name) {
        return Err(invalid!("with DISTINCT, {} can be ordered only by its own argument", c.name));
    }
    let described = |key: &SortKey| {
        let (direction, nulls) = (
            if key.ascending { "ASC" } else { "DESC" },
            if key.nulls_first { "FIRST" } else { "LAST" },
        );
        format!("{} {direction} NULLS {nulls}", key.value.name)
    };
    let mut title = c.title();
    if !keys.is_empty() {
        title = format!(
            "listagg({}) WITHIN GROUP (ORDER BY {})",
            c.arg_names(),
            keys.iter().map(described).collect::<Vec<_>>().join(", ")
        );
    }
    let order: Vec<_> = keys.iter().map(|key| (key.ascending, key.nulls_first)).collect();
    let mut row = c.arg(0);
    if !keys.is_empty() {
        let parts = std::iter::once(c.arg(0)).chain(keys.iter().map(|key| key.value.clone()));
        let parts = Call::plain("sortable", parts.collect());
        let sortable = Type::tuple(parts.types());
        row = parts.rows_with_nulls(sortable, |v| {
            Ok(if v[0].is_null() { Value::Null } else { v.iter().cloned().collect() })
        })?;
    }
    let c = c.with_args(vec![row]).titled(title).depending_on((&separator, &order));
    let is_text = ty == Type::String;
    let join = move |rows: &Value| {
        let mut rows: Vec<_> = rows.list().iter().collect();
        rows.sort_by(|a, b| {
            let keys = a.list().iter().zip(b.list()).skip(1).zip(&order);
            let mut orders = keys.map(|((a, b), &(ascending, nulls_first))| {
                let is_forward = if a.is_null() || b.is_null() { nulls_first } else { ascending };
                if is_forward { a.cmp(b) } else { b.cmp(a) }
            });
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        let texts = rows.iter().map(|row| row.list().first().unwrap_or(row).bytes());
        let joined = texts.collect::<Vec<_>>().join(&separator[..]);
        Ok(match is_text {
            _ if rows.is_empty() => Value::Null,
            true => String::from_utf8_lossy(&joined).into_owned().into(),
            false => joined.into(),
        })
    };
    of_values(c.ty(0), ty, join).plan(c, modifiers)
}

/// Takes the one key of `WITHIN GROUP` as the first argument, and names the column with it.
fn within_group(c: Call, modifiers: &Modifiers) -> Result<(Call, bool)> {
    let [key] = &modifiers.within_group[..] else {
        return Err(invalid!("{} needs WITHIN GROUP (ORDER BY one value)", c.name));
    };
    let title = format!(
        "{} WITHIN GROUP (ORDER BY {}{})",
        c.title(),
        key.value.name,
        if key.ascending { "" } else { " DESC" }
    );
    let args = std::iter::once(key.value.clone()).chain(c.args.clone()).collect();
    Ok((c.with_args(args).titled(title), key.ascending))
}

/// Of equally common values, Spark may give any. This gives the least unless told otherwise.
fn mode(c: Call, modifiers: &Modifiers) -> Result<Typed> {
    let (c, gives_least) = match c.args.len() {
        0 => within_group(c, modifiers).map(|(c, ascending)| (c, Some(ascending)))?,
        1 => (c, None),
        _ => {
            let is_flag = *c.ty(1) == Type::Boolean;
            let mut c = c.require(is_flag, "true or false as its second argument")?;
            let is_ordered = c.constant(1)?.bool();
            c.args.pop();
            (c, is_ordered.then_some(true))
        }
    };
    // Spark's name for the column has the opposite order.
    let title = gives_least.map_or(c.title(), |gives_least| {
        let order = if gives_least { " DESC" } else { "" };
        format!("mode() WITHIN GROUP (ORDER BY {}{order})", c.args[0].name)
    });
    let (c, gives_least) = (c.titled(title), gives_least.unwrap_or(true));
    let (ty, mut c) = (c.ty(0).clone(), c.depending_on(gives_least));
    // The engine has a faster way for the plain one, which it knows by name.
    if !gives_least || modifiers.distinct {
        c.name = "modified_mode".into();
    }
    let commonest = move |values: &Value| {
        let mut counts = HashMap::<&Value, usize>::default();
        values.list().iter().for_each(|value| *counts.entry(value).or_default() += 1);
        let best = counts.into_iter().max_by(|(a, a_count), (b, b_count)| {
            a_count.cmp(b_count).then_with(|| if gives_least { b.cmp(a) } else { a.cmp(b) })
        });
        Ok(best.map(|(value, _)| value.owned()).into())
    };
    of_values(c.ty(0), ty, commonest).plan(c, modifiers)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    Interpolated,
    Discrete,
    /// Spark's sketch with this relative error.
    Sketched(f64),
}

fn ordered_percentile(c: Call, modifiers: &Modifiers, method: Method) -> Result<Typed> {
    let (c, ascending) = within_group(c, modifiers)?;
    percentile(c, modifiers, method, ascending)
}

fn percentile(c: Call, modifiers: &Modifiers, method: Method, ascending: bool) -> Result<Typed> {
    let is_sketch = matches!(method, Method::Sketched(_));
    if c.ty(0).is_interval() && !is_sketch {
        return Err(unsupported!("{} of intervals", c.name));
    }
    let c = if is_sketch && (c.ty(0).is_datetime() || c.ty(0).is_interval()) {
        c
    } else {
        numeric(c, 0)?
    };
    let c = if is_sketch { c } else { c.cast_at(0, &Type::Double)? };
    let is_many = matches!(c.ty(1), Type::Array(_));
    let c = c.takes_at(1, &if is_many { Type::array(Type::Double) } else { Type::Double })?;
    let wanted = c.constant(1)?;
    let wanted = if is_many { wanted } else { Value::List(vec![wanted]) };
    let is_fraction = |value: &Value| !value.is_null() && (0.0..=1.0).contains(&value.float());
    let c = c.require(
        !wanted.is_null() && wanted.list().iter().all(is_fraction),
        "percentages from 0 to 1",
    )?;
    let ty = if is_many { Type::array(c.ty(0).clone()) } else { c.ty(0).clone() };
    let args = vec![c.arg(0)];
    let c = c.with_args(args).depending_on((&wanted, method, ascending));
    let is_long = *c.ty(0) == Type::Long;
    // Spark's sketch holds doubles.
    let held = move |value: &Value| match is_long {
        true => Value::Int(value.int() as f64 as i64),
        false => value.owned(),
    };
    let shaped = move |results: State| if is_many { results } else { results.at(0).clone() };
    let fractions: Vec<_> = wanted.list().iter().map(Value::float).collect();
    let wanted = fractions.clone();
    let finish = move |values: &Value| {
        if values.list().is_empty() || fractions.is_empty() {
            return Ok(Value::Null);
        }
        Ok(shaped(if let Method::Sketched(error) = method {
            let mut values: Vec<_> = values.list().iter().collect();
            values.sort();
            // Spark keeps the least value only if it is `<=` the next, which no NaN satisfies.
            if matches!(values.get(1), Some(Value::Float(next)) if next.is_nan()) {
                values.remove(0);
            }
            let positions = quantiles::positions(values.len(), &fractions, error).into_iter();
            positions.map(|position| held(values[position])).collect()
        } else {
            let mut numbers: Vec<_> = values.list().iter().map(Value::float).collect();
            fractions.iter().map(|it| pick(&mut numbers, ascending, *it, method)).collect()
        }))
    };
    let mut fold = of_values(c.ty(0), ty.clone(), finish.clone());
    if let Method::Sketched(error) = method {
        let estimate = move |state: &State| match summary::percentiles(state, &wanted, error) {
            Some(found) if !found.is_empty() => Ok(shaped(found.iter().map(held).collect())),
            _ => finish(state.at(0)),
        };
        fold.bounded = Some(summary::summarizing(c.ty(0), error).then(ty, estimate).into());
    }
    fold.plan(c, modifiers)
}

fn pick(numbers: &mut [f64], ascending: bool, fraction: f64, method: Method) -> f64 {
    let (count, order) =
        (numbers.len(), |a: &f64, b: &f64| normalize(*a).total_cmp(&normalize(*b)));
    let mut nth = |rank: usize| {
        *numbers.select_nth_unstable_by(if ascending { rank } else { count - 1 - rank }, order).1
    };
    if method != Method::Interpolated {
        return nth(((fraction * count as f64).ceil() as usize).max(1) - 1);
    }
    let position = (count - 1) as f64 * fraction;
    let (below, above) = (position.floor(), position.ceil());
    let (low, high) = (nth(below as usize), nth(above as usize));
    if order(&low, &high).is_eq() {
        low
    } else {
        (above - position) * low + (position - below) * high
    }
}
