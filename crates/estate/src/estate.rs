//! The way in: targets to tables, with networking started only if one needs it.

pub(crate) mod browse;
pub(crate) mod locations;
pub(crate) mod notebooks;
mod programs;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use url::Url;

use crate::explore::{Exploration, explore};
use crate::fabric::{Api, FabricLakehouse, Scheduler, Selection, Tenant};
use crate::net::Network;
use crate::search::{self, Finding, Knows, Place, Start};
use crate::settings::parse_endpoint;
use crate::storage::{Address, Container, OneLake, RemoteTree, Service};
use crate::target::Kind;
use crate::{
    Audience, Check, Discovery, Error, Filter, Remark, Result, Settings, Target, doctor, local,
};
use lakewarden_store::parallel;
use lakewarden_store::parallel::CORES;

const MOST_REQUESTS: usize = 4096;
/// Each has threads of its own.
pub(crate) const TARGETS_AT_ONCE: usize = 16;
const LONGEST_JOB: Duration = Duration::from_secs(14 * 24 * 3600);

pub struct Estate {
    settings: Settings,
    remote: OnceLock<Result<Remote>>,
    /// Those that have been claimed by their ids, which never come to mean another item.
    claimed: Mutex<HashMap<String, FabricLakehouse>>,
}

struct Remote {
    api: Arc<Api>,
    scheduler: Arc<Scheduler>,
}

impl Estate {
    pub fn new(settings: Settings) -> Result<Self> {
        if !(1..=MOST_REQUESTS).contains(&settings.max_requests) {
            return Err(Error::Usage(format!(
                "the request limit must be from 1 to {MOST_REQUESTS}"
            )));
        }
        if settings.job_timeout > LONGEST_JOB {
            return Err(Error::Usage("the time allowed for a job must be at most 14 days".into()));
        }
        for (name, url) in
            [("Fabric's URL", &settings.fabric_url), ("OneLake's URL", &settings.onelake_url)]
        {
            url.as_ref().map(|url| parse_endpoint(name, url.as_str())).transpose()?;
        }
        Ok(Self { settings, remote: OnceLock::new(), claimed: Mutex::default() })
    }

    /// Finds the tables of all targets. What cannot be searched is a failure, and stops nothing else.
    pub fn discover(&self, targets: &[Target], filter: &Filter) -> Discovery {
        self.rediscover(targets, filter, &|_| false)
    }

    /// As [`Estate::discover`], but does not ask about the log of a table that the caller knows.
    pub fn rediscover(&self, targets: &[Target], filter: &Filter, knows: Knows<'_>) -> Discovery {
        Discovery::gather(targets, self.search(&Resolver::new(self), targets, knows), filter)
    }

    /// As [`Estate::discover`], and also lists lakehouses and checks every shortcut.
    pub fn explore(&self, targets: &[Target], filter: &Filter) -> Exploration {
        let resolver = Resolver::new(self);
        let found = self.search(&resolver, targets, &|_| false);
        explore(targets, found, filter, resolver.tenant.get(), self.threads(targets).max(*CORES))
    }

    /// An access token, without its scheme.
    pub fn token(&self, audience: Audience) -> Result<String> {
        let network = &self.remote().map_err(Error::Failed)?.api.network;
        let header = network.block_on(network.tokens.get(audience, None)).map_err(Error::Failed)?;
        Ok(String::from_utf8_lossy(header.as_bytes()).trim_start_matches("Bearer ").to_owned())
    }

    fn search(
        &self,
        resolver: &Resolver<'_>,
        targets: &[Target],
        knows: Knows<'_>,
    ) -> Vec<Vec<Finding>> {
        let starts = |target| match resolver.resolve(target) {
            Resolved::Folder(start) => vec![start],
            Resolved::Fabric(tenant, Selection { lakehouses, findings }) => {
                let mut starts =
                    parallel::map(&lakehouses, self.settings.max_requests, |lakehouse| {
                        tenant.open(lakehouse).start
                    });
                starts.extend(findings.into_iter().map(Err));
                starts
            }
        };
        let threads = self.threads(targets);
        search::search(parallel::map(targets, threads.min(TARGETS_AT_ONCE), starts), threads, knows)
    }

    /// Checks access to each target. Only `write_test` changes anything: a scratch folder.
    pub fn doctor(&self, targets: &[Target], write_test: bool) -> Vec<Check> {
        doctor::examine(&Resolver::new(self), targets, write_test, self.threads(targets))
    }

    fn threads(&self, targets: &[Target]) -> usize {
        if targets.iter().any(Target::is_remote) { self.settings.max_requests } else { 1 }
    }

    fn remote(&self) -> std::result::Result<&Remote, String> {
        let connect = || {
            let api = Arc::new(Api::new(Arc::new(Network::new(&self.settings)?), &self.settings)?);
            Ok(Remote {
                scheduler: Arc::new(Scheduler::new(api.clone(), self.settings.job_timeout)),
                api,
            })
        };
        self.remote.get_or_init(connect).as_ref().map_err(Error::to_string)
    }
}

impl fmt::Debug for Estate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Estate").field(&self.settings).finish()
    }
}

pub(crate) enum Resolved<'a> {
    Folder(Start),
    Fabric(&'a Tenant, Selection),
}

/// Remembers what Fabric listed for the length of one call, so that no list grows stale.
pub(crate) struct Resolver<'a> {
    estate: &'a Estate,
    tenant: OnceLock<Tenant>,
}

impl<'a> Resolver<'a> {
    fn new(estate: &'a Estate) -> Self {
        Self { estate, tenant: OnceLock::new() }
    }

    pub fn resolve(&self, target: &Target) -> Resolved<'_> {
        let resolved = match &target.0 {
            Kind::Local(folder) => Ok(Resolved::Folder(local::start(folder))),
            Kind::Url(url) => self.resolve_url(target, url),
            Kind::Fabric(names) => OneLake::configured(&self.estate.settings).and_then(|onelake| {
                let tenant = self.tenant()?;
                Ok(Resolved::Fabric(tenant, tenant.by_name(target, names, &onelake)))
            }),
        };
        resolved.unwrap_or_else(|reason| {
            Resolved::Folder(Err(Finding::Failure(Remark::about(target, reason))))
        })
    }

    fn resolve_url(&self, target: &Target, url: &Url) -> std::result::Result<Resolved<'_>, String> {
        let Address { service, container, path } = Address::resolve(url, &self.estate.settings)?;
        match service {
            Service::OneLake(onelake) => {
                let tenant = self.tenant()?;
                Ok(Resolved::Fabric(tenant, tenant.by_url(target, &onelake, &container, &path)))
            }
            Service::Azure { endpoint, auth, location } => {
                let network = self.estate.remote()?.api.network.clone();
                let container = Arc::new(Container::azure(network, &endpoint, &container, auth));
                let tree = RemoteTree {
                    container,
                    root: String::new(),
                    location,
                    asks_for_markers: false,
                    jobs: None,
                };
                Ok(Resolved::Folder(Place::root(Arc::new(tree)).descend(&path)))
            }
        }
    }

    fn tenant(&self) -> std::result::Result<&Tenant, String> {
        let Remote { api, scheduler } = self.estate.remote()?;
        Ok(self.tenant.get_or_init(|| {
            Tenant::new(api.clone(), scheduler.clone(), self.estate.settings.admin)
        }))
    }
}
