//! Function calls: scalar, aggregate and generator, with their stars and lambdas.

use datafusion::logical_expr::Expr;
use lakewarden_functions::{self as functions, Kind, Modifiers, SortKey, Type, Typed};
use lakewarden_sql::{self as sql, Literal};

use crate::build::{self, col};
use crate::error::{refuse, reject};
use crate::expression::{Aliases, Scope};
use crate::names::{Attribute, Relation, values_of};
use crate::query::Resolver;
use crate::source::rename;
use crate::steps::Step;
use crate::{Error, Result};

impl Resolver<'_> {
    pub fn call(&mut self, call: &sql::Call, scope: Scope<'_>) -> Result<Typed> {
        let name = call.name.as_str();
        let inner = Scope { negated: polarity(call, scope.negated), ..scope };
        if let Some(function) = self.catalog.function(name) {
            reject_modifiers(call)?;
            self.repeatable = false;
            return function.call(self.arguments(call, inner)?).map_err(Error::Catalog);
        }
        match functions::kind(name) {
            _ if matches!(name, "grouping" | "grouping_id") => {
                return self.grouping(name, &call.args, inner);
            }
            Some(Kind::Aggregate) => return self.aggregate_call(call, inner),
            Some(Kind::Window) => reject!("the window function {name} needs an OVER clause"),
            Some(Kind::Generator) => {
                reject!("the generator {name} must be a whole item of SELECT, or in LATERAL VIEW")
            }
            Some(Kind::Scalar) | None => {}
        }
        let value = if name == "struct" {
            let (fields, values) = self.struct_members(&call.args, inner)?;
            let title = format!("struct({})", listed(&values));
            self.named_struct(fields, values)?.named(title)
        } else {
            let args = self.arguments(call, inner)?;
            match LikeSeveral::named(name) {
                Some(like) => self.like_several(&like, args)?,
                None if args.is_empty()
                    && matches!(name, "current_schema" | "current_database") =>
                {
                    let schema = self.catalog.current_schema().map_err(Error::Catalog)?;
                    Typed::string(&schema).named("current_schema()")
                }
                None if args.is_empty() && name == "current_catalog" => {
                    Typed::string("spark_catalog").named("current_catalog()")
                }
                None if let Some(seed) = self.seed_for(call, scope) => {
                    let title = self.function(name, args.clone())?.name;
                    self.function(name, [args, vec![seed]].concat())?.named(title)
                }
                None if name == "window" => self.time_windows(args)?,
                None if name == "in" && args.len() == 1 => self.in_nothing(&args[0])?,
                None => self.function(name, args)?,
            }
        };
        reject_modifiers(call)?;
        Ok(value)
    }

    /// Repeats each row for each window of time that it falls in.
    fn time_windows(&mut self, args: Vec<Typed>) -> Result<Typed> {
        let Typed { expr: list, ty, name, .. } = self.function("window", args)?;
        let Type::Array(bounds) = ty else { reject!("{name} does not give windows") };
        let step = Step::Element { list, keep_empty: false, is_time_window: true };
        Ok(Typed::new(col(&self.defer(step, &name)), *bounds, false, name))
    }

    /// `isin([])`, which outside ANSI mode is null for a null.
    fn in_nothing(&self, value: &Typed) -> Result<Typed> {
        let mut result = Typed::boolean(false);
        if !self.settings.ansi {
            let is_present = self.function("isnotnull", vec![value.clone()])?;
            result = self.function("when", vec![is_present, result])?;
        }
        Ok(result.named(format!("({} IN ())", value.name)))
    }

    /// Expands stars, and gives each lambda the types of the other arguments.
    pub fn arguments(&mut self, call: &sql::Call, scope: Scope<'_>) -> Result<Vec<Typed>> {
        let mut args = Vec::new();
        let mut values = 0;
        for arg in &call.args {
            match arg {
                sql::Expr::Star(star) if call.name == "count" && !star.target.is_empty() => {
                    reject!("count takes * or a list of columns, but not one table's *")
                }
                star if star.is_star() => args.extend(values_of(&self.star(star, scope)?)),
                sql::Expr::Lambda { parameters, body } => {
                    let bound =
                        functions::lambda_variables(&call.name, &args[..values], parameters)?;
                    let mut variables = scope.variables.to_vec();
                    variables.extend(parameters.iter().cloned().zip(bound.iter().cloned()));
                    let scope = Scope { variables: &variables, ..scope };
                    args.push(Typed::lambda(&bound, self.expression(body, scope)?));
                    continue;
                }
                other => args.push(self.expression(other, scope)?),
            }
            values = args.len();
        }
        Ok(args)
    }

    pub fn row(&mut self, members: &[sql::Expr], scope: Scope<'_>) -> Result<Typed> {
        let (fields, values) = self.struct_members(members, scope)?;
        self.named_struct(fields, values)
    }

    /// A member is named by its alias, column or field, and otherwise by its position.
    fn struct_members(
        &mut self,
        members: &[sql::Expr],
        scope: Scope<'_>,
    ) -> Result<(Vec<String>, Vec<Typed>)> {
        let (mut fields, mut values) = (Vec::new(), Vec::new());
        for member in members {
            if member.is_star() {
                for value in values_of(&self.star(member, scope)?) {
                    fields.push(value.name.clone());
                    values.push(value);
                }
                continue;
            }
            values.push(self.expression(member, scope)?);
            let own = match member {
                sql::Expr::Alias { names: parts, .. }
                | sql::Expr::Column(parts)
                | sql::Expr::FrameColumn { parts, .. } => parts.last(),
                sql::Expr::Extract { key, .. } => match key.as_ref() {
                    sql::Expr::Literal(Literal::String(field)) => Some(field),
                    _ => None,
                },
                _ => None,
            };
            fields.push(own.cloned().unwrap_or_else(|| format!("col{}", values.len())));
        }
        Ok((fields, values))
    }

    pub fn named_struct(&self, fields: Vec<String>, values: Vec<Typed>) -> Result<Typed> {
        let pairs = fields.iter().zip(values);
        let args = pairs.flat_map(|(field, value)| [Typed::string(field), value]);
        self.function("named_struct", args.collect())
    }

    fn like_several(&self, like: &LikeSeveral<'_>, args: Vec<Typed>) -> Result<Typed> {
        let Some((value, patterns)) = args.split_first() else {
            reject!("LIKE needs a value and patterns");
        };
        value.ensure_copyable()?;
        let mut result = None;
        for pattern in patterns {
            let mut test = self.function(like.operator, vec![value.clone(), pattern.clone()])?;
            if like.negated {
                test = self.function("not", vec![test])?;
            }
            result = Some(match result {
                Some(earlier) => self.function(like.connective, vec![earlier, test])?,
                None => test,
            });
        }
        let Some(result) = result else {
            reject!("LIKE needs at least one pattern");
        };
        if !patterns.iter().all(|p| p.ty == Type::String && !p.expr.any_column_refs()) {
            return Ok(result);
        }
        Ok(result.named(match like.operator {
            "ilike" => format!("{}(lower({}))", like.name.replace("ilike", "like"), value.name),
            _ => format!("{}({})", like.name, value.name),
        }))
    }

    fn aggregate_call(&mut self, call: &sql::Call, scope: Scope<'_>) -> Result<Typed> {
        if !scope.allows_aggregates {
            if !self.enclosing.is_empty()
                && self.arguments(call, scope)?.iter().any(|arg| arg.expr.contains_outer())
            {
                refuse!("an aggregate of an outer query's column");
            }
            reject!("the aggregate function {} is not allowed in {}", call.name, scope.place);
        }
        let inner = scope.plain("an aggregate function's arguments");
        let args = self.arguments(call, inner)?;
        if args.iter().any(|arg| arg.expr.contains_outer()) {
            refuse!("an aggregate of an outer query's column");
        }
        let mut modifiers = self.modifiers(call, inner)?;
        if let Some(cell) = scope.pivot {
            cell.restrict(&call.name, &mut modifiers, self.settings)?;
        }
        match scope.position {
            Some(position) => self.aggregate_in_order(&call.name, args, modifiers, position),
            None => self.lifted_call(&call.name, args, modifiers),
        }
    }

    pub fn modifiers(&mut self, call: &sql::Call, scope: Scope<'_>) -> Result<Modifiers> {
        let mut within_group = Vec::new();
        for key in &call.within_group {
            within_group.push(SortKey {
                value: self.expression(&key.value, scope)?,
                ascending: key.ascending,
                nulls_first: key.nulls_first,
            });
        }
        let filter = call.filter.as_ref().map(|filter| self.condition(filter, scope));
        Ok(Modifiers {
            distinct: call.distinct,
            filter: filter.transpose()?,
            ignore_nulls: call.ignore_nulls == Some(true),
            within_group,
            ..Modifiers::default()
        })
    }

    /// Calls an aggregate or window function, and makes a step of each node that spans rows.
    pub fn lifted_call(
        &mut self,
        name: &str,
        args: Vec<Typed>,
        modifiers: Modifiers,
    ) -> Result<Typed> {
        // Spark forgets the longer spelling when it applies IGNORE NULLS.
        let name = match name {
            "first_value" if modifiers.ignore_nulls => "first",
            "last_value" if modifiers.ignore_nulls => "last",
            other => other,
        };
        let value = functions::aggregate(name, args, modifiers, self.settings)?;
        let expr = build::substitute(value.expr, |node| match node {
            Expr::AggregateFunction(_) => {
                Some(col(&self.defer(Step::Aggregate(node.clone()), name)))
            }
            Expr::WindowFunction(_) => Some(col(&self.defer(Step::Window(node.clone()), name))),
            _ => None,
        })?;
        Ok(Typed { expr, ..value })
    }

    pub fn generator(
        &mut self,
        call: &sql::Call,
        outer: bool,
        scope: Scope<'_>,
    ) -> Result<Vec<Attribute>> {
        reject_modifiers(call)?;
        let scope = Scope { aliases: Aliases::None, ..scope };
        let args = self.arguments(call, scope)?;
        self.generated(&call.name, args, outer)
    }

    /// The columns of a generator's rows.
    pub fn generated(
        &mut self,
        name: &str,
        args: Vec<Typed>,
        outer: bool,
    ) -> Result<Vec<Attribute>> {
        let generator = functions::generator(name, args, outer, self.settings)?;
        let (Type::Array(row), list) = (generator.rows.ty, generator.rows.expr) else {
            reject!("{name} does not generate rows");
        };
        let keep_empty = generator.outer;
        let column = self.defer(Step::Element { list, keep_empty, is_time_window: false }, name);
        let element = Typed::new(col(&column), *row, true, name);
        Ok(functions::fields(&element)?.iter().map(|field| self.hold(field)).collect())
    }

    pub fn lateral_view(
        &mut self,
        input: Relation,
        call: &sql::Call,
        outer: bool,
        (table, columns): (Option<&String>, &[String]),
    ) -> Result<Relation> {
        let Relation { plan, mut names } = input;
        let outputs = self.generator(call, outer, Scope::of(&names, "LATERAL VIEW"))?;
        let plan = self.compute(plan, &crate::select::columns(&outputs))?;
        names.visible.extend(rename(outputs, table, columns)?);
        Ok(Relation { plan, names })
    }
}

/// `LIKE ANY`, `NOT ILIKE ALL` and the rest.
struct LikeSeveral<'a> {
    name: &'a str,
    negated: bool,
    operator: &'a str,
    connective: &'static str,
}

impl<'a> LikeSeveral<'a> {
    fn named(name: &'a str) -> Option<Self> {
        let positive = name.strip_prefix("not").unwrap_or(name);
        let any = positive.strip_suffix("any").map(|operator| (operator, "or"));
        let (operator, connective) =
            any.or_else(|| Some((positive.strip_suffix("all")?, "and")))?;
        matches!(operator, "like" | "ilike").then_some(Self {
            name,
            negated: positive != name,
            operator,
            connective,
        })
    }
}

/// Whether a call's arguments count as negated. Spark pushes `NOT` through exactly these.
fn polarity(call: &sql::Call, negated: bool) -> bool {
    let has = |truth| call.args.contains(&sql::Expr::Literal(Literal::Boolean(truth)));
    match call.name.as_str() {
        "not" => !negated,
        "and" | "or" => negated,
        "=" if has(true) => negated,
        "=" if has(false) => !negated,
        _ => false,
    }
}

fn reject_modifiers(call: &sql::Call) -> Result<()> {
    let modifiers = [
        (call.distinct, "DISTINCT"),
        (call.filter.is_some(), "FILTER"),
        (call.ignore_nulls.is_some(), "IGNORE NULLS or RESPECT NULLS"),
        (!call.within_group.is_empty(), "WITHIN GROUP"),
    ];
    match modifiers.iter().find(|(is_written, _)| *is_written) {
        Some((_, modifier)) => reject!("the function {} cannot take {modifier}", call.name),
        None => Ok(()),
    }
}

pub(crate) fn listed(values: &[Typed]) -> String {
    let names: Vec<&str> = values.iter().map(|value| value.name.as_str()).collect();
    names.join(", ")
}
