//! Reading `TIMESTAMP` through a view or a query, in a zone whose clocks change.
//!
//! MySQL often passes such a value from one step of a statement to the next as a local time, and so confuses the two
//! instants of an hour that comes twice. Some settings keep it from that for a column that is only passed on. In any other
//! column, a value in such an hour is refused. MariaDB has no such fault.

use std::sync::Arc;

use arrow::datatypes::DataType;

use super::sources::Source;
use super::touched::Touched;
use super::wire::Session;
use super::zone::Offsets;
use super::{settings, types, values};
use crate::Result;
use crate::db::calendar::{MICROS_PER_SECOND, moment_at};
use crate::db::relation::has_word;
use crate::db::{BadValue, Endpoint, Origin, Relation};
use crate::mysql::dialect::MYSQL;

/// Under these, MySQL 8 checks each value that it copies, as a local time.
pub const CHECKING_MODES: [&str; 3] = ["NO_ZERO_DATE", "NO_ZERO_IN_DATE", "TRADITIONAL"];

/// Has the session copy values as they are, and make a temporary table of a view or a subquery instead of merging it.
pub async fn pass_on_exactly(session: &mut Session) -> Result<()> {
    settings::drop_modes(session, &CHECKING_MODES).await?;
    session.answer("SET optimizer_switch = 'derived_merge=off'").await.map(drop)
}

/// Guards the columns that need it. Returns whether the relation's readers need [`pass_on_exactly`], which `session` then has.
pub async fn protect(
    session: &mut Session,
    endpoint: &Endpoint,
    relation: &mut Relation,
    sources: &[Source],
) -> Result<bool> {
    let is_instant = |column: &usize| matches!(relation.columns[*column].data_type(), DataType::Timestamp(_, Some(_)));
    let instants: Vec<_> = (0..sources.len().min(relation.columns.len())).filter(is_instant).collect();
    let is_direct = matches!(relation.origin, Origin::Table { is_view: false, .. });
    let kind = session.server_kind;
    if is_direct || instants.is_empty() || kind.is_mariadb || kind.is_tidb {
        return Ok(false);
    }
    let offsets = Arc::new(Offsets::of(session).await?);
    if !offsets.ever_change() {
        return Ok(false);
    }
    pass_on_exactly(session).await?;

    let touched = Touched::by(session, &[relation]).await?;
    let views = touched.views.join("\n");
    let sql = format!("{}\n{views}", relation.origin.select_all());
    // 5.7 also goes through local times when it sorts or groups in a temporary table.
    let mut is_doubtful =
        !kind.has_axis_order && ["distinct", "group", "order"].iter().any(|word| has_word(&sql, word));
    for view in &touched.view_names {
        // An account may be allowed to read a view, and not to see how it is made.
        let shown =
            session.answer(&format!("SHOW CREATE VIEW {view}")).await.map(|shown| shown.rows).unwrap_or_default();
        is_doubtful |= shown.first().is_none_or(|row| row.text(1).starts_with("CREATE ALGORITHM=MERGE"));
    }
    for column in instants {
        let source = &sources[column];
        if is_doubtful || !(source.is_stored || is_plain_in(&views, &source.original_name)) {
            let offsets = offsets.clone();
            relation.columns[column].decoder = types::instant(endpoint, move |bytes| {
                match values::unix_timestamp(bytes)? {
                    micros if offsets.is_ambiguous(micros / MICROS_PER_SECOND) => Err(BadValue::new(
                        moment_at(micros + offsets.at(micros / MICROS_PER_SECOND) * MICROS_PER_SECOND)
                            .unwrap_or_default(),
                        "is in an hour that the clocks repeat, and MySQL loses which of the two it is in this view or query \
                     (not with serverTimezone=UTC in the URL)",
                    )),
                    micros => Ok(micros),
                }
            });
        }
    }
    Ok(true)
}

/// Whether the views, as the server writes them, give this name only to columns of what they read.
fn is_plain_in(views: &str, name: &str) -> bool {
    let alias = format!(" AS {}", MYSQL.quote(name));
    views.contains(&alias) && views.match_indices(&alias).all(|(at, _)| views[..at].ends_with('`'))
}
