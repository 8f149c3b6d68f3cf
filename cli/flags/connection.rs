//! Flags that several tools share, and those of the small tools.

use super::{Group, flag, harmless};
use crate::tool::Tool::{self, *};

const WITH_DATABASE: &[Tool] = &[
    Import,
    ImportAllTables,
    ImportMainframe,
    Export,
    Verify,
    CreateHiveTable,
    Codegen,
    Eval,
    ListTables,
    ListDatabases,
];
const NO_CLUSTER_JOB: &str = "no MapReduce job runs";

pub const CONNECTION: Group = Group {
    title: "Connection",
    tools: WITH_DATABASE,
    flags: &[
        flag(
            "connect",
            "URL",
            "a JDBC URL, postgresql://, mysql://, sqlite:FILE or odbc:DSN=NAME; for a mainframe, its host",
        ),
        flag("username", "NAME", "the account"),
        flag("password-file", "PATH", "read the password from a file, local, on HDFS or on S3"),
        flag("password-alias", "ALIAS", "read it from the JCEKS stores in hadoop.security.credential.provider.path"),
        flag("P", "", "ask for the password; without any flag, SQARROW_PASSWORD is used"),
        flag("password", "TEXT", "the password, which other users of this machine can then see"),
        flag("connection-param-file", "FILE", "a Java properties file of driver parameters"),
        flag("schema", "NAME", "the schema of tables that are named without one"),
        flag("table-hints", "HINTS", "for reading a table of SQL Server, such as NOLOCK"),
        flag("identity-insert", "", "let an export fill an identity column of SQL Server"),
        flag("relaxed-isolation", "", "read uncommitted rows on MySQL; the others have no such level"),
        flag("driver", "CLASS", "accepted for the databases whose drivers are built in"),
        flag("connection-manager", "CLASS", "accepted for Sqoop's own managers of those databases"),
        harmless("metadata-transaction-isolation-level", "LEVEL", "the catalog is read as committed"),
        harmless("oracle-escaping-disabled", "BOOLEAN", "a name is tried as it is typed, and then in capitals"),
    ],
};

pub const RUN: Group = Group {
    title: "The run",
    tools: &[Import, ImportAllTables, ImportMainframe, Export, Copy],
    flags: &[
        flag("num-mappers", "N", "connections that move rows [4]").short('m'),
        flag("memory-limit", "SIZE", "for rows in flight, sorts and lookups [1G]"),
        flag("time-zone", "ZONE", "for instants without an offset [UTC; as sqoop, the process's]"),
        flag("allow-loss", "KIND,..", "accept these kinds of loss, and count them; an error names the kind"),
        flag("strict", "", "as sqoop, fail on the loss that Sqoop's bytes build in, as sqarrow always does"),
        flag("retries", "N", "new tries of a split or a transaction after a lost connection [3]"),
        flag("max-rows-per-second", "N", "for all connections together"),
        flag("max-bytes-per-second", "SIZE", "of rows, for all connections together"),
        flag("dry-run", "", "print the plan, and move nothing"),
        flag("report", "FILE", "write the run's figures to a local file, as JSON"),
    ],
};

pub const CLUSTER: Group = Group {
    title: "On a cluster",
    tools: &[Import, ImportAllTables, ImportMainframe, Export, Copy],
    flags: &[
        flag("runner", "local|spark", "where the rows are moved [local]"),
        flag("spark-master", "URL", "yarn, spark://HOST:PORT, k8s://URL or local-cluster[..] [Spark's default]"),
        flag("spark-conf", "NAME=VALUE", "a setting of Spark's; repeatable"),
        flag("spark-worker", "FILE", "the binary to ship, or local:PATH for one that the nodes have [this one]"),
    ],
};

pub const RESUME: Group = Group {
    title: "After a failure",
    tools: &[Import, ImportMainframe, Export, Copy],
    flags: &[flag("resume", "", "keep what is finished, so that the same command does only the rest")],
};

pub const EVAL: Group = Group {
    title: "The statement",
    tools: &[Eval],
    flags: &[flag("query", "SQL", "run it, commit, and print the result").short('e')],
};

pub const INSPECT: Group =
    Group { title: "What to show", tools: &[Inspect], flags: &[flag("rows", "N", "how many of the first rows [10]")] };

pub const HELP: Group = Group {
    title: "Other forms of help",
    tools: &[Help],
    flags: &[flag("generate", "bash|zsh|fish|man", "print a shell's completions, or the man page")],
};

pub const COMMON: Group = Group {
    title: "Every tool",
    tools: &Tool::ALL,
    flags: &[
        flag("options-file", "FILE", "read arguments from a file, one on each line"),
        flag("compat", "sqoop", "take Sqoop's defaults and log format, as under the name sqoop"),
        flag("verbose", "", "log each statement"),
        flag("log-format", "text|json", "json writes one object on each line of the log"),
        flag("help", "", "list the tool's flags").short('h'),
        harmless("throw-on-error", "", "a failure never ends with status 0"),
        harmless("skip-dist-cache", "", NO_CLUSTER_JOB),
        harmless("hadoop-home", "DIR", NO_CLUSTER_JOB),
        harmless("hadoop-mapred-home", "DIR", NO_CLUSTER_JOB),
    ],
};

pub const GENERIC: Group = Group {
    title: "Hadoop's generic options",
    tools: &Tool::ALL,
    flags: &[
        flag("D", "NAME=VALUE", "set a property of Hadoop or Sqoop"),
        flag("conf", "FILE", "add a Hadoop configuration file"),
        flag("fs", "URI", "the file system of paths without a scheme"),
        harmless("libjars", "JARS", "no Java runs"),
        harmless("files", "FILES", NO_CLUSTER_JOB),
        harmless("archives", "FILES", NO_CLUSTER_JOB),
        harmless("jt", "ADDRESS", NO_CLUSTER_JOB),
    ],
};

const FOR_MYSQLDUMP: &str = "it tunes mysqldump, which is not run";

pub const AFTER_DASHES: Group = Group {
    title: "After --",
    tools: WITH_DATABASE,
    flags: &[
        flag("schema", "NAME", "the same as before --"),
        flag("boolean-true-string", "TEXT", "true, in text [true; as sqoop with --direct, TRUE]"),
        flag("boolean-false-string", "TEXT", "false, in text [false; as sqoop with --direct, FALSE]"),
        harmless("default-character-set", "NAME", "each column is read in its own set, and written as UTF-8"),
        harmless("single-transaction", "", FOR_MYSQLDUMP),
        harmless("quick", "", FOR_MYSQLDUMP),
        harmless("skip-lock-tables", "", FOR_MYSQLDUMP),
        harmless("compress", "", FOR_MYSQLDUMP),
        flag("table-hints", "HINTS", "the same as before --"),
        flag("identity-insert", "", "the same as before --"),
        harmless("non-resilient", "", "--retries says how often a lost connection is tried again"),
    ],
};
