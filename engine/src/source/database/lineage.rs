//! Describing how a command makes its rows, for a target to record.

use std::collections::BTreeMap;
use std::hash::Hasher;

use arrow::datatypes::Schema;
use siphasher::sip::SipHasher13;
use sqarrow_connectors::db::{Origin, Relation, SqlText};
use sqarrow_formats::type_names;

use super::{Context, Table};
use crate::job::zone_name;
use crate::setting::stored_key;
use crate::state::lineage::{Lineage, Outline, QUERY, TIME_ZONE, TRANSFORM, hash};
use crate::transform::Stage;
use crate::values::keys::Texts;
use crate::{ColumnType, Format, Lookup, Result};

/// `schema` has the columns that are read.
pub fn of(table: &Table, schema: &Schema) -> Lineage {
    let (context, relation) = (&table.context, &table.relation);
    let (job, mut settings) = (&context.job, BTreeMap::new());
    let mut add = |name: &str, text: &str| drop(settings.insert(stored_key(name), hash(text)));
    let without_layout = |sql: &str| SqlText::new(sql, Some(relation.dialect)).without_layout();
    let own_name =
        |name: &String| relation.position(name).map_or(name.clone(), |column| relation.columns[column].name.clone());
    if !job.columns.is_empty() {
        add("[[columns]]", &job.columns.iter().map(own_name).collect::<Vec<_>>().join("\0"));
    }
    let mut mapped: Vec<_> =
        job.column_types.iter().map(|(name, to)| format!("{}={}", own_name(name), stored_name(*to))).collect();
    mapped.sort();
    if !mapped.is_empty() {
        add("[[map-column-java]]", &mapped.join("\0"));
    }
    let mut mappings: Vec<_> = job.type_mappings.iter().map(ToString::to_string).collect();
    mappings.sort();
    if !mappings.is_empty() {
        add("[[map-type]]", &mappings.join("\0"));
    }
    let units = &job.epoch_units;
    let named = units.columns.iter().map(|(name, unit)| format!("{}={}", own_name(name), unit.places()));
    let mut units: Vec<_> = named.chain(units.default.map(|unit| unit.places().to_string())).collect();
    units.sort();
    if !units.is_empty() {
        add("[[epoch-unit]]", &units.join("\0"));
    }
    if let Some(filter) = &relation.filter {
        add("[[where]]", &without_layout(filter));
    }
    if let Origin::Query(query) = &relation.origin {
        add(QUERY, &without_layout(query));
    }
    if let Some(transform) = &context.run.job.transform {
        add(TRANSFORM, &SqlText::new(&transform.sql, None).without_layout());
        add(TIME_ZONE, &zone_name(&context.run.zone));
        // What files hold counts, and not where they are.
        for (name, lookup) in &transform.lookups {
            add(&format!("[[lookup]] {name}"), if let Lookup::Table(table) = lookup { table } else { "" });
        }
    }
    if let Some(Format::Text(layout)) = context.target.files.as_ref().map(|files| &files.output.format)
        && let Some(replacement) = &layout.hive_replacement
    {
        add("the replacement of Hive's delimiters", replacement);
    }
    let fields = schema.fields().iter();
    let columns = fields.map(|field| (field.name().clone(), type_names::name(field.data_type()))).collect();
    let money_as_text = table.money_as_text.clone();
    let is_in_server_zone = context.endpoint.is_in_server_zone();
    Lineage {
        settings,
        columns,
        lookups: None,
        outline: Some(outline(context, relation)),
        is_in_server_zone,
        money_as_text,
    }
}

fn outline(context: &Context, relation: &Relation) -> Outline {
    let transform = context.run.job.transform.as_ref().map(|transform| SqlText::new(&transform.sql, None));
    let (from, tables, query) = match &relation.origin {
        Origin::Table { name, sql, .. } => (sql.clone(), vec![name.to_lowercase()], None),
        Origin::Query(sql) => {
            let sql = SqlText::new(sql, Some(relation.dialect));
            (sql.sources(), sql.tables(), Some(sql))
        }
    };
    let computation = |(name, sql): (&str, Option<SqlText<'_>>)| {
        Some(sql?.computations()).filter(|text| !text.is_empty()).map(|text| (stored_key(name), hash(&text)))
    };
    let computations = [(QUERY, query), (TRANSFORM, transform)].into_iter().filter_map(computation).collect();
    Outline { from: hash(&from), tables: tables.iter().map(|name| hash(name)).collect(), computations }
}
/// Of the rows that `stage` has loaded, in whatever order they came.
pub fn hash_lookups(stage: &Stage) -> Result<String> {
    let mut hasher = SipHasher13::new();
    for batches in stage.loaded_lookups() {
        let mut sum = 0_i64;
        for batch in batches {
            let columns =
                batch.columns().iter().map(|array| Ok((Texts::format(array)?, true))).collect::<Result<_>>()?;
            let texts = Texts { columns, rows: batch.num_rows() };
            sum = (0..texts.rows).fold(sum, |sum, row| sum.wrapping_add(texts.hash(0..texts.columns.len(), row)[0]));
        }
        hasher.write(&sum.to_le_bytes());
    }
    Ok(format!("{:016x}", hasher.finish()))
}

/// Part of a stored hash.
fn stored_name(column_type: ColumnType) -> &'static str {
    match column_type {
        ColumnType::String => "String",
        ColumnType::Integer => "Integer",
        ColumnType::Long => "Long",
        ColumnType::Float => "Float",
        ColumnType::Double => "Double",
        ColumnType::Boolean => "Boolean",
    }
}
