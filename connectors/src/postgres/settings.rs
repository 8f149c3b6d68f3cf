//! The settings that make values independent of the server's, and how long they last.
//!
//! A session of our own takes them once. Behind a pooler, each transaction may run in another server session, which
//! other clients use before and after. There each transaction sets aside what they left, and takes ours for itself alone.

use super::custom_settings::CustomSettings;
use super::options;
use super::wire::Session;
use crate::db::Endpoint;
use crate::postgres::dialect::POSTGRES;
use crate::{Error, ErrorKind, Result};

/// `lc_monetary` is left alone: it decides how many decimal places stored `money` has.
/// So is the order of day and month, which concerns only the user's own dates.
pub const EXACT_VALUES: [&str; 6] = [
    "client_encoding = 'UTF8'",
    "DateStyle = 'ISO'",
    "IntervalStyle = 'postgres'",
    "array_nulls = on",
    "extra_float_digits = 3",
    "bytea_output = 'hex'",
];
/// The server then ends a statement whose client has gone. It can from version 14, and not on Windows.
const WATCH_CLIENT: &str = "client_connection_check_interval = 1000";

/// Neither `RESET ALL` nor `pg_settings` has these.
const OWN_ROLE: [&str; 2] = ["SET LOCAL SESSION AUTHORIZATION DEFAULT", "SET LOCAL role TO DEFAULT"];
/// `RESET ALL` would outlast a COMMIT.
const OWN_DEFAULTS: &str = "SELECT pg_catalog.set_config(name, NULL, true) FROM pg_catalog.pg_settings \
    WHERE source = 'session' AND name NOT IN \
    ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable', 'temp_buffers')";
/// Another client's temporary table would hide the table of its name.
const TEMPORARY_TABLES_LAST: &str = "SELECT pg_catalog.set_config('search_path', \
    pg_catalog.current_setting('search_path') || ', pg_temp', true) \
    WHERE pg_catalog.pg_my_temp_schema() <> 0 AND pg_catalog.current_schema() IS NOT NULL";

/// What stands between sqarrow and the server. It is the same for all connections to one address.
#[derive(Debug, Clone, Copy, Default)]
pub struct Route {
    pub is_pooled: bool,
    /// The login went without the URL's `options`, because a pooler refused them.
    pub lacks_options: bool,
    watches_client: bool,
    /// Redshift, which says that it is version 8, has few of the settings.
    lacks_settings: bool,
}

/// What each transaction behind a pooler begins with.
pub struct Preamble {
    isolation: String,
    is_read_only: bool,
    custom: CustomSettings,
    statements: Vec<String>,
}

impl Preamble {
    pub fn statements(&self) -> Vec<String> {
        let access = if self.is_read_only { "READ ONLY" } else { "READ WRITE" };
        let modes = format!("SET TRANSACTION ISOLATION LEVEL {}, {access}", self.isolation);
        let resets = ["SET LOCAL statement_timeout TO DEFAULT"].into_iter().chain(OWN_ROLE).chain([OWN_DEFAULTS]);
        [modes]
            .into_iter()
            .chain(resets.map(str::to_owned))
            .chain(self.custom.reset())
            .chain(self.statements.clone())
            .collect()
    }
}

/// How a new session of this account begins its transactions, whatever other clients have set since.
pub struct Defaults {
    pub is_standby: bool,
    pub is_read_only: bool,
    isolation: String,
}

impl Defaults {
    pub async fn of(session: &mut Session) -> Result<Self> {
        let default =
            |name| format!("(SELECT reset_val FROM pg_catalog.pg_settings WHERE name = 'default_transaction_{name}')");
        let sql = format!(
            "SET LOCAL statement_timeout = 0; SELECT pg_catalog.pg_is_in_recovery(), {}, {}",
            default("read_only"),
            default("isolation")
        );
        let row = session.answer(&sql).await?.rows.pop().ok_or_else(|| Error::protocol("no settings"))?;
        let is_standby = row.text(0) == "t";
        Ok(Self { is_standby, is_read_only: is_standby || row.text(1) == "on", isolation: row.text(2) })
    }
}

impl Session {
    /// Finds the route, and gives a new session its settings. `process` is the one that the login named.
    pub(super) async fn set_up(&mut self, endpoint: &Endpoint, process: Option<i32>) -> Result<()> {
        if self.has_float_times {
            return Err(Error::new("the server keeps times as floats, which sqarrow cannot read exactly")
                .help("use a server that was built with integer_datetimes, as all are from version 10"));
        }
        self.route.lacks_settings = self.version < 9;
        // A pooler makes up a number of its own, since it has no one process to name.
        let serving = self.answer("SELECT pg_catalog.pg_backend_pid()").await?.scalar::<i32>();
        self.route.is_pooled =
            !self.route.lacks_settings && (self.route.lacks_options || serving.is_none() || serving != process);
        let is_local = self.route.is_pooled;
        if self.version >= 14 {
            self.route.watches_client = match self.answer(&format!("{}; SELECT", set(WATCH_CLIENT, is_local))).await {
                Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error),
                outcome => outcome.is_ok(),
            };
        }
        let statements = statements(endpoint, self.route, is_local);
        if is_local {
            let Defaults { isolation, is_read_only, .. } = Defaults::of(self).await?;
            self.preamble = Some(Preamble { isolation, is_read_only, custom: CustomSettings::default(), statements });
            let custom = CustomSettings::in_catalog(self).await?;
            self.set_aside(custom);
        } else {
            self.answer(&statements.join("; ")).await?;
        }
        self.socket.outlives_cancel = is_local;
        Ok(())
    }

    /// Keeps other clients' values of these from all later transactions.
    pub(super) fn set_aside(&mut self, custom: CustomSettings) {
        if let Some(preamble) = &mut self.preamble {
            preamble.custom.extend(custom);
        }
    }

    /// Each of `settings` is `name = value`. They hold for all later transactions, as does `isolation`.
    pub async fn configure(&mut self, isolation: &str, settings: &[String]) -> Result<()> {
        if let Some(preamble) = &mut self.preamble {
            preamble.isolation = isolation.to_owned();
            preamble.statements.extend(settings.iter().map(|setting| set(setting, true)));
            return Ok(());
        }
        let isolation = format!("default_transaction_isolation = '{isolation}'");
        let statements: Vec<_> = settings.iter().chain([&isolation]).map(|setting| set(setting, false)).collect();
        self.answer(&statements.join("; ")).await.map(drop)
    }
}

/// The statements that give `settings`, and those of every session, to a transaction that is never committed.
pub fn for_reading(endpoint: &Endpoint, route: Route, settings: &[String]) -> String {
    // Only this also sets aside the names that applications make up, such as `app.tenant`.
    let resets = ["RESET ALL"].into_iter().chain(OWN_ROLE).filter(|_| route.is_pooled).map(str::to_owned);
    let more = settings.iter().map(|setting| set(setting, true));
    resets.chain(statements(endpoint, route, true)).chain(more).collect::<Vec<_>>().join("; ")
}

/// Limits that an administrator set for interactive sessions would end a long read. Those in the URL stay.
pub fn for_long_work(endpoint: &Endpoint, session: &Session, lock_timeout: &str) -> Vec<String> {
    let settings = [
        ((0, 0), "statement_timeout", "0"),
        ((9, 6), "idle_in_transaction_session_timeout", "0"),
        ((17, 0), "transaction_timeout", "0"),
        ((9, 3), "lock_timeout", lock_timeout),
        // Compiling a plain scan takes longer than it saves.
        ((11, 0), "jit", "off"),
    ];
    let given = options::of(endpoint);
    let version = (session.version, session.minor_version);
    let wanted = settings.iter().filter(|(since, name, _)| version >= *since && !given.has(name));
    wanted.map(|(_, name, value)| format!("{name} = '{value}'")).collect()
}

/// The setting of the session's zone, which is UTC if none is asked for.
pub fn time_zone(endpoint: &Endpoint) -> String {
    match endpoint.session_zone_names() {
        None => "TIME ZONE 'UTC'".to_owned(),
        Some((Some(name), _)) => format!("TIME ZONE {}", POSTGRES.string(name)),
        Some((None, offset)) => format!("TIME ZONE INTERVAL '{offset}' HOUR TO MINUTE"),
    }
}

fn set(setting: &str, is_local: bool) -> String {
    format!("SET {}{setting}", if is_local { "LOCAL " } else { "" })
}

fn statements(endpoint: &Endpoint, route: Route, is_local: bool) -> Vec<String> {
    let set_text = |name: &str, value: &str| {
        format!("SELECT pg_catalog.set_config({}, {}, {is_local})", POSTGRES.string(name), POSTGRES.string(value))
    };
    let given = options::of(endpoint);
    let mut statements = Vec::new();
    if route.is_pooled {
        // A pooler may take `options` at the login, and drop them.
        statements.extend(given.settings.iter().map(|(name, value)| set_text(name, value)));
        statements.push(set_text("application_name", &endpoint.application_name));
    }
    let exact: &[&str] =
        if route.lacks_settings { &["DateStyle = 'ISO'", "extra_float_digits = 2"] } else { &EXACT_VALUES };
    let zone = endpoint.session_zone.as_ref().map(|_| time_zone(endpoint));
    let fixed = exact.iter().copied().chain(zone.as_deref()).chain(route.watches_client.then_some(WATCH_CLIENT));
    statements.extend(fixed.map(|setting| set(setting, is_local)));
    statements.extend(endpoint.search_path.iter().map(|path| set_text("search_path", path)));
    statements.extend(route.is_pooled.then(|| TEMPORARY_TABLES_LAST.to_owned()));
    statements
}
