//! A table that rows are written to through ODBC. All values but binary ones are sent as text.

use arrow::datatypes::DataType;

use super::Odbc;
use crate::Result;
use crate::db::Dialect;
use crate::db::textual::form::{Kind, name_and_sizes};
use crate::db::textual::{Described, Session, catalog};
use crate::db::write::{Destination, TargetColumn};

pub fn table(session: &mut Odbc, schema: Option<&str>, name: &str, sets_identity: bool) -> Result<Destination> {
    let dialect = session.dialect;
    let (table, mut described) = catalog::find_table(session, schema, name)?;
    let mut alterations = Vec::new();
    let has_transactions = dialect.odbc().inspect(session, &table, &mut described, &mut alterations)?;
    let computed = match dialect.odbc().computed_columns_query(&table) {
        Some(sql) => session.answer(&sql)?.first_column(),
        None => Vec::new(),
    };
    let columns = described.into_iter().map(|described| column(dialect, described));
    let columns = columns.map(|column| TargetColumn { is_generated: computed.contains(&column.name), ..column });
    let mut destination = Destination::table(dialect, table.name(), table.sql(dialect), columns.collect());
    destination.unique_keys = Some(session.primary_key(&table)?).into_iter().filter(|key| !key.is_empty()).collect();
    for column in &mut destination.columns {
        column.is_not_null = destination.unique_keys.iter().flatten().any(|name| *name == column.name);
        let own = alterations.iter().find(|(name, _)| *name == column.name);
        column.limits.alteration = own.map(|(_, alteration)| alteration.clone());
    }
    dialect.odbc().complete(session, &table, &mut destination, sets_identity)?;
    Ok(Destination { has_transactions, ..destination })
}

fn column(dialect: Dialect, Described { name, sql_type, form: (kind, _) }: Described) -> TargetColumn {
    let (type_name, sizes) = name_and_sizes(&sql_type);
    let data_type = kind.decoder().1.data_type;
    let sent_as = match kind {
        Kind::Binary => DataType::Binary,
        // The shortest notation of the greatest float is above it, for a server that reads a double.
        Kind::Float32 | Kind::Float64 => DataType::Float64,
        _ => DataType::Utf8,
    };
    let mut column = TargetColumn::new(name, sql_type, data_type, sent_as);
    let limits = &mut column.limits;
    limits.no_offset = true;
    (limits.no_nan, limits.no_infinity) = (true, true);
    limits.no_empty = matches!(kind, Kind::Other | Kind::Number);
    match (kind, type_name.as_str()) {
        (_, "bit" | "varbit") => limits.holds_bits = kind != Kind::Boolean,
        (_, "enum" | "set") => limits.has_labels = true,
        (Kind::Text, _) => limits.characters = sizes.first().and_then(|&size| size.try_into().ok()),
        (Kind::Number, "numeric" | "decimal") => limits.decimal_places = sizes.get(1).copied(),
        (Kind::Decimal(..), _) => limits.decimal_places = sizes.get(1).copied().filter(|&scale| scale < 0),
        (Kind::Timestamp, "date") => limits.decimal_places = Some(0),
        (Kind::Timestamp, "smalldatetime") => limits.holds_time = Some(|micros| micros % 60_000_000 == 0),
        (Kind::Time | Kind::Elapsed | Kind::Timestamp | Kind::Instant, _) => {
            limits.decimal_places = sizes.first().copied()
        }
        (Kind::Integer(_), "year") => limits.is_year = true,
        (Kind::Integer(8), _) => limits.takes_booleans = true,
        _ => {}
    }
    dialect.odbc().adapt_column(&mut column, kind, &type_name);
    column
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::write::{Action, Load};
    use crate::oracle::dialect::ORACLE;
    use crate::sqlserver::dialect::SQL_SERVER;
    use crate::{oracle, sqlserver};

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
        assert_eq!(upsert(ORACLE, ["NUMBER(9)", "TIMESTAMP"], oracle::sql::form).describe(1), [expected]);
    }

    #[test]
    fn oracle_updates_a_lob_and_then_inserts_it_and_pads_its_key() {
        let steps = [
            r#"UPDATE "t" SET "at" = ? WHERE "id" = CAST(? AS CHAR(2000))"#,
            r#"INSERT INTO "t" ("id", "at") VALUES (?, ?)"#,
        ];
        assert_eq!(upsert(ORACLE, ["char(4)", "clob"], oracle::sql::form).describe(1), steps);
    }

    /// SQL Server's needs a semicolon, and HOLDLOCK against a race between two writers.
    #[test]
    fn sql_server_merges_and_checks_its_ticks() {
        let mut load = upsert(SQL_SERVER, ["int", "datetime"], sqlserver::sql::form);
        load.destination.identity = Some("id".to_owned());
        let expected = "SET IDENTITY_INSERT [t] ON; MERGE INTO [t] WITH (HOLDLOCK) t USING (SELECT ? AS [id], \
            CONVERT(datetime, CONVERT(datetime2(7), ?, 121)) AS [at]) s ON (t.[id] = s.[id]) WHEN MATCHED THEN UPDATE \
            SET [at] = s.[at] WHEN NOT MATCHED THEN INSERT ([id], [at]) VALUES (s.[id], s.[at]);";
        assert_eq!(load.describe(1), [expected]);
        assert_eq!(
            [997_000, 998_000, 3333, -3000].map(load.columns[1].limits.holds_time.unwrap()),
            [true, false, false, true]
        );
    }
}
