//! What is to run in Fabric: the files that it needs, and the parameters that it takes.

use bytes::Bytes;
use lakewarden_estate::{Error, ProgramKind, Result};
use serde_json::{Map, Value, json};

use crate::Name;

/// `lakewarden.deployed` knows these names too.
pub(crate) const POLICY: &str = "lakewarden.toml";
const GRAPH: &str = "dag.json";
const DRY_RUN: &str = "dry_run";
/// An empty one leaves things as they were deployed.
const OVERRIDES: [&str; 7] =
    ["targets", "include", "exclude", "only", "retain", "deadline", "max_rewrite"];

const PYTHON_KEYWORDS: &str = "False None True and as assert async await break class continue def \
    del elif else except finally for from global if import in is lambda nonlocal not or pass raise \
    return try while with yield";

#[derive(Debug, Clone)]
pub struct Asset {
    pub name: String,
    pub content: Bytes,
}

#[derive(Debug)]
pub struct Package {
    pub name: Name,
    pub wheel: Asset,
    /// The text of `lakewarden.toml`.
    pub policy: String,
    /// In place of the home lakehouse's table.
    pub history: Option<String>,
    /// The size of a notebook's machine, unless it is Fabric's smallest.
    pub cores: Option<u8>,
    pub work: Work,
}

#[derive(Debug)]
pub enum Work {
    Maintenance {
        /// In place of the policy's.
        targets: Vec<String>,
        steps: Vec<String>,
        scale_out: bool,
    },
    Graph {
        flow: Flow,
        /// In place of the home lakehouse's.
        workspace: Option<String>,
        lakehouse: Option<String>,
        /// Each becomes a parameter. A null is passed on only once a run sets it.
        arguments: Map<String, Value>,
        /// Wheels for the notebooks' Python cells.
        libraries: Vec<Asset>,
    },
}

#[derive(Debug)]
pub enum Flow {
    /// `runMultiple`'s JSON.
    Graph(String),
    Notebook(String),
}

impl Package {
    /// Refuses what could not be written as code or as files.
    pub fn checked(self) -> Result<Self> {
        let files = self.files();
        for (index, Asset { name, .. }) in files.iter().enumerate() {
            if files[..index].iter().any(|other| other.name == *name) {
                return Err(Error::Usage(format!("two files are called {name}")));
            }
        }
        if let Work::Graph { arguments, .. } = &self.work {
            let mut taken = vec![DRY_RUN];
            for name in arguments.keys() {
                check_variable(name, &taken)?;
                taken.push(name);
            }
        }
        Ok(self)
    }

    pub(crate) fn files(&self) -> Vec<Asset> {
        let text =
            |name: &str, text: &str| Asset { name: name.into(), content: text.to_owned().into() };
        let mut files = vec![self.wheel.clone(), text(POLICY, &self.policy)];
        if let Work::Graph { flow, libraries, .. } = &self.work {
            if let Flow::Graph(json) = flow {
                files.push(text(GRAPH, json));
            }
            files.extend_from_slice(libraries);
        }
        files
    }

    /// What a pipeline may set, with the defaults.
    pub(crate) fn parameters(&self, kind: ProgramKind) -> Map<String, Value> {
        let mut parameters = Map::new();
        match &self.work {
            Work::Maintenance { steps, scale_out, .. } => {
                parameters.insert("steps".into(), steps.join(",").into());
                parameters.extend(OVERRIDES.map(|name| (name.into(), "".into())));
                if kind == ProgramKind::SparkJobDefinition {
                    parameters.insert("scale_out".into(), (*scale_out).into());
                }
            }
            Work::Graph { arguments, .. } => parameters.clone_from(arguments),
        }
        parameters.insert(DRY_RUN.into(), false.into());
        parameters
    }

    pub fn parameter_names(&self, kind: ProgramKind) -> Vec<String> {
        self.parameters(kind).into_iter().map(|(name, _)| name).collect()
    }

    /// The function of `lakewarden.deployed` that does the work, and its keyword arguments.
    pub(crate) fn call(&self) -> (&'static str, Vec<(&'static str, Value)>) {
        let (function, mut settings) = match &self.work {
            Work::Maintenance { targets, .. } => ("look_after", vec![("targets", json!(targets))]),
            Work::Graph { flow, workspace, lakehouse, libraries, .. } => {
                let notebook = match flow {
                    Flow::Notebook(name) => Some(name),
                    Flow::Graph(_) => None,
                };
                let libraries: Vec<_> = libraries.iter().map(|library| &library.name).collect();
                let settings = vec![
                    ("notebook", json!(notebook)),
                    ("workspace", json!(workspace)),
                    ("lakehouse", json!(lakehouse)),
                    ("libraries", json!(libraries)),
                ];
                ("run_graph", settings)
            }
        };
        settings.push(("history", json!(self.history)));
        settings.retain(|(_, value)| !value.is_null() && *value != json!([]));
        (function, settings)
    }
}

/// The generated code's own names start with `_`, and Fabric ignores the case of parameters.
fn check_variable(name: &str, taken: &[&str]) -> Result<()> {
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let problem = if !is_identifier || PYTHON_KEYWORDS.split(' ').any(|word| word == name) {
        "it must be a letter followed by letters, digits and _, and not one of Python's keywords"
    } else if taken.iter().any(|other| other.eq_ignore_ascii_case(name)) {
        "another has that name, in some letter case"
    } else {
        return Ok(());
    };
    Err(Error::Usage(format!("the argument `{name}` cannot become a parameter: {problem}")))
}
