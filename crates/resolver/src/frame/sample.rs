//! Samples that are the same each time a DataFrame is read, so that splits never overlap.
//!
//! A row gets the draw that Spark would give it in a single partition.

use lakewarden_functions::{self as functions, Type, Typed};
use lakewarden_sql::Sampling;

use crate::Result;
use crate::build::col;
use crate::expression::Scope;
use crate::names::{Relation, values_of};
use crate::query::Resolver;
use crate::select::{columns, sort_key};

impl Resolver<'_> {
    pub(super) fn sampled(
        &mut self,
        input: Relation,
        seed: i64,
        method: &Sampling,
    ) -> Result<Relation> {
        let Relation { plan, names } = input;
        let plan = match method {
            Sampling::Between { lower, upper } => {
                let draw = self.function("rand", vec![Typed::long(seed)])?;
                let draw = self.hold(&draw.named("draw")).value();
                let upper = self.expression(upper, Scope::of(&names, "sample"))?;
                let above = self.function(">=", vec![draw.clone(), double(*lower)?])?;
                let below = self.function("<", vec![draw, upper])?;
                self.filter(plan, above.expr.and(below.expr))?
            }
            Sampling::WithReplacement(mean) => {
                let copies = functions::copies_in_sample(*mean, seed, self.settings)?;
                let list = self.function("array_repeat", vec![Typed::int(0), copies])?;
                let copy = self.generated("explode", vec![list], false)?;
                self.generate(plan, &columns(&copy))?
            }
        };
        Ok(Relation { plan, names })
    }

    pub(super) fn sorted_by_all(&mut self, input: Relation) -> Result<Relation> {
        let mut keys = Vec::new();
        for value in values_of(&input.names.visible) {
            if value.ty.is_orderable() {
                keys.push(col(&self.hold(&sort_key(value)?).column).sort(true, true));
            }
        }
        if keys.is_empty() {
            return Ok(input);
        }
        Ok(Relation { plan: self.sort(input.plan, keys)?, names: input.names })
    }
}

pub(super) fn double(value: f64) -> Result<Typed> {
    Ok(Typed::scalar(&value.into(), Type::Double)?)
}
