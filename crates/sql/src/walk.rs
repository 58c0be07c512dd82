//! Walks over the parts of expressions and plans.

use std::collections::HashSet;

use crate::{Call, Expr, Files, Grouping, JoinCriteria, Plan, TableName, Window};

/// One use of a DataFrame in a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameUse {
    pub id: i64,
    /// The position of the use that encloses this one, which comes earlier.
    pub around: Option<usize>,
}

impl Expr {
    /// The expressions directly inside this one, not counting those of a subquery.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Literal(_)
            | Self::Column(_)
            | Self::Star(_)
            | Self::FrameColumn { .. }
            | Self::FrameStar(_)
            | Self::ColumnsLike(_)
            | Self::ScalarSubquery(_)
            | Self::Exists(_) => Vec::new(),
            Self::Alias { value, .. }
            | Self::Annotated { value, .. }
            | Self::Cast { value, .. } => vec![value],
            Self::Lambda { body, .. } => vec![body],
            Self::Call(call) => call.children().collect(),
            Self::Case { branches, otherwise } => (branches.iter())
                .flat_map(|(condition, value)| [condition, value])
                .chain(otherwise.as_deref())
                .collect(),
            Self::UpdateField { base, value, .. } => {
                std::iter::once(base).chain(value).map(Box::as_ref).collect()
            }
            Self::Extract { base, key } => vec![base, key],
            Self::Window { function, over } => function.children().chain(over.keys()).collect(),
            Self::Row(values) | Self::InSubquery { values, .. } => values.iter().collect(),
        }
    }

    /// This expression and everything inside it, not counting the insides of subqueries.
    pub fn descendants(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.children().into_iter().rev());
            Some(next)
        })
    }

    pub fn subquery(&self) -> Option<&Plan> {
        match self {
            Self::ScalarSubquery(query) | Self::Exists(query) | Self::InSubquery { query, .. } => {
                Some(query)
            }
            _ => None,
        }
    }
}

impl Call {
    fn children(&self) -> impl Iterator<Item = &Expr> {
        let order = self.within_group.iter().map(|key| &key.value);
        self.args.iter().chain(self.filter.as_deref()).chain(order)
    }
}

impl Window {
    fn keys(&self) -> Vec<&Expr> {
        let Self::Spec(spec) = self else {
            return Vec::new();
        };
        let order = spec.order_by.iter().map(|key| &key.value);
        spec.partition_by.iter().chain(order).collect()
    }
}

impl Plan {
    /// The tables and views that the query names, once each, without its own `WITH` tables.
    pub fn tables(&self) -> Vec<&TableName> {
        let mut found = Vec::new();
        self.collect_tables(&mut Vec::new(), &mut found);
        found
    }

    #[recursive::recursive]
    fn collect_tables<'a>(&'a self, defined: &mut Vec<String>, found: &mut Vec<&'a TableName>) {
        let outer = defined.len();
        match self {
            Self::Table { name, .. } => {
                let is_defined = name.0.len() == 1 && defined.contains(&name.0[0].to_lowercase());
                if !is_defined && !found.contains(&name) {
                    found.push(name);
                }
            }
            Self::With { tables, .. } => {
                for (name, table) in tables {
                    table.collect_tables(defined, found);
                    defined.push(name.to_lowercase());
                }
            }
            Self::Recursive(recursion) => defined.push(recursion.name.to_lowercase()),
            _ => {}
        }
        for input in with_subqueries(self.parts()) {
            input.collect_tables(defined, found);
        }
        defined.truncate(outer);
    }

    /// This plan and every one beneath it, those of subqueries and `WITH` tables included.
    fn descendants(&self) -> impl Iterator<Item = &Plan> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.beneath());
            Some(next)
        })
    }

    fn beneath(&self) -> Vec<&Plan> {
        let mut plans = with_subqueries(self.parts());
        if let Self::With { tables, .. } = self {
            plans.extend(tables.iter().map(|(_, table)| table));
        }
        plans
    }

    /// The reads of files that the query makes.
    pub fn files(&self) -> impl Iterator<Item = &Files> {
        self.descendants().filter_map(|plan| match plan {
            Self::Files(files) => Some(files.as_ref()),
            _ => None,
        })
    }

    fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.descendants().flat_map(|plan| plan.parts().1).flat_map(Expr::descendants)
    }

    /// Whether any call in the query [lacks a seed](Call::lacks_seed).
    pub fn lacks_seed(&self) -> bool {
        self.expressions().any(|value| matches!(value, Expr::Call(call) if call.lacks_seed()))
    }

    /// The DataFrames that some column is taken from, as in `df.name`.
    pub fn named_frames(&self) -> HashSet<i64> {
        let frames = self.expressions().filter_map(|value| match value {
            Expr::FrameColumn { frame, .. } | Expr::FrameStar(frame) => Some(*frame),
            _ => None,
        });
        frames.collect()
    }

    pub fn frames(&self) -> Vec<FrameUse> {
        let (mut found, mut pending) = (Vec::new(), vec![(self, None)]);
        while let Some((plan, mut around)) = pending.pop() {
            let Self::DataFrame(frame) = plan else {
                pending.extend(plan.beneath().into_iter().map(|input| (input, around)));
                continue;
            };
            for call in frame.calls.iter().rev() {
                if let Some(id) = call.boundary() {
                    found.push(FrameUse { id, around });
                    around = Some(found.len() - 1);
                }
                let (right, values) = call.parts();
                let inputs = with_subqueries((right.into_iter().collect(), values));
                pending.extend(inputs.into_iter().map(|input| (input, around)));
            }
            pending.push((&frame.source, around));
        }
        found
    }

    /// The plans that feed this one, and its own expressions that could hold a subquery.
    fn parts(&self) -> (Vec<&Plan>, Vec<&Expr>) {
        match self {
            Self::OneRow | Self::Table { .. } | Self::Files(_) | Self::Rows(_) => {
                (Vec::new(), Vec::new())
            }
            Self::DataFrame(frame) => {
                let (mut inputs, mut values) = (vec![&frame.source], Vec::new());
                for (right, own) in frame.calls.iter().map(|call| call.parts()) {
                    inputs.extend(right);
                    values.extend(own);
                }
                (inputs, values)
            }
            Self::Values(rows) => (Vec::new(), rows.iter().flatten().collect()),
            Self::TableFunction(call) => (Vec::new(), call.children().collect()),
            Self::Alias { input, .. } | Self::Limit { input, .. } => (vec![input], Vec::new()),
            Self::With { body, .. } | Self::Pinned { body, .. } => (vec![body], Vec::new()),
            Self::Recursive(recursion) => (vec![&recursion.first, &recursion.step], Vec::new()),
            Self::Filter { input, condition } => (vec![input], vec![condition]),
            Self::Select(select) => {
                let keys = match &select.grouping {
                    Some(Grouping::Keys(keys) | Grouping::Sets { keys, .. }) => &keys[..],
                    Some(Grouping::All) | None => &[],
                };
                let windows = select.windows.iter().flat_map(|(_, window)| window.keys());
                let own = select.items.iter().chain(keys).chain(&select.having);
                (vec![&select.input], own.chain(windows).collect())
            }
            Self::Join(join) => {
                let condition = match &join.criteria {
                    JoinCriteria::On(condition) => vec![condition],
                    _ => Vec::new(),
                };
                (vec![&join.left, &join.right], condition)
            }
            Self::SetOperation { inputs, .. } => (inputs.iter().collect(), Vec::new()),
            Self::Sort { input, keys } => {
                (vec![input], keys.iter().map(|key| &key.value).collect())
            }
            Self::LateralView(view) => (vec![&view.input], view.generator.children().collect()),
            Self::Pivot(pivot) => (vec![&pivot.input], pivot.aggregates.iter().collect()),
            Self::Unpivot(unpivot) => (vec![&unpivot.input], Vec::new()),
        }
    }
}

fn with_subqueries<'a>((mut inputs, values): (Vec<&'a Plan>, Vec<&'a Expr>)) -> Vec<&'a Plan> {
    inputs.extend(values.into_iter().flat_map(Expr::descendants).filter_map(Expr::subquery));
    inputs
}
