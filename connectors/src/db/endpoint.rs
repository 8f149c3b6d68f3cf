//! Where a database is, and the settings of a session with it.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::tz::TimeZone;

use super::Dialect;
use super::dialect::Namespace;
use super::tls::Tls;
use crate::{Error, Secret};

/// What becomes of MySQL's dates with a zero year, month or day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ZeroDates {
    Fail,
    Null,
    /// They become 0001-01-01.
    Round,
}

/// The kind of PostgreSQL server that a connection may go to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ServerRole {
    Any,
    Primary,
    Standby,
    /// Its transactions may write, unless they say otherwise.
    Writable,
    ReadOnly,
}

#[derive(Debug, Clone)]
pub struct Endpoint {
    pub dialect: Dialect,
    /// All dialects, since an ODBC driver may turn out to be any product's.
    #[cfg_attr(not(feature = "odbc"), allow(dead_code))]
    pub(crate) known_dialects: &'static [Dialect],
    /// Tried in order. One that starts with `/` is a Unix socket: for PostgreSQL, the directory of one.
    pub hosts: Vec<(String, u16)>,
    /// For SQLite the file, and for Oracle the connect string.
    pub database: String,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// PostgreSQL's search path, as the user wrote it.
    pub search_path: Option<String>,
    /// The schema of a table that is named without one.
    pub schema: Option<String>,
    /// The zone in which the user's own SQL is read. It changes no imported value. If it is unset, PostgreSQL and
    /// MySQL stay in their own, and other databases are in UTC.
    pub session_zone: Option<TimeZone>,
    /// The zone of an export's times that have no offset. If it is unset, they are in UTC.
    pub(crate) values_zone: Option<TimeZone>,
    pub tinyint_is_boolean: Option<bool>,
    pub zero_dates: Option<ZeroDates>,
    pub read_uncommitted: bool,
    /// Another process's [`super::Readers::snapshot`], which readers are to join.
    pub snapshot: Option<String>,
    /// A relation is read even if row security may hide some of its rows.
    pub allows_hidden_rows: bool,
    /// Why each parameter that has no effect has none. The caller refuses them, or warns.
    pub ignored: Vec<Error>,
    /// The value that the user gave for each setting.
    pub(crate) given: HashMap<String, Secret>,
    pub(crate) server_role: ServerRole,
    /// If no host has that role.
    pub(crate) takes_other_roles: bool,
    /// No export may use it.
    pub(crate) is_read_only: bool,
    /// The PostgreSQL cluster that the first writer reached. Clones share it.
    pub(crate) first_cluster: Arc<OnceLock<String>>,
    pub(crate) connect_timeout: Option<Duration>,
    pub(crate) socket_timeout: Option<Duration>,
    pub(crate) tls: Tls,
    /// A file in the form of `~/.pgpass`.
    pub(crate) password_file: Option<String>,
    pub(crate) application_name: String,
    /// PostgreSQL's `options`, or MySQL's `sessionVariables`.
    pub(crate) session_options: Option<String>,
    /// MySQL's, for the strings in the user's SQL.
    pub(crate) collation: Option<String>,
    /// Those of a foreign driver, any of which may be a secret.
    pub(crate) parameters: Vec<(String, Secret)>,
}

impl Endpoint {
    pub(crate) fn new(dialect: Dialect, hosts: Vec<(String, u16)>, database: String) -> Self {
        Self {
            dialect,
            known_dialects: &[],
            hosts,
            database,
            user: None,
            password: None,
            search_path: None,
            schema: None,
            session_zone: None,
            values_zone: None,
            tinyint_is_boolean: None,
            zero_dates: None,
            read_uncommitted: false,
            snapshot: None,
            allows_hidden_rows: false,
            ignored: Vec::new(),
            given: HashMap::new(),
            server_role: ServerRole::Any,
            takes_other_roles: false,
            is_read_only: false,
            first_cluster: Arc::default(),
            connect_timeout: Some(Duration::from_secs(30)),
            // Long enough for a server that sorts a large table before it sends a row.
            socket_timeout: Some(Duration::from_secs(3600)),
            tls: Tls::new(dialect),
            password_file: None,
            application_name: "sqarrow".to_owned(),
            session_options: None,
            collation: None,
            parameters: Vec::new(),
        }
    }

    /// Reads an IANA name, or an offset as Java writes one: `+08:00`, `GMT+8`.
    pub fn time_zone(name: &str) -> Option<TimeZone> {
        let offset = name.trim_start_matches("GMT").trim_start_matches("UTC");
        let (sign, offset) = match offset.split_at_checked(1) {
            Some(("+", rest)) => (1, rest),
            Some(("-", rest)) => (-1, rest),
            _ => return TimeZone::get(name).ok(),
        };
        let (hours, minutes) = offset.split_once(':').or(offset.split_at_checked(2)).unwrap_or((offset, ""));
        let minutes = if minutes.is_empty() { 0 } else { minutes.parse::<u8>().ok().filter(|&count| count < 60)? };
        let seconds = sign * (i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes) * 60);
        Some(TimeZone::fixed(jiff::tz::Offset::from_seconds(seconds).ok()?))
    }

    /// Takes `zone` for that of values, and puts the session in it, unless a parameter has chosen one.
    pub fn default_to_zone(&mut self, zone: TimeZone) {
        self.values_zone = Some(zone.clone());
        if !self.given.contains_key("timezone") {
            self.session_zone.get_or_insert(zone);
        }
    }

    /// Whether sessions keep the zone that the server gives this account.
    pub fn is_in_server_zone(&self) -> bool {
        self.server_zone_query().is_some()
    }

    /// A query whose answer differs between any two places in which a table's quoted name means different tables.
    pub fn identity_query(&self) -> Option<&'static str> {
        self.dialect.parts().connector.identity_query()
    }

    /// A query for the name of that zone, if they do.
    pub fn server_zone_query(&self) -> Option<&'static str> {
        self.dialect.parts().connector.server_zone_query().filter(|_| self.session_zone.is_none())
    }

    /// The session zone's IANA name if it has one, and its present offset as `+08:00`. `None` for UTC, or if it is unset.
    pub(crate) fn session_zone_names(&self) -> Option<(Option<&str>, String)> {
        let zone = self.session_zone.as_ref()?;
        let offset = jiff::Timestamp::now().to_zoned(zone.clone()).strftime("%:z").to_string();
        let is_utc = offset == "+00:00" && zone.iana_name().is_none_or(|name| name.ends_with("UTC"));
        (!is_utc).then(|| (zone.iana_name(), offset))
    }

    /// The account and the password that a login would use, also if this machine's files or user supply them.
    pub fn login(&self) -> (Option<String>, Option<Secret>) {
        self.dialect.parts().connector.login(self)
    }

    /// The database and the schema within which a table of `schema` has its name, as far as they are known.
    pub fn namespace(&self, schema: Option<String>) -> (Option<String>, Option<String>) {
        match self.dialect.capabilities().namespace {
            Namespace::DatabaseAndSchema => (Some(self.database.clone()), schema),
            Namespace::Database => (schema.or(Some(self.database.clone())), None),
            Namespace::File => {
                (std::fs::canonicalize(&self.database).ok().map(|path| path.display().to_string()), None)
            }
            Namespace::Schema => (None, schema),
        }
    }

    pub(crate) fn login_name(&self) -> String {
        self.user.clone().or_else(|| whoami::username().ok()).unwrap_or_default()
    }
}

/// The URL without login or parameters.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dialect.parts().connector.format(self, f)
    }
}
