//! Settings from flags, then `LAKEWARDEN_*` variables, then `lakewarden.toml`.
//!
//! Each group of settings is one struct that both clap and the file fill in.

mod access;
mod document;
mod layers;
mod policy;
mod schema;
mod selection;
mod standards;
mod values;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use lakewarden_estate::{SignIn, Target, from_home};
use lakewarden_maintain::Severity;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::access::{AccessOptions, TenantOptions};
use self::document::Document;
pub use self::layers::Layers;
use self::layers::{Layer, WaiverOptions, WholeOverride};
pub use self::policy::PolicyFlags;
use self::policy::PolicyOptions;
pub use self::schema::schema;
pub use self::selection::{NoTarget, Reach, Selected, Selection};
use self::standards::StandardsOptions;
#[cfg(feature = "engine")]
pub use self::values::Day;
pub use self::values::{Age, Size, word};
use self::values::{Glob, TargetText};
use crate::front_end::FrontEnd;
use crate::maintain::check_memory;
use crate::output::WrongCall;
use crate::runs::history_target;

pub const DEFAULT_FILE: &str = "lakewarden.toml";

/// Lakewarden's configuration. Flags and LAKEWARDEN_* variables override it.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default)]
#[schemars(title = "lakewarden.toml")]
pub struct File {
    /// Folders (relative to this file), storage URLs or fabric: names
    targets: Vec<TargetText>,
    /// Only tables whose names match
    include: Vec<Glob>,
    /// Not tables whose names match
    exclude: Vec<Glob>,
    /// Peak resident memory [default: 60% of the machine's or container's]
    pub memory_limit: Option<Size>,
    /// Where maintain remembers what it found [default: in the user's cache folder]
    pub state: Option<PathBuf>,
    /// Where runs are recorded: a folder, a URL, fabric:WORKSPACE/LAKEHOUSE/[SCHEMA/]TABLE or "off"
    pub history: Option<String>,
    /// How long maintain may go on starting work
    pub deadline: Option<Age>,
    /// The most that one run of maintain rewrites
    pub max_rewrite: Option<Size>,
    /// The least severe finding that fails an audit [default: error]
    pub fail_on: Option<Severity>,
    /// Fabric and Azure. Secrets never go in this file
    pub access: AccessOptions,
    /// How every table is maintained, unless its own properties or an override say otherwise
    defaults: PolicyOptions,
    /// What an audit asks of every table
    standards: StandardsOptions,
    /// Settings for some tables. Where several match, the later one wins
    #[serde(rename = "override")]
    #[schemars(with = "Vec<WholeOverride>")]
    overrides: Vec<PolicyOptions>,
    /// Known problems that do not fail a run until a date
    #[serde(rename = "waiver")]
    waivers: Vec<WaiverOptions>,
    /// The defaults, then each override.
    #[serde(skip)]
    layers: Vec<Layer>,
    /// The one that holds the file.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Its name and text, from which another machine can make the same policies.
    #[serde(skip)]
    pub source: Option<(String, String)>,
    #[serde(skip)]
    pub front_end: FrontEnd,
}

/// The place that a path stands for, if it is a storage URL.
pub fn remote_place(path: &Path) -> anyhow::Result<Option<Target>> {
    let target = is_url(path).then(|| path.to_string_lossy().parse::<Target>()).transpose()?;
    Ok(target.filter(Target::is_remote))
}

fn is_url(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let is_scheme = |text: &str| text.len() > 1 && text.chars().all(|c| c.is_ascii_alphanumeric());
    text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

impl File {
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let default = Path::new(DEFAULT_FILE);
        let Some(path) = &path.or(default.exists().then_some(default)).map(from_home) else {
            // Notepad adds the ending, and Windows hides it.
            let problem = format!("{DEFAULT_FILE}.txt is not read: rename it to {DEFAULT_FILE}");
            anyhow::ensure!(!default.with_extension("toml.txt").exists(), WrongCall(problem));
            return Ok(Self::default());
        };
        let name = path.display().to_string();
        let text = std::fs::read_to_string(path).map_err(|cause| match cause.kind() {
            ErrorKind::InvalidData => WrongCall(format!("{name} must be saved as UTF-8")),
            _ => WrongCall(format!("{name}: {cause}")),
        })?;
        let mut file = Self::parse(name, text)?;
        file.folder = path.parent().unwrap_or(Path::new("")).to_owned();
        file.state =
            file.state.map(|it| if is_url(&it) { it } else { file.folder.join(from_home(&it)) });
        Ok(file)
    }

    pub fn parse(name: String, text: String) -> anyhow::Result<Self> {
        let document = Document::parse(&name, &text, &schema())?;
        let mut file: Self = document.read(&document.root)?;
        check_memory(file.memory_limit).map_err(|why| document.error_in("memory-limit", why))?;
        let place = file.history.as_deref().map(|text| history_target(text, Path::new("")));
        place.transpose().map_err(|why| document.error_in("history", why))?;
        file.layers = Layer::all(&file, &document)?;
        Ok(Self { source: Some((name, text)), ..file })
    }

    /// Takes from the front end what the file leaves open.
    pub fn above(mut self, front_end: FrontEnd) -> Self {
        self.access.tokens = front_end.tokens.clone().map(SignIn::Callback);
        Self { front_end, ..self }
    }

    #[cfg(feature = "engine")]
    pub fn has_targets(&self) -> bool {
        !self.targets.is_empty()
    }

    /// The targets given, or else the file's, whose folders are relative to the file.
    pub fn targets(&self, given: &[String]) -> anyhow::Result<Vec<Target>> {
        let from_file = |TargetText(text): &TargetText| {
            let target = text.parse::<Target>()?;
            Ok(target.as_folder().map(|it| self.folder.join(it)).map_or(target, Target::from))
        };
        let targets: lakewarden_estate::Result<_> = match given {
            [] if self.targets.is_empty() => {
                self.front_end.targets.iter().map(|text| text.parse()).collect()
            }
            [] => self.targets.iter().map(from_file).collect(),
            _ => given.iter().map(|text| text.parse()).collect(),
        };
        Ok(targets?)
    }
}
