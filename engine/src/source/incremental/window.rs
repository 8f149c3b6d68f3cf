//! Which values of the check column a run reads, and below which the next one need not look.
//!
//! The greatest value is noted first, then the open transactions, and only then is the snapshot taken. A transaction
//! that begins later writes a greater value. So if those that were open have ended by the snapshot, that value is
//! the low watermark. It comes from the rows and not from a clock, so neither a time zone nor a replica's delay can move it.

use std::time::{Duration, Instant};

use sqarrow_connectors::db::check::{CheckColumn, Clock, DAY, Findings, HOUR, Kind, Position, SECOND};
use sqarrow_connectors::db::{Activity, Database, Relation};

use crate::state::cursor::{Bound, Pending};
use crate::{Error, Increment, IncrementMode, Lookback, Result};

const PATIENCE: Duration = Duration::from_secs(1);
const USUAL_LOOKBACK_VALUES: i64 = 100_000;
/// A program may read its own clock a little before its transaction begins.
const MARGIN: i64 = 60 * SECOND;
/// 9999-01-01. PostgreSQL has times beyond it, and `infinity`, which no cursor could hold.
const END_OF_TIME: i64 = 253_370_764_800 * SECOND;

/// What a run takes over from the one before.
#[derive(Default, Clone)]
pub struct Earlier {
    pub value: Option<Position>,
    pub low_watermark: Option<Bound<Position>>,
    pub pending: Option<Pending>,
    /// Rows were delivered that may since have got an ordinary check value.
    pub has_unordered: bool,
}

pub struct Window {
    /// SQL for the rows to read.
    pub condition: String,
    /// SQL for those and all below them.
    pub ceiling: String,
    pub rows: u64,
    /// Those of `rows` that have no place in the column's order, and so are read by every run.
    pub unordered: u64,
    /// Some of those are not NULL, and may look like ordinary values once they are read.
    pub has_unreadable: bool,
    /// A time beyond it is ahead of the database's clock.
    pub now: Option<Position>,
    pub greatest: Option<Position>,
    pub value: Option<Position>,
    pub low_watermark: Option<Bound<Position>>,
    /// A time that is surely past. It stands in for `low_watermark` if very many rows share the last moments.
    pub closed: Option<Position>,
    pub pending: Option<Pending>,
    pub caveats: Vec<String>,
}

pub struct Surveyor<'a> {
    pub database: &'a mut dyn Database,
    pub relation: &'a Relation,
    pub check: &'a CheckColumn,
    pub increment: &'a Increment,
    /// Rows that are ahead of the clock are left to a later run.
    pub waits_for_clock: bool,
}

impl Bound<Position> {
    /// SQL for the rows that a run reads from here.
    pub fn above(&self, check: &CheckColumn) -> String {
        check.compare(if self.inclusive { ">=" } else { ">" }, &self.value)
    }

    /// SQL for the other rows that have a check value.
    pub fn below(&self, check: &CheckColumn) -> String {
        check.compare(if self.inclusive { "<" } else { "<=" }, &self.value)
    }

    pub fn format(&self, check: &CheckColumn) -> Bound<String> {
        Bound { value: check.format(&self.value, true), inclusive: self.inclusive }
    }
}

impl Window {
    pub fn closed_bound(&self) -> Option<Bound<Position>> {
        self.closed.clone().map(|value| Bound { value, inclusive: false })
    }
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
        let lower = earlier.low_watermark.as_ref().map(|bound| bound.above(check));
        let Seen { findings, clock, upper } = self.look(lower.as_deref(), earlier.value.as_ref()).await?;
        let (mut activity, writers) = self.wait_for_writers().await?;
        let blind_spot = match activity.hides_writers {
            true => None,
            false => Activity::blind_spot(self.database, self.relation, check).await?,
        };
        // Rows that are written elsewhere arrive with a delay, as on a replica.
        activity.is_replica |= blind_spot.is_some();

        let mut caveats = Vec::new();
        let is_time = check.kind != Kind::Number;
        let is_blind = activity.hides_writers || blind_spot.is_some() || (is_time && activity.hides_ages);
        let usual = if is_time { HOUR } else { USUAL_LOOKBACK_VALUES };
        let overlap = lookback.unwrap_or(if is_blind { usual } else { 0 });
        if is_blind {
            let reason = match &blind_spot {
                Some(reason) => reason.as_str(),
                None if activity.is_replica => "this is a replica",
                None if self.relation.dialect.is_foreign() => "this connector does not see other sessions",
                None => "this account may not see other sessions",
            };
            let span = if is_time { format!("{} s", overlap / SECOND) } else { format!("{overlap} values") };
            caveats.push(format!(
                "{reason}, so each run reads the last {span} again, for rows that commit late (see [[lookback]])"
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

        let (mut low_watermark, mut pending, mut closed) = (earlier.low_watermark.clone(), earlier.pending, None);
        let has_ended = |pending: &mut Pending| {
            let is_open = |name: &String| name == Activity::PREPARED || pending.writers.contains(name);
            !activity.hides_writers && !activity.writers.iter().any(is_open)
        };
        if let Some(ended) = pending.take_if(has_ended) {
            low_watermark = higher(low_watermark, Some(Bound { value: check.parse(&ended.value)?, inclusive: true }));
        }
        if writers.is_empty() {
            // A replica's delay is not known, so there the clock is trusted only for what is a day old.
            let doubt = overlap.max(age) + if is_blind || check.kind == Kind::Date { DAY } else { SECOND };
            let is_past = |greatest: &Position| {
                clock.is_some_and(|clock| greatest.whole() < clock.past.saturating_sub(doubt).into())
            };
            closed = findings.greatest_past.clone().filter(|greatest| lookback.is_none() && is_past(greatest));
            (low_watermark, pending) = (higher(low_watermark, candidate), None);
        } else if pending.is_none() {
            let writers = writers.clone();
            pending = candidate.map(|bound| Pending { value: check.format(&bound.value, true), writers });
        }
        if findings.rows > 0 && (!writers.is_empty() || age > overlap.max(HOUR)) {
            let from =
                low_watermark.as_ref().map_or("the first row".to_owned(), |bound| check.format(&bound.value, true));
            let open = match writers.len() {
                0 => format!("a transaction has been open for {} s", age / SECOND),
                count => format!("{count} transaction(s) are still open"),
            };
            caveats
                .push(format!("{open}, and may yet write below the cursor, so the next run reads again from {from}"));
        }

        let value = match (clock, findings.greatest.clone()) {
            (Some(clock), greatest) if !is_append => self.next_time(clock, greatest, &activity),
            (_, greatest) => greatest,
        };
        // An upper bound leaves rows that are written meanwhile to the next run, so that the last value lies above all
        // that were taken. It must not keep out one that is delivered, or was to be.
        let waits = self.waits_for_clock && !is_append;
        let ahead = if waits { 0 } else { findings.beyond };
        let upper = match (upper.filter(|_| !is_append), &findings.greatest, &earlier.low_watermark) {
            (Some(clock), ..) if waits => clock,
            _ if ahead + findings.unordered > 0 || earlier.has_unordered => "1 = 1".to_owned(),
            (Some(clock), ..) => clock,
            (_, Some(greatest), _) => check.compare("<=", greatest),
            (.., Some(bound)) => bound.below(check),
            _ => "1 = 0".to_owned(),
        };
        caveats.extend((findings.beyond > ahead).then(|| {
            format!("{} row(s) are ahead of the database's clock in `{}`, and wait for it", findings.beyond, check.name)
        }));
        if findings.unordered + ahead > 0 {
            let (count, name) = (findings.unordered + ahead, &check.name);
            log::info!("{count} row(s) have no value in `{name}`, or one ahead of the clock, so each run reads them.");
        }
        let unordered = check.unordered();
        Ok(Window {
            condition: format!("({} AND {upper} OR {unordered})", lower.as_deref().unwrap_or("1 = 1")),
            ceiling: format!("({upper} OR {unordered})"),
            rows: findings.rows + ahead + findings.unordered,
            unordered: findings.unordered,
            has_unreadable: findings.unreadable > 0,
            now: clock.map(|clock| Position::Micros(clock.latest)),
            greatest: findings.greatest,
            value: [earlier.value, value].into_iter().flatten().max_by_key(Position::whole),
            low_watermark,
            closed,
            pending,
            caveats,
        })
    }

    fn lookback(&self) -> Result<Option<i64>> {
        let (name, is_number) = (&self.check.name, self.check.kind == Kind::Number);
        if is_number && self.increment.mode == IncrementMode::LastModified {
            let cause = format!("[[incremental]] lastmodified needs a date or a timestamp, and `{name}` is a number");
            return Err(Error::new(cause, "use [[incremental]] append, which goes with [[merge-key]] too"));
        }
        let steps = match self.increment.lookback {
            None => return Ok(None),
            Some(Lookback::Values(0)) => 0,
            Some(Lookback::Values(count)) if is_number => count.into(),
            Some(Lookback::Time(time)) if !is_number => time.as_micros(),
            Some(_) => {
                let remedy =
                    if is_number { "give a count of values, such as 100000" } else { "give a time, such as 2h" };
                return Err(Error::new(format!("[[lookback]] is not in the unit of `{name}`"), remedy));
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
        let is_by_clock = self.increment.mode == IncrementMode::LastModified;
        if let Some(clock) =
            clock.as_mut().filter(|clock| is_by_clock && [clock.earliest, clock.latest].iter().any(is_now))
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
        let has_no_end = clock.is_some() && self.relation.dialect.capabilities().has_infinite_times;
        let upper = upper.or(has_no_end.then(|| self.check.compare("<", &Position::Micros(END_OF_TIME))));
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
