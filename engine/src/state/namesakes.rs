//! Which of several tables of one name a manifest of version 1 describes. It has their columns and rows, but no schema.

use std::collections::{BTreeMap, BTreeSet};

use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::{self, Endpoint};

use crate::Result;
use crate::state::manifest::Manifest;

/// A schema whose `table` fits the manifest at least as well as that of `schema`: by its columns, and then by its rows.
pub async fn likelier_schema(
    endpoint: &Endpoint,
    schema: &str,
    table: &str,
    manifest: &Manifest,
) -> Result<Option<String>> {
    let (mut database, dialect) = (db::connect(endpoint).await?, endpoint.dialect);
    let sql = format!(
        "SELECT TABLE_SCHEMA, COLUMN_NAME FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = {}",
        dialect.string(table)
    );
    let listed = match database.answer(&sql).await {
        // Not every product has that view.
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Other) => return Ok(None),
        answer => answer?.rows,
    };
    let mut tables = BTreeMap::<_, BTreeSet<_>>::new();
    for row in listed {
        tables.entry(row.text(0)).or_default().insert(row.text(1));
    }
    let Some(own) = tables.remove(schema) else { return Ok(None) };
    let columns = manifest.columns.iter().chain(&manifest.partition_columns);
    let recorded: BTreeSet<_> = columns.map(|column| column.source_name.clone()).collect();
    let difference =
        |columns: &BTreeSet<String>| (recorded.difference(columns).count(), columns.difference(&recorded).count());
    if let Some((other, _)) = tables.iter().find(|(_, columns)| difference(columns) < difference(&own)) {
        return Ok(Some(other.clone()));
    }
    tables.retain(|_, columns| difference(columns) == difference(&own));
    if tables.is_empty() {
        return Ok(None);
    }
    let rows: u64 = manifest.files.iter().map(|file| file.rows).sum();
    let mut own_distance = None;
    for candidate in [schema.to_owned()].into_iter().chain(tables.into_keys()) {
        let sql = format!("SELECT {} FROM {}.{}", dialect.count("*"), dialect.quote(&candidate), dialect.quote(table));
        let counted = database.answer(&sql).await.ok().and_then(|answer| answer.scalar::<u64>());
        let distance = counted.map_or(u64::MAX, |counted| counted.abs_diff(rows));
        if distance <= *own_distance.get_or_insert(distance) && candidate != schema {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}
