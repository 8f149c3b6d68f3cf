//! Hashes of the source's first and last few rows, by which it is known again.
//!
//! Neither an address nor a table's name can tell that: a standby has the same rows under another host name, and a table
//! that was dropped and filled again has others under the same one.

use std::collections::HashSet;
use std::hash::Hasher;

use arrow::datatypes::DataType;
use siphasher::sip::SipHasher13;
use sqarrow_connectors::db::check::{CheckColumn, Position, is_comparable, storage};
use sqarrow_connectors::db::split::is_volatile;
use sqarrow_connectors::db::{Column, Database, Origin, Relation, Reply};
use sqarrow_formats::type_names;

use crate::state::evidence::SampleHashes;
use crate::{Error, Result};

const ROWS: u64 = 16;
/// So many columns of the first rows are also hashed singly.
const CELLS: usize = 64;
const NULL_CELL: &str = "-";

/// What has become of some sampled rows. Those that were deleted, or have another check value, say nothing.
#[derive(Default, Clone, Copy)]
pub struct Fate {
    pub same: usize,
    pub changed: usize,
    /// Those of `changed` that lie below the low watermark.
    pub changed_unseen: usize,
    columns: Columns,
}

/// What has become of the columns of some rows. A telling column is a timestamp, or has mostly distinct values.
#[derive(Default, Clone, Copy)]
struct Columns {
    rows: usize,
    changed: usize,
    /// Telling ones that have changed in every row.
    replaced: usize,
    /// How many of those hold times, and how many text.
    replaced_times: usize,
    replaced_texts: usize,
    /// Telling ones that have changed in none.
    steady: usize,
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
    cells: Vec<String>,
    is_below_watermark: bool,
}

impl Sampler<'_> {
    /// Of the rows up to `top`. `read` has the positions of the columns that are imported.
    pub async fn choose(&mut self, read: &[usize], top: &Position) -> Result<Option<SampleHashes>> {
        let relation = self.relation;
        if is_volatile_query(relation) {
            return Ok(None);
        }
        let columns: Vec<_> = (read.iter().filter(|&&position| is_repeatable(relation, position)))
            .map(|&position| &relation.columns[position])
            .map(|column| (column.name.clone(), type_names::name(column.data_type())))
            .collect();
        let storage = storage(self.database, relation).await?;
        let rows = self.sample(&columns, true, top, "1 = 0").await?;
        let [cells, last_cells] =
            rows.each_ref().map(|rows| rows.iter().map(|row| row.cells.join(",")).collect::<Vec<_>>().join(" "));
        let [first, last] =
            rows.map(|rows| rows.iter().map(|row| format!("{}:{}", row.key, row.values)).collect::<Vec<_>>().join(" "));
        let (top, zone) = (self.check.format(top, true), self.zone.clone());
        Ok((!first.is_empty()).then_some(SampleHashes {
            columns,
            zone,
            top,
            first,
            last,
            cells,
            last_cells,
            storage,
            trims_times: true,
        }))
    }

    /// Whether other rows have taken the keys of the first ones, whose fate this is. Updates are no sign of that.
    pub async fn is_refilled(&mut self, sample_hashes: &SampleHashes, first: Fate) -> Result<bool> {
        if !first.is_of_other_rows() {
            return Ok(false);
        }
        Ok(match storage(self.database, self.relation).await?.zip(sample_hashes.storage.as_ref()) {
            Some((now, then)) if now != *then => true,
            // The rows may have been deleted. An ordinary update sets a state and a time.
            Some(_) => first.columns.steady == 0 && first.columns.changed > 2,
            None => first.columns.steady == 0,
        })
    }

    /// The fates of the first rows and of the last. `low_watermark` is SQL for the rows below the bound.
    pub async fn recall(&mut self, sample_hashes: &SampleHashes, low_watermark: &str) -> Result<[Fate; 2]> {
        let is_as_it_was = |(name, type_name): &(String, String)| {
            let column = self.relation.columns.iter().find(|column| column.name == *name);
            column.is_some_and(|column| is_written_alike(type_name, column))
        };
        let is_formatted_alike = sample_hashes.zone == self.zone && sample_hashes.columns.iter().all(is_as_it_was);
        let Some(top) = self.check.parse(&sample_hashes.top).ok().filter(|_| is_formatted_alike) else {
            return Ok(Default::default());
        };
        let [first, last] = self.sample(&sample_hashes.columns, sample_hashes.trims_times, &top, low_watermark).await?;
        let ends = [
            (&sample_hashes.first, &sample_hashes.cells, first, false),
            (&sample_hashes.last, &sample_hashes.last_cells, last, true),
        ];
        Ok(ends.map(|(stored, cells, rows, is_last)| {
            let mut fate =
                Fate { columns: self.compare_columns(sample_hashes, stored, cells, &rows, is_last), ..Fate::default() };
            for (key, values) in stored.split(' ').filter_map(|pair| pair.split_once(':')) {
                let Some(row) = rows.iter().find(|row| row.key == key) else { continue };
                let is_changed = row.values != values;
                fate.same += usize::from(!is_changed);
                fate.changed += usize::from(is_changed);
                fate.changed_unseen += usize::from(is_changed && row.is_below_watermark);
            }
            fate
        }))
    }

    /// Among the last rows, only those count that have changed with no unchanged one above them.
    fn compare_columns(
        &self,
        sample_hashes: &SampleHashes,
        stored: &str,
        cells: &str,
        now: &[Sampled],
        is_last: bool,
    ) -> Columns {
        let then: Vec<Vec<_>> = cells.split(' ').map(|cells| cells.split(',').collect()).collect();
        let keys = stored.split(' ').filter_map(|pair| pair.split_once(':'));
        let pairs: Vec<_> = (then.iter().zip(keys))
            .filter_map(|(then, (key, values))| Some((then, values, now.iter().find(|row| row.key == key)?)))
            .take_while(|(_, values, now)| !is_last || now.values != *values)
            .collect();
        let mut found = Columns { rows: pairs.len(), ..Columns::default() };
        for (index, (name, _)) in sample_hashes.columns.iter().enumerate().take(CELLS) {
            let Ok(position) = self.relation.position(name) else { continue };
            if position == self.check.position || self.relation.primary_key.contains(&position) {
                continue;
            }
            let differs = |(then, _, now): &&(&Vec<&str>, _, &Sampled)| {
                now.cells.get(index).map(String::as_str) != then.get(index).copied()
            };
            let changed = pairs.iter().filter(differs).count();
            let values: HashSet<_> =
                then.iter().filter_map(|then| then.get(index)).filter(|cell| **cell != NULL_CELL).collect();
            // Other rows would have the same default, but not the same time of their making.
            let is_time =
                matches!(self.relation.columns[position].data_type(), DataType::Timestamp(..)) && !values.is_empty();
            let is_telling = is_time || values.len() * 2 > then.len();
            found.changed += usize::from(changed > 0);
            let is_replaced = is_telling && changed > 0 && changed == pairs.len();
            let data_type = self.relation.columns[position].data_type();
            found.replaced += usize::from(is_replaced);
            found.replaced_times += usize::from(is_replaced && data_type.is_temporal());
            found.replaced_texts += usize::from(is_replaced && *data_type == DataType::Utf8);
            found.steady += usize::from(is_telling && changed == 0);
        }
        found
    }

    async fn sample(
        &mut self,
        columns: &[(String, String)],
        trims_times: bool,
        top: &Position,
        low_watermark: &str,
    ) -> Result<[Vec<Sampled>; 2]> {
        let first = self.sample_end(columns, trims_times, top, low_watermark, false).await?;
        // With no index to serve it, a second pass would cost more than it tells.
        let has_key = !self.relation.primary_key.is_empty();
        Ok([
            first,
            if has_key { self.sample_end(columns, trims_times, top, low_watermark, true).await? } else { Vec::new() },
        ])
    }

    async fn sample_end(
        &mut self,
        columns: &[(String, String)],
        trims_times: bool,
        top: &Position,
        low_watermark: &str,
        is_last: bool,
    ) -> Result<Vec<Sampled>> {
        let relation = self.relation;
        let key = relation.primary_key.iter().map(|&column| &relation.columns[column].name).chain([&self.check.name]);
        let names = key.chain(columns.iter().map(|(name, _)| name)).enumerate();
        let is_time =
            |name: &String| relation.position(name).is_ok_and(|at| relation.columns[at].data_type().is_temporal());
        let is_trimmed: Vec<_> =
            [false].into_iter().chain(names.clone().map(|(_, name)| trims_times && is_time(name))).collect();
        let mut items = vec![format!("CASE WHEN {low_watermark} THEN 1 ELSE 0 END AS sqarrow_settled")];
        items.extend(names.map(|(index, name)| format!("{} AS sqarrow_{index}", relation.dialect.quote(name))));
        let sql = self.check.sample_sql(relation, &items, top, is_last, ROWS);

        let (mut rows, key_end) = (Vec::new(), relation.primary_key.len() + 2);
        let mut on_reply = |reply| {
            let Reply::Row(cells) = reply else { return };
            let hash = |columns: std::ops::Range<usize>| {
                let mut hasher = SipHasher13::new();
                for (cell, is_trimmed) in cells.iter().zip(&is_trimmed).take(columns.end).skip(columns.start) {
                    match cell.as_ref().map(|value| value.text()) {
                        Some(text) if *is_trimmed && text.contains('.') => {
                            hasher.write(text.trim_end_matches('0').trim_end_matches('.').as_bytes());
                        }
                        text => hasher.write(text.as_deref().map_or(b"\xfe", str::as_bytes)),
                    }
                    hasher.write(b"\xff");
                }
                format!("{:08x}", hasher.finish() as u32)
            };
            let is_below_watermark = cells.first().and_then(Option::as_ref).is_some_and(|value| value.text() == "1");
            let cell =
                |at: usize| if cells[at].is_some() { hash(at..at + 1).split_off(4) } else { NULL_CELL.to_owned() };
            let (key, values) = (hash(1..key_end), hash(key_end..cells.len()));
            rows.push(Sampled {
                key,
                values,
                cells: (key_end..cells.len()).take(CELLS).map(cell).collect(),
                is_below_watermark,
            });
        };
        self.database.run(&sql, &mut on_reply).await.map_err(|error| {
            Error::from(error)
                .during(format_args!("cannot sample the rows of {}, by which a refill is noticed", relation.label()))
                .or_else_try("add [[trust-cursor]] to go on without that check")
        })?;
        // With no key, rows that share a check value cannot be told apart, and the last may have more of them.
        let mut keys: Vec<_> = rows.iter().map(|row| row.key.clone()).collect();
        keys.extend(keys.last().cloned().filter(|_| relation.primary_key.is_empty() && rows.len() as u64 == ROWS));
        rows.retain(|row| keys.iter().filter(|key| **key == row.key).count() == 1);
        Ok(rows)
    }
}

impl Fate {
    /// For the last rows: whether those at the very end were deleted, and their keys given out again.
    pub fn has_reused_keys(self) -> bool {
        let Columns { rows, replaced, replaced_times, replaced_texts, steady, .. } = self.columns;
        // An ordinary update of one row sets a time, or a number.
        let has_nothing_left = steady == 0 && replaced > 0 && replaced_times == 0 && (rows > 2 || replaced_texts > 0);
        has_nothing_left || (replaced > steady && (replaced > 2 || (replaced == 2 && rows > 2)))
    }

    /// Whether most of them have other values.
    pub fn is_of_other_rows(self) -> bool {
        self.changed > self.same
    }
}

/// Whether the server writes the values of a column that had the native type `was` as it did then.
fn is_written_alike(was: &str, column: &Column) -> bool {
    let (data_type, is) = (column.data_type(), type_names::name(column.data_type()));
    let scale = |name: &str| name.split_once(',').map_or("0", |(_, scale)| scale.trim_end_matches(')')).to_owned();
    let is_exact = data_type.is_integer() || matches!(data_type, DataType::Decimal128(..));
    let is_padded = column.sql_type.contains("zerofill");
    was == is || (is_exact && !is_padded && type_names::widens(was, &is, false) && scale(was) == scale(&is))
}

/// Whether it may give other values each time.
pub fn is_volatile_query(relation: &Relation) -> bool {
    matches!(&relation.origin, Origin::Query(text) if is_volatile(text))
}

/// Whether two reads of an unchanged row give the same in this column. A view may well show the time at which it is read.
pub fn is_repeatable(relation: &Relation, position: usize) -> bool {
    let (column, is_table) =
        (&relation.columns[position], matches!(relation.origin, Origin::Table { is_view: false, .. }));
    is_comparable(column) && (is_table || !column.data_type().is_temporal())
}
