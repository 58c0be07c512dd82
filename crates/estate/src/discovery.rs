//! What a search found, over all targets.

use std::collections::HashSet;
use std::sync::Arc;

use lakewarden_store::{Store, path};
use serde::{Deserialize, Serialize};

use crate::search::Finding;
use crate::{FabricTable, Filter, Target};

/// Each list is sorted by name.
#[derive(Debug, Default)]
pub struct Discovery {
    /// Each physical table once.
    pub tables: Vec<FoundTable>,
    pub left_alone: Vec<Remark>,
    pub failures: Vec<Remark>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Remark {
    pub name: String,
    pub location: String,
    pub reason: String,
}

/// The parts of a name. Outside a lakehouse there is only the last.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NameParts {
    pub workspace: Option<String>,
    pub lakehouse: Option<String>,
    /// Absent in a lakehouse without schemas.
    pub schema: Option<String>,
    pub table: String,
}

#[derive(Debug, Clone)]
pub struct FoundTable {
    /// `workspace/lakehouse/[schema/]table` where known, else the path from the target.
    pub name: String,
    pub parts: NameParts,
    /// Rooted at the table.
    pub store: Arc<dyn Store>,
    /// Filtered out. Its log may still name files of other tables, as a shallow clone's does.
    pub excluded: bool,
    /// Present when Fabric's Spark can be asked to work on it.
    pub fabric: Option<FabricTable>,
}

impl NameParts {
    /// From `workspace[/lakehouse[/schema]]`.
    pub fn of_container(name: &str) -> Self {
        let mut parts = name.splitn(3, '/').map(str::to_owned);
        Self {
            workspace: parts.next(),
            lakehouse: parts.next(),
            schema: parts.next(),
            table: String::new(),
        }
    }

    /// `workspace/lakehouse`
    pub fn lakehouse_name(&self) -> Option<String> {
        Some(path::join(self.workspace.as_ref()?, self.lakehouse.as_ref()?))
    }
}

impl Remark {
    pub(crate) fn about(target: &Target, reason: impl Into<String>) -> Self {
        Self { name: target.to_string(), location: target.to_string(), reason: reason.into() }
    }
}

impl Discovery {
    /// A target must have found more than lakehouses.
    pub(crate) fn gather(
        targets: &[Target],
        mut found: Vec<Vec<Finding>>,
        filter: &Filter,
    ) -> Self {
        for findings in &mut found {
            findings.retain(|finding| !matches!(finding, Finding::Lakehouse(_)));
        }
        Self::gather_all(targets, found, filter)
    }

    pub(crate) fn gather_all(
        targets: &[Target],
        found: Vec<Vec<Finding>>,
        filter: &Filter,
    ) -> Self {
        let mut all = Self::default();
        for (target, findings) in targets.iter().zip(found) {
            if findings.iter().all(|finding| matches!(finding, Finding::NotDelta(_))) {
                all.failures.push(Remark::about(target, target.why_empty()));
            }
            for finding in findings {
                match finding {
                    Finding::Table(table) => all.tables.push(*table),
                    Finding::Lakehouse(_) => {}
                    Finding::Foreign(remark)
                    | Finding::Shortcut(remark, _)
                    | Finding::NotDelta(remark) => {
                        all.left_alone.push(remark);
                    }
                    // Excluding a workspace or lakehouse is how to accept that it cannot be opened.
                    Finding::Failure(remark)
                        if filter.excludes(&remark.name) && remark.name != target.to_string() => {}
                    Finding::Failure(remark) => all.failures.push(remark),
                }
            }
        }
        all.apply(targets, filter);
        all.sort_and_deduplicate();
        all
    }

    fn apply(&mut self, targets: &[Target], filter: &Filter) {
        let tables = self.tables.iter().map(|table| &table.name);
        let mut names = tables.chain(self.left_alone.iter().map(|remark| &remark.name));
        if !self.tables.is_empty() && !names.any(|name| filter.includes(name)) {
            let reason = "no table there matches the include patterns";
            self.failures.extend(targets.iter().map(|target| Remark::about(target, reason)));
        }
        self.left_alone.retain(|remark| filter.selects(&remark.name));
        // Overlapping targets can give one table several names. Excluding any excludes the table.
        let locations = |test: &dyn Fn(&str) -> bool| -> HashSet<String> {
            let matching = self.tables.iter().filter(|table| test(&table.name));
            matching.map(|table| table.store.location().to_owned()).collect()
        };
        let included = locations(&|name| filter.includes(name));
        let excluded = locations(&|name| filter.excludes(name));
        for table in &mut self.tables {
            let location = table.store.location();
            table.excluded = !included.contains(location) || excluded.contains(location);
        }
    }

    fn sort_and_deduplicate(&mut self) {
        let mut seen = HashSet::new();
        self.tables.retain(|table| seen.insert(table.store.location().to_owned()));
        self.tables
            .sort_by(|a, b| (&a.name, a.store.location()).cmp(&(&b.name, b.store.location())));
        for remarks in [&mut self.left_alone, &mut self.failures] {
            let mut seen = HashSet::new();
            remarks.retain(|remark| seen.insert(remark.location.clone()));
            remarks.sort();
        }
    }
}
