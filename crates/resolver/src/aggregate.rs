//! `GROUP BY`: its keys, grouping sets, and the rule that other columns must be aggregated.

use std::collections::HashMap;

use datafusion::common::cse::NormalizeEq;
use datafusion::logical_expr::{Expr, LogicalPlan, bitwise_and, lit};
use lakewarden_functions::{self as functions, Type, Typed};
use lakewarden_sql::{self as sql, Grouping, Literal};

use crate::Result;
use crate::build::{self, col, columns_of};
use crate::call::listed;
use crate::error::{refuse, reject};
use crate::expression::Scope;
use crate::names::{Attribute, Names};
use crate::query::Resolver;
use crate::reshape::split_alias;
use crate::select::{Items, columns, grouping_key, output_at};
use crate::steps::Step;

/// A set's tag has a bit for each key, and above them a number that tells equal sets apart.
const MAX_SET_KEYS: usize = 50;

#[derive(Default)]
pub(crate) struct Groups {
    pub keys: Vec<Typed>,
    positions: HashMap<Expr, usize>,
    /// Grouping sets, as positions among the keys.
    sets: Option<Vec<Vec<usize>>>,
}

impl Groups {
    pub fn by(keys: impl IntoIterator<Item = Typed>) -> Self {
        let mut groups = Self::default();
        for key in keys {
            groups.add(key);
        }
        groups
    }

    fn add(&mut self, key: Typed) -> usize {
        self.position(&key.expr).unwrap_or_else(|| {
            self.positions.insert(key.expr.clone(), self.keys.len());
            self.keys.push(key);
            self.keys.len() - 1
        })
    }

    fn position(&self, value: &Expr) -> Option<usize> {
        let is_commutable = matches!(value, Expr::BinaryExpr(_))
            || matches!(value, Expr::ScalarFunction(call) if matches!(call.name(), "+" | "*"));
        match is_commutable {
            true => self.keys.iter().position(|key| is_same(&key.expr, value)),
            false => self.positions.get(value).copied(),
        }
    }

    /// The bit of a tag that is set where the key is left out.
    fn bit(&self, position: usize) -> i64 {
        1 << (self.keys.len() - 1 - position)
    }

    fn tags(&self, sets: &[Vec<usize>]) -> Result<Vec<i64>> {
        if self.keys.len() > MAX_SET_KEYS {
            refuse!("grouping sets over more than {MAX_SET_KEYS} keys");
        }
        let tag = |(number, set): (i64, &Vec<usize>)| {
            let left_out = (0..self.keys.len()).filter(|key| !set.contains(key));
            left_out.fold(number << self.keys.len(), |tag, key| tag | self.bit(key))
        };
        Ok((0..).zip(sets).map(tag).collect())
    }

    /// `grouping(key)` for one key, and `grouping_id()` for none or all.
    fn indicator(&self, args: &[Expr], tag: Option<&String>) -> Result<Expr> {
        let Some(tag) = tag else {
            reject!("grouping and grouping_id need GROUPING SETS, ROLLUP or CUBE");
        };
        let positions: Vec<Option<usize>> = args.iter().map(|arg| self.position(arg)).collect();
        let is_all = positions.iter().copied().eq((0..self.keys.len()).map(Some));
        match positions[..] {
            [Some(key)] => {
                let is_kept = bitwise_and(col(tag), lit(self.bit(key))).eq(lit(0_i64));
                Ok(build::case(vec![(is_kept, lit(0_i64))], Some(lit(1_i64))))
            }
            _ if is_all || args.is_empty() => {
                Ok(bitwise_and(col(tag), lit((1_i64 << self.keys.len()) - 1)))
            }
            _ => reject!("grouping takes one grouping key, and grouping_id all of them in order"),
        }
    }
}

impl Resolver<'_> {
    /// How a `SELECT` groups its rows.
    pub fn groups(&mut self, select: &sql::Select, input: &Names, items: &Items) -> Result<Groups> {
        let reads_outer = |step: &Step| matches!(step, Step::Value(v) if v.contains_outer());
        if self.steps.involves(&columns(&items.outputs), reads_outer)? {
            reject!("Spark allows no outer query's column in a select list that aggregates");
        }
        let index = input.index(items.outputs.len());
        let scope = Scope { index: index.as_ref(), ..Scope::of(input, "GROUP BY") };
        let all = ["all".to_owned()];
        let (written, sets) = match &select.grouping {
            None => return Ok(Groups::default()),
            Some(Grouping::All) if self.is_all(&all, scope)? => {
                return self.group_by_all(items);
            }
            Some(Grouping::All) => (&vec![sql::Expr::Column(all.to_vec())], None),
            Some(Grouping::Keys(keys)) => (keys, None),
            Some(Grouping::Sets { keys, sets }) => (keys, Some(sets)),
        };
        let is_position = |key: &sql::Expr| matches!(key, sql::Expr::Literal(Literal::Int(_)));
        if written.iter().any(is_position) && select.items.iter().any(sql::Expr::is_star) {
            reject!("GROUP BY cannot use positions when the select list has a *");
        }
        let mut groups = Groups::default();
        let mut positions = Vec::new();
        for key in written {
            // Resolving a subquery again would give other columns, which no item would match.
            let has_subquery = key.descendants().any(|part| part.subquery().is_some());
            let items_to_match = if has_subquery { &select.items[..] } else { &[] };
            let same = items_to_match.iter().position(|item| split_alias(item).0 == key);
            positions.push(groups.add(match same {
                Some(item) => self.output_as_key(&items.outputs[items.starts[item]])?,
                None => self.written_key(key, items, scope)?,
            }));
        }
        let renumbered = |set: &Vec<usize>| set.iter().map(|&key| positions[key]).collect();
        groups.sets = sets.map(|sets| sets.iter().map(renumbered).collect());
        Ok(groups)
    }

    fn group_by_all(&mut self, items: &Items) -> Result<Groups> {
        let mut groups = Groups::default();
        for output in &items.outputs {
            let column = std::slice::from_ref(&output.column);
            if !self.steps.involves(column, Step::is_aggregate)? {
                groups.add(self.output_as_key(output)?);
            }
        }
        Ok(groups)
    }

    /// A key may be a position in the select list, or an alias that hides no input column.
    fn written_key(&mut self, key: &sql::Expr, items: &Items, scope: Scope<'_>) -> Result<Typed> {
        if let sql::Expr::Literal(Literal::Int(position)) = key {
            return self.output_as_key(output_at(&items.outputs, *position, "GROUP BY")?);
        }
        let mut aliases = Vec::new();
        for part in key.descendants() {
            if let sql::Expr::Column(parts) = part
                && let [name] = parts.as_slice()
                && scope.find(parts, self.same)?.is_none()
                && let Some(output) = items.outputs.iter().find(|o| (self.same)(&o.name, name))
            {
                aliases.push((name.clone(), self.output_as_key(output)?));
            }
        }
        let variables = &aliases;
        self.expression(key, Scope { variables, ..scope })
    }

    pub fn output_as_key(&self, output: &Attribute) -> Result<Typed> {
        let spans_rows = |step: &Step| {
            step.is_aggregate() || step.is_generator() || matches!(step, Step::Window(_))
        };
        if self.steps.involves(std::slice::from_ref(&output.column), spans_rows)? {
            let name = &output.name;
            reject!("cannot group by {name}, which has an aggregate, a window or a generator");
        }
        // A constant stays a column, so that equal constants elsewhere are not taken for it.
        let expr = Some(self.steps.definition(&output.column)).filter(Expr::any_column_refs);
        let expr = expr.unwrap_or_else(|| col(&output.column));
        Ok(Typed { expr, ..output.value() })
    }

    pub fn grouping(&mut self, name: &str, args: &[sql::Expr], scope: Scope<'_>) -> Result<Typed> {
        if !scope.allows_aggregates {
            reject!("{name} is not allowed in {}", scope.place);
        }
        let args = args.iter().map(|arg| self.expression(arg, scope.plain("grouping")));
        let args = args.collect::<Result<Vec<_>>>()?;
        let title = format!("{name}({})", listed(&args));
        let ty = match (name, args.len()) {
            ("grouping", 1) => Type::Byte,
            ("grouping", _) => reject!("grouping takes one argument"),
            _ => Type::Long,
        };
        let keys = args.into_iter().map(|arg| arg.expr).collect();
        let bits = col(&self.defer(Step::Grouping(keys), name));
        let bits = Typed::new(bits, Type::Long, false, title);
        Ok(functions::coerce(bits, &ty, self.settings)?)
    }

    /// Aggregates the plan, and rewrites the steps behind `needed` to read the result.
    pub fn aggregate(
        &mut self,
        plan: LogicalPlan,
        input: &Names,
        groups: &Groups,
        needed: &[String],
    ) -> Result<LogicalPlan> {
        let (mut aggregates, mut reads) = (Vec::new(), Vec::new());
        for (column, step) in self.steps.needs(needed, Some(&plan))?.steps {
            if let Step::Aggregate(function) = step {
                reads.extend(columns_of(&function));
                aggregates.push((column, function));
            }
        }
        let mut keys = Vec::new();
        for key in &groups.keys {
            keys.push(self.hold(&grouping_key(key.clone())?).column);
        }
        let mut plan = self.compute(plan, &[reads, keys.clone()].concat())?;
        let tag = groups.sets.as_ref().map(|_| self.namer.fresh("grouping_set"));
        if let Some((sets, tag)) = groups.sets.as_ref().zip(tag.as_ref()) {
            let mut masked = Vec::new();
            for (position, key) in keys.iter_mut().enumerate() {
                let is_kept = bitwise_and(col(tag), lit(groups.bit(position))).eq(lit(0_i64));
                let value = build::case(vec![(is_kept, col(key))], None);
                *key = self.namer.fresh(key);
                masked.push(value.alias(key.as_str()));
            }
            plan = build::extend(build::replicate(plan, &groups.tags(sets)?, tag)?, masked)?;
        }
        let group_by = keys.iter().chain(&tag).map(|key| col(key)).collect();
        let aggregates = aggregates.into_iter().map(|(column, function)| function.alias(column));
        let plan = build::aggregate(plan, group_by, aggregates.collect())?;

        // A key that is a plain column keeps its name, which subqueries may already refer to.
        let restored = groups.keys.iter().zip(&keys).filter_map(|(key, column)| {
            let original = key.expr.try_as_col().filter(|original| original.name != *column)?;
            Some(col(column).alias(&original.name))
        });
        let plan = build::extend(plan, restored.collect())?;
        self.read_keys(groups, &keys, tag.as_ref(), &plan)?;
        let inputs = self.steps.needs(needed, Some(&plan))?.inputs;
        let present = build::column_names(&plan);
        if let Some(column) = inputs.iter().find(|column| !present.contains(column.as_str())) {
            let attribute = input.all().find(|attribute| attribute.column == *column);
            let name = attribute.map_or(column, |attribute| &attribute.name);
            reject!("[MISSING_AGGREGATION] {name} is neither in GROUP BY nor inside an aggregate");
        }
        Ok(plan)
    }

    fn read_keys(
        &mut self,
        groups: &Groups,
        columns: &[String],
        tag: Option<&String>,
        plan: &LogicalPlan,
    ) -> Result<()> {
        // Functions may need their constant arguments to stay constants.
        let key_column = |value: &Expr| {
            Some(col(&columns[groups.position(value).filter(|_| value.any_column_refs())?]))
        };
        let present = build::column_names(plan);
        for (column, step) in self.steps.iter_mut() {
            match step {
                _ if present.contains(column) => {}
                Step::Grouping(args) => *step = Step::Value(groups.indicator(args, tag)?),
                Step::Value(value) | Step::Window(value) | Step::Element { list: value, .. } => {
                    *value = build::substitute(std::mem::take(value), key_column)?;
                }
                Step::Aggregate(_) | Step::Scalar(_) | Step::Exists(_) => {}
            }
        }
        Ok(())
    }
}

/// Equality that knows `a + b` for `b + a`.
pub(crate) fn is_same(a: &Expr, b: &Expr) -> bool {
    match (a, b) {
        _ if a == b => true,
        (Expr::BinaryExpr(_), Expr::BinaryExpr(_)) => a.normalize_eq(b),
        (Expr::ScalarFunction(a), Expr::ScalarFunction(b)) => {
            a.func == b.func
                && matches!(a.name(), "+" | "*")
                && a.args.iter().eq(b.args.iter().rev())
        }
        _ => false,
    }
}
