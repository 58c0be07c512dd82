use std::cell::RefCell;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use lakewarden_functions::Settings;
use lakewarden_resolver::{BoxError, Catalog, Resolved, Result, Source, TimeTravel, resolve};
use lakewarden_sql::{
    ColumnMatch, Expr, JoinCriteria, JoinKind, Plan, TableName, Transform, parse_expr,
};

use crate::Tables;

const HELD: i64 = 7;

/// Asks for one DataFrame, and keeps what it is given.
#[derive(Default)]
struct Holding {
    tables: Tables,
    offered: RefCell<Vec<Resolved>>,
}

impl Catalog for Holding {
    fn relation(
        &self,
        name: &TableName,
        as_of: Option<TimeTravel>,
    ) -> std::result::Result<Source, BoxError> {
        self.tables.relation(name, as_of)
    }

    fn holds_frame(&self, id: i64) -> bool {
        id == HELD
    }

    fn frame(&self, _: i64, frame: Resolved) -> std::result::Result<Resolved, BoxError> {
        self.offered.borrow_mut().push(frame.clone());
        Ok(frame)
    }
}

fn table(name: &str) -> Plan {
    Plan::Table { name: TableName(vec![name.to_owned()]), as_of: None }
}

fn with_column(input: Plan, text: &str) -> Plan {
    input.then(Transform::WithColumns(vec![parse_expr(text).unwrap()]))
}

fn held() -> Plan {
    with_column(table("t").then(Transform::Boundary(1)), "a + 1 AS a")
        .then(Transform::Boundary(HELD))
}

fn join(left: Plan, right: Plan) -> Plan {
    let criteria = JoinCriteria::Using(vec!["a".to_owned()]);
    left.then(Transform::Join { right, kind: JoinKind::Inner, criteria, lateral: false })
}

fn nodes(plan: &Plan) -> Result<usize> {
    let mut count = 0;
    resolve(plan, &Tables::default(), &Settings::default())?.plan.apply(|_| {
        count += 1;
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(count)
}

#[test]
fn a_held_frame_has_one_plan_wherever_it_is_used() -> Result<()> {
    let catalog = Holding::default();
    resolve(&held(), &catalog, &Settings::default())?;
    resolve(&join(join(table("u"), held()), held()), &catalog, &Settings::default())?;
    let offered = catalog.offered.take();
    assert_eq!(offered.len(), 3);
    assert!(offered.iter().all(|frame| *frame == offered[0]));
    Ok(())
}

#[test]
fn holding_a_frame_does_not_hide_what_it_replaced() -> Result<()> {
    let old = Expr::FrameColumn { frame: 1, parts: vec!["a".to_owned()] };
    let query = held().then(Transform::Filter(Expr::call("isnull", vec![old])));
    let settings = Settings::default();
    assert_eq!(
        resolve(&query, &Holding::default(), &settings)?,
        resolve(&query, &Tables::default(), &settings)?
    );
    Ok(())
}

#[test]
fn frames_are_listed_after_the_one_around_them() {
    let query = join(table("u").then(Transform::Boundary(2)), held()).then(Transform::Boundary(3));
    let uses = Vec::from_iter(query.frames().iter().map(|it| (it.id, it.around)));
    assert_eq!(uses, [(3, None), (2, Some(0)), (HELD, Some(0)), (1, Some(2))]);
}

#[test]
fn added_columns_add_no_nodes() -> Result<()> {
    let chain =
        |length| (0..length).fold(table("t"), |it, n| with_column(it, &format!("a + {n} AS c{n}")));
    assert_eq!(nodes(&chain(1000))?, nodes(&chain(1))?);
    Ok(())
}

#[test]
fn thousands_of_unions_fit_a_small_stack() -> Result<()> {
    let union = Transform::Union { right: table("u"), matching: ColumnMatch::ByName };
    let chain =
        (100..3100).fold(table("t"), |it, id| it.then(Transform::Boundary(id)).then(union.clone()));
    let plan = resolve(&chain.clone(), &Tables::default(), &Settings::default())?.plan;
    assert_eq!(plan.inputs()[0].inputs().len(), 3001);
    Ok(())
}
