//! Every setting that the engine knows, and the values that it accepts.

pub const ANSI: &str = "spark.sql.ansi.enabled";
pub const AUTO_MERGE: &str = "spark.databricks.delta.schema.autoMerge.enabled";
pub const CASE_SENSITIVE: &str = "spark.sql.caseSensitive";
pub const DATES_READ: &str = "spark.sql.parquet.datetimeRebaseModeInRead";
pub const INT96_READ: &str = "spark.sql.parquet.int96RebaseModeInRead";
pub const MAP_KEYS: &str = "spark.sql.mapKeyDedupPolicy";
pub const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";
pub const RETENTION_CHECK: &str = "spark.databricks.delta.retentionDurationCheck.enabled";
pub const TIME_PARSER: &str = "spark.sql.legacy.timeParserPolicy";
pub const TIME_ZONE: &str = "spark.sql.session.timeZone";
pub const VORDER: [&str; 2] =
    ["spark.sql.parquet.vorder.enabled", "spark.sql.parquet.vorder.default"];

/// What a setting may be. The first value of each is its default.
#[derive(Clone, Copy)]
pub enum Values {
    /// Spark has no others.
    Any(&'static [&'static str]),
    /// Spark's other values give results that the engine does not implement.
    Only(&'static [&'static str]),
    Number(&'static str),
    Text(&'static str),
    Zone(&'static str),
}

use Values::{Any, Number, Only, Text, Zone};

const OFF: Values = Any(&["false", "true"]);
const ON: Values = Any(&["true", "false"]);
const FALSE: Values = Only(&["false"]);
const TRUE: Values = Only(&["true"]);

/// A write need not obey it: a file names its calendar, so both read back as the same dates.
const CALENDAR: Values = Only(&["CORRECTED", "LEGACY"]);

/// Some only tell Spark to let a fault pass, such as a corrupt file or a narrowing assignment.
/// They are accepted, and the fault is still an error.
pub const ENGINE: &[(&str, Values)] = &[
    (ANSI, OFF),
    (AUTO_MERGE, OFF),
    (CASE_SENSITIVE, OFF),
    (OVERWRITE_MODE, Any(&["STATIC", "DYNAMIC"])),
    (RETENTION_CHECK, ON),
    (TIME_PARSER, Only(&["CORRECTED", "LEGACY"])),
    (TIME_ZONE, Zone("UTC")),
    (VORDER[0], OFF),
    (VORDER[1], OFF),
    ("spark.databricks.delta.formatCheck.enabled", ON),
    ("spark.databricks.delta.optimizeWrite.enabled", OFF),
    ("spark.microsoft.delta.optimizeWrite.enabled", OFF),
    ("spark.sql.adaptive.enabled", ON),
    ("spark.sql.autoBroadcastJoinThreshold", Text("10485760b")),
    ("spark.sql.catalog.spark_catalog", Only(&["org.apache.spark.sql.delta.catalog.DeltaCatalog"])),
    ("spark.sql.crossJoin.enabled", TRUE),
    ("spark.sql.decimalOperations.allowPrecisionLoss", TRUE),
    ("spark.sql.execution.arrow.useLargeVarTypes", FALSE),
    ("spark.sql.extensions", Only(&["io.delta.sql.DeltaSparkSessionExtension"])),
    ("spark.sql.files.ignoreCorruptFiles", OFF),
    ("spark.sql.files.ignoreMissingFiles", OFF),
    ("spark.sql.groupByAliases", TRUE),
    ("spark.sql.groupByOrdinal", TRUE),
    (MAP_KEYS, Any(&["EXCEPTION", "LAST_WIN"])),
    ("spark.sql.orderByOrdinal", TRUE),
    (DATES_READ, CALENDAR),
    ("spark.sql.parquet.datetimeRebaseModeInWrite", CALENDAR),
    (INT96_READ, CALENDAR),
    ("spark.sql.parquet.int96RebaseModeInWrite", CALENDAR),
    ("spark.sql.parquet.mergeSchema", FALSE),
    ("spark.sql.shuffle.partitions", Number("200")),
    ("spark.sql.sources.default", Only(&["delta"])),
    ("spark.sql.storeAssignmentPolicy", Only(&["ANSI", "LEGACY"])),
    ("spark.sql.timestampType", Only(&["TIMESTAMP_LTZ"])),
    ("spark.sql.variable.substitute", TRUE),
];

/// PySpark reads these and obeys them itself, in a notebook or around a UDF.
pub const PYTHON: &[(&str, Values)] = &[
    ("spark.connect.session.planCompression.defaultAlgorithm", Only(&["NONE"])),
    ("spark.connect.session.planCompression.threshold", Number("-1")),
    ("spark.sql.connect.serverStacktrace.enabled", OFF),
    ("spark.sql.execution.arrow.maxRecordsPerBatch", Number("10000")),
    ("spark.sql.execution.arrow.pyspark.selfDestruct.enabled", OFF),
    ("spark.sql.execution.pandas.convertToArrowArraySafely", ON),
    ("spark.sql.execution.pandas.inferPandasDictAsMap", OFF),
    ("spark.sql.execution.pandas.structHandlingMode", Any(&["legacy", "row", "dict"])),
    ("spark.sql.execution.pyspark.binaryAsBytes", ON),
    ("spark.sql.execution.pythonUDF.arrow.enabled", OFF),
    ("spark.sql.execution.pythonUDF.pandas.intToDecimalCoercionEnabled", OFF),
    ("spark.sql.execution.pythonUDTF.arrow.enabled", OFF),
    ("spark.sql.legacy.execution.pandas.groupedMap.assignColumnsByName", ON),
    ("spark.sql.pyspark.inferNestedDictAsStruct.enabled", OFF),
    ("spark.sql.pyspark.jvmStacktrace.enabled", OFF),
    ("spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled", OFF),
    ("spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled", OFF),
    ("spark.sql.repl.eagerEval.enabled", OFF),
    ("spark.sql.repl.eagerEval.maxNumRows", Number("20")),
    ("spark.sql.repl.eagerEval.truncate", Number("20")),
    ("spark.sql.session.localRelationBatchOfChunksSizeBytes", Number("268435456")),
    ("spark.sql.session.localRelationCacheThreshold", Number("1048576")),
    ("spark.sql.session.localRelationChunkSizeBytes", Number("16777216")),
    ("spark.sql.session.localRelationChunkSizeRows", Number("10000")),
    ("spark.sql.session.localRelationSizeLimit", Number("3221225472")),
];

/// Other spellings: the start of each, and what replaces it.
pub const ALIASES: &[(&str, &str)] = &[
    ("spark.microsoft.delta.properties.", "spark.databricks.delta.properties."),
    ("spark.microsoft.delta.schema.", "spark.databricks.delta.schema."),
    ("spark.sql.legacy.avro.", "spark.sql.avro."),
    ("spark.sql.legacy.parquet.datetimeRebase", "spark.sql.parquet.datetimeRebase"),
    ("spark.sql.legacy.parquet.int96Rebase", "spark.sql.parquet.int96Rebase"),
];

/// The beginnings of keys that writes read as they are.
pub const COMMITTED: &[&str] = &[
    "spark.databricks.delta.commitInfo.userMetadata",
    "spark.databricks.delta.properties.defaults.",
];

/// The beginnings of keys that only change how fast Spark is, or how it lays out files.
pub const TUNING: &[&str] = &[
    "mapreduce.fileoutputcommitter.algorithm.",
    "parquet.block.size",
    "parquet.enable.summary-metadata",
    "spark.databricks.delta.autoCompact.",
    "spark.databricks.delta.autoOptimize.",
    "spark.databricks.delta.checkpoint.",
    "spark.databricks.delta.merge.",
    "spark.databricks.delta.optimize.",
    "spark.databricks.delta.optimizeWrite.",
    "spark.databricks.delta.snapshotPartitions",
    "spark.databricks.delta.stats.",
    "spark.databricks.delta.vacuum.logging.",
    "spark.databricks.delta.vacuum.parallelDelete.",
    "spark.databricks.io.cache.",
    "spark.microsoft.delta.autoCompact.",
    "spark.microsoft.delta.merge.lowShuffle.",
    "spark.microsoft.delta.optimize.",
    "spark.microsoft.delta.optimizeWrite.",
    "spark.microsoft.delta.parallelSnapshotLoading.",
    "spark.microsoft.delta.snapshot.",
    "spark.microsoft.delta.stats.",
    "spark.microsoft.delta.targetFileSize.",
    "spark.sql.adaptive.",
    "spark.sql.analyzer.maxIterations",
    "spark.sql.avro.",
    "spark.sql.broadcastTimeout",
    "spark.sql.cbo.",
    "spark.sql.codegen.",
    "spark.sql.constraintPropagation.",
    "spark.sql.debug.",
    "spark.sql.execution.arrow.enabled",
    "spark.sql.execution.arrow.fallback.",
    "spark.sql.execution.arrow.max",
    "spark.sql.execution.arrow.pyspark.",
    "spark.sql.execution.pyspark.udf.",
    "spark.sql.files.maxPartition",
    "spark.sql.files.maxRecordsPerFile",
    "spark.sql.files.minPartitionNum",
    "spark.sql.files.openCostInBytes",
    "spark.sql.inMemoryColumnarStorage.",
    "spark.sql.join.preferSortMergeJoin",
    "spark.sql.maxPlanStringLength",
    "spark.sql.optimizer.",
    "spark.sql.parquet.compression.codec",
    "spark.sql.parquet.enableVectorizedReader",
    "spark.sql.parquet.filterPushdown",
    "spark.sql.parquet.native.",
    "spark.sql.parquet.outputTimestampType",
    "spark.sql.parquet.vorder.",
    "spark.sql.parquet.writeLegacyFormat",
    "spark.sql.pivotMaxValues",
    "spark.sql.sources.commitProtocolClass",
    "spark.sql.sources.parallelPartitionDiscovery.",
    "spark.sql.statistics.",
    "spark.sql.streaming.",
    "spark.sql.warehouse.dir",
];

/// Keys outside these change no result: they size a cluster, or are the user's own variables.
pub const RESERVED: &[&str] = &[
    "delta.",
    "fs.",
    "hive.",
    "mapreduce.",
    "parquet.",
    "spark.databricks.",
    "spark.delta.",
    "spark.hadoop.",
    "spark.hive.",
    "spark.microsoft.",
    "spark.sql.",
];

impl Values {
    pub fn default(self) -> Option<&'static str> {
        match self {
            Any(values) | Only(values) => values.first().copied(),
            Number(value) | Text(value) | Zone(value) => Some(value),
        }
    }
}
