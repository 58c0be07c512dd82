//! `fillna`, `dropna` and `replace`.

use std::collections::HashMap;

use lakewarden_functions::{self as functions, Type, Typed};
use lakewarden_sql::Literal;

use super::columns::showing;
use crate::Result;
use crate::error::reject;
use crate::expression::Scope;
use crate::names::{Attribute, Names, Relation, shown, values_of};
use crate::query::Resolver;

impl Resolver<'_> {
    pub(super) fn filled(
        &mut self,
        input: Relation,
        columns: &[Vec<String>],
        value: &Literal,
    ) -> Result<Relation> {
        let value = self.literal(value)?;
        let mut changes = Vec::new();
        for column in self.chosen(&input.names, columns)? {
            if is_same_kind(&column.ty, &value.ty) {
                changes.push((self.fill(&column, value.clone())?, column));
            }
        }
        Ok(self.changed(input, &changes))
    }

    pub(super) fn each_filled(
        &mut self,
        input: Relation,
        values: &[(Vec<String>, Literal)],
    ) -> Result<Relation> {
        let mut changes = Vec::new();
        for (parts, value) in values {
            let value = self.literal(value)?;
            for column in self.chosen(&input.names, std::slice::from_ref(parts))? {
                changes.push((self.fill(&column, value.clone())?, column));
            }
        }
        Ok(self.changed(input, &changes))
    }

    /// NaN counts as missing.
    fn fill(&self, column: &Attribute, filler: Typed) -> Result<Typed> {
        let mut value = column.value();
        if value.ty.is_floating() {
            let null = functions::coerce(Typed::null(), &value.ty, self.settings)?;
            value = self.function("nanvl", vec![value, null])?;
        }
        let filler = functions::cast(filler, &column.ty, self.settings)?;
        self.function("coalesce", vec![value, filler])
    }

    pub(super) fn without_nulls(
        &mut self,
        input: Relation,
        columns: &[Vec<String>],
        at_least: Option<i32>,
    ) -> Result<Relation> {
        let Relation { plan, names } = input;
        let mut values = if columns.is_empty() { values_of(&names.visible) } else { Vec::new() };
        for parts in columns {
            values.push(self.column(parts, None, Scope::of(&names, "dropna"))?);
        }
        let mut tests = Vec::new();
        for value in values {
            let mut test = self.function("isnotnull", vec![value.clone()])?;
            if value.ty.is_floating() {
                let is_number = self.function("not", vec![self.function("isnan", vec![value])?])?;
                test = self.function("and", vec![test, is_number])?;
            }
            tests.push(test);
        }
        let condition = match at_least {
            None => self.balanced("and", tests, &Typed::boolean(true))?,
            Some(least) => {
                let counts =
                    tests.into_iter().map(|it| functions::cast(it, &Type::Int, self.settings));
                let count =
                    self.balanced("+", counts.collect::<functions::Result<_>>()?, &Typed::int(0))?;
                self.function(">=", vec![count, Typed::int(least)])?
            }
        };
        Ok(Relation { plan: self.filter(plan, condition.expr)?, names })
    }

    /// Joins values with an operator in a shallow tree, since there may be thousands.
    fn balanced(&self, operator: &str, mut values: Vec<Typed>, empty: &Typed) -> Result<Typed> {
        if values.len() < 2 {
            return Ok(values.pop().unwrap_or_else(|| empty.clone()));
        }
        let right = values.split_off(values.len() / 2);
        let halves = [values, right].into_iter().map(|half| self.balanced(operator, half, empty));
        self.function(operator, halves.collect::<Result<_>>()?)
    }

    pub(super) fn replaced(
        &mut self,
        input: Relation,
        columns: &[Vec<String>],
        pairs: &[(Literal, Literal)],
    ) -> Result<Relation> {
        let whole = self.whole_columns(&input.names, columns)?;
        if let Some((parts, _)) = columns.iter().zip(&whole).find(|(_, found)| found.is_none()) {
            reject!("[UNSUPPORTED_FEATURE.REPLACE_NESTED_COLUMN] {} is a field", shown(parts));
        }
        let pairs = pairs.iter().map(|(old, new)| Ok((self.literal(old)?, self.literal(new)?)));
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let mut changes = Vec::new();
        for column in self.chosen(&input.names, columns)? {
            let mut branches = Vec::new();
            for (old, new) in pairs.iter().filter(|(old, _)| is_same_kind(&column.ty, &old.ty)) {
                branches.push(self.function("=", vec![column.value(), old.clone()])?);
                branches.push(functions::cast(new.clone(), &column.ty, self.settings)?);
            }
            if !branches.is_empty() {
                branches.push(column.value());
                changes.push((self.function("when", branches)?, column));
            }
        }
        Ok(self.changed(input, &changes))
    }

    /// The whole columns among these, or every column if none is named.
    fn chosen(&self, names: &Names, columns: &[Vec<String>]) -> Result<Vec<Attribute>> {
        if columns.is_empty() {
            return Ok(names.visible.clone());
        }
        Ok(self.whole_columns(names, columns)?.into_iter().flatten().collect())
    }

    /// Puts each new value in the place of its column.
    fn changed(&mut self, input: Relation, changes: &[(Typed, Attribute)]) -> Relation {
        let mut outputs = input.names.visible.clone();
        let changes = changes.iter().rev().map(|(value, it)| ((&it.column, &it.name), value));
        let changes: HashMap<_, _> = changes.collect();
        for output in &mut outputs {
            if let Some(value) = changes.get(&(&output.column, &output.name)).copied() {
                *output = self.hold(&value.clone().named(&output.name));
            }
        }
        showing(input, outputs)
    }
}

fn is_same_kind(column: &Type, value: &Type) -> bool {
    column == value || (column.is_numeric() && value.is_numeric())
}
