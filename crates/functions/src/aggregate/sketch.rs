//! Spark's estimate of distinct values, a HyperLogLog sketch that does not depend on row order.

use std::borrow::Cow;

use super::fold::{Fold, State};
use super::{Modifiers, sketch_bias};
use crate::call::Call;
use crate::error::unsupported;
use crate::registry::Function as F;
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[F::aggregate("approx_count_distinct", 1..=2, plan)];

const USUAL_ERROR: f64 = 0.05;

fn plan(mut c: Call, modifiers: &Modifiers) -> Result<Typed> {
    let mut error = USUAL_ERROR;
    if c.args.len() == 2 {
        c = c.takes_at(1, &Type::Double)?;
        error = c.constant(1)?.float();
        c.args.pop();
    }
    let bits = (2.0 * (1.106 / error).log2()).ceil();
    if !(7.0..=18.0).contains(&bits) {
        return Err(unsupported!("approx_count_distinct with a relative error of {error}"));
    }
    let bits = bits as u32;
    let hash =
        c.call("when", [c.call("isnotnull", [c.arg(0)])?, c.call("xxhash64", [c.arg(0)])?])?;
    let step = move |state: &mut State, v: &[Value]| {
        if let Value::Int(hash) = v[0] {
            let rank = (hash << bits | 1 << (bits - 1)).leading_zeros() as u8 + 1;
            raise(state, bits, [((hash as u64 >> (64 - bits)) as usize, rank)]);
        }
    };
    let merge = move |state: &mut State, v: &[Value]| {
        raise(state, bits, v[0].bytes().iter().copied().enumerate())
    };
    let fold =
        Fold::new(Type::Binary, step, merge).then(Type::Long, |state| estimate(state.bytes()));
    Ok(fold.plan(c.with_args(vec![hash]).depending_on(bits), modifiers)?.with_nullable(false))
}

fn raise(state: &mut State, bits: u32, ranks: impl IntoIterator<Item = (usize, u8)>) {
    if state.is_null() {
        *state = vec![0; 1 << bits].into();
    }
    if let Value::Bytes(Cow::Owned(registers)) = state {
        ranks.into_iter().for_each(|(index, rank)| registers[index] = registers[index].max(rank));
    }
}

fn estimate(registers: &[u8]) -> Result<State> {
    if registers.is_empty() {
        return Ok(Value::Int(0));
    }
    let (size, empty) =
        (registers.len() as f64, registers.iter().filter(|&&rank| rank == 0).count());
    let inverse: f64 = registers.iter().map(|&rank| 1.0 / (1_u64 << rank) as f64).sum();
    let raw = 0.7213 / (1.0 + 1.079 / size) * size * size / inverse;
    if empty > 0 && raw <= 2.5 * size {
        return Ok(((size * (size / empty as f64).ln()).round() as i64).into());
    }
    if raw < 5.0 * size {
        if registers.len() == sketch_bias::REGISTERS {
            return Ok(((raw - sketch_bias::bias(raw)).round() as i64).into());
        }
        let (least, most) = (2.5 * size, 5.0 * size);
        return Err(unsupported!(
            "approx_count_distinct of about {least} to {most} values with this relative error"
        ));
    }
    Ok((raw.round() as i64).into())
}
