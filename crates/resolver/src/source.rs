//! Where rows come from: tables, views, `WITH` tables, `VALUES` and table functions.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::{DFSchema, ScalarValue, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::functions_table::generate_series::{GenSeriesArgs, GenerateSeriesTable};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Values};
use lakewarden_functions::{self as functions, Kind, Type, Typed};
use lakewarden_sql::{self as sql, AsOf, TableName};

use crate::build;
use crate::error::{refuse, reject};
use crate::names::{Attribute, Relation};
use crate::outer::outer_columns;
use crate::query::Resolver;
use crate::{Error, Resolved, Result, Source, TimeTravel};

/// Optimising a chain of `WITH` tables takes time cubic in its length.
const MAX_CHAIN: usize = 200;

/// A `WITH` table, resolved once and copied to each place that reads it.
pub(crate) struct CommonTable {
    name: String,
    relation: Relation,
    nodes: usize,
    /// The longest chain of `WITH` tables that ends in this one.
    chain: usize,
    /// How many queries enclose its definition.
    level: usize,
    is_used: bool,
}

impl Resolver<'_> {
    pub fn with(&mut self, tables: &[(String, sql::Plan)], body: &sql::Plan) -> Result<Relation> {
        let outer = self.common_tables.len();
        for (name, plan) in tables {
            let before = self.nodes;
            let outer_chain = std::mem::take(&mut self.chain);
            let relation = self.relation(plan)?;
            let chain = std::mem::replace(&mut self.chain, outer_chain) + 1;
            if chain > MAX_CHAIN {
                refuse!("a chain of over {MAX_CHAIN} WITH tables that each read the last");
            }
            self.common_tables.push(CommonTable {
                name: name.clone(),
                relation,
                nodes: std::mem::replace(&mut self.nodes, before) - before,
                chain,
                level: self.enclosing.len(),
                is_used: false,
            });
        }
        let relation = self.relation(body);
        self.common_tables.truncate(outer);
        relation
    }

    /// Resolves `body` with a name for rows that are cheap to read.
    pub fn with_rows(
        &mut self,
        name: &str,
        relation: Relation,
        body: &sql::Plan,
    ) -> Result<Relation> {
        let (name, level) = (name.to_owned(), self.enclosing.len());
        self.common_tables.push(CommonTable {
            name,
            relation,
            nodes: 1,
            chain: 0,
            level,
            is_used: false,
        });
        let relation = self.relation(body);
        self.common_tables.pop();
        relation
    }

    pub fn table(&mut self, name: &TableName, as_of: Option<&AsOf>) -> Result<Relation> {
        let is_named =
            |table: &CommonTable| matches!(&name.0[..], [n] if (self.same)(n, &table.name));
        let mut relation = match self.common_tables.iter().rposition(is_named) {
            Some(_) if as_of.is_some() => reject!("{name} is a WITH table, which has no history"),
            Some(index) => self.common_table(index)?,
            None => {
                let travel = as_of.map(|as_of| self.time_travel(as_of)).transpose()?;
                let pinned = self.pinned.iter().find(|(written, _)| written == name);
                let meant = pinned.map_or(name, |(_, meant)| meant);
                let source = self.catalog.relation(meant, travel).map_err(Error::Catalog)?;
                self.source(source)?
            }
        };
        for attribute in &mut relation.names.visible {
            attribute.qualifier.clone_from(&name.0);
        }
        Ok(relation)
    }

    fn common_table(&mut self, index: usize) -> Result<Relation> {
        let table = &mut self.common_tables[index];
        let (name, Relation { plan, names }) = (&table.name, table.relation.clone());
        // Spark computes such a table once, whereas each copy here would draw its own values.
        if table.is_used && build::any_expression(&plan, Expr::is_volatile)? {
            refuse!("reading the WITH table {name} twice when it has random values");
        }
        if table.level != self.enclosing.len() && !outer_columns(&plan)?.is_empty() {
            refuse!("reading the correlated WITH table {name} in a further subquery");
        }
        table.is_used = true;
        self.chain = self.chain.max(table.chain);
        let nodes = table.nodes;
        self.count_nodes(nodes)?;
        self.project_afresh(plan, names.visible.iter().map(Attribute::value))
    }

    pub fn time_travel(&mut self, as_of: &AsOf) -> Result<TimeTravel> {
        let time = match as_of {
            AsOf::Version(version) => return Ok(TimeTravel::Version(*version)),
            AsOf::Timestamp(time) => self.constant(time, "TIMESTAMP AS OF")?,
        };
        let name = time.name.clone();
        if time.ty.is_datetime() || time.ty == Type::String {
            let time = functions::try_cast(time, &Type::Timestamp, self.settings)?;
            if let Some(ScalarValue::TimestampMicrosecond(Some(micros), _)) = time.constant()? {
                return Ok(TimeTravel::Timestamp(micros));
            }
        }
        reject!("TIMESTAMP AS OF needs a time, but got {name}")
    }

    pub fn source(&mut self, source: Source) -> Result<Relation> {
        match source {
            Source::Table { name, provider, metadata } => {
                let relation = self.scan(name, provider)?;
                Ok(self.with_metadata(relation, metadata))
            }
            Source::View(view) => self.view(view),
        }
    }

    pub fn scan(&mut self, name: String, provider: Arc<dyn TableProvider>) -> Result<Relation> {
        let source = provider_as_source(provider);
        let plan = LogicalPlanBuilder::scan(TableReference::bare(name), source, None)?.build()?;
        let columns = build::all_columns(&plan).into_iter().zip(plan.schema().fields());
        let values = columns.map(|(column, field)| {
            Typed::column(column, field.data_type(), field.is_nullable(), field.name())
        });
        let values = values.collect::<functions::Result<Vec<_>>>()?;
        self.project_afresh(plan, values)
    }

    pub fn view(&mut self, view: Resolved) -> Result<Relation> {
        self.repeatable &= view.repeatable;
        let metadata: Vec<_> = view.columns.iter().map(|it| it.metadata.clone()).collect();
        let columns = build::all_columns(&view.plan).into_iter().zip(view.columns);
        let values = columns.map(|(value, c)| Typed::new(value, c.data_type, c.nullable, c.name));
        let relation = self.project_afresh(view.plan, values)?;
        Ok(self.with_metadata(relation, metadata))
    }

    /// A relation of these values, each in a new column.
    pub fn project_afresh(
        &mut self,
        input: LogicalPlan,
        values: impl IntoIterator<Item = Typed>,
    ) -> Result<Relation> {
        let (columns, attributes) = (values.into_iter())
            .map(|value| {
                let attribute = Attribute::of(&value, self.namer.fresh(&value.name));
                if let Some(metadata) = self.metadata_of(&value.expr) {
                    self.metadata.insert(attribute.column.clone(), metadata);
                }
                (value.expr.alias(&attribute.column), attribute)
            })
            .unzip();
        Ok(Relation::new(build::project(input, columns)?, attributes))
    }

    pub fn values(&mut self, rows: &[Vec<sql::Expr>]) -> Result<Relation> {
        let width = rows.first().map_or(0, Vec::len);
        let mut columns: Vec<Vec<Typed>> = vec![Vec::new(); width];
        for (number, row) in (1..).zip(rows) {
            if row.len() != width {
                reject!("row {number} of VALUES has {} columns, not {width}", row.len());
            }
            for (column, value) in columns.iter_mut().zip(row) {
                column.push(self.constant(value, "VALUES")?);
            }
        }
        let mut values = vec![Vec::new(); rows.len()];
        let mut attributes = Vec::new();
        for (number, column) in (1..).zip(columns) {
            let name = format!("col{number}");
            let ty = self.common_type_without_strings(&column, &format!("{name} of VALUES"))?;
            let nullable = column.iter().any(|value| value.nullable);
            for (row, value) in values.iter_mut().zip(column) {
                row.push(functions::coerce(value, &ty, self.settings)?.expr);
            }
            let column = self.namer.fresh(&name);
            attributes
                .push(Attribute::of(&Typed::new(build::col(&column), ty, nullable, name), column));
        }
        let fields = attributes.iter().map(|a| Field::new(&a.column, a.ty.to_arrow(), true));
        let schema = Arc::new(DFSchema::from_unqualified_fields(fields.collect(), HashMap::new())?);
        Ok(Relation::new(LogicalPlan::Values(Values { schema, values }), attributes))
    }

    /// `VALUES` and `UNPIVOT` widen numbers and dates, but unlike `UNION` never to strings.
    pub fn common_type_without_strings(&self, values: &[Typed], what: &str) -> Result<Type> {
        let mut types: Vec<Type> = Vec::new();
        for value in values {
            if value.ty != Type::Null && !types.contains(&value.ty) {
                types.push(value.ty.clone());
            }
        }
        match functions::common_type(&types, self.settings) {
            Ok(common) if types.len() < 2 || !types.contains(&Type::String) => Ok(common),
            _ => {
                let types: Vec<String> = types.iter().map(Type::sql).collect();
                reject!("[DATATYPE_MISMATCH] {what} mixes {}", types.join(" with "))
            }
        }
    }

    pub fn table_function(&mut self, call: &sql::Call) -> Result<Relation> {
        if call.name == "range" {
            return Ok(self.range(&call.args)?.0);
        }
        if call.name == "table_changes" {
            return self.table_changes(&call.args);
        }
        if functions::kind(&call.name) != Some(Kind::Generator) {
            refuse!("the table function {}", call.name);
        }
        let input = Relation::new(build::one_row(), Vec::new());
        self.lateral_view(input, call, false, (None, &[]))
    }

    /// The numbers, and whether they ascend.
    pub fn range(&mut self, args: &[sql::Expr]) -> Result<(Relation, bool)> {
        let mut numbers = Vec::new();
        for arg in args {
            let arg = self.constant(arg, "range")?;
            match functions::coerce(arg, &Type::Long, self.settings)?.constant()? {
                Some(ScalarValue::Int64(Some(number))) => numbers.push(number),
                _ => reject!("the arguments of range must be numbers"),
            }
        }
        let (start, end, step) = match numbers[..] {
            [end] => (0, end, 1),
            [start, end] => (start, end, 1),
            [_, _, 0, ..] => reject!("the step of range cannot be 0"),
            [start, end, step] | [start, end, step, _] => (start, end, step),
            _ => reject!("range takes (end) or (start, end[, step[, partitions]])"),
        };
        let schema = Schema::new(vec![Field::new("id", DataType::Int64, false)]);
        let series =
            GenSeriesArgs::Int64Args { start, end, step, include_end: false, name: "range" };
        let table = GenerateSeriesTable::new(Arc::new(schema), series);
        Ok((self.scan(format!("range({start}, {end}, {step})"), Arc::new(table))?, step > 0))
    }
}

/// Applies `AS table (columns)`, either part of which may be missing.
pub(crate) fn rename(
    mut attributes: Vec<Attribute>,
    table: Option<&String>,
    columns: &[String],
) -> Result<Vec<Attribute>> {
    if !columns.is_empty() && columns.len() != attributes.len() {
        let (names, count) = (columns.join(", "), attributes.len());
        reject!("the names ({names}) do not match the number of columns, which is {count}");
    }
    for (position, attribute) in attributes.iter_mut().enumerate() {
        attribute.qualifier = table.into_iter().cloned().collect();
        if let Some(name) = columns.get(position) {
            attribute.name.clone_from(name);
            attribute.origins.clear();
        }
    }
    Ok(attributes)
}
