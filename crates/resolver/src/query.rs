//! The resolver's state, and the kinds of plan that need little more than it.

use std::collections::HashMap;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::LogicalPlan;
use lakewarden_functions::{Settings, Type, is_repeatable, same_name};
use lakewarden_sql as sql;

use crate::build::{self, Namer, col};
use crate::draws::Draws;
use crate::error::{refuse, reject};
use crate::expression::Scope;
use crate::frame::Frames;
use crate::join::JoinWith;
use crate::names::{Attribute, Names, Relation, SameName};
use crate::source::CommonTable;
use crate::steps::Steps;
use crate::{Catalog, Column, Error, Metadata, Resolved, Result};

/// Counted with each `WITH` table written out wherever it is used.
const MAX_PLAN_NODES: usize = 50_000;

pub(crate) struct Resolver<'a> {
    pub catalog: &'a dyn Catalog,
    pub settings: &'a Settings,
    pub same: SameName,
    pub frames: Frames,
    pub draws: Option<Draws>,
    pub namer: Namer,
    /// By the name of a column in the plan.
    pub metadata: HashMap<String, Metadata>,
    /// What the expressions of the current plan node need to have computed.
    pub steps: Steps,
    pub common_tables: Vec<CommonTable>,
    pub pinned: Vec<(sql::TableName, sql::TableName)>,
    /// The queries around the current subquery, innermost last.
    pub enclosing: Vec<Enclosing>,
    pub repeatable: bool,
    pub nodes: usize,
    /// The longest chain of `WITH` tables read so far.
    pub chain: usize,
}

/// What a subquery may see of the query around it.
pub(crate) struct Enclosing {
    pub names: Names,
    /// The names that it used, which Spark puts in the subquery's column name.
    pub used: Vec<String>,
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a dyn Catalog, settings: &'a Settings) -> Self {
        Self {
            catalog,
            settings,
            same: if settings.case_sensitive { str::eq } else { same_name },
            frames: Frames::default(),
            draws: None,
            namer: Namer::default(),
            metadata: HashMap::new(),
            steps: Steps::default(),
            common_tables: Vec::new(),
            pinned: Vec::new(),
            enclosing: Vec::new(),
            repeatable: true,
            nodes: 0,
            chain: 0,
        }
    }

    pub fn finish(&self, plan: LogicalPlan, outputs: &[Attribute]) -> Result<Resolved> {
        let values = outputs.iter().enumerate();
        let values = values.map(|(index, output)| col(&output.column).alias(format!("_{index}")));
        let plan = build::project(plan, values.collect())?;
        let repeatable = self.repeatable
            && !build::any_expression(&plan, |value| !is_repeatable(value))?
            && !plan.exists(|node| Ok(is_unordered_limit(node)))?;
        let columns = outputs.iter().map(|output| Column {
            name: output.name.clone(),
            data_type: output.ty.clone(),
            nullable: output.nullable,
            metadata: self.metadata.get(&output.column).cloned(),
        });
        Ok(Resolved { plan, columns: columns.collect(), repeatable })
    }

    #[recursive::recursive]
    pub fn relation(&mut self, plan: &sql::Plan) -> Result<Relation> {
        self.count_nodes(1)?;
        let outer_steps = std::mem::take(&mut self.steps);
        let relation = self.node(plan);
        self.steps = outer_steps;
        relation
    }

    fn node(&mut self, plan: &sql::Plan) -> Result<Relation> {
        match plan {
            sql::Plan::OneRow => Ok(Relation::new(build::one_row(), Vec::new())),
            sql::Plan::Table { name, as_of } => self.table(name, as_of.as_ref()),
            sql::Plan::Values(rows) => self.values(rows),
            sql::Plan::TableFunction(call) => self.table_function(call),
            sql::Plan::Alias { input, name, columns } => {
                let Relation { plan, names } = self.relation(input)?;
                let visible = crate::source::rename(names.visible, Some(name), columns)?;
                Ok(Relation::new(plan, visible))
            }
            sql::Plan::With { tables, body } => self.with(tables, body),
            sql::Plan::Pinned { names, body } => {
                let outer = std::mem::replace(&mut self.pinned, names.clone());
                let relation = self.relation(body);
                self.pinned = outer;
                relation
            }
            sql::Plan::Recursive(recursion) => self.recursion(recursion),
            sql::Plan::Filter { input, condition } => {
                let Relation { plan, names } = self.relation(input)?;
                let condition = self.condition(condition, Scope::of(&names, "WHERE"))?;
                let plan = self.filter(plan, condition.expr)?;
                Ok(Relation { plan, names })
            }
            sql::Plan::Select(select) => self.select(select, &[]),
            sql::Plan::Sort { input, keys } => match input.as_ref() {
                sql::Plan::Select(select) => self.select(select, keys),
                other => {
                    let input = self.relation(other)?;
                    self.sort_outputs(input, keys)
                }
            },
            sql::Plan::Limit { input, offset, count } => {
                let Relation { plan, names } = self.relation(input)?;
                let offset = self.row_count(offset.as_ref(), "OFFSET")?;
                let count = self.row_count(count.as_ref(), "LIMIT")?;
                let plan = build::limit(plan, offset.unwrap_or(0), count)?;
                Ok(Relation { plan, names })
            }
            sql::Plan::Join(join) => {
                let left = self.relation(&join.left)?;
                self.join(left, &JoinWith::from(join.as_ref()))
            }
            sql::Plan::SetOperation { operator, all, inputs } => {
                self.set_operation(*operator, *all, inputs)
            }
            sql::Plan::LateralView(view) => {
                let input = self.relation(&view.input)?;
                let alias = (view.name.as_ref(), view.columns.as_slice());
                self.lateral_view(input, &view.generator, view.outer, alias)
            }
            sql::Plan::Pivot(pivot) => self.pivot(pivot),
            sql::Plan::Unpivot(unpivot) => self.unpivot(unpivot),
            sql::Plan::Files(files) => {
                let source = self.catalog.files(files).map_err(Error::Catalog)?;
                self.source(source)
            }
            sql::Plan::Rows(rows) => self.local_rows(rows),
            sql::Plan::DataFrame(frame) => self.data_frame(&frame.source, &frame.calls),
        }
    }

    fn row_count(
        &mut self,
        count: Option<&sql::Expr>,
        clause: &'static str,
    ) -> Result<Option<usize>> {
        let Some(count) = count else {
            return Ok(None);
        };
        let count = self.constant(count, clause)?;
        match count.constant()? {
            Some(ScalarValue::Int32(Some(rows @ 0..))) if count.ty == Type::Int => {
                Ok(usize::try_from(rows).ok())
            }
            _ => reject!("{clause} needs an INT that is not negative, but got {}", count.name),
        }
    }

    pub fn count_nodes(&mut self, nodes: usize) -> Result<()> {
        self.nodes += nodes;
        if self.nodes > MAX_PLAN_NODES {
            refuse!("a query of over {MAX_PLAN_NODES} parts, counting each use of a WITH table,");
        }
        Ok(())
    }
}

fn is_unordered_limit(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Limit(_)) && crate::row_order::sort_of(plan).is_none()
}
