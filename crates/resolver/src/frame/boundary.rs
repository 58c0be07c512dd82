//! Where one DataFrame ends: what `df.name` refers to, and what the catalog may hold in memory.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use datafusion::logical_expr::ExprSchemable;
use lakewarden_functions::Typed;
use lakewarden_sql::{self as sql, Transform};

use super::{continued, put_out_of_reach};
use crate::build::{self, col};
use crate::error::refuse;
use crate::names::{Attribute, Names, Origin, Relation};
use crate::query::Resolver;
use crate::row_order::with_sort_keys;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Frames {
    /// Those that some column is taken from. Any other marks only the columns that it makes.
    named: Rc<HashSet<i64>>,
    /// The names of the columns of those that have been resolved.
    columns: HashMap<i64, Vec<String>>,
    may_hold: bool,
    pub has_held: bool,
}

impl Frames {
    pub fn new(named: Rc<HashSet<i64>>, may_hold: bool) -> Self {
        Self { named, may_hold, ..Self::default() }
    }

    /// Records that these are a DataFrame's columns.
    pub(super) fn mark(&mut self, frame: i64, attributes: &mut [Attribute]) {
        let is_named = self.named.contains(&frame);
        if is_named {
            self.columns.insert(frame, attributes.iter().map(|it| it.name.clone()).collect());
        }
        for attribute in attributes.iter_mut().filter(|it| is_named || it.origins.is_empty()) {
            attribute.origins.push(Origin { frame, is_merged: false });
        }
    }

    /// The names of a DataFrame's columns, or an error if `column` was taken from an unrelated one.
    pub fn require(&self, frame: i64, column: &str) -> Result<&[String]> {
        match self.columns.get(&frame) {
            Some(names) => Ok(names),
            None => refuse!(
                "taking the column {column} from a DataFrame that this one was not made from (write col(\"{column}\"))"
            ),
        }
    }
}

impl Resolver<'_> {
    pub(super) fn holds(&self, frame: i64) -> bool {
        self.frames.may_hold && self.enclosing.is_empty() && self.catalog.holds_frame(frame)
    }

    /// Resolves a DataFrame apart from the query around it, so that its plan is always the same,
    /// and reads what the catalog puts in its place.
    pub(super) fn held_frame(
        &mut self,
        id: i64,
        source: &sql::Plan,
        calls: &[Transform],
    ) -> Result<Relation> {
        self.frames.has_held = true;
        let mut apart = Resolver::new(self.catalog, self.settings);
        apart.frames = Frames::new(self.frames.named.clone(), true);
        apart.draw_for(Some(id));
        let Relation { plan, names } = apart.data_frame(source, calls)?;
        let Names { visible, hidden, mut dropped } = names;
        let width = visible.len();
        // Whether rows are held must not change their order, so the keys of a sort are held too.
        let (plan, mut order) = with_sort_keys(&plan)?;
        let mut sources = [visible, hidden].concat();
        let named = sources.len();
        for key in &order {
            let (_, field) = key.expr.to_field(plan.schema())?;
            let value = Typed::column(key.expr.clone(), field.data_type(), true, field.name())?;
            sources.push(Attribute::of(&value, field.name().clone()));
        }
        let frame = self.catalog.frame(id, apart.finish(plan, &sources)?);
        self.frames.columns.extend(apart.frames.columns);

        let read = self.view(frame.map_err(Error::Catalog)?)?;
        let mut visible = continued(read.names.visible, &sources);
        for (key, held) in order.iter_mut().zip(visible.split_off(named)) {
            key.expr = col(&held.column);
        }
        let plan = if order.is_empty() { read.plan } else { build::sort(read.plan, order) };
        let hidden = visible.split_off(width);
        put_out_of_reach(&mut dropped);
        Ok(Relation { plan, names: Names { visible, hidden, dropped } })
    }
}
