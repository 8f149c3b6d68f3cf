//! Oracle's types, catalog and errors, after its SQL Language Reference and its Database Reference.

use std::sync::Arc;

use arrow::array::{AsArray, StringArray};
use arrow::datatypes::DataType;

use crate::db::decode::Decoder;
use crate::db::split::{Plan, Split};
use crate::db::textual::Form;
use crate::db::textual::catalog::TableName;
use crate::db::textual::form::{EMPTY_LOB, Kind, name_and_sizes};
use crate::db::{BadValue, Database, Endpoint, Origin, Relation};
use crate::oracle::dialect::ORACLE;
use crate::{ErrorKind, Result};

pub const DATABASES: &str = "SELECT username FROM all_users ORDER BY 1";
const NLS: &str = "'NLS_CALENDAR=GREGORIAN NLS_DATE_LANGUAGE=AMERICAN'";

/// Numbers and floats need no cast, as the driver writes every digit.
pub fn form(sql_type: &str) -> Form {
    let (name, sizes) = name_and_sizes(sql_type);
    match name.as_str() {
        "number" | "decimal" => (Kind::decimal(&sizes), None),
        // It is a NUMBER whose precision is counted in bits.
        "float" | "double precision" => (Kind::Number, None),
        "binary_float" => (Kind::Float32, None),
        "binary_double" => (Kind::Float64, None),
        "boolean" => (Kind::Boolean, None),
        "date" => (Kind::Timestamp, Some(|name| format!("TO_CHAR({name}, 'YYYY-MM-DD HH24:MI:SS BC', {NLS})"))),
        "timestamp" => (Kind::Timestamp, Some(timestamp)),
        "timestamp with time zone" | "timestamp with local time zone" => {
            (Kind::Instant, Some(|name| timestamp(&format!("SYS_EXTRACT_UTC({name})"))))
        }
        "char" | "nchar" | "varchar2" | "nvarchar2" | "long" => (Kind::Text, None),
        "clob" => (Kind::Text, Some(|name| marked_if_empty(name, "TO_CLOB", EMPTY_LOB))),
        "nclob" => (Kind::Text, Some(|name| marked_if_empty(name, "TO_NCLOB", EMPTY_LOB))),
        "blob" => (Kind::Binary, Some(|name| marked_if_empty(name, "TO_BLOB", &hex::encode(EMPTY_LOB)))),
        "raw" | "long raw" | "bfile" => (Kind::Binary, None),
        "interval year to month" | "interval day to second" => (Kind::Other, Some(|name| format!("TO_CHAR({name})"))),
        _ => (Kind::Other, None),
    }
}

fn marked_if_empty(name: &str, conversion: &str, mark: &str) -> String {
    format!("CASE WHEN DBMS_LOB.GETLENGTH({name}) = 0 THEN {conversion}('{mark}') ELSE {name} END")
}

fn timestamp(name: &str) -> String {
    format!("TO_CHAR({name}, 'YYYY-MM-DD HH24:MI:SS.FF9 BC', {NLS})")
}

pub fn settings(endpoint: &Endpoint) -> String {
    let zone = endpoint.session_zone_names().map(|(name, offset)| name.map_or(offset, str::to_owned));
    let zone = ORACLE.string(zone.as_deref().unwrap_or("+00:00"));
    format!("ALTER SESSION SET TIME_ZONE = {zone} NLS_NUMERIC_CHARACTERS = '.,'")
}

/// Strings are sent in the national character set. This makes an error of a character that a column's set lacks.
#[cfg(feature = "odbc")]
pub const REFUSE_REPLACEMENT: &str = "ALTER SESSION SET NLS_NCHAR_CONV_EXCP = TRUE";

/// The server and the driver put U+FFFD for bytes that are no character, and nothing tells it from one that is stored.
pub fn refusing_replacements(text: Decoder) -> Decoder {
    Decoder::new(DataType::Utf8, move |cells, bad_values| {
        let decoded = text.decode(cells, bad_values);
        let is_doubtful = |value: &str| value.contains(char::REPLACEMENT_CHARACTER);
        let strings = decoded.as_string::<i32>();
        if !strings.iter().flatten().any(is_doubtful) {
            return decoded;
        }
        let check = |(row, value): (usize, Option<&str>)| {
            if let Some(value) = value.filter(|value| is_doubtful(value)) {
                let start: String = value.chars().take(64).collect();
                bad_values.note(
                    row,
                    *BadValue::new(start, "has U+FFFD, which Oracle's driver puts for bytes that are no character ([[map-column-java]] with String keeps it)"),
                );
            }
            value.filter(|value| !is_doubtful(value)).map(str::to_owned)
        };
        Arc::new(strings.iter().enumerate().map(check).collect::<StringArray>())
    })
}

/// A semicolon belongs to PL/SQL, and is an error after SQL.
pub fn without_terminator(sql: &str) -> &str {
    let first = sql.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
    let is_block = ["begin", "declare"].contains(&first.as_str()) || crate::db::relation::has_word(sql, "begin");
    if is_block { sql } else { sql.trim_end().trim_end_matches(';') }
}

fn owner(schema: Option<&str>) -> String {
    schema.map_or("SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')".to_owned(), |schema| ORACLE.string(schema))
}

pub fn tables(schema: Option<&str>) -> String {
    format!(
        "SELECT table_name FROM all_tables WHERE owner IN ({0}, UPPER({0})) AND dropped = 'NO' AND nested = 'NO' \
         AND secondary = 'N' AND NVL(iot_type, 'IOT') = 'IOT' ORDER BY 1",
        owner(schema)
    )
}

/// A key that is not enforced may be NULL, or repeat.
pub fn primary_key(table: &TableName) -> String {
    format!(
        "SELECT c.column_name FROM all_constraints k \
         JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name \
         WHERE k.constraint_type = 'P' AND k.status = 'ENABLED' AND k.validated = 'VALIDATED' \
         AND k.owner = {} AND k.table_name = {} ORDER BY c.position",
        owner(table.part(1)),
        ORACLE.string(table.name())
    )
}

#[cfg(feature = "odbc")]
pub fn computed_columns(table: &TableName) -> String {
    format!(
        "SELECT column_name FROM all_tab_cols WHERE virtual_column = 'YES' AND owner = {} AND table_name = {}",
        owner(table.part(1)),
        ORACLE.string(table.name())
    )
}

pub fn as_of(scn: &str) -> String {
    format!(" AS OF SCN {scn}")
}

/// The present SCN, if the account may know it, and may read each of the relations as of it.
pub async fn shared_scn(database: &mut dyn Database, relations: &[&Relation]) -> Result<Option<String>> {
    let mut scn = None;
    for sql in ["SELECT DBMS_FLASHBACK.GET_SYSTEM_CHANGE_NUMBER FROM DUAL", "SELECT current_scn FROM v$database"] {
        if scn.is_none() {
            scn = if_allowed(database, sql).await?.and_then(|answer| answer.scalar::<u64>());
        }
    }
    let Some(scn) = scn.map(|scn| scn.to_string()) else { return Ok(None) };
    for relation in relations {
        let Origin::Table { sql, .. } = &relation.origin else { return Ok(None) };
        if if_allowed(database, &format!("SELECT 1 FROM {sql}{} WHERE ROWNUM = 1", as_of(&scn))).await?.is_none() {
            return Ok(None);
        }
    }
    Ok(Some(scn))
}

/// Each split scans the whole table, and keeps its share.
pub async fn hash_splits(database: &mut dyn Database, relation: &Relation, parts: usize) -> Result<Option<Plan>> {
    let Origin::Table { sql, .. } = &relation.origin else { return Ok(None) };
    let has_row_ids = if_allowed(database, &format!("SELECT ORA_HASH(ROWID) FROM {sql} WHERE ROWNUM = 1")).await?;
    let split = |part| Split { condition: Some(format!("ORA_HASH(ROWID, {}) = {part}", parts - 1)) };
    Ok(has_row_ids.map(|_| Plan {
        splits: (0..parts).map(split).collect(),
        method: "hashes of ROWID".to_owned(),
        needs_snapshot: true,
        rows: None,
    }))
}

async fn if_allowed(database: &mut dyn Database, sql: &str) -> Result<Option<crate::db::Answer>> {
    match database.answer(sql).await {
        Err(error) if error.kind == ErrorKind::ConnectionLost => Err(error),
        outcome => Ok(outcome.inspect_err(|error| log::debug!("{error}")).ok()),
    }
}

/// Of the number after `ORA-`.
pub fn meaning(code: i32) -> (ErrorKind, &'static str) {
    match code {
        942 => (ErrorKind::NotFound, "check the name, and the account's rights"),
        1005 | 1017 | 28000 | 28001 => (ErrorKind::Other, "check [[username]] and the password"),
        12154 | 12505 | 12514 => (ErrorKind::Other, "check the SID, the service or the alias, and TNS_ADMIN"),
        1033 | 1034 | 12170 | 12528 | 12541 | 12543 | 12545 => {
            (ErrorKind::Unreachable, "check the host and the port, and that the database is open")
        }
        28 | 1012 | 1089 | 1092 | 2396 | 3113 | 3114 | 3135 | 12537 | 12547 => {
            (ErrorKind::ConnectionLost, "see the server's alert log, then run the job again")
        }
        18 | 20 | 54 | 2391 | 12516 | 12519 | 12520 => {
            (ErrorKind::Busy, "run the job later, or with a lower [[num-mappers]]")
        }
        60 | 8177 => (ErrorKind::Deadlock, "run the job again"),
        1466 | 1555 | 8181 => (ErrorKind::SnapshotLost, "raise UNDO_RETENTION, or read when the table changes less"),
        1 | 1400 | 1407 | 1426 | 1438 | 1476 | 1722 | 1830..=1861 | 2290..=2292 | 12713 | 12899 => {
            crate::error::BAD_DATA
        }
        _ => (
            ErrorKind::Other,
            "check the account's rights, any SQL that was given, and the triggers and views of the tables",
        ),
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use oracle::sql_type::OracleType;

    use super::*;
    use crate::db::split::{self, Key, Survey};
    use crate::db::textual::Described;
    use crate::db::{ReadOptions, Readers, Reply, Scan, Selection, Value};

    /// The built-in types of the SQL Language Reference, as the driver names them.
    #[test]
    fn each_type_has_an_exact_kind() {
        use OracleType::*;
        for (oracle_type, kind) in [
            (Number(10, 0), Kind::Decimal(10, 0)),
            (Number(38, 10), Kind::Decimal(38, 10)),
            (Number(6, -2), Kind::Decimal(8, 0)),
            (Number(4, 5), Kind::Decimal(5, 5)),
            (Number(0, -127), Kind::Number),
            (Float(126), Kind::Number),
            (Float(5), Kind::Number),
            (BinaryFloat, Kind::Float32),
            (BinaryDouble, Kind::Float64),
            (Date, Kind::Timestamp),
            (Timestamp(9), Kind::Timestamp),
            (TimestampTZ(3), Kind::Instant),
            (TimestampLTZ(6), Kind::Instant),
            (IntervalDS(3, 2), Kind::Other),
            (NVarchar2(9), Kind::Text),
            (NCLOB, Kind::Text),
            (Long, Kind::Text),
            (Raw(16), Kind::Binary),
            (LongRaw, Kind::Binary),
            (Rowid, Kind::Other),
        ] {
            assert_eq!(form(&oracle_type.to_string()).0, kind, "{oracle_type}");
        }
    }

    #[test]
    fn an_empty_lob_is_not_null() {
        use crate::db::decode::{BadValueLog, Cells, Span};
        let column = Described::new("c", "CLOB", form).into_column(false);
        assert!(column.expression.unwrap()("c").contains(&format!("= 0 THEN TO_CLOB('{EMPTY_LOB}')")));
        let cells =
            Cells { data: EMPTY_LOB.as_bytes(), spans: &[Span::new(0, EMPTY_LOB.len()), Span::NULL, Span::new(0, 2)] };
        let expected = arrow::array::StringArray::from(vec![Some(""), None, Some(&EMPTY_LOB[..2])]);
        assert_eq!(column.decoder.decode(cells, &mut BadValueLog::default()).as_ref(), &expected);
    }

    /// Answers 42, but refuses statements that have one of its words.
    struct Account(&'static [&'static str], Vec<String>);

    #[async_trait]
    impl Database for Account {
        async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
            self.1.push(sql.to_owned());
            on_reply(Reply::Row(vec![Some(Value::Number("42".into()))]));
            match self.0.iter().any(|word| sql.contains(word)) {
                true => Err(crate::Error::new("ORA-01031: insufficient privileges")),
                false => Ok(()),
            }
        }
        async fn tables(&mut self) -> Result<Vec<String>> {
            unreachable!()
        }
        async fn databases(&mut self) -> Result<Vec<String>> {
            unreachable!()
        }
        async fn describe(&mut self, _: &Selection, _: &ReadOptions) -> Result<Relation> {
            unreachable!()
        }
        async fn readers(&mut self, _: &[&Relation], _: usize, _: bool) -> Result<std::sync::Arc<dyn Readers>> {
            unreachable!()
        }
        async fn snapshot_obstacle(&mut self, _: &Relation) -> Result<Option<String>> {
            Ok(None)
        }
        async fn keyless_splits(&mut self, relation: &Relation, parts: usize) -> Result<Option<Plan>> {
            hash_splits(self, relation, parts).await
        }
        async fn survey(&mut self, relation: &Relation, key: &Key, _: usize) -> Result<Survey> {
            Survey::of_any(self, relation, key).await
        }
    }

    fn employees() -> Relation {
        let columns = [("ID", "NUMBER(6)"), ("HIRED", "DATE")];
        let columns = columns.map(|(name, sql_type)| Described::new(name, sql_type, form).into_column(false));
        let origin = TableName(vec!["HR".into(), "EMP".into()]).origin(ORACLE);
        Relation::new(ORACLE, origin, &Selection::Table { name: "hr.emp".into(), filter: None }, columns.into(), &[])
    }

    fn request(split_by: Option<&str>) -> split::Request {
        split::Request {
            strategy: split::Strategy::Auto,
            connections: 3,
            split_by: split_by.map(String::from),
            boundary_query: None,
            preferred: None,
            rows: None,
            bytes_per_split: 1 << 30,
            is_resumable: false,
            is_spread: false,
            allows_moved_rows: false,
        }
    }

    #[tokio::test]
    async fn a_table_with_no_key_is_read_by_hashes_as_of_one_scn() {
        let (mut relation, mut account) = (employees(), Account(&["DBMS_FLASHBACK"], Vec::new()));
        let splits = split::plan(&mut account, &relation, &request(None)).await.unwrap().splits;
        relation.table_clause = as_of(&shared_scn(&mut account, &[&relation]).await.unwrap().unwrap());
        let expected = format!(
            r#"SELECT "ID", TO_CHAR("HIRED", 'YYYY-MM-DD HH24:MI:SS BC', {NLS}) FROM "HR"."EMP" AS OF SCN 42 WHERE (ORA_HASH(ROWID, 2) = 2)"#
        );
        assert_eq!((splits.len(), Scan::new(&relation, vec![0, 1], Vec::new()).sql(&splits[2])), (3, expected));
    }

    #[tokio::test]
    async fn an_account_without_the_rights_reads_without_a_snapshot() {
        for refused in [&["DBMS_FLASHBACK", "v$database"][..], &["AS OF"]] {
            assert_eq!(shared_scn(&mut Account(refused, Vec::new()), &[&employees()]).await.unwrap(), None);
        }
    }

    /// It has neither LIMIT nor AS before the alias of a subquery, and FETCH only from version 12.
    #[tokio::test]
    async fn a_sample_is_drawn_in_its_own_grammar() {
        let mut account = Account(&[], Vec::new());
        split::plan(&mut account, &employees(), &request(Some("hired"))).await.unwrap();
        let drawn = r#"SELECT "HIRED" AS k, DBMS_RANDOM.VALUE AS r FROM "HR"."EMP" WHERE 1 = 1 ORDER BY 2"#;
        let expected = format!("SELECT k, r FROM (SELECT * FROM ({drawn}) WHERE ROWNUM <= 10000\n) s ORDER BY k");
        assert_eq!(account.1, [expected]);
    }
}
