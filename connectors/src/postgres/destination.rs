//! Tables and procedures that rows are written to.

use std::collections::hash_map::{Entry, HashMap};

use arrow::datatypes::DataType;

use super::cast::CastCheck;
use super::types::{self, oid};
use super::wire::{Described, Session};
use super::{behaviour, catalog, kinds, numeric};
use crate::db::answer::Row;
use crate::db::relation::name_readings;
use crate::db::write::{Destination, TargetColumn, no_such_procedure};
use crate::db::{Endpoint, Origin};
use crate::postgres::dialect::POSTGRES;
use crate::{Error, ErrorKind, Result};

pub async fn table(session: &mut Session, schema: Option<&str>, name: &str) -> Result<Destination> {
    let Origin::Table { name, sql, .. } = catalog::find_table(session, schema, name).await? else {
        return Err(Error::new(format!("`{name}` is no table")));
    };
    let table = POSTGRES.string(&sql);
    let is_generated = if session.version >= 12 { "attgenerated <> ''" } else { "false" };
    let is_identity = if session.version >= 10 { "attidentity <> ''" } else { "false" };
    let is_fixed = if session.version >= 10 { "attidentity = 'a'" } else { "false" };
    let facts = format!(
        "SELECT pg_catalog.format_type(atttypid, atttypmod), {is_generated}, \
           attnotnull AND NOT atthasdef AND NOT {is_identity}, attnotnull, {is_fixed} \
         FROM pg_catalog.pg_attribute WHERE attrelid = {table}::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
    );
    let facts = session.answer(&facts).await?.rows;
    let described = session.describe(&format!("SELECT * FROM {sql}")).await?;
    let object_id = described.first().map(|column| column.table);
    let modifiers: Vec<_> = described.iter().map(|column| column.modifier).collect();
    let mut columns: Vec<_> = described
        .into_iter()
        .zip(&facts)
        .map(|(described, facts)| TargetColumn {
            is_generated: facts.text(1) == "t",
            is_required: facts.text(2) == "t",
            is_not_null: facts.text(3) == "t",
            is_fixed: facts.text(4) == "t",
            ..column(described, facts.text(0))
        })
        .collect();
    kinds::describe(session, &mut columns, &modifiers).await?;
    add_cast_checks(session, &mut columns, &modifiers).await?;
    let key_columns = if session.version >= 11 { "indnkeyatts" } else { "indnatts" };
    let parts = format!(
        "SELECT i.indexrelid, a.attname FROM pg_catalog.pg_index i \
         CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY AS k(attnum, n) \
         LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum \
         WHERE i.indrelid = {table}::regclass AND i.indisunique AND i.indisvalid AND i.indimmediate \
         AND i.indpred IS NULL AND k.n <= i.{key_columns} ORDER BY 1"
    );
    let parts = session.answer(&parts).await?.rows;
    let indexes = parts.chunk_by(|a, b| a.get(0) == b.get(0));
    // Greenplum 6 has no ON CONFLICT, and without a unique key an upsert needs none.
    let indexes = indexes.filter(|_| !session.is_basic());
    let unique_keys = indexes.map(|index| index.iter().map(|part| part.text(1)).collect()).collect();
    let relatives = format!(
        "SELECT 1 FROM pg_catalog.pg_class c WHERE c.oid = {table}::regclass AND (c.relkind IN ('v', 'f') \
         OR EXISTS (SELECT 1 FROM pg_catalog.pg_inherits WHERE c.oid IN (inhrelid, inhparent)))"
    );
    let shares_rows = !session.answer(&relatives).await?.rows.is_empty();
    let lacks_identities = session.version < 10;
    let mut table = Destination {
        unique_keys,
        object_id,
        shares_rows,
        lacks_identities,
        ..Destination::table(POSTGRES, &name, sql, columns)
    };
    behaviour::describe(session, &mut table).await?;
    Ok(table)
}

/// The client itself checks the columns that have a native type, and characters and numbers.
async fn add_cast_checks(session: &mut Session, columns: &mut [TargetColumn], modifiers: &[i32]) -> Result<()> {
    let mut known = HashMap::new();
    for (column, &modifier) in columns.iter_mut().zip(modifiers) {
        let oid = column.wire_type;
        if column.data_type != DataType::Utf8 || column.is_binary || matches!(oid, oid::NUMERIC | oid::UUID) {
            continue;
        }
        let check = match known.entry((oid, modifier)) {
            Entry::Occupied(check) => Option::clone(check.get()),
            Entry::Vacant(place) => place.insert(CastCheck::of(session, oid, modifier).await?).clone(),
        };
        column.cast_check = check.map(|check| check as _);
        column.limits.decimal_places.take_if(|_| column.cast_check.is_some());
    }
    Ok(())
}

/// Fails if the table's name has passed to another since the export was planned.
pub async fn check_table(session: &mut Session, table: &Destination) -> Result<()> {
    let sql = format!("SELECT {}::regclass::oid", POSTGRES.string(&table.sql));
    if session.answer(&sql).await?.scalar() != table.object_id {
        return Err(Error::new("another table has taken its name since the export began")
            .kind(ErrorKind::Busy)
            .help("run the job again, when nobody renames or replaces the table"));
    }
    Ok(())
}

/// Fails if another host of the URL, or a balancer, leads to other data than the run's first connection reached.
pub async fn check_server(session: &mut Session, endpoint: &Endpoint) -> Result<()> {
    // A standby that is promoted keeps it. Not every server shows it.
    let cluster = match session.answer("SELECT system_identifier FROM pg_catalog.pg_control_system()").await {
        Ok(answer) => answer.first_column().concat(),
        Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error),
        Err(_) => String::new(),
    };
    if *endpoint.first_cluster.get_or_init(|| cluster.clone()) != cluster {
        return Err(Error::new("this connection leads to another database cluster than the export's first")
            .kind(ErrorKind::Unreachable)
            .help("name only servers that hold the same data in [[connect]]"));
    }
    Ok(())
}

pub async fn procedure(session: &mut Session, default_schema: Option<&str>, name: &str) -> Result<Destination> {
    // Sqoop does not quote it, so `--call Put` finds `put`.
    let lower_case = name.to_lowercase();
    for (schema, routine) in [name, &lower_case].into_iter().flat_map(|name| name_readings(name, default_schema)) {
        let in_schema = schema.map_or("pg_catalog.pg_function_is_visible(p.oid)".to_owned(), |schema| {
            format!("n.nspname = {}", POSTGRES.string(schema))
        });
        let is_procedure = if session.version >= 11 { "p.prokind = 'p'" } else { "false" };
        let sql = format!(
            "SELECT p.oid, n.nspname, {is_procedure}, pg_catalog.format_type(a.id, NULL), \
               COALESCE(NULLIF(p.proargnames[a.n], ''), '$' || a.n) \
             FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace \
             CROSS JOIN unnest(p.proargtypes::oid[]) WITH ORDINALITY AS a(id, n) \
             WHERE p.proname = {} AND {in_schema} ORDER BY p.oid, a.n",
            POSTGRES.string(routine)
        );
        let parameters = session.answer(&sql).await?.rows;
        let Some(first) = parameters.first() else { continue };
        if parameters.iter().any(|parameter| parameter.get(0) != first.get(0)) {
            return Err(Error::new(format!("several procedures are named `{name}`"))
                .help("call one that has a name of its own"));
        }
        let casts: Vec<_> = parameters.iter().map(|parameter| format!("NULL::{}", parameter.text(3))).collect();
        let described = session.describe(&format!("SELECT {}", casts.join(", "))).await?;
        // A parameter has no length or precision but its domain's, though a cast to `character` or `bit` gives it one.
        let modifier = |(described, parameter): (&Described, &Row)| {
            if ["character", "bit"].contains(&parameter.text(3).trim_end_matches("[]")) {
                -1
            } else {
                described.modifier
            }
        };
        let modifiers: Vec<_> = described.iter().zip(&parameters).map(modifier).collect();
        let columns =
            described.into_iter().zip(&parameters).zip(&modifiers).map(|((described, parameter), &modifier)| {
                column(Described { name: parameter.text(4), modifier, ..described }, parameter.text(3))
            });
        let mut columns: Vec<_> = columns.collect();
        kinds::describe(session, &mut columns, &modifiers).await?;
        add_cast_checks(session, &mut columns, &modifiers).await?;
        let sql = format!("{}.{}", POSTGRES.quote(&first.text(1)), POSTGRES.quote(routine));
        return Ok(Destination::procedure(
            POSTGRES,
            routine,
            sql,
            columns,
            if first.text(2) == "t" { "CALL" } else { "SELECT" },
        ));
    }
    Err(no_such_procedure(name))
}

pub(super) fn column(Described { name, oid, modifier, .. }: Described, sql_type: String) -> TargetColumn {
    let native = types::decoder(oid, modifier, true).map(|decoder| decoder.data_type).filter(|_| oid != oid::OID);
    let is_binary = match native {
        Some(DataType::Utf8) => matches!(oid, oid::TEXT | oid::VARCHAR | oid::BPCHAR | oid::JSON),
        Some(_) => oid != oid::BIT,
        None => false,
    };
    let data_type = native.unwrap_or(DataType::Utf8);
    let sent_as = if is_binary { data_type.clone() } else { DataType::Utf8 };
    let mut column =
        TargetColumn { wire_type: oid, is_binary, ..TargetColumn::new(name, sql_type, data_type, sent_as) };
    column.limits.takes_non_finite = true;
    column.limits.no_empty = oid < oid::FIRST_USER_MADE
        && !matches!(
            oid,
            oid::TEXT
                | oid::VARCHAR
                | oid::BPCHAR
                | oid::NAME
                | oid::CHAR
                | oid::BYTEA
                | oid::VARBIT
                | oid::XML
                | oid::TSVECTOR
                | oid::TSQUERY
        );
    match oid {
        oid::VARCHAR | oid::BPCHAR => column.limits.characters = usize::try_from(modifier - 4).ok(),
        oid::NAME => column.limits.characters = Some(63),
        oid::BIT | oid::VARBIT => column.limits.holds_bits = column.data_type == DataType::Utf8,
        oid::TIME | oid::TIMETZ | oid::TIMESTAMP | oid::TIMESTAMPTZ => {
            column.limits.decimal_places = (modifier >= 0).then_some(modifier)
        }
        // Its modifier has the fields above the precision, which is all ones if there is none.
        oid::INTERVAL => column.limits.decimal_places = Some((modifier & 0xffff).min(6)),
        oid::NUMERIC if column.data_type == DataType::Utf8 => {
            column.limits.decimal_places = numeric::precision_and_scale(modifier).map(|(_, scale)| scale);
        }
        _ => {}
    }
    column
}
