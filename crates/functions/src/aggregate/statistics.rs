//! Moments and correlation, by one-pass updates in the order of operations that Spark uses.

use super::Modifiers;
use super::fold::{Fold, State};
use super::running::{self, Statistic};
use crate::call::Call;
use crate::error::division_by_zero;
use crate::registry::Function as F;
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::aggregate("variance var_samp", 1..=1, |c, m| moments(c, m, sample_variance)),
    F::aggregate("var_pop", 1..=1, |c, m| moments(c, m, |[n, _, m2, ..]| Some(m2 / n))),
    F::aggregate("stddev stddev_samp std", 1..=1, |c, m| {
        moments(c, m, |all| sample_variance(all).map(f64::sqrt))
    }),
    F::aggregate("stddev_pop", 1..=1, |c, m| moments(c, m, |[n, _, m2, ..]| Some((m2 / n).sqrt()))),
    F::aggregate("skewness", 1..=1, |c, m| {
        moments(c, m, |[n, _, m2, m3, _]| {
            (m2 != 0.0).then(|| n.sqrt() * m3 / (m2 * m2 * m2).sqrt())
        })
    }),
    F::aggregate("kurtosis", 1..=1, |c, m| {
        moments(c, m, |[n, _, m2, _, m4]| (m2 != 0.0).then(|| n * m4 / (m2 * m2) - 3.0))
    }),
    F::aggregate("product", 1..=1, |c, m| {
        let multiply =
            |total: &mut State, next: &Value| *total = (total.float() * next.float()).into();
        Fold::reducing(Type::Double, multiply).plan(c.takes(&[Type::Double])?, m)
    }),
    F::aggregate("covar_pop", 2..=2, |c, m| paired(c, m, |p| Some(p.product / p.count))),
    F::aggregate("covar_samp", 2..=2, |c, m| {
        paired(c, m, |p| (p.count > 1.0).then(|| p.product / (p.count - 1.0)))
    }),
    F::aggregate("corr", 2..=2, correlation),
    F::aggregate("regr_sxy", 2..=2, |c, m| paired(c, m, |p| Some(p.product))),
    F::aggregate("regr_syy", 2..=2, |c, m| paired(c, m, |p| Some(p.squares[0]))),
    F::aggregate("regr_sxx", 2..=2, |c, m| paired(c, m, |p| Some(p.squares[1]))),
    F::aggregate("regr_r2", 2..=2, |c, m| {
        paired(c, m, |p| match p.squares {
            [_, 0.0] => None,
            [0.0, _] => Some(1.0),
            [a, b] => Some((p.product / (a * b).sqrt()).powi(2)),
        })
    }),
    F::aggregate("regr_slope", 2..=2, |c, m| paired(c, m, Pairs::slope)),
    F::aggregate("regr_intercept", 2..=2, |c, m| {
        paired(c, m, |p| Some(p.means[0] - p.slope()? * p.means[1]))
    }),
];

/// The count, the mean, and the sums of the second to fourth powers of distances from the mean.
type Moments = [f64; 5];

fn sample_variance([n, _, m2, ..]: Moments) -> Option<f64> {
    (n > 1.0).then(|| m2 / (n - 1.0))
}

fn add_value([n, mean, m2, m3, m4]: Moments, value: f64) -> Moments {
    let (n, delta) = (n + 1.0, value - mean);
    let step = delta / n;
    let m2 = m2 + delta * (delta - step);
    let m3 = m3 - 3.0 * step * m2 + delta * (delta * delta - step * step);
    let cubes = delta * (delta * delta) - step * (step * step);
    [n, mean + step, m2, m3, m4 - 4.0 * step * m3 - 6.0 * (step * step) * m2 + delta * cubes]
}

fn merge_moments([a, mean, a2, a3, a4]: Moments, [b, other, b2, b3, b4]: Moments) -> Moments {
    let delta = other - mean;
    let step = delta / (a + b);
    let m3 = a3 + b3 + step * step * delta * a * b * (a - b) + 3.0 * step * (a * b2 - b * a2);
    let m4 = a4
        + b4
        + step * step * step * delta * a * b * (a * a - a * b + b * b)
        + 6.0 * step * step * (a * a * b2 + b * b * a2)
        + 4.0 * step * (a * b3 - b * a3);
    [a + b, mean + step * b, a2 + b2 + delta * step * a * b, m3, m4]
}

impl Statistic<5, 1> for Moments {
    #[inline]
    fn add(self, [value]: [f64; 1]) -> Self {
        add_value(self, value)
    }

    fn merge(self, other: Self) -> Self {
        merge_moments(self, other)
    }
}

fn moments(c: Call, modifiers: &Modifiers, finish: fn(Moments) -> Option<f64>) -> Result<Typed> {
    running::fold(move |all: Moments| Ok(finish(all))).plan(c.takes(&[Type::Double])?, modifiers)
}

/// Sums of products of distances from the means, over the rows in which neither value is null.
#[derive(Clone, Copy)]
struct Pairs {
    count: f64,
    means: [f64; 2],
    squares: [f64; 2],
    product: f64,
}

impl From<[f64; 6]> for Pairs {
    fn from([count, a, b, aa, bb, product]: [f64; 6]) -> Self {
        Self { count, means: [a, b], squares: [aa, bb], product }
    }
}

impl From<Pairs> for [f64; 6] {
    fn from(Pairs { count, means: [a, b], squares: [aa, bb], product }: Pairs) -> Self {
        [count, a, b, aa, bb, product]
    }
}

impl Statistic<6, 2> for Pairs {
    #[inline]
    fn add(self, values: [f64; 2]) -> Self {
        let count = self.count + 1.0;
        let before = [0, 1].map(|side| values[side] - self.means[side]);
        let means = [0, 1].map(|side| self.means[side] + before[side] / count);
        let squares =
            [0, 1].map(|side| self.squares[side] + before[side] * (values[side] - means[side]));
        Self { count, means, squares, product: self.product + before[0] * (values[1] - means[1]) }
    }

    fn merge(self, other: Self) -> Self {
        let count = self.count + other.count;
        let gaps = [0, 1].map(|side| other.means[side] - self.means[side]);
        let cross = |a: usize, b: usize| gaps[a] * (gaps[b] / count) * self.count * other.count;
        Self {
            count,
            means: [0, 1].map(|side| self.means[side] + gaps[side] / count * other.count),
            squares: [0, 1]
                .map(|side| self.squares[side] + other.squares[side] + cross(side, side)),
            product: self.product + other.product + cross(0, 1),
        }
    }
}

impl Pairs {
    fn slope(self) -> Option<f64> {
        (self.squares[1] != 0.0).then(|| self.product / self.squares[1])
    }
}

fn fold_pairs(
    c: Call,
    modifiers: &Modifiers,
    finish: impl Fn(Pairs) -> Result<Option<f64>> + Copy + Send + Sync + 'static,
) -> Result<Typed> {
    running::fold(finish).plan(c.takes(&[Type::Double])?, modifiers)
}

fn paired(c: Call, modifiers: &Modifiers, finish: fn(Pairs) -> Option<f64>) -> Result<Typed> {
    fold_pairs(c, modifiers, move |pairs| Ok(finish(pairs)))
}

fn correlation(c: Call, modifiers: &Modifiers) -> Result<Typed> {
    let ansi = c.settings.ansi;
    fold_pairs(c, modifiers, move |pairs| match (pairs.squares[0] * pairs.squares[1]).sqrt() {
        0.0 if ansi && pairs.count > 1.0 => Err(division_by_zero()),
        0.0 => Ok(None),
        spread => Ok(Some(pairs.product / spread)),
    })
}
