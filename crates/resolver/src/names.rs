//! The columns of a relation as Spark names them, and how a name finds one.

use std::collections::{BTreeSet, HashMap};

use datafusion::logical_expr::LogicalPlan;
use lakewarden_functions::{Type, Typed};
use lakewarden_sql::TableName;

use crate::Result;
use crate::build::col;
use crate::error::reject;

const SUGGESTIONS: usize = 5;
const INDEXED_FROM: usize = 32;

/// A resolved relation. Its plan may have more columns than it has names for.
#[derive(Clone)]
pub(crate) struct Relation {
    pub plan: LogicalPlan,
    pub names: Names,
}

#[derive(Clone, Default)]
pub(crate) struct Names {
    pub visible: Vec<Attribute>,
    /// The keys that a `USING` join merged away, which only a qualified name reaches.
    pub hidden: Vec<Attribute>,
    /// What a DataFrame's projections left out, latest last. Its filters and sorts still see them.
    pub dropped: Vec<Attribute>,
}

/// The positions of a relation's visible columns, by their names in lower case.
pub(crate) struct Index(HashMap<String, Vec<usize>>);

/// Compares the names of columns, by the session's rule for case.
pub(crate) type SameName = fn(&str, &str) -> bool;

/// A DataFrame that had an attribute as one of its own columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Origin {
    pub frame: i64,
    /// A union has since merged it with others, so it yields to an attribute that is unchanged.
    pub is_merged: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub name: String,
    pub qualifier: Vec<String>,
    /// Its name in the plan, which attributes with the same value may share.
    pub column: String,
    pub ty: Type,
    pub nullable: bool,
    /// The first is the DataFrame that made it.
    pub origins: Vec<Origin>,
}

/// An attribute, and how many parts of a name led to it. The other parts are its fields.
pub(crate) type Found<'a> = (&'a Attribute, usize);

impl Relation {
    pub fn new(plan: LogicalPlan, visible: Vec<Attribute>) -> Self {
        let names = Names::new(visible);
        Self { plan, names }
    }
}

impl Attribute {
    /// An unqualified attribute for the column that holds `value`.
    pub fn of(value: &Typed, column: String) -> Self {
        Self {
            name: value.name.clone(),
            qualifier: Vec::new(),
            column,
            ty: value.ty.clone(),
            nullable: value.nullable,
            origins: Vec::new(),
        }
    }

    /// This attribute under the qualifier and origins of the one that it carries on.
    pub fn continuing(self, source: &Self) -> Self {
        Self { qualifier: source.qualifier.clone(), origins: source.origins.clone(), ..self }
    }

    pub fn is_from(&self, frame: i64) -> bool {
        self.origins.iter().any(|origin| origin.frame == frame)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.column == other.column && self.name == other.name
    }

    /// Whether both began as one column, though they may be on different sides of a join.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.name == other.name
            && self.origins.first().is_some_and(|first| other.origins.first() == Some(first))
    }

    pub fn value(&self) -> Typed {
        Typed::new(col(&self.column), self.ty.clone(), self.nullable, &self.name)
    }

    pub fn is_in(&self, qualifier: &[String], same: SameName) -> bool {
        let own = self.qualifier.iter().rev();
        qualifier.len() <= self.qualifier.len()
            && own.zip(qualifier.iter().rev()).all(|(a, b)| same(a, b))
    }

    fn full_name(&self) -> String {
        self.qualified_as(&self.name)
    }

    pub fn qualified_as(&self, name: &String) -> String {
        let table = self.qualifier.last();
        let table = table.filter(|table| !table.starts_with("__") && !table.contains('/'));
        shown(&table.into_iter().chain([name]).cloned().collect::<Vec<_>>())
    }
}

impl Names {
    pub fn new(visible: Vec<Attribute>) -> Self {
        Self { visible, ..Self::default() }
    }

    pub fn all(&self) -> impl Iterator<Item = &Attribute> {
        self.hidden.iter().chain(&self.visible)
    }

    pub fn find(&self, parts: &[String], same: SameName) -> Result<Option<Found<'_>>> {
        self.find_with(None, parts, same)
    }

    /// An index, if it pays for so many look-ups.
    pub fn index(&self, look_ups: usize) -> Option<Index> {
        (look_ups.min(self.visible.len()) >= INDEXED_FROM).then(|| Index::of(&self.visible))
    }

    /// Where the visible columns of this name are.
    pub fn positions(&self, index: Option<&Index>, name: &str, same: SameName) -> Vec<usize> {
        let is_named = |position: &usize| same(&self.visible[*position].name, name);
        match index {
            Some(index) => index.positions(name).filter(is_named).collect(),
            None => (0..self.visible.len()).filter(is_named).collect(),
        }
    }

    /// The visible columns that a part of the name may be, in order.
    fn candidates(
        &self,
        index: Option<&Index>,
        parts: &[String],
        same: SameName,
    ) -> Vec<&Attribute> {
        let positions = parts.iter().flat_map(|part| self.positions(index, part, same));
        BTreeSet::from_iter(positions).into_iter().map(|position| &self.visible[position]).collect()
    }

    pub fn find_with(
        &self,
        index: Option<&Index>,
        parts: &[String],
        same: SameName,
    ) -> Result<Option<Found<'_>>> {
        Ok(match find(self.candidates(index, parts, same), parts, same)? {
            None if parts.len() > 1 => {
                find(&self.hidden, parts, same)?.filter(|(_, used)| *used > 1)
            }
            found => found,
        })
    }

    /// The column that a DataFrame had under this name, if it has come this far unchanged.
    pub fn find_in_frame(
        &self,
        frame: i64,
        parts: &[String],
        same: SameName,
    ) -> Result<Option<Found<'_>>> {
        self.find_in_frame_with(None, frame, parts, same)
    }

    pub fn find_in_frame_with(
        &self,
        index: Option<&Index>,
        frame: i64,
        parts: &[String],
        same: SameName,
    ) -> Result<Option<Found<'_>>> {
        let candidates = self.candidates(index, parts, same);
        for is_merged in [false, true] {
            let is_own = |it: &&Attribute| it.origins.contains(&Origin { frame, is_merged });
            let Ok(found) = find(candidates.iter().copied().filter(is_own), parts, same) else {
                reject!(
                    "[AMBIGUOUS_COLUMN_REFERENCE] the column {} is on both sides of a join: name \
                     the sides with alias(), and write col(\"side.column\")",
                    shown(parts)
                );
            };
            let found =
                found.or_else(|| first_found(self.hidden.iter().filter(is_own), parts, same));
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub fn find_dropped(
        &self,
        frame: Option<i64>,
        parts: &[String],
        same: SameName,
    ) -> Option<Found<'_>> {
        let own = self.dropped.iter().rev().filter(|a| frame.is_none_or(|id| a.is_from(id)));
        first_found(own, parts, same)
    }

    pub fn make_nullable(&mut self) {
        for attribute in self.visible.iter_mut().chain(&mut self.hidden) {
            attribute.nullable = true;
        }
    }

    pub fn append(&mut self, other: Self) {
        self.visible.extend(other.visible);
        self.hidden.extend(other.hidden);
    }
}

impl Index {
    fn of(attributes: &[Attribute]) -> Self {
        let mut positions: HashMap<_, Vec<_>> = HashMap::new();
        for (position, attribute) in attributes.iter().enumerate() {
            positions.entry(attribute.name.to_lowercase()).or_default().push(position);
        }
        Self(positions)
    }

    /// Those of the columns that have this name in any case.
    fn positions(&self, name: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.0.get(&name.to_lowercase()).into_iter().flatten().copied()
    }
}

/// Prefers the longest qualifier: `a.b` is column `b` of table `a` before it is a field of `a`.
pub(crate) fn find<'a>(
    attributes: impl IntoIterator<Item = &'a Attribute> + Clone,
    parts: &[String],
    same: SameName,
) -> Result<Option<Found<'a>>> {
    for (position, name) in parts.iter().enumerate().rev() {
        let is_match = |a: &&Attribute| same(&a.name, name) && a.is_in(&parts[..position], same);
        let matches: Vec<&Attribute> = attributes.clone().into_iter().filter(is_match).collect();
        let Some(first) = matches.first() else {
            continue;
        };
        if matches.iter().any(|other| other.column != first.column) {
            let choices: Vec<String> = matches.iter().map(|a| a.full_name()).collect();
            let (name, choices) = (shown(parts), choices.join(" or "));
            reject!("[AMBIGUOUS_REFERENCE] {name} could be {choices}");
        }
        return Ok(Some((first, position + 1)));
    }
    Ok(None)
}

fn first_found<'a>(
    mut attributes: impl Iterator<Item = &'a Attribute>,
    parts: &[String],
    same: SameName,
) -> Option<Found<'a>> {
    attributes.find_map(|attribute| find([attribute], parts, same).ok().flatten())
}

/// The error for a name that matches nothing, with the nearest names that exist.
pub(crate) fn unresolved<'a, T>(
    parts: &[String],
    known: impl Iterator<Item = &'a Attribute>,
) -> Result<T> {
    let name = shown(parts);
    let wanted = name.to_lowercase();
    let mut known: Vec<String> = known
        .map(|attribute| match parts {
            [_] => shown(std::slice::from_ref(&attribute.name)),
            _ => attribute.full_name(),
        })
        .collect();
    known.sort_by_cached_key(|name| {
        let distance = strsim::damerau_levenshtein(&wanted, &name.to_lowercase());
        (distance, name.clone())
    });
    known.dedup();
    known.truncate(SUGGESTIONS);
    if known.is_empty() {
        reject!("[UNRESOLVED_COLUMN.WITHOUT_SUGGESTION] there is no column {name}");
    }
    let nearest = known.join(", ");
    reject!(
        "[UNRESOLVED_COLUMN.WITH_SUGGESTION] there is no column {name}; the nearest are {nearest}"
    )
}

pub(crate) fn shown(parts: &[String]) -> String {
    TableName(parts.to_vec()).to_string()
}

pub(crate) fn values_of(attributes: &[Attribute]) -> Vec<Typed> {
    attributes.iter().map(Attribute::value).collect()
}
