//! `describe` and `summary`.

use lakewarden_functions::{self as functions, Modifiers, Type, Typed};

use super::sample::double;
use crate::Result;
use crate::aggregate::Groups;
use crate::error::reject;
use crate::names::{Relation, values_of};
use crate::query::Resolver;
use crate::select::columns;
use crate::source::rename;

impl Resolver<'_> {
    pub(super) fn summary(&mut self, input: Relation, statistics: &[String]) -> Result<Relation> {
        let Relation { plan, names } = self.settled(input)?;
        let mut values = values_of(&names.visible);
        values.retain(|value| value.ty.is_numeric() || value.ty == Type::String);
        let fractions = statistics.iter().filter_map(|name| name.strip_suffix('%'));
        let fractions = fractions.map(fraction).collect::<Result<Vec<_>>>()?;
        let mut cells = vec![Typed::int(i32::try_from(statistics.len()).unwrap_or(i32::MAX))];
        for name in statistics {
            cells.push(Typed::string(name));
            for value in &values {
                let result = self.statistic(name, value.clone(), &fractions)?;
                cells.push(functions::cast(result, &Type::String, self.settings)?);
            }
        }
        let titles =
            std::iter::once("summary".to_owned()).chain(values.into_iter().map(|it| it.name));
        let outputs = self.generated("stack", cells, false)?;
        let outputs = rename(outputs, None, &titles.collect::<Vec<_>>())?;
        let plan = self.aggregate(plan, &names, &Groups::default(), &columns(&outputs))?;
        self.settled(Relation::new(plan, outputs))
    }

    /// Spark estimates a decimal's percentile as a double, and shows that double's digits.
    fn as_estimated(&self, percentile: Typed) -> Result<Typed> {
        if !percentile.ty.is_decimal() {
            return Ok(percentile);
        }
        let mut text = functions::cast(percentile, &Type::String, self.settings)?;
        let rules = [
            (r"(\.\d*?)0*$", "$1"),
            (r"\.$", ""),
            (r"^-?\d{1,7}$", "$0.0"),
            (r"^-?0\.000+\d$", r"$0\0"),
        ];
        for (pattern, replacement) in rules {
            let args = vec![text, Typed::string(pattern), Typed::string(replacement)];
            text = self.function("regexp_replace", args)?;
        }
        Ok(text)
    }

    /// `fractions` are all the percentiles wanted, which one aggregate finds together.
    fn statistic(&mut self, name: &str, value: Typed, fractions: &[f64]) -> Result<Typed> {
        let number = match value.ty {
            Type::String => functions::try_cast(value.clone(), &Type::Double, self.settings)?,
            _ => value.clone(),
        };
        let plain = Modifiers::default();
        if let Some(percent) = name.strip_suffix('%') {
            let wanted = fraction(percent)?;
            let index = (0..).zip(fractions).find(|(_, it)| **it == wanted).map_or(0, |(at, _)| at);
            let all = fractions.iter().map(|it| double(*it)).collect::<Result<_>>()?;
            let args = vec![number, self.function("array", all)?];
            let percentiles = self.lifted_call("percentile_approx", args, plain)?;
            let percentile = self.function("get", vec![percentiles, Typed::int(index)])?;
            return self.as_estimated(percentile);
        }
        match name.to_lowercase().as_str() {
            own @ ("count" | "min" | "max" | "approx_count_distinct") => {
                self.lifted_call(own, vec![value], plain)
            }
            own @ ("mean" | "stddev") => self.lifted_call(own, vec![number], plain),
            "count_distinct" => {
                self.lifted_call("count", vec![value], Modifiers { distinct: true, ..plain })
            }
            _ => reject!("[UNRECOGNIZED_STATISTIC] {name} is not a statistic that summary knows"),
        }
    }
}

fn fraction(percent: &str) -> Result<f64> {
    match percent.trim().parse::<f64>() {
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent / 100.0),
        _ => reject!("{percent}% is not a percentile from 0% to 100%"),
    }
}
