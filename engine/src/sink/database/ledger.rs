//! The account of an export: what is committed, what is in doubt, and what was counted on the way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use super::rows::Place;
use crate::runtime::mutex::Locked;
use crate::{Error, ExportReport, LossKind, RecordRange, Warning};

/// Records that follow one another in one input.
#[derive(Clone)]
pub struct Span {
    pub ordinals: std::ops::Range<u64>,
    pub range: RecordRange,
}

/// What one transaction has written.
#[derive(Default)]
pub struct Written {
    pub spans: Vec<Span>,
    pub unmatched: u64,
}

impl Written {
    pub fn rows(&self) -> u64 {
        self.spans.iter().map(|span| span.ordinals.end - span.ordinals.start).sum()
    }

    pub fn ranges(&self) -> Vec<RecordRange> {
        self.joined().into_iter().map(|span| span.range).collect()
    }

    /// In order, with neighbours as one.
    pub fn joined(&self) -> Vec<Span> {
        let mut spans: Vec<_> = self.spans.iter().collect();
        spans.sort_by_key(|span| (&span.range.file, span.ordinals.start));
        let join = |run: &[&Span]| {
            let (first, last) = (run[0], run[run.len() - 1]);
            let range = RecordRange { last: last.range.last, ..first.range.clone() };
            Span { ordinals: first.ordinals.start..last.ordinals.end, range }
        };
        spans.chunk_by(|a, b| a.range.file == b.range.file && a.ordinals.end == b.ordinals.start).map(join).collect()
    }

    pub fn add(&mut self, places: &[Place]) {
        for run in
            places.chunk_by(|a, b| std::sync::Arc::ptr_eq(&a.run.input, &b.run.input) && a.ordinal() + 1 == b.ordinal())
        {
            let (first, last) = (&run[0], &run[run.len() - 1]);
            let range = RecordRange { file: first.run.input.name.clone(), first: first.number(), last: last.number() };
            self.spans.push(Span { ordinals: first.ordinal()..last.ordinal() + 1, range });
        }
    }
}

#[derive(Default)]
pub struct Ledger(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    committed: Written,
    in_doubt: Written,
    notices: BTreeMap<(LossKind, String), u64>,
    announced: BTreeSet<String>,
    failure: Option<Error>,
    is_unknown: bool,
}

/// Losses, each with its column and its count.
pub type Notices = Vec<((LossKind, String), u64)>;

impl Ledger {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.locked()
    }

    pub fn count(&self, notice: LossKind, column: &str, count: u64) {
        if count > 0 {
            *self.entries().notices.entry((notice, column.to_owned())).or_default() += count;
        }
    }

    pub fn count_once(&self, notice: LossKind, column: &str) {
        self.entries().notices.insert((notice, column.to_owned()), 1);
    }

    /// Logs what holds for all rows, the first time.
    pub fn announce(&self, message: String) {
        if self.entries().announced.insert(message.clone()) {
            log::info!("{message}");
        }
    }

    pub fn notices(&self) -> Notices {
        self.entries().notices.clone().into_iter().collect()
    }

    /// Notes that it cannot be learnt what is committed.
    pub fn lose_track(&self) {
        self.entries().is_unknown = true;
    }

    pub fn commit(&self, written: Written) {
        let committed = &mut self.entries().committed;
        committed.spans.extend(written.spans);
        committed.unmatched += written.unmatched;
    }

    pub fn has_commits(&self) -> bool {
        !self.entries().committed.spans.is_empty()
    }

    pub fn doubt(&self, written: Written) {
        self.entries().in_doubt.spans.extend(written.spans);
    }

    /// Takes back what is committed, and forgets what is in doubt: it is only in a staging table.
    pub fn take_staged(&self) -> Written {
        let mut entries = self.entries();
        (entries.in_doubt, entries.is_unknown) = (Written::default(), false);
        std::mem::take(&mut entries.committed)
    }

    /// The first failure stands, and tells the other writers to stop.
    pub fn fail(&self, error: Error) {
        self.entries().failure.get_or_insert(error);
    }

    pub fn failure(&self) -> Option<Error> {
        self.entries().failure.clone()
    }

    /// What was counted since the last call.
    pub fn take_warnings(&self) -> Vec<Warning> {
        let notices = std::mem::take(&mut self.entries().notices);
        notices.into_iter().map(|((kind, column), count)| warning(kind, &column, count)).collect()
    }

    /// Returns how many records are in doubt, if that is known.
    pub fn fill(&self, report: &mut ExportReport) -> Option<u64> {
        let entries = self.entries();
        (report.rows, report.unmatched) = (entries.committed.rows(), entries.committed.unmatched);
        report.committed = entries.committed.ranges();
        report.in_doubt = entries.in_doubt.ranges();

        (!entries.is_unknown).then(|| entries.in_doubt.rows())
    }
}

/// The first few, for a message.
pub fn describe(ranges: &[RecordRange]) -> String {
    const NAMED: usize = 8;
    let named: Vec<_> =
        ranges.iter().take(NAMED).map(|range| format!("{}:{}-{}", range.file, range.first, range.last)).collect();
    named.join(", ") + if ranges.len() > NAMED { " and more" } else { "" }
}

pub fn warning(kind: LossKind, column: &str, count: u64) -> Warning {
    let of_values = |what: &str| format!("column `{column}`: {count} value(s) {what}");
    let message = match kind {
        LossKind::Rounded => of_values("were rounded to fit; [[strict]] refuses them"),
        LossKind::IgnoredFields => {
            format!("{count} record(s) had further fields than [[columns]] names, which were ignored")
        }
        LossKind::ShortRow => {
            format!("{count} record(s) had too few fields, and NULL stood for the rest; [[strict]] refuses them")
        }
        LossKind::HiveNullMarker => {
            of_values("\\N were taken as text; if they stand for NULL, pass [[input-null-string]] '\\\\N'")
        }
        LossKind::EmptyAsNull => of_values("were empty, which Oracle stores as NULL"),
        LossKind::QuoteInValue => {
            of_values("kept the quotes around them; [[input-optionally-enclosed-by]] '\"' takes those off")
        }
        LossKind::SkippedRow => format!("{count} record(s) were not stored, as when a trigger or a rule drops a row"),
        LossKind::StaleSequence => {
            format!("column `{column}`: this account may not move its sequence past the loaded values")
        }
        LossKind::RepeatedKey => {
            format!("{count} record(s) had the key ({column}) of another, and only one of each stays")
        }
        _ => of_values("did not arrive exactly"),
    };
    Warning { kind: kind.name(), column: column.to_owned(), count, message }
}
