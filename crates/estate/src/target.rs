//! The ways to say what to look after.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use url::Url;
use uuid::Uuid;

use crate::filter::NamePattern;
use crate::layout::{DEFAULT_SCHEMA, TABLES, lakehouse_name};
use crate::{Error, Result};

/// A local folder, a storage URL, or `fabric:WORKSPACE[/LAKEHOUSE[/SCHEMA][/TABLE]]`.
#[derive(Clone, PartialEq, Eq)]
pub struct Target(pub(crate) Kind);

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    Local(PathBuf),
    Url(Url),
    Fabric(FabricTarget),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FabricTarget {
    pub workspace: NamePattern,
    pub lakehouse: Option<NamePattern>,
    pub tables: TablePattern,
}

/// What follows the lakehouse in a `fabric:` target: nothing, a schema or table, or both.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct TablePattern(Vec<NamePattern>);

impl TablePattern {
    /// Whether the table at this path under `Tables` is meant. No schema is the default schema.
    pub fn selects(&self, path: &str) -> bool {
        let mut parts = path.split('/');
        let (schema, table) = match (parts.next().unwrap_or_default(), parts.next()) {
            (table, None) => (DEFAULT_SCHEMA, table),
            (schema, Some(table)) => (schema, table),
        };
        match &self.0[..] {
            [] => true,
            [either] => {
                schema == DEFAULT_SCHEMA && either.matches(table)
                    || path.contains('/') && either.matches(schema)
            }
            [first, second, ..] => first.matches(schema) && second.matches(table),
        }
    }

    pub fn is_everything(&self) -> bool {
        self.0.iter().all(|pattern| pattern.text == "*")
    }

    /// Whether the folder at this path under `Tables` may be, or hold, a table that is meant.
    pub fn reaches(&self, path: &str) -> bool {
        let as_schema = |first: &NamePattern| {
            first.matches(path) || self.0.len() == 1 && path == DEFAULT_SCHEMA
        };
        self.selects(path) || !path.contains('/') && self.0.first().is_some_and(as_schema)
    }
}

impl Target {
    /// Whether it names parts of a tenant by wildcard, so that it may reach more than expected.
    pub fn is_fabric_glob(&self) -> bool {
        matches!(&self.0, Kind::Fabric(target) if target.parts().any(NamePattern::is_glob))
    }

    pub fn is_remote(&self) -> bool {
        !matches!(self.0, Kind::Local(_))
    }

    pub(crate) fn why_empty(&self) -> String {
        let hint = match &self.0 {
            Kind::Fabric(FabricTarget { workspace, lakehouse: Some(lakehouse), tables })
                if !tables.is_everything() =>
            {
                let whole = format!("fabric:{}/{}", workspace.text, lakehouse.text);
                format!("; `lakewarden list '{whole}'` shows how its tables are named")
            }
            _ => String::new(),
        };
        format!("no Delta table was found there{hint}")
    }
}

/// A shell expands `~`, but nothing does in a file, a Python call or `--flag=~/folder`.
pub fn from_home(path: &Path) -> PathBuf {
    match path.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => path.into(),
    }
}

impl FabricTarget {
    fn parse(text: &str) -> Result<Self> {
        let mut parts: Vec<&str> = text.trim_end_matches('/').split('/').map(str::trim).collect();
        if let Some(name) = parts.get(1).and_then(|part| lakehouse_name(part)) {
            parts[1] = name;
            if parts.get(2) == Some(&TABLES) {
                parts.remove(2);
            }
        }
        let wrong = || {
            let form = "fabric:WORKSPACE[/LAKEHOUSE[/SCHEMA][/TABLE]]";
            Error::Usage(format!("`fabric:{text}` is not of the form {form}"))
        };
        if parts.len() > 4 || parts.iter().any(|part| matches!(*part, "" | "." | "..")) {
            return Err(wrong());
        }
        let mut parts = parts.into_iter().map(NamePattern::new);
        Ok(Self {
            workspace: parts.next().ok_or_else(wrong)??,
            lakehouse: parts.next().transpose()?,
            tables: TablePattern(parts.collect::<Result<_>>()?),
        })
    }

    fn parts(&self) -> impl Iterator<Item = &NamePattern> {
        [&self.workspace].into_iter().chain(&self.lakehouse).chain(&self.tables.0)
    }
}

impl From<PathBuf> for Target {
    fn from(folder: PathBuf) -> Self {
        Self(Kind::Local(folder))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        let is_scheme = scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric());
        let kind = match scheme.to_ascii_lowercase().as_str() {
            _ if text.trim().is_empty() => return Err(Error::Usage("a target is empty".into())),
            "fabric" => Kind::Fabric(FabricTarget::parse(rest)?),
            "file" if rest.starts_with('/') => {
                let folder = parse_url(text)?.to_file_path();
                let wrong = |()| Error::Usage(format!("`{text}` is not a folder on this machine"));
                Kind::Local(folder.map_err(wrong)?)
            }
            _ if !is_scheme || !rest.starts_with("//") => Kind::Local(from_home(text.as_ref())),
            "abfss" | "abfs" | "az" | "https" | "http" => Kind::Url(parse_url(text)?),
            _ => {
                return Err(Error::Usage(format!(
                    "{scheme}:// is not supported: give a folder, a fabric: name, or an abfss://, \
                     https:// or az:// URL"
                )));
            }
        };
        Ok(Self(kind))
    }
}

/// Errors leave out the text, which may hold a signature.
fn parse_url(text: &str) -> Result<Url> {
    let wrong = |problem: &str| Error::Usage(format!("a target's URL {problem}"));
    let url = Url::parse(text).map_err(|error| wrong(&format!("is malformed: {error}")))?;
    if let Some(name) = name_in_portal(&url) {
        return Err(wrong(&format!("is a page of Fabric's portal: write {name}")));
    }
    if url.password().is_some() {
        return Err(wrong("holds a password: put credentials in the environment"));
    }
    if url.fragment().is_some() {
        return Err(wrong("holds `#`: write it as %23"));
    }
    if url.query().is_some() && !url.query_pairs().any(|(name, _)| name == "sig") {
        return Err(wrong("has a query that is not a shared access signature: write `?` as %3F"));
    }
    let path = percent_decode_str(url.path()).decode_utf8().map_err(|_| wrong("is not UTF-8"))?;
    if path.split(['/', '\\']).any(|part| matches!(part, "." | "..")) {
        return Err(wrong("hides `.` or `..` in its path"));
    }
    Ok(url)
}

/// What the portal's address bar shows, as a `fabric:` name.
fn name_in_portal(url: &Url) -> Option<String> {
    url.host_str().filter(|host| ["app.fabric.microsoft.com", "app.powerbi.com"].contains(host))?;
    let parts: Vec<&str> = url.path_segments()?.collect();
    let id_after = |word| {
        let pair = parts.windows(2).find(|pair| pair[0] == word)?;
        Uuid::try_parse(pair[1]).ok()
    };
    Some(match (id_after("groups"), id_after("lakehouses")) {
        (Some(workspace), Some(lakehouse)) => format!("fabric:{workspace}/{lakehouse}"),
        (Some(workspace), None) if parts.len() <= 3 => format!("fabric:{workspace}"),
        _ => "fabric:WORKSPACE[/LAKEHOUSE]".into(),
    })
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Local(folder) => folder.display().fmt(formatter),
            Kind::Url(url) => formatter.write_str(&url[..url::Position::AfterPath]),
            Kind::Fabric(target) => {
                let parts: Vec<&str> = target.parts().map(|part| part.text.as_str()).collect();
                write!(formatter, "fabric:{}", parts.join("/"))
            }
        }
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str) -> Target {
        text.parse().unwrap()
    }

    #[test]
    fn a_signature_is_never_shown() {
        let signed = target("https://a.blob.core.windows.net/c/t?sv=1&sig=hush");
        assert_eq!(format!("{signed:?}"), "https://a.blob.core.windows.net/c/t");
        let error = "https://a b/c?sig=hush".parse::<Target>().unwrap_err();
        assert!(!error.to_string().contains("hush"));
    }

    #[test]
    fn only_wildcards_make_a_glob() {
        assert!(target("fabric:*").is_fabric_glob() && target("fabric:a/b/t?").is_fabric_glob());
        assert!(!target("fabric:Sales [Prod]/b").is_fabric_glob());
        assert!(!target("data/*").is_fabric_glob() && !target(r"C:\data").is_remote());
    }

    #[test]
    fn a_page_of_the_portal_is_refused_with_its_name() {
        let (workspace, lakehouse) = (Uuid::from_u128(1), Uuid::from_u128(2));
        let page = format!(
            "https://app.fabric.microsoft.com/groups/{workspace}/lakehouses/{lakehouse}?experience=x"
        );
        let error = page.parse::<Target>().unwrap_err().to_string();
        assert!(error.ends_with(&format!("write fabric:{workspace}/{lakehouse}")), "{error}");
    }

    #[test]
    fn malformed_targets_are_usage_errors() {
        for text in [
            "",
            "fabric:",
            "fabric://a",
            "fabric:a/b/c/d/e",
            "s3://bucket/t",
            "az://c/a%2F..%2Fb",
            "az://c/a#b",
            "az://c/a?b",
        ] {
            assert!(text.parse::<Target>().unwrap_err().is_usage(), "{text}");
        }
    }
}
