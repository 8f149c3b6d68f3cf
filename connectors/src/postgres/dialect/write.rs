//! The SQL that creates and fills PostgreSQL's tables.

use arrow::datatypes::{DataType, Field};
use async_trait::async_trait;

use super::{OdbcSql, Sql};
use crate::Result;
use crate::db::write::{AdvisoryLock, Destination, Load, LoadSql, StateTables, TableSql, TargetColumn, Writer};
use crate::db::write::{PortableType, ServerSql, StageSql, name_and_numbers};
use crate::db::{self, Database, Endpoint, metadata};
use crate::postgres::arrays;
use crate::postgres::behaviour::with_descendants;
use crate::postgres::dialect::POSTGRES;
use crate::postgres::writer::copy_statement;

impl LoadSql for Sql {
    fn cascades(&self, destination: &Destination) -> Option<String> {
        Some(format!(
            "{} SELECT inhrelid::regclass::text FROM pg_catalog.pg_class p \
             LEFT JOIN pg_catalog.pg_inherits ON inhparent = p.oid \
             WHERE p.oid IN (SELECT id FROM own) AND (p.relkind = 'v' OR (p.relkind = 'r' AND inhrelid IS NOT NULL))",
            with_descendants(destination)
        ))
    }

    fn stages(&self) -> Option<&'static dyn StageSql> {
        Some(&Sql)
    }

    fn server(&self) -> Option<&'static dyn ServerSql> {
        Some(&Sql)
    }

    fn rows_from_arrays(&self, columns: &[TargetColumn]) -> Option<String> {
        arrays::select(columns)
    }

    fn numbered_parameter(&self, number: usize) -> Option<String> {
        Some(format!("${number}"))
    }

    /// An identity column takes the file's value, as it does in COPY.
    fn insert_into(&self, destination: &Destination, names: &str, _: &str) -> String {
        let overriding = if destination.lacks_identities { "" } else { " OVERRIDING SYSTEM VALUE" };
        format!("INSERT INTO {} ({names}){overriding}", destination.sql)
    }

    fn upserts_at_once(&self, load: &Load) -> bool {
        load.can_insert_on_conflict()
    }

    fn upsert_clause(&self, load: &Load) -> String {
        load.on_conflict()
    }

    fn update_from(&self, load: &Load, staging: &str) -> Option<String> {
        Some(load.update_from(staging))
    }

    /// A COPY is all binary or all text.
    fn prepare_bulk(&self, columns: &mut [TargetColumn]) {
        if columns.iter().any(|column| !column.is_binary) {
            columns.iter_mut().for_each(|column| (column.is_binary, column.sent_as) = (false, DataType::Utf8));
        }
    }

    fn bulk_statement(&self, load: &Load) -> Option<String> {
        Some(copy_statement(&load.destination.sql, load.columns.iter()))
    }

    fn record_type(&self, sql_type: &str, _: bool) -> Option<DataType> {
        (sql_type == "oid").then_some(DataType::Int64)
    }
}

impl LoadSql for OdbcSql {
    fn insert_into(&self, destination: &Destination, names: &str, preamble: &str) -> String {
        Sql.insert_into(destination, names, preamble)
    }

    fn update_from(&self, load: &Load, staging: &str) -> Option<String> {
        Some(load.update_from(staging))
    }
}

#[async_trait]
impl TableSql for Sql {
    fn column_type(&self, field: &Field, is_key: bool) -> Option<String> {
        let extension = field.extension_type_name().unwrap_or_default();
        let name = match field.data_type() {
            DataType::Utf8 | DataType::Binary if extension == "arrow.uuid" => "uuid",
            // Unlike `jsonb`, it keeps any JSON text as it is.
            DataType::Utf8 | DataType::Binary if extension == "arrow.json" && !is_key => "json",
            DataType::Binary if extension.ends_with(".wkb") => "geometry",
            DataType::Boolean => "boolean",
            DataType::Int8 | DataType::Int16 => "smallint",
            DataType::Int32 => "integer",
            DataType::Int64 => "bigint",
            DataType::Float32 => "real",
            DataType::Float64 => "double precision",
            DataType::Decimal128(precision, scale) => return Some(format!("decimal({precision},{scale})")),
            DataType::Utf8 if field.metadata().contains_key(metadata::NUMBER_AS_TEXT) => "numeric",
            DataType::Decimal256(..) => "numeric",
            DataType::Utf8 => "text",
            DataType::Binary => "bytea",
            DataType::Date32 => "date",
            DataType::Time64(_) => "time",
            DataType::Duration(_) | DataType::Interval(_) => "interval",
            DataType::Timestamp(_, None) => "timestamp",
            DataType::Timestamp(_, Some(_)) => "timestamptz",
            // Lists within a list may differ in length, as an array's may not.
            DataType::List(item) if !item.data_type().is_nested() => {
                return Some(self.column_type(item, false)? + "[]");
            }
            nested if nested.is_nested() => "jsonb",
            _ => return None,
        };
        Some(name.to_owned())
    }

    fn declares_types_of_queries(&self) -> bool {
        true
    }

    fn portable_type(&self, declared: &str) -> Option<PortableType> {
        let (name, sizes) = name_and_numbers(declared);
        Some(match (name.as_str(), &sizes[..]) {
            ("character varying" | "character", &[length]) => PortableType::Varchar(length),
            ("numeric", &[precision, scale]) => PortableType::Decimal(precision, scale),
            ("time without time zone" | "timestamp without time zone" | "timestamp with time zone", &[places]) => {
                PortableType::Seconds(places)
            }
            ("uuid", _) => PortableType::Uuid,
            ("json" | "jsonb", _) => PortableType::Json { is_parsed: name == "jsonb" },
            _ => return None,
        })
    }

    /// A type of a user or of an extension may be missing here, and no column can have a pseudo-type.
    async fn same_type(&self, writer: &mut Writer, declared: &str, _: &Field) -> Result<Option<String>> {
        let sql = format!(
            "SELECT 1 FROM pg_catalog.pg_type WHERE oid = pg_catalog.to_regtype({}) AND typtype <> 'p'",
            POSTGRES.string(declared)
        );
        match writer.execute(&sql).await {
            Err(error) if error.kind == crate::ErrorKind::ConnectionLost => Err(error),
            found => Ok(found.is_ok_and(|found| !found.rows.is_empty()).then(|| declared.to_owned())),
        }
    }

    fn closest_type(&self, portable: PortableType, field: &Field) -> Option<String> {
        Some(match portable {
            PortableType::Varchar(length) => format!("varchar({})", length.max(1)),
            PortableType::Varbinary(_) => return None,
            PortableType::Decimal(precision, scale) => format!("numeric({precision},{scale})"),
            PortableType::Seconds(places) => format!("{}({places})", self.column_type(field, false)?),
            PortableType::Uuid => "uuid".to_owned(),
            PortableType::Json { is_parsed } => if is_parsed { "jsonb" } else { "json" }.to_owned(),
        })
    }

    /// Only with PostGIS.
    async fn has_geometry(&self, writer: &mut Writer) -> Result<bool> {
        let found = writer.execute("SELECT 1 WHERE pg_catalog.to_regtype('geometry') IS NOT NULL").await?;
        Ok(!found.rows.is_empty())
    }

    fn state_tables(&self) -> StateTables {
        StateTables { exclusive_lock: " FOR UPDATE", shared_lock: " FOR SHARE", ..StateTables::PLAIN }
    }

    async fn try_lock(&self, session: &mut dyn Database, endpoint: &Endpoint, number: u32) -> Result<AdvisoryLock> {
        let key = format!("hashtext('sqarrow ' || current_schema()), {}", number as i32);
        // Outside a transaction, a pooler's session is other clients' too.
        let (answer, holder) = if session.is_pooled() {
            let mut holder = db::connect(endpoint).await?;
            let sql = format!(
                "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; \
                 SELECT pg_try_advisory_xact_lock({key})::int"
            );
            (holder.answer(&sql).await?, Some(holder))
        } else {
            // An idle session must not be ended, or the lock would be.
            let _ = session.answer("SET idle_session_timeout = 0").await;
            (session.answer(&format!("SELECT pg_try_advisory_lock({key})::int")).await?, None)
        };
        Ok(if answer.scalar() == Some(1) { AdvisoryLock::Taken(holder) } else { AdvisoryLock::Busy })
    }
}
