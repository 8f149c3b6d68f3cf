//! Tables and procedures that rows are written to.

use arrow::datatypes::{DataType, TimeUnit};
use mysql_common::constants::ColumnType;

use super::wire::Session;
use super::{Alteration, behaviour, catalog, login, parameters};
use crate::db::answer::Row;
use crate::db::relation::{has_word, name_readings};
use crate::db::write::{Destination, Kind, TargetColumn, no_such_procedure};
use crate::db::{Endpoint, Origin};
use crate::mysql::dialect::MYSQL;
use crate::{Error, ErrorKind, Result};

const SIZES: &str =
    "data_type, character_maximum_length, numeric_precision, numeric_scale, datetime_precision, collation_name";
/// MySQL 5.7 reads this as the next float.
const LONG_NUMBER: &str = "0.9868011474609375";

pub async fn table(
    session: &mut Session,
    endpoint: &Endpoint,
    schema: Option<&str>,
    name: &str,
) -> Result<Destination> {
    let origin = catalog::find_table(session, schema, name).await?;
    let Origin::Table { schema, name, sql, .. } = origin.clone() else {
        return Err(Error::new(format!("`{name}` is no table")));
    };
    let is_it = format!("table_schema = {} AND table_name = {}", MYSQL.string(&schema), MYSQL.string(&name));
    let facts = format!(
        "SELECT column_name, column_type, {SIZES}, extra LIKE '%VIRTUAL GENERATED%' OR extra LIKE '%STORED GENERATED%', \
         is_nullable = 'NO', column_default IS NULL AND extra NOT LIKE '%auto_increment%', \
         extra LIKE '%INVISIBLE%', character_set_name, extra LIKE '%auto_increment%', column_default \
         FROM information_schema.columns WHERE {is_it} ORDER BY ordinal_position"
    );
    let server = Server::of(session).await?;
    let table_column = |row: &Row| {
        let is = |fact| row.text(fact) == "1";
        let mut column = TargetColumn {
            is_generated: is(8),
            is_required: is(9) && is(10) && !is(8),
            is_invisible: is(11),
            is_not_null: is(9),
            is_auto_increment: is(13),
            sequence: sequence_of(&row.text(14)).filter(|_| row.text(2).ends_with("int")),
            ..column(row, server)
        };
        if row.text(12) == "cp932" {
            column.limits.alteration.get_or_insert_with(|| Alteration::Cp932.shared());
        }
        // Some servers store the present time for NULL there.
        column.limits.no_null = is(9) && row.text(2) == "timestamp";
        column
    };
    let mut columns: Vec<_> = session.answer(&facts).await?.rows.iter().map(table_column).collect();
    mark_json(session, &sql, &mut columns).await?;
    for column in &mut columns {
        let own = column.limits.alteration.as_mut().and_then(std::sync::Arc::get_mut);
        let own = own.and_then(|alteration| (alteration as &mut dyn std::any::Any).downcast_mut());
        if let Some(Alteration::Labels { labels, is_set, is_binary: false }) = own
            && labels.iter().any(|label| label.contains('?'))
        {
            match stored_labels(endpoint, &sql, &column.name, labels.len(), *is_set).await {
                Ok(stored) => *labels = stored,
                Err(error) => log::debug!("the labels of `{}` cannot be read: {error}", column.name),
            }
        }
    }
    if !session.is_utc {
        mark_local_times(session, &schema, &name, &mut columns).await?;
    }
    let parts = format!(
        "SELECT index_name, IF(sub_part IS NULL, column_name, NULL) FROM information_schema.statistics \
         WHERE {is_it} AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', 1"
    );
    let parts = session.answer(&parts).await?.rows;
    let unique_keys = parts
        .chunk_by(|a, b| a.get(0) == b.get(0))
        .map(|index| index.iter().map(|part| part.text(1)).collect())
        .collect();
    let mut table = Destination { unique_keys, ..Destination::table(MYSQL, &name, sql, columns) };
    behaviour::describe(session, &origin, &mut table).await?;
    Ok(table)
}

/// The sequence of MariaDB's that a column's default is the next value of.
fn sequence_of(default: &str) -> Option<String> {
    let name = default.strip_prefix("nextval(")?.strip_suffix(')')?;
    (name.starts_with('`') && name.ends_with('`') && name.matches('`').count() <= 4).then(|| name.to_owned())
}

/// The labels of an `enum` or a `set`, sorted, with the emoji that the catalog hides. A temporary copy of the column is
/// filled with each by its number, in a session of its own, so that no transaction or lock is left.
async fn stored_labels(
    endpoint: &Endpoint,
    table: &str,
    column: &str,
    count: usize,
    is_set: bool,
) -> Result<Vec<String>> {
    let mut session = login::open(endpoint).await?;
    let copy = format!(
        "CREATE TEMPORARY TABLE sqarrow_labels (n int PRIMARY KEY) SELECT 0 AS n, {} AS label FROM {table} LIMIT 0",
        MYSQL.quote(column)
    );
    let row = |n: usize| if is_set { format!("({n}, 1 << {n})") } else { format!("({n}, {n} + 1)") };
    let rows: Vec<_> = (0..count).map(row).collect();
    session.answer(&copy).await?;
    session.answer(&format!("INSERT INTO sqarrow_labels (n, label) VALUES {}", rows.join(", "))).await?;
    // Of two labels that the collation holds equal, only the first can be stored by its text.
    session.answer("UPDATE sqarrow_labels SET label = CONCAT(label)").await?;
    let mut labels = session.answer("SELECT label FROM sqarrow_labels").await?.first_column();
    labels.sort();
    Ok(labels)
}

/// Notes the instants whose local time, or only whose day, a trigger or a generated column may read.
async fn mark_local_times(
    session: &mut Session,
    schema: &str,
    table: &str,
    columns: &mut [TargetColumn],
) -> Result<()> {
    let is_instant = |column: &TargetColumn| matches!(column.sent_as, DataType::Timestamp(..));
    if !columns.iter().any(is_instant) {
        return Ok(());
    }
    let (schema, table) = (MYSQL.string(schema), MYSQL.string(table));
    let triggers = format!(
        "SELECT action_statement FROM information_schema.triggers \
         WHERE event_object_schema = {schema} AND event_object_table = {table} AND event_manipulation <> 'DELETE'"
    );
    let generated = format!(
        "SELECT generation_expression FROM information_schema.columns WHERE table_schema = {schema} AND table_name = {table}"
    );
    let texts = [session.answer(&triggers).await?.first_column(), session.answer(&generated).await?.first_column()];
    let sql = texts.concat().join("\n").to_lowercase().replace('`', "").replace("new.", "");
    for column in columns.iter_mut().filter(|column| is_instant(column)) {
        let name = column.name.to_lowercase();
        // To set it is not to read it.
        let local = sql.replace(&format!("unix_timestamp({name})"), "").replace(&format!("set {name} ="), "");
        let clock = local.replace(&format!("date({name})"), "").replace(&format!("cast({name} as date)"), "");
        column.limits.local_time_step =
            has_word(&local, &name).then(|| if has_word(&clock, &name) { 1 } else { 86_400 });
    }
    Ok(())
}

/// MariaDB's `json` is `longtext` with a check, which only the table's definition shows on every server.
async fn mark_json(session: &mut Session, table: &str, columns: &mut [TargetColumn]) -> Result<()> {
    let is_text = |column: &TargetColumn| column.sql_type.contains("text") || column.sql_type.starts_with("varchar");
    if !columns.iter().any(is_text) {
        return Ok(());
    }
    let definition = match session.answer(&format!("SHOW CREATE TABLE {table}")).await {
        Ok(answer) => answer.rows.first().map(|row| row.text(1)).unwrap_or_default(),
        Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error),
        // An account with rights to some columns only may not see it.
        Err(_) => return Ok(()),
    };
    for column in columns.iter_mut().filter(|column| is_text(column)) {
        if definition.contains(&format!("json_valid({})", MYSQL.quote(&column.name))) {
            (column.kind, column.limits.no_empty) = (Kind::Json, true);
        }
    }
    Ok(())
}

pub async fn procedure(session: &mut Session, default_schema: Option<&str>, name: &str) -> Result<Destination> {
    let server = Server::of(session).await?;
    for (schema, routine) in name_readings(name, default_schema) {
        let sql = format!(
            "SELECT parameter_name, dtd_identifier, {SIZES}, specific_schema FROM information_schema.parameters \
             WHERE specific_schema = {} AND specific_name = {} AND routine_type = 'PROCEDURE' ORDER BY ordinal_position",
            schema.map_or("DATABASE()".to_owned(), |schema| MYSQL.string(schema)),
            MYSQL.string(routine)
        );
        let parameters = session.answer(&sql).await?.rows;
        if let Some(first) = parameters.first() {
            let sql = format!("{}.{}", MYSQL.quote(&first.text(8)), MYSQL.quote(routine));
            return Ok(Destination::procedure(
                MYSQL,
                routine,
                sql,
                parameters.iter().map(|row| column(row, server)).collect(),
                "CALL",
            ));
        }
    }
    Err(no_such_procedure(name))
}

/// The ways in which servers differ in what they take.
#[derive(Clone, Copy)]
struct Server {
    has_axis_order: bool,
    reads_json_roughly: bool,
}

impl Server {
    async fn of(session: &mut Session) -> Result<Self> {
        let kind = session.server_kind;
        let sql = format!("SELECT CAST('{LONG_NUMBER}' AS JSON)");
        let reads_json_roughly = !kind.is_mariadb && session.answer(&sql).await?.first_column() != [LONG_NUMBER];
        Ok(Self { has_axis_order: kind.has_axis_order, reads_json_roughly })
    }
}

/// `row` has a name, a declared type and the [`SIZES`].
fn column(row: &Row, server: Server) -> TargetColumn {
    use DataType::*;
    const MICROS: TimeUnit = TimeUnit::Microsecond;
    let (declared, kind) = (row.text(1), row.text(2).to_lowercase());
    let (precision, scale) = (row.parse::<u8>(4).unwrap_or(0), row.parse::<i8>(5));
    let (data_type, sent_as) = match kind.as_str() {
        "bigint" if declared.contains("unsigned") => (Decimal128(20, 0), Utf8),
        "bit" if precision == 64 => (Decimal128(20, 0), Utf8),
        // The server checks the range.
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" | "bit" => (Int64, Int64),
        "float" => (Float32, Float64),
        "double" => (Float64, Float64),
        "decimal" if precision <= 38 => (Decimal128(precision, scale.unwrap_or(0)), Utf8),
        "date" => (Date32, Utf8),
        "datetime" => (Timestamp(MICROS, None), Utf8),
        "timestamp" => (Timestamp(MICROS, Some("UTC".into())), Timestamp(MICROS, Some("UTC".into()))),
        "time" => (Duration(MICROS), Utf8),
        kind if kind.ends_with("blob") || kind.ends_with("binary") || kind == "vector" => (Binary, Binary),
        _ => (Utf8, Utf8),
    };
    let wire_type = match sent_as {
        Int64 => ColumnType::MYSQL_TYPE_LONGLONG,
        Float64 => ColumnType::MYSQL_TYPE_DOUBLE,
        Binary => ColumnType::MYSQL_TYPE_BLOB,
        // As a string it would be compared with a key as a float.
        _ if matches!(data_type, Decimal128(..)) => ColumnType::MYSQL_TYPE_NEWDECIMAL,
        _ => ColumnType::MYSQL_TYPE_VAR_STRING,
    };
    let mut column =
        TargetColumn { wire_type: wire_type as u32, ..TargetColumn::new(row.text(0), declared, data_type, sent_as) };
    column.kind = match kind.as_str() {
        "json" => Kind::Json,
        "uuid" => Kind::Uuid,
        "binary" | "varbinary" if row.parse::<usize>(3) == Some(16) => Kind::Uuid,
        "vector" => Kind::Vector { element: Float32 },
        "decimal" if precision > 38 => Kind::Number,
        "inet4" | "inet6" => Kind::Other,
        _ => Kind::Plain,
    };
    let limits = &mut column.limits;
    let alteration = match kind.as_str() {
        "binary" => row.parse(3).map(Alteration::Padding),
        "enum" | "set" => Some(Alteration::labels(&column.sql_type, &row.text(7))),
        "json" => Some(Alteration::Json { reads_roughly: server.reads_json_roughly }),
        _ => None,
    };
    limits.alteration = alteration.map(Alteration::shared);
    (limits.no_nan, limits.no_infinity, limits.no_offset) = (true, true, true);
    match kind.as_str() {
        "char" | "varchar" => limits.characters = row.parse(3),
        "datetime" | "timestamp" | "time" => limits.decimal_places = row.parse(6),
        "float" | "double" => limits.decimal_places = scale.map(i32::from),
        "decimal" if precision > 38 => limits.decimal_places = scale.map(i32::from),
        "tinyint" | "bit" => (limits.takes_booleans, limits.holds_bits) = (true, kind == "bit"),
        "enum" | "set" => limits.has_labels = true,
        "json" | "uuid" | "inet4" | "inet6" => limits.no_empty = true,
        "year" => limits.is_year = true,
        kind if ["geometry", "point", "linestring", "polygon", "collection"]
            .iter()
            .any(|shape| kind.ends_with(shape)) =>
        {
            column.kind = Kind::Geometry;
            column.wire_type = ColumnType::MYSQL_TYPE_BLOB as u32;
            column.expression = Some(
                if server.has_axis_order { parameters::FROM_BINARY_WITH_AXES } else { parameters::FROM_BINARY }.into(),
            );
            limits.has_axis_order = server.has_axis_order;
            limits.no_empty = true;
        }
        _ => {}
    }
    column
}
