//! `SELECT`, in the order that Spark runs it, and `ORDER BY`.

use std::collections::HashSet;
use std::ops::Range;

use datafusion::logical_expr::{LogicalPlan, SortExpr};
use lakewarden_functions::{self as functions, Kind, Type, Typed, same_name};
use lakewarden_sql::{self as sql, Grouping, Literal};

use crate::Result;
use crate::build::{self, col, columns_of};
use crate::error::{refuse, reject};
use crate::expression::{Aliases, Scope};
use crate::names::{Attribute, Names, Relation, SameName};
use crate::query::Resolver;
use crate::row_order::sort_of;
use crate::source::rename;
use crate::steps::Step;

#[derive(Default)]
pub(crate) struct Items {
    pub outputs: Vec<Attribute>,
    /// The outputs that were given a name.
    pub aliases: Vec<Attribute>,
    /// For each item as written, the position of its first output.
    pub starts: Vec<usize>,
}

impl Resolver<'_> {
    /// Takes the `ORDER BY` too, which may use columns that the select list drops.
    pub fn select(&mut self, select: &sql::Select, order: &[sql::SortKey]) -> Result<Relation> {
        let before = self.outer_names_used();
        let input = self.relation(&select.input)?;
        let by_input = before..self.outer_names_used();
        self.select_from(input, select, order, by_input)
    }

    /// Runs a `SELECT` on an input that is already resolved, and that used these outer names.
    pub fn select_from(
        &mut self,
        input: Relation,
        select: &sql::Select,
        order: &[sql::SortKey],
        by_input: Range<usize>,
    ) -> Result<Relation> {
        let Relation { mut plan, mut names } = input;
        let has_sets = matches!(select.grouping, Some(Grouping::Sets { .. }));
        if has_sets {
            names.make_nullable();
        }
        let position = sort_of(&plan).map(|_| self.namer.fresh("position"));
        let variables = &self.time_window(select, &names)?;
        let scope = Scope {
            variables,
            position: position.as_deref(),
            is_grouped: is_grouped(select),
            windows: &select.windows,
            ..Scope::of(&names, "SELECT")
        };
        let mut items = self.items(&select.items, scope)?;
        for output in &mut items.outputs {
            output.nullable |= has_sets;
        }
        // Spark lists them from the top of the plan down.
        if let Some(enclosing) = self.enclosing.last_mut() {
            enclosing.used[by_input.start..].rotate_left(by_input.len());
        }
        let groups = scope.is_grouped.then(|| self.groups(select, &names, &items)).transpose()?;
        let outputs = items.outputs;
        let after_items = |place, keys| Scope {
            aliases: Aliases::First { outputs: &outputs, keys },
            allows_aggregates: scope.is_grouped,
            place,
            ..scope
        };
        let having = select.having.as_ref().zip(groups.as_ref());
        let having =
            having.map(|(test, groups)| self.having(test, after_items("HAVING", &groups.keys)));
        let having = having.transpose()?;
        let sorted_now = if select.distinct { &[] } else { order };
        let keys = self.sort_keys(sorted_now, &outputs, after_items("ORDER BY", &[]))?;

        let mut needed = columns(&outputs);
        needed.extend(keys.iter().flat_map(|key| columns_of(&key.expr)).chain(having.clone()));
        plan = self.number_rows_if_read(plan, position.as_deref(), &needed)?;
        if let Some(groups) = &groups {
            plan = self.aggregate(plan, &names, groups, &needed)?;
        }
        if let Some(column) = having {
            plan = self.filter(plan, self.steps.definition(&column))?;
            needed.pop();
        }
        plan = self.generate(plan, &needed)?;
        if !keys.is_empty() {
            plan = build::sort(self.compute(plan, &needed)?, keys);
        }
        let relation = Relation::new(self.project(plan, &outputs)?, outputs);
        if !select.distinct {
            return Ok(relation);
        }
        let relation = self.distinct(relation)?;
        self.sort_outputs(relation, order)
    }

    /// A grouping key that is a window of time goes by the name `window`, unless a column does.
    fn time_window(&mut self, select: &sql::Select, input: &Names) -> Result<Vec<(String, Typed)>> {
        let name = "window".to_owned();
        if let Some(Grouping::Keys(keys)) = &select.grouping
            && let Some(key) =
                keys.iter().find(|key| matches!(key, sql::Expr::Call(call) if call.name == name))
            && input.find(std::slice::from_ref(&name), self.same)?.is_none()
        {
            return Ok(vec![(name, self.expression(key, Scope::of(input, "GROUP BY"))?)]);
        }
        Ok(Vec::new())
    }

    /// The column that will hold the condition.
    fn having(&mut self, condition: &sql::Expr, scope: Scope<'_>) -> Result<String> {
        let condition = self.condition(condition, scope)?;
        let is_window = |step: &Step| matches!(step, Step::Window(_));
        if self.steps.involves(&columns_of(&condition.expr), is_window)? {
            reject!("HAVING cannot read a window function: filter in an outer query");
        }
        Ok(self.hold(&condition).column)
    }

    /// Runs generators ahead of other steps, so that windows and random values see their rows.
    pub fn generate(&mut self, plan: LogicalPlan, needed: &[String]) -> Result<LogicalPlan> {
        let steps = self.steps.needs(needed, Some(&plan))?.steps.into_iter();
        let generators = steps.filter(|(_, step)| matches!(step, Step::Element { .. }));
        let generators: Vec<String> = generators.map(|(column, _)| column).collect();
        self.compute(plan, &generators)
    }

    fn outer_names_used(&self) -> usize {
        self.enclosing.last().map_or(0, |enclosing| enclosing.used.len())
    }

    pub fn items(&mut self, written: &[sql::Expr], scope: Scope<'_>) -> Result<Items> {
        let (mut items, index) = (Items::default(), scope.input.index(written.len()));
        for item in written {
            items.starts.push(items.outputs.len());
            let scope = Scope {
                index: index.as_ref(),
                aliases: Aliases::Lateral(&items.aliases),
                allows_aggregates: true,
                allows_windows: true,
                ..scope
            };
            match item {
                sql::Expr::Alias { value, names } if !value.is_star() => {
                    let outputs = rename(self.item(value, scope)?, None, names)?;
                    items.aliases.extend(outputs.iter().cloned());
                    items.outputs.extend(outputs);
                }
                _ => {
                    let outputs = self.item(item, scope)?;
                    items.outputs.extend(outputs);
                }
            }
        }
        Ok(items)
    }

    fn item(&mut self, item: &sql::Expr, scope: Scope<'_>) -> Result<Vec<Attribute>> {
        match item {
            star if star.is_star() => self.star(star, scope),
            sql::Expr::Call(call) if functions::kind(&call.name) == Some(Kind::Generator) => {
                self.generator(call, false, scope)
            }
            sql::Expr::Annotated { value, metadata } => {
                let outputs = self.item(value, scope)?.into_iter();
                Ok(outputs.map(|output| self.annotated(output, Some(metadata))).collect())
            }
            _ => {
                let value = self.expression(item, scope)?;
                let mut output = self.hold(&value);
                if item.as_column().is_none() {
                    // A cast to a column's own type leaves the column, but not its metadata.
                    output = self.annotated(output, None);
                }
                Ok(vec![name_after_column(output, item, scope, self.same)?])
            }
        }
    }

    /// Sorts by what a relation outputs, and by nothing that it has dropped.
    pub fn sort_outputs(&mut self, input: Relation, order: &[sql::SortKey]) -> Result<Relation> {
        if order.is_empty() {
            return Ok(input);
        }
        let Relation { plan, names } = input;
        let keys = self.sort_keys(order, &names.visible, Scope::of(&names, "ORDER BY"))?;
        Ok(Relation { plan: self.sort(plan, keys)?, names })
    }

    pub fn sort(&mut self, plan: LogicalPlan, keys: Vec<SortExpr>) -> Result<LogicalPlan> {
        let needed: Vec<String> = keys.iter().flat_map(|key| columns_of(&key.expr)).collect();
        Ok(build::sort(self.compute(plan, &needed)?, keys))
    }

    pub fn sort_keys(
        &mut self,
        order: &[sql::SortKey],
        outputs: &[Attribute],
        scope: Scope<'_>,
    ) -> Result<Vec<SortExpr>> {
        let mut keys = Vec::new();
        for key in order {
            let values = match &key.value {
                sql::Expr::Column(parts) if order.len() == 1 && self.is_all(parts, scope)? => {
                    outputs.iter().map(Attribute::value).collect()
                }
                sql::Expr::Literal(Literal::Int(position)) => {
                    vec![output_at(outputs, *position, "ORDER BY")?.value()]
                }
                other => vec![self.expression(other, scope)?],
            };
            for value in values {
                let column = self.hold(&sort_key(value)?).column;
                keys.push(col(&column).sort(key.ascending, key.nulls_first));
            }
        }
        Ok(keys)
    }

    /// Whether a name is the keyword `ALL` rather than a column.
    pub fn is_all(&self, parts: &[String], scope: Scope<'_>) -> Result<bool> {
        let is_keyword = matches!(parts, [name] if same_name(name, "all"));
        Ok(is_keyword && scope.find(parts, self.same)?.is_none())
    }

    pub fn distinct(&mut self, input: Relation) -> Result<Relation> {
        let Relation { plan, names } = input;
        let (mut keys, mut seen) = (Vec::new(), HashSet::new());
        for attribute in names.visible.iter().filter(|it| seen.insert(&it.column)) {
            keys.push(build::named(grouping_key(attribute.value())?.expr, &attribute.column));
        }
        let plan = build::project(plan, keys)?;
        let keys = build::all_columns(&plan);
        Ok(Relation::new(build::aggregate(plan, keys, Vec::new())?, names.visible))
    }
}

fn is_grouped(select: &sql::Select) -> bool {
    select.grouping.is_some() || select.having.is_some() || select.items.iter().any(has_aggregate)
}

pub(crate) fn has_aggregate(value: &sql::Expr) -> bool {
    value.descendants().any(|part| match part {
        sql::Expr::Call(call) => {
            functions::kind(&call.name) == Some(Kind::Aggregate)
                || matches!(call.name.as_str(), "grouping" | "grouping_id")
        }
        _ => false,
    })
}

/// A value in the form in which rows with equal values fall together.
pub(crate) fn grouping_key(value: Typed) -> Result<Typed> {
    if !value.ty.is_orderable() && value.ty != Type::Calendar {
        refuse!("grouping or deduplicating by {}, which is {},", value.name, value.ty.sql());
    }
    Ok(functions::key(value)?)
}

pub(crate) fn sort_key(value: Typed) -> Result<Typed> {
    if !value.ty.is_orderable() {
        reject!("cannot sort by {}, which is {}", value.name, value.ty.sql());
    }
    Ok(functions::key(value)?)
}

/// A column or field keeps its name as the query spells it, and so does a cast of a column.
fn name_after_column(
    mut output: Attribute,
    item: &sql::Expr,
    scope: Scope<'_>,
    same: SameName,
) -> Result<Attribute> {
    let (operand, is_cast) = match item {
        sql::Expr::Cast { value, .. } => (value.as_ref(), true),
        other => (other, false),
    };
    let Some((parts, _)) = operand.as_column() else {
        return Ok(output);
    };
    let whole = scope.find_column(operand, same)?.filter(|(_, used)| *used == parts.len());
    if let Some((column, _)) = whole.filter(|_| !is_cast) {
        output = output.continuing(column);
    }
    let is_bare_function = output.name.ends_with("()");
    let keeps_name = whole.is_some() || !(is_cast || is_bare_function);
    if let Some(last) = parts.last().filter(|_| keeps_name) {
        output.name.clone_from(last);
    }
    Ok(output)
}

pub(crate) fn output_at<'a>(
    outputs: &'a [Attribute],
    position: i32,
    clause: &str,
) -> Result<&'a Attribute> {
    let index = usize::try_from(position).ok().and_then(|n| n.checked_sub(1));
    match index.and_then(|index| outputs.get(index)) {
        Some(output) => Ok(output),
        None => reject!("{clause} {position} is not a position from 1 to {}", outputs.len()),
    }
}

pub(crate) fn columns(attributes: &[Attribute]) -> Vec<String> {
    attributes.iter().map(|a| a.column.clone()).collect()
}
