//! What kind of server a session has reached, and the settings that make values independent of the server's.

use super::wire::Session;
use crate::Result;
use crate::db::Endpoint;
use crate::mysql::dialect::MYSQL;

/// Each of these, set globally, would otherwise cut a result short or end a long read.
pub const SETTINGS: &str = "sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_auto_is_null = 0, \
                        net_write_timeout = 86400, wait_timeout = 604800, autocommit = 1, \
                        group_concat_max_len = 1073741824";
/// The parts of `sql_mode` that change what a column shows, or what a string in SQL is.
const VALUE_CHANGING_MODES: [&str; 2] = ["EMPTY_STRING_IS_NULL", "PAD_CHAR_TO_FULL_LENGTH"];
const NAMES_OF_UTC: [&str; 4] = ["+00:00", "-00:00", "UTC", "Etc/UTC"];

/// It is told by the server's variables, since a proxy or a host may give any version string.
#[derive(Clone, Copy, Default)]
pub struct ServerKind {
    pub is_mariadb: bool,
    pub is_tidb: bool,
    /// MySQL from 8.0, which writes geographic coordinates with latitude first.
    pub has_axis_order: bool,
}

pub async fn apply(session: &mut Session, endpoint: &Endpoint) -> Result<()> {
    let known = "SHOW SESSION VARIABLES WHERE variable_name IN \
                 ('information_schema_stats_expiry', 'in_transaction', 'max_execution_time', 'max_statement_time', \
                  'tidb_snapshot')";
    let known = session.answer(known).await?.first_column();
    let has = |name: &str| known.iter().any(|known| known == name);
    session.server_kind = ServerKind {
        is_mariadb: has("in_transaction"),
        is_tidb: has("tidb_snapshot"),
        has_axis_order: has("information_schema_stats_expiry"),
    };
    if let Some(time_limit) = ["max_statement_time", "max_execution_time"].into_iter().find(|name| has(name)) {
        session.answer(&format!("SET {time_limit} = 0")).await?;
    }
    drop_modes(session, &VALUE_CHANGING_MODES).await?;
    if let Some(variables) = &endpoint.session_options {
        session.answer(&format!("SET {variables}")).await.map_err(|error| error.during("sessionVariables"))?;
        // The user may ask for padding, but the empty strings in sqarrow's own SQL must stay strings.
        drop_modes(session, &VALUE_CHANGING_MODES[..1]).await?;
    }
    // Last, because the meaning of what is sent and received depends on them.
    let collate = endpoint.collation.as_ref().map(|name| format!(" COLLATE {}", MYSQL.string(name)));
    session.answer(&format!("SET NAMES utf8mb4{}, autocommit = 1", collate.unwrap_or_default())).await?;
    if endpoint.session_zone.is_some() {
        let (name, offset) = endpoint.session_zone_names().unwrap_or((None, "+00:00".to_owned()));
        // Many servers have no table of named zones.
        if name.is_none() || set_zone(session, name.unwrap_or_default()).await.is_err() {
            set_zone(session, &offset).await?;
        }
    }
    let zones = session.answer("SELECT @@time_zone, @@system_time_zone").await?.rows;
    let [zone, of_system] = [0, 1].map(|column| zones.first().map(|row| row.text(column)).unwrap_or_default());
    session.is_utc = NAMES_OF_UTC.contains(&if zone == "SYSTEM" { of_system.as_str() } else { zone.as_str() });
    session.zone = zone;
    Ok(())
}

pub async fn set_zone(session: &mut Session, zone: &str) -> Result<()> {
    session.answer(&format!("SET time_zone = {}", MYSQL.string(zone))).await.map(drop)
}

/// Takes these out of the session's `sql_mode`. The rest stays, since the user's SQL may depend on it.
pub async fn drop_modes(session: &mut Session, unwanted: &[&str]) -> Result<()> {
    let mode = session.answer("SELECT @@sql_mode").await?.first_column().concat();
    let kept = mode.split(',').filter(|part| !unwanted.contains(part)).collect::<Vec<_>>().join(",");
    if kept != mode {
        // An empty string may still be NULL.
        let value = if kept.is_empty() { "0".to_owned() } else { MYSQL.string(&kept) };
        session.answer(&format!("SET sql_mode = {value}")).await?;
    }
    Ok(())
}
