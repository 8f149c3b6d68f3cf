//! The connection and its password.

use std::io::IsTerminal;

use sqarrow_engine::{Database, Engine, Error, Result, Secret};

use crate::args::Args;
use crate::defaults::Defaults;
use crate::flags::properties;
use crate::literals::java_properties;
use crate::options_file::read_text;
use crate::tool::Tool;

/// Parts of the names of the drivers, and of Sqoop's managers, for the databases that are built in.
const BUILT_IN: [&str; 10] = [
    "postgres",
    "mysql",
    "mariadb",
    "sqlite",
    "oracle",
    "sqlserver",
    "jtds",
    "trino",
    "mainframe",
    "genericjdbcmanager",
];

pub async fn database(args: &Args, defaults: &Defaults, engine: &Engine) -> Result<Database> {
    let mut database = Database::new(match args.required("connect")? {
        host if args.tool == Tool::ImportMainframe && !host.contains("://") => format!("ftp://{host}"),
        url => url.to_owned(),
    });
    for flag in ["driver", "connection-manager"] {
        let is_built_in = |class: &&str| {
            BUILT_IN.iter().any(|part| class.to_lowercase().contains(part))
                && (flag == "driver" || class.contains(".sqoop.manager."))
        };
        if let Some(class) = args.get(flag).filter(|class| !is_built_in(class)) {
            let help =
                "Java classes cannot run here; remove it, and reach a database that is not built in as odbc:DSN=NAME";
            return Err(Error::new(format!("--{flag} {class} is refused"), help));
        }
    }
    if let Some(path) = args.get("connection-param-file") {
        database.parameters = java_properties(&read_text("--connection-param-file", path)?);
    }
    database.parameters.extend(parameters_of_flags(args)?);
    database.lenient_parameters = defaults.lenient_parameters;
    database.user = args.string("username");
    database.schema = args.string("schema");
    database.read_uncommitted = args.has("relaxed-isolation");
    database.fallback_password = std::env::var("SQARROW_PASSWORD").ok().map(Secret::new);
    database.password = match args.one_of(&["password", "password-file", "password-alias", "P"])? {
        Some("password") => args.get("password").map(Secret::new),
        Some("password-alias") => Some(engine.credential(args.required("password-alias")?).await?),
        Some("P") => Some(ask()?),
        Some(flag) => Some(read_password(engine, args.required(flag)?).await?),
        None => None,
    };
    Ok(database)
}

/// Flags that concern one connector are its parameters.
fn parameters_of_flags(args: &Args) -> Result<Vec<(String, String)>> {
    let parameters = [
        ("tableHints", args.get("table-hints")),
        ("identityInsert", args.get("identity-insert")),
        (properties::ORACLE_ZONE, args.property(properties::ORACLE_ZONE)),
        ("datasetType", args.choice("datasettype", &[("p", "p"), ("s", "s"), ("g", "g")])?),
        ("binary", args.get("as-binary-records")),
        ("recordLength", args.get("record-length")),
    ];
    Ok(parameters.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect())
}

/// Without the line ending or byte-order mark that `echo` and editors add.
async fn read_password(engine: &Engine, path: &str) -> Result<Secret> {
    let unreadable = |cause: &dyn std::fmt::Display, help| Error::new(format!("--password-file: {cause}"), help);
    let where_it_is = "check the path; one without a scheme follows fs.defaultFS, so a local one may need file://";
    let bytes = engine.read_small_file(path).await.map_err(|error| unreadable(&error, where_it_is))?;
    let text =
        String::from_utf8(bytes).map_err(|_| unreadable(&format_args!("{path} is not UTF-8"), "save it as UTF-8"))?;
    Ok(Secret::new(text.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r'])))
}

fn ask() -> Result<Secret> {
    let stdin = std::io::stdin();
    let typed = match stdin.is_terminal() {
        true => rpassword::prompt_password("Enter password: "),
        false => stdin.lines().next().unwrap_or_else(|| rpassword::prompt_password("Enter password: ")),
    };
    typed.map(Secret::new).map_err(|error| {
        Error::new(
            format!("-P cannot ask for the password: {error}"),
            "without a terminal, use --password-file or SQARROW_PASSWORD",
        )
    })
}
