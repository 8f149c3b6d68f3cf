//! Any database with an ODBC driver, and the dialect of a product that is known only by that.

#[cfg(feature = "odbc")]
mod driver;

use std::fmt;

use async_trait::async_trait;

use crate::Result;
use crate::db::dialect::{Access, Capabilities, Connector, Parts, Syntax};
use crate::db::parameters::Parameter;
use crate::db::textual::{Role, Session, Textual};
use crate::db::write::WriteConnection;
use crate::db::{Database, Dialect, Endpoint, url};

pub const ODBC: Dialect = Dialect::new(&PARTS);

static PARTS: Parts = STANDARD_PARTS;

/// What a product that is known starts from.
pub const STANDARD_PARTS: Parts = Parts {
    capabilities: Capabilities { access: Access::Odbc, ..Capabilities::CAUTIOUS },
    syntax: &Sql,
    ..Parts::standard("ODBC", &Sql)
};

/// It implements the traits of the dialect.
struct Sql;

#[async_trait]
impl Connector for Sql {
    fn parse(&self, scheme: &str, rest: &str) -> Option<Result<Endpoint>> {
        (scheme == "odbc").then(|| parse(rest))
    }

    fn format(&self, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = endpoint.parameters.iter().filter(|(name, _)| !url::is_secret(name));
        let shown: Vec<_> = shown.map(|(name, value)| format!("{name}={}", value.expose())).collect();
        write!(f, "odbc:{}", shown.join(";"))
    }

    fn apply(&self, endpoint: &mut Endpoint, parameter: &Parameter<'_>) -> Result<bool> {
        match parameter.lower_name().as_str() {
            "user" | "password" | "servertimezone" | "oracle.sessiontimezone" => Ok(false),
            "uid" | "pwd" => endpoint.apply_parameter(&parameter.setting, parameter.value).map(|()| true),
            name if name.contains([';', '=', '{', '}']) => {
                Err(parameter.refused("is no attribute's name", "remove it"))
            }
            name => {
                endpoint.keep(parameter);
                // Some drivers have it too, so both obey it.
                Ok(name != "sockettimeout")
            }
        }
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Box<dyn Database>> {
        Ok(Box::new(Textual::connect(endpoint, open).await?))
    }

    async fn connect_to_write(
        &self,
        endpoint: &Endpoint,
        isolation: Option<&'static str>,
    ) -> Result<Box<dyn WriteConnection>> {
        connect_to_write(endpoint, isolation).await
    }

    fn irregular_scheme(&self) -> Option<&'static str> {
        Some("odbc:")
    }

    fn without_password(&self, rest: &str) -> String {
        url::without_secret_attributes(rest)
    }
}

/// `rest` follows `odbc:`.
fn parse(rest: &str) -> Result<Endpoint> {
    let mut endpoint = Endpoint::new(ODBC, Vec::new(), String::new());
    let named = if rest.split(';').next().is_some_and(|first| first.contains('=')) { "" } else { "DSN=" };
    for (name, value) in url::attributes(&format!("{named}{rest}"))? {
        endpoint.set_parameter(&name, &value)?;
    }
    Ok(endpoint)
}

/// Opens a connection that writes through the ODBC driver of the endpoint's product.
#[cfg(feature = "odbc")]
pub async fn connect_to_write(
    endpoint: &Endpoint,
    isolation: Option<&'static str>,
) -> Result<Box<dyn WriteConnection>> {
    Ok(Box::new(driver::OdbcWriter::connect(endpoint, isolation).await?))
}

#[cfg(not(feature = "odbc"))]
pub async fn connect_to_write(endpoint: &Endpoint, _: Option<&'static str>) -> Result<Box<dyn WriteConnection>> {
    let is_odbc_url = endpoint.dialect.capabilities().access == Access::Odbc;
    let what = if is_odbc_url { "ODBC" } else { "ODBC, which this export needs" };
    Err(crate::db::textual::missing_feature("odbc", what))
}

#[cfg(feature = "odbc")]
fn open(endpoint: &Endpoint, _: Role) -> Result<Box<dyn Session>> {
    Ok(Box::new(driver::Odbc::open(endpoint)?))
}

#[cfg(not(feature = "odbc"))]
fn open(_: &Endpoint, _: Role) -> Result<Box<dyn Session>> {
    Err(crate::db::textual::missing_feature("odbc", "ODBC"))
}

impl Syntax for Sql {
    /// The driver writes it in its product's own way.
    fn moment(&self, string: &str, is_date: bool, _: bool) -> Option<String> {
        Some(format!("{{{} {string}}}", if is_date { "d" } else { "ts" }))
    }
}
