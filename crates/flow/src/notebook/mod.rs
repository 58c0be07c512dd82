//! Notebook files, as the steps that their cells stand for.

mod cell;
mod configure;
mod git;
mod jupyter;
mod python;

use serde_json::Value as Json;

pub use self::cell::Step;
use self::cell::{Language, WAREHOUSE_REFUSAL};
pub use self::python::{Code, Plain};
use crate::{CellError, Lakehouse};

#[derive(Debug)]
pub struct Notebook {
    pub name: String,
    pub lakehouse: Option<Lakehouse>,
    /// Only those that can run: not Markdown, and not frozen.
    pub cells: Vec<Cell>,
}

#[derive(Debug)]
pub struct Cell {
    pub number: usize,
    pub is_parameters: bool,
    pub steps: Result<Vec<Step>, CellError>,
}

/// What every format holds.
#[derive(Default)]
struct Document {
    metadata: Json,
    cells: Vec<Source>,
}

#[derive(Default)]
struct Source {
    is_code: bool,
    is_parameters: bool,
    metadata: Json,
    text: String,
}

impl Notebook {
    pub const EXTENSIONS: [&str; 5] = ["ipynb", "sql", "py", "scala", "r"];

    pub fn parse(name: &str, extension: &str, text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            tracing::warn!("the file of notebook {name} is empty");
        }
        let document = if extension.eq_ignore_ascii_case("ipynb") {
            jupyter::parse(text)
        } else {
            git::parse(text)
        };
        let Document { metadata, cells } =
            document.map_err(|why| format!("notebook {name}: {why}"))?;
        let kernels = ["/kernel_info/name", "/kernelspec/name", "/microsoft/language_group"];
        if texts(&metadata, &kernels).any(is_warehouse) {
            return Err(format!("notebook {name}: {WAREHOUSE_REFUSAL}"));
        }
        let languages = ["/microsoft/language", "/language_info/name", "/kernelspec/language"];
        let language = texts(&metadata, &languages).chain([extension]).find_map(Language::named);
        let cells = cells.into_iter().zip(1..).filter(|(cell, _)| cell.can_run());
        let cells = cells.map(|(cell, number)| Cell {
            number,
            is_parameters: cell.is_parameters,
            steps: cell::steps(&cell.text, cell.language().or(language)),
        });
        let cells: Vec<_> = cells.collect();
        let lakehouse = lakehouse(&metadata).or_else(|| configured_lakehouse(&cells));
        Ok(Self { name: name.into(), lakehouse, cells })
    }
}

impl Source {
    /// People freeze a cell, often one that drops a table, so that it does not run.
    fn can_run(&self) -> bool {
        let is_set = |pointer: &&str| self.metadata.pointer(pointer) == Some(&Json::Bool(true));
        self.is_code && !["/frozen", "/run_control/frozen"].iter().any(is_set)
    }

    fn language(&self) -> Option<Language> {
        if texts(&self.metadata, &["/language_group", "/microsoft/language_group"])
            .any(is_warehouse)
        {
            return Some(Language::TransactSql);
        }
        let pointers = ["/language", "/microsoft/language", "/vscode/languageId"];
        texts(&self.metadata, &pointers).find_map(Language::named)
    }
}

fn is_warehouse(kernel: &str) -> bool {
    kernel.eq_ignore_ascii_case("sqldatawarehouse")
}

/// The text at each of these places that has any.
fn texts<'a>(json: &'a Json, pointers: &[&str]) -> impl Iterator<Item = &'a str> {
    let found = pointers.iter().filter_map(|pointer| json.pointer(pointer)?.as_str());
    found.map(str::trim).filter(|text| !text.is_empty())
}

fn configured_lakehouse(cells: &[Cell]) -> Option<Lakehouse> {
    cells.iter().flat_map(|cell| cell.steps.iter().flatten()).find_map(|step| match step {
        Step::Lakehouse(named) => named.clone(),
        _ => None,
    })
}

fn lakehouse(metadata: &Json) -> Option<Lakehouse> {
    // Older notebooks say `trident`, Fabric's name before its release.
    ["dependencies", "trident"].into_iter().find_map(|section| {
        let fields = &metadata[section]["lakehouse"];
        let field = |pointer| texts(fields, &[pointer]).next().map(str::to_owned);
        let (id, name) = (field("/default_lakehouse"), field("/default_lakehouse_name"));
        let name = name.or(id.clone())?;
        Some(Lakehouse { workspace: field("/default_lakehouse_workspace_id"), name, id })
    })
}
