//! Maintenance on Spark's executors: the order that the driver sends, and how one is carried out.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use lakewarden_estate::{Addresses, Audience, Estate, Filter, Settings, SignIn, Target};
use lakewarden_maintain::{Batch, Crew, Progress, Returned, counted};
use lakewarden_report::conceal;
use serde::{Deserialize, Serialize};

use super::Spark;
use crate::options::{File, Layers, PolicyFlags, Selected, Size};
use crate::output::Problem;

/// Each core of an executor has its own process, and the JVM has most of the memory.
const TASK_MEMORY: Size = Size(1 << 30);

/// Never logged. The driver's own credentials stay behind: only tokens and storage keys travel.
#[derive(Serialize, Deserialize)]
struct Order<B> {
    batch: B,
    /// For each of the batch's tables, with any signature.
    addresses: Vec<String>,
    terms: Terms,
    storage_token: Result<String, String>,
    fabric_token: Result<String, String>,
}

/// What is the same for every batch.
#[derive(Clone, Serialize, Deserialize)]
struct Terms {
    /// The configuration's name and text.
    file: Option<(String, String)>,
    flags: Vec<String>,
    variables: BTreeMap<String, String>,
    memory: u64,
    max_requests: usize,
}

pub struct Executors<'a> {
    spark: &'a dyn Spark,
    slots: usize,
    terms: Terms,
    settings: &'a Settings,
    addresses: Addresses<'a>,
    /// Replaced when an executor's token has run out, so that the next is new.
    signed_in: Mutex<Arc<Estate>>,
}

impl<'a> Executors<'a> {
    pub fn new(
        spark: &'a dyn Spark,
        slots: usize,
        file: &File,
        selected: &'a Selected,
    ) -> anyhow::Result<Self> {
        let is_for_storage = |name: &str| {
            name.starts_with("AZURE_STORAGE_")
                || ["LAKEWARDEN_FABRIC_URL", "LAKEWARDEN_ONELAKE_URL"].contains(&name)
        };
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let terms = Terms {
            file: file.source.clone(),
            flags: selected.policy_flags.clone(),
            variables: variables.filter(|(name, _)| is_for_storage(name)).collect(),
            memory: selected.memory_limit.unwrap_or(TASK_MEMORY).0,
            max_requests: selected.settings.max_requests,
        };
        let settings = &selected.settings;
        let estate = Estate::new(settings.clone())?;
        let addresses = estate.addresses(&selected.targets);
        Ok(Self { spark, slots, terms, settings, addresses, signed_in: Mutex::new(estate.into()) })
    }

    fn order<'b>(&self, batch: &'b Batch) -> Result<Order<&'b Batch>, String> {
        let targets = batch.locations().map(|it| self.addresses.of(it));
        let targets = targets.collect::<Result<Vec<_>, _>>().map_err(|it| it.to_string())?;
        let estate = self.signed_in.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let audiences: Vec<_> = targets.iter().flat_map(|it| estate.audiences(it)).collect();
        let token = |audience| match audiences.contains(&audience) {
            true => estate.token(audience).map_err(|error| error.to_string()),
            false => Err("the driver sent no token".into()),
        };
        Ok(Order {
            batch,
            addresses: targets.iter().map(Target::with_signature).collect(),
            terms: self.terms.clone(),
            storage_token: token(Audience::Storage),
            fabric_token: token(Audience::Fabric),
        })
    }
}

impl Crew for Executors<'_> {
    fn size(&self) -> usize {
        self.slots
    }

    fn carry_out(&self, batch: &Batch) -> Result<Returned, String> {
        let order = serde_json::to_string(&self.order(batch)?).map_err(|it| it.to_string())?;
        let label = format!("Lakewarden: {}", counted(batch.locations().len(), "table"));
        let reply = self.spark.run_task(order, &label)?;
        let returned: Returned = serde_json::from_str(&reply).map_err(|it| it.to_string())?;
        if returned.was_cut_short {
            let estate = Estate::new(self.settings.clone()).map_err(|it| it.to_string())?;
            *self.signed_in.lock().unwrap_or_else(PoisonError::into_inner) = estate.into();
        }
        Ok(returned)
    }
}

/// An executor cannot renew a token. Being asked for one a second time shows that it is about to
/// expire or was refused, so the work stops in good order and the driver sends the rest again.
#[derive(Default)]
struct Lease {
    requests: [AtomicU32; 2],
    has_ended: AtomicBool,
}

impl Progress for Lease {
    fn should_stop(&self) -> bool {
        self.has_ended.load(Relaxed)
    }
}

/// The executor's half. `may_be_repeat` says that another attempt at the order may have run.
pub fn carry_out(order: &str, may_be_repeat: bool) -> Result<String, Problem> {
    let _process = crate::prepare_process(false);
    let unreadable = |_| anyhow::anyhow!("the driver has another version of Lakewarden");
    let returned = serde_json::from_str::<Order<Batch>>(order)
        .map_err(unreadable)?
        .carry_out(may_be_repeat)?;
    Ok(serde_json::to_string(&returned).map_err(anyhow::Error::from)?)
}

impl Order<Batch> {
    fn carry_out(self, may_be_repeat: bool) -> anyhow::Result<Returned> {
        let Self { batch, addresses, terms, storage_token, fabric_token } = self;
        let tokens = [storage_token, fabric_token];
        tokens.iter().flatten().for_each(|token| conceal(token));
        let lease = Arc::new(Lease::default());
        let asked = lease.clone();
        let sign_in = SignIn::Callback(Arc::new(move |audience| {
            let position = usize::from(audience == Audience::Fabric);
            let token = tokens[position].clone()?;
            asked.has_ended.fetch_or(asked.requests[position].fetch_add(1, Relaxed) > 0, Relaxed);
            Ok(token)
        }));
        let max_requests = terms.max_requests;
        let settings =
            Settings { sign_in, max_requests, ..Settings::from_variables(terms.variables)? };

        let file = terms.file.map(|(name, text)| File::parse(name, text)).transpose()?;
        let flags = PolicyFlags::from_words(&terms.flags)?;
        let policies = Layers::new(&file.unwrap_or_default(), flags, None)?;
        let targets = addresses.iter().map(|it| it.parse()).collect::<Result<Vec<Target>, _>>()?;
        let mut limits = crate::maintain::limits(Some(Size(terms.memory)))?;
        if targets.iter().any(Target::is_remote) {
            limits.tables_at_once = limits.remote_tables_at_once(max_requests);
        }
        let estate = Estate::new(settings)?;
        let discovery = estate.discover(&targets, &Filter::new(&[], &[])?);
        Ok(batch.carry_out(discovery, &policies, limits, lease.as_ref(), may_be_repeat))
    }
}
