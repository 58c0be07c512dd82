//! A view as one statement sees it, and the node that stands for it in that statement's plan.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::{
    LogicalPlan, LogicalPlanBuilder, TableScan, TableSource, TableType,
};
use lakewarden_resolver::{Resolved, project};
use lakewarden_tables::Identity;

use crate::views::ViewName;

/// Recognises a view's plan whatever the versions of its tables, so that what a dry run learns
/// applies to the real one. It guides decisions only: rows are found by [`Key`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Lineage(u64);

/// Views with equal keys have the same rows.
#[derive(Debug, PartialEq)]
pub(crate) struct Key {
    recipe: Arc<Recipe>,
    /// Everything beneath the view, however deep.
    inputs: Inputs,
}

#[derive(Debug, Clone, PartialEq, Hash)]
enum Recipe {
    /// The settings that affect results are part of a resolved plan's expressions.
    Plan(LogicalPlan),
    /// A plan that is not repeatable is never the same twice, so its declarations stand in.
    Declarations(Vec<u64>),
}

/// What a query reads, directly or through views.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Inputs {
    pub tables: Vec<Identity>,
    recipes: Vec<Arc<Recipe>>,
}

impl Inputs {
    pub fn add_table(&mut self, table: &Identity) {
        if !self.tables.contains(table) {
            self.tables.push(table.clone());
        }
    }

    pub fn add_view(&mut self, view: &BoundView) {
        view.key.inputs.tables.iter().for_each(|table| self.add_table(table));
        for recipe in view.key.inputs.recipes.iter().chain([&view.key.recipe]) {
            if !self.recipes.iter().any(|known| Arc::ptr_eq(known, recipe)) {
                self.recipes.push(recipe.clone());
            }
        }
    }
}

pub(crate) struct BoundView {
    pub name: ViewName,
    pub plan: LogicalPlan,
    pub column_names: Vec<String>,
    pub repeatable: bool,
    pub lineage: Lineage,
    pub key: Key,
}

impl BoundView {
    /// `declarations` are the serial numbers of this view and of those beneath it.
    pub fn new(name: ViewName, query: &Resolved, inputs: Inputs, declarations: Vec<u64>) -> Self {
        let recipe = match query.repeatable {
            true => Recipe::Plan(query.plan.clone()),
            false => Recipe::Declarations(declarations),
        };
        let mut hasher = DefaultHasher::new();
        recipe.hash(&mut hasher);
        Self {
            name,
            plan: query.plan.clone(),
            column_names: query.columns.iter().map(|it| it.name.clone()).collect(),
            repeatable: query.repeatable,
            lineage: Lineage(hasher.finish()),
            key: Key { recipe: Arc::new(recipe), inputs },
        }
    }

    pub fn shares_a_table_with(&self, other: &Self) -> bool {
        let ours = &self.key.inputs.tables;
        other
            .key
            .inputs
            .tables
            .iter()
            .any(|it| ours.iter().any(|ours| ours.location == it.location))
    }

    pub fn width(&self) -> usize {
        self.plan.schema().fields().len()
    }

    /// A leaf with the view's columns. The cache later swaps it for held rows or for the plan.
    pub fn placeholder(self: &Arc<Self>, is_frozen: bool) -> Result<LogicalPlan> {
        let name = format!("view_{:016x}", self.lineage.0);
        let source = Arc::new(Placeholder { view: self.clone(), is_frozen });
        let scan = LogicalPlanBuilder::scan(name, source, None)?;
        let columns = scan.schema().columns().into_iter();
        let unqualified = columns.map(|column| {
            let name = column.name.clone();
            datafusion::logical_expr::Expr::Column(column).alias(name)
        });
        project(scan.build()?, unqualified.collect())
    }

    pub fn behind(scan: &TableScan) -> Option<&Arc<Self>> {
        scan.source.downcast_ref::<Placeholder>().map(|placeholder| &placeholder.view)
    }

    /// Whether the scan stands for held rows that the view's plan would not give again.
    pub fn is_frozen(scan: &TableScan) -> bool {
        scan.source.downcast_ref::<Placeholder>().is_some_and(|placeholder| placeholder.is_frozen)
    }
}

impl fmt::Debug for BoundView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "view {}", self.name)
    }
}

struct Placeholder {
    view: Arc<BoundView>,
    is_frozen: bool,
}

impl TableSource for Placeholder {
    fn schema(&self) -> SchemaRef {
        self.view.plan.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }
}
