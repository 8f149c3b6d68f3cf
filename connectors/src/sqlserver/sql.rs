//! SQL Server's types, catalog and errors, after the Transact-SQL reference.

use crate::db::column::Expression;
use crate::db::textual::catalog::TableName;
use crate::db::textual::form::{Kind, name_and_sizes};
use crate::db::textual::{Described, Form, Session};
use crate::sqlserver::dialect::SQL_SERVER;
use crate::{Error, ErrorKind, Result};

/// All but binary is converted by the server: drivers make floats of `money`, and know few code pages.
pub fn form(sql_type: &str) -> Form {
    let (name, sizes) = name_and_sizes(sql_type);
    let short: Expression = |name| format!("CONVERT(nvarchar(64), {name})");
    let long: Expression = |name| format!("CONVERT(nvarchar(max), {name})");
    // Style 3 has 17 digits, style 2 all four places of money, and style 121 is ISO 8601 with a space.
    let float: Expression = |name| format!("CONVERT(nvarchar(64), CONVERT(float, {name}), 3)");
    let money: Expression = |name| format!("CONVERT(nvarchar(64), {name}, 2)");
    let time: Expression = |name| format!("CONVERT(nvarchar(64), {name}, 121)");
    let (kind, expression): (_, Expression) = match name.as_str() {
        "bit" => (Kind::Boolean, short),
        "tinyint" | "smallint" => (Kind::Integer(16), short),
        "int" => (Kind::Integer(32), short),
        "bigint" => (Kind::Integer(64), short),
        "decimal" | "numeric" => (Kind::decimal(&sizes), short),
        "money" => (Kind::Decimal(19, 4), money),
        "smallmoney" => (Kind::Decimal(10, 4), money),
        "real" => (Kind::Float32, float),
        "float" => (Kind::Float64, float),
        "date" => (Kind::Date, time),
        "time" => (Kind::Time, time),
        "datetime" | "datetime2" | "smalldatetime" => (Kind::Timestamp, time),
        "datetimeoffset" => (Kind::Instant, time),
        "nvarchar" | "nchar" => return (Kind::Text, None),
        "char" | "varchar" | "text" | "ntext" => (Kind::Text, long),
        "binary" | "varbinary" => return (Kind::Binary, None),
        // Its `timestamp` is a row's version.
        "image" | "timestamp" | "rowversion" => (Kind::Binary, |name| format!("CONVERT(varbinary(max), {name})")),
        "uniqueidentifier" => (Kind::Other, short),
        "geometry" | "geography" => (Kind::Other, |name| {
            format!(
                "COALESCE(N'SRID=' + CONVERT(nvarchar(16), NULLIF({name}.STSrid, 0)) + N';', N'') + {name}.AsTextZM()"
            )
        }),
        "sql_variant" => (Kind::Other, variant),
        _ => (Kind::Other, long),
    };
    (kind, Some(expression))
}

fn variant(name: &str) -> String {
    let base = format!("CONVERT(sysname, SQL_VARIANT_PROPERTY({name}, 'BaseType'))");
    format!(
        "CASE WHEN {base} IN ('float', 'real') THEN CONVERT(nvarchar(max), CONVERT(float, {name}), 3) \
         WHEN {base} LIKE '%binary' THEN CONVERT(nvarchar(max), CONVERT(varbinary(max), {name}), 1) \
         ELSE CONVERT(nvarchar(max), {name}, 126) END"
    )
}

pub fn describe(session: &mut dyn Session, query: &str) -> Result<Vec<Described>> {
    let sql = format!(
        "SELECT name, system_type_name, error_number, error_message \
         FROM sys.dm_exec_describe_first_result_set({}, NULL, 0) ORDER BY column_ordinal",
        SQL_SERVER.string(query)
    );
    let column = |row: &crate::db::answer::Row| match row.parse(2) {
        Some(code) => Err(failure(code, &row.text(3))),
        None => Ok(Described::new(&row.text(0), &row.text(1), form)),
    };
    session.answer(&sql)?.rows.iter().map(column).collect()
}

pub fn tables(schema: Option<&str>) -> String {
    let schema = schema.map(|schema| SQL_SERVER.string(schema)).unwrap_or_default();
    format!("SELECT name FROM sys.tables WHERE schema_id = SCHEMA_ID({schema}) AND is_ms_shipped = 0 ORDER BY 1")
}

pub const DATABASES: &str = "SELECT name FROM sys.databases ORDER BY 1";

/// The catalog of the table's own database, and the table's id there.
fn catalog_and_id(table: &TableName) -> (String, String) {
    let database = table.part(2).map(|database| SQL_SERVER.quote(database) + ".").unwrap_or_default();
    (database + "sys", format!("OBJECT_ID({})", SQL_SERVER.string(&table.sql(SQL_SERVER))))
}

pub fn primary_key(table: &TableName) -> String {
    let (sys, id) = catalog_and_id(table);
    format!(
        "SELECT c.name FROM {sys}.indexes i \
         JOIN {sys}.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id \
         JOIN {sys}.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id \
         WHERE i.is_primary_key = 1 AND k.key_ordinal > 0 AND i.object_id = {id} ORDER BY k.key_ordinal"
    )
}

#[cfg(feature = "odbc")]
pub const IS_COMPUTED: &str = "is_computed = 1 OR generated_always_type > 0 OR TYPE_NAME(system_type_id) = 'timestamp'";

#[cfg(feature = "odbc")]
pub fn columns_where(table: &TableName, condition: &str) -> String {
    let (sys, id) = catalog_and_id(table);
    format!("SELECT name FROM {sys}.columns WHERE object_id = {id} AND ({condition})")
}

/// The name and the collation of each column whose code page lacks some of Unicode.
#[cfg(feature = "odbc")]
pub fn narrow_columns(table: &TableName) -> String {
    let (sys, id) = catalog_and_id(table);
    format!(
        "SELECT name, collation_name FROM {sys}.columns WHERE object_id = {id} \
         AND TYPE_NAME(system_type_id) IN ('char', 'varchar', 'text') AND collation_name NOT LIKE '%[_]UTF8'"
    )
}

pub fn failure(code: u32, message: &str) -> Error {
    let (kind, help) = match code {
        208 => (ErrorKind::NotFound, "check the name, and [[schema]]"),
        544 => (ErrorKind::Other, "add [[identity-insert]], or leave the column out with [[columns]]"),
        4060 | 18456 | 18486..=18488 => (ErrorKind::Other, "check [[username]], the password and databaseName"),
        1205 | 3960 => (ErrorKind::Deadlock, "run the job again"),
        1222 | 10928 | 10929 | 40501 => (ErrorKind::Busy, "run the job later, or with a lower [[num-mappers]]"),
        596 | 601 | 6005 | 40197 | 40613 => (ErrorKind::ConnectionLost, "see the server's log, then run the job again"),
        220 | 241 | 242 | 244 | 245 | 248 | 515 | 547 | 2601 | 2627 | 2628 | 8114 | 8115 | 8134 | 8152 | 8169 => {
            crate::error::BAD_DATA
        }
        _ => (
            ErrorKind::Other,
            "check the account's rights, any SQL that was given, and the triggers and views of the tables",
        ),
    };
    let violation = matches!(code, 2601 | 2627).then_some(crate::Violation::DuplicateKey);
    Error {
        code: code.try_into().ok(),
        violation,
        ..Error::new(format!("{message} (error {code})")).kind(kind).help(help)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::decode::{BadValueLog, Cells, Span};
    use crate::db::split::Split;
    use crate::db::{Origin, Relation, Scan, Selection};

    /// Types as `system_type_name` writes them, and values as "CAST and CONVERT" gives them for the style.
    #[test]
    fn what_each_style_prints_is_read_exactly() {
        for (sql_type, printed, expected) in [
            ("bit", "1", "true"),
            ("tinyint", "255", "255"),
            (
                "decimal(38,38)",
                "-0.00000000000000000000000000000000000001",
                "-0.00000000000000000000000000000000000001",
            ),
            ("money", "-922337203685477.5808", "-922337203685477.5808"),
            ("float", "3.0000000000000004e-001", "0.30000000000000004"),
            ("real", "1.0000000149011612e-001", "0.1"),
            ("date", "0001-01-01", "0001-01-01"),
            ("time(7)", "12:35:29.1234560", "12:35:29.123456"),
            ("datetime", "2007-05-08 12:35:29.123", "2007-05-08T12:35:29.123"),
            ("datetimeoffset(7)", "2007-05-08 12:35:29.1234560 +12:15", "2007-05-08T00:20:29.123456Z"),
            ("timestamp", "\0\0\0\0\0\0\x07\x01", "0000000000000701"),
            ("nvarchar(max)", "größe", "größe"),
        ] {
            let (cells, mut bad_values) =
                (Cells { data: printed.as_bytes(), spans: &[Span::new(0, printed.len())] }, BadValueLog::default());
            let array = form(sql_type).0.decoder().1.decode(cells, &mut bad_values);
            assert_eq!(arrow::util::display::array_value_to_string(&array, 0).unwrap(), expected, "{sql_type}");
        }
    }

    fn scan(origin: Origin) -> Scan {
        let columns = vec![Described::new("a]b", "money", form).into_column(false)];
        let mut relation = Relation::new(SQL_SERVER, origin, &Selection::Query(String::new()), columns, &[]);
        relation.table_clause = " WITH (NOLOCK)".to_owned();
        Scan::new(&relation, vec![0], Vec::new())
    }

    #[test]
    fn hints_follow_the_table_and_each_column_of_a_subquery_has_a_name() {
        let scan = scan(TableName(vec!["sales".into(), "orders".into()]).origin(SQL_SERVER));
        let from = "FROM [sales].[orders] WITH (NOLOCK)";
        assert_eq!(scan.sql(&Split::default()), format!("SELECT CONVERT(nvarchar(64), [a]]b], 2) {from}"));
        let count = format!("SELECT COUNT_BIG(*) FROM (SELECT 'x' AS one {from}\n) AS counted");
        assert_eq!(scan.count_sql(&Split::default()), count);
    }

    /// A subquery may have ORDER BY only with TOP or OFFSET, and OFFSET only with ORDER BY.
    #[test]
    fn only_an_ordered_subquery_gets_an_offset() {
        for (query, added) in [
            ("SELECT a FROM t ORDER BY (a)", "\nOFFSET 0 ROWS"),
            ("SELECT TOP 5 a FROM t ORDER BY a", ""),
            ("SELECT RANK() OVER (ORDER BY a) FROM [order] WHERE b = 'order by'", ""),
        ] {
            let expected = format!("SELECT CONVERT(nvarchar(64), c1, 2) FROM ({query}{added}\n) AS q(c1)");
            assert_eq!(scan(Origin::query(query)).sql(&Split::default()), expected);
        }
    }
}
