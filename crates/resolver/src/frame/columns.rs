//! Calls that choose, compute and name columns.

use std::collections::{HashMap, HashSet};

use lakewarden_functions::{self as functions, Type, Typed};
use lakewarden_sql as sql;

use crate::Result;
use crate::error::reject;
use crate::expression::Scope;
use crate::fields::Arrangement;
use crate::names::{Attribute, Found, Names, Relation, shown, unresolved, values_of};
use crate::query::Resolver;
use crate::row_order::sort_of;
use crate::select::{columns, has_aggregate};
use crate::source::rename;

impl Resolver<'_> {
    pub(super) fn projection(&mut self, input: Relation, items: &[sql::Expr]) -> Result<Relation> {
        let (input, outputs) = self.computed(input, items)?;
        Ok(showing(input, outputs))
    }

    /// Resolves a select list. Only plain values are left to be computed later: the others depend
    /// on which rows there are now.
    pub(super) fn computed(
        &mut self,
        input: Relation,
        items: &[sql::Expr],
    ) -> Result<(Relation, Vec<Attribute>)> {
        if items.iter().any(has_aggregate) {
            reject!("[MISSING_GROUP_BY] an aggregate function needs groupBy, or a window");
        }
        let Relation { mut plan, names } = input;
        let position = sort_of(&plan).map(|_| self.namer.fresh("position"));
        let first_step = self.steps.len();
        let scope = Scope { position: position.as_deref(), ..Scope::of(&names, "select") };
        let outputs = self.items(items, scope)?.outputs;
        if !self.steps.can_wait_from(first_step) {
            let needed = columns(&outputs);
            plan = self.number_rows_if_read(plan, position.as_deref(), &needed)?;
            plan = self.generate(plan, &needed)?;
            plan = self.compute(plan, &needed)?;
        }
        Ok((Relation { plan, names }, outputs))
    }

    pub(super) fn with_columns(
        &mut self,
        input: Relation,
        items: &[sql::Expr],
    ) -> Result<Relation> {
        let (mut relation, outputs) = self.computed(input, items)?;
        self.require_distinct(outputs.iter().map(|output| output.name.as_str()))?;
        let index = relation.names.index(outputs.len());
        for output in outputs {
            let positions = relation.names.positions(index.as_ref(), &output.name, self.same);
            let Names { visible, dropped, .. } = &mut relation.names;
            let count = dropped.len();
            for position in positions {
                dropped.push(std::mem::replace(&mut visible[position], output.clone()));
            }
            if dropped.len() == count {
                visible.push(output);
            }
        }
        Ok(relation)
    }

    pub(super) fn renamed(&self, mut relation: Relation, pairs: &[(String, String)]) -> Relation {
        let Names { visible, dropped, .. } = &mut relation.names;
        for (old, new) in pairs {
            for attribute in visible.iter_mut().filter(|it| (self.same)(&it.name, old)) {
                let renamed =
                    Attribute::of(&attribute.value().named(new), attribute.column.clone());
                dropped.push(std::mem::replace(attribute, renamed));
            }
        }
        relation
    }

    pub(super) fn annotating(
        &mut self,
        mut relation: Relation,
        columns: &[(String, String)],
    ) -> Relation {
        let wanted: HashMap<_, _> = columns.iter().map(|(name, it)| (name, it.as_str())).collect();
        for attribute in &mut relation.names.visible {
            if let Some(metadata) = wanted.get(&attribute.name).copied() {
                *attribute = self.annotated(attribute.clone(), Some(metadata));
            }
        }
        relation
    }

    /// What does not exist is ignored.
    pub(super) fn dropping(
        &mut self,
        mut relation: Relation,
        names: &[String],
        columns: &[sql::Expr],
    ) -> Result<Relation> {
        let mut named = Vec::new();
        for (parts, frame) in columns.iter().filter_map(sql::Expr::as_column) {
            let found = match frame {
                Some(frame) => leftmost_copy(
                    &relation.names,
                    relation.names.find_in_frame(frame, parts, self.same)?,
                ),
                None => relation.names.find(parts, self.same)?,
            };
            named.extend(found.filter(|(_, used)| *used == parts.len()).map(|(it, _)| it.clone()));
        }
        let index = relation.names.index(names.len());
        let positions = |name: &String| relation.names.positions(index.as_ref(), name, self.same);
        let (by_name, mut at): (HashSet<_>, _) = (names.iter().flat_map(positions).collect(), 0..);
        let Names { visible, dropped, .. } = &mut relation.names;
        dropped.extend(visible.extract_if(.., |attribute| {
            at.next().is_some_and(|position| by_name.contains(&position))
                || named.iter().any(|other| other.is_same(attribute))
        }));
        Ok(relation)
    }

    pub(super) fn conformed(&mut self, input: Relation, fields: &[sql::Field]) -> Result<Relation> {
        let shape: Vec<(String, Type)> =
            fields.iter().map(|field| (field.name.clone(), (&field.data_type).into())).collect();
        let rule = Arrangement { fills: true, keeps_extra: false };
        let values = self.arranged(values_of(&input.names.visible), &shape, rule)?;
        let mut outputs = Vec::new();
        for ((value, field), (name, ty)) in values.into_iter().zip(fields).zip(&shape) {
            if value.nullable && !field.nullable {
                reject!("[NULLABLE_COLUMN_OR_FIELD] {name} may be null, which the schema forbids");
            }
            let nullable = value.nullable;
            let value = functions::assign(value, ty, name, self.settings)?.named(name);
            outputs.push(self.hold(&Typed { nullable, ..value }));
        }
        Ok(showing(input, outputs))
    }

    pub(super) fn numbers(&mut self, input: Relation, columns: &[Vec<String>]) -> Result<Relation> {
        let mut outputs = Vec::new();
        for parts in columns {
            let value = self.column(parts, None, Scope::of(&input.names, "a statistic"))?;
            if !value.ty.is_numeric() {
                let (name, ty) = (shown(parts), value.ty.sql());
                reject!("[DATATYPE_MISMATCH] this statistic needs numbers, but {name} is {ty}");
            }
            let value = functions::coerce(value, &Type::Double, self.settings)?;
            outputs.push(self.hold(&value));
        }
        Ok(showing(input, outputs))
    }

    /// The whole columns that these names stand for. A name of a struct's field gives none.
    pub(super) fn whole_columns(
        &self,
        names: &Names,
        columns: &[Vec<String>],
    ) -> Result<Vec<Option<Attribute>>> {
        let index = names.index(columns.len());
        let whole = |parts: &Vec<String>| match names.find_with(index.as_ref(), parts, self.same)? {
            Some((attribute, used)) => Ok((used == parts.len()).then(|| attribute.clone())),
            None => unresolved(parts, names.visible.iter()),
        };
        columns.iter().map(whole).collect()
    }
}

/// Spark cannot tell which side of a self-join a column to drop was taken from.
fn leftmost_copy<'a>(names: &'a Names, found: Option<Found<'a>>) -> Option<Found<'a>> {
    let (attribute, used) = found?;
    Some((names.visible.iter().find(|it| it.is_copy_of(attribute)).unwrap_or(attribute), used))
}

/// The relation with other visible columns.
pub(super) fn showing(mut relation: Relation, outputs: Vec<Attribute>) -> Relation {
    let old = std::mem::replace(&mut relation.names.visible, outputs);
    let Names { visible, dropped, .. } = &mut relation.names;
    let kept: HashSet<_> = visible.iter().map(|it| (&it.column, &it.name)).collect();
    dropped.extend(old.into_iter().filter(|it| !kept.contains(&(&it.column, &it.name))));
    relation
}

pub(super) fn all_renamed(relation: Relation, names: &[String]) -> Result<Relation> {
    if names.len() != relation.names.visible.len() {
        let (given, count) = (names.len(), relation.names.visible.len());
        reject!("[ASSIGNMENT_ARITY_MISMATCH] toDF got {given} names for {count} columns");
    }
    let outputs = rename(relation.names.visible.clone(), None, names)?;
    Ok(showing(relation, outputs))
}

pub(super) fn qualified(relation: Relation, qualifier: &[String]) -> Relation {
    let mut visible = relation.names.visible;
    visible.iter_mut().for_each(|attribute| attribute.qualifier = qualifier.to_vec());
    Relation::new(relation.plan, visible)
}
