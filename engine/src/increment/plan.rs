//! Everything about an increment that is decided before a row moves.

use std::sync::Arc;

use sqarrow_connectors::db::check::CheckColumn;
use sqarrow_connectors::db::{Database, Origin, Relation};

use super::cursor::Bound;
use super::evolution::Evolution;
use super::overlap::{Overlap, Rules};
use super::start::Sources;
use super::window::{Surveyor, Window};
use super::{Cursor, IncrementMode, IncrementReport, Run, Sieve, evolution};
use crate::dataset::Listing;
use crate::import::{Demands, Plan, describe, table_name};
use crate::keys::Speller;
use crate::merge::Changes;
use crate::{Error, Result, RunningJob, Source, SplitStrategy};

pub struct Planned {
    pub plan: Plan,
    pub check: CheckColumn,
    pub window: Window,
    pub overlap: Arc<Overlap>,
    /// The source's cursor, with no values.
    pub blank: Cursor,
    pub key: Option<Arc<Speller>>,
    pub changes: Option<Arc<Changes>>,
    /// Reads the keys of all the source's rows.
    pub key_scan: Option<Plan>,
    /// For each of the target's files.
    pub is_outdated: Vec<bool>,
    pub report: IncrementReport,
}

impl Planned {
    /// Once the rows have been read. It does not yet say which were delivered, or by which run.
    pub fn next_cursor(&self) -> Cursor {
        let (window, spell) = (&self.window, |position| self.check.spell(position, true));
        let settled = match window.closed.as_ref().filter(|_| self.overlap.has_closed()) {
            Some(closed) => Some(Bound { value: spell(closed), inclusive: false }),
            None => {
                window.settled.as_ref().map(|bound| Bound { value: spell(&bound.value), inclusive: bound.inclusive })
            }
        };
        Cursor {
            value: window.value.as_ref().map(spell),
            settled,
            pending: window.pending.clone(),
            ..self.blank.clone()
        }
    }

    pub async fn new(
        run: &Run<'_>,
        database: &mut dyn Database,
        listing: &Listing,
        job: Option<&mut RunningJob>,
    ) -> Result<Self> {
        let (context, increment) = (run.context, run.increment);
        let whole = describe(context, database, run.source).await?;
        let zone = context.endpoint.session_zone.clone().unwrap_or(context.zone.clone());
        let check = CheckColumn::new(&whole, &increment.check_column, zone)?;
        let blank = blank_cursor(run, &whole, &check);
        let sources = Sources { increment, check: &check, blank: &blank, target: &run.target, listing };
        let beginning = sources.beginning(job).await?;
        let (previous, is_first) = (beginning.earlier.value.clone(), beginning.earlier.settled.is_none());
        let window =
            Surveyor { database, relation: &whole, check: &check, increment }.window(beginning.earlier).await?;

        let mut relation = whole.clone();
        relation.restriction = Some(window.condition.clone());
        let is_auto_table =
            context.job.split_strategy == SplitStrategy::Auto && matches!(whole.origin, Origin::Table { .. });
        let demands = Demands {
            columns: whole.primary_key.iter().copied().chain([check.position]).collect(),
            sees_every_row: !increment.merge_key.is_empty(),
            rows: Some(window.rows).filter(|&rows| rows == 0 || !is_first || !listing.files.is_empty()),
            split_by: increment.merge_key.first().and_then(|name| whole.position(name).ok()).filter(|_| is_auto_table),
            layout: None,
        };
        let plan = Plan::of(context, database, relation, run.target.clone(), demands).await?;
        if plan.needs_all_rows() {
            return Err(Error::new(
                "the transform needs all rows, and an increment has only the new ones",
                "keep to filters, expressions and joins to lookups, or import the whole table",
            ));
        }
        // Hive reads old files by the table's schema.
        let evolution = match context.registered() {
            Some(_) if increment.merge_key.is_empty() => {
                Evolution { is_outdated: vec![false; listing.files.len()], added: Vec::new() }
            }
            _ => evolution::follow(listing, &plan.shape.manifest(), &format!("cannot add to {}", run.target)).await?,
        };
        let mut caveats = [beginning.caveats, window.caveats.clone()].concat();
        // Files that are only added to may be taken away by their readers, but a table or a merge should equal its source.
        let should_be_whole = context.registered().is_some() || !increment.merge_key.is_empty();
        let lost = listing.rows_gone();
        caveats.extend((should_be_whole && lost > 0 && previous.is_some()).then(|| {
            format!(
                "files with {lost} row(s) have left the target, and the cursor stays past them; if they were not just \
                 rewritten or dropped on purpose, empty the target and run with --last-value none"
            )
        }));
        caveats.extend(
            evolution
                .added
                .iter()
                .map(|name| format!("column `{name}` is new, and is NULL in the rows that were there")),
        );

        let (identity, is_keyless) = identity(run, &plan, &check);
        let data_type = whole.columns[check.position].data_type();
        let (mut rules, earlier) =
            (Rules::new(&check, data_type, identity, &window), beginning.delivered.map(Arc::new));
        if is_keyless {
            let is_exact = data_type.is_integer() || data_type.is_temporal();
            rules.by_value = is_exact && earlier.is_some() && check.is_distinct(database, &plan.relation).await?;
            caveats.extend((!rules.by_value).then(|| {
                format!(
                    "{} has no primary key, so a row that is read again, and has changed, may be added twice",
                    whole.label()
                )
            }));
        }

        let (key, in_feed) = merge_key(run, &plan)?.unzip();
        let in_source: Vec<_> = in_feed.iter().flatten().map(|&column| plan.projection[column]).collect();
        let is_unique = !whole.primary_key.is_empty() && whole.primary_key.iter().all(|part| in_source.contains(part));
        let changes = key
            .clone()
            .filter(|_| !(is_unique && listing.files.is_empty()))
            .map(|key| Arc::new(Changes::new(key, &listing.files)));
        let mut key_scan = None;
        if increment.detect_deletes && !listing.files.is_empty() {
            refuse_shared_target(run, listing, &blank)?;
            key_scan = Some(plan.of_columns(context, database, &whole, &in_feed.clone().unwrap_or_default()).await?);
        }

        let overlap = Arc::new(Overlap::new(rules, earlier));
        plan.feed
            .sieve
            .get_or_init(|| Arc::new(Sieve::new(overlap.clone(), changes.clone(), in_feed.unwrap_or_default())));
        let spell = |position| check.spell(position, !increment.like_sqoop);
        let (previous_value, last_value) = (previous.as_ref().map(spell), window.value.as_ref().map(spell));
        let report = IncrementReport { previous_value, last_value, caveats, ..IncrementReport::default() };
        Ok(Self {
            plan,
            check,
            window,
            overlap,
            blank,
            key,
            changes,
            key_scan,
            is_outdated: evolution.is_outdated,
            report,
        })
    }
}

fn blank_cursor(run: &Run<'_>, relation: &Relation, check: &CheckColumn) -> Cursor {
    let filter = if let Source::Table { filter, .. } = run.source { filter.as_deref() } else { None };
    // Files that wait for Hive may share a directory with those of another of its tables.
    let table = run.context.hive.filter(|_| run.context.registered().is_none());
    let check_column =
        table.map_or(check.name.clone(), |load| format!("{} {}.{}", check.name, load.name.database(), load.name.table));
    Cursor {
        source: Cursor::source_id(&run.context.endpoint, &relation.origin, filter, &check_column),
        database: run.context.endpoint.to_string(),
        table: table_name(relation).map(str::to_owned),
        check_column: check.name.clone(),
        run: String::new(),
        value: None,
        settled: None,
        pending: None,
        delivered: None,
    }
}

/// The columns by which a delivered row is known again, and whether that is all of them only for want of a key.
fn identity(run: &Run<'_>, plan: &Plan, check: &CheckColumn) -> (Vec<String>, bool) {
    let (relation, increment) = (&plan.relation, run.increment);
    // An appended row is the same row even after it has been changed.
    let by_key = increment.mode == IncrementMode::Append && increment.merge_key.is_empty();
    let mut columns =
        if by_key && !relation.primary_key.is_empty() { &relation.primary_key } else { &plan.projection }.clone();
    columns.push(check.position);
    columns.sort_unstable();
    columns.dedup();
    (
        columns.into_iter().map(|column| relation.columns[column].name.clone()).collect(),
        by_key && relation.primary_key.is_empty(),
    )
}

/// The merge key in the files, and the positions of its columns in the feed.
fn merge_key(run: &Run<'_>, plan: &Plan) -> Result<Option<(Arc<Speller>, Vec<usize>)>> {
    let origin = |column: usize| match &plan.stage {
        Some(stage) => stage.query.columns.binary_search(&(*stage.query.origins.get(column)?)?).ok(),
        None => Some(column).filter(|&column| column < plan.feed.schema.fields().len()),
    };
    let (mut columns, mut in_feed) = (Vec::new(), Vec::new());
    for name in &run.increment.merge_key {
        let by_source_name = |error: Error| {
            let is_its_copy =
                |&column: &usize| origin(column).is_some_and(|at| plan.feed.schema.field(at).name() == name);
            (0..plan.shape.input.fields().len()).find(is_its_copy).ok_or(error.during("--merge-key"))
        };
        let column = plan.shape.position(name).or_else(by_source_name)?;
        in_feed.push(origin(column).ok_or_else(|| {
            Error::new(
                format!("the transform computes the merge key `{name}`, so a row that it filters out could not be found again"),
                "select the source's key columns unchanged, and merge by those",
            )
        })?);
        columns.push(column);
    }
    Ok((!columns.is_empty()).then(|| (Arc::new(Speller { shape: plan.shape.clone(), columns }), in_feed)))
}

fn refuse_shared_target(run: &Run<'_>, listing: &Listing, own: &Cursor) -> Result<()> {
    let mut cursors = listing.manifest.iter().flat_map(|manifest| &manifest.cursors);
    cursors.find(|cursor| cursor.source != own.source).map_or(Ok(()), |other| {
        Err(Error::new(
            format!(
                "{} also has rows of another source, from {}, which --detect-deletes would remove",
                run.target,
                other.describe_source()
            ),
            "give each source a directory of its own; if that one is no more, remove its cursor from the manifest",
        ))
    })
}
