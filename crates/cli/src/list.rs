//! `lakewarden list`: what the targets hold, without opening any table.

use clap::Args;
use lakewarden_estate::{Estate, FoundTable, Lakehouse, NameParts, Remark};
use lakewarden_maintain::Policies;
use lakewarden_report::plain;
use serde::Serialize;

use crate::options::{File, Reach, Selected, Selection, TenantOptions};
use crate::outcome::Outcome;

#[derive(Debug, Args)]
pub struct Arguments {
    /// List lakehouses in place of tables
    #[arg(long)]
    lakehouses: bool,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    tenant: TenantOptions,
}

#[derive(Serialize)]
struct Listing {
    #[serde(flatten)]
    found: Found,
    failures: Vec<Remark>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Found {
    Tables(Vec<Table>),
    Lakehouses(Vec<Lakehouse>),
}

#[derive(Serialize)]
struct Table {
    name: String,
    #[serde(flatten)]
    parts: NameParts,
    location: String,
}

pub fn run(arguments: Arguments, file: File) -> anyhow::Result<Outcome> {
    let Arguments { lakehouses, reach, tenant } = arguments;
    let selected = Selection { reach, tenant, ..Selection::default() }.resolve(&file, None)?;
    let Selected { targets, filter, policies, settings, .. } = &selected;
    let estate = Estate::new(settings.clone())?;
    let is_selected = |parts: &NameParts| !policies.for_table(parts).excluded;
    let listing = if lakehouses {
        let exploration = estate.explore(targets, filter);
        let mut lakehouses = exploration.lakehouses;
        lakehouses.retain(|it| is_selected(&NameParts::of_container(&it.name)));
        Listing { found: Found::Lakehouses(lakehouses), failures: exploration.discovery.failures }
    } else {
        let discovery = estate.discover(targets, filter);
        selected.warn_of_unmatched_exclusions(&discovery);
        let tables = discovery.tables.into_iter();
        let tables = tables.filter(|it| !it.excluded && is_selected(&it.parts)).map(Table::from);
        Listing { found: Found::Tables(tables.collect()), failures: discovery.failures }
    };
    let has_failed = !listing.failures.is_empty();
    Ok(Outcome::new(listing, Listing::text).failed_if(has_failed))
}

impl From<FoundTable> for Table {
    fn from(FoundTable { name, parts, store, .. }: FoundTable) -> Self {
        Self { name, parts, location: store.location().into() }
    }
}

impl Listing {
    fn text(&self) -> String {
        let names: Vec<String> = match &self.found {
            Found::Tables(tables) => tables.iter().map(|it| it.name.clone()).collect(),
            Found::Lakehouses(lakehouses) => lakehouses.iter().map(|it| it.name.clone()).collect(),
        };
        let failures = self.failures.iter().map(|it| format!("failed: {}: {}", it.name, it.reason));
        names.into_iter().chain(failures).map(|line| plain(&line) + "\n").collect()
    }
}
