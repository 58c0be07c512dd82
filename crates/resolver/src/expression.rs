//! Expressions, and what the names in them can refer to.

use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::common::Column;
use datafusion::logical_expr::Expr;
use lakewarden_functions::{self as functions, Type, Typed};
use lakewarden_sql as sql;

use crate::Result;
use crate::aggregate::is_same;
use crate::error::{refuse, reject};
use crate::names::{self, Attribute, Found, Index, Names, SameName, shown, unresolved};
use crate::query::Resolver;
use crate::reshape::PivotCell;
use crate::steps::Step;

/// Where an expression stands.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub input: &'a Names,
    /// Of the input, where many names are to be looked up.
    pub index: Option<&'a Index>,
    /// For errors: `WHERE`, `an aggregate function` and so on.
    pub place: &'static str,
    pub aliases: Aliases<'a>,
    pub allows_aggregates: bool,
    pub allows_windows: bool,
    pub windows: &'a [(String, sql::Window)],
    /// The parameters of enclosing lambdas, innermost last.
    pub variables: &'a [(String, Typed)],
    /// Whether an odd number of `NOT`s is above, with only `AND` and `OR` between.
    pub negated: bool,
    pub pivot: Option<&'a PivotCell>,
    /// The column that can number the input's rows, if they are sorted.
    pub position: Option<&'a str>,
    pub is_grouped: bool,
    /// Whether names reach [`Names::dropped`].
    pub sees_dropped: bool,
}

/// How the select list's names rank against the input's.
#[derive(Clone, Copy)]
pub(crate) enum Aliases<'a> {
    None,
    /// Earlier items of the select list, which come after the input.
    Lateral(&'a [Attribute]),
    /// The select list comes first, except in an expression that is one of these grouping keys.
    First {
        outputs: &'a [Attribute],
        keys: &'a [Typed],
    },
}

impl<'a> Scope<'a> {
    /// A place that sees one input row at a time.
    pub fn of(input: &'a Names, place: &'static str) -> Self {
        Self {
            input,
            index: None,
            place,
            aliases: Aliases::None,
            allows_aggregates: false,
            allows_windows: false,
            windows: &[],
            variables: &[],
            negated: false,
            pivot: None,
            position: None,
            is_grouped: false,
            sees_dropped: false,
        }
    }

    /// A place within this one that sees one input row at a time.
    pub fn plain(&self, place: &'static str) -> Self {
        Self { index: self.index, ..Self::of(self.input, place) }
    }

    pub fn outputs(&self) -> &'a [Attribute] {
        match self.aliases {
            Aliases::None => &[],
            Aliases::Lateral(outputs) | Aliases::First { outputs, .. } => outputs,
        }
    }

    /// The column that a name refers to, leaving aside lateral aliases and enclosing queries.
    pub fn find(&self, parts: &[String], same: SameName) -> Result<Option<Found<'a>>> {
        let in_input = || self.input.find_with(self.index, parts, same);
        let Aliases::First { outputs, .. } = self.aliases else {
            return Ok(in_input()?.or_else(|| self.find_dropped(None, parts, same)));
        };
        match names::find(outputs, parts, same) {
            Ok(None) => in_input(),
            Err(ambiguous) => in_input().ok().flatten().map(Some).ok_or(ambiguous),
            found => found,
        }
    }

    pub fn find_in_frame(
        &self,
        frame: i64,
        parts: &[String],
        same: SameName,
    ) -> Result<Option<Found<'a>>> {
        let found = self.input.find_in_frame_with(self.index, frame, parts, same)?;
        Ok(found.or_else(|| self.find_dropped(Some(frame), parts, same)))
    }

    /// The column that an expression is, or starts with.
    pub fn find_column(&self, value: &sql::Expr, same: SameName) -> Result<Option<Found<'a>>> {
        let Some((parts, frame)) = value.as_column() else {
            return Ok(None);
        };
        match frame.map(|frame| self.find_in_frame(frame, parts, same)).transpose()?.flatten() {
            None => self.find(parts, same),
            found => Ok(found),
        }
    }

    fn find_dropped(
        &self,
        frame: Option<i64>,
        parts: &[String],
        same: SameName,
    ) -> Option<Found<'a>> {
        self.sees_dropped.then(|| self.input.find_dropped(frame, parts, same))?
    }
}

impl Resolver<'_> {
    #[recursive::recursive]
    pub fn expression(&mut self, value: &sql::Expr, scope: Scope<'_>) -> Result<Typed> {
        if let Some(key) = self.as_grouping_key(value, scope) {
            return Ok(key);
        }
        let inner = Scope { negated: false, ..scope };
        match value {
            sql::Expr::Literal(value) => self.literal(value),
            sql::Expr::Column(parts) => self.column(parts, None, scope),
            sql::Expr::FrameColumn { frame, parts } => self.column(parts, Some(*frame), scope),
            sql::Expr::Star(_) | sql::Expr::FrameStar(_) | sql::Expr::ColumnsLike(_) => {
                reject!("* cannot stand for a single value in {}", scope.place)
            }
            sql::Expr::UpdateField { base, path, value } => {
                let base = self.expression(base, inner)?;
                let value = value.as_ref().map(|value| self.expression(value, inner));
                let value = value.transpose()?;
                self.update_field(base, path, value)
            }
            sql::Expr::Alias { value, names } => {
                let value = self.expression(value, inner)?;
                let name = format!("{} AS {}", value.name, names.join(", "));
                Ok(value.named(name))
            }
            sql::Expr::Annotated { value, .. } => self.expression(value, inner),
            sql::Expr::Call(call) => self.call(call, scope),
            sql::Expr::Row(members) => self.row(members, inner),
            sql::Expr::Cast { value, to, lenient } => {
                let cast = if *lenient { functions::try_cast } else { functions::cast };
                Ok(cast(self.expression(value, inner)?, &to.into(), self.settings)?)
            }
            sql::Expr::Case { .. } => {
                let parts = value.children().into_iter();
                let parts = parts.map(|part| self.expression(part, inner));
                let parts = parts.collect::<Result<_>>()?;
                self.function("when", parts)
            }
            sql::Expr::Extract { base, key } => {
                let (base, key) = (self.expression(base, inner)?, self.expression(key, inner)?);
                self.extract(base, key)
            }
            sql::Expr::Window { function, over } => self.window(function, over, inner),
            sql::Expr::Lambda { .. } => reject!("a lambda must be an argument of a function"),
            sql::Expr::ScalarSubquery(query) => self.scalar_subquery(query, inner),
            sql::Expr::Exists(query) => self.exists(query, inner),
            sql::Expr::InSubquery { values, query } => self.in_subquery(values, query, scope),
        }
    }

    pub fn function(&self, name: &str, args: Vec<Typed>) -> Result<Typed> {
        Ok(functions::call(name, args, self.settings)?)
    }

    /// A field shows in the column's name as the query spells it.
    pub fn extract(&self, base: Typed, key: Typed) -> Result<Typed> {
        let is_field = matches!(base.ty, Type::Struct(_));
        let title = is_field.then(|| format!("{}.{}", base.name, key.name));
        let value = functions::extract_value(base, key, self.settings)?;
        let name = title.unwrap_or(value.name);
        Ok(Typed { name, ..value })
    }

    pub fn condition(&mut self, value: &sql::Expr, scope: Scope<'_>) -> Result<Typed> {
        let value = self.expression(value, scope)?;
        Ok(functions::condition(value, self.settings)?)
    }

    /// An expression whose value is known before any row is read.
    pub fn constant(&mut self, value: &sql::Expr, place: &'static str) -> Result<Typed> {
        if value.descendants().any(|part| part.subquery().is_some()) {
            refuse!("a subquery in {place}");
        }
        let value = self.expression(value, Scope::of(&Names::default(), place))?;
        if value.expr.contains_outer() {
            refuse!("an outer query's column in {place}");
        }
        if value.expr.is_volatile() {
            reject!("{place} cannot use the random value {}", value.name);
        }
        self.repeatable &= functions::is_repeatable(&value.expr);
        Ok(value)
    }

    /// In `HAVING`, a grouping key means the key even if an alias hides a column in it.
    fn as_grouping_key(&mut self, value: &sql::Expr, scope: Scope<'_>) -> Option<Typed> {
        let Aliases::First { keys: keys @ [_, ..], .. } = scope.aliases else {
            return None;
        };
        if value.descendants().any(|part| part.subquery().is_some()) {
            return None;
        }
        let plain = scope.plain(scope.place);
        let column = plain.find_column(value, self.same).ok()?.map(|(it, _)| it.value().expr);
        let value = self.expression(value, plain).ok()?;
        let is_key = |part: &Expr| keys.iter().any(|key| is_same(&key.expr, part));
        (is_key(&value.expr) || column.as_ref().is_some_and(is_key)).then_some(value)
    }

    pub fn column(
        &mut self,
        parts: &[String],
        frame: Option<i64>,
        scope: Scope<'_>,
    ) -> Result<Typed> {
        let found = match frame {
            Some(frame) => self.find_in_frame(frame, parts, scope)?,
            None => self.find_value(parts, scope)?,
        };
        let Some((mut value, used)) = found else {
            let enclosing = self.enclosing.last().into_iter();
            let known = scope.input.visible.iter().chain(scope.outputs());
            return unresolved(parts, known.chain(enclosing.flat_map(|e| &e.names.visible)));
        };
        for field in &parts[used..] {
            value = self.extract(value, Typed::string(field))?;
        }
        Ok(value)
    }

    /// Like [`Self::find_value`] for `df.name`.
    fn find_in_frame(
        &mut self,
        frame: i64,
        parts: &[String],
        scope: Scope<'_>,
    ) -> Result<Option<(Typed, usize)>> {
        if let Some(found) = scope.find_in_frame(frame, parts, self.same)? {
            return as_written(found, parts).map(Some);
        }
        if let Some(enclosing) = self.enclosing.last_mut()
            && let Some(found) = enclosing.names.find_in_frame(frame, parts, self.same)?
        {
            return as_outer(found, parts, &mut enclosing.used).map(Some);
        }
        let by_name = self.find_value(parts, scope);
        if matches!(by_name, Ok(None)) {
            return Ok(None);
        }
        let name = shown(parts);
        let is_own = |column: &String| parts.first().is_some_and(|it| (self.same)(it, column));
        if self.frames.require(frame, &name)?.iter().any(is_own) {
            reject!(
                "[UNRESOLVED_COLUMN.WITHOUT_SUGGESTION] that DataFrame's column {name} has since been \
replaced or dropped; col(\"{name}\") is the column that has the name now"
            );
        }
        by_name
    }

    /// The value that a name starts with, and how many of its parts that takes.
    fn find_value(&mut self, parts: &[String], scope: Scope<'_>) -> Result<Option<(Typed, usize)>> {
        let is_first = |name: &str| parts.first().is_some_and(|first| (self.same)(first, name));
        if let Some((_, variable)) = scope.variables.iter().rfind(|(name, _)| is_first(name)) {
            return Ok(Some((variable.clone(), 1)));
        }
        if let Some(found) = scope.find(parts, self.same)? {
            return as_written(found, parts).map(Some);
        }
        if let Aliases::Lateral(aliases) = scope.aliases
            && let Some(found) = names::find(aliases, parts, self.same)?
        {
            let (value, used) = as_written(found, parts)?;

            if !self.steps.involves(std::slice::from_ref(&found.0.column), Step::is_generator)? {
                let name = format!("lateralAliasReference({})", value.name);
                return Ok(Some((value.named(name), used)));
            }
            return Ok(Some((value, used)));
        }
        if let Some(enclosing) = self.enclosing.last_mut()
            && let Some(found) = enclosing.names.find(parts, self.same)?
        {
            return as_outer(found, parts, &mut enclosing.used).map(Some);
        }
        self.implicit_value(parts, scope)
    }
}

fn as_written((found, used): Found<'_>, parts: &[String]) -> Result<(Typed, usize)> {
    if found.column.is_empty() {
        refuse!("using the column {}, which was dropped before a distinct,", found.name);
    }
    Ok((found.value().named(&parts[used - 1]), used))
}

/// A column of the enclosing query, whose name is added to those that the subquery uses.
fn as_outer(found: Found<'_>, parts: &[String], uses: &mut Vec<String>) -> Result<(Typed, usize)> {
    let (value, used) = as_written(found, parts)?;
    uses.push(value.name.clone());
    let name = format!("outer({})", found.0.qualified_as(&value.name));
    Ok((Typed { expr: outer_reference(found.0), name, ..value }, used))
}

/// An attribute as a subquery reads it.
pub(crate) fn outer_reference(attribute: &Attribute) -> Expr {
    let field = Field::new(&attribute.column, attribute.ty.to_arrow(), true);
    Expr::OuterReferenceColumn(Arc::new(field), Column::new_unqualified(&attribute.column))
}
