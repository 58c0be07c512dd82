//! Random values. With a seed, a row's value follows from its position, as in one Spark partition.

use std::sync::{Mutex, PoisonError};

use datafusion::logical_expr::Volatility;
use rand::Rng;
use rand::seq::SliceRandom;

use super::bounded_size;
use super::hash::murmur3;
use crate::call::Call;
use crate::error::unsupported;
use crate::registry::Function as F;
use crate::value::Value;
use crate::{Result, Type, Typed, coerce};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("rand random", 0..=1, |c| {
        draws(c.shown_as("rand"), 0, Type::Double, |source| source.fraction().into())
    }),
    F::scalar("randn", 0..=1, |c| draws(c, 0, Type::Double, |source| source.normal().into())),
    F::scalar("uniform", 2..=3, |c| {
        let are_numbers = c.ty(0).is_numeric() && c.ty(1).is_numeric();
        if c.ty(0).is_decimal() || c.ty(1).is_decimal() {
            return Err(unsupported!("uniform between decimals"));
        }
        // Even in ANSI mode, an integer and a float give a float.
        let has_double = (0..2).any(|index| *c.ty(index) == Type::Double);
        let (c, ty) = c.require(are_numbers, "numbers")?.unify(0..2)?;
        let ty = if ty == Type::Double && !has_double { Type::Float } else { ty };
        let bound = |index| {
            c.constant(index).and_then(|_| coerce(c.arg(index), &Type::Double, &c.settings))
        };
        let (least, draw) = (bound(0)?, crate::call("rand", c.args[2..].to_vec(), &c.settings)?);
        let offset = c.call("*", [c.call("-", [bound(1)?, least.clone()])?, draw])?;
        c.means(coerce(c.call("+", [least, offset])?, &ty, &c.settings)?)
    }),
    F::scalar("randstr", 1..=2, |c| {
        const LETTERS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        let c = c.takes_at(0, &Type::Int)?;
        let length = usize::try_from(c.constant(0)?.int()).map_err(|_| c.mismatch("a length"))?;
        let letter =
            |source: &mut Source| LETTERS[(source.bits(32) as i32 % 62).unsigned_abs() as usize];
        bounded_size(length, 1)?;
        draws(c.depending_on(length), 1, Type::String, move |source| {
            (0..length).map(|_| char::from(letter(source))).collect::<String>().into()
        })
    }),
    F::scalar("uuid", 0..=1, |c| {
        let c = with_arbitrary_seed(c, 0)?;
        let text = |bytes| uuid::Builder::from_random_bytes(bytes).into_uuid().to_string().into();
        if c.args.is_empty() {
            let c = c.with_volatility(Volatility::Volatile);
            return c.rows(Type::String, move |_| Ok(text(rand::rng().random())));
        }
        draws(c, 0, Type::String, move |source| text(std::array::from_fn(|_| source.bits(8) as u8)))
    }),
    F::scalar("shuffle", 1..=2, |c| {
        let (ty, c) = (Type::array(c.element(0)?), with_arbitrary_seed(c, 1)?);
        c.with_volatility(Volatility::Volatile).rows(ty, |v| {
            let mut items = v[0].list().to_vec();
            items.shuffle(&mut rand::rng());
            Ok(Value::List(items))
        })
    }),
];

/// PySpark sends a huge seed of its own when it is given none. Any other promises Spark's values.
fn with_arbitrary_seed(c: Call, index: usize) -> Result<Call> {
    match c.args.len() > index && c.constant(index)?.int() <= i64::from(u32::MAX) {
        true => Err(unsupported!("{} with a seed", c.name)),
        false => Ok(c),
    }
}

/// `seed` is the position of an argument that may be missing.
fn draws(
    c: Call,
    seed: usize,
    ty: Type,
    draw: impl Fn(&mut Source) -> Value<'static> + Send + Sync + 'static,
) -> Result<Typed> {
    let c = c.with_volatility(Volatility::Volatile);
    if c.args.len() <= seed {
        let drawn = c.rows(ty, move |_| Ok(draw(&mut Source::new(rand::rng().random()))))?;
        return Ok(drawn.with_nullable(false));
    }
    let is_integer = matches!(c.ty(seed), Type::Int | Type::Long | Type::Null);
    let c = c.require(is_integer, "an integer as the seed")?;
    let seed = c.constant(seed)?.int();
    replayed(c.depending_on(seed), ty, Source::new(seed), draw)
}

/// Gives each row the draw that its position has in a generator's sequence.
pub(super) fn replayed<S: Clone + Send + 'static>(
    c: Call,
    ty: Type,
    source: S,
    draw: impl Fn(&mut S) -> Value<'static> + Send + Sync + 'static,
) -> Result<Typed> {
    let position = c.call("monotonically_increasing_id", [])?;
    let replay = Mutex::new(Replay::new(source));
    let c = c.with_volatility(Volatility::Volatile);
    let drawn = c.with_args(vec![position]).rows(ty, move |v| {
        Ok(replay
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .value_at(v[0].int() as usize, &draw))
    })?;
    Ok(drawn.with_nullable(false))
}

/// Spark's xorshift generator.
#[derive(Clone, Copy)]
struct Source {
    state: u64,
    /// Normal values are made in pairs.
    spare: Option<f64>,
}

impl Source {
    fn new(seed: i64) -> Self {
        let low = murmur3(0x3c07_4a61, &seed.to_be_bytes());
        let high = murmur3(low, &seed.to_be_bytes());
        Self { state: u64::from(high) << 32 | u64::from(low), spare: None }
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & ((1 << count) - 1)
    }

    fn fraction(&mut self) -> f64 {
        ((self.bits(26) << 27) + self.bits(27)) as f64 / (1_u64 << 53) as f64
    }

    /// By the polar method.
    fn normal(&mut self) -> f64 {
        loop {
            if let Some(spare) = self.spare.take() {
                return spare;
            }
            let (x, y) = (2.0 * self.fraction() - 1.0, 2.0 * self.fraction() - 1.0);
            let square = x * x + y * y;
            if square > 0.0 && square < 1.0 {
                let scale = (-2.0 * libm::log(square) / square).sqrt();
                self.spare = Some(y * scale);
                return x * scale;
            }
        }
    }
}

/// A generator that can go to any row, since batches may be computed out of turn.
struct Replay<S> {
    /// The generator before every [`Self::STRIDE`]th row that has been reached.
    marks: Vec<S>,
    source: S,
    next_row: usize,
}

impl<S: Clone> Replay<S> {
    const STRIDE: usize = 1024;

    fn new(source: S) -> Self {
        Self { marks: Vec::new(), source, next_row: 0 }
    }

    fn value_at<T>(&mut self, row: usize, draw: impl Fn(&mut S) -> T) -> T {
        let mark = (row / Self::STRIDE).min(self.marks.len().saturating_sub(1));
        if row < self.next_row || mark * Self::STRIDE > self.next_row {
            (self.source, self.next_row) = (self.marks[mark].clone(), mark * Self::STRIDE);
        }
        loop {
            if self.next_row == self.marks.len() * Self::STRIDE {
                self.marks.push(self.source.clone());
            }
            let value = draw(&mut self.source);
            self.next_row += 1;
            if self.next_row > row {
                return value;
            }
        }
    }
}
