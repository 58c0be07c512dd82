//! Choosing by name, and saying what may have been meant.

use lakewarden_functions::same_name;

use crate::{Error, Result};

/// The position of the one name that is `wanted`. An exact spelling settles a tie.
pub fn position(names: &[impl AsRef<str>], wanted: &str) -> Result<Option<usize>> {
    let names = || names.iter().map(AsRef::as_ref).enumerate();
    if let Some((exact, _)) = names().find(|(_, name)| *name == wanted) {
        return Ok(Some(exact));
    }
    let mut alike = names().filter(|(_, name)| same_name(name, wanted));
    match (alike.next(), alike.next()) {
        (Some((_, first)), Some((_, second))) => {
            Err(Error::invalid(format!("`{wanted}` could mean `{first}` or `{second}`")))
        }
        (first, _) => Ok(first.map(|(index, _)| index)),
    }
}

pub fn absence(kind: &str, wanted: &str, within: &str, names: &[impl AsRef<str>]) -> String {
    let lower = wanted.to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&lower, &name.to_lowercase());
    let others = names.iter().map(AsRef::as_ref).filter(|name| !same_name(name, wanted));
    let nearest = others.map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = match nearest {
        Some((0.5.., name)) => format!(" (did you mean `{name}`?)"),
        _ => String::new(),
    };
    format!("there is no {kind} `{wanted}` in {within}{hint}")
}

pub fn choose(kind: &str, wanted: &str, within: &str, names: &[impl AsRef<str>]) -> Result<usize> {
    position(names, wanted)?.ok_or_else(|| Error::NotFound(absence(kind, wanted, within, names)))
}
