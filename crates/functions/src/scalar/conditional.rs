//! Choosing between values.

use std::cmp::Ordering;

use datafusion::arrow::compute::kernels::cmp;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{is_not_null, is_null, or_kleene};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Case, Expr, Volatility, cast};

use crate::call::Call;
use crate::coercion::{Reach, widest};
use crate::error::invalid;
use crate::kernel::{any_node, is_larger_than};
use crate::registry::{Function as F, MANY};
use crate::{Result, Type, Typed, comparable, condition};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("when", 2..=MANY, |c| {
        let branch = |pair: &[Typed]| match pair {
            [test, value] => format!(" WHEN {} THEN {}", test.name, value.name),
            otherwise => format!(" ELSE {}", otherwise[0].name),
        };
        let title = format!("CASE{} END", c.args.chunks(2).map(branch).collect::<String>());
        case(c.titled(title))
    }),
    F::scalar("if", 3..=3, |c| {
        let title = format!("(IF({}))", c.arg_names());
        case(c.titled(title))
    }),
    F::scalar("coalesce", 1..=MANY, coalesce),
    F::scalar("nvl ifnull", 2..=2, coalesce),
    F::scalar("nvl2", 3..=3, |c| {
        c.means(c.call("if", [c.call("isnotnull", [c.arg(0)])?, c.arg(1), c.arg(2)])?)
    }),
    F::scalar("nullif", 2..=2, null_if),
    F::scalar("nullifzero", 1..=1, |c| c.means(c.call("nullif", [c.arg(0), Typed::int(0)])?)),
    F::scalar("zeroifnull", 1..=1, |c| c.means(c.call("nvl", [c.arg(0), Typed::int(0)])?)),
    F::scalar("isnan", 1..=1, |c| {
        floating(c)?.rows_with_nulls(Type::Boolean, |v| Ok(v[0].float().is_nan().into()))
    }),
    F::scalar("nanvl", 2..=2, |c| {
        let c = floating(c)?;
        c.means(c.call("if", [c.call("isnan", [c.arg(0)])?, c.arg(1), c.arg(0)])?)
    }),
    F::scalar("greatest", 2..=MANY, |c| extreme(c, Ordering::Greater)),
    F::scalar("least", 2..=MANY, |c| extreme(c, Ordering::Less)),
    F::scalar("raise_error", 1..=1, |c| {
        let title =
            format!("raise_error(USER_RAISED_EXCEPTION, map(errorMessage, {}))", c.arg_names());
        let c = c.titled(title).takes(&[Type::String])?.with_volatility(Volatility::Volatile);
        c.rows_with_nulls(Type::Null, |v| Err(invalid!("[USER_RAISED_EXCEPTION] {}", v[0].str())))
    }),
    F::scalar("assert_true", 1..=2, |c| {
        let message = Typed::string(&format!("'{}' is not true!", c.args[0].name));
        let c = c.or(1, message);
        c.means(c.call("if", [c.arg(0), Typed::null(), c.call("raise_error", [c.arg(1)])?])?)
    }),
    F::scalar("typeof", 1..=1, |c| c.means(Typed::string(&c.ty(0).to_string()))),
];

fn may_fail(value: &Typed) -> bool {
    any_node(&value.expr, |node| matches!(node, Expr::ScalarFunction(_)))
}

fn null_if(c: Call) -> Result<Typed> {
    let (value, other) = comparable(c.arg(0), c.arg(1), &c.settings)?;
    if value.ty != *c.ty(0) {
        return c.means(c.call("if", [c.call("=", [value, other])?, Typed::null(), c.arg(0)])?);
    }
    let args = vec![c.arg(0), other];
    c.with_args(args).rows_with_nulls(value.ty, |v| Ok((v[0] != v[1]).then(|| v[0].clone()).into()))
}

/// The arguments are pairs of condition and value, then perhaps a value for all other rows.
fn case(c: Call) -> Result<Typed> {
    let count = c.args.len();
    let is_value = move |index: &usize| index % 2 == 1 || *index == count - 1;
    let (c, ty) = c.unify((0..count).filter(is_value))?;
    let nullable =
        count.is_multiple_of(2) || (0..count).filter(is_value).any(|index| c.args[index].nullable);
    // DataFusion rewrites a boolean `CASE` to `AND` and `OR`, which compute every branch.
    let is_disguised = ty == Type::Boolean && c.args.iter().any(may_fail);
    let disguised = |expr, arrow| if is_disguised { cast(expr, arrow) } else { expr };
    let branch = |value: Typed| Box::new(disguised(value.expr, DataType::Int8));
    let (title, mut args) = (c.title(), c.args.into_iter());
    let otherwise = if count % 2 == 1 { args.next_back().map(branch) } else { None };
    let mut branches = Vec::new();
    while let (Some(test), Some(value)) = (args.next(), args.next()) {
        branches.push((Box::new(condition(test, &c.settings)?.expr), branch(value)));
    }
    let case = Expr::Case(Case::new(None, branches, otherwise));
    Ok(Typed::new(disguised(case, DataType::Boolean), ty, nullable, title))
}

fn coalesce(c: Call) -> Result<Typed> {
    let (c, ty) = c.unify_all()?;
    let nullable = c.args.iter().all(|arg| arg.nullable);
    // `CASE` spares later arguments, which may fail, but holds the earlier ones twice, so that
    // nested calls would double at each level.
    const MOST_COPIED_NODES: usize = 200;
    let is_copyable =
        |arg: &Typed| !arg.expr.is_volatile() && !is_larger_than(&arg.expr, MOST_COPIED_NODES);
    let is_lazy =
        c.args[1..].iter().any(may_fail) && c.args[..c.args.len() - 1].iter().all(is_copyable);
    let first = if !is_lazy {
        c.arrays(ty, |batch| {
            (1..batch.columns.len()).try_fold(batch.full(0)?, |found, index| {
                if found.null_count() == 0 {
                    return Ok(found);
                }
                Ok(zip(&is_not_null(&found)?, &found, &batch.full(index)?)?)
            })
        })?
    } else {
        let mut args = Vec::new();
        for arg in &c.args[..c.args.len() - 1] {
            args.extend([c.call("isnotnull", [arg.clone()])?, arg.clone()]);
        }
        args.extend(c.args.last().cloned());
        case(c.with_args(args))?
    };
    Ok(first.with_nullable(nullable))
}

fn floating(c: Call) -> Result<Call> {
    let is_single = *c.ty(0) == Type::Float
        && c.types().iter().all(|ty| matches!(ty, Type::Float | Type::Null));
    c.takes(&[if is_single { Type::Float } else { Type::Double }])
}

fn extreme(c: Call, wanted: Ordering) -> Result<Typed> {
    let ty = widest(&c.types(), Reach::Numbers, c.settings.ansi).filter(Type::is_orderable);
    let ty = ty.ok_or_else(|| c.mismatch("values of one type that can be ordered"))?;
    let c = c.cast_all(&ty)?;
    // For these, Arrow's order is Spark's.
    if ty.is_integral() || ty.is_decimal() || ty.is_datetime() {
        let is_better = if wanted == Ordering::Greater { cmp::gt } else { cmp::lt };
        return c.arrays(ty, move |batch| {
            (1..batch.columns.len()).try_fold(batch.full(0)?, |best, index| {
                let next = batch.full(index)?;
                let replaces = or_kleene(&is_null(&best)?, &is_better(&next, &best)?)?;
                Ok(zip(&replaces, &next, &best)?)
            })
        });
    }
    c.rows_with_nulls(ty, move |v| {
        let present = v.iter().filter(|value| !value.is_null());
        Ok(present
            .reduce(|best, next| if next.cmp(best) == wanted { next } else { best })
            .cloned()
            .into())
    })
}
