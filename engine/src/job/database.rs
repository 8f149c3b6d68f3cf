//! A database, and the small jobs that need nothing else.

use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::{self, Endpoint, Reply, Value};

use crate::{Result, Secret, Zone};

/// Makes a word fit for a message: if it is a URL that could hold a password, only its scheme is kept.
pub fn redact(word: &str) -> String {
    sqarrow_connectors::redact(word)
}

/// The same URL, fit to be stored.
pub fn without_password(url: &str) -> String {
    sqarrow_connectors::without_password(url)
}

/// Call it before the runtime ends, after a job has failed. It waits briefly until the servers have been told to stop
/// that job's statements.
pub async fn finish_cancelling() {
    sqarrow_connectors::finish_cancelling().await;
}

/// A database, and the login to it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Database {
    pub(super) url: String,
    /// It and `password` win over any in the URL.
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// Used if there is no other.
    pub fallback_password: Option<Secret>,
    /// Driver parameters, applied after the URL's.
    pub parameters: Vec<(String, String)>,
    /// Only warn of a parameter that is unknown or contradicts another, unless it chooses the server or the rows.
    pub lenient_parameters: bool,
    /// The schema of tables that are named without one.
    pub schema: Option<String>,
    /// Read rows that are not yet committed, where the database can.
    pub read_uncommitted: bool,
    /// Read MySQL's `tinyint(1)` as a boolean, unless the URL says. If unset, that is done under Sqoop's types.
    pub tinyint_is_boolean: Option<bool>,
}

/// A part of the answer to [`Database::eval`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Answer {
    /// Each column's name, and the most characters that its values can have.
    Columns(Vec<(String, usize)>),
    Row(Vec<Option<String>>),
    /// A statement without rows has changed this many.
    Changed(u64),
}

impl Database {
    /// Stands in a deserialised job, which has no login.
    pub(crate) fn unnamed() -> Self {
        Self::new("")
    }

    /// A JDBC URL, or `postgresql://`, `mysql://` or `sqlite:PATH`.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            user: None,
            password: None,
            fallback_password: None,
            parameters: Vec::new(),
            lenient_parameters: false,
            schema: None,
            read_uncommitted: false,
            tinyint_is_boolean: None,
        }
    }

    /// Whether a word is meant as a database's URL, even if it is a malformed one.
    #[doc(hidden)]
    pub fn is_url(word: &str) -> bool {
        sqarrow_connectors::is_database_url(word)
    }

    pub async fn tables(&self) -> Result<Vec<String>> {
        Ok(db::connect(&self.endpoint(&Zone::Utc)?).await?.tables().await?)
    }

    pub async fn databases(&self) -> Result<Vec<String>> {
        let mut endpoint = self.endpoint(&Zone::Utc)?;
        if endpoint.database.is_empty() {
            endpoint.database.extend(endpoint.dialect.capabilities().maintenance_database);
        }
        Ok(db::connect(&endpoint).await?.databases().await?)
    }

    /// Runs SQL as it is and commits. Values come in the database's own notation, and binary ones in hex.
    #[doc(hidden)]
    pub async fn eval(&self, sql: &str, zone: &Zone, mut on_answer: impl FnMut(Answer) + Send) -> Result<()> {
        let text = |value: Value| match value {
            Value::Number(text) | Value::Text(text) | Value::Typed { text, .. } => text,
            Value::Bytes(bytes) => bytes.iter().fold("0x".to_owned(), |hex, byte| hex + &format!("{byte:02x}")),
        };
        let mut endpoint = self.endpoint(zone)?;
        let quoted_schema = endpoint.schema.as_ref().map(|schema| endpoint.dialect.quote(schema));
        endpoint.search_path = quoted_schema.or(endpoint.search_path);
        let mut on_reply = |reply| {
            on_answer(match reply {
                Reply::Columns(headings) => {
                    Answer::Columns(headings.into_iter().map(|h| (h.name, h.display_size)).collect())
                }
                Reply::Row(values) => Answer::Row(values.into_iter().map(|value| value.map(text)).collect()),
                Reply::Changed(rows) => Answer::Changed(rows),
            });
        };
        Ok(db::connect(&endpoint).await?.eval(sql, &mut on_reply).await?)
    }

    /// The same database for a worker, with the login that `endpoint` has found.
    pub(crate) fn for_workers(&self, endpoint: &Endpoint) -> Self {
        let ((user, password), mut parameters) = (endpoint.login(), self.parameters.clone());
        // A worker is given the job's zone by name, which would otherwise ask for it in the session too.
        parameters.extend(endpoint.is_in_server_zone().then(|| ("connectionTimeZone".to_owned(), "SERVER".to_owned())));
        // This process has checked the parameters.
        Self { user, password, fallback_password: None, parameters, lenient_parameters: true, ..self.clone() }
    }

    pub(crate) fn endpoint(&self, zone: &Zone) -> Result<Endpoint> {
        let mut endpoint = Endpoint::parse(&self.url)?;
        self.parameters.iter().try_for_each(|(name, value)| endpoint.set_parameter(name, value))?;
        endpoint.check_parameters()?;
        for ignored in std::mem::take(&mut endpoint.ignored) {
            if !self.lenient_parameters {
                return Err(ignored.into());
            }
            log::warn!("{ignored}");
        }
        endpoint.user = self.user.clone().or(endpoint.user);
        endpoint.password = self.password.clone().or(endpoint.password).or(self.fallback_password.clone());
        endpoint.schema = self.schema.clone();
        endpoint.read_uncommitted = self.read_uncommitted;
        endpoint.tinyint_is_boolean = endpoint.tinyint_is_boolean.or(self.tinyint_is_boolean);
        match zone {
            Zone::Utc => {}
            Zone::System if !endpoint.dialect.capabilities().jdbc_sets_zone => {}
            zone => endpoint.default_to_zone(zone.resolve()?),
        }
        Ok(endpoint)
    }
}

/// A database with its password, for the encrypted channel to a worker.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Database")]
pub struct Login {
    url: String,
    user: Option<String>,
    #[serde(with = "sqarrow_connectors::exposed")]
    password: Option<Secret>,
    #[serde(skip)]
    fallback_password: Option<Secret>,
    parameters: Vec<(String, String)>,
    lenient_parameters: bool,
    schema: Option<String>,
    read_uncommitted: bool,
    tinyint_is_boolean: Option<bool>,
}

/// The URL and the parameters may hold a password.
impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Database").field("url", &redact(&self.url)).field("user", &self.user).finish_non_exhaustive()
    }
}
