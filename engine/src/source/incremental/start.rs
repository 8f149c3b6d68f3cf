//! Where a run begins: at the target's cursor, at a saved job's, or at a value that was given.

use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::check::{CheckColumn, Position};
use sqarrow_connectors::db::{Database, Relation};

use super::identity::Identity;
use super::sample::Sampler;
use super::target::{Kind, Target};
use super::window::Earlier;
use crate::state::cursor::{Bound, Coverage, Cursor, History};
use crate::state::delivered::Delivered;
use crate::{Error, Increment, IncrementMode, Result, RunningJob, Start};

#[derive(Default)]
pub struct Beginning {
    pub earlier: Earlier,
    pub delivered: Option<Delivered>,
    /// The cursor that the run goes on from, if it does.
    pub followed: Option<Cursor>,
    /// The last cursor of this source, even if the run starts elsewhere. It tells how the target's rows were made.
    pub last: Option<Cursor>,
    /// The id of the target's cursor that this run's takes the place of.
    pub supersedes: Option<String>,
    pub history: History,
    pub caveats: Vec<String>,
}

pub struct Starter<'a> {
    pub database: &'a mut dyn Database,
    pub relation: &'a Relation,
    pub check: &'a CheckColumn,
    pub increment: &'a Increment,
    pub identity: &'a Identity,
    pub target: &'a Target,
    /// The session's.
    pub zone: String,
}

impl Starter<'_> {
    pub async fn beginning(mut self, job: Option<&mut RunningJob>) -> Result<Beginning> {
        let (increment, target) = (self.increment, self.target);
        let given = match &increment.start {
            Start::Value(text) => {
                Some(self.check.parse(text).map_err(|error| Error::from(error).during("the last value"))?)
            }
            _ => None,
        };
        let own = self.find(target.cursors()).await?;
        // A script that has the night's date in its SQL goes on where it stopped, and needs only its latest cursor.
        let is_passed = |cursor: &&Cursor| {
            let ends = self.value_of(cursor).zip(given.as_ref());
            self.identity.differs_in_dates(cursor) && ends.is_some_and(|(old, new)| old.whole() <= new.whole())
        };
        let supersedes = own.as_ref().or(target.cursors().iter().rfind(is_passed)).map(|cursor| cursor.source.clone());
        if increment.full_refresh {
            let beginning = self.at_value(None).await?;
            return Ok(Beginning { supersedes, ..beginning });
        }
        // The value that a run ended with stands for all that it knew.
        let saved = job.as_ref().and_then(|job| {
            job.cursor().filter(|cursor| !job.is_overridden || (given.is_some() && self.value_of(cursor) == given))
        });
        let mut beginning = match (own.clone(), saved, job) {
            (Some(own), Some(saved), Some(job)) if self.has_gone_on(&own, &saved, job) => {
                let [here, there] = [own, saved].map(|cursor| cursor.value.unwrap_or("none".to_owned()));
                return Err(Error::new(
                    format!(
                        "the cursor of {} is at {here}, and the job has since gone on to {there} in another directory, so \
                         those rows would be repeated",
                        target.label
                    ),
                    format!(
                        "after `--`, name a new [[target-dir]]; if this one is to have those rows too, add [[last-value]] '{here}'"
                    ),
                ));
            }
            // What the target holds is known best to its own cursor, which may also have been moved or refreshed.
            (Some(own), Some(saved), _) if target.has_rows || own.run >= saved.run => self.follow_own(own).await?,
            (_, Some(saved), Some(job)) => self.follow_job(saved, job, given).await?,
            (Some(own), ..) => self.beside_own(own, given).await?,
            (None, ..) => self.without_cursor(given).await?,
        };
        beginning.last = beginning.last.or(own);
        Ok(Beginning { supersedes, ..beginning })
    }

    /// For a run that reads all that `beginning` has behind it again.
    pub async fn again(mut self, beginning: Beginning) -> Result<Beginning> {
        let start = beginning.history.start.as_ref().filter(|_| beginning.history.coverage == Coverage::Slice);
        let start = start.map(|bound| self.stored(&bound.value)).transpose()?;
        Ok(Beginning { last: beginning.last, supersedes: beginning.supersedes, ..self.at_value(start).await? })
    }

    /// Whether a job that fills one directory after another has left this one behind.
    fn has_gone_on(&self, own: &Cursor, saved: &Cursor, job: &RunningJob) -> bool {
        let target = self.target;
        let whole = |cursor: &Cursor| self.value_of(cursor).as_ref().map(Position::whole);
        (!target.should_be_whole || saved.history.coverage == Coverage::Drained)
            && (target.has_rows || own.run >= saved.run)
            && !own.is_bare
            && own.source == saved.source
            && whole(own) < whole(saved)
            && target.location.as_ref().is_some_and(|location| !job.was_last_in(location))
    }

    /// Whether `cursor` is of this command on a table that is no longer there under that name.
    async fn is_of_former_name(&mut self, cursor: &Cursor) -> Result<bool> {
        let Some(table) = self.identity.other_table(cursor, self.relation) else { return Ok(false) };
        match self.database.answer(&format!("SELECT 1 FROM {table} WHERE 1 = 0")).await {
            Ok(_) => Ok(false),
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Other) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }

    /// This source's cursor, which may have been written under another address, or another name of its table.
    async fn find(&mut self, cursors: &[Cursor]) -> Result<Option<Cursor>> {
        if let Some(own) = cursors.iter().find(|cursor| self.identity.owns(cursor)) {
            return Ok(Some(own.clone()));
        }
        // To ask for all rows is how a further shard joins.
        let is_joining = self.increment.start == Start::Beginning;
        let may_have_moved =
            !is_joining || !(self.target.merges || self.increment.trusts_cursor || self.increment.full_refresh);
        for cursor in cursors.iter().filter(|_| may_have_moved) {
            let Some(sample_hashes) = &cursor.sample_hashes else { continue };
            if !self.identity.differs_in_address(cursor) && !self.is_of_former_name(cursor).await? {
                continue;
            }
            let zone = self.zone.clone();
            let mut sampler = Sampler { database: self.database, relation: self.relation, check: self.check, zone };
            let [first, last] = sampler.recall(sample_hashes, "1 = 0").await?;
            // Shards may have begun as copies of each other, so their last rows count most.
            let is_confirmed = if self.relation.primary_key.is_empty() { first.same > 0 } else { last.same > 0 };
            if is_confirmed && !first.is_of_other_rows() && !last.is_of_other_rows() {
                if is_joining && self.target.has_rows {
                    return Err(Error::new(
                        format!(
                            "the source has the rows that {} had, so they would be repeated",
                            cursor.describe_source()
                        ),
                        "remove [[last-value]] none to go on from that cursor; if it is another shard, add [[trust-cursor]] once",
                    ));
                }
                log::info!("The source has the rows that {} had, so that cursor goes on.", cursor.describe_source());
                // Transactions have other names there.
                return Ok(Some(Cursor { pending: None, ..cursor.clone() }));
            }
        }
        Ok(None)
    }

    async fn follow_own(&mut self, own: Cursor) -> Result<Beginning> {
        if own.is_bare {
            let value = own.value.as_deref().map(|value| self.stored(value)).transpose()?;
            return self.at_value(value).await;
        }
        let target = self.target;
        let is_emptied = target.should_be_whole && !target.has_rows && target.listing.rows_gone() > 0;
        if is_emptied && !self.increment.trusts_cursor {
            log::info!("The target has been emptied, so it is filled again.");
            return self.at_value(None).await;
        }
        let delivered = match &own.delivered {
            Some(stored) => Some(Delivered::load(target.directory()?, stored).await?),
            None => None,
        };
        let is_drained = !target.has_rows && target.listing.rows_gone() > 0;
        self.follow(own, delivered, is_drained)
    }

    async fn follow_job(&mut self, saved: Cursor, job: &mut RunningJob, given: Option<Position>) -> Result<Beginning> {
        let (target, blank) = (self.target, &self.identity.blank);
        let Some(saved) = self.find(std::slice::from_ref(&saved)).await? else {
            return Err(Error::new(
                format!(
                    "the job's cursor is on `{}` of {}, and this run's server, table or query, filter or check column is \
                     another",
                    saved.check_column,
                    saved.describe_source()
                ),
                "after `--`, say with [[last-value]] where the target's rows end, or replace them with [[full-refresh]]",
            ));
        };
        let last_run = target.last_run();
        // An id starts with the second in which its run began.
        let second = |id: &str| id.split('-').next().map(str::to_owned);
        let is_accounted_for = last_run.is_some_and(|run| run.id == saved.run || second(&run.id) < second(&saved.run));
        let is_replaced = target.cursors().is_empty()
            && !is_accounted_for
            && last_run.is_some_and(|run| run.database == blank.database && run.table == blank.table);
        if is_replaced && target.has_rows && !target.merges {
            return Err(Error::new(
                format!("{} has rows of this source that the job's cursor does not account for", target.directory()?),
                "after `--`, say with [[last-value]] where they end, or replace them with [[full-refresh]]",
            ));
        }
        let is_drained = !target.has_rows && saved.value.is_some();
        // A job of version 1 went on in any case, so its directory may always have been emptied on purpose.
        let is_usual =
            target.kind == Kind::Directory && (saved.lineage.is_none() || saved.history.coverage == Coverage::Drained);
        if is_drained && target.should_be_whole && !is_usual && !self.increment.trusts_cursor {
            if !target.merges {
                return Err(Error::new(
                    "the job's cursor is past rows that its table no longer has",
                    "after `--`, fill it again with [[full-refresh]]; if it is emptied on purpose, add [[trust-cursor]]",
                ));
            }
            log::info!("The target has been emptied, so it is filled again.");
            return self.at_value(given.filter(|_| saved.history.coverage == Coverage::Slice)).await;
        }
        let delivered = job.delivered(&saved).await?;
        self.follow(saved, delivered, is_drained)
    }

    /// A start that is given must neither repeat rows that the target has from its cursor, nor leave a gap above them.
    async fn beside_own(&mut self, own: Cursor, given: Option<Position>) -> Result<Beginning> {
        let (target, check, value) = (self.target, self.check, self.value_of(&own));
        if self.increment.start == Start::Target || (given.is_some() && given == value) {
            return self.follow_own(own).await;
        }
        // Files may be removed, in order to take their rows again.
        let lacks_files = target.kind != Kind::LoadedTable && target.listing.rows_gone() > 0;
        if own.is_bare || !target.has_rows || lacks_files {
            return self.at_value(given).await;
        }
        let whole = |position: &Option<Position>| position.as_ref().map(Position::whole);
        let is_below = |bound: &Option<Bound<String>>| {
            let bound = bound.as_ref().and_then(|bound| check.parse(&bound.value).ok());
            whole(&given) < whole(&bound)
        };
        if target.merges && is_below(&own.low_watermark) {
            let beginning = self.at_value(given.clone()).await?;
            let history = if given.is_some() { own.history } else { beginning.history.clone() };
            return Ok(Beginning { history, caveats: Vec::new(), ..beginning });
        }
        let at = own.value.clone().unwrap_or_default();
        if !target.merges && is_below(&own.history.start) {
            return Err(Error::new(
                format!(
                    "the target's cursor began above the last value, and is now at {at}, so rows would be repeated"
                ),
                "replace the target with all rows, with [[full-refresh]]",
            ));
        }
        // Scripts for Sqoop often go by a clock of their own.
        if let Some((given, value)) = given.as_ref().zip(value.as_ref()).filter(|_| !self.increment.trusts_last_value) {
            let inclusive = self.increment.mode == IncrementMode::LastModified;
            let [from, to] = [value, given].map(|value| Bound { value: value.clone(), inclusive });
            let between = format!("{} AND {}", from.above(check), to.below(check));
            if check.has_row(self.database, self.relation, &between).await? {
                return Err(Error::new(
                    format!("the target's cursor is at {at}, so the rows from there to the last value would be missed"),
                    "remove [[last-value]]; to pass over them, use `sqarrow cursor [[move]]`",
                ));
            }
        }
        log::info!("The target has the rows up to its cursor, at {at}, so the run goes on from there.");
        self.follow_own(own).await
    }

    async fn without_cursor(&mut self, given: Option<Position>) -> Result<Beginning> {
        let (target, blank) = (self.target, &self.identity.blank);
        let last_run = target.last_run();
        // Sqoop adds all rows to whatever is there. That is refused only where some of them are known to be there.
        let may_repeat = !self.increment.joins_any_target
            || target.cursors().iter().any(|cursor| self.identity.may_succeed(cursor))
            || (!target.merges
                && blank.table.is_some()
                && last_run.is_some_and(|run| run.database == blank.database && run.table == blank.table));
        if self.increment.start == Start::Target && target.has_rows && may_repeat && target.kind != Kind::Unstored {
            let describe = |cursor: &Cursor| format!("`{}` of {}", cursor.check_column, cursor.describe_source());
            let others: Vec<_> = target.cursors().iter().map(describe).collect();
            let (only, or_move) = match others.is_empty() {
                true => (String::new(), ""),
                false => (
                    format!(" (only for {})", others.join(", ")),
                    "; if the server has another address now, say so with `sqarrow cursor [[move]]`; if one of those is this source under another name, first remove it with \
                     `sqarrow cursor [[forget]]`",
                ),
            };
            let adds = match target.cursors().iter().any(|cursor| self.identity.may_succeed(cursor)) {
                true => "if it has none of these rows yet, add them with [[last-value]] none",
                false => "give [[last-value]] none to add all of this source's",
            };
            return Err(Error::new(
                format!(
                    "{} has data, but no cursor for this server, table or query, filter and check column{only}",
                    target.label
                ),
                format!(
                    "replace it with [[full-refresh]], say where its rows end with [[last-value]], or {adds}{or_move}"
                ),
            ));
        }
        self.at_value(given).await
    }

    /// At a bare value, or at the first row.
    async fn at_value(&mut self, value: Option<Position>) -> Result<Beginning> {
        let inclusive = self.increment.mode == IncrementMode::LastModified;
        let low_watermark = value.clone().map(|value| Bound { value, inclusive });
        let mut beginning = Beginning::default();
        beginning.history.coverage = Coverage::All;
        if let Some(bound) = &low_watermark
            && self.check.has_row(self.database, self.relation, &bound.below(self.check)).await?
        {
            beginning.history = History {
                coverage: if self.target.has_rows { Coverage::Inherited } else { Coverage::Slice },
                start: Some(bound.format(self.check)),
                waits_for_clock: self.increment.waits_for_clock && !self.target.merges,
                ..History::default()
            };
            let caveat = "a bare last value knows of no open transactions, so rows that committed late below it are not \
                          looked for";
            beginning.caveats.push(caveat.to_owned());
        }
        Ok(Beginning { earlier: Earlier { value, low_watermark, ..Earlier::default() }, ..beginning })
    }

    fn follow(&self, cursor: Cursor, delivered: Option<Delivered>, is_drained: bool) -> Result<Beginning> {
        let bound =
            |bound: &Bound<String>| self.stored(&bound.value).map(|value| Bound { value, inclusive: bound.inclusive });
        let earlier = Earlier {
            value: cursor.value.as_deref().map(|value| self.stored(value)).transpose()?,
            low_watermark: cursor.low_watermark.as_ref().map(bound).transpose()?,
            pending: cursor.pending.clone(),
            has_unordered: delivered.as_ref().is_some_and(Delivered::has_unordered),
        };
        let history = History {
            coverage: if is_drained { Coverage::Drained } else { cursor.history.coverage },
            waits_for_clock: cursor.history.waits_for_clock && self.increment.waits_for_clock,
            ..cursor.history.clone()
        };
        let last = Some(cursor);
        Ok(Beginning { earlier, delivered, followed: last.clone(), last, history, ..Beginning::default() })
    }

    fn stored(&self, text: &str) -> Result<Position> {
        self.check.parse(text).map_err(|error| {
            Error::new(format!("the stored cursor: {error}"), "use [[full-refresh]], or `sqarrow cursor [[move]]`")
        })
    }

    fn value_of(&self, cursor: &Cursor) -> Option<Position> {
        self.check.parse(cursor.value.as_ref()?).ok()
    }
}
