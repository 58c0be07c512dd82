//! Mathematical functions.

use std::f64::consts::{E, LN_2, PI};

use super::logarithm::ln;
use crate::call::Call;
use crate::error::unsupported;
use crate::registry::Function as F;
use crate::value::Value;
use crate::{Result, Type, Typed};

// Where Java uses its portable library, so does this, by way of `libm`.
pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("pi", 0..=0, |c| c.in_capitals().means(Typed::of(&PI.into(), Type::Double)?)),
    F::scalar("e", 0..=0, |c| c.in_capitals().means(Typed::of(&E.into(), Type::Double)?)),
    F::scalar("sqrt", 1..=1, |c| unary(c, f64::sqrt)),
    F::scalar("cbrt", 1..=1, |c| unary(c, libm::cbrt)),
    F::scalar("exp", 1..=1, |c| unary(c, libm::exp)),
    F::scalar("expm1", 1..=1, |c| unary(c, libm::expm1)),
    F::scalar("ln", 1..=1, |c| logarithm(c, 0.0, ln)),
    F::scalar("log10", 1..=1, |c| logarithm(c.in_capitals(), 0.0, f64::log10)),
    F::scalar("log2", 1..=1, |c| logarithm(c.in_capitals(), 0.0, |x| ln(x) / LN_2)),
    F::scalar("log1p", 1..=1, |c| logarithm(c.in_capitals(), -1.0, libm::log1p)),
    F::scalar("log", 1..=2, |mut c| {
        if c.args.len() == 1 {
            c.args.insert(0, c.call("e", [])?);
        }
        c.in_capitals().takes(&[Type::Double])?.rows(Type::Double, |v| {
            let (base, x) = (v[0].float(), v[1].float());
            Ok(if base <= 0.0 || x <= 0.0 { Value::Null } else { (ln(x) / ln(base)).into() })
        })
    }),
    F::scalar("power", 2..=2, |c| binary(c.in_capitals(), power)),
    F::scalar("pow", 2..=2, |c| binary(c, power)),
    F::scalar("hypot", 2..=2, |c| binary(c.in_capitals(), libm::hypot)),
    F::scalar("sin", 1..=1, |c| unary(c, f64::sin)),
    F::scalar("cos", 1..=1, |c| unary(c, f64::cos)),
    F::scalar("tan", 1..=1, |c| unary(c, f64::tan)),
    F::scalar("cot", 1..=1, |c| unary(c, |x| 1.0 / x.tan())),
    F::scalar("sec", 1..=1, |c| unary(c, |x| 1.0 / x.cos())),
    F::scalar("csc", 1..=1, |c| unary(c, |x| 1.0 / x.sin())),
    F::scalar("asin", 1..=1, |c| unary(c, libm::asin)),
    F::scalar("acos", 1..=1, |c| unary(c, libm::acos)),
    F::scalar("atan", 1..=1, |c| unary(c, libm::atan)),
    F::scalar("atan2", 2..=2, |c| binary(c.in_capitals(), |y, x| libm::atan2(y + 0.0, x + 0.0))),
    F::scalar("sinh", 1..=1, |c| unary(c, libm::sinh)),
    F::scalar("cosh", 1..=1, |c| unary(c, libm::cosh)),
    F::scalar("tanh", 1..=1, |c| unary(c, libm::tanh)),
    F::scalar("asinh", 1..=1, |c| unary(c, libm::asinh)),
    F::scalar("acosh", 1..=1, |c| unary(c, |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) })),
    F::scalar("atanh", 1..=1, |c| unary(c, |x| 0.5 * (libm::log1p(x) - libm::log1p(-x)))),
    F::scalar("degrees", 1..=1, |c| unary(c, f64::to_degrees)),
    F::scalar("radians", 1..=1, |c| unary(c, f64::to_radians)),
    F::scalar("signum", 1..=1, |c| sign(c.in_capitals())),
    F::scalar("sign", 1..=1, sign),
    F::scalar("rint", 1..=1, |c| of_double(c, f64::round_ties_even)),
    F::scalar("factorial", 1..=1, |c| {
        c.takes(&[Type::Int])?.rows(Type::Long, |v| {
            Ok((0..=20).contains(&v[0].int()).then(|| (1..=v[0].int()).product::<i64>()).into())
        })
    }),
    F::scalar("width_bucket", 4..=4, width_bucket),
];

fn of_double(c: Call, function: fn(f64) -> f64) -> Result<Typed> {
    c.takes(&[Type::Double])?.rows(Type::Double, move |v| Ok(function(v[0].float()).into()))
}

fn unary(c: Call, function: fn(f64) -> f64) -> Result<Typed> {
    of_double(c.in_capitals(), function)
}

fn binary(c: Call, function: fn(f64, f64) -> f64) -> Result<Typed> {
    c.takes(&[Type::Double])?
        .rows(Type::Double, move |v| Ok(function(v[0].float(), v[1].float()).into()))
}

fn logarithm(c: Call, asymptote: f64, function: fn(f64) -> f64) -> Result<Typed> {
    c.takes(&[Type::Double])?.rows(Type::Double, move |v| {
        Ok(if v[0].float() <= asymptote { Value::Null } else { function(v[0].float()).into() })
    })
}

fn power(base: f64, exponent: f64) -> f64 {
    // C gives one here.
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { libm::pow(base, exponent) }
}

fn sign(c: Call) -> Result<Typed> {
    if c.ty(0).is_interval() {
        return c.rows(Type::Double, |v| Ok((v[0].int().signum() as f64).into()));
    }
    of_double(c, |x| if x == 0.0 { x } else { x.signum() })
}

fn width_bucket(c: Call) -> Result<Typed> {
    if c.ty(0).is_interval() {
        return Err(unsupported!("width_bucket of intervals"));
    }
    c.takes(&[Type::Double, Type::Double, Type::Double, Type::Long])?.rows(Type::Long, |v| {
        let (value, from, to, count) = (v[0].float(), v[1].float(), v[2].float(), v[3].int());
        if count <= 0
            || count == i64::MAX
            || value.is_nan()
            || from == to
            || !from.is_finite()
            || !to.is_finite()
        {
            return Ok(Value::Null);
        }
        let [value, from, to] = if from < to { [value, from, to] } else { [-value, -from, -to] };
        Ok(Value::Int(match value {
            _ if value < from => 0,
            _ if value >= to => count + 1,
            _ => ((count as f64 * (value - from) / (to - from)) as i64).wrapping_add(1),
        }))
    })
}
