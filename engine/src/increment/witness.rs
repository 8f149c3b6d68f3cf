//! Hashes of the source's first and last few rows, by which it is known again.
//!
//! Neither an address nor a table's name can tell that: a standby has the same rows under another host name, and a table
//! that was dropped and filled again has others under the same one.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::check::{CheckColumn, Position, is_comparable};
use sqarrow_connectors::db::{Database, Origin, Relation, Reply};

use crate::Result;
use crate::values::type_names;

const ROWS: u64 = 16;
/// A query that has one of these may give other values each time.
const VOLATILE: [&str; 14] = [
    "now(",
    "'now'",
    "current_",
    "curdate",
    "curtime",
    "localtime",
    "sysdate",
    "timestamp(",
    "systimestamp",
    "getdate",
    "rand(",
    "random",
    "newid(",
    "uuid(",
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witnesses {
    /// The name and the native type of each column that is hashed.
    columns: Vec<(String, String)>,
    /// The session's zone, in which instants are spelled.
    zone: String,
    /// The greatest check value that the rows were chosen from.
    top: String,
    /// For each row, with spaces between them: a hash of its key and check value, and one of its values.
    first: String,
    last: String,
}

/// What has become of some witnesses. Those that were deleted, or have another check value, say nothing.
#[derive(Default, Clone, Copy)]
pub struct Fate {
    pub same: usize,
    pub changed: usize,
    /// Those of `changed` that lie below the settled bound.
    pub changed_unseen: usize,
}

pub struct Sampler<'a> {
    pub database: &'a mut dyn Database,
    pub relation: &'a Relation,
    pub check: &'a CheckColumn,
    pub zone: String,
}

struct Sampled {
    key: String,
    values: String,
    is_settled: bool,
}

impl Sampler<'_> {
    /// Of the rows up to `top`. `read` has the positions of the columns that are imported.
    pub async fn choose(&mut self, read: &[usize], top: &Position) -> Result<Option<Witnesses>> {
        let relation = self.relation;
        if let Origin::Query(text) = &relation.origin
            && VOLATILE.iter().any(|word| text.to_lowercase().contains(word))
        {
            return Ok(None);
        }
        // A view may well show the time at which it is read.
        let is_table = matches!(relation.origin, Origin::Table { is_view: false, .. });
        let columns = read.iter().map(|&position| &relation.columns[position]);
        let columns: Vec<_> = columns
            .filter(|column| is_comparable(column) && (is_table || !column.data_type().is_temporal()))
            .map(|column| (column.name.clone(), type_names::name(column.data_type())))
            .collect();
        let [first, last] = self
            .sample(&columns, top, "1 = 0")
            .await?
            .map(|rows| rows.iter().map(|row| format!("{}:{}", row.key, row.values)).collect::<Vec<_>>().join(" "));
        let top = self.check.spell(top, true);
        Ok((!first.is_empty()).then(|| Witnesses { columns, zone: self.zone.clone(), top, first, last }))
    }

    /// The fates of the first rows and of the last. `settled` is SQL for the rows below the bound.
    pub async fn recall(&mut self, witnesses: &Witnesses, settled: &str) -> Result<[Fate; 2]> {
        let is_as_it_was = |(name, type_name): &(String, String)| {
            let column = self.relation.columns.iter().find(|column| column.name == *name);
            column.is_some_and(|column| type_names::name(column.data_type()) == *type_name)
        };
        let is_spelled_alike = witnesses.zone == self.zone && witnesses.columns.iter().all(is_as_it_was);
        let Some(top) = self.check.parse(&witnesses.top).ok().filter(|_| is_spelled_alike) else {
            return Ok(Default::default());
        };
        let [first, last] = self.sample(&witnesses.columns, &top, settled).await?;
        Ok([(&witnesses.first, first), (&witnesses.last, last)].map(|(stored, rows)| {
            let mut fate = Fate::default();
            for (key, values) in stored.split(' ').filter_map(|witness| witness.split_once(':')) {
                let Some(row) = rows.iter().find(|row| row.key == key) else { continue };
                let is_changed = row.values != values;
                fate.same += usize::from(!is_changed);
                fate.changed += usize::from(is_changed);
                fate.changed_unseen += usize::from(is_changed && row.is_settled);
            }
            fate
        }))
    }

    async fn sample(
        &mut self,
        columns: &[(String, String)],
        top: &Position,
        settled: &str,
    ) -> Result<[Vec<Sampled>; 2]> {
        let first = self.sample_end(columns, top, settled, false).await?;
        // With no index to serve it, a second pass would cost more than it tells.
        let has_key = !self.relation.primary_key.is_empty();
        Ok([first, if has_key { self.sample_end(columns, top, settled, true).await? } else { Vec::new() }])
    }

    /// None if the server will not give them, as for a type that a plain query cannot return.
    async fn sample_end(
        &mut self,
        columns: &[(String, String)],
        top: &Position,
        settled: &str,
        is_last: bool,
    ) -> Result<Vec<Sampled>> {
        let relation = self.relation;
        let key = relation.primary_key.iter().map(|&column| &relation.columns[column].name).chain([&self.check.name]);
        let names = key.chain(columns.iter().map(|(name, _)| name)).enumerate();
        let mut items = vec![format!("CASE WHEN {settled} THEN 1 ELSE 0 END AS sqarrow_settled")];
        items.extend(names.map(|(index, name)| format!("{} AS sqarrow_{index}", relation.dialect.quote(name))));
        let sql = self.check.sample_sql(relation, &items, top, is_last, ROWS);

        let (mut rows, key_end) = (Vec::new(), relation.primary_key.len() + 2);
        let mut on_reply = |reply| {
            let Reply::Row(cells) = reply else { return };
            let hash = |columns: std::ops::Range<usize>| {
                let mut hasher = SipHasher13::new();
                for cell in cells.get(columns).unwrap_or_default() {
                    hasher.write(cell.as_ref().map(|value| value.text()).as_deref().map_or(b"\xfe", str::as_bytes));
                    hasher.write(b"\xff");
                }
                format!("{:08x}", hasher.finish() as u32)
            };
            let is_settled = cells.first().and_then(Option::as_ref).is_some_and(|value| value.text() == "1");
            rows.push(Sampled { key: hash(1..key_end), values: hash(key_end..cells.len()), is_settled });
        };
        match self.database.run(&sql, &mut on_reply).await {
            Ok(()) => {}
            Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error.into()),
            Err(error) => {
                log::debug!("{} gives no sample: {error}", relation.label());
                return Ok(Vec::new());
            }
        }
        // With no key, rows that share a check value cannot be told apart, and the last may have more of them.
        let mut keys: Vec<_> = rows.iter().map(|row| row.key.clone()).collect();
        keys.extend(keys.last().cloned().filter(|_| relation.primary_key.is_empty() && rows.len() as u64 == ROWS));
        rows.retain(|row| keys.iter().filter(|key| **key == row.key).count() == 1);
        Ok(rows)
    }
}

impl Fate {
    /// Rows are updated now and then, but hardly most of the oldest between two runs.
    pub fn is_of_other_rows(self) -> bool {
        self.changed > self.same
    }
}
