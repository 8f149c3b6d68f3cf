//! The SQL that creates and fills MySQL's tables.

use arrow::datatypes::{DataType, Field};
use async_trait::async_trait;

use super::{OdbcSql, Sql, limits};
use crate::Result;
use crate::db::write::{Action, AdvisoryLock, Destination, Load, LoadSql, StateTables, TableSql, Writer};
use crate::db::write::{NewColumn, PortableType, ServerSql, StageSql, json_check, name_and_numbers};
use crate::db::{Database, Endpoint};
use crate::mysql::dialect::MYSQL;
use crate::mysql::padding;
use crate::mysql::writer::load_statement;
use crate::mysql::zone::is_near_change;

impl LoadSql for Sql {
    fn names_column(&self, message: &str, name: &str) -> bool {
        names_column(message, name)
    }

    fn cascades(&self, destination: &Destination) -> Option<String> {
        Some(format!("SELECT NULL FROM DUAL WHERE {}", destination.shares_rows))
    }

    fn stages(&self) -> Option<&'static dyn StageSql> {
        Some(&Sql)
    }

    fn server(&self) -> Option<&'static dyn ServerSql> {
        Some(&Sql)
    }

    fn upserts_at_once(&self, load: &Load) -> bool {
        matches!(load.action, Action::Upsert { on_any_unique_key: true, .. })
            || (load.destination.unique_keys.len() == 1 && load.can_insert_on_conflict())
    }

    fn upsert_clause(&self, load: &Load) -> String {
        format!(
            " ON DUPLICATE KEY UPDATE {}",
            load.each(load.to_set(), ", ", |name| format!("{name} = VALUES({name})"))
        )
    }

    fn upserts_on_any_key(&self) -> bool {
        true
    }

    fn update_from(&self, load: &Load, staging: &str) -> Option<String> {
        let set = load.each(load.to_set(), ", ", |name| format!("t.{name} = s.{name}"));
        // To scan the target would lock rows that other writers need.
        let join = if load.has_unique_key() { "STRAIGHT_JOIN" } else { "JOIN" };
        Some(format!(
            "UPDATE {staging} AS s {join} {} AS t ON {} SET {set}",
            load.destination.sql,
            load.keys_match("t")
        ))
    }

    /// A `TIMESTAMP` in an hour that comes twice.
    fn ambiguous_in_join(&self, load: &Load) -> Option<String> {
        let is_instant = |&column: &usize| matches!(load.columns[column].data_type, DataType::Timestamp(_, Some(_)));
        Some(load.each((0..load.columns.len()).filter(is_instant), " OR ", is_near_change))
            .filter(|sql| !sql.is_empty())
    }

    fn bulk_statement(&self, load: &Load) -> Option<String> {
        Some(load_statement(&load.destination.sql, load.columns.iter()))
    }

    /// A destination has one type for all of these.
    fn record_type(&self, declared: &str, tinyint_is_boolean: bool) -> Option<DataType> {
        Some(match declared.split(['(', ' ']).next()? {
            "tinyint" if tinyint_is_boolean && declared.starts_with("tinyint(1)") => DataType::Boolean,
            "bit" if declared == "bit(1)" => DataType::Boolean,
            "int" if declared.contains("unsigned") => DataType::Int64,
            "tinyint" | "smallint" | "mediumint" | "int" | "year" => DataType::Int32,
            "bigint" => DataType::Int64,
            _ => return None,
        })
    }
}

impl LoadSql for OdbcSql {
    fn names_column(&self, message: &str, name: &str) -> bool {
        names_column(message, name)
    }

    fn update_from(&self, load: &Load, staging: &str) -> Option<String> {
        Sql.update_from(load, staging)
    }
}

#[async_trait]
impl TableSql for Sql {
    fn column_type(&self, field: &Field, _: bool) -> Option<String> {
        let extension = field.extension_type_name().unwrap_or_default();
        let name = match field.data_type() {
            DataType::Utf8 | DataType::Binary if extension == "arrow.uuid" => "char(36)",
            // Unlike `json`, it keeps any JSON text as it is.
            DataType::Utf8 | DataType::Binary if extension == "arrow.json" => "longtext",
            DataType::Binary if extension.ends_with(".wkb") => "geometry",
            DataType::Boolean => "tinyint(1)",
            DataType::Int8 => "tinyint",
            DataType::Int16 => "smallint",
            DataType::Int32 => "int",
            DataType::Int64 => "bigint",
            DataType::Float32 => "float",
            DataType::Float64 => "double",
            DataType::Decimal128(precision, scale @ ..=30) => return Some(format!("decimal({precision},{scale})")),
            DataType::Decimal128(..) | DataType::Decimal256(..) | DataType::Utf8 | DataType::Interval(_) => "longtext",
            DataType::Binary => "longblob",
            DataType::Date32 => "date",
            DataType::Time64(_) | DataType::Duration(_) => "time(6)",
            // Its own instants end in 2038.
            DataType::Timestamp(..) => "datetime(6)",
            nested if nested.is_nested() && has_long_decimal(nested) => {
                return Some(checked_json(field));
            }
            nested if nested.is_nested() => "json",
            _ => return None,
        };
        Some(name.to_owned())
    }

    fn portable_type(&self, declared: &str) -> Option<PortableType> {
        let (name, sizes) = name_and_numbers(declared);
        Some(match (name.split(' ').next()?, &sizes[..]) {
            ("varchar" | "char", &[length]) => PortableType::Varchar(length),
            ("varbinary" | "binary", &[length]) => PortableType::Varbinary(length),
            ("decimal", &[precision, scale]) => PortableType::Decimal(precision, scale),
            ("time" | "datetime" | "timestamp", _) => PortableType::Seconds(sizes.first().copied().unwrap_or(0)),
            ("uuid", _) => PortableType::Uuid,
            ("json", _) => PortableType::Json { is_parsed: true },
            _ => return None,
        })
    }

    /// MySQL and MariaDB each have types that the other lacks. A statement that is only prepared shows that.
    async fn same_type(&self, writer: &mut Writer, declared: &str, field: &Field) -> Result<Option<String>> {
        // MariaDB adds comments on how it stores a column.
        let declared = if declared.ends_with("*/") {
            declared.rsplit_once(" /*").map_or(declared, |(own, _)| own)
        } else {
            declared
        };
        let trial = MYSQL.string(&format!("CREATE TABLE sqarrow_type (c {declared})"));
        match writer.execute(&format!("PREPARE sqarrow_type FROM {trial}")).await {
            Err(error) if error.kind == crate::ErrorKind::ConnectionLost => return Err(error),
            // Only these say that the type is unknown. The account may have no right to a table of that name.
            Err(error) if matches!(error.code, Some(1064 | 4161)) => return Ok(None),
            Err(_) => {}
            Ok(_) => drop(writer.execute("DEALLOCATE PREPARE sqarrow_type").await?),
        }
        // Without this, an old server has a TIMESTAMP that is NOT NULL set to the present at each update.
        let is_required_timestamp = declared.starts_with("timestamp") && !field.is_nullable();
        if is_required_timestamp && writer.execute("SET SESSION explicit_defaults_for_timestamp = 1").await.is_err() {
            return Ok(None);
        }
        // On some servers a TIMESTAMP takes no NULL unless it says so.
        let null = if declared.starts_with("timestamp") && field.is_nullable() { " NULL" } else { "" };
        Ok(Some(format!("{declared}{null}")))
    }

    fn closest_type(&self, portable: PortableType, field: &Field) -> Option<String> {
        Some(match portable {
            PortableType::Varchar(length) => format!("varchar({length})"),
            PortableType::Varbinary(length) => format!("varbinary({length})"),
            PortableType::Decimal(precision @ ..=65, scale @ ..=30) if scale <= precision => {
                format!("decimal({precision},{scale})")
            }
            PortableType::Decimal(..) => return None,
            PortableType::Seconds(places) => {
                format!("{}({places})", name_and_numbers(&self.column_type(field, false)?).0)
            }
            PortableType::Uuid => "char(36)".to_owned(),
            // MySQL's own `json` would round long numbers.
            PortableType::Json { .. } => checked_json(field),
        })
    }

    fn fit(&self, columns: &mut [NewColumn<'_>]) {
        limits::fit_key(columns);
        limits::fit_row(columns);
    }

    /// A binary collation keeps keys apart that differ only in case or accents, and one that does not pad, if the
    /// server has any, those that differ in trailing spaces.
    async fn table_options(&self, writer: &mut Writer) -> Result<String> {
        let known = writer.execute("SHOW COLLATION LIKE 'utf8mb4%bin'").await?.first_column();
        let unpadded =
            ["utf8mb4_0900_bin", "utf8mb4_nopad_bin"].into_iter().rfind(|name| known.iter().any(|own| own == name));
        let collation = unpadded.map_or_else(|| format!("utf8mb4_bin {}", padding::MARK), str::to_owned);
        Ok(format!(" ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE {collation}"))
    }

    async fn guard_key(&self, writer: &mut Writer, load: &mut Load) -> Result<()> {
        padding::guard_key(writer, load).await
    }

    async fn has_geometry(&self, _: &mut Writer) -> Result<bool> {
        Ok(true)
    }

    fn state_tables(&self) -> StateTables {
        StateTables {
            name_type: "VARBINARY(120)",
            text_type: "LONGTEXT",
            options: " ENGINE = InnoDB",
            unicode: " DEFAULT CHARSET = utf8mb4",
            exclusive_lock: " FOR UPDATE",
            shared_lock: " LOCK IN SHARE MODE",
        }
    }

    async fn try_lock(&self, session: &mut dyn Database, _: &Endpoint, number: u32) -> Result<AdvisoryLock> {
        let sql = format!("SELECT GET_LOCK(CONCAT('sqarrow ', CRC32(IFNULL(DATABASE(), '')), ' {number}'), 0)");
        Ok(if session.answer(&sql).await?.scalar() == Some(1) { AdvisoryLock::Taken(None) } else { AdvisoryLock::Busy })
    }
}

/// MySQL has a column's name in single quotes, and MariaDB may have it at the end of a path.
fn names_column(message: &str, name: &str) -> bool {
    [format!("olumn '{name}'"), format!("`{name}` at row")].iter().any(|mention| message.contains(mention))
}

/// Whether it holds a decimal that MySQL's `json`, which has only doubles and 64-bit integers, could round.
fn has_long_decimal(data_type: &DataType) -> bool {
    match data_type {
        DataType::Decimal128(precision, _) | DataType::Decimal256(precision, _) => *precision > 15,
        DataType::List(item) | DataType::Map(item, _) => has_long_decimal(item.data_type()),
        DataType::Struct(members) => members.iter().any(|member| has_long_decimal(member.data_type())),
        _ => false,
    }
}

/// The type that keeps any JSON text as it is, and takes no other. It is MariaDB's `json`.
fn checked_json(field: &Field) -> String {
    format!("longtext{}", json_check(MYSQL, field))
}
