//! Oracle's dialect.

use std::fmt;

use async_trait::async_trait;

use super::{Oracle, sql};
use crate::db::check::CheckSql;
use crate::db::decode::Decoder;
use crate::db::dialect::{Capabilities, Connector, Grammar, Parts, Syntax};
use crate::db::parameters::Parameter;
use crate::db::split::{Key, Plan, SplitSql, Style};
use crate::db::textual::{TextSource, Textual};
use crate::db::write::{Load, LoadSql, TargetColumn, WriteConnection};
use crate::db::{Database, Dialect, Endpoint, Relation, Value, url};
use crate::odbc;
use crate::{Error, Result, Secret};

pub const ORACLE: Dialect = Dialect::new(&PARTS);

static PARTS: Parts = Parts {
    capabilities: Capabilities {
        exports_snapshots: true,
        enforces_primary_keys: true,
        unproven: Some("docs/databases.md says how to test it on yours"),
        ..Capabilities::CAUTIOUS
    },
    syntax: &Sql,
    split: &Sql,
    check: &Sql,
    load: &Sql,
    text: &Sql,
    #[cfg(feature = "odbc")]
    odbc: &Sql,
    ..Parts::standard("Oracle", &Sql)
};

/// It implements the traits of the dialect.
pub(super) struct Sql;

#[async_trait]
impl Connector for Sql {
    fn parse(&self, scheme: &str, rest: &str) -> Option<Result<Endpoint>> {
        (scheme == "oracle").then(|| parse(rest))
    }

    fn format(&self, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oracle:@{}", endpoint.database)
    }

    fn apply(&self, endpoint: &mut Endpoint, parameter: &Parameter<'_>) -> Result<bool> {
        match parameter.lower_name().as_str() {
            "oracle.sessiontimezone" => endpoint.set_time_zone(parameter)?,
            "odbcdriver" => endpoint.keep(parameter),
            "tns_admin" => return Err(parameter.refused("has no effect here", "set TNS_ADMIN in the environment")),
            _ => return parameter.refuse_protection().map(|()| false),
        }
        Ok(true)
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Box<dyn Database>> {
        Ok(Box::new(Textual::connect(endpoint, |endpoint, role| Ok(Box::new(Oracle::open(endpoint, role)?))).await?))
    }

    async fn connect_to_write(
        &self,
        endpoint: &Endpoint,
        isolation: Option<&'static str>,
    ) -> Result<Box<dyn WriteConnection>> {
        odbc::connect_to_write(endpoint, isolation).await
    }

    fn irregular_scheme(&self) -> Option<&'static str> {
        Some("oracle:")
    }

    fn without_password(&self, rest: &str) -> String {
        let Some((login, place)) = rest.rsplit_once('@') else { return rest.to_owned() };
        let user = login.split('/').next().unwrap_or(login);
        // A lone slash asks for the login of the operating system, or of a wallet.
        format!("{}@{}", if login.ends_with('/') { login } else { user }, url::without_secret_parameters(place))
    }
}

const ORACLE_FORMS: &str =
    "use jdbc:oracle:thin:@HOST:PORT:SID, @//HOST:PORT/SERVICE, @(DESCRIPTION=...) or @TNS_ALIAS";

/// `rest` follows `oracle:`. The endpoint's database is a connect string as Oracle's client takes it.
fn parse(rest: &str) -> Result<Endpoint> {
    let malformed = || Error::new("the Oracle URL names no database").help(ORACLE_FORMS);
    let (login, place) =
        rest.split_once(':').and_then(|(_driver, rest)| rest.rsplit_once('@')).ok_or_else(malformed)?;
    let (place, parameters) = place.split_once('?').unwrap_or((place, ""));
    let is_plain = !place.contains(['/', '(']);
    let database = match place.rsplitn(3, ':').collect::<Vec<_>>()[..] {
        [""] => return Err(malformed()),
        [sid, port, host] if is_plain && port.parse::<u16>().is_ok() => {
            let host = host.trim_matches(['[', ']']);
            format!("(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST={host})(PORT={port}))(CONNECT_DATA=(SID={sid})))")
        }
        _ => place.trim().to_owned(),
    };
    let mut endpoint = Endpoint::new(ORACLE, Vec::new(), database);
    let (user, password) = login.split_once('/').unwrap_or((login, ""));
    let password = password.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(password);
    endpoint.user = Some(user.to_owned()).filter(|user| !user.is_empty());
    endpoint.password = (!password.is_empty()).then(|| Secret::new(password));
    for parameter in parameters.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        endpoint.set_parameter(name, value)?;
    }
    Ok(endpoint)
}

impl Syntax for Sql {
    fn grammar(&self) -> Grammar {
        Grammar {
            before_alias: " ",
            from_nothing: " FROM DUAL",
            random_fraction: "DBMS_RANDOM.VALUE",
            clock: Some("SELECT SYS_EXTRACT_UTC(SYSTIMESTAMP), CAST(SYSTIMESTAMP AS TIMESTAMP) FROM DUAL"),
            ..Grammar::STANDARD
        }
    }

    fn bytes(&self, hex: &str) -> String {
        format!("HEXTORAW('{hex}')")
    }

    fn first_rows(&self, query: &str, count: u64) -> String {
        format!("SELECT * FROM ({query}) WHERE ROWNUM <= {count}")
    }
}

impl SplitSql for Sql {
    fn style(&self, _: &Key, _: &[Value]) -> Style {
        Style::Plain
    }

    fn counts_rows(&self, _: &str, has_any: &dyn Fn(&[&str]) -> bool) -> bool {
        has_any(&["rownum"])
    }
}

impl CheckSql for Sql {
    fn hash(&self, names: &[String], _: bool) -> Option<String> {
        let [name] = names else { return None };
        Some(format!("ORA_HASH({name})"))
    }
}

impl LoadSql for Sql {
    /// It takes a long parameter only straight into its column.
    fn merges(&self, load: &Load) -> bool {
        !load.columns.iter().any(|column| column.sql_type.ends_with("lob") || column.sql_type.starts_with("long"))
    }

    /// It passes over the blanks that pad a value only if both sides are of fixed length.
    fn as_key(&self, column: &TargetColumn, value: String) -> String {
        match column.sql_type.split('(').next() {
            Some("char") => format!("CAST({value} AS CHAR(2000))"),
            Some("nchar") => format!("CAST({value} AS NCHAR(1000))"),
            _ => value,
        }
    }
}

#[async_trait]
impl TextSource for Sql {
    fn text_decoder(&self, plain: Decoder) -> Decoder {
        sql::refusing_replacements(plain)
    }

    async fn shared_snapshot(&self, database: &mut dyn Database, relations: &[&Relation]) -> Result<Option<String>> {
        sql::shared_scn(database, relations).await
    }

    fn snapshot_clause(&self, scn: &str) -> Option<String> {
        Some(sql::as_of(scn))
    }

    fn snapshot_help(&self) -> &'static str {
        "grant FLASHBACK on the tables and EXECUTE on DBMS_FLASHBACK, or read with [[num-mappers]] 1"
    }

    fn statement_is_snapshot(&self) -> bool {
        true
    }

    async fn keyless_splits(
        &self,
        database: &mut dyn Database,
        relation: &Relation,
        parts: usize,
    ) -> Result<Option<Plan>> {
        sql::hash_splits(database, relation, parts).await
    }
}
