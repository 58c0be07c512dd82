//! The files that a read's paths and globs name.

use datafusion::common::ScalarValue;
use glob::Pattern;
use lakewarden_functions::formats::Options;
use lakewarden_functions::{Settings, Type};

use super::discovery::convert;
use super::tree::Node;
use super::write::OVERWRITING;
use crate::names::Spot;
use crate::{Catalog, Defaults, Error, Result};

const MOST_ALTERNATIVES: usize = 10_000;

/// A file that may hold rows.
pub struct Found {
    pub node: Node,
    /// The address of the folder from which partition folders are counted.
    pub base: String,
    /// Whether a path named it, or the folder that it is directly in.
    pub is_direct: bool,
}

/// Spark passes over these, and over what is inside them.
fn is_hidden(name: &str) -> bool {
    name.starts_with('_') && !name.contains('=')
        || name.starts_with('.')
        || name.ends_with("._COPYING_")
}

/// A folder that is being overwritten holds old rows beside the new.
fn ensure_settled(node: &Node) -> Result<()> {
    if node.spot.name() != OVERWRITING {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} shows that an overwrite of its folder is under way or was interrupted, so rows may be \
         there twice: overwrite the whole folder again, or check it and delete that file",
        node.spot.address
    )))
}

fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{']) && !text.starts_with("http")
}

/// Spells out each `{a,b}`.
fn alternatives(glob: &str) -> Result<Vec<String>> {
    let (mut done, mut pending) = (Vec::new(), vec![glob.to_owned()]);
    while let Some(glob) = pending.pop() {
        let innermost = glob.find('}').and_then(|end| Some((glob[..end].rfind('{')?, end)));
        match innermost {
            Some((start, end)) => {
                let spelt = |choice| format!("{}{choice}{}", &glob[..start], &glob[end + 1..]);
                pending.extend(glob[start + 1..end].rsplit(',').map(spelt));
            }
            None if done.contains(&glob) => {}
            None => done.push(glob),
        }
        if done.len() + pending.len() > MOST_ALTERNATIVES {
            return Err(Error::invalid(format!(
                "a glob has over {MOST_ALTERNATIVES} alternatives"
            )));
        }
    }
    Ok(done)
}

/// One step of a path, in which `**` is no more than `*`.
fn pattern(step: &str) -> Result<Pattern> {
    if step.contains('\\') {
        return Err(Error::Unsupported(format!("the backslash in the glob {step}")));
    }
    let mut letters: Vec<char> = step.replace("[^", "[!").chars().collect();
    letters.dedup_by(|next, last| *next == '*' && *last == '*');
    Pattern::new(&String::from_iter(letters))
        .map_err(|error| Error::invalid(format!("{step} is not a glob: {}", error.msg)))
}

/// An option's time, in microseconds.
fn moment(options: &Options, name: &str, settings: &Settings) -> Result<Option<i64>> {
    let Some(text) = options.get(name) else { return Ok(None) };
    match convert(text, &Type::Timestamp, settings)? {
        Some(ScalarValue::TimestampMicrosecond(micros, _)) => Ok(micros),
        _ => Err(Error::invalid(format!(
            "the option {name} must be a time such as 2024-01-31T10:30:00, not '{text}'"
        ))),
    }
}

impl Catalog {
    pub(super) fn find_files(
        &self,
        defaults: &Defaults,
        paths: &[String],
        options: &Options,
        settings: &Settings,
    ) -> Result<Vec<Found>> {
        let [after, before] =
            ["modifiedAfter", "modifiedBefore"].map(|name| moment(options, name, settings));
        let (after, before) = (after?.unwrap_or(i64::MIN), before?.unwrap_or(i64::MAX));
        let filter = options.get("pathGlobFilter").map(alternatives).transpose()?;
        let filter = filter.map(|all| all.iter().map(|it| pattern(it)).collect::<Result<Vec<_>>>());
        let (filter, mut found) = (filter.transpose()?, Vec::new());
        let is_wanted = |name: &str| !is_hidden(name) || name == OVERWRITING;
        for path in paths {
            for root in self.roots(defaults, path)? {
                if !root.is_folder() {
                    let base = lakewarden_store::path::parent(&root.spot.address).to_owned();
                    found.push(Found { node: root, base, is_direct: true });
                    continue;
                }
                for (inside, node) in self.descendants(&root.spot, is_wanted)? {
                    ensure_settled(&node)?;
                    let base = root.spot.address.clone();
                    found.push(Found { node, base, is_direct: !inside.contains('/') });
                }
            }
        }
        found.retain(|Found { node, .. }| {
            let name = node.spot.name();
            let passes = filter.as_ref().is_none_or(|any| any.iter().any(|it| it.matches(name)));
            let modified = node.entry.modified.saturating_mul(1000);
            !node.is_folder() && !is_hidden(name) && passes && after < modified && modified < before
        });
        Ok(found)
    }

    fn roots(&self, defaults: &Defaults, path: &str) -> Result<Vec<Node>> {
        if !is_glob(path) {
            return Ok(vec![self.existing(&self.spot(defaults, path)?)?]);
        }
        let mut roots = Vec::new();
        for glob in alternatives(path)? {
            let fixed = glob
                .find(['*', '?', '['])
                .map_or(glob.len(), |at| glob[..at].rfind('/').map_or(0, |slash| slash + 1));
            let start = self.spot(defaults, &glob[..fixed])?;
            roots.extend(self.matching(&start, &glob[fixed..])?);
        }
        if roots.is_empty() {
            return Err(Error::NotFound(format!("[PATH_NOT_FOUND] nothing matches {path}")));
        }
        Ok(roots)
    }

    fn matching(&self, start: &Spot, glob: &str) -> Result<Vec<Node>> {
        let mut nodes = Vec::from_iter(self.node(start)?);
        for step in glob.split('/').filter(|step| !step.is_empty()) {
            let (pattern, folders) = (pattern(step)?, nodes.iter().filter(|it| it.is_folder()));
            let list = |folder: &Node| self.children(&folder.spot);
            let listings =
                lakewarden_store::parallel::map(folders, super::tree::threads_for(start), list);
            nodes = listings.into_iter().collect::<Result<Vec<_>>>()?.concat();
            nodes.iter().try_for_each(ensure_settled)?;
            nodes.retain(|node| pattern.matches(node.spot.name()));
        }
        Ok(nodes)
    }
}
