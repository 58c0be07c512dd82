//! Has scans read only the fields of a struct that the plan uses.

use std::collections::HashMap;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};
use lakewarden_functions::{Access, access};
use lakewarden_tables::Parts;

use crate::given::delta_table;

pub(super) fn read_in_part(plan: LogicalPlan) -> Result<LogicalPlan> {
    let scans_structs = |node: &LogicalPlan| {
        let mut fields = node.schema().fields().iter();
        Ok(matches!(node, LogicalPlan::TableScan(_)) && fields.any(|it| has_fields(it.data_type())))
    };
    if !plan.exists(scans_structs)? {
        return Ok(plan);
    }
    let mut uses = Uses::default();
    uses.add_all(plan.schema());
    let narrowed = plan.transform_down(|node| match node {
        LogicalPlan::TableScan(scan) => {
            Ok(Transformed::yes(LogicalPlan::TableScan(uses.narrow(scan))))
        }
        _ => uses.visit(&node).map(|()| Transformed::no(node)),
    });
    Ok(narrowed?.data)
}

fn has_fields(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(element) => has_fields(element.data_type()),
        other => matches!(other, DataType::Struct(_)),
    }
}

/// By column name, what the nodes visited so far read. Columns that share a name only read more.
#[derive(Default)]
struct Uses(HashMap<String, Parts>);

impl Uses {
    fn of(&self, name: &str) -> Parts {
        self.0.get(name).cloned().unwrap_or_default()
    }

    fn add(&mut self, name: &str, parts: Parts) {
        self.0.entry(name.to_owned()).or_default().add(parts);
    }

    fn add_all(&mut self, schema: &DFSchema) {
        schema.fields().iter().for_each(|field| self.add(field.name(), Parts::All));
    }

    /// Every node above it has been visited.
    fn visit(&mut self, node: &LogicalPlan) -> Result<()> {
        use LogicalPlan::*;
        node.apply_subqueries(|subquery| {
            subquery.all_out_ref_exprs().iter().try_for_each(|it| self.read(it, Parts::All))?;
            Ok(TreeNodeRecursion::Continue)
        })?;
        let outputs = node.schema().fields().iter().map(|field| field.name());
        match node {
            Projection(projection) => {
                for (value, name) in projection.expr.iter().zip(outputs) {
                    self.read(value, self.of(name))?;
                }
            }
            Union(union) => {
                for input in &union.inputs {
                    for (field, name) in input.schema().fields().iter().zip(outputs.clone()) {
                        self.add(field.name(), self.of(name));
                    }
                }
            }
            Unnest(unnest) if unnest.struct_type_columns.is_empty() => {
                for (source, name) in unnest.dependency_indices.iter().zip(outputs) {
                    self.add(unnest.input.schema().field(*source).name(), self.of(name));
                }
            }
            // These read only what their expressions name, and rename no column.
            Filter(_) | Sort(_) | Limit(_) | Join(_) | Window(_) | Aggregate(_) => {
                node.expressions().iter().try_for_each(|value| self.read(value, Parts::All))?
            }
            _ => node.inputs().into_iter().for_each(|input| self.add_all(input.schema())),
        }
        Ok(())
    }

    /// Notes what it takes to compute these parts of the value.
    #[recursive::recursive]
    fn read(&mut self, value: &Expr, parts: Parts) -> Result<()> {
        match (value, access(value)) {
            (Expr::Column(it) | Expr::OuterReferenceColumn(_, it), _) => self.add(&it.name, parts),
            (Expr::Alias(alias), _) => self.read(&alias.expr, parts)?,
            (Expr::IsNull(inner) | Expr::IsNotNull(inner), _) => {
                self.read(inner, Parts::default())?
            }
            (_, Some((Access::Field(name), whole))) => {
                self.read(whole, Parts::Fields([(name.to_owned(), parts)].into()))?
            }
            (_, Some((Access::Within(name), inner))) => {
                self.read(inner, parts.within(name).unwrap_or_default())?
            }
            _ => {
                value.apply_children(|child| {
                    self.read(child, Parts::All).map(|()| TreeNodeRecursion::Continue)
                })?;
            }
        }
        Ok(())
    }

    fn narrow(&self, scan: TableScan) -> TableScan {
        let Some(table) = delta_table(&scan) else { return scan };
        let fields = scan.projected_schema.fields().iter().enumerate();
        let nested = fields.filter(|(_, field)| has_fields(field.data_type()));
        let column = |at: usize| scan.projection.as_ref().map_or(at, |all| all[at]);
        let parts = nested.map(|(at, field)| (column(at), self.of(field.name())));
        let parts = parts.filter(|(_, parts)| *parts != Parts::All).collect();
        TableScan { source: provider_as_source(table.with_parts(parts)), ..scan }
    }
}
