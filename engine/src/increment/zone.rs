//! The session's time zone in an increment. It decides what a filter means, and how a query's times are computed.

use sqarrow_connectors::db::Database;

use super::Cursor;
use crate::import::Context;
use crate::job::zone_name;
use crate::{Result, RunningJob};

/// `context`, in the zone that the run's cursor was made in. In another, new rows could come out below the cursor.
pub fn of_cursor<'a>(context: &Context<'a>, in_target: &[Cursor], job: Option<&RunningJob>) -> Context<'a> {
    let mut context = context.clone();
    let Some(increment) = context.job.increment.as_ref().filter(|increment| !increment.full_refresh) else {
        return context;
    };
    let saved = job.and_then(RunningJob::cursor);
    let is_followed = |cursor: &&Cursor| cursor.check_column.eq_ignore_ascii_case(&increment.check_column);
    let is_in_job_zone = |cursor: &&Cursor| cursor.recipe.as_ref().is_none_or(|recipe| !recipe.is_in_server_zone);
    let cursors: Vec<_> = in_target.iter().chain(&saved).filter(is_followed).collect();
    if !cursors.is_empty() && cursors.iter().all(is_in_job_zone) {
        context.endpoint.session_zone.get_or_insert(context.zone.clone());
    }
    context
}

/// A name for the zone in which the session spells instants.
pub async fn name(context: &Context<'_>, database: &mut dyn Database) -> Result<String> {
    let endpoint = &context.endpoint;
    Ok(match endpoint.server_zone_query() {
        Some(sql) => database.answer(sql).await?.first_column().concat(),
        None => zone_name(endpoint.session_zone.as_ref().unwrap_or(&context.zone)),
    })
}
