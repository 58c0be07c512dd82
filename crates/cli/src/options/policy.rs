use std::num::{NonZeroU64, NonZeroUsize};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use lakewarden_maintain::{Origin, PartitionFilter, Pin, Policy, Setting, Step, VOrder, Verify};
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Age, Percent, Size, Spelt, word};

#[derive(Debug, Clone, Default, Args, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default)]
#[command(next_help_heading = "Policy")]
pub struct PolicyOptions {
    /// Run only these steps: optimize, vacuum, checkpoint, clean-log
    #[arg(long, env = "LAKEWARDEN_ONLY", value_name = "STEPS", value_delimiter = ',', value_parser = word::<Step>)]
    only: Option<Vec<Step>>,
    /// How long removed files are kept [default: each table's own setting, usually 7d]
    #[arg(long, env = "LAKEWARDEN_RETAIN", value_name = "DURATION")]
    retain: Option<Age>,
    /// Consent to a retention shorter than a table's own
    #[arg(long, env = "LAKEWARDEN_ALLOW_SHORT_RETENTION", value_parser = clap::builder::BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    allow_short_retention: Option<bool>,
    /// How old a file that no commit names must be; must exceed your longest write [default: 7d]
    #[arg(long, env = "LAKEWARDEN_ORPHAN_AGE", value_name = "DURATION")]
    orphan_age: Option<Age>,
    /// The size of compacted files [default: delta.targetFileSize, else 128MiB to 1GiB]
    #[arg(long, env = "LAKEWARDEN_TARGET_SIZE", value_name = "SIZE")]
    target_size: Option<Size>,
    /// Compact a partition once it has this many files under half the target [default: 2]
    #[arg(long, env = "LAKEWARDEN_MIN_SMALL_FILES", value_name = "N")]
    min_small_files: Option<NonZeroUsize>,
    /// Purge a file with more than this share of its rows deleted [default: 5%]
    #[arg(long, env = "LAKEWARDEN_MAX_DELETED", value_name = "PERCENT")]
    max_deleted: Option<Percent>,
    /// Checkpoint after this many commits [default: delta.checkpointInterval, usually 10]
    #[arg(long, env = "LAKEWARDEN_CHECKPOINT_INTERVAL", value_name = "N")]
    checkpoint_interval: Option<NonZeroU64>,
    /// V-Ordered data: preserve (Fabric compacts it), skip, drop (compact it here) or add (Fabric
    /// also rewrites tables that lack it) [default: preserve]
    #[arg(long, env = "LAKEWARDEN_VORDER", value_name = "MODE", value_parser = word::<VOrder>)]
    vorder: Option<VOrder>,
    /// Sort rewritten data by these columns, so that filters on any of them skip files
    #[arg(long, env = "LAKEWARDEN_ZORDER", value_name = "COLUMNS", value_delimiter = ',')]
    zorder: Option<Vec<String>>,
    /// Also rewrite files that were clustered by other columns
    #[arg(long, env = "LAKEWARDEN_RECLUSTER", value_parser = clap::builder::BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    recluster: Option<bool>,
    /// Rewrite every file that has deleted rows or dropped columns
    #[arg(long, env = "LAKEWARDEN_PURGE", value_parser = clap::builder::BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    purge: Option<bool>,
    /// Rewrite only these partitions, as in "year >= 2024 and region in (EU, US)"
    #[arg(long, env = "LAKEWARDEN_PARTITIONS", value_name = "FILTER")]
    partitions: Option<Spelt<PartitionFilter>>,
    /// Rewrite large files whose row groups average under half this many rows; 0 for none
    /// [default: 1000000]
    #[arg(long, env = "LAKEWARDEN_MIN_ROW_GROUP", value_name = "ROWS")]
    min_row_group: Option<u64>,
    /// How a rewrite is checked before its commit: quick (row counts and footers) or full (also a
    /// digest of the data) [default: quick]
    #[arg(long, env = "LAKEWARDEN_VERIFY", value_name = "MODE", value_parser = word::<Verify>)]
    verify: Option<Verify>,
    /// Keep these versions readable: numbers, RFC 3339 times or last-write
    #[arg(long, env = "LAKEWARDEN_PIN", value_name = "VERSIONS", value_delimiter = ',')]
    pin: Option<Vec<Spelt<Pin>>>,
    /// Set the table properties that the standards require, which aborts others' writes in progress
    #[arg(long, env = "LAKEWARDEN_ENFORCE", value_parser = clap::builder::BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    enforce: Option<bool>,
}

impl PolicyOptions {
    pub fn apply_to(self, policy: Policy) -> Policy {
        let zorder = self.zorder.map(|columns| {
            let names = columns.iter().map(|name| name.trim().to_owned());
            names.filter(|name| !name.is_empty()).collect()
        });
        // Asking for only some steps outranks an earlier layer's request to enforce.
        let enforce = self.enforce.unwrap_or(policy.enforce && self.only.is_none());
        Policy {
            steps: self.only.map_or(policy.steps, FromIterator::from_iter),
            retain: self.retain.map(|age| age.0).or(policy.retain),
            allow_short_retention: self
                .allow_short_retention
                .unwrap_or(policy.allow_short_retention),
            orphan_age: self.orphan_age.map_or(policy.orphan_age, |age| age.0),
            target_size: self.target_size.map(|size| size.0).or(policy.target_size),
            min_small_files: self.min_small_files.map_or(policy.min_small_files, NonZeroUsize::get),
            max_deleted_share: self
                .max_deleted
                .map_or(policy.max_deleted_share, |percent| percent.0 / 100.0),
            checkpoint_interval: self
                .checkpoint_interval
                .map(NonZeroU64::get)
                .or(policy.checkpoint_interval),
            vorder: self.vorder.unwrap_or(policy.vorder),
            zorder: zorder.unwrap_or(policy.zorder),
            recluster: self.recluster.unwrap_or(policy.recluster),
            purge: self.purge.unwrap_or(policy.purge),
            partitions: self.partitions.map(|filter| filter.0).or(policy.partitions),
            min_row_group: self.min_row_group.unwrap_or(policy.min_row_group),
            verify: self.verify.unwrap_or(policy.verify),
            pins: self.pin.map_or(policy.pins, |pins| pins.into_iter().map(|pin| pin.0).collect()),
            enforce,
            ..policy
        }
    }
}

/// The options of a call, each with the flag or variable that set it.
#[derive(Debug, Default)]
pub struct PolicyFlags {
    pub(super) options: PolicyOptions,
    pub(super) settings: Vec<Setting>,
}

impl PolicyFlags {
    /// As flags, whether flags or variables set them.
    pub fn words(&self) -> Vec<String> {
        self.settings.iter().map(|it| format!("--{}={}", it.name, it.value)).collect()
    }

    /// The flags that were typed, without their dashes.
    pub fn typed(&self) -> impl Iterator<Item = &str> {
        self.settings.iter().filter_map(|setting| setting.source.strip_prefix("--"))
    }

    /// Takes nothing from this process's variables.
    pub fn from_words(words: &[String]) -> Result<Self, clap::Error> {
        let command = Self::augment_args(Command::new("policy")).mut_args(|it| it.env(None));
        Self::from_arg_matches(&command.no_binary_name(true).try_get_matches_from(words)?)
    }
}

impl FromArgMatches for PolicyFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let setting = |argument: &Arg| {
            let (id, name) = (argument.get_id().as_str(), argument.get_long()?);
            let source = match matches.value_source(id)? {
                ValueSource::EnvVariable => argument.get_env()?.to_string_lossy().into_owned(),
                _ => format!("--{name}"),
            };
            let values: Vec<_> = matches.get_raw(id)?.map(|it| it.to_string_lossy()).collect();
            Some(Setting::new(name, values.join(","), Origin::Call, source))
        };
        let command = PolicyOptions::augment_args(Command::new("policy"));
        let settings = command.get_arguments().filter_map(setting).collect();
        Ok(Self { options: PolicyOptions::from_arg_matches(matches)?, settings })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for PolicyFlags {
    fn augment_args(command: Command) -> Command {
        PolicyOptions::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        PolicyOptions::augment_args_for_update(command)
    }
}
