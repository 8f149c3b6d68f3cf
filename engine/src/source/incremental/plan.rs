//! Everything about an increment that is decided before a row moves.

use std::sync::Arc;

use arrow::datatypes::DataType;
use sqarrow_connectors::db::check::{CheckColumn, Position};
use sqarrow_connectors::db::{Database, Origin, Relation, TableState};
use sqarrow_connectors::store::Location;

use super::IncrementRun;
use super::columns::{Plan, shape};
use super::dedup::DedupFilter;
use super::definition::{self, Rebuilt};
use super::drift::{self, Drift};
use super::exclusion::{self, Excluded};
use super::identity::Identity;
use super::key_scan::{KeyScan, refuse_shared_target};
use super::key_types;
use super::overlap::{Overlap, Rules};
use super::ownership::{Owner, Ownership};
use super::row_count::{Counted, Counter, Proof, stand_in_key};
use super::sample::{Sampler, is_volatile_query};
use super::start::{Beginning, Starter};
use super::target::{Kind, Target, has_rows};
use super::window::{Surveyor, Window};
use crate::files::changes::Changes;
use crate::files::evolution::{self, Evolution};
use crate::files::key_encoder::KeyEncoder;
use crate::pipeline::Scan;
use crate::source::database::Narrowing;
use crate::state::cursor::{Bound, Coverage, Cursor, History, Merging};
use crate::state::evidence::{Floor, RowCount};
use crate::{Error, Fault, IncrementMode, IncrementReport, Result, RunningJob, SplitStrategy};

pub struct Planned {
    pub plan: Plan,
    pub check: CheckColumn,
    pub window: Window,
    pub overlap: Arc<Overlap>,
    pub dedup: Arc<DedupFilter>,
    /// The next cursor, without what depends on the rows that are read.
    pub draft: Cursor,
    /// For the window's `low_watermark`, and for its `closed`.
    row_counts: [Option<RowCount>; 2],
    /// The cursor that the run goes on from, if it does.
    pub followed: Option<Cursor>,
    /// The id of the target's cursor that the next takes the place of.
    pub supersedes: Option<String>,
    /// The rows that the target should have after the run.
    pub covered: Relation,
    /// The run reads no row below it.
    pub lower: Option<Bound<Position>>,
    pub proof: Proof,
    /// See [`Counted::written`].
    pub written: Option<String>,
    /// Whether rows have left from below the low watermark, if they were counted. An update may take one over it.
    pub has_lost_rows: Option<bool>,
    pub rebuilt: Vec<Rebuilt>,
    /// For a merge that follows its filter.
    pub excluded: Option<Excluded>,
    pub floor: Option<Floor>,
    /// The cursor knows none of the source's rows, and lies above them all.
    pub is_overshot: bool,
    /// The merge key has the primary key in it.
    pub is_unique: bool,
    /// The merge key. In an append it is the primary key, while rows may move on from having no check value.
    pub key: Option<Arc<KeyEncoder>>,
    pub changes: Option<Arc<Changes>>,
    /// Reads the keys of all the source's rows if deletes are detected.
    pub key_scan: Option<KeyScan>,
    pub ownership: Ownership,
    /// Something else has added, changed or removed files since the run of `followed`.
    pub has_other_files: bool,
    /// For each of the target's files.
    pub is_outdated: Vec<bool>,
    pub report: IncrementReport,
}

/// What is known of the source and the target before a start is chosen.
struct Planner<'a> {
    run: &'a IncrementRun<'a>,
    target: &'a Target,
    whole: Relation,
    check: CheckColumn,
    identity: Identity,
    state: TableState,
    /// The session's.
    zone: String,
}

impl Planned {
    /// Once the rows have been read. It does not yet say which were delivered, or by which run.
    pub fn next_cursor(&self) -> Cursor {
        let (window, [at_watermark, at_closed]) = (&self.window, self.row_counts.clone());
        let (low_watermark, row_count) = match window.closed_bound().filter(|_| self.overlap.has_closed()) {
            Some(closed) => (Some(closed), at_closed),
            None => (window.low_watermark.clone(), at_watermark),
        };
        Cursor {
            value: window.value.as_ref().map(|value| self.check.format(value, true)),
            low_watermark: low_watermark.map(|bound| bound.format(&self.check)),
            pending: window.pending.clone(),
            row_count: row_count.map(|row_count| row_count.with_floor(self.floor.clone())),
            ..self.draft.clone()
        }
    }

    /// `drift` is one that an earlier try has found, and makes a merge read all rows again.
    pub async fn new(
        run: &IncrementRun<'_>,
        database: &mut dyn Database,
        target: &Target,
        mut job: Option<&mut RunningJob>,
        mut drift: Option<Drift>,
    ) -> Result<Self> {
        let context = run.context;
        let whole = run.table.whole.clone();
        let zone = context.endpoint.session_zone.clone().unwrap_or(context.run.zone.clone());
        let check = CheckColumn::new(&whole, &run.increment.check_column, zone)?;
        let state = database.table_state(&whole).await?;
        let identity = Identity::of(run, database, &whole, &check, &state).await?;
        let planner =
            Planner { run, target, whole, check, identity, state, zone: context.connection.zone_name(database).await? };
        loop {
            let mut beginning = planner.starter(database).beginning(job.as_deref_mut()).await?;
            if let Some(drift) = &drift {
                beginning = planner.starter(database).again(beginning).await?;
                beginning.caveats = vec![format!("{drift}; so all rows are read again, and merged")];
            }
            match planner.plan(database, beginning).await? {
                Ok(planned) => return Ok(planned),
                Err(found) if target.merges && drift.is_none() => drift = Some(found),
                Err(found) => return Err(found.refusal(target)),
            }
        }
    }
}

impl Planner<'_> {
    fn starter<'a>(&'a self, database: &'a mut dyn Database) -> Starter<'a> {
        let Self { run, target, whole, check, identity, zone, .. } = self;
        Starter { database, relation: whole, check, increment: run.increment, identity, target, zone: zone.clone() }
    }

    async fn plan(&self, database: &mut dyn Database, beginning: Beginning) -> Result<Result<Planned, Drift>> {
        let Self { run, target, whole, check, .. } = self;
        let (context, increment) = (run.context, run.increment);
        let files = if increment.full_refresh { &[][..] } else { &target.listing.files };
        let has_old_rows = target.has_rows && !increment.full_refresh;
        let (previous, lower) = (beginning.earlier.value.clone(), beginning.earlier.low_watermark.clone());
        let waits_for_clock = beginning.history.waits_for_clock;
        let surveyor = Surveyor { database, relation: whole, check, increment, waits_for_clock };
        let window = surveyor.window(beginning.earlier.clone()).await?;

        let is_auto_table =
            context.job.split_strategy == SplitStrategy::Auto && matches!(whole.origin, Origin::Table { .. });
        let narrowing = Narrowing {
            restriction: Some(window.condition.clone()),
            columns: whole.primary_key.iter().copied().chain([check.position]).collect(),
            sees_every_row: !increment.merge_key.is_empty(),
            rows: Some(window.rows).filter(|&rows| rows == 0 || lower.is_some() || !files.is_empty()),
            split_by: increment.merge_key.first().and_then(|name| whole.position(name).ok()).filter(|_| is_auto_table),
        };
        let plan = Plan {
            shape: shape(run.table, run.request)?,
            scan: run.table.scan(database, run.request, narrowing).await?,
        };
        if plan.stage.as_ref().is_some_and(|stage| !stage.query.is_row_wise) {
            return Err(Error::new(
                "the transform needs all rows, and an increment has only the new ones",
                "keep to filters, expressions and joins to lookups, or import the whole table",
            ));
        }
        exclusion::refuse_for_table(run, whole, &plan)?;
        let partition = plan.shape.fixed_directory()?.filter(|directory| !directory.is_empty());
        let partition =
            partition.or(context.target.files.as_ref().and_then(|files| files.table.as_ref()?.fixed_partition()));
        if increment.full_refresh {
            target.check_refresh(&self.identity, beginning.supersedes.as_ref(), partition.as_deref())?;
        }
        let lineage = plan.plan().provenance.lineage.clone().unwrap_or_default();
        let last = beginning.last.as_ref().filter(|_| has_old_rows);
        last.map_or(Ok(()), |last| drift::check_settings(target, &lineage, last))?;
        let merging = Merging::of(increment, whole, check, last);
        if let Some(drift) = merging.drift(target, increment, beginning.followed.as_ref())? {
            return Ok(Err(drift));
        }
        // Hive reads old files by the table's schema.
        let evolution = match increment.full_refresh || (target.kind == Kind::Table && !target.merges) {
            true => Evolution { is_outdated: vec![false; files.len()], added: Vec::new() },
            false => {
                let (subject, new) = (
                    format!(
                        "cannot add to {}",
                        target.location.as_ref().map_or(target.label.clone(), Location::to_string)
                    ),
                    plan.shape.manifest(),
                );
                evolution::follow(&target.listing, &new, &subject, evolution::REFRESH).await?
            }
        };
        let merged = merge_key(run, &plan)?;
        let in_source = |key: &Vec<usize>| plan.origins(key).iter().map(|&at| plan.projection[at]).collect();
        let row_key: Vec<_> = merged.as_ref().map_or(whole.primary_key.clone(), in_source);
        if has_old_rows && target.kind != Kind::Unstored && !increment.trusts_cursor {
            key_types::check(target, last, whole, &row_key)?;
        }
        let added = match last.and_then(|last| last.lineage.as_ref()) {
            Some(old) => drift::added_columns(target, &lineage, old)?,
            None if has_old_rows => [evolution.added, self.added_to_table(&plan)?].concat(),
            None => Vec::new(),
        };

        let (mut row_counts, mut sample_hashes, mut proof, mut is_overshot) =
            ([None, None], None, Proof::SameKeys, false);
        let (mut written, mut has_lost_rows, mut rebuilt) = (None, None, Vec::new());
        let mut sampler = Sampler { database, relation: whole, check, zone: self.zone.clone() };
        if !increment.trusts_cursor {
            let followed = beginning.followed.as_ref();
            let counted = followed.and_then(|cursor| cursor.row_count.as_ref());
            let counted_below = lower.as_ref().filter(|_| counted.is_some());
            let closed = window.closed_bound();
            let bounds = [counted_below, window.low_watermark.as_ref(), closed.as_ref()];
            let follows_updates = target.merges && increment.mode == IncrementMode::LastModified;
            let key = &self.counted_key();
            let counter = Counter { database: sampler.database, relation: whole, check, key, follows_updates };
            let found: Counted = counter.take(bounds, counted).await?;
            let [below, at_watermark, at_closed] = found.row_counts;
            (row_counts, proof, written) = ([at_watermark, at_closed], found.proof, found.written);
            has_lost_rows = below.as_ref().zip(counted).map(|(now, then)| now.differs(then));
            let is_first_version = followed.is_some_and(|cursor| cursor.lineage.is_none());
            if let Some(value) =
                previous.as_ref().filter(|_| is_first_version && increment.mode == IncrementMode::Append)
            {
                is_overshot = !check.has_row(sampler.database, whole, &check.compare(">=", value)).await?
                    && check.has_row(sampler.database, whole, &check.compare("<", value)).await?;
            }
            let passed = drift::Passed { run, target, followed, bound: lower.as_ref(), added: &added };
            if let Some(drift) = passed.drift(&mut sampler, below).await? {
                return Ok(Err(drift));
            }
            if target.kind == Kind::Unstored && proof == Proof::Missing && has_lost_rows == Some(true) {
                return Ok(Err(Drift("rows have left from below the cursor, and others may have come".to_owned())));
            }
            if let Some((followed, bound)) = followed.zip(lower.as_ref()).filter(|_| has_old_rows) {
                let below = bound.below(check);
                rebuilt = definition::rebuilt(sampler.database, (whole, check), &self.state, target, followed, &below)
                    .await?;
                // An append does not follow updates, so its target's values prove nothing.
                if increment.mode == IncrementMode::LastModified && (target.merges || target.is_readable()) {
                    rebuilt.extend(definition::retyped(whole, &lineage, &self.zone, followed, &below));
                }
            }
            if let Some(rebuilt) = rebuilt.first().filter(|_| !target.is_readable()) {
                return Ok(Err(Drift(rebuilt.cause.clone())));
            }
        }
        if let Some(top) = window.greatest.as_ref().or(lower.as_ref().map(|bound| &bound.value)) {
            sample_hashes = match sampler.choose(&plan.shown_columns(), top).await {
                Err(error) if increment.trusts_cursor && error.fault() != Fault::Transient => None,
                chosen => chosen?,
            };
        }

        let mut caveats = [beginning.caveats.clone(), window.caveats.clone()].concat();
        let passes_unordered = self.passes_unordered(&plan, &beginning, &window, &mut caveats).await?;
        let floor = self.floor(&beginning);
        let by_key = increment.mode == IncrementMode::Append && !target.merges;
        let data_type = whole.columns[check.position].data_type();
        let hidden = self.hidden_columns(&plan);
        let is_key_hidden = whole.primary_key.iter().any(|column| hidden.contains(column));
        let primary_key = if is_key_hidden { &[][..] } else { &whole.primary_key };
        let names =
            |columns: &[usize]| columns.iter().map(|&column| whole.columns[column].name.clone()).collect::<Vec<_>>();
        let mut known_by = self.known_by(&plan, primary_key, by_key);
        known_by.retain(|column| !hidden.contains(column));
        let mut rules = Rules::new(check, data_type, names(&known_by), &window, lower.as_ref());
        rules.hidden = names(&hidden);
        let earlier = beginning.delivered.map(Arc::new);
        rules.passes_unordered = passes_unordered;
        rules.merges = target.merges;
        rules.trusts_cursor = increment.trusts_cursor;
        rules.new_columns = added;
        if by_key {
            rules.appends = true;
            rules.key = names(primary_key);
            let greatest = beginning.followed.as_ref().and_then(|cursor| cursor.row_count.as_ref()?.greatest_key());
            rules.greatest_key = names(&self.counted_key()).into_iter().next().zip(greatest);
            let is_exact = data_type.is_integer() || data_type.is_temporal();
            let is_exact = is_exact || matches!(data_type, DataType::Decimal128(..=18, 0));
            let may_go_by_value =
                rules.key.is_empty() && is_exact && earlier.is_some() && !beginning.earlier.has_unordered;
            rules.by_value = may_go_by_value && check.is_distinct(database, &plan.relation).await?;
            rules.is_keyless = rules.key.is_empty() && !rules.by_value && has_old_rows && !increment.trusts_cursor;
        }

        let keeps_versions = increment.mode == IncrementMode::LastModified && !target.merges && has_old_rows;
        let history = History {
            has_versions: keeps_versions || last.is_some_and(|last| last.history.has_versions),
            partition: partition
                .clone()
                .filter(|own| last.is_none_or(|last| last.history.partition.as_ref() == Some(own))),
            merging: Some(merging),
            refreshed_by: last.and_then(|last| last.history.refreshed_by.clone()),
            key_types: key_types::of(whole, &row_key),
            is_mixed: last.is_some_and(|last| last.history.is_mixed),
            ..beginning.history
        };
        let mut draft = Cursor { lineage: Some(lineage), sample_hashes, history, ..self.identity.blank.clone() };
        let ids = beginning.supersedes.iter().chain(last.map(|last| &last.source)).cloned().collect();
        let has_whole_key =
            !whole.primary_key.is_empty() && whole.primary_key.iter().all(|part| row_key.contains(part));
        let origin = plan.plan().provenance.origin.as_ref();
        let ownership = Ownership::of(target, &draft, origin, ids, partition, has_whole_key);
        let has_unknown_files = files.iter().any(|listed| listed.recorded().is_none_or(|file| file.source.is_none()));
        draft.history.is_mixed = ownership.is_mixed && has_unknown_files && !increment.trusts_cursor;
        let is_changed = |cursor: &Cursor| match &cursor.target_files {
            Some(then) => *then != ownership.fingerprint(files.iter(), &[]),
            None => target.last_run().is_none() || target.last_plain_run().is_some() || target.listing.rows_gone() > 0,
        };
        let is_checked = has_old_rows && target.is_readable() && !increment.trusts_cursor;
        let has_other_files = is_checked && beginning.followed.as_ref().is_some_and(is_changed);

        let is_shared = !target.others(beginning.supersedes.as_ref()).is_empty()
            || files.iter().any(|listed| has_rows(listed) && ownership.owner(listed) == Owner::Other);
        let may_have_lost_values = window.unordered > 0 && has_old_rows && beginning.followed.is_some();
        let follows_moves =
            by_key && (beginning.earlier.has_unordered || may_have_lost_values) && target.is_readable() && !is_shared;
        let columns = merged.or(plan.copies_of(&whole.primary_key).filter(|_| follows_moves));
        let in_feed: Vec<_> = columns.iter().flatten().filter_map(|&column| plan.origin(column)).collect();
        let key = columns.map(|columns| Arc::new(KeyEncoder { shape: plan.shape.clone(), columns }));
        let is_unique = has_whole_key && key.is_some();
        let changes =
            key.clone().filter(|_| !(is_unique && files.is_empty())).map(|key| Arc::new(Changes::new(key, files)));
        let (mut key_scan, mut excluded) = (None, None);
        if increment.detect_deletes && !files.is_empty() {
            refuse_shared_target(target, beginning.supersedes.as_ref())?;
            key_scan = Some(KeyScan::plan(context, database, &plan, whole, &in_feed).await?);
        } else if target.merges && !files.is_empty() && last.is_some() {
            excluded = Excluded::of(database, whole).await?;
        }
        let overlap = Arc::new(Overlap::new(rules, earlier));
        let dedup = Arc::new(DedupFilter::new(overlap.clone(), changes.clone(), key.clone(), in_feed));

        let covered = self.covered(&draft.history, &window)?;
        let to_text = |position| check.format(position, !increment.reports_local_time);
        let (previous_value, last_value) = (previous.as_ref().map(to_text), window.value.as_ref().map(to_text));
        Ok(Ok(Planned {
            plan,
            check: check.clone(),
            window,
            overlap,
            dedup,
            draft,
            row_counts,
            followed: beginning.followed,
            supersedes: beginning.supersedes,
            covered,
            lower,
            proof,
            written,
            has_lost_rows,
            rebuilt,
            excluded,
            floor,
            is_overshot,
            is_unique,
            key,
            changes,
            key_scan,
            ownership,
            has_other_files,
            is_outdated: evolution.is_outdated,
            report: IncrementReport { previous_value, last_value, caveats, ..IncrementReport::default() },
        }))
    }

    /// The merge key, or else the primary key, or else the check column.
    fn counted_key(&self) -> Vec<usize> {
        let merge_key = self.run.increment.merge_key.iter().map(|name| self.whole.position(name).ok());
        let keys = [merge_key.collect::<Option<_>>().unwrap_or_default(), self.whole.primary_key.clone()];
        keys.into_iter().find(|key| !key.is_empty()).unwrap_or_else(|| stand_in_key(&self.whole, &self.check))
    }

    fn floor(&self, beginning: &Beginning) -> Option<Floor> {
        let has_lost_files = !self.target.should_be_whole && self.target.listing.rows_gone() > 0;
        let here = beginning
            .earlier
            .value
            .as_ref()
            .map(|value| Floor { value: self.check.format(value, true), has_lost_files });
        match beginning.followed.as_ref().and_then(|cursor| cursor.row_count.as_ref()) {
            _ if self.target.merges => None,
            _ if has_lost_files => here,
            Some(row_count) => row_count.floor.clone(),
            None if beginning.followed.is_some() => here.filter(|_| beginning.earlier.low_watermark.is_some()),
            None => here.filter(|_| beginning.history.start.is_some()),
        }
    }

    /// The source's columns that a Hive table gains in this run.
    fn added_to_table(&self, plan: &Plan) -> Result<Vec<String>> {
        let table = self.run.context.target.files.as_ref().and_then(|files| files.owner());
        let sources = table.map_or(Ok(Vec::new()), |table| table.added_columns())?.into_iter();
        Ok(sources.map(|column| plan.shape.input.field(column).name().clone()).collect())
    }

    /// Whether the rows with no check value count as delivered, where no cursor says which of them were.
    async fn passes_unordered(
        &self,
        plan: &Plan,
        beginning: &Beginning,
        window: &Window,
        caveats: &mut Vec<String>,
    ) -> Result<bool> {
        let (target, count, name) = (self.target, window.unordered, &self.check.name);
        let is_unknown = match &beginning.followed {
            Some(cursor) => cursor.lineage.is_none() && !beginning.earlier.has_unordered,
            None => beginning.history.start.is_some(),
        };
        if count == 0 || target.merges || !is_unknown {
            return Ok(false);
        }
        let is_own = target.has_rows && target.is_readable() && target.others(beginning.supersedes.as_ref()).is_empty();
        let in_target = match plan.copies_of(&[self.check.position]).filter(|_| is_own) {
            Some(columns) => target.count_nulls(KeyEncoder { shape: plan.shape.clone(), columns }).await?,
            None => None,
        };
        match in_target {
            Some(0) => Ok(false),
            Some(found) if found == count => Ok(true),
            Some(found) => Err(Error::new(
                format!(
                    "{count} row(s) have no value in `{name}`, {} has {found} such rows, and no cursor says which they are",
                    target.label
                ),
                "replace the target with [[full-refresh]], or run once with [[merge-key]]",
            )),
            None if beginning.followed.is_some() || !(target.has_rows || self.run.increment.trusts_last_value) => {
                Ok(false)
            }
            None if !self.run.increment.trusts_last_value && !self.run.increment.trusts_cursor => Err(Error::new(
                format!(
                    "{count} row(s) have no value in `{name}`, and nothing shows whether {} has them",
                    target.label
                ),
                "replace the target with [[full-refresh]]; if it has them, add [[trust-cursor]] once",
            )),
            None => {
                caveats.push(format!("{count} row(s) with no value in `{name}` count as lying below the last value"));
                Ok(true)
            }
        }
    }

    /// The columns by which a delivered row is known again. An appended row is the same even after it has been changed.
    fn known_by(&self, plan: &Plan, key: &[usize], by_key: bool) -> Vec<usize> {
        let mut columns = if by_key && !key.is_empty() { key } else { &plan.projection }.to_vec();
        if by_key && key.is_empty() && is_volatile_query(&self.whole) {
            // One of its times may be that of the reading.
            columns.retain(|&column| !self.whole.columns[column].data_type().is_temporal());
        }
        columns.push(self.check.position);
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Those that a transform hides, where no permission can keep the target's readers from their hashes.
    fn hidden_columns(&self, plan: &Plan) -> Vec<usize> {
        if !self.target.location.as_ref().is_some_and(Location::is_in_object_store) || !plan.hides_values() {
            return Vec::new();
        }
        let shown = plan.shown_columns();
        plan.projection
            .iter()
            .copied()
            .filter(|column| !shown.contains(column) && *column != self.check.position)
            .collect()
    }

    fn covered(&self, history: &History, window: &Window) -> Result<Relation> {
        let mut conditions = vec![window.ceiling.clone()];
        if let Some(start) = history.start.as_ref().filter(|_| history.coverage == Coverage::Slice) {
            let start = Bound { value: self.check.parse(&start.value)?, inclusive: start.inclusive };
            conditions.push(start.above(&self.check));
        }
        let mut relation = self.whole.clone();
        relation.restriction = Some(conditions.join(" AND "));
        Ok(relation)
    }
}

/// The merge key's positions in the shape's input.
fn merge_key(run: &IncrementRun<'_>, plan: &Plan) -> Result<Option<Vec<usize>>> {
    let mut columns = Vec::new();
    for name in &run.increment.merge_key {
        let by_source_name = |error: Error| {
            let is_its_copy =
                |&column: &usize| plan.origin(column).is_some_and(|at| plan.feed.schema.field(at).name() == name);
            (0..plan.shape.input.fields().len()).find(is_its_copy).ok_or(error.during("[[merge-key]]"))
        };
        let column = plan.shape.position(name).or_else(by_source_name)?;
        if plan.origin(column).is_none() {
            return Err(Error::new(
                format!(
                    "the transform computes the merge key `{name}`, so a row that it filters out could not be found again"
                ),
                "select the source's key columns unchanged, and merge by those",
            ));
        }
        columns.push(column);
    }
    Ok(Some(columns).filter(|columns| !columns.is_empty()))
}
