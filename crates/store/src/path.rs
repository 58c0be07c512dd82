//! Relative, `/`-separated paths.

use memchr::{memchr_iter, memrchr};

use crate::{Error, Result};

pub fn name(path: &str) -> &str {
    memrchr(b'/', path.as_bytes()).map_or(path, |slash| &path[slash + 1..])
}

/// The containing folder, which is `""` at the top level.
pub fn parent(path: &str) -> &str {
    &path[..memrchr(b'/', path.as_bytes()).unwrap_or(0)]
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { [folder, "/", name].concat() }
}

/// The folders that contain `path`, outermost first, without the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    memchr_iter(b'/', path.as_bytes()).map(|end| &path[..end])
}

/// As `path.split('/')`, but quicker.
pub fn parts(path: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr_iter(b'/', path.as_bytes()).chain([path.len()]);
    ends.map(move |end| &path[std::mem::replace(&mut start, end + 1)..end])
}

/// Whether `path` names something strictly under a root, in the one way that a listing would.
pub fn is_inside(path: &str) -> bool {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..");
    parts(path).all(is_plain) && !(cfg!(windows) && path.contains(['\\', ':']))
}

pub fn ensure_inside(path: &str) -> Result<()> {
    if is_inside(path) {
        return Ok(());
    }
    Err(Error::NotOwned { path: path.to_owned(), reason: "it is outside the table's root".into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_relative_paths_are_inside() {
        assert!(is_inside("p=a%3Ab/part..0.parquet"));
        for outside in ["", "/etc/x", "../x", "a/../../x", "a//b", "./a", "a/"] {
            assert!(!is_inside(outside), "{outside}");
        }
    }

    #[test]
    fn ancestors_run_from_the_outside_in() {
        assert_eq!(ancestors("a/b/c").collect::<Vec<_>>(), ["a", "a/b"]);
        assert_eq!(ancestors("a").count(), 0);
    }
}
