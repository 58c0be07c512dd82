//! `describe`, `summary` and the numbers of `DataFrame.stat`.

use lakewarden_engine::{Error, Result};
use lakewarden_protocol as proto;
use lakewarden_sql::{DataType, Expr, Literal, Plan, Transform};

use super::expression::{cast, column, column_names};
use super::literal::double;

fn statistics(names: &str) -> Transform {
    Transform::Summary(names.split(' ').map(str::to_owned).collect())
}

pub(super) fn summary(call: &proto::StatSummary) -> Transform {
    match call.statistics.as_slice() {
        [] => statistics("count mean stddev min 25% 50% 75% max"),
        chosen => Transform::Summary(chosen.to_vec()),
    }
}

pub(super) fn describe(mut input: Plan, call: &proto::StatDescribe) -> Result<Plan> {
    if !call.cols.is_empty() && call.cols != ["*"] {
        let columns = call.cols.iter().map(|name| column(name));
        input = input.then(Transform::Select(columns.collect::<Result<_>>()?));
    }
    Ok(input.then(statistics("count mean stddev min max")))
}

pub(super) fn covariance(input: Plan, call: &proto::StatCov) -> Result<Plan> {
    of_pair(input, [&call.col1, &call.col2], "covar_samp", 0.0, "cov")
}

pub(super) fn correlation(input: Plan, call: &proto::StatCorr) -> Result<Plan> {
    of_pair(input, [&call.col1, &call.col2], "corr", f64::NAN, "corr")
}

/// Unlike the aggregates of SQL, these take a null for zero.
fn of_pair(
    input: Plan,
    names: [&String; 2],
    function: &str,
    default: f64,
    title: &str,
) -> Result<Plan> {
    let (input, columns) = numbers(input, &names.map(String::clone))?;
    let or = |value, default| Expr::call("coalesce", vec![value, double(default)]);
    let args = columns.into_iter().map(|column| or(column, 0.0)).collect();
    Ok(input.then(Transform::Select(vec![or(Expr::call(function, args), default).alias(title)])))
}

pub(super) fn approximate_quantiles(input: Plan, call: &proto::StatApproxQuantile) -> Result<Plan> {
    if let Some(wrong) = call.probabilities.iter().find(|it| !(0.0..=1.0).contains(*it)) {
        return Err(Error::Invalid(format!("a probability must be from 0 to 1, but is {wrong}")));
    }
    let accuracy = match call.relative_error {
        error if error >= 0.0 => Expr::Literal(Literal::Int((1.0 / error).ceil() as i32)),
        error => return Err(Error::Invalid(format!("the relative error cannot be {error}"))),
    };
    let fractions = Expr::call("array", call.probabilities.iter().copied().map(double).collect());
    let none = cast(Expr::call("array", Vec::new()), DataType::Array(Box::new(DataType::Double)));
    let (input, columns) = numbers(input, &call.cols)?;
    let quantiles = columns.into_iter().map(|column| {
        let number = Expr::call("nanvl", vec![column, Expr::Literal(Literal::Null)]);
        let args = vec![number, fractions.clone(), accuracy.clone()];
        Expr::call("coalesce", vec![Expr::call("percentile_approx", args), none.clone()])
    });
    let all = Expr::call("array", quantiles.collect()).alias("approx_quantile");
    Ok(input.then(Transform::Select(vec![all])))
}

/// These columns as doubles, under names that do not repeat.
fn numbers(input: Plan, columns: &[String]) -> Result<(Plan, Vec<Expr>)> {
    let names: Vec<String> = (0..columns.len()).map(|position| format!("_{position}")).collect();
    let values = names.iter().map(|name| Expr::Column(vec![name.clone()])).collect();
    let numbers = input.then(Transform::Numbers(column_names(columns)?));
    Ok((numbers.then(Transform::RenameAll(names)), values))
}
