use std::num::NonZeroU16;

use clap::Args;
use lakewarden_estate::{Settings, SignIn};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::document::suggest;
use super::values::Age;

// The skipped fields are flags only of the commands that they mean something to.
#[derive(Debug, Default, Args, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default)]
#[command(next_help_heading = "Fabric and Azure")]
pub struct AccessOptions {
    /// auto, cli, service-principal, managed-identity or token [default: auto]
    #[arg(long, env = "LAKEWARDEN_SIGN_IN", value_name = "METHOD")]
    #[serde(deserialize_with = "method")]
    #[schemars(with = "Option<String>")]
    sign_in: Option<String>,
    /// List the whole tenant as a Fabric administrator, and report workspaces that cannot be opened
    #[arg(skip)]
    admin: Option<bool>,
    /// Requests in flight, over all tables [default: 64]
    #[arg(long, env = "LAKEWARDEN_MAX_REQUESTS", value_name = "N")]
    max_requests: Option<NonZeroU16>,
    /// Table maintenance jobs that run in Fabric at once [default: 2]
    #[arg(skip)]
    pub fabric_jobs: Option<NonZeroU16>,
    /// How long to wait for one such job [default: 6h]
    #[arg(skip)]
    pub job_timeout: Option<Age>,
    /// The front end's way to sign in, which takes the place of `auto` and `cli`.
    #[arg(skip)]
    #[serde(skip)]
    pub(super) tokens: Option<SignIn>,
}

// For the commands that search a tenant.
#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Fabric and Azure")]
pub struct TenantOptions {
    #[command(flatten)]
    pub access: AccessOptions,
    /// List the whole tenant as a Fabric administrator, and report workspaces that cannot be opened
    #[arg(long, env = "LAKEWARDEN_ADMIN", value_parser = clap::builder::BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    admin: Option<bool>,
}

impl From<TenantOptions> for AccessOptions {
    fn from(TenantOptions { access, admin }: TenantOptions) -> Self {
        Self { admin, ..access }
    }
}

impl AccessOptions {
    pub fn settings(&self, file: &Self) -> anyhow::Result<Settings> {
        let mut settings = Settings::from_env()?;
        for layer in [file, self] {
            if let Some(method) = layer.sign_in.as_ref().filter(|method| !method.is_empty()) {
                settings.sign_in = method.parse()?;
            }
            settings.admin = layer.admin.unwrap_or(settings.admin);
            settings.max_requests =
                layer.max_requests.map_or(settings.max_requests, |count| count.get().into());
            settings.job_timeout = layer.job_timeout.map_or(settings.job_timeout, |age| age.0);
        }
        if let (SignIn::Auto | SignIn::Cli, Some(tokens)) = (&settings.sign_in, &file.tokens) {
            settings.sign_in = tokens.clone();
        }
        Ok(settings)
    }
}

fn method<'de, D: Deserializer<'de>>(source: D) -> Result<Option<String>, D::Error> {
    const METHODS: [&str; 5] = ["auto", "cli", "service-principal", "managed-identity", "token"];
    match String::deserialize(source)? {
        text if text.is_empty() || text.parse::<SignIn>().is_ok() => Ok(Some(text)),
        text => {
            Err(serde::de::Error::custom(format!("unknown method; {}", suggest(&text, &METHODS))))
        }
    }
}
