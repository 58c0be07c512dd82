//! Where the services are, and how to sign in to them.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use url::{Host, Url};

use crate::{Error, Result};

/// What a token is for. Fabric's API and storage accept different ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Fabric,
    Storage,
}

/// Returns a current token, or the reason why it cannot. It may block.
pub type TokenCallback = Arc<dyn Fn(Audience) -> std::result::Result<String, String> + Send + Sync>;

#[derive(Clone, Default)]
pub enum SignIn {
    /// A given token, else a service principal, else the Azure CLI. Never a managed identity.
    #[default]
    Auto,
    Cli,
    ServicePrincipal,
    ManagedIdentity,
    Token,
    /// For code inside Fabric, which gets its tokens from `notebookutils`.
    Callback(TokenCallback),
}

impl SignIn {
    fn name(&self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cli => "cli",
            Self::ServicePrincipal => "service-principal",
            Self::ManagedIdentity => "managed-identity",
            Self::Token => "token",
            Self::Callback(_) => "callback",
        }
    }
}

impl FromStr for SignIn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all =
            [Self::Auto, Self::Cli, Self::ServicePrincipal, Self::ManagedIdentity, Self::Token];
        let names = all.each_ref().map(Self::name).join(", ");
        all.into_iter()
            .find(|method| method.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| Error::Usage(format!("the way to sign in must be one of {names}")))
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[derive(Debug, Clone)]
pub struct Settings {
    /// Requests in flight over all hosts.
    pub max_requests: usize,
    /// Lists workspaces through the admin API, and reports those that cannot be opened.
    pub admin: bool,
    pub sign_in: SignIn,
    /// Fabric's REST API, in place of the public one.
    pub fabric_url: Option<Url>,
    /// A regional or private OneLake endpoint, in place of the global one.
    pub onelake_url: Option<Url>,
    /// How long to wait for one Spark job.
    pub job_timeout: Duration,
    pub credentials: Credentials,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_requests: 64,
            admin: false,
            sign_in: SignIn::Auto,
            fabric_url: None,
            onelake_url: None,
            job_timeout: Duration::from_secs(6 * 3600),
            credentials: Credentials::default(),
        }
    }
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        Self::from_variables(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }))
    }

    /// Reads these variables as if they were the environment. An empty one counts as unset.
    pub fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let is_ours = |name: &str| {
            ["LAKEWARDEN_", "AZURE_", "IDENTITY_"].iter().any(|prefix| name.starts_with(prefix))
        };
        let credentials = Credentials(
            variables
                .into_iter()
                .filter(|(name, value)| is_ours(name) && !value.trim().is_empty())
                .map(|(name, value)| (name, value.trim().to_owned()))
                .collect(),
        );
        Ok(Self {
            sign_in: credentials.get("LAKEWARDEN_SIGN_IN").unwrap_or("auto").parse()?,
            fabric_url: credentials.endpoint("LAKEWARDEN_FABRIC_URL")?,
            onelake_url: credentials.endpoint("LAKEWARDEN_ONELAKE_URL")?,
            credentials,
            ..Self::default()
        })
    }
}

/// The variables that hold secrets and say where to use them. They are read only when needed.
#[derive(Clone, Default)]
pub struct Credentials(HashMap<String, String>);

impl Credentials {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn endpoint(&self, name: &str) -> Result<Option<Url>> {
        self.get(name).map(|text| parse_endpoint(name, text)).transpose()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}

/// An address that tokens may go to: HTTPS, or plain HTTP on this machine.
pub(crate) fn parse_endpoint(setting: &str, text: &str) -> Result<Url> {
    let wrong = |problem: &str| Error::Usage(format!("{setting} {problem}"));
    let url = Url::parse(text).map_err(|error| wrong(&format!("is not a URL: {error}")))?;
    if !is_private(&url) {
        return Err(wrong("must start with https://, unless it is on this machine"));
    }
    if url.query().is_some() || url.password().is_some() || !url.username().is_empty() {
        return Err(wrong("must not hold a query, a user name or a password"));
    }
    Ok(url)
}

/// Whether nobody on the network can read what is sent there.
pub fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
