//! Columns' metadata. It is filed under a column's name in the plan, so it follows the column
//! through whatever passes it on unchanged, aliases included.

use datafusion::logical_expr::Expr;

use crate::Metadata;
use crate::build::col;
use crate::names::{Attribute, Relation};
use crate::query::Resolver;
use crate::steps::Step;

impl Resolver<'_> {
    pub fn metadata_of(&self, value: &Expr) -> Option<Metadata> {
        self.metadata.get(&value.try_as_col()?.name).cloned()
    }

    /// For a relation whose columns are all new.
    pub fn with_metadata(
        &mut self,
        relation: Relation,
        metadata: impl IntoIterator<Item = Option<Metadata>>,
    ) -> Relation {
        let pairs = relation.names.visible.iter().zip(metadata);
        self.metadata.extend(pairs.filter_map(|(it, own)| Some((it.column.clone(), own?))));
        relation
    }

    /// The attribute with this metadata, or none, in place of what it has.
    pub fn annotated(&mut self, attribute: Attribute, metadata: Option<&str>) -> Attribute {
        if self.metadata.get(&attribute.column).map(AsRef::as_ref) == metadata {
            return attribute;
        }
        let column = self.defer(Step::Value(col(&attribute.column)), &attribute.name);
        self.metadata.extend(metadata.map(|it| (column.clone(), it.into())));
        Attribute { column, ..attribute }
    }
}
