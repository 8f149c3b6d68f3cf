//! From a URL to a connection.

use std::fmt;

use async_trait::async_trait;

use crate::db::parameters::Parameter;
use crate::db::write::WriteConnection;
use crate::db::{Database, Endpoint};
use crate::{Error, Result, Secret};

/// A database's URLs, their parameters, and its connections.
#[async_trait]
pub trait Connector: Sync {
    /// `None` if the URL is another database's. `scheme` is in lower case, and `rest` follows its colon.
    fn parse(&self, scheme: &str, rest: &str) -> Option<Result<Endpoint>>;

    /// Writes the URL without login or parameters.
    fn format(&self, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result;

    /// The path in what [`Connector::format`] wrote, if the database is a file.
    fn file_of<'a>(&self, _formatted: &'a str) -> Option<&'a str> {
        None
    }

    /// The scheme with its colon, if what follows is not shaped as `//HOST/DATABASE?PARAMETERS`.
    fn irregular_scheme(&self) -> Option<&'static str> {
        None
    }

    /// What follows the [`Connector::irregular_scheme`], less any password.
    fn without_password(&self, rest: &str) -> String {
        crate::db::url::without_secret_parameters(rest)
    }

    /// Applies a parameter that is this database's own. Returns false for one that all share, or an unknown one.
    fn apply(&self, endpoint: &mut Endpoint, parameter: &Parameter<'_>) -> Result<bool>;

    /// The account and the password that a login would use.
    fn login(&self, endpoint: &Endpoint) -> (Option<String>, Option<Secret>) {
        (endpoint.user.clone(), endpoint.password.clone())
    }

    /// A query for the name of the zone that the server gives a session. `None` if sessions are put in UTC.
    fn server_zone_query(&self) -> Option<&'static str> {
        None
    }

    /// See [`Endpoint::identity_query`].
    fn identity_query(&self) -> Option<&'static str> {
        None
    }

    /// Opens the planning connection.
    async fn connect(&self, endpoint: &Endpoint) -> Result<Box<dyn Database>>;

    /// Opens a connection that writes. `isolation` is a level in SQL's words.
    async fn connect_to_write(
        &self,
        endpoint: &Endpoint,
        _isolation: Option<&'static str>,
    ) -> Result<Box<dyn WriteConnection>> {
        Err(Error::new(format!("sqarrow cannot export to {}", endpoint.dialect))
            .help("export to the database or the files behind it"))
    }
}
