//! MySQL's URLs and their parameters.

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;

use super::Sql;
use crate::db::dialect::Connector;
use crate::db::parameters::{Parameter, TIME_ZONE};
use crate::db::write::WriteConnection;
use crate::db::{Database, Endpoint, url};
use crate::mysql;
use crate::mysql::dialect::MYSQL;
use crate::{Error, Result, Secret};

#[async_trait]
impl Connector for Sql {
    fn parse(&self, scheme: &str, rest: &str) -> Option<Result<Endpoint>> {
        matches!(scheme, "mysql" | "mariadb").then(|| url::parse_regular(MYSQL, rest, 3306))
    }

    fn format(&self, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        url::format_regular("mysql", endpoint, f)
    }

    fn apply(&self, endpoint: &mut Endpoint, parameter: &Parameter<'_>) -> Result<bool> {
        match parameter.setting.as_str() {
            // Connector/J counts in milliseconds.
            "connecttimeout" | "logintimeout" => endpoint.connect_timeout = parameter.timeout(Duration::from_millis)?,
            "sockettimeout" => endpoint.socket_timeout = parameter.timeout(Duration::from_millis)?,
            "connectioncollation" => set_collation(endpoint, parameter.value),
            "options" => {
                let assignments = assignments(parameter.value);
                endpoint.session_options = Some(assignments.join(", ")).filter(|list| !list.is_empty());
                assignments.into_iter().try_for_each(|assignment| note_variable(endpoint, assignment))?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Box<dyn Database>> {
        Ok(Box::new(mysql::MySql::connect(endpoint).await?))
    }

    async fn connect_to_write(
        &self,
        endpoint: &Endpoint,
        isolation: Option<&'static str>,
    ) -> Result<Box<dyn WriteConnection>> {
        Ok(Box::new(mysql::writer::MySqlWriter::connect(endpoint, isolation).await?))
    }

    fn login(&self, endpoint: &Endpoint) -> (Option<String>, Option<Secret>) {
        (Some(endpoint.login_name()), endpoint.password.clone())
    }

    fn identity_query(&self) -> Option<&'static str> {
        Some("SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir)")
    }

    fn server_zone_query(&self) -> Option<&'static str> {
        Some("SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)")
    }
}

/// Takes over those of MySQL's variables that a session sets again after the user's.
fn note_variable(endpoint: &mut Endpoint, assignment: &str) -> Result<()> {
    let words: Vec<_> = assignment.split_whitespace().collect();
    let (name, value) = match (assignment.split_once('='), &words[..]) {
        (Some((name, value)), _) => (name.trim_end_matches(':').trim().to_ascii_lowercase(), value),
        (None, [_, _, word, value]) if word.eq_ignore_ascii_case("collate") => {
            ("collation_connection".to_owned(), *value)
        }
        _ => return Ok(()),
    };
    let value = value.trim().trim_matches(['\'', '"', '`']);
    match name.trim_start_matches("@@").rsplit([' ', '.']).next().unwrap_or_default().trim_matches('`') {
        TIME_ZONE => {
            let zone = Endpoint::time_zone(value).ok_or_else(|| {
                Error::new(format!("`time_zone` in sessionVariables cannot be {value:?}"))
                    .help("name the zone, as in time_zone='Europe/Berlin' or time_zone='%2B08:00'")
            })?;
            endpoint.note_given(TIME_ZONE, value)?;
            endpoint.set_session_zone(Some(zone), true);
        }
        "collation_connection" => set_collation(endpoint, value),
        "sql_select_limit" if !value.eq_ignore_ascii_case("default") => {
            return Err(Error::new("`sql_select_limit` in sessionVariables would cut each split short")
                .help("remove it, and choose rows with [[where]] or a [[query]]"));
        }
        _ => {}
    }
    Ok(())
}

/// Sessions are in utf8mb4, which has a twin of each collation of utf8.
fn set_collation(endpoint: &mut Endpoint, name: &str) {
    match name.to_ascii_lowercase().split_once('_') {
        Some(("utf8" | "utf8mb3" | "utf8mb4", rules)) => endpoint.collation = Some(format!("utf8mb4_{rules}")),
        _ => endpoint.ignored.push(
            Error::new(format!("the connection's collation cannot be {name:?}, since its character set is utf8mb4"))
                .help("use one such as utf8mb4_general_ci or utf8mb4_bin, or remove it"),
        ),
    }
}

/// Commas and semicolons divide them, but not within quotes or parentheses.
fn assignments(list: &str) -> Vec<&str> {
    let (mut quote, mut is_escaped, mut depth) = (None, false, 0);
    let is_divider = |character: char| {
        match (quote, character) {
            _ if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"' | '`') => quote = Some(character),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            (None, ',' | ';') => return depth == 0,
            _ => {}
        }
        false
    };
    list.split(is_divider).map(str::trim).filter(|assignment| !assignment.is_empty()).collect()
}
