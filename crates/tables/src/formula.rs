//! SQL expressions over one row, such as a table's constraints, evaluated without a query.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::datasource::empty::EmptyTable;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::{PhysicalExprRef, create_physical_expr};
use lakewarden_delta::actions::Add;
use lakewarden_delta::{Definition, StringMap};
use lakewarden_functions::{Settings, Type};
use lakewarden_resolver::{self as resolver, BoxError, Source, TimeTravel};
use lakewarden_sql::{Expr, Plan, Select, TableName};

use crate::columns::{Column, padded_width};
use crate::padding::ensure_unpadded;
use crate::partitions::{self, strict_cast};
use crate::scan::batch_of;
use crate::{DeltaTable, Error, Result, lock};

pub struct Formula {
    input: SchemaRef,
    /// Each computes its columns from those of the one before.
    stages: Vec<(SchemaRef, Vec<PhysicalExprRef>)>,
    pub data_type: Type,
    /// Whether one row always gives one value within a statement.
    pub is_deterministic: bool,
}

impl Formula {
    /// `qualifier` is what the expression may call the table that has these columns.
    pub fn new<'a>(
        columns: impl IntoIterator<Item = &'a Column>,
        qualifier: &[String],
        value: &Expr,
        settings: &Settings,
    ) -> Result<Self> {
        let columns: Vec<_> = columns.into_iter().collect();
        let padded = columns.iter().filter(|column| padded_width(&column.field).is_some());
        ensure_unpadded(value, padded.map(|column| column.field.name.as_str()))?;
        let fields = columns.iter().map(|column| column.to_arrow().with_nullable(true));
        let input = SchemaRef::new(Schema::new(fields.collect::<Vec<_>>()));
        let name = TableName(qualifier.to_vec());
        let rows = Plan::Table { name: name.clone(), as_of: None };
        let query = Plan::Select(Box::new(Select::new(rows, vec![value.clone()])));
        let resolved = resolver::resolve(&query, &OneTable(name, input.clone()), settings)?;
        let not_of_a_row = || Error::invalid("it needs more than the values of one row");
        let [column] = &resolved.columns[..] else { return Err(not_of_a_row()) };

        let (mut stages, mut node, mut is_deterministic) = (Vec::new(), &resolved.plan, true);
        while let LogicalPlan::Projection(projection) = node {
            let (from, props) = (projection.input.schema(), ExecutionProps::new());
            let values = (projection.expr.iter())
                .map(|value| create_physical_expr(value, from, &props, &Default::default()));
            let nullable = |field: &Arc<Field>| field.as_ref().clone().with_nullable(true);
            let fields: Vec<_> = projection.schema.fields().iter().map(nullable).collect();
            stages.insert(0, (Schema::new(fields).into(), values.collect::<Result<_, _>>()?));
            is_deterministic &= !projection.expr.iter().any(|value| value.is_volatile());
            node = &projection.input;
        }
        if !matches!(node, LogicalPlan::TableScan(_)) {
            return Err(not_of_a_row());
        }
        Ok(Self { input, stages, data_type: column.data_type.clone(), is_deterministic })
    }

    /// Whether each row meets a condition. An unknown answer is no.
    pub fn test(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanArray> {
        let conformed = columns.iter().zip(self.input.fields());
        let conformed = conformed.map(|(values, field)| strict_cast(values, field.data_type()));
        let mut batch: RecordBatch =
            batch_of(self.input.clone(), conformed.collect::<Result<_>>()?, rows)?;
        for (schema, values) in &self.stages {
            let values = values.iter().map(|value| value.evaluate(&batch)?.into_array(rows));
            batch = batch_of(schema.clone(), values.collect::<Result<_, _>>()?, rows)?;
        }
        Ok(match batch.column(0).as_boolean_opt() {
            Some(verdicts) => verdicts.iter().map(|it| Some(it == Some(true))).collect(),
            None => vec![false; rows].into(),
        })
    }

    pub fn is_condition(&self) -> bool {
        matches!(self.data_type, Type::Boolean | Type::Null)
    }
}

struct OneTable(TableName, SchemaRef);

impl resolver::Catalog for OneTable {
    fn relation(&self, name: &TableName, _: Option<TimeTravel>) -> Result<Source, BoxError> {
        if *name != self.0 {
            return Err(format!("an expression over one row cannot read {name}").into());
        }
        Ok(Source::Table {
            name: "row".into(),
            provider: Arc::new(EmptyTable::new(self.1.clone())),
            metadata: Vec::new(),
        })
    }
}

/// What a condition says about partitions: the only part by which Spark tells writers apart.
pub struct Partitions {
    definition: Arc<Definition>,
    conditions: Vec<Formula>,
    zone: String,
    /// Whether the condition says nothing else.
    pub is_whole_condition: bool,
    verdicts: Mutex<HashMap<StringMap, bool>>,
}

impl DeltaTable {
    /// The partitions in which rows could meet the condition. Without one, all.
    pub fn partitions_where(
        &self,
        qualifier: &[String],
        condition: Option<&Expr>,
        settings: &Settings,
    ) -> Partitions {
        let snapshot = &self.snapshot;
        let columns = self.partition_columns();
        let of_partitions = |part: &Expr| {
            let columns = columns.iter().map(|index| &snapshot.columns[*index]);
            let formula = Formula::new(columns, qualifier, part, settings).ok()?;
            (formula.is_deterministic && formula.is_condition()).then_some(formula)
        };
        let parts = condition.map(conjuncts).unwrap_or_default();
        let conditions: Vec<_> = parts.iter().copied().filter_map(of_partitions).collect();
        Partitions {
            definition: snapshot.definition.clone(),
            is_whole_condition: conditions.len() == parts.len(),
            conditions,
            zone: settings.zone.to_string(),
            verdicts: Mutex::default(),
        }
    }
}

impl Partitions {
    pub(crate) fn holds(&self, file: &Add) -> Result<bool> {
        if self.conditions.is_empty() {
            return Ok(true);
        }
        if let Some(verdict) = lock(&self.verdicts).get(&file.partition_values) {
            return Ok(*verdict);
        }
        let values = (self.definition.partition_fields()).map(|field| {
            partitions::values(&self.definition, field, [file].into_iter(), &self.zone)
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        let mut verdict = true;
        for condition in &self.conditions {
            verdict = verdict && condition.test(&values, 1)?.value(0);
        }
        lock(&self.verdicts).insert(file.partition_values.clone(), verdict);
        Ok(verdict)
    }
}

fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    let (mut parts, mut pending) = (Vec::new(), vec![condition]);
    while let Some(next) = pending.pop() {
        match next {
            Expr::Call(call) if call.name == "and" => pending.extend(call.args.iter().rev()),
            part => parts.push(part),
        }
    }
    parts
}
