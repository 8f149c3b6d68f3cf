//! A table that rows are written to through ODBC. All values but binary ones are sent as text.

use arrow::datatypes::DataType;

use super::Odbc;
use crate::Result;
use crate::db::Dialect::{self, Oracle, SqlServer};
use crate::db::dialect::Product;
use crate::db::textual::catalog::TableName;
use crate::db::textual::form::{Kind, name_and_sizes};
use crate::db::textual::{Described, Session, catalog, oracle, sqlserver};
use crate::db::write::{Alteration, Destination, TargetColumn};

const MYSQL: Dialect = Dialect::Odbc(Product::MySql);
const POSTGRES: Dialect = Dialect::Odbc(Product::Postgres);

pub fn table(session: &mut Odbc, schema: Option<&str>, name: &str, sets_identity: bool) -> Result<Destination> {
    let dialect = session.dialect;
    let (table, mut described) = catalog::find_table(session, schema, name)?;
    let mut alterations = Vec::new();
    let has_transactions = dialect != MYSQL || complete_for_mysql(session, &table, &mut described, &mut alterations)?;
    let computed = match dialect {
        Oracle => session.answer(&oracle::sql::computed_columns(&table))?.first_column(),
        SqlServer => {
            session.answer(&sqlserver::sql::columns_where(&table, sqlserver::sql::IS_COMPUTED))?.first_column()
        }
        _ => Vec::new(),
    };
    let columns = described.into_iter().map(|described| column(dialect, described));
    let columns = columns.map(|column| TargetColumn { is_generated: computed.contains(&column.name), ..column });
    let mut destination = Destination::table(dialect, table.name(), table.sql(dialect), columns.collect());
    destination.unique_keys = Some(session.primary_key(&table)?).into_iter().filter(|key| !key.is_empty()).collect();
    for column in &mut destination.columns {
        let own = alterations.iter().find(|(name, _)| *name == column.name);
        column.limits.alteration = own.map(|(_, alteration)| alteration.clone());
    }
    if dialect == SqlServer {
        for row in session.answer(&sqlserver::sql::narrow_columns(&table))?.rows {
            let narrow = destination.columns.iter_mut().filter(|column| column.name == row.text(0));
            narrow.for_each(|column| column.code_page_of = Some(row.text(1)));
        }
    }
    if sets_identity && dialect == SqlServer {
        destination.identity = session.answer(&sqlserver::sql::columns_where(&table, "is_identity = 1"))?.scalar();
    }
    Ok(Destination { has_transactions, ..destination })
}

/// Its drivers give neither the digits of a second nor the labels. Returns whether the table has transactions.
fn complete_for_mysql(
    session: &mut Odbc,
    table: &TableName,
    columns: &mut [Described],
    alterations: &mut Vec<(String, Alteration)>,
) -> Result<bool> {
    let schema = table.part(1).map_or("DATABASE()".to_owned(), |schema| MYSQL.string(schema));
    let is_it = format!("table_schema = {schema} AND table_name = {}", MYSQL.string(table.name()));
    let facts = format!(
        "SELECT column_name, column_type, data_type, collation_name, character_maximum_length \
         FROM information_schema.columns WHERE {is_it}"
    );
    for row in session.answer(&facts)?.rows {
        let alteration = match row.text(2).as_str() {
            "enum" | "set" => Some(Alteration::labels(&row.text(1), &row.text(3))),
            "binary" => row.parse(4).map(Alteration::Padding),
            _ => row.text(3).starts_with("cp932").then_some(Alteration::Cp932),
        };
        alterations.extend(alteration.map(|alteration| (row.text(0), alteration)));
        columns.iter_mut().filter(|column| column.name == row.text(0)).for_each(|column| column.sql_type = row.text(1));
    }
    let engine = "information_schema.tables JOIN information_schema.engines USING (engine)";
    Ok(session.answer(&format!("SELECT 1 FROM {engine} WHERE {is_it} AND transactions <> 'YES'"))?.rows.is_empty())
}

fn column(dialect: Dialect, Described { name, sql_type, form: (kind, _) }: Described) -> TargetColumn {
    let (type_name, sizes) = name_and_sizes(&sql_type);
    let data_type = kind.decoder().1.data_type;
    let sent_as = match kind {
        Kind::Binary => DataType::Binary,
        // The shortest spelling of the greatest float is above it, for a server that reads a double.
        Kind::Float32 | Kind::Float64 => DataType::Float64,
        _ => DataType::Utf8,
    };
    let mut column = TargetColumn::new(name, sql_type, data_type, sent_as);
    column.expression = expression(dialect, kind, &type_name);
    if dialect == SqlServer && ["geometry", "geography"].contains(&type_name.as_str()) {
        column.kind = crate::db::write::Kind::Geometry;
    }
    let limits = &mut column.limits;
    limits.no_offset = true;
    limits.no_nan = !matches!(dialect, Oracle | POSTGRES);
    limits.no_infinity = limits.no_nan;
    limits.empty_is_null = dialect == Oracle;
    limits.no_empty = matches!(kind, Kind::Other | Kind::Number);
    match (kind, type_name.as_str()) {
        (_, "enum" | "set") => limits.has_labels = true,
        (Kind::Text, _) => limits.characters = sizes.first().and_then(|&size| size.try_into().ok()),
        (Kind::Number, "numeric" | "decimal") => limits.decimal_places = sizes.get(1).copied(),
        (Kind::Decimal(..), _) => limits.decimal_places = sizes.get(1).copied().filter(|&scale| scale < 0),
        (Kind::Timestamp, "date") => limits.decimal_places = Some(0),
        (Kind::Timestamp, "smalldatetime") => limits.holds_time = Some(|micros| micros % 60_000_000 == 0),
        // It counts in three-hundredths of a second.
        (Kind::Timestamp, "datetime") if dialect == SqlServer => {
            limits.holds_time = Some(|micros| matches!(micros.rem_euclid(10_000), 0 | 3000 | 7000))
        }
        (Kind::Time | Kind::Elapsed | Kind::Timestamp | Kind::Instant, _) => {
            limits.decimal_places = sizes.first().copied().or((dialect == MYSQL).then_some(0))
        }
        (Kind::Integer(_), "year") => limits.is_year = true,
        (Kind::Integer(8), _) => limits.takes_booleans = true,
        _ => {}
    }
    column
}

/// Where the server would read text by the session's language, or compare it with a key as a float.
fn expression(dialect: Dialect, kind: Kind, type_name: &str) -> Option<&'static str> {
    Some(match (dialect, kind) {
        (Oracle, Kind::Timestamp) if type_name == "date" => "CAST(TO_TIMESTAMP(?, 'YYYY-MM-DD HH24:MI:SS.FF') AS DATE)",
        (Oracle, Kind::Timestamp) => "TO_TIMESTAMP(?, 'YYYY-MM-DD HH24:MI:SS.FF')",
        (Oracle, Kind::Instant) => "FROM_TZ(TO_TIMESTAMP(?, 'YYYY-MM-DD HH24:MI:SS.FF'), '+00:00')",
        (Oracle, Kind::Float32 | Kind::Float64) => "TO_BINARY_DOUBLE(?)",
        (SqlServer, Kind::Timestamp) if type_name == "datetime" => "CONVERT(datetime, CONVERT(datetime2(7), ?, 121))",
        (SqlServer, Kind::Date | Kind::Timestamp | Kind::Instant) => "CONVERT(datetime2(7), ?, 121)",
        // Text with no SRID gets the type's default.
        (SqlServer, _) if type_name == "geometry" => {
            "geometry::STGeomFromText(STUFF(?, 1, CHARINDEX(';', ?), ''), \
             COALESCE(CONVERT(int, STUFF(REPLACE(LEFT(?, CHARINDEX(';', ?)), ';', ''), 1, 5, '')), 0))"
        }
        (SqlServer, _) if type_name == "geography" => {
            "geography::STGeomFromText(STUFF(?, 1, CHARINDEX(';', ?), ''), \
             COALESCE(CONVERT(int, STUFF(REPLACE(LEFT(?, CHARINDEX(';', ?)), ';', ''), 1, 5, '')), 4326))"
        }
        (MYSQL, Kind::Boolean | Kind::Integer(_) | Kind::Decimal(_, 0)) => "CAST(? AS DECIMAL(65, 0))",
        (MYSQL, Kind::Decimal(precision, scale)) if precision - scale <= 35 && scale <= 30 => {
            "CAST(? AS DECIMAL(65, 30))"
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::write::{Action, Load};

    fn upsert(dialect: Dialect, types: [&str; 2], form: fn(&str) -> crate::db::textual::Form) -> Load {
        let columns = ["id", "at"].iter().zip(types).map(|(name, sql_type)| Described::new(name, sql_type, form));
        let columns: Vec<_> = columns.map(|described| column(dialect, described)).collect();
        let destination = Destination::table(dialect, "t", dialect.quote("t"), columns.clone());
        Load::new(destination, columns, Action::Upsert { key: vec![0], on_any_unique_key: false }, false)
    }

    /// Oracle's MERGE has brackets around its condition, no AS before an alias, and no semicolon.
    #[test]
    fn oracle_merges() {
        let expected = r#"MERGE INTO "t" t USING (SELECT ? AS "id", TO_TIMESTAMP(?, 'YYYY-MM-DD HH24:MI:SS.FF') AS "at" FROM DUAL) s ON (t."id" = s."id") WHEN MATCHED THEN UPDATE SET "at" = s."at" WHEN NOT MATCHED THEN INSERT ("id", "at") VALUES (s."id", s."at")"#;
        assert_eq!(upsert(Oracle, ["NUMBER(9)", "TIMESTAMP"], oracle::sql::form).describe(), [expected]);
    }

    #[test]
    fn oracle_updates_a_lob_and_then_inserts_it_and_pads_its_key() {
        let steps = [
            r#"UPDATE "t" SET "at" = ? WHERE "id" = CAST(? AS CHAR(2000))"#,
            r#"INSERT INTO "t" ("id", "at") VALUES (?, ?)"#,
        ];
        assert_eq!(upsert(Oracle, ["char(4)", "clob"], oracle::sql::form).describe(), steps);
    }

    /// SQL Server's needs a semicolon, and HOLDLOCK against a race between two writers.
    #[test]
    fn sql_server_merges_and_checks_its_ticks() {
        let mut load = upsert(SqlServer, ["int", "datetime"], sqlserver::sql::form);
        load.destination.identity = Some("id".to_owned());
        let expected = "SET IDENTITY_INSERT [t] ON; MERGE INTO [t] WITH (HOLDLOCK) t USING (SELECT ? AS [id], \
            CONVERT(datetime, CONVERT(datetime2(7), ?, 121)) AS [at]) s ON (t.[id] = s.[id]) WHEN MATCHED THEN UPDATE \
            SET [at] = s.[at] WHEN NOT MATCHED THEN INSERT ([id], [at]) VALUES (s.[id], s.[at]);";
        assert_eq!(load.describe(), [expected]);
        assert_eq!(
            [997_000, 998_000, 3333, -3000].map(load.columns[1].limits.holds_time.unwrap()),
            [true, false, false, true]
        );
    }
}
