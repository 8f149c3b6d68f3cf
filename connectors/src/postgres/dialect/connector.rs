//! PostgreSQL's URLs and their parameters.

use std::fmt;

use async_trait::async_trait;

use super::Sql;
use crate::db::dialect::Connector;
use crate::db::endpoint::ServerRole;
use crate::db::parameters::Parameter;
use crate::db::write::WriteConnection;
use crate::db::{Database, Endpoint, url};
use crate::postgres::dialect::POSTGRES;
use crate::postgres::options::Options;
use crate::postgres::{self, pgpass};
use crate::{Error, Result, Secret};

#[async_trait]
impl Connector for Sql {
    fn parse(&self, scheme: &str, rest: &str) -> Option<Result<Endpoint>> {
        let parse = |address: &str| match address.contains([':', '@', '/']) {
            true => url::parse_address(POSTGRES, url::without_slashes(address)?, 5432),
            false => url::parse_address(POSTGRES, &format!("/{address}"), 5432),
        };
        matches!(scheme, "postgresql" | "postgres").then(|| url::with_parameters(rest, parse))
    }

    fn format(&self, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        url::format_regular("postgresql", endpoint, f)
    }

    fn apply(&self, endpoint: &mut Endpoint, parameter: &Parameter<'_>) -> Result<bool> {
        let value = parameter.value;
        match parameter.setting.as_str() {
            "currentschema" => endpoint.search_path = Some(value.to_owned()),
            "targetservertype" => demand_role(
                endpoint,
                match parameter.word().as_str() {
                    "any" => (ServerRole::Any, false),
                    "primary" | "master" => (ServerRole::Writable, false),
                    "secondary" | "slave" => (ServerRole::ReadOnly, false),
                    "preferprimary" => (ServerRole::Writable, true),
                    "prefersecondary" | "preferslave" => (ServerRole::ReadOnly, true),
                    _ => return Err(parameter.invalid("any, primary, secondary, preferPrimary or preferSecondary")),
                },
            )?,
            "target_session_attrs" => demand_role(
                endpoint,
                match parameter.word().as_str() {
                    "any" => (ServerRole::Any, false),
                    "readwrite" => (ServerRole::Writable, false),
                    "readonly" => (ServerRole::ReadOnly, false),
                    "primary" => (ServerRole::Primary, false),
                    "standby" => (ServerRole::Standby, false),
                    "preferstandby" => (ServerRole::Standby, true),
                    _ => {
                        return Err(parameter.invalid("any, read-write, read-only, primary, standby or prefer-standby"));
                    }
                },
            )?,
            "passfile" => endpoint.password_file = Some(value.to_owned()),
            "options" => {
                endpoint.session_options = Some(value.to_owned());
                let settings = Options::parse(value).settings;
                // A session sets these two again after its login.
                let mut settings = settings.iter().filter(|(name, _)| name == "search_path" || name == "timezone");
                settings.try_for_each(|(name, value)| endpoint.set_parameter(name, value))?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Box<dyn Database>> {
        postgres::connect(endpoint).await
    }

    async fn connect_to_write(
        &self,
        endpoint: &Endpoint,
        isolation: Option<&'static str>,
    ) -> Result<Box<dyn WriteConnection>> {
        Ok(Box::new(postgres::writer::PostgresWriter::connect(endpoint, isolation).await?))
    }

    fn login(&self, endpoint: &Endpoint) -> (Option<String>, Option<Secret>) {
        let user = endpoint.login_name();
        let password = endpoint.password.clone().or_else(|| pgpass::find(endpoint, &user));
        (Some(user), password)
    }

    fn identity_query(&self) -> Option<&'static str> {
        Some("SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time()) || ' ' || pg_catalog.current_database()")
    }

    fn server_zone_query(&self) -> Option<&'static str> {
        Some("SELECT pg_catalog.current_setting('TimeZone')")
    }
}

fn demand_role(endpoint: &mut Endpoint, (role, takes_others): (ServerRole, bool)) -> Result<()> {
    let has_both = ["targetservertype", "target_session_attrs"].iter().all(|name| endpoint.given.contains_key(*name));
    if has_both && (endpoint.server_role, endpoint.takes_other_roles) != (role, takes_others) {
        return Err(Error::new("targetServerType and target_session_attrs differ").help("remove one"));
    }
    (endpoint.server_role, endpoint.takes_other_roles) = (role, takes_others);
    Ok(())
}
