//! A fold that keeps Greenwald and Khanna's summary of its values, in place of them all.
//!
//! The state is a pair of lists: values that wait, and samples of value, weight and doubt.

use std::mem::take;

use super::fold::{Fold, Growth, State};
use super::quantiles::{BUFFERED, Sample, compressed, search};
use crate::Type;
use crate::value::Value;

pub(super) fn summarizing(element: &Type, error: f64) -> Fold {
    let sample = Type::tuple([element.clone(), Type::Long, Type::Long]);
    let state = Type::tuple([Type::array(element.clone()), Type::array(sample)]);
    let step = move |state: &mut State, v: &[Value]| {
        if !v[0].is_null() {
            add(state, &v[..1], &[], error);
        }
    };
    let merge = move |state: &mut State, v: &[Value]| {
        add(state, v[0].at(0).list(), v[0].at(1).list(), error)
    };
    let size = |state: &State| {
        (state.at(0).list().len() + 4 * state.at(1).list().len()) * size_of::<Value>()
    };
    Fold { growth: Growth::Varies(size), ..Fold::new(state, step, merge) }
}

/// The value at each fraction, unless all the state's values still wait.
pub(super) fn percentiles(state: &State, fractions: &[f64], error: f64) -> Option<Vec<State>> {
    let samples = Some(state.at(1).list()).filter(|samples| !samples.is_empty())?;
    let all = merged(samples.to_vec(), exact(state.at(0).list().to_vec()), error);
    let found = search(&Vec::from_iter(positioned(&all)), fractions, error);
    Some(found.into_iter().map(|position| all[position].at(0).clone()).collect())
}

fn add(state: &mut State, values: &[Value], summary: &[Value], error: f64) {
    if state.is_null() {
        *state = Value::pair(Value::List(Vec::new()), Value::List(Vec::new()));
    }
    let Value::List(both) = state else { return };
    let [Value::List(waiting), Value::List(samples)] = &mut both[..] else { return };
    if !summary.is_empty() {
        *samples = merged(take(samples), summary.iter().map(Value::owned).collect(), error);
    }
    waiting.extend(values.iter().map(Value::owned));
    if waiting.len() > BUFFERED {
        *samples = merged(take(samples), exact(take(waiting)), error);
    }
}

fn exact(mut values: Vec<State>) -> Vec<State> {
    values.sort_unstable();
    values.into_iter().map(|value| Value::List(vec![value, 1.into(), 0.into()])).collect()
}

fn positioned(samples: &[State]) -> impl Iterator<Item = Sample> {
    let read = |(position, it): (usize, &State)| Sample {
        position,
        weight: it.at(1).int(),
        doubt: it.at(2).int(),
    };
    samples.iter().enumerate().map(read)
}

/// A sample may rank above any of the rows that the other summary's next sample stands for.
fn merged(mut all: Vec<State>, other: Vec<State>, error: f64) -> Vec<State> {
    let own = all.len();
    all.extend(other);
    let mut samples = Vec::from_iter(positioned(&all));
    samples.sort_by(|a, b| all[a.position].at(0).cmp(all[b.position].at(0)));
    let mut next_spread = [0, 0];
    for sample in samples.iter_mut().rev() {
        let side = usize::from(sample.position < own);
        next_spread[side] = sample.weight + sample.doubt - 1;
        sample.doubt += next_spread[1 - side];
    }
    let rows: i64 = samples.iter().map(|sample| sample.weight).sum();
    let kept = compressed(&samples, 2.0 * error * rows as f64).into_iter();
    let write =
        |it: Sample| vec![all[it.position].at(0).clone(), it.weight.into(), it.doubt.into()];
    kept.map(write).map(Value::List).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_within_the_error_and_the_summary_stays_small() {
        const ROWS: i64 = 600_011;
        const ERROR: f64 = 0.001;
        let orders: [fn(i64) -> i64; 3] = [|n| n, |n| ROWS - 1 - n, |n| n * 7919 % ROWS];
        for order in orders {
            let (fold, mut parts) = (summarizing(&Type::Long, ERROR), vec![Value::Null; 3]);
            (0..ROWS)
                .for_each(|n| (fold.step)(&mut parts[(n % 5 / 2) as usize], &[order(n).into()]));
            let mut whole = Value::Null;
            parts.into_iter().for_each(|part| (fold.merge)(&mut whole, &[part]));
            assert!(whole.at(1).list().len() < 10_000, "{}", whole.at(1).list().len());
            let fractions = Vec::from_iter((0..=1000).map(|n| f64::from(n) / 1000.0));
            let found = percentiles(&whole, &fractions, ERROR).unwrap();
            for (fraction, value) in fractions.iter().zip(found) {
                let miss = ((value.int() + 1) as f64 - fraction * ROWS as f64).abs();
                assert!(miss <= ERROR * ROWS as f64 + 1.0, "{fraction}: {miss}");
            }
        }
    }
}
