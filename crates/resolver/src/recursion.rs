//! `WITH RECURSIVE`, as a node that the engine unrolls before it plans the query around it.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Fields, Schema};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, DFSchemaRef, internal_err};
use datafusion::datasource::empty::EmptyTable;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};
use lakewarden_functions::{self as functions, Provenance, Type, Typed};
use lakewarden_sql as sql;

use crate::Result;
use crate::build;
use crate::error::{refuse, reject};
use crate::names::{Relation, values_of};
use crate::query::Resolver;
use crate::source::rename;

/// The rows of `first`, and those that `step` makes from the latest, until it makes none.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Recursion {
    /// The name of the scans in `step` that stand for the latest rows.
    pub latest: String,
    pub first: LogicalPlan,
    pub step: LogicalPlan,
    pub max_levels: usize,
    pub schema: DFSchemaRef,
}

impl Resolver<'_> {
    pub fn recursion(&mut self, written: &sql::Recursion) -> Result<Relation> {
        let first = self.relation(&written.first)?;
        let first = self.project_afresh(first.plan, values_of(&first.names.visible))?;
        let mut outputs = rename(first.names.visible, None, &written.columns)?;
        outputs.iter_mut().for_each(|output| output.nullable = true);
        let fields = outputs.iter().map(|it| Field::new(&it.column, it.ty.to_arrow(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Fields>()));

        let latest = self.namer.fresh("latest");
        let mut rows = self.scan(latest.clone(), Arc::new(EmptyTable::new(schema.clone())))?;
        for (column, output) in rows.names.visible.iter_mut().zip(&outputs) {
            column.name.clone_from(&output.name);
            column.ty.clone_from(&output.ty);
        }
        let draws = self.draws.take();
        let step = self.with_rows(&written.name, rows, &written.step)?;
        self.draws = draws;
        let counts_rows = |node: &Expr| Ok(Provenance::of(node) == Some(Provenance::Position));
        if build::any_expression(&step.plan, |it| it.exists(counts_rows).unwrap_or(true))? {
            refuse!("a seeded random value or a row's id in the recursive part of WITH RECURSIVE");
        }
        let made = values_of(&step.names.visible);
        let types = self.common_types(&values_of(&outputs), &made)?;
        let mut values: Vec<Typed> = Vec::new();
        for ((value, output), common) in made.into_iter().zip(&outputs).zip(types) {
            if common != output.ty {
                let (name, [own, wider]) = (&output.name, [&output.ty, &common].map(Type::sql));
                reject!(
                    "[CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE] {name} starts as {own}: cast it to {wider}"
                );
            }
            values.push(functions::coerce(value, &common, self.settings)?);
        }
        let node = Arc::new(Recursion {
            latest,
            first: first.plan,
            step: self.project_afresh(step.plan, values)?.plan,
            max_levels: written.max_levels,
            schema: Arc::new(DFSchema::try_from(schema)?),
        });
        Ok(Relation::new(LogicalPlan::Extension(Extension { node }), outputs))
    }
}

impl Recursion {
    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        let LogicalPlan::Extension(extension) = plan else { return None };
        extension.node.as_any().downcast_ref()
    }
}

impl PartialOrd for Recursion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Recursion {
    fn name(&self) -> &str {
        "Recursion"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.first, &self.step]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("WITH RECURSIVE")
    }

    fn with_exprs_and_inputs(
        &self,
        _: Vec<Expr>,
        inputs: Vec<LogicalPlan>,
    ) -> datafusion::common::Result<Self> {
        let Ok([first, step]) = <[LogicalPlan; 2]>::try_from(inputs) else {
            return internal_err!("a recursion has two inputs");
        };
        Ok(Self { first, step, ..self.clone() })
    }
}
