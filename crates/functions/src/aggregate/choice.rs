//! Aggregates that pick one of the values, or combine their bits.

use std::cmp::Ordering;

use datafusion::arrow::datatypes::Float64Type;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_window::nth_value::{first_value_udwf, last_value_udwf};

use super::best::Best;
use super::fold::{Fold, State};
use super::{Modifiers, window};
use crate::call::Call;
use crate::registry::Function as F;
use crate::scalar::bits::integral;
use crate::value::{Value, normalize};
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::aggregate("max", 1..=1, |c, m| extreme(c, m, Ordering::Greater)),
    F::aggregate("min", 1..=1, |c, m| extreme(c, m, Ordering::Less)),
    F::aggregate("max_by", 2..=2, |c, m| extreme_by(c, m, Ordering::Greater)),
    F::aggregate("min_by", 2..=2, |c, m| extreme_by(c, m, Ordering::Less)),
    F::aggregate("bool_and every", 1..=1, |c, m| {
        extreme(c.takes(&[Type::Boolean])?, m, Ordering::Less)
    }),
    F::aggregate("bool_or any some", 1..=1, |c, m| {
        extreme(c.takes(&[Type::Boolean])?, m, Ordering::Greater)
    }),
    F::aggregate("first first_value any_value", 1..=2, |c, m| end(c, m, true)),
    F::aggregate("last last_value", 1..=2, |c, m| end(c, m, false)),
    F::aggregate("bit_and", 1..=1, |c, m| bits(c, m, |a, b| a & b)),
    F::aggregate("bit_or", 1..=1, |c, m| bits(c, m, |a, b| a | b)),
    F::aggregate("bit_xor", 1..=1, |c, m| bits(c, m, |a, b| a ^ b)),
];

fn extreme(c: Call, modifiers: &Modifiers, wanted: Ordering) -> Result<Typed> {
    let ty = c.ty(0).clone();
    let mut c = c.require(ty.is_orderable(), "values that can be ordered")?;
    // DataFusion's own order differs for NaN and within nested values.
    if ty.is_integral() || ty.is_decimal() || ty.is_datetime() || ty == Type::String {
        let function = if wanted.is_gt() { max_udaf() } else { min_udaf() };
        return Ok(modifiers.node(c, function, ty, false));
    }
    let fold = if ty == Type::Double {
        let neutral = if wanted.is_gt() { f64::NEG_INFINITY } else { f64::NAN };
        let pick = move |best: f64, next: f64| {
            if normalize(next).total_cmp(&normalize(best)) == wanted { next } else { best }
        };
        Fold::primitive::<Float64Type>(ty, neutral, |value| value.float(), pick)
    } else {
        Fold::reducing(ty, move |best, next| {
            if next.cmp(best) == wanted {
                *best = next.owned();
            }
        })
    };
    // DataFusion's optimiser takes anything named `min` or `max` for its own.
    let title = c.title();
    c = c.titled(title);
    c.name = format!("ordered_{}", c.name);
    fold.plan(c, modifiers)
}

fn extreme_by(c: Call, modifiers: &Modifiers, wanted: Ordering) -> Result<Typed> {
    let (ty, is_orderable) = (c.ty(0).clone(), c.ty(1).is_orderable());
    let c = c.require(is_orderable, "a second argument that can be ordered")?;
    let step = move |best: &mut State, v: &[Value]| match best {
        _ if v[1].is_null() => {}
        Value::List(pair) if pair[1].cmp(&v[1]) == wanted => {}
        Value::List(pair) => (pair[0], pair[1]) = (v[0].owned(), v[1].owned()),
        _ => *best = Value::pair(v[0].owned(), v[1].owned()),
    };
    let fold = Fold::new(Type::tuple(c.types()), step, move |best, v| step(best, v[0].list()));
    let types = [ty.clone(), c.ty(1).clone()];
    let mut fold = fold.then(ty, |best| Ok(best.at(0).clone()));
    fold.groups = Some(Box::new(move || Box::new(Best::new(types.clone(), wanted))));
    fold.plan(c, modifiers)
}

fn end(mut c: Call, modifiers: &Modifiers, is_first: bool) -> Result<Typed> {
    let mut skips_nulls = modifiers.ignore_nulls;
    if c.args.len() == 2 {
        let is_flag = *c.ty(1) == Type::Boolean;
        c = c.require(is_flag, "true or false as argument 2")?;
        skips_nulls |= c.constant(1)?.bool();
        c.args.pop();
    }
    let ty = c.ty(0).clone();
    if modifiers.over.is_some() {
        let function = if is_first { first_value_udwf() } else { last_value_udwf() };
        let args = vec![c.expr(0)];
        return window::native(
            &c,
            &Modifiers { ignore_nulls: skips_nulls, ..modifiers.clone() },
            function,
            args,
            ty,
        );
    }
    let step = move |found: &mut State, v: &[Value]| {
        if (found.is_null() || !is_first) && !(skips_nulls && v[0].is_null()) {
            *found = Value::List(vec![v[0].owned()]);
        }
    };
    let fold = Fold::new(Type::tuple([ty.clone()]), step, move |found, v| step(found, v[0].list()));
    fold.then(ty, |found| Ok(found.at(0).clone())).plan(c.depending_on(skips_nulls), modifiers)
}

fn bits(c: Call, modifiers: &Modifiers, combine: fn(i64, i64) -> i64) -> Result<Typed> {
    let c = integral(c)?;
    let ty = c.ty(0).clone();
    Fold::reducing(ty, move |bits, next| *bits = combine(bits.int(), next.int()).into())
        .plan(c, modifiers)
}
