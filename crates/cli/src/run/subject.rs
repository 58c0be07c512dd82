//! What to run: a graph, or one notebook.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lakewarden_flow::{Graph, Lakehouse, Library, Program, notebook_at, read_text};

use super::SessionOptions;
use crate::output::WrongCall;

pub enum Subject {
    Graph(Graph, PathBuf),
    /// A graph that has no file, and what to call it.
    Given(Graph, String),
    File {
        name: String,
        path: PathBuf,
    },
    Name(String),
}

impl Subject {
    pub fn given(graph: &serde_json::Value, name: &Path) -> Result<Self, WrongCall> {
        let graph = graph.to_string().parse().map_err(|why| WrongCall(format!("{why}")))?;
        Ok(Self::Given(graph, name.display().to_string()))
    }

    pub fn find(given: &Path) -> anyhow::Result<Self> {
        // Only the folder is resolved, so a file that is a link stays in its own workspace.
        let mut path = std::path::absolute(given).context(WrongCall("name what to run".into()))?;
        if let Some((folder, name)) = path.parent().zip(path.file_name()) {
            path = folder.canonicalize().map_or(path.clone(), |folder| folder.join(name));
        }
        if given.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            let graph = read_text(given).map_err(WrongCall)?.parse();
            let graph = graph.map_err(|why| WrongCall(format!("{}: {why}", given.display())))?;
            return Ok(Self::Graph(graph, path));
        }
        if let Some((name, path)) = notebook_at(&path) {
            return Ok(Self::File { name, path });
        }
        let forms = "a .json graph, a .Notebook folder, or an .ipynb, .sql or .py file";
        ensure!(!path.is_file(), WrongCall(format!("{} is not {forms}", given.display())));
        Ok(Self::Name(given.to_string_lossy().into_owned()))
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Graph(_, path) | Self::File { path, .. } => Some(path),
            Self::Given(..) | Self::Name(_) => None,
        }
    }

    /// The same from any folder.
    pub fn name(&self) -> String {
        match self {
            Self::Graph(_, path) | Self::File { path, .. } => {
                path.components().collect::<PathBuf>().display().to_string()
            }
            Self::Given(_, name) | Self::Name(name) => name.clone(),
        }
    }

    pub fn load(self, library: &mut Library, options: &SessionOptions) -> anyhow::Result<Program> {
        let mut graph = match self {
            Self::Graph(graph, _) | Self::Given(graph, _) => graph,
            Self::File { name, path } => {
                library.add(&name, &path);
                Graph::of_notebook(name.clone(), name)
            }
            Self::Name(path) => Graph::of_notebook(library.name_of(&path)?, path),
        };
        graph.pass(&options.arguments()?);
        Ok(match (options.lakehouse.clone(), options.callers_lakehouse.clone()) {
            (None, Some(root)) => Program::load_for_caller(graph, library, root),
            (given, _) => Program::load(graph, library, given.map(Lakehouse::named)),
        })
    }
}
