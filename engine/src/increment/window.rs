//! Which values of the check column a run reads, and below which the next one need not look.
//!
//! The greatest value is noted first, then the open transactions, and only then is the snapshot taken. A transaction
//! that begins later writes a greater value. So if those that were open have ended by the snapshot, that value is
//! settled. It comes from the rows and not from a clock, so neither a time zone nor a replica's delay can move it.

use std::time::{Duration, Instant};

use sqarrow_connectors::db::check::{CheckColumn, Clock, DAY, Findings, HOUR, Kind, Position, SECOND};
use sqarrow_connectors::db::{Activity, Database, Relation};

use super::cursor::{Bound, Pending};
use super::{Increment, IncrementMode, Lookback};
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(1);
const USUAL_LOOKBACK_VALUES: i64 = 100_000;
/// A program may read its own clock a little before its transaction begins.
const MARGIN: i64 = 60 * SECOND;

/// What a run takes over from the one before.
#[derive(Default)]
pub struct Earlier {
    pub value: Option<Position>,
    pub settled: Option<Bound<Position>>,
    pub pending: Option<Pending>,
}

pub struct Window {
    /// SQL for the rows to read.
    pub condition: String,
    pub rows: u64,
    pub value: Option<Position>,
    pub settled: Option<Bound<Position>>,
    /// A time that is surely past. It stands in for `settled` if very many rows share the last moments.
    pub closed: Option<Position>,
    pub pending: Option<Pending>,
    pub caveats: Vec<String>,
}

pub struct Surveyor<'a> {
    pub database: &'a mut dyn Database,
    pub relation: &'a Relation,
    pub check: &'a CheckColumn,
    pub increment: &'a Increment,
}

struct Seen {
    findings: Findings,
    clock: Option<Clock>,
    /// SQL for the rows that are not ahead of the clock.
    upper: Option<String>,
}

impl Surveyor<'_> {
    pub async fn window(mut self, earlier: Earlier) -> Result<Window> {
        let (check, is_append) = (self.check, self.increment.mode == IncrementMode::Append);
        let lookback = self.lookback()?;
        let lower =
            earlier.settled.as_ref().map(|bound| check.compare(if bound.inclusive { ">=" } else { ">" }, &bound.value));
        let Seen { findings, clock, upper } = self.look(lower.as_deref(), earlier.value.as_ref()).await?;
        let (activity, writers) = self.wait_for_writers().await?;

        let mut caveats = left_out(&check.name, &findings);
        let is_time = check.kind != Kind::Number;
        let is_blind = activity.hides_writers || (is_time && activity.hides_ages);
        let usual = if is_time { HOUR } else { USUAL_LOOKBACK_VALUES };
        let overlap = lookback.unwrap_or(if is_blind { usual } else { 0 });
        if is_blind {
            let reason = match () {
                () if activity.is_replica => "this is a replica",
                () if self.relation.dialect.is_foreign() => "this connector does not see other sessions",
                () => "this account may not see other sessions",
            };
            let span = if is_time { format!("{} s", overlap / SECOND) } else { format!("{overlap} values") };
            caveats.push(format!(
                "{reason}, so a row that commits late is found only within {span} of the cursor (see --lookback)"
            ));
        }
        // A transaction may still write the time at which it began.
        let age = if is_time { activity.oldest.as_micros() as i64 } else { 0 };
        let reach = overlap.max(if is_time { age + MARGIN } else { 0 });
        let is_unique = self.relation.primary_key == [check.position];
        let candidate = findings
            .greatest_past
            .as_ref()
            .map(|greatest| Bound { value: greatest.back(reach), inclusive: reach > 0 || !is_unique });

        let (mut settled, mut pending, mut closed) = (earlier.settled, earlier.pending, None);
        let has_ended = |pending: &mut Pending| {
            let is_open = |name: &String| name == Activity::PREPARED || pending.writers.contains(name);
            !activity.hides_writers && !activity.writers.iter().any(is_open)
        };
        if let Some(ended) = pending.take_if(has_ended) {
            settled = higher(settled, Some(Bound { value: check.parse(&ended.value)?, inclusive: true }));
        }
        if writers.is_empty() {
            // A replica's delay is not known, so there the clock is trusted only for what is a day old.
            let doubt = overlap.max(age) + if is_blind || check.kind == Kind::Date { DAY } else { SECOND };
            let is_past = |greatest: &Position| {
                clock.is_some_and(|clock| greatest.whole() < clock.past.saturating_sub(doubt).into())
            };
            closed = findings.greatest_past.clone().filter(|greatest| lookback.is_none() && is_past(greatest));
            (settled, pending) = (higher(settled, candidate), None);
        } else if pending.is_none() {
            pending = candidate.map(|bound| Pending { value: check.spell(&bound.value, true), writers });
        }

        let value = match (clock, findings.greatest.clone()) {
            (Some(clock), greatest) if !is_append => self.next_time(clock, greatest, &activity),
            (_, greatest) => greatest,
        };
        let upper = upper.or(findings.greatest.as_ref().map(|greatest| check.compare("<=", greatest)));
        let condition = lower.into_iter().chain(upper).reduce(|lower, upper| format!("{lower} AND {upper}"));
        let value = [earlier.value, value].into_iter().flatten().max_by_key(Position::whole);
        Ok(Window {
            condition: condition.unwrap_or("1 = 0".to_owned()),
            rows: findings.rows,
            value,
            settled,
            closed,
            pending,
            caveats,
        })
    }

    fn lookback(&self) -> Result<Option<i64>> {
        let (name, is_number) = (&self.check.name, self.check.kind == Kind::Number);
        if is_number && self.increment.mode == IncrementMode::LastModified {
            let cause = format!("--incremental lastmodified needs a date or a timestamp, and `{name}` is a number");
            return Err(Error::new(cause, "use --incremental append, which goes with --merge-key too"));
        }
        let steps = match self.increment.lookback {
            None => return Ok(None),
            Some(Lookback::Values(0)) => 0,
            Some(Lookback::Values(count)) if is_number => count.into(),
            Some(Lookback::Time(time)) if !is_number => time.as_micros(),
            Some(_) => {
                let remedy =
                    if is_number { "give a count of values, such as 100000" } else { "give a time, such as 2h" };
                return Err(Error::new(format!("--lookback is not in the unit of `{name}`"), remedy));
            }
        };
        Ok(Some(steps.min(1 << 61) as i64))
    }

    async fn look(&mut self, lower: Option<&str>, earlier: Option<&Position>) -> Result<Seen> {
        let mut clock =
            if self.check.kind == Kind::Number { None } else { Some(self.check.clock(self.database).await?) };
        let seen = self.look_at(clock, lower, earlier).await?;
        // In a column of whole seconds, no one value can stand for a second that is half read. So it is let run out.
        let is_now = |time: &i64| seen.findings.greatest == Some(Position::Micros(time - time.rem_euclid(SECOND)));
        if let Some(clock) =
            clock.as_mut().filter(|clock| seen.upper.is_some() && [clock.earliest, clock.latest].iter().any(is_now))
        {
            let rest = SECOND - clock.latest.rem_euclid(SECOND);
            tokio::time::sleep(Duration::from_micros(rest as u64)).await;
            *clock =
                Clock { earliest: clock.earliest + rest, latest: clock.latest + rest, past: clock.past + rest - 1 };
            return self.look_at(Some(*clock), lower, earlier).await;
        }
        Ok(seen)
    }

    async fn look_at(&mut self, clock: Option<Clock>, lower: Option<&str>, earlier: Option<&Position>) -> Result<Seen> {
        let upper = clock.filter(|_| self.increment.mode == IncrementMode::LastModified).map(|clock| {
            // The clocks may have been put back since the last run.
            let end = Position::Micros(clock.latest);
            self.check.compare("<", earlier.filter(|earlier| earlier.whole() > end.whole()).unwrap_or(&end))
        });
        let findings = self.check.survey(self.database, self.relation, [lower, upper.as_deref()], clock).await;
        let during =
            |error| Error::from(error).during(format_args!("cannot survey the check column `{}`", self.check.name));
        Ok(Seen { findings: findings.map_err(during)?, clock, upper })
    }

    /// What was going on at first, and which of those writers are still open after a short wait.
    async fn wait_for_writers(&mut self) -> Result<(Activity, Vec<String>)> {
        let (activity, started) = (Activity::of(self.database, self.relation.dialect).await?, Instant::now());
        let mut writers = activity.writers.clone();
        while !writers.is_empty() && started.elapsed() < PATIENCE {
            tokio::time::sleep(Duration::from_millis(120)).await;
            let now = Activity::of(self.database, self.relation.dialect).await?;
            // A prepared transaction may be any of them, under its new name.
            let is_unsure = now.hides_writers || now.writers.iter().any(|name| name == Activity::PREPARED);
            writers.retain(|name| is_unsure || now.writers.contains(name));
        }
        Ok((activity, writers))
    }

    /// The earliest reading of the clock that lies above every row taken, which is safe whichever clock fills the column.
    fn next_time(&self, clock: Clock, greatest: Option<Position>, activity: &Activity) -> Option<Position> {
        let greatest = greatest.map(|greatest| greatest.whole() as i64);
        let floor = |time: i64, unit: i64| time - time.rem_euclid(unit);
        let micros = match self.check.kind {
            Kind::Date if activity.is_replica => greatest?,
            // More rows may come today.
            Kind::Date => floor(clock.earliest, DAY),
            // What has not been replayed yet lies below the clock.
            _ if activity.is_replica => {
                greatest.map(|time| time + if time % SECOND == 0 { SECOND } else { 1000 - time.rem_euclid(1000) })?
            }
            _ => {
                let readings = [floor(clock.earliest, SECOND), clock.earliest, floor(clock.latest, SECOND)];
                readings.into_iter().find(|&reading| greatest < Some(reading)).unwrap_or(clock.latest)
            }
        };
        Some(Position::Micros(micros))
    }
}

fn higher(old: Option<Bound<Position>>, new: Option<Bound<Position>>) -> Option<Bound<Position>> {
    [old, new].into_iter().flatten().max_by_key(|bound| (bound.value.whole(), !bound.inclusive))
}

fn left_out(column: &str, findings: &Findings) -> Vec<String> {
    let reasons = [
        (findings.nulls, "NULL", "no increment takes them"),
        (findings.beyond, "a time ahead of the database's clock", "they wait for a later run"),
    ];
    let line = |(count, what, fate)| format!("{count} row(s) have {what} in `{column}`, so {fate}");
    reasons.into_iter().filter(|(count, ..)| *count > 0).map(line).collect()
}
