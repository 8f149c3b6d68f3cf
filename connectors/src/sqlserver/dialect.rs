//! SQL Server's dialect.

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;

use crate::db::check::{CheckSql, Kind, cube_hash};
use crate::db::dialect::{Capabilities, Connector, Grammar, Namespace, Parts, Syntax};
use crate::db::parameters::Parameter;
use crate::db::split::{Key, SplitSql, Style};
use crate::db::textual::{Role, Session, Textual};
use crate::db::url::{self, attributes};
use crate::db::write::{Destination, Load, LoadSql, WriteConnection};
use crate::db::{Column, Database, Dialect, Endpoint, Value};
use crate::odbc;
use crate::{Error, Result};

pub const SQL_SERVER: Dialect = Dialect::new(&PARTS);

static PARTS: Parts = Parts {
    capabilities: Capabilities {
        namespace: Namespace::DatabaseAndSchema,
        enforces_primary_keys: true,
        unproven: Some("docs/databases.md says how to test it on yours"),
        ..Capabilities::CAUTIOUS
    },
    syntax: &Sql,
    split: &Sql,
    check: &Sql,
    load: &Sql,
    #[cfg(feature = "odbc")]
    odbc: &Sql,
    ..Parts::standard("SQL Server", &Sql)
};

/// It implements the traits of the dialect.
pub(super) struct Sql;

#[async_trait]
impl Connector for Sql {
    fn parse(&self, scheme: &str, rest: &str) -> Option<Result<Endpoint>> {
        match scheme {
            "sqlserver" => Some(parse(rest, false)),
            "jtds" => url::strip_prefix_ignoring_case(rest, "sqlserver:").map(|rest| parse(rest, true)),
            _ => None,
        }
    }

    fn format(&self, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        url::format_regular("sqlserver", endpoint, f)
    }

    fn apply(&self, endpoint: &mut Endpoint, parameter: &Parameter<'_>) -> Result<bool> {
        match (parameter.lower_name().as_str(), parameter.setting.as_str()) {
            ("tablehints" | "identityinsert" | "odbcdriver" | "encrypt" | "trustservercertificate", _) => {
                endpoint.keep(parameter)
            }
            ("integratedsecurity" | "authentication" | "domain" | "accesstoken", _) => {
                if !["false", "sqlpassword", "notspecified"].contains(&parameter.value.to_ascii_lowercase().as_str()) {
                    let help = "use a SQL login, or an odbc: URL";
                    return Err(parameter.refused("asks for another login than SQL Server's own", help));
                }
            }
            (_, "host" | "port") if parameter.value.contains(',') => {
                return Err(Error::new("a SQL Server URL names one host and one port").help("write them as HOST:PORT"));
            }
            (_, "host" | "port") => endpoint.take_given_hosts()?,
            (_, "dbname") => endpoint.database = parameter.value.to_owned(),
            (_, "sockettimeout") => endpoint.socket_timeout = parameter.timeout(Duration::from_millis)?,
            _ => return parameter.refuse_protection().map(|()| false),
        }
        Ok(true)
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Box<dyn Database>> {
        Ok(Box::new(Textual::connect(endpoint, open).await?))
    }

    async fn connect_to_write(
        &self,
        endpoint: &Endpoint,
        isolation: Option<&'static str>,
    ) -> Result<Box<dyn WriteConnection>> {
        odbc::connect_to_write(endpoint, isolation).await
    }

    fn irregular_scheme(&self) -> Option<&'static str> {
        Some("sqlserver:")
    }

    fn without_password(&self, rest: &str) -> String {
        url::without_secret_attributes(rest)
    }
}

const SQL_SERVER_FORM: &str = "use jdbc:sqlserver://HOST:PORT;databaseName=NAME";

/// `rest` follows `sqlserver:`.
fn parse(rest: &str, is_jtds: bool) -> Result<Endpoint> {
    let malformed = |cause| Error::new(format!("the SQL Server URL {cause}")).help(SQL_SERVER_FORM);
    let rest = rest.strip_prefix("//").ok_or_else(|| malformed("has no `//` before its host"))?;
    let (address, properties) = rest.split_once(';').unwrap_or((rest, ""));
    if address.contains(['@', '?']) {
        return Err(malformed("takes its login and its properties after semicolons"));
    }
    let (address, database) = address.split_once('/').unwrap_or((address, ""));
    let (server, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unzip();
    let (host, instance) = split_instance(server.unwrap_or(address));
    let mut has_instance = instance.is_some();
    let mut endpoint = Endpoint::new(SQL_SERVER, vec![("localhost".to_owned(), 1433)], String::new());
    for (name, value) in [("host", host), ("port", port.unwrap_or_default()), ("dbname", database)] {
        if !value.is_empty() {
            endpoint.set_parameter(name, value)?;
        }
    }
    if is_jtds {
        endpoint.apply_parameter("encrypt", "false")?;
    }
    for (name, value) in attributes(properties)? {
        match name.to_ascii_lowercase().as_str() {
            "servername" => {
                let (host, instance) = split_instance(&value);
                has_instance |= instance.is_some();
                endpoint.set_parameter(&name, host)?;
            }
            "instancename" | "instance" => has_instance = true,
            "ssl" if is_jtds => {
                let value = value.to_ascii_lowercase();
                endpoint.set_parameter("encrypt", &(value != "off").to_string())?;
                endpoint.set_parameter("trustServerCertificate", &(value != "authenticate").to_string())?;
            }
            // jTDS counts in seconds, and Microsoft's driver in milliseconds.
            "sockettimeout" if is_jtds => {
                endpoint.set_parameter(&name, &value)?;
                endpoint.socket_timeout = endpoint.socket_timeout.map(|limit| limit.saturating_mul(1000));
            }
            _ => endpoint.set_parameter(&name, &value)?,
        }
    }
    // As in Microsoft's driver, a port wins over the name of an instance.
    if has_instance && !endpoint.given.contains_key("port") {
        return Err(Error::new("sqarrow cannot ask SQL Server Browser for the port of a named instance")
            .help("add the instance's port, as in HOST\\INSTANCE:1433"));
    }
    Ok(endpoint)
}

fn split_instance(server: &str) -> (&str, Option<&str>) {
    let (host, instance) = server.split_once('\\').unzip();
    (host.unwrap_or(server).trim_matches(['[', ']']), instance)
}

#[cfg(feature = "sqlserver")]
fn open(endpoint: &Endpoint, role: Role) -> Result<Box<dyn Session>> {
    Ok(Box::new(super::session::SqlServer::open(endpoint, role)?))
}

#[cfg(not(feature = "sqlserver"))]
fn open(_: &Endpoint, _: Role) -> Result<Box<dyn Session>> {
    Err(crate::db::textual::missing_feature("sqlserver", "SQL Server"))
}

impl Syntax for Sql {
    fn grammar(&self) -> Grammar {
        Grammar {
            quotes: ('[', ']'),
            has_square_quotes: true,
            names_by_position: true,
            order_needs_offset: true,
            count: "COUNT_BIG",
            // Without a seed of its own, every row would draw the same number.
            random_fraction: "RAND(CHECKSUM(NEWID()))",
            clock: Some("SELECT SYSUTCDATETIME(), SYSDATETIME()"),
            ..Grammar::STANDARD
        }
    }

    /// It drops a backslash and a line break after it, so it is given one pair to drop.
    fn escaped_string(&self, _: &str, doubled: &str) -> Option<String> {
        Some(format!("N'{}'", doubled.replace("\\\n", "\\\\\n\n").replace("\\\r\n", "\\\\\r\n\r\n")))
    }

    fn bytes(&self, hex: &str) -> String {
        format!("0x{hex}")
    }

    fn moment(&self, string: &str, _: bool, has_offset: bool) -> Option<String> {
        Some(format!("CAST({string} AS {})", if has_offset { "datetimeoffset" } else { "datetime2" }))
    }

    fn first_rows(&self, query: &str, count: u64) -> String {
        format!("{query} OFFSET 0 ROWS FETCH NEXT {count} ROWS ONLY")
    }
}

impl SplitSql for Sql {
    fn style(&self, _: &Key, _: &[Value]) -> Style {
        Style::Plain
    }
}

impl CheckSql for Sql {
    /// How its `datetime` compares with finer types depends on the database's compatibility level.
    fn value(&self, column: &Column, kind: Kind) -> Option<String> {
        (kind == Kind::Timestamp).then(|| format!("CAST({} AS datetime2)", SQL_SERVER.quote(&column.name)))
    }

    fn hash(&self, names: &[String], are_integers: bool) -> Option<String> {
        cube_hash(names, are_integers, |of, by| format!("(CAST({of} AS bigint) % {by})"))
    }
}

impl LoadSql for Sql {
    fn cascades(&self, destination: &Destination) -> Option<String> {
        Some(format!(
            "SELECT OBJECT_NAME(parent_object_id) FROM sys.foreign_keys WHERE delete_referential_action <> 0 \
             AND referenced_object_id = OBJECT_ID({}) AND parent_object_id <> referenced_object_id",
            destination.dialect.string(&destination.sql)
        ))
    }

    fn merges(&self, _: &Load) -> bool {
        true
    }

    fn merge_hint_and_end(&self) -> (&'static str, &'static str) {
        (" WITH (HOLDLOCK)", ";")
    }
}
